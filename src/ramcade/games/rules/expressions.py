"""The expression language, a small subset of Python's syntax, and its built-in functions.

Expressions are parsed and translated to graph nodes, and never executed. Lists, loops and lambdas exist only at compile
time: they are unrolled and inlined.
"""

import ast
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from ramcade.errors import RamcadeError, unknown
from ramcade.games.labels import Labels
from ramcade.games.rules.graph import Graph, Node
from ramcade.games.rules.ops import Op

MAX_LENGTH = 10_000

Value = Node | list["Value"] | Callable[..., Any]
"""What an expression translates to: a scalar, a list or a function."""
Scope = Mapping[str, Value]

_BINARY = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUB,
    ast.Mult: Op.MUL,
    ast.Div: Op.DIV,
    ast.FloorDiv: Op.FLOORDIV,
    ast.Mod: Op.MOD,
    ast.Pow: Op.POW,
    ast.BitAnd: Op.AND,
    ast.BitOr: Op.OR,
    ast.BitXor: Op.XOR,
}
_SHIFTS = {ast.LShift: Op.MUL, ast.RShift: Op.FLOORDIV}
"""A shift is a multiplication or a division by a power of two."""


def as_scalar(value: Value) -> Node:
    """Return a value that must be a number."""
    if not isinstance(value, Node):
        raise RamcadeError(f"Expected a number, not a {'list' if isinstance(value, list) else 'function'}.")
    return value


def as_list(value: Value) -> list[Value]:
    """Return a value that must be a list."""
    if not isinstance(value, list):
        raise RamcadeError("Expected a list, such as (1, 2) or range(5).")
    return value


def as_constant_int(value: Value) -> int:
    """Return a value that must be an integer known at compile time."""
    node = as_scalar(value)
    if not (node.is_constant and node.is_integer):
        raise RamcadeError("A length, the address of a bit field or the end of a range must be a fixed whole number.")
    return int(node.low)


def flatten(graph: Graph, value: Value) -> list[Node]:
    """Return the scalars in a value, however deeply its lists are nested."""
    graph.count_work()
    if isinstance(value, list):
        return [node for item in value for node in flatten(graph, item)]
    return [as_scalar(value)]


