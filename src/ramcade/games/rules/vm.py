"""The virtual machine that runs compiled expressions on a batch of envs.

A program is a list of instructions with no jumps. Each one fills a row of a table that has a column for each env.
Values are float64, which holds integers exactly up to 2**53. They saturate, so none is ever infinite.
"""

import math
from enum import IntEnum

import numpy as np

from ramcade.jit import i64, inline, kernel_including, noinline, u64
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


@inline
def _apply(op: int, out: Floats, a: Floats, b: Floats, c: Floats, env_ids: Indices) -> None:
    for i in range(len(env_ids)):
        env_id = u64(env_ids[i])
        out[env_id] = compute(op, a[env_id], b[env_id], c[env_id])


@noinline
def run_program(code: Indices, values: Floats, env_ids: Indices, memory: Bytes, frame: int, columns: Indices) -> None:
    """Run a program once for these envs. `memory[env_id, frame, columns[address]]` is a byte of RAM."""
    for pc in range(len(code)):
        op = code[pc, 0]
        out = values[u64(code[pc, 1])]
        a, b, c = values[u64(code[pc, 2])], values[u64(code[pc, 3])], values[u64(code[pc, 4])]
        # The commonest operations each get a loop of their own, in which `compute` is folded to one case.
        if op == Op.EQUAL:
            _apply(i64(Op.EQUAL.value), out, a, b, c, env_ids)
        elif op == Op.ADD:
            _apply(i64(Op.ADD.value), out, a, b, c, env_ids)
        elif op == Op.SELECT:
            _apply(i64(Op.SELECT.value), out, a, b, c, env_ids)
        elif op == Op.MUL:
            _apply(i64(Op.MUL.value), out, a, b, c, env_ids)
        elif op == Op.MAX:
            _apply(i64(Op.MAX.value), out, a, b, c, env_ids)
        elif op == Op.BYTE:
            for env_id in env_ids:
                address = a[env_id]
                column = columns[int(address)] if 0 <= address < ADDRESS_SPACE else -1
                out[env_id] = memory[env_id, frame, column] if column >= 0 else 0
        else:
            _apply(op, out, a, b, c, env_ids)


@inline
def run_trace(
    code: Indices,
    values: Floats,
    env_ids: Indices,
    trace: Bytes,
    columns: Indices,
    term_rows: Indices,
    ending_row: int,
    rewards: Floats,
) -> None:
    """Run a program on each frame of a RAM trace, and add the rows `term_rows` to `rewards`, shape (envs, terms).

    An env stops after the first frame on which `ending_row` is not 0. `env_ids` is overwritten.
    """
    for frame in range(trace.shape[1]):
        run_program(code, values, env_ids, trace, frame, columns)
        running = 0
        for env_id in env_ids:
            for term in range(len(term_rows)):
                rewards[env_id, term] += values[term_rows[term], env_id]
            if values[ending_row, env_id] == 0:
                env_ids[running] = env_id
                running += 1
        env_ids = env_ids[:running]


@kernel_including()
def execute(
    code: Indices,
    values: Floats,
    env_ids: Indices,
    trace: Bytes,
    columns: Indices,
    term_rows: Indices,
    ending_row: int,
    rewards: Floats,
) -> None:
    """Call `run_trace` from Python."""
    run_trace(code, values, env_ids, trace, columns, term_rows, ending_row, rewards)
