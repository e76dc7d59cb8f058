"""What the stored save states of all consoles share: a magic line, then named arrays in a compressed safetensors file,
among them the format and the ROM's hash."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from ramcade.errors import RamcadeError, check_format
from ramcade.files import MIB

MAX_UNPACKED = 4 * MIB

Named = dict[str, NDArray[Any]]


def seal(magic: bytes, version: int, sha1: str, parts: dict[str, Any]) -> bytes:
    """Each part is bytes, a number or an array."""
    parts = parts | {"format": version, "sha1": bytes.fromhex(sha1)}
    named = {name: np.frombuffer(x, np.uint8) if isinstance(x, bytes) else np.array(x) for name, x in parts.items()}
    return magic + zlib.compress(safetensors.numpy.save(named), 1)


@contextmanager
def unsealed(state: bytes, magic: bytes, version: int, sha1: str) -> Iterator[Named]:
    """The arrays of a state that begins with `magic`. A missing or wrong one, in the block too, counts as damage."""
    try:
        stream = zlib.decompressobj()
        unpacked = stream.decompress(state[len(magic) :], MAX_UNPACKED)
        if not stream.eof:
            raise ValueError("it is cut short, or far too large")
        named = safetensors.numpy.load(unpacked)
        check_format("The save state", named["format"].item(), version)
        if (saved := named["sha1"].tobytes().hex()) != sha1:
            raise RamcadeError(
                f"The save state is of another ROM (SHA-1 {saved}) than this one ({sha1}). Load it with its own ROM."
            )
        yield named
    except (zlib.error, safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise damaged(error) from error


def damaged(cause: Exception) -> RamcadeError:
    return RamcadeError(f"The save state is damaged ({cause}). Use another copy of it.")
