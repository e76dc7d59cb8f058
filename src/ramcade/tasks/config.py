"""The TaskConfig: a game and the choices about how it is played, as users give them and as files store them.

Runs, policies and recordings all hold one, so its field names are part of their formats. `resolve` makes it a Task.
"""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import BeforeValidator, Field, field_serializer, model_validator

from ramcade.config import Model
from ramcade.files import PathLike
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.game import LIBRARY, Game, load_game
from ramcade.games.schema import MAX_FRAME_SKIP, Endings, Start
from ramcade.tasks.arguments import decode_arguments, encode_arguments
from ramcade.tasks.user_code import is_reference

BOOT = "boot"
"""A start that every game has: the console as it is switched on, before its first frame."""
RECORDED_START = re.compile(r"(?!.*\.state$)(?P<path>.+\.(?:rec|fm2|bk2|zip))(@(?P<frame>[^/\\,]*))?", re.IGNORECASE)
"""Matches a start that is a frame of a recording or a movie, such as `play.rec@600`."""
STATE_SUFFIX = ".state"
DEFAULT_RAM = "zeros"
MAX_FRAMES = 2**40

Timing = Literal["ntsc", "pal"]
AnyGame = PathLike | Callable[..., Any]
"""A game as a user gives it."""
TaskKind = Literal["console", "blocks", "gymnasium"]

_MAX_COMMAS_IN_A_PATH = 16
_GYMNASIUM_ID = re.compile(r"(?!retro:)([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+")


class GameOptions(TypedDict, total=False):
    """The keyword arguments that say how a game is played, whatever its start. TaskConfig's fields explain them."""

    actions: str | Sequence[str | Sequence[str]] | None
    reward: str | None
    frame_skip: int | None
    rom: PathLike | None
    any_rom: bool | None
    timing: Timing | None
    power_on_ram: str | None


class PlayOptions(GameOptions, total=False):
    """The GameOptions, and where episodes start."""

    start: PathLike | Sequence[PathLike] | None


class TaskOptions(PlayOptions, total=False):
    """All the keyword arguments that configure a task: also what the agent observes, the noise and the limits."""

    obs: str | Sequence[str] | None
    stack: int | None
    recent_rewards: int | None
    idle: int | None
    sticky: float | None
    patience: int | None
    max_frames: int | None
    active: Sequence[int] | PathLike | None
    env: dict[str, Any] | None


PLAY_OPTIONS = tuple(PlayOptions.__annotations__)
TASK_OPTIONS = tuple(TaskOptions.__annotations__)


def names_a_file(start: str) -> bool:
    """Return whether a start's name is that of a file that exists."""
    recorded = RECORDED_START.fullmatch(start)
    return os.path.isfile(os.path.expanduser(recorded["path"] if recorded else start))  # noqa: PTH111, PTH113 (never raise)


def _split_at(separators: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        return [name.strip() for name in re.split(f"[{separators}]", value)] if isinstance(value, str) else value

    return BeforeValidator(split)


def _join_buttons(action: Any) -> Any:
    """Return an action that is a list of buttons, as in nes-py's `[["NOOP"], ["right", "A"]]`, as a combination."""
    if isinstance(action, list | tuple) and all(isinstance(button, str) for button in action):
        return "+".join(action) or "NOOP"
    return action


def _split_starts(value: Any) -> Any:
    """Split text at its commas, except at those in the name of a file that exists. A Path is one start."""
    if isinstance(value, os.PathLike):
        return [value]
    if not isinstance(value, str):
        return value
    names, pieces = [], value.split(",")
    while pieces:
        counts = range(min(len(pieces), _MAX_COMMAS_IN_A_PATH + 1), 1, -1)
        taken = next((count for count in counts if names_a_file(",".join(pieces[:count]).strip())), 1)
        names.append(",".join(pieces[:taken]).strip())
        del pieces[:taken]
    return names


def _migrate(data: Any) -> Any:
    """Prepare a task's JSON for validation: decode its env's arguments, and mark a task of the first release."""
    if not isinstance(data, dict):
        return data
    if "rom_identity" in data:
        return data | {"env": decode_arguments(data["env"])} if isinstance(data.get("env"), dict) else data
    if data.get("reward") is not None:  # Only a resolved console task has one.
        return data | {"rom_identity": {"legacy": True, "path": data.get("rom")}}
    return data


PathText = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]


class RomIdentity(Model):
    """The ROM that a task was first played on, and how. It outlives changes to the ROM's file and to the store."""

    sha1: str | None = Field(None, pattern="^[0-9a-f]{40}$")
    timing: Timing | None = None
    board: dict[str, Any] | None = None
    """What an NES header says of the cartridge, such as its mapper."""
    emulator: Literal["ramcade", "pyboy"] | None = None
    """A Game Boy's. A task that was stored without one was played on PyBoy, and stays on it."""
    path: str | None = None
    """The task's `rom` at the time. If that has changed since, the user has named another file."""
    legacy: bool = False
    """The first release stored the task. What is missing above is as that release had it: from the ROM's header alone,
    and with 8 KiB of cartridge RAM."""


