"""The state of a user's object, such as an agent or a wrapper, as arrays that a checkpoint can hold.

Nothing is pickled. The object is built again by its own code, and then its attributes are put back: numbers, text,
arrays, tensors, random generators, anything with a `state_dict`, and containers and plain objects of these. The rest,
such as a function or an open file, stays as it was built.
"""

import io
import json
import random
import sys
from collections import deque
from collections.abc import Iterable
from enum import Enum
from typing import Any

import numpy as np
from gymnasium import Env, Space
from gymnasium.vector import VectorEnv
from pydantic import BaseModel

from ramcade.errors import RamcadeError, is_library_file
from ramcade.types import Arrays

Node = list[Any]
"""One value as JSON: the name of its kind, and then its contents."""

_KEEP: Node = ["keep"]
_SEQUENCES = {each.__name__: each for each in (list, tuple, set, frozenset, deque)}
_NEVER_SAVED = (Env, VectorEnv, BaseModel, io.IOBase, Enum, type)
_STATEFUL_PACKAGES = ("gymnasium", "types")
"""Plain objects are saved if their class is the user's, or from the owner's own package, or from one of these."""


def save_state(objects: list[Any], skip: Iterable[str] = ()) -> Arrays:
    """Return the attributes of some objects, except those named in `skip`."""
    saver = _Saver({*_STATEFUL_PACKAGES, *(_package(type(each)) for each in objects)})
    structure = [saver.attributes(each, set(skip)) for each in objects]
    return {
        "structure": np.frombuffer(json.dumps(structure).encode(), np.uint8),
        "data": np.frombuffer(saver.data.getvalue(), np.uint8),
    }


def load_state(objects: list[Any], state: Arrays, keep_shapes: bool = False) -> None:
    """Put back what `save_state` returned. With `keep_shapes`, an array that now has another shape is left as it is."""
    structure = json.loads(state["structure"].tobytes())
    if len(structure) != len(objects):
        raise ValueError(f"it holds the state of {len(structure)} objects, and there are now {len(objects)}")
    classes = {name: value for each in objects for name, value in _namespace(each).items() if isinstance(value, type)}
    loader = _Loader(state["data"].tobytes(), classes, keep_shapes)
    for each, attributes in zip(objects, structure, strict=True):
        loader.attributes(each, attributes)


class _Saver:
    def __init__(self, packages: set[str]) -> None:
        self._packages = packages
        self.data = io.BytesIO()
        self._numbers: dict[int, int] = {}  # By id, so that what is shared is saved once, and stays shared.
        self._saved: list[Any] = []  # It keeps those ids from being reused.
        self._torch: Any = sys.modules.get("torch")

    def attributes(self, owner: Any, skip: set[str]) -> dict[str, Node]:
        return {name: self.save(value) for name, value in vars(owner).items() if name not in skip}

    def save(self, value: Any) -> Node:
        if isinstance(value, np.generic):
            return ["scalar", self._array(np.asarray(value))]
        if value is None or type(value) in (bool, int, float, str):
            return ["value", value]
        if isinstance(value, _NEVER_SAVED):
            return _KEEP
        if id(value) in self._numbers:
            return ["same", self._numbers[id(value)]]
        number = self._numbers[id(value)] = len(self._saved)
        self._saved.append(value)
        return ["object", number, *self._contents(value)]

    def _contents(self, value: Any) -> Node:
        torch = self._torch
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return ["objects", value.shape, [self.save(each) for each in value.flat]]
            return ["array", self._array(value)]
        if torch and isinstance(value, torch.Tensor):
            as_bytes = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            return ["tensor", self._array(as_bytes), str(value.dtype).removeprefix("torch."), value.shape]
        if isinstance(value, Space):
            return ["space", [self.save(each._np_random) for each in _with_subspaces(value)]]
        if isinstance(value, bytes):
            return ["bytes", value.hex()]
        if isinstance(value, np.random.Generator):
            return ["generator", self.save(value.bit_generator.state)]
        if isinstance(value, random.Random):
            return ["random", self.save(value.getstate())]
        if isinstance(value, np.random.RandomState) or (torch and isinstance(value, torch.Generator)):
            return ["get_state", self.save(value.get_state())]
        if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
            return ["state_dict", self.save(value.state_dict()), getattr(value, "training", None)]
        if isinstance(value, dict):
            return ["dict", [[self.save(key), self.save(item)] for key, item in value.items()]]
        if isinstance(value, tuple(_SEQUENCES.values())):
            items: Any = value
            return ["sequence", type(value).__name__, [*map(self.save, items)], getattr(value, "maxlen", None)]
        if hasattr(value, "__dict__") and (_is_users(type(value)) or _package(type(value)) in self._packages):
            return ["attributes", type(value).__name__, self.attributes(value, set())]
        return _KEEP

    def _array(self, array: Any) -> Node:
        offset = self.data.tell()
        self.data.write(array.tobytes())
        return [offset, np.lib.format.dtype_to_descr(array.dtype), array.shape]


