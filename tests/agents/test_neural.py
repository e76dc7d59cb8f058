import pytest
import torch

from ramcade.agents.neural import deterministic_torch
from tests.agents.tiny import build


def test_subnormal_numbers_are_zero_in_training_and_only_there():
    tiny = torch.tensor([1e-37])
    with deterministic_torch():
        with deterministic_torch():
            pass
        assert (tiny / 1000).item() == 0
    assert (tiny / 1000).item() > 0


@pytest.mark.parametrize(("max_grad_norm", "expected"), [(0, [3, 4]), (10, [3, 4]), (0.5, [0.3, 0.4])])
def test_gradient_clipping_limits_the_norm_and_keeps_the_direction(max_grad_norm, expected):
    agent = build("dqn", hidden=[], replay_size=8)
    bias = agent.network.actor[0].bias
    for _ in range(2):  # The second step must not add to the gradient of the first.
        agent.optimizer_step(3 * bias[0] + 4 * bias[1], max_grad_norm)
    assert bias.grad.tolist() == pytest.approx(expected, rel=1e-5)
