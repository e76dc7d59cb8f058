"""Converting PyBoy's save states. PyBoy loads one of any version that it knows, and saves it again in its present one,
which is read here."""

import io
import struct
from contextlib import closing
from typing import Any

from ramcade.consoles.gameboy import power
from ramcade.consoles.gameboy.core import apu, bus, lcd, state, timer
from ramcade.consoles.gameboy.core.cartridge import RAM_BANK, ROM_BANK
from ramcade.consoles.gameboy.core.opcodes import HALT
from ramcade.consoles.gameboy.core.state import Array, Cart
from ramcade.consoles.gameboy.foreign_state import ForeignState
from ramcade.consoles.gameboy.pyboy.console import PyBoyConsole
from ramcade.consoles.gameboy.rom import Rom
from ramcade.consoles.savestate import damaged
from ramcade.errors import RamcadeError

STATE_VERSION = 29

# The sizes of the parts of a state that are not needed.
_HDMA, _OAM_DMA, _LCD_REGISTERS, _SOUND, _PICTURE, _IO_PORTS = 10, 12, 12 + 5 * 144 + 14, 406, 5 * 160 * 144 + 1, 0xAC


def load(saved: bytes, rom: Rom, cart: Cart) -> Array:
    """Return the machine in one of PyBoy's states, or in one that `PyBoyConsole` saved, as an array of one."""
    with closing(PyBoyConsole(rom, threads=1)) as console:
        console.load(saved)
        (machine,) = console.machines
        current = machine.save()
        high_page = machine.high_page()
    if current[0] != STATE_VERSION:
        raise RamcadeError(f"The states of {console.core} cannot be converted. Install pyboy==2.8.1.")
    is_booting = current[1]
    if is_booting:
        return power.power_on(cart)
    try:
        return _describe(current, high_page, rom).to_machine(cart)
    except ValueError as error:
        raise damaged(error) from error


def _describe(saved: bytes, high_page: bytes, rom: Rom) -> ForeignState:
    file = io.BytesIO(saved)

    def read(layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))

    a, f, b, c, d, e, hl, sp, pc, ime, halted = read(f"{6 + _HDMA * rom.colour}x 6B 3H ?x? 12x {_OAM_DMA}x")
    vram, oam, dot = read(f"{state.VRAM_BANK}s {state.OAM_SIZE}s {_LCD_REGISTERS}x Q 10x")
    palettes = b""
    if rom.colour:
        second_bank, background, objects = read(f"{state.VRAM_BANK}s 5x 64s 4x 64s")
        vram += second_bank
        palettes = background + objects
    (samples_per_frame,) = read("8x Q")
    read(f"{2 * (samples_per_frame + 1) + _SOUND + _PICTURE}x")
    work_ram_size = 2 * state.WORK_RAM_BANK + state.COLOUR_BANKS_SIZE * rom.colour
    work_ram, div, clocks_since_div = read(f"{work_ram_size}s {_IO_PORTS + bus.HIGH_RAM_SIZE + 1}x BxH 21x")
    rom_bank, ram_bank, ram_enabled, banking_mode, cartridge_ram = read(f"2B 2? {rom.ram_banks * RAM_BANK}s")

    in_rom = pc + (rom_bank - 1) * ROM_BANK * (pc >= ROM_BANK)
    is_at_halt = pc >= bus.ROM_END or rom.image[in_rom % len(rom.image)] == HALT
    registers = bytearray(high_page)
    registers[apu.FIRST + apu.NR52 - bus.IO_START] = apu.POWER  # Without sound, PyBoy reads these registers as 0.
    return ForeignState(
        af=(a << 8) | f,
        bc=(b << 8) | c,
        de=(d << 8) | e,
        hl=hl,
        sp=sp,
        pc=(pc + (halted and is_at_halt)) & 0xFFFF,  # PyBoy leaves PC on a HALT until it ends.
        ime=ime,
        halted=halted,
        high_page=bytes(registers),
        divider=(div << timer.DIV_SHIFT) + clocks_since_div % 256 // 4,
        dot=dot + lcd.OAM_SCAN,
        work_ram=work_ram,
        vram=vram,
        oam=oam,
        palettes=palettes,
        cartridge_ram=cartridge_ram,
        rom_bank=rom_bank,
        ram_bank=ram_bank,
        ram_enabled=ram_enabled,
        banking_mode=banking_mode,
    )
