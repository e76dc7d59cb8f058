"""Gymnasium's vector contract, on a console, in the block world and on a Gymnasium env."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import FrameStackObservation, vector

import ramcade
from ramcade import RamcadeError
from ramcade.seeding import next_seed

NUM_ENVS, STEPS = 3, 30
GAMES = {
    "cavern": {"obs": "features", "idle": 9, "sticky": 0.25, "patience": 18, "max_frames": 60},
    "navigate-dense": {"obs": "compact", "actions": "basic", "frame_skip": 4, "patience": 12, "max_frames": 32},
    "CartPole-v1": {"env": {"max_episode_steps": 12}},
}
"""Their episodes are short, and differ in length."""

every_game = pytest.mark.parametrize("game", GAMES)
every_mode = pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.value)


def make_vec(game, mode, num_envs=NUM_ENVS, **options):
    return ramcade.make_vec(game, num_envs, autoreset_mode=mode, threads=1, **GAMES[game], **options)


def sync_vector_env(game, mode, stack=1):
    """Return Gymnasium's own vector env, and its own frame stack, over single envs."""

    def make_one():
        env = ramcade.make(game, threads=1, **GAMES[game])
        return FrameStackObservation(env, stack) if stack > 1 else env

    return SyncVectorEnv([make_one] * NUM_ENVS, autoreset_mode=mode)


def random_actions(envs):
    """Return STEPS batches of actions. The first env always takes action 0, which ends CartPole early."""
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=(STEPS, envs.num_envs))
    actions[:, 0] = 0
    return actions


def rollout(envs):
    """Return the result of every call to `reset` and `step`. With autoreset disabled, it resets by mask."""
    results = [envs.reset(seed=5)]
    for actions in random_actions(envs):
        results.append(envs.step(actions))
        dones = results[-1][2] | results[-1][3]
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and dones.any():
            results.append(envs.reset(options={"reset_mask": dones}))
    return results


def valid_entries(info):
    """Return a vector env's `info` with its masks, and with each value only where its mask holds."""
    assert all(f"_{key}" in info for key in info if not key.startswith("_"))
    entries = {}
    for key, values in info.items():
        if key.startswith("_"):
            assert values.dtype == bool
            entries[key] = values
        elif isinstance(values, dict):
            entries[key] = valid_entries(values)
        else:
            entries[key] = values[info[f"_{key}"]].tolist()
    return entries


def dtypes(value):
    return {name: part.dtype for name, part in value.items()} if isinstance(value, dict) else value.dtype


def row(observations, env_id):
    if isinstance(observations, dict):
        return {name: part[env_id] for name, part in observations.items()}
    return observations[env_id]


# Autoreset


@pytest.mark.slow
@every_game
@every_mode
@pytest.mark.parametrize("stack", [1, 3])
def test_each_step_and_reset_returns_what_gymnasiums_sync_vector_env_does(game, mode, stack):
    with make_vec(game, mode, stack=stack) as ours, closing(sync_vector_env(game, mode, stack)) as theirs:
        assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
        results, expected = rollout(ours), rollout(theirs)
    for (*arrays, info), (*their_arrays, their_info) in zip(results, expected, strict=True):
        np.testing.assert_equal(arrays, their_arrays)
        assert list(map(dtypes, arrays)) == list(map(dtypes, their_arrays))
        np.testing.assert_equal(valid_entries(info), valid_entries(their_info))
    dones = np.array([result[2] | result[3] for result in results if len(result) == 5])
    assert dones.sum(axis=0).min() >= 2
    assert (dones.any(axis=1) & ~dones.all(axis=1)).any()


