"""A parsed game file, how one is found by name or path, and the button sets that it names."""

import keyword
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path

from ramcade.config import Location
from ramcade.consoles.atari.rom import describe as describe_atari_rom
from ramcade.consoles.base import BUTTON_BITS
from ramcade.consoles.libretro.systems import is_markdown
from ramcade.consoles.specs import CONSOLES, ConsoleSpec
from ramcade.errors import RamcadeError, check_format, choose, missing_extra, unknown
from ramcade.files import PathLike, read_text
from ramcade.games import atari
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.labels import Labels, read_labels
from ramcade.games.retro import integration
from ramcade.games.schema import FORMAT, Endings, GameFile, Position, Start, Term
from ramcade.log import suggested

LIBRARY = Path(__file__).parent / "library"
DEFAULT_MAX_FRAMES = 108_000  # half an hour
NO_BUTTONS = ("none", "noop", "")


_parse_toml = lru_cache(maxsize=8)(tomllib.loads)
"""Starting a run reads its game's text some forty times. The result must not be changed."""


class GameFileError(RamcadeError):
    """An error whose message already gives its location in the game file."""


@dataclass(frozen=True)
class Game:
    """A game file's text and its validated contents."""

    name: str
    text: str
    folder: Path
    """The folder to which paths in the file are relative."""
    file: GameFile

    @classmethod
    def parse(cls, text: str, name: str = "game", folder: Path = LIBRARY) -> "Game":
        """Return the game in a file's text. This checks the schema and the buttons, but compiles no expression."""
        # A stable-retro game that was stored on another computer uses the integration that is installed on this one.
        if integration.is_retro(name) and (folder == LIBRARY or not folder.is_dir()):
            with suppress(RamcadeError):
                folder = integration.find(name)
        try:
            data = _parse_toml(text)
            check_format(name, data.get("format"), FORMAT)
            game = cls(name, text, folder, GameFile.parse(data, lambda location: _file_and_line(name, text, location)))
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

    @cached_property
    def labels(self) -> Labels:
        """Those of the label files, and of the [labels] table, which overrides them."""
        with self.at("label_files"):
            labels = read_labels(self.folder / Path(path).expanduser() for path in self.file.label_files)
        return labels | {name: {address} for name, address in self.file.labels.items()}

    @property
    def standalone_text(self) -> str:
        """The text, with the labels that it may use in its [labels] table, so that it needs no label file."""
        if not self.file.label_files:
            return self.text
        import tomlkit  # slow to import, and needed only here

        document = tomlkit.parse(self.text)
        document["label_files"] = []
        table = document.setdefault("labels", tomlkit.table())
        for name in sorted(self.labels.keys() & set(re.findall(r"\b[A-Za-z_]\w*", self.text))):
            if len(self.labels[name]) == 1 and not keyword.iskeyword(name):
                (table[name],) = self.labels[name]
        return tomlkit.dumps(document)

    @property
    def action_sets(self) -> dict[str, list[str]]:
        """The file's action sets, and `full`. The first is the default."""
        return self.file.actions | {"full": self.file.actions.get("full", every_action(self.spec))}

    @property
    def position(self) -> Position | None:
        """The [position] table, or else the variables called x, y and map, or else None."""
        if self.file.position is not None:
            return self.file.position
        named = {name: name for name in ("x", "y", "map") if name in self.file.variables}
        return Position.model_validate(named) if "x" in named and "y" in named else None

    def require_position(self, purpose: str) -> Position:
        """Return the position, or raise an error that says that `purpose` needs one."""
        if self.position is None:
            raise RamcadeError(
                f"{purpose} needs to know where the player is, and {self.name} does not say. Add a [position] table "
                "to its game file: see docs/game-files.md."
            )
        return self.position

    def pads(self, actions: list[str]) -> list[int]:
        """Return the pad's bits for each action."""
        return [parse_buttons(action, self.spec.buttons) for action in actions]

    def start(self, name: str) -> Start:
        """Return the start with this name."""
        return choose("start", name, self.file.starts)

    def terms(self, reward: str) -> dict[str, Term]:
        """Return the terms of the reward with this name."""
        return choose("reward", reward, self.file.rewards or {"default": {}})

    def endings(self, start: str) -> Endings:
        """Return the endings of [episode], with a start's overrides."""
        merged = {"max_frames": DEFAULT_MAX_FRAMES}
        for table in (self.file.episode, self.start(start)):
            merged |= table.model_dump(include=set(Endings.model_fields), exclude_none=True)
        return Endings.model_validate(merged)

    @contextmanager
    def at(self, *location: str | int) -> Iterator[None]:
        """Prefix any error that is raised inside with the file, line and path of the key at `location`."""
        try:
            yield
        except GameFileError:
            raise
        except RamcadeError as error:
            place = _file_and_line(self.name, self.text, location)
            raise GameFileError(f"{place}: {'.'.join(map(str, location))}: {error}") from None


