"""The interpreter: one instruction at a time, with every bus access on its own cycle; and interrupts and halts."""

import numpy as np

from ramcade.consoles.gameboy.core import apu, bus, dma, interrupts, lcd, ppu, timer
from ramcade.consoles.gameboy.core.opcodes import DI, EI, HALT, OPCODES, PREFIX, PREFIXED, RETI, STOP, Access
from ramcade.consoles.gameboy.core.operands import unchanged
from ramcade.consoles.gameboy.core.state import Cart, Machine
from ramcade.jit import NEVER, i64, inline, trailing_zeros
from ramcade.llvm import compile_once, switch

STOP_CYCLES = 0x8000
"""How long a switch of speed takes. A STOP that switches nothing waits as long here, and not for a button."""

OPERAND_LENGTHS = np.array([opcode.operand_length for opcode in OPCODES], np.int8)
READS = np.array([opcode.source.access for opcode in OPCODES], np.int8)
WRITES = np.array([opcode.destination.access for opcode in OPCODES], np.int8)
DELAYS = np.array([opcode.delay for opcode in OPCODES], np.int8)
IS_CONDITIONAL = np.array([opcode.condition is not None for opcode in OPCODES])
WAITS_FOR_CONDITION = np.array([opcode.waits_for_condition for opcode in OPCODES], np.int8)
IS_CONTROL = np.array([opcode.is_control for opcode in OPCODES])

condition_holds = switch(Machine, [opcode.condition or unchanged for opcode in OPCODES])
source = switch(Machine, [opcode.source.get for opcode in OPCODES])
operate = switch(Machine, [opcode.operation for opcode in OPCODES])
destination = switch(
    Machine, [opcode.destination.get if opcode.destination.access else opcode.destination.set for opcode in OPCODES]
)
"""Sets a register, or returns an address."""


@inline
def fetch(gb: Machine, cart: Cart) -> int:
    value = bus.read(gb, cart, gb.pc)
    gb.pc = (gb.pc + 1) & 0xFFFF
    return value


@inline
def pop(gb: Machine, cart: Cart) -> int:
    value = bus.read(gb, cart, gb.sp)
    gb.sp = (gb.sp + 1) & 0xFFFF
    return value


@inline
def push(gb: Machine, cart: Cart, value: int) -> None:
    gb.sp = (gb.sp - 1) & 0xFFFF
    bus.write(gb, cart, gb.sp, value)


@inline
def stop(gb: Machine, cart: Cart) -> None:
    """Reset the divider, switch speed if KEY1 asks for it, and pause."""
    apu.before_divider_reset(gb)
    timer.write(gb, timer.DIV, i64(0))
    if gb.speed_switch_armed:
        dot = ppu.catch_up(gb, cart)
        gb.speed_switch_armed = 0
        gb.double_speed ^= 1
        gb.frame_origin = (gb.cycle << lcd.dot_shift(gb)) - dot
        ppu.begin_phase(gb, dot)
        lcd.schedule_stat_interrupt(gb, cart, dot)
        dma.schedule_hdma(gb, cart)
        if not gb.in_vblank:
            gb.frame_ends_at = gb.phase_ends_at
        elif lcd.is_on(gb) and gb.frame_ends_at > gb.cycle:
            gb.frame_ends_at = lcd.cycle_of(gb, lcd.FRAME + lcd.VBLANK)
    gb.halted = 1
    gb.stop_ends_at = gb.cycle + STOP_CYCLES


@compile_once
def control(gb: Machine, cart: Cart, opcode: int) -> None:
    """Finish an instruction that changes whether the CPU runs, or takes interrupts."""
    if opcode == DI:
        gb.ime = 0
    elif opcode in (EI, RETI):
        interrupts.enable(gb, i64(opcode == EI))
    else:
        if opcode == HALT:
            gb.halted = 1
            gb.halted_at = gb.cycle
        elif opcode == STOP:
            stop(gb, cart)
        else:
            gb.jammed = 1
        gb.deadline = gb.cycle


