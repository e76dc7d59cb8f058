"""Builds programs for the machine. Equal operations are shared, and constants are folded.

Each value carries its bounds. That is how the RAM behind a computed address is known before the game runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ramcade.errors import RamcadeError
from ramcade.games.rules.vm import ADDRESS_SPACE, LARGEST, Op, Values, compute
from ramcade.types import Indices

MAX_OPERATIONS = 100_000


@dataclass(eq=False)
class Node:
    graph: Graph = field(repr=False)
    row: int
    op: Op
    inputs: tuple[Node, ...] = field(repr=False)
    low: float
    high: float
    whole: bool

    @property
    def constant(self) -> bool:
        return self.op == Op.GIVEN and self.low == self.high

    def __add__(self, other: Operand) -> Node:
        return self.graph.apply(Op.ADD, self, other)

    def __sub__(self, other: Operand) -> Node:
        return self.graph.apply(Op.SUB, self, other)

    def __mul__(self, other: Operand) -> Node:
        return self.graph.apply(Op.MUL, self, other)

    def __floordiv__(self, other: Operand) -> Node:
        return self.graph.apply(Op.FLOORDIV, self, other)

    def __mod__(self, other: Operand) -> Node:
        return self.graph.apply(Op.MOD, self, other)

    def __lt__(self, other: Operand) -> Node:
        return self.graph.apply(Op.LESS, self, other)

    def __gt__(self, other: Operand) -> Node:
        return self.graph.apply(Op.LESS, other, self)

    def __abs__(self) -> Node:
        return self.at_least(self * -1).at_least(0)

    def equals(self, other: Operand) -> Node:
        return self.graph.apply(Op.EQUAL, self, other)

    def at_least(self, other: Operand) -> Node:
        return self.graph.apply(Op.MAX, self, other)

    def at_most(self, other: Operand) -> Node:
        return self.graph.apply(Op.MIN, self, other)

    def pick(self, if_true: Operand, if_false: Operand) -> Node:
        return self.graph.apply(Op.SELECT, self, if_true, if_false)

    def negated(self) -> Node:
        return self.equals(0)

    def truth(self) -> Node:
        return self if self.whole and self.low >= 0 and self.high <= 1 else self.pick(1, 0)


Operand = Node | float


class Graph:
    def __init__(self, readable: Iterable[range]) -> None:
        self.readable = [region for region in readable if region]
        self.nodes: list[Node] = []
        self._shared: dict[tuple[object, ...], Node] = {}
        self._effort = 0
        self.first = self._add(Op.GIVEN, (), 0, 1, whole=True)
        """1 on an episode's first frame, else 0."""

    def spend(self, effort: int = 1) -> None:
        """Count work towards the limit, so that no file can make compiling slow."""
        self._effort += effort
        if self._effort > 5 * MAX_OPERATIONS or len(self.nodes) > MAX_OPERATIONS:
            raise RamcadeError(f"This unrolls to more than {MAX_OPERATIONS:,} operations. Use smaller ranges.")

    def number(self, value: Operand) -> Node:
        if isinstance(value, Node):
            return value
        value = float(min(max(value, -LARGEST), LARGEST)) + 0.0  # adding zero turns -0.0 into 0.0
        if (value,) not in self._shared:
            self._shared[value,] = self._add(Op.GIVEN, (), value, value, value.is_integer())
        return self._shared[value,]

    def apply(self, op: Op, *operands: Operand) -> Node:
        self.spend()
        inputs = tuple(map(self.number, operands))
        a, b, c = (*inputs, inputs[0], inputs[0])[:3]
        if op == Op.SELECT and a.constant:
            return b if a.low else c
        if op != Op.BYTE and all(node.constant for node in inputs):
            return self.number(compute(op, a.low, b.low, c.low))
        if b.constant and (op, b.low) in ((Op.ADD, 0), (Op.SUB, 0), (Op.MUL, 1)):
            return a
        key = (op, *inputs)
        if key not in self._shared:
            self._shared[key] = self._add(op, inputs, *_bounds(op, a, b, c), _is_whole(op, a, b, c))
        return self._shared[key]

    def byte(self, address: Node) -> Node:
        if not address.whole or not self._reach(address):
            regions = " and ".join(f"0x{region[0]:04X}-0x{region[-1]:04X}" for region in self.readable)
            shown = f"{int(address.low):#x}" if address.constant and address.whole else "that address"
            raise RamcadeError(f"There is no RAM at {shown}. Addresses are whole numbers in {regions}.")
        return self.apply(Op.BYTE, address)

    def previous(self, node: Node) -> Node:
        """The value on the frame before; on an episode's first frame, the value itself."""
        if node.constant:
            return node
        if (Op.KEEP, node) not in self._shared:
            self._shared[Op.KEEP, node] = self._add(Op.KEEP, (node,), node.low, node.high, node.whole)
        return self.first.pick(node, self._shared[Op.KEEP, node])

    def remember(self, start: Operand, update: Callable[[Node], Node]) -> tuple[Node, Node]:
        """A value that begins at `start`, and is then updated from its last one. Returns the last and the new one."""
        last = self._add(Op.KEEP, (), -LARGEST, LARGEST, whole=True)
        value = self.first.pick(start, update(last))
        last.inputs, last.whole = (value,), value.whole
        return last, value

    def needed(self, outputs: Iterable[Node]) -> list[Node]:
        """Everything that `outputs` depend on, in running order: kept values are fetched before they are replaced."""
        found, pending = set[Node](), list(outputs)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending.extend(node.inputs)
        return sorted(found, key=lambda node: (node.op != Op.KEEP, node.row))

    def addresses(self, nodes: Iterable[Node]) -> Indices:
        """The RAM that these operations may read."""
        read = np.zeros(ADDRESS_SPACE, bool)
        for node in nodes:
            for span in self._reach(node.inputs[0]) if node.op == Op.BYTE else ():
                read[span.start : span.stop] = True
        return np.flatnonzero(read)

    def table(self, count: int) -> Values:
        """The machine's table for `count` consoles, with the constants filled in."""
        return np.repeat([[node.low if node.constant else 0.0] for node in self.nodes], count, axis=1)

    def _reach(self, address: Node) -> list[range]:
        spans = (range(max(r.start, int(address.low)), min(r.stop, int(address.high) + 1)) for r in self.readable)
        return [span for span in spans if span]

    def _add(self, op: Op, inputs: tuple[Node, ...], low: float, high: float, whole: bool) -> Node:
        self.nodes.append(Node(self, len(self.nodes), op, inputs, low, high, whole))
        return self.nodes[-1]


