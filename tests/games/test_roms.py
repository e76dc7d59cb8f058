import zipfile

import pytest

from ramcade import RamcadeError
from ramcade.games import roms
from ramcade.games.game import LIBRARY, Game, load_game

CAVERN = (LIBRARY / "cavern.nes").read_bytes()
REVISION = CAVERN[:100] + bytes([CAVERN[100] ^ 1]) + CAVERN[101:]
ATARI = bytes(range(256)) * 16


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def game_for(rom):
    facts = roms.describe(rom)
    return Game.parse(f'console = "{facts["console"]}"\nsha1 = "{facts["sha1"].upper()}"')


@pytest.mark.parametrize(
    ("name", "data"), [("Mi juego (ñ) [!].NES", REVISION), ("dump.bin", REVISION), ("dump", REVISION), ("x.A26", ATARI)]
)
def test_a_registered_rom_is_found_by_hash_once_the_original_is_gone(tmp_path, name, data):
    rom = put(tmp_path / name, data)
    game = game_for(rom)
    with pytest.raises(RamcadeError, match=r"roms add|'atari' extra"):
        roms.find_rom(game)
    roms.add_roms([rom])
    rom.unlink()
    assert roms.find_rom(game).read_bytes() == data


def test_neither_the_header_nor_trailing_bytes_make_another_rom(tmp_path):
    signed = REVISION[:7] + b"DiskDude!" + REVISION[16:] + b"a title"
    added = roms.add_roms([put(tmp_path / "a.nes", REVISION), put(tmp_path / "b.nes", signed)])
    assert added[0]["sha1"] == added[1]["sha1"]
    assert len(list(roms.store().iterdir())) == 1


def test_a_folder_gives_its_roms_and_those_in_its_zips_and_says_what_it_skips(tmp_path):
    put(tmp_path / "deep" / "er" / "a.nes", REVISION)
    put(tmp_path / "._a.nes", b"a resource fork")
    put(tmp_path / "notes.txt", b"text")
    put(tmp_path / "short.nes", CAVERN[:5000])
    put(tmp_path / "firmware.bin", b"12345")
    put(tmp_path / "torn.zip", b"PK\x03\x04 and no more")
    zipped(tmp_path / "two.zip", {"x/b.nes": CAVERN, "__MACOSX/x/._b.nes": b"", "c.a26": ATARI, "d.nes": b""})
    results = {result["path"].removeprefix(str(tmp_path))[1:]: result for result in roms.add_roms([tmp_path])}
    assert sorted(result["console"] for result in results.values() if "error" not in result) == ["atari", "nes", "nes"]
    errors = {name: result["error"] for name, result in results.items() if "error" in result}
    assert sorted(errors) == ["firmware.bin", "short.nes", "torn.zip", "two.zip:d.nes"]
    assert all(name in error for name, error in errors.items())
    assert len(list(roms.store().iterdir())) == 3


def test_one_damaged_member_does_not_hide_the_rest_of_a_zip(tmp_path):
    path = zipped(tmp_path / "two.zip", {"a.nes": b"a damaged member", "b.nes": REVISION})
    path.write_bytes(path.read_bytes().replace(b"a damaged member", b"A damaged member"))
    assert ["error" in result for result in roms.add_roms([path])] == [True, False]


def test_a_mistyped_path_adds_nothing(tmp_path):
    with pytest.raises(RamcadeError, match="no file or folder"):
        roms.add_roms([put(tmp_path / "a.nes", REVISION), tmp_path / "missing"])
    assert not roms.store().exists()


def test_another_revision_shows_both_hashes_and_the_override(tmp_path):
    game, rom = load_game("cavern"), put(tmp_path / "other.nes", REVISION)
    with pytest.raises(RamcadeError, match=f"{roms.describe(rom)['sha1']}.*{game.file.sha1[0]}.*any_rom=true"):
        roms.find_rom(game, str(rom))
    assert roms.find_rom(game, str(rom), any_rom=True) == rom


def test_a_game_files_own_rom_comes_first_and_the_hash_stands_in_when_it_has_moved(tmp_path):
    game = Game.parse(f'rom = "mine.nes"\nsha1 = "{load_game("cavern").file.sha1[0]}"', "mine.toml", tmp_path)
    assert roms.find_rom(game) == LIBRARY / "cavern.nes"
    assert put(tmp_path / "mine.nes", CAVERN) == roms.find_rom(game)


def test_roms_in_installed_packages_need_no_registering(mario):
    assert roms.find_rom(load_game("mario")).is_file()
    assert not roms.store().exists()


def test_formats_that_cannot_be_used_are_named_and_not_passed_over(tmp_path):
    put(tmp_path / "set.7z", b"7z\xbc\xaf\x27\x1c")
    zipped(tmp_path / "disk.zip", {"disk.fds": b"FDS\x1a"})
    disk, archive = (result["error"] for result in roms.add_roms([tmp_path]))
    assert "Famicom Disk System" in disk
    assert "7-Zip" in archive


def test_a_zip_of_zips_gives_its_roms(tmp_path):
    inner = zipped(tmp_path / "inner.zip", {"a.nes": REVISION})
    roms.add_roms(
        [zipped(tmp_path / "set.zip", {"old.nes/": b"", "set\\a.zip": inner.read_bytes(), "set\\._a.zip": b""})]
    )
    game = game_for(inner)
    assert roms.describe(roms.find_rom(game))["sha1"] == game.file.sha1[0]


def test_a_pattern_that_the_shell_left_is_expanded(tmp_path):
    put(tmp_path / "a [!].nes", REVISION)
    put(tmp_path / "b.a26", ATARI)
    assert [result["console"] for result in roms.add_roms([tmp_path / "*.nes"])] == ["nes"]


def test_a_zip_is_described_by_its_one_rom(tmp_path):
    assert roms.describe(zipped(tmp_path / "one.zip", {"a.bin": ATARI, "readme.txt": b""}))["console"] == "atari"
    with pytest.raises(RamcadeError, match="holds 2 ROMs"):
        roms.describe(zipped(tmp_path / "two.zip", {"a.bin": ATARI, "b.nes": CAVERN}))
