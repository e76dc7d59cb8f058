"""Loading the save states of FCEUX and of its fork FCEUmm, the emulator inside stable-retro.

A state is a header followed by sections, most of them lists of named fields. Both emulators save as the visible frame
ends, which is where ramcade's frames end too.
"""

from collections import Counter

import numpy as np

from ramcade.consoles.nes import power, savestate
from ramcade.consoles.nes.core import apu, cpu, vram
from ramcade.consoles.nes.core.scheduler import run_frames
from ramcade.consoles.nes.core.state import BANK, Array, Cart, Machine
from ramcade.consoles.nes.core.timing import PICTURE_END, dot_now
from ramcade.consoles.nes.fceumm_boards import load_board
from ramcade.consoles.nes.ines import Rom
from ramcade.consoles.nes.state_files import Fields
from ramcade.consoles.savestate import damaged
from ramcade.errors import RamcadeError
from ramcade.jit import NEVER

# The bits of IQLB, the pending interrupts.
MAPPER_IRQ = 0x001
RESET = 0x020
NMI = 0x0C0
DMC_IRQ = 0x100
FRAME_IRQ = 0x200
TICKS_PER_CYCLE = 48
"""FCEUmm's counters tick this many times in a CPU cycle."""
START_CYCLE = 1_000_000
"""The cycle on which a loaded machine starts. It leaves room for times in the past."""

JSR = 0x20
TRIAL_FRAMES = 8
MAX_SHIFT = 256
STACK_PAGE = np.arange(cpu.STACK, cpu.STACK + 0x100)


def load(state: bytes, rom: Rom, cart: Cart) -> Array:
    """Return the machine in `state`, as an array of one. `check_revision` tests whether it belongs to this ROM."""
    fields = Fields(state)
    machines = power.power_on(rom, cart)
    nes: Machine = machines[0]
    try:
        _load_cpu(nes, cart, fields)
        _load_ppu(nes, fields)
        _load_apu(nes, cart, fields)
        load_board(nes, cart, rom, fields)
        savestate.validate_and_complete(nes, cart)
        if fields.number("IQLB", 4) & RESET:  # It was saved before its first frame.
            power.press_reset(nes, cart)
    except (ValueError, OverflowError) as error:
        raise damaged(error) from error
    nes.dot = 0  # The state has no log, so the whole frame is drawn with the last register values.
    vram.log_registers(nes)
    nes.dot = PICTURE_END
    return machines


def _load_cpu(nes: Machine, cart: Cart, fields: Fields) -> None:
    nes.ram[:] = fields.array("RAM", 0x800)
    nes.pc = fields.number("PC", 2)
    nes.a, nes.x, nes.y, nes.sp, nes.jammed = map(fields.number, ("A", "X", "Y", "S", "JAMM"))
    cpu.set_status(nes, fields.number("P"))

    nes.cycle = START_CYCLE
    nes.frame_start = 0
    nes.dot = PICTURE_END
    overshoot = -fields.number("ICou", 4) // (15 if cart.pal else 16)  # dots that the last instruction ran over
    nes.frame_start = dot_now(nes, cart) - PICTURE_END - overshoot
    pending = fields.number("IQLB", 4)
    nes.nmi_at, nes.mapper_irq_at, nes.dmc_irq_at, nes.frame_irq_at = (
        START_CYCLE - 2 if pending & line else NEVER for line in (NMI, MAPPER_IRQ, DMC_IRQ, FRAME_IRQ)
    )

    nes.strobe = fields.number("LSTS")
    nes.pads[:] = fields.array("JOYS", 4)[:2]
    for port, bits_read in enumerate(fields.array("JYRB", 2).tolist()):
        nes.pad_shifts[port] = ((0xFF00 | int(nes.pads[port])) >> min(bits_read, 8)) & 0xFF


def _load_ppu(nes: Machine, fields: Fields) -> None:
    nes.nametables[:0x800] = fields.array("NTAR", 0x800)
    if "EXNR" in fields.named:
        nes.nametables[0x800:] = fields.array("EXNR", 0x800)
    nes.palette[:] = fields.array("PRAM", 0x20) & 0x3F
    nes.oam[:] = fields.array("SPRA", 0x100)
    nes.ppu_control, nes.ppu_mask, status, nes.oam_address = fields.array("PPUR", 4).tolist()
    nes.ppu_status = status & (vram.VBLANK | vram.SPRITE_0_HIT | vram.OVERFLOW)
    nes.fine_x, nes.write_toggle, nes.read_buffer, nes.ppu_latch = map(fields.number, ("XOFF", "VTGL", "VBUF", "PGEN"))
    nes.vram_address = fields.number("RADD", 2) & 0x7FFF
    nes.temp_address = fields.number("TADD", 2) & 0x7FFF
    nes.odd_frame = fields.number("KOOK") ^ 1  # Their flag describes the next frame.


