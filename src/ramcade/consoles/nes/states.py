"""Stored save states: a machine's fields by name."""

import numpy as np

from ramcade.consoles.envelope import seal, unsealed
from ramcade.consoles.nes.power import derive
from ramcade.consoles.nes.records import MACHINE, Array, Cart, Machine
from ramcade.consoles.nes.timing import dot_now, frame_length
from ramcade.errors import RamcadeError
from ramcade.jit import fields

FORMAT = 1
MAGIC = b"ramcade NES state\n"
STORED = {name: field for name, field in fields(Machine).items() if field.stored}
LONGEST_LAG = 100_000
"""No chip's clock is further than this many cycles from the CPU's."""


def save(machine: Array, cart: Cart, sha1: str) -> bytes:
    """Store the machine in an array of one."""
    named = {name: np.array(machine[name][0]) for name in STORED}
    named["log"] = named["log"][: machine["log_length"][0]]
    return seal(MAGIC, FORMAT, sha1, named | {"pal": cart.pal})


def load(state: bytes, cart: Cart, sha1: str) -> Array:
    """Return an array of the one machine in a state that begins with `MAGIC`."""
    machines = np.zeros(1, MACHINE)
    with unsealed(state, MAGIC, FORMAT, sha1) as named:
        if bool(named["pal"]) != bool(cart.pal):
            timing = "pal" if named["pal"] else "ntsc"
            raise RamcadeError(f"The save state was made at {timing.upper()} timing. Load it with timing={timing!r}.")
        named["log"] = np.pad(named["log"], ((0, STORED["log"].shape[0] - len(named["log"])), (0, 0)))
        for name, field in STORED.items():
            if named[name].shape != field.shape or named[name].dtype != field.dtype:
                raise ValueError(f"{name} has the wrong size")
            machines[name][0] = named[name]
        admit(machines[0], cart)
    return machines


def admit(s: Machine, cart: Cart) -> None:
    """Complete a machine whose stored fields came from outside. Raises ValueError unless it is safe to run."""
    for name, field in STORED.items():
        if not field.shape and not field.low <= getattr(s, name) <= field.high:
            raise ValueError(f"{name} is out of range")
    if not 0 <= s.cycle < 1 << 52 or s.dot >= frame_length(cart) or not 0 <= dot_now(s, cart) - s.dot < LONGEST_LAG:
        raise ValueError("the PPU is out of step with the CPU")
    if max(abs(time - s.cycle) for time in (s.sequence_at, s.half_frame_at, s.dmc_at)) > LONGEST_LAG:
        raise ValueError("the APU is out of step with the CPU")
    derive(s, cart)
