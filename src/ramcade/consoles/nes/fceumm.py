"""Reading the save states of FCEUX, and of its relative FCEUmm, the emulator inside stable-retro.

A state is a header and then sections, most of them lists of named fields. Both save as the picture ends, which is
where our frames end too.
"""

import struct
from collections.abc import Iterator

import numpy as np

from ramcade.consoles.envelope import damaged
from ramcade.consoles.nes import apu, cpu, power, state_files, states, video
from ramcade.consoles.nes.records import NEVER, Array, Cart, Machine
from ramcade.consoles.nes.rom import AXROM, MAPPERS, MMC1, MMC2, MMC3, NROM, Rom
from ramcade.consoles.nes.timing import PICTURE_END, dot_now
from ramcade.errors import RamcadeError

RAW_SECTIONS = (7, 8)
"""FCEUX's movie and picture, which are not lists of fields."""

# The bits of IQLB, the interrupts that are waiting.
MAPPER_IRQ, RESET, NMI, DMC_IRQ, FRAME_IRQ = 0x001, 0x020, 0x0C0, 0x100, 0x200
TICKS = 48
"""FCEUmm's counters run in these parts of a CPU cycle."""
START = 1_000_000
"""The cycle on which a loaded machine wakes. It leaves room for times in the past."""

BOARD_FIELDS = {
    NROM: set(),
    MMC1: {"DREG", "BFFR"},
    MMC3: {"REGS", "CMD"},
    MMC2: {"PREG", "CREG", "LAT0"},
}
LATCH_FIELDS = {"LATC"}
TELLTALES = LATCH_FIELDS.union({"REG", "PRG", "PRGB"}, *BOARD_FIELDS.values())
"""Which of these a state has tells its board, or that it is a board that we lack."""


def state_fields(data: bytes) -> dict[str, bytes]:
    """Return the fields of a state file by name: "RAM", "WRAM", "PC" and so on."""
    sections = state_files.sections(bytes(data))
    try:
        return {
            name.partition(b"\0")[0].decode("latin-1"): value
            for number, section in _chunks(sections, "<cI")
            if number[0] not in RAW_SECTIONS
            for name, value in _chunks(section, "<4sI")
        }
    except (struct.error, ValueError) as error:
        raise damaged(error) from error


def _chunks(data: bytes, layout: str) -> Iterator[tuple[bytes, bytes]]:
    end = 0
    while end < len(data):
        name, size = struct.unpack_from(layout, data, end)
        start = end + struct.calcsize(layout)
        end = start + size
        if end > len(data):
            raise ValueError("it is cut short")
        yield name, data[start:end]


class _Fields:
    """Typed access to a state's fields. A field that is missing or has the wrong size raises ValueError."""

    def __init__(self, data: bytes) -> None:
        self.named = state_fields(data)

    def array(self, name: str, size: int) -> Array:
        if len(self.named.get(name, b"")) != size:
            raise ValueError(f"{name} is missing or has the wrong size")
        return np.frombuffer(self.named[name], np.uint8)

    def number(self, name: str, size: int = 1) -> int:
        return int.from_bytes(self.array(name, size).tobytes(), "little", signed=size == 4)


def load(state: bytes, rom: Rom, cart: Cart) -> Array:
    """An array of the one machine that `state` holds. See `revisions` for whether it belongs to this ROM."""
    fields = _Fields(state)
    machines = power.switch_on(rom, cart)
    s: Machine = machines[0]
    try:
        _load_cpu(s, cart, fields)
        _load_ppu(s, fields)
        _load_apu(s, cart, fields)
        _check_board(rom, fields)
        _load_board(s, cart, fields)
        states.admit(s, cart)
        if fields.number("IQLB", 4) & RESET:  # It was saved before its first frame.
            power.press_reset(s, cart)
    except (ValueError, OverflowError) as error:
        raise damaged(error) from error
    s.dot = 0  # The state has no picture, so `screen` gets one with the last settings throughout.
    video.log_settings(s)
    s.dot = PICTURE_END
    return machines


def _load_cpu(s: Machine, cart: Cart, fields: _Fields) -> None:
    s.ram[:] = fields.array("RAM", 0x800)
    s.pc = fields.number("PC", 2)
    s.a, s.x, s.y, s.sp, s.jammed = map(fields.number, ("A", "X", "Y", "S", "JAMM"))
    cpu.set_status(s, s, fields.number("P"))

    s.cycle, s.frame_start, s.dot = START, 0, PICTURE_END
    overshoot = -fields.number("ICou", 4) // (15 if cart.pal else 16)  # in dots, by the frame's last instruction
    s.frame_start = dot_now(s, cart) - PICTURE_END - overshoot
    waiting = fields.number("IQLB", 4)
    s.nmi_at, s.mapper_irq_at, s.dmc_irq_at, s.frame_irq_at = (
        START - 2 if waiting & line else NEVER for line in (NMI, MAPPER_IRQ, DMC_IRQ, FRAME_IRQ)
    )

    s.strobe = fields.number("LSTS")
    s.pads[:] = fields.array("JOYS", 4)[:2]
    for port, bits_read in enumerate(fields.array("JYRB", 2).tolist()):
        s.pad_shifts[port] = (0xFF00 | int(s.pads[port])) >> min(bits_read, 8) & 0xFF


