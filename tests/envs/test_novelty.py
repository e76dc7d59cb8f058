"""Novelty rewards, history observations, and the rest of what the Game Boy's env adds."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.games.game import load_game
from ramcade.tasks.resolve import configure, resolve
from tests.cartridges import meadow_play as m
from tests.cartridges.meadow_recordings import play, scripted

DOWN, LEFT, RIGHT, UP, A, B = range(6)
EVERYTHING = "features+bits+screens+thumbnails+visited+actions+rewards"


@pytest.fixture
def with_reward(tmp_path):
    """Makes an env whose reward has these terms."""

    def open_with(terms, game="meadow", count=1, **options):
        (path := tmp_path / "game.toml").write_text(f"{load_game(game).text}\n[rewards.test]\n{terms}\n")
        envs = ramcade.make_vec(path, count, reward="test", **{"obs": "features"} | options)
        envs.reset(seed=0)
        return envs

    return open_with


def rewards(envs, *actions):
    return [envs.step([action] * envs.num_envs)[1][0] for action in actions]


@pytest.mark.parametrize("cell", ['"cell"', '["map", "x", "y"]'])
def test_a_cell_is_rewarded_once_an_episode_and_the_start_not_at_all(with_reward, cell):
    envs = with_reward(f"new = {{ novelty = {cell}, weight = 2 }}", max_frames=5 * 24)
    assert rewards(envs, B, LEFT, RIGHT, RIGHT, LEFT) == [0, 2, 0, 2, 0]
    assert rewards(envs, LEFT, RIGHT) == [2, 0]


def test_each_env_has_its_own_memory(with_reward):
    envs = with_reward('new = { novelty = "cell" }', count=2)
    assert [envs.step(actions)[1].tolist() for actions in ([LEFT, B], [RIGHT, LEFT])] == [[1, 0], [0, 1]]


def test_novelty_can_be_masked_restarted_and_weighed_by_the_game(with_reward):
    envs = with_reward('new = { novelty = "x", when = "x != 2", restart = "x == 5", weight = "x" }')
    assert rewards(envs, LEFT, RIGHT, RIGHT, LEFT, RIGHT, RIGHT, LEFT) == [0, 0, 4, 0, 0, 5, 4]


def test_a_cell_visited_too_often_is_penalised_on_every_step(with_reward):
    envs = with_reward('stuck = { novelty = "cell", after = 3, weight = -1 }')
    assert rewards(envs, B, B, B, B, LEFT, RIGHT) == [0, 0, -1, -1, 0, -1]


@pytest.mark.slow
@pytest.mark.parametrize(("threshold", "farmed"), [(1.5, True), (21.5, False)])
def test_a_new_screen_is_rewarded_and_water_only_under_a_low_threshold(with_reward, threshold, farmed):
    envs = with_reward(f'new = {{ novelty = "screen", threshold = {threshold} }}')
    # The third screen differs from the first only in the way that the player faces.
    assert rewards(envs, B, LEFT, RIGHT, LEFT) == [0, 1, farmed, 0]
    play(envs, m.walk_to(0, 3, 9))
    assert rewards(envs, *[B] * 10) == [farmed] * 10


def test_novelty_works_on_the_nes(with_reward):
    envs = with_reward('cells = { novelty = "cell" }\nscreens = { novelty = "screen", threshold = 2 }', "cavern")
    columns = {envs.backend.positions().cells[0, 1]}
    for _ in range(8):
        columns.add(envs.step([0])[-1]["x"][0] // 16)
    assert envs.episode_terms[0, 0] == len(columns) - 1 > 1
    assert envs.episode_terms[0, 1] > 1


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ('{ novelty = "cell", threshold = 3 }', "'threshold' means nothing to a term of the kind 'cell novelty'"),
        ('{ novelty = "screen", after = 3 }', "'after' means nothing"),
        ('{ novelty = "scren" }', "Unknown name 'scren'"),
        ("{ novelty = [] }", "one or more numbers"),
    ],
)
def test_a_mistaken_novelty_term_is_explained(with_reward, term, cause):
    with pytest.raises(RamcadeError, match=cause):
        with_reward(f"new = {term}")


def test_what_needs_a_position_or_bits_says_so():
    with pytest.raises(RamcadeError, match=r"Add a \[position\] table"):
        ramcade.make("atari-bowling", obs="visited")
    with pytest.raises(RamcadeError, match=r"Add a \[bits\] table"):
        ramcade.make("cavern", obs="bits")


def test_the_observations_show_the_past():
    envs = ramcade.make_vec("meadow", obs=EVERYTHING)
    first = envs.reset(seed=0)[0]
    assert first["screens"].shape == (1, 72, 80, 3)
    assert first["actions"].tolist() == [[0, 0, 0]]
    envs.step([LEFT])
    obs = envs.step([DOWN])[0]
    assert obs["actions"].tolist() == [[DOWN + 1, LEFT + 1, 0]]
    assert np.argwhere(obs["visited"][0]).tolist() == [[2, 3], [2, 4], [3, 3]]
    assert obs["rewards"][0, :4, 0] == pytest.approx([0.06, 0.03, 0.03, 0])
    for kind in ("screens", "thumbnails"):
        assert np.array_equal(obs[kind][..., 2], first[kind][..., 0])
        assert not np.array_equal(obs[kind][..., 0], obs[kind][..., 1])
    play(envs, m.walk_to(0, 3, 9))
    assert np.flatnonzero(envs.observations["bits"]).tolist() == [1]  # the event of leaving home
    assert envs.observations["visited"].sum() == 1  # those at home are of another map


def test_the_env_passes_gymnasiums_checks():
    check_env(ramcade.make("meadow", obs=EVERYTHING), skip_render_check=True)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["snapshot", "state"])
def test_histories_and_novelty_are_restored_with_the_machines(by):
    envs = ramcade.make_vec("meadow", 2, obs=EVERYTHING, reward="mistaken", idle=5, sticky=0.25)
    envs.reset(seed=0)
    before, after = np.random.default_rng(0).integers(4, size=(2, 12, 2))
    for actions in before:
        envs.step(actions)
    kept = envs.snapshot(np.arange(2)) if by == "snapshot" else {k: v.copy() for k, v in envs.state_dict().items()}
    expected = [envs.step(actions)[:2] for actions in after]
    envs.reset(seed=9)
    if by == "snapshot":
        envs.restore(kept, np.arange(2))
    else:
        envs.load_state_dict(kept)
    np.testing.assert_equal([envs.step(actions)[:2] for actions in after], expected)


def test_a_button_is_pressed_and_then_released_and_sticky_frames_delay_both():
    assert scripted("left").pads[:, 0].tolist() == [0x40] * 8 + [0] * 16
    pads = scripted(*["left", "right"] * 20, sticky=0.5).pads[:, 0].reshape(-1, 24) > 0
    assert {tuple(np.diff(step, prepend=0, append=0).nonzero()[0] - [0, 8] > 0) for step in pads.astype(int)} == {
        (False, False),
        (False, True),
        (True, False),
        (True, True),
    }


def test_under_another_pyboy_the_episodes_end_and_begin_again():
    config = resolve(configure("meadow", {"obs": "visited"})).config
    on_pyboy = config.replace(rom_identity=config.rom_identity.replace(emulator="pyboy"))
    envs = ramcade.make_vec(**dict(on_pyboy), num_envs=2)
    envs.reset(seed=0)
    envs.step([LEFT, LEFT])
    state = envs.state_dict() | {"core": np.frombuffer(b"pyboy-2.4.0", np.uint8), "machine.0": np.zeros(9, np.uint8)}
    with pytest.warns(RamcadeWarning, match=r"pyboy-2\.4\.0.*episodes under way restart"):
        envs.load_state_dict(state)
    _, _, terminated, truncated, info = envs.step([B, B])
    assert truncated.all()
    assert not terminated.any()
    assert info["x"].tolist() == [3, 3]
    assert not envs.step([B, B])[3].any()


def test_a_state_file_is_a_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    envs = ramcade.make_vec("meadow")
    envs.reset(seed=0)
    envs.step([LEFT])
    (tmp_path / "Mine.STATE").write_bytes(envs.backend.console.save())
    recording = scripted("down", start="Mine.STATE")
    (tmp_path / "Mine.STATE").unlink()
    again = ramcade.make_vec(**dict(recording.task))
    assert again.reset(seed=0)[1]["x"] == 2
    with pytest.raises(RamcadeError, match=r"Cannot read the save state .*gone\.state"):
        ramcade.make("meadow", start="gone.state")
