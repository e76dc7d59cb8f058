"""The PPU's registers and clock. It does no work per dot: it catches up in one stride when somebody looks."""

from ramcade.consoles.nes import mmc3, sprites, video
from ramcade.consoles.nes.compiler import outline
from ramcade.consoles.nes.records import NEVER, Cart, Machine
from ramcade.consoles.nes.rom import MMC2, MMC3
from ramcade.consoles.nes.timing import (
    LINE,
    PICTURE_END,
    SHORT_LINE,
    VBLANK_END,
    VBLANK_START,
    cycle_after,
    dot_now,
    frame_length,
)
from ramcade.consoles.nes.video import HIT, NMI_ENABLED, OVERFLOW, RENDERING, VBLANK
from ramcade.jit import inline, wide

CONTROL, MASK, STATUS, OAM_ADDRESS, OAM_DATA, SCROLL, ADDRESS, DATA = range(8)
NAMETABLES = 0x2000
PALETTE = 0x3F00


@inline
def render(s: Machine, cart: Cart, end: int) -> None:
    """Leave what rendering from `s.dot` up to `end` would leave."""
    if sprites.next_flag(s, cart, end) < end:
        if 0 <= s.hit_dot < end:
            s.ppu_status |= HIT
        if 0 <= s.overflow_dot < end:
            s.ppu_status |= OVERFLOW
    if cart.mapper == MMC3:
        mmc3.render(s, cart, end)
    elif cart.mapper == MMC2:
        sprites.trip_latches(s, cart, s.dot // LINE, end // LINE)
    s.vram_address = video.position_at(s, end)


@outline
def advance(s: Machine, cart: Cart) -> None:
    """Run up to the present, or to the next turn in the frame if that comes first."""
    now = dot_now(s, cart)
    if s.dot < PICTURE_END:
        end = min(now, SHORT_LINE + 1 if s.dot <= SHORT_LINE else PICTURE_END)
        if s.dot <= VBLANK_END < end:
            s.ppu_status = s.log_length = s.logged = 0
            s.hit_dot = s.overflow_dot = -1
        if not s.logged and end > VBLANK_END:
            video.log_settings(s)
        if s.ppu_mask & RENDERING:
            render(s, cart, end)
            if end == SHORT_LINE + 1 and s.odd_frame and not cart.pal:
                s.frame_start -= 1
                s.ppu_event_at = 0
        if end == PICTURE_END:
            s.frame += 1
            s.pause_at = 0
    else:
        end = min(now, frame_length(cart))
        if s.dot <= VBLANK_START < end:
            if not s.vblank_suppressed:
                s.ppu_status |= VBLANK
                if s.ppu_control & NMI_ENABLED:  # The CPU samples the line a dot after it uses the bus.
                    s.nmi_at = min(s.nmi_at, cycle_after(s, cart, VBLANK_START - 1))
            s.vblank_suppressed = 0
        if end == frame_length(cart):
            s.frame_start += end
            s.odd_frame ^= 1
            end = 0
    s.dot = end


@inline
def catch_up(s: Machine, cart: Cart) -> None:
    while s.dot < dot_now(s, cart):
        advance(s, cart)


@outline
def schedule(s: Machine, cart: Cart) -> None:
    """Work out when the PPU must next be caught up, even if nobody looks."""
    if s.dot > VBLANK_START:
        dot = frame_length(cart) + SHORT_LINE - 1
        if cart.mapper == MMC3:
            dot = frame_length(cart)
    elif s.dot >= PICTURE_END:
        dot = VBLANK_START - 1
    else:
        dot = SHORT_LINE if s.dot <= SHORT_LINE else PICTURE_END - 1
        if s.irq_enabled and s.ppu_mask & RENDERING:
            dot = min(dot, mmc3.zero_dot(s))
    s.ppu_event_at = cycle_after(s, cart, dot)


@outline
def status_changes_at(s: Machine, cart: Cart) -> int:
    """The first cycle on which PPUSTATUS may read differently, if nothing is written."""
    if s.dot <= VBLANK_END:
        dot = VBLANK_END
    elif s.dot < PICTURE_END:
        dot = min(sprites.next_flag(s, cart, PICTURE_END), PICTURE_END) if s.ppu_mask & RENDERING else PICTURE_END
    elif s.dot <= VBLANK_START:
        dot = VBLANK_START - 1
    else:
        dot = frame_length(cart) + VBLANK_END
    return cycle_after(s, cart, dot)


@inline
def withdraw_nmi(s: Machine) -> None:
    if s.nmi_at >= s.cycle:  # The CPU has not sampled the line yet.
        s.nmi_at = NEVER


@inline
def is_rendering(s: Machine) -> bool:
    return s.dot < PICTURE_END and s.ppu_mask & RENDERING != 0


@inline
def set_address(s: Machine, cart: Cart, address: int) -> None:
    if cart.mapper == MMC3 and address & ~s.vram_address & 0x1000 and not is_rendering(s):
        mmc3.clock(s, 1, s.cycle)
        s.ppu_event_at = 0
    s.vram_address = address & 0x7FFF


@inline
def step_address(s: Machine, cart: Cart) -> None:
    if is_rendering(s):  # The access nudges the scroll position instead.
        s.vram_address = video.move_down(s.vram_address, 1)
        video.changed(s)
    else:
        set_address(s, cart, s.vram_address + (32 if s.ppu_control & video.STEP_DOWN else 1))


@inline
def read_status(s: Machine) -> int:
    value = s.ppu_status | s.ppu_latch & 0x1F
    s.polls += 1
    if value & VBLANK or s.write_toggle or s.dot == VBLANK_START:
        s.effects += 1
        s.vblank_suppressed = wide(s.dot == VBLANK_START)  # A read just before the flag is set keeps it clear.
        s.ppu_status &= ~VBLANK
        s.write_toggle = 0
        withdraw_nmi(s)
    return value


@inline
def read_data(s: Machine, cart: Cart) -> int:
    address = s.vram_address & 0x3FFF
    value = s.read_buffer
    if address < NAMETABLES:
        s.read_buffer = video.pattern(s, cart, address)
        if cart.mapper == MMC2:
            video.trip_latch(s, address)
    else:
        s.read_buffer = wide(s.nametables[video.nametable_index(s, address)])
    if address >= PALETTE:  # The palette is inside the PPU, so it is not buffered.
        colour = wide(s.palette[video.palette_index(address)])
        value = colour & (0x30 if s.ppu_mask & video.GREYSCALE else 0x3F) | s.ppu_latch & 0xC0
    step_address(s, cart)
    return value


@inline
def read(s: Machine, cart: Cart, register: int) -> int:
    catch_up(s, cart)
    if register == STATUS:
        s.ppu_latch = read_status(s)
        return s.ppu_latch
    s.effects += 1
    if register == OAM_DATA:  # Three bits of a sprite's attributes do not exist.
        s.ppu_latch = wide(s.oam[s.oam_address & 0xFF]) & (0xE3 if s.oam_address & 3 == 2 else 0xFF)
    elif register == DATA:
        s.ppu_latch = read_data(s, cart)
    return s.ppu_latch


@inline
def write_data(s: Machine, cart: Cart, value: int) -> None:
    address = s.vram_address & 0x3FFF
    if address >= PALETTE:
        s.palette[video.palette_index(address)] = value & 0x3F
    elif address >= NAMETABLES:
        s.nametables[video.nametable_index(s, address)] = value
    elif not cart.chr_banks:
        s.chr_ram[video.chr_index(s, cart, address) & 0x1FFF] = value
    step_address(s, cart)


@inline
def write_control(s: Machine, cart: Cart, value: int) -> None:
    if not value & NMI_ENABLED:
        withdraw_nmi(s)
    elif not s.ppu_control & NMI_ENABLED and s.ppu_status & VBLANK and s.dot != VBLANK_END:
        s.nmi_at = min(s.nmi_at, s.cycle)
    if (value ^ s.ppu_control) & video.TALL_SPRITES:
        s.overflow_dot = -1
    s.ppu_control = value
    s.temp_address = s.temp_address & 0x73FF | (value & 3) << 10


@inline
def write(s: Machine, cart: Cart, register: int, value: int) -> None:
    now = dot_now(s, cart)
    if s.dot > VBLANK_START and now < frame_length(cart):  # Most writes come in vblank, when nothing happens.
        s.dot = now
    catch_up(s, cart)
    s.ppu_latch = value
    if register == DATA:
        write_data(s, cart, value)
        return
    video.changed(s)
    if register == CONTROL:
        write_control(s, cart, value)
    elif register == MASK:
        if not s.ppu_mask & RENDERING:
            s.overflow_dot = -1
        s.ppu_mask = value
    elif register == OAM_ADDRESS:
        s.oam_address = value
    elif register == OAM_DATA and not is_rendering(s):
        s.oam[s.oam_address & 0xFF] = value
        s.oam_address = s.oam_address + 1 & 0xFF
    elif register == SCROLL:
        if s.write_toggle:
            s.temp_address = s.temp_address & 0x0C1F | (value & 7) << 12 | (value & 0xF8) << 2
        else:
            s.temp_address = s.temp_address & 0x7FE0 | value >> 3
            s.fine_x = value & 7
        s.write_toggle ^= 1
    elif register == ADDRESS:
        if s.write_toggle:
            s.temp_address = s.temp_address & 0x7F00 | value
            set_address(s, cart, s.temp_address)
        else:
            s.temp_address = s.temp_address & 0xFF | (value & 0x3F) << 8
        s.write_toggle ^= 1
    if s.irq_enabled:
        schedule(s, cart)
