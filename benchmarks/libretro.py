"""A bare front for other emulators, FCEUmm, Nestopia and Gambatte, to compare ours with."""

import ctypes
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np

SAVE_RAM, SYSTEM_RAM = 0, 2
GET_CAN_DUPE, GET_SYSTEM_DIRECTORY, SET_PIXEL_FORMAT, GET_VARIABLE, GET_SAVE_DIRECTORY = 3, 9, 10, 15, 31
XRGB8888 = 1
PAD_BITS = {8: 0, 0: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 6, 7: 7}  # libretro's button numbers, and ours
OPTIONS = {
    b"fceumm_overscan": b"disabled",
    b"nestopia_ram_power_state": b"0x00",
    b"nestopia_overscan_v": b"disabled",
    b"nestopia_overscan_h": b"disabled",
    b"nestopia_blargg_ntsc_filter": b"disabled",
    b"nestopia_palette": b"raw",
    b"gambatte_gbc_color_correction": b"disabled",
    b"gambatte_gb_bootloader": b"disabled",
    b"gambatte_up_down_allowed": b"enabled",
    b"nestopia_select_adapter": b"ntsc",
}

_void, _size, _unsigned = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint


class _Game(ctypes.Structure):
    _fields_ = [("path", ctypes.c_char_p), ("data", ctypes.c_char_p), ("size", _size), ("meta", ctypes.c_char_p)]


class _AvInfo(ctypes.Structure):
    _fields_ = [
        ("sizes", _unsigned * 4),
        ("aspect_ratio", ctypes.c_float),
        ("fps", ctypes.c_double),
        ("sample_rate", ctypes.c_double),
    ]


def packaged(distribution: str, path: str) -> Path | None:
    """A file of an installed package, found without importing it."""
    try:
        found = Path(str(metadata.distribution(distribution).locate_file(path)))
    except metadata.PackageNotFoundError:
        return None
    return found if found.exists() else None


def find_core(name: str) -> Path | None:
    """The library of "fceumm" or "gambatte" (from stable-retro), or "nestopia" (from Debian's libretro-nestopia)."""
    if name != "nestopia":
        return packaged("stable-retro", f"stable_retro/cores/{name}_libretro.so")
    return next(Path("/usr/lib").glob(f"*/libretro/{name}_libretro.so"), None)


class Libretro:
    """One console, with RAM zeroed at power-on. `ram` is a live view of it until `close`."""

    def __init__(self, core: Path, rom: Path) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._directory = self._folder.name.encode()
        # A library keeps its console in globals, so each console gets its own copy of the library.
        self._library = library = ctypes.CDLL(str(shutil.copy(core, self._folder.name)))
        self._buttons = 0
        self._pixel = np.uint16
        self._frame = (0, 0, 0, 0)
        self._sound: list[bytes] | None = None
        self._callbacks = {
            "environment": ctypes.CFUNCTYPE(ctypes.c_bool, _unsigned, _void)(self._environment),
            "video_refresh": ctypes.CFUNCTYPE(None, _void, _unsigned, _unsigned, _size)(self._video),
            "audio_sample": ctypes.CFUNCTYPE(None, ctypes.c_int16, ctypes.c_int16)(lambda left, right: None),
            "audio_sample_batch": ctypes.CFUNCTYPE(_size, _void, _size)(self._audio),
            "input_poll": ctypes.CFUNCTYPE(None)(lambda: None),
            "input_state": ctypes.CFUNCTYPE(ctypes.c_int16, *[_unsigned] * 4)(self._input),
        }
        for name, callback in self._callbacks.items():
            getattr(library, f"retro_set_{name}")(callback)
        library.retro_init()
        data = rom.read_bytes()
        self._game = _Game(bytes(shutil.copy(rom, Path(self._folder.name, f"game{rom.suffix}"))), data, len(data), None)
        if not library.retro_load_game(ctypes.byref(self._game)) & 0xFF:
            raise ValueError(f"{core.name} cannot load {rom}")
        for port in range(2):
            library.retro_set_controller_port_device(port, 1)
        library.retro_get_memory_data.restype = ctypes.POINTER(ctypes.c_uint8)
        self.ram = self.memory(SYSTEM_RAM)
        self.ram[:] = 0

    def memory(self, kind: int) -> np.ndarray:
        """A live view of SYSTEM_RAM or SAVE_RAM."""
        size = self._library.retro_get_memory_size(kind)
        return np.ctypeslib.as_array(self._library.retro_get_memory_data(kind), (size,)) if size else np.zeros(0)

    def step(self, buttons: int = 0) -> None:
        self._buttons = int(buttons)
        self._library.retro_run()

    def play(self, buttons: np.ndarray) -> np.ndarray:
        """Run a frame for each of `buttons`, and return RAM as each ended."""
        trace = np.empty((len(buttons), len(self.ram)), np.uint8)
        for frame, held in enumerate(buttons):
            self.step(held)
            trace[frame] = self.ram
        return trace

    def listen(self, buttons: np.ndarray) -> tuple[np.ndarray, float]:
        """Run a frame for each of `buttons`, and return the left channel of their sound, and its sample rate."""
        self._sound = []
        self.play(buttons)
        info = _AvInfo()
        self._library.retro_get_system_av_info(ctypes.byref(info))
        return np.frombuffer(b"".join(self._sound), np.int16)[::2], info.sample_rate

    def screen(self) -> np.ndarray:
        """The last frame, one number for each pixel."""
        address, width, height, pitch = self._frame
        rows = np.frombuffer(ctypes.string_at(address, height * pitch), self._pixel).reshape(height, -1)
        return rows[:, :width]

    def save(self) -> bytes:
        state = ctypes.create_string_buffer(self._library.retro_serialize_size())
        self._library.retro_serialize(state, _size(len(state)))
        return state.raw

    def load(self, state: bytes) -> None:
        self._library.retro_unserialize(state, _size(len(state)))

    def close(self) -> None:
        self._library.retro_unload_game()
        self._library.retro_deinit()
        self._folder.cleanup()

    def _environment(self, command: int, data: int) -> bool:
        if command in (GET_SYSTEM_DIRECTORY, GET_SAVE_DIRECTORY):
            ctypes.c_char_p.from_address(data).value = self._directory
        elif command == SET_PIXEL_FORMAT:
            self._pixel = np.uint32 if ctypes.c_int.from_address(data).value == XRGB8888 else np.uint16
        elif command == GET_CAN_DUPE:
            ctypes.c_bool.from_address(data).value = True
        elif command == GET_VARIABLE:
            variable = (ctypes.c_char_p * 2).from_address(data)
            variable[1] = OPTIONS.get(variable[0])
            return variable[1] is not None
        else:
            return False
        return True

    def _video(self, address: int | None, width: int, height: int, pitch: int) -> None:
        if address:
            self._frame = (address, width, height, pitch)

    def _audio(self, address: int, frames: int) -> int:
        if self._sound is not None:
            self._sound.append(ctypes.string_at(address, 4 * frames))
        return frames

    def _input(self, port: int, device: int, index: int, button: int) -> int:
        return self._buttons >> PAD_BITS[button] & 1 if port == 0 and button in PAD_BITS else 0
