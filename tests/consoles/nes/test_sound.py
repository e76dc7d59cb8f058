import numpy as np
import pytest

from benchmarks import sound
from benchmarks.libretro import find_core
from benchmarks.play import both_pads, inputs
from benchmarks.sound import Sound
from ramcade import NES, RamcadeError
from ramcade.consoles.base import SAMPLE_RATE
from tests.consoles.nes.cartridges import console, image, machine_bytes, poke

CPU_RATE = 1_789_773


def channel(first, *values):
    return "".join(poke(first + offset, value) for offset, value in enumerate(values))


ENABLE = poke(0x4015, 0x0F)
A440 = ENABLE + channel(0x4000, 0xBF, 0x08, 0xFD, 0x00)
NOTES = {
    "first pulse": (A440, CPU_RATE / 16 / 254),
    "second pulse, narrow and quiet": (ENABLE + channel(0x4004, 0x76, 0x08, 0x7E, 0x00), CPU_RATE / 16 / 127),
    "triangle": (ENABLE + channel(0x4008, 0xFF, 0, 0x7E, 0x00), CPU_RATE / 32 / 127),
    # `rom_file` has its sample of 17 bytes, which rises and then falls.
    "DMC": (channel(0x4010, 0x4F, 0x00, 0x00, 0x01) + poke(0x4015, 0x10), CPU_RATE / 54 / 8 / 17),
    "noise": (ENABLE + channel(0x400C, 0x3F, 0, 0x08, 0x00), None),
    "short noise": (ENABLE + channel(0x400C, 0x3F, 0, 0x83, 0x00), None),
}
ENDING_NOTES = {
    "envelope": ENABLE + channel(0x4000, 0x87, 0x08, 0xFD, 0x08),
    "length counter": ENABLE + channel(0x4000, 0x9F, 0x08, 0xFD, 0x30),
    "rising sweep": ENABLE + channel(0x4000, 0xBF, 0xBC, 0xFF, 0x01),
    "falling sweep": ENABLE + channel(0x4004, 0xBF, 0x94, 0x40, 0x00),
    "linear counter": ENABLE + channel(0x4008, 0x70, 0, 0x7E, 0x08),
    "five-step sequence": poke(0x4017, 0xC0) + ENABLE + channel(0x4000, 0x87, 0x08, 0xFD, 0x08),
}
SILENCE = np.zeros(60, np.uint8)


def rom_file(folder, source):
    data = bytearray(image(source))
    data[16 + 0x4000 : 16 + 0x4011] = b"\xff" * 8 + b"\x55" + bytes(8)
    (folder / "note.nes").write_bytes(data)
    return folder / "note.nes"


def steady(whole):
    return whole.windows(2)[1]


@pytest.fixture
def nestopia():
    return "nestopia" if find_core("nestopia") else pytest.skip("needs Nestopia")


@pytest.mark.parametrize("name", [name for name, (_, pitch) in NOTES.items() if pitch])
def test_a_channel_has_the_pitch_that_its_period_gives(tmp_path, name):
    source, pitch = NOTES[name]
    assert steady(sound.ours(rom_file(tmp_path, source), SILENCE)).pitch == pytest.approx(pitch, abs=2)


def test_each_channel_has_nestopias_pitch_and_its_loudness_beside_the_first_pulse(tmp_path, nestopia):
    heard = {}
    for name, (source, _) in NOTES.items():
        rom = rom_file(tmp_path, source)
        heard[name] = steady(sound.ours(rom, SILENCE)), steady(sound.theirs(rom, nestopia, SILENCE))
    references = [each.loudness for each in heard["first pulse"]]
    for name, (ours, theirs) in heard.items():
        if NOTES[name][1]:
            assert ours.pitch == pytest.approx(theirs.pitch, abs=3), name
        assert ours.loudness / references[0] == pytest.approx(theirs.loudness / references[1], rel=0.15), name


@pytest.mark.parametrize("name", ENDING_NOTES)
def test_a_note_changes_and_ends_as_in_nestopia(tmp_path, nestopia, name):
    rom, frames = rom_file(tmp_path, ENDING_NOTES[name]), np.zeros(180, np.uint8)
    sides = [each.windows(30)[1:] for each in (sound.ours(rom, frames), sound.theirs(rom, nestopia, frames))]
    ours, theirs = (np.array([window.loudness for window in side]) for side in sides)
    assert ours[-1] < 0.01 * ours.max()
    assert ours / ours.max() == pytest.approx(theirs / theirs.max(), abs=0.15)
    assert sides[0][1].pitch == pytest.approx(sides[1][1].pitch, rel=0.1)


@pytest.mark.slow
def test_marios_music_follows_nestopias(game, nestopia):
    rom, buttons = game("mario"), np.concatenate(inputs("mario", 600))
    same_pitch, correlation = sound.compare(sound.ours(rom, buttons), sound.theirs(rom, nestopia, buttons))
    assert same_pitch > 0.8 and correlation > 0.95


def test_pal_plays_lower_and_each_timing_gives_a_second_of_samples_in_a_second():
    for timing, cpu_rate in (("ntsc", CPU_RATE), ("pal", 1_662_607)):
        nes = console(image(A440), timing=timing)
        nes.step(frames=2)
        samples = nes.sound(np.zeros((100, 2), np.uint8))
        assert len(samples) == pytest.approx(100 * SAMPLE_RATE / nes.frame_rate, abs=3)
        assert Sound(samples, SAMPLE_RATE).pitch == pytest.approx(cpu_rate / 16 / 254, abs=1)


def test_listening_changes_no_machine_and_sound_goes_on_across_calls(game):
    pads = both_pads(np.concatenate(inputs("cavern", 120)))
    silent, heard = NES(game("cavern")), NES(game("cavern"))
    whole = NES(game("cavern")).sound(pads[0])
    parts = []
    for part in np.array_split(pads, 7, axis=1):
        parts.append(heard.sound(part[0]))
        heard.run(part, [])
    silent.run(pads, [])
    assert machine_bytes(heard) == machine_bytes(silent)
    assert np.array_equal(np.concatenate(parts), whole) and np.abs(whole).max() > 1000


def test_a_held_note_survives_a_save_state():
    first, second = console(image(A440)), console(image(A440))
    first.step(frames=10)
    second.load(first.save())
    assert Sound(second.sound(np.zeros((60, 2), np.uint8)), SAMPLE_RATE).pitch == pytest.approx(440.4, abs=1)


def test_pads_of_another_shape_are_refused():
    with pytest.raises(RamcadeError, match=r"shape \(frames, 2\)"):
        console(image()).sound([1, 2])
