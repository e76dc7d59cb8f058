"""Converted integrations, against stable-retro itself."""

import gc
import gzip
import json
import shutil
import sys
from collections import Counter
from contextlib import ExitStack, closing

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.consoles.nes.state_files import state_fields
from ramcade.consoles.specs import CONSOLES
from ramcade.games.game import LIBRARY, Game, load_game
from ramcade.games.retro import integration
from ramcade.games.retro.conversion import convert_integration
from ramcade.games.roms import look_up
from ramcade.games.rules.runtime import Rules
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.defaults import with_defaults
from tests.consoles.libretro_roms import write_rom
from tests.games.traces import Trace

retro = pytest.importorskip("stable_retro")
pytestmark = pytest.mark.filterwarnings("ignore:.*pays no reward")

B, START, RIGHT, A = 0, 3, 7, 8  # stable-retro's button order
OPS = [
    *("equal", "negative-equal", "not-equal", "less-than", "greater-than", "less-or-equal", "greater-or-equal"),
    *("zero", "nonzero", "positive", "negative", "sign", ""),
]


class Oracle:
    """stable-retro's rules, on RAM that the test supplies. Its emulator only lends the memory."""

    def __init__(self, rom):
        gc.collect()  # it allows one emulator in a process
        self.emulator = retro.RetroEmulator(str(rom))

    def load(self, folder):
        self.data = retro.data.GameData()
        self.emulator.configure_data(self.data)
        assert self.data.load(str(folder / "data.json"), str(folder / "scenario.json"))

    def begin(self, ram=b""):
        memory = self.data.memory
        for address, word in enumerate(np.frombuffer(ram, "<u4").tolist()):
            memory.assign(4 * address, "<u4", word)
        self.data.reset()
        self.data.update_ram()

    def frame(self, changes):
        for address, value in changes.items():
            self.data.memory.assign(address, "|u1", value)
        self.data.update_ram()
        return self.data.current_reward()


@pytest.fixture
def oracle(mario):
    oracle = Oracle(mario)
    yield oracle
    vars(oracle).clear()


def write_integration(folder, info, scenario=None, **files):
    folder.mkdir(exist_ok=True)
    (folder / "data.json").write_text(json.dumps({"info": info}))
    (folder / "scenario.json").write_text(json.dumps(scenario or {}))
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return folder


def convert(folder):
    return convert_integration(folder, folder / "game.toml", force=True)


def compare(oracle, game, ram, frames, values=(0, 0, 0, 1, 2, 9, 10, 0x42, 0x99, 0xFE, 0xFF), address=0):
    """From this RAM, change the variables' bytes at random. Returns the rewards, and the number of endings.

    With an `address`, the oracle has that RAM there already.
    """
    trace, rng, rewards, endings = Trace(game, ram, address=address), np.random.default_rng(0), [], 0
    oracle.begin(b"" if address else ram)
    changes = {}
    for _ in range(frames):
        rewards.append(oracle.frame(changes))
        assert trace.frame(changes) == pytest.approx(rewards[-1], rel=1e-5), game.name  # theirs are 32-bit floats
        assert bool(trace.ending) == oracle.data.is_done(), game.name
        theirs = oracle.data.lookup_all()
        renamed = sorted(trace.variables[name] for name in game.file.variables if name not in theirs)
        assert sorted(value for name, value in theirs.items() if name not in trace.variables) == renamed, game.name
        assert all(trace.variables.get(name, value) == value for name, value in theirs.items()), game.name
        endings += bool(trace.ending)
        chosen = trace.rules.variable_addresses[
            rng.random(len(trace.rules.variable_addresses)) < rng.choice([0, 0.3, 1])
        ]
        changes = dict(zip(chosen.tolist(), rng.choice(values, len(chosen)).tolist(), strict=True))
    return rewards, endings


def integrations_of(console):
    return {name: each for name, each in integration.integrations().items() if integration.console_of(name) == console}


