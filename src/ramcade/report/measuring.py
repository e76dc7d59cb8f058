"""The playing that a report needs: evaluations that no run has kept, the random baseline, and clips."""

import warnings
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ramcade.agents.policy import Blueprint, Policy
from ramcade.demos.scripted.actor import SCRIPTED, scripted_task
from ramcade.envs.making import open_env
from ramcade.envs.replay import pictures
from ramcade.errors import RamcadeError
from ramcade.games.task import Task, env_gathered
from ramcade.recordings import Recording
from ramcade.report.drawing import Plot
from ramcade.report.maps.drawing import Atlas
from ramcade.report.maps.surveying import survey
from ramcade.report.subjects import Arm, Section, Subject, is_rule, task_settings
from ramcade.report.video import Video, encode, png_uri
from ramcade.runs.evaluation import Evaluation, WeakEvidence, evaluate, noisy
from ramcade.runs.results import Result
from ramcade.runs.sweeps.job import task_identity

CLIP_SECONDS, CLIP_RATE, CLIP_EPISODES = 45, 30, 10


def rules_of(task: Task) -> Task:
    """A task without what only its agent sees."""
    return noisy(task.but(obs=[], stack=1, active=None)).settled()


def measure_trained(section: Section, episodes: int) -> None:
    for subject in (subject for arm in section.arms for subject in arm.subjects):
        try:
            subject.result = subject.result or (Result.kept(subject.run, episodes) if subject.run else None)
            if subject.result is None:
                _measure(subject, episodes)
        except RamcadeError as error:
            section.problems.append(f"{subject.name} could not be evaluated. {error}")


def add_own(section: Section, label: str, policy: Any, choices: dict[str, Any], episodes: int) -> None:
    """A user's policy plays under each set of rules that the section's runs did."""
    trained = _by_rules(section, [arm for arm in section.arms if arm.kind == "trained"])
    for rules, spelt in trained or [(Task.parse({"game": section.game}, ""), {})]:
        task = rules.but(**env_gathered(choices))
        subject = Subject(label, task.but(env=rules.env | task.env).settled(), policy)
        _measure(subject, episodes)
        before, settings = task_settings(rules.settled()), task_settings(subject.task)
        changed = {key: value for key, value in settings.items() if is_rule(key) and before.get(key) != value}
        section.axes += [key for key in changed if trained and key not in section.axes]
        section.arms.append(Arm("own", {"agent": label} | spelt | changed, [subject]))


def add_baselines(section: Section, episodes: int, known: dict[str, Subject]) -> None:
    """Random play, and any scripted player, under each set of rules. `known` holds those of earlier sections."""
    for rules, spelt in _by_rules(section, section.arms):
        try:
            if (key := f"{task_identity(rules)} {episodes}") not in known:
                with closing(open_env(scripted_task(rules) if rules.in_blocks else rules, 1)) as envs:
                    policy = Policy(Blueprint.fitting(envs, head="uniform", rule="sampled"), envs.task)
                _measure(subject := Subject("random", rules, policy), episodes)
                known[key] = subject
            section.arms.append(Arm("random", {"agent": "random play"} | spelt, [known[key]]))
            if rules.in_blocks:
                _measure(subject := Subject(SCRIPTED, rules, SCRIPTED), episodes)
                section.arms.append(Arm("scripted", {"agent": "scripted play"} | spelt, [subject]))
        except RamcadeError as error:
            section.problems.append(f"There is no random baseline. {error}")


def clip(subject: Subject) -> Video:
    """Its best episode. Raises a RamcadeError if the game cannot be drawn."""
    tried, recording = len(_recordings(subject)), subject.best
    assert recording
    try:
        frames, rate = pictures(recording)
        every = max(1, round(rate / CLIP_RATE))
        video = encode(islice(frames, 0, round(CLIP_SECONDS * rate), every), rate / every, ".mp4")
    except NotImplementedError:
        raise RamcadeError("This env draws no picture.") from None
    assert recording.outcome
    ending, cut = recording.outcome.ending.replace("_", " "), recording.length > CLIP_SECONDS * rate
    caption = f"{f'The first {CLIP_SECONDS} seconds of the' if cut else 'The'} best of {tried} episodes"
    return replace(video, caption=f"{caption}: {ending}, return {recording.outcome.total_reward:,.2f}.")


def maps(subject: Subject) -> list[Plot]:
    """Of some of its episodes, if its game has a position."""
    if not subject.task.on_console or not subject.task.load_game().position:
        return []
    recordings = _recordings(subject)[:CLIP_EPISODES]
    atlas, played = Atlas(survey(recordings)), f"{len(recordings)} evaluation episodes"
    images = {
        ("The world", f"Stitched from the screens of {played}."): atlas.world(),
        ("Visits", f"How long those episodes stayed in each of {len(atlas.visits):,} cells."): atlas.heat(),
        ("Flow", "The sum of the moves that left each cell."): atlas.flow(),
    }
    return [Plot(title, note, png_uri(np.asarray(image))) for (title, note), image in images.items()]


def _recordings(subject: Subject) -> list[Recording]:
    """A sweep's kept evaluation has none, so a few episodes are played for them."""
    if not subject.recordings:
        assert subject.result
        evaluation = _evaluate(subject, min(CLIP_EPISODES, len(subject.result.episodes)))
        subject.recordings, subject.best = evaluation.recordings, evaluation.best
    return subject.recordings


def _by_rules(section: Section, arms: list[Arm]) -> list[tuple[Task, dict[str, str]]]:
    """Each set of rules that the arms played under, with the values that it gives the section's axes."""
    found: dict[str, tuple[Task, dict[str, str]]] = {}
    for arm in arms:
        spelt = {key: value for key, value in arm.settings.items() if is_rule(key)}
        found.setdefault(task_identity(rules := rules_of(arm.task)), (rules, spelt))
    sets = list(found.values())
    differing = [key for key in dict.fromkeys(k for _, s in sets for k in s) if len({s.get(key) for _, s in sets}) > 1]
    section.axes += [key for key in differing if key not in section.axes]
    return sets


def _measure(subject: Subject, episodes: int) -> None:
    evaluation = _evaluate(subject, episodes)
    subject.result, subject.recordings, subject.best = Result.of(evaluation), evaluation.recordings, evaluation.best


def _evaluate(subject: Subject, episodes: int) -> Evaluation:
    own = {} if subject.run or isinstance(subject.policy, Policy) else dict(subject.task)
    with warnings.catch_warnings(action="ignore", category=WeakEvidence):  # the table counts the distinct episodes
        return evaluate(subject.policy, episodes, **own)
