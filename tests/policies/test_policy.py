from pathlib import Path

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.tensor_file import load_tensors, save_tensors

RUNS = Path(__file__).parents[1] / "stored" / "runs"


def test_a_policy_takes_one_observation_or_a_batch_and_names_a_wrong_shape():
    policy = ramcade.load(RUNS / "a2c")
    assert isinstance(policy.act(np.zeros(4, np.float32)), int)
    assert policy.act(np.zeros((5, 4), np.float32)).shape == (5,)
    with pytest.raises(RamcadeError, match=r"shape \(4,\).*not \(3,\)"):
        policy.act(np.zeros(3))


@pytest.mark.parametrize(
    ("run", "name", "damage"),
    [
        ("a2c", "actor.0.weight", lambda array: array[1:]),
        ("a2c", "actor.0.bias", None),
        ("q-learning", "actor.values", lambda array: array[1:]),
        ("q-learning", "actor.values", lambda array: array[:, 1:]),
    ],
)
def test_weights_that_do_not_fit_the_spec_are_refused_on_loading(tmp_path, run, name, damage):
    weights, metadata = load_tensors(RUNS / run / "policy.safetensors")
    array = weights.pop(name)
    if damage:
        weights[name] = damage(array)
    save_tensors(tmp_path / "policy.safetensors", weights, metadata)
    with pytest.raises(RamcadeError, match="its weights do not fit its description"):
        ramcade.load(tmp_path / "policy.safetensors")
