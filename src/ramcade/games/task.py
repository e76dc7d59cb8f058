"""A task: a game, and each choice about how it is played. Runs, policies and recordings all store one."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, model_validator

from ramcade.blocks.catalogue import MAX_TICKS
from ramcade.consoles.nes.ram_init import fceux_ram_init
from ramcade.errors import RamcadeError, choose, unknown
from ramcade.games import blocks
from ramcade.games.arguments import decode_arguments, encode_arguments
from ramcade.games.game import LIBRARY, Game, library, load_game
from ramcade.games.schema import MAX_FRAME_SKIP, Endings, Start
from ramcade.models import Model

OBSERVATIONS = (
    *("ram", "wram", "full", "active", "named", "features", "bits", "place", "sprites"),
    *("pixels", "screens", "thumbnails", "visited", "actions", "rewards"),
)
EVALUATION_NOISE = {"idle": 30, "sticky": 0.25}
"""Keeps one memorised input sequence from passing for skill."""
BOOT = "boot"
"""A start that every game has: the console as it is switched on, before its first frame."""
MOMENT = re.compile(r"(?!.*\.state$)(?P<path>.+\.(?:rec|fm2))(@(?P<frame>[^/\\,]*))?", re.IGNORECASE)
"""A start that is a moment of a recording or a movie."""
STATE_SUFFIX = ".state"
"""Ends a start that is a save state's file."""
DEFAULT_RAM = "zeros"

Timing = Literal["ntsc", "pal"]

_IN_BLOCKS = ("obs", "actions", "frame_skip", "patience", "max_frames")
_MOST_COMMAS = 16
_GYMNASIUM_ID = re.compile(r"(?!retro:)([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+")


def _names(separators: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        return [name.strip() for name in re.split(f"[{separators}]", value)] if isinstance(value, str) else value

    return BeforeValidator(split)


Text = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]


def _is_file(start: str) -> bool:
    """Return whether a start names a file that exists."""
    moment = MOMENT.fullmatch(start)
    return os.path.isfile(os.path.expanduser(moment["path"] if moment else start))  # noqa: PTH111, PTH113 (never raise)


def _start_names(value: Any) -> Any:
    """Split text at its commas, except at those in the name of a file that exists. A Path is one start."""
    if isinstance(value, os.PathLike):
        return [value]
    if not isinstance(value, str):
        return value
    names, pieces = [], value.split(",")
    while pieces:
        longest = min(len(pieces), _MOST_COMMAS + 1)
        taken = next((count for count in range(longest, 1, -1) if _is_file(",".join(pieces[:count]).strip())), 1)
        names.append(",".join(pieces[:taken]).strip())
        del pieces[:taken]
    return names


def _read_stored(data: Any) -> Any:
    """Prepare a task's JSON for validation: decode its env's arguments, and mark a task of the first release."""
    if not isinstance(data, dict):
        return data
    if "rom_identity" in data:
        return data | {"env": decode_arguments(data["env"])} if isinstance(data.get("env"), dict) else data
    if data.get("reward") is not None:  # Only a settled console task has one.
        return data | {"rom_identity": {"legacy": True, "path": data.get("rom")}}
    return data


def env_gathered(choices: dict[str, Any]) -> dict[str, Any]:
    """With each `env.NAME` moved into `env`."""
    dotted = {key.removeprefix("env."): value for key, value in choices.items() if key.startswith("env.")}
    others = {key: value for key, value in choices.items() if not key.startswith("env.")}
    if not dotted or not isinstance(arguments := others.get("env") or {}, dict):  # a Task refuses such an `env`
        return others
    return others | {"env": arguments | dotted}


class RomIdentity(Model):
    """The ROM that a task was first played on, and how. It outlives changes to the ROM's file and to the store."""

    sha1: str | None = Field(None, pattern="^[0-9a-f]{40}$")
    timing: Timing | None = None
    board: dict[str, Any] | None = None
    """What an NES header says of the cartridge, such as its mapper."""
    path: str | None = None
    """The task's `rom` at the time. If that has changed since, the user has named another file."""
    legacy: bool = False
    """The first release stored the task. What is missing above is as that release had it: from the ROM's header alone,
    and with 8 KiB of cartridge RAM."""


