"""Dividing the instructions that the profile found into blocks.

A block has one entry and any number of exits: it is a tree of instructions, which forks at each branch. An instruction
that can be reached in two ways starts a block of its own. A `location` is a place in the code: an address and a bank.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import ClassVar, Generic, Protocol, TypeVar


class Instruction(Protocol):
    @property
    def location(self) -> int: ...

    @property
    def successors(self) -> list[int]:
        """The addresses at which it goes on, as far as they are known before it runs."""

    @property
    def max_cycles(self) -> int: ...

    @property
    def is_call(self) -> bool: ...

    @property
    def renews_budget(self) -> bool:
        """Whether it always gets a new budget of cycles from the core, against which what follows is checked."""


AnyInstruction = TypeVar("AnyInstruction", bound=Instruction)


class Blocks(ABC, Generic[AnyInstruction]):
    """Instructions that are translated together, and the locations at which their blocks start."""

    max_block_cycles: ClassVar[int]

    def __init__(self, instructions: Iterable[AnyInstruction], entries: Iterable[int] = ()) -> None:
        self.instructions = {instruction.location: instruction for instruction in instructions}
        ways_in = Counter(
            location for instruction in self.instructions.values() for location in self._successors(instruction)
        )
        self.entries = {location for location in self.instructions if ways_in[location] != 1}
        self.entries |= self.instructions.keys() & entries
        for source in self.instructions.values():
            # Every loop has a jump backwards. A subroutine's callers may not all be known yet.
            self.entries |= {each for each in self._successors(source) if source.is_call or each <= source.location}
        for entry in sorted(self.entries):
            self._split_long_paths(entry)

    @abstractmethod
    def location_of(self, source: AnyInstruction, address: int) -> int | None:
        """Return the location of the address at which `source` goes on, or None if its bank is not known."""

    def max_cycles_from(self, instruction: AnyInstruction) -> int:
        """Return the most cycles from the start of an instruction to its block's end, or to the next new budget."""
        if instruction.renews_budget:
            return instruction.max_cycles
        return instruction.max_cycles + self.max_cycles_after(instruction)

    def max_cycles_after(self, instruction: AnyInstruction) -> int:
        rest = [self.instructions[each] for each in self._successors(instruction) if each not in self.entries]
        return max(map(self.max_cycles_from, rest), default=0)

    def _successors(self, instruction: AnyInstruction) -> list[int]:
        locations = [self.location_of(instruction, address) for address in instruction.successors]
        return [location for location in locations if location is not None and location in self.instructions]

    def _split_long_paths(self, entry: int) -> None:
        """Start new blocks wherever a path from this entry would take more than `max_block_cycles`."""
        waiting = [(entry, 0)]
        while waiting:
            location, cycles = waiting.pop()
            instruction = self.instructions[location]
            if cycles + instruction.max_cycles > self.max_block_cycles:
                self.entries.add(location)
                cycles = 0
            for successor in self._successors(instruction):
                if successor not in self.entries:
                    waiting.append((successor, cycles + instruction.max_cycles))
