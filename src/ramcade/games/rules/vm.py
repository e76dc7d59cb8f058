"""The virtual machine that runs compiled expressions on a batch of envs.

A program is a list of instructions with no jumps. Each one fills a row of a table that has a column for each env.
"""

import math

import numpy as np

from ramcade.games.rules.ops import Op, compute
from ramcade.games.rules.simd import LANES, apply_to_lanes
from ramcade.jit import i64, inline, kernel_including, noinline, u64
from ramcade.types import Bytes, Floats, Indices

LOW_ADDRESSES = 0x10000


def make_columns(addresses: Indices) -> Indices:
    """Return what `column_of` needs to find the index of an address among these, which are sorted.

    It is a table of the low addresses' indices, which is all that an 8-bit console has, and then the addresses.
    """
    table = np.full(LOW_ADDRESSES, -1, np.int64)
    low = addresses[addresses < LOW_ADDRESSES]
    table[low] = np.arange(len(low))
    return np.concatenate([table, addresses])


@inline
def column_of(columns: Indices, address: float) -> int:
    """Return the index of an address among those of `make_columns`, or -1."""
    if address < LOW_ADDRESSES:
        return i64(columns[u64(address)]) if address >= 0 else -1
    first, end = LOW_ADDRESSES, len(columns)
    while first < end:
        middle = (first + end) >> 1
        if columns[middle] == address:
            return middle - LOW_ADDRESSES
        first, end = (middle + 1, end) if columns[middle] < address else (first, middle)
    return -1


def make_table(rows: int, num_envs: int) -> Floats:
    """Return a table of zeros, with spare columns so that each block of LANES is whole and fills a cache line."""
    width = LANES * (math.ceil(num_envs / LANES) | 1)  # With an odd number of blocks, rows do not alias in the cache.
    memory = np.zeros(rows * width + LANES)
    first = -memory.ctypes.data % 64 // memory.itemsize
    return memory[first : first + rows * width].reshape(rows, width)


@noinline
def run_program(code: Indices, values: Floats, env_ids: Indices, memory: Bytes, frame: int, columns: Indices) -> None:
    """Run a program once for these envs. `memory[env_id, frame, column]` is a byte of RAM: see `column_of`.

    Threads may run it on one table at the same time, for envs in different blocks of LANES.
    """
    width = values.shape[1]
    end = 0
    while end < len(env_ids):
        start, first, mask = end, env_ids[end] // LANES * LANES, 0
        while end < len(env_ids) and first <= env_ids[end] < first + LANES:
            mask |= 1 << (env_ids[end] - first)
            end += 1
        for pc in range(len(code)):
            op, out, a, b, c = code[pc, 0], code[pc, 1], code[pc, 2], code[pc, 3], code[pc, 4]
            if op == Op.BYTE:
                for i in range(start, end):
                    env_id = u64(env_ids[u64(i)])
                    column = column_of(columns, values[u64(a), env_id])
                    values[u64(out), env_id] = memory[env_id, u64(frame), u64(column)] if column >= 0 else 0
            elif op >= Op.POW:
                for env_id in env_ids[start:end]:
                    values[out, env_id] = compute(op, values[a, env_id], values[b, env_id], values[c, env_id])
            else:
                apply_to_lanes(
                    op, values, out * width + first, a * width + first, b * width + first, c * width + first, mask
                )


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
