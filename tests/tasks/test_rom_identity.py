"""Runs, policies and recordings keep their ROM, its timing and its board."""

import json
import shutil
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.games import roms
from ramcade.games.game import LIBRARY
from tests.envs.playing import replayed
from tests.search.trial import GAME, record

pytestmark = pytest.mark.filterwarnings("error::ramcade.envs.playback.ReplayDrift", "ignore:.*episodes were identical")

MMC1 = 1
STORED = Path(__file__).parents[1] / "stored"
CAVERN = (LIBRARY / "cavern.nes").read_bytes()
MINE = CAVERN[:-1] + bytes([CAVERN[-1] ^ 1])
"""Cavern with one bit of a tile changed: a ROM that ramcade does not ship."""
OTHER = CAVERN[:-1] + bytes([CAVERN[-1] ^ 2])


def pal(rom):
    return rom[:9] + b"\x01" + rom[10:]


def mapper_2(rom):
    return rom[:6] + b"\x20" + rom[7:]


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
    return Path(path)


def sha1(rom):
    return roms.describe(put("hashed.nes", rom))["sha1"]


def write_game(*revisions, extra=""):
    listed = json.dumps([sha1(rom) for rom in revisions])
    return put("mine.toml", (f"sha1 = {listed}\n{extra}\n" + GAME.split("\n", 2)[2]).encode())


@pytest.fixture
def game(cli):
    return write_game(MINE)


