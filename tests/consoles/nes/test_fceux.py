"""FCEUX's power-on RAM, and other emulators' state files. The state and the expected values came from FCEUX 2.6.5."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from ramcade import NES, RamcadeError
from ramcade.consoles.nes.ram_init import fceux_power_on_ram, fceux_ram_init
from tests.consoles.nes.cartridges import console, image, machine_bytes, zipped

STATE = gzip.decompress(Path(__file__).with_name("cavern.fc1.gz").read_bytes())
"""A state of Cavern, after frame 260."""
FCEUX_CHECKSUM = 0x14843F24
"""The checksum of FCEUX's RAM outside the stack page, in each of the next 200 frames."""


@pytest.mark.parametrize(
    ("option", "seed", "first", "last"),
    [
        (0, 0, "00000000ffffffff", "ffffffff"),
        (1, 0, "ffffffffffffffff", "ffffffff"),
        (2, 0, "0000000000000000", "00000000"),
        (3, -5, "0f72d5b68619504a", "8a7b87a8"),
    ],
)
def test_ram_powers_on_as_in_fceux(option, seed, first, last):
    pattern = fceux_power_on_ram(option, seed)
    ram = console(image(), 2, power_on_ram=pattern).ram[1].tobytes()
    assert (ram[:8].hex(), ram[-4:].hex()) == (first, last)
    assert fceux_ram_init(pattern) == (option, seed)


@pytest.mark.parametrize("pattern", ["ones", "random", "random:4294967296", 0, []])
def test_an_unknown_pattern_is_refused(pattern):
    with pytest.raises(RamcadeError, match="power_on_ram must be"):
        console(image(), power_on_ram=pattern)


def compressed(state):
    body = zlib.compress(state[16:])
    return state[:12] + struct.pack("<I", len(body)) + body


def rastate(state):
    blocks = {b"RPLY": b"odd", b"MEM ": state, b"END ": b""}
    return b"RASTATE\x01" + b"".join(
        name + struct.pack("<I", len(data)) + data + bytes(-len(data) % 8) for name, data in blocks.items()
    )


def rzip(data, size=0x8000):
    chunks = [zlib.compress(data[start : start + size]) for start in range(0, len(data), size)]
    header = b"#RZIPv\x01#" + struct.pack("<IQ", size, len(data))
    return header + b"".join(struct.pack("<I", len(chunk)) + chunk for chunk in chunks)


PACKED = {"plain": STATE, "compressed": compressed(STATE), "RASTATE": rastate(STATE), "RZIP": rzip(rastate(STATE))}


@pytest.mark.parametrize("packing", PACKED)
def test_a_state_of_fceuxs_continues_in_step(game, packing):
    nes = NES(game("cavern"))
    nes.load(PACKED[packing])
    pads = np.zeros((1, 200, 2), np.uint8)
    pads[0, :, 0] = [0x80 * (frame % 50 < 40) + (frame % 30 < 12) for frame in range(261, 461)]
    assert zlib.crc32(nes.run(pads, np.r_[:0x100, 0x200:0x800]).tobytes()) == FCEUX_CHECKSUM


@pytest.mark.parametrize("packing", PACKED)
def test_a_state_that_is_cut_short_is_called_damaged(game, packing):
    nes = NES(game("cavern"))
    before = machine_bytes(nes)
    for length in (14, len(PACKED[packing]) // 2):
        with pytest.raises(RamcadeError, match="damaged"):
            nes.load(PACKED[packing][:length])
    assert machine_bytes(nes) == before


FOREIGN = {
    "Mesen": b"MSS" + bytes(99),
    "of Mesen": rzip(rastate(b"MST" + bytes(99))),
    "Nestopia": rastate(b"NST\x1a" + bytes(99)),
    "QuickNES": b"NESS" + bytes(99),
    "BizHawk": zipped({"BizState 1.0": b"2", "Core.bin.zst": bytes(99)}),
    "another console": b"ramcade Atari state\n",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_state_that_cannot_be_loaded_is_named_with_the_remedy(name):
    with pytest.raises(RamcadeError, match=f"{name}.*Use a state saved by ramcade, FCEUX"):
        console(image()).load(FOREIGN[name])
