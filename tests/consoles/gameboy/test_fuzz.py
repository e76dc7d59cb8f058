"""Translated code against the interpreter, and save states against unbroken play, on random programs."""

import numpy as np
import pytest

from ramcade import GameBoy
from ramcade.consoles.gameboy.core.opcodes import OPCODES, PC, PREFIX, SP, STACK
from ramcade.consoles.gameboy.power import BOOT_FRAMES
from tests.consoles.gameboy import cartridges as c

pytestmark = pytest.mark.slow

BANKS = 8
ROUTINE = 0x4000
STRAIGHT = [
    number
    for number, opcode in enumerate(OPCODES[:256])
    if number == PREFIX
    or not (opcode.is_control or {opcode.source, opcode.destination} & {PC, STACK} or opcode.destination == SP)
]
REGISTERS = [
    0x00,
    0x01,
    0x02,
    0x04,
    0x05,
    0x06,
    0x07,
    0x0F,
    0x12,
    0x14,
    0x26,
    0x41,
    0x43,
    0x45,
    0x46,
    0x4F,
    0x55,
    0x69,
    0x70,
    0xFF,
]
POINTERS = [
    0x1FFF,
    0x2100,
    0x7FFF,
    0x8800,
    0xA000,
    0xBFFF,
    0xC100,
    0xD800,
    0xF100,
    0xFE10,
    0xFF04,
    0xFF41,
    0xFF44,
    0xFFA0,
]
WAIT_FOR_HBLANK = bytes.fromhex("f041 e602 20fa")


def random_code(rng, pieces):
    """Return code that always gets to its end: no jump leaves it, and the stack stays balanced."""
    code = b""
    for _ in range(pieces):
        opcode = int(rng.choice(STRAIGHT))
        plain = bytes([opcode]) + rng.bytes(1 if opcode == PREFIX else OPCODES[opcode].operand_length)
        if OPCODES[opcode].destination.access or opcode == PREFIX:  # Keep its write away from the stack and the LCD.
            pointer = c.word(int(rng.choice(POINTERS)))
            plain = b"".join(bytes([load]) + pointer for load in (0x01, 0x11, 0x21)) + plain[:1]
            plain += rng.bytes(1) if opcode in (PREFIX, 0x36) else pointer if opcode == 0xEA else b""
            plain = b"\x00" if opcode in (0x08, 0xE0, 0xE2) else plain
        choices = {
            plain: 30,
            bytes([0x20 + 8 * rng.integers(4), len(plain)]) + plain: 6,  # a branch over it
            bytes([0xC5 + 16 * rng.integers(4), 0xC1 + 16 * rng.integers(4)]): 3,  # push, pop
            bytes([0xE0, rng.choice(REGISTERS)]): 3,
            bytes([0xF0, rng.choice([*REGISTERS, 0x44])]): 3,
            c.EI: 1,
            c.DI: 0.5,
            WAIT_FOR_HBLANK: 0.5,
            bytes.fromhex("f004 e603 20fa"): 0.3,  # wait for DIV
        }
        weights = np.array(list(choices.values()))
        code += list(choices)[rng.choice(len(choices), p=weights / weights.sum())]
    return code


def random_cartridge(seed, board, colour):
    """Each bank has the same shape, with other immediate values, so that one can be switched while it runs."""
    rng = np.random.default_rng(seed)
    routine = random_code(rng, 60)
    pieces = {bank * c.BANK: routine + bytes([0xC6, bank]) + c.RET for bank in range(1, BANKS)}
    pieces |= dict.fromkeys(range(0x40, 0x68, 8), b"\xf5\xf0\x44\xea\x10\xc0\xf1" + c.RETI)
    set_up = b"\x31\xff\xcf" + c.store(0xC800, 0xEE, 0x55, 0xC9)  # a routine in RAM: xor n; ret
    change_routine = b"\xe6\x01\xea\x01\xc8"
    loop = random_code(rng, 150) + c.call(ROUTINE) + change_routine + c.call(0xC800) + random_code(rng, 50)
    loop += c.store(0xFFFF, 0x1F) + c.EI + (c.HALT if seed % 2 else c.wait_for_line(20)) + b"\x00"
    program = set_up + loop + b"\xc3" + c.word(0x150 + len(set_up))
    return c.cartridge(program, pieces, BANKS, board=board, colour=colour, ram_size=3)


@pytest.mark.parametrize(
    ("seed", "board", "colour"), [(0, c.MBC1, 0), (1, c.MBC3, 0), (2, c.MBC3, 0x80), (3, c.MBC2, 0x80)]
)
def test_neither_translation_nor_a_save_state_changes_a_random_program(seed, board, colour):
    rom = random_cartridge(seed, board, colour)
    pads = np.random.default_rng(seed).integers(256, size=(4, 30, 2), dtype=np.uint8)
    first_ram = np.random.default_rng(seed).integers(160, 256, size=(4, 8192), dtype=np.uint8)
    slow, fast, reloaded = GameBoy(rom, 4, translate=False), GameBoy(rom, 4), GameBoy(rom, 4, translate=False)
    for console in (slow, fast, reloaded):
        console.step(0, BOOT_FRAMES)
        console.ram[:] = first_ram
    for round_ in range(6):
        for console in (slow, fast, reloaded):
            console.run(pads, c.NOTHING)
        if round_ < 2:
            fast.translator.translate(min_count=1)
        assert np.array_equal(fast.machine_bytes, slow.machine_bytes)
        for index in range(4):
            assert reloaded.save(index) == slow.save(index)
            reloaded.load(slow.save(index), index)
        assert np.array_equal(reloaded.screen(), slow.screen())
    assert not slow.jammed.any()
    assert np.count_nonzero(fast._carts["blocks"][0, : 0x10000 + BANKS * c.BANK]) > 20
    assert (slow.ram[:, 0x10] != first_ram[:, 0x10]).all()  # An interrupt's handler has run.


@pytest.mark.parametrize("seed", range(4))
def test_random_bytes_run_and_draw_without_harm(seed):
    rng = np.random.default_rng(seed)
    legal = [number for number, opcode in enumerate(OPCODES[:256]) if opcode.name != "illegal" or number == PREFIX]
    code = rng.choice(legal, 4 * c.BANK - 0x150).astype(np.uint8).tobytes()
    rom = c.cartridge(
        code, banks=4, board=[c.MBC1, c.MBC2, c.MBC3, c.MBC5][seed], colour=0x80 * (seed % 2), ram_size=seed
    )
    slow, fast = GameBoy(rom, translate=False), GameBoy(rom)
    power_on = fast.snapshot([0])
    fast.step(0, 100)
    fast.translator.translate(min_count=2)
    fast.restore(power_on, [0])
    for console in (slow, fast):
        console.step(0, 100)
    assert np.array_equal(fast.machine_bytes, slow.machine_bytes)
    assert np.array_equal(fast.screen(), slow.screen())
