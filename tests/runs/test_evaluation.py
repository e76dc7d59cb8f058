import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.agents.registry import AGENTS
from ramcade.games.game import LIBRARY
from ramcade.policies.policy import Policy
from ramcade.runs.players import open_player
from tests.runs import small

pytestmark = pytest.mark.slow

LAKE, POLE = "FrozenLake-v1", "CartPole-v1"
POLICIES = """
from dataclasses import dataclass

from beside import RIGHT

def lean(observation):
    return RIGHT if sum(observation) > 0 else 0

@dataclass
class Route:
    step: "int" = 0
    def reset(self):
        self.step = 0
    def select_action(self, observation):
        self.step += 1
        return [1, 1, 2, 2, 1, 2][self.step - 1]

class Needy:
    def __init__(self, size): ...
    def select_action(self, observation): ...

def broken(observation):
    return {}[7]

speed = 3
"""


@pytest.fixture(scope="module")
def firm(tmp_path_factory):
    return ramcade.train(LAKE, "value-iteration", env={"is_slippery": False}, out=tmp_path_factory.mktemp("firm"))


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "beside.py").write_text("RIGHT = 1")
    (tmp_path / "mine.py").write_text(POLICIES, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "mine.py"


def find_policy(given):
    return open_player(given).policy


@pytest.mark.parametrize("slippery", [True, False])
def test_the_random_agent_reaches_the_goal_once_in_72_episodes(slippery, tmp_path):
    run = ramcade.train(LAKE, "random", steps=1, env={"is_slippery": slippery}, out=tmp_path)
    assert ramcade.evaluate(run, 8000).success_rate == pytest.approx(0.0139, abs=0.004)  # three standard errors


def test_one_line_balances_the_pole_and_its_mirror_drops_it():
    short = {"game": POLE, "env": {"max_episode_steps": 100}, "episodes": 300}
    assert ramcade.evaluate(lambda observation: observation.sum() > 0, **short).mean_return == pytest.approx(
        98.8, abs=1.1
    )
    assert ramcade.evaluate(lambda observation: observation.sum() <= 0, **short).mean_return == pytest.approx(
        9.0, abs=0.2
    )


def test_a_seed_fixes_the_episodes_however_many_are_played(firm):
    def lengths(episodes, seed):
        result = ramcade.evaluate(firm, episodes, seed=seed, env={"is_slippery": True})
        return [episode.outcome.steps for episode in result.episodes]

    assert lengths(80, 0)[:10] == lengths(10, 0) != lengths(10, 1)


def test_several_starts_take_turns_and_each_has_its_result(cli, tmp_path):
    game = (LIBRARY / "cavern.toml").read_text()
    further = '[starts.{}]\nscript = [{{ tap = "start", until = "mode == 1" }}, {{ hold = "right", frames = {} }}]\n'
    (tmp_path / "three.toml").write_text(game + further.format("near", 5) + further.format("far", 20))
    (tmp_path / "up.py").write_text("def up(features): return 2 if features.dtype == 'float32' else None")
    arguments = "eval", "up.py:up", "--game", "three.toml", "--rom", LIBRARY / "cavern.nes", "--obs", "features"
    arguments += "--start", "quest,near,far", "--set", "patience=12"

    by_start = cli(*arguments, "--episodes", 8, "--json").json["by_start"]
    assert {start: len(part["returns"]) for start, part in by_start.items()} == {"quest": 3, "near": 3, "far": 2}
    result = cli(*arguments, "--episodes", 2)
    assert "Only the first 2 of the 3 starts" in result.err
    assert [line.split()[:3] for line in result.out.splitlines()[-2:]] == [["quest", "1", "0%"], ["near", "1", "0%"]]


def test_a_named_game_file_is_read_as_it_is_now_however_its_path_is_spelt(cli, tmp_path):
    text = (LIBRARY / "cavern.toml").read_text() + '[rewards.clock]\ntick = { value = "mode == 1", weight = 1 }\n'
    (file := tmp_path / "mine.toml").write_text(text)
    options = {"rom": LIBRARY / "cavern.nes", "reward": "clock", "start": "quest", "max_frames": 8}
    run = small.train("run", game="mine.toml", **options)
    (before,) = ramcade.evaluate(run, 1).returns
    file.write_text(text.replace('"mode == 1", weight = 1 }', '"mode == 1", weight = 3 }'))
    for name in ("mine.toml", "./mine.toml", file):
        assert cli("eval", "run", "--game", name, "--episodes", 1, "--json").json["returns"] == [3 * before]
    assert ramcade.evaluate(run, 1).returns == [before] != [0]


def test_a_setting_given_as_none_takes_effect_or_is_refused(cli, firm):
    small.train("run", max_frames=8, patience=200)
    assert cli("eval", "run", "--episodes", 1, "--json").json["endings"] == {"time_limit": 1}
    assert cli("eval", "run", "--episodes", 1, "--set", "max_frames=none", "--json").json["endings"] == {"stalled": 1}
    assert "stalled" in cli("watch", "run", "--episodes", 1, "--speed", 50, "--set", "max_frames=none").out
    assert "sticky cannot be none" in cli("eval", "run", "--set", "sticky=none").err
    assert cli("eval", "run", "--set", "max_frame=none").status == 2
    assert "With no map" in cli("eval", firm.path, "--set", "env.map_name=none").err
    with pytest.raises(RamcadeError, match="Did you mean 'max_frames'"):
        ramcade.make("cavern", max_frame=None)


def test_a_game_with_no_goal_is_not_said_to_fail(tmp_path):
    (game := tmp_path / "points.toml").write_text((LIBRARY / "cavern.toml").read_text().replace('success = "won"', ""))
    result = ramcade.evaluate(lambda _: 2, 1, game=game, rom=LIBRARY / "cavern.nes", patience=12)
    assert repr(result).startswith("mean return")
    assert result.summary()["success_rate"] == 0


def test_eval_shows_random_play_beside_the_agent(cli, firm):
    result = cli("eval", firm.path, "--episodes", 40, "--json").json
    assert result["success_rate"] == 1
    assert len(result["baseline"]["returns"]) == 30 and result["baseline"]["success_rate"] < 0.2
    assert "\nRandom play: " in cli("eval", firm.path).out
    assert "Random play" not in cli("eval", firm.path, "--no-baseline").out


def test_from_power_on_a_policy_plays_all_its_lives_without_the_limits_of_one_level(mario, tmp_path):
    run = small.train(tmp_path, game="mario", actions="none", max_frames=60)
    assert ramcade.evaluate(run, 1, start="1-2").episodes[0].outcome.ending == "time_limit"
    outcome = ramcade.evaluate(run, 1, start="power-on").episodes[0].outcome
    assert outcome.ending == "failure" and 6 * outcome.steps > 3 * 400 * 20  # The timer runs out three times.


def test_identical_episodes_are_flagged(firm):
    with pytest.warns(RamcadeWarning, match="All 30 episodes were identical"):
        assert ramcade.evaluate(firm).distinct_episodes == 1


def test_a_policy_keeps_the_arguments_that_are_not_changed(cli, firm):
    assert cli("eval", firm.path, "--set", "env.max_episode_steps=5", "--json").json["endings"] == {"time_limit": 30}
    assert cli("eval", firm.path, "--game", LAKE, "--json").json["success_rate"] == 1
    assert cli("eval", firm.path, "--set", "env.is_slippery=true", "--json").json["success_rate"] < 0.5


@pytest.mark.parametrize("change", [{"game": POLE}, {"env": {"map_name": "8x8"}}, {"stack": 2}])
def test_a_policy_is_refused_an_env_that_it_does_not_fit(firm, change):
    with pytest.raises(RamcadeError, match="trained with 4 actions and observations of 16 states"):
        ramcade.evaluate(firm, **change)


def test_a_policy_is_found_in_a_run_a_file_or_python(firm, mine):
    assert isinstance(find_policy(firm), Policy)
    assert isinstance(find_policy(str(firm.path / "policy.safetensors")), Policy)
    assert find_policy(f"{mine}:lean")([1, 0, 0, 0]) == 1
    assert find_policy(f"{mine}:Route").select_action(0) == 1
    assert find_policy(f"{mine.rename(mine.with_name('LOUD.PY'))}:lean")([1, 0, 0, 0]) == 1


def test_a_class_is_instantiated_and_reset_before_each_episode(cli, mine):
    result = cli("eval", "mine.py:Route", "--game", LAKE, "--set", "env.is_slippery=false", "--episodes", 3, "--json")
    assert (result.json["returns"], result.json["rule"]) == ([1, 1, 1], "own")


def test_an_own_policy_sees_what_gymnasium_gives():
    seen = []
    result = ramcade.evaluate(lambda hand: seen.append(hand) or hand[0] < 17, 20, game="Blackjack-v1")
    assert {type(hand) for hand in seen} == {tuple}
    assert repr(result).startswith("mean return")


def test_an_own_policy_plays_a_console_with_noise_and_its_recordings_replay(tmp_path):
    rng = random.Random(0)
    result = ramcade.evaluate(lambda ram: rng.randrange(2), 3, game="cavern", patience=60, trace=True)
    assert result.distinct_episodes == 3
    assert (result.best.task.sticky, result.best.made_by) == (0.25, "script")
    assert "... 2,048 values], action" in str(result.traces[0])
    video = ramcade.watch(result.best.save(tmp_path / "best.rec"))
    assert video.seconds == pytest.approx(result.best.length / 60, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine.py:lean"], "--game"),
        (["mine.py", "--game", POLE], "as in mine.py:broken"),
        (["mine.py:leen", "--game", POLE], "Did you mean 'lean'"),
        (["mine:lean", "--game", POLE], "in full: mine.py:lean"),
        (["mine.py:lean", "--game", LAKE, "--set", "is_slippery=false"], "Write --set env.is_slippery=VALUE"),
        (["other.py:lean", "--game", POLE], "no Python file other.py"),
        (["mine.py:speed", "--game", POLE], "3 is not a policy"),
        (["mine.py:Needy", "--game", POLE], "Needy() raised TypeError"),
        (["mine.py:broken", "--game", POLE], "KeyError: 7 (mine.py, line 23)"),
        (["mine.py:Route", "--game", POLE], "returned 2. The actions of CartPole-v1 are 0 to 1"),
        (["mine.py:lean", "--game", POLE, "--rule", "greedy"], "Remove the rule"),
        (["mine.py:lean", "--game", POLE, "--episodes", 0], "episodes"),
        (["mine.py:lean", "--game", POLE, "--set", "threads=many"], "threads"),
        (["mine.py:lean", "--game", POLE, "--set", "policy=1"], "not a setting"),
        (["mine.py:lean", "--game", POLE, "--start", "1-1"], "for console games"),
    ],
)
@pytest.mark.parametrize("command", ["eval", "watch"])
def test_a_mistake_gets_its_cause(cli, mine, command, arguments, message):
    result = cli(command, *arguments)
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(("text", "message"), [("def (", "SyntaxError.*line 1"), ("\nraise SystemExit(1)", "line 2")])
def test_a_file_that_does_not_run_is_reported_with_its_line(mine, text, message):
    mine.write_text(text)
    with pytest.raises(RamcadeError, match=message):
        find_policy(f"{mine}:lean")


