"""Playing a trained policy, and training a tabular one, need no torch."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ramcade
from ramcade.runs.run import Run

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())
NETWORKS = {"dense": "a2c", "recurrent": "recurrent-ppo", "convolutional": "blocks"}

COMMANDS = {
    "tabular": ["train", "FrozenLake-v1", "--agent", "q-learning", "--steps", "4096", "--out", "table"],
    "resume": ["resume", "table", "--steps", "8192"],
    "planner": ["train", "FrozenLake-v1", "--agent", "value-iteration", "--out", "plan"],
    "info": ["info", "dense"],
    "report": ["report", *NETWORKS, "table", "--episodes", "1", "--out", "report.html"],
}
for kind in NETWORKS:
    COMMANDS[f"eval {kind}"] = ["eval", kind, "--episodes", "3", "--rule", "greedy"]
    COMMANDS[f"watch {kind}"] = ["watch", kind, "--episodes", "1", "--speed", "16", "--out", f"{kind}.mp4"]

SCRIPT = """
import contextlib, io, json, sys

sys.modules["torch"] = None  # Importing it now fails, as if it were not installed.
from ramcade.cli import main

results = {}
for name, arguments in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main([*arguments, "--json"])
    assert status == 0, name
    results[name] = json.loads(out.getvalue())
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("without-torch")


@pytest.fixture(scope="module")
def results(folder):
    """Run all the commands in one process, which loads each emulator once, and return each one's JSON."""
    for kind, name in NETWORKS.items():
        shutil.copytree(STORED / "runs" / name, folder / kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAMCADE_HOME", str(folder / "home"))
        process = subprocess.run(
            [sys.executable, "-c", SCRIPT, json.dumps(COMMANDS)], cwd=folder, capture_output=True, text=True
        )
    if process.returncode:
        pytest.fail(process.stderr, pytrace=False)
    return json.loads(process.stdout)


def test_the_stored_runs_cover_each_kind_of_network():
    specs = {kind: ramcade.load(STORED / "runs" / name).spec for kind, name in NETWORKS.items()}
    assert [kind for kind, spec in specs.items() if spec.core] == ["recurrent"]
    assert "picture" in {part.kind for part in specs["convolutional"].inputs.values()}


@pytest.mark.parametrize("kind", NETWORKS)
def test_eval_scores_as_it_did_with_torch(results, kind):
    assert results[f"eval {kind}"]["returns"] == pytest.approx(EXPECTED[NETWORKS[kind]]["returns"])


@pytest.mark.parametrize("kind", NETWORKS)
def test_watch_writes_a_video(results, folder, kind):
    assert results[f"watch {kind}"]["seconds"] > 0
    assert (folder / f"{kind}.mp4").stat().st_size > 500


def test_the_report_shows_every_run(results, folder):
    assert not results["report"]["problems"]
    page = (folder / "report.html").read_text("utf-8")
    assert all(game in page for game in {Run.open(folder / kind).task.name for kind in NETWORKS} | {"FrozenLake-v1"})


def test_tabular_agents_train_and_resume(results, folder):
    assert Run.open(folder / "table").steps == 8192
    assert ramcade.load(folder / "plan").weights["actor.values"].max() > 0.5
