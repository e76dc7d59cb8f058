"""A batch of worlds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.blocks.commands import Commands
from ramcade.blocks.picture import draw, make_easel
from ramcade.blocks.records import CHUNK, HEIGHT, KEPT, STORED, WORLD, Array, make_rules
from ramcade.blocks.senses import BODY, COLUMNS, ROWS, sense
from ramcade.blocks.terrain import NOWHERE, block_at
from ramcade.blocks.ticks import run_ticks
from ramcade.jit import prepare

TICK_RATE = 20
PIXELS_FOR_A_THREAD = 16384
"""Less work than this is not worth waking one."""

Lanes = NDArray[np.int64]


class Senses(NamedTuple):
    kinds: NDArray[np.uint8]
    distances: NDArray[np.float64]
    body: NDArray[np.float64]


class Worlds:
    def __init__(self, count: int, threads: int = 1, **task: int) -> None:
        """`task` gives the first fields of `Rules`."""
        self.records = np.zeros(count, WORLD)
        self.rules = make_rules(**task)
        self._easels = [make_easel() for _ in range(threads)]
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), "ramcade-blocks")

    def begin(self, lanes: Lanes, seeds: NDArray[np.int64]) -> None:
        for name in STORED:
            self.records[name][lanes] = 0
        self.records["seed"][lanes] = seeds
        self._remake(lanes)

    def run(self, commands: Commands) -> None:
        """One tick for each column of `commands`, (count, ticks). A world stands still once its task is over."""
        self._call(run_ticks, np.arange(len(self.records)), np.ascontiguousarray(commands))

    def pictures(self, lanes: Lanes, side: int = 64) -> NDArray[np.uint8]:
        pictures = np.empty((len(lanes), side, side, 3), np.uint8)
        count = max(min(len(self._easels), len(lanes), len(lanes) * side * side // PIXELS_FOR_A_THREAD), 1)
        cuts = [slice(len(lanes) * i // count, len(lanes) * (i + 1) // count) for i in range(count)]
        ours, *others = [(lanes[cut], pictures[cut], easel) for cut, easel in zip(cuts, self._easels, strict=False)]
        prepare(draw, (self.records, self.rules, *ours), "the block world (draw)")
        helpers = [self._pool.submit(draw, self.records, self.rules, *share) for share in others]
        draw(self.records, self.rules, *ours)
        for helper in helpers:
            helper.result()
        return pictures

    def senses(self, lanes: Lanes) -> Senses:
        view = (len(lanes), ROWS, COLUMNS)
        senses = Senses(np.empty(view, np.uint8), np.empty(view), np.empty((len(lanes), len(BODY))))
        self._call(sense, lanes, *senses)
        return senses

    def block(self, lane: int, x: int, y: int, z: int) -> int:
        """The kind of a block within 48 of the player's column."""
        return int(block_at(self.records[lane], x, y, z))

    def around(self, lane: int, radius: int) -> NDArray[np.uint8]:
        """The blocks within a radius of up to 48 of the player's column, by x, y and z."""
        record = self.records[lane]
        xs, zs = (np.arange(-radius, radius + 1) + int(np.floor(record[axis])) for axis in "xz")
        chunks = record["blocks"].reshape(KEPT, KEPT, CHUNK // 256, 16, 16)
        xs, ys = xs[:, None, None], np.arange(HEIGHT)[:, None]
        found: NDArray[np.uint8] = chunks[xs >> 4 & KEPT - 1, zs >> 4 & KEPT - 1, ys, xs & 15, zs & 15]
        return found

    def state(self) -> dict[str, Array]:
        state = {name: np.ascontiguousarray(self.records[name]) for name in STORED}
        return state | {"edits": np.concatenate([each["edits"][: each["edit_count"]] for each in self.records])}

    def load_state(self, state: dict[str, Array]) -> None:
        for name in STORED:
            self.records[name] = state[name]
        for record, edits in zip(self.records, np.split(state["edits"], state["edit_count"].cumsum()), strict=False):
            record["edits"][: len(edits)] = edits
        self._remake(np.arange(len(self.records)))

    def close(self) -> None:
        self._pool.shutdown()

    def _remake(self, lanes: Lanes) -> None:
        self.records["centre"][lanes] = NOWHERE
        self._call(run_ticks, lanes, np.zeros((len(lanes), 0), np.int64))

    def _call(self, function: Callable[..., None], *arguments: Any) -> None:
        arguments = (self.records, self.rules, *arguments)
        prepare(function, arguments, f"the block world ({function.__name__})")
        function(*arguments)
