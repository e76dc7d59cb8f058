"""The consoles that run on libretro cores."""

import gzip
import json
import sys
from contextlib import closing

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.consoles.specs import CONSOLES
from ramcade.envs.console.random_play import MAX_ACTIVE, choose_active
from ramcade.games import roms
from ramcade.games.game import names_a_rom
from ramcade.games.retro import integration
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import configure, resolve
from tests.consoles.libretro_roms import COUNTER_ADDRESSES, PAD_ADDRESSES, SNES, write_game, write_rom
from tests.consoles.nes.cartridges import zipped

pytest.importorskip("stable_retro")

SYSTEMS = ["genesis", "sms", "snes", "gba"]
NOTHING = np.zeros(0, np.int64)
# Each button's bit as the console's own hardware gives it.
HARDWARE_BITS = {
    "sms": dict(zip(["up", "down", "left", "right", "B", "A"], range(6), strict=True)),
    "snes": dict(
        zip(["R", "L", "X", "A", "right", "left", "down", "up", "start", "select", "Y", "B"], range(4, 16), strict=True)
    ),
    "gba": dict(zip(["A", "B", "select", "start", "right", "left", "up", "down", "R", "L"], range(10), strict=True)),
}


def open_console(name, folder, count=1, threads=1):
    return closing(CONSOLES[name].open(write_rom(name, folder), count, threads, None))


def random_pads(count, frames):
    return np.random.default_rng(0).integers(0x1000, size=(count, frames, 2)).astype(np.uint16)


@pytest.mark.parametrize("name", HARDWARE_BITS)
def test_each_button_reaches_the_game_as_itself(tmp_path, name):
    pad = PAD_ADDRESSES[name] + np.arange(2)
    with open_console(name, tmp_path) as console:

        def read(buttons):
            return int(console.run(np.array([[[buttons, 0]] * 3], np.uint16), pad)[0, -1].view("<u2")[0])

        released = read(0)
        seen = {button: read(1 << CONSOLES[name].buttons[button]) ^ released for button in HARDWARE_BITS[name]}
    assert seen == {button: 1 << bit for button, bit in HARDWARE_BITS[name].items()}


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_snapshot_and_a_save_state_go_on_alike_in_another_process(tmp_path, name):
    pads = random_pads(3, 100)
    with open_console(name, tmp_path, count=3, threads=2) as console:
        console.run(pads, NOTHING)
        console.restore(console.snapshot([0]), np.array([1]))
        console.load(console.save(0), 2)
        before = console.memory_of(0)
        assert console.screen(2).shape == (*CONSOLES[name].screen_size[::-1], 3)
        console.run(pads[:1].repeat(3, axis=0), NOTHING)
        assert (console.memory_of(0) != before).any()
        assert console.memory_of(0).tobytes() == console.memory_of(1).tobytes() == console.memory_of(2).tobytes()


@pytest.mark.parametrize(("name", "address"), [("genesis", 0xFFC001), ("gba", 0x2030001)])
def test_a_write_is_read_at_its_cpu_address(tmp_path, name, address):
    with open_console(name, tmp_path, count=2) as console:
        console.run(random_pads(2, 30), NOTHING)
        console.write(1, address, 0x12)
        assert console.run(random_pads(2, 1), address + np.arange(-1, 1))[:, 0].tolist() == [[0, 0], [0, 0x12]]
        assert console.read(np.array([address])).tolist() == [[0], [0x12]]
        with pytest.raises(RamcadeError, match="0x10 is not RAM"):
            console.read(np.array([0x10]))


def test_a_core_that_dies_costs_its_episodes_and_a_warning(tmp_path):
    with closing(ramcade.make_vec(write_game("snes", tmp_path), 4, threads=2)) as envs:
        envs.reset(seed=0)
        envs.backend.console._workers[1]._process.kill()
        with pytest.warns(RamcadeWarning, match="SNES core ended with status -9.*2 machines"):
            assert envs.step([0] * 4)[2].tolist() == [False, False, True, True]
        for _ in range(3):
            _, rewards, terminated, _, _ = envs.step([0] * 4)
        assert rewards.all() and not terminated.any()


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_bad_state_is_refused_and_the_machine_is_kept(tmp_path, name):
    with open_console(name, tmp_path) as console:
        console.run(random_pads(1, 5), NOTHING)
        memory, state = console.memory_of(0), console.core_state()
        for bad in (b"", b"junk", state[:5000], gzip.compress(state)[:-30], console.save()[:-9]):
            with pytest.raises(RamcadeError, match=r"damaged|is not a"):
                console.load(bad)
        assert console.memory_of(0).tobytes() == memory.tobytes()
        console.load(gzip.compress(state))


def test_a_timing_that_the_rom_lacks_is_refused(tmp_path):
    with pytest.raises(RamcadeError, match="which is ntsc"):
        ramcade.make(write_game("snes", tmp_path), timing="pal")


def test_a_rom_of_another_console_than_the_game_files_says_so(tmp_path):
    (tmp_path / "game.toml").write_text(f'rom = "{write_rom("snes", tmp_path).name}"')
    with pytest.raises(RamcadeError, match=r"ROM for 'snes'.*console = 'nes'"):
        ramcade.make(tmp_path / "game.toml")
    with pytest.raises(RamcadeError, match="retro:Airstriker-Genesis-v0"):
        ramcade.make("Airstriker-Genesis-v0")


