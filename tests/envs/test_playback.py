import warnings

import numpy as np
import pytest

from ramcade import RamcadeError, RamcadeWarning
from ramcade.envs import playback
from ramcade.envs.playback import render_frames
from ramcade.tasks.recording import checksum
from ramcade.tasks.resolve import resolve
from tests.envs.playing import replayed
from tests.search.trial import record, write_game


@pytest.fixture
def recording(tmp_path):
    return record(write_game(tmp_path), steps=30, idle=30, sticky=0.25)


def test_a_replay_gives_the_recorded_ram_with_noop_starts_and_sticky_actions(recording):
    with warnings.catch_warnings(action="error"):
        ram = replayed(recording).ram
    assert (len(ram) - 1, checksum(ram[-1])) == recording.emulation.checksums[-1]


@pytest.mark.parametrize(("core", "cause"), [(None, "have been changed"), ("nes-0", "emulator nes-0")])
def test_a_replay_that_drifts_warns_once_and_goes_on(recording, core, cause):
    emulation = recording.emulation.replace(core=core or recording.emulation.core)
    altered = recording.replace(inputs=[(0x40, recording.length)], emulation=emulation)
    with pytest.warns(RamcadeWarning, match=cause) as caught:
        assert len(replayed(altered).ram) == recording.length + 1
    assert len(caught) == 1
    assert f"by frame {recording.emulation.checksums[1][0]}." in str(caught[0].message)


def test_another_rom_is_refused_with_both_hashes(recording, mario):
    with pytest.raises(RamcadeError, match=f"{recording.emulation.sha1}.*0c4992fc"):
        replayed(recording, str(mario))


def test_each_frame_is_rendered(recording):
    frames, rate = render_frames(recording)
    assert [frame.shape for frame in frames] == [(240, 256, 3)] * recording.length
    assert rate == pytest.approx(60.1, abs=0.01)


def test_inputs_from_elsewhere_are_all_kept_and_rewarded_up_to_the_first_ending(tmp_path):
    played = record(write_game(tmp_path, '[starts.near]\nrecording = "x.rec"\nsuccess = "x >= 60"'), "trial")
    played.replace(inputs=[(0, 0)]).save(tmp_path / "x.rec")
    task = resolve(played.task.replace(start=["near"]))
    recording = playback.record(task, np.full(61, 0x80), "person")
    assert recording.length == 61
    assert recording.outcome.success
    assert recording.outcome.total_reward == pytest.approx(0.2, abs=0.02)  # from x = 40
    assert recording.emulation.checksums[-1][0] == 61
