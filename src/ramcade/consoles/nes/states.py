"""Stored save states: a machine's fields by name, in a safetensors file that is then compressed."""

import zlib

import numpy as np
import safetensors.numpy

from ramcade.consoles.nes.power import derive
from ramcade.consoles.nes.records import MACHINE, Array, Cart, Machine
from ramcade.consoles.nes.timing import dot_now, frame_length
from ramcade.errors import RamcadeError, check_format
from ramcade.files import MIB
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
    named["format"] = np.array(FORMAT, np.int64)
    named["pal"] = np.array(cart.pal, np.int64)
    named["sha1"] = np.frombuffer(bytes.fromhex(sha1), np.uint8)
    return MAGIC + zlib.compress(safetensors.numpy.save(named), 1)


def load(state: bytes, cart: Cart, sha1: str) -> Array:
    """An array of the one machine that `state` holds."""
    if not isinstance(state, bytes | bytearray | memoryview) or state[: len(MAGIC)] != MAGIC:
        raise RamcadeError("This is not an NES save state. Use the bytes from NES.save(), or of an FCEUmm .state file.")
    machines = np.zeros(1, MACHINE)
    try:
        stream = zlib.decompressobj()
        named = safetensors.numpy.load(stream.decompress(state[len(MAGIC) :], MIB))
        if not stream.eof:
            raise ValueError("it is cut short")
        check_format("The save state", named["format"].item(), FORMAT)
        _check_cartridge(named["sha1"].tobytes().hex(), sha1, bool(named["pal"]), bool(cart.pal))
        named["log"] = np.pad(named["log"], ((0, STORED["log"].shape[0] - len(named["log"])), (0, 0)))
        for name, field in STORED.items():
            if named[name].shape != field.shape or named[name].dtype != field.dtype:
                raise ValueError(f"{name} has the wrong size")
            machines[name][0] = named[name]
        admit(machines[0], cart)
    except (zlib.error, safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise damaged(error) from error
    return machines


def damaged(cause: Exception) -> RamcadeError:
    return RamcadeError(f"The save state is damaged ({cause}). Use another copy of it.")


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


def _check_cartridge(saved: str, loaded: str, saved_pal: bool, loaded_pal: bool) -> None:
    if saved != loaded:
        raise RamcadeError(
            f"The save state is of another ROM (SHA-1 {saved}) than this one ({loaded}). Load it with its own ROM."
        )
    if saved_pal != loaded_pal:
        timing = "pal" if saved_pal else "ntsc"
        raise RamcadeError(f"The save state was made at {timing.upper()} timing. Load it with timing={timing!r}.")
