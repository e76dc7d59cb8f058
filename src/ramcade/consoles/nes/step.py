"""One instruction, exactly: every bus access on its own cycle, and then the poll for interrupts."""

import numpy as np

from ramcade.consoles.nes import apu, bus, cpu, ppu
from ramcade.consoles.nes.compiler import outline, switch
from ramcade.consoles.nes.opcodes import CROSSING, OPCODES, Access
from ramcade.consoles.nes.records import NEVER, Cart, Machine
from ramcade.consoles.nes.rom import MMC1
from ramcade.jit import inline, wide

NMI_VECTOR = 0xFFFA
RESET_VECTOR = 0xFFFC
IRQ_VECTOR = 0xFFFE
BRK = 0x00
RTI = 0x40
POLL = 2
"""The CPU looks for interrupts this many cycles before an instruction ends."""

LENGTHS = np.array([opcode.length for opcode in OPCODES], np.int8)
CYCLES = np.array([opcode.cycles for opcode in OPCODES], np.int8)
ACCESSES = np.array([opcode.access for opcode in OPCODES], np.int8)
CAN_CROSS = np.array([opcode.mode in CROSSING for opcode in OPCODES])

address_of = switch([opcode.address for opcode in OPCODES])
operate = switch([opcode.operation for opcode in OPCODES])


@outline
def execute(s: Machine, cart: Cart, opcode: int) -> None:
    operand = bus.peek(s, cart, s.pc + 1 & 0xFFFF)
    if LENGTHS[opcode] == 3:
        operand |= bus.peek(s, cart, s.pc + 2 & 0xFFFF) << 8
    s.pc = s.pc + wide(LENGTHS[opcode]) & 0xFFFF
    value = address = address_of(opcode, s, operand)
    access = wide(ACCESSES[opcode])

    # From here `s.cycle` is the cycle of the access in hand. The first real one is the last, or third from last.
    s.cycle += wide(CYCLES[opcode]) - (3 if access == Access.MODIFY else 1)
    if CAN_CROSS[opcode] and (s.crossed or access != Access.READ):
        if access == Access.READ:
            s.cycle += 1
        s.cycle -= 1
        bus.read(s, cart, address - (s.crossed << 8) & 0xFFFF)  # The CPU reads before it has fixed the high byte.
        s.cycle += 1

    if access == Access.ACCUMULATOR:
        value = s.a
    elif access == Access.POINTER:  # The pointer's second byte comes from the same page.
        value = bus.peek(s, cart, address) | bus.peek(s, cart, address & 0xFF00 | address + 1 & 0xFF) << 8
    elif access == Access.READ:
        value = bus.read(s, cart, address)
    elif access == Access.MODIFY:
        value = bus.read(s, cart, address)
        s.cycle += 1
        bus.write(s, cart, address, value)  # The old value goes back first.
        s.cycle += 1

    value = operate(opcode, s, value)
    s.pc &= 0xFFFF

    if access == Access.ACCUMULATOR:
        s.a = value
    elif access >= Access.MODIFY:
        if access == Access.WRITE_HIGH:
            value &= (address >> 8) + 1 - s.crossed
            if s.crossed:
                address = value << 8 | address & 0xFF
        if access == Access.MODIFY and address >= bus.PRG and cart.mapper == MMC1:
            s.effects += 1  # MMC1 ignores a write that directly follows another.
        else:
            bus.write(s, cart, address, value)
    s.cycle += 1


@outline
def interrupt(s: Machine, cart: Cart, flags: int) -> None:
    """Enter a handler, as the seven cycles of an interrupt or BRK end."""
    cpu.push(s, s.pc >> 8)
    cpu.push(s, s.pc)
    cpu.push(s, cpu.status(s, s) | flags)
    s.irq_masked = 1
    ppu.catch_up(s, cart)
    vector = IRQ_VECTOR
    if s.nmi_at <= s.cycle - 4:  # An NMI takes over an IRQ or BRK that has not yet read its vector.
        s.nmi_at = NEVER
        vector = NMI_VECTOR
    s.pc = bus.peek(s, cart, vector) | bus.peek(s, cart, vector + 1) << 8
    s.effects += 1


@inline
def is_branch(opcode: int) -> bool:
    return opcode & 0x1F == 0x10


@inline
def irq_at(s: Machine) -> int:
    return min(s.frame_irq_at, s.dmc_irq_at, s.mapper_irq_at)


@outline
def conclude(s: Machine, cart: Cart, poll: int, masked: int) -> None:
    """End an instruction: let DMA take its cycles, and take an interrupt if one had come by cycle `poll`."""
    if s.dma_page >= 0:
        bus.copy_sprites(s, cart)
    apu.steal_cycles(s, cart)
    if s.cycle >= s.ppu_event_at:
        ppu.catch_up(s, cart)
        ppu.schedule(s, cart)
    if (s.nmi_at <= poll or (irq_at(s) <= poll and not masked)) and not s.jammed:
        s.cycle += 7
        interrupt(s, cart, 0)
        apu.steal_cycles(s, cart)
    s.deadline = min(s.ppu_event_at, s.nmi_at)
    if not s.irq_masked:
        s.deadline = min(s.deadline, irq_at(s), apu.sample_end_at(s, cart))


@outline
def step(s: Machine, cart: Cart) -> None:
    opcode = bus.peek(s, cart, s.pc) & 0xFF
    start = s.cycle
    masked = s.irq_masked  # CLI, SEI and PLP change the flag after the poll.
    execute(s, cart, opcode)
    poll = s.cycle - POLL
    if opcode == RTI:
        masked = s.irq_masked
    elif is_branch(opcode) and s.cycle - start == 3:  # A branch within its page does not poll again.
        poll -= 1
    elif opcode == BRK:
        s.pc = s.pc + 1 & 0xFFFF
        interrupt(s, cart, cpu.BREAK)
        poll = -NEVER
    conclude(s, cart, poll, masked)
