"""The emulator's state: one `Machine` record for each console, and one `Cart` record that they all share.

The classes exist for the type checker. At run time a record is an element of a NumPy array whose dtype is derived from
the annotations. Fields whose names end in `_at` are times, in machine cycles since power-on. A cycle is four dots of
the PPU, or two at double speed.

The names of `Machine`'s fields are the keys of stored save states, so they must not change.
"""

from typing import Annotated, Any

from numpy.typing import NDArray

from ramcade.consoles.gameboy.core.cartridge import MAX_RAM, MAX_ROM
from ramcade.jit import NEVER, Byte, Derived, Field, Flag, Time, Word, byte_array, field_offsets, record_dtype
from ramcade.llvm import record_at

# Where each memory begins in `Machine.memory`.
WORK_RAM = 0x0000  # banks 0 and 1
HIGH_RAM = 0x2000
VRAM = 0x2080  # two banks
OAM = 0x6080
BACKGROUND_PALETTES = 0x6120
OBJECT_PALETTES = 0x6160
LCD_REGISTERS = 0x61A0  # FF40-FF4B
CARTRIDGE_RAM = 0x61C0  # and after it the Color's work RAM banks 2 to 7

WORK_RAM_BANK = 0x1000
VRAM_BANK = 0x2000
OAM_SIZE = 0xA0
COLOUR_BANKS_SIZE = 6 * WORK_RAM_BANK

PAGES = 17
"""The address space is mapped in pages of 4 KiB. High RAM is one more."""
UNMAPPED = 1
"""In place of a page's offset, which is even: an access there needs more than a load or a store."""
BANKED_LOCATIONS = 0x10000
LOCATIONS = BANKED_LOCATIONS + MAX_ROM
"""A location names a place in the code: its CPU address or, if banked, BANKED_LOCATIONS plus its index in ROM."""
LOG_SIZE = 4864
"""Enough for the 32 bytes of palettes that a high-colour picture writes on each line."""

# The bits of IE and IF.
VBLANK_INTERRUPT, STAT_INTERRUPT, TIMER_INTERRUPT, SERIAL_INTERRUPT, JOYPAD_INTERRUPT = 1, 2, 4, 8, 16

Array = NDArray[Any]
Origin = Annotated[int, Field(NEVER, low=-NEVER)]


