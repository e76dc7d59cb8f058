"""PPO's defaults on the NES follow the length of the job."""

import pytest

import ramcade
from ramcade.runs.options import make_run_config
from ramcade.runs.scaling import Speed
from tests.runs.small import same, train


def config_of(game="cavern", agent=None, measure=None, **options):
    return make_run_config(game, agent, None, options, measure=measure)


def test_a_longer_job_gets_a_longer_schedule_a_larger_network_and_fewer_validations():
    short, long = config_of(minutes=0.2), config_of(minutes=60)
    assert long.settings["schedule_steps"] == pytest.approx(300 * short.settings["schedule_steps"])
    assert sum(long.settings["hidden"]) > sum(short.settings["hidden"])
    assert long.run.validate_every > short.run.validate_every


def test_with_no_limit_the_length_follows_the_number_of_starts(mario):
    one, every = config_of("mario"), config_of("mario", start="all")
    assert every.run.steps == every.settings["schedule_steps"] == 32 * one.run.steps


def test_the_schedule_ends_with_the_first_limit():
    assert config_of(steps=2_000_000, minutes=600).settings["schedule_steps"] == 2_000_000
    assert config_of(steps=10**9, minutes=1).settings["schedule_steps"] < 10**7


def test_what_the_user_sets_is_kept():
    config = config_of(minutes=60, hidden=[7], validate_every=5, schedule_steps=10**8, measure=pytest.fail)
    assert (config.settings["hidden"], config.run.validate_every, config.settings["schedule_steps"]) == ([7], 5, 10**8)


def test_the_computers_speed_sets_the_schedule_and_nothing_else():
    slow, fast = (config_of(minutes=10, measure=lambda _, rate=rate: Speed(rate, rate)) for rate in (1e3, 1e6))
    assert (slow.settings["schedule_steps"], fast.settings["schedule_steps"]) == (600_000, 600_000_000)
    assert slow.settings | {"schedule_steps": 0} == fast.settings | {"schedule_steps": 0}


def test_a_limit_in_steps_needs_no_trial():
    assert config_of(steps=10**6, measure=pytest.fail).settings["schedule_steps"] == 10**6


def test_other_agents_and_consoles_keep_their_schedules():
    for game, agent in [("cavern", "dqn"), ("CartPole-v1", "ppo")]:
        assert config_of(game, agent, minutes=60).settings == config_of(game, agent, minutes=1).settings


@pytest.mark.slow
def test_a_run_stores_its_fitted_schedule_and_that_repeats_it(tmp_path):
    timed = train(tmp_path / "timed", steps=None, minutes=0.005)
    schedule, steps = timed.config.settings["schedule_steps"], timed.steps + 256
    resumed = ramcade.resume(timed, steps=steps, quiet=True)
    assert same(resumed, train(tmp_path / "counted", steps=steps, schedule_steps=schedule))
