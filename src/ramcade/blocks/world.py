"""A batch of worlds, and the compiled loop that steps them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ramcade.blocks.commands import DEGREE, KEY_MASK, Commands
from ramcade.blocks.compact_obs import BODY, COLUMNS, ROWS, observe
from ramcade.blocks.interaction import EMPTY_HAND, interact
from ramcade.blocks.physics import bearing, move, overlaps, turn, update_compass
from ramcade.blocks.raycast import cosine, sine
from ramcade.blocks.render import draw, make_scratch
from ramcade.blocks.state import CACHE_SIDE, HEIGHT, STORED_FIELDS, WORLD, Array, Rules, World, make_rules
from ramcade.blocks.terrain import GOAL_STREAM, NO_POSITION, block_at, load_chunks, random_bits, surface_height, uniform
from ramcade.jit import i64, inline, kernel, prepare
from ramcade.parallel import ThreadPool
from ramcade.types import Arrays, Bytes, Floats, Indices

TICK_RATE = 20
PIXELS_FOR_A_THREAD = 16384
"""The least rendering work for which waking another thread is worthwhile."""
COMPASS_ERROR = 8
"""The compass aims at a point up to this many blocks from the goal."""
GOAL_MARGIN = 0.01
"""The player touches the goal block within this distance."""
STANDING_VELOCITY = -0.0784
"""The vertical velocity of a player who stands on the ground: one tick of gravity and drag."""


class CompactObservation(NamedTuple):
    kinds: Bytes
    """The kind of block that each ray hits, shape (envs, ROWS, COLUMNS)."""
    distances: Floats
    """The distance to it, in the same shape."""
    body: Floats
    """The player's state, shape (envs, len(BODY))."""


