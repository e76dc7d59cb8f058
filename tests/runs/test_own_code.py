"""`network`, `agent`, `callback` and the game as a function: training, resuming, faults and approval."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from torch import nn

import ramcade
from ramcade import RamcadeError
from ramcade.tasks import user_code
from tests.runs import own_code
from tests.runs.small import same

FILE = own_code.__file__
QUICK = {"quiet": True, "envs": 4, "validation_episodes": 2, "validate_every": 64}
NETWORK = """
from pathlib import Path
from torch import nn

Path("ran").touch()

def net(space):
    return nn.Linear(4, 8)
"""


def train(out, agent="ppo", game="CartPole-v1", **settings):
    return ramcade.train(game, agent, out=out, **{"steps": 128} | QUICK | settings)


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path, tmp_path_factory):
    """Returns a function that makes this process like a new one: the same user's, or a stranger's."""
    monkeypatch.chdir(tmp_path)

    def forget(stranger=False):
        for name in ("_objects", "_sources", "_modules"):
            monkeypatch.setattr(user_code, name, {})
        if stranger:
            monkeypatch.setenv("RAMCADE_HOME", str(tmp_path_factory.mktemp("stranger")))
        Path("ran").unlink(missing_ok=True)

    forget()
    return forget


@pytest.mark.parametrize(
    "settings",
    [
        {"agent": "ppo", "horizon": 8, "batch_size": 16, "network": own_code.noisy_network},
        {"agent": "ppo", "horizon": 8, "recurrent": True, "core_size": 8, "network": own_code.noisy_network},
        {"agent": "dueling-dqn", "horizon": 8, "learning_starts": 16, "network": own_code.noisy_network},
        {"agent": own_code.Bandit, "network": own_code.noisy_network, "wrap": own_code.CountBonus},
    ],
    ids=["ppo", "recurrent", "dqn", "own"],
)
def test_a_run_with_a_users_code_resumes_exactly(settings):
    whole = train("whole", steps=320, **settings)
    parts = ramcade.resume(train("parts", steps=128, **settings), steps=320, quiet=True)
    assert same(whole, parts, policy_file=False)
    assert not same(whole, train("other", steps=320, seed=1, **settings), policy_file=False)
    assert ramcade.evaluate(parts, 2).returns == ramcade.evaluate(parts, 2).returns  # Dropout is off.


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It forks")
def test_a_run_with_a_users_network_and_agent_survives_kills_exactly():
    settings = {"agent": f"{FILE}:Bandit", "network": f"{FILE}:noisy_network", "wrap": f"{FILE}:CountBonus"}
    killed = train("killed", save_seconds=0, **settings)
    subprocess.run([sys.executable, Path(FILE).with_name("killing.py"), "killed", "5"], check=True)
    steps = killed.steps + 64
    assert steps > 700
    assert same(ramcade.resume(killed, steps=steps, quiet=True), train("whole", steps=steps, **settings), False)


@pytest.mark.parametrize(
    ("game", "options", "expected"),
    [
        ("FrozenLake-v1", {}, (16,)),
        ("cavern", {"obs": "ram", "stack": 2}, (2, 2048)),
        ("cavern", {"obs": "pixels"}, None),
    ],
)
def test_a_network_gets_scaled_floats_in_the_shape_of_the_space_that_it_was_given(game, options, expected):
    seen = []

    class Spy(nn.Sequential):
        def __init__(self, space):
            super().__init__(nn.Flatten(), nn.LazyLinear(4))
            self.space = space

        def forward(self, batch):
            seen.append(batch.detach().numpy()[0] in self.space and self.space.shape)
            return super().forward(batch)

    train("run", game=game, network=Spy, steps=8, horizon=2, validation_episodes=0, **options)
    assert set(seen) == {expected or ramcade.make(game, **options).observation_space.shape}


def test_a_network_gets_the_parts_of_a_scene_by_name():
    class Scene(nn.Module):
        def __init__(self, space):
            super().__init__()
            self.table = nn.EmbeddingBag(int(space["scene"].nvec.max()), 4)

        def forward(self, batch):
            return self.table(batch["scene"].flatten(1)) + batch["features"].mean()

    run = train("run", game="cavern", obs="scene+features", network=Scene, max_frames=60, steps=8, horizon=2)
    assert ramcade.load(run).weights["actor.0.weight"].shape[0] == 4
    assert len(ramcade.evaluate(run, 2).episodes) == 2


@pytest.mark.slow
def test_a_users_network_is_exported():
    run = train("run", network=own_code.noisy_network)
    observations = np.random.default_rng(0).normal(size=(7, 4)).astype(np.float32)
    (scores,) = onnxruntime.InferenceSession(ramcade.export_onnx(run, "a.onnx")).run(
        ["scores"], {"observation": observations}
    )
    policy = ramcade.load(run)
    np.testing.assert_allclose(scores, policy.scores(observations, policy.initial_state(7))[0], atol=1e-5)


def test_a_callback_adds_metrics_and_stops_the_run():
    def callback(metrics):
        metrics["doubled"] = np.float32(2 * metrics["steps"])
        metrics["undefined"] = float("nan")
        metrics["seconds"] = "overwritten"
        return np.int64(metrics["steps"]) < 96

    run = train("run", horizon=8, steps=10_000, callback=callback)
    assert [(row["doubled"], row["undefined"]) for row in run.metrics()] == [(64, None), (128, None), (192, None)]
    assert train("none", horizon=8, callback=lambda metrics: None).steps == 128
    assert "<summary>doubled</summary>" in ramcade.write_report(run, clips=False, episodes=2).path.read_text()


FAULTS = {
    "network": "from torch import nn\nclass Mine(nn.Module):\n    def __init__(self, space):\n        1 / 0\n",
    "wrap": "import gymnasium\nclass Mine(gymnasium.vector.VectorWrapper):\n    def step(self, _):\n        1 / 0\n",
    "callback": "\n\ndef Mine(metrics):\n    1 / 0\n",
    "agent": "import ramcade\nclass Mine(ramcade.Agent):\n    def setup(self): self.network = self.build_network()\n"
    "    def train_iteration(self): 1 / 0\n",
    "game": "\n\ndef Mine():\n    1 / 0\n",
}


@pytest.mark.parametrize("keyword", FAULTS)
def test_a_fault_is_reported_at_the_users_line(cli, keyword):
    Path("mine.py").write_text(FAULTS[keyword])
    arguments = ["mine.py:Mine"] if keyword == "game" else ["CartPole-v1", f"--{keyword}", "mine.py:Mine"]
    result = cli("train", *arguments, "--steps", 1)
    assert result.status == 2
    assert "ZeroDivisionError: division by zero (mine.py, line 4)" in result.err


class Idle(own_code.Bandit):
    def train_iteration(self):
        return {}


class Clashing(own_code.Bandit):
    class Settings(own_code.Bandit.Settings):
        seed: int = 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": lambda space: 3}, "must return a torch.nn.Module, not 3"),
        ({"network": lambda space: nn.Flatten(0)}, r"shape \(batch, features\).*\(8,\)"),
        ({"network": nn.Linear(4, 4)}, "must take the observation space"),
        ({"network": 3}, "network takes a function, a class or FILE.py:NAME"),
        ({"network": "missing.py:Net"}, "There is no Python file"),
        ({"network": FILE}, "Say which network"),
        ({"network": f"{FILE}:noisy"}, "Did you mean 'noisy_network'"),
        ({"network": own_code.noisy_network, "agent": "q-learning"}, "Unknown q-learning setting 'network'"),
        ({"agent": dict}, "subclass of ramcade.Agent"),
        ({"agent": ramcade.Agent}, "must define setup and train_iteration"),
        ({"agent": Idle}, "took no env step"),
        ({"agent": Clashing}, "'seed' has the name of one of `train`'s"),
        ({"agent": own_code.Bandit, "learning_rat": 1}, "Unknown Bandit setting.*Did you mean 'learning_rate'"),
        ({"callback": lambda metrics: metrics.update(note="text")}, "A metric has a name and one number"),
        ({"game": gymnasium.make("CartPole-v1")}, "give a function that makes one"),
        ({"game": lambda: gymnasium.wrappers.NormalizeReward(gymnasium.make("CartPole-v1"))}, "train with wrap="),
        ({"wrap": [own_code.CountBonus]}, "Combine wrappers"),
        ({"game": lambda: 3}, "must return one gymnasium.Env"),
    ],
)
def test_code_that_does_not_fit_is_explained(settings, message):
    with pytest.raises(RamcadeError, match=message):
        train("run", **settings)


def test_a_strangers_run_runs_no_code_until_it_is_approved(cli, elsewhere):
    Path("net.py").write_text(NETWORK)
    expected = ramcade.evaluate(train("run", network="net.py:net"), 3).returns
    Path("net.py").unlink()
    assert not any(str(Path.cwd()).encode() in path.read_bytes() for path in Path("run").rglob("*.*") if path.is_file())
    elsewhere(stranger=True)
    ramcade.load("run")
    assert cli("info", "run").status == cli("info", "run/policy.safetensors").status == 0
    assert "not named or approved" in cli("report", "run").out
    for command in (["eval", "run"], ["resume", "run", "--steps", 256], ["train", "CartPole-v1", "--init", "run"]):
        assert "ramcade approve RUN" in cli(*command).err
    assert cli("approve", "run").status == 0
    assert not Path("ran").exists()
    elsewhere()
    assert ramcade.evaluate("run", 3).returns == expected


def test_a_game_files_preset_cannot_name_code():
    Path("net.py").write_text(NETWORK)
    text = (Path(ramcade.__file__).parent / "games/library/cavern.toml").read_text()
    Path("game.toml").write_text(text + '\n[presets.theirs]\nnetwork = "net.py:net"\n')
    rom = Path(ramcade.__file__).parent / "games/library/cavern.nes"
    with pytest.raises(RamcadeError, match="A preset cannot set network"):
        train("run", game="game.toml", preset="theirs", rom=rom)
    Path("game.toml").write_text(text + '\n[presets.theirs]\nagent = "net.py:net"\n')
    with pytest.raises(RamcadeError, match="Unknown agent"):
        train("run", None, game="game.toml", preset="theirs", rom=rom)
    assert not Path("ran").exists()


def test_a_run_keeps_its_code_when_the_file_changes_and_takes_new_code_when_told(elsewhere):
    Path("net.py").write_text(NETWORK)
    run = train("run", network="net.py:net")
    expected = ramcade.evaluate(run, 3).returns
    Path("net.py").write_text(NETWORK.replace("4, 8", "4, 9"))
    elsewhere()
    assert ramcade.evaluate(run, 3).returns == expected
    with pytest.raises(RamcadeError, match="do not fit the network"):
        ramcade.evaluate(run, network="net.py:net")

    Path("net.py").write_text(NETWORK + "\nMENDED = True\n")
    resumed = ramcade.resume(run, steps=256, network="net.py:net", quiet=True)
    assert resumed.config.code != run.config.code
    shutil.move("net.py", "gone.py")
    elsewhere(stranger=True)
    ramcade.approve("run")
    assert ramcade.resume("run", steps=384, quiet=True).steps == 384


def test_comments_and_the_main_block_make_no_new_experiment():
    as_windows_saves_it = f"\ufeff# Mine\n{NETWORK}\nif __name__ == '__main__':\n    print(1)\n".replace("\n", "\r\n")
    references = []
    for text in (NETWORK, as_windows_saves_it, NETWORK + "A = 1"):
        Path("net.py").write_bytes(text.encode())
        references.append(user_code.reference_to("net.py:net", "network"))
    assert references[0] == references[1] != references[2]


def test_a_notebooks_code_works_in_its_process_and_elsewhere_must_be_given_again(elsewhere):
    def network(space):
        return nn.Linear(4, 8)

    def game():
        return gymnasium.make("CartPole-v1")

    run = train("run", game=game, network=network)
    expected = ramcade.evaluate(run, 3).returns
    assert ramcade.watch(run, episodes=1).seconds > 0
    elsewhere()
    with pytest.raises(RamcadeError, match="defined in a notebook"):
        ramcade.evaluate("run")
    assert ramcade.evaluate("run", 3, game=game, network=network).returns == expected
    assert ramcade.resume("run", steps=256, game=game, network=network, quiet=True).steps == 256


def test_a_script_that_trains_as_it_is_loaded_is_told_to_use_a_main_guard():
    Path("net.py").write_text(NETWORK + "import ramcade\nramcade.train('CartPole-v1', network=net)\n")
    with pytest.raises(RamcadeError, match=r"net\.py calls `train` as it is loaded"):
        train("run", network="net.py:net")


def test_a_stored_reference_cannot_lead_out_of_the_run():
    run = train("run")
    config = json.loads((run.path / "run.json").read_text())
    config["run"]["callback"] = "../net.py:net"
    (run.path / "run.json").write_text(json.dumps(config))
    Path("net.py").write_text(NETWORK)
    with pytest.raises(RamcadeError, match="no reference to code"):
        ramcade.resume("run", steps=256)
    assert not Path("ran").exists()


ONE_INSTANCE = """
import os
import gymnasium

