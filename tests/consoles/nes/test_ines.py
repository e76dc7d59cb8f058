import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ramcade import NES, RamcadeError
from ramcade.consoles.nes.ines import MAX_FILE, parse_rom, read_rom
from ramcade.consoles.specs import CONSOLES
from tests.consoles.nes.cartridges import header, image, machine_bytes, poke, zipped

CLEAN = image(poke(0x8000, 3) + "lda $8000; sta $00", mapper=2, prg_kib=256, chr_kib=0)


def patched(offset, new, data=CLEAN):
    return data[:offset] + new + data[offset + len(new) :]


AS_KEPT = {
    "Jeu préféré (É) [!].NES": CLEAN,
    "no suffix": CLEAN,
    "diskdude.nes": patched(7, b"DiskDude!"),
    "signed.nes": patched(10, b"Ni0330"),
    "demiforce.nes": patched(7, b"demiforce"),
    "nes2.nes": patched(7, b"\x08\0\0\x07\x07\0\0\0\x01"),
    "title at the end.nes": CLEAN + b"A GAME".ljust(128, b"\xff"),
    "windows.ZIP": zipped({"Games\\GAME.NES": CLEAN, "Thumbs.db": b"x", "readme.txt": b"x"}),
    "mac.zip": zipped({"é/": b"", "é/game.nes": CLEAN, "__MACOSX/é/._game.nes": b"\0\5\26\7", ".DS_Store": b""}),
    "lzma.zip": zipped({"game.nes": CLEAN}, zipfile.ZIP_LZMA),
    "a zip called.nes": zipped({"game.nes": CLEAN}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AS_KEPT)
def test_a_rom_as_people_keep_it_runs_like_a_clean_one(tmp_path, name):
    (tmp_path / name).write_bytes(AS_KEPT[name])
    kept, clean = NES(tmp_path / name), NES(parse_rom(CLEAN, "clean"))
    kept.step(frames=2)
    clean.step(frames=2)
    assert (kept.sha1, kept.rom.mapper, kept.timing, kept.ram[0, 0]) == (clean.sha1, 2, "ntsc", 6)
    assert machine_bytes(kept) == machine_bytes(clean)


def test_a_trainer_is_loaded_at_7000_and_left_out_of_the_hash():
    trainer = bytes(range(256)) * 2
    nes = NES(parse_rom(patched(6, b"\x24")[:16] + trainer + CLEAN[16:], "trained"))
    assert nes.wram[0, 0x1000:0x1200].tobytes() == trainer
    assert nes.sha1 == parse_rom(CLEAN, "clean").sha1


@pytest.mark.parametrize(
    ("data", "timing"),
    [
        (patched(9, b"\x01"), "pal"),
        (patched(7, b"\x08\0\0\0\x07\x01"), "pal"),
        (patched(7, b"\x08\0\0\0\x07\x02"), "ntsc"),  # for any region
    ],
    ids=["old header", "NES 2.0", "either"],
)
def test_timing_follows_the_header(data, timing):
    assert parse_rom(data, "game").timing == timing


@pytest.mark.parametrize(
    ("offset", "signature", "mapper"),
    [(10, b"Ni0330", 66), (8, b"a ripper", 66), (12, b"1998", 66), (7, b"DisNi0330", 2), (7, b"DiskDude!", 2)],
)
def test_a_signature_costs_the_mapper_only_the_bits_that_it_covers(offset, signature, mapper):
    rom = parse_rom(patched(offset, signature, image(mapper=66)), "game.nes")
    assert (rom.mapper, rom.timing) == (mapper, "ntsc")


def test_text_over_the_pal_flag_does_not_set_it():
    assert parse_rom(patched(8, b"iamb"), "game.nes").timing == "ntsc"


NES2 = patched(7, b"\x08\0\0\x07\x07")
BY_NAME = {
    "Game (Europe).nes": (CLEAN, "pal"),
    "Game (E) [!].nes": (CLEAN, "pal"),
    "Game (Sweden) (Rev 1).nes": (patched(7, b"DiskDude!"), "pal"),
    "Game (Europe, Australia).nes": (CLEAN, "pal"),
    "Game (USA, Europe).nes": (CLEAN, "ntsc"),
    "Game (U) (Europe Hack).nes": (CLEAN, "ntsc"),
    "NES (Europe)/Game.nes": (CLEAN, "ntsc"),
    "NES 2.0 (Europe).nes": (NES2, "ntsc"),
    "NES 2.0 (USA).nes": (patched(12, b"\x01", NES2), "pal"),
    "game.zip": (zipped({"Game (Europe).nes": CLEAN}), "pal"),
    "Game (Europe).zip": (zipped({"game.nes": CLEAN}), "pal"),
    "Games (Europe).zip": (zipped({"Game (USA).nes": CLEAN}), "ntsc"),
}


@pytest.mark.parametrize("name", BY_NAME)
def test_an_old_header_leaves_the_timing_to_the_name_and_the_store_keeps_it(tmp_path, name):
    data, timing = BY_NAME[name]
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    assert NES(path).timing == timing
    for wanted in (None, "ntsc", "pal"):
        stored = parse_rom(CONSOLES["nes"].to_store(path, wanted), "hash.nes")
        assert (stored.timing, stored.sha1, stored.board) == (wanted or timing, NES(path).sha1, NES(path).board)


def test_a_stored_board_replaces_another_header(tmp_path):
    original = image(poke(0x8000, 0x10) + "lda $8000; sta $00", mapper=66, prg_kib=64, chr_kib=16, flags=1)
    (tmp_path / "a.nes").write_bytes(original)
    (tmp_path / "b (Europe).nes").write_bytes(header(mapper=2, prg_kib=80, chr_kib=0) + original[16:])
    kind = CONSOLES["nes"]
    facts = json.loads(json.dumps(kind.describe(tmp_path / "a.nes")))
    first = kind.open(tmp_path / "a.nes", 1, 1, None)
    second = kind.open(tmp_path / "b (Europe).nes", 1, 1, facts["timing"], facts["board"])
    first.step(frames=2)
    second.step(frames=2)
    assert (second.sha1, second.board, machine_bytes(second)) == (first.sha1, first.board, machine_bytes(first))


@pytest.mark.parametrize(
    "change", [{"mapper": 5}, {"mirroring": "up"}, {"prg_rom": 1 << 20}, {"prg_ram": 3}, {"trainer": "0"}, {"x": 1}]
)
def test_a_board_that_cannot_be_is_refused(change):
    rom = parse_rom(CLEAN, "game.nes")
    with pytest.raises(RamcadeError, match=next(iter(change))):
        NES(rom, board=rom.board | change)


REFUSED = {
    "is empty": b"",
    "does not start with an iNES header": b"hello, world",
    "ends inside its header": CLEAN[:9],
    "promises 262,160 bytes and it has 262,159": CLEAN[:-1],
    "declares 0 bytes of program": header(prg_kib=0),
    "declares 2,097,152 bytes": header(prg_kib=2048),
    r"mapper 241.*mapper 0, 1, 2": image(mapper=241),
    "mapper 258": patched(7, b"\x08\x01"),
    "arcade": patched(7, b"\x01"),
    "more than the 8 KiB of CHR RAM": patched(7, b"\x08\0\0\0\x09"),
    "8 KiB of CHR RAM that": patched(7, b"\x08\0\0\0\x90"),
    "mapper 69": patched(10, b"Ni0330", image(mapper=69)),
    "16 KiB of cartridge RAM": patched(7, b"\x08\0\0\x77", image(mapper=4)),
    "64 KiB of cartridge RAM": patched(7, b"\x08\0\0\xa0", image(mapper=1)),
    "Famicom Disk System.*cartridge release": b"FDS\x1a" + bytes(99),
    "Disk System": zipped({"game.fds": b"\x01*NINTENDO-HVC*"}),
    "UNIF.*iNES": b"UNIF" + bytes(99),
    "7-Zip.*Unpack": b"7z\xbc\xaf\x27\x1c",
    r"2 ROMs \(a.nes, b.NES\).*Unpack": zipped({"a.nes": CLEAN, "b.NES": CLEAN}),
    "holds no .nes file": zipped({"readme.txt": b""}),
    "Cannot unzip": zipped({"a.nes": CLEAN})[:-30],
    "larger than": zipped({"a.nes": bytes(MAX_FILE + 1)}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_anything_else_is_named_with_what_to_do(tmp_path, message):
    (tmp_path / "game.nes").write_bytes(REFUSED[message])
    with pytest.raises(RamcadeError, match=message) as refusal:
        NES(tmp_path / "game.nes")
    assert "game.nes" in str(refusal.value)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.nes", tmp_path):
        with pytest.raises(RamcadeError, match=path.name):
            read_rom(path)


SMALL_ZIP = zipped({"game.nes": image()})


@given(st.integers(0, len(SMALL_ZIP) - 1), st.binary(min_size=1, max_size=3))
def test_a_damaged_zip_is_refused_or_gives_the_same_rom(offset, junk):
    try:
        rom = parse_rom(patched(offset, junk, SMALL_ZIP), "game.zip")
    except RamcadeError:
        return
    assert rom.sha1 == parse_rom(image(), "game.nes").sha1
