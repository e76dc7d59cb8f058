"""A single-file PPO in the style of CleanRL. It takes only the envs from ramcade, and logs a run for `ramcade report`.

python -m examples.logged_ppo --seed 1
python -m examples.logged_ppo --seed 2
ramcade report runs/logged-ppo-*
"""

import argparse
from dataclasses import asdict, dataclass

import numpy as np
import torch
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from torch import nn
from torch.distributions import Categorical

import ramcade


@dataclass
class Args:
    env_id: str = "CartPole-v1"
    seed: int = 0
    total_timesteps: int = 50_000
    num_envs: int = 16
    num_steps: int = 32
    update_epochs: int = 8
    minibatch_size: int = 256
    learning_rate: float = 2e-3
    gamma: float = 0.98
    gae_lambda: float = 0.9
    clip_coef: float = 0.2


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


def train(args, out):
    logger = ramcade.Logger(out, args.env_id, label="single-file PPO", seed=args.seed, settings=asdict(args))
    envs = RecordEpisodeStatistics(ramcade.make_vec(args.env_id, args.num_envs))
    torch.manual_seed(args.seed)
    (size,) = envs.single_observation_space.shape
    actor, critic = mlp(size, envs.single_action_space.n), mlp(size, 1)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], args.learning_rate)

    observations = torch.zeros(args.num_steps + 1, args.num_envs, size)
    actions = torch.zeros(args.num_steps, args.num_envs, dtype=torch.long)
    rewards, dones = torch.zeros(2, args.num_steps, args.num_envs)
    observations[-1] = torch.tensor(envs.reset(seed=args.seed * args.num_envs)[0])
    global_step = 0
    while global_step < args.total_timesteps:
        observations[0] = observations[-1]
        with torch.no_grad():
            for t in range(args.num_steps):
                actions[t] = Categorical(logits=actor(observations[t])).sample()
                observation, reward, terminated, truncated, info = envs.step(actions[t].numpy())
                observations[t + 1] = torch.tensor(observation)
                rewards[t] = torch.tensor(reward)
                dones[t] = torch.tensor(terminated | truncated)
                global_step += args.num_envs
                for env_id in np.flatnonzero(terminated | truncated):
                    episode, success = info["episode"], info["final_info"]["success"][env_id]
                    logger.log_episode(global_step, episode["r"][env_id], episode["l"][env_id], success)

            values = critic(observations)[..., 0]
            advantages = torch.zeros_like(values)
            for t in reversed(range(args.num_steps)):
                discount = args.gamma * (1 - dones[t])
                td_error = rewards[t] + discount * values[t + 1] - values[t]
                advantages[t] = td_error + discount * args.gae_lambda * advantages[t + 1]
            batch_observations, batch_actions = observations[:-1].flatten(0, 1), actions.flatten()
            returns, advantages = (advantages + values)[:-1].flatten(), advantages[:-1].flatten()
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            old_log_probs = Categorical(logits=actor(batch_observations)).log_prob(batch_actions)

        for _ in range(args.update_epochs):
            for rows in torch.randperm(len(returns)).split(args.minibatch_size):
                distribution = Categorical(logits=actor(batch_observations[rows]))
                ratio = (distribution.log_prob(batch_actions[rows]) - old_log_probs[rows]).exp()
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                policy_loss = -torch.min(ratio * advantages[rows], clipped * advantages[rows]).mean()
                value_loss = (critic(batch_observations[rows])[:, 0] - returns[rows]).square().mean()
                optimizer.zero_grad()
                (policy_loss + 0.5 * value_loss).backward()
                optimizer.step()
        logger.log(global_step, policy_loss=policy_loss, value_loss=value_loss, entropy=distribution.entropy().mean())

    envs.close()
    return logger.evaluate(lambda observation: actor(torch.tensor(observation)).argmax().item())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    print(train(Args(seed=seed), f"runs/logged-ppo-{seed}"))
