"""Policies as files."""

from pathlib import Path

from ramcade.agents.policy import Blueprint, Policy
from ramcade.envs.base import Arrays
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.games.game import LIBRARY, library
from ramcade.games.portable import from_stored, to_stored
from ramcade.messages import suggested
from ramcade.runs.folder import POLICY, Run
from ramcade.runs.storage import blamed_on, fetch, store


def save_policy(path: Path, policy: Policy, weights: Arrays, steps: int) -> None:
    task = to_stored(policy.task)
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
    task = run.plan.task if run else from_stored(facts.get("task"), str(path))
    with blamed_on(f"{path} is damaged: its weights do not fit its description"):
        policy = Policy(Blueprint.parse(facts["blueprint"], str(path)), task)
        policy.load_weights(weights)
    return policy
