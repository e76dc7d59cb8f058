"""Scripted players for meadow. The addresses are those of cartridges/meadow/README.md.

A player is a function from a RAM reader, read(address) -> int, to the name of the next button, or to None once it
has done its errand. Players keep no state, so one can take over from another, or from random play, at any step.
Press each button for 8 frames, and then release it for 16.
"""

from collections import deque
from functools import cache

from cartridges.meadow.tools.sources import read_world

MODE, FACING, CURSOR, PAGE_OPEN, WALK_COUNTER = 0xC0A0, 0xC109, 0xCC26, 0xCFC4, 0xCFC5
ENEMY_HP, ENEMY_LEVEL, ENEMY_MAX_HP, BATTLE = 0xCFE6, 0xCFF3, 0xCFF4, 0xD057
PARTY_COUNT, SPECIES, PARTY, HP, LEVEL, MAX_HP, RECORD = 0xD163, 0xD164, 0xD16B, 0xD16C, 0xD18C, 0xD18D, 44
OWNED, SEEN, MONEY, BADGES, EVENTS, BOX_COUNT = 0xD2F7, 0xD30A, 0xD347, 0xD356, 0xD747, 0xDA80
MAP, Y, X, HEIGHT, WIDTH, ENEMY_COUNT, ENEMY_LEVELS = 0xD35E, 0xD361, 0xD362, 0xD368, 0xD369, 0xD89C, 0xD8C5

TITLE, WALKING, TEXT, MENU, FIGHTING = range(5)
WILD, TRAINER, LOST = 1, 2, 0xFF
VILLAGE, TRAIL, LAKESIDE, TOWN, HOME, VILLAGE_INN, TOWN_INN, HALL = range(8)
MET_PARENT, LEFT_HOME, BOUGHT, ON_TRAIL, AT_LAKE, IN_TOWN, BEAT_SCOUT, BEAT_LEADER, OPENED_CHEST = range(9)

MOVES = {"down": (0, 1), "up": (0, -1), "left": (-1, 0), "right": (1, 0)}
FACINGS = {"down": 0, "up": 4, "left": 8, "right": 12}
READY_LEVEL = 9
MAPS = read_world()


def word(read, address):
    return read(address) << 8 | read(address + 1)


def place(read):
    return read(MAP), read(X), read(Y)


