import math

import numpy as np
import pytest
from numba import njit

from ramcade.blocks import commands
from ramcade.blocks.catalogue import BLOCK, ITEM
from ramcade.blocks.commands import DEGREE
from ramcade.blocks.raycast import VIEW_DISTANCE, cast
from ramcade.blocks.render import MISS, PACKET_SIZE
from ramcade.blocks.state import HEIGHT
from ramcade.blocks.terrain import AIR, block_index, change_block
from ramcade.blocks.world import Worlds

ONLY = np.zeros(1, np.int64)
SIDE = math.isqrt(PACKET_SIZE)


@njit
def blocks_hit(w, directions):
    hits = [cast(w, dx, dy, dz, VIEW_DISTANCE) for dx, dy, dz in directions]
    return np.array([MISS if kind == AIR else block_index(x, y, z) for kind, _, x, y, z, _ in hits])


def wrong_pixels(worlds):
    """How many of the picture's rays meet another block than a ray that visits every block on its way."""
    w = worlds.states[0]
    pitch, yaw = np.radians([w.pitch / DEGREE, w.yaw / DEGREE])
    ahead = np.array([np.sin(yaw) * np.cos(pitch), -np.sin(pitch), np.cos(yaw) * np.cos(pitch)])
    right = np.array([np.cos(yaw), 0, -np.sin(yaw)])
    down, across = (2 * np.indices((SIDE, SIDE)).reshape(2, -1, 1) + 1) / SIDE - 1
    directions = ahead + across * right - down * np.cross(ahead, right)
    directions /= np.linalg.norm(directions, axis=1)[:, None]
    worlds.render(ONLY, SIDE)
    return np.count_nonzero(worlds._scratch[0][1].hit != blocks_hit(w, directions))


def new_world(seed, **task):
    worlds = Worlds(1, limit=18_000, **task)
    worlds.reset(ONLY, np.array([seed]))
    return worlds


@pytest.mark.slow
@pytest.mark.parametrize("forest", [0, 1])
def test_rays_that_skip_empty_space_miss_nothing_that_was_grown_built_or_dug(forest):
    worlds, rng = new_world(5, all_forest=forest, first_tool=ITEM["iron_pickaxe"]), np.random.default_rng(0)
    w, wrong = worlds.states[0], []
    for _ in range(150):
        w.x, w.z = w.x + rng.normal(-2, 9), w.z + rng.normal(2, 9)
        worlds.run(np.zeros((1, 0), np.int64))
        w.y = np.flatnonzero(worlds.around(0, 0))[-1] + rng.uniform(-6, 6)
        for x, y, z in np.floor(rng.normal((w.x, w.y, w.z), (6, 3, 6), (12, 3))).astype(int).tolist():
            change_block(w, worlds.rules, x, min(y, HEIGHT - 1), z, rng.choice([AIR, BLOCK["stone"]]))
        w.pitch, w.yaw = rng.integers(-90 * DEGREE, 90 * DEGREE), rng.integers(-180 * DEGREE, 180 * DEGREE)
        wrong.append(wrong_pixels(worlds))
    assert max(wrong) <= 2 and sum(wrong) < 30


@pytest.mark.parametrize("feet", [1, 30.5, 88, HEIGHT - 1, HEIGHT + 1.25])
@pytest.mark.parametrize("pitch", [-90, 0, 37, 90])
def test_the_view_holds_from_a_deep_shaft_to_above_the_top_of_the_world(feet, pitch):
    worlds = new_world(2)
    w = worlds.states[0]
    for y in range(1, w.ceiling):
        change_block(w, worlds.rules, 0, y, 0, AIR)
    w.x, w.y, w.z, w.pitch, w.yaw = 0.31, feet, 0.58, pitch * DEGREE, 20 * DEGREE
    assert wrong_pixels(worlds) <= 1


def test_a_picture_is_the_same_after_any_other():
    worlds = Worlds(2)
    worlds.reset(np.arange(2), np.array([1, 2]))
    assert np.array_equal(worlds.render(np.array([0, 1]), 50)[1], new_world(2).render(ONLY, 50)[0])


def test_only_the_block_under_attack_cracks():
    worlds = new_world(0)
    worlds.run(np.full((1, 1), commands.parse("pitch:60")))
    before = worlds.render(ONLY)[0].astype(int)
    worlds.run(np.full((1, 10), commands.parse("attack")))
    change = (worlds.render(ONLY)[0] - before).sum(axis=2)
    rows, columns = np.nonzero(change)
    assert change.max() == 0 and len(rows) > 50
    assert rows.min() < 32 < rows.max() < rows.min() + 24 and columns.min() < 32 < columns.max() < columns.min() + 24
