"""The mappers: what a write to ROM does, and which banks their registers select."""

from ramcade.consoles.nes.core import mmc3, ppu, vram
from ramcade.consoles.nes.core.cartridge import (
    AXROM,
    CNROM,
    COLOR_DREAMS,
    GXROM,
    MMC1,
    MMC2,
    MMC3,
    NROM,
    PRG_RAM,
    UXROM,
)
from ramcade.consoles.nes.core.state import BANK, PRG, Cart, Machine
from ramcade.consoles.nes.core.timing import dot_now
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once

MMC1_EMPTY = 0x10
"""The shift register before its first bit."""
MMC1_FIX_LAST = 0x0C
"""The control bits that fix the last PRG bank at $C000."""


@inline
def wrap(bank: int, banks: int) -> int:
    """Return a bank number modulo `banks`, since a small ROM is mirrored. Negative numbers count from the end."""
    return bank % banks if banks & (banks - 1) else bank & (banks - 1)  # Division is slow.


@compile_once
def map_prg(nes: Machine, cart: Cart, slot: int, size: int, bank: int) -> None:
    """Map a PRG bank of `size` times 8 KiB, starting `slot` times 8 KiB above $8000."""
    for i in range(size):
        window = (4 + slot + i) & 7
        mapped = wrap(bank * size + i, cart.prg_banks)
        nes.prg_offsets[window] = (mapped - window) * BANK
        nes.location_offsets[window] = mapped * PRG if cart.switches_prg else 0


@compile_once
def map_chr(nes: Machine, cart: Cart, slot: int, size: int, bank: int) -> None:
    """Map a CHR bank of `size` KiB, starting at `slot` KiB."""
    for i in range(size):
        page = wrap(bank * size + i, cart.chr_banks or 8)
        if nes.chr_pages[(slot + i) & 7] != page:
            ppu.catch_up(nes, cart)
            vram.invalidate(nes)
            nes.chr_pages[(slot + i) & 7] = page


@compile_once
def set_mirroring(nes: Machine, cart: Cart, mirroring: int) -> None:
    """Set the nametable mirroring, unless the board has four screens."""
    if nes.mirroring != mirroring and nes.mirroring != vram.FOUR_SCREEN:
        ppu.catch_up(nes, cart)
        vram.invalidate(nes)
        nes.mirroring = mirroring


@inline
def map_mmc1(nes: Machine, cart: Cart) -> None:
    """Map the banks that MMC1's registers select."""
    low_chr = i64(nes.bank_registers[0])
    high_chr = i64(nes.bank_registers[1])
    half = low_chr & 0x10 if cart.prg_banks > 32 else 0  # SUROM picks a half of its 512 KiB with a CHR line.
    bank = (i64(nes.bank_registers[2]) & 15) | half
    if not nes.bank_select & 8:
        map_prg(nes, cart, 0, 4, bank >> 1)
    elif nes.bank_select & 4:
        map_prg(nes, cart, 0, 2, bank)
        map_prg(nes, cart, 2, 2, half | 15 if cart.prg_banks >= 32 else -1)
    else:
        map_prg(nes, cart, 0, 2, half)
        map_prg(nes, cart, 2, 2, bank)
    if nes.bank_select & 0x10:
        map_chr(nes, cart, 0, 4, low_chr)
        map_chr(nes, cart, 4, 4, high_chr)
    else:
        map_chr(nes, cart, 0, 8, low_chr >> 1)


@inline
def map_mmc3(nes: Machine, cart: Cart, register: int) -> None:
    """Map the bank that one of MMC3's registers, R0-R7, selects."""
    bank = i64(nes.bank_registers[register & 7])
    prg_swap = (nes.bank_select >> 5) & 2
    chr_swap = (nes.bank_select >> 5) & 4
    if register < 2:
        map_chr(nes, cart, (2 * register) ^ chr_swap, 2, bank >> 1)
    elif register < 6:
        map_chr(nes, cart, (register + 2) ^ chr_swap, 1, bank)
    elif register == 6:
        map_prg(nes, cart, prg_swap, 1, bank)
        map_prg(nes, cart, prg_swap ^ 2, 1, -2)
    else:
        map_prg(nes, cart, 1, 1, bank)
        map_prg(nes, cart, 3, 1, -1)


