import numpy as np
import pytest

import ramcade
from ramcade.games.game import load_game
from tests.games.traces import Trace

pytestmark = pytest.mark.usefixtures("mario")


def tile(column, row):
    """The address of a block on the first screen. Mario starts in column 2, on top of row 11."""
    return 0x500 + 16 * row + column


FLAG = {0x14: 1, 0x1B: 0x30, 0x73: 0, 0x8C: 72, 0xBB: 1, 0xD4: 0x30}  # in the last enemy slot
POLE = FLAG | {tile(5, row): 0x25 for row in range(1, 11)}
WARP_PIPE = {tile(2, 11): 0x10, tile(3, 11): 0x11, 0x6D6: 4}
EXITS = {
    "the pole's foot": (POLE, "right"),
    "the pole's middle": (POLE | {0xCE: 80, 0x86: 60, 0x57: 24, 0x1D: 2}, "right"),
    "the axe": ({tile(4, 11): 0xC5}, "right"),
    "a warp pipe": (WARP_PIPE, "down"),
    "the pipe to the minus world": (WARP_PIPE | {0x6D6: 5}, "down"),
}


def with_exit(tmp_path, name):
    """Return a copy of the game file in which 1-1 and the whole game begin beside this way out of the level."""
    written = ", ".join(f'"{address}" = {value}' for address, value in EXITS[name][0].items())
    script = '[{ tap = "start", until = "mode == 1" }, { until = "playing" }'
    (path := tmp_path / "exit.toml").write_text(
        load_game("mario").text.replace(script, f"{script}, {{ write = {{ {written} }} }}")
    )
    return path


@pytest.mark.parametrize(
    ("name", "state", "ending"),
    [
        ("the pole's foot", 5, "success"),
        ("the pole's middle", 4, "success"),
        ("the axe", 8, "success"),
        ("a warp pipe", 3, "success"),
        ("the pipe to the minus world", 3, "failure"),
    ],
)
def test_a_level_ends_however_it_is_left(tmp_path, name, state, ending):
    with ramcade.make(with_exit(tmp_path, name), actions=[EXITS[name][1], "none"], max_frames=120) as env:
        env.reset(seed=0)
        terminated = truncated = False
        while not (terminated or truncated):
            _, reward, terminated, truncated, info = env.step(0)
    assert (info["ending"], info["state"], info["stage"]) == (ending, state, 0)
    assert (reward >= 5) == (ending == "success")


@pytest.mark.parametrize(("name", "level"), [("the pole's foot", (0, 1)), ("a warp pipe", (3, 0))])
def test_the_whole_game_pays_once_for_a_level_and_goes_on(tmp_path, name, level):
    game = with_exit(tmp_path, name)
    with ramcade.make(game, start="power-on", actions=[EXITS[name][1], "none"]) as env:
        env.reset(seed=0)
        bonuses = 0
        for _ in range(300):
            _, reward, terminated, _, info = env.step(0)
            bonuses += reward >= 5
            assert not terminated
            if info["state"] == 5:
                env.envs.backend.console.write(0, 0x746, 5)  # This pole has no castle, so raise the castle's flag.
            if (info["world"], info["stage"]) == level and info["state"] in (7, 8):
                break
    assert ((info["world"], info["stage"]), bonuses) == (level, 1)


def test_an_episode_that_begins_while_the_next_level_loads_is_not_won():
    trace = Trace(load_game("mario"), b"")
    trace.begin({0x770: 1, 0x772: 0, 0x0E: 5, 0x75C: 1})
    assert (trace.frame(), trace.ending) == (0, 0)


def test_the_search_takes_no_warp(tmp_path):
    attempt = ramcade.solve(with_exit(tmp_path, "a warp pipe"), actions=["down", "none"], seconds=0.3)
    assert not attempt.outcome.success


def test_all_32_levels_start_in_control():
    with ramcade.make("mario", start="all") as env:
        assert len(env.envs.task.starts) == 32
        for start in env.envs.task.starts:
            _, info = env.reset(seed=0, options={"start": start})
            assert f"{info['world'] + 1}-{info['stage'] + 1}" == start
            assert (info["state"], info["lives"], info["score"]) == (8, 2, 0)


def test_running_right_pays_by_the_pixel_until_the_first_enemy():
    with ramcade.make("mario", obs="features") as env:
        env.reset(seed=0)
        total, ended, saw_enemy = 0, False, False
        while not ended:
            features, reward, ended, _, info = env.step(0)
            total, saw_enemy = total + reward, saw_enemy or features[110:134].any()
    assert info["ending"] == "failure"
    assert total == pytest.approx(0.01 * (info["x"] - 40) - 0.5)
    assert saw_enemy


def test_the_tile_grid_shows_the_ground():
    with ramcade.make("mario", obs="features") as env:
        tiles = env.reset(seed=0)[0][:110].reshape(11, 10)
    assert np.flatnonzero(tiles.all(axis=1)).tolist() == [5, 6]
    assert tiles.sum() == 20