def _load_ppu(s: Machine, fields: _Fields) -> None:
    s.nametables[:0x800] = fields.array("NTAR", 0x800)
    if "EXNR" in fields.named:
        s.nametables[0x800:] = fields.array("EXNR", 0x800)
    s.palette[:] = fields.array("PRAM", 0x20) & 0x3F
    s.oam[:] = fields.array("SPRA", 0x100)
    s.ppu_control, s.ppu_mask, status, s.oam_address = fields.array("PPUR", 4).tolist()
    s.ppu_status = status & (video.VBLANK | video.HIT | video.OVERFLOW)
    s.fine_x, s.write_toggle, s.read_buffer, s.ppu_latch = map(fields.number, ("XOFF", "VTGL", "VBUF", "PGEN"))
    s.vram_address = fields.number("RADD", 2) & 0x7FFF
    s.temp_address = fields.number("TADD", 2) & 0x7FFF
    s.odd_frame = fields.number("KOOK") ^ 1  # Theirs is of the frame to come.


def _load_apu(s: Machine, cart: Cart, fields: _Fields) -> None:
    s.five_step, s.frame_irq_inhibited = divmod(fields.number("IQFM") & 3, 2)
    length, steps = apu.sequence_length(s, cart), 4 + s.five_step
    elapsed = (fields.number("FCNT") or steps) * length // steps - fields.number("FHCN", 4) // TICKS
    s.sequence_at = START - min(max(elapsed, 0), length - 3)
    s.half_frame_at = s.sequence_at + apu.FIRST_HALF_FRAME[cart.pal]
    if s.half_frame_at <= START:
        s.half_frame_at = s.sequence_at + length - 1
    s.frame_irq_at = min(s.frame_irq_at, apu.next_frame_irq(s, cart))

    s.channels_enabled = fields.number("ENCH") & 15
    for channel, control in enumerate(fields.array("PSG", 16)[::4].tolist()):
        s.lengths[channel] = fields.number(f"LEN{channel}", 4) & 0xFF
        s.channels_halted |= (control >> (7 if channel == apu.TRIANGLE else 5) & 1) << channel

    s.dmc_control, s.dmc_length = map(fields.number, ("5FMT", "5SZL"))
    s.dmc_buffered = fields.number("5HVD" if "5HVD" in fields.named else "5VDM")  # FCEUX's name, and FCEUmm's
    s.dmc_remaining = fields.number("5SIZ", 4)
    s.dmc_at = START + fields.number("5ACC", 4) + (7 - fields.number("5BIT") & 7) * apu.dmc_rate(s, cart)
    if s.dmc_remaining and not s.dmc_buffered:
        apu.fetch_sample(s, START)


def fits(fields: dict[str, bytes], rom: Rom) -> bool:
    """Whether a state has the registers and the kind of CHR that the ROM's board has."""
    same_registers = TELLTALES & fields.keys() == BOARD_FIELDS.get(rom.mapper, LATCH_FIELDS)
    return same_registers and ("CHRR" in fields) != bool(rom.chr)


def _check_board(rom: Rom, fields: _Fields) -> None:
    if not fits(fields.named, rom):
        raise RamcadeError(
            f"The save state is of another kind of cartridge than {rom.name}, which is {MAPPERS[rom.mapper]} with "
            f"CHR {'ROM' if rom.chr else 'RAM'}. Load it with its own ROM."
        )


def _load_board(s: Machine, cart: Cart, fields: _Fields) -> None:
    if wram := fields.named.get("WRAM"):
        s.wram[:] = np.resize(np.frombuffer(wram, np.uint8), len(s.wram))  # A small chip is mirrored.
    if not cart.chr_banks:
        s.chr_ram[:] = fields.array("CHRR", len(s.chr_ram))

    mirroring = s.mirroring
    if cart.mapper == MMC1:
        s.bank_select, *s.bank_registers[:3] = fields.array("DREG", 4).tolist()
        bits = min(fields.number("BFRS"), 4)
        s.mmc1_shift = (fields.number("BFFR") << 1 | 1) << 4 - bits
        mirroring = s.bank_select & 3
    elif cart.mapper == MMC3:
        s.bank_registers[:] = fields.array("REGS", 8)
        s.bank_select, s.irq_counter, s.irq_latch = map(fields.number, ("CMD", "IRQC", "IRQL"))
        s.irq_reload, s.irq_enabled = map(fields.number, ("IRQR", "IRQA"))
        mirroring = video.VERTICAL + (fields.number("A000") & 1)
    elif cart.mapper == MMC2:
        s.bank_registers[:5] = fields.number("PREG"), *fields.array("CREG", 4)
        s.mmc2_latches = fields.number("LAT0") | fields.number("LAT1") << 1
        mirroring = video.VERTICAL if fields.number("MIRR") else video.HORIZONTAL
    elif cart.mapper != NROM:
        s.bank_registers[0] = latch = fields.number("LATC")
        if cart.mapper == AXROM:
            mirroring = latch >> 4 & 1
    if s.mirroring != video.FOUR_SCREEN:
        s.mirroring = mirroring
