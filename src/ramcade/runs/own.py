"""A user's own policy: a function of one observation, or an object with `select_action(observation)`."""

import ast
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ramcade.envs.adapter import GymnasiumEnv
from ramcade.envs.base import Env
from ramcade.envs.blame import blamed
from ramcade.envs.blocks import BlockEnv
from ramcade.errors import RamcadeError, choose


def names_own_policy(text: str) -> bool:
    """Whether the text is `file.py:name`, or a Python file with the name forgotten."""
    return text.lower().endswith(".py") or text.rpartition(":")[0].lower().endswith(".py")


def import_policy(text: str) -> Any:
    """Run the file of `file.py:name`, and take the name from it."""
    file, _, name = (text, "", "") if text.lower().endswith(".py") else text.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise RamcadeError(f"There is no Python file {file}. Check the path.")
    if not name:  # the file is only read, since `ramcade report *` may have swept up a stranger's
        with blamed(file):
            body = ast.parse(path.read_bytes(), path).body
        defined = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        raise RamcadeError(f"Say which policy of {file} to use, as in {file}:{defined[-1] if defined else 'NAME'}.")
    module = ModuleType(f"_ramcade_policy_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    for folder in (path.parent, Path.cwd()):  # so that it can import the files beside it, and those of its project
        if path.is_relative_to(folder) and str(folder) not in sys.path:
            sys.path.append(str(folder))
    with blamed(file):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))  # a cached .pyc can miss a quick edit
    candidates = {key: value for key, value in vars(module).items() if _is_policy(value)}
    return ready(vars(module)[name] if name in vars(module) else choose(f"policy in {file}", name, candidates))


def ready(policy: Any) -> Any:
    """The policy, or an instance if it is a class."""
    name = f"The class {policy.__name__}" if inspect.isclass(policy) else f"{policy!r:.60}"
    if inspect.isclass(policy):
        with blamed(f"{policy.__name__}()", "Make one yourself, and name that."):
            policy = policy()
    if not _is_policy(policy):
        raise RamcadeError(f"{name} is not a policy. Give a function, or an object with select_action(observation).")
    return policy


class OwnActor:
    """Plays a batch of one. On a Gymnasium env, the policy sees and answers in that env's own terms."""

    def __init__(self, policy: Any, envs: Env) -> None:
        self._policy, self._envs = policy, envs
        self._choose = getattr(policy, "select_action", policy)
        numbered = [(action,) for action in range(len(envs.action_names))]
        own = envs.own_actions if isinstance(envs, GymnasiumEnv) else numbered
        self._indices = {action: index for index, action in enumerate(own)}

    def __call__(self, observations: Any, fresh: Any) -> Any:
        envs, observation = self._envs, self._envs.observation_of(0)
        if isinstance(envs, GymnasiumEnv) and envs.task.stack == 1:
            observation = envs.own_observations[0]
        with blamed("Your policy", "It must take one observation, and return one action."):
            if fresh[0] and hasattr(self._policy, "reset"):
                self._policy.reset()
            action = self._choose(observation)
        if isinstance(envs, BlockEnv) and envs.takes_dictionaries:
            return action
        try:
            return [self._indices[tuple(np.ravel(action).tolist())]]
        except (KeyError, TypeError, ValueError):
            first, *_, last = (",".join(map(str, own)) for own in [*self._indices] * 2)
            message = f"Your policy returned {action!r:.60}. The actions of {envs.task.game} are {first} to {last}."
            raise RamcadeError(message) from None


def _is_policy(value: Any) -> bool:
    return callable(getattr(value, "select_action", value))
