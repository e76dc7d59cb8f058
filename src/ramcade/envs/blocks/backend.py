"""The backend of the block world: a batch of worlds under the rewards and limits of one of its games."""

from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces

from ramcade.blocks import commands
from ramcade.blocks.catalogue import BLOCKS, ITEM, ITEMS
from ramcade.blocks.compact_obs import BODY, COLUMNS, ROWS
from ramcade.blocks.world import TICK_RATE, Worlds
from ramcade.envs.backend import Backend, EndReason, Inputs
from ramcade.envs.blocks import spaces as minerl
from ramcade.envs.blocks.hud import draw_hud
from ramcade.games.blocks import MINERL
from ramcade.parallel import usable_cores
from ramcade.tasks.blocks import BlockTask
from ramcade.types import Arrays, Bytes, Floats, Indices, Info, Mask, strip_prefix, with_prefix

SCREEN_SIDE = 200
_IN_HAND = np.array([item if item in minerl.IN_HAND else "other" for item in ITEMS])


class BlockBackend(Backend):
    """Takes discrete actions, and observes arrays. A frame is one tick."""

    task: BlockTask
    frame_rate = TICK_RATE
    dict_observations = True

    @classmethod
    def create(cls, task: BlockTask, num_envs: int, threads: int | None, render: bool, allow_fewer: bool) -> Self:
        return cls(task, num_envs, threads)

    @classmethod
    def describe_task(cls, task: BlockTask) -> Info:
        return {"follows": task.game.minerl, "max_steps": task.game.limit, "actions": [MINERL, *task.game.actions]}

    def __init__(self, task: BlockTask, num_envs: int, threads: int | None = None) -> None:
        self.task = task
        self.num_envs = num_envs
        self.game = game = task.game
        self.worlds = Worlds(
            num_envs,
            threads or usable_cores(),
            all_forest=game.all_forest,
            goal_distance=game.goal_distance,
            wanted=ITEM[game.wanted],
            wanted_count=game.wanted_count,
            first_tool=ITEM[game.first_tool],
            limit=task.max_frames,
        )
        self.action_names = task.actions
        self.commands = game.commands([] if task.dictionary_actions else task.actions)
        """The command of each action."""
        self.observation_spaces = self._spaces()

        item_rewards = game.each | game.once
        self._rewarded_items = [ITEM[item] for item in item_rewards]
        self._item_rewards = np.array(list(item_rewards.values()))
        self._most_rewarded = np.array([1 if item in game.once else game.wanted_count for item in item_rewards])
        self.reward_terms = list(item_rewards)
        if game.goal_reward:
            self.reward_terms.append("goal")
        if game.distance_reward:
            self.reward_terms.append("distance")

    def _spaces(self) -> dict[str, Space[Any]]:
        parts: dict[str, Space[Any]] = {}
        if "pixels" in self.task.observations:
            parts[minerl.POV] = minerl.observation_spaces(self.game)[minerl.POV]
        if "compact" in self.task.observations:
            parts["blocks"] = spaces.MultiDiscrete(np.full((ROWS, COLUMNS), len(BLOCKS)), np.uint8)
            parts["nearness"] = spaces.Box(0, 255, (ROWS, COLUMNS), np.uint8)
            parts["body"] = spaces.Box(-8, 8, (len(BODY),), np.float32)
        return parts | minerl.status_space(self.game) if parts else {}

    def reset(self, env_ids: Indices, seeds: Indices, options: Info) -> None:
        self.worlds.reset(env_ids, seeds)

    def encode(self, actions: Any, seeds: Indices) -> Inputs:
        return commands.spread(self.commands[self.action_indices(actions)], self.task.frame_skip)

    def nearest_action(self, inputs: Inputs) -> tuple[int, bool]:
        return commands.nearest(inputs, self.commands)

    def advance(self, inputs: Inputs, actions: Any, active: Mask) -> tuple[Floats, Indices]:
        before = self._potentials()
        self.worlds.run(inputs)
        end_reasons = np.zeros(self.num_envs, np.int64)
        end_reasons[self.frames >= self.task.max_frames] = EndReason.TIME_LIMIT
        end_reasons[self.worlds.states["done"] != 0] = EndReason.SUCCESS
        return self._potentials() - before, end_reasons

    def _potentials(self) -> Floats:
        """Return the potential of each reward term, shape (num_envs, terms). A step's reward is the change in it."""
        records, game = self.worlds.states, self.game
        if not game.goal_distance:
            counts = np.minimum(records["gathered"][:, self._rewarded_items], self._most_rewarded)
            return np.asarray(counts * self._item_rewards, np.float64)
        columns = [game.goal_reward * records["done"]]
        if game.distance_reward:
            squares = [(records[axis] - beacon) ** 2 for axis, beacon in zip("xyz", records["beacon"].T, strict=True)]
            columns.append(-game.distance_reward * np.sqrt(sum(squares)))
        return np.array(columns).T

    def observe(self, env_ids: Indices, out: Arrays) -> None:
        if minerl.POV in out:
            out[minerl.POV][env_ids] = self.worlds.render(env_ids)
        if "compact" in self.task.observations:
            blocks, distances, body = self.worlds.compact_obs(env_ids)
            out["blocks"][env_ids] = blocks
            out["nearness"][env_ids] = 255 / (1 + distances / 4)
            out["body"][env_ids] = body
        if minerl.STATUS in out:
            out[minerl.STATUS][env_ids] = minerl.status(self.game, self.player_state(env_ids))[minerl.STATUS]

    def player_state(self, env_ids: Indices) -> Arrays:
        """Return the inventory, the compass and the item in hand, under MineRL's flattened keys."""
        records, game = self.worlds.states, self.game
        counts = np.minimum(records["inventory"][env_ids], minerl.MAX_COUNT).astype(np.int32)
        state: Arrays = {f"inventory${item}": counts[:, ITEM[item]] for item in game.observed_items}
        if game.goal_distance:
            state[minerl.COMPASS] = records["needle"][env_ids].astype(np.float32)
        if game.workshop:
            held = records["held"][env_ids]
            state[minerl.HAND] = _IN_HAND[held]
            state[minerl.DAMAGE] = records["damage"][env_ids, held]
            state[minerl.MAX_DAMAGE] = self.worlds.rules["durability"][held]
        return state

    @property
    def frames(self) -> Indices:
        ticks: Indices = self.worlds.states["ticks"]
        return ticks

    def variables(self) -> Arrays:
        return {name: self.worlds.states[name].copy() for name in ("x", "y", "z", "ticks")}

    def render(self, env_id: int) -> Bytes:
        """Return a sharper view than the agent's, with the inventory and the compass drawn on it."""
        record = self.worlds.states[env_id]
        (view,) = self.worlds.render(np.array([env_id]), SCREEN_SIDE)
        inventory = {item: count for item, count in zip(ITEMS, record["inventory"].tolist(), strict=True) if count}
        compass = float(record["needle"]) if self.game.goal_distance else None
        return draw_hud(view, inventory, ITEMS[record["held"]], compass)

    def get_state(self) -> Arrays:
        return with_prefix("world", self.worlds.state())

    def set_state(self, state: Arrays, seeds: Indices) -> bool:
        self.worlds.load_state(strip_prefix("world", state))
        return True

    def close(self) -> None:
        self.worlds.close()
