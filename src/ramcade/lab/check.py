"""Checks a game file against its ROM: does each start work, do variables move, do endings fire?"""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ramcade.envs.random_play import Findings, random_play
from ramcade.envs.starts import StartError
from ramcade.errors import RamcadeError
from ramcade.games.task import Task
from ramcade.report.video import save_png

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


def check(task: Task, folder: Path) -> Check:
    """Play the task's starts at random, or every start if it names none, and save a screenshot of each."""
    if not task.on_console:
        raise RamcadeError(f"{task.game} is a Gymnasium env, and has no game file to check.")
    settled, result = task.settled(), Check()
    game, played = settled.load_game(), []
    for number, name in enumerate(settled.start if task.start else game.file.starts, 1):
        try:
            found = random_play(settled.but(start=[name]), machines=MACHINES, frames=FRAMES, draw=True)
        except StartError as error:
            result.problems.append(str(error).partition(" `ramcade check")[0])
            screen = error.screen
        else:
            assert found.screen is not None
            screen, result.starts[name] = found.screen, dict(found.endings)
            result.problems += [f"Start {name!r}: {problem}" for problem in _problems(found)]
            played.append(found)
        path = folder / "{:02}-{}.png".format(number, re.sub(r"[^\w-]+", "_", name)[:60])
        save_png(path, screen)
        result.screenshots.append(str(path))
    if not played:
        return result

    for name in played[0].ranges:
        lows, highs = zip(*(found.ranges[name] for found in played), strict=True)
        result.variables[name] = min(lows), max(highs)
    paying = {term for found in played for term in found.paying}
    endings = sum((found.endings for found in played), Counter[str]())
    if not paying:
        result.problems.append(f"The reward {settled.reward!r} never paid. Check its variables, and the start.")
    unconfirmed = {
        "Variables that never moved": [name for name, (low, high) in result.variables.items() if low == high],
        "Terms that never paid": [t for t in game.file.rewards.get(settled.reward or "", {}) if t not in paying],
        "Endings that never fired": [
            ending
            for ending in ("success", "failure")
            if getattr(game.endings(settled.start[0]), ending) is not None and not endings[ending]
        ],
    }
    result.notes = [f"{what} in random play: {', '.join(names)}." for what, names in unconfirmed.items() if names]
    return result


def _problems(found: Findings) -> list[str]:
    problems = [f"some episodes ended {ending}." for ending in ("crashed", "frozen") if found.endings[ending]]
    if found.instant_endings > found.endings.total() / 2:
        problems.append("episodes end on their first step, so an ending holds from the start.")
    return problems
