import numpy as np
import pytest
import torch
from gymnasium import spaces

from ramcade.policies.actions import ActionSpec
from ramcade.policies.distributions import Categorical, DiagonalGaussian, MultiCategorical, apply_masks


def gaussian(scores):
    mean, log_std = scores.chunk(2, dim=1)
    return [torch.distributions.Normal(mean[:, i], log_std[:, i].clamp(-5, 2).exp()) for i in range(3)]


def choices(scores):
    return [torch.distributions.Categorical(logits=part) for part in scores.split([1, 2, 3], dim=1)]


@pytest.mark.parametrize(
    ("ours", "theirs", "draws"),
    [(DiagonalGaussian, gaussian, 6), (lambda s: MultiCategorical(s, [1, 2, 3]), choices, 3)],
)
def test_the_gradients_by_hand_are_torchs(ours, theirs, draws):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, (50, 6)).astype(np.float32)
    distribution = ours(scores)
    actions = distribution.sample(rng.random((50, draws)))
    leaf = torch.tensor(scores, requires_grad=True)
    log_prob = sum(part.log_prob(torch.tensor(actions[:, i])) for i, part in enumerate(theirs(leaf)))
    entropy = sum(part.entropy() for part in theirs(leaf))
    pairs = [
        (distribution.log_prob(actions), log_prob),
        (distribution.entropy, entropy),
        (distribution.log_prob_gradient(actions), torch.autograd.grad(log_prob.sum(), leaf)[0]),
        (distribution.entropy_gradient(), torch.autograd.grad(entropy.sum(), leaf)[0]),
    ]
    for by_hand, expected in pairs:
        np.testing.assert_allclose(by_hand, expected.detach(), rtol=1e-3, atol=1e-4)


def test_gaussian_samples_have_its_mean_and_standard_deviation():
    scores = np.tile(np.float32([3, np.log(0.5)]), (20_000, 1))
    samples = DiagonalGaussian(scores).sample(np.random.default_rng(0).random((20_000, 2)))
    assert (samples.mean(), samples.std()) == pytest.approx((3, 0.5), abs=0.02)


def test_a_masked_action_is_never_sampled_and_gets_no_gradient():
    scores = np.random.default_rng(0).normal(size=(1000, 5)).astype(np.float32)
    distribution = Categorical(apply_masks(scores, np.array([False, True, True, True, False])))
    assert set(distribution.sample(np.full(1000, 1 - 2**-53))) == {3}
    assert set(distribution.sample(np.zeros(1000))) == {1}
    actions = distribution.mode()
    for gradient in (
        distribution.log_prob_gradient(actions),
        distribution.entropy_gradient(),
        distribution.log_barrier_gradient(),
    ):
        assert not gradient[:, [0, 4]].any()
        np.testing.assert_allclose(gradient.sum(axis=1), 0, atol=1e-5)


def test_continuous_actions_are_scaled_to_their_bounds_and_unbounded_ones_are_not():
    largest = np.finfo(np.float32).max
    spec = ActionSpec.from_space(spaces.Box(np.float32([0, -np.inf, -largest]), np.float32([10, 1, largest])))
    actions = spec.to_env(np.array([[-1, -7, 3], [0.5, 7, -3], [9, 0, 0]]))
    assert actions.tolist() == [[0, -7, 3], [7.5, 1, -3], [10, 0, 0]]
    assert ActionSpec.model_validate_json(spec.model_dump_json()) == spec
