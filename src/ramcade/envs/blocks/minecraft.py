"""An adapter that gives an external Minecraft env the observations and actions of the block world.

It works with MineRL, MineDojo, Crafter and the like without importing any: it takes any object with `reset` and `step`.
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
from ramcade.errors import RamcadeError, RamcadeWarning, choose, unknown
from ramcade.games.blocks import BLOCK_GAMES, DEFAULT_ACTIONS, DEFAULT_SKIP
from ramcade.seeding import seed_list
from ramcade.types import Arrays, Info

IMAGE_KEYS = ("pov", "rgb", "image")
RESET_ATTEMPTS = 3
TICKS_PER_SECOND = 20


class Minecraft(gymnasium.Env[Any, Any]):
    """Wraps an external Minecraft env, so that agents and policies of the block world can play it.

    Args:
        make: returns the external env. It is called again after a crash.
        game: the block-world game whose `status` observation, action sets and time limit apply.
        actions: an action set of that game, or a list of actions. An env with Discrete actions keeps its own.
        frame_skip: the ticks for which each action is repeated.
        translate: turns a MineRL action into the env's own, if that is neither an index nor a dictionary.
        reward: takes a tick's observation and info, and returns its reward, for an env that has no task of its own.
        ended: takes the same, and returns whether the episode has terminated.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": TICKS_PER_SECOND}  # noqa: RUF012 (Gymnasium reads it from the class)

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
        self.render_mode = render_mode
        self._make = make
        self._game = choose("game", game, BLOCK_GAMES)
        self._frame_skip = frame_skip
        self._translate = translate
        self._reward = reward
        self._ended = ended
        self._env: Any = make()
        self._ticks = 0
        self._observation: Arrays = {}
        given = actions.split(",") if isinstance(actions, str) else actions
        try:
            self._action_names, self._native_actions = self._build_actions(given)
        except RamcadeError:
            self.close()
            raise
        image_space = {minerl.POV: minerl.observation_spaces(self._game)[minerl.POV]}
        self.observation_space = spaces.Dict(image_space | minerl.status_space(self._game))
        self.action_space = spaces.Discrete(len(self._native_actions))
        self.metadata = self.metadata | {"render_fps": TICKS_PER_SECOND / frame_skip}

    def get_action_meanings(self) -> list[str]:
        """Return the name of each action."""
        return self._action_names

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Arrays, Info]:
        """Start an episode, and return its observation and info. If the env fails, it is made again and retried."""
        if options:
            raise RamcadeError(unknown("reset option", next(iter(options)), ()))
        (seed,) = seed_list(seed, 1)
        super().reset(seed=seed)
        for attempt in range(1, RESET_ATTEMPTS + 1):
            try:
                observation = self._reset_env(None if seed is None else seed % 2**31)
                break
            except Exception as error:  # Java, sockets and timeouts each raise their own types.
                self.close()
                if attempt == RESET_ATTEMPTS:
                    message = f"The env failed to reset {RESET_ATTEMPTS} times. The last cause: {error!r}"
                    raise RamcadeError(message) from error
        self._ticks = 0
        self._observation = self._convert(observation)
        return self._observation, {}

    def step(self, action: int) -> tuple[Arrays, float, bool, bool, Info]:
        """Repeat an action for `frame_skip` ticks, and return Gymnasium's five values. A crash truncates."""
        if not self._observation or self._env is None:
            raise RamcadeError("Call reset() before step().")
        total_reward = 0.0
        for native_action in self._native_actions[action]:
            try:
                observation, reward, terminated, truncated, info = self._step_env(native_action)
            except Exception as error:
                warnings.warn(f"The env crashed ({error!r}), and will be made again.", RamcadeWarning, stacklevel=2)
                self.close()
                return self._observation, total_reward, False, True, {"crashed": True}
            self._ticks += 1
            total_reward += float(self._reward(observation, info) if self._reward else reward)
            if self._ended and self._ended(observation, info):
                terminated = True
            if self._ticks >= self._game.limit and not terminated:
                truncated = True
            if terminated or truncated:
                break
        self._observation = self._convert(observation)
        return self._observation, total_reward, terminated, truncated, dict(info)

    def render(self) -> Any:
        return self._observation[minerl.POV]

    def close(self) -> None:
        with suppress(Exception):  # The env may have no `close`, or may have crashed.
            self._env.close()
        self._env = None

    def _reset_env(self, seed: int | None) -> Any:
        """Reset the external env through Gymnasium's API or old Gym's, and return its observation."""
        if self._env is None:
            self._env = self._make()
        if "seed" in inspect.signature(self._env.reset).parameters:
            result = self._env.reset(seed=seed)
        else:
            if seed is not None and hasattr(self._env, "seed"):
                self._env.seed(seed)
            result = self._env.reset()
        return result[0] if isinstance(result, tuple) else result

    def _step_env(self, native_action: Any) -> tuple[Any, Any, bool, bool, Info]:
        """Step the external env by one tick, and return Gymnasium's five values even if it gives old Gym's four."""
        observation, reward, *flags, info = self._env.step(native_action)
        if len(flags) > 1:
            return observation, reward, bool(flags[0]), bool(flags[1]), info
        truncated = bool(info.get("TimeLimit.truncated"))
        return observation, reward, bool(flags[0]) and not truncated, truncated, info

    def _build_actions(self, given: list[str]) -> tuple[list[str], list[list[Any]]]:
        """Return the name of each action, and the external env's own action for each of its ticks."""
        space = self._env.action_space
        if self._translate is None and hasattr(space, "n"):
            names = list(getattr(self._env, "action_names", map(str, range(space.n))))
            return names, [[action] * self._frame_skip for action in range(space.n)]
        if self._translate is None and not hasattr(space, "spaces"):
            raise RamcadeError(f"The env's actions, {space}, are neither numbered nor a dictionary. Give `translate`.")
        names = self._game.action_names(given)
        ticks = commands.spread(self._game.commands(names), self._frame_skip)
        parts = commands.decode(ticks, self._game.all_choices)
        translate = self._translate or self._merge_with_noop

        def native_action(action: int, tick: int) -> Any:
            values = {key: part[action, tick] for key, part in parts.items()}
            return translate({key: value if key == "camera" else value.item() for key, value in values.items()})

        return names, [
            [native_action(action, tick) for tick in range(self._frame_skip)] for action in range(len(names))
        ]

    def _merge_with_noop(self, action: dict[str, Any]) -> dict[str, Any]:
        """Return the external env's no-op action with a MineRL action's values. Refuse one that needs a missing key."""
        space = self._env.action_space
        if make_noop := getattr(space, "noop", None) or getattr(space, "no_op", None):
            noop = dict(make_noop())
        else:
            noop = {key: np.zeros_like(value)[()] for key, value in space.sample().items()}
        if "camera" not in noop:
            action["camera_pitch"], action["camera_yaw"] = action.pop("camera")
        for key, value in action.items():
            is_used = value != "none" if isinstance(value, str) else np.any(value)
            if is_used and key not in noop:
                raise RamcadeError(f"The env has no action {key!r}, which this action set uses. Give another set.")
        return noop | {key: value for key, value in action.items() if key in noop}

    def _convert(self, observation: Any) -> Arrays:
        """Return the external env's observation as the block world's: a 64 by 64 image, and the `status` vector."""
        parts = minerl.flatten_keys(observation) if isinstance(observation, Mapping) else {minerl.POV: observation}
        pixels = next((np.asarray(parts[key], np.uint8) for key in IMAGE_KEYS if key in parts), np.zeros(0))
        if pixels.ndim != 3 or 3 not in (pixels.shape[0], pixels.shape[2]):
            raise RamcadeError(f"The env's observation has no RGB image, alone or as {', '.join(IMAGE_KEYS)}.")
        if pixels.shape[2] != 3:
            pixels = pixels.transpose(1, 2, 0)
        image = Image.fromarray(pixels).resize((minerl.SIDE, minerl.SIDE), Image.Resampling.BOX)
        status_keys = minerl.observation_spaces(self._game).keys() - {minerl.POV}
        batch = {key: np.reshape(value, 1) for key, value in parts.items() if key in status_keys}
        status = {name: vectors[0] for name, vectors in minerl.status(self._game, batch).items()}
        return {minerl.POV: np.array(image)} | status
