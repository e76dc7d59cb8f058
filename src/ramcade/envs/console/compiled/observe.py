"""The observations in the rollout kernel, and their frame stacks."""

from typing import Any

from numpy.typing import NDArray

from ramcade.envs.console.compiled.arrays import Observations, Program, RawParts
from ramcade.envs.console.compiled.primitives import copy, gather
from ramcade.envs.console.compiled.scene import Scenes, observe_location, observe_scene
from ramcade.games.rules import vm
from ramcade.jit import inline, noinline, u64
from ramcade.types import Bytes, Indices


@noinline
def observe(memory: Bytes, features: Program, scenes: Scenes, observations: Observations, envs: Indices) -> None:
    """Push these envs' observations on their stacks, as `FrameStack.push`."""
    if len(observations.feature_rows):
        for env in envs:
            gather(features.trace[env, 0], memory[env], features.offsets)
        vm.run_program(features.code, scenes.values, envs, features.trace, 0, features.columns)
    for env in envs:
        for part in observations.raw:
            stack = part[env]
            width = len(stack) // observations.stack
            for i in range(len(stack) - width):
                stack[i] = stack[i + width]
        floats = observations.floats[env, newest(observations.floats, observations.stack) :]
        for i in range(len(floats)):
            floats[i] = scenes.values[u64(observations.feature_rows[i]), u64(env)]
        bytes_ = observations.bytes[env, newest(observations.bytes, observations.stack) :]
        gather(bytes_, memory[env], observations.byte_offsets)
        if observations.scene.shape[1]:
            observe_scene(scenes, env, observations.scene[env, newest(observations.scene, observations.stack) :])
        if observations.location.shape[1]:
            location = observations.location[env, newest(observations.location, observations.stack) :]
            observe_location(scenes, env, observations.location_cell, location)


@inline
def newest(stacks: NDArray[Any], size: int) -> int:
    """Return the index at which the newest observation of each flattened stack begins."""
    return int(stacks.shape[1] - stacks.shape[1] // size)


@inline
def fill_stacks(observations: Observations, env: int) -> None:
    """Repeat the newest observation through an env's stacks, as `FrameStack.reset`."""
    for part in observations.raw:
        stack = part[env]
        width = len(stack) // observations.stack
        for i in range(len(stack) - width - 1, -1, -1):
            stack[i] = stack[i + width]


@noinline
def keep_observation(target: RawParts, t: int, env: int, parts: RawParts) -> None:
    """Copy an env's observation into step `t` of a rollout's arrays."""
    for index in range(len(parts)):
        copy(target[index][t, env], parts[index][env])
