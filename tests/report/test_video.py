import av
import numpy as np
import pytest
from PIL import Image

import ramcade
from ramcade.envs.make import make_env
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
