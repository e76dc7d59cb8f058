"""The cartridge itself, on the bare console. The addresses are those of cartridges/cavern/README.md."""

import numpy as np
import pytest

from ramcade import NES
from ramcade.games.game import LIBRARY, parse_buttons
from tests.cartridges.plays import winning_play

MODE, ROOM, ROOM_X, ROOM_Y, X, Y, STANCE, TILES = 0x10, 0x15, 0x16, 0x17, 0x20, 0x21, 0x24, 0x300
HEALTH, GEAR, GEMS, SCORE, VISITED = 0, 1, 2, slice(3, 8), slice(0x30, 0x40)
PLAY, PAUSED, GAME_OVER, CHEERING, VICTORY = 1, 2, 4, 5, 6
BOULDER = 10


def hold(nes, buttons, frames=1):
    nes.step(parse_buttons(buttons), frames)


def begin(mode, count=1, junk=0):
    nes = NES(LIBRARY / "cavern.nes", count, threads=1)
    nes.ram[:] = nes.wram[:] = junk
    hold(nes, "none", 10)
    if mode == "trial":
        hold(nes, "select")
    hold(nes, "start")
    return nes


def play(nes, pads):
    for pad in pads:
        nes.step(pad)


def play_at_random(nes, steps):
    rng = np.random.default_rng(0)
    for _ in range(steps):
        nes.step(rng.integers(256, size=nes.count, dtype=np.uint8) & ~np.uint8(parse_buttons("start")), 6)
        yield


@pytest.mark.parametrize("junk", [0, 0xFF])
@pytest.mark.parametrize(("mode", "rooms"), [("trial", 3), ("quest", 12)])
def test_buttons_alone_win_whatever_ram_held_at_power_on(mode, rooms, junk):
    nes = begin(mode, junk=junk)
    play(nes, winning_play(mode))
    assert nes.ram[0, MODE] == CHEERING
    assert nes.wram[0, VISITED].sum() == rooms
    hold(nes, "none", 100)
    assert nes.ram[0, MODE] == VICTORY


def test_the_way_right_is_shut_without_the_pick():
    nes = begin("quest", count=2)
    nes.wram[1, GEAR] = 1
    for _ in range(16):
        hold(nes, "right+A", 30)
        hold(nes, "right+B", 15)
    assert nes.ram[0, [ROOM_X, ROOM_Y]].tolist() == [3, 2]
    assert nes.ram[0, X] < 128
    wall = nes.ram[0, TILES : TILES + 240].reshape(15, 16)[:, 8]
    assert (wall >= BOULDER).all()
    assert nes.ram[1, X] > 160  # past the boulders


def test_holding_a_jumps_once():
    nes = begin("quest")
    floor, heights = int(nes.ram[0, Y]), []
    for _ in range(120):
        hold(nes, "A")
        heights.append(floor - int(nes.ram[0, Y]))
    assert 40 <= max(heights) < 48  # two cells with room to spare, never three
    assert not any(heights[45:])


def test_a_ladder_goes_up_and_down():
    nes = begin("quest")
    hold(nes, "right", 52)
    hold(nes, "up", 80)
    assert nes.ram[0, [Y, STANCE]].tolist() == [120, 0]
    hold(nes, "down", 80)
    assert nes.ram[0, [Y, STANCE]].tolist() == [200, 0]


def test_lava_takes_a_heart_at_a_time_and_the_next_game_starts_afresh():
    nes = begin("trial")
    hold(nes, "right", 70)
    assert nes.wram[0, HEALTH] == 2
    hold(nes, "right", 300)
    assert (nes.ram[0, MODE], nes.wram[0, HEALTH]) == (GAME_OVER, 0)
    for buttons in "start", "none", "start":
        hold(nes, buttons)
    assert (nes.ram[0, MODE], nes.wram[0, HEALTH], nes.ram[0, ROOM]) == (PLAY, 5, 0)


def test_a_hero_who_leaps_into_lava_from_the_first_frame_comes_back_to_the_start():
    nes = begin("trial")
    start = nes.ram[0, [ROOM_X, ROOM_Y, X, Y]].tolist()
    while nes.wram[0, HEALTH] == 3:
        hold(nes, "right+A")
    assert nes.ram[0, [ROOM_X, ROOM_Y, X, Y]].tolist() == start


def test_start_pauses():
    nes = begin("trial")
    hold(nes, "none")
    hold(nes, "start")
    hold(nes, "right", 60)
    assert nes.ram[0, [MODE, X]].tolist() == [PAUSED, 40]
    hold(nes, "start")
    assert nes.ram[0, MODE] == PLAY


def test_a_gem_that_was_taken_does_not_come_back():
    nes = begin("trial")
    gems_at_first = (nes.ram[0, TILES : TILES + 240] == 4).sum()
    for pad in winning_play("trial"):
        nes.step(pad)
        if nes.ram[0, ROOM_X] == 1:
            break
    hold(nes, "left", 20)
    assert nes.ram[0, ROOM_X] == 0
    assert (gems_at_first, nes.wram[0, GEMS]) == (2, 2)
    assert not (nes.ram[0, TILES : TILES + 240] == 4).any()


def test_random_play_from_along_the_quest_never_enters_rock_or_leaves_the_map():
    guide, nes = begin("quest"), begin("quest", count=100)
    pads = winning_play("quest")
    for index in range(nes.count):
        play(guide, pads[30 * index : 30 * index + 30])
        nes.restore(guide.snapshot(np.array([0])), np.array([index]))
    for _ in play_at_random(nes, 100):
        ram = nes.ram[nes.ram[:, MODE] == PLAY].astype(int)
        assert (ram[np.arange(len(ram)), TILES + (ram[:, Y] & 0xF0) + (ram[:, X] >> 4)] < BOULDER).all()
        assert ((ram[:, ROOM] == 0) == ((ram[:, ROOM_X] == 2) & (ram[:, ROOM_Y] == 2))).all()
        assert (nes.wram[:, HEALTH] <= 5).all()
        assert (nes.wram[:, SCORE] <= 9).all()
    assert len(ram) > nes.count // 2
