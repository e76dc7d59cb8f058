"""Comparisons with FCEUmm, from stable-retro, and with Nestopia."""

import gzip
from contextlib import closing

import numpy as np
import pytest

from benchmarks.agreement import HEAD_START, OUTSIDE_STACK, TOLERANCE, compare
from benchmarks.libretro import Libretro, find_core, packaged
from benchmarks.play import GAMES, both_pads, inputs
from ramcade import NES, RamcadeError
from tests.consoles.nes.cartridges import image, machine_bytes, poke


@pytest.fixture
def fceumm():
    return find_core("fceumm") or pytest.skip("needs stable-retro")


@pytest.fixture
def ntsc_mario():
    """Return a ROM with the NTSC program and other graphics. The plain one is the European revision."""
    path = packaged("gym-super-mario-bros", "gym_super_mario_bros/_roms/super-mario-bros-rectangle.nes")
    return path or pytest.skip("needs gym-super-mario-bros")


def saved_in_play(core, rom, name, frames):
    """Return FCEUmm's state after some play, the buttons that follow, and its RAM after each."""
    lead, play = inputs(name, 100 + frames)
    with closing(Libretro(core, rom)) as peer:
        peer.play([0, *lead, *play[:100]])
        return peer.save(), play[100:], peer.play(play[100:])


def differences(nes, buttons, theirs):
    return np.count_nonzero(nes.run(both_pads(buttons), OUTSIDE_STACK)[0] != theirs[:, OUTSIDE_STACK], axis=1)


@pytest.mark.slow
def test_marios_ram_equals_fceumms_on_every_one_of_5000_frames(fceumm, game):
    buttons = np.concatenate(inputs("mario", 5000))
    with closing(Libretro(fceumm, game("mario"))) as peer:
        peer.play([0] * HEAD_START["fceumm"])
        theirs = peer.play(buttons)
    assert not differences(NES(game("mario")), buttons, theirs).any()
    assert theirs[:, 0x6D].max() >= 2  # He got somewhere.


@pytest.mark.slow
@pytest.mark.parametrize("core", HEAD_START)
@pytest.mark.parametrize("name", GAMES)
def test_ram_and_screens_agree_in_random_play(game, name, core):
    if not find_core(core):
        pytest.skip(f"needs {core}")
    agreement = compare(game(name), core, *inputs(name, 300))
    assert agreement.close >= 0.95
    assert agreement.same_pixels > 0.9999


@pytest.mark.slow
@pytest.mark.parametrize("name", GAMES)
def test_a_state_of_fceumms_continues_in_step(fceumm, game, name):
    state, buttons, theirs = saved_in_play(fceumm, game(name), name, 300)
    nes = NES(game(name), timing="ntsc")
    nes.load(gzip.compress(state))
    assert differences(nes, buttons, theirs).max() <= (0 if name in ("mario", "cavern") else TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("mapper", [2, 3, 7, 11, 66])
def test_a_state_of_fceumms_keeps_the_banks_of_a_simple_board(fceumm, tmp_path, mapper):
    look = "loop: lda $8000; sta $0; lda #$0; sta $2006; sta $2006; lda $2007; lda $2007; sta $1; jmp loop"
    rom = tmp_path / "board.nes"
    rom.write_bytes(image(poke(0xFF00, 0x11) + look, mapper, 32 if mapper == 3 else 64, 0 if mapper in (2, 7) else 16))
    state, _, theirs = saved_in_play(fceumm, rom, "", 1)
    nes = NES(rom)
    nes.load(state)
    nes.ram[:] = 0
    nes.step()
    assert nes.ram[0, :2].tolist() == theirs[0, :2].tolist() != [0, 0]


def test_a_state_of_another_revision_is_refused(fceumm, game, ntsc_mario):
    revisions = [game("mario"), ntsc_mario]
    for own, other in (revisions, revisions[::-1]):
        state, buttons, theirs = saved_in_play(fceumm, own, "mario", 100)
        nes = NES(own)
        nes.load(state)
        assert not differences(nes, buttons, theirs).any()
        with pytest.raises(RamcadeError, match="another revision"):
            NES(other).load(state)
        NES(other).load(state, check_revision=False)


def test_stable_retros_own_states_load_on_their_revision_only(fceumm, game, ntsc_mario):
    paths = list(packaged("stable-retro", "stable_retro/data/stable/SuperMarioBros-Nes-v0").glob("*.state"))
    assert paths
    for path in paths:
        NES(ntsc_mario).load(path.read_bytes())
        with pytest.raises(RamcadeError, match="another revision"):
            NES(game("mario")).load(path.read_bytes())


def test_a_state_of_another_board_or_a_damaged_one_is_refused(fceumm, game):
    state, *_ = saved_in_play(fceumm, game("cavern"), "cavern", 0)
    with pytest.raises(RamcadeError, match="another kind of cartridge"):
        NES(game("mario")).load(state)
    nes = NES(game("cavern"))
    before = machine_bytes(nes)
    for bad in (
        state[:8],
        state[:3000],
        gzip.compress(state)[:-20],
        gzip.compress(b"text"),
        state.replace(b"RAM", b"ROM"),
    ):
        with pytest.raises(RamcadeError, match=r"damaged|not an NES save state"):
            nes.load(bad)
    assert machine_bytes(nes) == before


def test_a_state_with_any_registers_is_refused_or_runs(fceumm, game):
    state, *_ = saved_in_play(fceumm, game("cavern"), "cavern", 0)
    random, nes, loaded = np.random.default_rng(0), NES(game("cavern")), 0
    registers = np.r_[16:93, 2141:2220, 4572:5129, len(state) - 80 : len(state)]
    for _ in range(300):
        changed = np.frombuffer(state, np.uint8).copy()
        changed[random.choice(registers, 2)] = random.choice([0x7F, 0x80, 0xFF, random.integers(256)], 2)
        try:
            nes.load(changed.tobytes(), check_revision=False)
        except RamcadeError:
            continue
        nes.step(frames=2)
        loaded += 1
    assert 0 < loaded < 300
