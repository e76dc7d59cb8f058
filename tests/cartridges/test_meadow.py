"""The cartridge itself, on bare PyBoy."""

import random
from itertools import pairwise

import numpy as np
import pytest
from pyboy import PyBoy

from ramcade.games.game import LIBRARY
from tests.cartridges import meadow_play as m

ROM = LIBRARY / "meadow.gb"
BOOT_FRAMES = 90


class Game:
    def __init__(self, idle):
        self.pyboy = PyBoy(str(ROM), window="null", sound_emulated=False)
        self.read = self.pyboy.memory.__getitem__
        self.pyboy.tick(BOOT_FRAMES + idle, False)

    def press(self, *buttons, delay=0):
        for button in buttons:
            if delay:
                self.pyboy.tick(delay, False)
            self.pyboy.button_press(button)
            self.pyboy.tick(8, False)
            self.pyboy.button_release(button)
            self.pyboy.tick(16 - delay, True)

    def steps(self, player, limit=500):
        for _ in range(limit):
            if (button := player(self.read)) is None:
                return
            self.press(button)
            yield button
        raise AssertionError(f"The player was not done after {limit} steps, at {self.place()}")

    def play(self, *players):
        return sum(1 for player in players for _ in self.steps(player))

    def place(self):
        return m.place(self.read)

    def bytes(self, address, count):
        return self.pyboy.memory[address : address + count]

    def money(self):
        return int(bytes(self.bytes(m.MONEY, 3)).hex())

    def levels(self):
        return [self.read(m.LEVEL + slot * m.RECORD) for slot in range(6)]

    def events(self):
        return {event for event in range(16) if m.happened(self.read, event)}

    def screen(self):
        return self.pyboy.screen.ndarray[:, :, 0].copy()

    def watch(self, steps):
        """Small grey frames, while nothing is pressed."""
        frames = []
        for _ in range(steps):
            self.pyboy.tick(24, True)
            frames.append(self.screen().reshape(36, 4, 40, 4).mean((1, 3)))
        return np.array(frames)


@pytest.fixture
def power_on():
    games = []

    def switch_on(idle=0):
        games.append(Game(idle))
        return games[-1]

    yield switch_on
    for game in games:
        game.pyboy.stop(save=False)


@pytest.fixture
def game(power_on):
    game = power_on()
    game.press("start")
    return game


def test_the_header_has_our_title_no_logo_and_no_mapper():
    rom = ROM.read_bytes()
    assert len(rom) == 32768
    assert rom[0x134:0x144].rstrip(b"\0") == b"MEADOW"
    assert len(set(rom[0x104:0x134])) == 1
    assert rom[0x147:0x14A] == bytes(3)


def test_start_leads_from_the_title_to_home_with_a_starter(power_on):
    game = power_on()
    game.press("a", "down")
    assert game.read(m.MODE) == m.TITLE
    game.press("start")
    assert (game.read(m.MODE), game.place()) == (m.WALKING, (m.HOME, 3, 4))
    assert game.bytes(m.PARTY_COUNT, 3) == [1, 1, 0xFF]
    assert (game.levels(), game.bytes(m.HP, 2), game.bytes(m.MAX_HP, 2)) == ([5, 0, 0, 0, 0, 0], [0, 20], [0, 20])
    assert (game.money(), game.read(m.BADGES), game.read(m.OWNED)) == (3000, 0, 1)
    assert not any(game.bytes(m.EVENTS, 320))


@pytest.mark.parametrize("idle", [0, 7, 100])
def test_the_scripted_player_wins_the_badge(power_on, idle):
    game = power_on(idle)
    levels = [game.read(m.LEVEL) for _ in game.steps(m.win_badge)]
    assert 150 < len(levels) < 400
    assert {after - before for before, after in pairwise(levels)} == {0, 1}
    assert game.read(m.BADGES) == 1
    assert game.events() == {m.LEFT_HOME, m.ON_TRAIL, m.AT_LAKE, m.IN_TOWN, m.BEAT_SCOUT, m.BEAT_LEADER}
    game.play(m.walk_to(m.TOWN, 13, 12))
    assert game.money() == 4300


@pytest.mark.parametrize("delay", [0, 3, 11])
def test_a_press_walks_one_cell_whenever_it_begins(game, delay):
    game.press("right", "right", "down", "left", delay=delay)
    game.pyboy.tick(24, False)
    assert (game.place(), game.read(m.FACING), game.read(m.WALK_COUNTER)) == ((m.HOME, 4, 5), 8, 0)


