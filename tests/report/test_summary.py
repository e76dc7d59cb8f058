import pytest

from ramcade.envs.timestep import Episode
from ramcade.report.model import Section, Trial, Variant
from ramcade.report.summary import summarise
from ramcade.runs.evaluation import Evaluation
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Outcome


def variant(name, seed_means, ending, has_success):
    """Return a variant in which each seed played one episode."""
    trials = []
    for mean in seed_means:
        episode = Episode(0, "", Outcome(ending=ending, steps=1, total_reward=mean), {}, None)
        evaluation = Evaluation.of([episode], "greedy", has_success)
        trials.append(Trial(name, TaskConfig(game="CartPole-v1"), evaluation=evaluation))
    return Variant("random" if name == "random" else "trained", {"agent": name}, trials)


def summary(ending="terminated", has_success=False, **means):
    variants = [variant(name, seed_means, ending, has_success) for name, seed_means in means.items()]
    return " ".join(summarise(Section("", "", "", ["agent"], variants)))


def test_a_success_rate_is_given_if_the_task_has_one_whatever_the_endings():
    assert "0% success" in summary("time_limit", has_success=True, a=[1])
    assert "success" not in summary("failure", has_success=False, a=[1])


def test_the_best_is_compared_with_random_play():
    assert summary(a=[3], random=[1]) == "In evaluation, a had a return of 3.00, against 1.00 for random play."
    assert summary("failure", has_success=True, a=[1], random=[3]) == (
        "In evaluation, a had a return of 1.00 and 0% success, no better than 3.00 for random play."
    )


def test_a_tie_has_no_winner():
    assert summary(a=[1], b=[1], c=[0]) == "In evaluation, a tied with b at a return of 1.00."
    assert "a tied with 2 others" in summary(a=[1], b=[1], c=[1])


@pytest.mark.parametrize(
    ("best", "second", "caveat"),
    [
        ([9], [1], " With one seed, their order may be luck."),
        ([8, 9, 9], [1, 1, 1], " With only 3 seeds, their order may be luck."),
        ([0, 0, 9, 9, 9], [1] * 5, " These seeds do not tell the two apart."),
        ([7, 8, 9, 9, 9], [1] * 5, ""),
    ],
)
def test_a_lead_has_a_caveat_unless_enough_seeds_agree(best, second, caveat):
    assert summary(b=second, a=best).endswith(f"Next came b, with 1.00.{caveat}")
