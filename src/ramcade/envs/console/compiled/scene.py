"""The `scene` and `location` observations of one env. docs/observations.md describes them.

Each is a vector of categorical values, in which 0 means that there is nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.nes.core import sprites
from ramcade.consoles.nes.video import HEIGHT, HIDDEN_Y, NUM_SPRITES, WIDTH
from ramcade.envs.console.compiled import screen as ppu
from ramcade.envs.console.compiled.screen import BLOCK, COLUMNS, LOOKS, PALETTES, ROWS, Screen, spread
from ramcade.jit import i64, inline, noinline, u64
from ramcade.types import Bytes, Floats, Indices

CELLS = COLUMNS * ROWS
MIDDLE = 120
"""How far the player is from the left of the scene, and from its top."""
SPRITE_KINDS = 16
NOW, EARLIER = 1, 2
"""The bits of a cell of the motion grid, which is twice as fine: a sprite is there, and one was there a step ago."""
POSES = 128
"""The tiles of the sprites at the player are hashed into so many flags. They tell standing from falling, for one."""
MAX_MOVE = 32
"""In pixels a step."""

# Where each part of the scene begins, and the greatest value of each entry.
TILES, SPRITES, MOTION, POSE = 0, CELLS, 2 * CELLS, 6 * CELLS
PAD, PLAYER = POSE + POSES, POSE + POSES + 2
SCENE_MAXIMUMS = np.concatenate(
    [
        np.repeat([PALETTES * LOOKS, SPRITE_KINDS, NOW | EARLIER, 1], [CELLS, CELLS, 4 * CELLS, POSES]),
        [16, 4],  # the d-pad; A and B
        [8, 8, 32, 32, MAX_MOVE + 1, MAX_MOVE + 1],  # x and y: within a block, on the screen, and their change
    ]
)
LOCATION_SLOTS = 8192
LOCATION_MAXIMUMS = np.array([LOCATION_SLOTS] * 2)

KNOWN, MAP, X, Y, CAMERA_X, CAMERA_Y = range(6)
"""The order of a position's rows in the rules' table."""
CONVENTIONS = 6
"""The ways in which `on_screen` can read a position that has no camera."""
NEAR = 12
"""A sprite whose corner is this close to a point, in pixels, counts as being at it."""

SCENE_MEMORY = np.dtype(
    [
        ("oam", np.uint8, 4 * NUM_SPRITES),  # as the last step left it
        ("earlier_oam", np.uint8, 4 * NUM_SPRITES),  # a step before that
        ("last_frame_oam", np.uint8, 4 * NUM_SPRITES),  # a frame before it
        *((name, np.int64) for name in ("x", "y", "moved_x", "moved_y", "screen_x", "screen_y")),
        *((name, np.int64) for name in ("scroll_x", "scroll_y", "scrolled_x", "scrolled_y")),
        ("votes", np.int64, CONVENTIONS),
    ],
    align=True,
)


class Scenes(NamedTuple):
    """What the scenes of a batch of envs are made from."""

    machines: Bytes
    cartridge: int
    is_gameboy: bool
    values: Floats
    """The rules' table."""
    position_rows: Indices
    """Empty if the game has no position. Without a camera, it has only four."""
    playfield: Indices
    """The part of the screen that is not a status bar: left, top, right and bottom."""
    memories: NDArray[Any]
    """Of SCENE_MEMORY, one for each env. Empty if no scene is observed."""


@inline
def screen_of(scenes: Scenes, env: int) -> Screen:
    return Screen(i64(scenes.machines[env].ctypes.data), scenes.cartridge, scenes.is_gameboy)


# What is remembered from step to step


@inline
def before_last_frame(scenes: Scenes, env: int) -> None:
    """Note the sprites of a step's last frame but one, so that one which flickers is not missed."""
    ppu.copy_sprites(screen_of(scenes, env), scenes.memories[env].last_frame_oam)


