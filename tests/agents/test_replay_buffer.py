import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ramcade import RamcadeError
from ramcade.agents.replay_buffer import ReplayBuffer, SumTree

DISCOUNT = 0.5


def fill(size, stack, lengths, terminates, steps, prioritised=False):
    """Return a buffer in which env i has played episodes of lengths[i] steps.

    A frame is (env, episode, step), and the reward is step + 1.
    """
    num_envs = len(lengths)
    lengths, terminates = np.array(lengths), np.array(terminates)

    def observe(episodes, ages):
        frames = [np.stack([np.arange(num_envs), episodes, np.maximum(ages - back, 0)], 1) for back in range(stack)]
        return np.stack(frames[::-1], 1).astype(np.uint8) if stack > 1 else frames[0].astype(np.uint8)

    buffer = ReplayBuffer(size, [observe(np.zeros(num_envs, int), np.zeros(num_envs, int))], stack, prioritised)
    for step in range(steps):
        episodes, ages = np.divmod(step, lengths)
        dones = (step + 1) % lengths == 0
        truncated = dones & ~terminates
        next_observations = observe(*np.divmod(step + 1, lengths))
        final_observations = observe(episodes, ages + 1)[truncated]
        buffer.add(ages % 2, ages + 1, dones & terminates, truncated, [next_observations], [final_observations])
    return buffer


@given(st.integers(1, 40), st.integers(1, 3), st.integers(1, 5), st.booleans(), st.integers(1, 60), st.booleans())
def test_no_stack_or_return_crosses_an_episode_however_the_ring_wraps(size, stack, n_step, flip, steps, prioritised):
    lengths, terminates = [3, 5], [flip, not flip]
    buffer = fill(size, stack, lengths, terminates, steps, prioritised)
    batch = buffer.sample(30, n_step, DISCOUNT, np.random.default_rng(0))
    seen, after = (parts[0].reshape(30, stack, 3).tolist() for parts in (batch.observations, batch.next_observations))
    for i in range(30):
        env_id, episode, age = seen[i][-1]
        taken = min(n_step, lengths[env_id] - age, steps - episode * lengths[env_id] - age)
        ended = terminates[env_id] and age + taken == lengths[env_id]
        assert seen[i] == [[env_id, episode, max(age - back, 0)] for back in reversed(range(stack))]
        assert batch.actions[i] == age % 2
        assert batch.returns[i] == sum(DISCOUNT**k * (age + k + 1) for k in range(taken))
        assert batch.discounts[i] == (0 if ended else DISCOUNT**taken)
        assert ended or after[i] == [[env_id, episode, max(age + taken - back, 0)] for back in reversed(range(stack))]


def test_a_stack_is_stored_as_single_frames_of_bytes():
    stored = fill(100, 4, [5], [True], 200).state_dict()["part0"]
    assert (stored.shape, stored.dtype) == ((100, 3), np.uint8)


def test_items_are_sampled_in_proportion_to_their_priorities():
    tree = SumTree(5000)
    tree.set(np.array([3, 40, 4999, 77]), np.array([1.0, 2, 5, 9]))
    tree.set(np.array([77]), 0)
    items, counts = np.unique(tree.sample(80_000, np.random.default_rng(0)), return_counts=True)
    assert items.tolist() == [3, 40, 4999]
    assert counts == pytest.approx([10_000, 20_000, 50_000], rel=0.03)


def test_importance_weights_worked_by_hand():
    buffer = fill(10, 1, [5], [True], 4, prioritised=True)
    buffer.set_priorities(np.array([0, 1]), np.array([1.0, 4]))
    assert buffer.importance_weights(np.array([0, 1]), 0.5).tolist() == [1, 0.5]


def test_a_buffer_too_big_for_the_machine_is_refused_with_a_size_that_fits(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))
    first = [np.zeros((1, 10240), np.uint8)]
    with pytest.raises(RamcadeError, match="GB is free") as refusal:
        ReplayBuffer(10**12, first)
    assert ReplayBuffer(int(re.search(r"replay_size=(\d+)", str(refusal.value))[1]), first)


def test_the_default_size_shrinks_for_large_observations(monkeypatch):
    monkeypatch.setattr("ramcade.agents.replay_buffer.DEFAULT_BYTES", 10_200)
    first = [np.zeros((1, 1000), np.uint8)]
    buffer = ReplayBuffer(None, first)
    step = np.zeros(1, int)
    for _ in range(20):
        buffer.add(step, step, step > 0, step > 0, first, [])
    assert len(buffer.state_dict()["part0"]) == 10
