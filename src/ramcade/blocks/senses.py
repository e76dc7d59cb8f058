"""The compact observation, which is to this world what RAM is to a console: a coarse view, and the player's state."""

import math
from typing import Any

import numpy as np

from ramcade.blocks.body import AIR_GRIP, GROUND_GRIP
from ramcade.blocks.catalogue import BLOCK
from ramcade.blocks.commands import DEGREE
from ramcade.blocks.hands import FOOTING, REACH, is_nearby, room_to_place
from ramcade.blocks.rays import SIGHT, cast, cosine, look, sine
from ramcade.blocks.records import Array, Rules, World
from ramcade.blocks.terrain import AIR, block_at
from ramcade.jit import inline, kernel, wide

SPACING = 7.5
"""The degrees between rays. Each is where the crosshair would be after a turn by a multiple of this."""
ROWS = COLUMNS = 13
BODY = (
    *("pitch", "height", "grounded", "speed", "rise", "askew_sine", "askew_cosine", "centre_ahead", "centre_right"),
    *("step_ahead", "wall_ahead", "in_reach", "broken", "resting", "room_to_place", "table_nearby", "furnace_nearby"),
)
TABLE, FURNACE = BLOCK["crafting_table"], BLOCK["furnace"]

_SPACING = round(SPACING * DEGREE)


@kernel
def sense(worlds: Any, rules: Rules, lanes: Array, kinds: Array, distances: Array, bodies: Array) -> None:
    """Fill `kinds` and `distances`, (lanes, ROWS, COLUMNS), and `bodies`, (lanes, len(BODY))."""
    easts, norths = np.empty(COLUMNS), np.empty(COLUMNS)
    for row, lane in enumerate(lanes):
        w = worlds[lane]
        for across in range(COLUMNS):
            yaw = w.yaw + (across - COLUMNS // 2) * _SPACING
            easts[across], norths[across] = sine(yaw), cosine(yaw)
        for down in range(ROWS):
            pitch = w.pitch + (down - ROWS // 2) * _SPACING
            level, dy = cosine(pitch), -sine(pitch)
            for across in range(COLUMNS):
                hit = cast(w, easts[across] * level, dy, norths[across] * level, SIGHT)
                kinds[row, down, across], distances[row, down, across] = hit[0], hit[1]
        for number, value in enumerate(_body(w, rules)):
            bodies[row, number] = value


@inline
def _body(w: World, rules: Rules) -> tuple[float, ...]:
    """In the order of BODY. The centre is that of the block in which the player would come to rest."""
    east, north = sine(w.yaw), cosine(w.yaw)
    slide = 1 / (1 - (GROUND_GRIP if w.grounded else AIR_GRIP))
    off_x, off_z = 0.5 - (w.x + w.vx * slide) % 1, 0.5 - (w.z + w.vz * slide) % 1
    x, y, z = math.floor(w.x + 0.8 * east), math.floor(w.y + 0.01), math.floor(w.z + 0.8 * north)
    target = look(w, w.pitch, w.yaw, REACH)[0]
    motion = w.pitch / DEGREE / 90, w.y / 64, 1.0 * w.grounded, math.hypot(w.vx, w.vz), w.vy
    grid = sine(4 * w.yaw), cosine(4 * w.yaw), off_x * east + off_z * north, off_x * north - off_z * east
    ahead = 1.0 * rules.solid[block_at(w, x, y, z)], 1.0 * rules.solid[block_at(w, x, y + 1, z)]
    aim = 1.0 * (target != AIR), w.progress / max(FOOTING * rules.break_ticks[target, w.held], 1), 1.0 * (w.rest > 0)
    work = 1.0 * room_to_place(w)[0], 1.0 * is_nearby(w, wide(TABLE)), 1.0 * is_nearby(w, wide(FURNACE))
    return motion + grid + ahead + aim + work
