"""The four games of the RAM study whose ROMs we lack: their variables on stable-retro's states, and their rewards on
RAM traces whose payments are worked out here."""

import zlib

import pytest

from ramcade.consoles.nes.state_files import state_fields
from ramcade.games.game import LIBRARY, load_game
from ramcade.games.rules.compiler import Compiler
from ramcade.games.rules.runtime import FAILURE, SUCCESS, Condition
from ramcade.runs.options import make_run_config
from tests.games.traces import Trace

GAMES = ["donkey-kong", "ice-climber", "kung-fu", "metroid"]
STATES = {
    "donkey-kong": ("retro:DonkeyKong-Nes-v0", 0x6165962E),
    "ice-climber": ("retro:IceClimber-Nes-v0", 0xF7B61803),
    "kung-fu": ("retro:KungFu-Nes-v0", 0x33E73A24),
}
NEW_METROID = {0x1E: 3, 0x50: 3, 0x4F: 14, 0x107: 0x03, 0x30E: 128, 0x30D: 176, 0x300: 255}


def shipped_ram(name):
    pytest.importorskip("stable_retro")
    theirs = load_game(STATES[name][0])
    assert theirs.file.sha1 == load_game(name).file.sha1
    ram = state_fields((theirs.folder / next(iter(theirs.file.starts.values())).state).read_bytes())["RAM"]
    assert zlib.crc32(ram) == STATES[name][1]
    return ram


def in_play(name, reward="barajas2020", start="power-on", features=False):
    trace = Trace(load_game(name), b"" if name == "metroid" else shipped_ram(name), reward, start, features)
    trace.begin({"metroid": NEW_METROID, "donkey-kong": {0x4F: 1, 0x59: 1, 0x96: 1}}.get(name))
    return trace


def pays(trace, *frames):
    """Each frame is the bytes that change, and what that should pay."""
    assert [trace.frame(changes) for changes, _ in frames] == pytest.approx([paid for _, paid in frames])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("donkey-kong", "x=48 y=199 platform=0 stage=1 state=0 lives=2 score=0 bonus=5000"),
        ("ice-climber", "x=56 y=192 floor=1 mountain=0 state=1 lives=3 score=0 vegetables=0 ice=0 birds=0 bricks=0 mode=1"),  # noqa: E501
        ("kung-fu", "x=1407 y=135 xpos=68 floor=0 health=48 boss_health=48 lives=3 score=0 timer=1995 mode=2"),
    ],
)  # fmt: skip
def test_variables_on_the_shipped_state(name, expected):
    variables = Trace(load_game(name), shipped_ram(name)).variables
    assert " ".join(f"{key}={value}" for key, value in variables.items()) == expected


