"""The recordings that a user names, and captions that tell what their replays really showed."""

import os
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ramcade.demos.recordings import SUFFIXES, read_recordings
from ramcade.envs.make import make_env
from ramcade.envs.playback import ReplayDrift, render_frames
from ramcade.envs.retracing import fitted, retraced
from ramcade.errors import RamcadeError
from ramcade.runs.run import CONFIG
from ramcade.tasks.approval import approve_named
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import UNFINISHED, Outcome, Recording
from ramcade.tasks.resolve import given_options
from ramcade.types import Bytes

NO_FRAME_LIMIT = 2**40


class Playback:
    """One replay of a recording. What it showed is known once its `frames` are used up."""

    def __init__(self, recording: Recording, rom: str | None = None, every: int = 1) -> None:
        self._recording, self._rom = recording, rom
        self._drifts: list[str] = []
        self.frames: Iterator[Bytes]
        self.frames, self.rate = render_frames(recording, rom, every=every, on_drift=self._drifts.append)

    def finish(self) -> tuple[bool, str]:
        """Play what is left. Return whether the replay drifted, and the end of a caption that gives its outcome."""
        deque(self.frames, maxlen=0)
        recording, recorded = self._recording, self._recording.outcome
        if self._drifts and recording.task.in_gymnasium:  # a second replay may differ again, so only this one counts
            return True, f", whose replay differs. {self._drifts[0].partition(', where')[0].removesuffix('.')}"
        if self._drifts or (recorded and recorded.success):  # checksums and returns can match in a replay that loses
            replayed = _replayed_outcome(recording, self._rom)
            if self._drifts or not replayed.success:
                return True, f", whose replay differs. Replayed{_described(replayed)}"
        return False, _described(recorded) if recorded else ""


def given_choices(choices: dict[str, Any]) -> dict[str, Any]:
    """Return the choices of `evaluate` without those for which None only means the default."""
    defaults = ("episodes", "seed", "rule", "threads")
    return {key: value for key, value in given_options(choices).items() if value is not None or key not in defaults}


def holds_recordings(source: Any) -> bool:
    """Return whether a source is one or more recordings or movies, and not a run or a policy."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Recording | list | tuple)
    path = Path(source).expanduser()
    if path.is_dir():
        return not (path / CONFIG).exists() and any(file.suffix.lower() in SUFFIXES for file in path.iterdir())
    return path.suffix.lower() in SUFFIXES or (path.is_file() and path.suffix.lower() not in (".safetensors", ".py"))


def read_recordings(source: Any, rom: str | None, choices: dict[str, Any]) -> list[Recording]:
    """Return a source's recordings. Of the choices, `game` and `timing` are for movies, and any other is refused."""
    for key in (key for key in choices if key not in ("game", "timing")):
        raise RamcadeError(f"A recording plays as it was made, so {key!r} cannot apply. Remove it.")
    game = choices.get("game")
    recordings = read_recordings(source, game, rom, choices.get("timing"))
    for task in (recording.task for recording in recordings):
        if game is not None and not _is_game_of(task, TaskConfig.parse({"game": game}, "")):
            raise RamcadeError(f"A recording plays {task.game} as it was made, and not {game} as it is. Remove --game.")
        if rom is not None and not task.on_console:
            raise RamcadeError(f"{task.nature}, and has no ROM. Remove --rom.")
    approve_named(game)
    return recordings


def _is_game_of(recorded: TaskConfig, named: TaskConfig) -> bool:
    if recorded.on_console and named.on_console:
        return recorded.load_game().text == named.load_game().text
    return recorded.game.lower() == named.game.lower()


def _described(outcome: Outcome) -> str:
    return f": {outcome.ending.replace('_', ' ')}, return {outcome.total_reward:,.2f}"


def _replayed_outcome(recording: Recording, rom: str | None) -> Outcome:
    """Return the outcome that a recording's inputs reach now."""
    task = fitted(recording.replay_config.unwatched(), [recording])
    if task.in_blocks:
        task = task.replace(frame_skip=1)
    elif task.on_console:  # a movie or a person may have played on past the game file's limit
        timed_out = recording.outcome is not None and recording.outcome.ending == "time_limit"
        task = task.replace(
            rom=rom or task.rom, any_rom=True, max_frames=task.max_frames if timed_out else NO_FRAME_LIMIT
        )
    with closing(make_env(task, 1)) as envs, warnings.catch_warnings(action="ignore", category=ReplayDrift):
        envs.autoreset = False
        steps = sum(1 for _ in retraced(envs, recording, "The replay"))
        if envs.finished:
            return envs.finished[0].outcome
        return Outcome(ending=UNFINISHED, steps=steps, total_reward=float(envs.paid.sum()))
