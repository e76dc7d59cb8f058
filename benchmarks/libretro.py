"""Other emulators, FCEUmm, Nestopia and Gambatte, to compare ours with."""

from importlib import metadata
from pathlib import Path

import numpy as np

from ramcade.consoles.libretro.core import SYSTEM_RAM, Core

PAD_BITS = {8: 0, 0: 1, 2: 2, 3: 3, 4: 4, 5: 5, 6: 6, 7: 7}  # libretro's button numbers, and ours
JOYPADS = [sum((pad >> bit & 1) << button for button, bit in PAD_BITS.items()) for pad in range(256)]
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


class Libretro(Core):
    """One console, with RAM zeroed at power-on. `ram` is a live view of it until `close`."""

    def __init__(self, core: Path, rom: Path) -> None:
        super().__init__(core, rom.read_bytes(), rom.suffix, OPTIONS)
        for port in range(2):
            self.library.retro_set_controller_port_device(port, 1)
        self.ram = self.memory(SYSTEM_RAM)
        self.ram[:] = 0

    def step(self, buttons: int = 0) -> None:
        self.joypads[0] = JOYPADS[buttons]
        self.run_frame()

    def play(self, buttons: np.ndarray) -> np.ndarray:
        """Run a frame for each of `buttons`, and return RAM as each ended."""
        trace = np.empty((len(buttons), len(self.ram)), np.uint8)
        for frame, held in enumerate(buttons):
            self.step(held)
            trace[frame] = self.ram
        return trace

    def listen(self, buttons: np.ndarray) -> tuple[np.ndarray, float]:
        """Run a frame for each of `buttons`, and return the left channel of their sound, and its sample rate."""
        self.samples = []
        self.play(buttons)
        return np.concatenate(self.samples), self.rates[1]
