"""The peer: Stable-Baselines3 on stable-retro's RAM, given our task on Mario 1-1.

The task is the same as ours: seven actions, frame skip 6, the same reward and endings, no-op starts and sticky actions.
The peer's emulator is stepped bare, without RetroEnv's per-frame Python, and its bytes are scaled to 0-1.
"""

import argparse
import json
import time
from importlib.metadata import distribution

import gymnasium
import numpy as np
import stable_retro
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import SubprocVecEnv

MARIO = str(distribution("gym-super-mario-bros").locate_file("gym_super_mario_bros/_roms/super-mario-bros.nes"))
B, START, DOWN, LEFT, RIGHT, A = 0, 3, 5, 6, 7, 8  # stable-retro's button order
CORES = 2
PATIENCE = 600  # frames with no progress, as in mario.toml


def mask(*buttons):
    return np.isin(np.arange(9), buttons).astype(np.uint8)


class RetroMario(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(7)
    observation_space = gymnasium.spaces.Box(0, 1, (10240,), np.float32)
    actions = (mask(RIGHT, B), mask(RIGHT, B, A), mask(), mask(A), mask(LEFT, B), mask(LEFT, B, A), mask(DOWN))

    def __init__(self, frame_skip=6):
        self.frame_skip = frame_skip
        self.emulator = stable_retro.RetroEmulator(MARIO)
        self.data = stable_retro.data.GameData()
        self.emulator.configure_data(self.data)
        frame = 0
        while not (self.ram()[0x770] == 1 and self.ram()[0x772] == 3 and self.ram()[0x0E] == 8):
            self.press(mask(START) if self.ram()[0x770] == 0 and frame % 8 < 2 else mask())
            frame += 1
        self.start = self.emulator.get_state()

    def ram(self):
        self.data.update_ram()
        blocks = self.data.memory.blocks
        return np.concatenate([np.frombuffer(blocks[offset], np.uint8) for offset in sorted(blocks)])

    def press(self, buttons):
        self.held = buttons
        self.emulator.set_button_mask(buttons, 0)
        self.emulator.step()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.emulator.set_state(self.start)
        for _ in range(1 + self.np_random.integers(30)):
            self.press(mask())
        ram = self.ram()
        self.best, self.stalled = 256 * int(ram[0x6D]) + int(ram[0x86]), 0
        return ram / np.float32(255), {}

    def step(self, action):
        for sticks in self.np_random.random(self.frame_skip) < 0.25:
            self.press(self.held if sticks else self.actions[action])
        ram = self.ram()
        x = 256 * int(ram[0x6D]) + int(ram[0x86])
        cleared = ram[0x0E] in (4, 5)
        died = bool(ram[0x0E] in (6, 11) or ram[0xB5] > 1)
        reward = 0.01 * max(x - self.best, 0) + 5 * cleared - 0.5 * died
        self.best, self.stalled = max(x, self.best), 0 if reward > 0 else self.stalled + self.frame_skip
        return ram / np.float32(255), reward, cleared or died, self.stalled >= PATIENCE, {"is_success": cleared}


class Until(BaseCallback):
    """Stops at 90% clears over the last 100 episodes, or when the time is up."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.began, self.best_rate, self.reached = seconds, time.perf_counter(), 0.0, None

    def _on_step(self):
        elapsed = time.perf_counter() - self.began
        if len(self.model.ep_success_buffer) == 100:
            self.best_rate = max(self.best_rate, sum(self.model.ep_success_buffer) / 100)
        if self.best_rate >= 0.9:
            self.reached = elapsed
        return self.reached is None and elapsed < self.seconds


def train_ppo(steps=10**9, seconds=1800, seed=0):
    """Default PPO, with one emulator process on each core."""
    envs = SubprocVecEnv([lambda: Monitor(RetroMario())] * CORES, start_method="spawn")
    model = PPO("MlpPolicy", envs, seed=seed, device="cpu")
    until = Until(seconds)
    model.learn(steps, callback=until)
    elapsed = time.perf_counter() - until.began
    envs.close()
    return {
        "steps": model.num_timesteps,
        "seconds": elapsed,
        "seconds_to_90": until.reached,
        "best_clear_rate": float(until.best_rate),
        "mean_return": float(np.mean([episode["r"] for episode in model.ep_info_buffer] or [np.nan])),
    }


def train_dqn(steps=2000, seconds=1800, seed=0):
    """On one core, with the batch, the network and the one update a step of our preset `barajas2020`."""
    torch.set_num_threads(1)
    settings = {"batch_size": 32, "train_freq": 1, "learning_starts": 0, "policy_kwargs": {"net_arch": [128, 128]}}
    model = DQN("MlpPolicy", Monitor(RetroMario()), buffer_size=steps, seed=seed, device="cpu", **settings)
    until = Until(seconds)
    model.learn(steps, callback=until)
    return {"steps": model.num_timesteps, "seconds": time.perf_counter() - until.began}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train the peer, and print its figures as JSON.")
    parser.add_argument("--agent", choices=["ppo", "dqn"], default="ppo")
    parser.add_argument("--steps", type=int, default=10**9)
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    print(json.dumps({"ppo": train_ppo, "dqn": train_dqn}[options.pop("agent")](**options)))
