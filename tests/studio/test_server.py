import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

import ramcade
from ramcade.demos.recordings import read_recordings
from ramcade.runs.run import CONFIG
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Recording

STORED_RUN = Path(__file__).parents[1] / "stored" / "run"


def send(url, path, body=None, **headers):
    place = urlsplit(url)
    connection = HTTPConnection(place.hostname, place.port)
    headers = {"token": place.fragment, "content-type": "application/json"} | headers
    connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


def test_only_the_studios_own_page_is_answered(url):
    assert send(url, "/api/contents", {})[0] == send(url, "/")[0] == 200
    for headers in ({"token": ""}, {"token": "é"}, {"host": "elsewhere.example"}, {"origin": "http://localhost:1"}):
        assert send(url, "/api/contents", {}, **headers)[0] == 403
    assert [send(url, f"/api/{name}", {}, token="")[0] for name in ("compiling", "add_rom", "train")] == [403] * 3
    assert send(url, "/", host="elsewhere.example")[0] == 403
    assert {send(url, path)[0] for path in ("/../server.py", "/%2e%2e/server.py", "/docs")} == {404}


def test_a_wrong_request_gets_a_message(url):
    for name, body, message in [
        ("play", {"held": 1}, "Open a game first"),
        ("show", {}, "Unknown request"),
        ("add_rom", {"name": "x.nes", "data": "a"}, "Base64"),
        ("resume", {"run": "--help", "minutes": 1}, "Unknown run"),
        ("seek", {"frame": "last"}, "valid integer"),
        ("open", {"game": "../outside.toml"}, "Unknown game"),
    ]:
        status, text = send(url, f"/api/{name}", body)
        assert (status, message in text) == (400, True)


def test_a_path_that_cannot_be_opened_is_refused_before_serving(cli, folder):
    (folder / "notes.txt").touch()
    for path, message in [
        ("x.nes", "no file x.nes"),
        ("cavren", "mean 'cavern'"),
        (folder / "notes.txt", "not a game"),
    ]:
        result = cli("studio", path)
        assert (result.status, message in result.err) == (2, True)


def autosaved(folder):
    return sorted(recording.inputs for recording in read_recordings(folder / "autosaves"))


@pytest.mark.skipif(os.name == "nt", reason="Windows has neither these signals nor file modes")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_the_browser_gets_a_private_file_and_a_signal_autosaves(cli, folder, monkeypatch, stop):
    monkeypatch.setattr("ramcade.studio.server.AUTOSAVE_SECONDS", 600)
    seen = {}

    def browser(address):
        assert address.startswith("file:")
        path = Path(url2pathname(urlsplit(address).path))
        url = re.search(r'url=([^"]+)', path.read_text("utf-8"))[1]
        seen.update(address=address, path=path, mode=stat.S_IMODE(path.stat().st_mode), token=urlsplit(url).fragment)
        assert send(url, "/api/open", {"game": "mine.toml"})[0] == send(url, "/api/play", {"held": 1})[0] == 200
        signal.raise_signal(getattr(signal, stop))

    monkeypatch.setattr("webbrowser.open", browser)
    before = signal.signal(getattr(signal, stop), signal.default_int_handler if stop == "SIGINT" else signal.SIG_DFL)
    try:
        result = cli("studio", folder, "--json")
    finally:
        signal.signal(getattr(signal, stop), before)
    assert (result.status, autosaved(folder)) == (0, [[(1, 1)]])
    assert seen["mode"] == 0o600 and not seen["path"].exists()
    assert seen["token"] not in seen["address"] + result.out


def test_a_tab_cannot_act_on_an_episode_that_another_has_changed(url, folder):
    assert send(url, "/api/open", {"game": "mine.toml"}, tab="first")[0] == 200
    send(url, "/api/play", {"held": 1, "frames": 30}, tab="first")
    send(url, "/api/describe", {}, tab="second")
    assert send(url, "/api/seek", {"frame": 5}, tab="second")[0] == 200
    for name, body in [
        ("play", {"held": 2}),
        ("restart", {}),
        ("save_demonstration", {}),
        ("save_start", {"name": "here"}),
        ("name_variable", {"name": "first", "expression": "u8(0)"}),
    ]:
        assert send(url, f"/api/{name}", body, tab="first")[0] == 409
    assert {path.name for path in folder.iterdir()} <= {"mine.toml", "autosaves"}
    send(url, "/api/describe", {}, tab="first")
    assert send(url, "/api/save_demonstration", {}, tab="first")[0] == 200


def test_the_episode_of_a_tab_that_is_closed_to_make_room_is_autosaved(url, folder, monkeypatch):
    monkeypatch.setattr("ramcade.studio.tabs.MAX_SESSIONS", 1)
    for tab in ("first", "second"):
        send(url, "/api/open", {"game": "mine.toml"}, tab=tab)
        send(url, "/api/play", {"held": len(tab)}, tab=tab)
    assert send(url, "/api/play", {"held": 1}, tab="first")[0] == 409
    assert [(5, 1)] in autosaved(folder)


def test_a_strangers_recording_or_run_imports_nothing(url, folder, monkeypatch):
    (folder / "strangers_env.py").write_text("import pathlib\npathlib.Path(__file__).with_suffix('.ran').touch()\n")
    monkeypatch.syspath_prepend(folder)
    game = "strangers_env:CartPole-v1"
    Recording(made_by="agent", task=TaskConfig(game=game), inputs=[(0, 3)]).save(folder / "theirs.rec")
    small = {"envs": 2, "horizon": 16, "batch_size": 32, "validation_episodes": 0, "quiet": True}
    ramcade.train("CartPole-v1", steps=32, out=folder / "run", **small)
    (config := folder / "run" / CONFIG).write_text(config.read_text("utf-8").replace("CartPole-v1", game), "utf-8")
    assert game in send(url, "/api/runs", {})[1]
    assert json.loads(send(url, "/api/curve", {"run": "run"})[1])["random"] is None
    for name, body in [("replay", {"recording": "theirs.rec"}), ("watch", {"run": "run"}), ("open", {"game": game})]:
        assert send(url, f"/api/{name}", body)[0] == 400
    assert not (folder / "strangers_env.ran").exists()


@pytest.mark.slow
def test_the_studio_watches_a_neural_policy_without_importing_torch(folder):
    shutil.copytree(STORED_RUN, folder / "run")
    script = """
import sys
from pathlib import Path

import ramcade.studio.server
from ramcade.studio.folders import Folders
from ramcade.studio.tabs import Tabs

tabs = Tabs(Folders([Path(sys.argv[1])]), {})
assert tabs.call("", "runs", {})[0]["agent"] == "ppo"
assert tabs.call("", "watch", {"run": "run"})["run"]
for name, arguments in {"seek": {"frame": 40}, "saliency": {}, "play": {"held": 1}, "save_demonstration": {}}.items():
    tabs.call("", name, arguments)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, folder], check=True)
