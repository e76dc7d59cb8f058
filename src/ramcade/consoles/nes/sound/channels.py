"""The APU's five channels, cycle by cycle: two pulses, the triangle, the noise and the DMC."""

from typing import Annotated

import numpy as np

from ramcade.consoles.nes.core.apu import DMC_LOOP, DMC_RATES, LENGTHS, TRIANGLE
from ramcade.consoles.nes.core.state import PRG, Array
from ramcade.jit import Field, i64, inline, record_dtype

PULSE_1, PULSE_2, NOISE, DMC = 0, 1, 3, 4

# Each channel has four registers from $4000 + 4 * channel.
CONTROL, SWEEP, PERIOD_LOW, PERIOD_HIGH = range(4)
DMC_CONTROL, DMC_LEVEL, DMC_ADDRESS, DMC_LENGTH = range(0x10, 0x14)
STATUS = 0x15

CONSTANT_VOLUME = 0x10
HALT = 0x20
"""It stops the length counter, and makes the envelope loop."""
TRIANGLE_HALT = 0x80
SWEEP_NEGATE = 0x08
SWEEP_ENABLED = 0x80
SHORT_NOISE = 0x80

DUTY_CYCLES = np.array([0b0000_0010, 0b0000_0110, 0b0001_1110, 0b1111_1001])
"""The output in each of a pulse's eight steps, from the lowest bit."""
NOISE_PERIODS = np.array(
    [
        [4, 8, 16, 32, 64, 96, 128, 160, 202, 254, 380, 508, 762, 1016, 2034, 4068],
        [4, 8, 14, 30, 60, 88, 118, 148, 188, 236, 354, 472, 708, 944, 1890, 3778],
    ]
)
"""In CPU cycles, for NTSC and for PAL."""

Number = Annotated[int, Field()]
PerChannel = Annotated[Array, Field(shape=(5,))]


class Channels:
    """The state that a program cannot read, and that the core therefore does not keep. At run time it is a record."""

    pal: Number
    registers: Annotated[Array, Field(shape=(0x20,))]
    """The last value that was written to each."""
    periods: PerChannel
    """Those of the pulses and the triangle. A sweep changes a pulse's."""
    timers: PerChannel
    """CPU cycles until the channel's next step."""
    steps: PerChannel
    """The place in the waveform."""
    lengths: PerChannel
    envelopes: PerChannel
    envelope_dividers: PerChannel
    restarting: PerChannel
    """Whether a note has begun, so that the envelope or the linear counter is to be reloaded."""
    sweep_dividers: PerChannel
    sweep_reloads: PerChannel
    linear_counter: Number
    noise_bits: Number
    dmc_level: Number
    dmc_address: Number
    dmc_bytes_left: Number
    dmc_bits: Number
    """The bits of a byte that are still to play, below a 1 that marks their end."""


CHANNELS = record_dtype(Channels)


@inline
def register(apu: Channels, channel: int, offset: int) -> int:
    return i64(apu.registers[4 * channel + offset])


@inline
def restart_sample(apu: Channels) -> None:
    apu.dmc_address = 0xC000 + 64 * apu.registers[DMC_ADDRESS]
    apu.dmc_bytes_left = 16 * apu.registers[DMC_LENGTH] + 1


@inline
def write(apu: Channels, index: int, value: int) -> None:
    """Write the register at $4000 + `index`."""
    apu.registers[index] = value
    channel, offset = index >> 2, index & 3
    if index == STATUS:
        for each in range(4):
            if not (value >> each) & 1:
                apu.lengths[each] = 0
        if not (value >> DMC) & 1:
            apu.dmc_bytes_left = 0
        elif apu.dmc_bytes_left == 0:
            restart_sample(apu)
    elif index == DMC_LEVEL:
        apu.dmc_level = value & 0x7F
    elif channel >= DMC:
        return
    elif offset == SWEEP:
        apu.sweep_reloads[channel] = 1
    elif offset == PERIOD_LOW:
        apu.periods[channel] = (apu.periods[channel] & 0x700) | value
    elif offset == PERIOD_HIGH:
        apu.periods[channel] = (apu.periods[channel] & 0xFF) | ((value & 7) << 8)
        apu.restarting[channel] = 1
        if (apu.registers[STATUS] >> channel) & 1:
            apu.lengths[channel] = LENGTHS[(value >> 3) & 31]
        if channel < TRIANGLE:
            apu.steps[channel] = 0


# What the frame counter clocks


@inline
def clock_envelope(apu: Channels, channel: int) -> None:
    control = register(apu, channel, CONTROL)
    if apu.restarting[channel]:
        apu.restarting[channel] = 0
        apu.envelopes[channel] = 15
        apu.envelope_dividers[channel] = control & 15
    elif apu.envelope_dividers[channel]:
        apu.envelope_dividers[channel] -= 1
    else:
        apu.envelope_dividers[channel] = control & 15
        if apu.envelopes[channel]:
            apu.envelopes[channel] -= 1
        elif control & HALT:
            apu.envelopes[channel] = 15