@pytest.mark.parametrize("action", [None, 0.5, "left", [0, 1], {}, -1])
def test_an_answer_that_is_no_action_is_refused(action):
    with pytest.raises(RamcadeError, match="Your policy returned"):
        ramcade.evaluate(lambda _: action, game=POLE)


def test_a_trace_prints_each_step_and_the_lake(cli, firm):
    out = cli("eval", firm.path, "--trace").out
    assert out.startswith("Episode 1\n[S] F  F  F\n F  H  F  H\n")
    assert "step 1: observation 0, action 1 (down), reward 0\n S  F  F  F\n[F] H" in out
    assert "step 6: observation 14, action 2 (right), reward 1, ending success\n" in out
    assert " H  F  F [G]\n\n100% success, mean return 1.00 (1 episode, greedy actions)" in out


def test_a_trace_agrees_with_its_episode_and_changes_nothing(cli, firm):
    arguments = "eval", firm.path, "--set", "env.is_slippery=true", "--episodes", 40, "--rule", "sampled", "--json"
    plain, traced = cli(*arguments, "--no-baseline").json, cli(*arguments, "--trace", "--out", "kept").json
    traces = traced.pop("trace")
    assert plain == traced
    for steps, path in zip(traces, sorted(Path("kept").iterdir()), strict=True):
        recording = ramcade.Recording.load(path)
        env = ramcade.make(LAKE)
        seen = [env.reset(seed=recording.seed)[0], *(env.step(action)[0] for action in recording.actions)]
        assert [step["observation"] for step in steps] + [steps[-1]["next_observation"]] == seen
        assert [step["ending"] for step in steps] == [""] * (len(steps) - 1) + [recording.outcome.ending]


