"""A batch of NES consoles."""

import os
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.compiled import CompiledConsole, check_int
from ramcade.consoles.nes import fceumm, palette, power, savestate
from ramcade.consoles.nes.core import bus, cpu, render, vram
from ramcade.consoles.nes.core.cartridge import PRG_RAM
from ramcade.consoles.nes.core.scheduler import run_frames
from ramcade.consoles.nes.core.state import MACHINE_OFFSETS, PRG, Array
from ramcade.consoles.nes.ines import Rom, read_rom
from ramcade.consoles.nes.ram_init import initial_ram
from ramcade.consoles.nes.sound.synthesizer import Synthesizer
from ramcade.consoles.nes.translator.emitter import target
from ramcade.consoles.translator.background import Translator
from ramcade.errors import RamcadeError, choose
from ramcade.files import PathLike
from ramcade.jit import prepare
from ramcade.types import Bytes, Indices, Samples

FRAME_RATES = {"ntsc": 60.0988, "pal": 50.0070}

_BLACK = 0x0F
_RAM_SIZE = 0x800


class NES(CompiledConsole):
    """A batch of NES consoles that run one ROM, from power-on.

    Args:
        rom: A .nes file, or a zip that holds one.
        count: The number of machines.
        threads: The number of threads to run them on. The default is one for each core.
        timing: "ntsc" or "pal". The default is what the ROM's file says.
        skip_idle: Whether to skip idle loops. It changes only the speed.
        board: The cartridge's board, as the attribute `board` gives it. The default is what the ROM's header says.
        power_on_ram: The initial contents of console RAM: "zeros", "ff", "fceux" or "random:SEED".
        translate: Whether to translate the game's code to the host's. It changes only the speed.
    """

    name = "nes"
    has_sound = True
    ram_offset = MACHINE_OFFSETS["ram"]
    wram_offset = MACHINE_OFFSETS["wram"]
    memory_map: ClassVar = {
        **{range(mirror, mirror + _RAM_SIZE): MACHINE_OFFSETS["ram"] for mirror in range(0, bus.PPU, _RAM_SIZE)},
        range(bus.WRAM, PRG): wram_offset,
    }
    address_advice = "Use 0x0-0x7ff for the console's, 0x6000-0x7fff for the cartridge's."

    def __init__(
        self,
        rom: PathLike | Rom,
        count: int = 1,
        threads: int | None = None,
        timing: str | None = None,
        skip_idle: bool = True,
        board: dict[str, Any] | None = None,
        power_on_ram: str = "zeros",
        translate: bool = True,
    ) -> None:
        if not isinstance(rom, Rom | str | os.PathLike):
            raise RamcadeError(f"rom must be the path of a .nes or .zip file, not {type(rom).__name__}.")
        super().__init__(count, threads)
        self.rom = rom if isinstance(rom, Rom) else read_rom(rom)
        if board is not None:
            self.rom = self.rom.with_board(board)
        self.board = self.rom.board
        self.power_on_ram = power_on_ram
        # "nes-1" gave every board 8 KiB of cartridge RAM. A board with 8 KiB runs as it did, so keeps that name.
        self.core = "nes-1" if self.rom.prg_ram == PRG_RAM else "nes-2"
        self.sha1 = self.rom.sha1
        self.timing = self.rom.timing if timing is None else timing
        self.frame_rate = choose("timing", self.timing, FRAME_RATES)
        carts, self.translator = _shared_cartridge(self.rom, self.timing == "pal", bool(skip_idle), bool(translate))
        self._allocate(power.power_on(self.rom, carts[0]), power.machine_size(self.rom), carts)
        self._ram: Bytes = self._machines["ram"]
        self._ram[:] = np.frombuffer(initial_ram(power_on_ram), np.uint8)
        self._wram: Bytes = self._machines["wram"]

    @property
    def ram(self) -> Bytes:
        return self._ram

    @property
    def wram(self) -> Bytes:
        return self._wram

    def _prepare(self, arguments: tuple[Any, ...]) -> Any:
        power.prepare_core(arguments)
        return run_frames

    def reset(self, index: int | None = None) -> None:
        """Press the reset button of one machine, or of all. RAM is kept."""
        indices = range(self.count) if index is None else [self._check_index(index)]
        for i in indices:
            power.press_reset(self._machines[i], self._carts[0])

    def write(self, index: int, address: int, value: int) -> None:
        (offset,) = self.offsets([address])
        index = self._check_index(index)
        value = check_int("value", value, 0, 0xFF)
        if address < bus.WRAM:
            self.machine_bytes[index, offset] = value
        elif self.rom.prg_ram:
            bus.write_wram(self._machines[index], self._carts[0], int(address), value)
        else:
            raise RamcadeError(f"Cannot write to {address:#x}: {self.rom.name} has no cartridge RAM.")

    def screen(self, index: int = 0) -> Bytes:
        return palette.COLOURS.take(self.colour_indices(index), axis=0)

    def colour_indices(self, index: int = 0) -> NDArray[np.uint16]:
        """Return the last frame before the palette, shape (240, 256): the PPU's colour + 64 * the emphasis bits."""
        picture = np.full((render.HEIGHT, render.WIDTH), _BLACK, np.uint16)
        arguments = (self._copy(index), self._carts, picture)
        prepare(render.draw, arguments, "the NES renderer (a few seconds)")
        render.draw(*arguments)
        return picture

    def sound(self, pads: Bytes, index: int = 0) -> Samples:
        pads = np.asarray(pads)
        if pads.dtype != np.uint8 or pads.shape[1:] != (2,):
            raise RamcadeError(f"pads must be uint8 of shape (frames, 2), not {pads.dtype} {pads.shape}.")
        with self._lock:
            return self._synthesizer.play(self._copy(index), pads)

    @cached_property
    def _synthesizer(self) -> Synthesizer:
        return Synthesizer(self.rom, self.timing == "pal")

    def video(self) -> tuple[Bytes, Bytes, Indices]:
        """Return each machine's sprites, nametables and scroll.

        Sprites have shape (count, 64, 4): y, tile, attributes and x. Nametables have shape (count, 4096). The scroll,
        shape (count,), is the one that the game last set, as x + 256 * y.
        """
        machines = self._machines
        address = machines["temp_address"]
        scroll_x = ((address & 31) << 3) | machines["fine_x"]
        scroll_y = (((address >> 5) & 31) << 3) | ((address >> 12) & 7)
        return machines["oam"].reshape(-1, 64, 4), machines["nametables"], scroll_x + 256 * scroll_y

    def displayed_nametables(self) -> Indices:
        """Return, for each machine, which KiB of its nametables holds the top left corner of the screen."""
        selected = (self._machines["temp_address"] >> 10) & 3
        pages: Indices = vram.NAMETABLE_PAGES[self._machines["mirroring"], selected].astype(np.int64)
        return pages

    def likely_stack(self) -> range:
        """Return the addresses that the stack is likely to use."""
        return range(cpu.STACK + 0xC0, cpu.STACK + 0x100)

    def sprite_table(self) -> Bytes:
        return self.video()[0]

    def save(self, index: int = 0) -> bytes:
        return savestate.save(self._copy(index), self._carts[0], self.sha1)

    def load(self, state: bytes, index: int = 0, check_revision: bool = True) -> None:
        """Overwrite one machine with a state from `save`, or from FCEUX or FCEUmm.

        FCEUX and FCEUmm do not name the ROM in a state, so it is inferred, unless `check_revision` is false.
        """
        index = self._check_index(index)
        if not isinstance(state, bytes | bytearray | memoryview):
            raise RamcadeError(f"This is not an NES save state. Pass the bytes of one, not {type(state).__name__}.")
        if state[: len(savestate.MAGIC)] == savestate.MAGIC:
            machine = savestate.load(state, self._carts[0], self.sha1)
        else:
            machine = fceumm.load(state, self.rom, self._carts[0])
            if check_revision:
                fceumm.check_revision(machine, self._carts, self.rom)
        self._raw[index] = self._to_snapshot(machine)


@lru_cache(maxsize=4)
def _shared_cartridge(rom: Rom, pal: bool, skip_idle: bool, translate: bool) -> tuple[Array, Translator | None]:
    """Return an array of one `Cart`, and its translator. All consoles with one ROM share them."""
    carts = power.load_cartridge(rom, pal, skip_idle)
    return carts, Translator(carts, target(carts[0], rom)) if translate else None
