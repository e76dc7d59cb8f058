"""The commands that train, evaluate and show agents."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ramcade
from ramcade.agents.registry import AGENTS
from ramcade.cli.parsing import (
    GAME_HELP,
    TIMING_HELP,
    Answer,
    add_force,
    add_set,
    command,
    settings,
    table,
    without_stray_none,
)
from ramcade.files import check_output
from ramcade.log import suggested

if TYPE_CHECKING:
    from ramcade.runs.evaluation import Evaluation
    from ramcade.runs.run import Run

_TRAIN_FLAGS: dict[str, tuple[type, str]] = {
    "agent": (str, f"the learning rule, ppo by default: {', '.join(AGENTS)}"),
    "obs": (str, "such as ram, active, features or pixels (docs/training.md has all); join several with +"),
    "start": (str, "a start of the game file, several joined with commas, or all"),
    "actions": (str, "an action set of the game file, or button sets joined with commas"),
    "reward": (str, "a reward of the game file"),
    "frame_skip": (int, "frames for each action"),
    "stack": (int, "how many of the latest observations the agent sees"),
    "rom": (str, "the ROM's path, if it is not registered"),
    "timing": (str, TIMING_HELP),
    "steps": (int, "stop after this many steps"),
    "minutes": (float, "stop after this long"),
    "seed": (int, "the same seed gives the same weights"),
    "init": (str, "begin from the weights of this run"),
    "preset": (str, "a named group of settings"),
    "device": (str, "cpu (the default), cuda or mps"),
    "out": (str, "the run's folder; the default is a new one in runs/"),
}
_TASK_FLAGS = ("obs", "start", "actions", "reward", "frame_skip", "stack", "rom", "timing")
_METAVARS = {"init": "RUN", "out": "DIR"}
_POLICY_HELP = "a run, a policy file, a game that ships with a policy, `scripted`, or your own policy as FILE.py:NAME"


def register(commands: Any) -> None:
    parser = command(commands, "train", train)
    parser.add_argument("game", metavar="GAME", help=GAME_HELP)
    _add_flags(parser, _TRAIN_FLAGS)
    parser.add_argument(
        "--demos", nargs="+", action="extend", metavar="PATH", help="recordings, movies, datasets, `scripted`, `solved`"
    )
    add_set(parser, "learning_rate=0.0003, or a Gymnasium env's own, env.is_slippery=false")

    parser = command(commands, "resume", resume)
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    parser.add_argument("--steps", type=int, help="a new total")
    parser.add_argument("--minutes", type=float, help="go on for this long")
    parser.add_argument("--device", help="cpu, cuda or mps")

    evaluating, watching = command(commands, "eval", evaluate), command(commands, "watch", watch)
    evaluating.add_argument("run", metavar="RUN", help=_POLICY_HELP)
    evaluating.add_argument("--trace", action="store_true", help="print every step")
    evaluating.add_argument("--out", metavar="DIR", help="save each episode's recording in this folder")
    watching.add_argument("run", metavar="RUN_OR_RECORDING", help=f"a recording, an .fm2 movie, {_POLICY_HELP}")
    watching.add_argument("--out", metavar="FILE", help="an .mp4 or .gif; the default is an .mp4 named after the input")
    add_force(watching, "the file, even one that is no video of ramcade's,")
    evaluating.add_argument("--episodes", type=int, help="how many to play (30, or 1 with --trace)")
    watching.add_argument("--episodes", type=int, help="show the best of this many (10), or tile them (16)")
    watching.add_argument("--grid", action="store_true", help="tile many episodes, or a folder of recordings")
    watching.add_argument("--speed", type=int, default=1, help="play this many times faster")
    for parser in (evaluating, watching):
        parser.add_argument("--game", help=f"what your own policy or a movie plays: {GAME_HELP}")
        parser.add_argument("--seed", type=int, help="picks other episodes")
        parser.add_argument("--rule", choices=["greedy", "sampled"], help="how actions are chosen")
        _add_flags(parser, _TASK_FLAGS)
        add_set(parser, "patience=1200, or a Gymnasium env's own, env.is_slippery=false")


def train(arguments: Namespace) -> Answer:
    """train an agent"""
    given = settings(arguments, *_TRAIN_FLAGS, "demos", reserved=["game"])
    # To `train`, None asks for a default. The word lifts a limit, is a value of `scaling`, and is otherwise refused.
    given |= {key: "none" for key, value in given.items() if value is None and not key.startswith("env.")}
    return _trained(ramcade.train(arguments.game, **given))


def resume(arguments: Namespace) -> Answer:
    """go on with a run"""
    limits = {name: getattr(arguments, name) for name in ("steps", "minutes", "device")}
    return _trained(ramcade.resume(arguments.run, **limits))


def evaluate(arguments: Namespace) -> Answer:
    """measure how well a run's best policy, or your own, plays"""
    from ramcade.tasks.recording import SUFFIX, save_all

    out = Path(arguments.out).expanduser() if arguments.out else None
    if out and (out.is_file() or any(out.glob(f"episode-*{SUFFIX}"))):
        problem = "is a file, not a folder" if out.is_file() else "already holds recordings"
        raise ramcade.RamcadeError(f"{out} {problem}. Use another --out.")
    if out:
        check_output(out / f"episode-001{SUFFIX}")
    tracing: dict[str, Any] = {"trace": True, "episodes": 1} if arguments.trace else {}
    result = ramcade.evaluate(arguments.run, **tracing | _choices(arguments))
    summary = result.summary()
    if out:
        save_all(result.recordings, out)
    lines = [f"Episode {number}\n{trace}\n" for number, trace in enumerate(result.traces, 1)]
    lines += [repr(result), "Endings: " + ", ".join(f"{count} {name}" for name, count in summary["endings"].items())]
    if "by_start" in summary:
        lines += ["", _start_table(result)]
    return Answer(summary, "\n".join(lines))


