"""The Env of the block world: a batch of worlds under the rewards and limits of one of its games."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ramcade.blocks import commands
from ramcade.blocks.catalogue import BLOCKS, ITEM, ITEMS
from ramcade.blocks.commands import Commands
from ramcade.blocks.senses import BODY, COLUMNS, ROWS
from ramcade.blocks.worlds import TICK_RATE, Worlds
from ramcade.consoles.base import Bytes, Indices, usable_cores
from ramcade.envs import minerl
from ramcade.envs.base import Arrays, Ending, Env
from ramcade.envs.captions import captioned
from ramcade.errors import RamcadeError
from ramcade.games.blocks import BLOCK_GAMES, MINERL
from ramcade.games.task import Task
from ramcade.recordings import pack

SCREEN_SIDE = 200
_IN_HAND = np.array([item if item in minerl.IN_HAND else "other" for item in ITEMS])


class Ticks(NamedTuple):
    """Given to `step` in place of actions, it is played as it is."""

    commands: Commands
    """(count, ticks)"""


class BlockEnv(Env):
    frame_rate = TICK_RATE

    def __init__(self, task: Task, count: int, threads: int | None = None, render_mode: str | None = None) -> None:
        """`task` is a settled one."""
        self.game = game = BLOCK_GAMES[task.game]
        self.frame_skip, self.limit = task.frame_skip or 1, task.max_frames or game.limit
        items = {"wanted": ITEM[game.wanted], "first_tool": ITEM[game.first_tool], "limit": self.limit}
        land = game.model_dump(include={"all_forest", "goal_distance", "wanted_count"})
        self.worlds = Worlds(count, threads or usable_cores(), **land, **items)
        self.takes_dictionaries = task.actions == [MINERL]
        self.commands = game.commands([] if self.takes_dictionaries else task.actions)
        paying = game.each | game.once
        self._items, self._prices = [ITEM[item] for item in paying], np.array(list(paying.values()))
        self._most = np.array([1 if item in game.once else game.wanted_count for item in paying])
        terms = [*paying, *["goal"] * bool(game.goal_reward), *["distance"] * bool(game.distance_reward)]
        super().__init__(task, count, self._spaces(task.obs), task.actions, terms, render_mode, as_dict=True)
        if self.takes_dictionaries:
            self.single_action_space = minerl.action_space(game)
            self.action_space = batch_space(self.single_action_space, count)
        if task.obs == [MINERL]:
            self.single_observation_space = minerl.nested(minerl.observation_spaces(game), spaces.Dict)
            self.observation_space = batch_space(self.single_observation_space, count)
        self.metadata["render_fps"] = TICK_RATE / self.frame_skip
        self._rewarded_at = np.zeros(count, np.int64)
        self._played: list[list[int]] = [[] for _ in range(count)]

    def screen(self, lane: int = 0) -> Bytes:
        """Sharper than what the agent sees, and with what the player carries."""
        record, (picture,) = self.worlds.records[lane], self.worlds.pictures(np.array([lane]), SCREEN_SIDE)
        carried = {item: count for item, count in zip(ITEMS, record["inventory"].tolist(), strict=True) if count}
        needle = float(record["needle"]) if self.game.goal_distance else None
        return captioned(picture, carried, ITEMS[record["held"]], needle)

    def facts(self, lanes: Indices) -> Arrays:
        """MineRL's observation without the picture, under joined keys."""
        records, game = self.worlds.records, self.game
        counts = np.minimum(records["inventory"][lanes], minerl.MAX_COUNT).astype(np.int32)
        facts: Arrays = {f"inventory${item}": counts[:, ITEM[item]] for item in game.seen_items}
        if game.goal_distance:
            facts[minerl.COMPASS] = records["needle"][lanes].astype(np.float32)
        if game.workshop:
            held = records["held"][lanes]
            facts[minerl.HAND], facts[minerl.DAMAGE] = _IN_HAND[held], records["damage"][lanes, held]
            facts[minerl.MAX_DAMAGE] = self.worlds.rules["durability"][held]
        return facts

    def nearest_action(self, ticks: Commands) -> tuple[int, bool]:
        """The action that is most like a step's ticks, and whether it is the very same."""
        return commands.nearest(ticks, self.commands)

    def one_action(self, action: Any) -> Any:
        return action if self.takes_dictionaries else super().one_action(action)

    def state(self) -> Arrays:
        world = {f"world.{name}": array for name, array in self.worlds.state().items()}
        return super().state() | world | {"rewarded_at": self._rewarded_at}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self.worlds.load_state({key.removeprefix("world."): a for key, a in state.items() if key.startswith("world.")})
        self._rewarded_at = state["rewarded_at"].copy()

    def close_extras(self, **kwargs: Any) -> None:
        super().close_extras()
        self.worlds.close()

    def _spaces(self, kinds: list[str]) -> dict[str, Space[Any]]:
        parts = minerl.observation_spaces(self.game)
        if kinds == [MINERL]:
            return parts
        parts = {minerl.POV: parts[minerl.POV]} if "pixels" in kinds else {}
        if "compact" in kinds:
            parts["blocks"] = spaces.MultiDiscrete(np.full((ROWS, COLUMNS), len(BLOCKS)), np.uint8)
            parts["nearness"] = spaces.Box(0, 255, (ROWS, COLUMNS), np.uint8)
            parts["body"] = spaces.Box(-8, 8, (len(BODY),), np.float32)
        return parts | minerl.status_space(self.game)

    def _checked(self, actions: Any) -> Commands:
        """Gives the ticks to play."""
        if isinstance(actions, Ticks):
            return actions.commands
        if not self.takes_dictionaries or not self._seen:
            return commands.spread(self.commands[super()._checked(actions)], self.frame_skip)
        if not isinstance(actions, Mapping):
            raise RamcadeError(
                f"{self.task.game} takes MineRL's dictionaries, such as {{'forward': 1}}, not {actions!r:.60}. "
                "For numbered actions, name a set: actions='basic'."
            )
        return commands.spread(commands.encode(actions, self.num_envs, self.game.all_choices), self.frame_skip)

    def _restart(self, lanes: Indices) -> None:
        self.worlds.begin(lanes, self._seeds[lanes])
        self._rewarded_at[lanes] = 0
        for lane in lanes.tolist():
            self._played[lane] = []

    def _advance(self, actions: Commands) -> tuple[NDArray[np.float64], Indices]:
        before = self._worth()
        self.worlds.run(actions)
        paid, ticks = self._worth() - before, self.worlds.records["ticks"]
        for lane, played in enumerate(self._played if self.recorded_by else ()):
            played += actions[lane, : ticks[lane] - len(played)].tolist()
        endings = (ticks >= self.limit) * np.int64(Ending.TIME_LIMIT)
        if self.task.patience:
            self._rewarded_at = np.where(paid.sum(axis=1) > 0, ticks, self._rewarded_at)
            endings[ticks - self._rewarded_at >= self.task.patience] = Ending.STALLED
        endings[self.worlds.records["done"] != 0] = Ending.SUCCESS
        return paid, endings

    def _worth(self) -> NDArray[np.float64]:
        """Of each term, for the worlds as they stand. A step pays the change in it."""
        records, game = self.worlds.records, self.game
        if not game.goal_distance:
            worth: NDArray[np.float64] = np.minimum(records["gathered"][:, self._items], self._most) * self._prices
            return worth
        columns = [game.goal_reward * records["done"]]
        if game.distance_reward:
            away = sum((records[axis] - beacon) ** 2 for axis, beacon in zip("xyz", records["beacon"].T, strict=True))
            columns.append(-game.distance_reward * np.sqrt(away))
        return np.array(columns).T

    def _observe(self, lanes: Indices) -> Arrays:
        kinds = self.task.obs
        parts: Arrays = {} if kinds == ["compact"] else {minerl.POV: self.worlds.pictures(lanes)}
        if kinds == [MINERL]:
            return parts | self.facts(lanes)
        if "compact" in kinds:
            blocks, distances, body = self.worlds.senses(lanes)
            nearness = (255 / (1 + distances / 4)).astype(np.uint8)
            parts |= {"blocks": blocks, "nearness": nearness, "body": body.astype(np.float32)}
        return parts | minerl.status(self.game, self.facts(lanes))

    def _present(self, parts: Arrays) -> Any:
        if self.task.obs != [MINERL]:
            return parts
        return minerl.nested({key: str(x) if isinstance(x, str) else np.asarray(x) for key, x in parts.items()})

    def _variables(self) -> Arrays:
        return {name: self.worlds.records[name].copy() for name in ("x", "y", "z", "ticks")}

    def _inputs(self, lane: int) -> tuple[list[tuple[int, int]], None]:
        return pack(self._played[lane]), None
