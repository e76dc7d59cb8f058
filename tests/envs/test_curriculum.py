from collections import Counter

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from ramcade.envs.backend import EndReason
from ramcade.envs.curriculum import BY_SEED, MIN_LEAD, MIN_NEED, PRACTICE_STEPS, Curriculum, Route
from ramcade.envs.make import make_env
from ramcade.tasks.resolve import configure, resolve

NUM_ENVS = 200
RIGHT, WAIT = 0, 2


@pytest.fixture(scope="module")
def task(mario):
    return resolve(configure("mario", {"start": "1-1,1-2"}))


def curriculum_of(task, practice=0.5, along_routes=True):
    return Curriculum(task, NUM_ENVS, seed=0, practice=practice, along_routes=along_routes, guide_bonus=0.1)


def route(start, length=100):
    """Each snapshot is the number of its step."""
    return Route(start, np.arange(length + 1), 1, np.arange(length))


def test_starts_are_drawn_by_how_often_the_agent_fails_on_them(task):
    curriculum = curriculum_of(task)
    for _ in range(200):
        curriculum.end_episode(0, 0, EndReason.SUCCESS, 600)
        curriculum.end_episode(0, 1, EndReason.FAILURE, 600)
    draws = Counter()
    for steps in range(20):
        curriculum.choose_starts(steps)
        draws.update(curriculum.next_starts.tolist())
    assert draws[0] / draws[1] == pytest.approx(MIN_NEED / (1 + MIN_NEED), rel=0.2)


def test_without_practice_an_episodes_seed_chooses_its_start(task):
    curriculum = curriculum_of(task, practice=0)
    curriculum.choose_starts(0)
    assert set(curriculum.next_starts) == {BY_SEED} and not any(curriculum.next_states)


def test_half_of_the_envs_begin_along_the_whole_of_a_route(task):
    curriculum = curriculum_of(task, practice=0)
    for start in (0, 1):
        curriculum.add_route(route(start))
    curriculum.choose_starts(0)
    states = [state for state in curriculum.next_states if state]
    assert len(states) == NUM_ENVS // 2
    assert {state.snapshot[0] // 10 for state in states} == set(range(10))
    assert all(state.frames == 6 * state.snapshot[0] for state in states)


def test_without_backward_no_episode_begins_along_a_route(task):
    curriculum = curriculum_of(task, along_routes=False)
    curriculum.add_route(route(0))
    curriculum.choose_starts(0)
    assert not any(curriculum.next_states)


def test_only_a_success_from_the_true_start_completes_a_route(task):
    curriculum = curriculum_of(task)
    curriculum.add_route(route(0))
    curriculum.add_route(route(1, length=300))
    curriculum.choose_starts(0)
    curriculum.begin_episode(0, 0, next(state for state in curriculum.next_states if state and state.start == 0))
    assert not curriculum.end_episode(0, 0, EndReason.SUCCESS, 600)
    assert curriculum.routes_left == 1
    curriculum.begin_episode(0, 0, None)
    assert curriculum.end_episode(0, 0, EndReason.SUCCESS, 600)
    assert curriculum.routes_left == 0.75


def play(options, action_at, steps):
    """Return the endings of two envs, of which the first practises, and the episodes that were reported."""
    task, reported, endings = resolve(configure("mario", {"start": "1-3", "obs": "features", **options})), [], [[], []]
    with make_env(task, 2, autoreset_mode=AutoresetMode.SAME_STEP, on_episode_end=reported.append) as envs:
        envs.curriculum = Curriculum(task, 2, seed=0, practice=0.5, along_routes=True, guide_bonus=0)
        envs.reset(seed=0)
        first_frames, lengths = np.zeros(2, int), np.zeros(2, int)
        for step in range(steps):
            if step % 4 == 0:
                envs.curriculum.update(envs, step)
            timestep = envs.step_actions([action_at(frames // 6) for frames in envs.backend.frames])
            lengths += 1
            for env_id in np.flatnonzero(timestep.dones):
                ending = timestep.info["final_info"]["ending"][env_id]
                endings[env_id].append((ending, first_frames[env_id] // 6, lengths[env_id]))
                first_frames[env_id], lengths[env_id] = envs.backend.frames[env_id], 0
    return endings, reported


def test_practice_begins_shortly_before_a_failure_and_is_in_no_figure(mario):
    (practising, whole), reported = play({}, lambda step: WAIT if step < 30 else RIGHT, 200)  # into the first pit
    death = whole[0][2]
    assert set(whole) == {("failure", 0, death)}
    practice = [each for each in practising if each[1]]
    assert len(practice) > 2
    assert all(first + length == death and MIN_LEAD <= length < 2 * MIN_LEAD + 4 for _, first, length in practice)
    assert [episode.outcome.steps for episode in reported] == [death] * (len(whole + practising) - len(practice))


def test_practice_of_a_stall_begins_before_the_agent_stopped_and_is_short(mario):
    (practising, _), _ = play({"patience": 600}, lambda step: RIGHT if 30 < step < 37 else WAIT, 400)
    assert practising[0][0] == "stalled"
    ending, first, length = practising[-1]
    assert (ending, length) == ("time_limit", PRACTICE_STEPS)
    assert first < practising[0][2] - 100
