"""The emulator's state: one `Machine` record for each console, and one `Cart` record that they all share.

The classes exist for the type checker. At run time a record is an element of a NumPy array whose dtype is derived from
the annotations. Fields whose names end in `_at` are times, in CPU cycles since power-on.

The names of `Machine`'s fields are the keys of stored save states, so they must not change.
"""

from typing import Annotated, Any

from numpy.typing import NDArray

from ramcade.consoles.nes.core.cartridge import MAX_CHR, MAX_CHR_RAM, MAX_PRG, MAX_PRG_RAM, PRG_RAM
from ramcade.jit import Byte, Derived, Field, Flag, Time, Word, byte_array, field_offsets, record_dtype
from ramcade.llvm import record_at, scratch_record

BANK = 0x2000
"""The size of the smallest PRG bank."""
PRG = 0x8000
"""The CPU address at which PRG begins."""
LOCATIONS = PRG + MAX_PRG // BANK * PRG
"""A location names a place in the code: its CPU address, plus $8000 times the number of its bank if banks switch."""
LOG_ROWS = 256
LOG_COLUMNS = 12
SOUND_LOG_ROWS = 12_000
"""More than a program can write in a frame."""


Array = NDArray[Any]


class Machine:
    """The state of one console: RAM, the registers of each chip, and the cartridge's mapper and RAM."""

    ram: Annotated[Array, byte_array(0x800)]

    # CPU
    cycle: Time
    pc: Word
    a: Byte
    x: Byte
    y: Byte
    sp: Byte
    nz: Word
    """The last result, from which N and Z are computed: Z is set if its low byte is 0, and N if bit 7 or 15 is set."""
    carry: Flag
    overflow: Flag
    decimal: Flag
    irq_masked: Flag
    jammed: Flag
    nmi_at: Time
    deadline: Derived
    """Until this cycle no interrupt can come and no frame can end."""
    pause_at: Derived
    """When translated code must return with no event due: to probe for idle loops, or 0 once the frame ends."""
    interrupt_due: Derived
    """Whether translated code returned because its last instruction polled an interrupt."""
    interpreted: Derived
    """Counts the instructions of this frame that were interpreted because they had no translation."""
    dma_page: Derived
    """The page that the current instruction has asked to have copied to OAM, or -1."""
    crossed: Derived
    """Whether indexed addressing crossed a page boundary."""
    effects: Derived
    """Counts the bus accesses that changed something other than console RAM."""
    polls: Derived
    """Counts the reads of PPUSTATUS."""
    stalls: Derived
    """Counts the cycles that the DMC has stolen."""

    # Controllers
    strobe: Flag
    pads: Annotated[Array, byte_array(2)]
    pad_shifts: Annotated[Array, byte_array(2)]

    # PPU
    frame: Time
    frame_start: Time
    """When the pre-render line began, in dots since power-on."""
    dot: Annotated[int, Field(312 * 341)]
    """The dot of this frame up to which the PPU has been emulated. It lags the CPU until `ppu.catch_up`."""
    odd_frame: Flag
    ppu_control: Byte
    ppu_mask: Byte
    ppu_status: Byte
    oam_address: Byte
    vram_address: Annotated[int, Field(0x7FFF)]
    temp_address: Annotated[int, Field(0x7FFF)]
    fine_x: Annotated[int, Field(7)]
    write_toggle: Flag
    read_buffer: Byte
    ppu_latch: Byte
    vblank_suppressed: Flag
    ppu_event_at: Derived
    hit_dot: Derived
    """The predicted dot of the sprite 0 hit, or -1 if it has to be computed again."""
    overflow_dot: Derived
    """The same for the sprite overflow flag."""
    logged: Flag
    """Whether the last row of `log` still matches the PPU's registers."""
    log_length: Annotated[int, Field(LOG_ROWS)]

    # APU
    five_step: Flag
    frame_irq_inhibited: Flag
    sequence_at: Time
    """When the frame counter's sequence began."""
    half_frame_at: Time
    frame_irq_at: Time
    channels_enabled: Byte
    channels_halted: Byte
    lengths: Annotated[Array, byte_array(4)]
    dmc_control: Byte
    dmc_length: Byte
    dmc_remaining: Annotated[int, Field(0xFF1)]
    dmc_buffered: Flag
    dmc_at: Time
    """When the DMC next empties its one-byte buffer."""
    dmc_irq_at: Time
    sound_registers: Annotated[Array, byte_array(0x20)]
    """The last value that was written to each of the APU's registers, from which sound can begin at any frame."""

    # Mapper
    bank_select: Byte
    """The control register, or which register the next write is for."""
    bank_registers: Annotated[Array, byte_array(8)]
    """MMC1: CHR 0, CHR 1, PRG. MMC2: PRG, then four of CHR. MMC3: R0-R7. Other chips: CHR. Other boards: the latch."""
    prg_registers: Annotated[Array, byte_array(3)]
    mirroring: Annotated[int, Field(4)]
    mmc1_shift: Annotated[int, Field(0x1F)]
    """Bits shift in from the top, behind a 1 that marks how many are still to come."""
    mmc2_latches: Annotated[int, Field(3)]
    irq_latch: Byte
    irq_counter: Byte
    irq_reload: Flag
    irq_enabled: Flag
    timer_control: Byte
    timer_reload: Word
    timer_count: Word
    timer_dots: Annotated[int, Field(340)]
    timer_at: Time
    """When the mapper's timer had that count, and its prescaler those dots."""
    mapper_irq_at: Time
    prg_offsets: Annotated[Array, Field(shape=(8,), stored=False)]
    """For each 8 KiB of the CPU's addresses, the offset that turns an address into an index of `Cart.prg`."""
    location_offsets: Annotated[Array, Field(shape=(8,), stored=False)]
    """The same for turning an address into a location."""
    chr_pages: Annotated[Array, Field(dtype="u1", shape=(8,), stored=False)]
    """The 1 KiB CHR bank that is mapped to each 1 KiB of the pattern tables."""

    palette: Annotated[Array, byte_array(0x20)]
    oam: Annotated[Array, byte_array(0x100)]
    nametables: Annotated[Array, byte_array(0x1000)]
    wram: Annotated[Array, byte_array(0x2000)]
    log: Annotated[Array, Field(0xFFFF, dtype="<u2", shape=(LOG_ROWS, LOG_COLUMNS))]
    """The PPU's registers after each change during the visible frame. `render` draws the frame from these rows."""
    # The last two fields are larger than most boards need. See `power.machine_size`.
    chr_ram: Annotated[Array, byte_array(MAX_CHR_RAM)]
    wram_banks: Annotated[Array, Field(dtype="u1", shape=(MAX_PRG_RAM // PRG_RAM, PRG_RAM), stored=False)]
    """Every bank of cartridge RAM, as it was when it last left `wram`."""


class Cart:
    """The cartridge's ROM and board, and what has been learned of its program."""

    mapper: Derived
    submapper: Derived
    bus_conflicts: Derived
    low_registers_start: Derived
    low_registers_end: Derived
    """The range of any registers that the mapper has below ROM."""
    prg_ram: Derived
    """The size of cartridge RAM, in bytes. See `bus.write_wram`."""
    prg_banks: Derived
    """In units of 8 KiB."""
    switches_prg: Derived
    """Whether the mapper can switch PRG banks."""
    chr_banks: Derived
    """In units of 1 KiB; 0 means CHR RAM."""
    chr_ram: Derived
    """Its size, in bytes."""
    pal: Derived
    skip_idle: Derived
    prg: Annotated[Array, byte_array(MAX_PRG)]
    chr: Annotated[Array, byte_array(MAX_CHR)]

    # Shared by all threads without a lock. These fields decide only how fast the code runs, and never a result.
    idle_lengths: Annotated[Array, byte_array(LOCATIONS)]
    """The number of instructions in the idle loop that was seen to start at each location, or 0. See `idle`."""
    idle_lifetimes: Annotated[Array, byte_array(LOCATIONS)]
    interpreted: Derived
    """An estimate of the sum of `Machine.interpreted` over all frames and machines."""
    run_counts: Annotated[Array, byte_array(LOCATIONS)]
    """The profile: how often each location was interpreted for lack of a translation, up to `HOT`."""
    ram_code: Annotated[Array, byte_array(PRG, 3)]
    """The bytes of the instruction that was last counted at each address in RAM."""
    blocks: Annotated[Array, Field(shape=(LOCATIONS,))]
    """The host address of the translated block that starts at each location, or 0."""
    read_port: Derived
    """This and the next four are the host addresses of functions in `translated` and `scheduler`."""
    write_port: Derived
    upload: Derived
    change_mask: Derived
    run_frame: Derived

    # Only for a cartridge with one machine, and no translation.
    logs_sound: Derived
    sound_log_length: Derived
    sound_log: Annotated[Array, Field(shape=(SOUND_LOG_ROWS, 3))]
    """The cycle, the register's index and the value of each write to the APU."""


MACHINE = record_dtype(Machine)
CART = record_dtype(Cart)
MACHINE_OFFSETS = field_offsets(MACHINE)
CART_OFFSETS = field_offsets(CART)

machine_at = record_at(Machine)
cart_at = record_at(Cart)
scratch_machine = scratch_record(Machine)
