import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ramcade.agents.priorities import SumTree

from ramcade import RamcadeError
from ramcade.agents.replay_buffer import Replay

DISCOUNT = 0.5


def fill(size, stack, lengths, terminates, steps, prioritised=False):
    """Env i plays episodes of lengths[i] steps. It shows (env, episode, step), and pays step + 1."""
    lanes, lengths, terminates = len(lengths), np.array(lengths), np.array(terminates)

    def shown(episodes, ages):
        frames = [np.stack([np.arange(lanes), episodes, np.maximum(ages - back, 0)], 1) for back in range(stack)]
        return np.stack(frames[::-1], 1).astype(np.uint8) if stack > 1 else frames[0].astype(np.uint8)

    replay = Replay(size, [shown(np.zeros(lanes, int), np.zeros(lanes, int))], stack, prioritised)
    for step in range(steps):
        (episodes, ages), over = np.divmod(step, lengths), (step + 1) % lengths == 0
        cut, seen = over & ~terminates, shown(*np.divmod(step + 1, lengths))
        replay.add(ages % 2, ages + 1, over & terminates, cut, [seen], [shown(episodes, ages + 1)[cut]])
    return replay


@given(st.integers(1, 40), st.integers(1, 3), st.integers(1, 5), st.booleans(), st.integers(1, 60), st.booleans())
def test_no_stack_or_return_crosses_an_episode_however_the_ring_wraps(size, stack, n_step, flip, steps, prioritised):
    lengths, terminates = [3, 5], [flip, not flip]
    replay = fill(size, stack, lengths, terminates, steps, prioritised)
    batch = replay.batch(replay.draw(30, np.random.default_rng(0)), n_step, DISCOUNT)
    seen, after = (parts[0].reshape(30, stack, 3).tolist() for parts in (batch.observations, batch.next_observations))
    for i in range(30):
        lane, episode, age = seen[i][-1]
        taken = min(n_step, lengths[lane] - age, steps - episode * lengths[lane] - age)
        ended = terminates[lane] and age + taken == lengths[lane]
        assert seen[i] == [[lane, episode, max(age - back, 0)] for back in reversed(range(stack))]
        assert batch.actions[i] == age % 2
        assert batch.returns[i] == sum(DISCOUNT**k * (age + k + 1) for k in range(taken))
        assert batch.discounts[i] == (0 if ended else DISCOUNT**taken)
        assert ended or after[i] == [[lane, episode, max(age + taken - back, 0)] for back in reversed(range(stack))]


def test_a_stack_is_stored_as_single_frames_of_bytes():
    stored = fill(100, 4, [5], [True], 200).state()["part0"]
    assert (stored.shape, stored.dtype) == ((100, 3), np.uint8)


def test_items_are_drawn_in_proportion_to_their_priorities():
    tree = SumTree(5000)
    tree.set(np.array([3, 40, 4999, 77]), np.array([1.0, 2, 5, 9]))
    tree.set(np.array([77]), 0)
    items, counts = np.unique(tree.draw(80_000, np.random.default_rng(0)), return_counts=True)
    assert items.tolist() == [3, 40, 4999]
    assert counts == pytest.approx([10_000, 20_000, 50_000], rel=0.03)


def test_importance_undoes_priority():
    replay = fill(10, 1, [5], [True], 4, prioritised=True)
    replay.prioritise(np.array([0, 1]), np.array([1.0, 4]))
    assert replay.importance(np.array([0, 1]), 0.5).tolist() == [1, 0.5]


def test_a_replay_too_big_for_the_machine_is_refused_with_a_size_that_fits(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))
    first = [np.zeros((1, 10240), np.uint8)]
    with pytest.raises(RamcadeError, match="GB is free") as refusal:
        Replay(10**12, first)
    assert Replay(int(re.search(r"replay_size=(\d+)", str(refusal.value))[1]), first)


def test_the_default_size_shrinks_for_large_observations(monkeypatch):
    monkeypatch.setattr("ramcade.agents.replay.DEFAULT_BYTES", 10_200)
    replay, step = Replay(None, first := [np.zeros((1, 1000), np.uint8)]), np.zeros(1, int)
    for _ in range(20):
        replay.add(step, step, step > 0, step > 0, first, [])
    assert len(replay.state()["part0"]) == 10
