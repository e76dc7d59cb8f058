"""Policies as .safetensors files."""

import math
from pathlib import Path

import numpy as np

from ramcade.errors import RamcadeError
from ramcade.policies.policy import Policy
from ramcade.policies.spec import PolicySpec
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.portable import from_stored, to_stored
from ramcade.tensor_file import load_tensors, reported_as_damage, save_tensors


def save_policy(path: Path, policy: Policy, steps: int) -> None:
    """Write a policy that was trained for so many steps."""
    metadata = {"blueprint": policy.spec.model_dump(mode="json"), "task": to_stored(policy.task), "steps": steps}
    save_tensors(path, policy.weights, metadata)


def load_policy(path: Path, task: TaskConfig | None = None) -> Policy:
    """Read a policy. `task` replaces the one that is stored with it."""
    weights, metadata = load_tensors(path)
    if "blueprint" not in metadata:
        raise RamcadeError(f"{path} is not a policy. Give a run's folder, or its policy.safetensors.")
    task = task or from_stored(metadata.get("task"), str(path))
    spec = PolicySpec.parse(metadata["blueprint"], str(path))
    with reported_as_damage(f"{path} is damaged: its weights do not fit its description"):
        policy = Policy(spec, weights, task)
        if spec.head != "uniform" and not spec.network:  # Opening a file runs no code of a user's.
            _check_weights(policy)
    return policy


def _check_weights(policy: Policy) -> None:
    """Run the policy once, which raises an error if a weight is missing or has the wrong shape."""
    spec = policy.spec
    if spec.head == "table" and len(policy.weights["actor.values"]) != math.prod(spec.table_shape()):
        raise ValueError("its table does not have one row for each state")
    observations = {}
    for name, part in spec.inputs.items():
        firsts = np.reshape(part.firsts, part.shape) if part.firsts else 0
        observations[name] = np.broadcast_to(np.asarray(firsts, part.dtype), (1, *part.shape))
    for name, table in policy.weights.items():  # Compiled code does not check its indices.
        if name.endswith(".embedding") and table.shape != (spec.embedding_rows, *policy.weights[_bias(name)].shape):
            raise ValueError(f"{name} has the wrong shape")
    scores, _ = policy.scores(observations.get("", observations), policy.initial_state(1))
    if scores.shape != (1, spec.actions):
        raise ValueError(f"it scores {scores.shape[-1]} actions, and not {spec.actions}")


def _bias(embedding_name: str) -> str:
    return embedding_name.replace(".embedding", ".bias")
