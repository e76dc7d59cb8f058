"""The fast interpreter. It runs decoded ROM with the CPU's registers in the host's, and makes no calls.

It stops short of a deadline, and before anything that it cannot do from memory alone: I/O, a change of the interrupt
mask, a rare opcode, code in RAM. `step` then does that one instruction, and the two agree to the cycle.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ramcade.consoles.nes import bus, compiler
from ramcade.consoles.nes.decode import HANDLERS, Instruction, Region
from ramcade.consoles.nes.opcodes import CROSSING, Access
from ramcade.consoles.nes.records import Cart, Machine, wide
from ramcade.jit import inline


@inline
def copy_registers(to: Machine, source: Machine) -> None:
    to.pc, to.a, to.x, to.y, to.nz, to.carry = source.pc, source.a, source.x, source.y, source.nz, source.carry


@inline
def find_bank(c: Machine, s: Machine) -> None:
    c.deadline = s.prg_offsets[c.pc >> 13 & 7]


@inline
def enter(c: Machine, s: Machine, cycles: int) -> None:
    copy_registers(c, s)
    find_bank(c, s)
    c.cycle = -cycles
    s.cycle += cycles


@inline
def leave(c: Machine, s: Machine) -> None:
    copy_registers(s, c)
    s.cycle += c.cycle


@inline
def has_time(c: Machine) -> bool:
    return c.cycle < 0


@inline
def decoded(c: Machine, cart: Cart, part: int) -> int:
    return wide(cart.code[np.uint64(c.deadline + c.pc), part])


@inline
def advance(c: Machine, length: int, cycles: int, pays_for_crossing: int) -> None:
    c.pc += length
    c.cycle += cycles + (c.crossed if pays_for_crossing else 0)


@inline
def readable(address: int) -> bool:
    return not bus.PPU <= address < bus.WRAM


@inline
def writable(address: int) -> bool:
    return address < bus.PPU or bus.WRAM <= address < bus.PRG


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


class _Writer:
    """Writes the interpreter as LLVM code: a jump table, and for each handler the calls above, which get inlined."""

    def __init__(self, context: Any, function: Any) -> None:
        self.context = context
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        self.s, self.cart, cycles = context.call_conv.get_arguments(function)
        self.c = compiler.stack_machine(context, builder)
        self.stop, dispatch, impossible = (builder.append_basic_block() for _ in range(3))
        self.call(enter, self.c, self.s, cycles)
        builder.branch(dispatch)

        builder.position_at_end(dispatch)
        table = builder.switch(self.call(decoded, self.c, self.cart, 0), impossible)
        for number, instructions in enumerate(HANDLERS):
            block = builder.append_basic_block()
            table.add_case(ir.IntType(64)(number), block)
            builder.position_at_end(block)
            for instruction in instructions:
                self.instruction(instruction)
            if instructions:
                self.stop_unless(self.call(has_time, self.c))
            builder.branch(dispatch if instructions else self.stop)

        builder.position_at_end(impossible)
        builder.unreachable()
        builder.position_at_end(self.stop)
        self.call(leave, self.c, self.s)
        context.call_conv.return_native_none(builder)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return compiler.call(self.context, self.builder, function, *arguments)

    def stop_unless(self, condition: Any) -> None:
        onward = self.builder.append_basic_block()
        self.builder.cbranch(condition, onward, self.stop).set_weights([1000, 1])
        self.builder.position_at_end(onward)

    def instruction(self, instruction: Instruction) -> None:
        c, s, cart = self.c, self.s, self.cart
        opcode, region = instruction
        access = opcode.access
        in_ram = region == Region.RAM
        value = address = self.call(opcode.address, c, s, self.call(decoded, c, cart, 1))
        if access >= Access.READ and not in_ram:
            self.stop_unless(self.call(readable if access == Access.READ else writable, address))
        self.call(advance, c, opcode.length, opcode.cycles, int(access == Access.READ and opcode.mode in CROSSING))

        if access == Access.ACCUMULATOR:
            value = self.call(load_a, c, s, cart, address)
        elif access == Access.POINTER:
            value = self.call(load_pointer, c, s, cart, address)
        elif access in (Access.READ, Access.MODIFY):
            value = self.call(load_ram if in_ram else load, c, s, cart, address)
        value = self.call(opcode.operation, c, s, value)
        if access == Access.ACCUMULATOR:
            self.call(store_a, c, s, address, value)
        elif access in (Access.WRITE, Access.MODIFY):
            self.call(store_ram if in_ram else store, c, s, address, value)
        if opcode.name in ("jmp", "jsr", "rts"):
            self.call(find_bank, c, s)


def _emit(context: Any, builder: Any, arguments: Sequence[Any]) -> None:
    typed = compiler.signature(sprint)
    function = ir.Function(builder.module, context.call_conv.get_function_type(typed.return_type, typed.args), "sprint")
    function.linkage = "internal"
    function.attributes.add("noinline")
    _Writer(context, function)
    compiler.call_function(context, builder, function, typed, arguments)


@compiler.compiled_as(_emit)
def sprint(s: Machine, cart: Cart, cycles: int) -> None:
    """Run for up to `cycles`, plus at most `decode.OVERRUN`. It may always stop early, and as plain Python it does."""
