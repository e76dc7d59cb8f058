"""Decoding the SM83 instructions that the profile found."""

from collections.abc import Iterable
from dataclasses import dataclass

from ramcade.consoles.gameboy.core import bus, instructions
from ramcade.consoles.gameboy.core.cartridge import NO_MBC, ROM_BANK
from ramcade.consoles.gameboy.core.opcodes import N16, OPCODES, PC, PREFIX, PREFIXED, RELATIVE, Access, Opcode
from ramcade.consoles.gameboy.core.operands import signed
from ramcade.consoles.gameboy.core.state import BANKED_LOCATIONS, Cart
from ramcade.consoles.gameboy.core.translated import MAX_BLOCK_CYCLES
from ramcade.consoles.translator.blocks import Blocks

SWITCHABLE = range(ROM_BANK, 2 * ROM_BANK)
_CODE_REGIONS = (
    range(ROM_BANK),
    SWITCHABLE,
    range(bus.WORK_RAM_START, bus.BANKED_RAM_START),
    range(bus.BANKED_RAM_START, bus.ECHO_START),
    range(bus.HIGH_RAM_START, bus.HIGH_RAM_START + bus.HIGH_RAM_SIZE),
)
"""An instruction is translated only if it lies wholly in one of these."""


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
        return OPCODES[PREFIXED + self.code[1] if self.code[0] == PREFIX else self.code[0]]

    @property
    def operand(self) -> int:
        return int.from_bytes(self.code[1:] or self.code, "little")

    @property
    def in_ram(self) -> bool:
        return self.address >= bus.ROM_END

    @property
    def is_banked(self) -> bool:
        return self.location >= BANKED_LOCATIONS

    @property
    def following(self) -> int:
        """The address of the next instruction in memory."""
        return self.address + len(self.code)

    @property
    def is_call(self) -> bool:
        return self.opcode.operation is instructions.call

    @property
    def renews_budget(self) -> bool:
        return self.opcode.name in ("ei", "reti")

    @property
    def successors(self) -> list[int]:
        opcode = self.opcode
        if opcode.destination != PC and not self.is_call:
            return [self.following]
        addresses = [self.following] if opcode.condition else []
        if opcode.name == "rst":
            addresses.append(self.operand & 0x38)
        elif opcode.source == N16:
            addresses.append(self.operand)
        elif opcode.source == RELATIVE:
            addresses.append((self.following + signed(self.operand)) & 0xFFFF)
        return addresses

    @property
    def max_cycles(self) -> int:
        opcode = self.opcode
        accesses = len(self.code) + opcode.source.cycles + opcode.destination.cycles
        return accesses + opcode.waits_for_condition + opcode.delay


def address_of(location: int) -> int:
    """Return the CPU address of a location."""
    return location if location < BANKED_LOCATIONS else ROM_BANK + location % ROM_BANK


def decode(cart: Cart, location: int) -> Instruction | None:
    """Return the instruction at a location, or None if it is left to the interpreter."""
    address = address_of(location)
    if address >= bus.ROM_END:
        code = cart.ram_code[address].tobytes()
    else:
        code = cart.rom[location - BANKED_LOCATIONS if location >= BANKED_LOCATIONS else location :][:3].tobytes()
    length = 2 if code[0] == PREFIX else 1 + OPCODES[code[0]].operand_length
    if not any(address in region and address + length <= region.stop for region in _CODE_REGIONS):
        return None
    instruction = Instruction(location, code[:length])
    is_rare = instruction.opcode.name in ("halt", "stop", "illegal")
    return None if is_rare or instruction.opcode.destination.access == Access.WORD else instruction


class Program(Blocks[Instruction]):
    max_block_cycles = MAX_BLOCK_CYCLES

    def __init__(self, cart: Cart, locations: Iterable[int]) -> None:
        self._switches_banks = cart.mbc != NO_MBC
        super().__init__(filter(None, [decode(cart, location) for location in locations]))

    def location_of(self, source: Instruction, address: int) -> int | None:
        """Code in the switchable bank stays in its own, since a block is left if a write changes that."""
        if address not in SWITCHABLE or not self._switches_banks:
            return address
        return source.location + address - source.address if source.is_banked else None
