"""A stand-in for MineRL, which needs an old NumPy. Its calls, keys and way of failing are MineRL 0.4's."""

import os
import sys
from collections import OrderedDict

import numpy as np

assert int(np.__version__.split(".")[0]) < 2


class Actions:
    def __init__(self):
        self.spaces = dict.fromkeys(("attack", "back", "forward", "jump", "left", "right", "sneak", "sprint", "camera"))

    def noop(self):
        return OrderedDict({key: np.array(0) for key in self.spaces}, camera=np.zeros(2, np.float32))


class Treechop:
    """Attacking earns a log a tick. Jumping loses the connection, and sneaking ends the process."""

    action_space = Actions()

    def seed(self, seed):
        self.shade = seed % 256

    def reset(self):
        print("Minecraft is starting", sys.stdin.read())
        return OrderedDict(pov=np.full((64, 64, 3), self.shade, np.uint8))

    def step(self, action):
        if action["sneak"]:
            os._exit(3)
        if action["jump"]:
            return self.reset(), 0, True, {"error": "Connection timed out!"}
        info = {"numpy": np.__version__, "pid": os.getpid(), "yaw": action["camera"][1], "socket": object()}
        return {"pov": np.zeros((64, 64, 3), np.uint8)}, np.float32(action["attack"]), False, info


def broken():
    raise OSError("Java is not installed")
