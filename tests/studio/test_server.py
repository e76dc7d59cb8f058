import json
import os
import re
import signal
import stat
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.demos.recordings import read_recordings
from ramcade.envs.playback import Replay
from ramcade.runs.run import CONFIG
from ramcade.studio.desk import Desk
from ramcade.studio.finder import Finder
from ramcade.studio.folders import Folders
from ramcade.studio.timeline import Timeline
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Recording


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
    assert send(url, "/", host="elsewhere.example")[0] == 403
    assert {send(url, path)[0] for path in ("/../server.py", "/%2e%2e/server.py", "/docs")} == {404}


def test_a_wrong_request_gets_a_message(url):
    for name, body, message in [
        ("play", {"held": 1}, "Open a game first"),
        ("_switch", {}, "Unknown request"),
        ("seek", {"frame": "last"}, "valid integer"),
        ("open", {"game": "../outside.toml"}, "Unknown game"),
    ]:
        status, text = send(url, f"/api/{name}", body)
        assert (status, message in text) == (400, True)


def test_nothing_outside_the_folders_is_listed_read_or_written(folder, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "other.toml").write_text((folder / "mine.toml").read_text("utf-8"), "utf-8")
    (folder / "link.toml").symlink_to(outside / "other.toml")
    (folder / "demos").symlink_to(outside)
    desk = Desk(Folders([folder]))
    assert [name for name in desk.contents()["games"] if name.endswith(".toml")] == ["mine.toml"]
    text = desk.open("mine.toml")["text"]
    desk.play(0, 5)
    with pytest.raises(RamcadeError, match="outside the studio's folders"):
        desk.save_demonstration()
    with pytest.raises(RamcadeError, match="outside the studio's folders"):
        desk.save_game(f'{text}\n[starts.far]\nstate = "../outside/x.state"\n')
    assert [path.name for path in outside.iterdir()] == ["other.toml"]


def test_a_library_game_is_saved_as_a_copy_and_nobodys_edits_are_overwritten(folder):
    desk = Desk(Folders([folder]))
    (folder / "cavern.toml").write_text("theirs")
    text = desk.open("cavern")["text"]
    assert desk.save_game(text + "# mine\n")["file"] == "cavern-2.toml"
    (folder / "cavern-2.toml").write_text("from an editor")
    with pytest.raises(RamcadeError, match="Another program has changed"):
        desk.save_game(text)
    assert [(folder / name).read_text() for name in ("cavern.toml", "cavern-2.toml")] == ["theirs", "from an editor"]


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


def test_a_tab_cannot_act_on_a_play_that_another_has_moved(url, folder):
    assert send(url, "/api/open", {"game": "mine.toml"}, tab="first")[0] == 200
    send(url, "/api/play", {"held": 1, "frames": 30}, tab="first")
    send(url, "/api/session", {}, tab="second")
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
    send(url, "/api/session", {}, tab="first")
    assert send(url, "/api/save_demonstration", {}, tab="first")[0] == 200


def test_the_play_of_a_tab_that_is_closed_to_make_room_is_autosaved(url, folder, monkeypatch):
    monkeypatch.setattr("ramcade.studio.tabs.MAX_DESKS", 1)
    for tab in ("first", "second"):
        send(url, "/api/open", {"game": "mine.toml"}, tab=tab)
        send(url, "/api/play", {"held": len(tab)}, tab=tab)
    assert send(url, "/api/play", {"held": 1}, tab="first")[0] == 409
    assert [(5, 1)] in autosaved(folder)


def test_play_that_is_replaced_or_put_under_another_start_stays_in_an_autosave(folder):
    desk = Desk(Folders([folder]))
    desk.open("mine.toml")
    desk.play(1, 30)
    desk.seek(10)
    desk.play(2, 5)
    desk.save_game((folder / "mine.toml").read_text("utf-8") + "# edited\n")
    desk.play(2, 1)
    desk.keep()
    assert autosaved(folder) == [[(1, 10), (2, 5)], [(1, 10), (2, 6)], [(1, 30)]]


