"""Running whole frames: the core's entry point.

An interpreter's time goes on the jumps that the host fails to predict, and the host remembers only a few hundred.
So the machines of a squad go through a frame together, in short turns. Those that wait at the same address go one
after another, and all but the first find that stretch of the program learnt. The order cannot change a result.
"""

import numpy as np

from ramcade.consoles.nes import apu, bus, idle, ppu
from ramcade.consoles.nes.compiler import claim, link, outline
from ramcade.consoles.nes.decode import OVERRUN
from ramcade.consoles.nes.records import NEVER, Array, Cart, Machine
from ramcade.consoles.nes.sprint import gives_way, sprint
from ramcade.consoles.nes.step import conclude, step
from ramcade.jit import inline, kernel

CORE = "the NES core (about half a minute)"
LARGEST_SQUAD = 64
SHORTEST_TURN = 150  # cycles
PLACE_BITS = 17
PLACE = (1 << PLACE_BITS) - 1
FINISHED = NEVER | PLACE


@outline
def walk(s: Machine, cart: Cart) -> None:
    """Do what `sprint` stopped for."""
    apu.steal_cycles(s, cart)
    scouting = s.cycle >= s.pause_at
    if scouting:
        s.pause_at = s.cycle + idle.SCOUT_STRIDE
    if s.jammed:
        s.cycle = max(s.cycle + 1, s.ppu_event_at)
        conclude(s, cart, s.cycle, 1)
        s.deadline = 0
    elif (scouting or cart.marks[idle.code_index(s)]) and s.deadline - s.cycle > OVERRUN:
        idle.look(s, cart)
    else:
        step(s, cart)


@outline
def start_frame(s: Machine, cart: Cart, first_pad: int, second_pad: int) -> None:
    s.pads[0] = first_pad
    s.pads[1] = second_pad
    idle.plan_scouting(s, cart)


@outline
def end_frame(s: Machine, cart: Cart) -> None:
    """Settle what was put off, so that the record does not depend on how the frame was run."""
    apu.catch_up(s, cart)
    ppu.catch_up(s, cart)
    s.hit_dot = s.overflow_dot = -1
    s.crossed = s.effects = s.polls = s.stalls = s.deadline = s.pause_at = s.turn_ends_at = s.ppu_event_at = 0


@inline
def least(numbers: Array, count: int) -> int:
    result = FINISHED
    for i in range(count):
        result = min(result, numbers[i])
    return result


@kernel
def run_frames(
    machines: Array, carts: Array, pads: Array, watch: Array, trace: Array, squad: int, claimed: Array
) -> None:
    """Run machines, `squad` at a time, until none is left. Threads share `claimed`, a counter that starts at 0."""
    cart: Cart = carts[0]
    queue = np.empty(squad, np.int64)  # For each machine, the cycles that it has run of this frame, and then its PC.
    first = claim(claimed) * squad
    while first < len(machines):
        size = min(squad, len(machines) - first)
        for row in range(pads.shape[1]):
            for i in range(size):
                start_frame(machines[first + i], cart, pads[first + i, row, 0], pads[first + i, row, 1])
                queue[i] = 0
            hindmost = 0
            while hindmost != FINISHED:
                for i in range(size):
                    if (queue[i] ^ hindmost) & PLACE:
                        continue
                    s: Machine = machines[first + i]
                    frame, began = s.frame, s.cycle - (queue[i] >> PLACE_BITS)
                    s.turn_ends_at = s.cycle + SHORTEST_TURN if size > 1 else NEVER
                    while True:
                        sprint(s, cart)
                        if s.frame != frame or gives_way(s, s.pc, s.cycle):
                            break
                        walk(s, cart)
                    queue[i] = s.cycle - began << PLACE_BITS | s.pc if s.frame == frame else FINISHED
                hindmost = least(queue, size)
            for i in range(size):
                end_frame(machines[first + i], cart)
                for column in range(len(watch)):
                    trace[first + i, row, column] = bus.peek(machines[first + i], cart, watch[column])
        first = claim(claimed) * squad
    link()
