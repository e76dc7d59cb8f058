import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation

import ramcade
from ramcade import RamcadeError
from ramcade.games.game import LIBRARY
from ramcade.policies.network import Network
from ramcade.policies.spec import PolicySpec, input_specs
from tests.stored import screen_env

STORED = Path(screen_env.__file__).parent / "runs" / "channels-first"
TINY = {"steps": 16, "envs": 2, "horizon": 8, "validation_episodes": 0, "quiet": True}


class Lamp(gymnasium.Env):
    """An image that is all dark or all bright. The right action is to say which."""

    action_space = spaces.Discrete(2)

    def __init__(self, space, bright=None):
        self.observation_space = space
        self.levels = (space.low.min(), bright or space.high.max())

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit = int(self.np_random.integers(2))
        return self.image(), {}

    def step(self, action):
        return self.image(), float(action == self.lit), True, False, {}

    def image(self):
        return np.full(self.observation_space.shape, self.levels[self.lit], self.observation_space.dtype)


@pytest.fixture
def lamp():
    def register(shape, dtype=np.uint8, low=0, high=255, frames=0, bright=None):
        def create():
            env = Lamp(spaces.Box(low, high, shape, dtype), bright)
            return FrameStackObservation(env, frames) if frames else env

        gymnasium.register("Lamp-v0", create)
        return "Lamp-v0"

    yield register
    gymnasium.registry.pop("Lamp-v0", None)


def new_network(envs):
    return Network(PolicySpec(inputs=input_specs(envs), actions=2, head="values"))


def convolutions(network):
    return [module for module in network.modules() if isinstance(module, torch.nn.Conv2d)]


def is_convolutional(policy):
    return any(weights.ndim == 4 for weights in policy.weights.values())


def first_convolutions_input(envs):
    network = new_network(envs)
    received = []
    convolutions(network)[0].register_forward_pre_hook(lambda _, inputs: received.append(inputs[0]))
    observations, _ = envs.reset(seed=0)
    network([torch.tensor(part) for part in network.spec.preprocess(observations)])
    (images,) = received
    return images


@pytest.mark.parametrize(("frames", "stack"), [(0, 1), (4, 1), (0, 4), (4, 2)])
@pytest.mark.parametrize(
    ("shape", "channels"), [((84, 60), 1), ((84, 60, 1), 1), ((84, 60, 3), 3), ((1, 84, 60), 1), ((3, 168, 120), 3)]
)
def test_every_layout_reaches_the_convolutions_as_channels_height_and_width(lamp, shape, channels, frames, stack):
    envs = ramcade.make_vec(lamp(shape, frames=frames), 2, stack=stack)
    assert first_convolutions_input(envs).shape == (2, channels * (frames or 1) * stack, 84, 60)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (np.uint8, 0, 255),
        (np.uint8, 0, 1),
        (np.float32, 0, 1),
        (np.float64, 0, 255),
        (np.float32, -1, 1),
        (int, 0, 255),
    ],
)
def test_every_range_of_values_is_scaled_to_0_and_1(lamp, dtype, low, high):
    envs = ramcade.make_vec(lamp((4, 84, 84), dtype, low, high), 8)
    assert first_convolutions_input(envs).unique().tolist() == [0, 1]


@pytest.mark.slow
def test_an_image_far_outside_its_stated_range_is_refused(lamp, tmp_path):
    with pytest.raises(RamcadeError, match=r"value 255\.0, .* from 0 to 1"):
        ramcade.train(lamp((40, 40), np.float32, high=1, bright=255), out=tmp_path, **TINY)


@pytest.mark.parametrize(
    "arguments",
    [
        {"shape": (128,), "frames": 40},
        {"shape": (40, 2048)},
        {"shape": (10, 10, 4)},
        {"shape": (50, 40), "dtype": np.float32, "low": -1e6, "high": 1e6},
    ],
)
def test_tables_and_small_grids_stay_dense(lamp, arguments):
    assert not convolutions(new_network(ramcade.make_vec(lamp(**arguments))))


@pytest.mark.parametrize("stack", [1, 40])
def test_our_own_observations_that_are_not_images_stay_dense(tmp_path, stack):
    text = (LIBRARY / "cavern.toml").read_text().replace("[position]", "[position]\nwindow = 48")
    (tmp_path / "wide.toml").write_text(text)
    options = {"obs": "visited+sprites+ram+named", "rom": LIBRARY / "cavern.nes"}
    envs = ramcade.make_vec(tmp_path / "wide.toml", stack=stack, **options)
    assert envs.single_observation_space["visited"].shape[-2:] == (48, 48)
    assert not convolutions(new_network(envs))
    assert not convolutions(new_network(ramcade.make_vec("treechop", obs="compact", actions="basic", stack=stack)))


@pytest.mark.slow
def test_dqn_learns_from_replayed_float_images_and_exports_them(lamp, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    game = lamp((36, 100), np.float32, high=1)
    settings = {"learning_starts": 16, "steps_per_update": 2, "batch_size": 16, "learning_rate": 1e-3, "hidden": [16]}
    run = ramcade.train(game, "dqn", stack=2, out=tmp_path / "run", replay_size=256, **TINY | settings | {"steps": 160})
    policy = ramcade.load(ramcade.resume(run, steps=192, quiet=True))
    assert is_convolutional(policy) and ramcade.evaluate(policy, 16).mean_return == 1
    observations, _ = ramcade.make_vec(game, 5, stack=2).reset(seed=0)
    session = onnxruntime.InferenceSession(ramcade.export_onnx(run, tmp_path / "lamp.onnx"))
    (scores,) = session.run(["scores"], {"observation": observations})
    assert scores == pytest.approx(policy.scores(observations, policy.initial_state(5))[0], abs=1e-5)


def test_a_dense_run_of_the_first_release_stays_dense(tmp_path):
    resumed = ramcade.resume(shutil.copytree(STORED, tmp_path / "resumed"), steps=320, quiet=True)
    begun = ramcade.train(screen_env.ID, init=STORED, out=tmp_path / "begun", **TINY)
    for run in (resumed, begun):
        assert not is_convolutional(ramcade.load(ramcade.resume(run, steps=run.steps + 1, quiet=True)))
    assert is_convolutional(ramcade.load(ramcade.train(screen_env.ID, out=tmp_path / "new", **TINY)))
