"""The schema of a game file. docs/game-files.md explains each key."""

import keyword
import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ramcade.config import Model
from ramcade.consoles.specs import CONSOLES
from ramcade.errors import unknown

FORMAT = 1
MAX_FRAME_SKIP = 600
MAX_SCRIPT_FRAMES = 200_000
REWARD_KINDS = ("change", "gain", "record", "event", "value", "waypoints", "novelty")
MAX_SCREENS = 1_000_000
_CONSOLE_ALIASES = {"megadrive": "genesis", "mastersystem": "sms", "gameboyadvance": "gba"}


def _check_expression(value: Any) -> Any:
    if isinstance(value, list):
        return [_check_expression(item) for item in value]
    is_nan = isinstance(value, float) and math.isnan(value)
    if is_nan or not isinstance(value, str | int | float):
        raise ValueError('Expected an expression in quotes, such as "u8(0x75)", a number, or a list of these.')
    return value


def _check_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot be used in an expression. Use letters, digits and _, a letter first.")
    return name


def _normalise_console(name: str) -> str:
    normalised = name.lower().replace(" ", "")
    normalised = _CONSOLE_ALIASES.get(normalised, normalised)
    if normalised not in CONSOLES:
        raise ValueError(unknown("console", name, CONSOLES))
    return normalised


def _string_to_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Expression = Annotated[Any, AfterValidator(_check_expression)]
Name = Annotated[str, AfterValidator(_check_name)]
Sha1 = Annotated[str, Field(pattern="^[0-9a-fA-F]{40}$"), AfterValidator(str.lower)]


class Memory(Model):
    """A state variable: its value on the first frame, and its update."""

    start: Expression = 0
    next: Expression


class Endings(Model):
    """The conditions that terminate an episode, and its time limit."""

    success: Expression = None
    failure: Expression = None
    max_frames: int | None = Field(None, ge=1, le=2**40)

    @property
    def conditions(self) -> tuple[Expression, Expression]:
        """The success and the failure. Starts can share a task if these are the same."""
        return self.success, self.failure


class Term(Model):
    """A reward term: exactly one of REWARD_KINDS, and its options."""

    change: Expression = None
    gain: Expression = None
    record: Expression = None
    event: Expression = None
    value: Expression = None
    waypoints: Expression = None
    novelty: Expression = None
    weight: Expression = 1
    when: Expression = None
    wrap: int | None = Field(None, ge=2)
    max_jump: float | None = Field(None, gt=0)
    restart: Expression = None
    position: Expression = None
    advance: Expression = None
    radius: float = Field(0, ge=0)
    bonus: float = 0
    after: int | None = Field(None, ge=1)
    threshold: float = Field(21.5, ge=0, le=255)
    capacity: int = Field(20_000, ge=1, le=MAX_SCREENS)

    @property
    def kind(self) -> str:
        return next(kind for kind in REWARD_KINDS if getattr(self, kind) is not None)

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if len(self.model_fields_set & set(REWARD_KINDS)) != 1:
            raise ValueError(f"A reward term needs exactly one of: {', '.join(REWARD_KINDS)}.")
        options = {
            "change": {"wrap", "max_jump"},
            "gain": {"wrap", "max_jump"},
            "record": {"wrap", "max_jump", "restart"},
            "waypoints": {"position", "advance", "radius", "bonus", "max_jump"},
            "novelty": {"restart", "threshold", "capacity"} if self.novelty == "screen" else {"restart", "after"},
        }.get(self.kind, set())
        if unused := self.model_fields_set - options - {self.kind, "weight", "when"}:
            kind = self.kind
            if self.novelty:
                kind = "screen novelty" if self.novelty == "screen" else "cell novelty"
            raise ValueError(f"{min(unused)!r} means nothing to a term of the kind {kind!r}. Remove it.")
        if self.kind == "waypoints" and self.position is None:
            raise ValueError('A waypoints term needs a position, such as position = ["x", "y"].')
        return self


