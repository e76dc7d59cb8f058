"""Plugging in a cartridge, switching on and pressing reset. These run as plain Python."""

import numpy as np

from ramcade.consoles.nes import apu, bus, cpu, mappers, video
from ramcade.consoles.nes.decode import LIVE, decode
from ramcade.consoles.nes.records import BANK, CART, MACHINE, NEVER, Array, Cart, Machine
from ramcade.consoles.nes.rom import AXROM, CNROM, MAX_PRG, MMC1, MMC3, UXROM, Rom
from ramcade.consoles.nes.step import RESET_VECTOR
from ramcade.consoles.nes.timing import LINE, dot_now

MIRRORINGS = {"horizontal": video.HORIZONTAL, "vertical": video.VERTICAL, "four-screen": video.FOUR_SCREEN}
TRAINER_START = 0x1000
RESET_CYCLES = 7
POWER_ON_DOT = 37
"""How far the PPU has got when the CPU starts. Consoles vary; this is where Nestopia starts. It decides whether a
game's first waits for vblank lose the race with the flag, and so on which frame the game boots."""


def _whole_banks(data: bytes, size: int) -> Array:
    return np.resize(np.frombuffer(data, np.uint8), -(-len(data) // size) * size)


def plug_in(rom: Rom, pal: bool, skip_idle: bool) -> Array:
    """An array of one `Cart`."""
    rom.check_prg_ram()
    carts = np.zeros(1, CART)
    cart: Cart = carts[0]
    prg, chr_ = _whole_banks(rom.prg, BANK), _whole_banks(rom.chr, 0x400)
    cart.mapper, cart.pal, cart.skip_idle = rom.mapper, pal, skip_idle
    cart.prg_ram = rom.prg_ram
    # Submapper 1 says that a board has no bus conflicts and 2 that it has. Some CNROM games rely on them.
    submapper = rom.submapper or (2 if rom.mapper == CNROM else 1)
    cart.bus_conflicts = rom.mapper in (UXROM, CNROM, AXROM) and submapper == 2
    cart.prg_banks, cart.chr_banks = len(prg) // BANK, len(chr_) // 0x400
    cart.prg[: len(prg)] = prg
    cart.chr[: len(chr_)] = chr_
    handlers, operands = decode(prg)
    cart.handlers[: len(prg)] = cart.code[: len(prg), 0] = handlers
    cart.code[: len(prg), 1] = operands
    cart.code[MAX_PRG:, 0] = LIVE
    return carts


def switch_on(rom: Rom, cart: Cart) -> Array:
    """An array of one `Machine`, about to run its first instruction."""
    machines = np.zeros(1, MACHINE)
    s: Machine = machines[0]
    s.wram[TRAINER_START : TRAINER_START + len(rom.trainer)] = np.frombuffer(rom.trainer, np.uint8)
    s.mirroring = MIRRORINGS[rom.mirroring]
    s.mapper_irq_at = NEVER
    s.mmc1_shift = mappers.MMC1_EMPTY
    if rom.mapper == MMC1:
        s.bank_select = mappers.MMC1_FIX_LAST
    elif rom.mapper == MMC3:
        s.bank_registers[:] = (0, 2, 4, 5, 6, 7, 0, 1)
    elif rom.mapper == AXROM:
        s.mirroring = video.ONE_SCREEN_LOW
    cpu.set_status(s, s, 0)
    s.cycle = s.odd_frame = 1
    s.dot = LINE + POWER_ON_DOT
    s.frame_start = dot_now(s, cart) - s.dot
    derive(s, cart)
    press_reset(s, cart)
    return machines


def press_reset(s: Machine, cart: Cart) -> None:
    s.ppu_control = s.ppu_mask = s.write_toggle = s.read_buffer = s.temp_address = s.fine_x = 0
    s.nmi_at = s.frame_irq_at = s.dmc_irq_at = NEVER
    s.channels_enabled = s.dmc_remaining = 0
    s.lengths[:] = 0
    apu.restart_sequence(s, cart, s.five_step << 7)
    s.jammed = 0
    s.irq_masked = 1
    s.sp = s.sp - 3 & 0xFF
    s.pc = bus.peek(s, cart, RESET_VECTOR) | bus.peek(s, cart, RESET_VECTOR + 1) << 8
    s.cycle += RESET_CYCLES


def derive(s: Machine, cart: Cart) -> None:
    """Work out the fields that a stored state leaves out."""
    s.prg_offsets[:4] = MAX_PRG - BANK * np.arange(4)  # Below $8000, `sprint` finds a bank of LIVE.
    dot, logged = s.dot, s.logged
    s.dot = dot_now(s, cart)  # Mapping a bank would catch the PPU up, and note a change.
    mappers.map_banks(s, cart)
    s.dot, s.logged = dot, logged
    s.hit_dot = s.overflow_dot = s.dma_page = -1
    if not cart.prg_ram:  # The open bus holds the high byte of the address.
        s.wram[:] = np.arange(bus.WRAM, bus.PRG) >> 8
