"""Your own agent: PQN (Gallici and others, 2024), Q(lambda) with layer normalisation and no replay or target network.

python -m examples.pqn
ramcade train cavern --agent examples/pqn.py:PQN --set learning_rate=0.0005
"""

import math

import numpy as np
import torch
from torch import nn

import ramcade


class PQN(ramcade.Agent):
    class Settings(ramcade.Agent.Settings):
        horizon: int = 32
        epochs: int = 2
        batch_size: int = 256
        learning_rate: float = 1e-3
        discount: float = 0.97
        trace_decay: float = 0.8
        epsilon_end: float = 0.02
        width: int = 128

    @staticmethod
    def make_network(observation_space, action_space, settings):
        inputs, width = math.prod(observation_space.shape), settings.width
        return nn.Sequential(
            *(nn.Flatten(), nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU()),
            *(nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU()),
            nn.Linear(width, action_space.n),
        )

    def setup(self):
        self.network = self.build_network()
        self.optimizer = torch.optim.RAdam(self.network.parameters(), self.settings.learning_rate)

    def train_iteration(self):
        settings = self.settings
        epsilon = max(1 - 5 * self.steps / settings.schedule_steps, settings.epsilon_end)
        observations, actions, targets = self.collect(epsilon)
        self.network.update_normalization(observations)
        self.optimizer.param_groups[0]["lr"] = self.anneal(settings.learning_rate, 0)
        for _ in range(settings.epochs):
            for rows in torch.randperm(len(actions)).split(settings.batch_size):
                q_values = self.network([part[rows] for part in observations]).scores
                loss = nn.functional.mse_loss(q_values.gather(1, actions[rows, None])[:, 0], targets[rows])
                self.optimizer_step(loss, max_grad_norm=10)
        return {"loss": loss, "epsilon": epsilon}

    @torch.no_grad()
    def collect(self, epsilon):
        """Play a rollout epsilon-greedily, and return its observations, actions and lambda-returns as one batch."""
        settings, count = self.settings, self.envs.num_envs
        observations, actions, rewards, dones, values = [], [], [], [], []
        for _ in range(settings.horizon):
            observations.append(self.batch(self.envs.observations))
            q_values = self.q_values(self.envs.observations)
            explores = np.random.random(count) < epsilon
            actions.append(np.where(explores, np.random.randint(self.num_actions, size=count), q_values.argmax(1)))
            _, reward, terminated, truncated, info = self.step_envs(actions[-1])
            if truncated.any():  # The episode would have gone on, so bootstrap from its last observation.
                reward[truncated] += settings.discount * self.q_values(np.stack(info["final_obs"][truncated])).max(1)
            rewards.append(reward)
            dones.append(terminated | truncated)
            values.append(q_values.max(1))
        values.append(self.q_values(self.envs.observations).max(1))

        returns = [values[-1]]
        for t in reversed(range(settings.horizon)):
            next_return = settings.trace_decay * returns[0] + (1 - settings.trace_decay) * values[t + 1]
            returns.insert(0, rewards[t] + settings.discount * ~dones[t] * next_return)
        parts = [torch.cat(part) for part in zip(*observations, strict=True)]
        return parts, self.tensor(np.concatenate(actions)), self.tensor(np.concatenate(returns[:-1]))

    def q_values(self, observations):
        return self.network(self.batch(observations)).scores.cpu().numpy()


if __name__ == "__main__":
    print(ramcade.evaluate(ramcade.train("cavern", PQN, steps=150_000, schedule_steps=150_000)))
