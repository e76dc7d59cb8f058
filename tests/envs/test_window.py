import shutil
import subprocess
import sys

import pytest

import ramcade

pytest.importorskip("tkinter")


@pytest.fixture
def display(monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


SHOW = """
import ramcade
with ramcade.make("cavern", render_mode="human") as env:
    env.reset(seed=0)
    env.step(0)
    assert env.envs._window._image.get(300, 650) == tuple(env.envs.backend.render(0)[650 // 3, 100])
"""


@pytest.mark.slow
@pytest.mark.usefixtures("display")
def test_the_window_shows_the_screen():
    # In a process of its own, because Xlib ends a process whose display goes away.
    assert subprocess.run([sys.executable, "-c", SHOW]).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_gets_a_remedy(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with ramcade.make("cavern", render_mode="human") as env, pytest.raises(ramcade.RamcadeError, match="rgb_array"):
        env.reset(seed=0)
