"""The APU as far as a program can see it: its registers, and which channels are playing. It makes no sound.

A channel stops when its DAC is turned off, when its length runs out, or when the sweep overflows.
"""

import numpy as np

from ramcade.consoles.gameboy.core import timer
from ramcade.consoles.gameboy.core.state import Cart, Machine
from ramcade.jit import i64, inline
from ramcade.llvm import compile_once

FIRST, END = 0xFF10, 0xFF40

# Indices in `Machine.sound_registers`. Each channel has five registers.
SWEEP, LENGTH, ENVELOPE, PERIOD, CONTROL = range(5)
WAVE_CHANNEL = 2
NR30, NR50, NR52, WAVE_RAM = 0x0A, 0x14, 0x16, 0x20
POWER = TRIGGER = 0x80
LENGTH_ENABLED = 0x40
SWEEP_DOWN = 0x08

UNREADABLE_BITS = np.frombuffer(
    bytes.fromhex("803f00ffbf ff3f00ffbf 7fff9fffbf ffff0000bf 000070") + b"\xff" * 9 + bytes(16), np.uint8
)
"""For each register, the bits that always read as 1."""


@inline
def register(gb: Machine, index: int) -> int:
    return i64(gb.sound_registers[index])


@inline
def sequencer_shift(gb: Machine) -> int:
    """Return the logarithm of the cycles in a step of the frame sequencer, which runs at 512 Hz at either speed."""
    return 11 + gb.double_speed


@inline
def stop_channel(gb: Machine, channel: int) -> None:
    gb.channels_on &= ~(1 << channel)


@inline
def clock_length(gb: Machine, channel: int) -> None:
    if register(gb, 5 * channel + CONTROL) & LENGTH_ENABLED and gb.sound_lengths[channel]:
        gb.sound_lengths[channel] -= 1
        if not gb.sound_lengths[channel]:
            stop_channel(gb, channel)


@inline
def swept_period(gb: Machine) -> int:
    """Return the first channel's next period, and stop the channel if that overflows."""
    change = gb.sweep_period >> (register(gb, SWEEP) & 7)
    if register(gb, SWEEP) & SWEEP_DOWN:
        gb.sweep_has_subtracted = 1
        return gb.sweep_period - change
    if gb.sweep_period + change > 0x7FF:
        stop_channel(gb, 0)
    return gb.sweep_period + change


@inline
def clock_sweep(gb: Machine) -> None:
    if gb.sweep_timer > 1:
        gb.sweep_timer -= 1
        return
    pace = (register(gb, SWEEP) >> 4) & 7
    gb.sweep_timer = pace if pace else 8
    if gb.sweep_enabled and pace:
        period = swept_period(gb)
        if period <= 0x7FF and register(gb, SWEEP) & 7:
            gb.sweep_period = period
            gb.sound_registers[PERIOD] = period & 0xFF
            gb.sound_registers[CONTROL] = (register(gb, CONTROL) & 0xF8) | (period >> 8)
            swept_period(gb)


@compile_once
def step_sequencer(gb: Machine, steps: int) -> None:
    if not register(gb, NR52) & POWER:
        return
    for _ in range(steps):
        if gb.sequencer_step % 2 == 0:
            for channel in range(4):
                clock_length(gb, channel)
        if gb.sequencer_step % 4 == 2:
            clock_sweep(gb)
        gb.sequencer_step = (gb.sequencer_step + 1) & 7


@inline
def catch_up(gb: Machine) -> None:
    steps = timer.edges_since(gb, gb.apu_synced_at, sequencer_shift(gb))
    gb.apu_synced_at = gb.cycle
    if steps:
        step_sequencer(gb, steps)


@inline
def before_divider_reset(gb: Machine) -> None:
    """Catch up, and take one more step if the reset makes the sequencer's bit of the divider fall."""
    catch_up(gb)
    step_sequencer(gb, (timer.divider(gb) >> (sequencer_shift(gb) - 1)) & 1)


@inline
def wave_ram_is_locked(gb: Machine, cart: Cart) -> bool:
    return bool(gb.channels_on & (1 << WAVE_CHANNEL)) and not cart.colour


@compile_once
def read(gb: Machine, cart: Cart, address: int) -> int:
    catch_up(gb)
    gb.stable_until = min(gb.stable_until, timer.edge_at(gb, gb.cycle, sequencer_shift(gb), 1))
    index = address - FIRST
    if index >= WAVE_RAM and wave_ram_is_locked(gb, cart):
        return 0xFF
    return register(gb, index) | i64(UNREADABLE_BITS[index]) | (gb.channels_on if index == NR52 else 0)


@inline
def max_length(channel: int) -> int:
    return 256 if channel == WAVE_CHANNEL else 64


@inline
def dac_is_on(gb: Machine, channel: int) -> bool:
    return bool(register(gb, NR30) & 0x80 if channel == WAVE_CHANNEL else register(gb, 5 * channel + ENVELOPE) & 0xF8)


@inline
def write_control(gb: Machine, channel: int, value: int, before: int) -> None:
    """Apply a write to NRx4. In the half of the length clock's period that follows a clock, enabling it clocks it."""
    follows_a_clock = gb.sequencer_step % 2 == 1
    if follows_a_clock and not before & LENGTH_ENABLED:
        clock_length(gb, channel)
    if not value & TRIGGER:
        return
    gb.channels_on |= 1 << channel
    if not gb.sound_lengths[channel]:
        gb.sound_lengths[channel] = max_length(channel)
        if follows_a_clock:
            clock_length(gb, channel)
    if channel == 0:
        pace, step = (register(gb, SWEEP) >> 4) & 7, register(gb, SWEEP) & 7
        gb.sweep_period = register(gb, PERIOD) | ((value & 7) << 8)
        gb.sweep_timer = pace if pace else 8
        gb.sweep_enabled = i64(pace + step > 0)
        gb.sweep_has_subtracted = 0
        if step:
            swept_period(gb)


@inline
def write_power(gb: Machine, cart: Cart, value: int) -> None:
    if not value & POWER:
        for index in range(NR52):
            gb.sound_registers[index] = 0
        gb.channels_on = gb.sweep_enabled = gb.sweep_has_subtracted = 0
        for channel in range(4 * cart.colour):  # Only the Color forgets the lengths.
            gb.sound_lengths[channel] = 0
    elif not register(gb, NR52) & POWER:
        # If the divider's bit is already high, its first fall is skipped.
        gb.sequencer_step = 7 * ((timer.divider(gb) >> (sequencer_shift(gb) - 1)) & 1)
    gb.sound_registers[NR52] = value & POWER


@compile_once
def write(gb: Machine, cart: Cart, address: int, value: int) -> None:
    catch_up(gb)
    index = address - FIRST
    channel, kind = index // 5, index % 5
    is_on = register(gb, NR52) & POWER
    if index < NR50 and kind == LENGTH and (is_on or not cart.colour):
        gb.sound_lengths[channel] = max_length(channel) - (value & (max_length(channel) - 1))
    if index >= WAVE_RAM:
        if not wave_ram_is_locked(gb, cart):
            gb.sound_registers[index] = value
    elif index == NR52:
        write_power(gb, cart, value)
    elif is_on:
        before = register(gb, index)
        gb.sound_registers[index] = value
        if index < NR50:
            if kind == CONTROL:
                write_control(gb, channel, value, before)
            leaves_subtraction = index == SWEEP and gb.sweep_has_subtracted != 0 and not value & SWEEP_DOWN
            if leaves_subtraction or not dac_is_on(gb, channel):
                stop_channel(gb, channel)
