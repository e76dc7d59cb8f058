"""When translation happens, its disk cache, and the cases that random programs seldom reach."""

import stat
import sys

import pytest

from ramcade import RamcadeWarning
from ramcade.consoles.nes import console as console_module
from ramcade.consoles.translator import background
from tests.consoles.nes.cartridges import WAIT_FOR_VBLANK, assemble, console, image, machine_bytes, poke

BUSY = "loop: inc $0; lda $0; adc $1; sta $1; jmp loop"
NMI_ON = f"{WAIT_FOR_VBLANK}; {poke(0x2000, 0x80)}"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAMCADE_CACHE", str(tmp_path / "cache"))
    console_module._shared_cartridge.cache_clear()
    return tmp_path / "cache"


def in_new_process(data):
    console_module._shared_cartridge.cache_clear()
    return console(data)


def is_translated(nes):
    return bool(nes._carts["blocks"][0, :0x30000].any())


def translate_and_compare(data, frames=20):
    """Return a console with all its code translated, after checking each of its frames against the interpreter's."""
    exact, fast = console(data, skip_idle=False, translate=False), console(data)
    power_on = fast.snapshot([0])
    fast.step(frames=frames)
    fast.translator.translate(min_count=1)
    fast.restore(power_on, [0])
    for _ in range(frames):
        exact.step()
        fast.step()
        assert machine_bytes(fast) == machine_bytes(exact)
    assert is_translated(fast)
    return fast


def test_hot_code_is_translated_in_the_background_and_then_no_longer_interpreted(monkeypatch):
    monkeypatch.setattr(background, "MIN_INTERPRETED", 100_000)
    nes = console(image(BUSY))
    nes.step(frames=5)
    nes.translator.wait()
    assert not is_translated(nes)
    nes.step(frames=20)
    nes.translator.wait()
    nes.step(frames=20)
    assert is_translated(nes) and nes._carts["interpreted"] < 200


def test_the_next_process_finds_the_translation_and_another_rom_does_not():
    expected = machine_bytes(translate_and_compare(image(BUSY)))
    nes = in_new_process(image(BUSY))
    assert is_translated(nes)
    nes.step(frames=20)
    assert machine_bytes(nes) == expected
    assert not is_translated(in_new_process(image(BUSY.replace("adc", "sbc"))))
    assert not is_translated(in_new_process(image(BUSY, mapper=2)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"?" + data[100:]]
)
def test_a_damaged_file_is_deleted_and_made_again(cache, damage):
    translate_and_compare(image(BUSY))
    (path,) = cache.glob("translations/*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert not is_translated(in_new_process(image(BUSY)))
    assert not path.exists()
    translate_and_compare(image(BUSY))
    assert is_translated(in_new_process(image(BUSY)))


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file where the folder should be")
    translate_and_compare(image(BUSY))
    assert stat.S_ISREG(cache.stat().st_mode)


def test_the_folders_used_longest_ago_are_deleted(cache, monkeypatch):
    monkeypatch.setattr("ramcade.consoles.translator.cache.MAX_ROMS", 1)
    for source in (BUSY, f"nop; {BUSY}"):
        translate_and_compare(image(source), frames=2)
    assert len(list(cache.glob("translations/*"))) == 1
    assert is_translated(in_new_process(image(f"nop; {BUSY}")))


def test_without_a_compiler_the_game_runs_on_with_one_warning(monkeypatch, tmp_path):
    monkeypatch.setattr(background, "MIN_INTERPRETED", 1000)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    nes = console(image(BUSY))
    with pytest.warns(RamcadeWarning, match="will be slower") as warned:
        for _ in range(3):
            nes.step(frames=3)
            nes.translator.wait()
    assert len(warned) == 1 and not is_translated(nes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "wait",
    [
        "lda $2; spin: cmp $2; beq spin",
        "spin: lda $2; and #$1; bne out; jmp spin; out: inc $2",
        "spin: ldx $2; cpx $3; beq spin; stx $3",
        "lda #$0; spin: ora $2; beq spin; lda #$0; sta $2",
    ],
)
def test_a_wait_loop_is_skipped_to_the_cycle(wait):
    dmc = poke(0x4010, 0x4F) + poke(0x4013, 1) + poke(0x4015, 0x10)
    for prelude in ("", dmc):
        nes = translate_and_compare(image(f"{prelude} {NMI_ON} main: {wait}; inc $1; jmp main; nmi: inc $2; rti"))
        assert nes.ram[0, 1] >= 10


def test_code_in_ram_may_change_its_operands_and_its_opcodes():
    routine, _ = assemble("lda #$1; adc $10; sta $10; rts")
    copy = "".join(poke(0x300 + index, byte) for index, byte in enumerate(routine))
    flip_adc_and_sbc = "lda $302; eor #$80; sta $302"
    nes = translate_and_compare(image(f"{copy} loop: jsr $300; inc $301; bne loop; {flip_adc_and_sbc}; jmp loop"))
    assert nes._carts["blocks"][0, 0x300]


def test_a_bank_that_switches_itself_away_goes_on_in_the_other():
    data = bytearray(image("jmp $8100", mapper=2, prg_kib=64))
    for bank in range(3):  # Each counts in a byte of its own, just after the write that maps it.
        code, _ = assemble(f"lda #${(bank + 1) % 3:x}; sta $8001; inc ${bank:x}; jmp $8100")
        data[16 + bank * 0x4000 + 0x100 : 16 + bank * 0x4000 + 0x100 + len(code)] = code
    counts = translate_and_compare(bytes(data), frames=3).ram[0, :3].astype(int)
    assert all((a - b) % 256 in (0, 1, 255) for a in counts for b in counts)
