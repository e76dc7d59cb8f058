"""The playing that a report needs: evaluations that no run has kept, the random baseline, and clips."""

import warnings
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ramcade.demos.scripted.actor import SCRIPTED, scripted_task
from ramcade.envs.make import make_env
from ramcade.errors import RamcadeError
from ramcade.policies.policy import Policy
from ramcade.policies.spec import PolicySpec
from ramcade.report.drawing import Plot
from ramcade.report.gathering import Given
from ramcade.report.maps.drawing import Atlas
from ramcade.report.maps.surveying import survey
from ramcade.report.replays import Playback
from ramcade.report.rules import Rules
from ramcade.report.subjects import VERSION, Arm, Section, Subject, is_rule, task_settings
from ramcade.report.video import Video, encode, png_uri
from ramcade.runs.evaluate import WeakEvidence, evaluate, noisy
from ramcade.runs.evaluation import Evaluation, Result
from ramcade.tasks.approval import check_approved
from ramcade.tasks.config import EVALUATION_NOISE, TaskConfig
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import given_options, nest_env_arguments

CLIP_SECONDS, CLIP_RATE, CLIP_EPISODES = 45, 30, 10


def measure_trained(section: Section, episodes: int) -> None:
    for subject in (subject for arm in section.arms for subject in arm.subjects):
        try:
            subject.result = subject.result or (Result.kept(subject.run, episodes) if subject.run else None)
            if subject.result is None:
                _measure(subject, episodes)
        except RamcadeError as error:
            section.problems.append(f"{subject.name} could not be evaluated. {error}")


def add_own(section: Section, own: list[Given], choices: dict[str, Any], episodes: int) -> None:
    """Play the user's policies under each set of rules that the runs did. Those with one label share an arm."""
    trained = _by_rules(section)
    arms: dict[tuple[str | Given, Rules], Arm] = {}
    for given in own:
        for base, spelt in trained.values() or [(noisy(TaskConfig.parse({"game": section.game}, "")), {})]:
            task = base.replace(**nest_env_arguments(given_options(choices)))
            subject = Subject(given.name, task.replace(env=base.env | task.env).settled(), given.policy)
            before, settings = task_settings(base.settled()), task_settings(subject.task)
            changed = {
                key: settings.get(key, "none") for key in before | settings if before.get(key) != settings.get(key)
            }
            rules = {key: value for key, value in changed.items() if is_rule(key)}
            arm = Arm("own", {"agent": given.name} | spelt | rules, [subject])
            kept = arms.setdefault((given.label or given, arm.rules), arm)
            if all(each.policy is not given.policy for each in kept.subjects):
                kept.subjects.append(subject)
    for subject in (subject for arm in arms.values() for subject in arm.subjects):
        _measure(subject, episodes)
    section.arms += arms.values()


def name_rules(section: Section) -> None:
    """Give the section a column for each setting in which its arms' rules differ, and one for any other difference."""
    settings = [_rule_settings(arm) for arm in section.arms]
    sets = list(dict.fromkeys(arm.rules for arm in section.arms))
    pairs = {(frozenset(each.items()), arm.rules) for each, arm in zip(settings, section.arms, strict=True)}
    if len(pairs) > len({each for each, _ in pairs}):
        for arm in section.arms:
            arm.settings[VERSION] = str(sets.index(arm.rules) + 1)
        section.axes.append(VERSION)
    spelt = [each for _, each in _by_rules(section).values()]
    keys = dict.fromkeys(key for each in spelt for key in each)
    section.axes += [key for key in keys if len({each.get(key) for each in spelt}) > 1 and key not in section.axes]


def add_baselines(section: Section, episodes: int, known: dict[Rules, Subject]) -> None:
    """Random play, and any scripted player, under each set of rules. `known` holds those of earlier sections."""
    for rules, (task, spelt) in _by_rules(section).items():
        try:
            if rules not in known:
                with closing(make_env(scripted_task(task) if task.in_blocks else task, 1)) as envs:
                    policy = Policy(PolicySpec.fitting(envs, head="uniform", rule="sampled"), envs.task)
                subject = Subject("random", task, policy)
                _measure(subject, episodes, **task.model_dump(include=set(EVALUATION_NOISE)))
                known[rules] = subject
            section.arms.append(Arm("random", {"agent": "random play"} | spelt, [known[rules]]))
            if task.in_blocks:
                _measure(subject := Subject(SCRIPTED, task, SCRIPTED), episodes)
                section.arms.append(Arm("scripted", {"agent": "scripted play"} | spelt, [subject]))
        except RamcadeError as error:
            section.problems.append(f"There is no random baseline. {error}")


def clip(subject: Subject) -> Video:
    """Its best episode. Raises a RamcadeError if the game cannot be drawn."""
    _recordings(subject)
    tried, recording = subject.best_of, subject.best
    assert recording
    try:
        playback = Playback(recording)
        rate, every = playback.rate, max(1, round(playback.rate / CLIP_RATE))
        video = encode(islice(playback.frames, 0, round(CLIP_SECONDS * rate), every), rate / every, ".mp4")
    except NotImplementedError:
        raise RamcadeError("This env draws no picture.") from None
    drifted, ending = playback.finish()
    part = f"The first {CLIP_SECONDS} seconds of the" if recording.length > CLIP_SECONDS * rate else "The"
    return replace(video, caption=f"{part} best of {tried} episodes{ending}.", drifted=drifted)


def maps(subject: Subject) -> list[Plot]:
    """Of some of its episodes, if its game has a position."""
    if not subject.task.on_console or not subject.task.load_game().position:
        return []
    recordings = _recordings(subject)
    atlas, played = Atlas(survey(recordings)), f"{len(recordings)} evaluation episodes"
    if atlas.survey.drifted:
        played += f", of which the replay differs in {atlas.survey.drifted}"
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
        _keep_recordings(subject, _evaluate(subject, min(CLIP_EPISODES, len(subject.result.episodes))))
    return subject.recordings


def _keep_recordings(subject: Subject, evaluation: Evaluation) -> None:
    subject.recordings = evaluation.recordings[:CLIP_EPISODES]
    subject.best, subject.best_of = evaluation.best, len(evaluation.recordings)


def _by_rules(section: Section) -> dict[Rules, tuple[TaskConfig, dict[str, str]]]:
    """Return a task with the default observation for each set of rules that the arms played under, and its settings."""
    found: dict[Rules, tuple[TaskConfig, dict[str, str]]] = {}
    for arm in section.arms:
        if arm.rules not in found:
            found[arm.rules] = arm.played_task.replace(obs=[], stack=1, active=None).settled(), _rule_settings(arm)
    return found


def _rule_settings(arm: Arm) -> dict[str, str]:
    return {key: value for key, value in arm.settings.items() if is_rule(key)}


def _measure(subject: Subject, episodes: int, **choices: Any) -> None:
    evaluation = _evaluate(subject, episodes, **choices)
    subject.result = Result.of(evaluation)
    _keep_recordings(subject, evaluation)


def _evaluate(subject: Subject, episodes: int, **choices: Any) -> Evaluation:
    if not (subject.run or isinstance(subject.policy, Policy)):
        check_approved(subject.task)  # the game may be a run's, and `evaluate` takes it for one that the user named
        choices = dict(subject.task)
    with warnings.catch_warnings(action="ignore", category=WeakEvidence):  # the table counts the distinct episodes
        return evaluate(subject.policy, episodes, **choices)
