"""Train Stable-Baselines3 on a batch of consoles, which all step in one call and need no worker processes.

python examples/sb3_batched.py
"""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import ramcade
from ramcade.envs.sb3 import SB3VecEnv


def main(steps=300_000, episodes=30):
    vector_env = ramcade.make_vec("cavern", num_envs=64, obs="features", idle=30, sticky=0.25)
    envs = VecNormalize(SB3VecEnv(vector_env), norm_reward=False, clip_obs=5)
    settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 4, "learning_rate": 1e-3, "gamma": 0.97, "ent_coef": 0.01}
    model = PPO("MlpPolicy", envs, **settings, seed=0, device="cpu", verbose=1).learn(steps, log_interval=10)
    envs.close()

    def policy(features):
        return model.predict(envs.normalize_obs(features))[0]

    return ramcade.evaluate(policy, episodes, game="cavern", obs="features")


if __name__ == "__main__":
    torch.set_num_threads(1)  # leaves the other cores to the emulator
    print(main())
