""".bk2 movies, beside stable-retro's own recorder and player, and movies in a zip."""

import gc
import gzip
from contextlib import closing

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.demos.bk2 import write_bk2
from ramcade.demos.fm2 import write_fm2
from ramcade.demos.recordings import read_recording, read_recordings
from ramcade.envs.playback import record
from ramcade.games.game import LIBRARY, load_game
from ramcade.games.roms import add_roms
from ramcade.tasks.movies import parse_movie
from ramcade.tasks.resolve import configure, resolve
from tests.consoles.libretro_roms import write_game
from tests.consoles.nes.cartridges import zipped

AIRSTRIKER = "Airstriker-Genesis-v0"
NES_KEY = "LogKey:#Reset|Power|#" + "".join(
    f"P1 {name}|" for name in ["Up", "Down", "Left", "Right", "Start", "Select", "B", "A"]
)
CAVERN = f"Platform NES\nCore NesHawk\nSHA1 {load_game('cavern').file.sha1[0].upper()}\n"


@pytest.fixture
def retro():
    module = pytest.importorskip("stable_retro")
    gc.collect()  # It allows one emulator in a process.
    return module


def bizhawk(folder, rows, header=CAVERN, key=NES_KEY):
    path = folder / "movie.bk2"
    path.write_bytes(zipped({"Header.txt": header, "Input Log.txt": "\r\n".join(["[Input]", key, *rows, "[/Input]"])}))
    return path


def make_theirs(retro, **options):
    return closing(retro.make(AIRSTRIKER, render_mode=None, use_restricted_actions=retro.Actions.ALL, **options))


def play_theirs(retro, movie_path):
    """Return the return of a movie in stable-retro's player."""
    movie = retro.Movie(str(movie_path))
    movie.step()
    with make_theirs(retro, state=None) as env:
        env.initial_state = movie.get_state()
        env.reset()
        total = 0
        while movie.step():
            total += env.step([movie.get_key(button, 0) for button in range(env.num_buttons)])[1]
    return total


@pytest.mark.slow
def test_a_whole_game_of_airstriker_is_stable_retros_on_every_frame_and_so_is_its_movie(retro, tmp_path):
    actions = ["none", "B", "left", "right+B", "up+A", "down+C", "X+Y+Z"]
    total, frames, done = 0, 0, False
    ours = ramcade.make(f"retro:{AIRSTRIKER}", actions=actions, frame_skip=1)
    with closing(ours), make_theirs(retro, record=str(tmp_path)) as theirs:
        ours.reset(seed=0)
        theirs.reset()
        for action in np.random.default_rng(0).integers(len(actions), size=5000).repeat(3).tolist():
            held = np.isin(theirs.buttons, actions[action].upper().split("+"))
            _, expected, done, _, variables = theirs.step(held)
            _, reward, terminated, _, info = ours.step(action)
            assert (reward, terminated) == (expected, done)
            assert variables.items() <= info.items()
            total, frames = total + reward, frames + 1
            if done:
                break
        theirs.stop_record()
    del theirs
    assert done and total > 0

    recording = read_recording(next(tmp_path.glob("*.bk2")))
    assert (recording.task.game, recording.task.start) == (f"retro:{AIRSTRIKER}", ["Level1"])
    assert (recording.outcome.total_reward, recording.outcome.ending, recording.length) == (total, "failure", frames)
    assert play_theirs(retro, write_bk2(recording, tmp_path / "ours.bk2")) == total


def test_a_movie_names_its_integration_in_full_and_its_rom_by_hash(retro, tmp_path):
    path = write_bk2(record(resolve(configure("retro:airstriker")), np.ones(5, int), "agent"), tmp_path / "a.bk2")
    assert retro.Movie(str(path)).get_game() == AIRSTRIKER
    assert read_recording(path).task.start == ["Level1"]
    path = write_bk2(record(resolve(configure(write_game("sms", tmp_path))), np.ones(5, int), "agent"), path)
    add_roms([tmp_path / "test.sms"])
    assert read_recording(path).length == 5


@pytest.mark.filterwarnings("error::ramcade.envs.playback.ReplayDrift")
@pytest.mark.parametrize("console", ["snes", "sms", "gba"])
def test_a_movie_keeps_every_button_and_brings_its_own_state(retro, tmp_path, console):
    game = write_game(console, tmp_path)
    spec = load_game(str(game)).spec
    inputs = np.array(
        [1 << bit << spec.pad_bits * player for player in range(spec.players) for bit in spec.buttons.values()]
    )
    path = write_bk2(record(resolve(configure(game)), inputs, "script"), tmp_path / "movie.bk2")
    again = read_recording(path, game)
    assert (again.actions.tolist(), again.made_by, again.task.start) == (inputs.tolist(), "script", ["movie.state"])
    if console == "snes":
        theirs, names = retro.Movie(str(path)), retro.get_system_info("Snes")["buttons"]
        for button in spec.buttons:
            theirs.step()
            assert [name for index, name in enumerate(names) if theirs.get_key(index, 0)] == [button.upper()]


