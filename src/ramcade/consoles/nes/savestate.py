"""ramcade's own NES save states, which hold a machine's fields by name."""

import numpy as np

from ramcade.consoles.nes.core.cartridge import MAX_CHR_RAM, PRG_RAM
from ramcade.consoles.nes.core.state import MACHINE, Array, Cart, Machine
from ramcade.consoles.nes.core.timing import dot_now, frame_length
from ramcade.consoles.nes.power import compute_derived_fields
from ramcade.consoles.savestate import check_ranges, pack, unpack
from ramcade.errors import RamcadeError
from ramcade.jit import fields

FORMAT = 1
MAGIC = b"ramcade NES state\n"
STORED = {name: field for name, field in fields(Machine).items() if field.stored}
ADDED_FIELDS = ("sound_registers", "prg_registers", *(name for name in STORED if name.startswith("timer_")))
"""The first release's states lack these, which are then 0."""
MAX_LAG = 100_000
"""No chip's clock is further than this many cycles from the CPU's."""


def save(machine: Array, cart: Cart, sha1: str) -> bytes:
    """Return the save state of `machine`, an array of one."""
    arrays = {name: np.array(machine[name][0]) for name in STORED}
    arrays["log"] = arrays["log"][: machine["log_length"][0]]
    arrays["chr_ram"] = arrays["chr_ram"][: cart.chr_ram]
    if cart.prg_ram > PRG_RAM:
        arrays["wram_banks"] = machine["wram_banks"][0]
    return pack(MAGIC, FORMAT, sha1, arrays | {"pal": cart.pal})


def load(state: bytes, cart: Cart, sha1: str) -> Array:
    """Return the machine in a state that begins with `MAGIC`, as an array of one."""
    machines = np.zeros(1, MACHINE)
    with unpack(state, MAGIC, FORMAT, sha1) as arrays:
        if bool(arrays["pal"]) != bool(cart.pal):
            timing = "pal" if arrays["pal"] else "ntsc"
            raise RamcadeError(f"The save state was made at {timing.upper()} timing. Load it with timing={timing!r}.")
        arrays["log"] = np.pad(arrays["log"], ((0, STORED["log"].shape[0] - len(arrays["log"])), (0, 0)))
        arrays["chr_ram"] = np.pad(arrays["chr_ram"], (0, MAX_CHR_RAM - cart.chr_ram))
        for name in ADDED_FIELDS:
            arrays.setdefault(name, np.array(machines[name][0]))
        for name, field in STORED.items():
            if arrays[name].shape != field.shape or arrays[name].dtype != field.dtype:
                raise ValueError(f"{name} has the wrong size")
            machines[name][0] = arrays[name]
        if "wram_banks" in arrays:
            machines["wram_banks"][0] = arrays["wram_banks"]
        validate_and_complete(machines[0], cart)
    return machines


def validate_and_complete(nes: Machine, cart: Cart) -> None:
    """Check a loaded machine's fields, and compute the derived ones. Raise ValueError unless it is safe to run."""
    check_ranges(nes, STORED)
    if (
        not 0 <= nes.cycle < (1 << 52)
        or nes.dot >= frame_length(cart)
        or not 0 <= dot_now(nes, cart) - nes.dot < MAX_LAG
    ):
        raise ValueError("the PPU is out of step with the CPU")
    if max(abs(time - nes.cycle) for time in (nes.sequence_at, nes.half_frame_at, nes.dmc_at)) > MAX_LAG:
        raise ValueError("the APU is out of step with the CPU")
    if not 0 <= nes.timer_at <= nes.cycle:
        raise ValueError("the mapper is out of step with the CPU")
    compute_derived_fields(nes, cart)
