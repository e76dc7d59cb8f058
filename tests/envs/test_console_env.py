import warnings
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ramcade
from ramcade import RamcadeError
from ramcade.envs.console.backend import OBSERVERS
from ramcade.envs.console.random_play import random_play
from ramcade.games.game import LIBRARY
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.resolve import configure, resolve
from tests.envs.playing import recording_env

RIGHT = 0
EVALUATION_NOISE = ConsoleTask.evaluation_options


def vec(count=2, **options):
    return ramcade.make_vec("cavern", count, **options)


def variant(tmp_path, old, new):
    text = (LIBRARY / "cavern.toml").read_text()
    assert old in text
    (tmp_path / "game.toml").write_text(text.replace(old, new))
    return tmp_path / "game.toml"


@pytest.mark.slow
@pytest.mark.parametrize("obs", [*OBSERVERS, "ram+features"])
def test_every_observation_passes_gymnasiums_checker(obs):
    game = "meadow" if obs == "bits" else "cavern"
    with gymnasium.make(f"ramcade:ramcade/{game}-v0", obs=obs) as env, warnings.catch_warnings(action="error"):
        check_env(env.unwrapped, skip_render_check=True)


def test_gymnasium_makes_our_batched_env():
    with closing(gymnasium.make_vec("ramcade/cavern-v0", 3, render_mode="rgb_array")) as envs:
        assert envs.reset(seed=0)[0].shape == (3, 2048)
        assert envs.metadata["autoreset_mode"] == gymnasium.vector.AutoresetMode.SAME_STEP
        assert [picture.shape for picture in envs.render()] == [(240, 256, 3)] * 3


def test_observations_are_the_consoles_bytes_cartridge_ram_included():
    with vec(obs="ram+wram+full+named+active", active=[0x6000, 0x20]) as envs:
        envs.reset(seed=0)
        obs, *_, info = envs.step([RIGHT, 3])
        assert np.array_equal(obs["ram"], envs.backend.console.ram)
        assert np.array_equal(obs["full"], np.hstack([obs["ram"], obs["wram"]]))
        assert obs["full"][0, 2048] == obs["active"][0, 0] == info["health"][0] == 3
        assert obs["active"][0, 1] > obs["active"][1, 1]
        assert np.array_equal(obs["named"], envs.backend.console.read(envs.backend.rules.variable_addresses))
        assert {part.dtype for part in obs.values()} == {np.dtype(np.uint8)}


def test_active_bytes_are_those_that_random_play_changes():
    with vec(obs="active") as envs:
        assert {0x20, 0x21, 0x6000} <= set(envs.task.config.active)
        assert 0x6001 not in envs.task.config.active


def test_an_ending_keeps_its_final_observation_and_no_stack_spans_it():
    with vec(stack=3) as envs:
        first, _ = envs.reset(seed=0)
        ended, before = [False], first
        while not ended[0]:
            before, (obs, _, ended, _, info) = envs.observations, envs.step([RIGHT, 2])
        assert ended.tolist() == info["_final_obs"].tolist() == [True, False]
        assert np.array_equal(obs[0], first[0])
        assert np.array_equal(info["final_obs"][0][:2], before[0, 1:])
        assert (info["final_info"]["health"][0], info["health"][0]) == (0, 3)


def test_an_episode_depends_on_its_seed_alone():
    def play(count, env_id):
        with vec(count, **EVALUATION_NOISE) as envs:
            envs.reset(seed=7 - env_id)
            return np.array([envs.step([step % 2] * count)[0][env_id] for step in range(40)])

    assert np.array_equal(play(1, 0), play(5, 3))
    with vec(5, **EVALUATION_NOISE) as envs:
        assert len({ram.tobytes() for ram in envs.reset(seed=7)[0]}) > 1


