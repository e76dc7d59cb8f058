"""The land. It is a function of the seed and the place, worked out a chunk at a time as the player comes near."""

import math

import numpy as np

from ramcade.blocks.catalogue import BLOCK
from ramcade.blocks.records import CHUNK, HEIGHT, KEPT, LOWEST_BIT, Rules, World
from ramcade.jit import inline, outline, unsigned, wide

AIR, BEDROCK, STONE, DIRT, GRASS, LOG, LEAVES, GOAL = (
    BLOCK[name] for name in ("air", "bedrock", "stone", "dirt", "grass", "log", "leaves", "diamond_block")
)
AROUND = 3
"""The chunks that are ready on each side of the player's own."""
GROUND, SOIL, BEDROCK_LAYERS = 68, 3, 5
PLOT = 4
"""The side of a square that holds one tree or none."""
FOREST, PLAINS = 0.55, 0.04
"""The shares of plots with a tree."""
NOWHERE = -1
HILLS, KNOLLS, WOODS, TREES, ROCK, VEINS, BEARINGS = range(7)
"""What each stream of random numbers decides."""

_HALF = 1 << 19
_WAYS = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))


@inline
def hashed(seed: int, stream: int, a: int, b: int) -> int:
    """48 random bits."""
    h = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(stream) * np.uint64(0xD6E8FEB86659FD93)
    h = (h ^ h >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9) + np.uint64(a + _HALF)
    h = (h ^ h >> np.uint64(29)) * np.uint64(0x94D049BB133111EB) + np.uint64(b + _HALF)
    h = (h ^ h >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    h = (h ^ h >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
    return wide(h >> np.uint64(16))


@inline
def uniform(seed: int, stream: int, a: int, b: int) -> float:
    return hashed(seed, stream, a, b) / 2.0**48


@outline
def _noise(seed: int, stream: int, x: float, z: float) -> float:
    """From -1 to 1, and smooth over distances below 1."""
    a, b = math.floor(x), math.floor(z)
    u, v = x - a, z - b
    u, v = u * u * (3 - 2 * u), v * v * (3 - 2 * v)
    near = uniform(seed, stream, a, b) * (1 - u) + uniform(seed, stream, a + 1, b) * u
    far = uniform(seed, stream, a, b + 1) * (1 - u) + uniform(seed, stream, a + 1, b + 1) * u
    return 2 * (near * (1 - v) + far * v) - 1


@outline
def ground(seed: int, x: int, z: int) -> int:
    """The height of the grass."""
    hills, knolls = _noise(seed, wide(HILLS), x / 44 + 0.3, z / 44 + 0.6), _noise(seed, wide(KNOLLS), x / 13, z / 13)
    return math.floor(GROUND + 10 * hills + 2 * knolls)


@inline
def place_number(x: int, y: int, z: int) -> int:
    return (x + _HALF) << 28 | (z + _HALF) << 8 | y


@inline
def place_of(number: int) -> tuple[int, int, int]:
    """Undoes `place_number`. The height is always one that `index` takes, even from a damaged file."""
    return (number >> 28) - _HALF, min(number & 0xFF, HEIGHT - 1), (number >> 8 & 0xFFFFF) - _HALF


@inline
def _slot(x: int, z: int) -> int:
    return (x >> 4 & KEPT - 1) * KEPT + (z >> 4 & KEPT - 1)


@inline
def index(x: int, y: int, z: int) -> int:
    """Into `World.blocks`. Any x and z stay inside it, and y must be from 0 to below HEIGHT."""
    return _slot(x, z) * CHUNK + (y << 8 | (x & 15) << 4 | z & 15)


@inline
def column(x: int, z: int) -> int:
    """Into `World.columns`."""
    return unsigned((x & 16 * KEPT - 1) * 16 * KEPT + (z & 16 * KEPT - 1))


@inline
def block_at(w: World, x: int, y: int, z: int) -> int:
    return AIR if y >= HEIGHT else BEDROCK if y < 0 else wide(w.blocks[index(x, y, z)])


@outline
def change_block(w: World, rules: Rules, x: int, y: int, z: int, kind: int) -> None:
    if w.edit_count < len(w.edits):
        w.edits[w.edit_count] = place_number(x, y, z) << 8 | kind
        w.edit_count += 1
        _put(w, rules, x, y, z, kind)


@outline
def make_surroundings(w: World, rules: Rules) -> None:
    """Make whichever chunks near the player are missing."""
    x, z = math.floor(w.x) & ~15, math.floor(w.z) & ~15
    if w.centre == place_number(x, 0, z):
        return
    w.centre = place_number(x, 0, z)
    for left in range(x - 16 * AROUND, x + 16 * AROUND + 1, 16):
        for front in range(z - 16 * AROUND, z + 16 * AROUND + 1, 16):
            if w.slots[_slot(left, front)] != place_number(left, 0, front):
                w.slots[_slot(left, front)] = place_number(left, 0, front)
                _lay_ground(w, left, front)
                _sow_ores(w, rules, left, front)
                _plant_trees(w, rules, left, front)
                _redo_edits(w, rules, left, front)


@inline
def _put(w: World, rules: Rules, x: int, y: int, z: int, kind: int) -> None:
    _fill(w, x, y, z, kind)
    w.stations |= rules.is_station[kind]


@inline
def _fill(w: World, x: int, y: int, z: int, kind: int) -> None:
    w.blocks[index(x, y, z)] = kind
    w.columns[column(x, z)] |= 1 << max(y - LOWEST_BIT, 0)
    w.ceiling = max(w.ceiling, y + 1)


@inline
def _lay_ground(w: World, left: int, front: int) -> None:
    first, lowest = index(left, 0, front), GROUND - 12 - SOIL
    w.blocks[first : first + (lowest << 8)] = STONE
    w.blocks[first + (lowest << 8) : first + CHUNK] = AIR
    for x in range(left, left + 16):
        for z in range(front, front + 16):
            top, foot, bits = ground(w.seed, x, z), index(x, 0, z), hashed(w.seed, ROCK, x, z)
            w.columns[column(x, z)] = (1 << top - LOWEST_BIT) - 1
            for y in range(BEDROCK_LAYERS):
                if (bits >> 8 * y & 0xFF) % BEDROCK_LAYERS >= y:
                    w.blocks[foot + (y << 8)] = BEDROCK
            for y in range(lowest, top):
                w.blocks[foot + (y << 8)] = STONE if y < top - SOIL else DIRT
            _fill(w, x, top, z, GOAL if (x, top, z) == (w.goal[0], w.goal[1], w.goal[2]) else GRASS)


@inline
def _sow_ores(w: World, rules: Rules, left: int, front: int) -> None:
    """A vein is a random walk. One that leaves the chunk comes in again on its other side."""
    chunk = hashed(w.seed, VEINS, left, front)
    for ore in range(len(rules.ores)):
        for vein in range(rules.ores[ore, 2]):
            bits = hashed(chunk, ore, vein, 0)
            x, z, y = bits & 15, bits >> 4 & 15, (bits >> 8) % wide(rules.ores[ore, 1])
            for step in range(rules.ores[ore, 3]):
                if block_at(w, left + (x & 15), y, front + (z & 15)) == STONE:
                    w.blocks[index(left + (x & 15), y, front + (z & 15))] = rules.ores[ore, 0]
                way = hashed(chunk, ore, vein, step + 1) % 6
                x, y, z = x + _WAYS[way][0], y + _WAYS[way][1], z + _WAYS[way][2]


@inline
def _plant_trees(w: World, rules: Rules, left: int, front: int) -> None:
    """Those of the plots round the chunk too, since their leaves reach into it."""
    for plot_x in range(left - PLOT, left + 16 + PLOT, PLOT):
        for plot_z in range(front - PLOT, front + 16 + PLOT, PLOT):
            bits = hashed(w.seed, TREES, plot_x, plot_z)
            wooded = rules.all_forest or _noise(w.seed, wide(WOODS), plot_x / 56 + 0.5, plot_z / 56 + 0.5) > 0
            x, z = plot_x + (bits >> 16 & 0xFF) % 3, plot_z + (bits >> 24 & 0xFF) % 3
            in_the_way = max(abs(x), abs(z)) <= 2 or (x == w.goal[0] and z == w.goal[2])
            if (bits & 0xFFFF) < 0x10000 * (FOREST if wooded else PLAINS) and not in_the_way:
                _grow(w, left, front, x, z, 4 + (bits >> 32 & 0xFF) % 3)


@inline
def _grow(w: World, left: int, front: int, x: int, z: int, trunk: int) -> None:
    root = ground(w.seed, x, z)
    for y in range(root + 1, root + trunk + 3):
        radius = 0 if y < root + trunk - 1 else 2 if y <= root + trunk else 1
        for across in range(max(x - radius, left), min(x + radius + 1, left + 16)):
            for along in range(max(z - radius, front), min(z + radius + 1, front + 16)):
                corner = abs(across - x) == abs(along - z) == radius > 0
                if across == x and along == z and y <= root + trunk:
                    _fill(w, x, y, z, LOG)
                elif w.blocks[index(across, y, along)] == AIR and not (corner and y != root + trunk + 1):
                    _fill(w, across, y, along, LEAVES)


@inline
def _redo_edits(w: World, rules: Rules, left: int, front: int) -> None:
    for number in range(w.edit_count):
        edit = w.edits[number]
        x, y, z = place_of(edit >> 8)
        if x & ~15 == left and z & ~15 == front:
            _put(w, rules, x, y, z, edit & 0xFF)
