"""A user's own policy: a function of one observation, or an object with `select_action(observation)`."""

import ast
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ramcade.envs.vector import VectorEnv
from ramcade.errors import RamcadeError, choose, wrap_user_errors
from ramcade.types import Mask


def import_policy(text: str) -> Any:
    """Run the file of `file.py:name`, and return the policy of that name in it."""
    file, _, name = (text, "", "") if text.lower().endswith(".py") else text.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise RamcadeError(f"There is no Python file {file}. Check the path.")
    if not name:  # The file is only parsed, since `ramcade report *` may have swept up a stranger's.
        with wrap_user_errors(file):
            body = ast.parse(path.read_bytes(), path).body
        defined = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        raise RamcadeError(f"Say which policy of {file} to use, as in {file}:{defined[-1] if defined else 'NAME'}.")
    module = ModuleType(f"_ramcade_policy_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    for folder in (path.parent, Path.cwd()):  # It may import the files beside it, and those of its project.
        if path.is_relative_to(folder) and str(folder) not in sys.path:
            sys.path.append(str(folder))
    with wrap_user_errors(file):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))  # A cached .pyc can miss a quick edit.
    candidates = {key: value for key, value in vars(module).items() if is_policy(value)}
    return instantiate(vars(module)[name] if name in vars(module) else choose(f"policy in {file}", name, candidates))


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
