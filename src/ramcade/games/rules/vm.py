"""The virtual machine that runs compiled expressions on a batch of envs.

A program is a list of instructions with no jumps. Each one fills a row of a table that has a column for each env.
Values are float64, which holds integers exactly up to 2**53. They saturate, so none is ever infinite.
"""

import math
from enum import IntEnum

import numpy as np

from ramcade.jit import inline, kernel
from ramcade.types import Bytes, Floats, Indices

LARGEST = 2.0**62
ADDRESS_SPACE = 0x10000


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
    POW = 17
    SIN = 18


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


@kernel
def execute(code: Indices, values: Floats, env_ids: Indices, memory: Bytes, frame: int, columns: Indices) -> None:
    """Run a program once for these envs. `memory[env_id, frame, columns[address]]` is a byte of RAM."""
    for pc in range(len(code)):
        op, out, a, b, c = code[pc, 0], code[pc, 1], code[pc, 2], code[pc, 3], code[pc, 4]
        if op == Op.BYTE:
            for env_id in env_ids:
                address = values[a, env_id]
                column = columns[int(address)] if 0 <= address < ADDRESS_SPACE else -1
                values[out, env_id] = memory[env_id, frame, column] if column >= 0 else 0
        else:
            for env_id in env_ids:
                values[out, env_id] = compute(op, values[a, env_id], values[b, env_id], values[c, env_id])


@kernel
def evaluate_trace(
    code: Indices, values: Floats, trace: Bytes, columns: Indices, term_rows: Indices, ending_row: int, rewards: Floats
) -> None:
    """Run a program on each frame of a RAM trace, and add the rows `term_rows` to `rewards`, shape (envs, terms).

    An env stops after the first frame on which `ending_row` is not 0.
    """
    env_ids = np.arange(len(trace))
    for frame in range(trace.shape[1]):
        execute(code, values, env_ids, trace, frame, columns)
        running = 0
        for env_id in env_ids:
            for term in range(len(term_rows)):
                rewards[env_id, term] += values[term_rows[term], env_id]
            if values[ending_row, env_id] == 0:
                env_ids[running] = env_id
                running += 1
        env_ids = env_ids[:running]