def test_a_quarter_of_frames_stick_and_up_to_30_are_noops():
    with recording_env("cavern", 200, frame_skip=4, actions="right,left", **EVALUATION_NOISE) as envs:
        envs.reset(seed=0)
        envs.step([0] * 200)
        recordings = [envs.recording(env_id) for env_id in range(200)]
    assert {recording.emulation.idle for recording in recordings} == set(range(31))
    assert np.mean([recording.pads[-4, 0] == 0 for recording in recordings]) == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("stack", [1, 2])
def test_a_snapshot_goes_on_as_its_original_did(stack):
    with vec(obs="features+ram", stack=stack, **EVALUATION_NOISE) as envs:
        envs.reset(seed=0)
        for _ in range(8):
            envs.step([1, 3])
        envs.restore(envs.snapshot(np.array([0])), np.array([1]))
        assert np.array_equal(*envs.observations["features"])
        for action in [0, 1, 3, 1, 0, 0]:
            obs, rewards, *_, info = envs.step([action] * 2)
            assert all(np.array_equal(*part) for part in (*obs.values(), rewards, info["altitude"], envs.episode_terms))


def ending(env, action=2):
    env.reset(seed=0)
    steps, over = 0, False
    while not over:
        _, _, terminated, truncated, info = env.step(action)
        steps, over = steps + 1, terminated or truncated
    return info["ending"], steps, truncated


def test_episodes_that_go_nowhere_are_truncated_with_a_reason():
    with ramcade.make("cavern", patience=60) as env:
        assert ending(env) == ("stalled", 10, True)
    with ramcade.make("cavern") as env:
        assert ending(env) == ("time_limit", 300, True)


@pytest.mark.parametrize(("program", "expected"), [(b"\x4c\x00\x80", ("frozen", True)), (b"\x02", ("crashed", False))])
def test_a_hung_or_jammed_game_ends_with_a_reason(tmp_path, program, expected):
    prg = program.ljust(0x3FFA, b"\0") + b"\x00\x80" * 3
    (tmp_path / "hung.nes").write_bytes(b"NES\x1a\x01".ljust(16, b"\0") + prg)
    (tmp_path / "hung.toml").write_text("rom = 'hung.nes'\nframe_skip = 60")
    with ramcade.make(tmp_path / "hung.toml") as env:
        assert ending(env)[::2] == expected


def test_start_reaches_the_game_when_it_is_listed():
    with ramcade.make("cavern", actions=["none", "start"]) as env:
        env.reset(seed=0)
        assert [env.step(action)[4]["mode"] for action in (0, 1)] == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "trail"}, "Did you mean 'trial'"),
        ({"obs": "pixel"}, "Did you mean 'pixels'"),
        ({"actions": "minimum"}, "Did you mean 'minimal'"),
        ({"reward": "scores"}, "Did you mean 'score'"),
        ({"frameskip": 2}, "Did you mean 'frame_skip'"),
        ({"autoreset_mode": "NextStep"}, "autoreset_mode"),
        ({"frame_skip": 0}, "frame_skip"),
        ({"render_mode": "rgb"}, "Unknown render mode"),
        ({"rom": "absent.nes"}, "absent.nes"),
        ({"obs": "active", "active": [0x2002]}, "no RAM"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(RamcadeError, match=message):
        ramcade.make("cavern", **options)


def test_bad_steps_are_refused():
    with vec() as envs:
        with pytest.raises(RamcadeError, match="reset"):
            envs.step([0, 0])
        envs.reset(seed=0)
        for actions in ([0], [0, 5], [0, -1], [0.5, 1]):
            with pytest.raises(RamcadeError, match="2 whole actions from 0 to 4"):
                envs.step(actions)


def test_a_start_that_never_arrives_names_its_condition(tmp_path):
    game = variant(tmp_path, 'until = "u8(0x11) == 1" }', 'until = "u8(0x11) == 9", limit = 50 }')
    with pytest.raises(RamcadeError, match=r"`u8\(0x11\) == 9` never came true in 50 frames"):
        ramcade.make(game)


def test_random_play_sees_the_last_frame_of_an_episode():
    dying = 3
    assert random_play(resolve(configure("cavern"))).ranges["mode"] == (1, dying)
