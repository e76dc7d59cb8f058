"""Emitting a program's blocks as LLVM IR.

Each block is a function whose arguments are the 6502's registers, and blocks jump to each other by tail calls, so the
registers stay in the host's. A block goes back to the interpreter through `@leave`, with the state that it had at the
start of an instruction. It can therefore give up on anything that is rare.
"""

from copy import copy
from typing import Any

from ramcade.consoles.nes.core import apu, bus, cpu, ppu
from ramcade.consoles.nes.core.cartridge import PRG_RAM
from ramcade.consoles.nes.core.opcodes import Access
from ramcade.consoles.nes.core.state import BANK, CART_OFFSETS, MACHINE_OFFSETS, PRG, Cart
from ramcade.consoles.nes.core.translated import CALLING_CONVENTION
from ramcade.consoles.nes.translator.blocks import Instruction, Program, wait_loop_at
from ramcade.consoles.nes.translator.symbolic import Function, Symbol, Value, bounds

BLOCK_TABLE = "blocks"
"""The module's one public symbol: the address of each block, in the order of their locations."""

# A block's arguments after the machine and the cartridge, as `translated.call_block` passes them, with their bounds.
_REGISTERS = {"a": 0xFF, "x": 0xFF, "y": 0xFF, "nz": 0xFFFF, "carry": 1, "sp": 0xFF}
_PARAMETERS = ", ".join(["ptr %nes", "ptr %cart", *(f"i64 %{name}" for name in (*_REGISTERS, "clock", "pc"))])


def emit_module(program: Program, cart: Cart) -> str:
    """Return the LLVM IR of all of a program's blocks."""
    entries = sorted(program.entries)
    functions = [_Emitter(program, cart).leave_function(), _Emitter(program, cart).dispatch_function()]
    functions += [_Emitter(program, cart).block(entry) for entry in entries]
    table = ", ".join(f"ptr @block{entry}" for entry in entries)
    unlikely = '!0 = !{!"branch_weights", i32 1, i32 1000}'
    return "\n".join([*functions, f"@{BLOCK_TABLE} = constant [{len(entries)} x ptr] [{table}]", unlikely])


class _Bytes:
    """An array in the machine's record, such as its RAM. Indexing it emits a load or a store."""

    def __init__(self, function: Function, field: str) -> None:
        self._function = function
        self._offset = MACHINE_OFFSETS[field]

    def __getitem__(self, index: Value) -> Symbol:
        return self._function.load_byte(self._function.pointer("%nes", self._offset + index))

    def __setitem__(self, index: Value, value: Value) -> None:
        self._function.store_byte(self._function.pointer("%nes", self._offset + index), value)


