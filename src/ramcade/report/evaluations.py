"""The evaluations that a report needs: of runs that have stored none, of a user's policies, and of the baselines.

It also makes the clips and maps of their recordings.
"""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import islice

from ramcade.envs.playback import render_sound
from ramcade.errors import RamcadeError
from ramcade.report.figures import Plot
from ramcade.report.maps.renderer import MapRenderer
from ramcade.report.maps.stitching import stitch
from ramcade.report.model import RULES_COLUMN, Section, Settings, Trial, Variant, is_rule_setting, task_settings
from ramcade.report.replays import RenderedReplay
from ramcade.report.rules import TaskRules
from ramcade.report.sections import Named
from ramcade.report.video import Video, encode, png_uri
from ramcade.runs.evaluate import evaluate_player, evaluation_config
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.players import Player, RandomPlayer, ScriptedPlayer, TrainedPlayer
from ramcade.tasks.base import Task
from ramcade.tasks.config import TaskConfig, TaskOptions
from ramcade.tasks.resolve import apply_options, resolve, task_type

CLIP_SECONDS = 45
CLIP_FPS = 30
KEPT_RECORDINGS = 10


def evaluate_trained(section: Section, episodes: int) -> None:
    """Give each of a section's trials an evaluation: its run's stored one if that is up to date, or else a new one."""
    for variant in section.variants:
        for trial in variant.trials:
            try:
                if trial.run and trial.run.config.external:
                    trial.evaluation = Evaluation.load(trial.run)
                    if trial.evaluation is None:
                        raise RamcadeError("Call `Logger.evaluate` once its training is over.")
                if trial.evaluation is None and trial.run:
                    trial.evaluation = Evaluation.load(trial.run, episodes)
                if trial.evaluation is None:
                    _evaluate(trial, episodes)
            except RamcadeError as error:
                section.problems.append(f"{trial.name} could not be evaluated. {error}")


def add_user_policies(section: Section, policies: Iterable[Named[Player]], options: TaskOptions, episodes: int) -> None:
    """Evaluate a user's policies under each set of rules that the section's runs have, and add them as variants.

    `options` change the task for these policies alone. Policies with one label are the seeds of one variant.
    """
    bases = [(task.config, rule_settings) for task, rule_settings in _tasks_by_rules(section).values()]
    if not bases:
        default = TaskConfig.parse({"game": section.game}, "")
        bases = [(default.replace(**task_type(default).evaluation_options), {})]
    variants: dict[Hashable, Variant] = {}
    for named in policies:
        for base, rule_settings in bases:
            task = resolve(apply_options(base, options))
            trial = Trial(named.name, task.config, player=named.policy)
            settings = {"agent": named.name} | rule_settings | _changed_rules(resolve(base), task)
            new = Variant("own", settings, [trial])
            variant = variants.setdefault((named.label or named, new.rules), new)
            if all(each.player is not named.policy for each in variant.trials):
                variant.trials.append(trial)
    for variant in variants.values():
        for trial in variant.trials:
            _evaluate(trial, episodes)
    section.variants += variants.values()


def add_rule_columns(section: Section) -> None:
    """Add a column for each setting in which the variants' rules differ, and one that numbers any other difference."""
    pairs = {(frozenset(variant.rule_settings.items()), variant.rules) for variant in section.variants}
    settings_hide_a_difference = len(pairs) > len({settings for settings, _ in pairs})
    if settings_hide_a_difference:
        rule_sets = list(dict.fromkeys(variant.rules for variant in section.variants))
        for variant in section.variants:
            variant.settings[RULES_COLUMN] = str(rule_sets.index(variant.rules) + 1)
        section.axes.append(RULES_COLUMN)
    all_settings = [variant.rule_settings for variant in _first_by_rules(section)]
    for name in dict.fromkeys(name for settings in all_settings for name in settings):
        if name not in section.axes and len({settings.get(name) for settings in all_settings}) > 1:
            section.axes.append(name)


