"""The machine that runs compiled expressions on a batch of consoles.

A program is a list of operations with no jumps. Operation `i` fills row `i` of a table with one column per console.
Values are doubles, which hold whole numbers exactly up to 2**53, and they saturate, so none is ever infinite.
"""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ramcade.jit import inline, kernel
from ramcade.types import Bytes, Indices

Values = NDArray[np.float64]

LARGEST = 2.0**62
ADDRESS_SPACE = 0x10000


class Op(IntEnum):
    GIVEN = 0  # set from outside: a constant, or whether this is an episode's first frame
    KEEP = 1  # what row a held on the frame before
    BYTE = 2
    SELECT = 3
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
    POW = 17
    SIN = 18


@inline
def compute(op: int, a: float, b: float, c: float) -> float:
    if op == Op.SELECT:
        return b if a else c
    if op == Op.KEEP:
        return a
    if op == Op.LESS:
        return 1.0 if a < b else 0.0
    if op == Op.EQUAL:
        return 1.0 if a == b else 0.0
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
    if base == 0 or (base < 0 and exponent != np.floor(exponent)):
        return 1.0 if exponent == 0 else 0.0
    if exponent * math.log2(abs(base)) > 62:
        return LARGEST
    return math.pow(base, exponent)


@kernel
def execute(code: Indices, values: Values, lanes: Indices, memory: Bytes, frame: int, columns: Indices) -> None:
    """Run a program once for the consoles `lanes`. `memory[lane, frame, columns[address]]` is a byte of RAM."""
    for line in range(len(code)):
        op, out, a, b, c = code[line, 0], code[line, 1], code[line, 2], code[line, 3], code[line, 4]
        if op == Op.BYTE:
            for lane in lanes:
                address = values[a, lane]
                column = columns[int(address)] if 0 <= address < ADDRESS_SPACE else -1
                values[out, lane] = memory[lane, frame, column] if column >= 0 else 0
        else:
            for lane in lanes:
                values[out, lane] = compute(op, values[a, lane], values[b, lane], values[c, lane])


@kernel
def judge(
    code: Indices, values: Values, trace: Bytes, columns: Indices, terms: Indices, ending: int, paid: Values
) -> None:
    """Run a program on each frame of a trace, and add the rows `terms` to `paid`, (consoles, terms).

    A console stops at the frame on which row `ending` is not 0.
    """
    lanes = np.arange(len(trace))
    for frame in range(trace.shape[1]):
        execute(code, values, lanes, trace, frame, columns)
        running = 0
        for lane in lanes:
            for term in range(len(terms)):
                paid[lane, term] += values[terms[term], lane]
            if values[ending, lane] == 0:
                lanes[running] = lane
                running += 1
        lanes = lanes[:running]