@every_mode
def test_a_gymnasium_env_plays_as_it_does_without_ramcade_given_the_same_seeds(mode):
    class SeedEachEpisode(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            self.episode_seed = int(next_seed(np.array([self.episode_seed]))[0]) if seed is None else seed
            return self.env.reset(seed=self.episode_seed)

    def make_one():
        return SeedEachEpisode(gymnasium.make("CartPole-v1", max_episode_steps=12))

    theirs = SyncVectorEnv([make_one] * NUM_ENVS, autoreset_mode=mode)
    results = rollout(make_vec("CartPole-v1", mode))
    np.testing.assert_equal([result[:-1] for result in results], [result[:-1] for result in rollout(theirs)])
    assert np.any([result[2:4] for result in results if len(result) == 5], axis=(0, 2)).all()


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("num_envs", [1, NUM_ENVS])
def test_every_mode_plays_the_same_episodes(game, num_envs):
    def episodes(mode):
        """Return each env's first three episodes, as (seed, outcome, final observation)."""
        played = [[] for _ in range(num_envs)]
        with make_vec(game, mode, num_envs) as envs:
            envs.reset(seed=5)
            while min(map(len, played)) < 3:
                step = envs.step_actions(np.arange(num_envs) % 2)
                for env_id, episode in step.episodes.items():
                    final = row(step.info.get("final_obs", step.observations), env_id)
                    played[env_id].append((episode.seed, episode.outcome, final))
                if mode is AutoresetMode.DISABLED and step.episodes:
                    envs.reset(options={"reset_mask": step.dones})
        return [each[:3] for each in played]

    first, *others = map(episodes, AutoresetMode)
    assert len({seed for each in first for seed, *_ in each}) == 3 * num_envs
    np.testing.assert_equal(others, [first, first])


@every_mode
@pytest.mark.parametrize("as_value", [False, True])
def test_the_mode_is_the_enum_or_its_value_also_through_gymnasium(mode, as_value):
    given = mode.value if as_value else mode
    assert ramcade.make_vec("CartPole-v1", autoreset_mode=given).metadata["autoreset_mode"] is mode
    for game in ("cavern", "navigate-dense"):
        with gymnasium.make_vec(f"ramcade/{game}-v0", 2, autoreset_mode=given) as envs:
            assert envs.metadata["autoreset_mode"] is mode


def test_the_default_mode_is_same_step_and_a_misspelt_one_is_named():
    assert ramcade.make_vec("CartPole-v1").metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    with pytest.raises(RamcadeError, match="Did you mean 'NextStep'"):
        ramcade.make_vec("CartPole-v1", autoreset_mode="next_step")


def test_with_autoreset_disabled_an_env_whose_episode_has_ended_must_be_reset():
    envs = ramcade.make_vec("CartPole-v1", 2, autoreset_mode="Disabled", env={"max_episode_steps": 1})
    envs.reset(seed=0)
    envs.step([0, 0])
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(RamcadeError, match=r"envs \[1\] have ended.*reset_mask"):
        envs.step([0, 0])


def test_a_reset_takes_the_place_of_a_pending_next_step_autoreset():
    envs = ramcade.make_vec("CartPole-v1", 2, autoreset_mode="NextStep", env={"max_episode_steps": 1})
    envs.reset(seed=0)
    envs.step([0, 0])
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.step([0, 0])[1].tolist() == [1, 0]


# reset_mask


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("seed", [None, 40, [7, 8, None]], ids=str)
def test_a_masked_reset_restarts_only_the_masked_envs(game, seed):
    mask = np.array([True, False, True])

    def play(envs):
        envs.reset(seed=5)
        before = envs.step([1, 1, 1])[0]
        observations, info = envs.reset(seed=seed, options={"reset_mask": mask})
        return before, observations, valid_entries(info), envs.step([1, 1, 1])[:4]

    with make_vec(game, "Disabled", stack=2) as ours, closing(sync_vector_env(game, "Disabled", stack=2)) as theirs:
        before, after, *_ = results = play(ours)
        np.testing.assert_equal(results, play(theirs))
    np.testing.assert_equal(row(after, 1), row(before, 1))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(row(after, 0), row(before, 0))


def test_the_other_options_go_to_the_masked_envs_and_the_callers_dictionary_is_left_alone():
    envs = ramcade.make_vec("CartPole-v1", 2)
    before, _ = envs.reset(seed=0)
    mask = np.array([False, True])
    options = {"reset_mask": mask, "low": 0.125, "high": 0.125}
    assert envs.reset(options=options)[0].tolist() == [before[0].tolist(), [0.125] * 4]
    assert list(options) == ["reset_mask", "low", "high"]
    assert mask.tolist() == [False, True]


def test_an_empty_mask_resets_nothing():
    envs = ramcade.make_vec("CartPole-v1", 2)
    before, _ = envs.reset(seed=0)
    np.testing.assert_equal(envs.reset(options={"reset_mask": np.zeros(2, bool)})[0], before)


@pytest.mark.parametrize("mask", [[1, 0], [True], True, "ab", np.ones((2, 1), bool), [True, [False]]], ids=str)
def test_a_bad_mask_is_refused(mask):
    envs = ramcade.make_vec("CartPole-v1", 2)
    envs.reset(seed=0)
    with pytest.raises(RamcadeError, match="one bool for each of the 2 envs"):
        envs.reset(options={"reset_mask": mask})


def test_the_first_reset_cannot_leave_an_env_out():
    with pytest.raises(RamcadeError, match="first reset must reset every env"):
        ramcade.make_vec("CartPole-v1", 2).reset(options={"reset_mask": np.array([True, False])})


# Gymnasium's vector wrappers


@pytest.mark.slow
@every_game
def test_observations_and_rewards_are_normalised_as_over_gymnasiums_own_vector_env(game):
    def normalised(envs):
        with closing(vector.NormalizeReward(vector.NormalizeObservation(vector.FlattenObservation(envs)))) as wrapped:
            return [result[:-1] for result in rollout(wrapped)], wrapped.env.obs_rms.count

    results, count = normalised(make_vec(game, "NextStep"))
    np.testing.assert_equal(results, normalised(sync_vector_env(game, "NextStep"))[0])
    assert count == pytest.approx(NUM_ENVS * (STEPS + 1), abs=0.01)
    assert np.isfinite([result[0] for result in results]).all()


@pytest.mark.slow
@every_game
@every_mode
def test_episode_statistics_and_listed_infos_agree_with_the_episodes(game, mode):
    with closing(vector.DictInfoToList(vector.RecordEpisodeStatistics(make_vec(game, mode)))) as envs:
        infos = [info for result in rollout(envs) for info in result[-1] if "episode" in info]
    outcomes = []
    with make_vec(game, mode) as envs:
        envs.reset(seed=5)
        for actions in random_actions(envs):
            step = envs.step_actions(actions)
            outcomes += [episode.outcome for episode in step.episodes.values()]
            if mode is AutoresetMode.DISABLED:
                envs.reset(options={"reset_mask": step.dones})
    assert len(outcomes) > NUM_ENVS
    assert [info["episode"]["l"] for info in infos] == [outcome.steps for outcome in outcomes]
    assert [info["episode"]["r"] for info in infos] == pytest.approx([outcome.total_reward for outcome in outcomes])
    assert [info.get("final_info", info)["ending"] for info in infos] == [outcome.ending for outcome in outcomes]


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("mode", ["NextStep", "Disabled"])  # Gymnasium's observation wrappers refuse SameStep.
def test_observations_actions_and_rewards_are_transformed_as_over_gymnasiums_own_vector_env(game, mode):
    def transformed(envs):
        envs = vector.DtypeObservation(vector.FlattenObservation(envs), np.float64)
        envs = vector.TransformAction(envs, lambda actions: actions % 2)
        with closing(vector.ClipReward(envs, -0.5, 0.5)) as wrapped:
            return [result[:-1] for result in rollout(wrapped)]

    results = transformed(make_vec(game, mode))
    np.testing.assert_equal(results, transformed(sync_vector_env(game, mode)))
    assert {(result[0].ndim, result[0].dtype.name) for result in results} == {(2, "float64")}


# The rest of the interface


@pytest.mark.parametrize("game", ["cavern", "navigate-dense"])
def test_the_spec_makes_the_same_env_again(game):
    with gymnasium.make_vec(f"ramcade/{game}-v0", 2, autoreset_mode="NextStep", **GAMES[game]) as envs:
        assert envs.spec.id == f"ramcade/{game}-v0"
        with gymnasium.make_vec(envs.spec) as again:
            assert (again.num_envs, again.metadata) == (2, envs.metadata)
            np.testing.assert_equal(again.reset(seed=1), envs.reset(seed=1))


@every_game
def test_a_wrapper_unwraps_to_the_env_and_closes_it_once(game, monkeypatch):
    envs = make_vec(game, "SameStep")
    closed, close = [], envs.backend.close
    monkeypatch.setattr(envs.backend, "close", lambda: closed.append(close()))
    wrapped = vector.RecordEpisodeStatistics(envs)
    assert wrapped.unwrapped is envs.unwrapped is envs
    assert isinstance(envs, gymnasium.vector.VectorEnv)
    wrapped.close()
    envs.close()
    assert (envs.closed, len(closed)) == (True, 1)


POLICY = """
import gymnasium
ACTIONS = gymnasium.make("ramcade/cavern-v0").action_space.n
def policy(observation):
    return ACTIONS % 2
"""


@pytest.mark.slow
def test_our_ids_are_registered_under_the_ramcade_command(tmp_path):
    (tmp_path / "mine.py").write_text(POLICY)
    command = [Path(sys.executable).with_name("ramcade"), "eval", "mine.py:policy", "--game", "CartPole-v1"]
    result = subprocess.run([*command, "--episodes", "1"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
