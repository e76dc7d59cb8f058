"""Telling whether a state that does not name its ROM was made with another one.

The stack page keeps the return addresses of the last frame's calls, and a game makes much the same calls in every
frame. So a copy of the machine is run for a few frames. With the state's own ROM, it writes the addresses that were
there. With another revision, whose routines have moved, it writes the same addresses shifted by a few bytes.
"""

from collections import Counter

import numpy as np

from ramcade.consoles.nes import cpu
from ramcade.consoles.nes.frames import CORE, run_frames
from ramcade.consoles.nes.records import BANK, Array
from ramcade.consoles.nes.rom import Rom
from ramcade.errors import RamcadeError
from ramcade.jit import prepare

JSR = 0x20
TRIAL_FRAMES = 8
FARTHEST_SHIFT = 256
STACK_PAGE = np.arange(cpu.STACK, cpu.STACK + 0x100)


def check(machine: Array, carts: Array, rom: Rom) -> None:
    """Refuse the machine in an array of one if there is evidence that it was saved with another ROM."""
    if evidence := _evidence(machine, carts):
        raise RamcadeError(
            f"The save state was made with another game, or another revision of it, than {rom.name} (SHA-1 "
            f"{rom.sha1}): {evidence}. Load it with its own ROM."
        )


def _evidence(machine: Array, carts: Array) -> str:
    trial, stacks = machine.copy(), np.empty((1, TRIAL_FRAMES, 0x100), np.uint8)
    work = (trial, carts, np.zeros((1, TRIAL_FRAMES, 2), np.uint8), STACK_PAGE, stacks, 1, np.zeros(1, np.int64))
    prepare(run_frames, work, CORE)
    run_frames(*work)
    if trial["jammed"][0] > machine["jammed"][0]:
        return "it crashes at once"

    banks = carts["prg"][0, : carts["prg_banks"][0] * BANK].reshape(-1, BANK)
    saved, written = _words(machine["ram"][0, STACK_PAGE]), _words(stacks[0])
    shifts: Counter[int] = Counter()
    for slot in np.flatnonzero((saved >= 0x8002) & (written != saved).all(axis=0)):
        for word in np.unique(written[:, slot]):
            calls = banks[:, (word - 2) % BANK] == JSR  # A call pushes the address of its own last byte.
            if abs(word - saved[slot]) <= FARTHEST_SHIFT and calls.any():
                shifts[word - saved[slot]] += JSR not in banks[calls, (saved[slot] - 2) % BANK]
    if max(shifts.values(), default=0) >= 2:
        return "the routines that it was calling are at other addresses here"
    return ""


def _words(stack: Array) -> Array:
    """The 16-bit word that starts at each byte."""
    return np.asarray(stack[..., :-1] | stack[..., 1:].astype(np.int64) << 8)
