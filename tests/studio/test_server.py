import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

from ramcade import RamcadeError
from ramcade.envs.replay import Replay
from ramcade.games.task import Task
from ramcade.studio.desk import Desk
from ramcade.studio.finder import Finder
from ramcade.studio.folders import Folders
from ramcade.studio.timeline import Timeline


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


@pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")
@pytest.mark.parametrize("game", ["cavern", "meadow", "atari-breakout"])
def test_a_play_that_was_rewound_replays_exactly(game):
    timeline, rng = Timeline(Task(game=game)), np.random.default_rng(0)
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