def test_walking_into_something_only_turns(game):
    game.press("left", "up")
    assert (game.place(), game.read(m.FACING)) == ((m.HOME, 2, 4), 4)


def test_a_held_direction_keeps_walking(game):
    game.pyboy.button_press("right")
    game.pyboy.tick(40, False)
    assert game.read(m.WALK_COUNTER)
    game.pyboy.tick(40, False)
    assert game.place() == (m.HOME, 7, 4)


def test_doors_and_mats_join_rooms_to_the_outdoors(game):
    game.press("down", "down", "down", "down")
    assert (game.place(), game.bytes(m.HEIGHT, 2), game.events()) == ((m.VILLAGE, 3, 9), [9, 10], {m.LEFT_HOME})
    game.press("up")
    assert (game.place(), game.bytes(m.HEIGHT, 2)) == ((m.HOME, 3, 7), [4, 4])
    assert not game.screen()[80:].any()


def test_the_view_scrolls_on_across_the_edge_of_a_map(game):
    game.play(m.walk_to(m.VILLAGE, 14, 0))
    before = game.screen()
    game.press("up")
    assert game.place() == (m.TRAIL, 14, 17)
    rows, columns = np.nonzero(game.screen()[16:] != before[:-16])
    assert (columns.min(), columns.max(), rows.min() + 16, rows.max()) == (64, 79, 60, 75)


def test_all_that_a_press_causes_is_on_the_screen_within_its_step(game):
    """Checked where no water can be in view."""
    choices = random.Random(0)
    for player in m.store(1), m.take_back, m.lose, m.carry_on:
        for _ in game.steps(player):
            if choices.random() < 0.1 and game.read(m.MODE) == m.WALKING:
                game.press("start")
            if game.read(m.MAP) >= m.HOME or game.read(m.MODE) == m.FIGHTING:
                screen, state = game.screen(), game.bytes(0xCC00, 0xF00)
                game.pyboy.tick(6, True)
                assert np.array_equal(game.screen(), screen)
                assert game.bytes(0xCC00, 0xF00) == state
            assert game.read(m.WALK_COUNTER) == 0


@pytest.mark.parametrize("button", ["start", "a", "b"])
def test_the_party_page_opens_and_closes(game, button):
    game.press("start", "down")
    assert (game.read(m.MODE), game.read(m.PAGE_OPEN), game.place()) == (m.MENU, 1, (m.HOME, 3, 4))
    game.press(button)
    assert (game.read(m.MODE), game.read(m.PAGE_OPEN)) == (m.WALKING, 0)


def test_a_battle_waits_for_a_press_and_can_be_run_from(game):
    game.play(m.find_battle)
    state, screen = game.bytes(0xCC00, 0xF00), game.screen()
    game.pyboy.tick(2000, True)
    assert game.bytes(0xCC00, 0xF00) == state
    assert np.array_equal(game.screen(), screen)
    assert m.word(game.read, m.ENEMY_HP) == m.word(game.read, m.ENEMY_MAX_HP) > 0
    game.press("down")
    assert game.read(m.CURSOR) == 1
    game.press("a")
    assert (game.read(m.BATTLE), game.read(m.MODE), m.health(game.read)) == (0, m.WALKING, 1)


def test_idle_time_changes_the_battles(power_on):
    games = [power_on(idle) for idle in (0, 1, 2, 3, 0)]
    meetings = [(game.play(m.find_battle), game.read(m.ENEMY_LEVEL)) for game in games]
    assert len(set(meetings)) > 2
    assert meetings[0] == meetings[-1]


def test_three_wins_give_a_level_and_the_healer_restores_health(game):
    for _ in range(3):
        assert game.read(m.LEVEL) == 5
        game.play(m.find_battle, lambda read: m.carry_on(read, flee=False))
    assert (game.read(m.LEVEL), m.word(game.read, m.MAX_HP)) == (6, 23)
    assert game.read(m.SEEN) > 1
    assert m.health(game.read) < 1
    game.play(m.heal)
    assert (m.health(game.read), game.read(m.MAP)) == (1, m.VILLAGE_INN)


def test_levels_stop_at_thirty(game):
    game.pyboy.memory[m.LEVEL] = 29
    for _ in range(6):
        game.play(m.find_battle, lambda read: m.carry_on(read, flee=False))
    assert game.read(m.LEVEL) == 30


