"""Emitting the 6502's instructions as LLVM IR."""

from copy import copy
from pathlib import Path
from typing import Any, ClassVar

from ramcade.consoles.nes.core import apu, bus, cpu, ppu
from ramcade.consoles.nes.core.cartridge import PRG_RAM
from ramcade.consoles.nes.core.opcodes import Access
from ramcade.consoles.nes.core.state import BANK, CART_OFFSETS, MACHINE_OFFSETS, PRG, Cart
from ramcade.consoles.nes.ines import Rom
from ramcade.consoles.nes.translator.blocks import Instruction, Program, decode, wait_loop_at
from ramcade.consoles.translator.background import Target
from ramcade.consoles.translator.emitter import Emitter, State
from ramcade.consoles.translator.symbolic import Function, Symbol, Value, bounds


def target(cart: Cart, rom: Rom) -> Target:
    """Return what the translator needs to know of a cartridge."""

    def program(locations: list[int]) -> Program:
        return Program(filter(None, [decode(cart, location) for location in locations]), bool(cart.switches_prg))

    return Target(
        key=f"{rom.sha1} {len(rom.prg)} {rom.mapper} {rom.prg_ram} {bool(cart.skip_idle)}",
        source=Path(__file__).parents[1],
        locations=PRG + int(cart.prg_banks) * PRG if cart.switches_prg else PRG + 4 * BANK,
        program=program,
        emitter=NesEmitter,
    )


class _Bytes:
    """An array in the machine's record, such as its RAM. Indexing it emits a load or a store."""

    def __init__(self, function: Function, field: str) -> None:
        self._function = function
        self._offset = MACHINE_OFFSETS[field]

    def __getitem__(self, index: Value) -> Symbol:
        return self._function.load_byte(self._function.pointer("%machine", self._offset + index))

    def __setitem__(self, index: Value, value: Value) -> None:
        self._function.store_byte(self._function.pointer("%machine", self._offset + index), value)


class _Flag:
    """A flag that is used too seldom for a host register, and so stays in the machine's record."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._offset = MACHINE_OFFSETS[name]

    def __get__(self, state: "_State", owner: type) -> Symbol:
        return state.function.load(state.function.pointer("%machine", self._offset), 0, 1)

    def __set__(self, state: "_State", value: Value) -> None:
        state.function.store(state.function.pointer("%machine", self._offset), value)


class _State(State):
    registers: ClassVar = {"a": 0xFF, "x": 0xFF, "y": 0xFF, "nz": 0xFFFF, "carry": 1, "sp": 0xFF}
    overflow = _Flag()
    decimal = _Flag()
    irq_masked = _Flag()
    strobe = _Flag()

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.ram = _Bytes(function, "ram")
        self.pads = _Bytes(function, "pads")
        self.pad_shifts = _Bytes(function, "pad_shifts")
        self.sound_registers = _Bytes(function, "sound_registers")
        self.crossed: Value = 0


class NesEmitter(Emitter):
    state_type = _State
    machine_offsets = MACHINE_OFFSETS
    cart_offsets = CART_OFFSETS
    program: Program
    cart: Cart

    def block(self, entry: int) -> str:
        instruction = self.program.instructions[entry]
        state = _State(self.function)
        if loop := wait_loop_at(self.cart, entry):
            self.skip_wait_loop(state, loop)
        self.leave_if(state.clock >= -self.program.max_cycles_from(instruction), state, instruction.address)
        self.instruction(state, instruction)
        return self.finish(f"block{entry}")

    # Instructions

    def instruction(self, state: Any, instruction: Instruction) -> None:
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
        return self.function.either(self.call_core("upload", end, value), lambda: end, timed_write)

    def change_mask(self, state: Any, instruction: Instruction) -> None:
        """Emit CLI, PLP or RTI. Only RTI's own poll sees the new value of the interrupt mask."""
        opcode = instruction.opcode
        masked = state.irq_masked
        opcode.operation(state, 0)
        if opcode.name == "rti":
            masked = state.irq_masked
        self.restart_clock(state, instruction, self.call_core("change_mask", state.now, opcode.cycles, masked))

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
        # A smaller chip has mirrors to write too, and some mappers have their latch there.
        if writes and (self.cart.prg_ram < PRG_RAM or self.cart.low_registers_end > bus.WRAM):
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
        return self.function.load(self.in_machine(field, window << 3))

    # Control flow

    def go_on(self, state: _State, source: Instruction, address: int) -> None:
        """Emit what follows `source` at an address: more of this block, or a jump to another."""
        location = self.program.location_of(source, address)
        loops = location is not None and location <= source.location and not source.is_call
        if location is not None and loops and not wait_loop_at(self.cart, location):
            self.leave_if(self.function.load_byte(self.in_cart("idle_lengths", location)), state, address)
        self.continue_at(state, location, address)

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
        for name in state.registers:
            differences |= getattr(state, name) ^ getattr(trial, name)
        state.clock += (differences == 0) * ((-1 - state.clock) // trial.cycles * trial.cycles)

    def current_location(self, address: Value) -> Value:
        return self.bank_offset("location_offsets", address) + address if self.cart.switches_prg else address
