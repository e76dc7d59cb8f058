import subprocess
import sys
from pathlib import Path

import pytest

import ramcade
from examples import onnx_play, own_policy, sb3_batched, sb3_single
from ramcade.agents.neural import deterministic_torch


@pytest.mark.slow
def test_stable_baselines3_gets_scaled_ram_and_rewards_from_one_env():
    # One env takes minutes to learn Cavern, so this checks what the learner was given.
    with deterministic_torch():
        rollout = sb3_single.train(steps=512).rollout_buffer
    assert rollout.observations.shape == (512, 2048)
    assert (rollout.observations.min(), rollout.observations.max()) == (0, 1)
    assert rollout.rewards.max() > 0
    assert rollout.episode_starts.sum() > 1


@pytest.mark.slow
def test_stable_baselines3_learns_cavern_on_a_vector_env():
    # Random play and every constant action return less than 0.1, and a success returns about 13.
    with deterministic_torch():
        assert sb3_batched.main(steps=20_000, episodes=5).mean_return > 2


@pytest.mark.slow
def test_an_exported_run_balances_the_pole_without_ramcade():
    assert onnx_play.main(steps=8000) > 100


def test_the_policies_that_need_no_training_balance_the_pole():
    for policy, least in ((own_policy.lean, 90), (own_policy.Damped, 200)):
        assert ramcade.evaluate(policy, 3, game="CartPole-v1").mean_return > least


@pytest.mark.slow
@pytest.mark.parametrize("importer", ["examples.onnx_play", "tests.conftest"])
def test_onnxruntimes_telemetry_is_off_before_it_is_imported(importer):
    program = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)

class Watcher:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            sys.exit(os.getenv("ORT_DISABLE_TELEMETRY") != "1")

sys.meta_path.insert(0, Watcher())
import {importer}, onnxruntime
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2]).returncode == 0