def test_the_parent_heals_too(game):
    game.pyboy.memory[m.HP + 1] = 1
    game.play(m.talk_to(m.HOME, 4, 2))
    assert (m.health(game.read), game.events(), game.read(m.PAGE_OPEN)) == (1, {m.MET_PARENT}, 1)


def test_the_seller_sells_once_and_only_on_a_yes(game):
    game.play(m.talk_to(m.VILLAGE_INN, 4, 3))
    game.press("down", "b")
    assert (game.money(), game.read(m.PARTY_COUNT)) == (3000, 1)
    game.press(*"a" * 9)
    assert (game.money(), game.levels()[:3], game.bytes(m.PARTY_COUNT, 4)) == (2500, [5, 5, 0], [2, 1, 2, 0xFF])
    assert m.BOUGHT in game.events()


def test_the_seller_gives_no_credit(game):
    game.pyboy.memory[m.MONEY : m.MONEY + 3] = [0x00, 0x04, 0x99]
    game.play(m.talk_to(m.VILLAGE_INN, 4, 3))
    game.press("a")
    assert (game.money(), game.read(m.PARTY_COUNT)) == (499, 1)


def test_the_box_stores_a_member_and_gives_it_back(game):
    starter = game.bytes(m.PARTY, m.RECORD)
    game.play(m.store(0))
    assert (game.read(m.BOX_COUNT), game.bytes(m.PARTY_COUNT, 3)) == (1, [1, 2, 0xFF])
    assert not any(game.bytes(m.PARTY + m.RECORD, 5 * m.RECORD))
    game.play(m.take_back)
    assert (game.read(m.BOX_COUNT), game.bytes(m.PARTY_COUNT, 4)) == (0, [2, 2, 1, 0xFF])
    assert game.bytes(m.PARTY + m.RECORD, m.RECORD) == starter


def test_the_box_refuses_the_last_member(game):
    game.play(m.talk_to(m.VILLAGE_INN, 2, 3))
    game.press("a", "down", "a")
    assert (game.read(m.BOX_COUNT), game.read(m.PARTY_COUNT)) == (0, 1)


def test_the_bought_creature_deals_no_damage(game):
    game.play(m.store(0), m.find_battle)
    game.press("a", "a", "a")
    assert m.word(game.read, m.ENEMY_HP) == m.word(game.read, m.ENEMY_MAX_HP)
    assert m.health(game.read) < 1


def test_a_loss_blacks_out_to_the_last_healer_and_halves_the_money(game):
    game.play(m.talk_to(m.VILLAGE_INN, 3, 1))
    bedside = game.place()
    game.play(m.lose)
    game.pyboy.tick(100, False)
    assert (game.read(m.BATTLE), m.health(game.read), game.money()) == (m.LOST, 0, 3300)
    assert [game.read(address) for address in (m.ENEMY_COUNT, m.ENEMY_LEVELS, m.ENEMY_LEVELS + m.RECORD)] == [2, 7, 9]
    game.press("a")
    assert (game.read(m.BATTLE), m.health(game.read), game.money(), game.place()) == (0, 1, 1650, bedside)
    assert game.read(m.BADGES) == 0


def test_the_scout_challenges_on_sight_and_cannot_be_run_from(game):
    game.play(m.walk_to(m.TRAIL, 15, 4))
    game.press("right")
    assert game.read(m.MODE) == m.TEXT
    game.press("b", "down", "a", "b")
    assert game.read(m.BATTLE) == m.TRAINER


def test_the_chest_pays_once(game):
    game.play(m.talk_to(m.TRAIL, 3, 2))
    game.press("a", "a", "a")
    assert game.money() == 3500
    assert m.OPENED_CHEST in game.events()


def test_every_open_cell_can_be_reached_and_the_leader_is_far():
    steps = m.distances(((m.HOME, 3, 4),))
    assert steps.keys() == m.ways().keys()
    assert 700 <= len(steps) <= 1200
    assert 80 <= steps[m.HALL, 4, 3] <= 110


def test_the_pond_keeps_giving_slightly_new_screens_and_dry_land_is_still(game):
    game.play(m.walk_to(m.VILLAGE, 3, 10))
    frames = game.watch(200)
    nearest = np.array([np.sqrt(((frames[:i] - frames[i]) ** 2).mean((1, 2)).min()) for i in range(1, len(frames))])
    assert (nearest[100:] > 2).mean() > 0.8
    assert nearest.max() < 10
    game.play(m.walk_to(m.VILLAGE, 14, 3))
    assert np.ptp(game.watch(10), axis=0).max() == 0