def _bounds(op: Op, a: Node, b: Node, c: Node) -> tuple[float, float]:
    monotonic = op in (Op.ADD, Op.SUB, Op.MUL, Op.MIN, Op.MAX)
    if monotonic or (op in (Op.DIV, Op.FLOORDIV) and (b.low > 0 or b.high < 0)):
        corners = [compute(op, x, y, 0) for x in (a.low, a.high) for y in (b.low, b.high)]
        return min(corners), max(corners)
    if op == Op.BYTE:
        return 0, 255
    if op == Op.SELECT:
        return min(b.low, c.low), max(b.high, c.high)
    if op in (Op.LESS, Op.EQUAL):
        return 0, 1
    if op == Op.SIN:
        return -1, 1
    if op == Op.MOD and b.low > 0:
        return 0, b.high - (a.whole and b.whole)
    if op == Op.AND and (a.low >= 0 or b.low >= 0):
        return 0, min(node.high for node in (a, b) if node.low >= 0)
    if op in (Op.OR, Op.XOR) and a.low >= 0 and b.low >= 0:
        return 0, 2 ** int(max(a.high, b.high)).bit_length() - 1
    return -LARGEST, LARGEST


def _is_whole(op: Op, a: Node, b: Node, c: Node) -> bool:
    if op in (Op.ADD, Op.SUB, Op.MUL, Op.MOD, Op.MIN, Op.MAX):
        return a.whole and b.whole
    if op == Op.POW:
        return a.whole and b.whole and b.low >= 0
    return (b.whole and c.whole) if op == Op.SELECT else op not in (Op.DIV, Op.SIN)
