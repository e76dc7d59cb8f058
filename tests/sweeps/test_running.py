import _thread
import re
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from filelock import FileLock

import ramcade
from ramcade import parallel
from ramcade.runs.run import Run, locked
from ramcade.sweeps.folder import Sweep
from ramcade.sweeps.sweep import sweep
from tests.sweeps.faulty_env import FAULTY

pytestmark = pytest.mark.filterwarnings("ignore::ramcade.RamcadeWarning")

QUICK = {"agent": "q-learning", "envs": 1, "steps": 640}
STUDY_HEADER = f'game = "{FAULTY}"\nagent = "q-learning"\nenvs = 1\nsteps = 640\n'


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def same_weights(a, b):
    a, b = ramcade.load(a).weights, ramcade.load(b).weights
    return all(np.array_equal(a[name], b[name]) for name in a)


@pytest.mark.slow
def test_a_sweep_does_each_run_once_and_goes_on_past_failures(cli, tmp_path):
    pretrained = ramcade.train(FAULTY, out="pretrained", quiet=True, **QUICK | {"seed": 5})
    (tmp_path / "absent.toml").write_text(f'title = "Absent"\nsha1 = ["{"0" * 40}"]')
    grids = """
        [grids.faults]
        env.behaviour = ["raises", "dies", "prints"]
        [grids.seeds]
        seed = [0, 1]
        [grids.again]
        discount = [0.99, 7]
        init = ["", "pretrained"]
        [grids.absent]
        game = "absent.toml"
        agent = "ppo"
        [grids.absent-again]
        game = "absent.toml"
        agent = "ppo"
    """
    (tmp_path / "study.toml").write_text(STUDY_HEADER + grids)
    result = cli("sweep", "study.toml", "--out", "out", "--workers", 1, "--json")
    raises, dies, prints, first, second, warm, wrong, _, absent = rows = result.json["runs"]
    assert result.status == 1
    assert "ZeroDivisionError: the env's own bug" in raises["problem"]
    assert "Traceback" in (tmp_path / raises["run"] / "sweep.log").read_text()
    assert "status 7" in dies["problem"]
    assert (wrong["state"], "discount" in wrong["problem"]) == ("failed", True)
    assert (absent["state"], result.json["skipped"]) == ("skipped", ["absent.toml"])
    assert "Skipping absent.toml. No ROM was found for Absent" in result.err
    assert [row["mean_return"] for row in (prints, first, second, warm)] == [5, 5, 5, 5]

    swept = Sweep.open("out")
    assert swept.index.grids[2].cells[0].run == swept.index.grids[1].cells[0].run
    assert len(swept.evaluation(swept.index.grids[1].cells[0].run).episodes) == 30
    assert same_weights(second["run"], ramcade.train(FAULTY, out="alone", seed=1, quiet=True, **QUICK))
    assert same_weights(warm["run"], ramcade.train(FAULTY, out="warm", init=pretrained, quiet=True, **QUICK))
    page = (tmp_path / result.json["report"]).read_text()
    assert re.search("Skipped[^<]*ROM[^<]*absent.toml", page) and "ZeroDivisionError" in page

    (tmp_path / "study.toml").write_text(STUDY_HEADER + grids.replace('"raises", "dies", ', "").replace(", 7", ""))
    (tmp_path / "out").rename("moved")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("moved/*/*")}
    again = cli("sweep", "study.toml", "--out", "moved", "--no-report")
    assert (again.status, "4 finished before, 0 to do" in again.err) == (0, True)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("moved/*/*")} == before
    assert "%" not in again.out + result.err  # The env has no goal, so it has no success rate.
    assert len(rows) == 9


