"""A policy's outputs at each step of one of its episodes, and the saliency of each byte of RAM."""

from typing import Any, NamedTuple

import numpy as np

from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.errors import RamcadeError
from ramcade.policies.policy import Policy
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.types import Floats32

SNAPSHOT_INTERVAL = 16
"""In steps."""
MAX_BYTES_PERTURBED = 1024
MAX_BYTES_SHOWN = 8
MIN_SALIENCY = 1e-3

_WITHOUT_RAM = {"scene", "pixels", "screens", "thumbnails", "sprites", "actions", "rewards"}
"""The observations that a change to a byte of RAM does not reach within the frame."""
_ENV_IDS = np.zeros(1, np.int64)


class SalientByte(NamedTuple):
    address: int
    value: int
    saliency: float
    """The fraction of the best action's lead over the next best that is lost if the byte has another value.
    It is 1 if another action then leads."""


class PolicyInspector:
    """Replays an episode, and keeps the policy's scores and recurrent state at every step."""

    def __init__(self, policy: Policy, recording: Recording) -> None:
        if policy.spec.wrap or policy.spec.action_space:
            raise RamcadeError(
                "The inspector shows policies that choose from the game's list of actions, with no wrapper."
            )
        self._policy = policy
        self._recording = recording
        self._task = resolve_recording(recording)
        self._scores: list[Floats32] = []
        self._states: list[Floats32] = []
        self._saliency: RamSaliency | None = None
        state = policy.initial_state(1)
        with make_env(self._task, threads=1) as envs:
            self._action_names = envs.action_names
            for step in replay(recording, envs):
                self._states.append(state)
                scores, state = policy.scores(step.observations, state)
                self._scores.append(scores[0])

    @property
    def observes_ram(self) -> bool:
        return self._task.has_game_file and not _WITHOUT_RAM.issuperset(self._task.observations)

    def outputs(self, frame: int) -> dict[str, Any]:
        """Return each action's probability, or else its Q-value, at the step that a frame is in."""
        values = self._scores[self._step_of(frame)].astype(np.float64)
        kind = "Value"
        if self._policy.spec.gives_logits:
            kind = "Probability"
            values = np.exp(values - values.max())
            values /= values.sum()
        return {"kind": kind, "names": self._action_names, "values": values.tolist()}

    def saliency(self, frame: int) -> list[SalientByte]:
        """Return the bytes of RAM that matter most to the best action at a frame's step, the most salient first."""
        if self._saliency is None:
            self._saliency = RamSaliency(
                self._policy, self._task.require_console("saliency needs RAM"), self._recording
            )
        step = self._step_of(frame)
        return self._saliency.at_step(step, self._states[step])

    def close(self) -> None:
        if self._saliency:
            self._saliency.close()

    def _step_of(self, frame: int) -> int:
        step = max(frame - self._recording.noops, 0) // self._task.frame_skip
        return min(step, len(self._scores) - 1)


class RamSaliency:
    """Perturbation saliency. Each byte in turn is set to the commonest other value that it has in the episode."""

    def __init__(self, policy: Policy, task: ConsoleTask, recording: Recording) -> None:
        self._policy = policy
        self._addresses = task.game.spec.addresses
        self._envs = make_env(task, threads=1)
        self._console = self._envs.backend.console
        self._inputs = []
        """Those that led to each step."""
        self._snapshots = []
        memories = []
        for index, step in enumerate(replay(recording, self._envs)):
            self._inputs.append(step.inputs)
            if index % SNAPSHOT_INTERVAL == 0:
                self._snapshots.append(self._envs.snapshot(_ENV_IDS))
                memories.append(self._console.memory_of(0))
        self._memories = np.array(memories)
        """All RAM at each snapshot, shape (snapshots, bytes)."""

    def at_step(self, step: int, state: Floats32) -> list[SalientByte]:
        """Return the most salient bytes at a step, given the policy's recurrent state there."""
        if len(self._envs.action_names) < 2:
            return []
        self._seek(step)
        scores = self._scores(state)
        best_action = int(scores.argmax())
        lead = _lead(scores, best_action)

        memory = self._console.memory_of(0)
        varying = np.flatnonzero((self._memories != memory).any(axis=0))
        salient = []
        for offset in varying[:MAX_BYTES_PERTURBED].tolist():
            address, value = self._addresses[offset], int(memory[offset])
            seen = self._memories[:, offset]
            self._console.write(0, address, int(np.bincount(seen[seen != value]).argmax()))
            saliency = (lead - _lead(self._scores(state), best_action)) / max(lead, 1e-6)
            self._console.write(0, address, value)
            if saliency > MIN_SALIENCY:
                salient.append(SalientByte(address, value, saliency))
        shown = sorted(salient, key=lambda byte: -byte.saliency)[:MAX_BYTES_SHOWN]
        return [byte._replace(saliency=min(byte.saliency, 1.0)) for byte in shown]

    def close(self) -> None:
        self._envs.close()

    def _seek(self, step: int) -> None:
        index = step // SNAPSHOT_INTERVAL
        self._envs.restore(self._snapshots[index], _ENV_IDS)
        for inputs in self._inputs[index * SNAPSHOT_INTERVAL + 1 : step + 1]:
            self._envs.step_inputs(inputs)

    def _scores(self, state: Floats32) -> Floats32:
        """Return the policy's scores, shape (actions,), with the newest observation taken from RAM as it is now."""
        self._envs.backend.reset_rules(_ENV_IDS)
        scores: Floats32 = self._policy.scores(self._envs.observe_again(), state)[0][0]
        return scores


def _lead(scores: Floats32, action: int) -> float:
    """Return by how much an action's score exceeds the best of the others."""
    return float(scores[action] - np.delete(scores, action).max())
