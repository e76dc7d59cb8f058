"""The scripted player of the Obtain games. It chops, crafts, and digs straight down; then it tunnels to ores, which it
sees through the rock."""

import math

import numpy as np

from ramcade.blocks.catalogue import BLOCK, CATALOGUE, ITEM
from ramcade.blocks.terrain import BEDROCK_LAYERS
from ramcade.demos.scripted.script import MIDDLE, Script

PLANKS, STICKS, COBBLESTONE, IRON = 24, 8, 11, 3
"""Enough for three tables, three pickaxes, a furnace and its fuel."""
PICKAXES = ("iron_pickaxe", "stone_pickaxe", "wooden_pickaxe")
WORKING_PITCH = 45
STRAIGHT_DOWN = 90
CENTRED = 0.135
"""Within this of a block's centre on both axes, the body fits a hole whichever way it faces."""
SEARCH_RADIUS = 32

_STATIONS = {"crafting_table": "table_nearby", "furnace": "furnace_nearby"}


class Miner(Script):
    _ore: tuple[int, int, int] | None = None

    def desired_action(self) -> str:
        has = self.has
        pickaxe = next((name for name in PICKAXES if has(name)), None)
        if has("log"):
            return "craft:planks"
        if not pickaxe:
            if not has("stick") and has("planks") < PLANKS:
                return self.chop()
            return "craft:stick" if has("stick") < STICKS and has("planks") > 8 else self._make("wooden_pickaxe")
        if self.world.held != ITEM[pickaxe]:
            return f"equip:{pickaxe}"
        if pickaxe == "wooden_pickaxe":
            return self._make("stone_pickaxe") if has("cobblestone") >= COBBLESTONE else self._dig_down()
        if pickaxe == "iron_pickaxe":
            return self._seek("diamond_ore")
        if not has("furnace") and not self.world.gathered[ITEM["furnace"]] and has("cobblestone") >= 8:
            return self._make("furnace")
        if has("iron_ore") + has("iron_ingot") < IRON:
            return self._seek("iron_ore")
        return self._make("iron_pickaxe" if has("iron_ingot") >= IRON else "iron_ingot")

    def _make(self, item: str) -> str:
        """Return the next action towards crafting an item. Its table or furnace is made and placed first, if needed."""
        station = CATALOGUE.recipes[item].near
        if station is None:
            return f"craft:{item}"
        if self.body[_STATIONS[station]]:
            return f"nearbySmelt:{item}" if station == "furnace" else f"nearbyCraft:{item}"
        if not self.has(station):
            return self._make(station)
        if abs(self.pitch - WORKING_PITCH) >= self.turn / 2:
            return self.pitch_by(WORKING_PITCH - self.pitch)
        if self.body["room_to_place"]:
            return f"place:{station}"
        protected = (BLOCK[name] for name in (*_STATIONS, "bedrock"))
        return "attack" if self.body["in_reach"] and self.kinds[MIDDLE, MIDDLE] not in protected else self.yaw_by(1)

    def _dig_down(self) -> str:
        if STRAIGHT_DOWN - self.pitch >= self.turn / 2:
            return self.pitch_by(1)
        return self._centre(ahead=True) or "attack"

    def _centre(self, ahead: bool) -> str | None:
        """Return a small step towards the block's centre, or None if there. It is only sideways unless `ahead`."""
        forward = self.body["centre_ahead"] if ahead else 0
        right = self.body["centre_right"]
        if max(abs(forward), abs(right)) <= CENTRED or not self.body["grounded"]:
            return None
        if abs(forward) > abs(right):
            return "sneak+forward" if forward > 0 else "sneak+back"
        return "sneak+right" if right > 0 else "sneak+left"

    def _seek(self, ore: str) -> str:
        """Return the next action towards the nearest block of an ore: down to its level, and then across."""
        world = self.world
        x, y, z = math.floor(world.x), math.floor(world.y + 0.01), math.floor(world.z)
        if (
            self._ore is None
            or self.backend.worlds.block(self.env_id, *self._ore) != BLOCK[ore]
            or self._ore[1] > y + 1
        ):
            self._ore = self._nearest(ore, x, y, z)
        if self._ore is None:
            return self._tunnel(0, 1)
        if self._ore[1] < y:
            return self._dig_down()
        east, north = self._ore[0] - x, self._ore[2] - z
        return self._tunnel(int(np.sign(east)), 0) if east else self._tunnel(0, int(np.sign(north)))

    def _nearest(self, ore: str, x: int, y: int, z: int) -> tuple[int, int, int] | None:
        """Return the position of the nearest such ore between the bedrock and head height."""
        # A tunnel takes three times as long to dig as a shaft, so horizontal distance counts triple.
        found = np.argwhere(
            self.backend.worlds.around(self.env_id, SEARCH_RADIUS)[:, BEDROCK_LAYERS : y + 2] == BLOCK[ore]
        )
        found += (x - SEARCH_RADIUS, BEDROCK_LAYERS, z - SEARCH_RADIUS)
        if not len(found):
            return None
        best_x, best_y, best_z = found[(np.abs(found - (x, y, z)) @ (3, 1, 3)).argmin()].tolist()
        return best_x, best_y, best_z

    def _tunnel(self, east: int, north: int) -> str:
        """Return the next action of tunnelling in a direction.

        Looking 45 degrees down from against a wall, the crosshair meets the upper block and then the lower.
        """
        world = self.world
        bearing = self.bearing(east, north)
        if abs(bearing) >= self.turn / 2:
            return self.yaw_by(bearing)
        if abs(self.pitch - WORKING_PITCH) >= self.turn / 2:
            return self.pitch_by(WORKING_PITCH - self.pitch)
        x, y, z = math.floor(world.x) + east, math.floor(world.y + 0.01), math.floor(world.z) + north
        blocked = any(self.backend.worlds.block(self.env_id, x, y + up, z) != BLOCK["air"] for up in (0, 1))
        if blocked and self.body["centre_ahead"] < 0.05:
            return "attack"
        return self._centre(ahead=False) or "forward"
