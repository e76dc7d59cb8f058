import os
from pathlib import Path

import pytest

if folder := os.getenv("RAMCADE_TEST_ROMS"):  # Each test runs in a folder of its own, so a relative path would be lost.
    os.environ["RAMCADE_TEST_ROMS"] = str(Path(folder).resolve())


@pytest.fixture(scope="session")
def public():
    """Finds a file in RAMCADE_TEST_ROMS, or skips the test."""

    def find(name):
        folder = os.getenv("RAMCADE_TEST_ROMS")
        return Path(folder, name) if folder and Path(folder, name).exists() else pytest.skip(f"needs {name}")

    return find