def _load_apu(nes: Machine, cart: Cart, fields: Fields) -> None:
    nes.five_step, nes.frame_irq_inhibited = divmod(fields.number("IQFM") & 3, 2)
    length = apu.sequence_length(nes, cart)
    steps = 4 + nes.five_step
    elapsed = (fields.number("FCNT") or steps) * length // steps - fields.number("FHCN", 4) // TICKS_PER_CYCLE
    nes.sequence_at = START_CYCLE - min(max(elapsed, 0), length - 3)
    nes.half_frame_at = nes.sequence_at + apu.FIRST_HALF_FRAME[cart.pal]
    if nes.half_frame_at <= START_CYCLE:
        nes.half_frame_at = nes.sequence_at + length - 1
    nes.frame_irq_at = min(nes.frame_irq_at, apu.next_frame_irq(nes, cart))

    nes.channels_enabled = fields.number("ENCH") & 15
    for channel, control in enumerate(fields.array("PSG", 16)[::4].tolist()):
        nes.lengths[channel] = fields.number(f"LEN{channel}", 4) & 0xFF
        nes.channels_halted |= ((control >> (7 if channel == apu.TRIANGLE else 5)) & 1) << channel

    nes.dmc_control, nes.dmc_length = map(fields.number, ("5FMT", "5SZL"))
    nes.dmc_buffered = fields.number("5HVD" if "5HVD" in fields.named else "5VDM")  # FCEUX's name, and FCEUmm's
    nes.dmc_remaining = fields.number("5SIZ", 4)
    nes.dmc_at = START_CYCLE + fields.number("5ACC", 4) + ((7 - fields.number("5BIT")) & 7) * apu.dmc_rate(nes, cart)
    if nes.dmc_remaining and not nes.dmc_buffered:
        apu.fetch_sample(nes, START_CYCLE)


def check_revision(machine: Array, carts: Array, rom: Rom) -> None:
    """Refuse a loaded machine, an array of one, if there is evidence that it was saved with another ROM.

    These states do not name their ROM. But the stack page keeps the return addresses of the last frame's calls, and a
    game makes much the same calls in every frame. So a copy of the machine is run for a few frames. With the state's
    own ROM, it writes the addresses that were there. With another revision, whose routines have moved, it writes the
    same addresses shifted by a few bytes.
    """
    if evidence := _mismatch_evidence(machine, carts):
        raise RamcadeError(
            f"The save state was made with another game, or another revision of it, than {rom.name} (SHA-1 "
            f"{rom.sha1}): {evidence}. Load it with its own ROM."
        )


def _mismatch_evidence(machine: Array, carts: Array) -> str:
    """Return why the machine seems to be of another ROM, or "" if it does not."""
    trial = machine.copy()
    stacks = np.empty((1, TRIAL_FRAMES, 0x100), np.uint8)
    pads = np.zeros((1, TRIAL_FRAMES, 2), np.uint8)
    arguments = (trial.ctypes.data, trial.itemsize, carts.ctypes.data, pads, STACK_PAGE, stacks, np.zeros(1, np.int64))
    power.prepare_core(arguments)
    run_frames(*arguments)
    if trial["jammed"][0] > machine["jammed"][0]:
        return "it crashes at once"

    banks = carts["prg"][0, : carts["prg_banks"][0] * BANK].reshape(-1, BANK)
    saved = _words(machine["ram"][0, STACK_PAGE])
    written = _words(stacks[0])
    shifts: Counter[int] = Counter()
    for slot in np.flatnonzero((saved >= 0x8002) & (written != saved).all(axis=0)):
        for word in np.unique(written[:, slot]):
            calls = banks[:, (word - 2) % BANK] == JSR  # A call pushes the address of its own last byte.
            if abs(word - saved[slot]) <= MAX_SHIFT and calls.any():
                saved_is_call = JSR in banks[calls, (saved[slot] - 2) % BANK]
                if not saved_is_call:
                    shifts[word - saved[slot]] += 1
    if max(shifts.values(), default=0) >= 2:
        return "the routines that it was calling are at other addresses here"
    return ""


def _words(stack: Array) -> Array:
    """Return the little-endian 16-bit word that starts at each byte but the last."""
    return np.asarray(stack[..., :-1] | (stack[..., 1:].astype(np.int64) << 8))
