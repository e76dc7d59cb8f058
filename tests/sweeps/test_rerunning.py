"""A sweep that is run again loses nothing that is in its folder."""

import json
import shutil
from pathlib import Path

import pytest

import ramcade
from ramcade.games.game import LIBRARY
from ramcade.runs.run import Run
from ramcade.sweeps import sweep as sweep_module
from ramcade.sweeps.folder import Sweep
from tests.sweeps.faulty_env import FAULTY

pytestmark = pytest.mark.filterwarnings("ignore::ramcade.RamcadeWarning")

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def stored(tmp_path):
    shutil.copy(STORED / "study.toml", tmp_path)
    return shutil.copytree(STORED / "sweep", tmp_path / "out")


def delete(folder, pattern):
    for path in folder.glob(pattern):
        path.unlink()


def training_files(folder):
    paths = (path for path in folder.glob("*/*") if path.suffix in (".safetensors", ".jsonl"))
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.mark.slow
def test_runs_without_checkpoints_are_evaluated_or_refused_but_never_trained_again(tmp_path):
    pretrained = ramcade.train(FAULTY, "q-learning", out=tmp_path / "pretrained", envs=1, steps=64, quiet=True)
    study, out = tmp_path / "study.toml", tmp_path / "out"
    grids = f"""
        game = "{FAULTY}"
        agent = "q-learning"
        envs = 1
        [grids.steps]
        steps = 64
        seed = [0, 1, 2, 3, 4]
        [grids.time]
        core_minutes = 0.001
        [grids.planned]
        game = "FrozenLake-v1"
        agent = "value-iteration"
        [grids.warm]
        steps = 64
        init = '{pretrained.path}'
    """
    study.write_text("evaluation_episodes = 2" + grids)
    whole, evaluated, bare, unfinished, no_policy, *others = ramcade.sweep(study, out, workers=1, quiet=True).runs
    for run in (evaluated, bare, unfinished, no_policy, *others):
        delete(run.path, "checkpoint*")
    for run in (bare, unfinished, *others):
        delete(run.path, "evaluation.json")
    metrics = unfinished.path / "metrics.jsonl"
    metrics.write_text(metrics.read_text().splitlines(keepends=True)[0])
    delete(no_policy.path, "policy.safetensors")
    shutil.copy(whole.path / "checkpoint.safetensors", whole.path / "checkpoint.previous.safetensors")
    before = training_files(out)

    study.write_text("evaluation_episodes = 3" + grids)
    swept = ramcade.sweep(study, out, workers=1, quiet=True)
    assert training_files(out) == before
    assert [row["state"] for row in swept.rows()] == ["finished"] * 3 + ["failed"] * 2 + ["finished"] * 3
    assert "stopped before its limit" in swept.rows()[3]["problem"]
    assert "lost its policy" in swept.rows()[4]["problem"]
    assert len(swept.evaluation(bare.path.name).episodes) == 3


@pytest.mark.slow
def test_the_index_of_another_study_is_kept(cli, stored, tmp_path):
    assert cli("sweep", "study.toml", "--out", "out", "--no-report").status == 0
    assert not list(stored.glob("sweep-*"))
    index = (stored / "sweep.json").read_bytes()
    (tmp_path / "other.toml").write_text((tmp_path / "study.toml").read_text().partition("[grids.cavern]")[0])
    result = cli("sweep", "other.toml", "--out", "out", "--no-report")
    assert "ramcade report out/sweep-1.json" in result.err
    assert (stored / "sweep-1.json").read_bytes() == index
    assert (len(Sweep.open(stored / "sweep-1.json").runs), len(Sweep.open(stored).runs)) == (3, 2)
    assert cli("report", "out/sweep-1.json", "--no-clips").status == 0
    assert "cavern" in (tmp_path / "report.html").read_text()


def test_a_page_of_the_users_is_refused_before_training(cli, tmp_path):
    shutil.copy(STORED / "study.toml", tmp_path)
    (page := tmp_path / "out" / "report.html").parent.mkdir()
    page.write_text("<p>mine")
    result = cli("sweep", "study.toml", "--out", "out")
    assert (result.status, "--no-report" in result.err, "--force" in result.err) == (2, True, False)
    assert (list(page.parent.iterdir()), page.read_text()) == ([page], "<p>mine")