class Translator:
    """Translates expressions to nodes of one graph. `names` returns the value of each name in the game file."""

    def __init__(self, graph: Graph, names: Mapping[str, Callable[[], Value]], labels: Labels | None = None) -> None:
        self.graph = graph
        self.names = names
        self.labels = labels or {}

    def translate(self, source: Any, scope: Scope | None = None, defining: str = "") -> Value:
        """Return the value of an expression's text, of a number, or of a list of either.

        In the definition of a name, that name means the label, so that `lives = "u8(lives)"` works.
        """
        if len(self.labels.get(defining, ())) == 1:
            scope = {**(scope or {}), defining: self._label(defining)}
        if isinstance(source, list):
            return [self.translate(item, scope) for item in source]
        if isinstance(source, int | float):
            return self.graph.constant(source)
        if len(source) > MAX_LENGTH:
            raise RamcadeError(f"An expression may have {MAX_LENGTH:,} characters. Split it into named parts.")
        text = " ".join(line.partition("#")[0] for line in source.splitlines()).strip()
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, mode="eval")
            return self._visit(tree.body, scope or {})
        except SyntaxError as error:
            hint = "Write hexadecimal as 0x1F." if "$" in text or "literal" in error.msg else "Compare with ==."
            raise RamcadeError(f"Cannot read {text!r:.80}: {error.msg}. Use Python's syntax. {hint}") from None
        except (RecursionError, MemoryError, ValueError):
            raise RamcadeError(f"Cannot read {text!r:.80}: it is nested too deeply, or is not plain text.") from None

    def _visit(self, tree: ast.expr, scope: Scope) -> Value:
        graph = self.graph
        graph.count_work()

        def scalar(part: ast.expr) -> Node:
            return as_scalar(self._visit(part, scope))

        match tree:
            case ast.Constant(int() | float() as constant):
                return graph.constant(constant)
            case ast.Name(name):
                return self._look_up(name, scope)
            case ast.Tuple(items) | ast.List(items):
                return [self._visit(item, scope) for item in items]
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return graph.apply(_BINARY[type(op)], scalar(left), scalar(right))
            case ast.BinOp(left, op, right) if type(op) in _SHIFTS:
                return graph.apply(_SHIFTS[type(op)], scalar(left), graph.apply(Op.POW, 2, scalar(right).maximum(0)))
            case ast.UnaryOp(ast.Not(), operand):
                return scalar(operand).logical_not()
            case ast.UnaryOp(ast.UAdd(), operand):
                return scalar(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return scalar(operand) * -1
            case ast.UnaryOp(ast.Invert(), operand):
                return scalar(operand) * -1 - 1
            case ast.BoolOp(ast.And(), operands):
                return reduce(lambda a, b: a.where(b, 0), map(scalar, operands))
            case ast.BoolOp(ast.Or(), operands):
                return reduce(lambda a, b: a.where(a, b), map(scalar, operands))
            case ast.IfExp(test, body, otherwise):
                return scalar(test).where(scalar(body), scalar(otherwise))
            case ast.Compare(left, ops, rights) if not any(isinstance(op, ast.Is | ast.IsNot) for op in ops):
                values = [self._visit(part, scope) for part in (left, *rights)]
                return reduce(Node.minimum, map(self._compare, values, ops, values[1:]))
            case ast.Subscript(table, index):
                return self._index(as_list(self._visit(table, scope)), scalar(index))
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return [self._visit(item, inner) for inner in self._unroll(loops, scope)]
            case ast.Lambda(ast.arguments([], parameters, None, [], _, None, []), body):
                return self._lambda([parameter.arg for parameter in parameters], body, scope)
            case ast.Call(ast.Name(name), arguments, []):
                if name in READERS and arguments:
                    self._check_address(arguments[0], scope)
                return self._call(name, [self._visit(argument, scope) for argument in arguments], scope)
        raise RamcadeError(f"{ast.unparse(tree)!r:.80} is not part of the expression language; see docs/game-files.md.")

    def _look_up(self, name: str, scope: Scope) -> Value:
        if name in scope:
            return scope[name]
        if name in self.names:
            return self.names[name]()
        if name in self.labels:
            return self._label(name)
        if name in FUNCTIONS:
            return partial(FUNCTIONS[name], self.graph)
        raise RamcadeError(unknown("name", name, [*scope, *self.names, *FUNCTIONS, *self.labels]))

    def _label(self, name: str) -> Node:
        first, *others = sorted(self.labels[name])
        if others:
            raise RamcadeError(
                f"The label {name!r} is at both {first:#x} and {others[0]:#x}. Choose one in the [labels] table."
            )
        return self.graph.constant(first)

    def _check_address(self, address: ast.expr, scope: Scope) -> None:
        """Refuse an address with a name that might mean either a label or a variable's value."""
        for part in ast.walk(address):
            if isinstance(part, ast.Name) and part.id in self.labels and part.id in self.names and part.id not in scope:
                self._label(part.id)
                raise RamcadeError(
                    f"{part.id!r} is both a label and a name in this file, so this address is ambiguous. Rename yours, "
                    "or give the label another name in the [labels] table."
                )

    def _call(self, name: str, arguments: list[Value], scope: Scope) -> Value:
        # Built-in functions come first, so that a variable may be called `bits` or `max`.
        function = partial(FUNCTIONS[name], self.graph) if name in FUNCTIONS else self._look_up(name, scope)
        if not callable(function):
            raise RamcadeError(f"{name!r} is not a function. Leave out the brackets.")
        try:
            result: Value = function(*arguments)
        except TypeError:
            expected = ", ".join(inspect.signature(function).parameters)
            raise RamcadeError(f"{name}({expected}) cannot take {len(arguments)} arguments.") from None
        return result

    def _lambda(self, parameters: list[str], body: ast.expr, scope: Scope) -> Value:
        def call(*arguments: Value) -> Value:
            if len(arguments) != len(parameters):
                raise RamcadeError(f"lambda {', '.join(parameters)} cannot take {len(arguments)} arguments.")
            return self._visit(body, {**scope, **dict(zip(parameters, arguments, strict=True))})

        return call

    def _compare(self, left: Value, op: ast.cmpop, right: Value) -> Node:
        """Return one comparison. `not in`, `!=`, `>=` and `<=` are the negations of `in`, `==`, `<` and `>`."""
        a = as_scalar(left)
        if isinstance(op, ast.In | ast.NotIn):
            result = self.graph.constant(0)
            for item in flatten(self.graph, as_list(right)):
                result = self.graph.apply(Op.OR_EQUAL, a, item, result)
        elif isinstance(op, ast.Eq | ast.NotEq):
            result = a.equals(as_scalar(right))
        elif isinstance(op, ast.Lt | ast.GtE):
            result = a < as_scalar(right)
        else:
            result = a > as_scalar(right)
        return result.logical_not() if isinstance(op, ast.NotIn | ast.NotEq | ast.GtE | ast.LtE) else result

    def _index(self, table: list[Value], index: Node) -> Value:
        """Return an entry of a table. An index that is out of range is clamped."""
        if not table:
            raise RamcadeError("The list is empty.")
        if index.is_constant and index.low < 0:
            raise RamcadeError("An index counts from 0, and cannot be negative.")
        self.graph.count_work(len(table))
        if index.is_constant:
            return table[min(int(index.low), len(table) - 1)]
        if isinstance(table[0], list):
            rows = [as_list(row) for row in table]
            if len({len(row) for row in rows}) > 1:
                raise RamcadeError("The rows of this table differ in length.")
            return [self._index(list(column), index) for column in zip(*rows, strict=True)]
        result = as_scalar(table[-1])
        for position in reversed(range(len(table) - 1)):
            result = (index < position + 1).where(as_scalar(table[position]), result)
        return result

    def _unroll(self, loops: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        """Yield the scope of each iteration of a comprehension's nested loops."""
        if not loops:
            yield scope
            return
        loop = loops[0]
        if not isinstance(loop.target, ast.Name) or loop.ifs:
            raise RamcadeError("Write a loop as `value for name in list`. Put any condition in the value.")
        for item in as_list(self._visit(loop.iter, scope)):
            self.graph.count_work()
            yield from self._unroll(loops[1:], {**scope, loop.target.id: item})


# The built-in functions. Error messages show the names of the parameters that follow `graph`.


def _read_bytes(graph: Graph, address: Value, length: int, order: str = "be") -> list[Node]:
    """Return `length` bytes of RAM, the most significant first. `order` is "be" or "le"."""
    if length < 1:
        raise RamcadeError(f"A length must be at least 1, not {length}.")
    graph.count_work(length)
    nodes = [graph.byte(as_scalar(address) + offset) for offset in range(length)]
    return nodes if order == "be" else nodes[::-1]


def _from_digits(digits: Sequence[Node], base: int) -> Node:
    return reduce(lambda high, low: high * base + low, digits)


def _integer(signed: bool, length: int, order: str, graph: Graph, address: Value) -> Node:
    top, *rest = _read_bytes(graph, address, length, order)
    if signed:
        top = graph.apply(Op.XOR, top, 0x80) - 0x80
    return _from_digits([top, *rest], 256)


def _bcd(order: str, graph: Graph, address: Value, length: Value) -> Node:
    nibbles = []
    for byte in _read_bytes(graph, address, as_constant_int(length), order):
        nibbles += [byte // 16, byte % 16]
    return _from_digits([nibble % 10 for nibble in nibbles], 10)


def _digits(order: str, graph: Graph, address: Value, length: Value) -> Node:
    return _from_digits([byte % 16 % 10 for byte in _read_bytes(graph, address, as_constant_int(length), order)], 10)


def _popcount(graph: Graph, address: Value, length: Value) -> Node:
    counts = []
    for byte in _read_bytes(graph, address, as_constant_int(length)):
        for divisor, mask in ((2, 0x55), (4, 0x33), (16, 0x0F)):  # Add adjacent bits, then pairs, then nibbles.
            byte = graph.apply(Op.AND, byte, mask) + graph.apply(Op.AND, byte // divisor, mask)
        counts.append(byte)
    return reduce(Node.__add__, counts)


def _reduce(op: Op, boolean: bool, graph: Graph, first: Value, *rest: Value) -> Node:
    nodes = flatten(graph, [first, *rest])
    if not nodes:
        raise RamcadeError("The list is empty.")
    if boolean:
        nodes = [node.as_bool() for node in nodes]
    return reduce(partial(graph.apply, op), nodes)


def _range(graph: Graph, first: Value, stop: Value | None = None, step: Value | None = None) -> list[Value]:
    arguments = [as_constant_int(argument) for argument in (first, stop, step) if argument is not None]
    if step is not None and arguments[-1] == 0:
        raise RamcadeError("The step of a range cannot be 0.")
    numbers = range(*arguments)
    graph.count_work(len(numbers[: 2**32]))  # `len` overflows on a huge range.
    return [graph.constant(number) for number in numbers]


READERS: dict[str, Callable[..., Value]] = {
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
    "bits": _popcount,
}
"""The functions whose first argument is an address."""
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **READERS,
    "prev": lambda graph, x: graph.previous(as_scalar(x)),
    "change": lambda graph, x: as_scalar(x) - graph.previous(x),
    "abs": lambda graph, x: abs(as_scalar(x)),
    "sign": lambda graph, x: (as_scalar(x) > 0) - (x < 0),
    "clip": lambda graph, x, low, high: as_scalar(x).maximum(as_scalar(low)).minimum(as_scalar(high)),
    "sin": lambda graph, x: graph.apply(Op.SIN, as_scalar(x)),
    "sum": partial(_reduce, Op.ADD, False),
    "min": partial(_reduce, Op.MIN, False),
    "max": partial(_reduce, Op.MAX, False),
    "any": partial(_reduce, Op.MAX, True),
    "all": partial(_reduce, Op.MIN, True),
    "len": lambda graph, items: graph.constant(len(as_list(items))),
    "range": _range,
}
