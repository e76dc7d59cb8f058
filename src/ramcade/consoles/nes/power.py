"""Loading a cartridge, power-on and reset. These run as plain Python."""

import math
from typing import Any

import numpy as np

from ramcade.consoles.nes.core import apu, asic_mappers, bus, cpu, latch_mappers, mappers, vram
from ramcade.consoles.nes.core.cartridge import (
    ACTION_53,
    AXROM,
    CHR_RAM,
    CNROM,
    JALECO_JF05,
    MMC1,
    MMC3,
    NAMCO_108,
    NROM,
    PRG_RAM,
    PROTECTED_CNROM,
    SUNSOFT_1,
    UXROM,
)
from ramcade.consoles.nes.core.interpreter import RESET_VECTOR
from ramcade.consoles.nes.core.scheduler import run_frames
from ramcade.consoles.nes.core.state import BANK, CART, MACHINE, MACHINE_OFFSETS, PRG, Array, Cart, Machine
from ramcade.consoles.nes.core.timing import LINE, dot_now
from ramcade.consoles.nes.ines import Rom
from ramcade.jit import NEVER, prepare

MIRRORINGS = {
    "horizontal": vram.HORIZONTAL,
    "vertical": vram.VERTICAL,
    "four-screen": vram.FOUR_SCREEN,
    "one-screen": vram.ONE_SCREEN_LOW,
}
TRAINER_START = 0x1000
RESET_CYCLES = 7
POWER_ON_DOT = 37
"""The PPU's dot when the CPU starts. Consoles vary; this is where Nestopia starts. It decides whether a
game's first waits for vblank lose the race with the flag, and so on which frame the game boots."""


def prepare_core(arguments: tuple[Any, ...]) -> None:
    """Load `run_frames` from the cache, or compile it for these arguments and say so."""
    prepare(run_frames, arguments, "the NES core (about 15 seconds)")


def _whole_banks(data: bytes, size: int) -> Array:
    """Return ROM data repeated up to a whole number of banks of `size` bytes."""
    return np.resize(np.frombuffer(data, np.uint8), math.ceil(len(data) / size) * size)


def load_cartridge(rom: Rom, pal: bool, skip_idle: bool) -> Array:
    """Return an array of one `Cart`, with the ROM's data and nothing translated."""
    rom.check_prg_ram()
    carts = np.zeros(1, CART)
    cart: Cart = carts[0]
    prg = _whole_banks(rom.prg, BANK)
    chr_ = _whole_banks(rom.chr, 0x400)
    if rom.mapper == PROTECTED_CNROM:  # The open bus, for when CHR is switched off.
        chr_ = np.concatenate([np.resize(chr_, CHR_RAM), np.full(CHR_RAM, 0xFF, np.uint8)])
    cart.mapper = rom.mapper
    cart.submapper = rom.submapper
    low_registers = latch_mappers.LOW_REGISTERS.get(rom.mapper, range(0))
    cart.low_registers_start, cart.low_registers_end = low_registers.start, low_registers.stop
    cart.chr_ram = rom.chr_ram
    cart.pal = pal
    cart.skip_idle = skip_idle
    cart.prg_ram = rom.prg_ram
    # Submapper 1 says that a board has no bus conflicts and 2 that it has. Some CNROM games rely on them.
    submapper = rom.submapper or (2 if rom.mapper == CNROM else 1)
    cart.bus_conflicts = rom.mapper in (UXROM, CNROM, AXROM) and submapper == 2
    cart.prg_banks = len(prg) // BANK
    cart.switches_prg = rom.mapper not in (NROM, CNROM, PROTECTED_CNROM, JALECO_JF05, SUNSOFT_1)
    cart.chr_banks = len(chr_) // 0x400
    cart.prg[: len(prg)] = prg
    cart.chr[: len(chr_)] = chr_
    return carts


def machine_size(rom: Rom) -> int:
    """Return how many of a `Machine`'s bytes a board uses. The next machine of a batch begins there."""
    return MACHINE.itemsize if rom.prg_ram > PRG_RAM else MACHINE_OFFSETS["chr_ram"] + rom.chr_ram


def power_on(rom: Rom, cart: Cart) -> Array:
    """Return an array of one `Machine`, about to run its first instruction."""
    machines = np.zeros(1, MACHINE)
    nes: Machine = machines[0]
    nes.wram[TRAINER_START : TRAINER_START + len(rom.trainer)] = np.frombuffer(rom.trainer, np.uint8)
    nes.mirroring = MIRRORINGS[rom.mirroring]
    nes.mapper_irq_at = NEVER
    nes.mmc1_shift = mappers.MMC1_EMPTY
    if rom.mapper == MMC1:
        nes.bank_select = mappers.MMC1_FIX_LAST
    elif rom.mapper in (MMC3, NAMCO_108):
        nes.bank_registers[:] = (0, 2, 4, 5, 6, 7, 0, 1)
    elif rom.mapper == AXROM:
        nes.mirroring = vram.ONE_SCREEN_LOW
    elif rom.mapper == ACTION_53:
        nes.bank_registers[[latch_mappers.INNER_BANK, latch_mappers.OUTER_BANK]] = 0xFF
    elif rom.mapper in asic_mappers.ASICS:
        nes.prg_registers[:] = (0, 1, asic_mappers.SECOND_LAST)
    cpu.set_status(nes, 0)
    nes.cycle = nes.odd_frame = 1
    nes.dot = LINE + POWER_ON_DOT
    nes.frame_start = dot_now(nes, cart) - nes.dot
    compute_derived_fields(nes, cart)
    press_reset(nes, cart)
    return machines


def press_reset(nes: Machine, cart: Cart) -> None:
    """Reset the CPU, PPU and APU as the reset button does. RAM and the mapper keep their contents."""
    nes.ppu_control = nes.ppu_mask = nes.write_toggle = nes.read_buffer = nes.temp_address = nes.fine_x = 0
    nes.nmi_at = nes.frame_irq_at = nes.dmc_irq_at = NEVER
    nes.channels_enabled = nes.dmc_remaining = 0
    nes.lengths[:] = 0
    apu.restart_sequence(nes, cart, nes.five_step << 7)
    nes.jammed = 0
    nes.irq_masked = 1
    nes.sp = (nes.sp - 3) & 0xFF
    nes.pc = bus.peek(nes, cart, RESET_VECTOR) | (bus.peek(nes, cart, RESET_VECTOR + 1) << 8)
    nes.cycle += RESET_CYCLES


def compute_derived_fields(nes: Machine, cart: Cart) -> None:
    """Compute the fields that a save state leaves out."""
    dot = nes.dot
    logged = nes.logged
    nes.dot = dot_now(nes, cart)  # Mapping a bank would otherwise make the PPU catch up.
    mappers.map_banks(nes, cart)
    nes.dot = dot
    nes.logged = logged
    nes.hit_dot = nes.overflow_dot = nes.dma_page = -1
    if not cart.prg_ram:  # The open bus holds the high byte of the address.
        nes.wram[:] = np.arange(bus.WRAM, PRG) >> 8