@pytest.mark.slow
def test_a_sweep_that_is_interrupted_and_then_killed_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    """The killed one is a script with no main guard."""
    (slow_flag := tmp_path / "slow_flag").touch()
    study, out = tmp_path / "study.toml", tmp_path / "out"
    study.write_text(f"{STUDY_HEADER.replace('640', '6400')}env.slow_flag = '{slow_flag}'")

    def steps():
        return max((Run.open(config.parent).steps for config in out.glob("*/run.json")), default=0)

    threading.Thread(target=lambda: (wait_for(steps), _thread.interrupt_main()), daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        sweep(study, out, quiet=True)
    (folder,) = (config.parent for config in out.glob("*/run.json"))
    first_part = Run.open(folder).metrics()
    assert 0 < steps() < 6400

    script = f"import sys; sys.path[:] = {sys.path!r}\nimport ramcade\nramcade.sweep({str(study)!r}, {str(out)!r})"
    (tmp_path / "script.py").write_text(script)
    with subprocess.Popen([sys.executable, tmp_path / "script.py"]) as process:
        try:
            wait_for(lambda: steps() > first_part[-1]["steps"] or process.poll() is not None)
        finally:
            process.kill()
    with FileLock(folder / ".lock", timeout=60):  # the orphaned worker saves, and lets go
        second_part = Run.open(folder).metrics()
    assert first_part[-1]["steps"] < steps() < 6400

    slow_flag.unlink()
    (run,) = sweep(study, out, quiet=True).runs
    assert run.metrics()[: len(second_part)] == second_part and second_part[: len(first_part)] == first_part
    assert same_weights(run, ramcade.train(FAULTY, out=tmp_path / "alone", quiet=True, **QUICK | {"steps": 6400}))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that can be handled")
def test_sigterm_to_every_process_saves_the_runs_under_way(tmp_path):
    """As systemd and Slurm stop a job. The worker hears of it twice: from them, and from the sweep."""
    (slow_flag := tmp_path / "slow_flag").touch()
    study, out = tmp_path / "study.toml", tmp_path / "out"
    study.write_text(f"{STUDY_HEADER.replace('640', '64000')}env.slow_flag = '{slow_flag}'")

    script = f"import sys; sys.path[:] = {sys.path!r}\nimport ramcade\nramcade.sweep({str(study)!r}, {str(out)!r})"
    with psutil.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: list(out.glob("*/metrics.jsonl")) or process.poll() is not None)
        finally:
            for each in (*process.children(), process):
                each.terminate()
        assert "Saving the runs under way" in process.stderr.read()
    (log,) = out.glob("*/sweep.log")
    assert f"Saved at step {Run.open(log.parent).steps:,}." in log.read_text()


def test_on_windows_a_worker_is_out_of_the_reach_of_ctrl_c(monkeypatch):
    windows = SimpleNamespace(PIPE=-1, CREATE_NEW_PROCESS_GROUP=0x200, Popen=lambda _, **options: options)
    monkeypatch.setattr(parallel, "subprocess", windows)
    monkeypatch.setattr(parallel, "sys", SimpleNamespace(platform="win32", path=[], executable="python.exe"))
    assert parallel.start_worker_process("module")["creationflags"] == 0x200


@pytest.mark.parametrize("wrong", [{"out": 5}, {"workers": "2"}, {"workers": 1.5}, {"ray": True}])
def test_an_argument_of_the_wrong_type_is_named(tmp_path, wrong):
    (tmp_path / "study.toml").write_text(STUDY_HEADER)
    with pytest.raises(ramcade.RamcadeError, match=next(iter(wrong))):
        sweep(tmp_path / "study.toml", **{"out": tmp_path / "out"} | wrong)


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    """Simulated, since root may read anything."""
    (tmp_path / "study.toml").write_text(STUDY_HEADER)
    stat = Path.stat

    def denied(path, **options):
        if path.parent.name == "private":
            raise PermissionError(13, "Permission denied", str(path))
        return stat(path, **options)

    monkeypatch.setattr(Path, "stat", denied)
    monkeypatch.setattr(Path, "exists", lambda path: bool(path.stat()))
    with pytest.raises(ramcade.RamcadeError, match="private: Permission denied"):
        sweep(tmp_path / "study.toml", tmp_path / "private")


def test_a_folder_or_an_option_that_will_not_do_is_refused(cli, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY_HEADER)
    for name in ("run", "sweep"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.json").write_text("mine")
    with locked(tmp_path / "busy"):
        for arguments, complaint in [
            (["--out", "run"], "holds a run"),
            (["--out", "sweep"], "would overwrite"),
            (["--out", "busy"], "Another process"),
            (["--out", "study.toml"], "Cannot write"),
            (["--workers", 0], "number of workers"),
            (["--set", "out=x"], "not a setting"),
            (["--ray", "nowhere"], "neither HOST:PORT nor auto"),
        ]:
            result = cli("sweep", "study.toml", *arguments)
            assert (result.status, complaint in result.err) == (2, True), result.err
    assert (tmp_path / "sweep" / "sweep.json").read_text() == "mine"
