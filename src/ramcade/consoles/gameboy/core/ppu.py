"""The PPU as the CPU sees it: its registers, its memories and when they are locked, and its interrupts.

Nothing is drawn here. While the lines are being shown, each change to what they show is logged with its old value, so
that `render` can draw the frame afterwards, if anyone asks for it.
"""

from ramcade.consoles.gameboy.core import lcd
from ramcade.consoles.gameboy.core.lcd import DRAWING, FRAME, HEIGHT, LINE, OAM_SCAN, VBLANK, register
from ramcade.consoles.gameboy.core.state import (
    BACKGROUND_PALETTES,
    LCD_REGISTERS,
    LOG_SIZE,
    OAM,
    OBJECT_PALETTES,
    STAT_INTERRUPT,
    UNMAPPED,
    VBLANK_INTERRUPT,
    VRAM,
    VRAM_BANK,
    Cart,
    Machine,
)
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once

VRAM_START, OAM_START, FIRST_REGISTER, END_OF_REGISTERS = 0x8000, 0xFE00, 0xFF40, 0xFF4C
BCPS, BCPD, OCPS, OCPD = range(0xFF68, 0xFF6C)
AUTO_INCREMENT = 0x80
MIDDLE_OF_LINE = 172
"""A line is drawn as a whole, with the changes that were made before this x."""


@inline
def vram_index(gb: Machine, address: int) -> int:
    return VRAM + gb.vram_bank * VRAM_BANK + address - VRAM_START


@inline
def map_vram(gb: Machine) -> None:
    """Map VRAM as plain memory while no line is being shown, since it is then neither locked nor logged."""
    offset = vram_index(gb, 0) if gb.in_vblank else UNMAPPED
    for page in range(0x8, 0xA):
        gb.read_offsets[page] = gb.write_offsets[page] = offset


@compile_once
def begin_phase(gb: Machine, dot: int) -> None:
    """Set up the part of the frame that a dot is in: the lines that are shown, or vblank. An LCD that is off has only
    the latter."""
    gb.in_vblank = i64(dot >= VBLANK or not lcd.is_on(gb))
    gb.phase_ends_at = lcd.cycle_of(gb, FRAME if gb.in_vblank else VBLANK) if lcd.is_on(gb) else NEVER
    gb.timed_line = -1
    gb.timed_hblank = 0
    map_vram(gb)


@compile_once
def run_events(gb: Machine, cart: Cart) -> None:
    while min(gb.stat_interrupt_at, gb.phase_ends_at) <= gb.cycle:
        if gb.stat_interrupt_at <= gb.phase_ends_at:
            gb.interrupt_flags |= STAT_INTERRUPT
            lcd.schedule_stat_interrupt(gb, cart, lcd.dot_at(gb, gb.stat_interrupt_at))
        elif not gb.in_vblank:
            gb.interrupt_flags |= VBLANK_INTERRUPT
            begin_phase(gb, VBLANK)
        else:
            gb.frame_origin += FRAME
            gb.first_frame = gb.log_length = 0
            begin_phase(gb, i64(0))
            lcd.schedule_stat_interrupt(gb, cart, i64(0))


@inline
def catch_up(gb: Machine, cart: Cart) -> int:
    """Request the interrupts that are due, and return the present dot."""
    if min(gb.stat_interrupt_at, gb.phase_ends_at) <= gb.cycle:
        run_events(gb, cart)
    return lcd.dot_at(gb, gb.cycle)


@inline
def store(gb: Machine, index: int, value: int, dot: int) -> None:
    """Change a byte on which the picture depends."""
    old = register(gb, index)
    if not gb.in_vblank and old != value and gb.log_length < LOG_SIZE:
        first_line = lcd.line_and_x(dot + LINE - MIDDLE_OF_LINE)[0]
        gb.log[gb.log_length] = (first_line << 24) | (index << 8) | old
        gb.log_length += 1
    gb.memory[index] = value


@inline
def before_timing_changes(gb: Machine, dot: int) -> None:
    """Keep a write that affects the lengths of lines from changing the one that has begun."""
    line, x = lcd.line_and_x(dot)
    if not gb.in_vblank and x >= DRAWING:
        lcd.fix_hblank_x(gb, line)


@inline
def after_timing_changes(gb: Machine, cart: Cart, dot: int) -> None:
    if register(gb, lcd.STAT) & lcd.ON_HBLANK:
        lcd.schedule_stat_interrupt(gb, cart, dot)


# Video memory


@inline
def is_locked(gb: Machine, dot: int, first_x: int) -> bool:
    """Return whether the present dot is in a line that is shown, from `first_x` up to its hblank."""
    if gb.in_vblank:
        return False
    line, x = lcd.line_and_x(dot)
    if x < DRAWING:
        return x >= first_x and line < HEIGHT and not (gb.first_frame and line == 0)
    return x < lcd.fix_hblank_x(gb, line)


@inline
def read_vram(gb: Machine, cart: Cart, address: int) -> int:
    gb.stable_until = gb.cycle
    first_x = DRAWING if cart.colour else DRAWING - 4
    return 0xFF if is_locked(gb, catch_up(gb, cart), first_x) else register(gb, vram_index(gb, address))


@inline
def write_vram(gb: Machine, cart: Cart, address: int, value: int) -> None:
    dot = catch_up(gb, cart)
    if not is_locked(gb, dot, DRAWING):
        store(gb, vram_index(gb, address), value, dot)


