"""Bank switching and nametable mirroring, which every mapper does through these functions."""

from ramcade.consoles.nes.core import ppu, vram
from ramcade.consoles.nes.core.state import BANK, PRG, Cart, Machine
from ramcade.jit import inline
from ramcade.llvm import compile_once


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
        page = wrap(bank * size + i, cart.chr_banks or cart.chr_ram >> 10)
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