@pytest.mark.parametrize("game", ["cavern", "meadow"])
def test_a_game_from_power_on_is_written_for_bizhawk_and_read_again(tmp_path, game):
    inputs = np.random.default_rng(0).integers(256 if game == "meadow" else 65536, size=50)
    recording = record(resolve(configure(game)), inputs, "agent")
    again = read_recording(write_bk2(recording, tmp_path / "movie.bk2"))
    assert (again.task.game, again.task.start, again.inputs) == (game, recording.task.start, recording.inputs)
    assert again.emulation.checksums == recording.emulation.checksums


def test_bizhawks_columns_are_found_by_their_names(tmp_path):
    movie = parse_movie(bizhawk(tmp_path, ["|.P|........|", "|..|U......A|", "|..|...R.sB.|"]))
    assert (movie.pads[:, 0].tolist(), movie.power_on_ram) == ([0, 0x11, 0x86], "fceux")
    key = "LogKey:#Tilt X|Tilt Y|Tilt Z|Light Sensor|Up|Down|Left|Right|Start|Select|B|A|L|R|Power|"
    movie = parse_movie(bizhawk(tmp_path, ["|    0,   -5,    0,  100,U......A.r.|"], "Platform GBA", key))
    assert movie.pads.tolist() == [[0x811, 0]]
    key = "LogKey:#Reset|Pause|#P1 Up|P1 B1|P1 B2|#P2 Up|P2 B1|P2 B2|"
    assert parse_movie(bizhawk(tmp_path, ["|.p|.1.|U.2|"], "Platform SMS", key)).pads.tolist() == [[0x0A, 0x11]]


@pytest.mark.parametrize(
    ("rows", "header", "complaint"),
    [
        ([], CAVERN, "holds no frames"),
        (["|r.|........|", "|r.|........|"], CAVERN, "frame 1.*presses 'Reset'"),
        (["|..|.....|"], CAVERN, "line 3.*expected 10 buttons"),
        (["|..|........|"], "Platform N64", "platform 'N64'"),
        (["|..|........|"], CAVERN + "StartsFromSavestate True", "begins at power-on"),
        (["|..|........|"], f"Platform NES\nSHA1 {'AB' * 20}", "not a known ROM"),
        (["|..|........|"], "Platform NES", "no checksum"),
    ],
)
def test_a_movie_that_cannot_be_played_says_why(tmp_path, rows, header, complaint):
    with pytest.raises(RamcadeError, match=complaint):
        read_recording(bizhawk(tmp_path, rows, header))


def test_another_rom_is_tried_only_if_it_is_named(tmp_path):
    path = bizhawk(tmp_path, ["|..|........|"], f"Platform NES\nSHA1 {'AB' * 20}")
    with pytest.raises(RamcadeError, match="Pass the movie's ROM"):
        read_recording(path, "cavern")
    with pytest.raises(RamcadeError, match="another console"):
        read_recording(path, "meadow")
    with pytest.warns(RamcadeWarning, match="may play differently"):
        assert read_recording(path, "cavern", LIBRARY / "cavern.nes").length == 1


@pytest.mark.parametrize("data", [b"", b"PK\x03\x04 cut short", gzip.compress(b"text"), zipped({"Header.txt": ""})])
def test_a_file_that_is_no_movie_is_refused(tmp_path, data):
    (tmp_path / "movie.bk2").write_bytes(data)
    with pytest.raises(RamcadeError, match=r"Cannot unpack|holds no Input Log"):
        read_recording(tmp_path / "movie.bk2")


@pytest.mark.parametrize(("write", "suffix"), [(write_fm2, ".fm2"), (write_bk2, ".bk2")])
def test_a_movie_in_a_zip_is_read_wherever_a_movie_is(cli, tmp_path, write, suffix):
    recording = record(resolve(configure("cavern")), np.full(40, 0x80), "person")
    data = write(recording, tmp_path / f"movie{suffix}").read_bytes()
    (tmp_path / "tas").mkdir()
    path = tmp_path / "tas" / f"author-cavern{suffix}.zip"
    path.write_bytes(zipped({f"run/author{suffix.upper()}": data, f"__MACOSX/._author{suffix}": b"", "notes.txt": b""}))
    assert read_recordings(tmp_path / "tas")[0].inputs == recording.inputs
    assert cli("info", path, "--json").json["kind"] == "movie"
    assert cli("convert", path, "out.rec").status == 0
    assert ramcade.make("cavern", start=f"{path}@30").reset()[1]["x"] > ramcade.make("cavern").reset()[1]["x"]
    path.write_bytes(zipped({f"a{suffix}": data, f"b{suffix}": data}))
    assert "holds 2 movies" in cli("info", path).err
