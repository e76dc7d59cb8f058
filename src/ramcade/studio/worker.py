"""The process that does one of the studio's jobs. See `jobs`."""

import _thread
import json
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ramcade
from ramcade.errors import RamcadeError
from ramcade.files import first_unused, move, write_bytes
from ramcade.interrupts import terminating_as_interrupt
from ramcade.log import say
from ramcade.studio.jobs import RESULT, STOP, JobStatus

POLL_SECONDS = 0.2
VIDEO = "video.mp4"

Result = dict[str, Any]


def train(folder: Path, game: str, **options: Any) -> Result:
    return {"steps": ramcade.train(game, **options).steps}


def resume(folder: Path, run: str, minutes: float) -> Result:
    return {"steps": ramcade.resume(run, minutes=minutes).steps}


def draft(folder: Path, rom: str, out: str, **options: Any) -> Result:
    """Draft a game file. One that is there already is kept under another name, and put back if no draft comes."""
    path = Path(out)
    earlier = first_unused(lambda number: path.with_stem(f"{path.stem}-earlier-{number}")) if path.exists() else None
    if earlier:
        move(path, earlier)
    try:
        drafted = ramcade.draft(rom, path, use_library=False, **options)
    except KeyboardInterrupt:
        path.unlink(missing_ok=True)  # A draft is written before it is checked.
        raise
    finally:
        if earlier and not path.exists():
            move(earlier, path)
    return {"problems": drafted.problems, "earlier": earlier and earlier.name}


def video(folder: Path, run: str) -> Result:
    say("Playing ten episodes, and drawing the best.")
    return {"caption": ramcade.watch(run, folder / VIDEO).caption}


def baseline(folder: Path, run: str) -> Result:
    """Return random play's means in a run's task."""
    from ramcade.runs.evaluate import evaluate_player  # Importing it takes seconds, during which a job can be stopped.
    from ramcade.runs.players import RandomPlayer
    from ramcade.runs.run import Run

    played = evaluate_player(RandomPlayer(), Run.open(run).config.task, threads=1)
    return {"mean_return": played.mean_return, "success_rate": played.success_rate, "mean_score": played.mean_score}


JOBS: dict[str, Callable[..., Result]] = {job.__name__: job for job in (train, resume, draft, video, baseline)}


def interrupt_when_asked(folder: Path) -> None:
    """Wait until a job is asked to stop or its folder is removed, and then act as Ctrl-C does."""
    while folder.exists() and not (folder / STOP).exists():
        time.sleep(POLL_SECONDS)
    _thread.interrupt_main()


def main() -> None:
    order = json.load(sys.stdin)
    folder = Path(order["folder"])
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job begins with it ignored.
    try:
        threading.Thread(target=interrupt_when_asked, args=(folder,), daemon=True).start()
        with terminating_as_interrupt():
            status = JobStatus(state="done", result=JOBS[order["name"]](folder, **order["arguments"]))
    except KeyboardInterrupt:
        status = JobStatus(state="stopped")
    except RamcadeError as error:
        status = JobStatus(state="failed", message=str(error))
    if folder.exists():
        write_bytes(folder / RESULT, status.model_dump_json().encode())


if __name__ == "__main__":
    main()
