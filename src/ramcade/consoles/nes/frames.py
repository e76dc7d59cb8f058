"""Running whole frames: the core's entry point."""

from ramcade.consoles.nes import apu, bus, idle, ppu
from ramcade.consoles.nes.compiler import claim, link, outline
from ramcade.consoles.nes.decode import OVERRUN
from ramcade.consoles.nes.records import Array, Cart, Machine
from ramcade.consoles.nes.sprint import sprint
from ramcade.consoles.nes.step import step
from ramcade.jit import entry

CORE = "the NES core (about half a minute)"


@outline
def walk(s: Machine, cart: Cart, scouting: bool) -> int:
    """Do what `sprint` stopped for. Returns how many cycles it may have next."""
    apu.steal_cycles(s, cart)
    if s.jammed:
        s.cycle = max(s.cycle + 1, s.ppu_event_at)
        ppu.catch_up(s, cart)
        ppu.schedule(s, cart)
        return 0
    if (scouting or cart.marks[idle.code_index(s)]) and s.deadline - s.cycle > OVERRUN:
        idle.look(s, cart)
    else:
        step(s, cart)
    return apu.cycles_until(s, cart, s.deadline) - OVERRUN


@outline
def end_frame(s: Machine, cart: Cart) -> None:
    """Settle what was put off, so that the record does not depend on how the frame was run."""
    apu.catch_up(s, cart)
    ppu.catch_up(s, cart)
    s.hit_dot = s.overflow_dot = -1
    s.crossed = s.effects = s.polls = s.stalls = s.deadline = s.ppu_event_at = 0


@entry
def run_frames(machines: Array, carts: Array, pads: Array, watch: Array, trace: Array, claimed: Array) -> None:
    """Run machines until none is left. Threads share the work by sharing `claimed`, a counter that starts at 0."""
    cart: Cart = carts[0]
    index = claim(claimed)
    while index < len(machines):
        s: Machine = machines[index]
        for row in range(pads.shape[1]):
            s.pads[0] = pads[index, row, 0]
            s.pads[1] = pads[index, row, 1]
            frame = s.frame
            stride = idle.SCOUT_STRIDE if cart.skip_idle and frame % idle.SCOUT_EVERY == 0 else 1 << 20
            scout_at = s.cycle + stride // 2 + frame % 61
            cycles = 0
            while s.frame == frame:
                if cycles > 0:
                    sprint(s, cart, min(cycles, scout_at - s.cycle))
                scouting = s.cycle >= scout_at
                cycles = walk(s, cart, scouting)
                if scouting:
                    scout_at = s.cycle + stride
            end_frame(s, cart)
            for column in range(len(watch)):
                trace[index, row, column] = bus.peek(s, cart, watch[column])
        index = claim(claimed)
    link()
