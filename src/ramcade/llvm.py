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

from ramcade.jit import record_dtype

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")
Emit = Callable[[Any, Any, Sequence[Any]], Any]

BLOCK_CONVENTION = "preserve_nonecc"
"""The calling convention of translated blocks. On x86-64 it passes eleven arguments in registers, and leaves one
for the target of a tail call. AArch64 has more."""
HOT = 32
"""An instruction that has been interpreted this many times is worth translating."""

_SCALARS = {int: types.int64, bool: types.boolean, type(None): types.none}
_FLAGS = Flags()
_FLAGS.nrt = True
_libraries: list[Any] = []


def numba_type(hint: type) -> Any:
    """Return the Numba type of an annotation: a scalar, or a class that describes a record."""
    return _SCALARS[hint] if hint in _SCALARS else from_dtype(record_dtype(hint))


def signature(function: Callable[..., Any]) -> Any:
    """Return the Numba signature that a function's annotations describe."""
    *arguments, result = map(numba_type, get_type_hints(function).values())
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


def switch(record: type[R], functions: Sequence[Callable[[R, int], int]]) -> Callable[[int, R, int], int]:
    """Return a function `(index, machine, value)` that calls `functions[index](machine, value)` by a jump table."""

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        index, machine, value = arguments
        result = cgutils.alloca_once_value(builder, value)
        done = builder.append_basic_block()
        table = builder.switch(index, done)
        blocks = {function: builder.append_basic_block() for function in dict.fromkeys(functions)}
        for case, function in enumerate(functions):
            table.add_case(index.type(case), blocks[function])
        for function, block in blocks.items():
            builder.position_at_end(block)
            builder.store(call(context, builder, function, machine, value), result)
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(result)

    def dispatch(index: int, machine: R, value: int) -> int:
        return functions[index](machine, value)

    dispatch.__annotations__["machine"] = record
    return compiled_as(emit)(dispatch)


def record_at(record: type[R]) -> Callable[[int], R]:
    """Return a function that gives the record at a host address."""

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba_type(record)))

    def follow(address: int) -> R:
        raise NotImplementedError("Only compiled code follows addresses.")

    follow.__annotations__["return"] = record
    return compiled_as(emit)(follow)


def scratch_record(record: type[R]) -> Callable[[], R]:
    """Return a function that gives an uninitialised record on the stack. LLVM keeps its scalars in registers, and drops
    the fields that are not used."""

    def emit(context: Any, builder: Any, arguments: Sequence[Any]) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_data_type(numba_type(record)))

    def allocate() -> R:
        allocated: R = np.zeros(1, record_dtype(record))[0]
        return allocated

    allocate.__annotations__["return"] = record
    return compiled_as(emit)(allocate)


def emit_block_call(context: Any, builder: Any, arguments: Sequence[Any]) -> None:
    """Emit a call to the translated block whose address is the first argument, with the other arguments."""
    address, *values = arguments
    block_type = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.inttoptr(address, block_type.as_pointer()), values, cconv=BLOCK_CONVENTION)
