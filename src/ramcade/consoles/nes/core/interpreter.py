"""The interpreter: one instruction at a time, with every bus access on its own cycle, then the interrupt poll."""

import numpy as np

from ramcade.consoles.nes.core import apu, bus, cpu, ppu
from ramcade.consoles.nes.core.cartridge import MMC1
from ramcade.consoles.nes.core.opcodes import OPCODES, PAGE_CROSSING_MODES, Access
from ramcade.consoles.nes.core.state import PRG, Cart, Machine
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once, switch

NMI_VECTOR = 0xFFFA
RESET_VECTOR = 0xFFFC
IRQ_VECTOR = 0xFFFE
BRK = 0x00
RTI = 0x40
POLL_CYCLES = 2
"""The CPU polls for interrupts this many cycles before an instruction ends."""

LENGTHS = np.array([opcode.length for opcode in OPCODES], np.int8)
CYCLES = np.array([opcode.cycles for opcode in OPCODES], np.int8)
ACCESSES = np.array([opcode.access for opcode in OPCODES], np.int8)
CAN_CROSS = np.array([opcode.mode in PAGE_CROSSING_MODES for opcode in OPCODES])

effective_address = switch(Machine, [opcode.address for opcode in OPCODES])
operate = switch(Machine, [opcode.operation for opcode in OPCODES])


@inline
def execute(nes: Machine, cart: Cart, opcode: int) -> None:
    """Run the instruction at PC: fetch its operand, compute the address, read, operate and write."""
    operand = bus.peek(nes, cart, (nes.pc + 1) & 0xFFFF)
    if LENGTHS[opcode] == 3:
        operand |= bus.peek(nes, cart, (nes.pc + 2) & 0xFFFF) << 8
    nes.pc = (nes.pc + i64(LENGTHS[opcode])) & 0xFFFF
    value = address = effective_address(opcode, nes, operand)
    access = i64(ACCESSES[opcode])

    # From here `nes.cycle` is the cycle of the current bus access. The data is first accessed on the instruction's last
    # cycle, or on the third from last in a read-modify-write.
    nes.cycle += i64(CYCLES[opcode]) - (3 if access == Access.MODIFY else 1)
    if CAN_CROSS[opcode] and (nes.crossed or access != Access.READ):
        if access == Access.READ:
            nes.cycle += 1
        nes.cycle -= 1
        # A dummy read: the CPU reads before it has fixed the high byte.
        bus.read(nes, cart, (address - (nes.crossed << 8)) & 0xFFFF)
        nes.cycle += 1

    if access == Access.ACCUMULATOR:
        value = nes.a
    elif access == Access.POINTER:  # A hardware bug: the pointer's second byte comes from the same page.
        value = bus.peek(nes, cart, address) | (bus.peek(nes, cart, (address & 0xFF00) | ((address + 1) & 0xFF)) << 8)
    elif access == Access.READ:
        value = bus.read(nes, cart, address)
    elif access == Access.MODIFY:
        value = bus.read(nes, cart, address)
        nes.cycle += 1
        bus.write(nes, cart, address, value)  # A dummy write: the old value goes back first.
        nes.cycle += 1

    value = operate(opcode, nes, value)
    if is_branch(opcode) and value:
        target = (nes.pc + cpu.signed(operand)) & 0xFFFF
        nes.cycle += cpu.branch_cycles(nes.pc, target)
        nes.pc = target

    if access == Access.ACCUMULATOR:
        nes.a = value
    elif access >= Access.MODIFY:
        if access == Access.WRITE_HIGH:
            value &= (address >> 8) + 1 - nes.crossed
            if nes.crossed:
                address = (value << 8) | (address & 0xFF)
        if access == Access.MODIFY and address >= PRG and cart.mapper == MMC1:
            nes.effects += 1  # MMC1 ignores a write that directly follows another.
        else:
            bus.write(nes, cart, address, value)
    nes.cycle += 1


