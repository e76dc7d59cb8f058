"""One machine on a libretro core, through ctypes. The names of the constants are those of libretro.h."""

import ctypes
import shutil
import tempfile
from collections.abc import Mapping
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_int16, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.errors import RamcadeError
from ramcade.types import Bytes, Samples

SAVE_RAM, SYSTEM_RAM = 0, 2
GET_CAN_DUPE, GET_SYSTEM_DIRECTORY, SET_PIXEL_FORMAT, GET_VARIABLE = 3, 9, 10, 15
GET_LOG_INTERFACE, GET_SAVE_DIRECTORY, SET_MEMORY_MAPS = 27, 31, 0x10024
RGB1555, XRGB8888, RGB565 = range(3)
CHANNELS = {
    RGB1555: ((10, 5), (5, 5), (0, 5)),
    XRGB8888: ((16, 8), (8, 8), (0, 8)),
    RGB565: ((11, 5), (5, 6), (0, 5)),
}
"""The lowest bit and the width of red, green and blue."""


class _GameInfo(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("data", c_char_p), ("size", c_size_t), ("meta", c_char_p))


class _AvInfo(ctypes.Structure):
    _fields_ = (
        ("sizes", c_uint * 4),
        ("aspect_ratio", ctypes.c_float),
        ("fps", ctypes.c_double),
        ("sample_rate", ctypes.c_double),
    )


class _MemoryDescriptor(ctypes.Structure):
    _fields_ = (
        ("flags", ctypes.c_uint64),
        ("pointer", c_void_p),
        *((name, c_size_t) for name in ("offset", "start", "select", "disconnect", "length")),
        ("address_space", c_char_p),
    )


class _MemoryMap(ctypes.Structure):
    _fields_ = (("descriptors", POINTER(_MemoryDescriptor)), ("count", c_uint))


