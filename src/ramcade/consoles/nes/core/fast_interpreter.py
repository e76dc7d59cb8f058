"""The fast interpreter: threaded code over the predecoded ROM, with the 6502's registers held in the host's.

It does not poll for interrupts. It stops short of the next deadline, and before a change of the interrupt mask, a rare
opcode, or I/O that predecoding did not foresee. `interpreter.step` then runs that one instruction, and the two agree to
the cycle. Here `regs.pc` is an index into `Cart.code`, and `regs.cycle` counts up to zero.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ramcade.consoles.nes.core import apu, bus, cpu, llvm
from ramcade.consoles.nes.core.cartridge import PRG_RAM
from ramcade.consoles.nes.core.interpreter import LENGTHS, POLL_CYCLES, is_branch, poll_interrupts
from ramcade.consoles.nes.core.opcodes import PAGE_CROSSING_MODES, Access, Opcode
from ramcade.consoles.nes.core.predecode import (
    DECODE_RAM,
    GENERIC_HANDLERS,
    HANDLERS,
    MAX_HANDLER_CYCLES,
    STOP,
    Instruction,
    Region,
)
from ramcade.consoles.nes.core.state import BANK, Cart, Machine
from ramcade.jit import i64, inline


@inline
def copy_registers(target: Machine, source: Machine) -> None:
    target.pc = source.pc
    target.a = source.a
    target.x = source.x
    target.y = source.y
    target.nz = source.nz
    target.carry = source.carry


@inline
def to_index(regs: Machine, nes: Machine) -> None:
    """Turn `regs.pc` from a CPU address into an index of `Cart.code`."""
    regs.bank_offset = nes.prg_offsets[(regs.pc >> 13) & 7]
    regs.pc += regs.bank_offset


@inline
def to_address(regs: Machine) -> None:
    """Turn `regs.pc` back into a CPU address."""
    regs.pc -= regs.bank_offset


@inline
def enter(regs: Machine, nes: Machine, cart: Cart) -> None:
    """Load the machine's registers into `regs`, with a budget of cycles that ends before the next event."""
    cycles = min(apu.cycles_until(nes, cart, nes.deadline) - MAX_HANDLER_CYCLES, nes.pause_at - nes.cycle)
    copy_registers(regs, nes)
    to_index(regs, nes)
    regs.cycle = -cycles
    nes.cycle += cycles


@inline
def leave(regs: Machine, nes: Machine) -> None:
    """Store `regs` back into the machine, and return the unused cycles to it."""
    to_address(regs)
    copy_registers(nes, regs)
    nes.cycle += regs.cycle


@inline
def has_cycles_left(regs: Machine) -> bool:
    return regs.cycle < 0


@inline
def should_yield(nes: Machine, pc: int, cycle: int) -> bool:
    """Return whether the time slice is over and `pc` is a yield point: one address in eight, chosen by a hash."""
    return ((pc * 0x9E3779B1) & 0x7000000) == 0 and cycle > nes.turn_ends_at


@inline
def may_continue(regs: Machine, nes: Machine) -> bool:
    return not should_yield(nes, regs.pc - regs.bank_offset, nes.cycle + regs.cycle)


@inline
def decoded(regs: Machine, cart: Cart, part: int) -> int:
    """Return the handler (`part` 0) or the operand (`part` 1) of the next instruction."""
    return i64(cart.code[np.uint64(regs.pc), part])


@inline
def decode_from_ram(regs: Machine, nes: Machine, cart: Cart, part: int) -> int:
    """Decode an instruction in RAM, and return what `decoded` would."""
    pc = regs.pc - regs.bank_offset
    opcode = bus.peek(nes, cart, pc) & 0xFF
    low = bus.peek(nes, cart, pc + 1)
    high = bus.peek(nes, cart, pc + 2)
    if part:
        return low | (high << 8) if LENGTHS[opcode] == 3 else low
    target = pc + 2 + cpu.signed(low) if is_branch(opcode) else pc
    return i64(GENERIC_HANDLERS[opcode]) if 0 <= ((pc ^ target) | (pc ^ (pc + 3))) < BANK else STOP


@inline
def advance(regs: Machine, length: int, cycles: int, page_penalty: int) -> None:
    """Move past an instruction, and count its cycles."""
    regs.pc += length
    regs.cycle += cycles + (regs.crossed if page_penalty else 0)


