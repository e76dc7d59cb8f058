"""Policies as files."""

from pathlib import Path

from ramcade.agents.policy import Blueprint, Policy
from ramcade.envs.base import Arrays
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.games.game import LIBRARY, library
from ramcade.games.task import Task
from ramcade.messages import suggested
from ramcade.runs.folder import POLICY, Run
from ramcade.runs.storage import fetch, store


def save_policy(path: Path, policy: Policy, weights: Arrays, steps: int) -> None:
    task = policy.task.model_dump(mode="json", exclude={"states"})
    store(path, weights, {"blueprint": policy.blueprint.model_dump(mode="json"), "task": task, "steps": steps})


def load(source: PathLike) -> Policy:
    """The best policy of a run, the policy in a .safetensors file, or the one that ships for a library game."""
    path, run = Path(source).expanduser(), None
    if not path.exists() and str(source) in library():
        path = LIBRARY / f"{source}.safetensors"
        if not path.exists():
            raise RamcadeError(f"No trained policy ships for {source}. Make one with `ramcade train {source}`.")
    elif not path.is_file():
        run = Run.open(path)
        path = run.path / POLICY
        if not path.exists():
            raise RamcadeError(f"The run {run.path} has saved no policy yet. Go on with {suggested('resume', run)}.")
    weights, facts = fetch(path)
    if "blueprint" not in facts:
        raise RamcadeError(f"{path} is not a policy. Give a run's folder, or its {POLICY}.")
    task = run.plan.task if run else Task.parse(facts["task"], str(path))
    policy = Policy(Blueprint.parse(facts["blueprint"], str(path)), task)
    policy.load_weights(weights)
    return policy
