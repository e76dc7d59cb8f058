"""A task: a game, and each choice about how it is played. Runs, policies and recordings all store one."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from ramcade.errors import RamcadeError, choose, unknown
from ramcade.games.game import LIBRARY, Game, library, load_game
from ramcade.games.schema import MAX_FRAME_SKIP
from ramcade.models import Model

OBSERVATIONS = ("ram", "wram", "full", "active", "named", "features", "pixels")
EVALUATION_NOISE = {"idle": 30, "sticky": 0.25}
"""Keeps one memorised input sequence from passing for skill."""

_GYMNASIUM_ID = re.compile(r"(?!retro:)([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+")


def _names(separators: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        return [name.strip() for name in re.split(f"[{separators}]", value)] if isinstance(value, str) else value

    return BeforeValidator(split)


Text = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]


class Task(Model):
    game: Text
    """A library name, a game file, or a Gymnasium id."""
    start: Annotated[list[str], _names(",")] = Field([])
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
    idle: int = Field(0, ge=0, le=600)
    """Each episode begins with up to this many frames of no input."""
    sticky: float = Field(0, ge=0, le=1)
    """The chance that a frame keeps the buttons of the one before."""
    patience: int | None = Field(None, ge=1)
    """Cut an episode after this many frames with no positive reward."""
    active: list[int] | None = None
    """The addresses of the `active` observation. Random play finds them if they are not given."""
    env: dict[str, Any] = Field({})
    """Arguments for a Gymnasium env."""
    source: str | None = None
    """The text of the game file, so that what is stored outlives changes to it."""
    folder: str | None = None
    """Where paths in the game file start from; the library, if there is none."""
    states: dict[str, str] = Field({})
    """Copies of starts' save states, to use in place of those that the game file names."""

    @property
    def on_console(self) -> bool:
        return self.source is not None or not _GYMNASIUM_ID.fullmatch(self.game) or self.game in library()

    def load_game(self) -> Game:
        if self.source is None:
            return load_game(self.game)
        return Game.parse(self.source, self.game, Path(self.folder or LIBRARY))

    def settled(self) -> Self:
        """The task with each name checked and each default filled in."""
        if not self.on_console:
            for name in type(self).model_fields.keys() - {"game", "stack", "env"}:
                if getattr(self, name):
                    raise RamcadeError(f"{self.game} is a Gymnasium env, and {name!r} is for console games. Remove it.")
            return self
        if self.env:
            raise RamcadeError(f"env.{next(iter(self.env))} is for Gymnasium envs, and {self.game} is not one.")
        game = self.load_game()
        for kind in self.obs:
            if kind not in OBSERVATIONS:
                raise RamcadeError(unknown("observation", kind, OBSERVATIONS))
        rewards = game.file.rewards or {"default": {}}
        reward = self.reward or ("default" if "default" in rewards else next(iter(rewards)))
        choose("reward", reward, rewards)
        return self.but(
            start=self._starts(game),
            obs=list(dict.fromkeys(self.obs)) or ["ram"],
            actions=self._actions(game),
            reward=reward,
            frame_skip=self.frame_skip or game.file.frame_skip,
            rom=self.rom and str(Path(self.rom).expanduser().resolve()),
            source=game.text,
            folder=None if game.folder == LIBRARY else str(game.folder),
        )

    def _starts(self, game: Game) -> list[str]:
        default = next(iter(game.file.starts))
        if self.start == ["all"] and "all" not in game.file.starts:
            return [name for name in game.file.starts if game.endings(name) == game.endings(default)]
        starts = self.start or [default]
        for name in starts:
            if game.endings(name) != game.endings(starts[0]):
                raise RamcadeError(f"The starts {starts[0]!r} and {name!r} end differently. Use them in separate runs.")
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