@compile_once
def step(gb: Machine, cart: Cart, has_halt_bug: bool) -> None:
    """Run the instruction at PC: fetch it, test its condition, read, operate and write."""
    opcode = gb.operand = fetch(gb, cart)
    if has_halt_bug:  # PC fails to advance, so the byte is read twice.
        gb.pc = (gb.pc - 1) & 0xFFFF
    if OPERAND_LENGTHS[opcode] or opcode == PREFIX:
        gb.operand = fetch(gb, cart)
        if opcode == PREFIX:
            opcode = PREFIXED + gb.operand
        elif OPERAND_LENGTHS[opcode] == 2:
            gb.operand |= fetch(gb, cart) << 8
    if IS_CONDITIONAL[opcode]:
        gb.cycle += i64(WAITS_FOR_CONDITION[opcode])
        if not condition_holds(opcode, gb, 0):
            return

    value = source(opcode, gb, 0)
    if READS[opcode] == Access.BYTE:
        value = bus.read(gb, cart, value)
    elif READS[opcode] == Access.STACK:
        value = pop(gb, cart)
        value |= pop(gb, cart) << 8

    value = operate(opcode, gb, value)
    gb.cycle += i64(DELAYS[opcode])

    address = destination(opcode, gb, value)
    if WRITES[opcode] == Access.STACK:
        push(gb, cart, value >> 8)
        push(gb, cart, value & 0xFF)
    elif WRITES[opcode] != Access.REGISTER:
        bus.write(gb, cart, address, value & 0xFF)
        if WRITES[opcode] == Access.WORD:
            bus.write(gb, cart, (address + 1) & 0xFFFF, value >> 8)
    elif IS_CONTROL[opcode]:
        control(gb, cart, opcode)


@inline
def take_interrupt(gb: Machine, cart: Cart) -> None:
    """Run the five cycles that lead to a handler. Which one is decided between the pushes, which may overwrite IE."""
    gb.ime = 0
    gb.cycle += 3
    push(gb, cart, gb.pc >> 8)
    interrupts.catch_up(gb, cart)
    pending = interrupts.pending(gb)
    push(gb, cart, gb.pc & 0xFF)
    gb.pc = 0
    if pending:
        number = i64(trailing_zeros(pending))
        gb.interrupt_flags &= ~(1 << number)
        gb.pc = interrupts.FIRST_VECTOR + 8 * number


@inline
def wake(gb: Machine, cart: Cart) -> None:
    """End a halt. A HALT that finds an interrupt already pending has a bug, unless the interrupt is taken at once."""
    gb.halted = 0
    gb.stop_ends_at = NEVER
    if gb.cycle != gb.halted_at:
        gb.cycle += cart.colour  # The Color takes a cycle longer.
    elif not gb.ime:
        step(gb, cart, gb.ime == 0)
    elif gb.ime_at == gb.cycle:  # After EI, the handler returns to the HALT.
        gb.pc = (gb.pc - 1) & 0xFFFF


@compile_once
def handle_events(gb: Machine, cart: Cart) -> None:
    """Do the next thing that is due between two instructions. Once nothing is, set the next deadline."""
    interrupts.catch_up(gb, cart)
    if gb.jammed:
        gb.cycle = gb.frame_ends_at
    elif gb.halted:
        if interrupts.pending(gb) or gb.stop_ends_at <= gb.cycle:
            wake(gb, cart)
            gb.deadline = gb.cycle
        else:
            request_at = interrupts.next_request_at(gb, gb.interrupt_enable)
            gb.cycle = min(request_at, gb.phase_ends_at, gb.frame_ends_at, gb.stop_ends_at)
    elif gb.hdma_at <= gb.cycle:
        dma.run_hdma(gb, cart)
    elif gb.ime and gb.ime_at <= gb.cycle and interrupts.pending(gb):
        take_interrupt(gb, cart)
        interrupts.set_deadline(gb)
    else:
        interrupts.set_deadline(gb)