class Core:
    """One machine. A core keeps its machine in globals, so each loads its own copy of the library.

    Args:
        suffix: of the ROM's file, by which a core may choose its system.
        options: the core's settings. It has its defaults for the rest.
    """

    def __init__(self, library: Path, rom: bytes, suffix: str, options: Mapping[bytes, bytes]) -> None:
        self.joypads = [0, 0]
        """The buttons that are held, with a bit for each joypad id."""
        self.mapped_memory: dict[int, Bytes] = {}
        """Live views of the regions that the core has described, by their first address."""
        self.samples: list[Samples] | None = None
        """If it is a list, the left channel of each frame's sound is appended."""
        self._options = options
        self._pixel_format = RGB1555
        self._frame: tuple[int, int, int, int] | None = None
        self._log = CFUNCTYPE(None, c_int, c_char_p)(lambda level, text: None)  # Some cores crash without one.
        self._callbacks = {
            "environment": CFUNCTYPE(c_bool, c_uint, c_void_p)(self._on_environment),
            "video_refresh": CFUNCTYPE(None, c_void_p, c_uint, c_uint, c_size_t)(self._on_video),
            "audio_sample": CFUNCTYPE(None, c_int16, c_int16)(lambda left, right: None),
            "audio_sample_batch": CFUNCTYPE(c_size_t, c_void_p, c_size_t)(self._on_audio),
            "input_poll": CFUNCTYPE(None)(lambda: None),
            "input_state": CFUNCTYPE(c_int16, *[c_uint] * 4)(self._on_input),
        }
        # Nothing needs the files once they are loaded, so a crash leaves none behind.
        with tempfile.TemporaryDirectory(prefix="ramcade-core-") as folder:
            self._folder = bytes(Path(folder))
            self.library = core = ctypes.CDLL(str(shutil.copy(library, folder)))
            for name, callback in self._callbacks.items():
                getattr(core, f"retro_set_{name}")(callback)
            for name in ("load_game", "serialize", "unserialize"):
                getattr(core, f"retro_{name}").restype = c_bool
            core.retro_serialize_size.restype = core.retro_get_memory_size.restype = c_size_t
            core.retro_get_memory_data.restype = c_void_p
            core.retro_init()
            path = Path(folder, f"game{suffix}")
            path.write_bytes(rom)
            self._game = _GameInfo(bytes(path), rom, len(rom), None)
            if not core.retro_load_game(ctypes.byref(self._game)):
                raise RamcadeError(f"The core {library.stem} cannot load this ROM. Use another dump of the game.")
        self.run_frame = core.retro_run

    @property
    def rates(self) -> tuple[float, float]:
        """The frames and the samples of sound in a second."""
        info = _AvInfo()
        self.library.retro_get_system_av_info(ctypes.byref(info))
        return info.fps, info.sample_rate

    def memory(self, kind: int) -> Bytes:
        """Return a live view of SYSTEM_RAM or SAVE_RAM."""
        return _view(self.library.retro_get_memory_data(kind), self.library.retro_get_memory_size(kind))

    def pixels(self) -> NDArray[Any] | None:
        """Return the last frame in the core's pixel format, shape (height, width), or None if it has drawn none."""
        if self._frame is None:
            return None
        address, width, height, pitch = self._frame
        dtype = np.uint32 if self._pixel_format == XRGB8888 else np.uint16
        return _view(address, height * pitch).view(dtype).reshape(height, -1)[:, :width].copy()

    def to_rgb(self, pixels: NDArray[Any]) -> Bytes:
        channels = [(pixels >> low) % 2**bits * 255 // (2**bits - 1) for low, bits in CHANNELS[self._pixel_format]]
        return np.stack(channels, axis=-1).astype(np.uint8)

    def save(self) -> bytes:
        state = ctypes.create_string_buffer(self.library.retro_serialize_size())
        self.library.retro_serialize(state, c_size_t(len(state)))
        return state.raw

    def load(self, state: bytes) -> bool:
        """Load a state, and return whether the core accepted it."""
        self._frame = None
        return bool(self.library.retro_unserialize(state, c_size_t(len(state))))

    def close(self) -> None:
        self.library.retro_unload_game()
        self.library.retro_deinit()

    def _on_environment(self, command: int, data: int) -> bool:
        if command in (GET_SYSTEM_DIRECTORY, GET_SAVE_DIRECTORY):
            c_char_p.from_address(data).value = self._folder
        elif command == SET_PIXEL_FORMAT:
            self._pixel_format = c_int.from_address(data).value
        elif command == GET_CAN_DUPE:
            c_bool.from_address(data).value = True
        elif command == GET_LOG_INTERFACE:
            c_void_p.from_address(data).value = ctypes.cast(self._log, c_void_p).value
        elif command == SET_MEMORY_MAPS:
            memory_map = _MemoryMap.from_address(data)
            for region in memory_map.descriptors[: memory_map.count]:
                if region.pointer:
                    self.mapped_memory[region.start] = _view(region.pointer + region.offset, region.length)
        elif command == GET_VARIABLE:
            key_and_value = (c_char_p * 2).from_address(data)
            if (value := self._options.get(key_and_value[0] or b"")) is None:
                return False  # The value stays as it is. Genesis Plus GX reads it all the same, and crashes on null.
            key_and_value[1] = value
        else:
            return False
        return True

    def _on_video(self, address: int | None, width: int, height: int, pitch: int) -> None:
        if address:  # Otherwise the frame is the same as the last.
            self._frame = (address, width, height, pitch)

    def _on_audio(self, address: int, count: int) -> int:
        if self.samples is not None:
            self.samples.append(_view(address, 4 * count).view(np.int16)[::2].copy())
        return count

    def _on_input(self, port: int, device: int, index: int, button: int) -> int:
        return self.joypads[port] >> button & 1 if port < len(self.joypads) else 0


def _view(address: int, size: int) -> Bytes:
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address)) if size else np.zeros(0, np.uint8)
