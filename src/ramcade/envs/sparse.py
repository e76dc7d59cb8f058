"""Layers of a network that cost only their inputs which are not 0, for compiled code.

A sparse observation's entries are categorical. An embedding table has a row for each value but 0 of each entry, and the
first layer adds up the rows of the values that are present.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ramcade.jit import i64, inline, noinline, trailing_zeros, u64
from ramcade.types import Floats32, Indices

BLOCK = 64
"""So many outputs are summed at a time, in vector registers."""
CACHE_LINE = 64


def aligned_zeros(*shape: int) -> Floats32:
    """Return an array that begins on a cache line. A vector that straddles two takes twice as long to load."""
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE, np.float32)
    first = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[first : first + size].reshape(shape)


@inline
def find_rows(entries: NDArray[Any], first_rows: Indices, rows: Indices) -> int:
    """Write the table's row for each entry that is not 0 into `rows`, which has room for all, and return how many.

    `first_rows` holds the row of each entry's value 1.
    """
    count = 0
    for block in range(0, len(entries) - BLOCK + 1, BLOCK):
        present = _nonzero_mask(entries, block)
        while present:
            i = u64(block + i64(trailing_zeros(present)))
            rows[u64(count)] = first_rows[i] + i64(entries[i]) - 1
            count += 1
            present &= present - u64(1)
    for i in range(len(entries) - len(entries) % BLOCK, len(entries)):
        rows[u64(count)] = first_rows[i] + i64(entries[i]) - 1
        count += i64(entries[i] != 0)
    return count


@noinline
def sum_rows(outputs: Floats32, table: Floats32, rows: Indices, factors: Floats32 | None) -> None:
    """Add these rows of a table, each times `factors[row]` if there are any, to `outputs`. It may be flattened."""
    width = len(outputs)
    for column in range(0, width - BLOCK + 1, BLOCK):
        _sum_block(outputs, table, rows, factors, column)
    if width % BLOCK:
        for row in rows:
            factor = np.float32(1) if factors is None else factors[u64(row)]
            for column in range(width - width % BLOCK, width):
                outputs[u64(column)] += factor * table.flat[u64(row * width + column)]


def _vector_at(builder: Any, array: Any, index: Any) -> Any:
    """Emit a pointer to BLOCK elements of an array."""
    return builder.bitcast(builder.gep(array.data, [index]), ir.VectorType(array.data.type.pointee, BLOCK).as_pointer())


def _nonzero_mask_intrinsic(typing_context: Any, entries: Any, first: Any) -> Any:
    """Return a bit for each of BLOCK entries, lowest first, that says whether it is other than 0."""

    def emit(context: Any, builder: Any, sig: Any, arguments: Sequence[Any]) -> Any:
        array = context.make_array(entries)(context, builder, arguments[0])
        values = builder.load(_vector_at(builder, array, arguments[1]), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", values, values.type(None)), ir.IntType(BLOCK))

    return types.uint64(entries, types.int64), emit


def _sum_block_intrinsic(typing_context: Any, outputs: Any, table: Any, rows: Any, factors: Any, column: Any) -> Any:
    """Do as `sum_rows` for BLOCK columns. Numba's own loop would load and store the outputs for every row."""

    def emit(context: Any, builder: Any, sig: Any, arguments: Sequence[Any]) -> Any:
        def array(index: int) -> Any:
            return context.make_array(sig.args[index])(context, builder, arguments[index])

        target, first = _vector_at(builder, array(0), arguments[4]), arguments[4]
        total = cgutils.alloca_once_value(builder, builder.load(target, align=4))
        width, row_array, table_array = array(0).nitems, array(2), array(1)
        with cgutils.for_range(builder, row_array.nitems) as loop:
            row = builder.load(builder.gep(row_array.data, [loop.index]))
            term = builder.load(_vector_at(builder, table_array, builder.add(builder.mul(row, width), first)), align=4)
            if isinstance(factors, types.Array):
                factor = builder.load(builder.gep(array(3).data, [row]))
                one = builder.insert_element(term, factor, ir.IntType(32)(0))
                spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), BLOCK)(None))
                term = builder.fmul(term, spread, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), target, align=4)
        return context.get_dummy_value()

    return types.none(outputs, table, rows, factors, types.int64), emit


_nonzero_mask = intrinsic(_nonzero_mask_intrinsic)
_sum_block = intrinsic(_sum_block_intrinsic)