def test_eval_writes_over_nothing_and_takes_no_recording(cli, firm, mine):
    assert cli("eval", firm.path, "--episodes", 1, "--out", "kept").status == 0
    assert "already holds recordings" in cli("eval", firm.path, "--out", "kept").err
    assert "is a file, not a folder" in cli("eval", firm.path, "--out", mine).err
    assert "is a recording, not a run, a policy" in cli("eval", "kept/episode-001.rec").err


def test_runs_and_own_policies_can_be_watched(cli, firm, mine):
    assert cli("watch", firm.path, "--out", "lake.gif", "--json").json["seconds"] == 7 / 4
    result = cli("watch", "mine.py:lean", "--game", POLE, "--set", "env.max_episode_steps=24", "--json")
    assert (result.json["out"], result.json["seconds"]) == ("lean.mp4", 25 / 50)
    assert all(Path(name).stat().st_size > 1000 for name in ("lake.gif", "lean.mp4"))


def test_help_lists_the_agents_without_importing_torch():
    script = "import sys, ramcade.cli\ntry: ramcade.cli.main(['train', '-h'])\nfinally: print('torch' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert ",".join(AGENTS) in "".join(out.split())
    assert out.endswith("False\n")


def test_each_agent_of_the_registry_takes_its_overrides():
    for entry in AGENTS.values():
        assert entry.load().Settings(**entry.overrides).model_dump().items() >= entry.overrides.items()


def test_playing_a_dqn_needs_no_room_for_its_replay_buffer(tmp_path, monkeypatch):
    run = ramcade.train("CartPole-v1", "dqn", steps=1, out=tmp_path, quiet=True, validation_episodes=0)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=0))
    assert len(ramcade.evaluate(run, 2).returns) == 2
    with pytest.raises(RamcadeError, match="A replay buffer of"):
        ramcade.resume(run, steps=10_000, quiet=True)
