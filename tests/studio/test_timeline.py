import numpy as np
import pytest

from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.studio.timeline import Timeline
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.resolve import resolve, resolve_recording


@pytest.mark.filterwarnings("ignore::ramcade.envs.playback.ReplayDrift")
def test_a_replay_of_the_block_world_with_another_return_has_drifted():
    timeline = Timeline(resolve(TaskConfig(game="treechop")))
    timeline.play([0] * 3)
    recording = timeline.recording()
    for total_reward, drifted_at in ((0, None), (1, 3)):
        replayed = Timeline.from_recording(
            recording.replace(outcome=recording.outcome.replace(total_reward=total_reward))
        )
        replayed.seek(3)
        assert replayed.drifted_at == drifted_at


@pytest.mark.slow
@pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")
@pytest.mark.parametrize("game", ["cavern", "meadow", "atari-breakout"])
def test_an_episode_that_was_rewound_replays_exactly(game):
    timeline = Timeline(resolve(TaskConfig(game=game)))
    rng = np.random.default_rng(0)
    for frame in (0, 130, 0, 250, 120):
        timeline.seek(frame)
        timeline.play(np.repeat(rng.choice([0x80, 0x41, 0x20], 9), 30).tolist())
    recording = timeline.recording()
    with make_env(resolve_recording(recording).without_observations(), threads=1) as envs:
        list(replay(recording, envs, frame_by_frame=True))
        assert np.array_equal(envs.backend.console.ram_of(0), timeline.envs.backend.console.ram_of(0))
    assert timeline.frame == 390 and len(recording.emulation.checksums) > 2


@pytest.mark.slow
@pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")
def test_a_replay_that_is_taken_over_gives_a_recording_with_the_right_checksums():
    original = Timeline(resolve(TaskConfig(game="cavern")))
    original.play([0x80] * 300)
    timeline = Timeline.from_recording(original.recording())
    timeline.seek(250)
    timeline.seek(130)
    timeline.play([0x40] * 100)
    recording = timeline.recording()
    assert recording.inputs == [(0x80, 130), (0x40, 100)]
    assert [frame for frame, _ in recording.emulation.checksums] == [0, 60, 120, 180, 230]
    replayed = Timeline.from_recording(recording)
    replayed.seek(230)
    assert replayed.drifted_at is None
