"""Finding a console task's ROM, and its identity: the hash, the timing and the cartridge board."""

import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ramcade.consoles.base import Console
from ramcade.consoles.nes.core.cartridge import PRG_RAM
from ramcade.consoles.nes.ines import read_rom
from ramcade.errors import RamcadeError, RamcadeWarning, missing_extra
from ramcade.games.game import Game
from ramcade.games.roms import added_mark, find_rom, look_up, packaged_roms, rom_beside, rom_not_found, sha1_of
from ramcade.tasks.config import DEFAULT_RAM, RomIdentity, TaskConfig


def open_console(config: TaskConfig, count: int = 1, threads: int | None = None) -> Console:
    """Return `count` machines at power-on, with the task's ROM, timing, board and power-on RAM."""
    path, identity = identify_rom(config)
    if identity.emulator == "pyboy":
        from ramcade.consoles.gameboy.pyboy.console import PyBoyConsole  # It needs the `gameboy` extra.

        return PyBoyConsole(path, count, threads)
    power_on_ram = config.power_on_ram or DEFAULT_RAM
    return config.load_game().spec.open(path, count, threads, identity.timing, identity.board, power_on_ram)


def identify_rom(config: TaskConfig) -> tuple[Path, RomIdentity]:
    """Return a console task's ROM, and the hash, timing and board to run it with.

    A task that has been played before keeps those that it had, unless the user gives a `timing` or another ROM.
    """
    game = config.load_game()
    known = config.rom_identity
    if known is None or config.rom not in (None, known.path):
        path = find_rom(game, config.rom, config.any_rom)
    else:
        path = _find_known_rom(config, game, known)
    header = game.spec.describe(path)
    if known is None or known.sha1 not in (None, header["sha1"]):
        known = RomIdentity()
    if known.legacy and game.file.console == "nes":
        header |= {"timing": read_rom(path).header_timing, "board": header["board"] | {"prg_ram": PRG_RAM}}
    timing = config.timing or known.timing or game.file.timing or header.get("timing")
    board = known.board or header.get("board")
    identity = RomIdentity(sha1=header["sha1"], timing=timing, board=board, path=config.rom or known.path)
    if game.file.console == "gameboy":
        was_stored = known.legacy or known.sha1 is not None
        identity = identity.replace(emulator=known.emulator or ("pyboy" if was_stored else "ramcade"))
    return path, identity


def locate_rom(config: TaskConfig) -> Path:
    """Return the file of a console task's ROM."""
    return identify_rom(config)[0]


def with_rom_identity(config: TaskConfig, wanted: RomIdentity) -> TaskConfig:
    """Return the config with the `wanted` ROM identity, if it has none yet and would run on that ROM."""
    if config.rom_identity is not None or config.kind != "console":
        return config
    game = config.load_game()
    found_sha1 = None
    with suppress(RamcadeError):
        found_sha1 = sha1_of(game, find_rom(game, config.rom, config.any_rom))
    is_revision = config.rom is None and wanted.sha1 in game.file.sha1
    is_same_rom = found_sha1 is not None and found_sha1 == wanted.sha1
    return config.replace(rom_identity=wanted) if is_revision or is_same_rom else config


def inherit_rom(config: TaskConfig, other: TaskConfig) -> TaskConfig:
    """Return `config` with the timing, board and power-on RAM of `other`, if it is for the same ROM."""
    if config.rom_identity is not None or not (config.kind == "console" and other.kind == "console"):
        return config
    identity = other.rom_identity or RomIdentity()
    with suppress(RamcadeError):
        identity = identify_rom(other)[1]
    if (timing := config.load_game().file.timing) not in (None, other.load_game().file.timing):
        identity = identity.replace(timing=timing)  # The user has changed the timing in the game file.
    if identity.emulator:  # A policy that was trained on PyBoy does not depend on it.
        identity = identity.replace(emulator="ramcade")
    config = with_rom_identity(config, identity)
    return config.replace(power_on_ram=config.power_on_ram or other.power_on_ram) if config.rom_identity else config


def _find_known_rom(config: TaskConfig, game: Game, known: RomIdentity) -> Path:
    """Return the ROM of a task that has been played before: from its old path, or else from the store by its hash."""
    if known.sha1:
        hashes = [known.sha1]
    elif config.any_rom:
        hashes = []  # The first release stored no hash, so nothing can be checked.
    else:
        hashes = game.file.sha1
    named = Path(known.path).expanduser() if known.path else None
    candidates = [named, rom_beside(game)] if hashes else [named or rom_beside(game)]
    for path in candidates:
        if path and (sha1 := sha1_of(game, path)) and (sha1 in hashes or not hashes):
            return path
    console = game.file.console
    if named is None and known.sha1 is None:
        # The first release took the first revision that was available, so those added since then come last.
        hashes = sorted(
            game.file.sha1, key=lambda sha1: added_mark(sha1).exists() and sha1 not in packaged_roms(console)
        )
    if (found := look_up(console, hashes, preferred=not known.legacy)) is None:
        if console == "atari" and named is None and find_spec("ale_py") is None:
            raise missing_extra("atari", game.name)
        raise rom_not_found(game, hashes, known.path)
    if named and len(hashes) > 1:
        warnings.warn(
            f"{named} is gone or has changed, and its hash was not stored. {found} is used, which may be another "
            f"revision of {game.name}. To choose, pass --rom PATH.",
            RamcadeWarning,
            stacklevel=1,
        )
    return found
