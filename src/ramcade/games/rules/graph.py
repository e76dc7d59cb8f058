"""The dataflow graph that expressions compile to, with constant folding and common subexpression elimination.

Each node carries bounds on its value. That is how the RAM behind a computed address is known before the game runs.
Checkpoints store the PREV nodes' values in the order in which those nodes were created, so that order must not change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ramcade.errors import RamcadeError
from ramcade.games.rules.ops import LARGEST, Op, compute
from ramcade.games.rules.vm import make_table
from ramcade.types import Floats, Indices

MAX_OPERATIONS = 100_000


@dataclass(eq=False)
class Node:
    """One operation, whose value on each frame is a scalar in [low, high]. Its methods are named as in NumPy."""

    graph: Graph = field(repr=False)
    row: int
    """Its row in the virtual machine's table of values."""
    op: Op
    inputs: tuple[Node, ...] = field(repr=False)
    low: float
    high: float
    is_integer: bool

    @property
    def is_constant(self) -> bool:
        return self.op == Op.CONST and self.low == self.high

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
        return self.maximum(self * -1).maximum(0)

    def equals(self, other: Operand) -> Node:
        return self.graph.apply(Op.EQUAL, self, other)

    def maximum(self, other: Operand) -> Node:
        return self.graph.apply(Op.MAX, self, other)

    def minimum(self, other: Operand) -> Node:
        return self.graph.apply(Op.MIN, self, other)

    def where(self, if_true: Operand, if_false: Operand) -> Node:
        """Return `if_true` where this node is not 0, and `if_false` elsewhere."""
        return self.graph.apply(Op.SELECT, self, if_true, if_false)

    def logical_not(self) -> Node:
        return self.equals(0)

    def as_bool(self) -> Node:
        """Return 1 where this node is not 0, and 0 elsewhere."""
        return self if self.is_integer and self.low >= 0 and self.high <= 1 else self.where(1, 0)


Operand = Node | float


class State(NamedTuple):
    """A state variable, before and after this frame's update."""

    previous: Node
    current: Node


class Graph:
    """The nodes of one game file. `readable` gives the address ranges that hold its console's RAM."""

    def __init__(self, console: str, readable: Iterable[range]) -> None:
        self._console = console
        self.readable = [region for region in readable if region]
        self.nodes: list[Node] = []
        self._cache: dict[tuple[object, ...], Node] = {}
        self._work = 0
        self.first_frame = self._add(Op.CONST, (), 0, 1, is_integer=True)
        """1 on an episode's first frame, else 0."""

    def count_work(self, amount: int = 1) -> None:
        """Count work towards the compiler's limit, so that no file can make compiling slow."""
        self._work += amount
        if self._work > 5 * MAX_OPERATIONS or len(self.nodes) > MAX_OPERATIONS:
            raise RamcadeError(f"This unrolls to more than {MAX_OPERATIONS:,} operations. Use smaller ranges.")

    def constant(self, value: float) -> Node:
        """Return the node of a number."""
        value = float(min(max(value, -LARGEST), LARGEST)) + 0.0  # Adding zero turns -0.0 into 0.0.
        key = (Op.CONST, value)
        if key not in self._cache:
            self._cache[key] = self._add(Op.CONST, (), value, value, value.is_integer())
        return self._cache[key]

    def apply(self, op: Op, *operands: Operand) -> Node:
        """Return the node of an operation, simplified if possible."""
        self.count_work()
        inputs = tuple(operand if isinstance(operand, Node) else self.constant(operand) for operand in operands)
        a, b, c = three_inputs(inputs)
        if op == Op.SELECT and a.is_constant:
            return b if a.low else c
        if op != Op.BYTE and all(node.is_constant for node in inputs):
            return self.constant(compute(op, a.low, b.low, c.low))
        if b.is_constant and (op, b.low) in ((Op.ADD, 0), (Op.SUB, 0), (Op.MUL, 1)):
            return a
        key = (op, *inputs)
        if key not in self._cache:
            self._cache[key] = self._add(op, inputs, *_bounds(op, a, b, c), _is_integer(op, a, b, c))
        return self._cache[key]

    def byte(self, address: Node) -> Node:
        """Return the byte of RAM at an address. Refuse an address that can never be in RAM."""
        if not address.is_integer or not self._reachable_ram(address):
            regions = " and ".join(f"0x{region[0]:04X}-0x{region[-1]:04X}" for region in self.readable)
            shown = f"{int(address.low):#x}" if address.is_constant and address.is_integer else "that address"
            raise RamcadeError(
                f"There is no RAM at {shown}. Addresses are whole numbers in {regions}, with "
                f"console = {self._console!r}."
            )
        return self.apply(Op.BYTE, address)

    def previous(self, node: Node) -> Node:
        """Return a node's value on the previous frame, or its current value on an episode's first frame."""
        if node.is_constant:
            return node
        key = (Op.PREV, node)
        if key not in self._cache:
            self._cache[key] = self._add(Op.PREV, (node,), node.low, node.high, node.is_integer)
        return self.first_frame.where(node, self._cache[key])

    def state(self, initial: Operand, update: Callable[[Node], Node]) -> State:
        """Return a state variable: `initial` on an episode's first frame, and then `update` of its previous value."""
        previous = self._add(Op.PREV, (), -LARGEST, LARGEST, is_integer=True)
        current = self.first_frame.where(initial, update(previous))
        previous.inputs = (current,)
        previous.is_integer = current.is_integer
        return State(previous, current)

    def dependencies(self, outputs: Iterable[Node]) -> list[Node]:
        """Return `outputs` and all that they depend on, in execution order.

        PREV nodes come first, so that they read their inputs before this frame overwrites those.
        """
        found: set[Node] = set()
        pending = list(outputs)
        while pending:
            node = pending.pop()
            if node not in found:
                found.add(node)
                pending.extend(node.inputs)
        return sorted(found, key=lambda node: (node.op != Op.PREV, node.row))

    def addresses(self, nodes: Iterable[Node]) -> Indices:
        """Return the sorted addresses that these nodes may read."""
        spans = {span for node in nodes if node.op == Op.BYTE for span in self._reachable_ram(node.inputs[0])}
        addresses: list[int] = []
        for span in sorted(spans, key=lambda span: span.start):
            addresses += range(max(span.start, addresses[-1] + 1 if addresses else 0), span.stop)
        return np.array(addresses, np.int64)

    def initial_values(self, num_envs: int) -> Floats:
        """Return the virtual machine's table with the constants filled in, shape (nodes, at least num_envs)."""
        values = make_table(len(self.nodes), num_envs)
        values[:] = [[node.low if node.is_constant else 0.0] for node in self.nodes]
        return values

    def _reachable_ram(self, address: Node) -> list[range]:
        """Return the ranges of RAM that lie within an address's bounds."""
        start, stop = int(address.low), int(address.high) + 1
        spans = [range(max(region.start, start), min(region.stop, stop)) for region in self.readable]
        return [span for span in spans if span]

    def _add(self, op: Op, inputs: tuple[Node, ...], low: float, high: float, is_integer: bool) -> Node:
        node = Node(self, len(self.nodes), op, inputs, low, high, is_integer)
        self.nodes.append(node)
        return node


