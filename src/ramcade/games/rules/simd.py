"""The virtual machine's operations on eight envs at once, as LLVM vector instructions.

Numba would not vectorise loops this short. The results are those of `vm.compute`, to the bit.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ramcade.games.rules.ops import LARGEST, Op

LANES = 8

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_MASK = ir.VectorType(ir.IntType(1), LANES)


def _operations(builder: Any, a: Any, b: Any, c: Any) -> dict[Op, Callable[[], Any]]:
    """Return, for each operation that is vectorised, a function that emits it."""

    def constant(value: float) -> Any:
        return ir.Constant(_FLOATS, [value] * LANES)

    def where(x: Any, comparison: str, y: Any, if_true: Any, if_false: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, x, y), if_true, if_false)

    def saturate(x: Any) -> Any:
        x = where(x, "<", constant(-LARGEST), constant(-LARGEST), x)
        return where(x, ">", constant(LARGEST), constant(LARGEST), x)

    def floor(x: Any) -> Any:
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_FLOATS, [_FLOATS]), "llvm.floor.v8f64"
        )
        return builder.call(function, [x])

    def unless_by_zero(x: Any) -> Any:
        return where(b, "==", constant(0), constant(0), saturate(x))

    def bitwise(operation: Callable[[Any, Any], Any]) -> Any:
        return builder.sitofp(operation(builder.fptosi(a, _INTEGERS), builder.fptosi(b, _INTEGERS)), _FLOATS)

    return {
        Op.PREV: lambda: a,
        Op.SELECT: lambda: where(a, "!=", constant(0), b, c),
        Op.ADD: lambda: saturate(builder.fadd(a, b)),
        Op.SUB: lambda: saturate(builder.fsub(a, b)),
        Op.MUL: lambda: saturate(builder.fmul(a, b)),
        Op.DIV: lambda: unless_by_zero(builder.fdiv(a, b)),
        Op.FLOORDIV: lambda: unless_by_zero(floor(builder.fdiv(a, b))),
        Op.MOD: lambda: unless_by_zero(builder.fsub(a, builder.fmul(b, floor(builder.fdiv(a, b))))),
        Op.MIN: lambda: where(b, "<", a, b, a),
        Op.MAX: lambda: where(b, ">", a, b, a),
        Op.LESS: lambda: where(a, "<", b, constant(1), constant(0)),
        Op.EQUAL: lambda: where(a, "==", b, constant(1), constant(0)),
        Op.OR_EQUAL: lambda: where(a, "==", b, constant(1), c),
        Op.AND: lambda: bitwise(builder.and_),
        Op.OR: lambda: bitwise(builder.or_),
        Op.XOR: lambda: bitwise(builder.xor),
    }


def _apply_to_lanes(typing_context: Any, op: Any, values: Any, out: Any, a: Any, b: Any, c: Any, mask: Any) -> Any:
    """Apply an operation to the eight numbers from each of the flat indices `a`, `b` and `c` of `values`.

    Store those results from `out` on that have their bit set in `mask`. The others are written back as they were,
    so no other thread may be using them.
    """

    def emit(context: Any, builder: Any, sig: Any, arguments: Sequence[Any]) -> None:
        op, array, *indices, mask = arguments
        data = context.make_array(values)(context, builder, array).data
        target, *sources = (builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer()) for index in indices)
        done = builder.append_basic_block()
        with builder.goto_block(done):
            result = builder.phi(_FLOATS)
        inputs = [builder.load(source, align=8) for source in sources]
        result.add_incoming(inputs[0], builder.block)
        table = builder.switch(op, done)
        for each, emit_operation in _operations(builder, *inputs).items():
            block = builder.append_basic_block()
            table.add_case(op.type(each.value), block)
            builder.position_at_end(block)
            result.add_incoming(emit_operation(), block)
            builder.branch(done)
        builder.position_at_end(done)
        lanes = builder.bitcast(builder.trunc(mask, ir.IntType(LANES)), _MASK)
        # A masked store would stall the load that usually follows it. An offset that is always 0 hides from LLVM that
        # the old values come from the target, or it would make one.
        old = builder.load(builder.gep(target, [builder.lshr(mask, mask.type(LANES))]), align=8)
        builder.store(builder.select(lanes, result, old), target, align=8)

    return types.none(types.int64, values, *[types.int64] * 5), emit


apply_to_lanes = intrinsic(_apply_to_lanes)
