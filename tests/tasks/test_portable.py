"""What is shared holds no local paths, and still works where it was made."""

import gzip
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.games import roms
from ramcade.tasks.roms import locate_rom
from tests.envs.playing import replayed
from tests.search.trial import record
from tests.tasks.test_rom_identity import MINE, STORED, put, train, write_game

pytestmark = pytest.mark.filterwarnings("error::ramcade.envs.playback.ReplayDrift", "ignore:.*episodes were identical")


def save_state(path, game, steps=3):
    with closing(ramcade.make_vec(game, start="trial")) as env:
        env.reset(seed=0)
        for _ in range(steps):
            env.step([0])
        return put(path, env.backend.console.save())


@pytest.fixture
def alice(cli, tmp_path):
    """A folder whose game file names a ROM and a save state by their absolute paths."""
    folder = tmp_path / "alice"
    rom = put(folder / "mine.nes", MINE)
    game = write_game(MINE, extra=f"rom = {json.dumps(str(rom))}").rename(folder / "mine.toml")
    state = save_state(folder / "a.state", game)
    starts = f'[starts.saved]\nstate = {json.dumps(str(state))}\n[starts.near]\nstate = "a.state"\n'
    game.write_text(game.read_text() + starts)
    return folder


def nested(alice):
    """A recording from a frame of a recording from a save state."""
    first = record(alice / "mine.toml", alice / "a.state", rom=alice / "mine.nes").save(alice / "first.rec")
    return record(alice / "mine.toml", f"{first}@20", rom=alice / "mine.nes")


def test_a_recording_holds_no_path_and_is_whole_on_its_own_computer(alice):
    path = (recording := nested(alice)).save("shared.rec")
    assert b"alice" not in gzip.decompress(path.read_bytes())
    assert ramcade.Recording.load(path) == recording


def test_a_policy_holds_no_path_and_still_finds_its_game_files_other_starts(alice):
    policy = train(alice / "mine.toml", start=[f"{nested(alice).save(alice / 'b.rec')}@5"]) / "policy.safetensors"
    assert b"alice" not in policy.read_bytes()
    for start in (None, "saved", "near"):
        assert ramcade.evaluate(policy, 1, **({"start": start} if start else {})).episodes[0].outcome.steps == 10


def test_on_another_computer_the_rom_and_the_state_are_all_that_is_needed(cli, alice, tmp_path, monkeypatch):
    recording = nested(alice).save("shared.rec")
    policy = train(alice / "mine.toml", start=alice / "a.state") / "policy.safetensors"
    alice.rename("from-alice")
    monkeypatch.setenv("RAMCADE_HOME", str(tmp_path / "bob"))
    with pytest.raises(RamcadeError, match="roms add"):
        replayed(ramcade.Recording.load(recording))
    assert cli("info", recording).status == cli("info", policy).status == 0
    cli("roms", "add", "from-alice/mine.nes")
    with pytest.raises(RamcadeError, match=r"not on this computer: a\.state"):
        ramcade.evaluate(policy, 1)
    shutil.copy("from-alice/a.state", ".")
    assert len(replayed(ramcade.Recording.load(recording)).ram) == 1 + 72
    assert ramcade.evaluate(policy, 1).episodes[0].outcome.steps == 10


@pytest.mark.slow
def test_shared_demonstrations_from_states_of_one_name_stay_apart(cli, alice, tmp_path, monkeypatch):
    game, store = alice / "mine.toml", roms.store()
    for steps in (1, 9):
        record(game, save_state(alice / str(steps) / "a.state", game, steps)).save(f"demos/{steps}.rec")
    shutil.rmtree(store.with_name("paths"))
    run = ramcade.train(game, "bc", demos="demos", obs="ram", steps=1, validation_episodes=0, quiet=True)
    assert len(set(run.config.task.start)) == 2


def test_a_deleted_copy_of_the_game_does_not_take_the_originals_place(alice):
    game = write_game(MINE)
    path = record(game, rom=alice / "mine.nes").save("a.rec")
    record(game, rom=put("copy.nes", MINE)).save("b.rec")
    Path("copy.nes").unlink()
    assert locate_rom(ramcade.Recording.load(path).replay_config) == alice / "mine.nes"


@pytest.mark.parametrize("folder", ["/home/alice/", "C:\\Users\\alice\\", "../../alice/"])
def test_a_recording_of_the_first_release_opens_with_its_paths_and_is_saved_without(tmp_path, folder):
    data = json.loads(gzip.decompress((STORED / "cavern.rec").read_bytes()))
    data["task"] |= {"game": f"{folder}cavern.toml", "rom": f"{folder}cavern.nes", "folder": folder}
    recording = ramcade.Recording.load(put(tmp_path / "old.rec", gzip.compress(json.dumps(data).encode())))
    assert len(replayed(recording).ram) == 1 + 483
    assert b"alice" not in gzip.decompress(recording.save(tmp_path / "new.rec").read_bytes())


@pytest.mark.slow
def test_an_onnx_file_holds_no_path_and_replaces_only_an_export(cli, alice):
    pytest.importorskip("onnxscript")
    start = f"{nested(alice).save(alice / 'b.rec')}@5"
    run = ramcade.train(
        alice / "mine.toml", "a2c", start=start, obs="named", steps=1, validation_episodes=0, quiet=True
    )
    out = put("policy.onnx", b"a model from elsewhere")
    assert "--force" in cli("convert", run.path, out).err
    assert cli("convert", run.path, out, "--force").status == 0
    assert b"alice" not in out.read_bytes()
    assert "not a run" in cli("convert", "typo", out).err  # The file itself is no longer what is refused.


@pytest.mark.parametrize("name", ["Zelda, The (U).state", "a+b @ 2,x.rec@1.state", "slot, 1.fc0"])
def test_a_save_state_may_have_any_name(cli, name):
    state = put(name, (STORED / "states" / "cavern.state").read_bytes())
    for given in (name, state, [state], f"{name}, {name}"):
        with closing(ramcade.make_vec("cavern", start=given)) as env:
            assert set(env.task.starts) == {name}


def test_a_recording_may_have_any_name(cli):
    name = "me@home, take 2+3.rec"
    shutil.copy(STORED / "cavern.rec", name)
    with closing(ramcade.make_vec("cavern", start=f"trial,{name}@30,{name}")) as env:
        assert env.task.starts == ["trial", f"{name}@30", name]
    with pytest.raises(RamcadeError, match="with a comma in it"):
        ramcade.make("cavern", start="Zelda, The (U).state")
