import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from benchmarks.play import both_pads, inputs, random_buttons
from ramcade import NES, RamcadeError
from ramcade.consoles.nes import savestate
from tests.consoles.nes.cartridges import console, image, machine_bytes, poke, run

pytestmark = pytest.mark.slow

RAM = np.arange(0x800)
GAMES = ["cavern", "mario", "nova", "cybercoaster"]


def playing(rom, name, count=1, **options):
    nes = NES(rom, count, **options)
    nes.run(both_pads(np.tile(inputs(name, 0)[0], (count, 1))), [])
    return nes


def different_plays(count, frames):
    return both_pads(np.array([random_buttons(frames, seed) for seed in range(count)]))


@pytest.fixture(scope="module")
def cavern(game):
    return game("cavern")


@pytest.mark.parametrize("name", GAMES)
def test_translation_idle_skipping_threads_and_drawing_change_no_byte(game, name):
    pads = different_plays(3, 300)
    plain, *others = (
        playing(game(name), name, 3, **options)
        for options in (
            {"threads": 1, "skip_idle": False, "translate": False},
            {"threads": 1},
            {"threads": 2},
            {"threads": 3},
        )
    )
    for frame in range(0, 300, 20):
        expected = plain.run(pads[:, frame : frame + 20], RAM)
        others[0].screen(frame % 3)
        if frame in (20, 200):
            others[0].translator.translate()
        for nes in others:
            assert np.array_equal(nes.run(pads[:, frame : frame + 20], RAM), expected)
            assert machine_bytes(nes) == machine_bytes(plain)
    for learned in ("idle_lengths", "blocks"):
        assert others[0]._carts[learned].any() and not plain._carts[learned].any()
    assert len({ram.tobytes() for ram in plain.ram}) == 3


def test_a_machine_runs_in_a_batch_of_any_size_as_it_does_alone(cavern):
    pads, alone = different_plays(131, 40), playing(cavern, "cavern")
    start, batch = alone.snapshot([0]), NES(cavern, 131, threads=2)
    batch.restore(start, np.arange(131))
    batch.reset(1)
    batch.run(pads, [])
    for index in (0, 2, 32, 33, 130):
        alone.restore(start, [0])
        alone.run(pads[[index]], [])
        assert alone.snapshot([0]) == batch.snapshot([index])


def test_run_gives_the_watched_bytes_of_every_frame_however_many():
    nes = console(image(f"{poke(0x2000, 0x80)} idle: jmp idle; nmi: inc $10; dec $6000; rti"))
    trace = nes.run(np.zeros((1, 5000, 2), np.uint8), [0x10, 0x810, 0x6000])[0]
    counted = np.arange(5000)
    assert np.array_equal(trace, np.stack([counted, counted, -counted], 1) % 256)
    assert np.array_equal(nes.read([0x10, 0x810, 0x6000])[0], trace[-1])


def test_ram_starts_at_zero_and_its_views_are_live():
    nes = console(image("loop: lda $0; sta $6001; lda $6000; sta $1; jmp loop"), 2)
    ram, wram = nes.ram, nes.wram
    assert (ram.shape, wram.shape, ram.any(), wram.any()) == ((2, 2048), (2, 8192), False, False)
    ram[1, 0] = 7
    nes.write(1, 0x6000, 9)
    nes.step()
    assert (ram[:, 1].tolist(), wram[:, 1].tolist()) == ([0, 9], [0, 7])


@pytest.mark.parametrize("name", GAMES)
def test_a_loaded_state_shows_its_picture_at_once_and_continues_the_same(game, name):
    nes, other, pads = playing(game(name), name), NES(game(name), 2), different_plays(1, 200)
    state, picture = nes.save(), nes.screen()
    other.load(state, 1)
    assert np.array_equal(other.screen(1), picture) and len(np.unique(picture)) > 2
    assert other.save(1) == state
    assert np.array_equal(other.run(pads.repeat(2, 0), RAM)[1], nes.run(pads, RAM)[0])


def test_a_state_continues_the_same_in_a_new_process(cavern, tmp_path):
    nes = playing(cavern, "cavern")
    (tmp_path / "a").write_bytes(nes.save())
    nes.step(0x81, 200)
    code = "import ramcade, sys; n = ramcade.NES(sys.argv[1]); n.load(open('a', 'rb').read()); n.step(0x81, 200)"
    command = [sys.executable, "-c", code + "; print(n.ram.tobytes().hex())", cavern]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == nes.ram.tobytes().hex()


def test_a_state_of_the_first_format_still_opens():
    nes = console(image(f"{poke(0x2000, 0x80)} idle: jmp idle; nmi: inc $10; rti"))
    nes.load(Path(__file__).with_name("format-1.state").read_bytes())  # saved after 100 frames
    nes.step(frames=10)
    assert nes.ram[0, 0x10] == 109


def test_a_bad_state_is_refused_and_the_machine_kept(monkeypatch):
    nes = run("inc $0")
    good, before = nes.save(), machine_bytes(nes)
    with monkeypatch.context() as patch:
        patch.setattr(savestate, "FORMAT", 99)
        newer = nes.save()
    refusals = [
        (b"", "not an NES save state"),
        ("game.state", "not an NES save state"),
        (good[:-9], "damaged"),
        (good[:99] + bytes(9) + good[108:], "damaged"),
        (savestate.MAGIC + zlib.compress(bytes(1 << 24)), "damaged"),
        (run("inc $1").save(), f"another ROM.*{nes.sha1}"),
        (console(image("inc $0"), timing="pal").save(), "timing='pal'"),
        (newer, "99"),
    ]
    for state, message in refusals:
        with pytest.raises(RamcadeError, match=message):
            nes.load(state)
        assert machine_bytes(nes) == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda nes: NES(None), "path of a .nes"),
        (lambda nes: NES(nes.rom, 0), "count"),
        (lambda nes: NES(nes.rom, 10**9), "count"),
        (lambda nes: NES(nes.rom, threads=0), "threads"),
        (lambda nes: NES(nes.rom, timing="ntcs"), "ntsc"),
        (lambda nes: nes.step(256), "0 to 255"),
        (lambda nes: nes.step(-1), "0 to 255"),
        (lambda nes: nes.step("A"), "0 to 255"),
        (lambda nes: nes.step([1, 2, 3]), "each of the 2 machines"),
        (lambda nes: nes.step(frames=-1), "frames"),
        (lambda nes: nes.step(frames=1.5), "frames"),
        (lambda nes: nes.run(np.zeros((3, 1, 2), np.uint8), []), "shape"),
        (lambda nes: nes.read([0x2002]), "0x2002 is not RAM"),
        (lambda nes: nes.write(0, 0, 256), "value"),
        (lambda nes: nes.screen(2), "index"),
        (lambda nes: nes.snapshot([-1]), "indices"),
        (lambda nes: nes.restore(b"state", [0]), "snapshot"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(call, message):
    nes = console(image(), 2)
    before = machine_bytes(nes)
    with pytest.raises(RamcadeError, match=message):
        call(nes)
    assert machine_bytes(nes) == before
