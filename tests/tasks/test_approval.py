import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.tasks.config import TaskConfig

MODULE = """
import pathlib, gymnasium
pathlib.Path("ran").touch()
gymnasium.register("Maze-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=5)
"""
GAME = "maze:Maze-v0"
TINY = "--steps", 16, "--set", "envs=2", "--set", "horizon=8", "--set", "validation_episodes=0"


def forget():
    """Leave this process as a new one would be."""
    for name in [name for name in sys.modules if name.partition(".")[0] in ("maze", "mazes")]:
        del sys.modules[name]
    gymnasium.registry.pop("Maze-v0", None)
    Path("ran").unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def module(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("maze.py").write_text(MODULE)
    yield
    forget()


@pytest.fixture
def strangers(cli, monkeypatch, tmp_path):
    """A run and a recording of the module's env, made under another ramcade home."""
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("RAMCADE_HOME", str(tmp_path / "their-home"))
        assert cli("train", GAME, "--out", "run", *TINY).status == 0
        ramcade.evaluate("run", 1).best.save("play.rec")
    forget()


def recording_of(game, /, **arguments):
    ramcade.Recording(made_by="person", task=TaskConfig(game=game, env=arguments), seed=0, inputs=[(0, 2)]).save(
        "play.rec"
    )
    return "play.rec"


@pytest.mark.slow
def test_a_strangers_files_run_no_code_until_the_module_is_approved(cli, strangers, tmp_path):
    for command in (
        ["watch", "play.rec"],
        ["watch", "run"],
        ["eval", "run"],
        ["eval", "run/policy.safetensors"],
        ["eval", "run", "--set", "no_such_setting=1"],
        ["resume", "run", "--steps", 32],
        ["audit", "run"],
    ):
        result = cli(*command)
        assert result.status == 2, command
        assert "`ramcade approve maze`" in result.err and str(tmp_path / "maze.py") in result.err, command
    for command in (["info", "play.rec"], ["info", "run"], ["report", "run"], ["report", "maze.py"]):
        cli(*command)
    cli("train", "CartPole-v1", "--agent", "bc", "--demos", "play.rec", "--steps", 16)
    assert cli("approve", "maze", "--json").json["file"] == str(tmp_path / "maze.py")
    assert not Path("ran").exists()
    assert cli("eval", "run", "--episodes", 1).status == 0
    assert Path("ran").exists()


def test_naming_the_game_approves_it(cli, strangers):
    assert cli("eval", "run", "--game", GAME, "--episodes", 1).status == 0


def test_approval_is_remembered_for_one_file_only(cli, tmp_path, monkeypatch):
    assert cli("train", GAME, "--out", "run", *TINY).status == 0
    forget()
    assert cli("resume", "run", "--steps", 32).status == 0
    forget()
    (tmp_path / "download").mkdir()
    shutil.copy("maze.py", "download")
    monkeypatch.syspath_prepend(tmp_path / "download")
    assert str(tmp_path / "download" / "maze.py") in cli("eval", "run").err
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["mazes.small", "mazes.plain.small", "mazes.missing"])
def test_finding_a_dotted_module_does_not_import_its_package(cli, name):
    Path("mazes/plain").mkdir(parents=True)
    for file in ("__init__.py", "small.py", "plain/small.py"):
        Path("mazes", file).write_text(MODULE)
    assert f"`ramcade approve {name}`" in cli("watch", recording_of(f"{name}:Maze-v0")).err
    assert not Path("ran").exists()


@pytest.mark.parametrize("arguments", [{"game": GAME}, {"game": "ramcade/cavern-v0", "env": {"game": GAME}}])
def test_stored_arguments_cannot_name_the_module(cli, arguments):
    assert "`ramcade approve maze`" in cli("watch", recording_of("ramcade/cavern-v0", **arguments)).err
    assert not Path("ran").exists()


def test_a_file_in_the_working_folder_cannot_stand_in_for_the_atari_extra(cli, monkeypatch):
    Path("ale_py.py").write_text(MODULE)
    recording = recording_of("ALE/Pong-v5")
    cli("watch", "missing.rec")  # imports all that the command needs
    monkeypatch.delitem(sys.modules, "ale_py", raising=False)
    monkeypatch.setattr(sys, "path", [])  # as if the extra were not installed
    assert "needs the 'atari' extra" in cli("watch", recording).err
    assert not Path("ran").exists()


def test_a_missing_module_cannot_be_approved():
    with pytest.raises(RamcadeError, match="no module 'no_such_module'"):
        ramcade.approve("no_such_module")


def test_naming_works_when_the_home_cannot_be_written(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("RAMCADE_HOME", str(Path("file/home").absolute()))
    assert ramcade.make(GAME).reset(seed=0)[0].shape == (4,)


@pytest.mark.slow
def test_python_m_imports_from_the_working_folder_only_what_is_named():
    for name in ("av", "torch", "gymnasium", "numpy", "argparse"):
        Path(f"{name}.py").write_text("open('shadowed', 'w')")

    def run(*arguments):
        command = [sys.executable, "-m", "ramcade", *map(str, arguments), "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)

    assert "`ramcade approve maze`" in run("watch", recording_of(GAME))["error"]
    assert not Path("ran").exists()
    assert run("train", GAME, *TINY)["steps"] == 16
    assert not Path("shadowed").exists()