@pytest.mark.parametrize(
    ("name", "shared"),
    [
        ("donkey-kong", {"score": "score", "lives": "lives"}),
        ("ice-climber", {"score": "score", "lives": "lives", "birds": "birds_hit", "ice": "ice_hit", "bricks": "bricks_hit"}),  # noqa: E501
        ("kung-fu", {"score": "score", "lives": "lives", "health": "health"}),
    ],
)  # fmt: skip
def test_variables_follow_the_same_bytes_as_stable_retros(name, shared):
    pytest.importorskip("stable_retro")
    ram = bytearray((7 * address + address // 256) % 97 for address in range(2048))
    ram[0x24] = ram[0x7F0] = 0  # stable-retro's scores take in an unused byte
    ours, theirs = (Trace(load_game(game), ram).variables for game in (name, STATES[name][0]))
    assert {key: ours[key] for key in shared} == {key: theirs[their] for key, their in shared.items()}


@pytest.mark.slow
@pytest.mark.parametrize("name", GAMES)
def test_each_start_stops_in_play_and_not_at_power_on(name):
    game, trace = load_game(name), in_play(name)
    for start, steps in game.file.starts.items():
        compiler = Compiler(game, start)
        compiler.check()
        last = Condition(compiler, compiler.translate([" and ".join(["playing", steps.script[-1].until])])[0])
        assert last.holds(trace.memory[None, last.program.addresses])
        assert not last.holds(0 * trace.memory[None, last.program.addresses])
        at_rest = in_play(name, "default", start)
        assert (at_rest.frame(), at_rest.ending) == (0, 0)


@pytest.mark.parametrize("name", GAMES)
def test_the_preset_and_the_observations(name):
    task = make_run_config(name, "dqn", "barajas2020", {}).task
    assert (task.reward, task.start, task.frame_skip) == ("barajas2020", ["power-on"], 4)
    assert len(task.actions) == (5 if name == "donkey-kong" else 6)
    assert len(load_game(name).action_sets["full"]) == 36
    trace = in_play(name, features=True)
    assert len(trace.rules.variable_addresses) >= 10
    low, high = trace.rules.feature_bounds
    assert ((low <= trace.features) & (trace.features <= high)).all()


@pytest.mark.parametrize(
    ("name", "sprite", "cell", "cells"),
    [
        ("donkey-kong", (48 + 32, 199), 7 * 2 + 5, 35),
        ("ice-climber", (56 - 16, 192 - 16), 7 * 2 + 2, 35),
        ("kung-fu", (200, 160), 16 + 12, 32),
        ("metroid", (100, 65), 8 * 2 + 3, 64),
    ],
)
def test_a_sprite_lights_its_cell_of_the_features(name, sprite, cell, cells):
    trace = in_play(name, features=True)
    trace.memory[0x240:0x300] = 0xF4  # hidden
    trace.memory[0x200:0x240] = 0xF4 if name in ("kung-fu", "metroid") else trace.memory[0x200:0x240]
    trace.frame(dict(zip((0x283, 0x280), sprite, strict=True)))
    assert trace.features[-cells:].nonzero()[0].tolist() == [cell]


def test_donkey_kong_pays_nothing_for_gaining_control():
    trace = Trace(load_game("donkey-kong"), shipped_ram("donkey-kong"), "barajas2020", "power-on")
    pays(trace, ({}, 0), ({0x4F: 1}, 0), ({0x59: 1, 0x96: 1}, 0), ({0x59: 2}, 1000))


def test_donkey_kong_pays_score_and_platforms_but_not_respawns_or_new_stages():
    trace = in_play("donkey-kong")
    pays(trace, ({0x26: 0x01}, 100), ({0x59: 2}, 1000), ({0x59: 3, 0x26: 0x09}, 1800), ({0x59: 2}, -1000))
    pays(trace, ({0x96: 255}, 0), ({0x4F: 0, 0x55: 1}, 0), ({0x4F: 1, 0x96: 1, 0x59: 1}, 0), ({0x59: 7}, 6000))
    pays(trace, ({0x53: 3, 0x59: 1}, 0), ({0x25: 0x01, 0x26: 0x00}, 9100))
    assert trace.ending == 0
    pays(trace, ({0x4E: 1, 0x25: 0}, 0))
    assert trace.ending == FAILURE


def test_donkey_kong_pays_each_platform_once_and_ends_with_the_life_or_the_stage():
    trace = in_play("donkey-kong", "default", "stage-1")
    pays(trace, ({0x59: 2}, 1), ({0x59: 1}, 0), ({0x59: 2}, 0), ({0x26: 0x01}, 0.1), ({0x53: 3}, 5))
    assert trace.ending == SUCCESS
    trace.begin({0x53: 1})
    pays(trace, ({0x96: 255}, -0.5))
    assert trace.ending == FAILURE


def test_ice_climber_weighs_hits_by_the_floor_and_ignores_the_tally():
    trace = in_play("ice-climber")
    pays(trace, ({0x364: 1}, 0.1), ({0x5A: 4}, 0), ({0x364: 2, 0x363: 1, 0x362: 1}, 1.2), ({0x361: 1}, 0))
    pays(trace, ({0x55: 4}, 0), ({0x364: 1, 0x7F3: 0x10}, 10), ({0x363: 0, 0x7F2: 0x08}, 800), ({0x20: 0}, 0))
    assert trace.ending == 0
    trace.frame({0x20: 0xFF})
    assert trace.ending == FAILURE


def test_ice_climber_does_not_pay_for_the_floor_of_a_new_life():
    trace = in_play("ice-climber", "default")
    pays(trace, ({0x5A: 2}, 1), ({0x6A: 7}, -0.5), ({0x5A: 0}, 0), ({0x5A: 2, 0x6A: 1}, 0), ({0x5A: 3}, 1))
    short = in_play("ice-climber", "default", "mountain-1")
    pays(short, ({0x55: 2}, 5))
    assert short.ending == SUCCESS


def test_kung_fu_pays_for_walking_to_the_floors_end_and_charges_for_hits():
    trace = in_play("kung-fu")
    pays(trace, ({0x74: 67}, 1), ({0x74: 68}, -1), ({0x534: 1}, 10), ({0x4A6: 40}, -40), ({0x74: 66}, 2))
    pays(trace, ({0x4A6: 0xFF, 0x38D: 1}, -200), ({0x74: 65}, 0))  # -1 counts as 0
    pays(trace, ({0x5C: 2, 0x38D: 0, 0x4A6: 48, 0x74: 68}, 0), ({}, 0))  # a new life
    pays(trace, ({0x5F: 1, 0x74: 2}, 0), ({}, 0), ({0x74: 3}, 1))  # the second floor runs rightwards
    assert trace.ending == 0
    trace.frame({0x5C: 0})
    assert trace.ending == FAILURE


def test_kung_fu_measures_progress_across_a_page():
    trace = in_play("kung-fu", "default", "floor-1")
    trace.begin({0xD4: 0x80})
    pays(trace, ({0x65: 4, 0xD4: 0x7F}, 0.01), ({0xD4: 0x7D}, 0.02), ({0xD4: 0x7F}, 0), ({0xD4: 0x7D}, 0))
    pays(trace, ({0x5F: 1}, 5))
    assert trace.ending == SUCCESS


@pytest.mark.parametrize(("name", "address", "points"), [(GAMES[0], 0x26, 500), (GAMES[1], 0x7F2, 500), (GAMES[2], 0x533, 5000)])  # fmt: skip  # noqa: E501
def test_the_score_reward_is_the_plain_score(name, address, points):
    pays(in_play(name, "score"), ({address: 5}, points), ({address: 0}, 0))


def test_metroid_reads_health_and_age():
    trace = in_play("metroid")
    assert trace.variables["health"] == 300
    trace.frame({0x106: 0x95, 0x107: 0x12, 0x687D: 207, 0x687E: 2, 0x687F: 1})
    assert (trace.variables["health"], trace.variables["age"]) == (1295, 207 + 208 * 258)


def test_metroid_moves_its_target_on_at_a_pickup_and_not_on_arrival():
    trace = in_play("metroid")
    pays(trace, ({0x50: 4}, -1), ({0x50: 3}, 1), ({0x50: 2}, 1), ({0x50: 1}, 1), ({0x50: 2}, -1))
    pays(trace, ({0x50: 1, 0x6878: 16, 0x1E: 9}, 101), ({0x1E: 3}, 0))  # a move does not hide a pickup
    pays(trace, ({0x50: 2}, 1), ({0x4F: 13}, 1), ({0x6879: 3}, 0))  # towards (18, 11); ammunition is no item
    for item in ({0x687A: 5}, {0x6878: 20}, {0x6877: 1}, {0x6878: 21}, {0x687A: 10}):
        pays(trace, (item, 100), ({}, 0))
    pays(trace, ({0x50: 9}, 0))  # the route has ended
    trace.frame({0x300: 7})
    assert trace.ending == FAILURE


def test_metroids_short_start_ends_with_the_morph_ball():
    trace = in_play("metroid", "default", "morph-ball")
    pays(trace, ({0x106: 0x20, 0x107: 0x02}, -0.16), ({0x6878: 16}, 5))
    assert trace.ending == SUCCESS


def test_a_start_that_fails_names_its_condition_and_saves_a_screenshot(cli, tmp_path):
    wrong_cartridge = ["--rom", LIBRARY / "cavern.nes", "--set", "any_rom=true"]
    result = cli("check", "metroid", "--start", "power-on", "--out", "shots", *wrong_cartridge)
    assert result.status == 1
    assert "`title and u8(0x1F) == 22` never came true" in result.out
    assert (tmp_path / "shots" / "01-power-on.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "start", "lives"),
    [("donkey-kong", "stage-1", 0x55), ("ice-climber", "mountain-1", 0x20), ("kung-fu", "floor-1", 0x5C)],
)
def test_a_lost_life_ends_a_one_level_episode_even_if_no_death_was_seen(name, start, lives):
    trace = in_play(name, "default", start)
    trace.frame({lives: trace.memory[lives] - 1})
    assert trace.ending == FAILURE
