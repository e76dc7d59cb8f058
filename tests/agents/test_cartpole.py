import numpy as np
import pytest

import ramcade
from benchmarks import cartpole


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["ppo", "a2c", "dueling-double-dqn"])
def test_default_settings_solve_cartpole(agent, tmp_path):
    # `target` only ends the run once one of its usual validations is perfect, when no later policy could rank higher.
    run = ramcade.train("CartPole-v1", agent, target=1, out=tmp_path, quiet=True)
    assert ramcade.evaluate(run).mean_return >= 475


def test_the_benchmarks_referee_passes_only_a_policy_that_balances():
    referee = cartpole.Referee(limit=1)
    assert referee.reaches_target(lambda seen: (seen @ np.array([0.1, 0.5, 10, 2]) > 0).astype(int))
    assert not referee.reaches_target(lambda seen: (seen[:, 2] > 0).astype(int))


@pytest.mark.slow
@pytest.mark.parametrize(("side", "agent"), [(cartpole.ours, "a2c"), (cartpole.theirs, cartpole.PEERS["a2c"])])
def test_the_benchmark_gives_up_on_either_side_at_the_same_step(side, agent):
    referee = side(agent, 0, cartpole.Referee(limit=0.001))
    assert (referee.steps, referee.solved) == (cartpole.CHECK_STEPS, False)
