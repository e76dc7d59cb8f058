"""A game file that is open for editing. Its text is saved as it was typed, comments included."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ramcade.errors import RamcadeError
from ramcade.files import read_text, write_bytes
from ramcade.games.game import Game, library, load_game
from ramcade.inspection.describe import list_games
from ramcade.studio.folders import Folders, enclosing_run
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.defaults import with_defaults
from ramcade.tasks.roms import inherit_rom

REVERT_ADVICE = "Copy any edits that you want to keep, and press Revert under Game file."


@dataclass
class GameDocument:
    folders: Folders
    path: Path
    text: str
    """As it was last read or saved."""
    original: TaskConfig | None = None
    """While `path` is a copy that has not been saved yet, the game that it copies."""

    @classmethod
    def read(cls, folders: Folders, path: Path) -> "GameDocument":
        return cls(folders, path, _read(path))

    @classmethod
    def for_config(cls, config: TaskConfig, folders: Folders) -> "GameDocument":
        """Return the user's current file of a game: its own if that is in the folders, or else its working copy."""
        own = Path(config.folder or "", Path(config.game).name)
        if config.folder and own.is_file() and folders.contains(own) and not enclosing_run(own):
            return cls.read(folders, own)
        original = config.model_copy(update={"source": None}) if config.game in library() else config
        game = original.load_game()
        path = _copy_of(folders, game)
        return cls.read(folders, path) if path.exists() else cls(folders, path, game.text, original)

    @property
    def name(self) -> str:
        """The game's name in a command: that of the library's game, until its copy is saved."""
        return self.original.game if self.original else str(self.path)

    def game(self) -> Game:
        return self.original.load_game() if self.original else self._parse(self.text)

    def has_rules_of(self, config: TaskConfig) -> bool:
        with suppress(RamcadeError):
            return self.game().standalone_text == config.source
        return False

    def config(self, played: TaskConfig | None) -> TaskConfig:
        """Return the game as the file has it, with the start, the reward and the ROM of what is being played."""
        if self.original:
            return _carried_over(self.original.model_dump(include={"game", "source", "folder"}), played)
        return self.config_with_text(self.text, played)

    def config_with_text(self, text: str, played: TaskConfig | None) -> TaskConfig:
        """Return what `config` will once `text` is saved. It may name no new file outside the folders."""
        game = self._parse(text)
        for name in _referenced_files(game):
            if not self._names_file(name):
                self.folders.require_inside(game.folder / Path(name).expanduser())
        return _carried_over({"game": str(self.path), "source": text, "folder": str(game.folder)}, played)

    def reload(self) -> bool:
        """Read the file again, if there is one, and return whether it had changed."""
        if not self.path.exists() or (text := _read(self.path)) == self.text:
            return False
        self.text = text
        self.original = None
        return True

    def save(self, text: str) -> None:
        """Write the file, unless another program has changed it."""
        if self.path.exists() and _read(self.path) != self.text:
            raise RamcadeError(f"Another program has changed {self.path.name}, so nothing was saved. {REVERT_ADVICE}")
        write_bytes(self.folders.require_inside(self.path), text.encode())
        self.text = text
        self.original = None

    def _names_file(self, name: str) -> bool:
        """Return whether the saved text refers to a file. One that cannot be parsed was not saved by the studio."""
        try:
            return name in _referenced_files(self.game())
        except RamcadeError:
            return name in self.text

    def _parse(self, text: str) -> Game:
        return Game.parse(text, self.path.name, self.path.parent)


def playable_library() -> list[str]:
    """Return the names of the library's games whose ROMs are at hand."""
    return [game["name"] for game in list_games() if game["rom_found"]]


def library_copy(folders: Folders, name: str) -> Path | None:
    """Return the working copy of a library game, if one has been saved."""
    if name not in library():
        return None
    path = _copy_of(folders, load_game(name))
    return path if path.exists() else None


def working_copy(folders: Folders, wanted: Path, marks: Iterable[str]) -> Path:
    """Return the first of `NAME.toml`, `NAME-2.toml` and so on that is unused, or that is for the same ROM.

    A file is taken to be for a ROM if it holds one of `marks`, such as its hash. That works on one with a mistake too.
    """

    def is_usable(path: Path) -> bool:
        with suppress(RamcadeError):
            if folders.contains(path) and any(mark.lower() in _read(path).lower() for mark in marks):
                return True
        return not os.path.lexists(path)

    return next(path for number in count(1) if is_usable(path := numbered(wanted, number)))


def numbered(path: Path, number: int) -> Path:
    return path.with_stem(f"{path.stem}-{number}") if number > 1 else path


def with_entry(text: str, table: str, name: str, value: Any) -> str:
    """Return a game file's text with an entry of a table set, such as a variable or a start."""
    try:
        document = tomlkit.parse(text)
        if table == "starts" and table not in document:  # `power-on` is implied only while no start is listed.
            document[table] = {"power-on": {}}
        document.setdefault(table, tomlkit.table())[name] = value
    except (TOMLKitError, TypeError) as error:
        raise RamcadeError(f"The game file cannot be added to: {error}. Correct it first.") from None
    return tomlkit.dumps(document)


def _copy_of(folders: Folders, game: Game) -> Path:
    stem = Path(game.name).stem.replace(":", "-")
    return working_copy(folders, folders.roots[0] / f"{stem}.toml", game.file.sha1)


def _carried_over(fields: dict[str, Any], played: TaskConfig | None) -> TaskConfig:
    """Return the config of a game, with the start and the reward of `played` if it still has them, and its ROM."""
    config = TaskConfig.parse(fields, "")
    if played is None:
        return config
    new, old, unlisted = config.load_game().file, played.load_game().file, played.unlisted_starts
    unchanged = [name for name in played.start if name in unlisted or new.starts.get(name) == old.starts[name]]
    config = config.replace(
        start=[name for name in played.start if name in new.starts or name in unlisted],
        reward=played.reward if played.reward in new.rewards else None,
        rom=played.rom,
        timing=played.timing,
        moments={name: each for name, each in played.moments.items() if name in unchanged},
        states={name: each for name, each in played.states.items() if name in unchanged},
    )
    return inherit_rom(with_defaults(config), played)


def _read(path: Path) -> str:
    return read_text(path, "game file")


def _referenced_files(game: Game) -> list[str]:
    """Return the ROM, label files, save states and recordings that a game file names."""
    names = [game.file.rom, *game.file.label_files]
    for start in game.file.starts.values():
        names += [start.state, start.recording]
    return [name for name in names if name]
