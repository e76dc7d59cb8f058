import gzip
import shutil
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning, Recording
from tests.envs.playing import replayed
from tests.search.trial import GAME, record, write_game

FROM_STATE = '[starts.saved]\nstate = "middle.state"\n'


def rams(recording):
    """RAM after each number of frames, from 0. The replay must not drift."""
    with warnings.catch_warnings(action="error"):
        return replayed(recording).ram


def first_ram(game, start, **options):
    with closing(ramcade.make(game, start=start, **options)) as env:
        return env.reset(seed=0)[0]


@pytest.fixture
def game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_game(tmp_path)


@pytest.fixture
def play(game):
    (recording := record(game, idle=30)).save("play.rec")
    return recording


@pytest.fixture
def state(game, play):
    (path := Path("middle.state")).write_bytes(replayed(play).save_state)
    write_game(game.parent, FROM_STATE)
    return path


@pytest.mark.parametrize(("suffix", "frame"), [("@0", 0), ("@1", 1), ("@41", 41), ("@-7", -8), ("", -1)])
def test_any_frame_of_a_recording_is_a_start(game, play, suffix, frame):
    assert np.array_equal(first_ram(game, "play.rec" + suffix), rams(play)[frame])


def test_a_game_file_names_a_recorded_start_from_its_own_folder_and_may_go_on_from_it(game, play, monkeypatch):
    starts = '[starts.a]\nrecording = "play.rec"\nframe = 20\n[starts.b]\nrecording = "play.rec"\nframe = 0\n'
    write_game(game.parent, starts + "script = [{ frames = 1 }]")
    monkeypatch.chdir(game.parent.parent)
    assert play.emulation.idle
    assert np.array_equal(first_ram(game, "a"), rams(play)[20])
    assert np.array_equal(first_ram(game, "b"), rams(play)[1])


def test_a_recorded_start_ends_as_its_recording_did_even_through_another_one(game, play):
    record(game, "play.rec@10").save("second.rec")
    task = record(game, "second.rec@10").task
    assert task.load_game().endings("second.rec@10").max_frames == 3000
    assert len(record(game, "trial,play.rec@10").task.start) == 1


def test_a_chain_of_recorded_starts_replays_when_its_files_are_gone(game, play):
    (second := record(game, "play.rec@30")).save("second.rec")
    record(game, "second.rec@25").save("third.rec")
    for name in ("play.rec", "second.rec", game):
        Path(name).unlink()
    assert np.array_equal(rams(Recording.load("third.rec"))[0], rams(second)[25])


def test_a_recorded_start_stays_put_when_the_game_file_changes_its_start(game, play):
    game.write_text(GAME.replace("script = [", "script = [{ frames = 33 }, "))
    assert np.array_equal(first_ram(game, "play.rec@30"), rams(play)[30])


def test_a_recorded_start_of_an_altered_recording_warns(game, play):
    play.replace(inputs=[(0x40, play.length)]).save("play.rec")
    with pytest.warns(RamcadeWarning, match="differs"):
        first_ram(game, "play.rec")


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("play.rec@9999", "has no frame 9,999"),
        ("play.rec@1:30", "frame's number"),
        ("play.rec@", "frame's number"),
        ("gone.rec@5", "Cannot read the recording gone.rec"),
    ],
)
def test_a_recorded_start_that_is_not_there_is_refused(game, play, start, message):
    with pytest.raises(RamcadeError, match=message):
        first_ram(game, start)


def test_a_recorded_start_of_another_game_is_refused(play, mario):
    with pytest.raises(RamcadeError, match=f"recorded on the ROM with SHA-1 {play.emulation.sha1}"):
        first_ram("mario", "play.rec@5")


@pytest.mark.parametrize(("keys", "message"), [("frame = 3", "Add one"), ('state = "a"\nrecording = "b"', "Remove")])
def test_a_start_has_one_origin(game, keys, message):
    with pytest.raises(RamcadeError, match=message):
        first_ram(write_game(game.parent, f"[starts.odd]\n{keys}"), "odd")


def test_boot_is_the_console_before_its_first_frame(game):
    assert not first_ram(game, "boot").any()


def test_a_recording_outlives_its_save_state_and_does_not_hold_it(game, play, state):
    record(game, "saved").replace(outcome=None).save("second.rec")
    record(game, "second.rec@0").save("third.rec")
    state.write_bytes(b"something else")
    for name in ("second.rec", "third.rec"):
        assert np.array_equal(rams(Recording.load(name))[0], rams(play)[-1])
    assert len(gzip.decompress(Path("second.rec").read_bytes())) < len(game.read_text()) + 1000


def test_on_another_computer_a_recording_needs_the_very_save_state(game, play, state, monkeypatch, tmp_path):
    recording = record(game, "saved")
    monkeypatch.setenv("RAMCADE_HOME", str(tmp_path / "elsewhere"))
    assert np.array_equal(rams(recording)[0], rams(play)[-1])
    state.write_bytes(b"something else")
    monkeypatch.setenv("RAMCADE_HOME", str(tmp_path / "elsewhere-again"))  # The replay stored a copy in the first.
    with pytest.raises(RamcadeError, match=r"middle\.state.*copy that state to .*elsewhere-again"):
        replayed(recording)


@pytest.mark.slow
def test_a_moved_run_plays_on_another_computer_without_its_starts_files(game, play, state, monkeypatch, tmp_path):
    (second := record(game, "saved")).save("second.rec")
    ramcade.train(game, agent="random", start="saved,second.rec@9", obs="ram", steps=1, out="run", patience=60)
    for name in ("play.rec", "second.rec", state, game):
        Path(name).unlink()
    expected = {"saved": rams(second)[0], "second.rec@9": rams(second)[9]}
    shutil.move("run", "moved")
    monkeypatch.setenv("RAMCADE_HOME", str(tmp_path / "elsewhere"))
    recordings = {r.task.start[0]: r for r in ramcade.evaluate("moved", episodes=8).recordings}
    shutil.rmtree("moved")
    for name, ram in expected.items():
        assert np.array_equal(rams(recordings[name])[0], ram)


@pytest.mark.parametrize("obs", ["ram", "pixels"])  # The first is compiled.
def test_starts_that_differ_only_in_their_time_limits_share_a_task_and_keep_them(tmp_path, obs):
    starts = "[starts.short]\nscript = [{ frames = 9 }]\nmax_frames = 12\n[starts.long]\nmax_frames = 36\n"
    with closing(ramcade.make(write_game(tmp_path, starts), start="short,long", obs=obs, frame_skip=6)) as env:
        for start, steps in (("short", 2), ("long", 6)):
            env.reset(options={"start": start})
            assert [env.step(0)[3] for _ in range(steps)] == [False] * (steps - 1) + [True]


def test_starts_with_other_conditions_are_refused_together(tmp_path):
    with pytest.raises(RamcadeError, match="end differently"):
        ramcade.make(write_game(tmp_path, "[starts.other]\nfailure = 1\n"), start="trial,other")
