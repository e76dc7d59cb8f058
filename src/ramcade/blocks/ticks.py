"""Beginning a world, and running it."""

import math
from typing import Any

from ramcade.blocks.body import bearing, overlaps, swing_needle, turn, walk
from ramcade.blocks.commands import DEGREE, HELD
from ramcade.blocks.hands import work
from ramcade.blocks.rays import cosine, sine
from ramcade.blocks.records import Array, Rules, World
from ramcade.blocks.terrain import BEARINGS, NOWHERE, ground, hashed, make_surroundings, uniform
from ramcade.jit import inline, kernel, wide

COMPASS_ERROR = 8
"""The compass points at a place up to this many blocks from the goal."""
TOUCH = 0.01


@kernel
def run_ticks(worlds: Any, rules: Rules, lanes: Array, commands: Array) -> None:
    """Give `worlds[lanes[i]]` the row `commands[i]`. A world whose `centre` is NOWHERE first has its land made; and if
    it has had no tick, it is begun from its seed."""
    for row, lane in enumerate(lanes):
        w = worlds[lane]
        if w.centre == NOWHERE:
            w.slots[:], w.ceiling, w.stations = NOWHERE, 0, 0
            if not w.ticks:
                _begin(w, rules)
        make_surroundings(w, rules)
        for command in commands[row]:
            if not w.done and w.ticks < rules.limit:
                _tick(w, rules, command)


@inline
def _begin(w: World, rules: Rules) -> None:
    w.x, w.y, w.z = 0.5, ground(w.seed, wide(0), wide(0)) + 1, 0.5
    w.vy, w.grounded, w.breaking = -0.0784, 1, NOWHERE
    w.held = rules.first_tool
    w.inventory[w.held] = w.held != 0
    if rules.goal_distance:
        way, error = hashed(w.seed, BEARINGS, 0, 0) % (360 * DEGREE), hashed(w.seed, BEARINGS, 0, 1) % (360 * DEGREE)
        x, z = round(rules.goal_distance * sine(way)), round(rules.goal_distance * cosine(way))
        w.goal[0], w.goal[1], w.goal[2] = x, ground(w.seed, x, z), z
        off = COMPASS_ERROR * math.sqrt(uniform(w.seed, BEARINGS, 0, 2))
        w.beacon[0], w.beacon[1], w.beacon[2] = (
            x + 0.5 + off * sine(error),
            w.goal[1] + 1,
            z + 0.5 + off * cosine(error),
        )
        w.needle = bearing(w, w.beacon[0], w.beacon[2])


@inline
def _tick(w: World, rules: Rules, command: int) -> None:
    turn(w, command)
    work(w, rules, command)
    walk(w, rules, command & HELD)
    make_surroundings(w, rules)
    w.ticks += 1
    if rules.goal_distance:
        swing_needle(w)
        w.done = overlaps(w, w.goal[0], w.goal[1], w.goal[2], TOUCH)
    elif rules.wanted_count:
        w.done = w.inventory[rules.wanted] >= rules.wanted_count
