"""The memory map. Plain memory is reached through a table of pages, and all else through the `unmapped` functions.

0000-7FFF  ROM, and the MBC's registers      E000-FDFF  an echo of work RAM
8000-9FFF  VRAM                              FE00-FE9F  OAM
A000-BFFF  cartridge RAM                     FF00-FF7F  I/O registers
C000-DFFF  work RAM                          FF80-FFFE  high RAM, and IE at FFFF
"""

from ramcade.consoles.gameboy.core import apu, dma, interrupts, joypad, mbc, ppu, serial, timer
from ramcade.consoles.gameboy.core.state import (
    HIGH_RAM,
    OAM_SIZE,
    PAGES,
    UNMAPPED,
    WORK_RAM,
    WORK_RAM_BANK,
    Cart,
    Machine,
)
from ramcade.jit import i64, inline, to_int, u64
from ramcade.llvm import compile_once

ROM_END = ppu.VRAM_START
WORK_RAM_START, BANKED_RAM_START, ECHO_START, IO_START, HIGH_RAM_START = 0xC000, 0xD000, 0xE000, 0xFF00, 0xFF80
HIGH_RAM_SIZE = 0x7F
KEY1, VBK, SVBK = 0xFF4D, 0xFF4F, 0xFF70


@inline
def page_of(address: int, length: int) -> int:
    """Return the page of an access to so many bytes. The translator runs this too, so it does not branch."""
    return (address >> 12) + to_int(((address - HIGH_RAM_START) & 0xFFFF) <= HIGH_RAM_SIZE - length)


@inline
def map_work_ram(gb: Machine, cart: Cart) -> None:
    """Enter work RAM, its echo and high RAM in the memory map."""
    bank = WORK_RAM + WORK_RAM_BANK
    if cart.colour and gb.work_ram_bank > 1:
        bank = cart.colour_banks + (gb.work_ram_bank - 2) * WORK_RAM_BANK
    gb.read_offsets[0xC] = gb.write_offsets[0xC] = WORK_RAM - WORK_RAM_START
    gb.read_offsets[0xD] = gb.write_offsets[0xD] = bank - BANKED_RAM_START
    gb.read_offsets[0xE] = gb.write_offsets[0xE] = WORK_RAM - ECHO_START
    gb.read_offsets[PAGES - 1] = gb.write_offsets[PAGES - 1] = HIGH_RAM - HIGH_RAM_START


@inline
def echo_index(gb: Machine, address: int) -> int:
    return i64(gb.read_offsets[0xD]) + address - (ECHO_START - WORK_RAM_START)


@inline
def read_colour_register(gb: Machine, cart: Cart, address: int) -> int:
    if address == KEY1:
        return 0x7E | (gb.double_speed << 7) | gb.speed_switch_armed
    if address == VBK:
        return 0xFE | gb.vram_bank
    if address == dma.HDMA5:
        return dma.read_hdma_status(gb)
    if ppu.BCPS <= address <= ppu.OCPD:
        return ppu.read_palette(gb, cart, address)
    return 0xF8 | gb.work_ram_bank if address == SVBK else 0xFF


@inline
def write_colour_register(gb: Machine, cart: Cart, address: int, value: int) -> None:
    if address == KEY1:
        gb.speed_switch_armed = value & 1
    elif address == VBK:
        gb.vram_bank = value & 1
        ppu.map_vram(gb)
    elif dma.HDMA1 <= address <= dma.HDMA5:
        dma.write_hdma(gb, cart, address, value)
    elif ppu.BCPS <= address <= ppu.OCPD:
        ppu.write_palette(gb, cart, address, value)
    elif address == SVBK:
        gb.work_ram_bank = value & 7
        map_work_ram(gb, cart)


@compile_once
def read_unmapped(gb: Machine, cart: Cart, address: int) -> int:
    """Read what is not plain memory. No read has an effect that a program can see."""
    if ppu.FIRST_REGISTER <= address < ppu.END_OF_REGISTERS:
        return ppu.read_register(gb, cart, address)
    if address == joypad.P1:
        return joypad.read(gb)
    if address < mbc.RAM_START:
        return ppu.read_vram(gb, cart, address)
    if address < WORK_RAM_START:
        return mbc.read_unmapped(gb, cart, address)
    if address < ppu.OAM_START:
        return i64(gb.memory[echo_index(gb, address)])
    if address < IO_START:
        return ppu.read_oam(gb, cart, address) if address < ppu.OAM_START + OAM_SIZE else 0
    if address <= serial.SC:
        return serial.read(gb, cart, address)
    if timer.DIV <= address <= timer.TAC:
        return timer.read(gb, address)
    if address == interrupts.IF:
        return interrupts.read_flags(gb, cart)
    if apu.FIRST <= address < apu.END:
        return apu.read(gb, cart, address)
    if address == interrupts.IE:
        return gb.interrupt_enable
    return read_colour_register(gb, cart, address) if cart.colour else 0xFF


@inline
def write_register(gb: Machine, cart: Cart, address: int, value: int) -> None:
    """Write OAM or an I/O register, either of which may move the next event."""
    if address < IO_START:
        if address < ppu.OAM_START + OAM_SIZE:
            ppu.write_oam(gb, cart, address, value)
    elif address == joypad.P1:
        joypad.update(gb, gb.buttons, value)
    elif address == dma.OAM_DMA:
        dma.start_oam_dma(gb, cart, value)
    elif ppu.FIRST_REGISTER <= address < ppu.END_OF_REGISTERS:
        ppu.write_register(gb, cart, address, value)
        if gb.hdma_active and gb.hdma_at > gb.cycle:
            dma.schedule_hdma(gb, cart)
    elif address <= serial.SC:
        serial.write(gb, cart, address, value)
    elif timer.DIV <= address <= timer.TAC:
        if address == timer.DIV:
            apu.before_divider_reset(gb)
        timer.write(gb, address, value)
    elif address == interrupts.IF:
        interrupts.catch_up(gb, cart)
        gb.interrupt_flags = value & 0x1F
    elif address == interrupts.IE:
        gb.interrupt_enable = value
    elif cart.colour:
        write_colour_register(gb, cart, address, value)
    interrupts.set_deadline(gb)


@compile_once
def write_unmapped(gb: Machine, cart: Cart, address: int, value: int) -> None:
    if address < ROM_END:
        mbc.write_register(gb, cart, address, value)
    elif address < mbc.RAM_START:
        ppu.write_vram(gb, cart, address, value)
    elif address < WORK_RAM_START:
        mbc.write_unmapped(gb, cart, address, value)
    elif address < ppu.OAM_START:
        gb.memory[echo_index(gb, address)] = value
    elif apu.FIRST <= address < apu.END:
        apu.write(gb, cart, address, value)
    else:
        write_register(gb, cart, address, value)


@inline
def read(gb: Machine, cart: Cart, address: int) -> int:
    """Read a byte, which takes a cycle."""
    offset = i64(gb.read_offsets[u64(page_of(address, 1))])
    if address < ROM_END:
        value = i64(cart.rom[u64(offset + address)])
    elif offset != UNMAPPED:
        value = i64(gb.memory[u64(offset + address)])
    else:
        value = read_unmapped(gb, cart, address)
    gb.cycle += 1
    return value


@inline
def write(gb: Machine, cart: Cart, address: int, value: int) -> None:
    """Write a byte, which takes a cycle."""
    offset = i64(gb.write_offsets[u64(page_of(address, 1))])
    if offset != UNMAPPED:
        gb.memory[u64(offset + address)] = value
    else:
        write_unmapped(gb, cart, address, value)
    gb.cycle += 1
