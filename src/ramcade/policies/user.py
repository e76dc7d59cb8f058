"""A user's own policy: a function of one observation, or an object with `select_action(observation)`."""

import inspect
from pathlib import Path
from typing import Any

from ramcade.envs.vector import VectorEnv
from ramcade.errors import RamcadeError, choose, wrap_user_errors
from ramcade.tasks.user_code import read_named_file, run_file
from ramcade.types import Mask


def import_policy(text: str) -> Any:
    """Run the file of `file.py:name`, and return the policy of that name in it."""
    source, name = read_named_file(text, "policy")
    module = run_file(source)
    candidates = {key: value for key, value in vars(module).items() if is_policy(value)}
    where = f"policy in {Path(source.path).name}"
    return instantiate(vars(module)[name] if name in vars(module) else choose(where, name, candidates))


def instantiate(policy: Any) -> Any:
    """Return the policy, or an instance of it if it is a class. Refuse anything that is no policy."""
    name = f"{policy!r:.60}"
    if inspect.isclass(policy):
        name = f"The class {policy.__name__}"
        with wrap_user_errors(f"{policy.__name__}()", "Make one yourself, and name that."):
            policy = policy()
    if not is_policy(policy):
        raise RamcadeError(f"{name} is not a policy. Give a function, or an object with select_action(observation).")
    return policy


class UserActor:
    """Plays a user's policy in a vector env of one. The policy sees and answers in the env's own terms."""

    def __init__(self, policy: Any, envs: VectorEnv) -> None:
        self._policy = policy
        self._select_action = getattr(policy, "select_action", policy)
        self._envs = envs

    def __call__(self, observations: Any, episode_starts: Mask) -> Any:
        backend = self._envs.backend
        observation = backend.native_observation(0, self._envs.observation(0))
        with wrap_user_errors("Your policy", "It must take one observation, and return one action."):
            if episode_starts[0] and hasattr(self._policy, "reset"):
                self._policy.reset()
            action = self._select_action(observation)
        return backend.from_native_action(action)


def is_policy(value: Any) -> bool:
    """Return whether a value can be called, or has a `select_action` that can."""
    return callable(getattr(value, "select_action", value))
