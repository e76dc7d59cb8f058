"""These files were written in each format's first version. They are never made again: every release must open them."""

import json
import shutil
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import ramcade
from ramcade.demos.trajectories import replay_demonstrations
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.tasks.resolve import configure, resolve, resolve_recording
from tests.stored import screen_env  # noqa: F401 (it registers the env of one run)

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())
"""For each folder of runs/, what the release that made it got from three greedy episodes."""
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
    recording, drifts = ramcade.Recording.load(HERE / "cavern.rec"), []
    with make_env(resolve_recording(recording)) as envs:
        _reset, *frames = replay(recording, envs, frame_by_frame=True, on_drift=drifts.append)
    assert (len(frames), drifts) == (483, [])


def test_the_block_worlds_recording_chops_the_same_logs():
    recording = ramcade.Recording.load(HERE / "treechop.rec")
    assert replay_demonstrations([recording], resolve(recording.task)).dataset.rewards.sum() == 17


def test_the_game_file_gives_the_rewards_that_it_did():
    result = ramcade.evaluate(ramcade.load(HERE / "run"), 1, game=HERE / "game.toml")
    assert result.returns == pytest.approx([13.24])


def test_the_random_agent_still_plays_at_random():
    """Its actions are now drawn from each episode's seed, so its episodes are other ones than it first played."""
    result = ramcade.evaluate(HERE / "runs" / "random", 200)
    actions = np.concatenate([each.actions for each in result.recordings])
    assert actions.mean() == pytest.approx(0.5, abs=0.03)
    assert result.mean_return == pytest.approx(22, abs=3)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "random"])
def test_each_agent_and_console_plays_as_it_did(name):
    warnings.filterwarnings("ignore", "All 3 episodes were identical")
    for source in (HERE / "runs" / name, HERE / "runs" / name / "policy.safetensors"):
        result = ramcade.evaluate(source, 3, rule="greedy")
        assert result.returns == pytest.approx(EXPECTED[name]["returns"])
        assert [episode.outcome.steps for episode in result.episodes] == EXPECTED[name]["lengths"]
        assert [zlib.crc32(each.actions.tobytes()) for each in result.recordings] == EXPECTED[name]["inputs_crc32"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.endswith("iteration")])
def test_each_agent_and_console_resumes_from_its_checkpoint(name, tmp_path):
    folder, steps = shutil.copytree(HERE / "runs" / name, tmp_path / name), EXPECTED[name]["steps"]
    logs = {log: (folder / log).read_bytes() for log in ("metrics.jsonl", "episodes.jsonl")}
    before = load_file(folder / "checkpoint.safetensors")
    run = ramcade.resume(folder, steps=steps + 1, quiet=True)
    assert run.metrics()[-2]["steps"] == steps < run.steps
    assert all((folder / log).read_bytes().startswith(text) for log, text in logs.items())
    after = load_file(folder / "checkpoint.safetensors")
    for key in (key for key in before if key.startswith("agent.optimizer.") and key.endswith(".step")):
        assert after[key] > before[key]  # Adam's count of updates goes on, where a new optimiser's would start again
    if name == "random":  # It has no weights.
        return
    weights = [key for key in before if key.startswith("agent.policy.") and key.endswith((".weight", ".values"))]
    old, new = (np.concatenate([arrays[key].ravel() for key in weights]) for arrays in (before, after))
    assert np.linalg.norm(new - old) <= 0.5 * np.linalg.norm(old)


@pytest.mark.parametrize("name", ["value-iteration", "policy-iteration"])
def test_a_finished_plan_stays_finished(name, tmp_path):
    run = ramcade.resume(shutil.copytree(HERE / "runs" / name, tmp_path / name), quiet=True)
    assert run.steps == EXPECTED[name]["steps"]
    assert ramcade.evaluate(run, 3).returns == EXPECTED[name]["returns"]


@pytest.mark.slow
def test_the_sweep_opens_and_has_nothing_left_to_train(tmp_path):
    folder = shutil.copytree(HERE / "sweep", tmp_path / "sweep")
    files = {path: path.read_bytes() for path in folder.glob("*/*")}
    swept = ramcade.sweep(HERE / "study.toml", folder, quiet=True)
    assert [(row["state"], row["mean_return"]) for row in swept.rows()] == [("finished", n) for n in (9, 10, 0)]
    assert {path: path.read_bytes() for path in folder.glob("*/*")} == files


def ram_from_state(game, emulator=None):
    """Return RAM at the stored state, and twenty steps later."""
    config = resolve(configure(game, {"start": HERE / "states" / f"{game}.state"})).config
    if emulator:
        config = config.replace(rom_identity=config.rom_identity.replace(emulator=emulator))
    with make_env(resolve(config)) as envs:
        first = envs.reset(seed=0)[0][0].copy()
        return first, [envs.step([step % 3])[0][0] for step in range(20)][-1]


@pytest.mark.parametrize(
    ("game", "emulator", "checksums"),
    [("cavern", None, [3287722404, 3359591545]), ("meadow", "pyboy", [1434765331, 730649836])],
)
def test_a_save_state_gives_the_ram_that_it_did(game, emulator, checksums):
    assert [zlib.crc32(ram.tobytes()) for ram in ram_from_state(game, emulator)] == checksums


def test_the_game_boys_state_plays_the_same_game_on_our_own_core():
    """A frame ends ten lines sooner than on PyBoy, so Meadow's frame counter and stack differ, but no more."""
    (first, later), (first_on_pyboy, later_on_pyboy) = ram_from_state("meadow"), ram_from_state("meadow", "pyboy")
    game_state = slice(0xCC00 - 0xC000, 0xDB00 - 0xC000)
    assert np.array_equal(first, first_on_pyboy)
    assert np.array_equal(later[game_state], later_on_pyboy[game_state])
    assert not np.array_equal(later[game_state], first[game_state])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["atari", "blocks", "cartpole", "from-a-recording", "gameboy"])
def test_each_kind_of_recording_replays_without_drifting(name, tmp_path):
    video = ramcade.watch(HERE / "recordings" / f"{name}.rec", tmp_path / "play.mp4", speed=16)
    assert video.seconds > 0
