from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ramcade
from ramcade import RamcadeError
from ramcade.envs.backend import Positions
from ramcade.envs.console.observations import OneHotPosition, SpriteGrid
from ramcade.games.game import load_game


def at(x, y, area=0, known=True, camera=(0, 0)):
    return Positions(np.array([known]), np.array([area]), np.array([[x, y]]), 16, np.array([camera]))


def observe(observer, positions, sprite_table=None):
    """Return what an observer makes of one env with this position and these sprites."""
    machines = SimpleNamespace(
        task=SimpleNamespace(game=load_game("cavern")),
        console=SimpleNamespace(sprite_table=lambda: sprite_table),
        positions=lambda: positions,
    )
    return observer(machines).observe(np.array([0]))


def table(*corners):
    rows = np.full((1, 64, 4), 255, np.uint8)
    for row, (x, y) in zip(rows[0], corners, strict=False):
        row[3], row[0] = x, y
    return rows


@pytest.mark.parametrize(
    ("positions", "ones"),
    [
        (at(70, 40, area=5), [2, 128 + 1, 160, 162]),
        (at(4096 + 70, 1024 + 40), [2, 128 + 1]),
        (at(-1, -1), [127, 128 + 31]),
        (at(70, 40, area=5, known=False), []),
    ],
)
def test_place_marks_the_column_the_row_and_the_map(positions, ones):
    assert np.flatnonzero(observe(OneHotPosition, positions)).tolist() == ones


def test_sprites_are_counted_in_squares_round_the_player():
    player = at(1120, 200, camera=(1000, 0))  # at 120, 200 on the screen, so the middle square is 112-127, 192-207
    on_it, right, above, far_left, hidden = [(108, 187), (123, 202)], (124, 190), (116, 186), (11, 190), (116, 239)
    obs = observe(SpriteGrid, player, table(*on_it, right, above, far_left, hidden))[0]
    assert {(row, column): obs[row, column] for row, column in np.argwhere(obs)} == {(6, 6): 2, (6, 7): 1, (5, 6): 1}
    assert not observe(SpriteGrid, at(120, 200, known=False), table(*on_it)).any()


def test_each_env_sees_its_own_surroundings():
    envs = ramcade.make_vec("cavern", 2, obs="place+sprites", actions="right,none")
    first = envs.reset(seed=0)[0]
    for _ in range(12):
        obs = envs.step([0, 1])[0]
    assert obs["place"][:, :128].argmax(axis=1).tolist() == (envs.backend.positions().xy[:, 0] // 32).tolist()
    assert np.array_equal(obs["place"][1], first["place"][1])
    assert not np.array_equal(obs["place"][0], first["place"][0])
    assert obs["sprites"][:, 6, 6].all()  # the player's own


def test_the_env_passes_gymnasiums_checks():
    check_env(ramcade.make("cavern", obs="place+sprites"), skip_render_check=True)


def test_what_they_need_is_named(tmp_path):
    with pytest.raises(RamcadeError, match=r"Add a \[position\] table"):
        ramcade.make("atari-bowling", obs="place")
    with pytest.raises(RamcadeError, match="has no `sprites`"):
        (path := tmp_path / "atari.toml").write_text(f"{load_game('atari-bowling').text}\n[position]\nx = 1\ny = 1\n")
        ramcade.make(path, obs="sprites")
    (path := tmp_path / "game.toml").write_text(load_game("cavern").text.replace("camera =", "# camera ="))
    with pytest.raises(RamcadeError, match="needs `camera`"):
        ramcade.make(path, obs="sprites")
