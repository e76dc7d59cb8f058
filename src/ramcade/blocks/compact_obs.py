"""The compact observation, the block world's counterpart of RAM: a coarse grid of rays, and the player's state."""

import math
from typing import Any

import numpy as np

from ramcade.blocks.catalogue import BLOCK
from ramcade.blocks.commands import DEGREE
from ramcade.blocks.interaction import GROUND_BREAK_SPEED, REACH, is_station_nearby, placement_target
from ramcade.blocks.physics import AIR_FRICTION, GROUND_FRICTION
from ramcade.blocks.raycast import VIEW_DISTANCE, cast, cast_at_angles, cosine, sine
from ramcade.blocks.state import Array, Rules, World
from ramcade.blocks.terrain import AIR, block_at
from ramcade.jit import i64, inline, kernel

SPACING = 7.5
"""The degrees between rays. Each ray points where the crosshair would after a turn by a multiple of this."""
ROWS = COLUMNS = 13
BODY = (
    "pitch",
    "height",
    "grounded",
    "speed",
    "vertical_speed",
    "grid_sine",  # The sine and cosine of 4 * yaw, which give the player's angle to the nearest axis.
    "grid_cosine",
    "centre_ahead",  # The offset from where the player would slide to a stop to the centre of that block.
    "centre_right",
    "step_ahead",  # Whether the block ahead is solid, at the feet and at the head.
    "wall_ahead",
    "in_reach",
    "break_progress",
    "cooldown",
    "room_to_place",
    "table_nearby",
    "furnace_nearby",
)
"""The features of the player's state, in order."""

_TABLE = BLOCK["crafting_table"]
_FURNACE = BLOCK["furnace"]
_SPACING_UNITS = round(SPACING * DEGREE)


@kernel
def observe(worlds: Any, rules: Rules, env_ids: Array, kinds: Array, distances: Array, bodies: Array) -> None:
    """Fill `kinds` and `distances`, shape (envs, ROWS, COLUMNS), and `bodies`, shape (envs, len(BODY))."""
    yaw_sines, yaw_cosines = np.empty(COLUMNS), np.empty(COLUMNS)
    for i, env_id in enumerate(env_ids):
        w = worlds[env_id]
        for column in range(COLUMNS):
            yaw = w.yaw + (column - COLUMNS // 2) * _SPACING_UNITS
            yaw_sines[column], yaw_cosines[column] = sine(yaw), cosine(yaw)
        for row in range(ROWS):
            pitch = w.pitch + (row - ROWS // 2) * _SPACING_UNITS
            horizontal, dy = cosine(pitch), -sine(pitch)
            for column in range(COLUMNS):
                hit = cast(w, yaw_sines[column] * horizontal, dy, yaw_cosines[column] * horizontal, VIEW_DISTANCE)
                kinds[i, row, column] = hit[0]
                distances[i, row, column] = hit[1]
        for feature, value in enumerate(_body_features(w, rules)):
            bodies[i, feature] = value


@inline
def _body_features(w: World, rules: Rules) -> tuple[float, ...]:
    """Return the features that BODY names."""
    forward_x, forward_z = sine(w.yaw), cosine(w.yaw)
    slide_ticks = 1 / (1 - (GROUND_FRICTION if w.grounded else AIR_FRICTION))
    centre_x, centre_z = 0.5 - (w.x + w.vx * slide_ticks) % 1, 0.5 - (w.z + w.vz * slide_ticks) % 1
    x, y, z = math.floor(w.x + 0.8 * forward_x), math.floor(w.y + 0.01), math.floor(w.z + 0.8 * forward_z)
    target = cast_at_angles(w, w.pitch, w.yaw, REACH)[0]
    return (
        w.pitch / DEGREE / 90,
        w.y / 64,
        float(w.grounded),
        math.hypot(w.vx, w.vz),
        w.vy,
        sine(4 * w.yaw),
        cosine(4 * w.yaw),
        centre_x * forward_x + centre_z * forward_z,
        centre_x * forward_z - centre_z * forward_x,
        float(rules.solid[block_at(w, x, y, z)]),
        float(rules.solid[block_at(w, x, y + 1, z)]),
        _flag(target != AIR),
        w.progress / max(GROUND_BREAK_SPEED * rules.break_ticks[target, w.held], 1),
        _flag(w.rest > 0),
        _flag(placement_target(w)[0]),
        _flag(is_station_nearby(w, i64(_TABLE))),
        _flag(is_station_nearby(w, i64(_FURNACE))),
    )


@inline
def _flag(condition: bool) -> float:
    return 1.0 if condition else 0.0
