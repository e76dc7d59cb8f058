import shutil
from contextlib import closing

import numpy as np
import pytest
from ramcade.envs.guided import GuidedEnv

import ramcade
from ramcade import RamcadeError
from ramcade.demos.trajectories import replay_demonstrations
from ramcade.envs.curriculum import Curriculum
from ramcade.tasks.config import TaskConfig
from tests.cartridges.plays import winning_play
from tests.runs.small import DQN, same, train


@pytest.fixture(scope="module")
def demo():
    """The scripted play of cavern's trial."""
    with ramcade.make("cavern", idle=30) as env:
        env.batch.recorded_by = "script"
        env.reset(seed=0, options={"idle": 0})
        pads = env.batch.game.pads(env.batch.task.actions)
        for pad in winning_play("trial")[::6]:
            env.batch.step([pads.index(pad)])
        return env.batch.finished[0].recording


def test_a_recording_becomes_arrays_in_the_runs_own_terms(demo):
    shown = replay_demonstrations([demo], TaskConfig(game="cavern", obs="named", reward="height").settled())
    lessons, (route,) = shown.lessons, shown.routes
    assert len(lessons) - 1 == lessons.steps == len(route.cells) == demo.outcome.steps
    assert lessons.rewards.sum() == pytest.approx(0.8, abs=0.02)
    assert (lessons.terminals, route.success, shown.inexact) == ([lessons.steps - 1], True, 0)


def test_inputs_outside_the_action_set_are_counted_and_still_played(demo):
    shown = replay_demonstrations([demo], TaskConfig(game="cavern", actions="right,right+A").settled())
    assert shown.inexact == sum(pad not in (0x80, 0x81) for pad in winning_play("trial")[::6]) > 0
    assert shown.routes[0].success


def test_the_nearest_action_differs_by_the_fewest_buttons():
    envs = ramcade.make_vec("cavern", actions="right,right+A,left")
    assert envs.nearest_action(np.uint8([[0x83, 0]] * 4)) == (1, False)
    assert envs.nearest_action(np.uint8([[0x40, 0], [0x80, 0]])) == (0, True)


def test_the_guide_pays_the_learner_and_not_the_record(demo):
    task = TaskConfig(game="cavern", reward="height").settled()
    shown = replay_demonstrations([demo], task, guide=2)
    lessons = shown.lessons
    with closing(GuidedEnv(task, 1, None, Curriculum(shown.routes, 1, backward=False, guide=2))) as envs:
        envs.reset(seed=0)
        learned_from = sum(envs.step([action])[1][0] for action in lessons.actions[:-1])
    assert envs.finished[0].outcome.total_reward == pytest.approx(0.8, abs=0.02)
    assert learned_from == pytest.approx(lessons.rewards.sum()) == pytest.approx(0.8 + 2 * demo.outcome.steps, 1e-3)


def test_cloning_reports_held_out_accuracy_and_repeats_the_play(demo, tmp_path):
    run = ramcade.train("cavern", "bc", demos=[demo] * 10, envs=1, steps=200, out=tmp_path, quiet=True)
    assert run.metrics()[-1]["held_out_accuracy"] > 0.95
    assert ramcade.evaluate(run, 1, idle=0, sticky=0).success_rate == 1


@pytest.mark.parametrize(("agent", "settings"), [("ppo", {}), ("predqn", DQN | {"pretraining": 20, "margin": 0.5})])
def test_a_run_keeps_its_demonstrations_and_resumes_exactly(demo, tmp_path, agent, settings):
    demos = demo.save(tmp_path / "demos" / "win.rec").parent
    whole = train(tmp_path / "whole", agent, demos=demos, steps=768, **settings)
    half = train(tmp_path / "halves", agent, demos=demos, steps=384, **settings)
    shutil.rmtree(demos)
    assert same(whole, ramcade.resume(half, steps=768, quiet=True))
    assert whole.metrics()[-1]["demonstration_left"] < 1
    assert all(episode.outcome.steps > 10 for episode in ramcade.evaluate(whole, 4).episodes)


def test_unfit_demonstrations_are_refused_before_anything_is_written(demo, tmp_path):
    cases = {
        "learns from demonstrations": {},
        "searches from 1 to 100": {"demos": "solved:many"},
        "holds no recordings": {"demos": tmp_path},
        "not a start of this run": {"demos": demo, "start": "quest"},
        "another ROM": {"demos": demo.replace(emulation=demo.emulation.replace(sha1="0" * 40))},
    }
    for message, choices in cases.items():
        with pytest.raises(RamcadeError, match=message):
            ramcade.train("cavern", "bc", out=tmp_path / "run", **choices)
    assert not list(tmp_path.iterdir())


def test_a_run_searches_for_its_own_demonstrations(tmp_path):
    shown = train(tmp_path, "bc", demos="solved:2", start="trial").demos()
    assert [(each.made_by, each.outcome.success, each.task.start) for each in shown] == [
        ("solver", True, ["trial"])
    ] * 2
    assert shown[0].inputs != shown[1].inputs


def test_demonstrations_work_where_a_gymnasium_envs_actions_have_names():
    (shown,) = ramcade.evaluate(lambda _: 2, 1, game="FrozenLake-v1").recordings
    assert set(replay_demonstrations([shown], shown.task).lessons.actions[:-1].tolist()) == {2}
