from collections import Counter

import numpy as np

from ramcade.search.archive import REPLACE_AFTER, Archive, Entry
from ramcade.search.cells import Location


def entry(x, steps=None, zone=0):
    return Entry(Location((zone, x), (zone,), x, True, 0), bytes(x if steps is None else steps), b"")


def corridor(length, capacity=10_000):
    archive = Archive(entry(0), capacity * entry(length).size, step_penalty=0.3)
    for x in range(1, length + 1):
        archive.add(entry(x))
    return archive


def selected(archive, count):
    rng = np.random.default_rng(0)
    return [archive.select(1, rng)[0].entry.location for _ in range(count)]


def test_a_cell_takes_only_a_shorter_trajectory_until_it_has_often_been_selected():
    archive, location = corridor(50), entry(50).location
    assert archive.accepts(location, 49)
    assert not archive.accepts(location, 50)
    times_selected = Counter(selected(archive, 100))[location]
    assert times_selected >= REPLACE_AFTER
    assert archive.accepts(location, 50 + times_selected)
    assert not archive.accepts(location, 51 + times_selected)


def test_the_search_looks_further_back_the_longer_it_is_stuck():
    moving, stuck = corridor(300), corridor(300)
    for _ in range(20_000):
        stuck.visit(entry(0).location)
    assert np.quantile([location.progress for location in selected(moving, 200)], 0.1) > 280
    assert np.quantile([location.progress for location in selected(stuck, 200)], 0.1) < 260


def test_the_best_attempt_is_in_the_zone_that_was_reached_last():
    archive = corridor(300)
    archive.add(entry(5, steps=100, zone=1))
    assert archive.best.location.progress == 300
    archive.add(entry(2, steps=310, zone=2))
    assert archive.best.location.zone == (2,)


def test_with_no_progress_the_best_attempt_is_the_furthest_cell_and_not_the_newest():
    archive = Archive(entry(0), 2**20, step_penalty=0.3)
    for cell, steps in [(1, 5), (2, 40), (3, 9)]:
        archive.add(Entry(Location((0, cell), (0,), 0, True, 0), bytes(steps), b""))
    assert archive.best.location.cell == (0, 2)


def test_a_new_zone_is_explored_however_low_its_progress():
    archive = corridor(300)
    selected(archive, 300)
    archive.add(entry(2, steps=310, zone=1))
    assert (1,) in {location.zone for location in selected(archive, 3)}


def test_a_full_archive_keeps_its_root_and_its_frontier():
    archive = corridor(1000, capacity=40)
    kept = {held.location.progress for held in archive.entries}
    assert sum(held.size for held in archive.entries) <= 40 * entry(1000).size
    assert kept >= {0, *range(980, 1001)}
    assert all(not archive.is_new(held.location) for held in archive.entries)
