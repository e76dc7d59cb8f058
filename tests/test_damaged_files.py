"""Whatever is done to a file that ramcade reads, the result is a value or a RamcadeError."""

import gzip
import json
import shutil
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ramcade
from ramcade import RamcadeError
from ramcade.consoles.specs import CONSOLES
from ramcade.demos.fm2 import write_fm2
from ramcade.demos.minerl.reader import ARRAYS, METADATA, VIDEO
from ramcade.demos.recordings import read_recording
from ramcade.envs.playback import render_frames
from ramcade.games import roms
from ramcade.games.game import LIBRARY, load_game
from ramcade.inspection.describe import describe
from ramcade.sweeps.study import read_study
from ramcade.tensor_file import load_tensors, save_tensors
from tests.demos.test_datasets import load_dataset, write_trajectory

STORED = Path(__file__).parent / "stored"
pytestmark = pytest.mark.filterwarnings("ignore::ramcade.RamcadeWarning")
few = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])

ODD = [None, True, 0, -1, 3, 2**70, 1e300, float("nan"), "", "x", "é\0\ud800", [], [0], ["x"], [[1, 2]], {}, {"x": 1}]


def corrupt(data, whole, within=None):
    """Return the bytes with some changed, dropped or added, or with the end cut off."""
    at = data.draw(st.integers(*(within or (0, len(whole)))))
    put = data.draw(st.binary(max_size=4) | st.sampled_from([b"\xff" * 4, b"-1", b"9" * 30, b"\n", b"[" * 5000]))
    return whole[:at] + put + whole[at + data.draw(st.sampled_from([len(put), 0, 7, len(whole)])) :]


def rewritten(data, value):
    """Return the JSON with one value, at any depth, replaced."""
    if not isinstance(value, dict | list) or not value or not data.draw(st.integers(0, 9)):
        return data.draw(st.sampled_from(ODD))
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = rewritten(data, value[key])
    return copy


@few
@given(st.data())
def test_a_recording_with_another_value(tmp_path, data):
    name = data.draw(st.sampled_from(["cavern.rec", "treechop.rec"]))
    stored = rewritten(data, json.loads(gzip.decompress((STORED / name).read_bytes())))
    (path := tmp_path / name).write_bytes(gzip.compress(json.dumps(stored).encode()))
    with suppress(RamcadeError):
        assert describe(str(path))["made_by"]
        assert all(frame.ndim == 3 for frame in render_frames(ramcade.Recording.load(path), every=1000)[0])


@few
@given(st.data())
def test_a_run_with_a_damaged_file(tmp_path, data):
    run = shutil.copytree(STORED / "run", tmp_path / "run", dirs_exist_ok=True)
    path = data.draw(st.sampled_from([run / "run.json"] * 5 + [run / p.name for p in sorted(STORED.glob("run/*"))]))
    if path.suffix == ".json":
        path.write_text(json.dumps(rewritten(data, json.loads(path.read_bytes()))))
    else:
        path.write_bytes(corrupt(data, path.read_bytes()))
    with suppress(RamcadeError):
        assert "steps" in describe(str(run))
        assert len(ramcade.evaluate(run, 1, max_frames=12, threads=1).episodes) == 1


@few
@given(st.data())
def test_a_policy_with_other_metadata(tmp_path, data):
    weights, metadata = load_tensors(STORED / "runs" / "a2c" / "policy.safetensors")
    save_tensors(path := tmp_path / "policy.safetensors", weights, rewritten(data, metadata))
    with suppress(RamcadeError):
        assert describe(str(path))
        assert len(ramcade.evaluate(path, 1, threads=1).episodes) == 1


@settings(few, max_examples=12)
@given(st.data())
def test_a_checkpoint_with_other_metadata(tmp_path, data):
    run = shutil.copytree(STORED / "runs" / "a2c", tmp_path / "run", dirs_exist_ok=True)
    arrays, metadata = load_tensors(run / "checkpoint.safetensors")
    (run / "checkpoint.previous.safetensors").unlink(missing_ok=True)
    save_tensors(run / "checkpoint.safetensors", arrays, rewritten(data, metadata))
    with suppress(RamcadeError):
        assert ramcade.resume(run, quiet=True).steps in (0, 4096)


@few
@given(st.data())
def test_a_movie(tmp_path, data):
    write_fm2(ramcade.Recording.load(STORED / "cavern.rec"), path := tmp_path / "movie.fm2")
    path.write_bytes(corrupt(data, path.read_bytes(), (0, 400)))
    with suppress(RamcadeError):
        assert read_recording(path, "cavern").length < 2000


@few
@given(st.data())
def test_a_dataset(tmp_path_factory, data):
    root = tmp_path_factory.mktemp("dataset")
    write_trajectory(root, "v3_sound_0-9")
    path = write_trajectory(root, "v3_spoilt_0-9") / data.draw(st.sampled_from([ARRAYS, METADATA, VIDEO]))
    path.write_bytes(corrupt(data, path.read_bytes()))
    assert load_dataset(root, frame_skip=1).num_steps in (6, 12)


@few
@given(st.data())
def test_a_study(tmp_path, data):
    whole = (Path(__file__).parents[1] / "studies" / "mario-grid.toml").read_bytes()
    (path := tmp_path / "study.toml").write_bytes(corrupt(data, whole))
    with suppress(RamcadeError):
        assert 1 <= len(read_study(path, {}).grids) <= 4


@pytest.mark.parametrize(("name", "header"), [("cavern.nes", (0, 15)), ("meadow.gb", (0x134, 0x14F))])
@few
@given(st.data())
def test_a_roms_header(tmp_path, name, header, data):
    (path := tmp_path / name).write_bytes(corrupt(data, (LIBRARY / name).read_bytes(), header))
    with suppress(RamcadeError), closing(CONSOLES[roms.describe(path)["console"]].open(path, 1, 1, None)) as console:
        assert console.run(np.zeros((1, 2, 2), np.uint8), np.zeros(0, np.int64)).shape[-1] == 0


@pytest.fixture(scope="module", params=["cavern", "meadow", "atari-breakout"])
def console(request):
    game = load_game(request.param)
    with closing(game.spec.open(roms.find_rom(game, None), 1, 1, None)) as console:
        console.run(np.zeros((1, 60, 2), np.uint8), np.zeros(0, np.int64))
        yield console


@few
@given(st.data())
def test_a_save_state_is_refused_or_restores_the_same_ram(console, data):
    state, ram = console.save(), console.ram.copy()
    with suppress(RamcadeError):
        console.load(corrupt(data, state))
    assert np.array_equal(console.ram, ram)