@pytest.mark.slow
def test_all_29_of_the_game_boy_begin_from_their_states_with_the_same_variables():
    """Both emulators load each state into Meadow, since neither runs a frame."""
    console, oracle, values = ramcade.GameBoy(LIBRARY / "meadow.gb"), Oracle(LIBRARY / "meadow.gb"), []
    assert len(integrations_of("gameboy")) >= 29
    try:
        for name, folder in integrations_of("gameboy").items():
            game = load_game(f"retro:{name}")
            oracle.load(folder)
            for start_name, start in game.file.starts.items():
                state = (game.folder / start.state).read_bytes()
                oracle.emulator.set_state(gzip.decompress(state))
                oracle.data.update_ram()
                console.load(state)
                rules = Rules(game, start_name, "default", 1)
                rules.reset(np.zeros(1, np.int64), console.read(rules.frame_program.addresses))
                assert {key: value.item() for key, value in rules.variables().items()} == oracle.data.lookup_all(), name
                values += oracle.data.lookup_all().values()
    finally:
        vars(oracle).clear()
    assert np.count_nonzero(values) > 29


@pytest.mark.slow
def test_all_298_convert_and_agree_on_variables_rewards_and_endings(oracle):
    folders, states, ended = integrations_of("nes"), 0, 0
    assert len(folders) >= 298
    for name, folder in folders.items():
        game = load_game(f"retro:{name}")
        oracle.load(folder)
        for start in game.file.starts.values():
            ram = state_fields((game.folder / start.state).read_bytes())["RAM"]
            oracle.begin(ram)
            assert oracle.data.lookup_all() == {
                key: value for key, value in Trace(game, ram).variables.items() if key in game.file.variables
            }
            states += 1
        rewards, endings = compare(oracle, game, ram, 60)
        assert any(rewards), name
        ended += endings > 0
    assert states >= 427
    assert ended >= 270


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(no Lua is run|gives no reward)")
@pytest.mark.parametrize(("console", "games", "states"), [("genesis", 338, 928), ("snes", 184, 219), ("sms", 89, 90)])
def test_the_other_consoles_agree_on_every_state_and_on_rewards_and_endings(tmp_path, console, games, states):
    """Both load each state into the same core, with a cartridge of ours or Airstriker. Neither runs a frame."""
    rom, spec = write_rom(console, tmp_path), CONSOLES[console]
    oracle, counts = Oracle(rom), Counter()
    with closing(spec.open(rom, 1, 1, None)) as ours, ExitStack() as cleanup:
        cleanup.callback(vars(oracle).clear)
        for name, folder in integrations_of(console).items():
            game = load_game(f"retro:{name}")
            oracle.load(folder)
            rules = Rules(game, next(iter(game.file.starts)), "default", 1)
            for path in integration.states(folder):
                state = gzip.decompress(path.read_bytes())
                assert oracle.emulator.set_state(state)
                oracle.data.update_ram()
                ours.load(state)
                rules.reset(np.zeros(1, np.int64), ours.read(rules.frame_program.addresses))
                values = {key: rules.variables()[key].item() for key in game.file.variables}
                assert sorted(values.values()) == sorted(oracle.data.lookup_all().values()), path
                counts.update(states=1, nonzero=any(values.values()))
            counts["games"] += 1
            if "no Lua is run" not in game.text:
                rewards, _ = compare(oracle, game, ours.ram[0], 12, address=spec.ram.start)
                counts["rewarded"] += any(rewards)
    assert (counts["games"], counts["states"]) == (games, states)
    assert counts["nonzero"] > 0.8 * states and counts["rewarded"] > 0.9 * games


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*no Lua is run")
def test_the_ataris_convert_and_most_find_their_rom_in_ale_py():
    pytest.importorskip("ale_py")
    games = [load_game(f"retro:{name}") for name in integrations_of("atari")]
    assert {tuple(game.file.starts) for game in games} == {("power-on",)}
    missing = [game.file.title for game in games if not look_up("atari", game.file.sha1)]
    assert (len(games), missing) == (64, ["Defender", "DemonAttack", "MoonPatrol"])


