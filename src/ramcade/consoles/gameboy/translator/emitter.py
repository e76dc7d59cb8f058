"""Emitting the SM83's instructions as LLVM IR."""

from copy import copy
from pathlib import Path
from typing import Any, ClassVar

from ramcade.consoles.gameboy.core import bus, mbc, ppu
from ramcade.consoles.gameboy.core.cartridge import NO_MBC, ROM_BANK
from ramcade.consoles.gameboy.core.opcodes import Access
from ramcade.consoles.gameboy.core.state import (
    BANKED_LOCATIONS,
    CART_OFFSETS,
    HIGH_RAM,
    MACHINE_OFFSETS,
    PAGES,
    UNMAPPED,
    WORK_RAM,
    Cart,
)
from ramcade.consoles.gameboy.rom import Rom
from ramcade.consoles.gameboy.translator.blocks import Instruction, Program
from ramcade.consoles.translator.background import Target
from ramcade.consoles.translator.emitter import Emitter, State
from ramcade.consoles.translator.symbolic import Function, Symbol, Value, bounds
from ramcade.jit import NEVER

_PAGE_MASK = 0xFFF


def target(cart: Cart, rom: Rom) -> Target:
    """Return what the translator needs to know of a cartridge."""
    return Target(
        key=f"{rom.sha1} {bool(cart.skip_idle)}",
        source=Path(__file__).parents[1],
        locations=BANKED_LOCATIONS + int(cart.rom_banks) * ROM_BANK,
        program=lambda locations: Program(cart, locations),
        emitter=GameBoyEmitter,
    )


class _State(State):
    registers: ClassVar = {"a": 0xFF, "zero": 0xFF, "nh": 0x30, "carry": 1} | dict.fromkeys(
        ("bc", "de", "hl", "sp"), 0xFFFF
    )

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.operand = 0
        self.has_written = False
        """Whether anything but the registers has been changed since the block began."""


