"""The parts of the APU that a program can observe: length counters, two interrupts and the DMC's stolen cycles."""

import numpy as np

from ramcade.consoles.nes.core.state import SOUND_LOG_ROWS, Cart, Machine
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once

# The values that a length counter can be loaded with.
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
def dmc_rate(nes: Machine, cart: Cart) -> int:
    """Return the CPU cycles for each bit of a DMC sample."""
    return i64(DMC_RATES[cart.pal & 1, nes.dmc_control & 15])


@inline
def fetch_sample(nes: Machine, time: int) -> None:
    """Fetch one byte of the DMC's sample at cycle `time`, which stalls the CPU."""
    nes.cycle += DMC_STALL
    nes.stalls += DMC_STALL
    nes.dmc_buffered = 1
    nes.dmc_remaining -= 1
    if nes.dmc_remaining == 0:
        if nes.dmc_control & DMC_LOOP:
            nes.dmc_remaining = 16 * nes.dmc_length + 1
        elif nes.dmc_control & DMC_IRQ:
            nes.dmc_irq_at = min(nes.dmc_irq_at, time)


@compile_once
def run_dmc(nes: Machine, cart: Cart) -> None:
    """Run the DMC up to the CPU's cycle."""
    while nes.dmc_at <= nes.cycle:
        nes.dmc_buffered = 0
        if nes.dmc_remaining:
            fetch_sample(nes, nes.dmc_at)
        nes.dmc_at += 8 * dmc_rate(nes, cart)


@inline
def steal_cycles(nes: Machine, cart: Cart) -> None:
    """Stall the CPU for the sample bytes due so far. Only I/O can observe this, so it may wait until then."""
    if nes.dmc_remaining and nes.dmc_at <= nes.cycle:
        run_dmc(nes, cart)