class Worlds:
    """A batch of worlds under the same rules. `states` has a `World` record for each.

    Args:
        threads: the most threads that render at once.
        task: the task's settings, which are the first fields of `Rules`.
    """

    def __init__(self, count: int, threads: int = 1, **task: int) -> None:
        self.states = np.zeros(count, WORLD)
        self.rules = make_rules(**task)
        self._scratch = [make_scratch() for _ in range(threads)]
        self._pool = ThreadPool(threads, "ramcade-blocks")

    def reset(self, env_ids: Indices, seeds: Indices) -> None:
        """Generate new worlds from these seeds."""
        for name in STORED_FIELDS:
            self.states[name][env_ids] = 0
        self.states["seed"][env_ids] = seeds
        self._rebuild_caches(env_ids)

    def run(self, commands: Commands) -> None:
        """Run every world on its row of `commands`, shape (count, ticks). A world stops when its episode ends."""
        self._call(run_ticks, np.arange(len(self.states)), np.ascontiguousarray(commands))

    def render(self, env_ids: Indices, side: int = 64) -> Bytes:
        """Return these worlds' first-person images, shape (envs, side, side, 3)."""
        images = np.empty((len(env_ids), side, side, 3), np.uint8)
        count = max(min(len(self._scratch), len(env_ids), len(env_ids) * side * side // PIXELS_FOR_A_THREAD), 1)
        cuts = [slice(len(env_ids) * i // count, len(env_ids) * (i + 1) // count) for i in range(count)]
        calls = [(self.states, self.rules, env_ids[cut], images[cut], self._scratch[i]) for i, cut in enumerate(cuts)]
        prepare(draw, calls[0], "the block world (draw)")
        self._pool.run(draw, calls)
        return images

    def compact_obs(self, env_ids: Indices) -> CompactObservation:
        """Return these worlds' compact observations."""
        shape = (len(env_ids), ROWS, COLUMNS)
        out = CompactObservation(np.empty(shape, np.uint8), np.empty(shape), np.empty((len(env_ids), len(BODY))))
        self._call(observe, env_ids, *out)
        return out

    def block(self, env_id: int, x: int, y: int, z: int) -> int:
        """Return the kind of a block within 48 blocks of the player's column."""
        return int(block_at(self.states[env_id], x, y, z))

    def around(self, env_id: int, radius: int) -> Bytes:
        """Return the blocks within a radius (at most 48) of the player's column, indexed by x, y and z."""
        state = self.states[env_id]
        offsets = np.arange(-radius, radius + 1)
        xs, ys, zs = np.ix_(math.floor(state["x"]) + offsets, np.arange(HEIGHT), math.floor(state["z"]) + offsets)
        chunks = state["blocks"].reshape(CACHE_SIDE, CACHE_SIDE, HEIGHT, 16, 16)
        blocks: Bytes = chunks[xs // 16 % CACHE_SIDE, zs // 16 % CACHE_SIDE, ys, xs % 16, zs % 16]
        return blocks

    def state(self) -> Arrays:
        """Return the arrays that a checkpoint stores. The terrain is left out, since it can be regenerated."""
        state = {name: np.ascontiguousarray(self.states[name]) for name in STORED_FIELDS}
        return state | {"edits": np.concatenate([world["edits"][: world["edit_count"]] for world in self.states])}

    def load_state(self, state: Arrays) -> None:
        """Restore every world from the result of `state`."""
        for name in STORED_FIELDS:
            self.states[name] = state[name]
        for world, edits in zip(self.states, np.split(state["edits"], state["edit_count"].cumsum()), strict=False):
            world["edits"][: len(edits)] = edits
        self._rebuild_caches(np.arange(len(self.states)))

    def close(self) -> None:
        self._pool.close()

    def _rebuild_caches(self, env_ids: Indices) -> None:
        self.states["centre"][env_ids] = NO_POSITION
        self._call(run_ticks, env_ids, np.zeros((len(env_ids), 0), np.int64))

    def _call(self, function: Callable[..., None], *arguments: Any) -> None:
        arguments = (self.states, self.rules, *arguments)
        prepare(function, arguments, f"the block world ({function.__name__})")
        function(*arguments)


@kernel
def run_ticks(worlds: Any, rules: Rules, env_ids: Array, commands: Array) -> None:
    """Run `worlds[env_ids[i]]` on `commands[i]`, one command per tick.

    A world whose `centre` is NO_POSITION first has its terrain regenerated and, at tick 0, its player spawned.
    """
    for i, env_id in enumerate(env_ids):
        w = worlds[env_id]
        if w.centre == NO_POSITION:
            w.slots[:] = NO_POSITION
            w.ceiling = 0
            w.stations = 0
            if w.ticks == 0:
                _spawn(w, rules)
        load_chunks(w, rules)
        for command in commands[i]:
            if not w.done and w.ticks < rules.limit:
                _tick(w, rules, command)


@inline
def _spawn(w: World, rules: Rules) -> None:
    w.x, w.y, w.z = 0.5, surface_height(w.seed, i64(0), i64(0)) + 1, 0.5
    w.vy = STANDING_VELOCITY
    w.grounded = True
    w.breaking = NO_POSITION
    w.held = rules.first_tool
    if w.held != EMPTY_HAND:
        w.inventory[w.held] = 1
    if rules.goal_distance:
        _place_goal(w, rules)


@inline
def _place_goal(w: World, rules: Rules) -> None:
    """Put the goal block in a random direction, and the compass's target at a random point of a disc around it."""
    goal_angle = random_bits(w.seed, GOAL_STREAM, 0, 0) % (360 * DEGREE)
    x, z = round(rules.goal_distance * sine(goal_angle)), round(rules.goal_distance * cosine(goal_angle))
    w.goal[0], w.goal[1], w.goal[2] = x, surface_height(w.seed, x, z), z
    error_angle = random_bits(w.seed, GOAL_STREAM, 0, 1) % (360 * DEGREE)
    error = COMPASS_ERROR * math.sqrt(uniform(w.seed, GOAL_STREAM, 0, 2))
    w.beacon[0] = x + 0.5 + error * sine(error_angle)
    w.beacon[1] = w.goal[1] + 1
    w.beacon[2] = z + 0.5 + error * cosine(error_angle)
    w.needle = bearing(w, w.beacon[0], w.beacon[2])


@inline
def _tick(w: World, rules: Rules, command: int) -> None:
    turn(w, command)
    interact(w, rules, command)
    move(w, rules, command & KEY_MASK)
    load_chunks(w, rules)
    w.ticks += 1
    if rules.goal_distance:
        update_compass(w)
        w.done = overlaps(w, w.goal[0], w.goal[1], w.goal[2], GOAL_MARGIN)
    elif rules.wanted_count:
        w.done = w.inventory[rules.wanted] >= rules.wanted_count