def three_inputs(inputs: tuple[Node, ...]) -> tuple[Node, ...]:
    """Return an operation's inputs padded to three. The unused ones repeat the first."""
    return (*inputs, inputs[0], inputs[0])[:3]


def _bounds(op: Op, a: Node, b: Node, c: Node) -> tuple[float, float]:
    """Return bounds on an operation's result, by interval arithmetic."""
    monotonic = op in (Op.ADD, Op.SUB, Op.MUL, Op.MIN, Op.MAX)
    if monotonic or (op in (Op.DIV, Op.FLOORDIV) and (b.low > 0 or b.high < 0)):
        corners = [compute(op, x, y, 0) for x in (a.low, a.high) for y in (b.low, b.high)]
        return min(corners), max(corners)
    if op == Op.BYTE:
        return 0, 255
    if op == Op.SELECT:
        return min(b.low, c.low), max(b.high, c.high)
    if op in (Op.LESS, Op.EQUAL, Op.OR_EQUAL):
        return 0, 1
    if op == Op.SIN:
        return -1, 1
    if op == Op.MOD and b.low > 0:
        return 0, b.high - 1 if a.is_integer and b.is_integer else b.high
    if op == Op.AND and (a.low >= 0 or b.low >= 0):
        return 0, min(node.high for node in (a, b) if node.low >= 0)
    if op in (Op.OR, Op.XOR) and a.low >= 0 and b.low >= 0:
        return 0, 2 ** int(max(a.high, b.high)).bit_length() - 1
    return -LARGEST, LARGEST


def _is_integer(op: Op, a: Node, b: Node, c: Node) -> bool:
    """Return whether an operation's result is always an integer."""
    if op in (Op.ADD, Op.SUB, Op.MUL, Op.MOD, Op.MIN, Op.MAX):
        return a.is_integer and b.is_integer
    if op == Op.POW:
        return a.is_integer and b.is_integer and b.low >= 0
    if op == Op.SELECT:
        return b.is_integer and c.is_integer
    return op not in (Op.DIV, Op.SIN)
