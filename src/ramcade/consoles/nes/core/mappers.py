"""Nintendo's mappers, and the choice among all mappers: what a write to one does, and which banks it selects."""

from ramcade.consoles.nes.core import asic_mappers, latch_mappers, mmc3, ppu, vram
from ramcade.consoles.nes.core.banks import map_chr, map_prg, set_mirroring
from ramcade.consoles.nes.core.cartridge import MMC1, MMC2, MMC3, NAMCO_108, PRG_RAM
from ramcade.consoles.nes.core.state import Cart, Machine
from ramcade.consoles.nes.core.timing import dot_now
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once

MMC1_EMPTY = 0x10
"""The shift register before its first bit."""
MMC1_FIX_LAST = 0x0C
"""The control bits that fix the last PRG bank at $C000."""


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
    if cart.mapper == MMC1:
        map_mmc1(nes, cart)
    elif cart.mapper in (MMC3, NAMCO_108):
        for register in range(8):
            map_mmc3(nes, cart, register)
    elif cart.mapper == MMC2:
        map_prg(nes, cart, 0, 1, i64(nes.bank_registers[0]) & 15)
        map_prg(nes, cart, 1, 3, -1)
        for i in range(4):  # `vram.chr_index` chooses among these by the latches.
            map_chr(nes, cart, i, 1, (i64(nes.bank_registers[1 + i]) & 31) * 4)
    elif asic_mappers.is_asic(cart):
        asic_mappers.map_banks(nes, cart)
    else:
        latch_mappers.map_banks(nes, cart)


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
    """Handle a CPU write to $8000-$FFFF, or to a register that the board has below that."""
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
    elif cart.mapper == NAMCO_108:  # MMC3's forerunner has only its bank registers, and no modes.
        if address < 0xA000:
            write_mmc3(nes, cart, address, value & (0x3F if address & 1 else 7))
    elif asic_mappers.is_asic(cart):
        asic_mappers.write(nes, cart, address, value)
    else:
        latch_mappers.write(nes, cart, address, value)
