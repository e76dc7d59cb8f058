"""The operations of compiled expressions.

Values are float64, which holds integers exactly up to 2**53. They saturate, so none is ever infinite.
"""

import math
from enum import IntEnum

import numpy as np

from ramcade.jit import inline

LARGEST = 2.0**62


class Op(IntEnum):
    CONST = 0  # not computed: a constant, or the flag for an episode's first frame
    PREV = 1  # a's value on the previous frame
    BYTE = 2  # the byte of RAM at address a
    SELECT = 3  # b if a else c
    ADD = 4
    SUB = 5
    MUL = 6
    DIV = 7
    FLOORDIV = 8
    MOD = 9
    MIN = 10
    MAX = 11
    LESS = 12
    EQUAL = 13
    AND = 14
    OR = 15
    XOR = 16
    OR_EQUAL = 17  # 1 if a == b else c, which is 0 or 1: one step of a test for membership
    POW = 18  # This and those after it are not vectorised.
    SIN = 19


@inline
def compute(op: int, a: float, b: float, c: float) -> float:
    """Return the result of any operation but CONST and BYTE. A division by zero gives 0."""
    if op == Op.SELECT:
        return b if a else c
    if op == Op.PREV:
        return a
    if op == Op.LESS:
        return 1.0 if a < b else 0.0
    if op == Op.EQUAL:
        return 1.0 if a == b else 0.0
    if op == Op.OR_EQUAL:
        return 1.0 if a == b else c
    if op == Op.MIN:
        return min(a, b)
    if op == Op.MAX:
        return max(a, b)
    if op == Op.AND:
        return float(int(a) & int(b))
    if op == Op.OR:
        return float(int(a) | int(b))
    if op == Op.XOR:
        return float(int(a) ^ int(b))
    if op == Op.SIN:
        return math.sin(a)
    if op == Op.ADD:
        result = a + b
    elif op == Op.SUB:
        result = a - b
    elif op == Op.MUL:
        result = a * b
    elif op == Op.POW:
        result = _power(a, b)
    elif b == 0:
        result = 0.0
    elif op == Op.DIV:
        result = a / b
    elif op == Op.FLOORDIV:
        result = np.floor(a / b)
    else:
        result = a - b * np.floor(a / b)
    return min(max(result, -LARGEST), LARGEST)


@inline
def _power(base: float, exponent: float) -> float:
    """Return a power, saturated at LARGEST. An undefined one is 0."""
    if base == 0 or (base < 0 and exponent != np.floor(exponent)):
        return 1.0 if exponent == 0 else 0.0
    if exponent * math.log2(abs(base)) > 62:
        return LARGEST
    return math.pow(base, exponent)