class Machine:
    """The state of one console: the registers of each chip, and all of its RAM."""

    # CPU
    a: Byte
    bc: Word
    de: Word
    hl: Word
    sp: Word
    pc: Word
    zero: Byte
    """The Z flag is set if this is 0, so it is usually the last result."""
    nh: Annotated[int, Field(0x30)]
    """The N and H flags, one bit lower than in F. Only DAA and PUSH AF read them."""
    carry: Flag
    operand: Derived
    """The current instruction's immediate value or, if it has none, the last byte of its opcode."""
    cycle: Time
    deadline: Derived
    """Until this cycle the CPU can run without looking for interrupts or other events."""
    stable_until: Derived
    """The earliest cycle on which a register that has been read may read otherwise. It bounds an idle loop."""
    interpreted: Derived

    # The memory map
    read_offsets: Annotated[Array, Field(shape=(PAGES,), stored=False)]
    """For each page, what to add to an address for its index in `Cart.rom` (below 8000) or `memory`. Or UNMAPPED."""
    write_offsets: Annotated[Array, Field(shape=(PAGES,), stored=False)]
    location_offsets: Annotated[Array, Field(shape=(4,), stored=False)]
    """For each 16 KiB, what to add to an address for its location."""
    work_ram_bank: Annotated[int, Field(7)]
    vram_bank: Flag

    # Interrupts, and the states in which the CPU does not run
    ime: Flag
    ime_at: Time
    interrupt_enable: Byte
    interrupt_flags: Annotated[int, Field(0x1F)]
    halted: Flag
    halted_at: Time
    stop_ends_at: Time
    jammed: Flag
    double_speed: Flag
    speed_switch_armed: Flag
    boot_frames: Byte
    """The frames left until the cartridge's code begins."""

    # Memory bank controller
    ram_enabled: Flag
    rom_bank: Annotated[int, Field(0x1FF)]
    ram_bank: Annotated[int, Field(0x0F)]
    banking_mode: Flag
    clock_registers: Annotated[Array, byte_array(8)]

    # Timer
    divider_origin: Origin
    """The cycle on which the divider was 0."""
    tima: Byte
    tma: Byte
    tac: Annotated[int, Field(7)]
    reload_at: Time
    reloaded_at: Time
    timer_synced_at: Derived
    timer_interrupt_at: Derived

    # Joypad and serial port
    buttons: Byte
    joypad_select: Annotated[int, Field(0x30)]
    serial_data: Byte
    serial_control: Byte
    serial_ends_at: Time

    # PPU
    frame_origin: Origin
    """The dot, counted from power-on at the current speed, on which line 0 began."""
    frame_began_at: Time
    frame_ends_at: Time
    first_frame: Flag
    """The LCD was turned on during this frame, and so shows nothing."""
    coincidence: Flag
    """STAT's LY = LYC flag, as it stays while the LCD is off."""
    background_palette_index: Byte
    object_palette_index: Byte
    in_vblank: Derived
    phase_ends_at: Derived
    """When vblank next begins or ends."""
    stat_interrupt_at: Derived
    timed_line: Derived
    timed_hblank: Derived
    """The dot of `timed_line` on which its hblank begins."""

    # DMA
    oam_dma_begins_at: Time
    oam_dma_ends_at: Time
    hdma_source: Word
    hdma_destination: Word
    hdma_blocks: Annotated[int, Field(0x80)]
    hdma_active: Flag
    hdma_at: Time

    # APU
    sound_registers: Annotated[Array, byte_array(0x30)]
    sound_lengths: Annotated[Array, Field(dtype="<u2", shape=(4,))]
    channels_on: Annotated[int, Field(0x0F)]
    sequencer_step: Annotated[int, Field(7)]
    sweep_period: Annotated[int, Field(0x7FF)]
    sweep_timer: Annotated[int, Field(8)]
    sweep_enabled: Flag
    sweep_has_subtracted: Flag
    apu_synced_at: Derived

    log_length: Annotated[int, Field(LOG_SIZE)]
    log: Annotated[Array, Field(dtype="<u4", shape=(LOG_SIZE,))]
    """What changed in video memory while the last frame was drawn: the first line that shows it (the top byte), its
    index in `memory` (two bytes), and the old value."""
    memory: Annotated[Array, byte_array(CARTRIDGE_RAM + MAX_RAM + COLOUR_BANKS_SIZE)]
    """All RAM. It comes last, since few cartridges need all of it."""


class Cart:
    """A cartridge's ROM and board, and what has been learned about its code. No result depends on the latter."""

    # The host addresses of functions in `translated` and `scheduler`.
    read_port: Derived
    write_port: Derived
    enable_interrupts: Derived
    run_frame: Derived

    colour: Flag
    mbc: Derived
    rom_banks: Derived
    """A power of two."""
    ram_banks: Derived
    has_clock: Flag
    has_rumble: Flag
    colour_banks: Derived
    """Where work RAM bank 2 begins in `Machine.memory`."""
    skip_idle: Flag
    rom: Annotated[Array, byte_array(MAX_ROM)]

    interpreted: Derived
    """About how many instructions have been interpreted for lack of a translation."""
    run_counts: Annotated[Array, byte_array(LOCATIONS)]
    ram_code: Annotated[Array, byte_array(0x10000, 3)]
    """The bytes of the instruction that last ran at each address in RAM."""
    blocks: Annotated[Array, Field(shape=(LOCATIONS,))]
    """The host address of the translated block that starts at each location, or 0."""


MACHINE = record_dtype(Machine)
CART = record_dtype(Cart)
MACHINE_OFFSETS = field_offsets(MACHINE)
CART_OFFSETS = field_offsets(CART)

machine_at = record_at(Machine)
cart_at = record_at(Cart)