@compile_once
def enter_interrupt(nes: Machine, cart: Cart, flags: int) -> None:
    """Push PC and the status with `flags` set, and jump to the handler. Call it after the sequence's seven cycles."""
    cpu.push(nes, nes.pc >> 8)
    cpu.push(nes, nes.pc)
    cpu.push(nes, cpu.status(nes) | flags)
    nes.irq_masked = 1
    ppu.catch_up(nes, cart)
    vector = IRQ_VECTOR
    if nes.nmi_at <= nes.cycle - 4:  # An NMI hijacks an IRQ or BRK that has not yet read its vector.
        nes.nmi_at = NEVER
        vector = NMI_VECTOR
    nes.pc = bus.peek(nes, cart, vector) | (bus.peek(nes, cart, vector + 1) << 8)
    nes.effects += 1


@inline
def is_branch(opcode: int) -> bool:
    return (opcode & 0x1F) == 0x10


@inline
def irq_at(nes: Machine) -> int:
    """Return the first cycle on which any source asserts the IRQ line."""
    return min(nes.frame_irq_at, nes.dmc_irq_at, nes.mapper_irq_at)


@inline
def run_events(nes: Machine, cart: Cart) -> None:
    """Run what is due at the end of an instruction: OAM DMA, the DMC's stalls and the PPU's next event."""
    if nes.dma_page >= 0:
        bus.oam_dma(nes, cart)
    apu.steal_cycles(nes, cart)
    if nes.cycle >= nes.ppu_event_at:
        ppu.catch_up(nes, cart)
        ppu.schedule(nes, cart)


@inline
def interrupt_is_due(nes: Machine, poll: int, masked: int) -> bool:
    """Return whether the CPU sees an interrupt when it polls on cycle `poll`."""
    return (nes.nmi_at <= poll or (irq_at(nes) <= poll and not masked)) and not nes.jammed


@inline
def take_interrupt(nes: Machine, cart: Cart) -> None:
    """Run the seven cycles of an NMI or IRQ."""
    nes.cycle += 7
    enter_interrupt(nes, cart, 0)
    apu.steal_cycles(nes, cart)


@inline
def set_deadline(nes: Machine, cart: Cart) -> None:
    """Set `nes.deadline` to the cycle of the next event."""
    nes.deadline = min(nes.ppu_event_at, nes.nmi_at)
    if not nes.irq_masked:
        nes.deadline = min(nes.deadline, irq_at(nes), apu.sample_end_at(nes, cart))


@compile_once
def poll_interrupts(nes: Machine, cart: Cart, poll: int, masked: int) -> None:
    """End an instruction: run what is due, take an interrupt that came by cycle `poll`, and set the next deadline."""
    run_events(nes, cart)
    if interrupt_is_due(nes, poll, masked):
        take_interrupt(nes, cart)
    set_deadline(nes, cart)


@compile_once
def step(nes: Machine, cart: Cart) -> None:
    """Run one instruction, and then poll for interrupts."""
    opcode = bus.peek(nes, cart, nes.pc) & 0xFF
    start = nes.cycle
    masked = nes.irq_masked  # CLI, SEI and PLP change the flag after the poll.
    effects = nes.effects
    execute(nes, cart, opcode)
    is_plain = nes.effects == effects and nes.irq_masked == masked and opcode != BRK and not nes.dmc_remaining
    if is_plain and nes.cycle < nes.deadline:  # The poll would find nothing.
        return
    poll = nes.cycle - POLL_CYCLES
    if opcode == RTI:
        masked = nes.irq_masked
    elif is_branch(opcode) and nes.cycle - start == 3:  # A branch within its page does not poll again.
        poll -= 1
    elif opcode == BRK:
        nes.pc = (nes.pc + 1) & 0xFFFF
        enter_interrupt(nes, cart, cpu.BREAK)
        poll = -NEVER
    poll_interrupts(nes, cart, poll, masked)
