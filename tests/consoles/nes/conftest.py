import pytest

from benchmarks.play import games


@pytest.fixture(scope="session")
def game():
    """Finds one of the games that the benchmarks play, or skips the test."""
    return lambda name: games().get(name) or pytest.skip(f"needs {name}")