def test_a_recording_keeps_its_timing_when_it_is_replayed_and_its_game_file_is_saved(folder):
    (timeline := Timeline(TaskConfig(game=str(folder / "mine.toml"), timing="pal"))).play([0x80] * 120)
    timeline.recording().save(folder / "pal.rec")
    desk = Desk(Folders([folder]))
    opened = desk.replay("pal.rec")
    saved = desk.save_game(opened["text"] + "# edited\n")
    assert [(round(each["rate"]), each["file"]) for each in (opened, saved)] == [(50, "mine.toml")] * 2
    assert b'"drifted_at": null' in desk.seek(120).data


def test_a_movie_is_listed_and_replayed(cli, folder):
    (timeline := Timeline(TaskConfig(game="cavern"))).play([0x80] * 30)
    assert cli("convert", timeline.recording().save("play.rec"), folder / "play.fm2").status == 0
    desk = Desk(Folders([folder]))
    assert (desk.contents()["recordings"], desk.replay("play.fm2")["game"]) == (["play.fm2"], "cavern")
    assert b'"frame": 30, "length": 30' in desk.seek(99).data


def test_a_replay_of_the_block_world_that_earns_another_return_has_drifted():
    (timeline := Timeline(TaskConfig(game="treechop"))).play([0] * 3)
    recording = timeline.recording()
    for earned, drifted_at in ((0, None), (1, 3)):
        replay = Timeline.of(recording.replace(outcome=recording.outcome.replace(total_reward=earned)))
        replay.seek(3)
        assert replay.drifted_at == drifted_at


def test_a_strangers_recording_or_run_imports_nothing(url, folder, monkeypatch):
    (folder / "strangers_env.py").write_text("import pathlib\npathlib.Path(__file__).with_suffix('.ran').touch()\n")
    monkeypatch.syspath_prepend(folder)
    game = "strangers_env:CartPole-v1"
    Recording(made_by="agent", task=TaskConfig(game=game), inputs=[(0, 3)]).save(folder / "theirs.rec")
    small = {"envs": 2, "horizon": 16, "batch_size": 32, "validation_episodes": 0, "quiet": True}
    ramcade.train("CartPole-v1", steps=32, out=folder / "run", **small)
    (plan := folder / "run" / CONFIG).write_text(plan.read_text("utf-8").replace("CartPole-v1", game), "utf-8")
    assert game in send(url, "/api/runs", {})[1] and game in send(url, "/api/curve", {"run": "run"})[1]
    for name, body in [("replay", {"recording": "theirs.rec"}), ("watch", {"run": "run"}), ("open", {"game": game})]:
        assert send(url, f"/api/{name}", body)[0] == 400
    assert not (folder / "strangers_env.ran").exists()


@pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")
@pytest.mark.parametrize("game", ["cavern", "meadow", "atari-breakout"])
def test_a_play_that_was_rewound_replays_exactly(game):
    timeline, rng = Timeline(TaskConfig(game=game)), np.random.default_rng(0)
    for frame in (0, 130, 0, 250, 120):
        timeline.seek(frame)
        timeline.play(np.repeat(rng.choice([0x80, 0x41, 0x20], 9), 30).tolist())
    *_, last = (console.ram_of(0).copy() for console in Replay(timeline.recording()))
    assert timeline.frame == 390 and np.array_equal(last, timeline.envs.console.ram_of(0))


@pytest.mark.parametrize(
    ("stored", "expression"),
    [
        (lambda n: [n & 255, n >> 8], "u16le(0x6010)"),
        (lambda n: list(bytes.fromhex(f"{n:06}")), "bcd(0x6010, 3)"),
        (lambda n: list(f"{n:05}".encode())[::-1], "digits_le(0x6010, 5)"),
        (lambda n: list(map(int, f"{n // 10:04}")), "10 * digits(0x6010, 4)"),
        (lambda n: [(n - 1) >> 8, (n - 1) & 255], "u16be(0x6010) + 1"),
    ],
)
def test_the_number_on_screen_is_found_in_any_encoding(stored, expression):
    def memory(number):
        cells = np.random.default_rng(number).integers(256, size=512, dtype=np.uint8)
        cells[16 : 16 + len(stored(number))] = stored(number)
        return cells

    finder = Finder(np.arange(0x6000, 0x6200), memory(120))
    finder.narrow("rose", memory(4350))
    finder.narrow("equals", memory(12_900), 12_900)
    finder.narrow("equals", memory(30_470), 30_470)
    count, rows = finder.results(memory(20_010))
    assert count <= 2 and dict(rows)[expression] == 20_010  # a last digit that is always 0 may be left out
