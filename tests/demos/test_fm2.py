import base64
import hashlib
import warnings

import numpy as np
import pytest

import ramcade
from benchmarks.libretro import Libretro, find_core
from ramcade import RamcadeError
from ramcade.demos.fm2 import write_fm2
from ramcade.demos.recordings import read_recording
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.games.game import LIBRARY
from ramcade.tasks.fm2 import LEAD_FRAMES
from ramcade.tasks.resolve import resolve_recording
from tests.search.trial import record, write_game

ROM = LIBRARY / "cavern.nes"
MD5 = hashlib.md5(ROM.read_bytes()[16:]).digest()
HEADER = f"version 3\nromChecksum base64:{base64.b64encode(MD5).decode()}\nport0 1\nport1 1\nport2 0\n"
LOG = (
    "|0|........|........||\n" * LEAD_FRAMES
    + "|0|R......A|........||\n|0|....T...|.L....B.||\n|0|..DU.S..|........||\n"
)
PADS = [[0x81, 0], [0x08, 0x42], [0x34, 0]]


def replayed_ram(recording):
    """Return the console's RAM after each frame of a recording."""
    with make_env(resolve_recording(recording).without_observations()) as envs:
        return [envs.backend.console.ram[0].copy() for _ in replay(recording, envs, frame_by_frame=True)][1:]


@pytest.fixture
def game(tmp_path):
    return write_game(tmp_path)


@pytest.fixture
def read(game, tmp_path):
    def read(text):
        (path := tmp_path / "movie.fm2").write_bytes(text.encode("latin-1"))
        return read_recording(path, game)

    return read


def test_a_recording_comes_back_from_its_movie(game, tmp_path):
    recording = record(game, idle=30, sticky=0.25)
    again = read_recording(write_fm2(recording, tmp_path / "a.fm2"), game)
    assert (again.inputs, again.task.start, again.made_by) == (recording.inputs, ["trial"], "script")
    assert again.emulation.checksums[-1] == recording.emulation.checksums[-1]


def test_the_header_has_what_fceux_requires(game, tmp_path):
    lines = write_fm2(record(game), tmp_path / "a.fm2").read_text("ascii").splitlines()
    header = dict(line.split(" ", 1) for line in lines if not line.startswith("|"))
    assert lines[0] == "version 3"
    assert header.keys() >= {"emuVersion", "romFilename", "guid", "port0", "port1", "port2"}
    assert header["romChecksum"] == "base64:" + base64.b64encode(MD5).decode()
    assert lines[-1] == "|0|R.......|........||"


def test_a_movie_from_a_recorded_start_holds_all_that_led_to_it(game, tmp_path):
    first = record(game)
    second = record(game, f"{first.save(tmp_path / 'first.rec')}@20")
    whole = read_recording(write_fm2(second, tmp_path / "a.fm2"), game)
    assert np.array_equal(whole.pads, np.concatenate([first.pads[:20], second.pads]))


def test_a_movie_plays_the_same_on_fceumm(mario, tmp_path):
    core = find_core("fceumm") or pytest.skip("needs stable-retro")
    recording = record("mario", "power-on", steps=20)
    ours = replayed_ram(recording)[-1]
    theirs = Libretro(core, mario)
    theirs.ram[:] = 0xFF  # as FCEUmm leaves it at power-on
    for line in write_fm2(recording, tmp_path / "a.fm2").read_text().splitlines():
        if line.startswith("|"):
            theirs.step(sum(0x80 >> i for i, mark in enumerate(line[3:11]) if mark != "."))
    assert np.array_equal(theirs.ram[0x200:], ours[0x200:])
    theirs.close()


def test_a_start_that_writes_to_ram_is_refused_even_through_a_recorded_start(mario, tmp_path):
    first = record("mario", "2-1", steps=1)
    for recording in (first, record("mario", str(first.save(tmp_path / "first.rec")), steps=1)):
        with pytest.raises(RamcadeError, match=r"writes to RAM.*power-on"):
            write_fm2(recording, tmp_path / "a.fm2")
    assert not (tmp_path / "a.fm2").exists()


def test_a_start_from_a_save_state_is_refused(game, tmp_path):
    (tmp_path / "a.state").write_bytes(ramcade.make_vec(game).backend.console.save())
    recording = record(write_game(tmp_path, '[starts.saved]\nstate = "a.state"'), "saved")
    with pytest.raises(RamcadeError, match="loads a save state"):
        write_fm2(recording, tmp_path / "a.fm2")


BINARY = "\0\0\0" * LEAD_FRAMES + "".join(f"\0{chr(first)}{chr(second)}" for first, second in PADS)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + LOG,
        (HEADER + LOG).replace("\n", "\r\n"),
        (HEADER + LOG).replace("\n", "\r"),
        (HEADER + LOG).replace("\n", " \n\n"),
        "\xef\xbb\xbf" + HEADER + LOG.rstrip(),
        HEADER + "comment author Ren\xe9 | friends\n" + LOG,
        HEADER + LOG.replace(".", " ").replace("R", "x"),
        HEADER + LOG.replace("|0|", "|2|", 1),
        HEADER + f"length {LEAD_FRAMES + 3}\n" + LOG + LOG,
        f"version 3\nromChecksum 0x{MD5.hex().upper()}\n" + LOG,
        HEADER + "binary 1\n|" + BINARY,
    ],
    ids=range(11),
)
def test_a_movie_reads_the_same_however_it_was_saved(read, text):
    recording = read(text)
    assert (recording.pads.tolist(), recording.task.start, recording.made_by) == (PADS, ["boot"], "person")
    with warnings.catch_warnings(action="error"):
        assert len(replayed_ram(recording)) == 3


def test_an_empty_second_port_presses_nothing(read):
    recording = read(HEADER.replace("port1 1", "port1 0") + "|0|R......A|||\n" * (LEAD_FRAMES + 1))
    assert recording.pads.tolist() == [[0x81, 0]]


def test_a_pal_movie_keeps_its_timing(read, tmp_path):
    recording = read(HEADER + "palFlag 1\n" + LOG)
    assert recording.emulation.timing == "pal"
    assert "palFlag 1" in write_fm2(recording, tmp_path / "again.fm2").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not an .fm2"),
        (HEADER, "no frames"),
        (HEADER + "|0|R....\n", "line 6: expected a frame"),
        (HEADER + LOG + "|1|........|........||\n", f"frame {LEAD_FRAMES + 3}.*resets"),
        (HEADER + "savestate base64:AAAA\n" + LOG, "save state"),
        (HEADER + "port1 2\n" + LOG, "Zapper"),
        (HEADER + "fourscore 1\n" + LOG, "Four Score"),
        ("version 3\nromChecksum 0x0123\n" + LOG, f"0123.*{MD5.hex()}"),
        ("version 3\nromChecksum what\n" + LOG, "romChecksum"),
    ],
    ids=range(9),
)
def test_a_movie_that_cannot_be_a_recording_is_refused_with_the_cause(read, text, message):
    with pytest.raises(RamcadeError, match=message):
        read(text)
