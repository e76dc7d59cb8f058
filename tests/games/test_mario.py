import numpy as np
import pytest

import ramcade

pytestmark = pytest.mark.usefixtures("mario")


def test_all_32_levels_start_in_control():
    with ramcade.make("mario", start="all") as env:
        assert len(env.batch.task.start) == 32
        for start in env.batch.task.start:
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
