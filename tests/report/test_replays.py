"""What `watch`, `map` and `audit` say of a replay, the options that they take, and the files that they leave alone."""

import sys
from pathlib import Path

import av
import gymnasium
import pytest
from PIL import Image

import ramcade
from ramcade import RamcadeError
from ramcade.demos.fm2 import write_fm2
from ramcade.tasks.recording import Outcome, Recording, pack

pytestmark = pytest.mark.filterwarnings("ignore::ramcade.RamcadeWarning")

WON = Outcome(ending="success", steps=3, total_reward=77)
UNSEEDED = """
import itertools, gymnasium, numpy as np

class Coin(gymnasium.Env):
    '''Only its first two episodes are won.'''
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}
    action_space = observation_space = gymnasium.spaces.Discrete(2)
    episodes = itertools.count()

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        won = next(self.episodes) < 2
        return 0, float(won), True, False, {"is_success": won}

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)

gymnasium.register("Coin-v0", Coin)
"""


@pytest.fixture(scope="module")
def win():
    best = ramcade.evaluate("cavern", 2).best
    assert best.outcome.success
    return best


@pytest.fixture(scope="module")
def short():
    return ramcade.evaluate(lambda ram: 0, 1, game="cavern", max_frames=60).best


@pytest.fixture
def coin(cli):
    """The id of an env that ignores its seed, in the working folder."""
    Path("unseeded.py").write_text(UNSEEDED)
    yield "unseeded:Coin-v0"
    sys.modules.pop("unseeded", None)
    gymnasium.registry.pop("Coin-v0", None)


def without_inputs(recording):
    return recording.replace(inputs=[(0, recording.length)])


def test_a_win_that_replays_is_captioned_as_one(win):
    video = ramcade.watch(win, speed=200)
    assert (video.caption, video.drifted) == (
        f"a recording (agent): success, return {win.outcome.total_reward:.2f}",
        False,
    )


@pytest.mark.parametrize("change", [without_inputs, lambda win: win.replace(inputs=pack(win.actions[:50].tolist()))])
def test_a_console_replay_that_no_longer_wins_is_captioned_with_what_it_showed(cli, win, change):
    change(win).save("play.rec")
    data = cli("watch", "play.rec", "--speed", 200, "--json").json
    assert data["drifted"] and "success" not in data["caption"]
    assert float(data["caption"].rpartition("return ")[2]) < 1


def test_a_block_world_replay_is_captioned_with_what_it_showed():
    recording = ramcade.evaluate("scripted", 1, game="treechop", max_frames=3).best
    video = ramcade.watch(recording.replace(outcome=WON))
    assert video.drifted and video.caption.endswith("return 0.00") and "success" not in video.caption


def test_an_env_that_ignores_its_seed_is_not_captioned_as_a_win(coin):
    video = ramcade.watch(lambda state: 0, game=coin, episodes=2)
    assert video.drifted and "differs" in video.caption and ": success" not in video.caption


def test_the_clip_of_a_report_says_that_it_differs(coin):
    page = ramcade.write_report(lambda state: 0, game=coin, episodes=2).path.read_text()
    assert "best of 2 episodes, whose replay differs" in page


def test_a_grid_a_map_and_an_audit_count_the_replays_that_differ(cli, short):
    short.save("plays/1.rec")
    without_inputs(short).save("plays/2.rec")
    assert ramcade.watch("plays", grid=True, speed=20).caption == "2 recordings, of which the replay differs in 1"
    assert cli("map", "plays", "--no-video", "--json").json["drifted"] == 1
    assert "differs from the recording in 1" in ramcade.audit("cavern", demos="plays", steps=0, quiet=True).notes[-1]


@pytest.mark.slow
def test_a_movie_is_read_as_a_recording_is(cli, short):
    write_fm2(short, "movie.fm2")
    data = cli("watch", "movie.fm2", "--json").json
    assert (data["out"], data["seconds"]) == ("movie.mp4", pytest.approx(short.length / 60, rel=0.01))
    assert cli("watch", "movie.fm2", "--game", "cavern", "--speed", 20).status == 0
    assert cli("map", "movie.fm2", "--no-video", "--json").json["cells"] > 1


def test_a_recordings_game_may_be_named_after_its_comments_have_changed_but_not_its_rules(short):
    commented = short.replace(task=short.task.replace(source=f"# An older comment.\n{short.task.source}"))
    assert not ramcade.watch(commented, game="cavern", speed=20).drifted
    edited = short.replace(task=short.task.replace(source=f"{short.task.source}\n[rewards.new]\nx = {{ value = 1 }}\n"))
    with pytest.raises(RamcadeError, match="Remove --game"):
        ramcade.watch(edited, game="cavern")


