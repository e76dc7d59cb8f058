"""The functions that expressions can call."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.games.rules.graph import Graph, Node
from ramcade.games.rules.vm import Op

Value = Node | list["Value"] | Callable[..., Any]


def as_scalar(value: Value) -> Node:
    if not isinstance(value, Node):
        raise RamcadeError(f"Expected a number, not a {'list' if isinstance(value, list) else 'function'}.")
    return value


def listed(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise RamcadeError("Expected a list, such as (1, 2) or range(5).")
    return value


def flat(graph: Graph, value: Value) -> list[Node]:
    """The numbers in a value, however its lists are nested."""
    graph.spend()
    return [node for item in value for node in flat(graph, item)] if isinstance(value, list) else [as_scalar(value)]


def fixed(value: Value) -> int:
    node = as_scalar(value)
    if not (node.constant and node.whole):
        raise RamcadeError("A length, the address of a bit field or the end of a range must be a fixed whole number.")
    return int(node.low)


def _bytes(graph: Graph, address: Value, length: int, order: str = "be") -> list[Node]:
    """The most significant byte comes first."""
    if length < 1:
        raise RamcadeError(f"A length must be at least 1, not {length}.")
    graph.spend(length)
    found = [graph.byte(as_scalar(address) + offset) for offset in range(length)]
    return found if order == "be" else found[::-1]


def _place_value(digits: Sequence[Node], base: int) -> Node:
    return reduce(lambda high, low: high * base + low, digits)


def _integer(signed: bool, length: int, order: str, graph: Graph, address: Value) -> Node:
    top, *rest = _bytes(graph, address, length, order)
    return _place_value([graph.apply(Op.XOR, top, 0x80) - 0x80 if signed else top, *rest], 256)


def _bcd(order: str, graph: Graph, address: Value, length: Value) -> Node:
    nibbles = [nibble for byte in _bytes(graph, address, fixed(length), order) for nibble in (byte // 16, byte % 16)]
    return _place_value([nibble % 10 for nibble in nibbles], 10)


def _digits(order: str, graph: Graph, address: Value, length: Value) -> Node:
    return _place_value([byte % 16 % 10 for byte in _bytes(graph, address, fixed(length), order)], 10)


def _bits(graph: Graph, address: Value, length: Value) -> Node:
    counts = []
    for byte in _bytes(graph, address, fixed(length)):
        for shift, mask in ((2, 0x55), (4, 0x33), (16, 0x0F)):  # add neighbouring bits, then pairs, then nibbles
            byte = graph.apply(Op.AND, byte, mask) + graph.apply(Op.AND, byte // shift, mask)
        counts.append(byte)
    return reduce(Node.__add__, counts)


def _fold(op: Op, truths: bool, graph: Graph, first: Value, *rest: Value) -> Node:
    nodes = [node.truth() if truths else node for node in flat(graph, [first, *rest])]
    if not nodes:
        raise RamcadeError("The list is empty.")
    return reduce(partial(graph.apply, op), nodes)


def _range(graph: Graph, first: Value, stop: Value | None = None, step: Value | None = None) -> list[Value]:
    ends = [fixed(end) for end in (first, stop, step) if end is not None]
    if ends[2:] == [0]:
        raise RamcadeError("The step of a range cannot be 0.")
    numbers = range(*ends)
    graph.spend(len(numbers[: 2**32]))
    return [graph.number(number) for number in numbers]


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "u8": partial(_integer, False, 1, "be"),
    "i8": partial(_integer, True, 1, "be"),
    **{
        f"{sign}{8 * length}{order}": partial(_integer, sign == "i", length, order)
        for length in range(2, 9)
        for sign in "ui"
        for order in ("le", "be")
    },
    "bcd": partial(_bcd, "be"),
    "bcd_le": partial(_bcd, "le"),
    "digits": partial(_digits, "be"),
    "digits_le": partial(_digits, "le"),
    "bits": _bits,
    "prev": lambda graph, x: graph.previous(as_scalar(x)),
    "change": lambda graph, x: as_scalar(x) - graph.previous(x),
    "abs": lambda graph, x: abs(as_scalar(x)),
    "sign": lambda graph, x: (as_scalar(x) > 0) - (x < 0),
    "clip": lambda graph, x, low, high: as_scalar(x).at_least(as_scalar(low)).at_most(as_scalar(high)),
    "sin": lambda graph, x: graph.apply(Op.SIN, as_scalar(x)),
    "sum": partial(_fold, Op.ADD, False),
    "min": partial(_fold, Op.MIN, False),
    "max": partial(_fold, Op.MAX, False),
    "any": partial(_fold, Op.MAX, True),
    "all": partial(_fold, Op.MIN, True),
    "len": lambda graph, items: graph.number(len(listed(items))),
    "range": _range,
}
