"""Someone else's Minecraft env, with the observations and actions that agents of the block world have.

It imports none of them, and takes any object with `reset` and `step`.
"""

import inspect
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from ramcade.blocks import commands
from ramcade.envs.blocks import spaces as minerl
from ramcade.envs.vector import seed_list
from ramcade.errors import RamcadeError, RamcadeWarning, choose, unknown
from ramcade.games.blocks import BLOCK_GAMES, DEFAULT_ACTIONS, DEFAULT_SKIP
from ramcade.types import Arrays, Info

PICTURE_KEYS = ("pov", "rgb", "image")
ATTEMPTS = 3


class Minecraft(gymnasium.Env[Any, Any]):
    """`make` returns the other env, and is called again after a crash.

    `game` says what the agent sees beside the picture, and has the action sets. An env that numbers its own actions
    keeps them. `translate` turns a MineRL action into that of an env which takes neither numbers nor dictionaries.
    `reward` and `ended` take each tick's observation and info, for an env that has no task of its own."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012 (read from the class)

    def __init__(
        self,
        make: Callable[[], Any],
        game: str = "treechop",
        actions: str | list[str] = DEFAULT_ACTIONS,
        frame_skip: int = DEFAULT_SKIP,
        *,
        translate: Callable[[dict[str, Any]], Any] | None = None,
        reward: Callable[[Any, Info], float] | None = None,
        ended: Callable[[Any, Info], bool] | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(frame_skip, int) or frame_skip < 1:
            raise RamcadeError(f"frame_skip is a whole number from 1 up, not {frame_skip!r}.")
        self._make, self._game, self._skip = make, choose("game", game, BLOCK_GAMES), frame_skip
        self._translate, self._reward, self._ended, self.render_mode = translate, reward, ended, render_mode
        self._backend: Any = make()
        self._ticks, self._seen = 0, Arrays()
        try:
            self._names, self._moves = self._actions(actions.split(",") if isinstance(actions, str) else actions)
        except RamcadeError:
            self.close()
            raise
        picture = {minerl.POV: minerl.observation_spaces(self._game)[minerl.POV]}
        self.observation_space = spaces.Dict(picture | minerl.status_space(self._game))
        self.action_space = spaces.Discrete(len(self._moves))
        self.metadata = self.metadata | {"render_fps": 20 / frame_skip}

    def get_action_meanings(self) -> list[str]:
        return self._names

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Arrays, Info]:
        if options:
            raise RamcadeError(unknown("reset option", next(iter(options)), ()))
        (seed,) = seed_list(seed, 1)
        super().reset(seed=seed)
        for attempt in range(1, ATTEMPTS + 1):
            try:
                observation = self._reset(None if seed is None else seed % 2**31)
                break
            except Exception as error:  # Java, sockets and timeouts all fail in their own ways.
                self.close()
                if attempt == ATTEMPTS:
                    raise RamcadeError(
                        f"The env failed to reset {ATTEMPTS} times. The last cause: {error!r}"
                    ) from error
        self._ticks, self._seen = 0, self._converted(observation)
        return self._seen, {}

    def step(self, action: int) -> tuple[Arrays, float, bool, bool, Info]:
        if not self._seen or self._backend is None:
            raise RamcadeError("Call reset() before step().")
        total = 0.0
        for move in self._moves[action]:
            try:
                observation, reward, *flags, info = self._backend.step(move)
            except Exception as error:
                warnings.warn(f"The env crashed ({error!r}), and will be made again.", RamcadeWarning, stacklevel=2)
                self.close()
                return self._seen, total, False, True, {"crashed": True}
            self._ticks += 1
            total += float(self._reward(observation, info) if self._reward else reward)
            truncated = bool(flags[1] if len(flags) > 1 else info.get("TimeLimit.truncated"))
            terminated = bool(flags[0]) and (len(flags) > 1 or not truncated)
            terminated |= bool(self._ended and self._ended(observation, info))
            truncated |= self._ticks >= self._game.limit and not terminated
            if terminated or truncated:
                break
        self._seen = self._converted(observation)
        return self._seen, total, terminated, truncated, dict(info)

    def render(self) -> Any:
        return self._seen[minerl.POV]

    def close(self) -> None:
        with suppress(Exception):  # it may have no `close`, or have crashed
            self._backend.close()
        self._backend = None

    def _reset(self, seed: int | None) -> Any:
        self._backend = backend = self._make() if self._backend is None else self._backend
        if "seed" in inspect.signature(backend.reset).parameters:
            answer = backend.reset(seed=seed)
        else:
            if seed is not None and hasattr(backend, "seed"):
                backend.seed(seed)
            answer = backend.reset()
        return answer[0] if isinstance(answer, tuple) else answer

    def _actions(self, given: list[str]) -> tuple[list[str], list[list[Any]]]:
        """Their names, and what the other env is sent on each tick of each."""
        space = self._backend.action_space
        if self._translate is None and hasattr(space, "n"):
            names = list(getattr(self._backend, "action_names", map(str, range(space.n))))
            return names, [[action] * self._skip for action in range(space.n)]
        if self._translate is None and not hasattr(space, "spaces"):
            raise RamcadeError(f"The env's actions, {space}, are neither numbered nor a dictionary. Give `translate`.")
        names = self._game.action_names(given)
        ticks = commands.spread(self._game.commands(names), self._skip)
        parts = commands.decode(ticks, self._game.all_choices)
        translate = self._translate or self._laid_over_noop

        def move(action: int, tick: int) -> Any:
            values = {key: part[action, tick] for key, part in parts.items()}
            return translate({key: value if key == "camera" else value.item() for key, value in values.items()})

        return names, [[move(action, tick) for tick in range(self._skip)] for action in range(len(names))]

    def _laid_over_noop(self, action: dict[str, Any]) -> dict[str, Any]:
        space = self._backend.action_space
        noop = getattr(space, "noop", None) or getattr(space, "no_op", None)
        move = dict(noop()) if noop else {key: np.zeros_like(value)[()] for key, value in space.sample().items()}
        if "camera" not in move:
            action["camera_pitch"], action["camera_yaw"] = action.pop("camera")
        for key, value in action.items():
            if key not in move and (value != "none" if isinstance(value, str) else np.any(value)):
                raise RamcadeError(f"The env has no action {key!r}, which this action set uses. Give another set.")
        return move | {key: value for key, value in action.items() if key in move}

    def _converted(self, observation: Any) -> Arrays:
        facts = minerl.flatten_keys(observation) if isinstance(observation, Mapping) else {minerl.POV: observation}
        picture = next((np.asarray(facts[key], np.uint8) for key in PICTURE_KEYS if key in facts), np.zeros(0))
        if picture.ndim != 3 or 3 not in (picture.shape[0], picture.shape[2]):
            raise RamcadeError(f"The env's observation has no colour picture, alone or as {', '.join(PICTURE_KEYS)}.")
        image = Image.fromarray(picture if picture.shape[2] == 3 else picture.transpose(1, 2, 0))
        rows = {
            key: np.reshape(facts[key], 1)
            for key in minerl.observation_spaces(self._game).keys() & facts.keys() - {minerl.POV}
        }
        status = {name: part[0] for name, part in minerl.status(self._game, rows).items()}
        return {minerl.POV: np.array(image.resize((minerl.SIDE, minerl.SIDE), Image.Resampling.BOX))} | status
