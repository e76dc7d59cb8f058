import shlex

import pytest

from ramcade import RamcadeError
from ramcade.demos.recordings import read_recordings
from ramcade.games.game import LIBRARY, library, load_game
from ramcade.runs.options import check_preset_names
from ramcade.studio.folders import Folders, working_folder
from ramcade.studio.jobs import TemporaryJobs
from ramcade.studio.learning import Learning
from ramcade.studio.session import Session
from ramcade.studio.timeline import Timeline
from ramcade.studio.workspace import Workspace
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.resolve import resolve


def workspace(folder):
    return Workspace(Folders([folder]), TemporaryJobs(), {})


@pytest.mark.parametrize(
    ("name", "saved"),
    [("../../up.nes", "up.nes"), ("C:\\Games\\Cave (Europe).NES", "Cave (Europe).nes"), ("..nes", "game.nes")],
)
def test_an_added_rom_stays_in_the_folder_keeps_its_region_and_replaces_nothing(folder, name, saved):
    rom = (LIBRARY / "cavern.nes").read_bytes()
    assert workspace(folder).add_rom(name, rom) == workspace(folder).add_rom(name, rom) == saved
    other = workspace(folder).add_rom(name, rom + b"trailing")
    assert (other, (folder / saved).read_bytes()) == (saved.replace(".nes", "-2.nes"), rom)


def test_a_roms_game_file_is_never_one_for_another_rom(folder):
    (folder / "cave.nes").write_bytes((LIBRARY / "cavern.nes").read_bytes())
    (folder / "cave.toml").write_text('rom = "other.nes"')
    assert (
        workspace(folder).game_for_rom("cave.nes")
        == workspace(folder).game_for_rom("cave.nes")
        == {"game": "cave-2.toml"}
    )


@pytest.mark.parametrize("inside", ["runs/x", "runs/x/game.toml", "runs/x/demos", "runs/sweep/y", "runs/sweep", "z"])
def test_the_working_folder_is_outside_every_run_and_sweep(folder, inside):
    for name in ("runs/x/run.json", "runs/x/game.toml", "runs/sweep/sweep.json", "runs/sweep/y/run.json", "z/run.json"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert working_folder(folder / inside) == folder.resolve()


def test_a_file_with_label_files_is_edited_as_it_was_typed(folder):
    (folder / "mine.nl").write_text("$0030#spare#\n")
    text = 'label_files = ["mine.nl"]\n' + (folder / "mine.toml").read_text("utf-8")
    (folder / "mine.toml").write_text(text, "utf-8")
    opened = Session(Folders([folder])).open("mine.toml")
    assert (opened["text"], opened["earlier_rules"], opened["names"][0x6000]) == (text, False, "health")


def test_demonstrations_that_cannot_share_a_run_get_separate_folders_and_none_is_saved_twice(folder):
    with (folder / "mine.toml").open("a") as file:
        file.write("[starts.other]\nfailure = 0\n")
    session = Session(Folders([folder]))
    learning = Learning(session)
    session.open("mine.toml")
    for start in ("quest", "other"):
        session.restart(start)
        session.play(0, 5)
        assert [learning.save_demonstration().split(".")[0] for _ in range(2)] == ["Saved", "It is saved already"]
    assert sorted(path.parent.name for path in folder.glob("demos/*/*")) == ["mine", "mine-other"]


@pytest.mark.slow
def test_the_command_that_is_suggested_for_a_block_world_demonstration_trains(cli, folder):
    session = Session(Folders([folder]))
    session.open("treechop")
    session.play({"forward": 1}, 40)
    command = shlex.split(Learning(session).save_demonstration().split("`")[1])
    assert cli(*command[1:], "--set", "updates=2", "--set", "validation_episodes=0").status == 0


def test_training_uses_only_the_demonstrations_from_the_chosen_start(folder):
    session = Session(Folders([folder]))
    learning = Learning(session)
    session.open("mine.toml")
    session.play(0, 5)
    learning.save_demonstration()
    assert learning.count_demonstrations() == 1
    session.restart("quest")
    assert learning.count_demonstrations() == 0


def test_a_misspelt_setting_in_a_preset_is_not_saved_and_the_library_has_none(folder):
    session = Session(Folders([folder]))
    text = session.open("mine.toml")["text"]
    line = text.count("\n") + 2
    with pytest.raises(RamcadeError, match=rf"mine.toml, line {line}: .*Did you mean 'entropy'"):
        session.save_game(text + "[presets.default]\nppo = { entrpy = 0.1 }\n")
    for name in library():
        check_preset_names(load_game(name))


def test_nothing_outside_the_folders_is_listed_read_or_written(folder, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "other.toml").write_text((folder / "mine.toml").read_text("utf-8"), "utf-8")
    (folder / "link.toml").symlink_to(outside / "other.toml")
    (folder / "demos").symlink_to(outside)
    session = Session(Folders([folder]))
    assert workspace(folder).contents()["files"] == ["mine.toml"]
    text = session.open("mine.toml")["text"]
    session.play(0, 5)
    with pytest.raises(RamcadeError, match="outside the studio's folders"):
        Learning(session).save_demonstration()
    session.save_game(f"{text}# ../outside/x.state\n")  # A path in a comment is not one that the file already names.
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
    assert (workspace(folder).contents()["recordings"], session.replay("play.fm2")["game"]) == (["play.fm2"], "cavern")
    assert b'"frame": 30, "length": 30' in session.seek(99).data


@pytest.mark.parametrize(("game", "held"), [("cavern", {"forward": 1}), ("cavern", 256), ("treechop", 1)])
def test_an_input_of_another_kind_of_game_is_refused(folder, game, held):
    session = Session(Folders([folder]))
    session.open(game)
    with pytest.raises(RamcadeError, match="not an input of this game"):
        session.play(held)