def parse_buttons(text: str, available: dict[str, int] = BUTTON_BITS) -> int:
    """Return the pad's bits for a button set such as `right+B+A`, in any letter case."""
    bits = {name.lower(): bit for name, bit in available.items()}
    pad = 0
    for part in text.split("+"):
        name = part.strip()
        if name.lower() in bits:
            pad |= 1 << bits[name.lower()]
        elif name.lower() not in NO_BUTTONS:
            raise RamcadeError(unknown("button", name, [*available, "none"]) + " Join buttons with +.")
    return pad


def every_action(spec: ConsoleSpec) -> list[str]:
    """Return the `full` action set. It has no opposite directions, and neither Start nor Select."""
    options = [["", *group] for group in [("left", "right"), ("up", "down"), *spec.action_groups]]
    return ["+".join(filter(None, names)) or "none" for names in product(*options)]


def library() -> dict[str, Path]:
    """Return the game files that ship with ramcade, by name."""
    return {path.stem: path for path in sorted(LIBRARY.glob("*.toml"))}


def names_a_rom(name: PathLike) -> bool:
    """Return whether a name has the suffix of a ROM, or of a zip."""
    suffixes = {".zip", *(suffix for spec in CONSOLES.values() for suffix in spec.suffixes)}
    return Path(name).suffix.lower() in suffixes and not is_markdown(Path(name).expanduser())


def library_game(sha1: str) -> Game | None:
    """Return the library's game for the ROM with this hash, if there is one."""
    return next((game for game in map(load_game, library()) if sha1 in game.file.sha1), None)


def load_game(name: str) -> Game:
    """Return a game of the library, one of ale-py's or stable-retro's, or the game file at a path."""
    if integration.is_retro(name):
        from ramcade.games.retro.conversion import game_file_text  # It imports this module.

        folder = integration.find(name)
        return Game.parse(game_file_text(folder, folder), integration.PREFIX + folder.name, folder)
    if name.lower() in library():
        return Game.parse(read_text(library()[name.lower()], "game file"), name.lower())
    if name.lower() in atari.ale_games():
        return Game.parse(atari.game_file_text(name.lower()), name.lower())
    path = Path(name).expanduser()
    if names_a_rom(name):
        raise RamcadeError(f"{name} is a ROM, not a game. Name a game or a game file, and pass this one as --rom.")
    if (path / "data.json").is_file():
        raise RamcadeError(
            f"{name} is a stable-retro integration. First run {suggested('convert', name, 'GAME.toml')}."
        )
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise RamcadeError(_unknown_game_message(name, path))
    return Game.parse(read_text(path, "game file"), name, path.resolve().parent)


def games_by_hash() -> dict[str, list[str]]:
    """Return the names of the games for each ROM hash: the library's, then ale-py's and stable-retro's."""
    hashes = {name: load_game(name).file.sha1 for name in library()}
    hashes |= {name: [describe_atari_rom(rom)["sha1"]] for name, rom in atari.ale_games().items() if name not in hashes}
    with suppress(RamcadeError):
        installed = integration.integrations()
        hashes |= {integration.PREFIX + name: integration.hashes(folder) for name, folder in installed.items()}
    games: dict[str, list[str]] = {}
    for name, listed in hashes.items():
        for sha1 in listed:
            games.setdefault(sha1, []).append(name)
    return games


def _unknown_game_message(name: str, path: Path) -> str:
    if path.is_dir():
        files = sorted(path.glob("*.toml"))
        hint = f"Did you mean {files[0]}?" if files else "See `ramcade games`."
        return f"{path} is a folder, not a game or a game file. {hint}"
    if Path(f"{path}.toml").is_file():
        return f"Unknown game {name!r}. Did you mean the game file {name}.toml?"
    if name.lower().startswith(atari.PREFIX) and not atari.ale_games():
        return str(missing_extra("atari", name))
    from gymnasium import registry  # slow to import, and needed only here

    ids = {spec.name.lower(): spec.id for spec in registry.values() if spec.namespace is None}  # the latest version
    ours = [*atari.ale_games(), *library()]
    ids |= {game.removeprefix(atari.PREFIX): game for game in ours}  # in preference to ale-py's ids
    if similar := get_close_matches(name.lower(), [*ours, *BLOCK_GAMES, *ids], n=1, cutoff=0.8):
        return f"Unknown game {name!r}. Did you mean {ids.get(similar[0], similar[0])!r}? See also `ramcade games`."
    return unknown("game", name, [*library(), *BLOCK_GAMES]) + " A game file's path or a Gymnasium id also works."


def _file_and_line(name: str, text: str, location: Location) -> str:
    """Return the file's name and the line of a key's path, found by searching for each of its keys in turn."""
    offset = None
    for key in location:
        if isinstance(key, str):
            pattern = re.compile(rf"(?:^|[\[.{{,])[ \t]*[\"']?({re.escape(key)})[\"']?[ \t]*[=.\]]", re.MULTILINE)
            if found := pattern.search(text, offset or 0):
                offset = found.end(1)
    return name if offset is None else f"{name}, line {len(text[:offset].splitlines())}"
