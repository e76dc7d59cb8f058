"""These files were written in each format's first version. They are never made again: every release must open them."""

import shutil
from pathlib import Path

import pytest

import ramcade
from ramcade.demos.arrays import replay_all
from ramcade.envs.replay import Replay

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")


def test_the_run_evaluates_as_it_did_and_goes_on(tmp_path):
    run = shutil.copytree(HERE / "run", tmp_path / "run")
    result = ramcade.evaluate(run, 4)
    assert [episode.outcome.steps for episode in result.episodes] == [80, 80, 81, 80]
    assert result.returns == pytest.approx([13.24] * 4)
    metrics = ramcade.resume(run, steps=16_640, quiet=True).metrics()
    assert [row["steps"] for row in metrics] == list(range(256, 16_641, 256))
    assert metrics[-1]["recent_episodes"] >= metrics[-2]["recent_episodes"] > 0


def test_the_consoles_recording_replays_to_its_checksums():
    replay = Replay(ramcade.Recording.load(HERE / "cavern.rec"))
    assert (len(list(replay)), replay.drifted_at) == (483, None)


def test_the_block_worlds_recording_chops_the_same_logs():
    recording = ramcade.Recording.load(HERE / "treechop.rec")
    assert replay_all([recording], recording.task).lessons.rewards.sum() == 17


def test_the_game_file_pays_as_it_did():
    result = ramcade.evaluate(ramcade.load(HERE / "run"), 1, game=HERE / "game.toml")
    assert result.returns == pytest.approx([13.24])
