import importlib
import pkgutil

import pytest

import benchmarks

NAMES = [each.name for each in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.") if "__" not in each.name]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_each_benchmark_can_be_imported_and_says_what_it_measures(name):
    assert importlib.import_module(name).__doc__
