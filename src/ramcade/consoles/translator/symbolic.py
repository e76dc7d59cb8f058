"""Symbolic integers. Running the interpreter's own instruction functions on them writes LLVM IR."""

from collections.abc import Callable
from typing import Any

UNBOUNDED = 1 << 62
UNLIKELY_WEIGHTS = '!0 = !{!"branch_weights", i32 1, i32 1000}'
"""The metadata to which unlikely branches refer."""


class Function:
    """The body of an LLVM function, as text. `llvmlite.ir` would take several times as long to build it."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._labels = 0

    def define(self, instruction: str) -> str:
        """Append an instruction that has a result, and return the result's name."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def integer(self, instruction: str, low: int = -UNBOUNDED, high: int = UNBOUNDED) -> "Symbol":
        """Append an instruction whose result is an i64 from `low` to `high`."""
        return Symbol(self, self.define(instruction), low, high)

    def branch(self, condition: "Value", unlikely: bool = False) -> str:
        """Go on in the code for a condition that is not 0, and return the line that starts the code for one that is."""
        self._labels += 1
        test = self._is_true(condition)
        weights = ", !prof !0" if unlikely else ""
        self.lines.append(f"br i1 {test}, label %then{self._labels}, label %else{self._labels}{weights}")
        self.lines.append(f"then{self._labels}:")
        return f"else{self._labels}:"

    def either(
        self,
        condition: "Value",
        emit_true: Callable[[], "Value"],
        emit_false: Callable[[], "Value"],
        unlikely: bool = False,
    ) -> "Symbol":
        """Emit one piece of code for a condition that is not 0 and one for the rest. Return the result of either."""
        otherwise = self.branch(condition, unlikely)
        number = self._labels
        if_true = emit_true()
        self.lines += [f"br label %true{number}", f"true{number}:", f"br label %join{number}", otherwise]
        if_false = emit_false()
        self.lines += [f"br label %false{number}", f"false{number}:", f"br label %join{number}", f"join{number}:"]
        lows, highs = zip(bounds(if_true), bounds(if_false), strict=True)
        return self.integer(f"phi i64 [{if_true}, %true{number}], [{if_false}, %false{number}]", min(lows), max(highs))

    def select(self, condition: "Value", if_true: str, if_false: str) -> str:
        """Return one of two pointers."""
        return self.define(f"select i1 {self._is_true(condition)}, ptr {if_true}, ptr {if_false}")

    def pointer(self, base: str, offset: "Value") -> str:
        return self.define(f"getelementptr i8, ptr {base}, i64 {offset}")

    def load(self, pointer: str, low: int = -UNBOUNDED, high: int = UNBOUNDED) -> "Symbol":
        return self.integer(f"load i64, ptr {pointer}", low, high)

    def store(self, pointer: str, value: "Value | str") -> None:
        self.lines.append(f"store i64 {value}, ptr {pointer}")

    def load_byte(self, pointer: str) -> "Symbol":
        return self.integer(f"zext i8 {self.define(f'load i8, ptr {pointer}')} to i64", 0, 0xFF)

    def store_byte(self, pointer: str, value: "Value") -> None:
        self.lines.append(f"store i8 {self.define(f'trunc i64 {value} to i8')}, ptr {pointer}")

    def load_word(self, pointer: str) -> "Symbol":
        """Load two bytes, low byte first, as every host that LLVM supports here has them."""
        return self.integer(f"zext i16 {self.define(f'load i16, ptr {pointer}, align 1')} to i64", 0, 0xFFFF)

    def store_word(self, pointer: str, value: "Value") -> None:
        self.lines.append(f"store i16 {self.define(f'trunc i64 {value} to i16')}, ptr {pointer}, align 1")

    def _is_true(self, value: "Value") -> str:
        return self.define(f"icmp ne i64 {_text(value)}, 0")


