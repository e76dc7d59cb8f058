import numpy as np
import pytest

from ramcade.agents.embedding import DECAY, EPSILON, Embedding, RowFinder

SIZES = np.array([3] * 70 + [5])  # more entries than a vector holds
RATES = np.linspace(1, 2, SIZES.sum(), dtype=np.float32)
FIRST_ROWS = np.cumsum(SIZES) - SIZES


def one_hot(entries):
    return np.concatenate([entries[:, [i]] == 1 + np.arange(size) for i, size in enumerate(SIZES)], axis=1)


@pytest.mark.parametrize("width", [5, 64, 133])
def test_it_is_a_dense_layer_on_one_hot_inputs_whose_unused_rows_keep_their_mean_squares(width):
    rng = np.random.default_rng(0)
    embedding, find_rows = Embedding(RATES, width, rng), RowFinder([FIRST_ROWS])
    table, mean_squares = embedding.table.astype(float), 0
    for batch in (4, 9, 2):
        entries = rng.integers(1, SIZES + 1, (batch, len(SIZES)), np.uint8)
        entries[rng.random(entries.shape) < 0.7] = 0
        inputs, active, outputs = one_hot(entries), find_rows([entries]), np.ones((batch, width), np.float32)
        embedding.add_to(outputs, active)
        np.testing.assert_allclose(outputs, 1 + inputs @ table, atol=1e-5)

        output_gradients = rng.standard_normal((batch, width), np.float32)
        embedding.step(active, output_gradients, 0.01)
        gradients, used = inputs.T @ output_gradients, inputs.any(axis=0)
        mean_squares = np.where(used, DECAY * mean_squares + (1 - DECAY) * (gradients**2).mean(axis=1), mean_squares)
        table -= (0.01 * RATES / (np.sqrt(mean_squares) + EPSILON))[:, None] * gradients
        np.testing.assert_allclose(embedding.table, table, atol=1e-5)


def test_a_rollouts_copy_changes_only_when_it_is_asked_for():
    embedding = Embedding(RATES, 8, np.random.default_rng(0))
    copy, before = embedding.published(), embedding.table.copy()
    embedding.step(RowFinder([FIRST_ROWS])([np.ones((1, len(SIZES)), "u1")]), np.ones((1, 8), np.float32), 0.1)
    assert (copy == before).all() and (embedding.table != before).any()
    assert (embedding.published() == embedding.table).all()