def watch(arguments: Namespace) -> Answer:
    """write a video of a run, a recording or your own policy"""
    name = Path(arguments.run).resolve().name.removesuffix(".rec").removesuffix(".fm2").rpartition(".py:")[2]
    out = arguments.out or f"{name}.mp4"
    options = {name: getattr(arguments, name) for name in ("grid", "speed", "force")}
    video = ramcade.watch(arguments.run, out, **options, **_choices(arguments))
    data = {"out": str(out), "seconds": video.seconds, "caption": video.caption, "drifted": video.drifted}
    return Answer(data, f"Wrote {out}, {video.seconds:,.1f} s, {video.caption}")


def _add_flags(parser: ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        kind, text = _TRAIN_FLAGS[name]
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar=_METAVARS.get(name), help=text)


def _start_table(result: "Evaluation") -> str:
    rows = [("start", "episodes", "success", "mean return", "mean score" * bool(result.scores))]
    for start, part in result.by_start.items():
        score = "" if part.mean_score is None else f"{part.mean_score:,.0f}"
        rows.append((start, f"{len(part.episodes):,}", f"{part.success_rate:.0%}", f"{part.mean_return:,.2f}", score))
    return table(rows if result.has_goal else [row[:2] + row[3:] for row in rows])


def _choices(arguments: Namespace) -> dict[str, Any]:
    options = "policy", "out", "trace", "grid", "speed"
    given = settings(arguments, "game", "episodes", "seed", "rule", *_TASK_FLAGS, reserved=options)
    return without_stray_none(given)


def _trained(run: "Run") -> Answer:
    data = {"run": str(run.path), "steps": run.steps, "seconds": run.seconds}
    onward = " or ".join(suggested(name, run.path) for name in ("eval", "watch"))
    return Answer(data, f"Trained for {run.steps:,} steps in {run.seconds:,.1f} s. Next: {onward}.")