@inline
def clock_quarter_frame(apu: Channels) -> None:
    """Clock the envelopes and the triangle's linear counter."""
    for channel in (PULSE_1, PULSE_2, NOISE):
        clock_envelope(apu, channel)
    control = register(apu, TRIANGLE, CONTROL)
    if apu.restarting[TRIANGLE]:
        apu.linear_counter = control & 0x7F
    elif apu.linear_counter:
        apu.linear_counter -= 1
    if not control & TRIANGLE_HALT:
        apu.restarting[TRIANGLE] = 0


@inline
def sweep_target(apu: Channels, pulse: int) -> int:
    sweep, period = register(apu, pulse, SWEEP), i64(apu.periods[pulse])
    change = period >> (sweep & 7)
    if sweep & SWEEP_NEGATE:  # The first pulse adds the ones' complement, and the second the two's.
        return max(period - change - i64(pulse == PULSE_1), 0)
    return period + change


@inline
def is_muted(apu: Channels, pulse: int) -> bool:
    """Return whether a pulse's period, or its sweep's target, is out of range. That mutes it with the sweep off too."""
    return bool(apu.periods[pulse] < 8 or sweep_target(apu, pulse) > 0x7FF)


@inline
def clock_half_frame(apu: Channels) -> None:
    """Clock the length counters and the sweeps."""
    for channel in range(4):
        is_halted = register(apu, channel, CONTROL) & (TRIANGLE_HALT if channel == TRIANGLE else HALT)
        if apu.lengths[channel] and not is_halted:
            apu.lengths[channel] -= 1
    for pulse in (PULSE_1, PULSE_2):
        sweep = register(apu, pulse, SWEEP)
        if apu.sweep_dividers[pulse] == 0 and sweep & SWEEP_ENABLED and sweep & 7 and not is_muted(apu, pulse):
            apu.periods[pulse] = sweep_target(apu, pulse)
        if apu.sweep_dividers[pulse] == 0 or apu.sweep_reloads[pulse]:
            apu.sweep_dividers[pulse] = (sweep >> 4) & 7
            apu.sweep_reloads[pulse] = 0
        else:
            apu.sweep_dividers[pulse] -= 1


# One CPU cycle of each channel. Each function returns the channel's output.


@inline
def timer_expires(apu: Channels, channel: int, period: int) -> bool:
    apu.timers[channel] -= 1
    if apu.timers[channel] > 0:
        return False
    apu.timers[channel] = period
    return True


@inline
def volume(apu: Channels, channel: int) -> int:
    if not apu.lengths[channel]:
        return 0
    control = register(apu, channel, CONTROL)
    return control & 15 if control & CONSTANT_VOLUME else i64(apu.envelopes[channel])


@inline
def run_pulse(apu: Channels, pulse: int) -> int:
    if timer_expires(apu, pulse, 2 * (apu.periods[pulse] + 1)):
        apu.steps[pulse] = (apu.steps[pulse] + 1) & 7
    is_high = (DUTY_CYCLES[(register(apu, pulse, CONTROL) >> 6) & 3] >> apu.steps[pulse]) & 1
    return volume(apu, pulse) if is_high and not is_muted(apu, pulse) else 0


@inline
def run_triangle(apu: Channels) -> int:
    """A triangle that is silenced stays at its level."""
    if timer_expires(apu, TRIANGLE, apu.periods[TRIANGLE] + 1) and apu.lengths[TRIANGLE] and apu.linear_counter:
        apu.steps[TRIANGLE] = (apu.steps[TRIANGLE] + 1) & 31
    step = i64(apu.steps[TRIANGLE])
    return 15 - step if step < 16 else step - 16


@inline
def run_noise(apu: Channels) -> int:
    """The noise is a linear-feedback shift register of 15 bits."""
    mode = register(apu, NOISE, PERIOD_LOW)
    if timer_expires(apu, NOISE, NOISE_PERIODS[apu.pal & 1, mode & 15]):
        feedback = (apu.noise_bits ^ (apu.noise_bits >> (6 if mode & SHORT_NOISE else 1))) & 1
        apu.noise_bits = (apu.noise_bits >> 1) | (feedback << 14)
    return 0 if apu.noise_bits & 1 else volume(apu, NOISE)


@inline
def run_dmc(apu: Channels, prg: Array) -> int:
    """Each bit of a sample moves the level up or down by 2. `prg` is the memory from $8000."""
    if not timer_expires(apu, DMC, DMC_RATES[apu.pal & 1, apu.registers[DMC_CONTROL] & 15]):
        return apu.dmc_level
    if apu.dmc_bits <= 1 and apu.dmc_bytes_left:
        apu.dmc_bits = 0x100 | i64(prg[apu.dmc_address & (PRG - 1)])
        apu.dmc_address += 1
        apu.dmc_bytes_left -= 1
        if apu.dmc_bytes_left == 0 and apu.registers[DMC_CONTROL] & DMC_LOOP:
            restart_sample(apu)
    if apu.dmc_bits > 1:
        level = apu.dmc_level + (2 if apu.dmc_bits & 1 else -2)
        if 0 <= level <= 127:
            apu.dmc_level = level
        apu.dmc_bits >>= 1
    return apu.dmc_level
