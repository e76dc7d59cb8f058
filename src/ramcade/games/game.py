"""Finding a game file by name or path, and reading it."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from ramcade.config import Location
from ramcade.consoles.specs import CONSOLES, ConsoleSpec
from ramcade.errors import RamcadeError, check_format, choose, unknown
from ramcade.files import read_text
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.buttons import every_action, parse_buttons
from ramcade.games.retro import catalogue, integration
from ramcade.games.schema import FORMAT, Endings, GameFile, Position, Start, Term
from ramcade.log import suggested

LIBRARY = Path(__file__).parent / "library"
DEFAULT_MAX_FRAMES = 108_000  # half an hour


class GameFileError(RamcadeError):
    """A mistake whose message already says where in the file it is."""


@dataclass(frozen=True)
class Game:
    name: str
    text: str
    folder: Path
    """Where paths in the file start from."""
    file: GameFile

    @classmethod
    def parse(cls, text: str, name: str = "game", folder: Path = LIBRARY) -> "Game":
        if catalogue.is_retro(name) and (folder == LIBRARY or not folder.is_dir()):  # stored on another computer
            with suppress(RamcadeError):
                folder = catalogue.find(name)
        try:
            data = tomllib.loads(text)
            check_format(name, data.get("format"), FORMAT)
            game = cls(name, text, folder, GameFile.parse(data, lambda location: _where(name, text, location)))
        except tomllib.TOMLDecodeError as error:
            raise RamcadeError(f"{name} is not valid TOML: {error}. Correct that line.") from None
        except (RecursionError, ValueError):
            raise RamcadeError(f"{name} holds a list nested too deeply, or a number too long, to read.") from None
        for action_set, actions in game.file.actions.items():
            with game.at("actions", action_set):
                game.pads(actions)
        return game

    @property
    def spec(self) -> ConsoleSpec:
        return CONSOLES[self.file.console]

    @property
    def action_sets(self) -> dict[str, list[str]]:
        """The first is the default."""
        return self.file.actions | {"full": self.file.actions.get("full", every_action(self.spec.buttons))}

    @property
    def position(self) -> Position | None:
        """The [position] table; or, failing that, the variables called x, y and map."""
        named = {name: name for name in ("x", "y", "map") if name in self.file.variables}
        return self.file.position or (Position.model_validate(named) if {"x", "y"} <= named.keys() else None)

    def require_position(self, purpose: str) -> Position:
        if self.position is None:
            raise RamcadeError(
                f"{purpose} needs to know where the player is, and {self.name} does not say. Add a [position] table "
                "to its game file: see docs/game-files.md."
            )
        return self.position

    def pads(self, actions: list[str]) -> list[int]:
        return [parse_buttons(action, self.spec.buttons) for action in actions]

    def start(self, name: str) -> Start:
        return choose("start", name, self.file.starts)

    def terms(self, reward: str) -> dict[str, Term]:
        return choose("reward", reward, self.file.rewards or {"default": {}})

    def endings(self, start: str) -> Endings:
        """The episode's endings, with those that the start overrides."""
        layers = (Endings(max_frames=DEFAULT_MAX_FRAMES), self.file.episode, self.start(start))
        merged = {k: v for layer in layers for k in Endings.model_fields if (v := getattr(layer, k)) is not None}
        return Endings(**merged)

    @contextmanager
    def at(self, *location: str | int) -> Iterator[None]:
        """Give an error the file and line of the key at `location`."""
        try:
            yield
        except GameFileError:
            raise
        except RamcadeError as error:
            place = _where(self.name, self.text, location)
            raise GameFileError(f"{place}: {'.'.join(map(str, location))}: {error}") from None


def library() -> dict[str, Path]:
    return {path.stem: path for path in sorted(LIBRARY.glob("*.toml"))}


def load_game(name: str) -> Game:
    """A game of the library, one of stable-retro's, or the game file at a path."""
    if catalogue.is_retro(name):
        from ramcade.games.retro.conversion import game_file  # which compiles, and so needs this module

        folder = catalogue.find(name)
        return Game.parse(game_file(folder, folder), catalogue.PREFIX + folder.name, folder)
    if name.lower() in library():
        return Game.parse(read_text(library()[name.lower()], "game file"), name.lower())
    path = Path(name).expanduser()
    if path.suffix.lower() in {".zip", *(suffix for kind in CONSOLES.values() for suffix in kind.suffixes)}:
        raise RamcadeError(f"{name} is a ROM, not a game. Name a game or a game file, and pass this one as --rom.")
    if (path / "data.json").is_file():
        raise RamcadeError(
            f"{name} is a stable-retro integration. First run {suggested('convert', name, 'GAME.toml')}."
        )
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise RamcadeError(_no_such_game(name, path))
    return Game.parse(read_text(path, "game file"), name, path.resolve().parent)


def games_by_hash() -> dict[str, list[str]]:
    """Return the games that fit each ROM: the library's, then stable-retro's if that is installed."""
    hashes = {name: load_game(name).file.sha1 for name in library()}
    with suppress(RamcadeError):
        hashes |= {catalogue.PREFIX + name: integration.hashes(at) for name, at in catalogue.integrations().items()}
    games: dict[str, list[str]] = {}
    for name, listed in hashes.items():
        for sha1 in listed:
            games.setdefault(sha1, []).append(name)
    return games


def _no_such_game(name: str, path: Path) -> str:
    if path.is_dir():
        inside = f" Did you mean {files[0]}?" if (files := sorted(path.glob("*.toml"))) else " See `ramcade games`."
        return f"{path} is a folder, not a game or a game file.{inside}"
    if Path(f"{path}.toml").is_file():
        return f"Unknown game {name!r}. Did you mean the game file {name}.toml?"
    from gymnasium import registry  # slow to import, and needed only here

    ids = {spec.name.lower(): spec.id for spec in registry.values() if spec.namespace is None}  # the latest wins
    ids |= {ours.removeprefix("atari-"): ours for ours in library()}  # ours before those that ale-py registers
    if alike := get_close_matches(name.lower(), [*library(), *BLOCK_GAMES, *ids], n=1, cutoff=0.8):
        return f"Unknown game {name!r}. Did you mean {ids.get(alike[0], alike[0])!r}? See also `ramcade games`."
    return unknown("game", name, [*library(), *BLOCK_GAMES]) + " A game file's path or a Gymnasium id also works."


def _where(name: str, text: str, location: Location) -> str:
    """The file, and the line on which the keys of `location` have all been seen, as far as they are in the text."""
    offset = None
    for key in location:
        if isinstance(key, str):
            pattern = re.compile(rf"(?:^|[\[.{{,])[ \t]*[\"']?({re.escape(key)})[\"']?[ \t]*[=.\]]", re.MULTILINE)
            if found := pattern.search(text, offset or 0):
                offset = found.end(1)
    return name if offset is None else f"{name}, line {len(text[:offset].splitlines())}"
