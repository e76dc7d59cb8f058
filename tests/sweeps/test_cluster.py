import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import ramcade
from ramcade.games.game import LIBRARY
from ramcade.runs.run import Run
from tests.sweeps import two_nodes
from tests.sweeps.faulty_env import FAULTY

pytestmark = pytest.mark.slow

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ROOT = Path(__file__).parents[2]


def can_make_namespace():
    probe = [*UNSHARE, "sh", "-c", "ip link set lo up && test $(grep -c : /proc/net/dev) = 1"]
    return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


def scratch_environment(home):
    """`ramcade cluster` must not start the process that queries the clouds' metadata addresses and posts to Ray's
    server. The cluster file and the empty URL keep it from trying, should that ever break."""
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    kept = {key: value for key, value in os.environ.items() if not re.search("^ray_|_proxy$", key.lower())}
    return kept | {
        **dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), home),
        "PYTHONPATH": os.pathsep.join([str(Path(ramcade.__file__).parents[1]), str(ROOT)]),
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this makes loopback each process's address
        "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(80 * 2**20),
        "RAY_health_check_period_ms": "500",
    }


def test_a_sweep_on_two_nodes_with_no_shared_disk_outlives_one_of_them(tmp_path):
    if not find_spec("ray"):
        pytest.skip("The ray extra is not installed")
    if not can_make_namespace():
        pytest.skip("Ray is only started in a network namespace that has only loopback, and none can be made here")
    (slow_flag := tmp_path / "slow_flag").touch()
    (caller := tmp_path / "caller").mkdir()
    shutil.copy(LIBRARY / "cavern.nes", caller / "mine.nes")
    (caller / "study.toml").write_text(f"""
        evaluation_episodes = 2
        [grids.slow]
        game = "{FAULTY}"
        agent = "q-learning"
        envs = 1
        steps = 4_800
        seed = [0, 1]
        save_seconds = 1
        env.behaviour = "saves-often"
        env.slow_flag = '{slow_flag}'
        [grids.console]
        game = "cavern"
        rom = "mine.nes"
        agent = "random"
        envs = 1
        steps = 32
        seed = 2
    """)
    (caller / "mine.py").write_text("def mark(metrics):\n    metrics['marked'] = 1\n")
    (caller / "search.toml").write_text("""
        evaluation_episodes = 2
        game = "FrozenLake-v1"
        agent = "sarsa"
        steps = 1
        callback = "mine.py:mark"
        discount = { low = 0.5, high = 1 }
        search = { trials = 1, prune = false }
    """)
    with tempfile.TemporaryDirectory() as short:  # Ray's sockets need a short path
        command = [*UNSHARE, sys.executable, two_nodes.__file__, slow_flag]
        options = {"capture_output": True, "text": True, "timeout": two_nodes.SECONDS + 20}
        done = subprocess.run(command, cwd=caller, env=scratch_environment(short), **options)
        logs = {path.name for path in Path(short).glob("ray/session_2*/logs/*")}
        tokens = [path.stat().st_mode & 0o777 for path in Path(short).glob(".ray/auth_token")]
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout.splitlines()[-1])
    assert "Cannot join a Ray cluster at 127.0.0.1:6379" in report["without_cluster"]
    assert "raylet.out" in logs and not logs & {"dashboard.log", "dashboard.out", "ray_client_server.out"}
    assert tokens == [0o600]
    assert "token" in report["wrong_token"] and "Traceback" not in report["wrong_token"]
    assert (report["head_status"], report["left_running"]) == (0, [])
    assert [row["state"] for row in report["runs"]] == ["finished"] * 3, done.stderr
    assert not list(caller.glob("out/*/checkpoint.previous.*"))

    assert report["trials"] == ["finished"], done.stderr
    assert Run.open(caller / "searched" / "trial-1-seed-0").metrics()[0]["marked"] == 1

    *slow, console = (Run.open(caller / row["run"]) for row in report["runs"])
    # More than one loss may be reported: Ray can place work on a node before it notices the death.
    (lost,) = (run for run in slow if f"{run.path.name} lost its node" in done.stderr)
    assert [row["steps"] for row in lost.metrics()] == list(range(32, 4_801, 32))
    before = report["before_kill"][lost.path.name]
    assert before[-1]["steps"] < 4_800
    assert lost.metrics()[0] == before[0]  # with its timings, so it was not played again
    settings = {"envs": 1, "steps": 4_800, "seed": lost.config.run.seed}
    unbroken = ramcade.train(FAULTY, "q-learning", out=tmp_path / "unbroken", quiet=True, **settings)
    assert np.array_equal(*(ramcade.load(run).weights["actor.values"] for run in (lost, unbroken)))
    tasks = console.config.task, ramcade.load(console.path / "policy.safetensors").task
    assert {task.rom for task in tasks} == {str(caller / "mine.nes")}
