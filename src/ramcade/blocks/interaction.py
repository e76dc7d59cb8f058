"""Breaking, placing, equipping, crafting and smelting, one tick at a time."""

import math

from ramcade.blocks.commands import ATTACK, CHOICE_BITS, CHOICE_MASK, CHOICES_SHIFT, EQUIP, PLACE
from ramcade.blocks.physics import COLLISION_MARGIN, overlaps
from ramcade.blocks.raycast import EYE_HEIGHT, X_AXIS, Y_AXIS, cast_at_angles, view_direction
from ramcade.blocks.state import HEIGHT, Rules, World
from ramcade.blocks.terrain import AIR, NO_POSITION, block_at, change_block, pack_position
from ramcade.jit import i64, inline, noinline

REACH = 4.5
STATION_RANGE, STATION_COSINE = 5, 0.4226
"""A crafting table or a furnace can be used within five blocks of the eyes and 65 degrees of the view direction."""
ATTACK_COOLDOWN = 5
"""The ticks after a block breaks in which no other can be attacked."""
GROUND_BREAK_SPEED = 5
"""The breaking progress per tick on the ground. In the air it is 1."""
EMPTY_HAND = 0


@inline
def interact(w: World, rules: Rules, command: int) -> None:
    """Apply a command's choices, and then its attack key."""
    placed = False
    if command >> CHOICES_SHIFT:
        for choice in range(len(rules.choices)):
            value = command >> (CHOICES_SHIFT + CHOICE_BITS * choice) & CHOICE_MASK
            if not value:
                continue
            item = rules.choices[choice, value]
            if choice == EQUIP:
                _equip(w, item)
            elif choice == PLACE:
                placed = _place(w, rules, item)
            else:
                _craft(w, rules, item)
    if w.rest:
        w.rest -= 1
    elif command & ATTACK and not placed:
        _attack(w, rules)
    else:
        _stop_breaking(w)


@noinline
def placement_target(w: World) -> tuple[bool, int, int, int]:
    """Return whether a block can be placed against the face in the crosshair, and its x, y and z."""
    kind, _, x, y, z, axis = cast_at_angles(w, w.pitch, w.yaw, REACH)
    if axis == X_AXIS:
        x += 1 if w.x > x + 0.5 else -1
    elif axis == Y_AXIS:
        y += 1 if w.y + EYE_HEIGHT > y + 0.5 else -1
    else:
        z += 1 if w.z > z + 0.5 else -1
    free = kind != AIR and y < HEIGHT and block_at(w, x, y, z) == AIR and not overlaps(w, x, y, z, -COLLISION_MARGIN)
    return free, x, y, z


@noinline
def is_station_nearby(w: World, kind: int) -> bool:
    """Return whether a crafting table or a furnace, as `kind` says, is in range and in view."""
    if not w.stations:
        return False
    view_x, view_y, view_z = view_direction(w.pitch, w.yaw)
    eye_x, eye_y, eye_z = math.floor(w.x), math.floor(w.y + EYE_HEIGHT), math.floor(w.z)
    for y in range(eye_y - STATION_RANGE, eye_y + STATION_RANGE + 1):
        for x in range(eye_x - STATION_RANGE, eye_x + STATION_RANGE + 1):
            for z in range(eye_z - STATION_RANGE, eye_z + STATION_RANGE + 1):
                if block_at(w, x, y, z) == kind:
                    dx, dy, dz = x + 0.5 - w.x, y + 0.5 - w.y - EYE_HEIGHT, z + 0.5 - w.z
                    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
                    in_view = dx * view_x + dy * view_y + dz * view_z >= STATION_COSINE * distance
                    if distance <= STATION_RANGE and in_view:
                        return True
    return False


@inline
def _equip(w: World, item: int) -> None:
    if (item == EMPTY_HAND or w.inventory[item]) and item != w.held:
        w.held = item
        w.breaking = NO_POSITION


@inline
def _attack(w: World, rules: Rules) -> None:
    kind, _, x, y, z, _ = cast_at_angles(w, w.pitch, w.yaw, REACH)
    break_ticks = rules.break_ticks[kind, w.held]
    if not break_ticks:
        _stop_breaking(w)
        return
    if w.breaking != pack_position(x, y, z):
        w.breaking = pack_position(x, y, z)
        w.progress = 0
    w.progress += GROUND_BREAK_SPEED if w.grounded else 1
    if w.progress >= GROUND_BREAK_SPEED * break_ticks:
        change_block(w, rules, x, y, z, i64(AIR))
        _stop_breaking(w)
        w.rest = ATTACK_COOLDOWN
        if rules.drops[kind, w.held]:
            _add_item(w, rules.drops[kind, w.held], 1)
        _damage_tool(w, rules)


@inline
def _stop_breaking(w: World) -> None:
    w.breaking = NO_POSITION
    w.progress = 0


@inline
def _damage_tool(w: World, rules: Rules) -> None:
    if rules.durability[w.held]:
        w.damage[w.held] += 1
        if w.damage[w.held] >= rules.durability[w.held]:
            w.inventory[w.held] -= 1
            w.damage[w.held] = 0
            w.held = EMPTY_HAND


@inline
def _add_item(w: World, item: int, count: int) -> None:
    w.inventory[item] += count
    w.gathered[item] += count


@inline
def _place(w: World, rules: Rules, item: int) -> bool:
    """Place a block from the inventory, and return whether that was possible."""
    free, x, y, z = placement_target(w)
    if not (free and w.inventory[item]):
        return False
    w.inventory[item] -= 1
    change_block(w, rules, x, y, z, rules.placed_as[item])
    return True


@inline
def _can_craft(w: World, rules: Rules, product: int) -> bool:
    """Return whether the player has a recipe's ingredients, enough fuel besides them, and its station."""
    for item in range(len(w.inventory)):
        if w.inventory[item] < rules.uses[product, item]:
            return False
    available_heat = w.heat
    for i in range(len(rules.fuels)):
        fuel, heat = rules.fuels[i, 0], rules.fuels[i, 1]
        available_heat += (w.inventory[fuel] - rules.uses[product, fuel]) * heat
    if available_heat < rules.heat_needed[product]:
        return False
    return rules.near[product] == AIR or is_station_nearby(w, rules.near[product])


@inline
def _craft(w: World, rules: Rules, product: int) -> None:
    """Craft or smelt an item. If that is not possible, nothing is consumed."""
    if not _can_craft(w, rules, product):
        return
    for item in range(len(w.inventory)):
        w.inventory[item] -= rules.uses[product, item]
    for i in range(len(rules.fuels)):
        fuel, heat = rules.fuels[i, 0], rules.fuels[i, 1]
        while w.heat < rules.heat_needed[product] and w.inventory[fuel]:
            w.inventory[fuel] -= 1
            w.heat += heat
    w.heat -= rules.heat_needed[product]
    _add_item(w, product, rules.makes[product])