class RecordedStart(Model):
    """A recording up to one of its frames: all that it takes to get there again without the recording's file."""

    task: Annotated["TaskConfig", BeforeValidator(_migrate)]
    inputs: list[tuple[Annotated[int, Field(ge=0, lt=2**32)], Annotated[int, Field(ge=0, lt=2**31)]]]
    sha1: str
    timing: str
    checksum: tuple[int, int] | None = None
    """The last of the recording's checksums that falls within the inputs."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if len(self.task.start) != 1:
            raise ValueError("The task of a recorded start has one start.")
        return self

    @property
    def rom_identity(self) -> RomIdentity:
        return (self.task.rom_identity or RomIdentity()).replace(sha1=self.sha1, timing=self.timing)


class TaskConfig(Model):
    game: PathText
    """A library name, a game file, a Gymnasium id, or the reference of a function that makes a Gymnasium env."""
    start: Annotated[list[PathText], BeforeValidator(_split_starts)] = Field([])
    """The start states of episodes: one, several, or `all`."""
    obs: Annotated[list[str], _split_at(",+")] = Field([])
    """The kinds of observation. Several make a dictionary."""
    actions: Annotated[list[Annotated[str, BeforeValidator(_join_buttons)]], _split_at(",")] = Field([], max_length=256)
    """The name of an action set, or a list of button combinations."""
    reward: str | None = None
    """The name of one of the game file's reward functions."""
    frame_skip: int | None = Field(None, ge=1, le=MAX_FRAME_SKIP)
    """The frames for which each action is repeated."""
    stack: int = Field(1, ge=1, le=64)
    """Frame stacking: how many of the latest observations the agent sees."""
    recent_rewards: int = Field(8, ge=1, le=1024)
    """How many steps the `rewards` observation shows."""
    rom: PathText | None = None
    any_rom: bool = False
    """Accept a ROM that the game file does not list."""
    timing: Timing | None = None
    """The console's timing, in place of the game file's or the ROM's."""
    power_on_ram: str | None = None
    """What an NES's RAM holds at power-on: `zeros` (the default), `fceux`, `ff` or `random:SEED`."""
    idle: int = Field(0, ge=0, le=600)
    """No-op starts: each episode begins with up to this many frames of no input."""
    sticky: float = Field(0, ge=0, le=1)
    """Sticky actions: the probability that a frame keeps the buttons of the one before."""
    patience: int | None = Field(None, ge=1)
    """Truncate an episode after this many frames with no positive reward."""
    max_frames: int | None = Field(None, ge=1, le=MAX_FRAMES)
    """The time limit, in place of the game's."""
    active: list[int] | None = None
    """The addresses of the `active` observation. Random play finds them if they are not given."""
    env: dict[str, Any] = Field({})
    """Keyword arguments for a Gymnasium env."""

    # `resolve` fills in the rest, so that what is stored outlives changes to the files that it came from.
    source: str | None = None
    """The text of the game file."""
    folder: str | None = None
    """The folder that paths in the game file are relative to. None is the library."""
    states: dict[str, str] = Field({})
    """For each start that loads a save state, a copy of it: a path, or the SHA-256 of one in the store."""
    moments: dict[str, RecordedStart] = Field({}, repr=False)
    """For each start that comes from a recording, the inputs that lead there."""
    rom_identity: RomIdentity | None = Field(None, repr=False)

    @field_serializer("env", when_used="json")
    def _encode_env(self, env: dict[str, Any]) -> dict[str, Any]:
        return encode_arguments(env)

    @property
    def kind(self) -> TaskKind:
        """Which type of task this resolves to. Only this package asks: all other code uses the Task's methods."""
        if self.source is None and self.game.lower() in BLOCK_GAMES:
            return "blocks"
        if self.source is None and (_GYMNASIUM_ID.fullmatch(self.game) or is_reference(self.game)):
            return "gymnasium"
        return "console"

    @property
    def unlisted_starts(self) -> list[str]:
        """The starts of a console game that its file does not list, such as the paths of save states."""
        listed = self.replace(start=[]).load_game().file.starts
        return [name for name in dict.fromkeys([*self.start, *self.states, *self.moments]) if name not in listed]

    def load_game(self) -> Game:
        """Return a console game, with those of this task's starts added that its file does not list."""
        if self.source is None:
            game = load_game(self.game)
        else:
            game = Game.parse(self.source, self.game, Path(self.folder or LIBRARY))
        added = {}
        for name in self.start:
            if name in game.file.starts:
                continue
            if name == BOOT or RECORDED_START.fullmatch(name):
                added[name] = self._start_with_endings_of(name, game)
            elif name.lower().endswith(STATE_SUFFIX) or name in self.states or names_a_file(name):
                added[name] = Start(state=os.path.abspath(os.path.expanduser(name)))  # noqa: PTH100, PTH111
        return replace(game, file=game.file.model_copy(update={"starts": game.file.starts | added}))

    def _start_with_endings_of(self, name: str, game: Game) -> Start:
        """Return a start with no script that ends as `name` does: as its recording did, or `boot` as `power-on`."""
        if name not in game.file.starts and (recorded := self.moments.get(name)):
            return recorded.task._start_with_endings_of(recorded.task.start[0], game)
        model = game.file.starts.get("power-on" if name == BOOT else name, Start())
        return Start(**model.model_dump(include=set(Endings.model_fields), exclude_none=True))

    def without_rom_identity(self) -> Self:
        """Return the config without its ROM's identity, which runs of the first release lack."""
        moments = {name: each.replace(task=each.task.without_rom_identity()) for name, each in self.moments.items()}
        return self.replace(rom_identity=None, moments=moments)


RecordedStart.model_rebuild()

StoredTaskConfig = Annotated[TaskConfig, BeforeValidator(_migrate)]
"""The type of a field that reads a task from a file."""
