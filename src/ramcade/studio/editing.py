"""A game file that is being edited. Its text is saved as it was typed, comments and all."""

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
from ramcade.tasks.roms import inherit_rom

RELOAD_ADVICE = "Copy any edits that you want to keep, and press Reload under Game file."


@dataclass
class Document:
    folders: Folders
    path: Path
    on_disk: str | None
    """Its text when it was last read or saved. A game from elsewhere is saved as a new copy."""

    @classmethod
    def of(cls, task: TaskConfig, folders: Folders) -> "Document":
        path = Path(task.game).absolute()
        if path.suffix.lower() == ".toml" and path.is_file() and folders.holds(path) and _read(path) == task.source:
            return cls(folders, path, task.source)
        stem = path.stem.replace(":", "-")
        return cls(folders, first_unused(lambda n: folders.roots[0] / f"{stem}{f'-{n}' * (n > 1)}.toml"), None)

    def task_with(self, text: str, task: TaskConfig) -> TaskConfig:
        """The task as it will be once `text` is saved."""
        old, game = task.load_game(), Game.parse(text, self.path.name, self.path.parent)
        for path in _paths(game) - _paths(old):
            self.folders.inside(path)
        start = [name for name in task.start if name in game.file.starts or name not in old.file.starts]
        reward = task.reward if task.reward in game.file.rewards else None
        kept = {
            name: value
            for name, value in task.moments.items()
            if game.file.starts.get(name) == old.file.starts.get(name)
        }
        place = {"game": str(self.path), "source": text, "folder": str(self.path.parent)}
        choices = {"start": start, "reward": reward, "rom": task.rom, "timing": task.timing, "moments": kept}
        return inherit_rom(TaskConfig.parse(place | choices, "").settled(), task)

    def reread(self, task: TaskConfig) -> TaskConfig:
        """Return the task with the text that its file has now, if it has a file."""
        if self.on_disk is None or not self.path.exists():
            return task
        return self.task_with(_read(self.path), task)

    def save(self, text: str) -> None:
        if self.path.exists() and _read(self.path) != self.on_disk:
            raise RamcadeError(f"Another program has changed {self.path.name}, so nothing was saved. {RELOAD_ADVICE}")
        write_bytes(self.folders.inside(self.path), text.encode())
        self.on_disk = text


def with_entry(text: str, table: str, name: str, value: Any) -> str:
    """A game file's text with one more variable or start."""
    try:
        document = tomlkit.parse(text)
        if name in document.get(table, {}):
            raise RamcadeError(f"The game file's [{table}] already has {name!r}. Use another name.")
        if table == "starts" and table not in document:  # which would no longer be there by default
            document[table] = {"power-on": {}}
        document.setdefault(table, tomlkit.table())[name] = value
    except (TOMLKitError, TypeError) as error:
        raise RamcadeError(f"The game file cannot be added to: {error}. Correct it first.") from None
    return tomlkit.dumps(document)


def _read(path: Path) -> str:
    return read_text(path, "game file")


def _paths(game: Game) -> set[Path]:
    named = [game.file.rom, *(path for start in game.file.starts.values() for path in (start.state, start.recording))]
    return {game.folder / Path(path).expanduser() for path in named if path}
