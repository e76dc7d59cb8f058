import pytest

from ramcade import RamcadeError
from ramcade.demos.recordings import read_recordings
from ramcade.studio.folders import Folders
from ramcade.studio.session import Session
from ramcade.studio.timeline import Timeline
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.resolve import resolve


def test_nothing_outside_the_folders_is_listed_read_or_written(folder, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "other.toml").write_text((folder / "mine.toml").read_text("utf-8"), "utf-8")
    (folder / "link.toml").symlink_to(outside / "other.toml")
    (folder / "demos").symlink_to(outside)
    session = Session(Folders([folder]))
    assert [name for name in session.contents()["games"] if name.endswith(".toml")] == ["mine.toml"]
    text = session.open("mine.toml")["text"]
    session.play(0, 5)
    with pytest.raises(RamcadeError, match="outside the studio's folders"):
        session.save_demonstration()
    with pytest.raises(RamcadeError, match="outside the studio's folders"):
        session.save_game(f'{text}\n[starts.far]\nstate = "../outside/x.state"\n')
    assert [path.name for path in outside.iterdir()] == ["other.toml"]


def test_a_library_game_is_saved_as_a_copy_and_nobodys_edits_are_overwritten(folder):
    session = Session(Folders([folder]))
    (folder / "cavern.toml").write_text("theirs")
    text = session.open("cavern")["text"]
    assert session.save_game(text + "# mine\n")["file"] == "cavern-2.toml"
    (folder / "cavern-2.toml").write_text("from an editor")
    with pytest.raises(RamcadeError, match="Another program has changed"):
        session.save_game(text)
    assert [(folder / name).read_text() for name in ("cavern.toml", "cavern-2.toml")] == ["theirs", "from an editor"]


def autosaved(folder):
    return sorted(recording.inputs for recording in read_recordings(folder / "autosaves"))


def test_play_that_is_replaced_or_put_under_another_start_stays_in_an_autosave(folder):
    session = Session(Folders([folder]))
    session.open("mine.toml")
    session.play(1, 30)
    session.seek(10)
    session.play(2, 5)
    session.save_game((folder / "mine.toml").read_text("utf-8") + "# edited\n")
    session.play(2, 1)
    session.autosave()
    assert autosaved(folder) == [[(1, 10), (2, 5)], [(1, 10), (2, 6)], [(1, 30)]]


def test_a_recording_keeps_its_timing_when_it_is_replayed_and_its_game_file_is_saved(folder):
    timeline = Timeline(resolve(TaskConfig(game=str(folder / "mine.toml"), timing="pal")))
    timeline.play([0x80] * 120)
    timeline.recording().save(folder / "pal.rec")
    session = Session(Folders([folder]))
    opened = session.replay("pal.rec")
    saved = session.save_game(opened["text"] + "# edited\n")
    assert [(round(each["rate"]), each["file"]) for each in (opened, saved)] == [(50, "mine.toml")] * 2
    assert b'"drifted_at": null' in session.seek(120).data


def test_a_movie_is_listed_and_replayed(cli, folder):
    timeline = Timeline(resolve(TaskConfig(game="cavern")))
    timeline.play([0x80] * 30)
    assert cli("convert", timeline.recording().save("play.rec"), folder / "play.fm2").status == 0
    session = Session(Folders([folder]))
    assert (session.contents()["recordings"], session.replay("play.fm2")["game"]) == (["play.fm2"], "cavern")
    assert b'"frame": 30, "length": 30' in session.seek(99).data


@pytest.mark.parametrize(("game", "held"), [("cavern", {"forward": 1}), ("cavern", 256), ("treechop", 1)])
def test_an_input_of_another_kind_of_game_is_refused(folder, game, held):
    session = Session(Folders([folder]))
    session.open(game)
    with pytest.raises(RamcadeError, match="not an input of this game"):
        session.play(held)