@noinline
def update(scenes: Scenes, env: int, begins_episode: bool) -> None:
    """Take note of the step that has just been played, or of an episode's first state."""
    screen, memory = screen_of(scenes, env), scenes.memories[env]
    scroll_x, scroll_y = ppu.scroll(screen)
    height = ppu.map_height(screen)
    has_position = len(scenes.position_rows) > 0
    x = position(scenes, env, X) if has_position else MIDDLE
    y = position(scenes, env, Y) if has_position else MIDDLE
    if begins_episode:
        before_last_frame(scenes, env)
        memory.x, memory.y, memory.scroll_x, memory.scroll_y = x, y, scroll_x, scroll_y
        memory.votes[:] = 0
    for i in range(len(memory.oam)):
        memory.earlier_oam[i] = memory.last_frame_oam[i] if begins_episode else memory.oam[i]
    ppu.copy_sprites(screen, memory.oam)
    memory.moved_x, memory.moved_y = wrapped(x - memory.x, 256), wrapped(y - memory.y, 256)
    memory.scrolled_x = wrapped(scroll_x - memory.scroll_x, WIDTH)
    memory.scrolled_y = wrapped(scroll_y - memory.scroll_y, height)
    memory.x, memory.y, memory.scroll_x, memory.scroll_y = x, y, scroll_x, scroll_y

    if not has_position:
        memory.screen_x, memory.screen_y = x, y
    elif len(scenes.position_rows) > CAMERA_X:
        memory.screen_x, memory.screen_y = x - position(scenes, env, CAMERA_X), y - position(scenes, env, CAMERA_Y)
    else:  # The player is a sprite, so the right convention is the one that has most often led to a sprite.
        best = 0
        for convention in range(CONVENTIONS):
            memory.votes[convention] += has_sprite_near(memory.oam, *on_screen(memory, convention, height))
            if memory.votes[convention] > memory.votes[best]:
                best = convention
        memory.screen_x, memory.screen_y = on_screen(memory, best, height)


@inline
def position(scenes: Scenes, env: int, which: int) -> int:
    return i64(math.floor(scenes.values[scenes.position_rows[which], env]))