class _Loader:
    """`load` takes the value as it was built, changes it in place if it can, and returns what should stand there."""

    def __init__(self, data: bytes, classes: dict[str, type], keep_shapes: bool) -> None:
        self._data = data
        self._classes = classes
        self._keep_shapes = keep_shapes
        self._loaded: dict[int, Any] = {}
        self._filled: set[int] = set()  # The ids of what has been changed in place.
        self._name = ""

    def attributes(self, owner: Any, nodes: dict[str, Node]) -> None:
        for name, node in nodes.items():
            self._name = f"{type(owner).__name__}.{name}"
            value = self.load(vars(owner).get(name), node)
            if name in vars(owner) or _KEEP not in (node, node[2:]):
                vars(owner)[name] = value

    def load(self, built: Any, node: Node) -> Any:
        kind, *contents = node
        if kind == "keep":
            return built
        if kind == "value":
            return contents[0]
        if kind == "scalar":
            return self._array(*contents[0])[()]
        if kind == "same":
            return self._loaded.get(contents[0], built)
        number, kind, *contents = contents
        if id(built) in self._filled and kind in ("array", "tensor", "dict", "sequence"):
            built = None  # It was built as one object under two names, which have since come to differ.
        self._loaded[number] = built
        self._loaded[number] = value = getattr(self, f"_load_{kind}")(built, *contents)
        self._filled.add(id(value))
        return value

    def _array(self, offset: int, description: Any, shape: list[int]) -> Any:
        dtype = np.lib.format.descr_to_dtype(description)
        return np.frombuffer(self._data, dtype, int(np.prod(shape)), offset).reshape(shape).copy()

    def _load_keep(self, built: Any) -> Any:
        return built

    def _load_bytes(self, built: Any, digits: str) -> bytes:
        return bytes.fromhex(digits)

    def _load_array(self, built: Any, place: Node) -> Any:
        array = self._array(*place)
        if not isinstance(built, np.ndarray):
            return array
        if built.shape != array.shape:
            return built if self._keep_shapes else array
        if built.dtype != array.dtype or not built.flags.writeable:
            return array
        built[...] = array
        return built

    def _load_objects(self, built: Any, shape: list[int], nodes: list[Node]) -> Any:
        return np.fromiter((self.load(None, node) for node in nodes), object, len(nodes)).reshape(shape)

    def _load_tensor(self, built: Any, place: Node, dtype: str, shape: list[int]) -> Any:
        torch = sys.modules["torch"]
        raw, element_type = self._array(*place), getattr(torch, dtype)
        tensor = (
            torch.from_numpy(raw).view(element_type).reshape(shape)
            if raw.size
            else torch.empty(shape, dtype=element_type)
        )
        if not isinstance(built, torch.Tensor):
            return tensor
        if (built.shape, built.dtype) != (tensor.shape, tensor.dtype):
            return built if self._keep_shapes else tensor.to(built.device)
        with torch.no_grad():
            return built.copy_(tensor)  # An optimiser may hold this very tensor.

    def _load_generator(self, built: Any, node: Node) -> Any:
        generator = built if isinstance(built, np.random.Generator) else np.random.default_rng()
        generator.bit_generator.state = self.load(None, node)
        return generator

    def _load_space(self, built: Any, nodes: list[Node]) -> Any:
        for space, node in zip(_with_subspaces(built) if isinstance(built, Space) else (), nodes, strict=False):
            space._np_random = self.load(space._np_random, node)
        return built

    def _load_random(self, built: Any, node: Node) -> Any:
        generator = built if isinstance(built, random.Random) else random.Random()
        generator.setstate(self.load(None, node))
        return generator

    def _load_get_state(self, built: Any, node: Node) -> Any:
        self._require(built, "set_state").set_state(self.load(None, node))
        return built

    def _load_state_dict(self, built: Any, node: Node, training: bool | None) -> Any:
        self._require(built, "load_state_dict").load_state_dict(self.load(None, node))
        if isinstance(training, bool) and hasattr(built, "train"):
            built.train(training)
        return built

    def _load_dict(self, built: Any, pairs: list[list[Node]]) -> Any:
        mapping = built if isinstance(built, dict) else {}
        before = dict(mapping)
        mapping.clear()
        for key_node, node in pairs:
            key = self.load(None, key_node)
            mapping[key] = self.load(before.get(key), node)
        return mapping

    def _load_sequence(self, built: Any, name: str, nodes: list[Node], maxlen: int | None) -> Any:
        before = list(built) if isinstance(built, list | tuple | deque) else []
        if self._keep_shapes and isinstance(built, list) and len(before) != len(nodes):
            return built
        items = [self.load(before[index] if index < len(before) else None, node) for index, node in enumerate(nodes)]
        if name == "deque":
            return deque(items, maxlen)
        if name in _SEQUENCES:
            return _SEQUENCES[name](items)
        kind: Any = type(built) if type(built).__name__ == name else self._class(name)
        return kind._make(items) if hasattr(kind, "_make") else kind(items)

    def _load_attributes(self, built: Any, name: str, nodes: dict[str, Node]) -> Any:
        if type(built).__name__ != name:
            kind: Any = self._class(name)
            built = kind.__new__(kind)
        self.attributes(built, nodes)
        return built

    def _class(self, name: str) -> type:
        found: type = self._require(self._classes.get(name), "__name__")
        return found

    def _require(self, built: Any, attribute: str) -> Any:
        if not hasattr(built, attribute):
            raise RamcadeError(f"{self._name} cannot be restored, since it was not made at the start. Make it there.")
        return built


def _with_subspaces(space: Space[Any]) -> list[Space[Any]]:
    """Return a space and all those inside it. Each has a generator of its own."""
    inner = getattr(space, "spaces", ())
    parts = inner.values() if isinstance(inner, dict) else inner
    return [space, *(each for part in parts for each in _with_subspaces(part))]


def _namespace(owner: Any) -> dict[str, Any]:
    """Return the globals of an object's class, if that is the user's. Only classes among them are ever instantiated."""
    module = sys.modules.get(type(owner).__module__)
    names = vars(module) if module and _is_users(type(owner)) else {}
    return {name: value for name, value in names.items() if isinstance(value, type) and _is_users(value)}


def _is_users(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or bool(file and not is_library_file(file))


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]
