"""What a policy made of each step of one of its episodes."""

from typing import Any

import numpy as np

from ramcade.envs.console.backend import ConsoleEnv
from ramcade.envs.make import make_env
from ramcade.envs.retracing import fitted, retraced
from ramcade.policies.policy import Policy
from ramcade.tasks.recording import Recording

SNAPSHOT_EVERY = 16
MOST_TRIED, MOST_SHOWN = 1024, 8

_ONLY = np.zeros(1, np.int64)


class Mind:
    def __init__(self, policy: Policy, recording: Recording) -> None:
        self._policy, self._idle = policy, recording.emulation.idle if recording.emulation else 0
        self._envs = envs = make_env(fitted(recording.replay_config, [recording]), 1, 1)
        envs.autoreset = False
        self._inputs: list[Any] = []
        self._scores, self._states, self._snapshots, memories = [], [], [], []
        steps, state = retraced(envs, recording, "The episode"), policy.blank_state(1)
        while True:
            if isinstance(envs, ConsoleEnv) and len(self._inputs) % SNAPSHOT_EVERY == 0:
                self._snapshots.append(envs.snapshot(_ONLY))
                memories.append(envs.console.memory_of(0))
            self._states.append(state.copy())
            self._scores.append(policy.scores(policy.gather(envs.observation), state)[0])
            if (step := next(steps, None)) is None:
                break
            self._inputs.append(step[0])
        self._memories = np.array(memories)

    def values(self, frame: int) -> dict[str, Any]:
        """For the step that a frame is in: each action's value, or its probability if the policy has no values."""
        scores = self._scores[self._step(frame)].astype(np.float64)
        if chances := self._policy.spec.head in ("actor-critic", "uniform"):
            scores = np.exp(scores - scores.max())
            scores /= scores.sum()
        return {
            "kind": "Probability" if chances else "Value",
            "names": self._envs.action_names,
            "values": scores.tolist(),
        }

    def sway(self, frame: int) -> list[dict[str, float]]:
        """The bytes that do most for its favourite action's lead: each in turn is given a value that it has elsewhere
        in the episode, and `sway` is the share of the lead that goes with it."""
        envs, policy, step = self._envs, self._policy, self._step(frame)
        if not isinstance(envs, ConsoleEnv) or len(envs.action_names) < 2:
            return []
        envs.restore(self._snapshots[step // SNAPSHOT_EVERY], _ONLY)
        for pads in self._inputs[step - step % SNAPSHOT_EVERY : step]:
            envs.step_pads(pads[None])
        addresses, console = envs.game.spec.addresses, envs.console
        now = console.memory_of(0)
        cells = np.flatnonzero((self._memories != now).any(axis=0))[:MOST_TRIED].tolist()
        seen = [self._seen(envs)]
        for cell in cells:
            others = self._memories[:, cell]
            console.write(0, addresses[cell], int(np.bincount(others[others != now[cell]]).argmax()))
            seen.append(self._seen(envs))
            console.write(0, addresses[cell], int(now[cell]))
        batch = [np.concatenate(part) for part in zip(*seen, strict=True)]
        scores = policy.scores(batch, np.repeat(self._states[step], len(seen), axis=0))
        favourite = scores[0].argmax()
        leads = scores[:, favourite] - np.delete(scores, favourite, axis=1).max(axis=1)
        lost = (leads[0] - leads[1:]) / max(leads[0], 1e-6)
        return [
            {"address": addresses[cells[row]], "value": int(now[cells[row]]), "sway": float(lost[row])}
            for row in np.argsort(-lost)[:MOST_SHOWN].tolist()
            if lost[row] > 1e-3
        ]

    def close(self) -> None:
        self._envs.close()

    def _step(self, frame: int) -> int:
        return min(max(frame - self._idle, 0) // (self._envs.task.frame_skip or 1), len(self._inputs))

    def _seen(self, envs: ConsoleEnv) -> list[Any]:
        """With the newest observation taken from RAM as it stands."""
        observation, fresh = envs.observation, envs.observe_afresh()
        for name, part in (observation if isinstance(observation, dict) else dict.fromkeys(fresh, observation)).items():
            (part[:, -1] if envs.task.stack > 1 else part)[:] = fresh[name]
        return self._policy.gather(observation)
