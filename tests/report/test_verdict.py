import pytest

from ramcade.report.subjects import Arm, Section, Subject
from ramcade.report.verdict import verdict
from ramcade.runs.evaluation import Played, Result
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Outcome


def arm(name, means, ending):
    """Each seed played one episode."""
    kind, task, subjects = "random" if name == "random" else "trained", TaskConfig(game="CartPole-v1"), []
    for mean in means:
        played = Played(start="", outcome=Outcome(ending=ending, steps=1, total_reward=mean), terms={})
        result = Result(rule="greedy", distinct_episodes=1, episodes=[played])
        subjects.append(Subject(name, task, run=kind == "trained" or None, result=result))
    return Arm(kind, {"agent": name}, subjects)


def said(ending="terminated", **means):
    return " ".join(verdict(Section("", "", "", ["agent"], [arm(*pair, ending) for pair in means.items()])))


def test_the_best_is_set_against_random_play():
    assert said(a=[3], random=[1]) == "In evaluation, a had a return of 3.00, against 1.00 for random play."
    assert said("failure", a=[1], random=[3]) == (
        "In evaluation, a had a return of 1.00 and 0% success, no better than 3.00 for random play."
    )


def test_a_tie_has_no_winner():
    assert said(a=[1], b=[1], c=[0]) == "In evaluation, a tied with b at a return of 1.00."
    assert "a tied with 2 others" in said(a=[1], b=[1], c=[1])


@pytest.mark.parametrize(
    ("best", "second", "doubt"),
    [
        ([9], [1], " With one seed, their order may be luck."),
        ([8, 9, 9], [1, 1, 1], " With only 3 seeds, their order may be luck."),
        ([0, 0, 9, 9, 9], [1] * 5, " These seeds do not tell the two apart."),
        ([7, 8, 9, 9, 9], [1] * 5, ""),
    ],
)
def test_a_lead_is_doubted_unless_enough_seeds_agree(best, second, doubt):
    assert said(b=second, a=best).endswith(f"Next came b, with 1.00.{doubt}")
