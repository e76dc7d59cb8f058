"""Emitting blocks as LLVM IR: what is the same for every CPU.

Each block is a function whose arguments are the CPU's registers, and blocks jump to each other by tail calls, so the
registers stay in the host's. A block goes back to the interpreter through `@leave`, with the state that it had at the
start of an instruction. It can therefore give up on anything that is rare.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from ramcade.consoles.translator.blocks import Blocks
from ramcade.consoles.translator.symbolic import UNLIKELY_WEIGHTS, Function, Symbol, Value
from ramcade.llvm import BLOCK_CONVENTION

BLOCK_TABLE = "blocks"
"""The module's one public symbol: the address of each block, in the order of their locations."""


class State:
    """The CPU at one point of a block. The instruction functions take it for a machine."""

    registers: ClassVar[dict[str, int]]
    """A block's arguments after the machine and the cartridge, as the core passes them, with their greatest values."""

    def __init__(self, function: Function) -> None:
        self.function = function
        for name, maximum in self.registers.items():
            setattr(self, name, Symbol(function, f"%{name}", 0, maximum))
        self.pc: Value = 0
        self.clock = Symbol(function, "%clock")
        self.cycles = 0
        """Cycles that are known now, and have not yet been added to `clock`."""

    @property
    def now(self) -> Symbol:
        return self.clock + self.cycles


class Emitter(ABC):
    """Emits one function of a module."""

    state_type: ClassVar[type[State]]
    machine_offsets: ClassVar[dict[str, int]]
    cart_offsets: ClassVar[dict[str, int]]

    def __init__(self, program: Any, cart: Any) -> None:
        self.program = program
        self.cart = cart
        self.function = Function()

    @classmethod
    def module(cls, program: Blocks[Any], cart: Any) -> str:
        """Return the LLVM IR of all of a program's blocks."""
        entries = sorted(program.entries)
        functions = [cls(program, cart).leave_function(), cls(program, cart).dispatch_function()]
        functions += [cls(program, cart).block(entry) for entry in entries]
        table = ", ".join(f"ptr @block{entry}" for entry in entries)
        return "\n".join([*functions, f"@{BLOCK_TABLE} = constant [{len(entries)} x ptr] [{table}]", UNLIKELY_WEIGHTS])

    @abstractmethod
    def block(self, entry: int) -> str:
        """Return the function of the block that starts at a location."""

    @abstractmethod
    def instruction(self, state: Any, instruction: Any) -> None:
        """Emit an instruction and all that follows it in its block."""

    @abstractmethod
    def current_location(self, address: Value) -> Value:
        """Return the location of an address, in the bank that is mapped there when the code runs."""

    def leave_function(self) -> str:
        """Return `@leave`, which stores the registers and returns to the core."""
        for name in self.state_type.registers:
            self.function.store(self.in_machine(name), f"%{name}")
        cycle = self.function.load(self.in_machine("cycle")) + Symbol(self.function, "%clock")
        self.function.store(self.in_machine("cycle"), cycle)
        self.function.lines.append("ret void")
        return self.finish("leave")

    def dispatch_function(self) -> str:
        """Return `@dispatch`, which jumps to the block at PC. Calling it makes less code than a lookup in place."""
        self.jump_through_table(self.state_type(self.function), self.function.load(self.in_machine("pc"), 0, 0xFFFF))
        return self.finish("dispatch")

    def finish(self, name: str) -> str:
        integers = ", ".join(f"i64 %{name}" for name in (*self.state_type.registers, "clock"))
        header = f"define internal {BLOCK_CONVENTION} void @{name}(ptr %machine, ptr %cart, {integers}) nounwind {{"
        return "\n".join([header, *self.function.lines, "}"])

    def in_machine(self, field: str, offset: Value = 0) -> str:
        return self.function.pointer("%machine", self.machine_offsets[field] + offset)

    def in_cart(self, field: str, offset: Value = 0) -> str:
        return self.function.pointer("%cart", self.cart_offsets[field] + offset)

    def call_core(self, name: str, *arguments: Value) -> Symbol:
        """Emit a call to the function of the core whose address is in a field of the cartridge."""
        callee = self.function.define(f"load ptr, ptr {self.in_cart(name)}")
        integers = ", ".join(f"i64 {argument}" for argument in arguments)
        return self.function.integer(f"call i64 {callee}(ptr %machine, ptr %cart, {integers})")

    def continue_at(self, state: State, location: int | None, address: int) -> None:
        """Emit what is at an address, whose location may not be known: more of this block, or a jump to another."""
        if location in self.program.entries:
            self.jump(f"@block{location}", state, None)
        elif location in self.program.instructions:
            self.instruction(state, self.program.instructions[location])
        elif location is None or self.cart.blocks[location]:
            self.jump_through_table(state, address)
        else:  # This way has seldom been taken.
            self.jump("@dispatch", state, address)

    def jump_through_table(self, state: State, address: Value) -> None:
        """Emit a jump to the block at an address in the bank that is mapped there, or to `@leave` if there is none."""
        block = self.function.define(f"load ptr, ptr {self.in_cart('blocks', self.current_location(address) << 3)}")
        is_missing = self.function.define(f"icmp eq ptr {block}, null")
        self.jump(self.function.define(f"select i1 {is_missing}, ptr @leave, ptr {block}"), state, address)

    def leave_if(self, condition: Value, state: State, address: Value) -> None:
        """Emit a return to the interpreter at `address`, for when the condition is not 0."""
        otherwise = self.function.branch(condition, unlikely=True)
        self.jump("@leave", state, address)
        self.function.lines.append(otherwise)

    def jump(self, callee: str, state: State, pc: Value | None) -> None:
        """Emit a tail call. PC is stored in the machine, unless the callee is sure to be a block, which knows it."""
        if pc is not None:
            self.function.store(self.in_machine("pc"), pc)
        values = [*(getattr(state, name) for name in state.registers), state.now]
        arguments = ", ".join(f"i64 {value}" for value in values)
        call = f"musttail call {BLOCK_CONVENTION} void {callee}(ptr %machine, ptr %cart, {arguments})"
        self.function.lines += [call, "ret void"]
