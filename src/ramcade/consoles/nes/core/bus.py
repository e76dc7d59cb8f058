"""The CPU's memory map, the controller ports and OAM DMA."""

from ramcade.consoles.nes.core import apu, mappers, ppu
from ramcade.consoles.nes.core.cartridge import MAX_PRG, PRG_RAM
from ramcade.consoles.nes.core.state import PRG, Cart, Machine
from ramcade.jit import i64, inline, to_int
from ramcade.llvm import compile_once

PPU = 0x2000
APU = 0x4000
OAM_DMA = 0x4014
APU_STATUS = 0x4015
PAD_1 = 0x4016
PAD_2 = 0x4017
WRAM = 0x6000


@inline
def peek(nes: Machine, cart: Cart, address: int) -> int:
    """Return a byte of memory without side effects. Unmapped addresses give open bus: the address's high byte."""
    if address >= PRG:
        return i64(cart.prg[(nes.prg_offsets[(address >> 13) & 7] + address) & (MAX_PRG - 1)])
    if address < PPU:
        return i64(nes.ram[address & 0x7FF])
    if address >= WRAM:
        return i64(nes.wram[address & 0x1FFF])
    return address >> 8


# The translator runs the next three too, so they do not branch. See `cpu`.


@inline
def choose(flag: int, if_set: int, if_clear: int) -> int:
    return if_clear + (if_set - if_clear) * flag


@inline
def read_pad(nes: Machine, port: int) -> int:
    """Return the next button from a controller's shift register."""
    buttons = choose(nes.strobe, to_int(nes.pads[port]), to_int(nes.pad_shifts[port]))
    nes.pad_shifts[port] = (buttons >> 1) | 0x80
    return 0x40 | (buttons & 1)


@inline
def strobe_pads(nes: Machine, value: int) -> None:
    """Write $4016. The controllers latch their buttons while its lowest bit is set."""
    for port in range(2):
        nes.pad_shifts[port] = choose(nes.strobe, to_int(nes.pads[port]), to_int(nes.pad_shifts[port]))
    nes.strobe = value & 1


@inline
def read(nes: Machine, cart: Cart, address: int) -> int:
    """Return the byte that the CPU reads at `address`, with the side effects of I/O registers."""
    if PPU <= address < APU:
        return ppu.read(nes, cart, address & 7)
    if APU_STATUS <= address <= PAD_2:
        nes.effects += 1
        return apu.read_status(nes, cart) if address == APU_STATUS else read_pad(nes, address & 1)
    return peek(nes, cart, address)


@inline
def write_wram(nes: Machine, cart: Cart, address: int, value: int) -> None:
    """Write to cartridge RAM.

    `wram` holds what each of the 8 KiB of addresses reads as, so that reading need not check the board. A smaller
    chip is written at each of its mirrors. With no chip, `wram` keeps the open bus values.
    """
    if cart.prg_ram:
        size = min(cart.prg_ram, PRG_RAM)
        for mirror in range(address & (size - 1), PRG_RAM, size):
            nes.wram[mirror & 0x1FFF] = value


@inline
def write(nes: Machine, cart: Cart, address: int, value: int) -> None:
    """Write a byte as the CPU does: to RAM, an I/O register or the mapper."""
    if address < PPU:
        nes.ram[address & 0x7FF] = value
        return
    nes.effects += 1
    if address < APU:
        ppu.write(nes, cart, address & 7, value)
    elif address >= PRG or cart.low_registers_start <= address < cart.low_registers_end:
        mappers.write(nes, cart, address, value & peek(nes, cart, address) if cart.bus_conflicts else value)
    elif address == OAM_DMA:
        nes.dma_page = value
    elif address == PAD_1:
        strobe_pads(nes, value)
    elif address <= PAD_2:
        apu.write(nes, cart, address, value)
    elif address >= WRAM:
        write_wram(nes, cart, address, value)


@compile_once
def oam_dma(nes: Machine, cart: Cart) -> None:
    """Copy a page of memory to OAM, which stalls the CPU for 513 or 514 cycles."""
    ppu.catch_up(nes, cart)
    source = nes.dma_page << 8
    if source < PPU and nes.oam_address == 0:  # the usual case, which the compiler can vectorise
        for i in range(0x100):
            nes.oam[i] = nes.ram[(source & 0x700) + i]
    else:
        for i in range(0x100):
            nes.oam[(nes.oam_address + i) & 0xFF] = peek(nes, cart, source + i)
    nes.hit_dot = nes.overflow_dot = nes.dma_page = -1
    nes.cycle += 513 + (nes.cycle & 1)
