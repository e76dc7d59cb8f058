"""Checks a game file against its ROM: does each start work, do variables move, do endings fire?"""

from dataclasses import dataclass, field
from pathlib import Path

from ramcade.agents.registry import AGENTS
from ramcade.envs.console.random_play import Findings, random_play
from ramcade.errors import RamcadeError
from ramcade.files import check_output, file_stem
from ramcade.games.game import Game
from ramcade.report.video import SIGNATURES, save_png
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.starts import StartError

MACHINES, FRAMES = 8, 1800


@dataclass
class Check:
    problems: list[str] = field(default_factory=list)
    """Each makes the file unfit to train on."""
    notes: list[str] = field(default_factory=list)
    """What random play could not confirm."""
    starts: dict[str, dict[str, int]] = field(default_factory=dict)
    """How the episodes of each working start ended."""
    variables: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The least and the greatest value of each."""
    screenshots: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def check(task: TaskConfig, folder: Path, force: bool = False) -> Check:
    """Play the task's starts and reward at random, or all that it leaves open, and save a screenshot of each start.

    An earlier screenshot is replaced, and any other file only with `force`."""
    if not task.on_console:
        raise RamcadeError(f"{task.nature}, and has no game file to check.")
    settled, result = task.settled(), Check()
    game, played = settled.load_game(), dict[str, Findings]()
    names = settled.start if task.start else list(game.file.starts)
    paths = [folder / f"{number:02}-{file_stem(name)}.png" for number, name in enumerate(names, 1)]
    for path in paths:
        check_output(path, force, signature=SIGNATURES[".png"])
    for name, path in zip(names, paths, strict=True):
        try:
            found = random_play(settled.replace(start=[name]), machines=MACHINES, frames=FRAMES, draw=True)
        except StartError as error:
            result.problems.append(str(error).partition(" `ramcade check")[0])
            screen = error.screen
        else:
            assert found.screen is not None
            screen, result.starts[name], played[name] = found.screen, dict(found.endings), found
            result.problems += [f"Start {name!r}: {problem}" for problem in _start_problems(found)]
        save_png(path, screen)
        result.screenshots.append(str(path))
    if not played:
        return result

    first = next(iter(played))
    for name in played[first].ranges:
        lows, highs = zip(*(found.ranges[name] for found in played.values()), strict=True)
        result.variables[name] = min(lows), max(highs)
    paying = {settled.reward or "": {term for found in played.values() for term in found.paying}}
    for reward in [] if task.reward else [name for name in game.file.rewards if name != settled.reward]:
        paying[reward] = random_play(
            settled.replace(start=[first], reward=reward), machines=MACHINES, frames=FRAMES
        ).paying
    result.problems += _reward_problems(game, settled.reward or "", paying) + _preset_problems(task, game)
    result.notes = _unconfirmed(game, result, paying)
    return result


def _start_problems(found: Findings) -> list[str]:
    problems = [f"some episodes ended {ending}." for ending in ("crashed", "frozen") if found.endings[ending]]
    if found.instant_endings > found.endings.total() / 2:
        problems.append("episodes end on their first step, so an ending holds from the start.")
    return problems


def _reward_problems(game: Game, reward: str, paying: dict[str, set[str]]) -> list[str]:
    if not (terms := game.file.rewards.get(reward)):
        return [f"There is no reward to learn from. Add terms under [rewards.{reward}]: see docs/game-files.md."]
    if paying[reward] or all(term.kind == "event" for term in terms.values()):  # events may be too rare for chance
        return []
    return [f"The reward {reward!r} never paid. Check its variables, and the start."]


def _preset_problems(task: TaskConfig, game: Game) -> list[str]:
    """Plan a run with each preset, for its own agent and for each one that it has settings for."""
    if not game.file.presets:
        return []
    from ramcade.runs.options import make_run_config  # which loads torch

    problems, imitators = [], [key for key, entry in AGENTS.items() if entry.agent.needs_demonstrations]
    for name, preset in game.file.presets.items():
        agents = [key for key, entry in AGENTS.items() if {key, entry.family} & preset.keys()]
        for agent in [agent for agent in [preset.get("agent"), *agents] if agent not in imitators]:
            try:
                make_run_config(task.game, agent, name, {})
            except RamcadeError as error:
                problems.append(f"Preset {name!r}: {error}")
                break
    return problems


def _unconfirmed(game: Game, result: Check, paying: dict[str, set[str]]) -> list[str]:
    rewards, starts = game.file.rewards, result.starts
    lists = {
        "Variables that never moved": [name for name, (low, high) in result.variables.items() if low == high],
        "Terms that never paid": [
            f"{reward}.{term}"
            for reward, paid in paying.items()
            for term in rewards.get(reward, {})
            if term not in paid
        ],
        "Endings that never fired": [
            ending
            for ending in ("success", "failure")
            if any(getattr(game.endings(start), ending) is not None for start in starts)
            and not any(ending in endings for endings in starts.values())
        ],
    }
    return [f"{what} in random play: {', '.join(names)}." for what, names in lists.items() if names]
