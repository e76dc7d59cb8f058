import numpy as np
import pytest

from ramcade.envs.console.thumbnails import Album, thumbnail

PIXELS = 36 * 40


def pictures(count, seed=0):
    return np.random.default_rng(seed).integers(40, 216, size=(count, PIXELS), dtype=np.uint8)


def moved(picture, distance, rng):
    """By exactly this root mean square."""
    return (picture + distance * rng.choice([-1, 1], PIXELS)).astype(np.uint8)


def test_a_thumbnail_is_the_grey_mean_of_each_square():
    screen = np.random.default_rng(0).integers(256, size=(144, 160, 3), dtype=np.uint8)
    assert np.array_equal(thumbnail(screen), screen.reshape(36, 4, 40, 4, 3).sum(axis=(1, 3, 4)) // 48)


@pytest.mark.parametrize(
    ("distance", "least", "most"), [(0, 0, 0), (10, 0, 0), (15, 0, 9), (19, 0, 45), (21, 300, 300)]
)
def test_in_a_full_album_only_what_is_past_the_threshold_is_new(distance, least, most):
    album, kept, rng = Album(PIXELS, 20, 20_000), pictures(5000), np.random.default_rng(1)
    assert all(album.offer(picture) for picture in kept)
    assert least <= sum(album.offer(moved(picture, distance, rng)) for picture in kept[:300]) <= most


def test_a_repeat_is_found_among_a_crowd_of_near_twins():
    album, rng = Album(PIXELS, 2, 20_000), np.random.default_rng(0)
    crowd = [moved(pictures(1)[0], 2, rng) for _ in range(2000)]
    assert all(map(album.offer, crowd))
    assert not any(map(album.offer, crowd))


def test_past_its_capacity_it_forgets_the_oldest():
    album, kept = Album(PIXELS, 20, 8), pictures(12)
    assert all(map(album.offer, kept))
    assert np.array_equal(album.pictures, kept[4:])
    assert [album.offer(kept[index]) for index in (11, 4, 3)] == [False, False, True]
