import math

import numpy as np
import pytest

from ramcade.envs.console.thumbnails import (
    BIN_WIDTH,
    BUCKET_DEPTH,
    BUCKETS,
    DIRECTIONS,
    TABLES,
    THUMBNAIL_HEIGHT,
    LSHIndex,
    downscale,
)

PIXELS = 36 * 40


def images(count, seed=0):
    return np.random.default_rng(seed).integers(40, 216, size=(count, PIXELS), dtype=np.uint8)


def perturbed(image, distance, rng):
    """Return the image changed by exactly this root mean square."""
    return (image + distance * rng.choice([-1, 1], PIXELS)).astype(np.uint8)


def test_a_thumbnail_is_the_grey_mean_of_each_square():
    screen = np.random.default_rng(0).integers(256, size=(144, 160, 3), dtype=np.uint8)
    assert np.array_equal(
        downscale(screen, THUMBNAIL_HEIGHT), screen.reshape(36, 4, 40, 4, 3).sum(axis=(1, 3, 4)) // 48
    )


def collision_probability(distance, threshold):
    """Return the probability that one projection puts two images at this distance in the same bin.

    The projections differ by a normal variable, and the bins have a random offset (Datar and others, 2004, section 3).
    """
    ratio = BIN_WIDTH * threshold / distance
    return math.erf(ratio / math.sqrt(2)) - math.sqrt(2 / math.pi) / ratio * (1 - math.exp(-(ratio**2) / 2))


def miss_probability(distance, others):
    """Return the probability that no table finds a neighbour, by simulating ideal tables with a threshold of 20.

    A table finds it if all its projections collide, and too few unrelated images share its bucket to hide it.
    """
    rng, trials = np.random.default_rng(0), 20_000
    unrelated_distance = math.sqrt(2) * images(100).std()
    collides = rng.random((trials, DIRECTIONS)) < collision_probability(distance, 20)
    found = np.zeros(trials, bool)
    for size in TABLES:
        crowd = rng.poisson(others * (collision_probability(unrelated_distance, 20) ** size + 1 / BUCKETS), trials)
        found |= collides[:, rng.permutation(DIRECTIONS)[:size]].all(axis=1) & (crowd < BUCKET_DEPTH)
    return 1 - found.mean()


@pytest.fixture
def full_index():
    index = LSHIndex(PIXELS, threshold=20, capacity=20_000)
    kept = images(5000)
    assert all(map(index.add_if_novel, kept))
    return index, kept[:300]


@pytest.mark.slow
@pytest.mark.parametrize(("distance", "novel"), [(0, 0), (21, 300)])
def test_a_copy_is_never_novel_and_an_image_past_the_threshold_always_is(full_index, distance, novel):
    index, kept = full_index
    rng = np.random.default_rng(1)
    assert sum(index.add_if_novel(perturbed(image, distance, rng)) for image in kept) == novel


@pytest.mark.slow
@pytest.mark.parametrize("distance", [10, 15, 19])
def test_a_neighbour_within_the_threshold_is_missed_as_seldom_as_theory_predicts(full_index, distance):
    index, kept = full_index
    rng = np.random.default_rng(1)
    missed = sum(index.add_if_novel(perturbed(image, distance, rng)) for image in kept)
    expected = len(kept) * miss_probability(distance, others=5000)
    assert missed <= expected + 3 * math.sqrt(expected)


def test_a_repeat_is_found_among_a_crowd_of_near_twins():
    index, rng = LSHIndex(PIXELS, 2, 20_000), np.random.default_rng(0)
    crowd = [perturbed(images(1)[0], 2, rng) for _ in range(2000)]
    assert all(map(index.add_if_novel, crowd))
    assert not any(map(index.add_if_novel, crowd))


def test_past_its_capacity_it_forgets_the_oldest():
    index, kept = LSHIndex(PIXELS, 20, 8), images(12)
    assert all(map(index.add_if_novel, kept))
    assert np.array_equal(index.images, kept[4:])
    assert [index.add_if_novel(kept[number]) for number in (11, 4, 3)] == [False, False, True]
