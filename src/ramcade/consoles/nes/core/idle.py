"""Idle loop detection and skipping.

One iteration of a loop is run exactly. If it leaves the machine unchanged, so will every later one, until an interrupt
comes or PPUSTATUS changes, so those iterations are replaced by their cycles. Now and then a frame is probed for such
loops, and their first instructions are marked, so that translated code returns when it jumps back to one. Marks decide
only when to check, so they cannot change a result, and machines and threads share them without locks.
"""

import numpy as np

from ramcade.consoles.nes.core import apu, bus, cpu, ppu
from ramcade.consoles.nes.core.interpreter import step
from ramcade.consoles.nes.core.opcodes import OPCODES, Access
from ramcade.consoles.nes.core.state import Cart, Machine, scratch_machine
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once

MAX_LOOP_LENGTH = 64  # instructions
PROBE_PERIOD = 128
"""About one frame in this many is probed."""
PROBE_INTERVAL = 2503  # cycles
MARK_LIFETIME = 16
"""A mark expires when, in probed frames, it has led to no idle loop this many times in a row."""

WRITES = np.array([opcode.access >= Access.MODIFY or opcode.name in ("jsr", "pha", "php") for opcode in OPCODES])


@inline
def location(nes: Machine) -> int:
    """Return the location of PC."""
    return i64(nes.location_offsets[(nes.pc >> 13) & 7]) + nes.pc


@inline
def is_probed(nes: Machine) -> bool:
    """Return whether this frame is probed for idle loops."""
    return 0 < nes.pause_at < NEVER


@inline
def schedule_probe(nes: Machine, cart: Cart) -> None:
    """Schedule a new frame's first probe, if it gets any. The time varies, so that short loops are found too."""
    probed = cart.skip_idle and (nes.cycle ^ nes.frame) % PROBE_PERIOD == 0
    nes.pause_at = nes.cycle + nes.cycle % PROBE_INTERVAL if probed else NEVER


@inline
def packed_registers(nes: Machine) -> int:
    """Return A, X, Y, SP and P packed into one integer."""
    return nes.a | (nes.x << 8) | (nes.y << 16) | (nes.sp << 24) | (cpu.status(nes) << 32)


@compile_once
def skip_idle_loop(nes: Machine, cart: Cart, max_length: int) -> bool:
    """Run one iteration of the loop that the CPU may be in, and skip the iterations that would repeat it.

    Return whether it was an idle loop of at most `max_length` instructions, and if so mark its start.
    """
    before = scratch_machine()
    pc = nes.pc
    registers = packed_registers(nes)
    start_cycle = nes.cycle - nes.stalls
    effects = nes.effects
    polls = nes.polls
    until = nes.deadline
    head = location(nes)
    head_rank = (nes.sp << 16) | (0xFFFF - nes.pc)
    wrote = False
    length = 0
    while length < max_length:
        length += 1
        if not wrote and WRITES[bus.peek(nes, cart, nes.pc)]:
            wrote = True
            for i in range(0x800):
                before.ram[i] = nes.ram[i]
        step(nes, cart)
        if nes.effects != effects or nes.cycle >= until or nes.jammed:
            return False
        if nes.polls != polls:
            polls = nes.polls
            until = min(until, ppu.status_changes_at(nes, cart))
        if nes.pc == pc and nes.sp == ((registers >> 24) & 0xFF):
            break
        rank = (nes.sp << 16) | (0xFFFF - nes.pc)  # The start is the lowest address outside any subroutine.
        if rank > head_rank:
            head = location(nes)
            head_rank = rank
    if nes.pc != pc or packed_registers(nes) != registers:
        return False
    if wrote:
        differences = 0
        for i in range(0x800):
            differences |= before.ram[i] ^ nes.ram[i]
        if differences:
            return False
    period = nes.cycle - nes.stalls - start_cycle
    nes.cycle += max(apu.cycles_until(nes, cart, min(until, nes.deadline)) - 1, 0) // period * period
    apu.steal_cycles(nes, cart)
    if is_probed(nes):  # Writing in every frame would pass these bytes from core to core.
        cart.idle_lengths[head] = length
        cart.idle_lifetimes[head] = MARK_LIFETIME
    return True


@inline
def follow_mark(nes: Machine, cart: Cart) -> None:
    """Try to skip the idle loop that is marked at PC, and age the mark if there is none."""
    here = location(nes)
    if not skip_idle_loop(nes, cart, i64(cart.idle_lengths[here])) and is_probed(nes):
        lifetime = i64(cart.idle_lifetimes[here])
        cart.idle_lifetimes[here] = max(lifetime - 1, 0)
        if lifetime <= 1:
            cart.idle_lengths[here] = 0
