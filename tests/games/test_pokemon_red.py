"""We do not have this cartridge. The bytes here are those decoded from save states that others published."""

import numpy as np
import pytest

import ramcade
from ramcade.games.game import LIBRARY, load_game
from ramcade.games.rules.runtime import Rules
from ramcade.runs.options import make_run_config
from tests.cartridges import meadow_play as m
from tests.cartridges.meadow_recordings import play

GAME = load_game("pokemon-red")


def party(*members):
    """Each is a level, its HP and its most HP."""
    ram = {0xD163: [len(members)]}
    for slot, (level, hp, most) in enumerate(members):
        ram |= {0xD16C + 44 * slot: hp.to_bytes(2), 0xD18C + 44 * slot: [level, *most.to_bytes(2)]}
    return ram


BEDROOM = {0xD35E: [38], 0xD361: [6, 3], 0xD163: [0, 0xFF], 0xD347: [0x00, 0x30, 0x00]}
WITH_POKEDEX = party((6, 22, 22)) | {
    0xD35E: [40],
    0xD361: [3, 5],
    0xD347: [0x00, 0x09, 0x75],
    0xD747: [0x01],
    0xD74B: [0xAF],
    0xD74E: [0x03],
    0xD7EB: [0x81],
    0xD2F7: [0x40],
    0xD30A: [0x41, 0x80],
    0xD8C5: [5],
}
CHAMPION = party((75, 2303, 274), (25, 0, 0), (18, 0, 0)) | {0xD356: [0xFF], 0xD347: [0x25, 0x61, 0x98]}


def evaluated(reward, first, *changes):
    """Return the rules after these steps, and each step's reward terms."""
    rules, memory, rewards = Rules(GAME, "power-on", reward, features=True), np.zeros((1, 0x10000), np.uint8), []
    for number, change in enumerate([first, *changes]):
        for address, values in change.items():
            memory[0, address : address + len(values)] = list(values)
        seen = memory[:, rules.frame_program.addresses]
        if number:
            terms = zip(rules.terms, rules.evaluate(seen[:, None])[0][0].tolist(), strict=True)
            rewards.append({name: pytest.approx(amount) for name, amount in terms if amount})
        else:
            rules.reset(np.zeros(1, np.int64), seen)
    return rules, rewards


@pytest.mark.parametrize(
    ("ram", "expected"),
    [
        (BEDROOM, {"map": 38, "x": 3, "y": 6, "party": 0, "money": 3000, "events": 0, "health": 0}),
        (WITH_POKEDEX, {"map": 40, "x": 5, "y": 3, "levels": 6, "health": 1, "money": 975, "events": 11}),
        (WITH_POKEDEX, {"owned": 1, "seen": 3, "opponent": 5, "badges": 0, "battle": 0}),
        (CHAMPION, {"levels": 118, "health": 1, "badges": 8, "money": 256_198}),
        (party((9, 5, 10), (13, 30, 30)) | {0xD163: [1]}, {"levels": 9, "health": 0.5}),
    ],
)
def test_the_variables_decode(ram, expected):
    variables = evaluated("v2", ram)[0].variables()
    assert {name: variables[name].item() for name in expected} == expected


def test_v2_rewards_as_worked_by_hand():
    steps = [{}, {0xD886: [0x80]}, {0xD754: [1]}, party((6, 11, 22)), party((6, 22, 22)), {0xD356: [1]}]
    expected = [{}, {"events": 2}, {}, {}, {"heal": 5 * 0.5**2}, {"badge": 5}]
    assert evaluated("v2", WITH_POKEDEX, *steps)[1] == expected


def test_v1_rewards_as_worked_by_hand():
    steps = [
        ({0xD748: [1]}, {"events": 0.1}),  # the very first new flag
        (party((8, 11, 22)), {"levels": 0.2}),
        (party((8, 22, 22)), {"heal": 0.2}),
        (party((8, 0, 22)), {}),
        (party((8, 22, 22)), {"death": -0.01}),
        ({0xD8F1: [12]}, {"opponent": 0.14}),
        (party((8, 22, 22), (30, 9, 9)), {"levels": 0.1 * (22 + 8 / 4 - 2)}),
        (party((8, 22, 22)), {}),  # storing one costs nothing
    ]
    assert evaluated("v1", WITH_POKEDEX, *(change for change, _ in steps))[1] == [rewards for _, rewards in steps]


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "actions", "discount"), [("v1", 6, 0.998), ("v2", 7, 0.997)])
def test_each_preset_runs_on_meadow_which_has_the_same_addresses(tmp_path, preset, actions, discount):
    start = '[starts.meadow]\nscript = [{ tap = "start", until = "party" }, { frames = 24 }]'
    (path := tmp_path / "red.toml").write_text(f"{GAME.text}\n{start}")
    config = make_run_config(path, None, preset, {"start": "meadow", "rom": LIBRARY / "meadow.gb", "any_rom": True})
    assert (len(config.task.actions), config.settings["discount"]) == (actions, discount)
    envs = ramcade.make_vec(**dict(config.task.replace(idle=0, sticky=0)))
    envs.reset(seed=0)
    play(envs, m.lose, m.carry_on, m.win_badge)
    rewards = dict(zip(envs.backend.reward_terms, envs.episode_terms[0], strict=True))
    assert min(rewards[name] for name in ("events", "heal", "badge", "explore")) > 0
    assert rewards.get("death", -0.01) == pytest.approx(-0.01)
    shapes = {name: part.shape[1:] for name, part in envs.observations.items()}
    v2 = {"screens": (72, 80, 3), "features": (9,), "bits": (2568,), "visited": (24, 24), "actions": (3,)}
    assert shapes == (v2 if preset == "v2" else {"thumbnails": (36, 40, 3), "features": (9,), "rewards": (321, 7)})


@pytest.mark.parametrize("preset", ["v1", "v2"])
def test_the_originals_presets_take_none_of_the_defaults_that_are_ours(preset):
    config = make_run_config("pokemon-red", None, preset, {"minutes": 600})
    assert (config.run.practice, config.run.search_frames, config.settings["schedule_steps"]) == (0, 0, 26_214_400)
    ours = ("overlap", "shared", "outcome_weight", "log_barrier", "normalize_returns")
    assert not any(config.settings[name] for name in ours)


@pytest.mark.slow
def test_the_default_presets_rollouts_are_compiled(tmp_path):
    (path := tmp_path / "red.toml").write_text(GAME.text)
    config = make_run_config(path, None, None, {"start": "boot", "rom": LIBRARY / "meadow.gb", "any_rom": True})
    with ramcade.make_vec(**dict(config.task)) as envs:
        assert envs.compiled


def test_games_says_that_it_has_not_been_run(cli):
    listed = {game["name"]: game for game in cli("games", "--json").json["games"]}
    assert listed["pokemon-red"]["verified"].startswith("not run on the cartridge")
    assert (listed["pokemon-red"]["rom_found"], listed["meadow"]["rom_found"]) == (False, True)
