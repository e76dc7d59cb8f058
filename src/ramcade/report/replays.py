"""What videos and maps share: the episodes that a user names, and captions that say what a replay really showed."""

import tomllib
import warnings
from collections import deque
from typing import Any, NamedTuple

from ramcade.envs.make import make_env
from ramcade.envs.playback import ReplayDrift, render_frames, replay
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.runs.evaluate import AnyPolicy, EvaluateOptions, WeakEvidence, evaluate
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.sources import Source
from ramcade.tasks.approval import approve_named
from ramcade.tasks.base import Task
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Outcome, Recording
from ramcade.tasks.resolve import given_options, resolve, resolve_recording
from ramcade.tasks.user_code import names_a_file

RECORDING_OPTIONS = ("game", "rom", "timing")
_EVALUATE_ARGUMENTS = ("episodes", "seed", "rule", "threads")
"""For these, as for most options of a task, None only means the default."""


class ReplayResult(NamedTuple):
    drifted: bool
    caption: str
    """The end of a caption, such as ": success, return 3.00". Empty if the recording has no outcome."""


class RenderedReplay:
    """The frames of one replay of a recording, drawn as they are asked for.

    Args:
        rom: replaces the ROM that would be found by its hash.
        every: draw one frame in so many.
    """

    def __init__(self, recording: Recording, rom: PathLike | None = None, every: int = 1) -> None:
        self._recording = recording
        self._rom = rom
        self._drifts: list[str] = []
        self._outcomes: list[Outcome] = []
        self.frames, self.fps = render_frames(
            recording, rom, every=every, on_drift=self._drifts.append, on_outcome=self._outcomes.append
        )

    def finish(self) -> ReplayResult:
        """Play the frames that are left, and return what the replay showed."""
        deque(self.frames, maxlen=0)
        recorded = self._recording.outcome
        # Checksums and returns can match in a replay that loses, so a recorded success is always checked.
        if self._drifts or (recorded and recorded.success):
            replayed = self._replayed_outcome()
            if self._drifts or not replayed.success:
                return ReplayResult(True, f", whose replay differs. Replayed{_describe(replayed)}")
        return ReplayResult(False, _describe(recorded) if recorded else "")

    def _replayed_outcome(self) -> Outcome:
        """Return the outcome that the recording's inputs reach now.

        An emulator is drawn through its no-op start, a frame at a time, so its rewards come from a second replay.
        Anything else may ignore its seed, so only the replay that was drawn counts.
        """
        recording = self._recording
        if recording.emulation is None:
            return self._outcomes[0]
        task = resolve_recording(recording, self._rom).without_observations()
        if recording.outcome is None or recording.outcome.ending != "time_limit":
            task = task.without_time_limit()  # A movie or a person may have played on past the game file's limit.
        outcomes: list[Outcome] = []
        with make_env(task, threads=1) as envs, warnings.catch_warnings(action="ignore", category=ReplayDrift):
            deque(replay(recording, envs, on_outcome=outcomes.append), maxlen=0)
        return outcomes[0]


def recordings_as_made(source: Source, options: EvaluateOptions) -> list[Recording]:
    """Return a source's recordings. `game`, `rom` and `timing` say how to read them, and other options are refused."""
    for name, value in given_options(options).items():
        is_default = value is None and name in _EVALUATE_ARGUMENTS
        if name not in RECORDING_OPTIONS and not is_default:
            raise RamcadeError(f"A recording plays as it was made, so {name!r} cannot apply. Remove it.")
    game: Any = options.get("game")
    if callable(game) or names_a_file(game):
        game = approve_named(game)
    rom = options.get("rom")
    recordings = source.recordings(game, rom, options.get("timing"))
    if rom is not None:
        for recording in recordings:
            resolve(recording.task).require_console("has no ROM. Remove --rom")
    if game is not None:
        named = _game_identity(resolve(TaskConfig.parse({"game": game}, "")))
        for recording in recordings:
            if _game_identity(resolve(recording.task)) != named:
                raise RamcadeError(
                    f"A recording plays {recording.task.game} as it was made, and not {game} as it is. Remove --game."
                )
        approve_named(game)
    return recordings


def evaluate_for_display(policy: AnyPolicy, default_episodes: int, options: EvaluateOptions) -> Evaluation:
    """Return `evaluate`'s result without its warnings of weak evidence, since a video or a map claims no figure."""
    options = options.copy()
    if options.get("episodes") is None:
        options["episodes"] = default_episodes
    if options.get("seed") is None:
        options["seed"] = 0
    with warnings.catch_warnings(action="ignore", category=WeakEvidence):
        return evaluate(policy, **options)


def _game_identity(task: Task) -> object:
    """Return the task's parsed game file, in which comments do not count, or the name of a game that has none."""
    return tomllib.loads(task.config.source) if task.config.source else task.name.lower()


def _describe(outcome: Outcome) -> str:
    return f": {outcome.ending.replace('_', ' ')}, return {outcome.total_reward:,.2f}"
