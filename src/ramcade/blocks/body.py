"""Walking, jumping, turning and the compass, one tick at a time. The constants are Minecraft's."""

import math

from ramcade.blocks.commands import BACK, DEGREE, FORWARD, JUMP, LEFT, PITCH_AT, RIGHT, SNEAK, SPRINT, YAW_AT
from ramcade.blocks.rays import ALONG_X, ALONG_Y, ALONG_Z, cosine, sine
from ramcade.blocks.records import Rules, World
from ramcade.blocks.terrain import block_at
from ramcade.jit import inline, outline, wide

HALF_WIDTH, TALL = 0.3, 1.8
GROUND_PUSH, AIR_PUSH, GROUND_GRIP, AIR_GRIP = 0.1, 0.02, 0.546, 0.91
LEAP, GRAVITY, DRAG = 0.42, 0.08, 0.98
SPRINTING, SNEAKING = 1.3, 0.3
GAP = 1e-7
"""A body that rests against a block does not overlap it."""
STRIDE = 0.5
"""A longer move is made in parts, so that it passes through nothing."""


@inline
def turn(w: World, command: int) -> None:
    w.pitch = min(max(w.pitch + _angle(command >> PITCH_AT), -90 * DEGREE), 90 * DEGREE)
    w.yaw = (w.yaw + _angle(command >> YAW_AT)) % (360 * DEGREE)


@inline
def walk(w: World, rules: Rules, keys: int) -> None:
    ahead = wide(keys & FORWARD != 0) - wide(keys & BACK != 0)
    aside = wide(keys & RIGHT != 0) - wide(keys & LEFT != 0)
    pace = SNEAKING if keys & SNEAK else SPRINTING if keys & SPRINT and ahead > 0 else 1.0
    push = (GROUND_PUSH if w.grounded else AIR_PUSH) * 0.98 * pace / (math.sqrt(2) if ahead and aside else 1.0)
    grip = GROUND_GRIP if w.grounded else AIR_GRIP
    w.vx += push * (ahead * sine(w.yaw) + aside * cosine(w.yaw))
    w.vz += push * (ahead * cosine(w.yaw) - aside * sine(w.yaw))
    if keys & JUMP and w.grounded:
        w.vy = LEAP
    stopped = _move(w, rules, wide(ALONG_Y), w.vy)
    w.grounded = stopped and w.vy < 0
    w.vy = ((0 if stopped else w.vy) - GRAVITY) * DRAG
    w.vx = 0 if _move(w, rules, wide(ALONG_X), w.vx) else w.vx * grip
    w.vz = 0 if _move(w, rules, wide(ALONG_Z), w.vz) else w.vz * grip


@inline
def overlaps(w: World, x: int, y: int, z: int, margin: float) -> bool:
    """Whether the body, grown by a margin, reaches into a block."""
    across = 0.5 + HALF_WIDTH + margin
    return abs(x + 0.5 - w.x) < across and abs(z + 0.5 - w.z) < across and y - TALL - margin < w.y < y + 1 + margin


@outline
def bearing(w: World, x: float, z: float) -> float:
    """How many degrees to the right a place lies, from -180 to 180."""
    return _wrapped(math.degrees(math.atan2(x - w.x, z - w.z)) - w.yaw / DEGREE)


@inline
def swing_needle(w: World) -> None:
    w.needle_speed = 0.8 * (w.needle_speed + 0.1 * _wrapped(bearing(w, w.beacon[0], w.beacon[2]) - w.needle))
    w.needle = _wrapped(w.needle + w.needle_speed)


@inline
def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


@inline
def _angle(bits: int) -> int:
    return (bits & 0xFFFF ^ 0x8000) - 0x8000


@outline
def _move(w: World, rules: Rules, axis: int, distance: float) -> bool:
    """Move along one axis. Returns whether a block stopped the body."""
    before, behind = (TALL, 0.0) if axis == ALONG_Y else (HALF_WIDTH, HALF_WIDTH)
    while distance != 0:
        part = min(max(distance, -STRIDE), STRIDE)
        distance -= part
        at = (w.x if axis == ALONG_X else w.y if axis == ALONG_Y else w.z) + part
        _set(w, axis, at)
        if _collides(w, rules):
            _set(w, axis, math.floor(at + before) - before if part > 0 else math.floor(at - behind) + 1 + behind)
            return True
    return False


@inline
def _set(w: World, axis: int, value: float) -> None:
    if axis == ALONG_X:
        w.x = value
    elif axis == ALONG_Y:
        w.y = value
    else:
        w.z = value


@inline
def _collides(w: World, rules: Rules) -> bool:
    for y in range(math.floor(w.y + GAP), math.floor(w.y + TALL - GAP) + 1):
        for x in range(math.floor(w.x - HALF_WIDTH + GAP), math.floor(w.x + HALF_WIDTH - GAP) + 1):
            for z in range(math.floor(w.z - HALF_WIDTH + GAP), math.floor(w.z + HALF_WIDTH - GAP) + 1):
                if rules.solid[block_at(w, x, y, z)]:
                    return True
    return False
