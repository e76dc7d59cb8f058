"""ramcade's own Game Boy save states, which hold a machine's fields by name.

Format 1 held a state of PyBoy's, and is read by `pyboy.console`.
"""

import numpy as np

from ramcade.consoles.gameboy.core import lcd
from ramcade.consoles.gameboy.core.state import LOG_SIZE, MACHINE, Array, Cart, Machine
from ramcade.consoles.gameboy.power import compute_derived_fields, memory_size
from ramcade.consoles.savestate import check_ranges, pack
from ramcade.jit import fields
from ramcade.types import Arrays

FORMAT = 2
MAGIC = b"ramcade Game Boy state\n"
STORED = {name: field for name, field in fields(Machine).items() if field.stored}
MAX_LAG = 100_000
"""No frame begins or ends further than this many cycles from now."""


def save(machine: Array, cart: Cart, sha1: str) -> bytes:
    """Return the save state of `machine`, an array of one."""
    arrays = {name: np.array(machine[name][0]) for name in STORED}
    arrays["log"] = arrays["log"][: machine["log_length"][0]]
    arrays["memory"] = arrays["memory"][: memory_size(cart)]
    return pack(MAGIC, FORMAT, sha1, arrays)


def to_machine(arrays: Arrays, cart: Cart) -> Array:
    """Return the machine in a state's arrays, as an array of one. Raise ValueError unless it is safe to run."""
    machines = np.zeros(1, MACHINE)
    used = {"log": min(arrays["log_length"].item(), LOG_SIZE), "memory": memory_size(cart)}
    for name, field in STORED.items():
        if arrays[name].shape != ((used[name],) if name in used else field.shape) or arrays[name].dtype != field.dtype:
            raise ValueError(f"{name} has the wrong size")
        if name in used:
            machines[name][0, : used[name]] = arrays[name]
        else:
            machines[name][0] = arrays[name]
    validate_and_complete(machines[0], cart)
    return machines


def validate_and_complete(gb: Machine, cart: Cart) -> None:
    """Check a loaded machine's fields, and compute the derived ones. Raise ValueError unless it is safe to run."""
    check_ranges(gb, STORED)
    if not 0 <= gb.cycle < (1 << 52) or (lcd.is_on(gb) and not 0 <= lcd.dot_at(gb, gb.cycle) < lcd.FRAME):
        raise ValueError("the PPU is out of step with the CPU")
    if max(abs(gb.frame_began_at - gb.cycle), abs(gb.frame_ends_at - gb.cycle)) > MAX_LAG:
        raise ValueError("the frame is out of step with the CPU")
    if gb.reload_at <= gb.cycle or not 0 <= gb.cycle - gb.divider_origin < (1 << 53):
        raise ValueError("the timer is out of step with the CPU")
    compute_derived_fields(gb, cart)
