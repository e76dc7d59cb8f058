"""Skipping the loops in which a game only waits.

One turn of a loop is run and watched. If it leaves the machine as it found it, every later turn will too, until an
interrupt comes or PPUSTATUS changes; so those turns are replaced by their cycles. Now and then a frame is scouted for
such loops, and their first instructions are marked so that `sprint` stops there. Marks decide only when to look, so
they cannot change a result, and machines and threads share them freely.
"""

import numpy as np

from ramcade.consoles.nes import apu, bus, cpu, ppu
from ramcade.consoles.nes.compiler import outline, scratch
from ramcade.consoles.nes.opcodes import OPCODES, Access
from ramcade.consoles.nes.records import NEVER, Cart, Machine
from ramcade.consoles.nes.rom import MAX_PRG
from ramcade.consoles.nes.step import step
from ramcade.jit import inline

LONGEST_LOOP = 64  # instructions
SCOUT_EVERY = 128  # frames
SCOUT_STRIDE = 2503  # cycles
PATIENCE = 16
"""A mark is taken off after this many looks in a row that found no idle loop."""

WRITES = np.array([opcode.access >= Access.MODIFY or opcode.name in ("jsr", "pha", "php") for opcode in OPCODES])


@inline
def code_index(s: Machine) -> int:
    return s.prg_offsets[s.pc >> 13 & 7] + s.pc  # type: ignore[no-any-return]


@inline
def plan_scouting(s: Machine, cart: Cart) -> None:
    """Choose when in a new frame to look first. The moment varies, so that short loops are found too."""
    cart.frames_run += 1
    scouted = cart.skip_idle and cart.frames_run % SCOUT_EVERY == 0
    s.pause_at = s.cycle + cart.frames_run * 15 % SCOUT_STRIDE if scouted else NEVER


@inline
def registers(s: Machine) -> int:
    return s.a | s.x << 8 | s.y << 16 | s.sp << 24 | cpu.status(s, s) << 32


@outline
def skip(s: Machine, cart: Cart) -> int:
    """Run one turn of the loop that the CPU may be in, and skip the turns that would repeat it.

    Returns the code index of the loop's start, or -1 if it is not idle.
    """
    before = scratch()
    pc, state, work, effects, polls = s.pc, registers(s), s.cycle - s.stalls, s.effects, s.polls
    until = s.deadline
    head, head_rank = code_index(s), s.sp << 16 | 0xFFFF - s.pc
    wrote = False
    for _ in range(LONGEST_LOOP):
        if not wrote and WRITES[bus.peek(s, cart, s.pc)]:
            wrote = True
            for i in range(0x800):
                before.ram[i] = s.ram[i]
        step(s, cart)
        if s.effects != effects or s.cycle >= until or s.jammed:
            return -1
        if s.polls != polls:
            polls = s.polls
            until = min(until, ppu.status_changes_at(s, cart))
        if s.pc == pc and s.sp == state >> 24 & 0xFF:
            break
        rank = s.sp << 16 | 0xFFFF - s.pc  # The start is the lowest address outside any subroutine.
        if rank > head_rank:
            head, head_rank = code_index(s), rank
    if s.pc != pc or registers(s) != state:
        return -1
    if wrote:
        differences = 0
        for i in range(0x800):
            differences |= before.ram[i] ^ s.ram[i]
        if differences:
            return -1
    period = s.cycle - s.stalls - work
    s.cycle += max(apu.cycles_until(s, cart, min(until, s.deadline)) - 1, 0) // period * period
    apu.steal_cycles(s, cart)
    return head


@outline
def look(s: Machine, cart: Cart) -> None:
    """Try to skip from here, and update the marks by what came of it."""
    here = code_index(s)
    head = skip(s, cart)
    if 0 <= head < MAX_PRG:
        if cart.marks[head] != PATIENCE:
            cart.marks[head] = PATIENCE
            cart.code[head, 0] = 0
    elif here < MAX_PRG:
        patience = cart.marks[here]
        if patience:
            cart.marks[here] = patience - 1
        if patience == 1:
            cart.code[here, 0] = cart.handlers[here]