@inline
def readable(cart: Cart, address: int) -> bool:
    return not bus.PPU <= address < bus.WRAM


@inline
def writable(cart: Cart, address: int) -> bool:
    return address < bus.PPU or (bus.WRAM <= address < bus.PRG and cart.prg_ram == PRG_RAM)


@inline
def load_ram(regs: Machine, nes: Machine, cart: Cart, address: int) -> int:
    return i64(nes.ram[address & 0x7FF])


@inline
def load(regs: Machine, nes: Machine, cart: Cart, address: int) -> int:
    return i64(nes.ram[address & 0x7FF]) if address < bus.PPU else bus.peek(nes, cart, address)


@inline
def load_pointer(regs: Machine, nes: Machine, cart: Cart, address: int) -> int:
    return bus.peek(nes, cart, address) | (bus.peek(nes, cart, (address & 0xFF00) | ((address + 1) & 0xFF)) << 8)


@inline
def load_a(regs: Machine, nes: Machine, cart: Cart, address: int) -> int:
    return regs.a


@inline
def store_ram(regs: Machine, nes: Machine, address: int, value: int) -> None:
    nes.ram[address & 0x7FF] = value


@inline
def store(regs: Machine, nes: Machine, address: int, value: int) -> None:
    if address < bus.PPU:
        nes.ram[address & 0x7FF] = value
    else:
        nes.wram[address & 0x1FFF] = value


@inline
def store_a(regs: Machine, nes: Machine, address: int, value: int) -> None:
    regs.a = value


@inline
def same_page(regs: Machine) -> bool:
    return regs.crossed == 0


@inline
def load_port(nes: Machine, cart: Cart, address: int, cycles: int) -> int:
    """Read an I/O register on the last of an instruction's `cycles`."""
    apu.steal_cycles(nes, cart)
    nes.cycle += cycles - 1
    return bus.read(nes, cart, address)


@inline
def store_port(nes: Machine, cart: Cart, address: int, cycles: int, value: int) -> None:
    """Write an I/O register on the last of an instruction's `cycles`."""
    apu.steal_cycles(nes, cart)
    nes.cycle += cycles - 2
    if cycles > 4:  # An indexed store makes a dummy read first.
        bus.read(nes, cart, address)
    nes.cycle += 1
    bus.write(nes, cart, address, value)


@inline
def end_port(nes: Machine, cart: Cart) -> None:
    """Finish an instruction that accessed an I/O register."""
    nes.cycle += 1
    poll_interrupts(nes, cart, nes.cycle - POLL_CYCLES, nes.irq_masked)


