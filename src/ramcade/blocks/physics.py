"""The player's movement and the compass, one tick at a time. The constants are Minecraft's."""

import math

from ramcade.blocks.commands import BACK, DEGREE, FORWARD, JUMP, LEFT, PITCH_SHIFT, RIGHT, SNEAK, SPRINT, YAW_SHIFT
from ramcade.blocks.raycast import X_AXIS, Y_AXIS, Z_AXIS, cosine, sine
from ramcade.blocks.state import Rules, World
from ramcade.blocks.terrain import block_at
from ramcade.jit import i64, inline, noinline

HALF_WIDTH = 0.3
PLAYER_HEIGHT = 1.8
GROUND_ACCELERATION, AIR_ACCELERATION = 0.1, 0.02
GROUND_FRICTION, AIR_FRICTION = 0.546, 0.91
"""The fraction of the horizontal velocity that is left after a tick."""
INPUT_SCALE = 0.98
SPRINT_FACTOR, SNEAK_FACTOR = 1.3, 0.3
JUMP_VELOCITY = 0.42
GRAVITY = 0.08
VERTICAL_DRAG = 0.98
COLLISION_MARGIN = 1e-7
"""The bounding box is shrunk by this, so that resting against a block is not a collision."""
MAX_SUBSTEP = 0.5
"""A longer move is split into substeps, so that the player cannot tunnel through a block."""
COMPASS_STIFFNESS, COMPASS_DAMPING = 0.1, 0.8


@inline
def turn(w: World, command: int) -> None:
    """Apply a command's change of pitch and yaw."""
    w.pitch = min(max(w.pitch + _signed_16(command >> PITCH_SHIFT), -90 * DEGREE), 90 * DEGREE)
    w.yaw = (w.yaw + _signed_16(command >> YAW_SHIFT)) % (360 * DEGREE)


@inline
def move(w: World, rules: Rules, keys: int) -> None:
    """Apply one tick of walking, jumping, gravity and collisions."""
    forward = _key_axis(keys, FORWARD, BACK)
    sideways = _key_axis(keys, RIGHT, LEFT)
    acceleration = (GROUND_ACCELERATION if w.grounded else AIR_ACCELERATION) * INPUT_SCALE
    if keys & SNEAK:
        acceleration *= SNEAK_FACTOR
    elif keys & SPRINT and forward > 0:
        acceleration *= SPRINT_FACTOR
    if forward and sideways:
        acceleration /= math.sqrt(2)
    friction = GROUND_FRICTION if w.grounded else AIR_FRICTION
    w.vx += acceleration * (forward * sine(w.yaw) + sideways * cosine(w.yaw))
    w.vz += acceleration * (forward * cosine(w.yaw) - sideways * sine(w.yaw))
    if keys & JUMP and w.grounded:
        w.vy = JUMP_VELOCITY
    blocked = _move_along(w, rules, i64(Y_AXIS), w.vy)
    w.grounded = blocked and w.vy < 0
    w.vy = ((0 if blocked else w.vy) - GRAVITY) * VERTICAL_DRAG
    w.vx = 0 if _move_along(w, rules, i64(X_AXIS), w.vx) else w.vx * friction
    w.vz = 0 if _move_along(w, rules, i64(Z_AXIS), w.vz) else w.vz * friction


@inline
def overlaps(w: World, x: int, y: int, z: int, margin: float) -> bool:
    """Return whether the player's bounding box, grown by a margin, intersects a block."""
    reach = 0.5 + HALF_WIDTH + margin
    horizontally = abs(x + 0.5 - w.x) < reach and abs(z + 0.5 - w.z) < reach
    return horizontally and y - PLAYER_HEIGHT - margin < w.y < y + 1 + margin


@noinline
def bearing(w: World, x: float, z: float) -> float:
    """Return how many degrees to the player's right a point lies, from -180 to 180."""
    return _wrap_degrees(math.degrees(math.atan2(x - w.x, z - w.z)) - w.yaw / DEGREE)


@inline
def update_compass(w: World) -> None:
    """Move the needle towards its target, as a damped spring."""
    error = _wrap_degrees(bearing(w, w.beacon[0], w.beacon[2]) - w.needle)
    w.needle_speed = COMPASS_DAMPING * (w.needle_speed + COMPASS_STIFFNESS * error)
    w.needle = _wrap_degrees(w.needle + w.needle_speed)


@inline
def _wrap_degrees(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


@inline
def _signed_16(bits: int) -> int:
    """Return the low 16 bits as a two's complement number."""
    return (bits & 0xFFFF ^ 0x8000) - 0x8000


@inline
def _key_axis(keys: int, positive: int, negative: int) -> int:
    """Return 1, -1 or 0 for a pair of opposite keys."""
    return (1 if keys & positive else 0) - (1 if keys & negative else 0)


@noinline
def _move_along(w: World, rules: Rules, axis: int, distance: float) -> bool:
    """Move the player along one axis, and return whether a block was in the way."""
    # How far the bounding box extends from the position, in the positive and the negative direction.
    upper, lower = (PLAYER_HEIGHT, 0.0) if axis == Y_AXIS else (HALF_WIDTH, HALF_WIDTH)
    while distance != 0:
        substep = min(max(distance, -MAX_SUBSTEP), MAX_SUBSTEP)
        distance -= substep
        target = _get_coordinate(w, axis) + substep
        _set_coordinate(w, axis, target)
        if _collides(w, rules):
            contact = math.floor(target + upper) - upper if substep > 0 else math.floor(target - lower) + 1 + lower
            _set_coordinate(w, axis, contact)
            return True
    return False


@inline
def _get_coordinate(w: World, axis: int) -> float:
    if axis == X_AXIS:
        return w.x
    return w.y if axis == Y_AXIS else w.z


@inline
def _set_coordinate(w: World, axis: int, value: float) -> None:
    if axis == X_AXIS:
        w.x = value
    elif axis == Y_AXIS:
        w.y = value
    else:
        w.z = value


@inline
def _collides(w: World, rules: Rules) -> bool:
    for y in _blocks_between(w.y, w.y + PLAYER_HEIGHT):
        for x in _blocks_between(w.x - HALF_WIDTH, w.x + HALF_WIDTH):
            for z in _blocks_between(w.z - HALF_WIDTH, w.z + HALF_WIDTH):
                if rules.solid[block_at(w, x, y, z)]:
                    return True
    return False


@inline
def _blocks_between(low: float, high: float) -> range:
    """Return the block coordinates that an interval overlaps, on one axis."""
    return range(math.floor(low + COLLISION_MARGIN), math.floor(high - COLLISION_MARGIN) + 1)
