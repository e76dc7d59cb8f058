"""What the core needs of LLVM and Numba does not offer: jump tables, stack records and calls that stay calls."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.core.compiler import Flags
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from ramcade.consoles.nes.records import CART, MACHINE, Cart, Machine

F = TypeVar("F", bound=Callable[..., Any])
Emit = Callable[[Any, Any, Sequence[Any]], Any]
Step = Callable[[Machine, Machine, int], int]

TYPES = {
    Machine: from_dtype(MACHINE),
    Cart: from_dtype(CART),
    int: types.int64,
    bool: types.boolean,
    type(None): types.none,
}

_FLAGS = Flags()
_FLAGS.nrt = True
_outlined: list[Any] = []


def signature(function: Callable[..., Any]) -> Any:
    *arguments, result = (TYPES[hint] for hint in get_type_hints(function).values())
    return result(*arguments)


def compiled_as(emit: Emit) -> Callable[[F], F]:
    """Have compiled code run what `emit(context, builder, arguments)` writes, in place of the function's body."""

    def register(function: F) -> F:
        def lower(context: Any, builder: Any, _: Any, arguments: Sequence[Any]) -> Any:
            result = emit(context, builder, arguments)
            return context.get_dummy_value() if result is None else result

        typed = signature(function)
        template = type(function.__name__, (AbstractTemplate,), {"key": function, "generic": lambda *_: typed})
        infer_global(function, types.Function(template))
        lower_builtin(function, *typed.args)(lower)
        return function

    return register


def call(context: Any, builder: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Write a call to an `inline` or `outline` function. Python integers become constants."""
    kind = context.typing_context.resolve_value_type(function)
    wanted = signature(function)
    with ConfigStack().enter(_FLAGS):  # Numba compiles a function again for each set of options among its callers.
        typed = kind.get_call_type(context.typing_context, wanted.args, {})
    values = [ir.IntType(64)(value) if isinstance(value, int) else value for value in arguments]
    return context.cast(
        builder, context.get_function(kind, typed)(builder, values), typed.return_type, wanted.return_type
    )


def outline(function: F) -> F:
    """Mark a large function, to be compiled once and called by name. An entry point that uses any must call `link`.

    Numba would copy it into every caller, and every caller's caller, and optimise it again each time.
    """
    dispatcher = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")(function)
    typed = signature(function)

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        if not dispatcher.overloads:
            dispatcher.compile(typed)
            _outlined.append(dispatcher.overloads[typed.args].library)
        callee = context.declare_function(builder.module, dispatcher.overloads[typed.args].fndesc)
        return call_function(context, builder, callee, typed, arguments)

    return compiled_as(emit)(function)


def call_function(context: Any, builder: Any, callee: Any, typed: Any, arguments: Sequence[Any]) -> Any:
    status, result = context.call_conv.call_function(
        builder, callee, typed.return_type, typed.args, arguments, attrs=("noinline",)
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def _link(context: Any, builder: Any, arguments: Sequence[Any]) -> None:
    context.add_linking_libs(reversed(_outlined))  # Callers first: the linker drops what nothing has asked for yet.


@compiled_as(_link)
def link() -> None:
    """Put the `outline` functions into the entry point, and so into its cache file. Call it last."""


def switch(functions: Sequence[Step]) -> Callable[[int, Machine, int], int]:
    """A function that calls `functions[index](s, s, value)` through a jump table."""

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        index, s, value = arguments
        result = cgutils.alloca_once_value(builder, value)
        done = builder.append_basic_block()
        table = builder.switch(index, done)
        blocks = {function: builder.append_basic_block() for function in dict.fromkeys(functions)}
        for case, function in enumerate(functions):
            table.add_case(index.type(case), blocks[function])
        for function, block in blocks.items():
            builder.position_at_end(block)
            builder.store(call(context, builder, function, s, s, value), result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    @compiled_as(emit)
    def choose(index: int, s: Machine, value: int) -> int:
        return functions[index](s, s, value)

    return choose


def jump_table(builder: Any, index: Any, blocks: Sequence[Any]) -> None:
    """Go to `blocks[index]`. Unlike a switch, LLVM copies this jump into each block that leads to it, and the host
    then predicts each copy by itself."""
    addresses = [ir.BlockAddress(builder.function, block) for block in blocks]
    kind = ir.ArrayType(addresses[0].type, len(blocks))
    table = cgutils.global_constant(builder, f"{builder.function.name}.table", ir.Constant(kind, addresses))
    jump = builder.branch_indirect(builder.load(builder.gep(table, [index.type(0), index], inbounds=True)))
    for block in blocks:
        jump.add_destination(block)


def stack_machine(context: Any, builder: Any, arguments: Sequence[Any] = ()) -> Any:
    with builder.goto_entry_block():
        return builder.alloca(context.get_data_type(TYPES[Machine]))


@compiled_as(stack_machine)
def scratch() -> Machine:
    """An uninitialised record on the stack. LLVM keeps its numbers in registers, and drops the fields not used."""
    machine: Machine = np.zeros(1, MACHINE)[0]
    return machine


def _claim(typing_context: Any, counter: Any) -> Any:
    """Add one to `counter[0]` atomically, and return what it held."""

    def emit(context: Any, builder: Any, typed: Any, arguments: Sequence[Any]) -> Any:
        pointer = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", pointer, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit


claim = intrinsic(_claim)
