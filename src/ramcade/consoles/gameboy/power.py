"""Loading a cartridge, and power-on. These run as plain Python.

There is no boot ROM. A machine begins with the registers that Nintendo's leaves behind, and with all RAM zeroed.
"""

import numpy as np

from ramcade.consoles.gameboy.core import apu, bus, lcd, mbc, ppu, timer
from ramcade.consoles.gameboy.core.cartridge import RAM_BANK, ROM_BANK
from ramcade.consoles.gameboy.core.operands import set_af
from ramcade.consoles.gameboy.core.scheduler import schedule_frame
from ramcade.consoles.gameboy.core.state import (
    BACKGROUND_PALETTES,
    CART,
    CARTRIDGE_RAM,
    COLOUR_BANKS_SIZE,
    LCD_REGISTERS,
    MACHINE,
    OBJECT_PALETTES,
    UNMAPPED,
    VBLANK_INTERRUPT,
    Array,
    Cart,
    Machine,
)
from ramcade.consoles.gameboy.rom import Rom
from ramcade.jit import NEVER

BOOT_FRAMES = 60
"""The cartridge's code begins after this many frames, as it does on PyBoy, so that start scripts fit both."""
ENTRY_POINT = 0x0100

_LCD_REGISTERS = bytes.fromhex("91 00 00 00 00 00 ff fc ff ff 00 00")
_SOUND_REGISTERS = bytes.fromhex("0080f30000 0000000000 0000000000 0000000000 77f380")


def load_cartridge(rom: Rom, skip_idle: bool) -> Array:
    """Return an array of one `Cart`, with the ROM's data and nothing translated."""
    carts = np.zeros(1, CART)
    cart: Cart = carts[0]
    cart.colour = rom.colour
    cart.mbc = rom.mbc
    cart.rom_banks = 1 << (len(rom.image) // ROM_BANK - 1).bit_length()
    cart.ram_banks = rom.ram_banks
    cart.has_clock = rom.has_clock
    cart.has_rumble = rom.has_rumble
    cart.colour_banks = CARTRIDGE_RAM + max(rom.ram_banks, 1) * RAM_BANK
    cart.skip_idle = skip_idle
    cart.rom[: cart.rom_banks * ROM_BANK] = 0xFF
    cart.rom[: len(rom.data)] = np.frombuffer(rom.data, np.uint8)
    return carts


def memory_size(cart: Cart) -> int:
    """Return how much of `Machine.memory` a cartridge needs."""
    return int(cart.colour_banks + COLOUR_BANKS_SIZE * cart.colour)


def power_on(cart: Cart) -> Array:
    """Return an array of one `Machine`, as it is switched on."""
    machines = np.zeros(1, MACHINE)
    gb: Machine = machines[0]
    if cart.colour:
        set_af(gb, 0x1180)
        gb.bc, gb.de, gb.hl = 0x0000, 0xFF56, 0x000D
        divider, dot = 0x07A8, lcd.VBLANK + 164
        gb.memory[BACKGROUND_PALETTES:OBJECT_PALETTES] = (0xFF, 0x7F) * 32  # white
    else:
        set_af(gb, 0x01B0)
        gb.bc, gb.de, gb.hl = 0x0013, 0x00D8, 0x014D
        divider, dot = 0x2AF3, lcd.LAST_LINE * lcd.LINE + 400
    gb.sp = 0xFFFE
    gb.pc = ENTRY_POINT
    gb.boot_frames = BOOT_FRAMES
    gb.divider_origin = -divider
    gb.frame_origin = -dot
    gb.first_frame = gb.rom_bank = gb.channels_on = 1
    gb.interrupt_flags = VBLANK_INTERRUPT
    gb.ime_at = gb.halted_at = gb.reloaded_at = -1
    gb.stop_ends_at = gb.reload_at = gb.serial_ends_at = gb.hdma_at = NEVER
    gb.memory[LCD_REGISTERS : LCD_REGISTERS + len(_LCD_REGISTERS)] = list(_LCD_REGISTERS)
    gb.sound_registers[: apu.NR52 + 1] = list(_SOUND_REGISTERS)
    compute_derived_fields(gb, cart)
    schedule_frame(gb)
    return machines


def compute_derived_fields(gb: Machine, cart: Cart) -> None:
    """Compute the fields that a save state leaves out."""
    gb.read_offsets[:] = gb.write_offsets[:] = UNMAPPED
    mbc.map_banks(gb, cart)
    bus.map_work_ram(gb, cart)
    gb.timer_synced_at = gb.apu_synced_at = gb.cycle
    timer.schedule(gb)
    dot = lcd.dot_at(gb, gb.cycle)
    ppu.begin_phase(gb, dot)
    lcd.schedule_stat_interrupt(gb, cart, dot)
