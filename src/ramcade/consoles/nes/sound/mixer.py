"""The kernel that runs the frame counter and the channels, mixes them, and resamples the result."""

from typing import Annotated

import numpy as np

from ramcade.consoles import base
from ramcade.consoles.base import SAMPLE_RATE
from ramcade.consoles.nes.core import apu as core_apu
from ramcade.consoles.nes.core import state
from ramcade.consoles.nes.core.state import Array
from ramcade.consoles.nes.sound import channels
from ramcade.consoles.nes.sound.channels import PULSE_1, PULSE_2, Channels, Number
from ramcade.jit import Field, inline, kernel_including, record_dtype

FRAME_COUNTER = 0x17
CPU_RATES = np.array([1_789_773, 1_662_607])
"""In Hz, for NTSC and for PAL."""
ODD_QUARTER_FRAMES = np.array([[7457, 22371], [8313, 24939]])
"""The cycles of the frame counter's sequence that are quarter frames, and not half frames too."""

# The channels share two nonlinear DACs. The first table is by the sum of the pulses, and the second by
# 3 * triangle + 2 * noise + DMC.
PULSE_LEVELS = np.array([95.52 * total / (8128 + 100 * total) for total in range(32)])
OTHER_LEVELS = np.array([163.67 * total / (24329 + 100 * total) for total in range(256)])
HIGH_PASS = 2 * np.pi * 37 / SAMPLE_RATE
"""The Famicom's output filter, at 37 Hz, which takes away the constant part of the level."""
FULL_SCALE = 32767

Level = Annotated[float, Field(dtype="<f8")]


class Mixer:
    """At run time it is a record."""

    cycle: Number
    sequence_at: Number
    five_step: Number
    sample_clock: Number
    """It gains SAMPLE_RATE on each cycle, and a sample is due when it reaches the CPU's rate."""
    level_sum: Level
    cycles_summed: Number
    constant_level: Level
    """What the high-pass filter subtracts. It is negative until the first sample."""


MIXER = record_dtype(Mixer)


@inline
def run_frame_counter(mixer: Mixer, apu: Channels) -> None:
    pal, elapsed = apu.pal & 1, mixer.cycle - mixer.sequence_at
    last = core_apu.SEQUENCE_LENGTHS[pal, mixer.five_step & 1] - 1
    is_half_frame = elapsed == core_apu.FIRST_HALF_FRAME[pal] or elapsed >= last
    if is_half_frame or elapsed == ODD_QUARTER_FRAMES[pal, 0] or elapsed == ODD_QUARTER_FRAMES[pal, 1]:
        channels.clock_quarter_frame(apu)
    if is_half_frame:
        channels.clock_half_frame(apu)
    if elapsed >= last:
        mixer.sequence_at = mixer.cycle + 1


@inline
def write(mixer: Mixer, apu: Channels, index: int, value: int) -> None:
    channels.write(apu, index, value)
    if index == FRAME_COUNTER:
        mixer.five_step = value >> 7
        mixer.sequence_at = mixer.cycle + 3 + (mixer.cycle & 1)
        if mixer.five_step:
            channels.clock_quarter_frame(apu)
            channels.clock_half_frame(apu)


@inline
def take_sample(mixer: Mixer) -> int:
    """Return the mean level since the last sample, filtered."""
    level = mixer.level_sum / mixer.cycles_summed
    mixer.level_sum = mixer.cycles_summed = 0
    if mixer.constant_level < 0:
        mixer.constant_level = level
    mixer.constant_level += HIGH_PASS * (level - mixer.constant_level)
    return int(FULL_SCALE * (level - mixer.constant_level))


@kernel_including(base, core_apu, state)
def synthesize(mixers: Array, apus: Array, writes: Array, until: int, prg: Array, samples: Array) -> int:
    """Run up to the cycle `until`, fill the first of `samples`, and return how many were filled.

    `mixers` and `apus` are arrays of one record. Each row of `writes` is a cycle, a register's index and a value.
    """
    mixer, apu = mixers[0], apus[0]
    num_samples = num_writes = 0
    while mixer.cycle < until:
        while num_writes < len(writes) and writes[num_writes, 0] <= mixer.cycle:
            write(mixer, apu, writes[num_writes, 1], writes[num_writes, 2])
            num_writes += 1
        run_frame_counter(mixer, apu)
        pulses = channels.run_pulse(apu, PULSE_1) + channels.run_pulse(apu, PULSE_2)
        others = 3 * channels.run_triangle(apu) + 2 * channels.run_noise(apu) + channels.run_dmc(apu, prg)
        mixer.level_sum += PULSE_LEVELS[pulses & 31] + OTHER_LEVELS[others & 255]
        mixer.cycles_summed += 1
        mixer.cycle += 1
        mixer.sample_clock += SAMPLE_RATE
        if mixer.sample_clock >= CPU_RATES[apu.pal & 1] and num_samples < len(samples):
            mixer.sample_clock -= CPU_RATES[apu.pal & 1]
            samples[num_samples] = take_sample(mixer)
            num_samples += 1
    return num_samples
