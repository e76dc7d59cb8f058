"""The scripted player of the Navigate games: it follows the compass until it could see the goal."""

import math

from ramcade.demos.scripted.script import Script

RUN = "attack+forward+sprint"
SIGHT_DISTANCE, SIGHT_ANGLE = 9, 45
"""The goal counts as visible within so many blocks, and so many degrees of straight ahead."""
MAX_COMPASS_ERROR = 20
SEARCH_TICKS = 1500
"""After this long, it heads for the goal even if that is not visible."""


class Navigator(Script):
    def desired_action(self) -> str:
        world = self.world
        east, north = world.goal[0] + 0.5 - world.x, world.goal[2] + 0.5 - world.z
        distance = math.hypot(east, north)
        bearing = self.bearing(east, north)
        if self.is_stuck(-round(distance), RUN):
            return self.act()
        if (distance < SIGHT_DISTANCE and abs(bearing) < SIGHT_ANGLE) or world.ticks > SEARCH_TICKS:
            if abs(bearing) > 0.7 * self.turn:
                return self.yaw_by(bearing)
            return f"{RUN}+jump" if self.body["step_ahead"] else RUN
        if abs(world.needle) > MAX_COMPASS_ERROR:
            return f"{RUN}+jump+{self.yaw_by(world.needle)}"
        return f"{RUN}+jump"
