"""The scripted player of the Navigate games: it follows the compass until it could see the goal."""

import math

from ramcade.demos.scripted.player import Player

RUN = "attack+forward+sprint"
PLAIN_TO_SEE, VIEW = 9, 45
"""The goal is noticed within so many blocks, and so many degrees of straight ahead."""
WIDE_OF_THE_MARK = 20
PATIENT_TICKS = 1500
"""After this long, it turns to the goal unseen."""


class Navigator(Player):
    def wish(self) -> str:
        w = self.world
        east, north = w.goal[0] + 0.5 - w.x, w.goal[2] + 0.5 - w.z
        away, bearing = math.hypot(east, north), self.bearing(east, north)
        if self.is_stuck(-round(away), RUN):
            return self.act()
        if (away < PLAIN_TO_SEE and abs(bearing) < VIEW) or w.ticks > PATIENT_TICKS:
            if abs(bearing) > 0.7 * self.turn:
                return self.yaw_by(bearing)
            return f"{RUN}+jump" if self.body["step_ahead"] else RUN
        if abs(w.needle) > WIDE_OF_THE_MARK:
            return f"{RUN}+jump+{self.yaw_by(w.needle)}"
        return f"{RUN}+jump"
