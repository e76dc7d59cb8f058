"""Two policies for CartPole that need no training.

ramcade eval examples/own_policy.py:lean --game CartPole-v1
ramcade watch examples/own_policy.py:Damped --game CartPole-v1
"""


def lean(observation):
    """Push right if the four observations sum above zero."""
    return int(sum(observation) > 0)


class Damped:
    """Sees only the pole's angle, and remembers the one before to tell which way it is falling."""

    def reset(self):
        self.before = None

    def select_action(self, observation):
        angle = observation[2]
        change = 0 if self.before is None else angle - self.before
        self.before = angle
        return int(angle + 25 * change > 0)
