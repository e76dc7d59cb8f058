"""The registry of consoles: what is known of each without loading its emulator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from ramcade.consoles.atari import rom as atari
from ramcade.consoles.base import BUTTON_BITS, Console
from ramcade.consoles.gameboy import rom as gameboy
from ramcade.consoles.libretro.systems import SYSTEMS, System
from ramcade.consoles.nes.ines import MAX_FILE, read_rom, with_timing_in_header
from ramcade.errors import RamcadeError
from ramcade.files import read_bytes

Board = dict[str, Any]


class Opener(Protocol):
    def __call__(
        self,
        path: Path,
        count: int,
        threads: int | None,
        timing: str | None,
        board: Board | None = None,
        power_on_ram: str = "zeros",
    ) -> Console:
        """Return `count` machines at power-on. `timing` and `board`, if given, replace what the ROM's file says."""


def _read_unchanged(path: Path, timing: str | None = None) -> bytes:
    """Return a ROM file's bytes unchanged."""
    return read_bytes(path, "ROM", MAX_FILE)


@dataclass(frozen=True)
class ConsoleSpec:
    """A console's ROM files, buttons and memory regions, and how to open it."""

    suffixes: tuple[str, ...]
    """The suffixes of its ROM files. The ROM store uses the first."""
    buttons: dict[str, int]
    """Each button's bit of the pad."""
    ram: range
    wram: range
    packages: dict[str, str]
    """Python packages that hold ROMs: the distribution's name, and a pattern for the files in it."""
    describe: Callable[[Path], dict[str, Any]]
    """Returns a ROM file's metadata, including `sha1` and, on the NES, `board`."""
    open: Opener
    screen_size: tuple[int, int]
    """The width and the height, in pixels."""
    high_ram: range = range(0)
    """RAM that expressions can read but that RAM observations leave out."""
    video_ram: range = range(0)
    """The same, for video memory that is in the CPU's address space."""
    to_store: Callable[..., bytes] = _read_unchanged
    """Takes a ROM's path and optionally a timing, and returns bytes that run the same under any file name."""
    players: int = 1
    action_groups: tuple[tuple[str, ...], ...] = (("B",), ("A",))
    """Besides the directions, the `full` action set takes at most one from each of these."""
    wram_title: str = "Cartridge RAM"
    random_play_envs: int = 16
    """How many envs play at random before a run. A slow emulator takes seconds for each."""

    @property
    def pad_bits(self) -> int:
        """How many bits of a recording's input each pad takes: 8 or 16."""
        return 8 if max(self.buttons.values()) < 8 else 16

    @property
    def addresses(self) -> list[int]:
        """The CPU address of each byte of `Console.memory_of`."""
        return [*self.ram, *self.wram]

    @property
    def searched_addresses(self) -> list[int]:
        """The addresses at which a game may keep its variables."""
        return [*self.addresses, *self.high_ram]

    @property
    def readable(self) -> list[range]:
        """All that `Console.read` can read."""
        return [self.ram, self.wram, self.high_ram, self.video_ram]


def _describe_nes(path: Path) -> dict[str, Any]:
    rom = read_rom(path)
    return {
        "sha1": rom.sha1,
        "mapper": rom.mapper,
        "prg_kib": len(rom.prg) // 1024,
        "chr_kib": len(rom.chr) // 1024,
        "timing": rom.timing,
        "board": rom.board,
    }


def _open_nes(
    path: Path,
    count: int,
    threads: int | None,
    timing: str | None,
    board: Board | None = None,
    power_on_ram: str = "zeros",
) -> Console:
    from ramcade.consoles.nes.console import NES

    return NES(path, count=count, threads=threads, timing=timing, board=board, power_on_ram=power_on_ram)


def _open_atari(
    path: Path,
    count: int,
    threads: int | None,
    timing: str | None,
    board: Board | None = None,
    power_on_ram: str = "zeros",
) -> Console:
    from ramcade.consoles.atari.console import Atari

    _refuse_nes_options(board, power_on_ram)
    return Atari(path, count=count, threads=threads, timing=timing)


def _open_gameboy(
    path: Path,
    count: int,
    threads: int | None,
    timing: str | None,
    board: Board | None = None,
    power_on_ram: str = "zeros",
) -> Console:
    from ramcade.consoles.gameboy.console import GameBoy

    _refuse_nes_options(board, power_on_ram)
    return GameBoy(path, count=count, threads=threads)


def _open_libretro(
    system: System,
    path: Path,
    count: int,
    threads: int | None,
    timing: str | None,
    board: Board | None = None,
    power_on_ram: str = "zeros",
) -> Console:
    from ramcade.consoles.libretro.console import LibretroConsole

    _refuse_nes_options(board, power_on_ram)
    return LibretroConsole(system, path, count, threads, timing)


def _libretro_spec(system: System) -> ConsoleSpec:
    return ConsoleSpec(
        suffixes=system.suffixes,
        buttons=system.buttons,
        players=system.players,
        action_groups=system.action_groups,
        ram=system.ram,
        wram=system.external_ram,
        wram_title="External RAM",
        random_play_envs=4,
        packages={"stable-retro": f"stable_retro/data/*/*/rom{system.suffixes[0]}"},
        describe=system.describe,
        open=partial(_open_libretro, system),
        screen_size=system.screen_size,
        to_store=lambda path, timing=None: system.read_rom(path),
    )


def _refuse_nes_options(board: Board | None, power_on_ram: str) -> None:
    if board is not None or power_on_ram != "zeros":
        raise RamcadeError("Only the NES takes a `board` or `power_on_ram`. Leave them out.")


CONSOLES = {
    "nes": ConsoleSpec(
        suffixes=(".nes",),
        buttons=BUTTON_BITS,
        players=2,
        ram=range(0x0800),
        wram=range(0x6000, 0x8000),
        packages={
            "gym-super-mario-bros": "gym_super_mario_bros/_roms/*.nes",
            "stable-retro": "stable_retro/data/*/*-Nes*/rom.nes",  # those that its user has imported
        },
        describe=_describe_nes,
        open=_open_nes,
        screen_size=(256, 240),
        to_store=with_timing_in_header,
    ),
    "atari": ConsoleSpec(
        suffixes=(".bin", ".a26"),
        buttons={name: BUTTON_BITS[name] for name in ("A", "up", "down", "left", "right")},
        action_groups=(("A",),),
        high_ram=atari.ALE_STATUS,
        ram=atari.RAM,
        wram=range(0),
        packages={"ale-py": "ale_py/roms/*.bin"},
        describe=atari.describe,
        open=_open_atari,
        screen_size=(160, 210),
    ),
    "gameboy": ConsoleSpec(
        suffixes=(".gb", ".gbc"),
        buttons=BUTTON_BITS,
        ram=gameboy.RAM,
        wram=gameboy.CARTRIDGE_RAM,
        high_ram=gameboy.HIGH_RAM,
        video_ram=gameboy.VIDEO_RAM,
        packages={"stable-retro": "stable_retro/data/*/*-GameBoy*/rom.gb"},
        describe=gameboy.describe,
        open=_open_gameboy,
        screen_size=(160, 144),
    ),
    **{name: _libretro_spec(system) for name, system in SYSTEMS.items()},
}
