"""The commands that train, evaluate and show agents: train, resume, eval and watch."""

import re
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ramcade
from ramcade.agents.registry import AGENTS
from ramcade.cli.parsing import (
    GAME_HELP,
    RULE_HELP,
    TASK_FLAGS,
    CommandResult,
    Flags,
    Parser,
    add_command,
    add_flags,
    add_force,
    add_set,
    format_table,
    read_settings,
    refuse_none,
)
from ramcade.errors import RamcadeError
from ramcade.files import check_output
from ramcade.log import suggested
from ramcade.runs.setting_names import OTHER_NAMES

if TYPE_CHECKING:
    from ramcade.runs.evaluation import Evaluation
    from ramcade.runs.run import Run

_TRAIN_FLAGS: Flags = {
    "agent": (str, f"the algorithm, ppo by default: {', '.join(AGENTS)}; or your own, as FILE.py:NAME"),
    "network": (str, "your own feature extractor: a function from the observation space to a torch module"),
    "wrap": (str, "your own wrapper: a function from a vector env to a vector env"),
    "callback": (str, "your own function of each iteration's metrics"),
    **TASK_FLAGS,
    "steps": (int, "total timesteps: stop after this many env steps"),
    "minutes": (float, "stop after this much wall-clock time"),
    "seed": (int, "random seed; the same seed gives the same weights"),
    "init": (str, "warm start: initialise the network from this run's weights"),
    "preset": (str, "a named group of hyperparameters"),
    "device": (str, "cpu (the default), cuda or mps"),
    "out": (str, "the run's folder; the default is a new one in runs/"),
}
_POLICY_CODE = ("network", "agent", "wrap")
_RESUME_CODE = (*_POLICY_CODE, "callback", "game")
_POLICY_HELP = "a run, a policy file, a game that ships with a policy, `scripted`, or your own policy as FILE.py:NAME"


