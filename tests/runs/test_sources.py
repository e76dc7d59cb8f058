"""What `open_source` takes a path, a name or an object to be."""

import shutil
from pathlib import Path

import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.games.game import LIBRARY
from ramcade.runs.run import Run
from ramcade.runs.sources import PLAYERS, RECORDED, TRAINED_POLICIES, SourceKind, open_source

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (STORED / "run", "RUN"),
        (STORED / "run" / "run.json", "RUN"),
        (STORED / "runs", "RUNS"),
        (STORED / "sweep", "SWEEP"),
        (STORED / "sweep" / "sweep.json", "SWEEP"),
        (STORED / "run" / "policy.safetensors", "POLICY"),
        (STORED / "cavern.rec", "RECORDING"),
        ("MOVIE.FM2", "RECORDING"),
        (STORED / "recordings", "RECORDINGS"),
        ([STORED / "cavern.rec"], "RECORDINGS"),
        (STORED / "game.toml", "GAME"),
        ("cavern", "GAME"),
        ("CartPole-v1", "GAME"),
        ("package.module:Env-v0", "GAME"),
        (LIBRARY / "cavern.nes", "ROM"),
        (LIBRARY / "meadow.gb", "ROM"),
        ("mine.py", "USER_POLICY"),
        ("folder/mine.py:act", "USER_POLICY"),
        (len, "USER_POLICY"),
        ("scripted", "SCRIPTED"),
        ("solved:3", "SOLVED"),
    ],
)
def test_each_kind_is_recognised(value, kind):
    assert open_source(value).kind is SourceKind[kind]


def test_objects_are_recognised():
    run = Run.open(STORED / "run")
    recording = ramcade.Recording.load(STORED / "cavern.rec")
    kinds = [open_source(each).kind.name for each in (run, run.policy(), recording, run.config.task, run.task)]
    assert kinds == ["RUN", "POLICY", "RECORDING", "GAME", "GAME"]


def test_a_source_gives_its_contents():
    assert [run.path for run in open_source(STORED / "run" / "run.json").runs()] == [STORED / "run"]
    assert [run.path for run in open_source(STORED / "runs").runs()] == sorted((STORED / "runs").iterdir())
    assert [recording.length for recording in open_source(STORED / "cavern.rec").recordings()] == [483]
    assert (open_source("solved:3").argument, open_source("solved").argument) == ("3", "")


def test_a_library_name_is_its_shipped_policy_where_a_policy_is_wanted():
    Path("cavern").mkdir()  # A folder that happens to have the name does not hide it.
    assert open_source("cavern", *PLAYERS).policy().task.game == "cavern"
    with pytest.raises(RamcadeError, match="No trained policy ships for meadow"):
        ramcade.load("meadow")


@pytest.mark.parametrize("name", ["cavern", "scripted", "mine.py", "old.rec"])
def test_a_run_is_a_run_whatever_its_folder_is_called(name):
    shutil.copytree(STORED / "runs" / "a2c", name)
    assert open_source(name).kind is SourceKind.RUN
    assert ramcade.load(name).task.game == "CartPole-v1"


def test_a_file_with_no_known_suffix_is_read_as_what_is_wanted():
    shutil.copy(STORED / "run" / "policy.safetensors", "policy.backup")
    shutil.copy(STORED / "cavern.rec", "play")
    assert ramcade.load("policy.backup").spec == ramcade.load(STORED / "run").spec
    assert len(open_source("play", *RECORDED).recordings()) == 1


def test_nothing_is_run_to_find_out():
    Path("mine.py").write_text("open('ran', 'w').close()\ndef act(observation): return 0")
    assert open_source("mine.py:act", *PLAYERS).kind is SourceKind.USER_POLICY
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("value", "accepted", "message"),
    [
        (STORED / "cavern.rec", TRAINED_POLICIES, "is a recording, not a run or a policy. `ramcade info` describes it"),
        (STORED / "sweep", TRAINED_POLICIES, "is a sweep, not a run or a policy. Name one of its runs"),
        (STORED / "runs", TRAINED_POLICIES, "is a folder of runs, not a run or a policy. Name one of them"),
        (LIBRARY / "cavern.nes", [SourceKind.RUN], "is a ROM, not a run"),
        (5, TRAINED_POLICIES, "5 is not a run or a policy"),
        (STORED / "run", RECORDED, "is a run, not a recording or"),
    ],
)
def test_the_wrong_kind_is_named(value, accepted, message):
    with pytest.raises(RamcadeError, match=message):
        open_source(value, *accepted)


@pytest.mark.parametrize("name", ["empty", "missing"])
def test_a_folder_that_holds_no_run_says_what_it_lacks(name):
    Path("empty").mkdir()
    with pytest.raises(RamcadeError, match=rf"{name} is not a run: it has no run\.json"):
        ramcade.load(name)
