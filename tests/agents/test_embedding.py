import numpy as np
import pytest

from ramcade.agents.embedding import BETA_1, BETA_2, EPSILON, RATE_OF_WIDE_PART, Embedding, RowFinder
from ramcade.policies.spec import InputSpec

SIZES = np.array([3] * 70 + [5])  # more entries than a vector holds
PART = InputSpec(kind="sparse", shape=SIZES.shape, dtype="uint8", sizes=SIZES.tolist())
FIRST_ROWS = np.cumsum(SIZES) - SIZES


def one_hot(entries):
    return np.concatenate([entries[:, [i]] == 1 + np.arange(size) for i, size in enumerate(SIZES)], axis=1)


@pytest.mark.parametrize("width", [5, 64, 133])
def test_it_is_a_dense_layer_on_one_hot_inputs_whose_unused_rows_keep_their_moments(width):
    rng = np.random.default_rng(0)
    embedding, find_rows = Embedding([PART], width, rng), RowFinder([FIRST_ROWS])
    table, mean, mean_square = embedding.table.astype(float), 0, 0
    for batch in (4, 9, 2):
        entries = rng.integers(1, SIZES + 1, (batch, len(SIZES)), np.uint8)
        entries[rng.random(entries.shape) < 0.7] = 0
        inputs, active, outputs = one_hot(entries), find_rows([entries]), np.ones((batch, width), np.float32)
        embedding.add_to(outputs, active)
        np.testing.assert_allclose(outputs, 1 + inputs @ table, atol=1e-5)

        output_gradients = rng.standard_normal((batch, width), np.float32)
        embedding.step(active, output_gradients, 0.01)
        gradients, used = inputs.T @ output_gradients, inputs.any(axis=0)[:, None]
        mean = np.where(used, BETA_1 * mean + (1 - BETA_1) * gradients, mean)
        mean_square = np.where(used, BETA_2 * mean_square + (1 - BETA_2) * gradients**2, mean_square)
        table -= used * 0.01 * RATE_OF_WIDE_PART * mean / (np.sqrt(mean_square) + EPSILON)
        np.testing.assert_allclose(embedding.table, table, atol=1e-5)


def test_a_rollouts_copy_changes_only_when_it_is_asked_for():
    embedding = Embedding([PART], 8, np.random.default_rng(0))
    copy, before = embedding.published(), embedding.table.copy()
    embedding.step(RowFinder([FIRST_ROWS])([np.ones((1, len(SIZES)), "u1")]), np.ones((1, 8), np.float32), 0.1)
    assert (copy == before).all() and (embedding.table != before).any()
    assert (embedding.published() == embedding.table).all()
