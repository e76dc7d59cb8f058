"""What every command does with its output, and with settings and paths that it cannot use."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ramcade.games.game import LIBRARY
from ramcade.runs.run import Run

STORED = Path(__file__).parents[1] / "stored"


def test_control_codes_in_a_file_or_a_name_are_spelt_out(cli):
    lines = [line for line in (LIBRARY / "cavern.toml").read_text().splitlines() if not line.startswith("title")]
    Path("game.toml").write_text("\n".join([r'title = "\u001b]0;x\u0007\u009b2J\u202e\rend"', *lines]))
    assert r"\x1b]0;x\x07\x9b2J\u202e\rend" in cli("info", "game.toml").out
    assert cli("info", "game.toml", "--json").json["title"].startswith("\x1b]0;x\x07")
    assert r"\x1b[2J" in cli("resume", "\x1b[2J").err


@pytest.mark.skipif(os.name == "nt", reason="a name on Windows cannot hold these")
def test_progress_shows_a_name_as_text(cli):
    result = cli("train", "FrozenLake-v1", "--agent", "random", "--steps", 1, "--out", "\x1b[2J[red]:smile:")
    assert r"in \x1b[2J[red]:smile:" in result.err
    assert "\x1b" not in result.out + result.err


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--help"], ["games"], ["nonsense", "--json"]])
def test_a_closed_pipe_is_no_error(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "ramcade", *arguments], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert b"BrokenPipe" not in done.stderr
    assert done.returncode == (2 if "nonsense" in arguments else 0)


@pytest.mark.parametrize(
    "command", ["resume r", "eval r", "info r", "watch r", "report r", "map r", "roms add r", "train cavern --out r/a"]
)
def test_a_folder_that_may_not_be_entered_is_named(cli, monkeypatch, command):
    def denying(function):
        def denied(path, *arguments, **options):
            if not isinstance(path, int) and "r" in Path(os.fsdecode(path)).parts[-2:-1]:
                raise PermissionError(13, "Permission denied", os.fspath(path))
            return function(path, *arguments, **options)

        return denied

    shutil.copytree(STORED / "run", "r")
    Path("r/a.nes").touch()
    monkeypatch.setattr(os, "stat", denying(os.stat))
    result = cli(*command.split())
    assert (result.status, "Permission denied" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("command", "pair"),
    [
        *(("train cavern", pair) for pair in ("out=5", "init=[1]", "agent={}", "preset=[]", "self=1", "demos=5")),
        *(("train cavern", pair) for pair in ("learning_rate=none", "bogus=none")),
        *(("demos treechop", pair) for pair in ("episodes=many", "seed=[]", "bogus=none", "source=x")),
        *(("solve cavern", pair) for pair in ("self=1", "bogus=none", "force=true", "seed=none")),
        *((f"watch {STORED.as_posix()}/cavern.rec", pair) for pair in ("rom=5", "obs=none", "force=1")),
        ("check cavern", "folder=x"),
        ("eval cavern", "self=1"),
    ],
)
def test_a_reserved_or_wrongly_typed_setting_is_refused(cli, tmp_path, command, pair):
    result = cli(*command.split(maxsplit=1), "--set", pair)
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert pair.partition("=")[0][:4] in result.err.lower()


@pytest.mark.slow
def test_none_lifts_a_limit_of_a_preset_and_is_a_kind_of_scaling(cli):
    settings = ["replay_size=none", "scaling=none", "horizon=1", "max_frames=none"]
    Path("game.toml").write_text((LIBRARY / "cavern.toml").read_text() + "\n[presets.barajas2020]\nmax_frames = 50\n")
    pairs = [word for pair in settings for word in ("--set", pair)]
    assert cli("train", "game.toml", "--preset", "barajas2020", "--steps", 1, "--out", "r", *pairs).status == 0
    config = Run.open("r").config
    assert (config.settings["replay_size"], config.settings["scaling"], config.task.max_frames) == (None, "none", None)
