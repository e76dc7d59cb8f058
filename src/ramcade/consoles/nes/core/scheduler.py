"""The frame scheduler, which is the core's entry point.

An interpreter's time goes on mispredicted branches, and the host's predictor remembers only a few hundred. So the
machines of a group are interleaved through a frame in short time slices. Those that wait at the same address run one
after another, and all but the first find the predictor trained. The order cannot change a result.
"""

import numpy as np

from ramcade.consoles.nes.core import apu, bus, idle, ppu
from ramcade.consoles.nes.core.fast_interpreter import run_fast, should_yield
from ramcade.consoles.nes.core.interpreter import poll_interrupts, step
from ramcade.consoles.nes.core.llvm import compile_once, fetch_and_increment, link
from ramcade.consoles.nes.core.predecode import MAX_HANDLER_CYCLES
from ramcade.consoles.nes.core.state import NEVER, Array, Cart, Machine
from ramcade.jit import inline, kernel

TIME_SLICE = 150  # cycles
# A queue entry holds the cycles that a machine has run of this frame, above its PC.
PC_BITS = 17
PC_MASK = (1 << PC_BITS) - 1
FINISHED = NEVER | PC_MASK


@compile_once
def slow_path(nes: Machine, cart: Cart) -> None:
    """Handle what the fast interpreter stopped for: a halted CPU, a possible idle loop, or one exact instruction."""
    apu.steal_cycles(nes, cart)
    probing = nes.cycle >= nes.pause_at
    if probing:
        nes.pause_at = nes.cycle + idle.PROBE_INTERVAL
    if nes.jammed:
        nes.cycle = max(nes.cycle + 1, nes.ppu_event_at)
        poll_interrupts(nes, cart, nes.cycle, 1)
        nes.deadline = 0
    elif (probing or cart.idle_marks[idle.code_index(nes)]) and nes.deadline - nes.cycle > MAX_HANDLER_CYCLES:
        idle.probe_idle_loop(nes, cart)
    else:
        step(nes, cart)


@compile_once
def start_frame(nes: Machine, cart: Cart, first_pad: int, second_pad: int) -> None:
    """Set both controllers' buttons for the coming frame."""
    nes.pads[0] = first_pad
    nes.pads[1] = second_pad
    idle.schedule_probe(nes, cart)


@compile_once
def end_frame(nes: Machine, cart: Cart) -> None:
    """Catch up the PPU and APU and clear the derived fields, so that the state does not depend on scheduling."""
    apu.catch_up(nes, cart)
    ppu.catch_up(nes, cart)
    nes.hit_dot = nes.overflow_dot = -1
    nes.crossed = nes.effects = nes.polls = nes.stalls = 0
    nes.deadline = nes.pause_at = nes.turn_ends_at = nes.ppu_event_at = 0


@inline
def minimum(numbers: Array, count: int) -> int:
    """Return the minimum of the first `count` numbers."""
    result = FINISHED
    for i in range(count):
        result = min(result, numbers[i])
    return result


@kernel
def run_frames(
    machines: Array, carts: Array, pads: Array, watch: Array, trace: Array, group_size: int, next_group: Array
) -> None:
    """Run every machine for one frame per row of `pads`, (machines, frames, 2), `group_size` machines at a time.

    The bytes at the addresses `watch` go into `trace`, (machines, frames, len(watch)), after each frame. Threads call
    this with the same arguments, and claim groups through `next_group`, a counter that starts at 0.
    """
    cart: Cart = carts[0]
    queue = np.empty(group_size, np.int64)
    first = fetch_and_increment(next_group) * group_size
    while first < len(machines):
        size = min(group_size, len(machines) - first)
        for row in range(pads.shape[1]):
            for i in range(size):
                start_frame(machines[first + i], cart, pads[first + i, row, 0], pads[first + i, row, 1])
                queue[i] = 0
            earliest = 0
            while earliest != FINISHED:
                for i in range(size):
                    if (queue[i] ^ earliest) & PC_MASK:
                        continue
                    nes: Machine = machines[first + i]
                    frame = nes.frame
                    start_cycle = nes.cycle - (queue[i] >> PC_BITS)
                    nes.turn_ends_at = nes.cycle + TIME_SLICE if size > 1 else NEVER
                    while True:
                        run_fast(nes, cart)
                        if nes.frame != frame or should_yield(nes, nes.pc, nes.cycle):
                            break
                        slow_path(nes, cart)
                    queue[i] = ((nes.cycle - start_cycle) << PC_BITS) | nes.pc if nes.frame == frame else FINISHED
                earliest = minimum(queue, size)
            for i in range(size):
                end_frame(machines[first + i], cart)
                for column in range(len(watch)):
                    trace[first + i, row, column] = bus.peek(machines[first + i], cart, watch[column])
        first = fetch_and_increment(next_group) * group_size
    link()
