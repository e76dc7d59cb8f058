import shutil

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.demos.trajectories import replay_demonstrations
from ramcade.envs.curriculum import Curriculum
from ramcade.envs.make import make_env
from ramcade.envs.playback import record
from ramcade.tasks.resolve import configure, resolve, resolve_recording
from tests.cartridges.plays import winning_play
from tests.runs.small import DQN, same, train

pytestmark = pytest.mark.slow


def cavern(**options):
    return resolve(configure("cavern", options))


@pytest.fixture(scope="module")
def demo():
    """The scripted play of cavern's trial."""
    task = cavern(idle=30)
    pads = task.game.pads(task.actions)
    with make_env(task, record="script") as envs:
        envs.reset(seed=0, options={"idle": 0})
        for pad in winning_play("trial")[::6]:
            step = envs.step_actions([pads.index(pad)])
            if step.episodes:
                return step.episodes[0].recording
    pytest.fail("The scripted play did not end its episode.")


def test_a_recording_becomes_a_dataset_with_the_runs_observations_and_rewards(demo):
    demos = replay_demonstrations([demo], cavern(obs="named", reward="height"))
    dataset, (route,) = demos.dataset, demos.routes
    assert len(dataset) - 1 == dataset.num_steps == len(route.cells) == demo.outcome.steps
    assert dataset.rewards.sum() == pytest.approx(0.8, abs=0.02)
    assert (dataset.terminal_rows, demos.inexact_steps) == ([dataset.num_steps - 1], 0)


def test_inputs_outside_the_action_set_are_counted_and_still_played(demo):
    demos = replay_demonstrations([demo], cavern(actions="right,right+A"))
    assert demos.inexact_steps == sum(pad not in (0x80, 0x81) for pad in winning_play("trial")[::6]) > 0
    assert demos.dataset.rewards[demos.dataset.terminal_rows] > 4  # the treasure


def test_the_nearest_action_differs_by_the_fewest_buttons():
    backend = ramcade.make_vec("cavern", actions="right,right+A,left").backend
    assert backend.nearest_action(np.array([0x83] * 4)) == (1, False)
    assert backend.nearest_action(np.array([0x40, 0x80])) == (0, True)


def test_the_demonstration_bonus_is_in_the_agents_rewards_and_not_in_the_logged_return(demo):
    task = cavern(reward="height")
    demos = replay_demonstrations([demo], task, step_bonus=2)
    with make_env(task) as envs:
        envs.curriculum = Curriculum(task, 1, seed=0, practice=0, along_routes=False, guide_bonus=2)
        envs.curriculum.add_route(demos.routes[0])
        envs.reset(seed=0)
        steps = [envs.step_actions([action]) for action in demos.dataset.actions[:-1]]
    assert steps[-1].episodes[0].outcome.total_reward == pytest.approx(0.8, abs=0.02)
    total = sum(step.rewards[0] for step in steps)
    assert total == pytest.approx(demos.dataset.rewards.sum()) == pytest.approx(0.8 + 2 * demo.outcome.steps, 1e-3)


def test_behavioural_cloning_repeats_the_demonstration(demo, tmp_path):
    run = ramcade.train("cavern", "bc", demos=demo, held_out=0, envs=1, steps=200, out=tmp_path, quiet=True)
    assert run.metrics()[-1]["accuracy"] > 0.95
    assert ramcade.evaluate(run, 1, idle=0, sticky=0).success_rate == 1


def test_held_out_accuracy_is_high_only_if_the_demonstrator_can_be_predicted(tmp_path):
    """Random actions can be memorised but not predicted, so any leak from the training set would show."""
    rng = np.random.default_rng(0)
    demonstrators = {"random": lambda _: int(rng.integers(2)), "by_angle": lambda observation: int(observation[2] > 0)}
    metrics = {}
    for name, policy in demonstrators.items():
        demos = ramcade.evaluate(policy, 10, game="CartPole-v1").recordings
        settings = {"held_out": 0.5, "updates": 600, "learning_rate": 0.01, "hidden": [64, 64], "batch_size": 128}
        metrics[name] = train(tmp_path / name, "bc", "CartPole-v1", demos=demos, steps=1, **settings).metrics()[-1]
    assert metrics["random"]["accuracy"] > 0.9 and metrics["by_angle"]["accuracy"] > 0.9
    assert metrics["random"]["held_out_accuracy"] < 0.7
    assert metrics["by_angle"]["held_out_accuracy"] > 0.9


@pytest.mark.parametrize(("agent", "settings"), [("ppo", {}), ("predqn", DQN | {"pretraining": 20, "margin": 0.5})])
def test_a_run_keeps_its_demonstrations_and_resumes_exactly(demo, tmp_path, agent, settings):
    demos = demo.save(tmp_path / "demos" / "win.rec").parent
    whole = train(tmp_path / "whole", agent, demos=demos, steps=768, **settings)
    half = train(tmp_path / "halves", agent, demos=demos, steps=384, **settings)
    shutil.rmtree(demos)
    assert same(whole, ramcade.resume(half, steps=768, quiet=True))
    assert whole.metrics()[-1]["demonstration_left"] < 1
    # The curriculum is for training alone: each evaluation episode replays from the true start.
    for recording in ramcade.evaluate(whole, 4, max_frames=120).recordings:
        replayed = record(resolve_recording(recording), recording.actions, "script")
        assert replayed.emulation.checksums[-1] == recording.emulation.checksums[-1]


def test_unfit_demonstrations_are_refused_before_anything_is_written(demo, tmp_path):
    cases = {
        "learns from demonstrations": {},
        "searches from 1 to 100": {"demos": "solved:many"},
        "holds no recordings": {"demos": tmp_path},
        "not a start of this run": {"demos": demo, "start": "quest"},
        "another ROM": {"demos": demo.replace(emulation=demo.emulation.replace(sha1="0" * 40))},
    }
    for message, options in cases.items():
        with pytest.raises(RamcadeError, match=message):
            ramcade.train("cavern", "bc", out=tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


def test_a_run_searches_for_its_own_demonstrations(tmp_path):
    demos = train(tmp_path, "bc", demos="solved:2", start="trial").demos()
    assert [(each.made_by, each.outcome.success, each.task.start) for each in demos] == [
        ("solver", True, ["trial"])
    ] * 2
    assert demos[0].inputs != demos[1].inputs


def test_demonstrations_work_where_a_gymnasium_envs_actions_have_names():
    (recording,) = ramcade.evaluate(lambda _: 2, 1, game="FrozenLake-v1").recordings
    assert set(replay_demonstrations([recording], resolve(recording.task)).dataset.actions[:-1].tolist()) == {2}
