"""The NumPy learner against the torch one."""

import numpy as np
import pytest

from ramcade.agents.dense_learner import DenseLearner
from ramcade.agents.torch_learner import TorchLearner
from ramcade.policies.spec import InputSpec, PolicySpec

BATCH = 32
INPUTS = {
    "bytes": InputSpec(kind="numbers", shape=(2, 3), dtype="uint8"),
    "choice": InputSpec(kind="choices", shape=(), dtype="int64", sizes=[4], firsts=[1]),
    "floats": InputSpec(kind="numbers", shape=(5,), dtype="float32"),
}
SPARSE_INPUT = {"scene": InputSpec(kind="sparse", shape=(3,), dtype="uint8", sizes=[2, 4, 40])}
NO_STATE = np.zeros((BATCH, 0), np.float32)


def train_step(learner, seed, sparse):
    """Take a gradient step on random observations and random gradients, and return the outputs before it."""
    rng = np.random.default_rng(seed)
    observations = [
        rng.integers(256, size=(BATCH, 2, 3), dtype=np.uint8),
        rng.integers(1, 5, BATCH),
        rng.normal(3, 2, (BATCH, 5)).astype(np.float32),
    ]
    if sparse:
        observations.append(rng.integers([3, 5, 41], size=(BATCH, 3), dtype=np.uint8))
    learner.update_normalization(observations)
    prediction = learner.forward(observations, NO_STATE)
    size = 1e-3 if seed % 2 else 1  # Only the larger gradients are clipped.
    gradients = (size * rng.standard_normal((BATCH, 4))).astype(np.float32)
    learner.step(gradients[:, :3], gradients[:, 3], learning_rate=0.01, max_norm=0.5)
    return prediction


def assert_close(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=2e-3, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("hidden", "activation", "scaling"), [([], "relu", "unit"), ([8, 6], "relu", "standard"), ([7], "tanh", "standard")]
)
def test_both_take_the_same_steps_and_either_goes_on_from_the_others_state(hidden, activation, scaling, shared, sparse):
    architecture = {"hidden": hidden, "activation": activation, "scaling": scaling, "shared": shared}
    spec = PolicySpec(inputs=INPUTS | (SPARSE_INPUT if sparse else {}), actions=3, head="actor-critic", **architecture)
    ours, theirs = DenseLearner(spec, 0), TorchLearner(spec, 1, "cpu")
    theirs.set_weights(ours.get_weights())
    for seed in range(6):
        assert_close(train_step(ours, seed, sparse)._asdict(), train_step(theirs, seed, sparse)._asdict())
        assert_close(ours.get_weights(), theirs.get_weights())
        assert_close(ours.optimizer_state(), theirs.optimizer_state())
        if seed == 2:
            new_ours, new_theirs = DenseLearner(spec, 2), TorchLearner(spec, 3, "cpu")
            for new, old in ((new_ours, theirs), (new_theirs, ours)):
                new.set_weights(old.get_weights())
                new.load_optimizer_state(old.optimizer_state())
            ours, theirs = new_ours, new_theirs


def test_weights_of_another_shape_are_refused_and_change_nothing():
    learner = DenseLearner(PolicySpec(inputs=INPUTS, actions=3, head="actor-critic", hidden=[4]), 0)
    before = learner.get_weights()
    with pytest.raises(ValueError, match=r"critic\.2\.bias"):
        learner.set_weights({name: array + 1 for name, array in before.items()} | {"critic.2.bias": np.zeros(())})
    np.testing.assert_equal(learner.get_weights(), before)
