"""Expressions: a small subset of Python's syntax. They are parsed and translated, and never executed."""

import ast
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

from ramcade.errors import RamcadeError, unknown
from ramcade.games.rules.functions import FUNCTIONS, Value, as_scalar, flat, listed
from ramcade.games.rules.graph import Graph, Node
from ramcade.games.rules.vm import Op

MAX_LENGTH = 10_000

Locals = Mapping[str, Value]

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


class Translator:
    def __init__(self, graph: Graph, names: Mapping[str, Callable[[], Value]]) -> None:
        """`names` gives the value of each name that the game file defines."""
        self.graph, self.names = graph, names

    def translate(self, source: Any, scope: Locals | None = None) -> Value:
        """The value of an expression's text, of a number, or of a list of either."""
        if isinstance(source, list):
            return [self.translate(item, scope) for item in source]
        if isinstance(source, int | float):
            return self.graph.number(source)
        if len(source) > MAX_LENGTH:
            raise RamcadeError(f"An expression may have {MAX_LENGTH:,} characters. Split it into named parts.")
        text = " ".join(line.partition("#")[0] for line in source.splitlines()).strip()
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, mode="eval")
            return self._value(tree.body, scope or {})
        except SyntaxError as error:
            hint = "Write hexadecimal as 0x1F." if "$" in text or "literal" in error.msg else "Compare with ==."
            raise RamcadeError(f"Cannot read {text!r:.80}: {error.msg}. Use Python's syntax. {hint}") from None
        except (RecursionError, MemoryError, ValueError):
            raise RamcadeError(f"Cannot read {text!r:.80}: it is nested too deeply, or is not plain text.") from None

    def _value(self, tree: ast.expr, scope: Locals) -> Value:
        graph = self.graph
        graph.spend()

        def number(part: ast.expr) -> Node:
            return as_scalar(self._value(part, scope))

        match tree:
            case ast.Constant(int() | float() as constant):
                return graph.number(constant)
            case ast.Name(name):
                return self._look_up(name, scope)
            case ast.Tuple(items) | ast.List(items):
                return [self._value(item, scope) for item in items]
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return graph.apply(_BINARY[type(op)], number(left), number(right))
            case ast.BinOp(left, op, right) if type(op) in _SHIFTS:
                return graph.apply(_SHIFTS[type(op)], number(left), graph.apply(Op.POW, 2, number(right).at_least(0)))
            case ast.UnaryOp(ast.Not(), operand):
                return number(operand).negated()
            case ast.UnaryOp(op, operand):
                return number(operand) * (1 if isinstance(op, ast.UAdd) else -1) - isinstance(op, ast.Invert)
            case ast.BoolOp(ast.And(), operands):
                return reduce(lambda a, b: a.pick(b, 0), map(number, operands))
            case ast.BoolOp(ast.Or(), operands):
                return reduce(lambda a, b: a.pick(a, b), map(number, operands))
            case ast.IfExp(test, body, otherwise):
                return number(test).pick(number(body), number(otherwise))
            case ast.Compare(left, ops, rights) if not any(isinstance(op, ast.Is | ast.IsNot) for op in ops):
                values = [self._value(part, scope) for part in (left, *rights)]
                return reduce(Node.at_most, map(self._compare, values, ops, values[1:]))
            case ast.Subscript(table, index):
                return self._index(listed(self._value(table, scope)), number(index))
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return [self._value(item, inner) for inner in self._unroll(loops, scope)]
            case ast.Lambda(ast.arguments([], parameters, None, [], _, None, []), body):
                return self._function([parameter.arg for parameter in parameters], body, scope)
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, [self._value(argument, scope) for argument in arguments], scope)
        raise RamcadeError(f"{ast.unparse(tree)!r:.80} is not part of the expression language; see docs/game-files.md.")

    def _look_up(self, name: str, scope: Locals) -> Value:
        if name in scope:
            return scope[name]
        if name in self.names:
            return self.names[name]()
        if name in FUNCTIONS:
            return partial(FUNCTIONS[name], self.graph)
        raise RamcadeError(unknown("name", name, [*scope, *self.names, *FUNCTIONS]))

    def _call(self, name: str, arguments: list[Value], scope: Locals) -> Value:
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

    def _function(self, parameters: list[str], body: ast.expr, scope: Locals) -> Value:
        def call(*arguments: Value) -> Value:
            if len(arguments) != len(parameters):
                raise RamcadeError(f"lambda {', '.join(parameters)} cannot take {len(arguments)} arguments.")
            return self._value(body, {**scope, **dict(zip(parameters, arguments, strict=True))})

        return call

    def _compare(self, left: Value, op: ast.cmpop, right: Value) -> Node:
        a = as_scalar(left)
        if isinstance(op, ast.In | ast.NotIn):
            result = reduce(Node.at_least, map(a.equals, flat(self.graph, listed(right))), self.graph.number(0))
        elif isinstance(op, ast.Eq | ast.NotEq):
            result = a.equals(as_scalar(right))
        else:
            result = a < as_scalar(right) if isinstance(op, ast.Lt | ast.GtE) else a > as_scalar(right)
        return result.negated() if isinstance(op, ast.NotIn | ast.NotEq | ast.GtE | ast.LtE) else result

    def _index(self, table: list[Value], index: Node) -> Value:
        """An index before or past the table gives its first or last entry."""
        if not table:
            raise RamcadeError("The list is empty.")
        if index.constant and index.low < 0:
            raise RamcadeError("An index counts from 0, and cannot be negative.")
        self.graph.spend(len(table))
        if index.constant:
            return table[min(int(index.low), len(table) - 1)]
        if isinstance(table[0], list):
            rows = [listed(row) for row in table]
            if len(set(map(len, rows))) > 1:
                raise RamcadeError("The rows of this table differ in length.")
            return [self._index(list(column), index) for column in zip(*rows, strict=True)]
        result = as_scalar(table[-1])
        for position in reversed(range(len(table) - 1)):
            result = (index < position + 1).pick(as_scalar(table[position]), result)
        return result

    def _unroll(self, loops: list[ast.comprehension], scope: Locals) -> Iterator[Locals]:
        if not loops:
            yield scope
            return
        loop = loops[0]
        if not isinstance(loop.target, ast.Name) or loop.ifs:
            raise RamcadeError("Write a loop as `value for name in list`. Put any condition in the value.")
        for item in listed(self._value(loop.iter, scope)):
            self.graph.spend()
            yield from self._unroll(loops[1:], {**scope, loop.target.id: item})
