"""One Stella emulator that runs any number of machines in turn, in this process or in a worker process.

A machine is an immutable value. Opening an emulator takes a tenth of a second and restoring a state takes microseconds,
so a batch opens at once, and a snapshot costs nothing. ale-py holds the GIL while it emulates, so a second core needs a
process and not a thread.
"""

import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ramcade.consoles.atari.rom import ALE_STATUS, RAM
from ramcade.errors import RamcadeError, missing_extra
from ramcade.types import Bytes

try:
    import ale_py
except ModuleNotFoundError:
    raise missing_extra("atari", "An Atari game") from None

VERSION = ale_py.__version__
RAM_SIZE = 128
MEMORY_SIZE = RAM_SIZE + len(ALE_STATUS)
STATUS_LAYOUT = struct.Struct("<iBB")

LONG_FRAME = 650
"""ALE interrupts a frame after 25,000 instructions, which take more than this many scanlines."""

# Fields of a serialised state: the chip's name, and which of the 32-bit numbers after it.
_PROGRAM_COUNTER = (b"M6502Low", 5)
_STOP_DISPLAY = (b"TIA", 2)
_SCANLINES = (b"TIA", 5)
# Programs to run from the start of RAM.
_END_FRAME = bytes([0x85, 0x02, 0x4C, 0x80, 0x00])  # STA WSYNC, JMP $80: the frame runs out of scanlines.
_HOLD_FRAME = bytes([0x4C, 0x80, 0x00])  # JMP $80: the TIA is never touched, so the frame never ends.

_GENERATOR = re.compile(rb"(\d+ ){624}")


@dataclass(frozen=True, slots=True)
class Machine:
    """The state of one console."""

    state: bytes
    ram: bytes
    over: bool
    """ALE runs no further once it sees that the game is over."""
    before: bytes = b""
    """An earlier state. ALE's states hold no screen, so it is rendered by replaying from here. Empty at power-on."""
    since: bytes = b""
    """ALE's action on each frame from `before` to `state`."""
    score: int = 0
    """The sum of ALE's rewards."""
    lives: int = 0

    @property
    def memory(self) -> Bytes:
        """Its RAM, and then the bytes at ALE_STATUS."""
        return np.frombuffer(self.ram + STATUS_LAYOUT.pack(self.score, self.lives, self.over), np.uint8)


PlayResult = tuple[list[Machine], Bytes]
"""The machines afterwards, and their `memory` after each frame, (machines, frames, MEMORY_SIZE)."""