def happened(read, event):
    return bool(read(EVENTS + event // 8) >> event % 8 & 1)


def health(read):
    """Of the first member, from 0 to 1."""
    return word(read, HP) / word(read, MAX_HP)


def spots(*roles):
    return tuple((each.number, thing.x, thing.y) for each in MAPS for thing in each.things if thing.role in roles)


@cache
def ways():
    """For each (map, x, y) that can be stood on, where each direction leads."""
    areas = {
        (each.name if each.scenery == "indoors" else "", each.x + x, each.y + y): (each.number, x, y)
        for each in MAPS
        for y, row in enumerate(each.cells)
        for x in range(len(row))
        if each.kind(x, y) != "solid"
    }
    links = {
        cell: {name: areas[area, x + dx, y + dy] for name, (dx, dy) in MOVES.items() if (area, x + dx, y + dy) in areas}
        for (area, x, y), cell in areas.items()
    }
    for each in MAPS:
        for door in (thing for thing in each.things if thing.role == "door"):
            room = next(room for room in MAPS if room.name == door.detail)
            mat, doorstep = (room.number, *room.find("m")[0]), (each.number, door.x, door.y + 1)
            links[doorstep]["up"], links[mat]["down"] = mat, doorstep
            del links[each.number, door.x, door.y]
    return links


@cache
def distances(goals):
    """Steps from each cell to the nearest goal. Every way can be walked in both directions."""
    found, frontier = dict.fromkeys(goals, 0), deque(goals)
    while frontier:
        cell = frontier.popleft()
        for beside in ways()[cell].values():
            if beside not in found:
                found[beside] = found[cell] + 1
                frontier.append(beside)
    return found


def toward(read, goals):
    steps, choices = distances(goals), ways()[place(read)]
    return min(choices, key=lambda name: steps[choices[name]])


def stances(targets):
    """The cells next to the targets, each with the direction that faces one."""
    around = {(number, x - dx, y - dy): name for number, x, y in targets for name, (dx, dy) in MOVES.items()}
    return {cell: name for cell, name in around.items() if cell in ways()}


def facing_one(read, targets):
    return FACINGS.get(stances(targets).get(place(read))) == read(FACING)


def approach(read, targets):
    """Walk up to the nearest target, face it, and press A."""
    if facing_one(read, targets):
        return "a"
    return stances(targets).get(place(read)) or toward(read, tuple(stances(targets)))


def carry_on(read, flee=True):
    """The button that leads back to walking, or None if the player is walking."""
    if read(MODE) != FIGHTING:
        return {TITLE: "start", WALKING: None}.get(read(MODE), "b")
    if read(BATTLE) == LOST or not word(read, ENEMY_HP):
        return "a"
    choice = int(flee and read(BATTLE) == WILD)
    return "a" if read(CURSOR) == choice else ("up", "down")[choice]


def walk_to(number, x, y):
    """A player that runs from wild creatures, and fights trainers."""
    if (number, x, y) not in ways():
        raise ValueError(f"Nobody can stand at {x}, {y} of map {number}")
    return lambda read: carry_on(read) or (None if place(read) == (number, x, y) else toward(read, ((number, x, y),)))


def talk_to(number, x, y):
    """A player that stops with the answer on the screen."""

    def player(read):
        if read(MODE) in (TEXT, MENU) and facing_one(read, ((number, x, y),)):
            return None
        return carry_on(read) or approach(read, ((number, x, y),))

    return player


def heal(read):
    return carry_on(read) or (approach(read, spots("healer", "parent")) if health(read) < 1 else None)


def buy(read):
    if happened(read, BOUGHT):
        return carry_on(read)
    if read(MODE) == MENU and facing_one(read, spots("seller")):
        return "a"
    return carry_on(read) or approach(read, spots("seller"))


def _use_box(read, row):
    if read(MODE) == MENU and facing_one(read, spots("box")):
        return "a" if read(CURSOR) == row else ("up", "down")[row]
    return carry_on(read) or approach(read, spots("box"))


def store(slot):
    """A player that buys a second creature if need be, and stores the one in this slot."""

    def player(read):
        if read(BOX_COUNT):
            return carry_on(read)
        return _use_box(read, slot) if happened(read, BOUGHT) else buy(read)

    return player


def take_back(read):
    return _use_box(read, 1) if read(BOX_COUNT) else carry_on(read)


@cache
def tall_grass(number):
    return tuple((number, x, y) for x, y in MAPS[number].find('"'))


def find_battle(read):
    """Stops at the menu of a wild battle on the trail."""
    return None if read(BATTLE) == WILD else carry_on(read) or toward(read, tall_grass(TRAIL))


def lose(read):
    """Takes an untrained starter to the leader. Stops while the battle flag is FF."""
    return None if read(BATTLE) == LOST else carry_on(read) or approach(read, spots("leader"))


def train(level):
    """A player that fights by the lake, and heals when it is weak, until the first member has this level."""

    def player(read):
        if read(MODE) != WALKING:
            return carry_on(read, flee=read(MODE) == FIGHTING and health(read) < 0.25)
        if read(LEVEL) >= level:
            return None
        return heal(read) if health(read) < 0.4 else toward(read, pasture)

    pasture = tuple(cell for cell in tall_grass(LAKESIDE) if cell[1] < 10 <= cell[2])
    return player


_get_ready = train(READY_LEVEL)


def win_badge(read):
    """From power-on to the badge."""
    if read(BADGES):
        return None
    return _get_ready(read) or heal(read) or approach(read, spots("leader"))
