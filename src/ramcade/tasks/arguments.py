"""Lossless JSON encoding of a Gymnasium env's keyword arguments: each value keeps its type."""

import json
import math
import re
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ramcade.errors import RamcadeError

TAG = "$type"
"""A value of a type that JSON lacks is stored as `{TAG: the type's name, "value": ...}`."""

_DTYPE = re.compile(r"[<>|]([biu][1248]|f[248]|[US]\d{1,4})")
"""Matches the NumPy dtypes that can be stored: bools, integers, floats and strings."""


def encode_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments as JSON values. Raise a RamcadeError for one that cannot be stored exactly."""
    encoded = {}
    for name, value in arguments.items():
        try:
            encoded[name] = _encode(value)
        except (TypeError, RecursionError) as error:
            culprit = error if isinstance(error, TypeError) else "itself, or is nested too deeply"
            raise RamcadeError(
                f"env.{name} cannot be stored with a run or a recording: it holds {culprit}. Give numbers, text, "
                "lists, tuples, sets, dictionaries or NumPy arrays, or register an env that builds the value itself."
            ) from None
    return encoded


def decode_arguments(encoded: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that `encode_arguments` was given. Raise a ValueError if they are damaged."""
    try:
        return {name: _decode(value) for name, value in encoded.items()}
    except (TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ValueError(f"The env's arguments are damaged ({type(error).__name__}: {error}).") from None


def same_arguments(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Return whether two envs have equal arguments. Unlike `==`, this works on arrays and NaN."""
    return first.keys() == second.keys() and all(_same(first[name], second[name]) for name in first)


def _same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    try:
        return bool(_encode(first) == _encode(second) or first == second)
    except (TypeError, ValueError, RecursionError):
        return False


def _encode(value: Any) -> Any:
    """Return one value as JSON. Raise a TypeError, whose message names the value, if it cannot be stored."""
    # Types must match exactly, since a subclass such as an enum or a named tuple would be decoded as its base.
    value_type = type(value)
    if value is None or value_type in (bool, int, str):
        return value
    if value_type is float:
        return value if math.isfinite(value) else _tagged("float", repr(value))
    if value_type is list:
        return [_encode(item) for item in value]
    if value_type is dict and all(type(key) is str and key != TAG for key in value):
        return {key: _encode(item) for key, item in value.items()}
    if value_type in (dict, OrderedDict):
        return _tagged(value_type.__name__, [[_encode(key), _encode(item)] for key, item in value.items()])
    if value_type is tuple:
        return _tagged("tuple", [_encode(item) for item in value])
    if value_type in (set, frozenset):
        return _tagged(value_type.__name__, sorted(map(_encode, value), key=json.dumps))
    if value_type is range:
        return _tagged("range", [value.start, value.stop, value.step])
    if value_type is bytes:
        return _tagged("bytes", value.hex())
    if isinstance(value, Path):
        return _tagged("path", value.as_posix())
    if value_type is np.ndarray or isinstance(value, np.generic):
        if not _DTYPE.fullmatch(value.dtype.str):
            raise TypeError(f"NumPy values of dtype {value.dtype}")
        parts = [value.dtype.str, list(value.shape), _encode(value.ravel().tolist())]
        return _tagged("array" if value_type is np.ndarray else "scalar", parts)
    raise TypeError(f"an object of type {value_type.__qualname__}")


def _tagged(name: str, value: Any) -> dict[str, Any]:
    return {TAG: name, "value": value}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if TAG in value:
        return _DECODERS[value[TAG]](_decode(value["value"]))
    return {key: _decode(item) for key, item in value.items()}


def _decode_array(parts: list[Any]) -> Any:
    dtype, shape, items = parts
    if not _DTYPE.fullmatch(dtype):
        raise TypeError(f"no array has the dtype {dtype!r:.20}")
    return np.array(items, dtype).reshape(shape)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "dict": dict,
    "OrderedDict": OrderedDict,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "range": lambda parts: range(*parts),
    "bytes": bytes.fromhex,
    "path": Path,
    "array": _decode_array,
    "scalar": lambda parts: _decode_array(parts)[()],
}
