"""Small cartridges made for a test, from a few lines of assembly."""

import io
import re
import zipfile

import numpy as np

from ramcade.consoles.nes.console import NES
from ramcade.consoles.nes.core.opcodes import OPCODES
from ramcade.consoles.nes.ines import parse_rom
from ramcade.files import KIB

ORIGIN = 0xF000
SYNTAX = {
    "": ("imp", "acc"),
    "#N": ("imm",),
    "N": ("rel", "zp", "abs"),
    "N,x": ("zpx", "abx"),
    "N,y": ("zpy", "aby"),
    "(N),y": ("izy",),
}
WAIT_FOR_VBLANK = "bit $2002; wait: bit $2002; bpl wait"


def assemble(source, origin=ORIGIN):
    """Return the code and its labels. Statements end at a semicolon or a new line, and numbers are hexadecimal."""
    labels = {}
    for _ in range(2):  # The first pass finds the labels.
        code = b""
        for statement in filter(str.strip, re.split("[;\n]", source)):
            label, _, statement = statement.rpartition(":")
            labels[label.strip()] = origin + len(code)
            name, _, operand = statement.strip().partition(" ")
            word = re.search(r"\$\w+|\w\w+|$", operand)[0]
            value = int(word[1:], 16) if word.startswith("$") else labels.get(word, origin)
            modes = SYNTAX[operand.replace(word, "N") if word else ""]
            if value > 0xFF:
                modes = [mode for mode in modes if not mode.startswith("zp")]
            opcode = next(opcode for mode in modes for opcode in OPCODES if opcode[:2] == (name, mode))
            if opcode.mode == "rel":
                value = value - (origin + len(code) + 2) & 0xFF
            code += bytes([OPCODES.index(opcode), value & 0xFF, value >> 8][: opcode.length])
    return code, labels


def header(mapper=0, prg_kib=32, chr_kib=8, flags=0):
    return b"NES\x1a" + bytes([prg_kib // 16, chr_kib // 8, mapper << 4 & 0xF0 | flags, mapper & 0xF0]) + bytes(8)


def image(source="", mapper=0, prg_kib=32, chr_kib=8, flags=0):
    """Return a .nes file that runs `source` and then waits. The labels `nmi` and `irq` are its handlers.

    Each 8 KiB of program starts with its own number and ends with the code, and each 1 KiB of graphics is filled with
    its own number. The rest is $FF, so that bus conflicts change nothing.
    """
    code, labels = assemble(f"{source}; end: jmp end")
    banks = np.full((prg_kib // 8, 8 * KIB), 0xFF, np.uint8)
    banks[:, 0] = range(len(banks))
    banks[:, ORIGIN % (8 * KIB) :][:, : len(code)] = list(code)
    vectors = [labels.get("nmi", labels["end"]), ORIGIN, labels.get("irq", labels["end"])]
    banks[:, -6:] = np.array(vectors, "<u2").view(np.uint8)
    graphics = np.repeat(np.arange(chr_kib, dtype=np.uint8), KIB)
    return header(mapper, prg_kib, chr_kib, flags) + banks.tobytes() + graphics.tobytes()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def console(data, *arguments, **options):
    return NES(parse_rom(data, "test.nes"), *arguments, **options)


def run(source, frames=2, **board):
    nes = console(image(source, **board))
    nes.step(frames=frames)
    return nes


def poke(address, *values):
    return "".join(f"lda #${value:x}; sta ${address:x};" for value in values)


def poke_vram(address, *values):
    return poke(0x2006, address >> 8, address & 0xFF) + poke(0x2007, *values)


def peek_vram(address, to):
    return poke_vram(address) + f"lda $2007; lda $2007; sta ${to:x};"


def machine_bytes(nes):
    """Return every byte of every machine."""
    return nes.snapshot(np.arange(nes.count)).tobytes()