opened = []

class Lonely(gymnasium.Wrapper):
    def __init__(self):
        if opened:
            raise RuntimeError("one emulator in a process")
        opened.append(self)
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        *result, info = self.env.step(action)
        print("chatter")
        return *result, {"pid": os.getpid()}

    def close(self):
        opened.clear()
"""


@pytest.mark.slow
def test_an_env_that_allows_one_instance_gets_worker_processes_and_learns_the_same():
    Path("lonely.py").write_text(ONE_INSTANCE)
    with ramcade.make_vec("lonely.py:Lonely", 3) as envs:
        envs.reset(seed=0)
        assert len(set(envs.step([0, 0, 0])[-1]["pid"])) == 3
    settings = {"envs": 2, "horizon": 32}
    assert same(train("workers", game="lonely.py:Lonely", **settings), train("plain", **settings))


@pytest.mark.slow
def test_an_env_can_ask_for_worker_processes_in_its_metadata():
    class Sharing(gymnasium.Wrapper):
        def __init__(self):
            super().__init__(gymnasium.make("CartPole-v1"))
            self.metadata = {"one_instance": True}

        def reset(self, **arguments):
            return self.env.reset(**arguments)[0], {"pid": os.getpid()}

    with ramcade.make_vec(Sharing, 2) as envs:
        assert len({os.getpid(), *envs.reset()[1]["pid"]}) == 3


def test_a_worker_does_not_trust_a_copy_that_was_changed(elsewhere):
    Path("net.py").write_text(NETWORK)
    run = train("run", network="net.py:net")
    (copy,), (reference,) = run.path.glob("code/*/net.py"), run.config.code
    elsewhere(stranger=True)
    copy.write_text(NETWORK + "CHANGED = 1")
    user_code.trust_copies([reference], run.path)
    with pytest.raises(RamcadeError, match="not named or approved"):
        user_code.load(reference)
    copy.write_text(NETWORK)
    user_code.trust_copies([reference], run.path)
    assert user_code.load(reference).__name__ == "net"
