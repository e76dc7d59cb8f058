"""LLVM features that Numba does not offer: jump tables, records on the stack, and functions compiled once."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, njit, types
from numba.core import cgutils
from numba.core.compiler import Flags
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from ramcade.consoles.nes.core.state import CART, MACHINE, Cart, Machine

F = TypeVar("F", bound=Callable[..., Any])
Emit = Callable[[Any, Any, Sequence[Any]], Any]
Operation = Callable[[Machine, int], int]

TYPES = {
    Machine: from_dtype(MACHINE),
    Cart: from_dtype(CART),
    int: types.int64,
    bool: types.boolean,
    type(None): types.none,
}

_FLAGS = Flags()
_FLAGS.nrt = True
_libraries: list[Any] = []


def signature(function: Callable[..., Any]) -> Any:
    """Return the Numba signature that a function's annotations describe."""
    *arguments, result = (TYPES[hint] for hint in get_type_hints(function).values())
    return result(*arguments)


def compiled_as(emit: Emit) -> Callable[[F], F]:
    """Return a decorator that compiles calls to a function as the IR from `emit(context, builder, arguments)`."""

    def register(function: F) -> F:
        def lower(context: Any, builder: Any, _: Any, arguments: Sequence[Any]) -> Any:
            result = emit(context, builder, arguments)
            return context.get_dummy_value() if result is None else result

        sig = signature(function)
        template = type(function.__name__, (AbstractTemplate,), {"key": function, "generic": lambda *_: sig})
        infer_global(function, types.Function(template))
        lower_builtin(function, *sig.args)(lower)
        return function

    return register


def call(context: Any, builder: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Emit a call to an `inline` or `compile_once` function, and return its result. Python ints become constants."""
    value_type = context.typing_context.resolve_value_type(function)
    declared = signature(function)
    with ConfigStack().enter(_FLAGS):  # Numba compiles a function again for each set of options among its callers.
        sig = value_type.get_call_type(context.typing_context, declared.args, {})
    values = [ir.IntType(64)(value) if isinstance(value, int) else value for value in arguments]
    return context.cast(
        builder,
        context.get_function(value_type, sig)(builder, values),
        sig.return_type,
        declared.return_type,
    )


def compile_once(function: F) -> F:
    """Mark a large function to be compiled once and called by name. A kernel that uses any must call `link`.

    Numba would otherwise copy it into every caller, and every caller's caller, and optimise it again each time.
    """
    dispatcher = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")(function)
    sig = signature(function)

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        callee = context.declare_function(builder.module, _compile(dispatcher, sig).fndesc)
        return call_function(context, builder, callee, sig, arguments)

    return compiled_as(emit)(function)


def address_of(function: Callable[..., Any]) -> Callable[[], int]:
    """Return a function that, in a kernel that calls `link`, gives the address at which C code can call `function`."""
    dispatcher = njit(no_cpython_wrapper=True, error_model="numpy")(function)
    sig = signature(function)

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        name = _compile(dispatcher, sig).fndesc.llvm_cfunc_wrapper_name
        c_type = ir.FunctionType(context.get_value_type(sig.return_type), map(context.get_value_type, sig.args))
        return builder.ptrtoint(cgutils.get_or_insert_function(builder.module, c_type, name), ir.IntType(64))

    @compiled_as(emit)
    def address() -> int:
        raise NotImplementedError("Only compiled code has addresses.")

    return address


def _compile(dispatcher: Any, sig: Any) -> Any:
    """Compile a function if that has not been done, note it for `link`, and return Numba's result."""
    if not dispatcher.overloads:
        dispatcher.compile(sig)
        _libraries.append(dispatcher.overloads[sig.args].library)
    return dispatcher.overloads[sig.args]


def call_function(context: Any, builder: Any, callee: Any, sig: Any, arguments: Sequence[Any]) -> Any:
    """Emit a call to an LLVM function that is never inlined, and return its result. Exceptions propagate."""
    status, result = context.call_conv.call_function(
        builder, callee, sig.return_type, sig.args, arguments, attrs=("noinline",)
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def _link(context: Any, builder: Any, arguments: Sequence[Any]) -> None:
    context.add_linking_libs(reversed(_libraries))  # Callers first: the linker drops what nothing refers to yet.


@compiled_as(_link)
def link() -> None:
    """Link the `compile_once` functions into the calling kernel, and so into its cache file. Call it last."""


def switch(functions: Sequence[Operation]) -> Callable[[int, Machine, int], int]:
    """Return a function `(index, nes, value)` that calls `functions[index](nes, value)` through a jump table."""

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        index, nes, value = arguments
        result = cgutils.alloca_once_value(builder, value)
        done = builder.append_basic_block()
        table = builder.switch(index, done)
        blocks = {function: builder.append_basic_block() for function in dict.fromkeys(functions)}
        for case, function in enumerate(functions):
            table.add_case(index.type(case), blocks[function])
        for function, block in blocks.items():
            builder.position_at_end(block)
            builder.store(call(context, builder, function, nes, value), result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    @compiled_as(emit)
    def dispatch(index: int, nes: Machine, value: int) -> int:
        return functions[index](nes, value)

    return dispatch


def _to_record(record: type) -> Emit:
    return lambda context, builder, arguments: builder.inttoptr(arguments[0], context.get_value_type(TYPES[record]))


@compiled_as(_to_record(Machine))
def machine_at(address: int) -> Machine:
    """Return the machine at a host address."""
    raise NotImplementedError("Only compiled code follows addresses.")


@compiled_as(_to_record(Cart))
def cart_at(address: int) -> Cart:
    """Return the cartridge at a host address."""
    raise NotImplementedError("Only compiled code follows addresses.")


def stack_machine(context: Any, builder: Any, arguments: Sequence[Any] = ()) -> Any:
    """Emit the allocation of a `Machine` on the stack, and return the pointer to it."""
    with builder.goto_entry_block():
        return builder.alloca(context.get_data_type(TYPES[Machine]))


@compiled_as(stack_machine)
def scratch_machine() -> Machine:
    """Return an uninitialised `Machine` on the stack. LLVM keeps its scalars in registers, and drops unused fields."""
    machine: Machine = np.zeros(1, MACHINE)[0]
    return machine
