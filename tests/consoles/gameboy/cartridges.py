"""Small cartridges, written as machine code, and Meadow with other headers."""

import numpy as np

from ramcade import GameBoy
from ramcade.consoles.gameboy.power import BOOT_FRAMES
from ramcade.consoles.gameboy.rom import Rom
from ramcade.games.game import LIBRARY

MEADOW = LIBRARY / "meadow.gb"
START, DOWN, LEFT, RIGHT = 0x08, 0x20, 0x40, 0x80
PLACE, NOTHING = np.array([0xD35E, 0xD362, 0xD361]), np.zeros(0, np.int64)
BANK = 0x4000
MBC1, MBC2, MBC3, MBC5 = 0x03, 0x06, 0x10, 0x1B
HEADER = {"colour": 0x143, "board": 0x147, "rom_size": 0x148, "ram_size": 0x149}

FOREVER, RET, RETI, EI, DI, HALT = (bytes.fromhex(code) for code in ("18fe", "c9", "d9", "fb", "f3", "76"))


def word(number):
    return number.to_bytes(2, "little")


def store(address, *values):
    """ld a, n; ld [address], a; for each value, at successive addresses."""
    return b"".join(bytes([0x3E, value, 0xEA]) + word(address + i) for i, value in enumerate(values))


def copy(source, target):
    """ld a, [source]; ld [target], a"""
    return b"\xfa" + word(source) + b"\xea" + word(target)


def call(address):
    return b"\xcd" + word(address)


def count_in(address):
    """ld hl, address; inc [hl]"""
    return b"\x21" + word(address) + b"\x34"


def wait_for_line(line):
    """ldh a, [LY]; cp line; jr nz, back"""
    return bytes([0xF0, 0x44, 0xFE, line, 0x20, 0xFA])


def repeat(code):
    """The code, and a relative jump back to its start."""
    return code + bytes([0x18, 0xFE - len(code)])


def cartridge(program, pieces=None, banks=2, **header):
    """Return a ROM that runs a program from 0150. A bank's last byte is its number. `pieces` go at their indices."""
    data = bytearray(banks * BANK)
    data[BANK - 1 :: BANK] = [bank % 256 for bank in range(banks)]
    for index, piece in {0x100: b"\x00\xc3\x50\x01", 0x150: program, **(pieces or {})}.items():
        data[index : index + len(piece)] = piece
    for name, value in ({"rom_size": (banks // 4).bit_length()} | header).items():
        data[HEADER[name]] = value
    return Rom(bytes(data))


def run(rom, frames=2, buttons=0):
    console = GameBoy(rom, translate=False)
    console.step(buttons, BOOT_FRAMES + frames)
    return console


def results(console, count):
    return console.ram[0, :count].tolist()


def meadow_with(path, **header):
    """Write Meadow with other header bytes and a checksum that fits them."""
    data = bytearray(MEADOW.read_bytes())
    for name, value in header.items():
        data[HEADER[name]] = value
    data[0x14D] = -sum(byte + 1 for byte in data[0x134:0x14D]) % 256
    path.write_bytes(data)
    return path


def press(console, *buttons, watch=PLACE):
    """Play a step of Meadow for each button, and return the watched bytes after the last, shape (count, bytes)."""
    for button in buttons:
        pads = np.zeros((console.count, 24, 2), np.uint8)
        pads[:, :8, 0] = np.reshape(button, (-1, 1))
        trace = console.run(pads, watch)
    return trace[:, -1]


def started_game(count=1, threads=1, rom=MEADOW, emulator=GameBoy):
    console = emulator(rom, count, threads)
    press(console, 0, 0, 0, 0, START)
    return console
