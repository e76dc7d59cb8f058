"""The fast interpreter. It runs decoded code with the CPU's registers in the host's, and without polling interrupts.

It stops short of a deadline, and before a change of the interrupt mask, a rare opcode, or I/O that was not foreseen.
`step` then does that one instruction, and the two agree to the cycle. Here `c.pc` is an index into the decoded code,
and `c.cycle` counts up to zero.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ramcade.consoles.nes import apu, bus, compiler, cpu
from ramcade.consoles.nes.decode import GENERAL, HANDLERS, LIVE, OVERRUN, STOP, Instruction, Region
from ramcade.consoles.nes.opcodes import CROSSING, Access, Opcode
from ramcade.consoles.nes.records import BANK, Cart, Machine
from ramcade.consoles.nes.rom import PRG_RAM
from ramcade.consoles.nes.step import LENGTHS, POLL, conclude, is_branch
from ramcade.jit import inline, wide


@inline
def copy_registers(to: Machine, source: Machine) -> None:
    to.pc, to.a, to.x, to.y, to.nz, to.carry = source.pc, source.a, source.x, source.y, source.nz, source.carry


@inline
def to_index(c: Machine, s: Machine) -> None:
    c.bank_offset = s.prg_offsets[c.pc >> 13 & 7]
    c.pc += c.bank_offset


@inline
def to_address(c: Machine) -> None:
    c.pc -= c.bank_offset


@inline
def enter(c: Machine, s: Machine, cart: Cart) -> None:
    cycles = min(apu.cycles_until(s, cart, s.deadline) - OVERRUN, s.pause_at - s.cycle)
    copy_registers(c, s)
    to_index(c, s)
    c.cycle = -cycles
    s.cycle += cycles


@inline
def leave(c: Machine, s: Machine) -> None:
    to_address(c)
    copy_registers(s, c)
    s.cycle += c.cycle


@inline
def has_time(c: Machine) -> bool:
    return c.cycle < 0


@inline
def gives_way(s: Machine, pc: int, cycle: int) -> bool:
    """Whether a machine's turn is over, and it is at a meeting point: one address in eight, picked by a hash."""
    return pc * 0x9E3779B1 & 0x7000000 == 0 and cycle > s.turn_ends_at


@inline
def keeps_turn(c: Machine, s: Machine) -> bool:
    return not gives_way(s, c.pc - c.bank_offset, s.cycle + c.cycle)


@inline
def decoded(c: Machine, cart: Cart, part: int) -> int:
    return wide(cart.code[np.uint64(c.pc), part])


@inline
def decode_live(c: Machine, s: Machine, cart: Cart, part: int) -> int:
    """What `decoded` would say of an instruction in RAM."""
    pc = c.pc - c.bank_offset
    opcode, low, high = bus.peek(s, cart, pc) & 0xFF, bus.peek(s, cart, pc + 1), bus.peek(s, cart, pc + 2)
    if part:
        return low | high << 8 if LENGTHS[opcode] == 3 else low
    target = pc + 2 + cpu.signed(low) if is_branch(opcode) else pc
    return wide(GENERAL[opcode]) if 0 <= (pc ^ target) | (pc ^ pc + 3) < BANK else STOP


@inline
def advance(c: Machine, length: int, cycles: int, pays_for_crossing: int) -> None:
    c.pc += length
    c.cycle += cycles + (c.crossed if pays_for_crossing else 0)


@inline
def readable(cart: Cart, address: int) -> bool:
    return not bus.PPU <= address < bus.WRAM


@inline
def writable(cart: Cart, address: int) -> bool:
    return address < bus.PPU or (bus.WRAM <= address < bus.PRG and cart.prg_ram == PRG_RAM)


@inline
def load_ram(c: Machine, s: Machine, cart: Cart, address: int) -> int:
    return wide(s.ram[address & 0x7FF])


@inline
def load(c: Machine, s: Machine, cart: Cart, address: int) -> int:
    return wide(s.ram[address & 0x7FF]) if address < bus.PPU else bus.peek(s, cart, address)


@inline
def load_pointer(c: Machine, s: Machine, cart: Cart, address: int) -> int:
    return bus.peek(s, cart, address) | bus.peek(s, cart, address & 0xFF00 | address + 1 & 0xFF) << 8


@inline
def load_a(c: Machine, s: Machine, cart: Cart, address: int) -> int:
    return c.a


@inline
def store_ram(c: Machine, s: Machine, address: int, value: int) -> None:
    s.ram[address & 0x7FF] = value


@inline
def store(c: Machine, s: Machine, address: int, value: int) -> None:
    if address < bus.PPU:
        s.ram[address & 0x7FF] = value
    else:
        s.wram[address & 0x1FFF] = value


@inline
def store_a(c: Machine, s: Machine, address: int, value: int) -> None:
    c.a = value


@inline
def uncrossed(c: Machine) -> bool:
    return c.crossed == 0


@inline
def load_port(s: Machine, cart: Cart, address: int, cycles: int) -> int:
    apu.steal_cycles(s, cart)
    s.cycle += cycles - 1
    return bus.read(s, cart, address)


@inline
def store_port(s: Machine, cart: Cart, address: int, cycles: int, value: int) -> None:
    apu.steal_cycles(s, cart)
    s.cycle += cycles - 2
    if cycles > 4:  # An indexed store reads first.
        bus.read(s, cart, address)
    s.cycle += 1
    bus.write(s, cart, address, value)


@inline
def end_port(s: Machine, cart: Cart) -> None:
    s.cycle += 1
    conclude(s, cart, s.cycle - POLL, s.irq_masked)


