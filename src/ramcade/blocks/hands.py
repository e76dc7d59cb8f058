"""Breaking, placing, equipping, crafting and smelting, one tick at a time."""

import math

from ramcade.blocks.body import GAP, overlaps
from ramcade.blocks.commands import ATTACK, CHOICE_BITS, CHOICES_AT, EQUIP, PLACE
from ramcade.blocks.rays import ALONG_X, ALONG_Y, ALONG_Z, EYES, heading, look
from ramcade.blocks.records import HEIGHT, Rules, World
from ramcade.blocks.terrain import AIR, NOWHERE, block_at, change_block, place_number
from ramcade.jit import inline, outline, wide

REACH = 4.5
NEARBY, NEARBY_COSINE = 5, 0.4226
"""A table or a furnace serves within five blocks of the eyes, and 65 degrees of where they look."""
REST = 5
FOOTING = 5
"""Breaking is this many times quicker on the ground than in the air."""
EMPTY_HAND = 0


@inline
def work(w: World, rules: Rules, command: int) -> None:
    placed = False
    for choice in range(len(rules.choices) if command >> CHOICES_AT else 0):
        value = command >> CHOICES_AT + CHOICE_BITS * choice & (1 << CHOICE_BITS) - 1
        item = rules.choices[choice, value]
        if value and choice == EQUIP:
            if (item == EMPTY_HAND or w.inventory[item]) and item != w.held:
                w.held, w.breaking = item, NOWHERE
        elif value and choice == PLACE:
            placed = _place(w, rules, item)
        elif value:
            _craft(w, rules, item)
    if w.rest:
        w.rest -= 1
    elif command & ATTACK and not placed:
        _attack(w, rules)
    else:
        w.breaking, w.progress = NOWHERE, 0


@outline
def room_to_place(w: World) -> tuple[bool, int, int, int]:
    """Whether a block can be placed against the face in the crosshair, and where it would go."""
    kind, _, x, y, z, axis = look(w, w.pitch, w.yaw, REACH)
    x += (axis == ALONG_X) * (1 if w.x > x + 0.5 else -1)
    y += (axis == ALONG_Y) * (1 if w.y + EYES > y + 0.5 else -1)
    z += (axis == ALONG_Z) * (1 if w.z > z + 0.5 else -1)
    free = kind != AIR and y < HEIGHT and block_at(w, x, y, z) == AIR and not overlaps(w, x, y, z, -GAP)
    return free, x, y, z


@outline
def is_nearby(w: World, kind: int) -> bool:
    if not w.stations:
        return False
    ahead_x, ahead_y, ahead_z = heading(w.pitch, w.yaw)
    for y in range(math.floor(w.y + EYES) - NEARBY, math.floor(w.y + EYES) + NEARBY + 1):
        for x in range(math.floor(w.x) - NEARBY, math.floor(w.x) + NEARBY + 1):
            for z in range(math.floor(w.z) - NEARBY, math.floor(w.z) + NEARBY + 1):
                if block_at(w, x, y, z) == kind:
                    dx, dy, dz = x + 0.5 - w.x, y + 0.5 - w.y - EYES, z + 0.5 - w.z
                    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
                    if distance <= NEARBY and dx * ahead_x + dy * ahead_y + dz * ahead_z >= NEARBY_COSINE * distance:
                        return True
    return False


@inline
def _attack(w: World, rules: Rules) -> None:
    kind, _, x, y, z, _ = look(w, w.pitch, w.yaw, REACH)
    ticks = rules.break_ticks[kind, w.held]
    if w.breaking != place_number(x, y, z) or not ticks:
        w.breaking, w.progress = place_number(x, y, z) if ticks else NOWHERE, 0
    if not ticks:
        return
    w.progress += FOOTING if w.grounded else 1
    if w.progress >= FOOTING * ticks:
        change_block(w, rules, x, y, z, wide(AIR))
        w.breaking, w.progress, w.rest = NOWHERE, 0, REST
        if rules.drops[kind, w.held]:
            _gain(w, rules.drops[kind, w.held], 1)
        _wear(w, rules)


@inline
def _wear(w: World, rules: Rules) -> None:
    if rules.durability[w.held]:
        w.damage[w.held] += 1
        if w.damage[w.held] >= rules.durability[w.held]:
            w.inventory[w.held] -= 1
            w.damage[w.held], w.held = 0, EMPTY_HAND


@inline
def _gain(w: World, item: int, count: int) -> None:
    w.inventory[item] += count
    w.gathered[item] += count


@inline
def _place(w: World, rules: Rules, item: int) -> bool:
    free, x, y, z = room_to_place(w)
    if not (free and w.inventory[item]):
        return False
    w.inventory[item] -= 1
    change_block(w, rules, x, y, z, rules.placed_as[item])
    return True


@inline
def _craft(w: World, rules: Rules, made: int) -> None:
    """Nothing is used up unless the item is made."""
    heat = w.heat
    for fuel in range(len(rules.fuels)):
        item = rules.fuels[fuel, 0]
        heat += (w.inventory[item] - rules.uses[made, item]) * rules.fuels[fuel, 1]
    for item in range(len(w.inventory)):
        if w.inventory[item] < rules.uses[made, item]:
            return
    if heat < rules.heat_needed[made] or (rules.near[made] and not is_nearby(w, rules.near[made])):
        return
    for item in range(len(w.inventory)):
        w.inventory[item] -= rules.uses[made, item]
    for fuel in range(len(rules.fuels)):
        while w.heat < rules.heat_needed[made] and w.inventory[rules.fuels[fuel, 0]]:
            w.inventory[rules.fuels[fuel, 0]] -= 1
            w.heat += rules.fuels[fuel, 1]
    w.heat -= rules.heat_needed[made]
    _gain(w, made, rules.makes[made])