@pytest.mark.parametrize(("theirs", "ales"), [("Pong", "pong"), ("SpaceInvaders", "space-invaders")])
def test_an_atari_integration_earns_ales_score(theirs, ales):
    pytest.importorskip("ale_py")
    returns = []
    for name in (f"retro:{theirs}-Atari2600", f"atari-{ales}"):
        with closing(ramcade.make(name, actions="A,left,right")) as env:
            env.reset(seed=0)
            returns.append(sum(env.step(step // 9 % 3)[1] for step in range(250)))
    assert returns[0] == returns[1] != 0


def test_every_type_and_mask_reads_as_in_stable_retro(oracle, tmp_path):
    types = [order + kind + width for order in "<>=|" for kind in "uidn" for width in "123456"]
    types += [order + kind + "4" for order in ("><", "<>", ">=", "<=") for kind in "uidn"] + [">n8", "<d7"]
    info = {f"v{i}": {"address": i, "type": kind} for i, kind in enumerate(types)}
    info |= {f"m{i}": {"address": 3, "type": kind, "mask": 0x3F0} for i, kind in enumerate(["<u2", "|i1", "><u4"])}
    oracle.load(write_integration(tmp_path, info))
    compare(oracle, convert(tmp_path), bytes(2048), 20, range(256))


@pytest.mark.slow
@pytest.mark.parametrize("measurement", ["delta", "absolute", ""])
def test_every_op_pays_and_ends_as_in_stable_retro(oracle, tmp_path, measurement):
    for op in OPS:
        measure = {"op": op, "measurement": measurement, "reference": 1}
        scenario = {
            "reward": {
                "variables": {"a": measure | {"reward": 2, "penalty": 0.5}, "b": measure | {"penalty": -3}},
                "time": {"reward": 0.25, "penalty": 9},
            },
            "done": {"variables": {"a": measure}},
        }
        info = {"a": {"address": 0, "type": "|i1"}, "b": {"address": 1, "type": "|i1"}}
        oracle.load(write_integration(tmp_path, info, scenario))
        rewards, endings = compare(oracle, convert(tmp_path), bytes(2048), 60, (0, 1, 2, 255))
        assert len(set(rewards)) > 1
        assert 0 < endings < 60


@pytest.mark.slow
@pytest.mark.parametrize(
    "done",
    [
        {"condition": "all"},
        {"condition": "all", "variables": {"a": {}}, "nodes": {"never": {}}},
        {"variables": {"a": {}}, "nodes": {"both": {"condition": "all", "variables": {"a": {"op": "zero"}, "b": {}}}}},
    ],
)
def test_groups_of_conditions_end_as_in_stable_retro(oracle, tmp_path, done):
    info = {"a": {"address": 0, "type": "|i1"}, "b": {"address": 1, "type": "|i1"}}
    oracle.load(write_integration(tmp_path, info, {"done": done}))
    compare(oracle, convert(tmp_path), bytes(2048), 40, (0, 1, 255))


@pytest.mark.slow
def test_on_mario_the_same_inputs_earn_the_same_rewards(mario, tmp_path):
    """The package's states are of the NTSC revision, so the integration gets one made from the ROM at hand."""
    folder = tmp_path / "EuropeanMario-Nes-v0"
    shutil.copytree(integration.find("retro:SuperMarioBros"), folder, ignore=shutil.ignore_patterns("*.state", "rom.*"))
    shutil.copy(mario, folder / "rom.nes")
    (folder / "rom.sha").write_text(load_game("mario").file.sha1[1] + "\n")

    def buttons(*pressed):
        return np.isin(np.arange(9), pressed).astype(np.uint8)

    gc.collect()
    retro.data.Integrations.add_custom_path(str(tmp_path))
    options = {"inttype": retro.data.Integrations.CUSTOM_ONLY, "use_restricted_actions": retro.Actions.ALL}
    try:
        theirs = retro.make(folder.name, retro.State.NONE, render_mode=None, **options)
    finally:
        retro.data.Integrations.clear_custom_paths()
    with closing(theirs):
        theirs.reset()
        for frame in range(260):
            theirs.step(buttons(START) if frame == 60 else buttons())
        theirs.initial_state = theirs.em.get_state()
        (folder / "Level1-1.state").write_bytes(gzip.compress(theirs.initial_state))
        convert_integration(folder, tmp_path / "mario.toml")

        ours = ramcade.make(tmp_path / "mario.toml", actions="right+B,right+B+A", frame_skip=1)
        ours.reset(seed=0)
        theirs.reset()
        total = 0
        for action in np.random.default_rng(0).integers(2, size=400).repeat(12).tolist():
            _, expected, done, _, variables = theirs.step(buttons(RIGHT, B, A) if action else buttons(RIGHT, B))
            _, reward, terminated, _, info = ours.step(action)
            assert (reward, terminated) == (expected, done)
            assert variables.items() <= info.items()
            total += reward
            if done:
                break
    assert done
    assert total > 500


def test_a_users_copy_of_a_script_may_have_other_names_and_another_scale(oracle, tmp_path):
    script = (integration.find("retro:TwinCobra") / "script.lua").read_text()
    script = script.replace("data.score", "data.coins").replace("* 10", "*2.5 -- mine").replace("correct_score", "pay")
    scenario = {"reward": {"script": "lua:pay"}, "scripts": ["my.lua"]}
    write_integration(tmp_path, {"coins": {"address": 5, "type": "|i1"}}, scenario, my_lua=script.replace("\n", "\r\n"))
    oracle.load(tmp_path)
    rewards, _ = compare(oracle, convert(tmp_path), b"\xfe" * 2048, 60)
    assert sum(rewards) == 2.5 * 0x42


@pytest.mark.parametrize(("old", "new"), [(">", "<"), ("return 0", "return 1"), ("correct_score", "other")])
def test_any_other_lua_is_left_out_and_named(tmp_path, old, new):
    script = (integration.find("retro:1942") / "script.lua").read_text().replace(old, new)
    scenario = {"reward": {"script": "lua:correct_score"}, "scripts": ["script.lua"]}
    write_integration(tmp_path, {"score": {"address": 5, "type": "|u1"}}, scenario, script_lua=script)
    with pytest.warns(RamcadeWarning, match=r"reward lua:correct_score in script\.lua is left out"):
        game = convert(tmp_path)
    assert (game.terms("default"), list(game.file.variables)) == ({}, ["score"])
    assert "# The reward lua:correct_score" in game.text


def test_an_ending_in_lua_is_left_out_and_named(tmp_path):
    scenario = {"done": {"script": "lua:over"}, "reward": {"variables": {"lives": {"reward": 1}}}}
    with pytest.warns(RamcadeWarning, match="ending lua:over"):
        game = convert(write_integration(tmp_path, {"lives": {"address": 1, "type": "|u1"}}, scenario))
    assert game.file.episode.failure is None


def test_names_that_expressions_cannot_use_are_changed(tmp_path):
    names = ["x pos", "x_pos", "1up", "if", "start", "vidas_ñ", 'a"\nb']
    info = {name: {"address": address, "type": "|u1"} for address, name in enumerate(names)}
    game = convert(write_integration(tmp_path, info, {"reward": {"variables": {n: {"reward": 1} for n in names}}}))
    assert list(game.file.variables) == ["x_pos_", "x_pos", "v_1up", "v_if", "start_", "vidas_ñ", "a__b"]
    assert Trace(game, bytes(8)).frame(dict.fromkeys(range(7), 1)) == 7


@pytest.mark.parametrize(
    ("variable", "scenario", "complaint"),
    [
        ({"address": 0x900, "type": "|u1"}, {}, "'lives' is at 2304"),
        ({"address": 0x7FF, "type": "<u2"}, {}, "no RAM"),
        ({"address": "0x10", "type": "|u1"}, {}, "info.lives.address"),
        ({"address": 1, "type": "u8"}, {}, "'u8' is not a type"),
        ({"address": 1, "type": "|u1"}, {"done": {"variables": {"live": {}}}}, "Did you mean 'lives'"),
        ({"address": 1, "type": "|u1"}, {"actions": [[[], ["X"]]]}, "Unknown button 'X'"),
        ({"address": 1, "type": "|u1"}, {"actions": [[[], ["A"]] * 20, [[], ["B"]] * 20]}, "more than 256"),
    ],
)
def test_mistakes_in_an_integration_are_named(tmp_path, variable, scenario, complaint):
    with pytest.raises(RamcadeError, match=complaint):
        convert(write_integration(tmp_path, {"lives": variable}, scenario))


A_PAYS, B_PAYS = '"a": {"reward": 1}', '"b": {"reward": 3}'
AS_PEOPLE_WRITE = {
    "a repeated block": f'{{"reward": {{"variables": {{{A_PAYS}}}}}, "reward": {{"variables": {{{B_PAYS}}}}}}}',
    "a repeated number": '{"reward": {"variables": {"a": {"reward": 1, "reward": 7}}}}',
    "text after the end": f'\n {{"reward": {{"variables": {{{A_PAYS}}}}}}}}} // mine',
    "nulls": '{"reward": {"variables": {"a": {"reward": 1, "op": null}}}, "done": {"variables": null}}',
    "reward and rewards": f'{{"reward": {{"variables": {{{A_PAYS}}}, "time": {{"reward": 2}}}}, '
    f'"rewards": [{{"variables": {{"a": {{"reward": 9}}, {B_PAYS}}}}}]}}',
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", AS_PEOPLE_WRITE)
def test_json_is_parsed_as_in_stable_retro(oracle, tmp_path, kind):
    variables = [f'"{name}": {{"address": {at}, "type": "|u1"}}' for name, at in (("a", 1), ("b", 2), ("a", 3))]
    (tmp_path / "data.json").write_text(f'{{"info": {{{", ".join(variables)}}}}}')
    (tmp_path / "scenario.json").write_text(AS_PEOPLE_WRITE[kind])
    oracle.load(tmp_path)
    assert any(compare(oracle, convert(tmp_path), bytes(2048), 40)[0])


def test_of_two_groups_with_the_same_buttons_the_first_is_kept(oracle, tmp_path):
    groups = [[[], ["A"], ["B"]], [[], ["A", "B"]]]
    oracle.load(write_integration(tmp_path, {"a": {"address": 1, "type": "|u1"}}, {"actions": groups}))
    assert [sorted(group) for group in oracle.data.valid_actions()] == [[0, 1 << B, 1 << A]]
    assert convert(tmp_path).file.actions["retro"] == ["none", "A", "B"]


def test_a_game_file_is_not_replaced_without_force(tmp_path):
    write_integration(tmp_path, {"a": {"address": 1, "type": "|u1"}}, game_toml="# mine")
    with pytest.raises(RamcadeError, match="already exists"):
        convert_integration(tmp_path, tmp_path / "game.toml")
    assert (tmp_path / "game.toml").read_text() == "# mine"


def test_a_misspelt_op_is_ignored_as_in_stable_retro_but_not_silently(tmp_path):
    scenario = {"note": "mine", "done": {"variables": {"lives": {"op": "equals"}}}}
    with pytest.warns(RamcadeWarning, match="Did you mean 'equal'"):
        game = convert(write_integration(tmp_path, {"lives": {"address": 1, "type": "|u1"}}, scenario))
    assert game.file.episode.failure == "lives > 0"


def test_a_scenarios_own_buttons_become_the_default_actions():
    actions = with_defaults(TaskConfig(game="retro:PunchOut-Nes-v0")).actions
    assert len(actions) == 36
    assert {"none", "start", "up+left+B"} <= set(actions)


@pytest.mark.parametrize("name", ["retro:DonkeyKong-Nes-v0", "retro:DonkeyKong-Nes", "Retro:donkeykong"])
def test_a_game_is_found_however_it_is_spelt(name):
    game = load_game(name)
    assert (game.name, list(game.file.starts)) == ("retro:DonkeyKong-Nes-v0", ["1Player.GameA"])


def test_the_default_state_is_the_first_start():
    game = load_game("retro:SuperMarioBros-Nes-v0")
    assert next(iter(game.file.starts)) == "Level1-1"
    assert "Level1-1-99lives" in game.file.starts


def test_a_stored_game_finds_its_states_where_stable_retro_now_is(tmp_path):
    game = load_game("retro:KungFu-Nes-v0")
    assert Game.parse(game.text, game.name, tmp_path / "gone").folder == game.folder


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("retro:DonkyKong-Nes-v0", "Did you mean 'DonkeyKong-Nes-v0'"),
        ("retro:mario", "Choose from: .*SuperMarioBros-Nes-v0"),
        ("retro:SuperMario64-N64-v0", "for the N64"),
        ("retro:", "games --retro"),
        ("retro:KungFu-Nes-v0", "No ROM was found for KungFu .SHA-1 24a25f"),
    ],
)
def test_a_game_that_cannot_run_says_why(name, complaint):
    with pytest.raises(RamcadeError, match=complaint):
        ramcade.make(name)


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_retro", None)
    with pytest.raises(RamcadeError, match=r"pip install '\.\[retro\]'"):
        ramcade.make("retro:DonkeyKong-Nes-v0")
