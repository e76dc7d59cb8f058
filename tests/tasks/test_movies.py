"""Movies serve wherever recordings do, at their own timing and with their own power-on RAM."""

import re
from pathlib import Path

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.demos.fm2 import write_fm2
from ramcade.demos.recordings import read_recording, read_recordings
from ramcade.demos.trajectories import replay_demonstrations
from ramcade.envs.playback import render_frames
from ramcade.tasks.resolve import resolve
from tests.envs.playing import replayed
from tests.search.trial import record
from tests.tasks.test_rom_identity import MINE, STORED, put, write_game

pytestmark = pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")


@pytest.fixture
def movie(cli):
    """Writes a movie of Cavern's trial, with these lines in place of those on timing and RAM."""
    text = write_fm2(record("cavern", "trial"), "plain.fm2").read_text()

    def write(lines="", name="movie.fm2"):
        plain = re.sub(r"(RAMInit\w+|palFlag) .*\n", "", text)
        return put(name, plain.replace("\n", f"\n{lines}\n", 1).encode())

    return write


def power_on_bytes(recording):
    task = recording.task.replace(start=["boot"])
    emulation = recording.emulation.replace(checksums=[])
    return replayed(recording.replace(task=task, emulation=emulation, inputs=[])).ram[0].tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "pattern"),
    [
        ("", "00000000ffffffff"),
        ("RAMInitOption 0", "00000000ffffffff"),
        ("RAMInitOption 1", "ff"),
        ("RAMInitOption 2", "00"),
    ],
)
def test_a_movie_powers_on_with_the_ram_that_it_asks_for_and_keeps_it(movie, lines, pattern):
    recording = ramcade.Recording.load(read_recording(movie(lines), "cavern").save("a.rec"))
    expected = bytes.fromhex(pattern * (4096 // len(pattern)))
    assert power_on_bytes(recording) == expected
    assert power_on_bytes(read_recording(write_fm2(recording, "again.fm2"), "cavern")) == expected


def test_random_ram_follows_the_movies_seed_into_a_movie_of_one_of_its_frames(movie):
    other = read_recording(movie("RAMInitOption 3\nRAMInitSeed 8"), "cavern")
    path = movie("RAMInitOption 3\nRAMInitSeed -7")
    assert power_on_bytes(read_recording(path, "cavern")) != power_on_bytes(other)
    assert "RAMInitOption 3\nRAMInitSeed -7\n" in write_fm2(record("cavern", f"{path}@9"), "again.fm2").read_text()


@pytest.mark.parametrize("lines", ["RAMInitOption 4", "RAMInitOption zero", "RAMInitSeed 1.5"])
def test_power_on_ram_that_fceux_lacks_is_refused(movie, lines):
    with pytest.raises(RamcadeError, match=r"movie\.fm2.*RAMInit"):
        read_recording(movie(lines), "cavern")


@pytest.mark.slow
@pytest.mark.parametrize("converted", [False, True])
def test_a_pal_movie_is_a_start_and_a_demonstration(cli, movie, converted):
    path = movie("palFlag 1")
    ram = replayed(read_recording(path, "cavern")).ram
    if converted:
        assert cli("convert", path, "movie.rec", "--game", "cavern").status == 0
        path = Path("movie.rec")
    with ramcade.make("cavern", start=f"{path}@30") as env:
        assert np.array_equal(env.reset(seed=0)[0], ram[30])
    with pytest.raises(RamcadeError, match="recorded at pal timing, and this plays at ntsc"):
        ramcade.make("cavern", start=f"{path}@30", timing="ntsc")
    run = ramcade.train("cavern", "bc", demos=path, obs="ram", steps=1, validation_episodes=0, quiet=True)
    assert ramcade.evaluate(run, 1, max_frames=30).best.emulation.timing == "pal"


def test_demonstrations_may_differ_in_power_on_ram_but_not_in_timing(movie):
    movie("RAMInitOption 1", "demos/a.fm2")
    plain = record("cavern", "trial")
    write_fm2(plain, plain.save("demos/b.rec").with_suffix(".fm2"))
    assert len(replay_demonstrations(read_recordings("demos"), resolve(plain.task)).routes) == 2
    with pytest.raises(RamcadeError, match="made at pal timing"):
        replay_demonstrations([read_recording(movie("palFlag 1"))], resolve(plain.task))


def test_watch_info_and_convert_find_a_movies_game_by_its_checksum(cli, movie):
    path = movie()
    assert cli("watch", path, "--out", "a.gif").status == 0
    assert cli("info", path, "--json").json.items() >= {"game": "cavern", "start": ["trial"]}.items()
    assert cli("convert", path, "a.rec", "--timing", "pal").status == 0
    assert cli("info", "a.rec", "--json").json["timing"] == "pal"
    assert "made at pal timing" in cli("convert", "a.rec", "b.fm2", "--timing", "ntsc").err


def test_a_movie_of_a_rom_with_no_game_plays_once_the_rom_is_registered(cli):
    write_fm2(record(write_game(MINE), rom=put("mine.nes", MINE)), "a.fm2")
    assert cli("info", "a.fm2", "--json").json["rom_found"] is False
    assert "roms add" in cli("watch", "a.fm2", "--out", "a.gif").err
    cli("roms", "add", "mine.nes")
    assert cli("watch", "a.fm2", "--out", "a.gif", "--speed", 8).status == 0


@pytest.mark.parametrize("name", ["cavern.rec", "recordings/blocks.rec", "recordings/cartpole.rec"])
def test_the_caller_hears_of_drift_on_every_kind_of_env(name):
    recording, drifts = ramcade.Recording.load(STORED / name), []
    list(render_frames(recording, every=10_000, on_drift=drifts.append)[0])
    assert not drifts
    if recording.emulation:
        changed = recording.replace(inputs=[(0, recording.length)])
    else:  # The return is the same, and only the ending differs.
        changed = recording.replace(outcome=recording.outcome.replace(ending="success"))
        if "cartpole" in name:
            changed = changed.replace(inputs=[*changed.inputs, (0, 1)])
    with pytest.warns(ramcade.RamcadeWarning):
        list(render_frames(changed, every=10_000, on_drift=drifts.append)[0])
    assert len(drifts) == 1


def test_check_replaces_its_own_screenshots_and_no_other_picture(cli):
    picture = put("shots/01-trial.png", b"\x89PNG a drawing")
    arguments = ("check", write_game(MINE), "--rom", put("mine.nes", MINE), "--out", "shots")
    assert "--force" in cli(*arguments).err
    assert picture.read_bytes() == b"\x89PNG a drawing"
    assert cli(*arguments, "--force", "--timing", "pal").status == cli(*arguments).status == 0


def test_escape_codes_in_files_do_not_reach_the_terminal(cli):
    game = write_game(MINE, extra='title = "a\\u001b]0;b\\u0007\\u009b2J"')
    results = [
        cli("info", game),
        cli("check", game),
        cli("info", put("a.fm2", b"version 3\nromFilename \x1b[2J\n|0|........|........||\n")),
    ]
    results.append(cli("roms", "add", put("\x1b[2J.nes", MINE)))
    assert "]0;b" in results[0].out
    assert not any(re.search("[\x1b\x07\x9b]", result.out + result.err) for result in results)
