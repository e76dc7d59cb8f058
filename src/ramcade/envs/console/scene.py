"""The observers of `scene` and `location`. `compiled/scene.py` computes both, for this path and the compiled one."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ramcade.consoles.gameboy import video as gameboy_video
from ramcade.consoles.gameboy.core import lcd, render
from ramcade.consoles.gameboy.core import state as gameboy_state
from ramcade.consoles.nes import video
from ramcade.consoles.nes.core import state, vram
from ramcade.envs.console.compiled import scene, screen
from ramcade.envs.console.compiled.scene import LOCATION_MAXIMUMS, SCENE_MAXIMUMS, SCENE_MEMORY, Scenes
from ramcade.envs.console.history import HistoryObserver
from ramcade.envs.console.observations import Machines, Observer
from ramcade.errors import RamcadeError
from ramcade.jit import kernel_including
from ramcade.types import Bytes, Floats, Indices

SCENE_MODULES = (scene, screen, video, state, vram, gameboy_video, gameboy_state, lcd, render)
"""Those that a kernel which observes scenes compiles in."""


def blank_scenes(machines: Machines) -> Scenes:
    """Return a Scenes that has the position alone, which is all that `location` needs."""
    rows = np.array([node.row for node in machines.rules.position], np.int64)
    view = np.array([0, 0, *machines.task.game.spec.screen_size], np.int64)
    if (position := machines.task.position) and position.view:
        view = np.minimum(position.view, view[[2, 3, 2, 3]])
    return Scenes(np.zeros((0, 0), np.uint8), 0, False, machines.rules.table, rows, view, np.zeros(0, SCENE_MEMORY))


class Scene(HistoryObserver):
    """The tiles and sprites round the player, from the PPU's memory."""

    is_sparse = True

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        native = self.console.native()
        if native is None:
            raise RamcadeError(
                f"The emulator {self.console.core} has no `scene` observation. Try `active` or `thumbnails`."
                + (" This plays on PyBoy, since its run or recordings did." if self.console.name == "gameboy" else "")
            )
        memories = np.zeros(self.console.count, SCENE_MEMORY)
        self.scenes = blank_scenes(machines)._replace(
            machines=native.memory,
            cartridge=native.cartridge,
            is_gameboy=native.console == "gameboy",
            memories=memories,
        )
        self._env_ids = np.arange(self.console.count)

    def reset(self, env_ids: Indices) -> None:
        _update(self.scenes, env_ids, True)

    def before_last_frame(self) -> None:
        _before_last_frame(self.scenes)

    def update(self, actions: Indices, reward_terms: Floats) -> None:
        _update(self.scenes, self._env_ids, False)

    def observe(self, env_ids: Indices) -> Bytes:
        observations = np.empty((len(env_ids), len(SCENE_MAXIMUMS)), np.uint8)
        _observe_scenes(self.scenes, env_ids, observations)
        return observations

    def space(self, shape: tuple[int, ...]) -> Space[Any]:
        return spaces.MultiDiscrete(SCENE_MAXIMUMS + 1, np.uint8)

    def get_state(self, env_id: int) -> NDArray[Any]:
        return self.scenes.memories[env_id : env_id + 1].view(np.uint8).copy()

    def set_state(self, env_id: int, state: NDArray[Any]) -> None:
        self.scenes.memories[env_id : env_id + 1].view(np.uint8)[:] = state


class Location(Observer):
    """Which place of which map the player is at, hashed, so that a policy can learn what to do at that place alone."""

    is_sparse = True

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        self.cell = machines.task.game.require_position("The `location` observation").cell
        self._scenes = blank_scenes(machines)

    def observe(self, env_ids: Indices) -> NDArray[np.int32]:
        observations = np.empty((len(env_ids), len(LOCATION_MAXIMUMS)), np.int32)
        _observe_locations(self._scenes, env_ids, self.cell, observations)
        return observations

    def space(self, shape: tuple[int, ...]) -> Space[Any]:
        return spaces.MultiDiscrete(LOCATION_MAXIMUMS + 1, np.int32)


@kernel_including(*SCENE_MODULES)
def _before_last_frame(scenes: Scenes) -> None:
    for env_id in range(len(scenes.memories)):
        scene.before_last_frame(scenes, env_id)


@kernel_including(*SCENE_MODULES)
def _update(scenes: Scenes, env_ids: Indices, begins_episode: bool) -> None:
    for env_id in env_ids:
        scene.update(scenes, env_id, begins_episode)


@kernel_including(*SCENE_MODULES)
def _observe_scenes(scenes: Scenes, env_ids: Indices, observations: Bytes) -> None:
    for i, env_id in enumerate(env_ids):
        scene.observe_scene(scenes, env_id, observations[i])


@kernel_including(*SCENE_MODULES)
def _observe_locations(scenes: Scenes, env_ids: Indices, cell: int, observations: NDArray[np.int32]) -> None:
    for i, env_id in enumerate(env_ids):
        scene.observe_location(scenes, env_id, cell, observations[i])
