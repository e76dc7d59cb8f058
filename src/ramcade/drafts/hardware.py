"""What the experiments need to know of each console that can be drafted for.

Throughout this package, an `offset` is an index into `Hardware.addresses`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ramcade.consoles.specs import CONSOLES
from ramcade.types import Indices


@dataclass(frozen=True)
class Hardware:
    console: str
    scroll_wraps: tuple[int, int]
    """Along x and along y."""
    oam_order: tuple[int, int, int, int]
    """Which of a sprite's y, tile, attributes and x is in each of its bytes of OAM."""
    oam_origin: tuple[int, int, int, int]
    """What OAM adds to each of those four."""

    @property
    def regions(self) -> list[range]:
        """The console's RAM, and then the cartridge's."""
        spec = CONSOLES[self.console]
        return [region for region in (spec.ram, spec.high_ram, spec.wram) if region]

    @cached_property
    def addresses(self) -> Indices:
        return np.concatenate(self.regions)

    @property
    def console_ram_size(self) -> int:
        return sum(map(len, self.regions[:-1]))


HARDWARE = {
    "nes": Hardware("nes", scroll_wraps=(256, 240), oam_order=(0, 1, 2, 3), oam_origin=(0, 0, 0, 0)),
    "gameboy": Hardware("gameboy", scroll_wraps=(256, 256), oam_order=(0, 3, 1, 2), oam_origin=(17, 0, 0, 8)),
}