class Symbol:
    """A 64-bit integer that is known only at run time, with bounds. Each operator on it appends an instruction."""

    __array_ufunc__ = None  # NumPy's integers then leave an operation to this class.

    def __init__(self, function: Function, name: str, low: int = -UNBOUNDED, high: int = UNBOUNDED) -> None:
        self.function = function
        self.name = name
        self.low = low
        self.high = high

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError("Code that is translated must not branch on a value.")

    def __add__(self, other: "Value") -> "Symbol":
        low, high = bounds(other)
        return self if low == high == 0 else self._binary("add", other, self.low + low, self.high + high)

    def __sub__(self, other: "Value") -> "Symbol":
        low, high = bounds(other)
        return self._binary("sub", other, self.low - high, self.high - low)

    def __rsub__(self, other: int) -> "Symbol":
        return self.function.integer(f"sub i64 {other}, {self}", other - self.high, other - self.low)

    def __mul__(self, other: "Value") -> "Symbol":
        return self._binary("mul", other, -UNBOUNDED, UNBOUNDED)

    def __floordiv__(self, divisor: int) -> "Symbol":
        """Divide. The result means something only if this is not negative."""
        return self._binary("udiv", divisor, -UNBOUNDED, UNBOUNDED)

    def __and__(self, other: "Value") -> "Symbol":
        low, high = bounds(other)
        is_low_mask = low == high and high & (high + 1) == 0
        if is_low_mask and self.low >= 0 and self.high <= high:
            return self
        limits = [each_high for each_low, each_high in ((low, high), (self.low, self.high)) if each_low >= 0]
        return self._binary("and", other, 0 if limits else -UNBOUNDED, min(limits, default=UNBOUNDED))

    def __or__(self, other: "Value") -> "Symbol":
        return self._bitwise("or", other)

    def __xor__(self, other: "Value") -> "Symbol":
        return self._bitwise("xor", other)

    def __invert__(self) -> "Symbol":
        return self._binary("xor", -1, ~self.high, ~self.low)

    def __lshift__(self, bits: int) -> "Symbol":
        return self._binary("shl", bits, self.low << bits, self.high << bits)

    def __rshift__(self, bits: int) -> "Symbol":
        return self._binary("ashr", bits, self.low >> bits, self.high >> bits)

    def __eq__(self, other: Any) -> "Symbol":  # type: ignore[override]
        return self._compare("eq", other)

    def __ne__(self, other: Any) -> "Symbol":  # type: ignore[override]
        return self._compare("ne", other)

    def __ge__(self, other: "Value") -> "Symbol":
        return self._compare("sge", other)

    def __le__(self, other: "Value") -> "Symbol":
        return self._compare("sle", other)

    def __lt__(self, other: "Value") -> "Symbol":
        return self._compare("slt", other)

    def __gt__(self, other: "Value") -> "Symbol":
        return self._compare("sgt", other)

    __radd__ = __add__
    __rmul__ = __mul__
    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__

    def _binary(self, operation: str, other: "Value", low: int, high: int) -> "Symbol":
        return self.function.integer(f"{operation} i64 {self}, {_text(other)}", low, high)

    def _bitwise(self, operation: str, other: "Value") -> "Symbol":
        low, high = bounds(other)
        if min(low, self.low) < 0:
            return self._binary(operation, other, -UNBOUNDED, UNBOUNDED)
        return self._binary(operation, other, 0, (1 << max(high, self.high).bit_length()) - 1)

    def _compare(self, predicate: str, other: "Value") -> "Symbol":
        test = self.function.define(f"icmp {predicate} i64 {self}, {_text(other)}")
        return self.function.integer(f"zext i1 {test} to i64", 0, 1)


Value = Symbol | int


def _text(value: Value) -> str:
    return value.name if isinstance(value, Symbol) else str(int(value))


def bounds(value: Value) -> tuple[int, int]:
    """Return the least and the greatest that a value can be."""
    return (value.low, value.high) if isinstance(value, Symbol) else (int(value), int(value))
