"""The CPU's memory map, the pads and sprite DMA."""

from ramcade.consoles.nes import apu, mappers, ppu
from ramcade.consoles.nes.compiler import outline
from ramcade.consoles.nes.records import Cart, Machine
from ramcade.consoles.nes.rom import MAX_PRG, PRG_RAM
from ramcade.jit import inline, wide

PPU = 0x2000
APU = 0x4000
OAM_DMA = 0x4014
APU_STATUS = 0x4015
PAD_1 = 0x4016
PAD_2 = 0x4017
WRAM = 0x6000
PRG = 0x8000


@inline
def peek(s: Machine, cart: Cart, address: int) -> int:
    """Read memory. Where there is none, the bus still holds the high byte of the address."""
    if address >= PRG:
        return wide(cart.prg[s.prg_offsets[address >> 13 & 7] + address & MAX_PRG - 1])
    if address < PPU:
        return wide(s.ram[address & 0x7FF])
    if address >= WRAM:
        return wide(s.wram[address & 0x1FFF])
    return address >> 8


@inline
def read_pad(s: Machine, port: int) -> int:
    buttons = wide(s.pads[port] if s.strobe else s.pad_shifts[port])
    s.pad_shifts[port] = buttons >> 1 | 0x80
    return 0x40 | buttons & 1


@outline
def read(s: Machine, cart: Cart, address: int) -> int:
    if PPU <= address < APU:
        return ppu.read(s, cart, address & 7)
    if APU_STATUS <= address <= PAD_2:
        s.effects += 1
        return apu.read_status(s, cart) if address == APU_STATUS else read_pad(s, address & 1)
    return peek(s, cart, address)


@inline
def write_wram(s: Machine, cart: Cart, address: int, value: int) -> None:
    """Write to cartridge RAM.

    `wram` holds what each of the 8 KiB of addresses reads as, so that reading need not ask about the board. A smaller
    chip is written at each of its mirrors. With no chip, `wram` keeps the open bus values.
    """
    if cart.prg_ram:
        for mirror in range(address & cart.prg_ram - 1, PRG_RAM, cart.prg_ram):
            s.wram[mirror & 0x1FFF] = value


@outline
def write(s: Machine, cart: Cart, address: int, value: int) -> None:
    if address < PPU:
        s.ram[address & 0x7FF] = value
        return
    s.effects += 1
    if address < APU:
        ppu.write(s, cart, address & 7, value)
    elif address == OAM_DMA:
        s.dma_page = value
    elif address == PAD_1:
        if s.strobe:
            s.pad_shifts[0] = s.pads[0]
            s.pad_shifts[1] = s.pads[1]
        s.strobe = value & 1
    elif address <= PAD_2:
        apu.write(s, cart, address, value)
    elif address >= PRG:
        mappers.write(s, cart, address, value & peek(s, cart, address) if cart.bus_conflicts else value)
    elif address >= WRAM:
        write_wram(s, cart, address, value)


@outline
def copy_sprites(s: Machine, cart: Cart) -> None:
    ppu.catch_up(s, cart)
    source = s.dma_page << 8
    if source < PPU and s.oam_address == 0:  # the usual case, which the compiler can vectorise
        for i in range(0x100):
            s.oam[i] = s.ram[(source & 0x700) + i]
    else:
        for i in range(0x100):
            s.oam[s.oam_address + i & 0xFF] = peek(s, cart, source + i)
    s.hit_dot = s.overflow_dot = s.dma_page = -1
    s.cycle += 513 + (s.cycle & 1)
