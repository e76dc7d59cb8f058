"""Checking a game file against its ROM by random play: its starts, variables, rewards, endings and presets."""

from dataclasses import dataclass, field
from pathlib import Path

from ramcade.agents.registry import AGENTS
from ramcade.envs.console.random_play import RandomPlay, random_play
from ramcade.errors import RamcadeError
from ramcade.files import check_output, file_stem
from ramcade.games.game import Game
from ramcade.report.video import SIGNATURES, save_png
from ramcade.runs.options import make_run_config
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.resolve import resolve
from ramcade.tasks.starts import StartError

NUM_ENVS = 8
FRAMES = 1800
"""How long each env plays from each start."""


@dataclass
class CheckResult:
    problems: list[str] = field(default_factory=list)
    """The faults that make the file unfit to train on."""
    notes: list[str] = field(default_factory=list)
    """What random play could not confirm."""
    starts: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each start that works, how many episodes had each ending."""
    variables: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The minimum and maximum of each variable."""
    screenshots: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def check_game_file(config: TaskConfig, folder: Path, force: bool = False) -> CheckResult:
    """Play a game at random, save a screenshot of each start in `folder`, and return what was found.

    It checks the starts and the reward that the config names or, where it names none, all of the game file's. An
    earlier screenshot is replaced, and any other file only with `force`.
    """
    task = resolve(config).require_console("has no game file to check")
    starts = task.starts if config.start else list(task.game.file.starts)
    screenshots = {start: folder / f"{number:02}-{file_stem(start)}.png" for number, start in enumerate(starts, 1)}
    for path in screenshots.values():
        check_output(path, force, signature=SIGNATURES[".png"])

    result = CheckResult()
    plays = _play_starts(task, screenshots, result)
    if not plays:
        return result
    first_start = next(iter(plays))
    for name in plays[first_start].ranges:
        lows, highs = zip(*(play.ranges[name] for play in plays.values()), strict=True)
        result.variables[name] = min(lows), max(highs)

    nonzero_terms = {task.reward: {term for play in plays.values() for term in play.nonzero_terms}}
    if not config.reward:
        for reward in task.game.file.rewards:
            if reward != task.reward:
                variant = task.replace(start=[first_start], reward=reward)
                nonzero_terms[reward] = random_play(variant, num_envs=NUM_ENVS, frames=FRAMES).nonzero_terms
    result.problems += _reward_problems(task, nonzero_terms[task.reward])
    result.problems += _preset_problems(config.game, task.game)
    result.notes = _unconfirmed(task.game, result, nonzero_terms)
    return result


def _play_starts(task: ConsoleTask, screenshots: dict[str, Path], result: CheckResult) -> dict[str, RandomPlay]:
    """Play from each start, and add its endings, problems and screenshot to `result`. Return the plays that began."""
    plays = {}
    for start, path in screenshots.items():
        try:
            play = random_play(task.replace(start=[start]), num_envs=NUM_ENVS, frames=FRAMES, draw=True)
        except StartError as error:
            result.problems.append(str(error).partition(" `ramcade check")[0])
            save_png(path, error.screen)
        else:
            assert play.screen is not None
            plays[start] = play
            result.starts[start] = dict(play.endings)
            result.problems += [f"Start {start!r}: {problem}" for problem in _start_problems(play)]
            save_png(path, play.screen)
        result.screenshots.append(str(path))
    return plays


def _start_problems(play: RandomPlay) -> list[str]:
    problems = [f"some episodes ended {ending}." for ending in ("crashed", "frozen") if play.endings[ending]]
    if play.instant_endings > play.endings.total() / 2:
        problems.append("episodes end on their first step, so an ending holds from the start.")
    return problems


def _reward_problems(task: ConsoleTask, nonzero_terms: set[str]) -> list[str]:
    terms = task.game.file.rewards.get(task.reward)
    if not terms:
        return [f"There is no reward to learn from. Add terms under [rewards.{task.reward}]: see docs/game-files.md."]
    is_sparse = all(term.kind == "event" for term in terms.values())  # Events may be too rare for random play.
    if nonzero_terms or is_sparse:
        return []
    return [f"The reward {task.reward!r} was always 0. Check its variables, and the start."]


def _preset_problems(game_name: str, game: Game) -> list[str]:
    """Return the first error in each preset, as tried with its own agent and with each that it has settings for.

    Validating a neural agent's settings imports the agent, and so torch.
    """
    problems = []
    for name, preset in game.file.presets.items():
        configured = [agent for agent, entry in AGENTS.items() if agent in preset or entry.family in preset]
        for agent in [preset.get("agent"), *configured]:
            if isinstance(agent, str) and agent in AGENTS and AGENTS[agent].load().needs_demonstrations:
                continue
            try:
                make_run_config(game_name, agent, name, {})
            except RamcadeError as error:
                problems.append(f"Preset {name!r}: {error}")
                break
    return problems


def _unconfirmed(game: Game, result: CheckResult, nonzero_terms: dict[str, set[str]]) -> list[str]:
    """Return a note on the variables, on the reward terms and on the endings that random play never exercised."""
    constant_variables = [name for name, (low, high) in result.variables.items() if low == high]
    zero_terms = []
    for reward, nonzero in nonzero_terms.items():
        zero_terms += [f"{reward}.{term}" for term in game.file.rewards.get(reward, {}) if term not in nonzero]
    unseen_endings = []
    for ending in ("success", "failure"):
        is_defined = any(getattr(game.endings(start), ending) is not None for start in result.starts)
        if is_defined and not any(ending in endings for endings in result.starts.values()):
            unseen_endings.append(ending)
    notes = {
        "Variables that never changed": constant_variables,
        "Reward terms that were always 0": zero_terms,
        "Endings that never occurred": unseen_endings,
    }
    return [f"{what} in random play: {', '.join(names)}." for what, names in notes.items() if names]
