import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

import ramcade
from examples import custom_network, logged_ppo, onnx_play, own_policy, pqn, rnd, sb3_batched, sb3_single, tree_search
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


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [{"network": custom_network.ResidualMLP}, {"wrap": rnd.RND}, {"agent": pqn.PQN}],
    ids=lambda code: next(iter(code)),
)
def test_each_kind_of_own_code_learns_cavern(tmp_path, code):
    limits = {"steps": 150_000, "schedule_steps": 60_000, "validate_every": 10_000, "target": 0.5}
    run = ramcade.train("cavern", out=tmp_path, quiet=True, **limits, **code)
    evaluation = ramcade.evaluate(run, baseline=True)
    assert evaluation.baseline.mean_return < 1 and evaluation.mean_return > 5


def test_the_example_agent_is_under_100_lines():
    assert len(Path(pqn.__file__).read_text().splitlines()) < 100


@pytest.mark.slow
def test_the_single_file_ppo_balances_the_pole_and_logs_a_run(tmp_path):
    with deterministic_torch():
        evaluation = logged_ppo.train(logged_ppo.Args(total_timesteps=15_000), tmp_path)
    assert evaluation.mean_return > 100  # Random play lasts 22 steps.
    assert ramcade.Run.open(tmp_path).metrics()[-1]["mean_return"] > 40


@pytest.mark.slow
def test_the_tree_search_finishes_cavern():
    total_reward, ending = tree_search.main()
    assert ending == "success" and total_reward > 10


@pytest.mark.slow
def test_the_notebook_runs_in_a_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(Path(pqn.__file__).with_name("own_code.ipynb"), as_version=4)
    kernel = AsyncKernelManager(kernel_name="python3", transport="ipc", ip="kernel")  # It opens no port.
    NotebookClient(notebook, km=kernel, timeout=300).execute(cleanup_kc=True)
    printed, video = (cell.outputs[-1] for cell in notebook.cells[-2:])
    agent, random_play = map(float, re.findall(r"mean return ([\d.]+)", printed.text))
    assert agent > 4 * random_play
    assert "<video" in video.data["text/html"]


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