def add_baselines(section: Section, episodes: int, random_trials: dict[TaskRules, Trial]) -> None:
    """Add random play, and the game's scripted player if it has one, under each set of rules.

    `random_trials` caches random play from one section to the next.
    """
    for rules, (task, rule_settings) in _tasks_by_rules(section).items():
        try:
            if rules not in random_trials:
                trial = Trial("random", task.config, player=RandomPlayer())
                _evaluate(trial, episodes)
                random_trials[rules] = trial
            section.variants.append(Variant("random", {"agent": "random play"} | rule_settings, [random_trials[rules]]))
            if task.has_scripted_player:
                trial = Trial("scripted", task.config, player=ScriptedPlayer())
                _evaluate(trial, episodes)
                section.variants.append(Variant("scripted", {"agent": "scripted play"} | rule_settings, [trial]))
        except RamcadeError as error:
            section.problems.append(f"There is no random baseline. {error}")


def make_clip(trial: Trial) -> Video:
    """Return a video of the start of a trial's best episode, or raise a RamcadeError if the game cannot be drawn."""
    _ensure_recordings(trial)
    recording = trial.best_recording
    assert recording
    try:
        replay = RenderedReplay(recording)
        stride = max(1, round(replay.fps / CLIP_FPS))
        frames = islice(replay.frames, 0, round(CLIP_SECONDS * replay.fps), stride)
        video = encode(frames, replay.fps / stride, ".mp4", render_sound(recording))
    except NotImplementedError:
        raise RamcadeError("This env draws no picture.") from None
    result = replay.finish()
    caption = f"best of {trial.num_recorded} episodes{result.caption}."
    if recording.length > CLIP_SECONDS * replay.fps:
        caption = f"first {CLIP_SECONDS} seconds of the {caption}"
    return replace(video, caption=f"The {caption}", drifted=result.drifted)


def make_maps(trial: Trial) -> list[Plot]:
    """Return the world, visits and flow of a few of a trial's episodes, or nothing if its game has no position."""
    if trial.task.position is None:
        return []
    _ensure_recordings(trial)
    renderer = MapRenderer(stitch(trial.recordings))
    episodes = f"{len(trial.recordings)} evaluation episodes"
    if num_drifted := sum(track.has_drifted for track in renderer.world.tracks):
        episodes += f", of which the replay differs in {num_drifted}"
    visits = f"How long those episodes stayed in each of {len(renderer.visit_counts):,} cells."
    return [
        Plot("The world", f"Stitched from the screens of {episodes}.", png_uri(renderer.world_image())),
        Plot("Visits", visits, png_uri(renderer.visits_image())),
        Plot("Flow", "The sum of the moves that left each cell.", png_uri(renderer.flow_image())),
    ]


def _evaluate(trial: Trial, episodes: int) -> None:
    trial.evaluation = _record_episodes(trial, episodes).without_recordings()


def _ensure_recordings(trial: Trial) -> None:
    """Record a few episodes of a trial whose evaluation was loaded from its run, and so has no recordings."""
    assert trial.evaluation
    if not trial.recordings:
        _record_episodes(trial, min(KEPT_RECORDINGS, len(trial.evaluation.episodes)))


def _record_episodes(trial: Trial, episodes: int) -> Evaluation:
    """Play evaluation episodes, keep the best and the first few recordings in the trial, and return the evaluation."""
    if trial.player:
        evaluation = evaluate_player(trial.player, trial.config, episodes)
    else:
        player = TrainedPlayer(trial.trained_policy())
        evaluation = evaluate_player(player, evaluation_config(player, None, {}), episodes)
    trial.recordings = evaluation.recordings[:KEPT_RECORDINGS]
    trial.best_recording = evaluation.best
    trial.num_recorded = len(evaluation.recordings)
    return evaluation


def _first_by_rules(section: Section) -> list[Variant]:
    """Return the first variant with each set of rules."""
    first: dict[TaskRules, Variant] = {}
    for variant in section.variants:
        first.setdefault(variant.rules, variant)
    return list(first.values())


def _tasks_by_rules(section: Section) -> dict[TaskRules, tuple[Task, Settings]]:
    """Return, for each set of rules, its task with the default observation, and the settings that show those rules."""
    return {
        variant.rules: (variant.evaluation_task.replace(obs=[], stack=1, active=None), variant.rule_settings)
        for variant in _first_by_rules(section)
    }


def _changed_rules(base: Task, task: Task) -> Settings:
    """Return the settings of `task` that show where its rules differ from those of `base`."""
    before, after = task_settings(base.config), task_settings(task.config)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    return {name: after.get(name, "none") for name in changed if is_rule_setting(name)}
