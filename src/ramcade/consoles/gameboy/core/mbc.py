"""The memory bank controllers: MBC1, MBC2, MBC3 and MBC5. MBC3's clock holds what is written to it, and never ticks."""

from ramcade.consoles.gameboy.core.cartridge import MBC1, MBC2, MBC3, MBC5, NO_MBC, RAM_BANK, ROM_BANK
from ramcade.consoles.gameboy.core.state import BANKED_LOCATIONS, CARTRIDGE_RAM, UNMAPPED, Cart, Machine
from ramcade.jit import i64, inline
from ramcade.llvm import compile_once

RAM_START = 0xA000
ENABLE_RAM = 0x0A
FIRST_CLOCK_REGISTER = 8
MBC2_RAM_SIZE = 0x200  # half-bytes


@inline
def selects_clock(gb: Machine, cart: Cart) -> bool:
    return cart.mbc == MBC3 and gb.ram_bank >= FIRST_CLOCK_REGISTER


@compile_once
def map_banks(gb: Machine, cart: Cart) -> None:
    """Enter the selected banks of ROM and of cartridge RAM in the memory map."""
    low_bank = 0
    high_bank = gb.rom_bank if gb.rom_bank or cart.mbc == MBC5 else 1
    ram_bank = gb.ram_bank
    if cart.mbc == MBC1:  # Its second register holds a ROM bank's top bits. Only in mode 1 does it affect the rest.
        high_bank |= gb.ram_bank << 5
        low_bank = (gb.ram_bank << 5) * gb.banking_mode
        ram_bank *= gb.banking_mode
    low_offset = (low_bank & (cart.rom_banks - 1)) * ROM_BANK
    high_offset = ((high_bank & (cart.rom_banks - 1)) - 1) * ROM_BANK
    for page in range(4):
        gb.read_offsets[page] = low_offset
        gb.read_offsets[4 + page] = high_offset
    gb.location_offsets[1] = BANKED_LOCATIONS + high_offset if cart.mbc != NO_MBC else 0

    ram_offset = UNMAPPED
    if cart.ram_banks and (gb.ram_enabled or cart.mbc == NO_MBC) and cart.mbc != MBC2 and not selects_clock(gb, cart):
        ram_offset = CARTRIDGE_RAM + (ram_bank & (cart.ram_banks - 1)) * RAM_BANK - RAM_START
    for page in range(0xA, 0xC):
        gb.read_offsets[page] = gb.write_offsets[page] = ram_offset


@inline
def write_register(gb: Machine, cart: Cart, address: int, value: int) -> None:
    """Handle a write to 0000-7FFF."""
    if cart.mbc == NO_MBC:
        return
    if cart.mbc == MBC2:
        if address < 0x4000 and address & 0x100:
            gb.rom_bank = value & 0x0F
        elif address < 0x4000:
            gb.ram_enabled = i64(value & 0x0F == ENABLE_RAM)
    elif address < 0x2000:
        gb.ram_enabled = i64(value & 0x0F == ENABLE_RAM)
    elif address < 0x4000:
        if cart.mbc != MBC5:
            gb.rom_bank = value & (0x1F if cart.mbc == MBC1 else 0x7F if cart.rom_banks <= 0x80 else 0xFF)
        elif address < 0x3000:
            gb.rom_bank = (gb.rom_bank & 0x100) | value
        else:
            gb.rom_bank = (gb.rom_bank & 0xFF) | ((value & 1) << 8)
    elif address < 0x6000:
        gb.ram_bank = value & (0x03 if cart.mbc == MBC1 else 0x07 if cart.has_rumble else 0x0F)
    elif cart.mbc == MBC1:
        gb.banking_mode = value & 1
    map_banks(gb, cart)


@inline
def read_unmapped(gb: Machine, cart: Cart, address: int) -> int:
    """Read A000-BFFF where it is not plain RAM."""
    if gb.ram_enabled and cart.mbc == MBC2:
        return 0xF0 | i64(gb.memory[CARTRIDGE_RAM + address % MBC2_RAM_SIZE])
    if gb.ram_enabled and cart.has_clock and selects_clock(gb, cart):
        return i64(gb.clock_registers[gb.ram_bank - FIRST_CLOCK_REGISTER])
    return 0xFF


@inline
def write_unmapped(gb: Machine, cart: Cart, address: int, value: int) -> None:
    if gb.ram_enabled and cart.mbc == MBC2:
        gb.memory[CARTRIDGE_RAM + address % MBC2_RAM_SIZE] = value & 0x0F
    elif gb.ram_enabled and selects_clock(gb, cart):
        gb.clock_registers[gb.ram_bank - FIRST_CLOCK_REGISTER] = value