@compile_once
def map_banks(nes: Machine, cart: Cart) -> None:
    """Map every PRG and CHR bank from the mapper's registers."""
    latch = i64(nes.bank_registers[0])
    if cart.mapper == MMC1:
        map_mmc1(nes, cart)
    elif cart.mapper == MMC3:
        for register in range(8):
            map_mmc3(nes, cart, register)
    elif cart.mapper == MMC2:
        map_prg(nes, cart, 0, 1, latch & 15)
        map_prg(nes, cart, 1, 3, -1)
        for i in range(4):  # `vram.chr_index` chooses among these by the latches.
            map_chr(nes, cart, i, 1, (i64(nes.bank_registers[1 + i]) & 31) * 4)
    elif cart.mapper == UXROM:
        map_prg(nes, cart, 0, 2, latch)
        map_prg(nes, cart, 2, 2, -1)
        map_chr(nes, cart, 0, 8, 0)
    else:
        prg_bank = chr_bank = 0
        if cart.mapper == CNROM:
            chr_bank = latch
        elif cart.mapper == AXROM:
            prg_bank = latch & 15
        elif cart.mapper == COLOR_DREAMS:
            prg_bank = latch & 3
            chr_bank = latch >> 4
        elif cart.mapper == GXROM:
            prg_bank = latch >> 4
            chr_bank = latch & 15
        map_prg(nes, cart, 0, 4, prg_bank)
        map_chr(nes, cart, 0, 8, chr_bank)


@inline
def wram_bank(nes: Machine, cart: Cart) -> int:
    """Return the bank of cartridge RAM at $6000. SOROM (16 KiB) and SXROM (32 KiB) select it with MMC1's CHR lines."""
    if cart.prg_ram <= PRG_RAM:
        return 0
    lines = i64(nes.bank_registers[0])
    return (lines >> 3) & 1 if cart.prg_ram == 2 * PRG_RAM else (lines >> 2) & 3


@inline
def write_mmc1(nes: Machine, cart: Cart, address: int, value: int) -> None:
    """Shift one bit into MMC1's serial port. The fifth write stores the register that its address selects."""
    shifted = (nes.mmc1_shift >> 1) | ((value & 1) << 4)
    if value & 0x80:
        nes.bank_select |= MMC1_FIX_LAST
    elif not nes.mmc1_shift & 1:
        nes.mmc1_shift = shifted
        return
    elif address < 0xA000:
        nes.bank_select = shifted
        set_mirroring(nes, cart, shifted & 3)
    else:
        old_bank = wram_bank(nes, cart)
        nes.bank_registers[((address >> 13) - 5) & 3] = shifted
        new_bank = wram_bank(nes, cart)
        if new_bank != old_bank:
            for i in range(PRG_RAM):
                nes.wram_banks[old_bank, i] = nes.wram[i]
                nes.wram[i] = nes.wram_banks[new_bank, i]
    nes.mmc1_shift = MMC1_EMPTY
    map_banks(nes, cart)


@inline
def write_mmc3(nes: Machine, cart: Cart, address: int, value: int) -> None:
    """Write one of MMC3's registers, which the address's range and parity select."""
    register = address & 0xE001
    if register == 0x8000:
        swapped = (nes.bank_select ^ value) & 0xC0
        nes.bank_select = value
        if swapped:
            map_banks(nes, cart)
    elif register == 0x8001:
        nes.bank_registers[nes.bank_select & 7] = value
        map_mmc3(nes, cart, nes.bank_select & 7)
    elif register == 0xA000:
        set_mirroring(nes, cart, vram.VERTICAL + (value & 1))
    elif register >= 0xC000:
        if not mmc3.is_up_to_date(nes, dot_now(nes, cart)):
            ppu.catch_up(nes, cart)
        if register == 0xC000:
            nes.irq_latch = value
        elif register == 0xC001:
            nes.irq_reload = 1
        else:
            nes.irq_enabled = register & 1
            if not nes.irq_enabled:
                nes.mapper_irq_at = NEVER
        if nes.irq_enabled:
            ppu.schedule(nes, cart)


@compile_once
def write(nes: Machine, cart: Cart, address: int, value: int) -> None:
    """Handle a CPU write to $8000-$FFFF."""
    if cart.mapper == MMC1:
        write_mmc1(nes, cart, address, value)
    elif cart.mapper == MMC3:
        write_mmc3(nes, cart, address, value)
    elif cart.mapper == MMC2:
        if address >= 0xF000:
            set_mirroring(nes, cart, vram.VERTICAL + (value & 1))
        elif address >= 0xA000:
            nes.bank_registers[((address >> 12) - 10) & 7] = value
            map_banks(nes, cart)
    elif cart.mapper != NROM:
        nes.bank_registers[0] = value
        map_banks(nes, cart)
        if cart.mapper == AXROM:
            set_mirroring(nes, cart, (value >> 4) & 1)