class ScriptStep(Model):
    """One step of the input script that leads to a start state."""

    hold: str = ""
    tap: str = ""
    write: dict[str, Annotated[int, Field(ge=0, le=255)]] = Field({})
    frames: int | None = Field(None, ge=1, le=MAX_SCRIPT_FRAMES)
    until: Expression = None
    limit: int = Field(3600, ge=1, le=MAX_SCRIPT_FRAMES)

    @model_validator(mode="after")
    def _check_duration(self) -> Self:
        if self.frames is not None and self.until is not None:
            raise ValueError("A step lasts for `frames` or `until` a condition holds. Remove one of them.")
        return self


class Start(Endings):
    """A start state, and the endings that it overrides."""

    state: str | None = None
    recording: str | None = None
    frame: int | None = None
    script: list[ScriptStep] = Field([], max_length=10_000)

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if self.state is not None and self.recording is not None:
            raise ValueError("A start begins from a `state` or from a `recording`. Remove one of them.")
        if self.frame is not None and self.recording is None:
            raise ValueError('`frame` picks a moment of a recording. Add one, such as recording = "play.rec".')
        return self


class Search(Model):
    """The [search] table, for `ramcade solve`."""

    start: str | None = None
    actions: str | None = None
    cell: list[Expression] = Field([], max_length=64)
    zone: list[Expression] = Field([], max_length=64)
    progress: Expression = None
    when: Expression = None
    avoid: Expression = None
    milestone: Expression = None


class Position(Model):
    """The [position] table, for novelty and maps."""

    x: Expression
    y: Expression
    map: Expression = 0
    when: Expression = 1
    cell: int = Field(16, ge=1, le=4096)
    window: int = Field(24, ge=1, le=64)
    camera: Annotated[list[Expression], Field(min_length=2, max_length=2)] | None = None
    view: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=4, max_length=4)] | None = None

    @model_validator(mode="after")
    def _check_view(self) -> Self:
        if self.view and not (self.view[0] < self.view[2] and self.view[1] < self.view[3]):
            raise ValueError("The view is [left, top, right, bottom], in the screen's pixels. This one is empty.")
        return self


class Bits(Model):
    """A bit field, for the `bits` observation."""

    address: Expression
    bytes: int = Field(1, ge=1, le=8192)


class GameFile(Model):
    """A whole game file."""

    format: Literal[1] = 1
    title: str = ""
    console: Annotated[str, AfterValidator(_normalise_console)] = "nes"
    sha1: Annotated[list[Sha1], BeforeValidator(_string_to_list)] = Field([])
    rom: str | None = None
    timing: Literal["ntsc", "pal"] | None = None
    verified: Literal["cartridge", "states", "sources", "no"] = "no"
    frame_skip: int = Field(4, ge=1, le=MAX_FRAME_SKIP)
    press_frames: int | None = Field(None, ge=1, le=MAX_FRAME_SKIP)
    obs: str | None = Field(None, min_length=1)
    actions: dict[str, Annotated[list[str], Field(min_length=1, max_length=256)]] = Field({})
    label_files: Annotated[list[str], BeforeValidator(_string_to_list), Field(max_length=64)] = Field([])
    labels: dict[Name, Annotated[int, Field(ge=0, lt=2**32)]] = Field({})
    variables: dict[Name, Expression] = Field({})
    define: dict[Name, Expression] = Field({})
    memory: dict[Name, Memory] = Field({})
    features: dict[str, Expression] = Field({})
    bits: dict[str, Bits] = Field({})
    position: Position | None = None
    episode: Endings = Endings()
    rewards: dict[str, dict[str, Term]] = Field({})
    starts: dict[str, Start] = Field({"power-on": Start()}, min_length=1)
    search: Search = Search()
    presets: dict[str, dict[str, Any]] = Field({})
