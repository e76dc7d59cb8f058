from collections import Counter

import numpy as np

from ramcade.search.archive import STALE, Archive, Entry
from ramcade.search.cells import Place


def entry(x, steps=None, zone=0):
    return Entry(Place((zone, x), (zone,), x, True, 0), bytes(x if steps is None else steps), b"")


def corridor(length, capacity=10_000):
    archive = Archive(entry(0), capacity * entry(length).size, haste=0.3)
    for x in range(1, length + 1):
        archive.add(entry(x))
    return archive


def picks(archive, count):
    rng = np.random.default_rng(0)
    return [archive.pick(1, rng)[0][0].place for _ in range(count)]


def test_a_cell_takes_only_a_quicker_way_until_it_has_been_tried_in_vain():
    archive, place = corridor(50), entry(50).place
    assert archive.wants(place, 49)
    assert not archive.wants(place, 50)
    tries = Counter(picks(archive, 100))[place]
    assert tries >= STALE
    assert archive.wants(place, 50 + tries)
    assert not archive.wants(place, 51 + tries)


def test_the_search_looks_further_back_the_longer_it_is_stuck():
    moving, stuck = corridor(300), corridor(300)
    for _ in range(20_000):
        stuck.visit(entry(0).place)
    assert np.quantile([place.progress for place in picks(moving, 200)], 0.1) > 280
    assert np.quantile([place.progress for place in picks(stuck, 200)], 0.1) < 260


def test_the_best_attempt_is_in_the_zone_that_was_reached_last():
    archive = corridor(300)
    archive.add(entry(5, steps=100, zone=1))
    assert archive.best.place.progress == 300
    archive.add(entry(2, steps=310, zone=2))
    assert archive.best.place.zone == (2,)


def test_with_no_progress_the_best_attempt_is_the_furthest_cell_and_not_the_newest():
    archive = Archive(entry(0), 2**20, haste=0.3)
    for cell, steps in [(1, 5), (2, 40), (3, 9)]:
        archive.add(Entry(Place((0, cell), (0,), 0, True, 0), bytes(steps), b""))
    assert archive.best.place.cell == (0, 2)


def test_a_new_zone_is_explored_however_low_its_progress():
    archive = corridor(300)
    picks(archive, 300)
    archive.add(entry(2, steps=310, zone=1))
    assert (1,) in {place.zone for place in picks(archive, 3)}


def test_a_full_archive_keeps_its_root_and_its_front():
    archive = corridor(1000, capacity=40)
    kept = {held.place.progress for held in archive.entries}
    assert sum(held.size for held in archive.entries) <= 40 * entry(1000).size
    assert kept >= {0, *range(980, 1001)}
    assert all(not archive.is_new(held.place) for held in archive.entries)