class _Writer:
    """Writes the interpreter as LLVM code: a jump table, and for each handler the calls above, which get inlined."""

    def __init__(self, context: Any, function: Any) -> None:
        self.context = context
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        self.s, self.cart = context.call_conv.get_arguments(function)
        self.c = compiler.stack_machine(context, builder)
        self.start, self.after_port, self.jump = (builder.append_basic_block() for _ in range(3))
        blocks = [builder.append_basic_block() for _ in HANDLERS]
        self.stop = blocks[STOP]

        builder.position_at_end(self.jump)
        self.number, self.operand = builder.phi(ir.IntType(64)), builder.phi(ir.IntType(64))
        compiler.jump_table(builder, self.number, blocks)

        builder.position_at_end(self.after_port)
        self.call(end_port, self.s, self.cart)
        builder.branch(self.start)

        builder.position_at_end(self.start)
        self.call(enter, self.c, self.s, self.cart)
        self.next()

        builder.position_at_end(self.stop)
        self.call(leave, self.c, self.s)
        context.call_conv.return_native_none(builder)

        builder.position_at_end(blocks[LIVE])
        self.dispatch(decode_live, self.c, self.s, self.cart)

        for block, instructions in zip(blocks, HANDLERS, strict=True):
            builder.position_at_end(block)
            if instructions:
                self.handler(instructions)

        # Last, because each call adds a variable to the entry block, and llvmlite searches one that has been closed.
        builder.position_at_end(function.entry_basic_block)
        builder.branch(self.start)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return compiler.call(self.context, self.builder, function, *arguments)

    def stop_unless(self, condition: Any) -> None:
        onward = self.builder.append_basic_block()
        self.builder.cbranch(condition, onward, self.stop).set_weights([1000, 1])
        self.builder.position_at_end(onward)

    def dispatch(self, decoder: Callable[..., int], *arguments: Any) -> None:
        number, operand = self.call(decoder, *arguments, 0), self.call(decoder, *arguments, 1)
        self.number.add_incoming(number, self.builder.block)
        self.operand.add_incoming(operand, self.builder.block)
        self.builder.branch(self.jump)

    def next(self) -> None:
        self.stop_unless(self.call(has_time, self.c))
        self.dispatch(decoded, self.c, self.cart)

    def handler(self, instructions: Sequence[Instruction]) -> None:
        if instructions[0].region == Region.PORT:
            self.port(instructions[0].opcode)
            return
        for i, instruction in enumerate(instructions):
            value = self.instruction(instruction, self.call(decoded, self.c, self.cart, 1) if i else self.operand)
        if instructions[-1].opcode.mode == "rel":  # Each way gets a jump of its own, for the host to predict.
            with self.builder.if_then(self.builder.trunc(value, ir.IntType(1))):
                self.next()
        self.next()

    def instruction(self, instruction: Instruction, operand: Any) -> Any:
        c, s, cart = self.c, self.s, self.cart
        opcode, region = instruction
        access = opcode.access
        in_ram = region == Region.RAM
        value = address = self.call(opcode.address, c, s, operand)
        if access >= Access.READ and not in_ram:
            self.stop_unless(self.call(readable if access == Access.READ else writable, cart, address))
        self.call(advance, c, opcode.length, opcode.cycles, int(access == Access.READ and opcode.mode in CROSSING))

        if access == Access.ACCUMULATOR:
            value = self.call(load_a, c, s, cart, address)
        elif access == Access.POINTER:
            value = self.call(load_pointer, c, s, cart, address)
        elif access in (Access.READ, Access.MODIFY):
            value = self.call(load_ram if in_ram else load, c, s, cart, address)
        jumps = opcode.name in ("jmp", "jsr", "rts")
        if jumps:
            self.call(to_address, c)
        value = self.call(opcode.operation, c, s, value)
        if jumps:
            self.call(to_index, c, s)
            if opcode.name != "jmp":
                self.stop_unless(self.call(keeps_turn, c, s))
        elif access == Access.ACCUMULATOR:
            self.call(store_a, c, s, address, value)
        elif access in (Access.WRITE, Access.MODIFY):
            self.call(store_ram if in_ram else store, c, s, address, value)
        return value

    def port(self, opcode: Opcode) -> None:
        """I/O can change anything, so the registers go back into the machine, and the sprint starts afresh."""
        c, s, cart = self.c, self.s, self.cart
        address = self.call(opcode.address, c, s, self.operand)
        if opcode.mode in CROSSING:
            self.stop_unless(self.call(uncrossed, c))
        self.call(advance, c, opcode.length, 0, 0)
        self.call(leave, c, s)
        if opcode.access == Access.READ:
            self.call(opcode.operation, s, s, self.call(load_port, s, cart, address, opcode.cycles))
        else:
            self.call(store_port, s, cart, address, opcode.cycles, self.call(opcode.operation, s, s, address))
        self.builder.branch(self.after_port)


def _emit(context: Any, builder: Any, arguments: Sequence[Any]) -> None:
    typed = compiler.signature(sprint)
    function = ir.Function(builder.module, context.call_conv.get_function_type(typed.return_type, typed.args), "sprint")
    function.linkage = "internal"
    function.attributes.add("noinline")
    _Writer(context, function)
    compiler.call_function(context, builder, function, typed, arguments)


@compiler.compiled_as(_emit)
def sprint(s: Machine, cart: Cart) -> None:
    """Run until shortly before `s.deadline` or `s.pause_at`. It may always stop early, and as plain Python it does."""
