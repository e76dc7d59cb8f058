"""A batch of Game Boys."""

import os
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from ramcade.consoles.compiled import CompiledConsole, check_int
from ramcade.consoles.gameboy import gambatte, power, savestate
from ramcade.consoles.gameboy.core import lcd, render, state
from ramcade.consoles.gameboy.core.scheduler import run_frames
from ramcade.consoles.gameboy.core.state import MACHINE_OFFSETS, Array
from ramcade.consoles.gameboy.rom import CARTRIDGE_RAM, FRAME_RATE, HIGH_RAM, RAM, VIDEO_RAM, Rom, read_rom
from ramcade.consoles.gameboy.translator.emitter import target
from ramcade.consoles.gameboy.video import HIDDEN_Y
from ramcade.consoles.savestate import unpack
from ramcade.consoles.translator.background import Translator
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.jit import prepare
from ramcade.types import Bytes, Indices

MIN_PYBOY_STATE = 64 * 1024
"""Each holds the picture, and so is larger than this."""

_MEMORY = MACHINE_OFFSETS["memory"]


class GameBoy(CompiledConsole):
    """A batch of Game Boys that run one ROM, from power-on. For a ROM that can use colour, they are Game Boy Colors.

    Args:
        rom: A .gb or .gbc file.
        count: The number of machines.
        threads: The number of threads to run them on. The default is one for each core.
        skip_idle: Whether translated code skips idle loops. It changes only the speed.
        translate: Whether to translate the game's code to the host's. It changes only the speed.
    """

    name = "gameboy"
    core = "gameboy-1"
    timing = "ntsc"
    frame_rate = FRAME_RATE
    ram_offset = _MEMORY + state.WORK_RAM
    wram_offset = _MEMORY + state.CARTRIDGE_RAM
    memory_map: ClassVar = {
        VIDEO_RAM: _MEMORY + state.VRAM,
        CARTRIDGE_RAM: wram_offset,
        RAM: ram_offset,
        HIGH_RAM: _MEMORY + state.HIGH_RAM,
    }
    address_advice = "The Game Boy's is at 0x8000-0xdfff, and at 0xff80-0xfffe."

    def __init__(
        self,
        rom: PathLike | Rom,
        count: int = 1,
        threads: int | None = None,
        skip_idle: bool = True,
        translate: bool = True,
    ) -> None:
        if not isinstance(rom, Rom | str | os.PathLike):
            raise RamcadeError(f"rom must be the path of a .gb or .gbc file, not {type(rom).__name__}.")
        super().__init__(count, threads)
        self.rom = rom if isinstance(rom, Rom) else read_rom(rom)
        self.sha1 = self.rom.sha1
        carts, self.translator = _shared_cartridge(self.rom, bool(skip_idle), bool(translate))
        self._allocate(power.power_on(carts[0]), _MEMORY + power.memory_size(carts[0]), carts)
        self._memory = self.machine_bytes[:, _MEMORY:]

    @property
    def ram(self) -> Bytes:
        """Work RAM, C000-DFFF, shape (count, 8192). On the Color, that is banks 0 and 1."""
        return self._memory[:, state.WORK_RAM : state.WORK_RAM + len(RAM)]

    @property
    def wram(self) -> Bytes:
        """The first bank of cartridge RAM, A000-BFFF, shape (count, 8192)."""
        return self._memory[:, state.CARTRIDGE_RAM : state.CARTRIDGE_RAM + len(CARTRIDGE_RAM)]

    def _prepare(self, arguments: tuple[Any, ...]) -> Any:
        prepare(run_frames, arguments, "the Game Boy core (about 15 seconds)")
        return run_frames

    def reset(self, index: int | None = None) -> None:
        """Switch one machine off and on again, or all of them. Cartridge RAM is kept."""
        cartridge_ram = slice(state.CARTRIDGE_RAM, int(self._carts["colour_banks"][0]))
        for i in range(self.count) if index is None else [self._check_index(index)]:
            machine = power.power_on(self._carts[0])
            machine["memory"][0, cartridge_ram] = self._memory[i, cartridge_ram]
            self._raw[i] = self._to_snapshot(machine)

    def write(self, index: int, address: int, value: int) -> None:
        (offset,) = self.offsets([address])
        self.machine_bytes[self._check_index(index), offset] = check_int("value", value, 0, 0xFF)

    def screen(self, index: int = 0) -> Bytes:
        picture = np.full((lcd.HEIGHT, lcd.WIDTH, 3), 0xFF, np.uint8)
        if not self._machines["first_frame"][self._check_index(index)]:  # Otherwise the LCD is blank.
            arguments = (self._copy(index), int(self.rom.colour), picture)
            prepare(render.draw, arguments, "the Game Boy renderer (a few seconds)")
            render.draw(*arguments)
        return picture

    def video(self) -> tuple[Bytes, Bytes, Indices]:
        """Return each machine's sprites, tile maps and scroll, laid out as `NES.video` has them.

        Sprites have shape (count, 40, 4): y, tile, attributes and x. They count from the screen's corner. As on the
        NES, y is one less than the top line, and it is 255 for a sprite that is off the screen.

        The two tile maps have shape (count, 2048). The scroll is SCX + 256 * SCY.
        """
        oam = self._memory[:, state.OAM : state.OAM + state.OAM_SIZE]
        y, x, tile, attributes = (oam[:, field::4] for field in range(4))
        is_shown = (y > 0) & (y < lcd.HEIGHT + 16) & (x > 0) & (x < lcd.WIDTH + 8)
        top = np.where(is_shown, np.maximum(y, 17) - 17, HIDDEN_Y).astype(np.uint8)
        sprites = np.stack([top, tile, attributes, np.maximum(x, 8) - 8], axis=2)
        tile_maps = self._memory[:, render.TILE_MAPS : render.TILE_MAPS + 2 * render.MAP_SIZE]
        return sprites, tile_maps, self._memory[:, lcd.SCX] + 256 * self._memory[:, lcd.SCY].astype(np.int64)

    def displayed_nametables(self) -> Indices:
        """Return which of its two tile maps is each machine's background."""
        selected: Indices = (self._memory[:, lcd.LCDC] & lcd.BACKGROUND_MAP != 0).astype(np.int64)
        return selected

    def likely_stack(self) -> range:
        """Return the addresses that the first machine's stack is likely to use: from below SP to its page's end."""
        sp = int(self._machines["sp"][0])
        return range(sp - (16 if sp in HIGH_RAM else 64), (sp | 0xFF) + 1)

    def sprite_table(self) -> Bytes:
        return self.video()[0]

    def save(self, index: int = 0) -> bytes:
        return savestate.save(self._copy(index), self._carts[0], self.sha1)

    def load(self, state: bytes, index: int = 0) -> None:
        """Overwrite one machine with a state from `save`, from Gambatte or from PyBoy. Theirs do not name the ROM."""
        index = self._check_index(index)
        if not isinstance(state, bytes | bytearray | memoryview):
            raise RamcadeError(f"This is not a Game Boy save state. Pass the bytes of one, not {type(state).__name__}.")
        self._raw[index] = self._to_snapshot(self._machine_in(bytes(state)))

    def _machine_in(self, state: bytes) -> Array:
        cart = self._carts[0]
        if state.startswith(savestate.MAGIC):
            with unpack(state, savestate.MAGIC, savestate.FORMAT, self.sha1) as arrays:
                if arrays["format"] == savestate.FORMAT:
                    return savestate.to_machine(arrays, cart)
        elif gambatte.is_state(state):
            return gambatte.load(state, cart)
        elif state.startswith(b"ramcade "):
            raise RamcadeError("This save state is of another console than the Game Boy.")
        elif len(state) < MIN_PYBOY_STATE:
            raise RamcadeError("This is no save state of ramcade's, Gambatte's or PyBoy's, or it is cut short.")
        from ramcade.consoles.gameboy.pyboy import conversion  # It needs the `gameboy` extra.

        return conversion.load(state, self.rom, cart)


@lru_cache(maxsize=4)
def _shared_cartridge(rom: Rom, skip_idle: bool, translate: bool) -> tuple[Array, Translator | None]:
    """Return an array of one `Cart`, and its translator. All consoles with one ROM share them."""
    carts = power.load_cartridge(rom, skip_idle)
    return carts, Translator(carts, target(carts[0], rom)) if translate else None