class Stella:
    """One ALE instance, into which each machine's state is restored before it runs."""

    def __init__(self, rom: Path) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        if ale_py.ALEInterface.isSupportedROM(rom) is None:  # ALE would end the process
            raise RamcadeError(
                f"ale-py cannot run {rom}, though the file may be sound: it runs only its own dumps of one-player "
                f"games. Use one of those, in {Path(ale_py.__file__).parent / 'roms'}."
            )
        self._ale = ale = ale_py.ALEInterface()
        ale.setFloat("repeat_action_probability", 0)
        ale.loadROM(rom)
        # Most of a state is a random generator that only power-on uses. As zeros, it is much quicker to write out.
        state = _GENERATOR.sub(lambda match: re.sub(rb"\d", b"0", match[0]), ale.cloneState().serialize())
        ram = ale.getRAM().tobytes()
        self._first_picture = ale.getScreenRGB()
        ale.restoreState(ale_py.ALEState(state))
        self.power_on = Machine(ale.cloneState().serialize(), ram, over=False, lives=ale.lives() & 0xFF)
        self.minimal_actions = [action.value for action in ale.getMinimalActionSet()]
        self._end_frame = self._state_running(_END_FRAME)
        self._hold_frame = self._state_running(_HOLD_FRAME)
        self._maybe_mid_frame = True

    def play(self, machines: list[Machine], actions: Bytes) -> PlayResult:
        """Run each machine on its row of `actions`, ALE's action numbers, shape (machines, frames)."""
        ale = self._ale
        act = ale.act
        read = ale.getRAM
        trace = np.empty((*actions.shape, MEMORY_SIZE), np.uint8)
        after = []
        for machine, row, frames in zip(machines, map(bytes, actions), trace, strict=True):
            if machine.over or not row:
                frames[:] = machine.memory
                after.append(machine)
                continue
            self._resume(machine.state)
            score = machine.score
            for action, memory in zip(row, frames, strict=True):
                score += act(action)
                lives, over = ale.lives() & 0xFF, ale.game_over()
                read(memory[:RAM_SIZE])
                STATUS_LAYOUT.pack_into(memory.data, RAM_SIZE, score, lives, over)
            ram = memory[:RAM_SIZE].tobytes()
            after.append(Machine(self._suspend(), ram, over, machine.state, row, score, lives))
        return after, trace

    def draw(self, machine: Machine) -> Bytes:
        """Return a machine's last frame as RGB, by replaying its last actions."""
        if not machine.before:
            return self._first_picture.copy()
        if max(*_scanlines(machine.before), *_scanlines(machine.state)) > LONG_FRAME:
            # An interrupted frame shows what the two frame buffers held, which may be another machine's picture.
            for _ in range(3):
                self._run_frame(self._end_frame)
        self._resume(machine.before)
        for action in machine.since:
            self._ale.act(action)
        self._suspend()
        return self._ale.getScreenRGB()

    def poke(self, machine: Machine, offset: int, value: int) -> Machine:
        """Return the machine with one byte of RAM changed."""
        self._ale.restoreState(ale_py.ALEState(machine.state))
        self._ale.setRAM(offset, value)
        ram = machine.ram[:offset] + bytes([value]) + machine.ram[offset + 1 :]
        return replace(machine, state=self._ale.cloneState().serialize(), ram=ram)

    def can_load(self, state: bytes) -> bool:
        """Return whether this version of the emulator restores a state and serialises it again unchanged."""
        try:
            self._ale.restoreState(ale_py.ALEState(state))
        except (SystemError, RuntimeError, ValueError, MemoryError):
            return False
        return self._ale.cloneState().serialize() == state

    def _resume(self, state: bytes) -> None:
        """Restore a state that is about to be played.

        ALE interrupts a game in mid-frame if it computes for long, as 3-D Tic-Tac-Toe does. ALE's states omit the flag
        that says so, and the previous machine's would carry over. So first run a dummy frame that sets or clears it.
        """
        last_frame, this_frame = _scanlines(state)
        mid_frame = this_frame > LONG_FRAME and this_frame != last_frame
        if self._maybe_mid_frame:
            self._run_frame(self._end_frame)
        self._maybe_mid_frame = True
        if mid_frame:
            self._run_frame(self._hold_frame)
        self._ale.restoreState(ale_py.ALEState(state))

    def _suspend(self) -> bytes:
        """Return the state of the machine that has been played."""
        state: bytes = self._ale.cloneState().serialize()
        self._maybe_mid_frame = _scanlines(state)[1] > LONG_FRAME
        return state

    def _run_frame(self, state: bytes) -> None:
        self._ale.restoreState(ale_py.ALEState(state))
        self._ale.act(ale_py.Action.NOOP)

    def _state_running(self, program: bytes) -> bytes:
        """Return a state in which the CPU is about to run `program`, with no picture left to draw in this frame."""
        machine = self.power_on
        for offset, value in enumerate(program):
            machine = self.poke(machine, offset, value)
        state = bytearray(machine.state)
        struct.pack_into("<i", state, _offset(machine.state, _PROGRAM_COUNTER), RAM.start)
        struct.pack_into("<i", state, _offset(machine.state, _STOP_DISPLAY), 0)
        return bytes(state)


def _offset(state: bytes, field: tuple[bytes, int]) -> int:
    chip, index = field
    name = struct.pack("<i", len(chip)) + chip
    return state.index(name) + len(name) + 4 * index


def _scanlines(state: bytes) -> tuple[int, int]:
    """Return the scanlines of the last finished frame and of the latest frame. They differ if that is unfinished."""
    last_frame, this_frame = struct.unpack_from("<ii", state, _offset(state, _SCANLINES))
    return last_frame, this_frame
