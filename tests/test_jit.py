import importlib.util
import sys

import pytest
from numba.core import event

from ramcade.jit import compiling, prepare

MODULE = """
from ramcade.jit import kernel

@kernel
def double(number):
    return 2 * number
"""


@pytest.fixture
def start(tmp_path, capsys, monkeypatch):
    """Return a function that imports a small compiled module as a new process would, and returns what it printed."""
    (tmp_path / "doubling.py").write_text(MODULE)

    def run():
        spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        prepare(module.double, (21,), "the doubler")
        assert module.double(21) == 42
        return capsys.readouterr().err

    return run


def test_the_first_compile_says_so_and_is_cached(start):
    assert [start(), start()] == ["Compiling the doubler. This happens once.\n", ""]


def test_what_is_being_compiled_is_listed_meanwhile(start):
    listed = []

    class Listener(event.Listener):
        def on_start(self, started):
            pass

        def on_end(self, ended):
            listed.extend(compiling)

    with event.install_listener("numba:run_pass", Listener()):
        start()
    assert (set(listed), compiling) == ({"the doubler"}, [])


def test_a_change_to_a_neighbouring_file_or_to_bounds_checking_compiles_again(start, tmp_path, monkeypatch):
    start()
    (tmp_path / "neighbour.py").write_text("LIMIT = 1")
    assert "Compiling" in start()
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "0")
    assert "Compiling" in start()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_costs_one_compile(start, tmp_path, suffix):
    start()
    (file,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    file.write_bytes(file.read_bytes()[:50])
    assert ["Compiling" in start(), start()] == [True, ""]
