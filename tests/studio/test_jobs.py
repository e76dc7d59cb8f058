import json
import os
import time

import psutil
import pytest

from ramcade.studio.jobs import COMMAND, PROCESS, Job, TemporaryJobs


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def process_of(job):
    return psutil.Process(json.loads((job.folder / PROCESS).read_text())["pid"])


@pytest.mark.slow
def test_a_job_has_a_fixed_command_imports_nothing_from_the_folder_and_is_stopped_by_a_later_server(
    folder, monkeypatch
):
    monkeypatch.chdir(folder)
    (folder / "numpy.py").write_text("open('imported', 'w')")
    first = Job(folder / "run" / ".job")
    first.start("train", {"game": "FrozenLake-v1", "agent": "q-learning", "minutes": 10, "out": folder / "run"})
    try:
        wait_for(lambda: "Training" in first.status().message)
        assert process_of(first).cmdline()[1:] == list(COMMAND[1:])
        if os.name != "nt":
            assert os.getsid(process_of(first).pid) != os.getsid(0)  # so that Ctrl-C on the server leaves it alone
    finally:
        (later := Job(first.folder)).stop()
    wait_for(lambda: not later.is_running)
    assert later.status().state == "stopped"
    assert (folder / "run" / "checkpoint.safetensors").exists() and not (folder / "imported").exists()


def test_a_job_that_is_killed_has_failed_and_a_reused_process_id_is_not_taken_for_it(folder):
    job = Job(folder / "job")
    job.start("train", {"game": "FrozenLake-v1", "out": folder / "run"})
    process_of(job).kill()
    wait_for(lambda: not job.is_running)
    (job.folder / PROCESS).write_text(json.dumps({"pid": os.getpid(), "created": 0}))
    assert job.status().state == "failed" and "ended unexpectedly" in job.status().message


@pytest.mark.slow
def test_a_redraft_that_fails_leaves_the_game_file_and_temporary_jobs_end_with_the_server(folder):
    jobs, text = TemporaryJobs(), (folder / "mine.toml").read_text("utf-8")
    jobs.start("draft", "draft", {"rom": folder / "missing.nes", "out": folder / "mine.toml"})
    wait_for(lambda: not jobs["draft"].is_running)
    assert "missing.nes" in jobs["draft"].status().message
    assert [(path.name, path.read_text("utf-8")) for path in folder.iterdir()] == [("mine.toml", text)]

    jobs.start("long", "train", {"game": "FrozenLake-v1", "agent": "q-learning", "minutes": 10, "out": folder / "run"})
    process = process_of(jobs["long"])
    jobs.close()
    wait_for(lambda: not process.is_running())
