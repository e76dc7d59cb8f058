"""The commands that make demonstrations: by search, and by script."""

import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from ramcade.cli.parsing import TIMING_HELP, Answer, add_force, add_set, command, settings, without_stray_none
from ramcade.errors import RamcadeError
from ramcade.files import check_output, file_stem, first_unused, write_new
from ramcade.interrupts import deferred_interrupt, exit_status
from ramcade.log import say, suggested

UNSOLVED = 1

_FLAGS: dict[str, tuple[type, str]] = {
    "start": (str, "a start of the game file, or a moment of a recording: FILE.rec@FRAME"),
    "actions": (str, "an action set of the game file, or button sets joined with commas"),
    "frame_skip": (int, "frames for each action"),
    "reward": (str, "a reward of the game file"),
    "rom": (str, "the ROM's path, if it is not registered"),
    "timing": (str, TIMING_HELP),
    "seconds": (float, "stop after this long, and keep the best attempt (600)"),
    "memory": (float, "MiB of save states to keep (1024)"),
    "seed": (int, "the same seed finds the same way"),
}


def register(commands: Any) -> None:
    parser = command(commands, "solve", solve)
    parser.add_argument("game", metavar="GAME", help="a library name (see `games`) or a game file")
    for name, (kind, text) in _FLAGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, help=text)
    parser.add_argument("--out", metavar="FILE", type=Path, help="the recording; the default is a new GAME-START.rec")
    add_force(parser, "the recording")
    add_set(parser, "passes=4")

    parser = command(commands, "demos", demos)
    parser.add_argument("game", metavar="GAME", help="a game of the block world, such as treechop")
    parser.add_argument("--episodes", type=int, help="how many to play (300)")
    parser.add_argument("--out", metavar="DIR", type=Path, help="for the recordings; the default is runs/demos-GAME")
    parser.add_argument("--actions", help="an action set (basic)")
    parser.add_argument("--frame-skip", type=int, help="ticks for each action (4)")
    parser.add_argument("--seed", type=int, help="picks other worlds")
    add_set(parser, "max_frames=2000")


def demos(arguments: Namespace) -> Answer:
    """record a game's scripted player"""
    from ramcade.runs.demonstrations import demonstrate
    from ramcade.tasks.recording import save_all

    given = without_stray_none(settings(arguments, "episodes", "actions", "frame_skip", "seed", reserved=["game"]))
    check_output((arguments.out or Path("runs")) / "episode-001.rec", force=True)  # it adds to what the folder holds
    recordings = demonstrate(arguments.game, **given)
    out = arguments.out or Path("runs", f"demos-{recordings[0].task.game}")
    save_all(recordings, out.expanduser())
    outcomes = [recording.outcome for recording in recordings if recording.outcome]
    data = {"out": str(out), "made_by": "script", "episodes": len(outcomes), "steps": sum(o.steps for o in outcomes)}
    data |= {"successes": sum(o.success for o in outcomes), "returns": [o.total_reward for o in outcomes]}
    onward = suggested("train", arguments.game, "--agent", "bc", "--demos", out)
    text = "Wrote {episodes:,} scripted episodes in {out}, and {successes:,} succeeded.".format(**data)
    return Answer(data, f"{text} Next: {onward}.")


def solve(arguments: Namespace) -> Answer:
    """search for a way through a game, and save it as a recording"""
    from ramcade.search.solve import Solver

    given = without_stray_none(settings(arguments, *_FLAGS, reserved=["game"]))
    began, solver = time.monotonic(), Solver(arguments.game, **given)
    out = arguments.out or Path(file_stem(f"{Path(solver.task.game).stem}-{Path(solver.task.start[0]).name}") + ".rec")
    if out.suffix.lower() != ".rec" or (arguments.out and out.expanduser().is_dir()):
        raise RamcadeError(f"--out is a recording, such as way.rec, not {out}. `ramcade convert` makes an .fm2 of it.")
    check_output(arguments.out or first_unused(partial(_numbered, out)), arguments.force)
    try:
        solver.search()
        status = 0 if solver.solved or not solver.has_goal else UNSOLVED
    except KeyboardInterrupt as interrupt:
        status = exit_status(interrupt)
    with deferred_interrupt():
        recording = solver.recording()
        if not (arguments.out and _is_still_free(out, arguments.force)):
            out = write_new(partial(_numbered, out.expanduser()), b"")
        recording.save(out)
    assert recording.outcome
    data = {"solved": solver.solved, "seconds": time.monotonic() - began, "frames": recording.length, "out": str(out)}
    data |= {"start": solver.task.start[0], "total_reward": recording.outcome.total_reward}
    data |= {"score": recording.outcome.score, "searched_frames": solver.frames, "steps_cut": solver.saved}
    if solver.solved:
        text = "Solved in {seconds:.1f} s: {frames:,} frames, checked by replay."
    elif solver.has_goal:
        text = "Not solved in {seconds:.1f} s. The best attempt has {frames:,} frames."
    else:
        text = "The game has no `success`. The best attempt in {seconds:.1f} s earns {total_reward:,.6g}."
    return Answer(data, f"{text.format(**data)} Next: {suggested('watch', out)}.", status)


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_stem(f"{path.stem}.{number}")


def _is_still_free(out: Path, force: bool) -> bool:
    """Return whether `out` may be written, now that the search is over. Another may have taken the name meanwhile."""
    try:
        check_output(out, force)
    except RamcadeError:
        say(f"{out} can no longer be written, so the recording gets another name.")
        return False
    return True
