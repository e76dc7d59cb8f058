"""DMA to OAM, and the Color's to VRAM: all at once, or 16 bytes in each hblank.

An OAM DMA copies its bytes at once. OAM is then locked for the time that the transfer would take.
"""

from ramcade.consoles.gameboy.core import lcd, ppu
from ramcade.consoles.gameboy.core.state import OAM, OAM_SIZE, UNMAPPED, VRAM_BANK, Cart, Machine
from ramcade.jit import NEVER, i64, inline, u64
from ramcade.llvm import compile_once

OAM_DMA = 0xFF46
HDMA1, HDMA2, HDMA3, HDMA4, HDMA5 = range(0xFF51, 0xFF56)
OAM_DMA_DELAY = 2
IN_HBLANKS = 0x80
BLOCK = 16
BLOCK_DOTS = 32


@inline
def source_byte(gb: Machine, cart: Cart, address: int) -> int:
    """Return what a DMA reads at an address. From E000 up, it reads work RAM."""
    if address >= 0xE000:
        address -= 0x2000
    offset = i64(gb.read_offsets[address >> 12])
    if address < ppu.VRAM_START:
        return i64(cart.rom[u64(offset + address)])
    if address < ppu.VRAM_START + VRAM_BANK:
        return i64(gb.memory[ppu.vram_index(gb, address)])
    return 0xFF if offset == UNMAPPED else i64(gb.memory[u64(offset + address)])


@compile_once
def start_oam_dma(gb: Machine, cart: Cart, page: int) -> None:
    gb.memory[lcd.DMA] = page
    if not ppu.oam_dma_is_running(gb):
        gb.oam_dma_begins_at = gb.cycle + OAM_DMA_DELAY
    gb.oam_dma_ends_at = gb.cycle + OAM_DMA_DELAY + OAM_SIZE
    dot = ppu.catch_up(gb, cart)
    ppu.before_timing_changes(gb, dot)
    if gb.in_vblank and 0xC0 <= page < 0xE0:  # As nearly always.
        first = i64(gb.read_offsets[page >> 4]) + (page << 8)
        for i in range(OAM_SIZE):
            gb.memory[u64(OAM + i)] = gb.memory[u64(first + i)]
    else:
        for i in range(OAM_SIZE):
            ppu.store(gb, OAM + i, source_byte(gb, cart, (page << 8) + i), dot)
    ppu.after_timing_changes(gb, cart, dot)


@compile_once
def copy_blocks(gb: Machine, cart: Cart, count: int) -> None:
    """Copy blocks to VRAM, while the CPU waits."""
    dot = ppu.catch_up(gb, cart)
    for _ in range(count):
        first = ppu.vram_index(gb, ppu.VRAM_START + (gb.hdma_destination & 0x1FF0))
        for i in range(BLOCK):
            ppu.store(gb, first + i, source_byte(gb, cart, (gb.hdma_source & 0xFFF0) + i), dot)
        gb.hdma_source = (gb.hdma_source + BLOCK) & 0xFFFF
        gb.hdma_destination = (gb.hdma_destination + BLOCK) & 0xFFFF
    gb.hdma_blocks = max(gb.hdma_blocks - count, 0)
    if not gb.hdma_blocks:
        gb.hdma_active = 0
    gb.cycle += 1 + ((count * BLOCK_DOTS) >> lcd.dot_shift(gb))


@compile_once
def schedule_hdma(gb: Machine, cart: Cart) -> None:
    """Set `hdma_at` to the next hblank, if a transfer is waiting for one."""
    gb.hdma_at = NEVER
    if gb.hdma_active and lcd.is_on(gb):
        hblank = lcd.next_hblank(gb, ppu.catch_up(gb, cart), i64(0))
        gb.hdma_at = lcd.cycle_of(gb, hblank if hblank < lcd.FRAME else lcd.FRAME + lcd.hblank_x(gb, i64(0)))


@compile_once
def run_hdma(gb: Machine, cart: Cart) -> None:
    """Copy a block if this is an hblank, and wait for the next. The hblanks that pass during a halt are missed."""
    dot = ppu.catch_up(gb, cart)
    is_hblank = not gb.in_vblank and lcd.line_and_x(dot)[1] >= lcd.DRAWING and not ppu.is_locked(gb, dot, lcd.DRAWING)
    if gb.hdma_active and (is_hblank or not lcd.is_on(gb)):
        copy_blocks(gb, cart, i64(1))
    schedule_hdma(gb, cart)


@inline
def read_hdma_status(gb: Machine) -> int:
    return ((gb.hdma_blocks - 1) & 0x7F) | (0 if gb.hdma_active else IN_HBLANKS)


@inline
def write_hdma(gb: Machine, cart: Cart, address: int, value: int) -> None:
    if address == HDMA1:
        gb.hdma_source = (value << 8) | (gb.hdma_source & 0xFF)
    elif address == HDMA2:
        gb.hdma_source = (gb.hdma_source & 0xFF00) | (value & 0xF0)
    elif address == HDMA3:
        gb.hdma_destination = (value << 8) | (gb.hdma_destination & 0xFF)
    elif address == HDMA4:
        gb.hdma_destination = (gb.hdma_destination & 0xFF00) | (value & 0xF0)
    else:
        gb.hdma_blocks = (value & 0x7F) + 1
        if value & IN_HBLANKS:
            gb.hdma_active = 1
            run_hdma(gb, cart)
        elif gb.hdma_active:  # This cancels it.
            gb.hdma_active = 0
            gb.hdma_at = NEVER
        else:
            copy_blocks(gb, cart, gb.hdma_blocks)
