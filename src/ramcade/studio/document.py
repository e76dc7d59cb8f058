"""A game file that is open for editing. Its text is saved as it was typed, comments included."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ramcade.errors import RamcadeError
from ramcade.files import first_unused, read_text, write_bytes
from ramcade.games.game import Game
from ramcade.studio.folders import Folders
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.defaults import with_defaults
from ramcade.tasks.roms import inherit_rom

RELOAD_ADVICE = "Copy any edits that you want to keep, and press Reload under Game file."


@dataclass
class GameDocument:
    folders: Folders
    path: Path
    saved_text: str | None
    """The file's text when it was last read or saved. None for a copy that has not been saved yet."""

    @classmethod
    def for_config(cls, config: TaskConfig, folders: Folders) -> "GameDocument":
        """Return the config's own game file if it is in the folders and unchanged, or else a new copy of it."""
        path = Path(config.game).absolute()
        is_editable = path.suffix.lower() == ".toml" and path.is_file() and folders.contains(path)
        if is_editable and _read(path) == config.source:
            return cls(folders, path, config.source)
        stem = path.stem.replace(":", "-")

        def copy_path(number: int) -> Path:
            return folders.roots[0] / (f"{stem}-{number}.toml" if number > 1 else f"{stem}.toml")

        return cls(folders, first_unused(copy_path), None)

    def config_with_text(self, text: str, config: TaskConfig) -> TaskConfig:
        """Return the config as it will be once `text` is saved. It keeps its start and reward if they still exist."""
        old_game = config.load_game()
        new_game = Game.parse(text, self.path.name, self.path.parent)
        for path in _referenced_paths(new_game) - _referenced_paths(old_game):
            self.folders.require_inside(path)
        old_starts, new_starts = old_game.file.starts, new_game.file.starts
        fields = {
            "game": str(self.path),
            "source": text,
            "folder": str(self.path.parent),
            "start": [name for name in config.start if name in new_starts or name not in old_starts],
            "reward": config.reward if config.reward in new_game.file.rewards else None,
            "rom": config.rom,
            "timing": config.timing,
            "moments": {
                name: recorded_start
                for name, recorded_start in config.moments.items()
                if new_starts.get(name) == old_starts.get(name)
            },
        }
        return inherit_rom(with_defaults(TaskConfig.parse(fields, "")), config)

    def config_from_disk(self, config: TaskConfig) -> TaskConfig:
        """Return the config with the text that the file has now, if there is a file."""
        if self.saved_text is None or not self.path.exists():
            return config
        return self.config_with_text(_read(self.path), config)

    def save(self, text: str) -> None:
        """Write the file, unless another program has changed it."""
        if self.path.exists() and _read(self.path) != self.saved_text:
            raise RamcadeError(f"Another program has changed {self.path.name}, so nothing was saved. {RELOAD_ADVICE}")
        write_bytes(self.folders.require_inside(self.path), text.encode())
        self.saved_text = text


def with_entry(text: str, table: str, name: str, value: Any) -> str:
    """Return a game file's text with one more entry in a table, such as a variable or a start."""
    try:
        document = tomlkit.parse(text)
        if name in document.get(table, {}):
            raise RamcadeError(f"The game file's [{table}] already has {name!r}. Use another name.")
        if table == "starts" and table not in document:  # `power-on` is implied only while no start is listed.
            document[table] = {"power-on": {}}
        document.setdefault(table, tomlkit.table())[name] = value
    except (TOMLKitError, TypeError) as error:
        raise RamcadeError(f"The game file cannot be added to: {error}. Correct it first.") from None
    return tomlkit.dumps(document)


def _read(path: Path) -> str:
    return read_text(path, "game file")


def _referenced_paths(game: Game) -> set[Path]:
    """Return the ROM, save states and recordings that a game file names."""
    names = [game.file.rom]
    for start in game.file.starts.values():
        names += [start.state, start.recording]
    return {game.folder / Path(name).expanduser() for name in names if name}
