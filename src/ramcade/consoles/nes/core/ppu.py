"""The PPU's registers and timing. It does no work per dot: it catches up with the CPU when that can be observed."""

from ramcade.consoles.nes.core import mmc3, sprites, vram
from ramcade.consoles.nes.core.cartridge import MMC2, MMC3
from ramcade.consoles.nes.core.state import Cart, Machine
from ramcade.consoles.nes.core.timing import (
    LINE,
    PICTURE_END,
    SHORT_LINE,
    VBLANK_END,
    VBLANK_START,
    cycle_after,
    dot_at,
    dot_now,
    frame_length,
)
from ramcade.consoles.nes.core.vram import NMI_ENABLED, OVERFLOW, RENDERING, SPRITE_0_HIT, VBLANK
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once

CONTROL, MASK, STATUS, OAM_ADDRESS, OAM_DATA, SCROLL, ADDRESS, DATA = range(8)
NAMETABLES = 0x2000
PALETTE = 0x3F00


@inline
def render(nes: Machine, cart: Cart, end: int) -> None:
    """Apply the side effects of rendering from `nes.dot` up to `end`: status flags, mapper clocks and scrolling."""
    if sprites.next_flag(nes, cart, end) < end:
        if 0 <= nes.hit_dot < end:
            nes.ppu_status |= SPRITE_0_HIT
        if 0 <= nes.overflow_dot < end:
            nes.ppu_status |= OVERFLOW
    if cart.mapper == MMC3:
        mmc3.render(nes, cart, end)
    elif cart.mapper == MMC2:
        sprites.update_mmc2_latches(nes, cart, nes.dot // LINE, end // LINE)
    if vram.moves_before(nes, end):
        nes.vram_address = vram.position_at(nes, end)


@compile_once
def advance(nes: Machine, cart: Cart) -> None:
    """Run the PPU up to the CPU's cycle, or to the end of the frame's current phase if that comes first."""
    now = dot_now(nes, cart)
    if nes.dot < PICTURE_END:
        end = min(now, SHORT_LINE + 1 if nes.dot <= SHORT_LINE else PICTURE_END)
        if nes.dot <= VBLANK_END < end:
            nes.ppu_status = nes.log_length = nes.logged = 0
            nes.hit_dot = nes.overflow_dot = -1
        if not nes.logged and end > VBLANK_END:
            vram.log_registers(nes)
        if nes.ppu_mask & RENDERING:
            render(nes, cart, end)
            if end == SHORT_LINE + 1 and nes.odd_frame and not cart.pal:
                nes.frame_start -= 1
                nes.ppu_event_at = 0
        if end == PICTURE_END:
            nes.frame += 1
            nes.pause_at = 0
    else:
        end = min(now, frame_length(cart))
        if nes.dot <= VBLANK_START < end:
            if not nes.vblank_suppressed:
                nes.ppu_status |= VBLANK
                if nes.ppu_control & NMI_ENABLED:  # The CPU samples the line a dot after it uses the bus.
                    nes.nmi_at = min(nes.nmi_at, cycle_after(nes, cart, VBLANK_START - 1))
            nes.vblank_suppressed = 0
        if end == frame_length(cart):
            nes.frame_start += end
            nes.odd_frame ^= 1
            end = 0
    nes.dot = end


@inline
def in_vblank(nes: Machine, cart: Cart, cycle: int) -> bool:
    """Return whether vblank lasts from the PPU's dot to a cycle of the CPU."""
    return nes.dot > VBLANK_START and dot_at(nes, cart, cycle) < frame_length(cart)


@inline
def catch_up(nes: Machine, cart: Cart) -> None:
    """Run the PPU up to the CPU's cycle."""
    if in_vblank(nes, cart, nes.cycle):  # Most accesses come now, when nothing happens.
        nes.dot = max(nes.dot, dot_now(nes, cart))
    while nes.dot < dot_now(nes, cart):
        advance(nes, cart)


@compile_once
def schedule(nes: Machine, cart: Cart) -> None:
    """Set `nes.ppu_event_at`, when the PPU must next catch up even if the CPU does not access it."""
    # A dot may yet be skipped on the pre-render line. Until that is known, the picture's end is expected a dot early.
    if nes.dot > VBLANK_START:
        dot = frame_length(cart) + (0 if cart.mapper == MMC3 else PICTURE_END - 2)
    elif nes.dot >= PICTURE_END:
        dot = VBLANK_START - 1
    elif nes.dot <= SHORT_LINE and cart.mapper != MMC3:
        dot = PICTURE_END - 2
    else:
        dot = SHORT_LINE if nes.dot <= SHORT_LINE else PICTURE_END - 1
        if nes.irq_enabled and nes.ppu_mask & RENDERING:
            dot = min(dot, mmc3.zero_dot(nes))
    nes.ppu_event_at = cycle_after(nes, cart, dot)


@compile_once
def status_changes_at(nes: Machine, cart: Cart) -> int:
    """Return the first cycle on which PPUSTATUS may read differently, if nothing is written."""
    if nes.dot <= VBLANK_END:
        dot = VBLANK_END
    elif nes.dot <= SHORT_LINE:  # The time of any later dot depends on whether one is skipped here.
        dot = SHORT_LINE
    elif nes.dot < PICTURE_END:
        dot = min(sprites.next_flag(nes, cart, PICTURE_END), PICTURE_END) if nes.ppu_mask & RENDERING else PICTURE_END
    elif nes.dot <= VBLANK_START:
        dot = VBLANK_START - 1
    else:
        dot = frame_length(cart) + VBLANK_END
    return cycle_after(nes, cart, dot)


@inline
def cancel_nmi(nes: Machine) -> None:
    """Cancel an NMI that the CPU has not yet seen."""
    if nes.nmi_at >= nes.cycle:  # The CPU has not sampled the line yet.
        nes.nmi_at = NEVER


@inline
def is_rendering(nes: Machine) -> bool:
    return nes.dot < PICTURE_END and (nes.ppu_mask & RENDERING) != 0


@inline
def set_address(nes: Machine, cart: Cart, address: int) -> None:
    """Set the VRAM address. A rise of address line 12 clocks MMC3's counter."""
    if cart.mapper == MMC3 and address & ~nes.vram_address & 0x1000 and not is_rendering(nes):
        mmc3.clock(nes, 1, nes.cycle)
        nes.ppu_event_at = 0
    nes.vram_address = address & 0x7FFF


@inline
def address_step(nes: Machine) -> int:
    return 32 if nes.ppu_control & vram.INCREMENT_32 else 1


@inline
def increment_address(nes: Machine, cart: Cart) -> None:
    """Increment the VRAM address after an access to PPUDATA."""
    if is_rendering(nes):  # The access nudges the scroll position instead.
        nes.vram_address = vram.move_down(nes.vram_address, 1)
        vram.invalidate(nes)
    else:
        set_address(nes, cart, nes.vram_address + address_step(nes))


@inline
def read_status(nes: Machine) -> int:
    """Return PPUSTATUS ($2002), and clear the vblank flag and the write toggle."""
    value = nes.ppu_status | (nes.ppu_latch & 0x1F)
    nes.polls += 1
    if value & VBLANK or nes.write_toggle or nes.dot == VBLANK_START:
        nes.effects += 1
        nes.vblank_suppressed = i64(nes.dot == VBLANK_START)  # A read just before the flag is set keeps it clear.
        nes.ppu_status &= ~VBLANK
        nes.write_toggle = 0
        cancel_nmi(nes)
    return value


@inline
def read_data(nes: Machine, cart: Cart) -> int:
    """Return PPUDATA ($2007): the byte that the previous read buffered."""
    address = nes.vram_address & 0x3FFF
    value = nes.read_buffer
    if address < NAMETABLES:
        nes.read_buffer = vram.pattern(nes, cart, address)
        if cart.mapper == MMC2:
            vram.update_mmc2_latch(nes, address)
    else:
        nes.read_buffer = i64(nes.nametables[vram.nametable_index(nes, address)])
    if address >= PALETTE:  # The palette is inside the PPU, so it is not buffered.
        colour = i64(nes.palette[vram.palette_index(address)])
        value = (colour & (0x30 if nes.ppu_mask & vram.GREYSCALE else 0x3F)) | (nes.ppu_latch & 0xC0)
    increment_address(nes, cart)
    return value


@compile_once
def read(nes: Machine, cart: Cart, register: int) -> int:
    """Return one of the eight registers. A write-only one gives the last value on the PPU's data bus."""
    catch_up(nes, cart)
    if register == STATUS:
        nes.ppu_latch = read_status(nes)
        return nes.ppu_latch
    nes.effects += 1
    if register == OAM_DATA:  # Three bits of a sprite's attributes do not exist.
        nes.ppu_latch = i64(nes.oam[nes.oam_address & 0xFF]) & (0xE3 if (nes.oam_address & 3) == 2 else 0xFF)
    elif register == DATA:
        nes.ppu_latch = read_data(nes, cart)
    return nes.ppu_latch


@inline
def store_data(nes: Machine, cart: Cart, value: int) -> None:
    """Store a byte that was written to PPUDATA ($2007)."""
    address = nes.vram_address & 0x3FFF
    if address >= PALETTE:
        nes.palette[vram.palette_index(address)] = value & 0x3F
    elif address >= NAMETABLES:
        nes.nametables[vram.nametable_index(nes, address)] = value
    elif not cart.chr_banks:
        nes.chr_ram[vram.chr_index(nes, cart, address) & (cart.chr_ram - 1)] = value


@inline
def write_control(nes: Machine, cart: Cart, value: int) -> None:
    """Write PPUCTRL ($2000). Enabling NMI during vblank raises one at once."""
    if not value & NMI_ENABLED:
        cancel_nmi(nes)
    elif not nes.ppu_control & NMI_ENABLED and nes.ppu_status & VBLANK and nes.dot != VBLANK_END:
        nes.nmi_at = min(nes.nmi_at, nes.cycle)
    if (value ^ nes.ppu_control) & vram.TALL_SPRITES:
        nes.overflow_dot = -1
    nes.ppu_control = value
    nes.temp_address = (nes.temp_address & 0x73FF) | ((value & 3) << 10)


@compile_once
def write(nes: Machine, cart: Cart, register: int, value: int) -> None:
    """Write one of the eight registers."""
    catch_up(nes, cart)
    nes.ppu_latch = value
    if register == DATA:
        store_data(nes, cart, value)
        increment_address(nes, cart)
        return
    vram.invalidate(nes)
    if register == CONTROL:
        write_control(nes, cart, value)
    elif register == MASK:
        if not nes.ppu_mask & RENDERING:
            nes.overflow_dot = -1
        nes.ppu_mask = value
    elif register == OAM_ADDRESS:
        nes.oam_address = value
    elif register == OAM_DATA and not is_rendering(nes):
        nes.oam[nes.oam_address & 0xFF] = value
        nes.oam_address = (nes.oam_address + 1) & 0xFF
    elif register == SCROLL:
        if nes.write_toggle:
            nes.temp_address = (nes.temp_address & 0x0C1F) | ((value & 7) << 12) | ((value & 0xF8) << 2)
        else:
            nes.temp_address = (nes.temp_address & 0x7FE0) | (value >> 3)
            nes.fine_x = value & 7
        nes.write_toggle ^= 1
    elif register == ADDRESS:
        if nes.write_toggle:
            nes.temp_address = (nes.temp_address & 0x7F00) | value
            set_address(nes, cart, nes.temp_address)
        else:
            nes.temp_address = (nes.temp_address & 0xFF) | ((value & 0x3F) << 8)
        nes.write_toggle ^= 1
    if nes.irq_enabled and register <= MASK:  # These two decide when MMC3's counter is clocked.
        schedule(nes, cart)
