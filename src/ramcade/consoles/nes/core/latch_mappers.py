"""Mappers that are a latch, whose bits drive the ROMs' upper address lines, and Action 53, which imitates several."""

from ramcade.consoles.nes.core import vram
from ramcade.consoles.nes.core.banks import map_chr, map_prg, set_mirroring
from ramcade.consoles.nes.core.cartridge import (
    ACTION_53,
    AXROM,
    CNROM,
    COLOR_DREAMS,
    FLASH_SUBMAPPER,
    GXROM,
    JALECO_JF05,
    JALECO_JF11,
    NINA_MULTICART,
    NROM,
    PROTECTED_CNROM,
    SUNSOFT_1,
    UNROM_512,
    UXROM,
)
from ramcade.consoles.nes.core.state import PRG, Cart, Machine
from ramcade.jit import i64, inline
from ramcade.llvm import compile_once

LOW_REGISTERS = {
    ACTION_53: range(0x5000, 0x6000),
    NINA_MULTICART: range(0x4100, 0x6000),
    **dict.fromkeys((JALECO_JF05, JALECO_JF11, SUNSOFT_1), range(0x6000, PRG)),
}
"""The addresses of the boards whose latch, or whose register select, is below ROM."""
CHR_BANK, INNER_BANK, MODE, OUTER_BANK = range(4)
"""Action 53's registers."""


@inline
def is_chr_enabled(cart: Cart, latch: int) -> bool:
    """Return whether a copy-protected CNROM shows its graphics. The game checks that another value hides them."""
    if cart.submapper >= 4:
        return (latch & 3) == cart.submapper - 4
    return (latch & 15) != 0 and latch != 0x13  # An old header does not give the value. This fits most games.


@inline
def action_53_bank(nes: Machine, half: int) -> int:
    """Return the 16 KiB bank at $8000, if `half` is 0, or at $C000. The outer bank picks a game."""
    mode, inner = i64(nes.bank_registers[MODE]), i64(nes.bank_registers[INNER_BANK]) & 15
    outer = (i64(nes.bank_registers[OUTER_BANK]) << 1) | half
    layout = (mode >> 2) & 3
    if layout == 2 + half:  # This half is fixed.
        return outer
    inner_mask = (2 << ((mode >> 4) & 3)) - 1
    return (outer & ~inner_mask) | ((inner if layout >= 2 else (inner << 1) | half) & inner_mask)


@compile_once
def map_banks(nes: Machine, cart: Cart) -> None:
    """Map the banks that the latch selects."""
    latch, mapper = i64(nes.bank_registers[0]), cart.mapper
    prg_bank = chr_bank = 0
    if mapper == CNROM:
        chr_bank = latch
    elif mapper == AXROM:
        prg_bank = latch & 15
    elif mapper == COLOR_DREAMS:
        prg_bank, chr_bank = latch & 3, latch >> 4
    elif mapper in (GXROM, JALECO_JF11):
        prg_bank, chr_bank = latch >> 4, latch & 15
    elif mapper == JALECO_JF05:
        chr_bank = ((latch & 1) << 1) | ((latch >> 1) & 1)
    elif mapper == NINA_MULTICART:
        prg_bank, chr_bank = (latch >> 3) & 7, ((latch >> 3) & 8) | (latch & 7)
    elif mapper == PROTECTED_CNROM:  # `power.load_cartridge` adds a last bank that stands for the open bus.
        chr_bank = 0 if is_chr_enabled(cart, latch) else -1
    elif mapper == UNROM_512:
        chr_bank = (latch >> 5) & 3
    elif mapper == ACTION_53:
        chr_bank = latch & 3

    if mapper in (UXROM, UNROM_512):
        map_prg(nes, cart, 0, 2, latch if mapper == UXROM else latch & 31)
        map_prg(nes, cart, 2, 2, -1)
    elif mapper == ACTION_53:
        for half in range(2):
            map_prg(nes, cart, 2 * half, 2, action_53_bank(nes, half))
    else:
        map_prg(nes, cart, 0, 4, prg_bank)
    if mapper == SUNSOFT_1:
        map_chr(nes, cart, 0, 4, latch & 7)
        map_chr(nes, cart, 4, 4, 4 | ((latch >> 4) & 3))
    else:
        map_chr(nes, cart, 0, 8, chr_bank)


@inline
def mirroring(nes: Machine, cart: Cart) -> int:
    """Return the mirroring that the latch selects or, on a board where that is soldered, the one that it has."""
    latch = i64(nes.bank_registers[0])
    if cart.mapper == AXROM:
        return (latch >> 4) & 1
    if cart.mapper == NINA_MULTICART:
        return vram.VERTICAL if latch & 0x80 else vram.HORIZONTAL
    if cart.mapper == UNROM_512 and nes.mirroring <= vram.ONE_SCREEN_HIGH:
        return latch >> 7
    if cart.mapper == ACTION_53:
        return i64(nes.bank_registers[MODE]) & 3
    return nes.mirroring


@inline
def is_latch(cart: Cart, address: int) -> bool:
    """Return whether a write to an address sets the latch."""
    if cart.mapper == NINA_MULTICART:
        return (address & 0x8100) == 0x100
    if cart.mapper == UNROM_512 and cart.submapper == FLASH_SUBMAPPER:
        return address >= 0xC000
    return address < PRG if cart.low_registers_end else cart.mapper != NROM


@inline
def write_action_53(nes: Machine, address: int, value: int) -> None:
    """Select one of the four registers, or write it. With one screen, a game's own banks also pick the screen."""
    if address < PRG:
        nes.bank_select = ((value >> 6) & 2) | (value & 1)
        return
    nes.bank_registers[nes.bank_select & 3] = value
    mode = i64(nes.bank_registers[MODE])
    if nes.bank_select <= INNER_BANK and not mode & 2:
        nes.bank_registers[MODE] = (mode & ~1) | ((value >> 4) & 1)


@inline
def write(nes: Machine, cart: Cart, address: int, value: int) -> None:
    if cart.mapper == ACTION_53:
        write_action_53(nes, address, value)
    elif is_latch(cart, address):
        nes.bank_registers[0] = value
    else:
        return
    map_banks(nes, cart)
    set_mirroring(nes, cart, mirroring(nes, cart))