@inline
def cycles_until(nes: Machine, cart: Cart, time: int) -> int:
    """Return a lower bound on the cycles that the CPU gets before `time`, after the DMC's stalls."""
    cycles = time - nes.cycle
    if nes.dmc_remaining and nes.dmc_at <= time:
        cycles -= DMC_STALL * ((time - nes.dmc_at) // (8 * dmc_rate(nes, cart)) + 1)
    return cycles


@inline
def sample_end_at(nes: Machine, cart: Cart) -> int:
    """Return the cycle on which the current sample will raise its interrupt, or NEVER."""
    if nes.dmc_remaining and (nes.dmc_control & (DMC_IRQ | DMC_LOOP)) == DMC_IRQ:
        return nes.dmc_at + (nes.dmc_remaining - 1) * 8 * dmc_rate(nes, cart)
    return NEVER


@inline
def sequence_length(nes: Machine, cart: Cart) -> int:
    """Return the CPU cycles in the frame counter's sequence."""
    return i64(SEQUENCE_LENGTHS[cart.pal & 1, nes.five_step & 1])


@inline
def clock_lengths(nes: Machine) -> None:
    """Decrement the length counters that are not halted."""
    for channel in range(4):
        if nes.lengths[channel] and not (nes.channels_halted >> channel) & 1:
            nes.lengths[channel] -= 1


@compile_once
def catch_up(nes: Machine, cart: Cart) -> None:
    """Run the frame counter and the DMC up to the CPU's cycle."""
    while nes.half_frame_at <= nes.cycle:
        clock_lengths(nes)
        last = nes.sequence_at + sequence_length(nes, cart) - 1
        if nes.half_frame_at < last:
            nes.half_frame_at = last
        else:
            nes.sequence_at = last + 1
            nes.half_frame_at = nes.sequence_at + FIRST_HALF_FRAME[cart.pal & 1]
    run_dmc(nes, cart)


@inline
def next_frame_irq(nes: Machine, cart: Cart) -> int:
    """Return the cycle of the frame counter's next interrupt, or NEVER."""
    if nes.five_step or nes.frame_irq_inhibited:
        return NEVER
    return max(nes.sequence_at + sequence_length(nes, cart) - 2, nes.cycle + 1)


@compile_once
def read_status(nes: Machine, cart: Cart) -> int:
    """Return $4015, and acknowledge the frame counter's interrupt."""
    catch_up(nes, cart)
    value = (
        (i64(nes.dmc_remaining > 0) << 4)
        | (i64(nes.frame_irq_at <= nes.cycle) << 6)
        | (i64(nes.dmc_irq_at != NEVER) << 7)
    )
    for channel in range(4):
        value |= i64(nes.lengths[channel] > 0) << channel
    # The flag is set on three cycles running, the last of which begins the next sequence.
    set_again = nes.frame_irq_at <= nes.cycle == nes.sequence_at - 1
    nes.frame_irq_at = nes.cycle + 1 if set_again else next_frame_irq(nes, cart)
    return value


@inline
def restart_sequence(nes: Machine, cart: Cart, value: int) -> None:
    """Write $4017, which sets the frame counter's mode and restarts it."""
    nes.five_step = value >> 7
    nes.frame_irq_inhibited = (value >> 6) & 1
    nes.sequence_at = nes.cycle + 3 + (nes.cycle & 1)
    nes.half_frame_at = nes.sequence_at + FIRST_HALF_FRAME[cart.pal & 1]
    if nes.five_step:
        clock_lengths(nes)
    if nes.frame_irq_inhibited or nes.frame_irq_at > nes.cycle:
        nes.frame_irq_at = next_frame_irq(nes, cart)


@inline
def only_sounds(address: int) -> bool:
    """Return whether an address is that of a register which changes nothing but the sound."""
    return 0x4000 <= address <= 0x4012 and 1 <= address & 3 <= 2


@inline
def latch(nes: Machine, address: int, value: int) -> None:
    """Keep a register's value for the sound. The translator runs this too."""
    nes.sound_registers[address & 0x1F] = value


@inline
def log_write(nes: Machine, cart: Cart, address: int, value: int) -> None:
    row = cart.sound_log_length
    if row < SOUND_LOG_ROWS:
        cart.sound_log[row, 0] = nes.cycle
        cart.sound_log[row, 1] = address & 0x1F
        cart.sound_log[row, 2] = value
        cart.sound_log_length += 1


@compile_once
def write(nes: Machine, cart: Cart, address: int, value: int) -> None:
    """Write an APU register. What affects only the sound is left to `ramcade.consoles.nes.sound`."""
    latch(nes, address, value)
    if cart.logs_sound:
        log_write(nes, cart, address, value & 0xFF)
    catch_up(nes, cart)
    channel = (address >> 2) & 3
    if address < 0x4010:
        if (address & 3) == 0:
            halted = (value >> (7 if channel == TRIANGLE else 5)) & 1
            nes.channels_halted = (nes.channels_halted & ~(1 << channel)) | (halted << channel)
        elif (address & 3) == 3 and (nes.channels_enabled >> channel) & 1:
            nes.lengths[channel] = LENGTHS[(value >> 3) & 31]
    elif address == 0x4010:
        old_rate = dmc_rate(nes, cart)
        nes.dmc_control = value
        whole_bits = min((nes.dmc_at - nes.cycle - 1) // old_rate, 7)  # The bit being played keeps the old rate.
        nes.dmc_at += whole_bits * (dmc_rate(nes, cart) - old_rate)
        if not value & DMC_IRQ:
            nes.dmc_irq_at = NEVER
    elif address == 0x4013:
        nes.dmc_length = value
    elif address == 0x4015:
        nes.channels_enabled = value & 15
        for channel in range(4):
            if not (value >> channel) & 1:
                nes.lengths[channel] = 0
        nes.dmc_irq_at = NEVER
        if not value & 0x10:
            nes.dmc_remaining = 0
        elif nes.dmc_remaining == 0:
            nes.dmc_remaining = 16 * nes.dmc_length + 1
            if not nes.dmc_buffered:
                fetch_sample(nes, nes.cycle)
    elif address == 0x4017:
        restart_sequence(nes, cart, value)