def register(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("game", metavar="GAME", help=f"{GAME_HELP}; or a ROM, whose game file is found or drafted")
    add_flags(parser, _TRAIN_FLAGS)
    demos_help = "demonstrations: recordings, movies, MineRL datasets, `scripted` or `solved`"
    parser.add_argument("--demos", nargs="+", action="extend", metavar="PATH", help=demos_help)
    add_set(parser, "learning_rate=0.0003, or a Gymnasium env's argument, env.is_slippery=false", OTHER_NAMES)

    parser = add_command(commands, "resume", resume)
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    parser.add_argument("--steps", type=int, help="the new total of env steps")
    parser.add_argument("--minutes", type=float, help="train for this much longer")
    parser.add_argument("--device", help="cpu, cuda or mps")
    _add_code_flags(parser, *_RESUME_CODE)

    parser = add_command(commands, "eval", evaluate)
    parser.add_argument("run", metavar="RUN", help=_POLICY_HELP)
    parser.add_argument("--trace", action="store_true", help="print every step")
    parser.add_argument("--out", metavar="DIR", help="save each episode's recording in this folder")
    parser.add_argument("--episodes", type=int, help="number of episodes (30, or 1 with --trace)")
    parser.add_argument("--no-baseline", action="store_true", help="do not play at random, for comparison")
    _add_evaluation_flags(parser)

    parser = add_command(commands, "watch", watch)
    parser.add_argument("run", metavar="RUN_OR_RECORDING", help=f"a recording, a movie, {_POLICY_HELP}")
    parser.add_argument("--out", metavar="FILE", help="an .mp4 or .gif; the default is an .mp4 named after the input")
    add_force(parser, "the file, even one that is not a ramcade video,")
    parser.add_argument("--episodes", type=int, help="show the best of this many episodes (10), or tile them (16)")
    parser.add_argument("--grid", action="store_true", help="tile many episodes, or a folder of recordings")
    parser.add_argument("--speed", type=int, default=1, help="play this many times faster")
    _add_evaluation_flags(parser)


def train(arguments: Namespace) -> CommandResult:
    """train an agent"""
    settings = read_settings(arguments, *_TRAIN_FLAGS, "demos", reserved=["game"])
    # To `train`, None asks for a default. The word lifts a limit, is a value of `scaling`, and is otherwise refused.
    settings |= {key: "none" for key, value in settings.items() if value is None and not key.startswith("env.")}
    return _training_result(ramcade.train(arguments.game, **settings))


def resume(arguments: Namespace) -> CommandResult:
    """continue training a run from its last checkpoint"""
    settings = {name: getattr(arguments, name) for name in ("steps", "minutes", "device", *_RESUME_CODE)}
    return _training_result(ramcade.resume(arguments.run, **settings))


def evaluate(arguments: Namespace) -> CommandResult:
    """evaluate a run's best policy, or your own"""
    from ramcade.tasks.recording import save_all

    out = Path(arguments.out).expanduser() if arguments.out else None
    if out:
        _check_recordings_folder(out)
    settings = _evaluation_settings(arguments)
    if arguments.trace:
        settings.setdefault("episodes", 1)
    baseline = not (arguments.trace or arguments.no_baseline)
    evaluation = ramcade.evaluate(arguments.run, trace=arguments.trace, baseline=baseline, **settings)
    if out:
        save_all(evaluation.recordings, out)

    summary = evaluation.summary()
    lines = [f"Episode {number}\n{trace}\n" for number, trace in enumerate(evaluation.traces, 1)]
    lines.append(repr(evaluation))
    lines.append("Endings: " + ", ".join(f"{count} {name}" for name, count in summary["endings"].items()))
    if evaluation.baseline:
        lines.append(f"Random play: {evaluation.baseline!r}")
    if "by_start" in summary:
        lines += ["", _table_by_start(evaluation)]
    return CommandResult(summary, "\n".join(lines))


def watch(arguments: Namespace) -> CommandResult:
    """write a video of a run, a recording or your own policy"""
    name = re.sub(r"(\.(rec|fm2|bk2|zip))+$", "", Path(arguments.run).resolve().name).rpartition(".py:")[2]
    out = arguments.out or f"{name}.mp4"
    settings = _evaluation_settings(arguments)
    video = ramcade.watch(
        arguments.run, out, grid=arguments.grid, speed=arguments.speed, force=arguments.force, **settings
    )
    data = {"out": str(out), "seconds": video.seconds, "caption": video.caption, "drifted": video.drifted}
    return CommandResult(data, f"Wrote {out}, {video.seconds:,.1f} s, {video.caption}")


def _add_evaluation_flags(parser: Parser) -> None:
    parser.add_argument("--game", help=f"the game for your own policy or a movie: {GAME_HELP}")
    parser.add_argument("--seed", type=int, help="random seed of the episodes")
    parser.add_argument("--rule", choices=["greedy", "sampled"], help=RULE_HELP)
    add_flags(parser, TASK_FLAGS)
    _add_code_flags(parser, *_POLICY_CODE)
    add_set(parser, "patience=1200, or a Gymnasium env's argument, env.is_slippery=false", ["sticky", "idle"])


def _add_code_flags(parser: Parser, *names: str) -> None:
    for name in names:
        parser.add_argument(
            f"--{name}", metavar="FILE.py:NAME", help=f"your {name} as it is now, in place of the run's"
        )


def _evaluation_settings(arguments: Namespace) -> dict[str, Any]:
    reserved = ("policy", "out", "trace", "baseline", "grid", "speed")
    settings = read_settings(
        arguments, "game", "episodes", "seed", "rule", *TASK_FLAGS, *_POLICY_CODE, reserved=reserved
    )
    refuse_none(settings)
    return settings


def _check_recordings_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, or in which an evaluation's recordings would mix with others."""
    from ramcade.tasks.recording import SUFFIX

    if folder.is_file():
        raise RamcadeError(f"{folder} is a file, not a folder. Use another --out.")
    if any(folder.glob(f"episode-*{SUFFIX}")):
        raise RamcadeError(f"{folder} already holds recordings. Use another --out.")
    check_output(folder / f"episode-001{SUFFIX}")


def _table_by_start(evaluation: "Evaluation") -> str:
    rows = []
    for start, part in evaluation.by_start.items():
        row = {"start": start, "episodes": f"{len(part.episodes):,}"}
        if evaluation.has_success:
            row["success"] = f"{part.success_rate:.0%}"
        row["mean return"] = f"{part.mean_return:,.2f}"
        if evaluation.scores:
            row["mean score"] = "" if part.mean_score is None else f"{part.mean_score:,.0f}"
        rows.append(row)
    return format_table([list(rows[0]), *(list(row.values()) for row in rows)])


def _training_result(run: "Run") -> CommandResult:
    data = {"run": str(run.path), "steps": run.steps, "seconds": run.seconds}
    next_steps = f"{suggested('eval', run.path)} or {suggested('watch', run.path)}"
    return CommandResult(data, f"Trained for {run.steps:,} steps in {run.seconds:,.1f} s. Next: {next_steps}.")
