"""As much of the sound chip as a program can observe: length counters, two interrupts and the DMC's stolen cycles."""

import numpy as np

from ramcade.consoles.nes.compiler import outline
from ramcade.consoles.nes.records import NEVER, Cart, Machine
from ramcade.jit import inline, wide

LENGTHS = np.array(
    [
        [10, 254, 20, 2, 40, 4, 80, 6, 160, 8, 60, 10, 14, 12, 26, 14],
        [12, 16, 24, 18, 48, 20, 96, 22, 192, 24, 72, 26, 16, 28, 32, 30],
    ]
).ravel()

# Each table has a row for NTSC and one for PAL, in CPU cycles.
DMC_RATES = np.array(
    [
        [428, 380, 340, 320, 286, 254, 226, 214, 190, 160, 142, 128, 106, 84, 72, 54],
        [398, 354, 316, 298, 276, 236, 210, 198, 176, 148, 132, 118, 98, 78, 66, 50],
    ]
)
SEQUENCE_LENGTHS = np.array([[29830, 37282], [33254, 41566]])  # of four steps and of five
FIRST_HALF_FRAME = np.array([14913, 16627])

TRIANGLE = 2
DMC_LOOP = 0x40
DMC_IRQ = 0x80
DMC_STALL = 4


@inline
def dmc_rate(s: Machine, cart: Cart) -> int:
    return wide(DMC_RATES[cart.pal & 1, s.dmc_control & 15])


@inline
def fetch_sample(s: Machine, time: int) -> None:
    s.cycle += DMC_STALL
    s.stalls += DMC_STALL
    s.dmc_buffered = 1
    s.dmc_remaining -= 1
    if s.dmc_remaining == 0:
        if s.dmc_control & DMC_LOOP:
            s.dmc_remaining = 16 * s.dmc_length + 1
        elif s.dmc_control & DMC_IRQ:
            s.dmc_irq_at = min(s.dmc_irq_at, time)


@outline
def run_dmc(s: Machine, cart: Cart) -> None:
    while s.dmc_at <= s.cycle:
        s.dmc_buffered = 0
        if s.dmc_remaining:
            fetch_sample(s, s.dmc_at)
        s.dmc_at += 8 * dmc_rate(s, cart)


@inline
def steal_cycles(s: Machine, cart: Cart) -> None:
    """Charge the CPU for the samples fetched so far. Only I/O can tell the time, so this may wait for some."""
    if s.dmc_remaining and s.dmc_at <= s.cycle:
        run_dmc(s, cart)


@inline
def cycles_until(s: Machine, cart: Cart, time: int) -> int:
    """How many cycles the CPU is sure to get before `time`."""
    cycles = time - s.cycle
    if s.dmc_remaining and s.dmc_at <= time:
        cycles -= DMC_STALL * ((time - s.dmc_at) // (8 * dmc_rate(s, cart)) + 1)
    return cycles


@inline
def sample_end_at(s: Machine, cart: Cart) -> int:
    """When the sample that is playing will raise its interrupt."""
    if s.dmc_remaining and s.dmc_control & (DMC_IRQ | DMC_LOOP) == DMC_IRQ:
        return s.dmc_at + (s.dmc_remaining - 1) * 8 * dmc_rate(s, cart)
    return NEVER


@inline
def sequence_length(s: Machine, cart: Cart) -> int:
    return wide(SEQUENCE_LENGTHS[cart.pal & 1, s.five_step & 1])


@inline
def clock_lengths(s: Machine) -> None:
    for channel in range(4):
        if s.lengths[channel] and not s.channels_halted >> channel & 1:
            s.lengths[channel] -= 1


@outline
def catch_up(s: Machine, cart: Cart) -> None:
    while s.half_frame_at <= s.cycle:
        clock_lengths(s)
        last = s.sequence_at + sequence_length(s, cart) - 1
        if s.half_frame_at < last:
            s.half_frame_at = last
        else:
            s.sequence_at = last + 1
            s.half_frame_at = s.sequence_at + FIRST_HALF_FRAME[cart.pal & 1]
    run_dmc(s, cart)


@inline
def next_frame_irq(s: Machine, cart: Cart) -> int:
    if s.five_step or s.frame_irq_inhibited:
        return NEVER
    return max(s.sequence_at + sequence_length(s, cart) - 2, s.cycle + 1)


@outline
def read_status(s: Machine, cart: Cart) -> int:
    catch_up(s, cart)
    value = wide(s.dmc_remaining > 0) << 4 | wide(s.frame_irq_at <= s.cycle) << 6 | wide(s.dmc_irq_at != NEVER) << 7
    for channel in range(4):
        value |= wide(s.lengths[channel] > 0) << channel
    # The flag is set on three cycles running, the last of which begins the next sequence.
    set_again = s.frame_irq_at <= s.cycle == s.sequence_at - 1
    s.frame_irq_at = s.cycle + 1 if set_again else next_frame_irq(s, cart)
    return value


@inline
def restart_sequence(s: Machine, cart: Cart, value: int) -> None:
    s.five_step = value >> 7
    s.frame_irq_inhibited = value >> 6 & 1
    s.sequence_at = s.cycle + 3 + (s.cycle & 1)
    s.half_frame_at = s.sequence_at + FIRST_HALF_FRAME[cart.pal & 1]
    if s.five_step:
        clock_lengths(s)
    if s.frame_irq_inhibited or s.frame_irq_at > s.cycle:
        s.frame_irq_at = next_frame_irq(s, cart)


@outline
def write(s: Machine, cart: Cart, address: int, value: int) -> None:
    catch_up(s, cart)
    channel = address >> 2 & 3
    if address < 0x4010:
        if address & 3 == 0:
            halted = value >> (7 if channel == TRIANGLE else 5) & 1
            s.channels_halted = s.channels_halted & ~(1 << channel) | halted << channel
        elif address & 3 == 3 and s.channels_enabled >> channel & 1:
            s.lengths[channel] = LENGTHS[value >> 3 & 31]
    elif address == 0x4010:
        old_rate = dmc_rate(s, cart)
        s.dmc_control = value
        whole_bits = min((s.dmc_at - s.cycle - 1) // old_rate, 7)  # The bit being played keeps the old rate.
        s.dmc_at += whole_bits * (dmc_rate(s, cart) - old_rate)
        if not value & DMC_IRQ:
            s.dmc_irq_at = NEVER
    elif address == 0x4013:
        s.dmc_length = value
    elif address == 0x4015:
        s.channels_enabled = value & 15
        for channel in range(4):
            if not value >> channel & 1:
                s.lengths[channel] = 0
        s.dmc_irq_at = NEVER
        if not value & 0x10:
            s.dmc_remaining = 0
        elif s.dmc_remaining == 0:
            s.dmc_remaining = 16 * s.dmc_length + 1
            if not s.dmc_buffered:
                fetch_sample(s, s.cycle)
    elif address == 0x4017:
        restart_sequence(s, cart, value)
