import io
import json
import shutil
import zipfile
from contextlib import closing

import av
import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.blocks.commands import KEYS
from ramcade.demos import dataset
from ramcade.demos.minerl import reader
from ramcade.demos.minerl.writer import dataset_recordings, write_dataset
from ramcade.demos.recordings import read_recordings
from ramcade.demos.trajectories import replay_demonstrations
from ramcade.runs.demonstrations import load_demonstrations
from ramcade.runs.options import make_run_config
from ramcade.tasks.resolve import resolve


def write_trajectory(root, name="v3_alias_0-9", steps=6, lead=3, success="True", env="MineRLNavigate-v0", **changed):
    """Write a trajectory in MineRL's version 3 format. The frame of tick t has the grey level 100 + 10 t."""
    folder = root / env / name
    folder.mkdir(parents=True)
    with av.open(str(folder / "recording.mp4"), "w") as container:
        stream = container.add_stream("libx264", 20)
        stream.width = stream.height = 64
        for tick in range(-lead, steps + 1):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), 100 + 10 * tick, np.uint8))))
        container.mux(stream.encode())
    arrays = {f"action${key}": np.full(steps, key in ("forward", "sprint"), np.int64) for key in KEYS}
    arrays |= {"action$camera": np.zeros((steps, 2), np.float32), "action$place": np.array(["none"] * steps)}
    arrays["action$camera"][2] = 0, -14
    arrays |= {"observation$compassAngle": 18.0 * np.arange(steps + 1), "reward": np.arange(steps, dtype=np.float32)}
    np.savez_compressed(folder / "rendered.npz", **arrays | {"observation$inventory$dirt": [0] * (steps + 1)} | changed)
    (folder / "metadata.json").write_text(json.dumps({"success": success, "duration_steps": steps}))
    return folder


def load_dataset(root, game="navigate", **settings):
    config = make_run_config(game, "bc", None, {"datasets": [str(root)], **settings})
    return load_demonstrations(config.run, resolve(config.task), []).dataset


def test_the_video_is_aligned_by_its_end_and_each_step_is_labelled(tmp_path):
    write_trajectory(tmp_path)
    found = load_dataset(tmp_path, frame_skip=2, stack=2, actions="forward,forward+yaw:-15,yaw:15")
    seen = found.observations(np.arange(4))
    assert seen["pov"].mean(axis=(2, 3, 4)) == pytest.approx(
        np.array([[0, 0], [0, 20], [20, 40], [40, 60]]) + 100, abs=4
    )
    assert seen["status"][:, -1, 0] == pytest.approx([0, 0.2, 0.4, 0.6])
    assert (found.actions.tolist(), found.rewards.tolist(), found.terminal_rows) == ([0, 1, 0, -1], [1, 5, 9, 0], [2])


def cut_without_encoding(video, first):
    """Do as `ffmpeg -ss T -i IN -vcodec copy` does: keep the packets since the keyframe, and hide the early ones."""
    with av.open(io.BytesIO(video.read_bytes())) as source, av.open(str(video), "w") as target:
        stream = source.streams.video[0]
        copy, shift = target.add_stream_from_template(stream), int(first / 20 / stream.time_base)
        for packet in source.demux(stream):
            if packet.size:
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, copy
                target.mux(packet)
    with av.open(str(video)) as cut:
        assert sum(packet.is_discard for packet in cut.demux()) == first


@pytest.mark.parametrize("hidden", [2, 5])
def test_the_pre_roll_of_a_cut_video_is_not_counted(tmp_path, hidden):
    cut_without_encoding(write_trajectory(tmp_path, lead=5) / "recording.mp4", hidden)
    seen = load_dataset(tmp_path, frame_skip=1).observations(np.arange(7))
    assert seen["pov"].mean(axis=(1, 2, 3)) == pytest.approx(100 + 10 * np.arange(7), abs=4)


def test_success_and_length_filter_the_trajectories(tmp_path):
    for name, steps, success in (("v3_a", 4, "True"), ("v3_b", 5, "False"), ("v4_c", 7, True)):
        write_trajectory(tmp_path, name, steps, success=success)

    def steps(**filters):
        return load_dataset(tmp_path, frame_skip=1, **filters).num_steps

    assert (steps(), steps(only_successes=True), steps(shortest_demo=5), steps(longest_demo=5)) == (16, 11, 12, 9)
    with pytest.raises(RamcadeError, match="No demonstration is left"):
        steps(shortest_demo=8)