@pytest.mark.parametrize(
    "damage",
    [
        lambda index: index["entries"].popitem(),
        lambda index: index["entries"].update({"../elsewhere": {"settings": {"game": "cavern"}}}),
        lambda index: index["entries"].update(extra={"settings": {}, "state": "skipped"}),
        lambda index: index["grids"][0]["cells"][0]["settings"].pop("game"),
        lambda index: index["grids"][0]["axes"].append("colour"),
        lambda index: index.update(episodes=0),
    ],
)
def test_a_damaged_index_is_named_and_left_alone(cli, stored, damage):
    damage(index := json.loads((stored / "sweep.json").read_text()))
    (stored / "sweep.json").write_text(text := json.dumps(index))
    for arguments in (["report", "out"], ["sweep", "study.toml", "--out", "out"]):
        result = cli(*arguments)
        assert (result.status, "sweep.json" in result.err) == (2, True), result.err
    assert (stored / "sweep.json").read_text() == text


@pytest.mark.slow
def test_a_damaged_evaluation_is_made_again_from_the_policy(cli, stored):
    for run, text in zip(Sweep.open(stored).runs, ("{", "[]", '{"steps": 256, "episodes": []}'), strict=True):
        (run.path / "evaluation.json").write_text(text)
    delete(stored, "*/checkpoint*")
    before = training_files(stored)
    result = cli("sweep", "study.toml", "--out", "out", "--workers", 1, "--no-report", "--json")
    assert [row["mean_return"] for row in result.json["runs"]] == [9, 10, 0]
    assert training_files(stored) == before


@pytest.mark.slow
def test_a_run_goes_by_its_roms_contents_and_board_but_not_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_module.LocalWorker, "finish", lambda *_: "Only its folder is wanted.")
    (study := tmp_path / "study.toml").write_text('game = "cavern"\nagent = "random"\nobs = "named"\nsteps = 32')

    def folder(rom):
        (row,) = ramcade.sweep(study, tmp_path / "out", rom=rom, quiet=True).rows()
        return row["run"]

    data = bytearray((LIBRARY / "cavern.nes").read_bytes())
    (tmp_path / "a.nes").write_bytes(data)
    first = folder("a.nes")
    (tmp_path / "a.nes").rename(tmp_path / "b.nes")
    assert folder("b.nes") == first
    data[6] ^= 1  # the mirroring
    (tmp_path / "a.nes").write_bytes(data)
    assert folder("a.nes") != first


def test_several_save_states_are_found_beside_the_study(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_module.LocalWorker, "finish", lambda *_: "Only its config is wanted.")
    for name in ("a.state", "b.state", "Cavern, The.state"):
        shutil.copy(STORED / "states" / "cavern.state", tmp_path / name)
    (study := tmp_path / "study.toml").write_text('game = "cavern"\nagent = "random"\nobs = "named"\nsteps = 32')
    rows = ramcade.sweep(study, tmp_path / "out", start=["a.state, b.state", "Cavern, The.state"], quiet=True).rows()
    starts = [[Path(name).name for name in Run.open(row["run"]).config.task.start] for row in rows]
    assert starts == [["a.state", "b.state"], ["Cavern, The.state"]]


@pytest.mark.slow
def test_a_strangers_run_in_the_folder_runs_no_code(cli, stored, tmp_path, monkeypatch):
    (tmp_path / "strangers.py").write_text("open('ran', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    config = shutil.copytree(stored / "cartpole-v1-ppo-seed-0", stored / "theirs") / "run.json"
    config.write_text(config.read_text().replace("CartPole-v1", "strangers:CartPole-v1"))
    assert cli("sweep", "study.toml", "--out", "out", "--no-report").status == 0
    assert "strangers" in cli("eval", config.parent).err
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_an_upgrade_that_changes_a_library_game_and_the_defaults_trains_nothing_again(tmp_path, monkeypatch, agent):
    study, out = tmp_path / "study.toml", tmp_path / "out"
    study.write_text(f'game = "cavern"\nagent = "{agent}"\nsteps = 64\nenvs = 2\nevaluation_episodes = 1')
    (run,) = ramcade.sweep(study, out, quiet=True).runs
    stored = json.loads((run.path / "run.json").read_text())
    del stored["run"]["practice"]
    stored["settings"]["discount"] = 0.5
    (run.path / "run.json").write_text(json.dumps(stored))
    upgraded = shutil.copytree(LIBRARY, tmp_path / "library")
    text = (upgraded / "cavern.toml").read_text()
    (upgraded / "cavern.toml").write_text(text.replace("[actions]", '[actions]\nnew_default = ["left", "right"]'))
    monkeypatch.setattr("ramcade.games.game.LIBRARY", upgraded)
    before = training_files(out)
    (again,) = ramcade.sweep(study, out, quiet=True).runs
    assert (again.path, training_files(out)) == (run.path, before)