def test_without_the_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_retro", None)
    with pytest.raises(RamcadeError, match=r"SNES game needs.*\[retro\]"):
        ramcade.make(write_game("snes", tmp_path))


def test_roms_are_known_under_their_usual_names_and_markdown_is_not_one(tmp_path):
    genesis = write_rom("genesis", tmp_path).read_bytes()
    (tmp_path / "a.bin").write_bytes(genesis)
    (tmp_path / "b.zip").write_bytes(zipped({"notes.md": "# Notes", "Game.GEN": genesis}))
    (tmp_path / "c.smc").write_bytes(bytes(512) + SNES)
    (tmp_path / "d.sfc").write_bytes(SNES)
    (tmp_path / "notes.md").write_text("# Notes")
    added = roms.add_roms([tmp_path])
    assert [rom["console"] for rom in added] == ["genesis"] * 3 + ["snes"] * 2
    assert len({rom["sha1"] for rom in added}) == 2
    assert names_a_rom(tmp_path / "airstriker.md") and not names_a_rom(tmp_path / "notes.md")


def test_computed_addresses_above_64_kib_read_ram_or_0(tmp_path):
    path = write_game("gba", tmp_path)
    far = 'far = "u8(0x2000000 + 0x1000000 * (pad & 1) + 0x4000 * (pad & 2))"\nnear = "u8(0x3000000 + (pad & 2) // 2)"'
    path.write_text(path.read_text().replace("[episode]", f"{far}\n[episode]"))
    with closing(ramcade.make(path, actions="none,B")) as env:
        env.reset(seed=0)
        released, pressed = (env.step(action)[4] for action in (0, 1))
    assert (released["far"], released["near"], pressed["far"], pressed["near"]) == (0, 3, 0xFD, 0xFD)


def test_active_leaves_out_buffers_and_keeps_variables(tmp_path):
    task = resolve(configure(write_game("snes", tmp_path)))
    scattered, buffer = list(range(0x7E8000, 0x7F0000, 64)), list(range(0x7E0000, 0x7E4000))
    active = choose_active(task, buffer + scattered)
    assert len(active) == MAX_ACTIVE
    assert {*scattered, COUNTER_ADDRESSES["snes"]} <= set(active)
    assert choose_active(task, scattered) == scattered


@pytest.mark.parametrize(("name", "version", "last"), [("sms", 1, 1), ("snes", 2, 0x801)])
def test_only_a_pad_of_more_than_eight_buttons_takes_the_second_format(tmp_path, name, version, last):
    action = "A+R" if name == "snes" else "A"
    played = ramcade.evaluate(
        lambda observation: 0, 1, game=write_game(name, tmp_path), actions=action, idle=0, sticky=0
    )
    recording = Recording.load(played.best.save(tmp_path / "play.rec"))
    assert (recording.format, recording.pads[-1].tolist()) == (version, [last, 0])


@pytest.mark.slow
def test_a_report_shows_an_integrations_published_returns(cli, tmp_path):
    pytest.importorskip("ale_py")
    settings = {"steps": 64, "envs": 2, "max_frames": 40, "validation_episodes": 0, "obs": "ram"}
    ramcade.train("retro:Alien-Atari2600", out="run", quiet=True, **settings)
    assert cli("report", "run", "--episodes", 1, "--out", "page.html").status == 0
    metadata = json.loads((integration.find("retro:Alien-Atari2600") / "metadata.json").read_text())
    (published,) = metadata["states"]["Start"]["runs"]
    page = (tmp_path / "page.html").read_text()
    assert "Published PPO mean" in page and f"{int(published['rewards']['mean']):,}"[:-1] in page


@pytest.mark.slow
def test_the_second_player_has_the_high_bits(tmp_path):
    pytest.importorskip("pettingzoo")
    env = ramcade.make_parallel(write_game("snes", tmp_path), actions="none,R", second_reward="same")
    with closing(env):
        env.reset(seed=0)
        assert env.step({"player_1": 0, "player_2": 1})[4]["player_1"]["pad"] == 0
        assert env.step({"player_1": 1, "player_2": 0})[4]["player_1"]["pad"] == 0x10


@pytest.mark.slow
@pytest.mark.filterwarnings("error::ramcade.envs.playback.ReplayDrift")
@pytest.mark.parametrize("name", ["snes", "gba"])
def test_a_resumed_run_equals_an_unbroken_one_and_its_episodes_replay(cli, tmp_path, name):
    game = write_game(name, tmp_path)
    for out, steps in (("whole", 200), ("halves", 100)):
        options = {"envs": 2, "horizon": 25, "validation_episodes": 0, "obs": "named", "idle": 3}
        ramcade.train(game, steps=steps, out=out, quiet=True, **options)
    assert cli("resume", "halves", "--steps", 200).status == 0
    whole, halves = (ramcade.load(out).weights for out in ("whole", "halves"))
    assert all((whole[key] == halves[key]).all() for key in whole)
    ramcade.evaluate("whole", 1).best.save("play.rec")
    watched = cli("watch", "play.rec", "--out", "clip.mp4", "--json")
    assert 2.4 <= watched.json["seconds"] <= 2.7 and "Warning" not in watched.err