class _Emitter:
    """Emits the interpreter as LLVM IR: a jump table, and for each handler calls to the functions above."""

    def __init__(self, context: Any, function: Any) -> None:
        self.context = context
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        self.nes, self.cart = context.call_conv.get_arguments(function)
        self.regs = llvm.stack_machine(context, builder)
        self.start, self.after_port, self.jump = (builder.append_basic_block() for _ in range(3))
        blocks = [builder.append_basic_block() for _ in HANDLERS]
        self.stop = blocks[STOP]

        builder.position_at_end(self.jump)
        self.number = builder.phi(ir.IntType(64))
        self.operand = builder.phi(ir.IntType(64))
        llvm.jump_table(builder, self.number, blocks)

        builder.position_at_end(self.after_port)
        self.call(end_port, self.nes, self.cart)
        builder.branch(self.start)

        builder.position_at_end(self.start)
        self.call(enter, self.regs, self.nes, self.cart)
        self.next()

        builder.position_at_end(self.stop)
        self.call(leave, self.regs, self.nes)
        context.call_conv.return_native_none(builder)

        builder.position_at_end(blocks[DECODE_RAM])
        self.dispatch(decode_from_ram, self.regs, self.nes, self.cart)

        for block, instructions in zip(blocks, HANDLERS, strict=True):
            builder.position_at_end(block)
            if instructions:
                self.handler(instructions)

        # Last, because each call adds a variable to the entry block, and llvmlite searches one that has been closed.
        builder.position_at_end(function.entry_basic_block)
        builder.branch(self.start)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return llvm.call(self.context, self.builder, function, *arguments)

    def stop_unless(self, condition: Any) -> None:
        """Emit a return to the caller unless `condition` holds."""
        continuation = self.builder.append_basic_block()
        self.builder.cbranch(condition, continuation, self.stop).set_weights([1000, 1])
        self.builder.position_at_end(continuation)

    def dispatch(self, decoder: Callable[..., int], *arguments: Any) -> None:
        """Emit a jump to the handler that `decoder` gives."""
        number = self.call(decoder, *arguments, 0)
        operand = self.call(decoder, *arguments, 1)
        self.number.add_incoming(number, self.builder.block)
        self.operand.add_incoming(operand, self.builder.block)
        self.builder.branch(self.jump)

    def next(self) -> None:
        """Emit the dispatch of the next instruction, if cycles are left."""
        self.stop_unless(self.call(has_cycles_left, self.regs))
        self.dispatch(decoded, self.regs, self.cart)

    def handler(self, instructions: Sequence[Instruction]) -> None:
        """Emit the handler of one instruction or superinstruction."""
        if instructions[0].region == Region.PORT:
            self.port(instructions[0].opcode)
            return
        for i, instruction in enumerate(instructions):
            value = self.instruction(instruction, self.call(decoded, self.regs, self.cart, 1) if i else self.operand)
        if instructions[-1].opcode.mode == "rel":  # Taken and not taken each get a jump, for the host to predict.
            with self.builder.if_then(self.builder.trunc(value, ir.IntType(1))):
                self.next()
        self.next()

    def instruction(self, instruction: Instruction, operand: Any) -> Any:
        """Emit one instruction that does no I/O, and return its result."""
        regs = self.regs
        nes = self.nes
        cart = self.cart
        opcode, region = instruction
        access = opcode.access
        in_ram = region == Region.RAM
        value = address = self.call(opcode.address, regs, nes, operand)
        if access >= Access.READ and not in_ram:
            self.stop_unless(self.call(readable if access == Access.READ else writable, cart, address))
        self.call(
            advance,
            regs,
            opcode.length,
            opcode.cycles,
            int(access == Access.READ and opcode.mode in PAGE_CROSSING_MODES),
        )

        if access == Access.ACCUMULATOR:
            value = self.call(load_a, regs, nes, cart, address)
        elif access == Access.POINTER:
            value = self.call(load_pointer, regs, nes, cart, address)
        elif access in (Access.READ, Access.MODIFY):
            value = self.call(load_ram if in_ram else load, regs, nes, cart, address)
        jumps = opcode.name in ("jmp", "jsr", "rts")
        if jumps:
            self.call(to_address, regs)
        value = self.call(opcode.operation, regs, nes, value)
        if jumps:
            self.call(to_index, regs, nes)
            if opcode.name != "jmp":
                self.stop_unless(self.call(may_continue, regs, nes))
        elif access == Access.ACCUMULATOR:
            self.call(store_a, regs, nes, address, value)
        elif access in (Access.WRITE, Access.MODIFY):
            self.call(store_ram if in_ram else store, regs, nes, address, value)
        return value

    def port(self, opcode: Opcode) -> None:
        """Emit an instruction that does I/O. That can change anything, so the registers are stored and loaded again."""
        regs = self.regs
        nes = self.nes
        cart = self.cart
        address = self.call(opcode.address, regs, nes, self.operand)
        if opcode.mode in PAGE_CROSSING_MODES:
            self.stop_unless(self.call(same_page, regs))
        self.call(advance, regs, opcode.length, 0, 0)
        self.call(leave, regs, nes)
        if opcode.access == Access.READ:
            self.call(opcode.operation, nes, nes, self.call(load_port, nes, cart, address, opcode.cycles))
        else:
            self.call(store_port, nes, cart, address, opcode.cycles, self.call(opcode.operation, nes, nes, address))
        self.builder.branch(self.after_port)


def _emit(context: Any, builder: Any, arguments: Sequence[Any]) -> None:
    sig = llvm.signature(run_fast)
    function = ir.Function(
        builder.module,
        context.call_conv.get_function_type(sig.return_type, sig.args),
        "run_fast",
    )
    function.linkage = "internal"
    function.attributes.add("noinline")
    _Emitter(context, function)
    llvm.call_function(context, builder, function, sig, arguments)


@llvm.compiled_as(_emit)
def run_fast(nes: Machine, cart: Cart) -> None:
    """Run until shortly before `nes.deadline` or `nes.pause_at`. It may stop early. Uncompiled, it does nothing."""
