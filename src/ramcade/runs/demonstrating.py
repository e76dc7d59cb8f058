"""Scripted demonstrations, and all of a run's demonstrations together."""

from contextlib import closing
from pathlib import Path
from typing import Any

from ramcade.demos.arrays import Demonstrations, replay_all
from ramcade.demos.datasets.studying import add_dataset
from ramcade.demos.scripted.actor import SCRIPTED_EPISODES, ScriptedActor, scripted_task
from ramcade.envs.making import open_env
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.games.task import Task
from ramcade.models import Model
from ramcade.recordings import Recording
from ramcade.runs.evaluation import play
from ramcade.runs.folder import Plan
from ramcade.runs.seeds import DEMONSTRATION, episode_seeds


class _Request(Model):
    episodes: int
    seed: int


def demonstrate(game: PathLike, episodes: int = SCRIPTED_EPISODES, *, seed: int = 0, **choices: Any) -> list[Recording]:
    """Episodes of a game's scripted player, failures too, in worlds that no evaluation uses. The choices are those of
    `make`, such as `actions` and `frame_skip`."""
    asked = _Request.parse({"episodes": episodes, "seed": seed}, "")
    given = {key: value for key, value in choices.items() if value is not None or key not in Task.model_fields}
    return _scripted(Task.parse({"game": game, **given}, ""), asked.episodes, asked.seed)


def gather(plan: Plan, recordings: list[Recording]) -> Demonstrations:
    """Those that pass the plan's filters: its recordings, its scripted episodes and its datasets."""
    run = plan.run

    def wanted(success: bool, length: int) -> bool:
        return success >= run.only_successes and (run.shortest_demo or 0) <= length <= (run.longest_demo or length)

    recordings = recordings + (_scripted(plan.task, run.scripted_demos, run.seed) if run.scripted_demos else [])
    kept = [each for each in recordings if wanted(bool(each.outcome and each.outcome.success), each.length)]
    result = replay_all(kept, plan.task, run.guide)
    for folder in run.datasets:
        add_dataset(result, Path(folder), plan.task, wanted)
    if (recordings or run.datasets) and not result.lessons.steps:
        raise RamcadeError(
            "No demonstration is left: each is damaged, or fails only_successes, shortest_demo or longest_demo."
        )
    return result


def _scripted(task: Task, episodes: int, seed: int) -> list[Recording]:
    seeds = episode_seeds(DEMONSTRATION, seed, episodes)
    with closing(open_env(scripted_task(task), 1)) as envs:
        envs.recorded_by = "script"
        return [episode.recording for episode in play(envs, ScriptedActor(envs), seeds) if episode.recording]