class GameBoyEmitter(Emitter):
    state_type = _State
    machine_offsets = MACHINE_OFFSETS
    cart_offsets = CART_OFFSETS
    program: Program
    cart: Cart

    def block(self, entry: int) -> str:
        self.entry = entry
        self.may_idle = False
        state = _State(self.function)
        self.first_state = copy(state)
        instruction = self.program.instructions[entry]
        self.leave_if(state.clock > -self.program.max_cycles_from(instruction), state, instruction.address)
        self.instruction(state, instruction)
        if self.may_idle:
            self.function.lines[:0] = [
                f"%stable_until = getelementptr i8, ptr %machine, i64 {MACHINE_OFFSETS['stable_until']}",
                f"store i64 {NEVER}, ptr %stable_until",
            ]
        return self.finish(f"block{entry}")

    # Instructions

    def instruction(self, state: Any, instruction: Instruction) -> None:
        opcode = instruction.opcode
        if instruction.in_ram:
            self.check_code(state, instruction)
        before = copy(state)
        state.operand = instruction.operand
        state.pc = instruction.following
        state.cycles += len(instruction.code) + opcode.waits_for_condition
        if opcode.condition is None:
            self.execute(state, before, instruction)
            return
        not_taken = self.function.branch(opcode.condition(state, 0))
        self.execute(copy(state), before, instruction)
        self.function.lines.append(not_taken)
        self.go_on(state, instruction)

    def check_code(self, state: _State, instruction: Instruction) -> None:
        """Leave an instruction in RAM to the interpreter if its bytes are not those that were translated."""
        differences: Value = 0
        for address, expected in enumerate(instruction.code, instruction.address):
            differences |= self.read(copy(state), address) ^ expected
        self.leave_if(differences, state, instruction.address)

    def execute(self, state: Any, before: _State, instruction: Instruction) -> None:
        """Emit an instruction whose condition holds, as `interpreter.step` runs it, and all that follows it."""
        opcode = instruction.opcode
        value: Any = opcode.source.get(state, 0)
        if opcode.source.access == Access.BYTE:
            value = self.read(state, value)
        elif opcode.source.access == Access.STACK:
            value = self.pop(state, before, instruction)

        value = opcode.operation(state, value)
        state.cycles += opcode.delay

        if opcode.destination.access == Access.BYTE:
            self.write(state, instruction, opcode.destination.get(state, 0), value)
        elif opcode.destination.access == Access.STACK:
            self.push(state, before, instruction, value)
        else:
            opcode.destination.set(state, value)
        if opcode.is_control:
            self.change_ime(state, instruction)
        self.go_on(state, instruction)

    def change_ime(self, state: _State, instruction: Instruction) -> None:
        """Emit the end of DI, EI or RETI."""
        state.has_written = True
        if instruction.opcode.name == "di":
            self.function.store(self.in_machine("ime"), 0)
            return
        state.clock = self.call_core("enable_interrupts", state.now, int(instruction.opcode.name == "ei"))
        state.cycles = 0
        self.leave_if(state.clock > -self.program.max_cycles_after(instruction), state, state.pc)

    # Memory

    def read(self, state: _State, address: Value) -> Symbol:
        """Emit the read of a byte, which takes a cycle."""
        offset = self.page_offset("read_offsets", address, 1)
        at_read = copy(state)
        state.cycles += 1

        def read_port() -> Symbol:
            return self.call_core("read_port", at_read.now, address) & 0xFF

        def load() -> Symbol:
            return self.function.load_byte(self.pointer_to(address, offset))

        if not self.may_be_unmapped(address, offset):
            return load()
        if not isinstance(offset, Symbol):
            return read_port()
        return self.function.either(offset == UNMAPPED, read_port, load, unlikely=True)

    def write(self, state: _State, instruction: Instruction, address: Value, value: Value) -> None:
        """Emit the write of a byte, which takes a cycle and is the last thing that its instruction does."""
        offset = self.page_offset("write_offsets", address, 1)

        def write_port() -> Symbol:
            after = copy(state)
            after.clock = self.call_core("write_port", state.now, address, value)
            after.cycles = 1
            must_leave = after.clock > -1 - self.program.max_cycles_after(instruction)
            if instruction.is_banked and bounds(address)[0] < bus.ROM_END:
                must_leave |= self.current_location(instruction.address) != instruction.location
            self.leave_if(must_leave, after, instruction.following)
            return after.clock - state.cycles

        def store() -> Symbol:
            self.function.store_byte(self.in_machine("memory", offset + address), value)
            return state.clock

        if isinstance(offset, Symbol):
            state.clock = self.function.either(offset == UNMAPPED, write_port, store, unlikely=True)
        else:
            state.clock = write_port() if offset == UNMAPPED else store()
        state.cycles += 1
        state.has_written = True

    def pop(self, state: Any, before: _State, instruction: Instruction) -> Symbol:
        pointer = self.pointer_to(state.sp, self.stack_offset("read_offsets", state.sp, before, instruction))
        state.sp = (state.sp + 2) & 0xFFFF
        state.cycles += 2
        return self.function.load_word(pointer)

    def push(self, state: Any, before: _State, instruction: Instruction, value: Value) -> None:
        state.sp = (state.sp - 2) & 0xFFFF
        offset = self.stack_offset("write_offsets", state.sp, before, instruction)
        self.function.store_word(self.in_machine("memory", offset + state.sp), value)
        state.cycles += 2
        state.has_written = True

    def stack_offset(self, table: str, address: Value, before: _State, instruction: Instruction) -> Value:
        """Return the offset of the page that holds a word. If it is not all in plain memory, leave the instruction."""
        offset = self.page_offset(table, address, 2)
        self.leave_if((offset == UNMAPPED) | (address & _PAGE_MASK == _PAGE_MASK), before, instruction.address)
        return offset

    def page_offset(self, table: str, address: Value, length: int) -> Value:
        """Return an address's entry in `read_offsets` or `write_offsets`: a constant, for a page that never changes."""
        page: Any = bus.page_of(address, length)  # type: ignore[arg-type]
        fixed = {0xC: WORK_RAM - bus.WORK_RAM_START, 0xF: UNMAPPED, PAGES - 1: HIGH_RAM - bus.HIGH_RAM_START}
        if not self.cart.colour:
            fixed[0xD] = fixed[0xC]
        if table == "write_offsets":
            fixed |= dict.fromkeys(range(bus.ROM_END >> 12), UNMAPPED)
        if not isinstance(page, Symbol) and page in fixed:
            return fixed[page]
        return self.function.load(self.in_machine(table, page << 3))

    def may_be_unmapped(self, address: Value, offset: Value) -> bool:
        if not isinstance(offset, Symbol):
            return offset == UNMAPPED
        return isinstance(address, Symbol) or ppu.VRAM_START <= address < mbc.RAM_START + 0x2000

    def pointer_to(self, address: Value, offset: Value) -> str:
        """Return the host address of a byte in a page that is mapped."""
        low, high = bounds(address)
        if low >= bus.ROM_END:
            return self.in_machine("memory", offset + address)
        if high < bus.ROM_END:
            return self.in_cart("rom", offset + address)
        base = self.function.select(address < bus.ROM_END, self.in_cart("rom"), self.in_machine("memory"))
        return self.function.pointer(base, offset + address)

    # Control flow

    def current_location(self, address: Value) -> Value:
        if self.cart.mbc == NO_MBC:
            return address
        return self.function.load(self.in_machine("location_offsets", (address >> 14) << 3)) + address

    def go_on(self, state: _State, source: Instruction) -> None:
        """Emit what follows an instruction, at PC."""
        if isinstance(state.pc, Symbol) or state.pc not in source.successors:
            self.jump_through_table(state, state.pc)
            return
        location = self.program.location_of(source, int(state.pc))
        if location == self.entry and not state.has_written and self.cart.skip_idle:
            self.skip_idle_loop(state)
        self.continue_at(state, location, int(state.pc))

    def skip_idle_loop(self, state: _State) -> None:
        """Emit the end of a loop that has written nothing. If it has changed no register either, skip the iterations
        that would end before the budget does, and before an I/O register that it read can change."""
        self.may_idle = True
        changes: Value = 0
        for name in state.registers:
            now, before = getattr(state, name), getattr(self.first_state, name)
            if now is not before:
                changes |= now ^ before

        def skip() -> Symbol:
            stable_for = self.function.load("%stable_until") - self.function.load(self.in_machine("cycle"))
            spare = stable_for * (stable_for < 0) - state.now
            return state.clock + spare * (spare > 0) // state.cycles * state.cycles

        state.clock = self.function.either(changes == 0, skip, lambda: state.clock, unlikely=True)
