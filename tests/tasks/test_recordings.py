import contextlib
import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ramcade import RamcadeError, RamcadeWarning, Recording
from tests.envs.playing import recording_env, replayed


@pytest.fixture(scope="module")
def played():
    """A recording with one-frame taps of every button, and the RAM that it ended with."""
    buttons = ["A", "B", "select", "start", "up", "down", "left", "right"]
    with recording_env("cavern", actions=buttons, frame_skip=1, idle=30, sticky=0.25) as envs:
        envs.reset(seed=3)
        for action in np.random.default_rng(0).integers(8, size=200):
            (ram,), *_ = envs.step([action])
        return envs.recording(), ram


def test_a_stored_recording_replays_to_the_same_ram(played, tmp_path):
    recording, ram = played
    loaded = Recording.load(recording.save(tmp_path / "é x.rec"))
    assert (loaded, loaded.made_by) == (recording, "script")
    assert np.bitwise_or.reduce(loaded.pads[:, 0]) == 0xFF
    drifts = []
    assert np.array_equal(replayed(loaded, on_drift=drifts.append).ram[-1], ram)
    assert not drifts
    assert (tmp_path / "é x.rec").stat().st_size < 4000


def test_a_replay_that_drifts_says_so_and_goes_on(played):
    recording, _ = played
    emulation = recording.emulation.replace(core="nes-0")
    with pytest.warns(RamcadeWarning, match="differs from the recording by frame .* nes-0"):
        ram = replayed(recording.replace(inputs=[(0x40, recording.length)], emulation=emulation)).ram
    assert len(ram) == recording.length + 1


def test_another_rom_is_refused(played):
    recording, _ = played
    with pytest.raises(RamcadeError, match=r"SHA-1 0000.*roms add"):
        replayed(recording.replace(emulation=recording.emulation.replace(sha1="0" * 40)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a recording"),
        (b"text", "not a recording"),
        (gzip.compress(b'{"format": 99}'), "format 99.*Upgrade"),
        (gzip.compress(b"[]"), "damaged"),
        (gzip.compress(b" " * 2**26, 1), "unpacks to more than"),
    ],
    ids=range(5),
)
def test_other_files_are_refused(tmp_path, data, message):
    (tmp_path / "x.rec").write_bytes(data)
    with pytest.raises(RamcadeError, match=message):
        Recording.load(tmp_path / "x.rec")


@given(st.data())
def test_a_damaged_recording_gives_a_message_or_a_playable_one(played, tmp_path_factory, data):
    stored = json.loads(played[0].model_dump_json())
    table = data.draw(st.sampled_from([stored, stored["task"], stored["emulation"]]))
    key = data.draw(st.sampled_from(sorted(table)))
    table[key] = data.draw(st.sampled_from([None, -1, 2**70, "x", [], [[1, 10**9]], {}, [[1]]]))
    (path := tmp_path_factory.getbasetemp() / "damaged.rec").write_bytes(gzip.compress(json.dumps(stored).encode()))
    with contextlib.suppress(RamcadeError):
        recording = Recording.load(path)
        assert len(recording.pads) == recording.length