def test_naming_the_game_of_a_recording_approves_its_module(cli, coin, monkeypatch, tmp_path):
    ramcade.evaluate(lambda state: 0, 1, game=coin).best.save("play.rec")
    del sys.modules["unseeded"], gymnasium.registry["Coin-v0"]
    monkeypatch.setenv("RAMCADE_HOME", str(tmp_path / "another home"))
    assert cli("watch", "play.rec").status == 2
    assert "Remove --game" in cli("watch", "play.rec", "--game", "cavern").err
    assert "unseeded" not in sys.modules
    assert cli("watch", "play.rec", "--game", coin).status == 0


def test_ones_own_policy_beside_a_strangers_run_does_not_approve_its_module(coin, monkeypatch, tmp_path):
    ramcade.train(coin, "sarsa", out="run", envs=1, steps=8, quiet=True)
    del sys.modules["unseeded"], gymnasium.registry["Coin-v0"]
    monkeypatch.setenv("RAMCADE_HOME", str(tmp_path / "another home"))
    with pytest.raises(RamcadeError, match="ramcade approve"):
        ramcade.write_report("run", lambda state: 0)
    assert "unseeded" not in sys.modules


@pytest.mark.slow
def test_a_limit_can_be_lifted(cli):
    policy = ramcade.load("cavern")
    policy.task = policy.task.replace(max_frames=12)
    assert ramcade.watch(policy, episodes=1, speed=200).caption.startswith("one episode: time limit")
    assert ramcade.watch(policy, episodes=1, speed=200, max_frames=None).caption.startswith("one episode: success")
    assert ramcade.write_maps(policy, "maps", episodes=1, video=False, max_frames=None).cells > 10
    assert ramcade.audit(policy, steps=0, episodes=1, quiet=True, max_frames=None).steps > 10


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["watch", "play.rec", "--set", "max_frames=none"], "'max_frames' cannot apply"),
        (["map", "play.rec", "--set", "patience=none"], "'patience' cannot apply"),
        (["watch", "lake.rec", "--rom", "x.nes"], "has no ROM"),
        (["audit", "cavern", "--episodes", 2], "is for a run's policy"),
        (["audit", "cavern", "--set", "nonsense=none"], "nonsense"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(cli, short, arguments, complaint):
    short.save("play.rec")
    ramcade.evaluate(lambda state: 0, 1, game="FrozenLake-v1").best.save("lake.rec")
    result = cli(*arguments)
    assert (result.status, complaint in result.err) == (2, True)


@pytest.mark.parametrize("name", ["mine.mp4", "mine.gif"])
def test_watch_replaces_its_own_videos_and_a_users_only_by_force(cli, short, name):
    if name == "mine.gif":
        Image.new("P", (4, 4)).save(name)
    else:
        with av.open(name, "w") as container:
            stream = container.add_stream("libx264", 30, width=16, height=16)
            container.mux([*stream.encode(av.VideoFrame(16, 16, "yuv420p")), *stream.encode()])
    mine, command = Path(name).read_bytes(), ("watch", short.save("play.rec"), "--out", name, "--speed", 20)
    assert ("--force" in cli(*command).err, Path(name).read_bytes()) == (True, mine)
    assert (cli(*command, "--force").status, cli(*command).status) == (0, 0)


@pytest.mark.slow
def test_map_replaces_its_own_pictures_and_a_users_only_by_force(cli, short):
    Image.new("RGB", (4, 4)).save("flow.png")
    command = ("map", short.save("play.rec"), "--out", ".")
    assert "flow.png" in cli(*command).err
    assert (Image.open("flow.png").size, Path("world.png").exists()) == ((4, 4), False)
    assert (cli(*command, "--force").status, cli(*command).status) == (0, 0)


@pytest.mark.slow
def test_audit_replaces_no_recording_and_repeats_none(cli, short):
    def files(**options):
        result = ramcade.audit("cavern", "found", demos=short, steps=0, reward="pickups", quiet=True, **options)
        return result.findings[0].files

    first, _ = files()
    without_inputs(short).save(first)
    second, clip = files()
    assert (Recording.load(first).inputs, second.stem) == (without_inputs(short).inputs, f"{first.stem}-2")
    assert (files(), files(force=True)[0]) == ([second, clip], first)
