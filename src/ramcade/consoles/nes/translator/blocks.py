"""Decoding the 6502 instructions that the profile found."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ramcade.consoles.nes.core import bus, cpu
from ramcade.consoles.nes.core.opcodes import OPCODES, Access, Opcode
from ramcade.consoles.nes.core.state import BANK, PRG, Cart
from ramcade.consoles.nes.core.translated import MAX_BLOCK_CYCLES
from ramcade.consoles.translator.blocks import Blocks

MAX_WAIT_LOOP = 8  # instructions
_TESTS = ("lda", "ldx", "ldy", "cmp", "cpx", "cpy", "and", "ora", "nop")


@dataclass(frozen=True)
class Instruction:
    location: int
    code: bytes
    """Its one to three bytes. For an instruction in RAM, these are what the interpreter saw there."""

    @property
    def address(self) -> int:
        return address_of(self.location)

    @property
    def opcode(self) -> Opcode:
        return OPCODES[self.code[0]]

    @property
    def operand(self) -> int:
        return int.from_bytes(self.code[1:], "little")

    @property
    def in_ram(self) -> bool:
        return self.location < PRG

    @property
    def following(self) -> int:
        """The address of the next instruction in memory."""
        return (self.address + len(self.code)) & 0xFFFF

    @property
    def branch_target(self) -> int:
        return (self.following + cpu.signed(self.operand)) & 0xFFFF

    @cached_property
    def uses_port(self) -> bool:
        """Whether its operand is the address of an I/O register, or of the mapper's."""
        if self.opcode.mode not in ("abs", "abx", "aby") or self.opcode.access < Access.READ:
            return False
        return bus.PPU <= self.operand < bus.WRAM or (self.operand >= PRG and self.opcode.access != Access.READ)

    @property
    def has_fixed_operand(self) -> bool:
        """Whether the translation assumes its operand. Code in RAM often rewrites operands, so most are read anew."""
        return not self.in_ram or self.uses_port or self.opcode.mode == "rel"

    @property
    def is_translatable(self) -> bool:
        """Whether the translator handles it. It leaves what is rare to the interpreter."""
        opcode = self.opcode
        if opcode.name in ("brk", "jam") or opcode.access == Access.WRITE_HIGH:
            return False
        return not (self.uses_port and opcode.access == Access.MODIFY)

    @property
    def successors(self) -> list[int]:
        """The addresses at which it goes on, as far as they are known before it runs."""
        opcode = self.opcode
        if opcode.mode == "rel":
            return [self.following, self.branch_target]
        if opcode.name in ("jmp", "jsr"):
            return [self.operand] if opcode.mode == "abs" and self.has_fixed_operand else []
        return [] if opcode.name in ("rts", "rti") else [self.following]

    @property
    def is_call(self) -> bool:
        return self.opcode.name == "jsr"

    @property
    def renews_budget(self) -> bool:
        return self.uses_port

    @property
    def max_cycles(self) -> int:
        return self.opcode.cycles + (2 if self.opcode.mode == "rel" else self.opcode.may_cross_page)


def address_of(location: int) -> int:
    """Return the CPU address of a location."""
    return location if location < PRG else PRG + location % PRG


def decode(cart: Cart, location: int) -> Instruction | None:
    """Return the instruction at a location, or None if it cannot be translated."""
    address = address_of(location)
    if location >= PRG:
        bank = location // PRG - 1 if cart.switches_prg else (address - PRG) // BANK % cart.prg_banks
        code = cart.prg[bank * BANK + address % BANK :][:3].tobytes()
    elif not bus.PPU <= address < bus.WRAM:
        code = cart.ram_code[address].tobytes()
    else:
        return None
    length = OPCODES[code[0]].length
    if address % BANK + length > BANK:  # Its last bytes are in a bank that is not known.
        return None
    instruction = Instruction(location, code[:length])
    return instruction if instruction.is_translatable else None


def wait_loop_at(cart: Cart, location: int) -> list[Instruction]:
    """Return the loop that starts at a location in ROM, if all that it does is to read memory and test it.

    These are the commonest idle loops, and translated code skips them without the interpreter's help.
    """
    loop: list[Instruction] = []
    here = location
    while cart.skip_idle and location >= PRG and here // BANK == location // BANK and len(loop) < MAX_WAIT_LOOP:
        instruction = decode(cart, here)
        if instruction is None or instruction.uses_port:
            break
        name, mode, _ = instruction.opcode
        loop.append(instruction)
        if (mode == "rel" or name == "jmp") and instruction.successors[-1:] == [address_of(location)]:
            return loop
        if mode != "rel" and (name not in _TESTS or mode not in ("imp", "imm", "zp", "abs")):
            break
        here += len(instruction.code)
    return []


class Program(Blocks[Instruction]):
    max_block_cycles = MAX_BLOCK_CYCLES

    def __init__(self, instructions: Iterable[Instruction], switches_prg: bool, entries: Iterable[int] = ()) -> None:
        self._switches_prg = switches_prg
        super().__init__(instructions, entries)

    def location_of(self, source: Instruction, address: int) -> int | None:
        """Return the location of the address at which `source` goes on, or None if its bank is not known."""
        if address < PRG or not self._switches_prg:
            return address
        may_switch_banks = source.uses_port and source.operand > bus.PAD_2
        if address // BANK == source.address // BANK and not may_switch_banks:
            return source.location + address - source.address
        return None