class Moment(Model):
    """A recording up to one of its frames: all that it takes to get there again without its file."""

    task: Annotated["Task", BeforeValidator(_read_stored)]
    inputs: list[tuple[Annotated[int, Field(ge=0, lt=2**16)], Annotated[int, Field(ge=0, lt=2**31)]]]
    sha1: str
    timing: str
    checksum: tuple[int, int] | None = None
    """The last of the recording's that falls within the inputs."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if len(self.task.start) != 1:
            raise ValueError("A moment's task has one start.")
        return self

    @property
    def rom_identity(self) -> RomIdentity:
        return (self.task.rom_identity or RomIdentity()).but(sha1=self.sha1, timing=self.timing)


class Task(Model):
    game: Text
    """A library name, a game file, or a Gymnasium id."""
    start: Annotated[list[Text], BeforeValidator(_start_names)] = Field([])
    """Where episodes begin: one start, several, or `all`."""
    obs: Annotated[list[str], _names(",+")] = Field([])
    """What the agent sees. Several kinds make a dictionary."""
    actions: Annotated[list[str], _names(",")] = Field([], max_length=256)
    """The name of an action set, or a list of button sets."""
    reward: str | None = None
    frame_skip: int | None = Field(None, ge=1, le=MAX_FRAME_SKIP)
    stack: int = Field(1, ge=1, le=64)
    """How many of the latest observations the agent sees."""
    rom: Text | None = None
    any_rom: bool = False
    """Accept a ROM that the game file does not list."""
    timing: Timing | None = None
    """The console's timing, in place of the game file's or the ROM's."""
    power_on_ram: str | None = None
    """What an NES's RAM holds at power-on: `zeros` (the default), `fceux`, `ff` or `random:SEED`."""
    idle: int = Field(0, ge=0, le=600)
    """Each episode begins with up to this many frames of no input."""
    sticky: float = Field(0, ge=0, le=1)
    """The chance that a frame keeps the buttons of the one before."""
    patience: int | None = Field(None, ge=1)
    """Cut an episode after this many frames with no positive reward."""
    max_frames: int | None = Field(None, ge=1, le=2**40)
    """Cut an episode after this many frames, whatever limit the game file has."""
    active: list[int] | None = None
    """The addresses of the `active` observation. Random play finds them if they are not given."""
    env: dict[str, Any] = Field({})
    """Arguments for a Gymnasium env."""
    source: str | None = None
    """The text of the game file, so that what is stored outlives changes to it."""
    folder: str | None = None
    """Where paths in the game file start from; the library, if there is none."""
    states: dict[str, str] = Field({})
    """Copies of starts' save states, to use in place of those that the game file names: each is a path, or the
    SHA-256 of one in the store."""
    moments: dict[str, Moment] = Field({}, repr=False)
    """For the starts that come from recordings."""
    rom_identity: RomIdentity | None = Field(None, repr=False)

    @field_serializer("env", when_used="json")
    def _encode_env(self, env: dict[str, Any]) -> dict[str, Any]:
        return encode_arguments(env)

    @property
    def in_blocks(self) -> bool:
        return self.source is None and self.game.lower() in blocks.BLOCK_GAMES

    @property
    def in_gymnasium(self) -> bool:
        return self.source is None and bool(_GYMNASIUM_ID.fullmatch(self.game)) and self.game not in library()

    @property
    def on_console(self) -> bool:
        return not (self.in_blocks or self.in_gymnasium)

    @property
    def nature(self) -> str:
        """For messages."""
        kind = "a console game" if self.on_console else "in the block world" if self.in_blocks else "a Gymnasium env"
        return f"{self.game} is {kind}"

    @property
    def has_success(self) -> bool:
        """Whether the game file of a settled console task says what winning is."""
        return self.load_game().endings(self.start[0]).success is not None

    @property
    def unlisted_starts(self) -> list[str]:
        """Those that the game file does not list, such as the paths of save states."""
        listed = self.but(start=[]).load_game().file.starts
        return [name for name in dict.fromkeys([*self.start, *self.states, *self.moments]) if name not in listed]

    def load_game(self) -> Game:
        """The game, which also knows those of this task's starts that its file does not list."""
        folder = Path(self.folder or LIBRARY)
        game = load_game(self.game) if self.source is None else Game.parse(self.source, self.game, folder)
        unlisted = [name for name in self.start if name not in game.file.starts]
        added = {name: self._ending_as(name, game) for name in unlisted if name == BOOT or MOMENT.fullmatch(name)}
        for name in unlisted:
            if name not in added and (name.lower().endswith(STATE_SUFFIX) or name in self.states or _is_file(name)):
                added[name] = Start(state=os.path.abspath(os.path.expanduser(name)))  # noqa: PTH100, PTH111
        return replace(game, file=game.file.model_copy(update={"starts": game.file.starts | added}))

    def _ending_as(self, name: str, game: Game) -> Start:
        """A bare start that ends as `name` does: a moment as its recording did, and `boot` as `power-on`."""
        if name not in game.file.starts and (moment := self.moments.get(name)):
            return moment.task._ending_as(moment.task.start[0], game)
        model = game.file.starts.get("power-on" if name == BOOT else name, Start())
        return Start(**model.model_dump(include=set(Endings.model_fields), exclude_none=True))

    def settled(self) -> Self:
        """The task with each name checked and each default filled in."""
        if self.env and not self.in_gymnasium:
            raise RamcadeError(f"env.{next(iter(self.env))} is for Gymnasium envs, and {self.game} is not one.")
        if not self.on_console:
            for name in type(self).model_fields.keys() - {"game", "stack", "env", *_IN_BLOCKS * self.in_blocks}:
                if getattr(self, name):
                    raise RamcadeError(f"{self.nature}, and {name!r} is for console games. Remove it.")
            return self._settled_in_blocks() if self.in_blocks else self
        game = self.load_game()
        for kind in self.obs:
            if kind not in OBSERVATIONS:
                raise RamcadeError(unknown("observation", kind, OBSERVATIONS))
        rewards = game.file.rewards or {"default": {}}
        reward = self.reward or ("default" if "default" in rewards else next(iter(rewards)))
        choose("reward", reward, rewards)
        if self.timing == "pal" and game.file.console == "gameboy":
            raise RamcadeError("The Game Boy has one timing in every region. Remove `timing`.")
        if self.power_on_ram is not None:
            fceux_ram_init(self.power_on_ram)
        return self.but(
            start=self._starts(game),
            obs=list(dict.fromkeys(self.obs)) or ["ram"],
            actions=self._actions(game),
            reward=reward,
            frame_skip=self.frame_skip or game.file.frame_skip,
            rom=self._absolute_rom(),
            power_on_ram=None if self.power_on_ram == DEFAULT_RAM else self.power_on_ram,
            source=game.text,
            folder=None if game.folder == LIBRARY else str(game.folder),
        )

    def unpinned(self) -> Self:
        """Return the task without its ROM's identity, which runs of the first release lack."""
        moments = {name: moment.but(task=moment.task.unpinned()) for name, moment in self.moments.items()}
        return self.but(rom_identity=None, moments=moments)

    def unwatched(self) -> Self:
        """For an env whose observations nobody needs: it sees as little as it can."""
        if not self.on_console:
            return self.but(obs=["compact"], stack=1) if self.in_blocks else self
        return self.but(obs=["active"], stack=1, active=[self.load_game().kind.ram.start])

    def _absolute_rom(self) -> str | None:
        if not self.rom or (self.rom_identity and self.rom_identity.path == self.rom):
            return self.rom or None
        path = Path(self.rom).expanduser()
        return str(path.parent.resolve() / path.name)  # A link keeps its own name, which may hold a region tag.

    def _settled_in_blocks(self) -> Self:
        obs = list(dict.fromkeys(self.obs)) or [blocks.MINERL]
        for kind in obs:
            if kind not in blocks.OBSERVATIONS:
                raise RamcadeError(unknown("observation of the block world", kind, blocks.OBSERVATIONS))
        if blocks.MINERL in obs and len(obs) * self.stack > 1:
            raise RamcadeError("MineRL's own observation cannot be stacked or joined to another. Use obs='pixels'.")
        if (self.max_frames or 0) > MAX_TICKS:
            raise RamcadeError(f"An episode in the block world may have {MAX_TICKS:,} ticks. Lower max_frames.")
        actions = blocks.BLOCK_GAMES[self.game.lower()].action_names(self.actions)
        return self.but(game=self.game.lower(), obs=obs, actions=actions, frame_skip=self.frame_skip or 1)

    def _starts(self, game: Game) -> list[str]:
        default = next(iter(game.file.starts))
        if self.start == ["all"] and "all" not in game.file.starts:
            return [name for name in game.file.starts if game.endings(name) == game.endings(default)]
        starts = self.start or [default]
        known = [name for name in starts if name in self.moments or not MOMENT.fullmatch(name)]  # others are unread
        files = [name for name in starts if MOMENT.fullmatch(name) or name.lower().endswith(STATE_SUFFIX)]
        missing = [name for name in files if not (name in self.moments or name in self.states or _is_file(name))]
        for name in known:
            if name not in game.file.starts and missing:
                raise RamcadeError(
                    f"{name!r} is no start of {game.name}, and there is no file {missing[0]!r}. If they are one name "
                    "with a comma in it, there is no such file either. Check the path."
                )
            if game.endings(name) != game.endings(known[0]):
                raise RamcadeError(f"The starts {known[0]!r} and {name!r} end differently. Use them in separate runs.")
        return starts

    def _actions(self, game: Game) -> list[str]:
        sets = game.action_sets
        if len(self.actions) == 1 and self.actions[0] in sets:
            return sets[self.actions[0]]
        try:
            game.pads(self.actions)
        except RamcadeError:
            if len(self.actions) == 1 and "+" not in self.actions[0]:
                raise RamcadeError(unknown("action set", self.actions[0], sets)) from None
            raise
        return self.actions or next(iter(sets.values()))


Moment.model_rebuild()

StoredTask = Annotated[Task, BeforeValidator(_read_stored)]
"""The type of a field that reads a task from a file."""
SETTINGS = tuple(
    name for name in Task.model_fields if name not in ("game", "source", "folder", "states", "moments", "rom_identity")
)
"""The fields of a task that users choose."""
