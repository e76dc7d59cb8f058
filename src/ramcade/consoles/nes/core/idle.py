"""Idle loop detection and skipping.

One iteration of a loop is run exactly. If it leaves the machine unchanged, so will every later one, until an interrupt
comes or PPUSTATUS changes, so those iterations are replaced by their cycles. Now and then a frame is probed for such
loops, and their first instructions are marked so that the fast interpreter stops there. Marks decide only when to
check, so they cannot change a result, and machines and threads share them without locks.
"""

import numpy as np

from ramcade.consoles.nes.core import apu, bus, cpu, ppu
from ramcade.consoles.nes.core.cartridge import MAX_PRG
from ramcade.consoles.nes.core.interpreter import step
from ramcade.consoles.nes.core.llvm import compile_once, scratch_machine
from ramcade.consoles.nes.core.opcodes import OPCODES, Access
from ramcade.consoles.nes.core.state import NEVER, Cart, Machine
from ramcade.jit import inline

MAX_LOOP_LENGTH = 64  # instructions
PROBE_PERIOD = 128  # frames
PROBE_INTERVAL = 2503  # cycles
MARK_LIFETIME = 16
"""A mark expires after this many probes in a row that found no idle loop."""

WRITES = np.array([opcode.access >= Access.MODIFY or opcode.name in ("jsr", "pha", "php") for opcode in OPCODES])


@inline
def code_index(nes: Machine) -> int:
    """Return the index of PC in `Cart.code`."""
    return nes.prg_offsets[(nes.pc >> 13) & 7] + nes.pc  # type: ignore[no-any-return]


@inline
def schedule_probe(nes: Machine, cart: Cart) -> None:
    """Schedule a new frame's first probe, if it gets any. The time varies, so that short loops are found too."""
    cart.frames_run += 1
    probed = cart.skip_idle and cart.frames_run % PROBE_PERIOD == 0
    nes.pause_at = nes.cycle + cart.frames_run * 15 % PROBE_INTERVAL if probed else NEVER


@inline
def packed_registers(nes: Machine) -> int:
    """Return A, X, Y, SP and P packed into one integer."""
    return nes.a | (nes.x << 8) | (nes.y << 16) | (nes.sp << 24) | (cpu.status(nes, nes) << 32)


@compile_once
def skip_idle_loop(nes: Machine, cart: Cart) -> int:
    """Run one iteration of the loop that the CPU may be in, and skip the iterations that would repeat it.

    Return the code index of the loop's start, or -1 if it is not an idle loop.
    """
    before = scratch_machine()
    pc = nes.pc
    registers = packed_registers(nes)
    start_cycle = nes.cycle - nes.stalls
    effects = nes.effects
    polls = nes.polls
    until = nes.deadline
    head = code_index(nes)
    head_rank = (nes.sp << 16) | (0xFFFF - nes.pc)
    wrote = False
    for _ in range(MAX_LOOP_LENGTH):
        if not wrote and WRITES[bus.peek(nes, cart, nes.pc)]:
            wrote = True
            for i in range(0x800):
                before.ram[i] = nes.ram[i]
        step(nes, cart)
        if nes.effects != effects or nes.cycle >= until or nes.jammed:
            return -1
        if nes.polls != polls:
            polls = nes.polls
            until = min(until, ppu.status_changes_at(nes, cart))
        if nes.pc == pc and nes.sp == ((registers >> 24) & 0xFF):
            break
        rank = (nes.sp << 16) | (0xFFFF - nes.pc)  # The start is the lowest address outside any subroutine.
        if rank > head_rank:
            head = code_index(nes)
            head_rank = rank
    if nes.pc != pc or packed_registers(nes) != registers:
        return -1
    if wrote:
        differences = 0
        for i in range(0x800):
            differences |= before.ram[i] ^ nes.ram[i]
        if differences:
            return -1
    period = nes.cycle - nes.stalls - start_cycle
    nes.cycle += max(apu.cycles_until(nes, cart, min(until, nes.deadline)) - 1, 0) // period * period
    apu.steal_cycles(nes, cart)
    return head


@compile_once
def probe_idle_loop(nes: Machine, cart: Cart) -> None:
    """Try to skip an idle loop from here. Mark its start if there is one, and otherwise age this address's mark."""
    here = code_index(nes)
    head = skip_idle_loop(nes, cart)
    if 0 <= head < MAX_PRG:
        if cart.idle_marks[head] != MARK_LIFETIME:
            cart.idle_marks[head] = MARK_LIFETIME
            cart.code[head, 0] = 0
    elif here < MAX_PRG:
        lifetime = cart.idle_marks[here]
        if lifetime:
            cart.idle_marks[here] = lifetime - 1
        if lifetime == 1:
            cart.code[here, 0] = cart.handlers[here]