@inline
def wrapped(change: int, period: int) -> int:
    """Return the change of least magnitude, for a number that wraps round."""
    return (change + period // 2) % period - period // 2


@inline
def on_screen(memory: Any, convention: int, map_height: int) -> tuple[int, int]:
    """Return where a position is on the screen. Each axis may count from the screen's edge or from the map's, and a
    map's pages may be 240 or 256 pixels high."""
    x = (memory.x - memory.scroll_x * (convention % 2)) % WIDTH
    if convention < 2:
        return x, memory.y % 256
    if convention < 4:
        return x, (memory.y - memory.scroll_y) % map_height
    return x, (memory.y % 256 - memory.scroll_y) % map_height


@inline
def has_sprite_near(oam: Bytes, x: int, y: int) -> bool:
    left, top, found = np.uint8(x - NEAR), np.uint8(y - NEAR), False
    for sprite in range(NUM_SPRITES):  # In bytes and with no branch, so that it takes a few vector instructions.
        sprite_x, sprite_y = oam[u64(4 * sprite + 3)], oam[u64(4 * sprite)]
        is_near = max(np.uint8(sprite_x - left), np.uint8(sprite_y - top)) <= 2 * NEAR
        found |= is_near & (sprite_y < HIDDEN_Y)
    return found


# The observations


@noinline
def observe_scene(scenes: Scenes, env: int, scene: Bytes) -> None:
    """Fill `scene`, after `update`."""
    screen, memory = screen_of(scenes, env), scenes.memories[env]
    scene[:] = 0
    left, top = memory.screen_x - MIDDLE, memory.screen_y - MIDDLE
    ppu.add_blocks(screen, scenes.playfield, left, top, scene[TILES:])
    clear_interiors(scene)
    add_sprites(screen, scenes.playfield, memory, left, top, scene)
    scene[PAD] = 1 + (ppu.buttons(screen) >> 4)
    scene[PAD + 1] = 1 + (ppu.buttons(screen) & 3)
    scene[PLAYER] = 1 + (memory.screen_x + memory.scroll_x) % BLOCK // 2
    scene[PLAYER + 1] = 1 + (memory.screen_y + memory.scroll_y) % BLOCK // 2
    if len(scenes.position_rows):
        scene[PLAYER + 2] = 1 + min(max(memory.screen_x, 0), 255) // 8
        scene[PLAYER + 3] = 1 + min(max(memory.screen_y, 0), 255) // 8
    moved_x = memory.moved_x if len(scenes.position_rows) else memory.scrolled_x
    moved_y = memory.moved_y if len(scenes.position_rows) else memory.scrolled_y
    scene[PLAYER + 4] = 1 + (min(max(moved_x, -MAX_MOVE), MAX_MOVE) + MAX_MOVE) // 2
    scene[PLAYER + 5] = 1 + (min(max(moved_y, -MAX_MOVE), MAX_MOVE) + MAX_MOVE) // 2


@inline
def clear_interiors(scene: Bytes) -> None:
    """Clear each block that has its like on all four sides, as in open water. The outline of such an area says as much,
    and is far cheaper for a network. The grid's edge counts as alike, but at the top."""
    tiles, marks = scene[TILES : TILES + CELLS], scene[SPRITES : SPRITES + CELLS]  # The sprites are yet to come.
    for row in range(1, ROWS):
        for column in range(COLUMNS):
            cell = row * COLUMNS + column
            kind = tiles[u64(cell)]
            left, right = tiles[u64(cell - (column > 0))], tiles[u64(cell + (column < COLUMNS - 1))]
            above, below = tiles[u64(cell - COLUMNS)], tiles[u64(cell + COLUMNS * (row < ROWS - 1))]
            marks[u64(cell)] = (kind == left) & (kind == right) & (kind == above) & (kind == below)
    for cell in range(CELLS):
        tiles[cell] = 0 if marks[cell] else tiles[cell]
        marks[cell] = 0


@inline
def add_sprites(screen: Screen, view: Indices, memory: Any, left: int, top: int, scene: Bytes) -> None:
    """Mark where sprites are, of what kind, and where they were. Their order, which games shuffle, has no effect."""
    height, band = ppu.sprite_settings(screen)
    for age, oam in enumerate((memory.oam, memory.last_frame_oam, memory.earlier_oam)):
        is_earlier = age == 2
        for sprite in range(NUM_SPRITES):
            sprite_x, sprite_y = i64(oam[4 * sprite + 3]), i64(oam[4 * sprite])
            if sprite_y >= HIDDEN_Y or (age == 1 and has_sprite_near(memory.oam, sprite_x, sprite_y)):
                continue
            for half in range(height):
                x, y = sprite_x + 4, sprite_y + 5 + 8 * half  # A sprite is drawn a line below its y.
                if not (view[0] <= x < view[2] and view[1] <= y < view[3]):
                    continue
                x -= left + memory.scrolled_x * is_earlier
                y -= top + memory.scrolled_y * is_earlier
                if not (0 <= x < WIDTH and 0 <= y < HEIGHT):
                    continue
                tile = ppu.sprite_tile(screen, height, band, oam, sprite, half)
                if tile < 0:
                    continue
                scene[u64(MOTION + (y >> 3) * 2 * COLUMNS + (x >> 3))] |= EARLIER if is_earlier else NOW
                if age == 0 and max(abs(x - MIDDLE), abs(y - MIDDLE)) <= NEAR:
                    scene[u64(POSE + spread(2 * tile + bool(oam[4 * sprite + 2] & sprites.FLIP_X), POSES))] = 1
                if not is_earlier:
                    cell = u64(SPRITES + (y >> 4) * COLUMNS + (x >> 4))
                    scene[cell] = max(scene[cell], sprite_kind(tile, oam[4 * sprite + 2] & 3))


@inline
def sprite_kind(tile: int, palette: int) -> int:
    """Return a kind from 1 up. The parts and poses of a figure are neighbours in CHR, so sixteen tiles share one."""
    return 1 + (tile // 16 + 5 * i64(palette) + spread(tile // 256, SPRITE_KINDS)) % SPRITE_KINDS


@noinline
def observe_location(scenes: Scenes, env: int, cell: int, location: NDArray[np.int32]) -> None:
    """Fill `location` with two hashes of the player's map and place: a coarse one, and a fine one."""
    location[:] = 0
    if position(scenes, env, KNOWN):
        map_id, x, y = position(scenes, env, MAP), position(scenes, env, X) // cell, position(scenes, env, Y) // cell
        location[0] = 1 + spread((spread(map_id, 2**30) * 4099 + y // 16) * 4099 + x // 2, LOCATION_SLOTS)
        location[1] = 1 + spread((spread(map_id, 2**30) * 4099 + y // 2) * 4099 + x, LOCATION_SLOTS)
