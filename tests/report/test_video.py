import av
import numpy as np
import pytest
from PIL import Image

import ramcade
from ramcade.envs.make import make_env
from ramcade.envs.playback import render_sound
from ramcade.tasks.resolve import configure, resolve


@pytest.fixture(scope="module")
def recording():
    """A recording of two seconds, and its last frame."""
    with make_env(resolve(configure("cavern", {"frame_skip": 12})), record="script", render_mode="rgb_array") as envs:
        envs.reset(seed=0)
        for step in range(10):
            envs.step([3 if step % 2 else 1])
        return envs.recording(), envs.render()[0]


def test_an_mp4_runs_at_the_consoles_speed_whatever_the_frame_skip(recording, tmp_path):
    video = ramcade.watch(recording[0], tmp_path / "new folder" / "é.MP4")
    with av.open(video.path) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        assert container.duration / av.time_base == pytest.approx(2, abs=0.05)
    assert len(frames) == 120
    assert np.abs(frames[-1][::2, ::2] - recording[1].astype(int)).mean() < 5
    assert video._repr_html_().startswith('<video controls src="data:video/mp4;base64,')


def test_a_gif_moves(recording, tmp_path):
    assert ramcade.watch(recording[0], tmp_path / "x.gif").seconds == pytest.approx(2)
    with Image.open(tmp_path / "x.gif") as gif:
        assert gif.n_frames > 20


def test_another_kind_of_video_is_refused_before_any_work(recording, tmp_path):
    with pytest.raises(ramcade.RamcadeError, match=r"\.mp4 or \.gif"):
        ramcade.watch(recording[0], tmp_path / "x.avi")
    assert not list(tmp_path.iterdir())


def test_an_mp4_at_normal_speed_has_the_games_sound_and_a_faster_one_has_none(recording, tmp_path):
    expected = np.concatenate(list(render_sound(recording[0]))) / 2**15
    with av.open(ramcade.watch(recording[0], tmp_path / "normal.mp4").path) as container:
        heard = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert np.abs(expected).max() > 0.03 and len(expected) == pytest.approx(2 * 48_000, rel=0.01)
    assert np.corrcoef(heard[: len(expected)], expected)[0, 1] > 0.95
    with av.open(ramcade.watch(recording[0], tmp_path / "fast.mp4", speed=2).path) as container:
        assert not container.streams.audio
