import subprocess
import sys
from pathlib import Path

import pytest
from ramcade.runs.devices import steady_torch

import ramcade
from examples import onnx_play, own_policy, sb3_batched, sb3_single


def moves_right(result):
    return all(episode.terms["progress"] > 0 for episode in result.episodes)


def test_stable_baselines3_trains_on_one_env():
    with steady_torch():
        assert moves_right(sb3_single.main(steps=512, episodes=2))


def test_stable_baselines3_trains_on_a_batch():
    with steady_torch():
        assert moves_right(sb3_batched.main(steps=4096, episodes=2))


def test_an_exported_run_balances_the_pole_without_ramcade():
    assert onnx_play.main(steps=8000) > 100


def test_the_policies_that_need_no_training_balance_the_pole():
    for policy, least in ((own_policy.lean, 90), (own_policy.Damped, 200)):
        assert ramcade.evaluate(policy, 3, game="CartPole-v1").mean_return > least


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
