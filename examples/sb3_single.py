"""Train Stable-Baselines3 on one ramcade env, which is a plain Gymnasium env.

python examples/sb3_single.py
"""

import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation
from stable_baselines3 import PPO

import ramcade


def scaled(ram):
    """RAM comes as bytes, and Stable-Baselines3 scales only images."""
    return ram / np.float32(255)


def train(steps):
    env = ramcade.make("cavern", obs="ram", idle=30, sticky=0.25)
    env = TransformObservation(env, scaled, spaces.Box(0, 1, env.observation_space.shape))
    model = PPO("MlpPolicy", env, n_steps=512, gamma=0.97, seed=0, device="cpu", verbose=1).learn(steps)
    env.close()
    return model


def main(steps=50_000, episodes=30):
    model = train(steps)
    return ramcade.evaluate(lambda ram: model.predict(scaled(ram))[0], episodes, game="cavern", obs="ram")


if __name__ == "__main__":
    print(main())
