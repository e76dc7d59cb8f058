"""Beam search on `get_state` and `set_state`: planning with the emulator as its own model, and no learning.

python -m examples.tree_search
"""

from typing import NamedTuple

import ramcade


class Node(NamedTuple):
    total_reward: float
    actions: list[int]
    state: object


def beam_search(env, width=16, max_depth=400):
    """Return the best sequence of actions that is found from the env's present state."""
    beam = [Node(0, [], env.get_state())]
    for _ in range(max_depth):
        children = {}
        for node in beam:
            for action in range(env.action_space.n):
                env.set_state(node.state)
                _, reward, terminated, truncated, info = env.step(action)
                if info.get("success"):
                    return [*node.actions, action]
                if not (terminated or truncated):
                    # Children with the same variables, such as the position, count as one. This keeps the beam varied.
                    child = Node(node.total_reward + reward, [*node.actions, action], env.get_state())
                    children.setdefault(tuple(info.values()), child)
        if not children:
            break
        beam = sorted(children.values(), key=lambda node: -node.total_reward)[:width]
    return beam[0].actions


def main(game="cavern"):
    """Plan an episode, play the plan from the start, and return its return and its ending."""
    with ramcade.make(game) as env:
        env.reset(seed=0)
        start = env.get_state()
        plan = beam_search(env)
        env.set_state(start)
        steps = [env.step(action) for action in plan]
    return sum(reward for _, reward, *_ in steps), steps[-1][-1].get("ending", "unfinished")


if __name__ == "__main__":
    print("Return {:.2f}: {}".format(*main()))