def train(game, out="run", **settings):
    settings |= {"obs": "ram", "envs": 1, "steps": 8, "max_frames": 60, "validation_episodes": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ramcade.runs.train.probe", lambda config: config)  # seconds of random play
        return ramcade.train(game, "random", out=out, quiet=True, **settings).path


def as_first_release(run):
    stored = json.loads((run / "run.json").read_text())
    for key in ("rom_identity", "timing", "power_on_ram"):
        stored["task"].pop(key, None)
    (run / "run.json").write_text(json.dumps(stored))
    return run


def played_on(source, **options):
    """The hash, timing and mapper of the console that a run, a policy or a recording plays on."""
    if Path(source).suffix == ".rec":
        recording = ramcade.Recording.load(source)
    else:
        recording = ramcade.evaluate(source, 1, max_frames=60, **options).best
    return replayed(recording).identity


def new_env_has(game, **options):
    with closing(ramcade.make_vec(game, start="boot", **options)) as env:
        return env.backend.console.timing, env.backend.console.rom.mapper


@pytest.mark.slow
@pytest.mark.parametrize("header", [pal, mapper_2])
def test_another_header_does_not_shadow_a_packaged_rom(cli, header):
    before = played_on(STORED / "run")
    result = cli("roms", "add", put("bad.nes", header(CAVERN)))
    assert result.status == 0
    assert new_env_has("cavern") == ("ntsc", MMC1)
    assert "Already known" in result.out
    assert "--force" in result.out
    assert cli("roms", "add", "bad.nes", "--force").status == 0
    assert new_env_has("cavern") == (("pal", MMC1) if header is pal else ("ntsc", 2))
    assert played_on(STORED / "run") == played_on(STORED / "cavern.rec") == before


@pytest.mark.slow
@pytest.mark.parametrize(("header", "gives"), [(pal, ("pal", MMC1)), (mapper_2, ("ntsc", 2))])
def test_a_forced_header_is_for_new_runs_alone(cli, game, header, gives):
    cli("roms", "add", put("good.nes", MINE))
    run, recording = train(game), record(game).save("a.rec")
    old = as_first_release(shutil.copytree(run, Path("old")))
    assert "New runs get" in cli("roms", "add", put("other.nes", header(MINE)), "--force").out
    assert new_env_has(game) == gives
    for source in (run, run / "policy.safetensors", recording, old):
        assert played_on(source) == (sha1(MINE), "ntsc", MMC1)
    cli("roms", "add", "good.nes", "--force")
    assert new_env_has(game) == ("ntsc", MMC1)


def test_a_run_keeps_its_header_when_its_own_file_is_given_another(game):
    run = train(game, rom=put("mine.nes", MINE))
    put("mine.nes", pal(mapper_2(MINE)))
    assert played_on(run)[1:] == played_on(run, game=f"./{game}")[1:] == ("ntsc", MMC1)
    assert played_on(run, timing="pal")[1:] == ("pal", MMC1)


def test_adding_a_revision_leaves_runs_on_the_one_that_they_had(cli):
    run = train(write_game(MINE, CAVERN))
    old = as_first_release(shutil.copytree(run, Path("old")))
    cli("roms", "add", put("mine.nes", MINE))
    assert played_on(run)[0] == played_on(old)[0] == sha1(CAVERN)
    assert played_on(run, rom="mine.nes")[0] == sha1(MINE)


@pytest.mark.parametrize(
    ("archive", "member"), [(None, ""), ("a.zip", "x/Mine (E).nes"), ("Mine (Europe).zip", "a.nes")]
)
def test_the_store_keeps_the_timing_of_a_region_tag(cli, game, archive, member):
    if archive:
        with zipfile.ZipFile(archive, "w") as file:
            file.writestr(member, MINE)
    result = cli("roms", "add", archive or put("Mine (Europe).nes", MINE))
    assert new_env_has(game) == ("pal", MMC1)
    assert "pal timing" in result.out
    assert new_env_has(game, timing="ntsc") == ("ntsc", MMC1)


def test_a_run_of_the_first_release_goes_by_the_header_and_not_the_name(cli, game):
    rom = put("Mine (Europe).nes", MINE)
    run = train(game, rom=rom)
    old = as_first_release(shutil.copytree(run, Path("old")))
    assert (played_on(run)[1], played_on(old)[1]) == ("pal", "ntsc")
    cli("roms", "add", rom)
    rom.unlink()
    assert (played_on(run)[1], played_on(old)[1]) == ("pal", "ntsc")


def test_roms_add_takes_a_timing(cli, game):
    cli("roms", "add", put("mine.nes", MINE), "--timing", "pal")
    assert new_env_has(game) == ("pal", MMC1)
    cli("roms", "add", "mine.nes", "--timing", "ntsc")
    assert new_env_has(game) == ("ntsc", MMC1)
    assert "no NES ROM" in cli("roms", "add", LIBRARY / "meadow.gb", "--timing", "pal").err


@pytest.mark.slow
@pytest.mark.parametrize("taken_over", [False, True])
@pytest.mark.parametrize("named_by", ["--rom", "game file"])
def test_a_rom_that_has_moved_is_found_by_its_hash(cli, named_by, taken_over):
    rom = put("roms/mine.nes", MINE)
    game = write_game(MINE, extra='rom = "roms/mine.nes"' if named_by == "game file" else "")
    options = {"rom": rom} if named_by == "--rom" else {}
    run, recording = train(game, **options), record(game, **options).save("a.rec")
    sources = [run, run / "policy.safetensors", recording, as_first_release(shutil.copytree(run, Path("old")))]
    assert {played_on(source)[0] for source in sources} == {sha1(MINE)}
    moved = rom.rename("moved.nes")
    if taken_over:
        put(rom, OTHER)
    for source in sources:
        with pytest.raises(RamcadeError, match=f"{sha1(MINE)}.*ramcade roms add"):
            played_on(source)
    cli("roms", "add", moved)
    assert {played_on(source)[0] for source in sources} == {sha1(MINE)}
    assert ramcade.resume(run, steps=2000, quiet=True).steps >= 2000


def test_a_run_on_an_unlisted_rom_does_not_fall_back_on_the_listed_one(cli):
    run = train("cavern", rom=put("hack.nes", MINE), any_rom=True)
    old = as_first_release(shutil.copytree(run, Path("old")))
    Path("hack.nes").unlink()
    for source in (run, old):
        with pytest.raises(RamcadeError, match="--rom"):
            played_on(source)


def test_a_rom_that_the_user_names_is_not_swapped_for_another(game):
    run = train(game, rom=put("mine.nes", MINE))
    with pytest.raises(RamcadeError, match=r"typo\.nes"):
        played_on(run, rom="typo.nes")


def test_a_link_to_a_rom_has_the_region_tag_of_its_own_name(game):
    Path("Mine (Europe).nes").symlink_to(put("blob.nes", MINE))
    assert new_env_has(game, rom="Mine (Europe).nes") == ("pal", MMC1)