@inline
def oam_dma_is_running(gb: Machine) -> bool:
    return gb.oam_dma_begins_at <= gb.cycle < gb.oam_dma_ends_at


@inline
def read_oam(gb: Machine, cart: Cart, address: int) -> int:
    gb.stable_until = gb.cycle
    if oam_dma_is_running(gb) or is_locked(gb, catch_up(gb, cart), 0):
        return 0xFF
    return register(gb, OAM + address - OAM_START)


@inline
def write_oam(gb: Machine, cart: Cart, address: int, value: int) -> None:
    dot = catch_up(gb, cart)
    is_between_modes = not cart.colour and DRAWING - 4 <= lcd.line_and_x(dot)[1] < DRAWING
    if not oam_dma_is_running(gb) and (is_between_modes or not is_locked(gb, dot, OAM_SCAN)):
        before_timing_changes(gb, dot)
        store(gb, OAM + address - OAM_START, value, dot)
        after_timing_changes(gb, cart, dot)


@inline
def palette_byte(gb: Machine, address: int) -> int:
    """Return the index in `Machine.memory` of the byte that BCPD or OCPD accesses."""
    if address == BCPD:
        return BACKGROUND_PALETTES + (gb.background_palette_index & 0x3F)
    return OBJECT_PALETTES + (gb.object_palette_index & 0x3F)


@inline
def next_palette_index(index: int) -> int:
    return AUTO_INCREMENT | ((index + 1) & 0x3F) if index & AUTO_INCREMENT else index


@inline
def read_palette(gb: Machine, cart: Cart, address: int) -> int:
    if address in (BCPS, OCPS):
        return 0x40 | (gb.background_palette_index if address == BCPS else gb.object_palette_index)
    gb.stable_until = gb.cycle
    return 0xFF if is_locked(gb, catch_up(gb, cart), DRAWING) else register(gb, palette_byte(gb, address))


@inline
def write_palette(gb: Machine, cart: Cart, address: int, value: int) -> None:
    if address == BCPS:
        gb.background_palette_index = value
    elif address == OCPS:
        gb.object_palette_index = value
    else:
        dot = catch_up(gb, cart)
        if not is_locked(gb, dot, DRAWING):
            store(gb, palette_byte(gb, address), value, dot)
        if address == BCPD:
            gb.background_palette_index = next_palette_index(gb.background_palette_index)
        else:
            gb.object_palette_index = next_palette_index(gb.object_palette_index)


# The registers FF40-FF4B


@inline
def read_register(gb: Machine, cart: Cart, address: int) -> int:
    index = LCD_REGISTERS + address - FIRST_REGISTER
    if index not in (lcd.STAT, lcd.LY):
        return register(gb, index)
    if not lcd.is_on(gb):
        return 0 if index == lcd.LY else 0x80 | register(gb, lcd.STAT) | (lcd.MATCH * gb.coincidence)
    dot = catch_up(gb, cart)
    if index == lcd.LY:
        value = lcd.line_number(dot)
        end = lcd.LAST_LINE * LINE + OAM_SCAN if value == lcd.LAST_LINE else dot - lcd.line_and_x(dot)[1] + LINE
    else:
        mode, end = lcd.mode_and_end(gb, cart, dot)
        value = 0x80 | register(gb, lcd.STAT) | (lcd.MATCH * i64(lcd.matches(gb, dot))) | mode
    gb.stable_until = min(gb.stable_until, lcd.cycle_of(gb, end))
    return value


@inline
def switch_lcd(gb: Machine, control: int, dot: int) -> None:
    """Turn the LCD on or off. While it is off, frames end as often as they would with it on."""
    gb.coincidence = i64(lcd.is_on(gb) and lcd.matches(gb, dot))
    gb.memory[lcd.LCDC] = control
    gb.frame_origin = (gb.cycle << lcd.dot_shift(gb)) - OAM_SCAN
    gb.first_frame = 1
    gb.log_length = 0
    begin_phase(gb, i64(OAM_SCAN))
    gb.frame_ends_at = gb.phase_ends_at if lcd.is_on(gb) else gb.frame_began_at + (FRAME >> lcd.dot_shift(gb))


@compile_once
def write_register(gb: Machine, cart: Cart, address: int, value: int) -> None:
    index = LCD_REGISTERS + address - FIRST_REGISTER
    dot = catch_up(gb, cart)
    is_switch = index == lcd.LCDC and (value ^ register(gb, index)) & lcd.LCD_ON != 0
    if is_switch or index in (lcd.STAT, lcd.LYC):
        was_high = lcd.stat_signal(gb, cart, register(gb, lcd.STAT), dot)
        if is_switch:
            switch_lcd(gb, value, dot)
            dot = lcd.dot_at(gb, gb.cycle)
        else:
            gb.memory[index] = value & lcd.SOURCES if index == lcd.STAT else value
        sources = register(gb, lcd.STAT)
        if index == lcd.STAT and not cart.colour:  # A hardware bug: for a moment, the write enables these too.
            sources |= lcd.ON_HBLANK | lcd.ON_VBLANK | lcd.ON_MATCH
        if lcd.is_on(gb) and not was_high and lcd.stat_signal(gb, cart, sources, dot):
            gb.interrupt_flags |= STAT_INTERRUPT
        lcd.schedule_stat_interrupt(gb, cart, dot)
    elif index != lcd.LY:
        before_timing_changes(gb, dot)
        store(gb, index, value, dot)
        after_timing_changes(gb, cart, dot)
