"""The cartridge boards: what a write to ROM does, and which banks their registers select."""

from ramcade.consoles.nes import ppu, video
from ramcade.consoles.nes.compiler import outline
from ramcade.consoles.nes.records import BANK, NEVER, Cart, Machine
from ramcade.consoles.nes.rom import AXROM, CNROM, COLOR_DREAMS, GXROM, MMC1, MMC2, MMC3, NROM, UXROM
from ramcade.jit import inline, wide

MMC1_EMPTY = 0x10
MMC1_FIX_LAST = 0x0C


@inline
def wrap(bank: int, banks: int) -> int:
    """A ROM smaller than the board allows repeats. Negative banks count from its end."""
    return bank % banks if banks & banks - 1 else bank & banks - 1  # Division is slow.


@outline
def map_prg(s: Machine, cart: Cart, slot: int, size: int, bank: int) -> None:
    """Show a bank of `size` times 8 KiB, starting `slot` times 8 KiB above $8000."""
    for i in range(size):
        window = 4 + slot + i & 7
        s.prg_offsets[window] = (wrap(bank * size + i, cart.prg_banks) - window) * BANK


@outline
def map_chr(s: Machine, cart: Cart, slot: int, size: int, bank: int) -> None:
    """Show a bank of `size` KiB, starting at `slot` KiB."""
    for i in range(size):
        page = wrap(bank * size + i, cart.chr_banks or 8)
        if s.chr_pages[slot + i & 7] != page:
            ppu.catch_up(s, cart)
            video.changed(s)
            s.chr_pages[slot + i & 7] = page


@outline
def mirror(s: Machine, cart: Cart, mirroring: int) -> None:
    if s.mirroring != mirroring and s.mirroring != video.FOUR_SCREEN:
        ppu.catch_up(s, cart)
        video.changed(s)
        s.mirroring = mirroring


@inline
def map_mmc1(s: Machine, cart: Cart) -> None:
    low_chr, high_chr = wide(s.bank_registers[0]), wide(s.bank_registers[1])
    half = low_chr & 0x10 if cart.prg_banks > 32 else 0  # SUROM picks a half of its 512 KiB with a CHR line.
    bank = wide(s.bank_registers[2]) & 15 | half
    if not s.bank_select & 8:
        map_prg(s, cart, 0, 4, bank >> 1)
    elif s.bank_select & 4:
        map_prg(s, cart, 0, 2, bank)
        map_prg(s, cart, 2, 2, half | 15 if cart.prg_banks >= 32 else -1)
    else:
        map_prg(s, cart, 0, 2, half)
        map_prg(s, cart, 2, 2, bank)
    if s.bank_select & 0x10:
        map_chr(s, cart, 0, 4, low_chr)
        map_chr(s, cart, 4, 4, high_chr)
    else:
        map_chr(s, cart, 0, 8, low_chr >> 1)


@inline
def map_mmc3(s: Machine, cart: Cart, register: int) -> None:
    bank = wide(s.bank_registers[register & 7])
    prg_swap = s.bank_select >> 5 & 2
    chr_swap = s.bank_select >> 5 & 4
    if register < 2:
        map_chr(s, cart, 2 * register ^ chr_swap, 2, bank >> 1)
    elif register < 6:
        map_chr(s, cart, register + 2 ^ chr_swap, 1, bank)
    elif register == 6:
        map_prg(s, cart, prg_swap, 1, bank)
        map_prg(s, cart, prg_swap ^ 2, 1, -2)
    else:
        map_prg(s, cart, 1, 1, bank)
        map_prg(s, cart, 3, 1, -1)


@outline
def map_banks(s: Machine, cart: Cart) -> None:
    latch = wide(s.bank_registers[0])
    if cart.mapper == MMC1:
        map_mmc1(s, cart)
    elif cart.mapper == MMC3:
        for register in range(8):
            map_mmc3(s, cart, register)
    elif cart.mapper == MMC2:
        map_prg(s, cart, 0, 1, latch & 15)
        map_prg(s, cart, 1, 3, -1)
        for i in range(4):  # `video.chr_index` chooses among these by the latches.
            map_chr(s, cart, i, 1, (wide(s.bank_registers[1 + i]) & 31) * 4)
    elif cart.mapper == UXROM:
        map_prg(s, cart, 0, 2, latch)
        map_prg(s, cart, 2, 2, -1)
        map_chr(s, cart, 0, 8, 0)
    else:
        prg_bank = chr_bank = 0
        if cart.mapper == CNROM:
            chr_bank = latch
        elif cart.mapper == AXROM:
            prg_bank = latch & 15
        elif cart.mapper == COLOR_DREAMS:
            prg_bank, chr_bank = latch & 3, latch >> 4
        elif cart.mapper == GXROM:
            prg_bank, chr_bank = latch >> 4, latch & 15
        map_prg(s, cart, 0, 4, prg_bank)
        map_chr(s, cart, 0, 8, chr_bank)


@inline
def write_mmc1(s: Machine, cart: Cart, address: int, value: int) -> None:
    shifted = s.mmc1_shift >> 1 | (value & 1) << 4
    if value & 0x80:
        s.bank_select |= MMC1_FIX_LAST
    elif not s.mmc1_shift & 1:
        s.mmc1_shift = shifted
        return
    elif address < 0xA000:
        s.bank_select = shifted
        mirror(s, cart, shifted & 3)
    else:
        s.bank_registers[(address >> 13) - 5 & 3] = shifted
    s.mmc1_shift = MMC1_EMPTY
    map_banks(s, cart)


@inline
def write_mmc3(s: Machine, cart: Cart, address: int, value: int) -> None:
    register = address & 0xE001
    if register == 0x8000:
        swapped = (s.bank_select ^ value) & 0xC0
        s.bank_select = value
        if swapped:
            map_banks(s, cart)
    elif register == 0x8001:
        s.bank_registers[s.bank_select & 7] = value
        map_mmc3(s, cart, s.bank_select & 7)
    elif register == 0xA000:
        mirror(s, cart, video.VERTICAL + (value & 1))
    elif register >= 0xC000:
        ppu.catch_up(s, cart)
        if register == 0xC000:
            s.irq_latch = value
        elif register == 0xC001:
            s.irq_reload = 1
        else:
            s.irq_enabled = register & 1
            if not s.irq_enabled:
                s.mapper_irq_at = NEVER
        ppu.schedule(s, cart)


@outline
def write(s: Machine, cart: Cart, address: int, value: int) -> None:
    if cart.mapper == MMC1:
        write_mmc1(s, cart, address, value)
    elif cart.mapper == MMC3:
        write_mmc3(s, cart, address, value)
    elif cart.mapper == MMC2:
        if address >= 0xF000:
            mirror(s, cart, video.VERTICAL + (value & 1))
        elif address >= 0xA000:
            s.bank_registers[(address >> 12) - 10 & 7] = value
            map_banks(s, cart)
    elif cart.mapper != NROM:
        s.bank_registers[0] = value
        map_banks(s, cart)
        if cart.mapper == AXROM:
            mirror(s, cart, value >> 4 & 1)
