"""Plays a recording again."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

import numpy as np

from ramcade.consoles.base import Bytes, Console
from ramcade.envs.adapter import draw, open_gymnasium
from ramcade.envs.blocks import BlockEnv
from ramcade.envs.novelty import Novelty
from ramcade.envs.retracing import OnDrift, check_outcome, fitted, report_drift, retraced
from ramcade.envs.starts import NOTHING_WATCHED, open_console, run_start
from ramcade.errors import RamcadeError
from ramcade.games.roms import identify_rom
from ramcade.games.rules import FAILURE, SUCCESS, Rules
from ramcade.games.task import Task
from ramcade.recordings import Emulation, Maker, Outcome, Recording, checksum, pack_pads

CHECKSUM_FRAMES = 60
UNFINISHED = "unfinished"
"""The ending of a recording that stops while its episode is still under way."""


class Replay:
    """Iterating gives the console after each frame. A replay that drifts from the recording warns, and goes on."""

    def __init__(self, recording: Recording, rom: str | None = None, on_drift: OnDrift = None) -> None:
        if recording.emulation is None:
            raise RamcadeError(f"{recording.task.game} is not a console game, so it has no RAM to replay.")
        self.recording, self.emulation = recording, recording.emulation
        self._on_drift = on_drift
        self.task = recording.replay_task.but(**({"rom": rom, "any_rom": True} if rom else {})).settled()
        self.game = self.task.load_game()
        self.rom, identity = identify_rom(self.task)
        if identity.sha1 != self.emulation.sha1:
            raise RamcadeError(
                f"This was recorded on the ROM with SHA-1 {self.emulation.sha1}, and the one at hand is "
                f"{identity.sha1}. Register the first with `ramcade roms add PATH`, or pass it as --rom."
            )
        self.console = open_console(self.task, self.game)
        self.drifted_at: int | None = None
        """The first frame that was seen to differ."""
        self._checksums = dict(self.emulation.checksums)
        self.start_pads = run_start(self.console, self.task, self.game, self.task.start[0])
        """The pads from power-on to the recording's first frame."""
        self._compare(0)

    def __iter__(self) -> Iterator[Console]:
        with closing(self.console):
            for frame, pads in enumerate(self.recording.pads, 1):
                self.console.run(pads[None, None], NOTHING_WATCHED)
                self._compare(frame)
                yield self.console

    def _compare(self, frame: int) -> None:
        expected = self._checksums.get(frame)
        if self.drifted_at is None and expected is not None and expected != checksum(self.console.ram[0]):
            self.drifted_at = frame
            cause = f"It was made with the emulator {self.emulation.core}, and this is {self.console.core}."
            if self.emulation.core == self.console.core:
                cause = "Its inputs or its start have been changed."
            report_drift(f"The replay differs from the recording by frame {frame}. {cause}", self._on_drift)


def record(console: Console, task: Task, pads: Bytes, made_by: Maker) -> Recording:
    """The recording of pads from elsewhere, played on a console with one machine that has just been switched on.

    `task` is a settled one. All the pads are kept, and the outcome is that of the first ending.
    """
    assert task.reward and task.frame_skip
    game = task.load_game()
    run_start(console, task, game, task.start[0])
    rules = Rules(game, task.start[0], task.reward)
    novelty, watch = Novelty(game.terms(task.reward), rules, console), rules.frame_program.addresses
    rules.begin(np.zeros(1, np.int64), console.read(watch))
    novelty.begin(np.zeros(1, np.int64))
    checksums, steps, total, ending = [(0, checksum(console.ram[0]))], 0, 0.0, 0
    for frame in range(0, len(pads), task.frame_skip):
        step = pads[None, frame : frame + task.frame_skip]
        trace = console.run(step, watch)
        if not ending:
            paid, endings = novelty.judge(trace)
            steps, total, ending = steps + 1, total + float(paid.sum()), int(endings[0])
        if (played := frame + step.shape[1]) == len(pads) or played - checksums[-1][0] >= CHECKSUM_FRAMES:
            checksums.append((played, checksum(console.ram[0])))
    score = rules.variables().get("score")
    outcome = Outcome(
        ending={SUCCESS: "success", FAILURE: "failure"}.get(ending, UNFINISHED),
        steps=steps,
        total_reward=total,
        score=None if score is None else float(score[0]),
    )
    emulation = Emulation.on(console, checksums=checksums)
    return Recording(made_by=made_by, task=task, inputs=pack_pads(pads), emulation=emulation, outcome=outcome)


def pictures(
    recording: Recording, rom: str | None = None, first: int = 0, every: int = 1, on_drift: OnDrift = None
) -> tuple[Iterator[Bytes], float]:
    """Every so many frames of a recording from the `first` on, each drawn when it is asked for; and how many of them
    make a second. If the replay drifts, `on_drift` is called before the frames run out."""
    if recording.emulation:
        replay = Replay(recording, rom, on_drift)
        return _screens(replay, range(first, recording.length, every)), replay.console.frame_rate / every
    if recording.task.in_blocks:
        return _views(recording, range(first, recording.length + 1, every), on_drift), BlockEnv.frame_rate / every
    env = open_gymnasium(recording.task, "rgb_array")

    def steps() -> Iterator[Bytes]:
        with env:
            env.reset(seed=recording.seed)
            yield draw(env)
            total, left, ended = 0.0, recording.length, False
            for action in recording.actions.tolist():
                if not env.action_space.contains(action):
                    raise RamcadeError(f"The recording holds the action {action}, which {recording.task.game} lacks.")
                _, reward, terminated, truncated, _ = env.step(action)
                total, left, ended = total + float(reward), left - 1, terminated or truncated
                yield draw(env)
                if ended:
                    break
        check_outcome("The replay", recording, total, left, None if ended else "", on_drift)

    return islice(steps(), first, None, every), env.metadata.get("render_fps", 30) / every


def _views(recording: Recording, wanted: range, on_drift: OnDrift) -> Iterator[Bytes]:
    task = fitted(recording.task.unwatched().but(frame_skip=1), [recording]).settled()
    with closing(BlockEnv(task, 1)) as envs:
        envs.autoreset = False
        for tick, _ in enumerate(chain([None], retraced(envs, recording, "The replay", on_drift))):
            if tick in wanted:
                yield envs.screen()


def _screens(replay: Replay, wanted: range) -> Iterator[Bytes]:
    replay.console.drawing = 0 in wanted
    for frame, console in enumerate(replay):
        if frame in wanted:
            yield console.screen()
        console.drawing = frame + 1 in wanted
