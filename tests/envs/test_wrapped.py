"""Training through a user's wrapper."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import VectorWrapper
from gymnasium.wrappers import vector as wrappers

import ramcade
from ramcade.envs.wrapped import WrappedEnvs
from ramcade.tasks.user_code import reference_to
from tests.runs.small import same

QUICK = {"quiet": True, "envs": 8, "validation_episodes": 4, "validate_every": 2000}


def wrapped(wrap, game="CartPole-v1", **options):
    envs = WrappedEnvs(ramcade.make_vec(game, 3, **options), reference_to(wrap, "wrap"))
    envs.reset([0, 1, 2])
    return envs


def test_a_changed_reward_is_learned_from_and_is_in_no_figure(tmp_path):
    def negate(envs):
        return wrappers.TransformReward(envs, lambda rewards: -rewards)

    run = ramcade.train("CartPole-v1", out=tmp_path, wrap=negate, steps=6000, **QUICK)
    assert all(episode["return"] == episode["length"] for episode in run.episodes())
    assert all(row.get("validation_return", 1) > 0 for row in run.metrics())
    assert 0 < ramcade.evaluate(run).mean_return < 12  # It has learned to fall at once. Random play lasts 22 steps.
    assert ramcade.load(run).spec.wrap is None


@pytest.mark.parametrize(
    "wrap",
    [
        lambda envs: wrappers.NormalizeReward(wrappers.NormalizeObservation(envs)),
        lambda envs: wrappers.TransformAction(envs, lambda actions: 1 - actions),
        lambda envs: wrappers.ReshapeObservation(wrappers.DtypeObservation(envs, np.float64), (2, 2)),
    ],
    ids=["normalised", "actions", "reshaped"],
)
def test_a_policy_plays_through_a_wrapper_that_changes_its_observations_or_actions(tmp_path, wrap):
    settings = {"wrap": wrap, "scaling": "none"} | QUICK
    run = ramcade.train("CartPole-v1", out=tmp_path / "whole", steps=6000, **settings)
    assert ramcade.evaluate(run, 40).mean_return > 60
    parts = ramcade.train("CartPole-v1", out=tmp_path / "parts", steps=2500, **settings)
    assert same(run, ramcade.resume(parts, steps=6000, quiet=True), policy_file=False)

    policy = ramcade.load(run.path / "policy.safetensors")
    expected = ramcade.evaluate(policy, 1).episodes[0]
    envs = policy.wrap(ramcade.make_vec("CartPole-v1"))
    observations, _ = envs.reset(seed=expected.seed)
    for _ in range(expected.outcome.steps):
        observations, _, terminated, truncated, _ = envs.step(policy.act(observations))
    assert terminated | truncated


def test_the_last_observation_of_an_episode_is_transformed_too():
    def shifted(envs):
        return wrappers.RecordEpisodeStatistics(wrappers.TransformObservation(envs, lambda batch: batch + 100))

    envs, plain = (
        wrapped(shifted, env={"max_episode_steps": 2}),
        wrapped(lambda envs: envs, env={"max_episode_steps": 2}),
    )
    for _ in range(4):
        info, plain_info = (each.step(np.zeros(3, int))[-1] for each in (envs, plain))
    np.testing.assert_allclose(np.stack(info["final_obs"]), np.stack(plain_info["final_obs"]) + 100)
    assert info["episode"]["l"].tolist() == [2, 2, 2]


def test_a_wrapper_can_add_an_action_mask(tmp_path):
    class OnlyLeft(VectorWrapper):
        def reset(self, **arguments):
            observations, info = self.env.reset(**arguments)
            return observations, info | {"action_mask": np.tile([1, 0], (self.num_envs, 1))}

        def step(self, actions):
            assert not actions.any()
            *result, info = self.env.step(actions)
            return *result, info | {"action_mask": np.tile([1, 0], (self.num_envs, 1))}

    run = ramcade.train("CartPole-v1", "dqn", out=tmp_path, wrap=OnlyLeft, steps=2000, **QUICK)
    assert not ramcade.evaluate(run, 3).best.actions.any()


class Doubling(VectorWrapper):
    def step(self, actions):
        observations, *rest = self.env.step(actions)
        return 2 * observations, *rest


def test_a_wrapper_finds_the_last_observations_in_evaluation_too(tmp_path):
    class Complete(Doubling):
        def step(self, actions):
            observations, rewards, terminated, truncated, info = super().step(actions)
            for env_id in np.flatnonzero(terminated | truncated):
                info["final_obs"][env_id] = 2 * info["final_obs"][env_id]
            return observations, rewards, terminated, truncated, info

    run = ramcade.train("CartPole-v1", out=tmp_path, wrap=Complete, steps=256, **QUICK)
    assert ramcade.load(run).spec.wrap and len(ramcade.evaluate(run, 3).episodes) == 3


class Undeclared(VectorWrapper):
    def __init__(self, envs):
        super().__init__(envs)
        self.single_observation_space = spaces.Box(0, 1, (9,))


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (Doubling, r"not the last one of each episode, in info\['final_obs'\]"),
        (Undeclared, "do not fit its single_observation_space"),
        (lambda envs: None, "returned None"),
        (lambda envs: gymnasium.make_vec("CartPole-v1", 3), "of the env that it is given"),
        (gymnasium.wrappers.NormalizeReward, "must take a vector env"),
        (wrappers.DictInfoToList, "must keep `info` a dictionary"),
        (lambda envs: wrappers.TransformReward(envs, lambda rewards: rewards * np.nan), "NaN or infinite"),
    ],
)
def test_a_wrapper_that_would_spoil_training_is_refused(wrap, message):
    with pytest.raises(ramcade.RamcadeError, match=message):
        wrapped(wrap, env={"max_episode_steps": 1}).step(np.zeros(3, int))