class _Flag:
    """A flag that is used too seldom for a host register, and so stays in the machine's record."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._offset = MACHINE_OFFSETS[name]

    def __get__(self, state: "_State", owner: type) -> Symbol:
        return state.function.integer(f"load i64, ptr {state.function.pointer('%nes', self._offset)}", 0, 1)

    def __set__(self, state: "_State", value: Value) -> None:
        state.function.lines.append(f"store i64 {value}, ptr {state.function.pointer('%nes', self._offset)}")


class _State:
    """The CPU at one point of a block. The instruction functions take it for a `Machine`."""

    overflow = _Flag()
    decimal = _Flag()
    irq_masked = _Flag()
    strobe = _Flag()

    def __init__(self, function: Function) -> None:
        self.function = function
        self.ram = _Bytes(function, "ram")
        self.pads = _Bytes(function, "pads")
        self.pad_shifts = _Bytes(function, "pad_shifts")
        self.sound_registers = _Bytes(function, "sound_registers")
        for name, maximum in _REGISTERS.items():
            setattr(self, name, Symbol(function, f"%{name}", 0, maximum))
        self.pc: Value = 0
        self.crossed: Value = 0
        self.clock = Symbol(function, "%clock")
        self.cycles = 0
        """Cycles that are known now, and have not yet been added to `clock`."""

    @property
    def now(self) -> Symbol:
        return self.clock + self.cycles


class _Emitter:
    """Emits one function."""

    def __init__(self, program: Program, cart: Cart) -> None:
        self.program = program
        self.cart = cart
        self.function = Function()

    def block(self, entry: int) -> str:
        instruction = self.program.instructions[entry]
        state = _State(self.function)
        if loop := wait_loop_at(self.cart, entry):
            self.skip_wait_loop(state, loop)
        self.leave_if(state.clock >= -self.program.max_cycles_from(instruction), state, instruction.address)
        self.instruction(state, instruction)
        return self.finish(f"block{entry}")

    def leave_function(self) -> str:
        """Return `@leave`, which stores the registers and returns to the core."""
        function = self.function
        for name in (*_REGISTERS, "pc"):
            function.lines.append(f"store i64 %{name}, ptr {self.in_machine(name)}")
        cycle = function.integer(f"load i64, ptr {self.in_machine('cycle')}") + Symbol(function, "%clock")
        function.lines += [f"store i64 {cycle}, ptr {self.in_machine('cycle')}", "ret void"]
        return self.finish("leave")

    def dispatch_function(self) -> str:
        """Return `@dispatch`, which jumps to the block at PC. Calling it makes less code than a lookup in place."""
        self.jump_through_table(_State(self.function), Symbol(self.function, "%pc", 0, 0xFFFF))
        return self.finish("dispatch")

    def finish(self, name: str) -> str:
        header = f"define internal {CALLING_CONVENTION} void @{name}({_PARAMETERS}) nounwind {{"
        return "\n".join([header, *self.function.lines, "}"])

    # Instructions

    def instruction(self, state: Any, instruction: Instruction) -> None:
        """Emit an instruction and all that follows it in its block."""
        opcode = instruction.opcode
        operand = self.fetch(state, instruction)
        before = copy(state)
        address: Any = opcode.address(state, operand)
        state.pc = instruction.following
        if instruction.uses_port:
            self.access_port(state, instruction, address)
        elif opcode.name in ("cli", "plp", "rti"):
            self.change_mask(state, instruction)
        else:
            value = self.operate(state, before, instruction, address)
            if opcode.mode == "rel":
                self.branch(state, instruction, value)
        if isinstance(state.pc, Symbol):
            self.jump_through_table(state, state.pc)
        else:
            self.go_on(state, instruction, int(state.pc))

    def fetch(self, state: _State, instruction: Instruction) -> Any:
        """Return an instruction's operand. For one in RAM, first check the bytes that the translation assumes."""
        if not instruction.in_ram:
            return instruction.operand
        code = [self.load(instruction, instruction.address + i) for i in range(len(instruction.code))]
        assumed = instruction.code if instruction.has_fixed_operand else instruction.code[:1]
        differences: Value = 0
        for byte, expected in zip(code, assumed, strict=False):
            differences |= byte ^ expected
        self.leave_if(differences, state, instruction.address)
        if instruction.has_fixed_operand:
            return instruction.operand
        return sum(byte << (8 * i) for i, byte in enumerate(code[1:]))

    def operate(self, state: Any, before: _State, instruction: Instruction, address: Value) -> Any:
        """Emit an instruction that does no I/O, and return its result."""
        opcode = instruction.opcode
        value: Any = address
        if opcode.access == Access.ACCUMULATOR:
            value = state.a
        elif opcode.access >= Access.POINTER:
            self.leave_unless_memory(before, instruction, address)
            pointer = self.pointer_to(instruction, address)
            if opcode.access != Access.WRITE:
                value = self.function.load_byte(pointer)
            if opcode.access == Access.POINTER:  # A hardware bug: the pointer's second byte comes from the same page.
                value |= self.load(instruction, (address & 0xFF00) | ((address + 1) & 0xFF)) << 8
        state.cycles += opcode.cycles
        if opcode.may_cross_page:
            state.clock += state.crossed

        value = opcode.operation(state, value)

        if opcode.access == Access.ACCUMULATOR:
            state.a = value
        elif opcode.access >= Access.MODIFY:
            self.function.store_byte(pointer, value)
        return value

    def branch(self, state: _State, instruction: Instruction, taken: Value) -> None:
        """Emit the path on which a branch is taken, and go on in the other."""
        not_taken = self.function.branch(taken)
        taken_state = copy(state)
        taken_state.cycles += cpu.branch_cycles(instruction.following, instruction.branch_target)
        self.go_on(taken_state, instruction, instruction.branch_target)
        self.function.lines.append(not_taken)

    def access_port(self, state: Any, instruction: Instruction, address: Any) -> None:
        """Emit an instruction that does I/O. The commonest accesses move no event, and so keep the budget as it is."""
        opcode = instruction.opcode
        is_indexed = opcode.mode != "abs"
        if is_indexed:  # Across a page boundary, the dummy read is of another register.
            self.leave_if(state.crossed, state, instruction.address)
        clock = state.now + opcode.cycles
        if opcode.access == Access.READ and instruction.operand in (bus.PAD_1, bus.PAD_2):
            if is_indexed:
                self.leave_if(address >= bus.PAD_2 + 1, state, instruction.address)
            opcode.operation(state, bus.read_pad(state, address & 1))
        elif opcode.access == Access.READ:
            result: Any = self.call_core("read_port", state.now, opcode.cycles, address)
            opcode.operation(state, result & 0xFF)
            clock = result >> 8
        elif not is_indexed and address == bus.PAD_1:
            bus.strobe_pads(state, opcode.operation(state, address))
        elif not is_indexed and apu.only_sounds(address):
            apu.latch(state, address, opcode.operation(state, address))
        else:
            clock = self.write_port(state, instruction, address, opcode.operation(state, address))
        self.restart_clock(state, instruction, clock)

    def write_port(self, state: _State, instruction: Instruction, address: Value, value: Value) -> Symbol:
        """Emit a write to an I/O register, and return the new clock."""
        cycles = instruction.opcode.cycles

        def timed_write() -> Symbol:
            return self.call_core("write_port", state.now, cycles, address, value)

        if instruction.opcode.mode != "abs" or instruction.operand != bus.PPU + ppu.DATA:
            return timed_write()
        end = state.now + cycles
        return self.function.unless(self.call_core("upload", end, value), end, timed_write)

    def change_mask(self, state: Any, instruction: Instruction) -> None:
        """Emit CLI, PLP or RTI. Only RTI's own poll sees the new value of the interrupt mask."""
        opcode = instruction.opcode
        masked = state.irq_masked
        opcode.operation(state, 0)
        if opcode.name == "rti":
            masked = state.irq_masked
        self.restart_clock(state, instruction, self.call_core("change_mask", state.now, opcode.cycles, masked))

    def call_core(self, name: str, *arguments: Value) -> Symbol:
        """Emit a call to one of the functions of `translated`."""
        callee = self.function.define(f"load ptr, ptr {self.in_cart(name)}")
        integers = ", ".join(f"i64 {argument}" for argument in arguments)
        return self.function.integer(f"call i64 {callee}(ptr %nes, ptr %cart, {integers})")

    def restart_clock(self, state: _State, instruction: Instruction, clock: Symbol) -> None:
        """Go on with the new budget that the core has given, if it is enough for the rest of the block."""
        state.clock = clock
        state.cycles = 0
        self.leave_if(clock >= -self.program.max_cycles_after(instruction), state, state.pc)

    # Memory

    def leave_unless_memory(self, state: _State, instruction: Instruction, address: Value) -> None:
        """Leave an instruction to the interpreter if its address turns out not to be plain memory."""
        start, end = bus.PPU, bus.WRAM
        writes = instruction.opcode.access >= Access.MODIFY
        if writes and self.cart.prg_ram < PRG_RAM:  # A smaller chip has mirrors to write too.
            end = PRG
        low, high = bounds(address)
        if low < end and high >= start:
            self.leave_if(((address - start) & 0xFFFF) < end - start, state, instruction.address)
        if writes and high >= PRG:
            self.leave_if(address >= PRG, state, instruction.address)

    def load(self, instruction: Instruction, address: Value) -> Symbol:
        return self.function.load_byte(self.pointer_to(instruction, address))

    def pointer_to(self, instruction: Instruction, address: Value) -> str:
        """Return the host address of a byte of console RAM, cartridge RAM or PRG."""
        low, high = bounds(address)
        pointers = []
        if low < bus.WRAM:
            pointers.append((0, self.in_machine("ram", address & 0x7FF)))
        if low < PRG and high >= bus.WRAM:
            pointers.append((bus.WRAM, self.in_machine("wram", address & 0x1FFF)))
        if high >= PRG and (low >= PRG or instruction.opcode.access < Access.MODIFY):
            pointers.append((PRG, self.in_cart("prg", self.prg_index(address))))
        pointer = pointers[0][1]
        for start, other in pointers[1:]:
            pointer = self.function.select(address >= start, other, pointer)
        return pointer

    def prg_index(self, address: Value) -> Value:
        size = int(self.cart.prg_banks) * BANK
        if not self.cart.switches_prg and size in (2 * BANK, 4 * BANK):
            return address & (size - 1)
        return self.bank_offset("prg_offsets", address) + address

    def bank_offset(self, field: str, address: Value) -> Symbol:
        """Return the element of `prg_offsets` or `location_offsets` for an address."""
        low, high = bounds(address)
        window = low // BANK if low // BANK == high // BANK else address >> 13
        return self.function.integer(f"load i64, ptr {self.in_machine(field, window << 3)}")

    def in_machine(self, field: str, offset: Value = 0) -> str:
        return self.function.pointer("%nes", MACHINE_OFFSETS[field] + offset)

    def in_cart(self, field: str, offset: Value = 0) -> str:
        return self.function.pointer("%cart", CART_OFFSETS[field] + offset)

    # Control flow

    def go_on(self, state: _State, source: Instruction, address: int) -> None:
        """Emit what follows `source` at an address: more of this block, or a jump to another."""
        program = self.program
        location = program.location_of(source, address)
        loops = location is not None and location <= source.location and source.opcode.name != "jsr"
        if location is not None and loops and not wait_loop_at(self.cart, location):
            self.leave_if(self.function.load_byte(self.in_cart("idle_lengths", location)), state, address)
        if location in program.entries:
            self.jump(f"@block{location}", state, "poison")
        elif location in program.instructions:
            self.instruction(state, program.instructions[location])
        elif location is None or self.cart.blocks[location]:
            self.jump_through_table(state, address)
        else:  # This way has seldom been taken.
            self.jump("@dispatch", state, address)

    def skip_wait_loop(self, state: _State, loop: list[Instruction]) -> None:
        """Emit a trial of one iteration. If it comes round with no register changed, skip all that fit the budget."""
        trial = copy(state)
        differences = state.clock >= 0
        for instruction in loop:
            value = self.operate(trial, trial, instruction, instruction.operand)
            if instruction.opcode.mode == "rel":
                differences |= value ^ int(instruction is loop[-1])  # Only the last branch is taken.
        if loop[-1].opcode.mode == "rel":
            trial.cycles += cpu.branch_cycles(loop[-1].following, loop[-1].branch_target)
        for name in _REGISTERS:
            differences |= getattr(state, name) ^ getattr(trial, name)
        state.clock += (differences == 0) * ((-1 - state.clock) // trial.cycles * trial.cycles)

    def jump_through_table(self, state: _State, address: Value) -> None:
        """Emit a jump to the block at an address in the bank that is mapped there, or to `@leave` if there is none."""
        location = self.bank_offset("location_offsets", address) + address if self.cart.switches_prg else address
        block = self.function.define(f"load ptr, ptr {self.in_cart('blocks', location << 3)}")
        is_missing = self.function.define(f"icmp eq ptr {block}, null")
        self.jump(self.function.define(f"select i1 {is_missing}, ptr @leave, ptr {block}"), state, address)

    def leave_if(self, condition: Value, state: _State, address: Value) -> None:
        """Emit a return to the interpreter at `address`, for when the condition is not 0."""
        otherwise = self.function.branch(condition, unlikely=True)
        self.jump("@leave", state, address)
        self.function.lines.append(otherwise)

    def jump(self, callee: str, state: _State, pc: Value | str) -> None:
        values = [*(getattr(state, name) for name in _REGISTERS), state.now, pc]
        arguments = ", ".join(f"i64 {value}" for value in values)
        call = f"musttail call {CALLING_CONVENTION} void {callee}(ptr %nes, ptr %cart, {arguments})"
        self.function.lines += [call, "ret void"]