def test_a_diamond_is_told_by_its_reward_and_not_by_minerls_flag(tmp_path):
    won = write_trajectory(
        tmp_path, env="MineRLObtainDiamond-v0", success=False, reward=np.array([0, 0, 0, 0, 0, 1024])
    )
    assert reader.Trajectory.read(won).success


def _scramble_late_frames(folder):
    video = bytearray((folder / "recording.mp4").read_bytes())
    end = video.index(b"moov") - 4
    video[end - 60 : end] = b"\xff" * 60
    (folder / "recording.mp4").write_bytes(video)


def _bomb(folder):
    with zipfile.ZipFile(folder / "rendered.npz", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("filler.npy", bytes(2**21))


DAMAGE = {
    "no video": lambda folder: (folder / "recording.mp4").unlink(),
    "cut video": lambda folder: (folder / "recording.mp4").write_bytes((folder / "recording.mp4").read_bytes()[:900]),
    "scrambled video": _scramble_late_frames,
    "empty arrays": lambda folder: (folder / "rendered.npz").write_bytes(b""),
    "no actions": lambda folder: np.savez(folder / "rendered.npz", reward=np.zeros(6)),
    "too many steps": lambda folder: np.savez(folder / "rendered.npz", reward=np.zeros(60)),
    "a pickle": lambda folder: np.savez(folder / "rendered.npz", reward=np.array([{}], object)),
    "a bomb": _bomb,
    "no json": lambda folder: (folder / "metadata.json").write_text("{"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_trajectory_is_named_and_skipped(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(reader, "MAX_ARRAY_BYTES", 2**20)
    DAMAGE[kind](write_trajectory(tmp_path, "v3_broken"))
    write_trajectory(tmp_path, "v3_whole", steps=4)
    with pytest.warns(RamcadeWarning, match="damaged trajectory .*v3_broken. Its"):
        found = load_dataset(tmp_path, frame_skip=1)
    assert (found.num_steps, found.episode_starts, found.terminal_rows) == (4, [0], [3])


def test_a_dataset_that_does_not_fit_is_refused(tmp_path):
    write_trajectory(tmp_path)
    hidden = write_trajectory(tmp_path, env="MineRLTreechopVectorObf-v0", **{"action$vector": np.zeros((6, 64))})
    for game, root, settings, message in [
        ("treechop", tmp_path, {}, "has no MineRLTreechop-v0, only MineRLNavigate-v0"),
        ("treechop", hidden.parent, {}, "obfuscated"),
        ("navigate", tmp_path, {"obs": "compact"}, "Use --obs pixels"),
        ("CartPole-v1", tmp_path, {}, "is a MineRL dataset"),
    ]:
        with pytest.raises(RamcadeError, match=message):
            load_dataset(root, game, **settings)


def test_observations_past_the_memory_limit_come_back_from_the_disk(tmp_path, monkeypatch):
    write_trajectory(tmp_path)
    rows = np.array([6, 0, 3, 3, 1])
    whole = load_dataset(tmp_path, frame_skip=1).observations(rows)
    monkeypatch.setattr(dataset, "IN_MEMORY_BYTES", 30_000)
    monkeypatch.setenv("RAMCADE_CACHE", str(tmp_path / "cache"))
    with closing(load_dataset(tmp_path, frame_skip=1)) as spilled:
        assert np.array_equal(spilled.observations(rows)["pov"], whole["pov"])
    assert not list((tmp_path / "cache").iterdir())


def test_our_own_play_makes_a_dataset_with_the_same_transitions(tmp_path):
    (recording,) = ramcade.demonstrate("obtain-diamond", 1, max_frames=202)
    (folder,) = write_dataset([recording], tmp_path)
    assert (folder.parent.name, "script" in folder.name) == ("MineRLObtainDiamond-v0", True)
    assert list(dataset_recordings(tmp_path)) == [recording]
    config = make_run_config("obtain-diamond", "ppo", None, {"obs": "pixels"})
    direct, read = (
        replay_demonstrations([recording], resolve(config.task)).dataset,
        load_dataset(tmp_path, "obtain-diamond"),
    )
    assert np.array_equal(direct.actions, read.actions) and np.array_equal(direct.rewards, read.rewards)
    ours, theirs = (each.observations(np.arange(len(direct))) for each in (direct, read))
    assert np.array_equal(ours["status"], theirs["status"])
    assert np.abs(ours["pov"].astype(int) - theirs["pov"]).mean() < 5


def test_writing_a_dataset_replaces_nothing_and_stores_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recordings = ramcade.demonstrate("treechop", 1, max_frames=8)
    (tmp_path / "VERSION").write_text("3")
    (first,) = write_dataset(recordings, tmp_path)
    (first / "metadata.json").write_text("edited")
    (second,) = write_dataset(recordings, tmp_path)
    assert [(tmp_path / "VERSION").read_text(), (first / "metadata.json").read_text()] == ["3", "edited"]
    assert "/" not in (second / "metadata.json").read_text()


def test_the_commands_take_a_dataset(cli, tmp_path):
    cli("demos", "treechop", "--episodes", 2, "--out", "demos", "--set", "max_frames=40")
    assert cli("convert", "demos", "data").status == cli("convert", "data", "again").status == 0
    assert read_recordings("again") == read_recordings("demos")
    facts = cli("info", "data", "--json").json
    assert (facts["episodes"], facts["steps"], facts["made_by"]) == (2, 80, ["script, in ramcade's world"])
    assert cli("train", "treechop", "--agent", "bc", "--demos", "data", "--steps", 1, "--set", "updates=1").status == 0
    shutil.rmtree("data")
    assert "holds no MineRL trajectories" in cli("resume", "runs/treechop-bc-1", "--steps", 200).err
    write_trajectory(tmp_path / "real")
    assert "was not played in ramcade's world" in cli("convert", "real", "back").err


def test_subtasks_are_found_in_the_inventory_unless_the_metadata_has_its_own(tmp_path):
    inventory = {
        "observation$inventory$log": [0, 0, 1, 0, 0, 1, 1],
        "observation$inventory$planks": [0, 0, 0, 4, 4, 4, 4],
    }
    folder = write_trajectory(tmp_path, env="MineRLObtainDiamond-v0", reward=[0, 1, 2, 0, 0, 1024], **inventory)
    assert reader.Trajectory.read(folder).first_gains == {"log": 2, "planks": 3, "diamond": 6}
    (folder / "metadata.json").write_text(json.dumps({"subtasks": {"log": 4}}))
    assert reader.Trajectory.read(folder).first_gains == {"log": 4}
    for damaged in ({"log": 7}, {"log": "4"}, [4]):
        (folder / "metadata.json").write_text(json.dumps({"subtasks": damaged}))
        with pytest.raises(RamcadeError, match=r"metadata\.json cannot be used"):
            reader.Trajectory.read(folder)


@pytest.mark.slow
def test_a_subtask_is_the_same_steps_of_a_recording_and_of_its_dataset(tmp_path):
    game, subtask = "obtain-iron-pickaxe", {"after_item": "planks", "until_item": "wooden_pickaxe"}
    recordings = ramcade.demonstrate(game, 1, max_frames=900) + ramcade.demonstrate(game, 1, max_frames=20)
    folder, _ = write_dataset(recordings, tmp_path)
    gains = json.loads((folder / "metadata.json").read_text())["subtasks"]
    assert gains["log"] < gains["planks"] < gains["wooden_pickaxe"]
    assert reader.describe_dataset(tmp_path)["subtasks"]["planks"] == 1

    from_dataset = load_dataset(tmp_path, game, **subtask)
    config = make_run_config(game, "bc", None, subtask, demos=recordings)
    from_recordings = load_demonstrations(config.run, resolve(config.task), recordings).dataset
    for found in (from_dataset, from_recordings):
        assert len(found.episode_starts) == 1
        assert found.rewards[found.rewards > 0].tolist()[-1] == found.rewards[-2] == 8
        assert found.rewards.sum() == 4 + 4 + 8  # sticks, a table and the pickaxe
    assert from_dataset.actions.tolist() == from_recordings.actions.tolist()


@pytest.mark.parametrize(
    ("game", "cause"), [("treechop", "Unknown item of treechop 'plank'"), ("navigate", "no items")]
)
def test_a_subtask_that_the_game_lacks_is_refused(game, cause):
    with pytest.raises(RamcadeError, match=cause):
        make_run_config(game, "bc", None, {"until_item": "plank"})
