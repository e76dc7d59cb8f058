"""A policy that acts with NumPy gives the scores of the torch network that was trained."""

import numpy as np
import pytest
import torch

from ramcade.policies.network import Network
from ramcade.policies.policy import Policy
from ramcade.policies.spec import InputSpec, PolicySpec
from ramcade.tasks.config import TaskConfig

BATCH = 6
BYTES = InputSpec(kind="numbers", shape=(2, 5), dtype="uint8")
FLOATS = InputSpec(kind="numbers", shape=(4,), dtype="float64")
FLAGS = InputSpec(kind="numbers", shape=(7,), dtype="int8")
DISCRETE = InputSpec(kind="choices", shape=(), dtype="int64", sizes=[5], firsts=[-2])
MULTI_DISCRETE = InputSpec(kind="choices", shape=(2, 2), dtype="int64", sizes=[2, 3, 4, 2], firsts=[0, 1, -1, 0])


def image(shape, channels, dtype="uint8", value_range=(0, 255)):
    return InputSpec(kind="picture", shape=shape, dtype=dtype, channels=channels, value_range=value_range)


def random_observations(spec, rng):
    batch = {}
    for name, part in spec.inputs.items():
        if part.kind == "choices":
            values = rng.integers(part.sizes, size=(BATCH, len(part.sizes))) + part.firsts
        else:
            low, high = (0, 2) if part == FLAGS else part.value_range
            values = rng.uniform(low, high, (BATCH, *part.shape))
        batch[name] = values.reshape(BATCH, *part.shape).astype(part.dtype)
    return batch.get("", batch)


def tensors(spec, observations):
    return [torch.tensor(part) for part in spec.preprocess(observations)]


@torch.no_grad()
def assert_same_forward_pass(inputs, head="actor-critic", hidden=(8, 6), **architecture):
    spec = PolicySpec(inputs=inputs, actions=3, head=head, hidden=list(hidden), **architecture)
    rng = np.random.default_rng(0)
    network = Network(spec)
    for parameter in network.parameters():  # New biases are 0 and new logits nearly so, which would hide mistakes.
        parameter += torch.tensor(rng.normal(0, 0.1, parameter.shape))
    for _ in range(2):
        network.update_normalization(tensors(spec, random_observations(spec, rng)))
    policy = Policy(spec, network.get_weights(), TaskConfig(game="CartPole-v1"))

    state = policy.initial_state(BATCH)
    torch_state = torch.tensor(state)
    for _ in range(3):
        observations = random_observations(spec, rng)
        scores, state = policy.scores(observations, state)
        expected, _, torch_state = network(tensors(spec, observations), torch_state)
        assert np.ptp(expected.numpy(), axis=0).max() > 0.01, "the scores must depend on the observation"
        assert (scores.dtype, state.dtype) == (np.float32, np.float32)
        np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(state, torch_state, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("head", ["actor-critic", "values", "dueling"])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("hidden", [(), (8,), (8, 6, 7)])
def test_every_head_and_activation(head, activation, hidden):
    assert_same_forward_pass({"": FLOATS}, head, hidden, activation=activation, scaling="standard")


@pytest.mark.parametrize("scaling", ["standard", "unit", "none"])
@pytest.mark.parametrize("part", [BYTES, FLOATS, FLAGS])
def test_every_scaling(scaling, part):
    assert_same_forward_pass({"": part}, scaling=scaling)


def test_a_byte_that_was_constant_is_clipped_alike():
    spec = PolicySpec(inputs={"": BYTES}, actions=3, head="values", scaling="standard")
    network = Network(spec)
    network.update_normalization([torch.full((4, 2, 5), 100, dtype=torch.uint8)])
    observations = random_observations(spec, np.random.default_rng(0))
    policy = Policy(spec, network.get_weights(), TaskConfig(game="CartPole-v1"))
    scores, _ = policy.scores(observations, policy.initial_state(BATCH))
    np.testing.assert_allclose(scores, network(tensors(spec, observations)).scores.detach(), atol=1e-6)


@pytest.mark.parametrize("part", [DISCRETE, MULTI_DISCRETE])
def test_one_hot_inputs(part):
    assert_same_forward_pass({"": part})


@pytest.mark.slow
@pytest.mark.parametrize(
    "part",
    [
        image((45, 60), "first"),
        image((4, 45, 60), "first"),
        image((2, 3, 45, 60), "first"),
        image((45, 60, 1), "last"),
        image((45, 60, 3), "last"),
        image((2, 45, 60, 3), "last"),
        image((240, 256, 3), "last"),
        image((3, 210, 160), "first"),
        image((45, 60, 3), "last", "float32", (-1, 1)),
        image((45, 60), "first", "float64", (0, 1)),
    ],
    ids=lambda part: f"{part.shape}-{part.dtype}",
)
def test_every_image_layout(part):
    assert_same_forward_pass({"": part})


@pytest.mark.parametrize("core", [0, 9])
@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_a_dictionary_with_and_without_the_gru(core, scaling):
    inputs = {"ram": BYTES, "pixels": image((40, 44, 3), "last"), "tile": DISCRETE, "speed": FLOATS}
    assert_same_forward_pass(inputs, core=core, scaling=scaling)


def test_a_dictionary_of_more_than_ten_parts_keeps_each_parts_weights_apart():
    assert_same_forward_pass({f"part{index}": FLOATS for index in range(12)}, scaling="standard")
