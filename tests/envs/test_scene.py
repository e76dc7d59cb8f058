"""The `scene` and `location` observations, on cartridges that draw a few known tiles and sprites."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ramcade
from ramcade.envs.console.compiled.scene import EARLIER, MOTION, NOW, PAD, PLAYER, POSE, SPRITES, TILES
from tests.consoles.gameboy import cartridges as gb
from tests.consoles.nes.cartridges import image, poke, poke_vram

CNROM, VERTICAL_MIRRORING = 3, 1
SOLID = 0x40  # The first 64 tiles of a test cartridge are transparent, and no others are.
X, Y, FRAME = 0x10, 0x11, 0x12
POSITION = '[position]\nx = "u8(0x10)"\ny = "u8(0x11)"\n'
NMI_ON, TALL_SPRITES = 0x80, 0x20


def block(column, row, tile=SOLID):
    """Return code that draws a block of 16 by 16 pixels. Columns from 16 are in the second nametable."""
    address = 0x2000 + 0x400 * (column // 16) + 64 * row + 2 * (column % 16)
    return poke_vram(address, tile, tile) + poke_vram(address + 32, tile, tile)


def sprite(slot, x, y, tile=SOLID, attributes=0):
    return "".join(poke(0x200 + 4 * slot + i, value) for i, value in enumerate((y, tile, attributes, x)))


@pytest.fixture
def scene_of(tmp_path):
    def observe(setup, each_frame="", scroll=(0, 0), control=0, rules="", steps=1):
        """Return the scene of a cartridge that runs `setup` once, and `each_frame` in each vertical blank."""
        source = f"""
            bit $2002; one: bit $2002; bpl one; two: bit $2002; bpl two
            ldx #$0; lda #$ff; hide: sta $200,x; inx; bne hide
            {setup}; {poke(0x2000, NMI_ON)}; {poke(0x2001, 0x1E)}; loop: jmp loop
            nmi: inc ${FRAME:x}; {each_frame}; {poke(0x4014, 2)}
            {poke(0x2000, NMI_ON | control)}; {poke(0x2005, *scroll)}; rti"""
        (tmp_path / "game.nes").write_bytes(image(source, CNROM, chr_kib=32, flags=VERTICAL_MIRRORING))
        (tmp_path / "game.toml").write_text(f'rom = "game.nes"\n{rules}\n[starts.ready]\nscript = [{{ frames = 8 }}]\n')
        with ramcade.make(tmp_path / "game.toml", obs="scene", actions="none") as env:
            env.reset(seed=0)
            return [env.step(0)[0] for _ in range(steps)][-1]

    return observe


def cells(scene, part):
    """Return the kind in each cell of a grid that is not empty, by column and row."""
    grid = scene[MOTION:POSE].reshape(30, 32) if part == MOTION else scene[part : part + 240].reshape(15, 16)
    return {(column, row): grid[row, column] for row, column in np.argwhere(grid).tolist()}


def test_without_a_position_it_is_the_screen(scene_of):
    scene = scene_of(block(0, 0) + block(15, 14) + block(3, 5, SOLID + 64) + sprite(9, 100, 50))
    tiles = cells(scene, TILES)
    assert tiles.keys() == {(0, 0), (15, 14), (3, 5)}
    assert tiles[0, 0] == tiles[15, 14] != tiles[3, 5]
    assert cells(scene, SPRITES).keys() == {(6, 3)}
    assert cells(scene, MOTION) == {(13, 6): NOW | EARLIER}


def test_tiles_follow_the_scroll_in_both_axes_and_across_nametables(scene_of):
    scene = scene_of(block(5, 6) + block(17, 1), scroll=(48, 32))
    assert cells(scene, TILES).keys() == {(2, 4), (14, 14)}


def test_it_is_centred_on_the_player(scene_of):
    player = poke(X, 40) + poke(Y, 168) + sprite(0, 36, 163)
    scene = scene_of(player + block(2, 11) + block(4, 9), rules=POSITION)
    assert cells(scene, SPRITES).keys() == {(7, 7)}
    assert cells(scene, TILES).keys() == {(7, 8), (9, 6)}


def test_the_players_pose_is_its_own_sprites_tile_and_flip(scene_of):
    player = poke(X, 40) + poke(Y, 168)
    looks = [(SOLID, 0), (SOLID + 1, 0), (SOLID, 0x40)]
    scenes = [scene_of(player + sprite(0, 36, 163, *each) + sprite(1, 90, 163), rules=POSITION) for each in looks]
    flags = [np.flatnonzero(scene[POSE:PAD]).item() for scene in scenes]
    assert len(set(flags)) == 3


@pytest.mark.parametrize(("x", "y"), [(40, 104), (40 + 64, 104), (40 + 64, 104 + 32)])
def test_a_position_may_count_from_the_screen_or_from_the_map(scene_of, x, y):
    scene = scene_of(poke(X, x) + poke(Y, y) + sprite(0, 36, 99) + block(6, 9), scroll=(64, 32), rules=POSITION)
    assert cells(scene, SPRITES).keys() == {(7, 7)}
    assert cells(scene, TILES).keys() == {(7, 8)}


def test_the_view_leaves_out_a_status_bar(scene_of):
    setup = poke(X, 120) + poke(Y, 120) + block(3, 1) + block(3, 2) + sprite(0, 80, 10)
    scene = scene_of(setup, rules=f"{POSITION}camera = [0, 0]\nview = [0, 32, 256, 240]")
    assert cells(scene, TILES).keys() == {(3, 2)}
    assert not cells(scene, SPRITES)


def test_a_tall_sprite_has_both_its_halves(scene_of):
    assert cells(scene_of(sprite(0, 100, 50), control=TALL_SPRITES), MOTION).keys() == {(13, 6), (13, 7)}


@pytest.mark.parametrize("parity", ["beq", "bne"])
def test_a_sprite_that_flickers_is_seen_on_either_frame(scene_of, parity):
    flicker = f"ldy #$32; lda ${FRAME:x}; and #$1; {parity} shown; ldy #$ff; shown: sty $200"
    assert cells(scene_of(sprite(0, 100, 50), flicker), SPRITES).keys() == {(6, 3)}


def test_the_order_of_the_sprites_makes_no_difference(scene_of):
    first, second = (100, 50, SOLID), (102, 52, SOLID + 64, 1)
    scenes = [scene_of(sprite(0, *one) + sprite(1, *other)) for one, other in [(first, second), (second, first)]]
    np.testing.assert_equal(*scenes)


def test_a_moving_sprite_shows_where_it_was(scene_of):
    motion = cells(scene_of(sprite(0, 0, 50), "inc $203; inc $203", steps=3), MOTION)  # 8 pixels a step
    (before, now) = sorted(motion)
    assert (motion[before], motion[now], now[0] - before[0]) == (EARLIER, NOW, 1)


def test_a_tile_is_known_by_its_pixels_in_the_bank_that_is_shown(scene_of):
    setup = block(3, 5) + sprite(0, 100, 50, tile=0)
    first, second = (scene_of(setup + poke(0x8001, bank)) for bank in (0, 1))
    assert (len(cells(first, TILES)), len(cells(first, SPRITES))) == (1, 0)
    assert (len(cells(second, TILES)) > 16, len(cells(second, SPRITES))) == (True, 1)  # Its tile 0 is not transparent.


def test_the_inside_of_a_uniform_area_is_left_out(scene_of):
    square = [(column, row) for column in (4, 5, 6) for row in (7, 8, 9)]
    assert cells(scene_of("".join(block(*each) for each in square)), TILES).keys() == set(square) - {(5, 8)}


def test_marios_scene_scrolls_below_the_status_bar(mario):
    with ramcade.make("mario", obs="scene") as env:
        env.reset(seed=0)
        for _ in range(12):
            scene, *_, info = env.step(0)
    assert info["scroll"] > 0
    assert {(column, 8) for column in range(1, 15)} <= cells(scene, TILES).keys()  # the ground
    assert (7, 7) in cells(scene, SPRITES)
    assert scene[PLAYER + 4] > scene[PLAYER + 5]  # He moves right, and not down.


def test_a_location_tells_levels_apart_that_look_the_same(mario):
    with ramcade.make_vec("mario", 1, start="1-3,5-3") as envs:
        first, again, other = (envs.reset(seed=0, options={"start": name})[0] for name in ("1-3", "1-3", "5-3"))
    assert cells(first["scene"][0], TILES) == cells(other["scene"][0], TILES) != {}
    assert (first["location"] == again["location"]).all() and (first["location"] != other["location"]).all()


@pytest.mark.parametrize("obs", ["scene", "scene+location"])
def test_it_keeps_gymnasiums_contract(obs):
    with ramcade.make("cavern", obs=obs, frame_skip=1, stack=2) as env:
        check_env(env, skip_render_check=True)


def test_it_is_the_default_for_training_a_game_without_features(scene_of, tmp_path):
    scene_of("")
    with pytest.warns(ramcade.RamcadeWarning, match="reward"):
        run = ramcade.train(tmp_path / "game.toml", steps=64, envs=2, out=tmp_path / "run", quiet=True)
    assert run.config.task.obs == ["scene"]


def test_other_consoles_refuse_it():
    with pytest.raises(ramcade.RamcadeError, match=r"ale-.* has no `scene`"):
        ramcade.make("atari-breakout", obs="scene")


def test_on_the_game_boy_it_shows_the_scrolled_background_the_window_and_the_sprites(tmp_path):
    program = gb.wait_for_line(144) + gb.store(0xFF40, 0) + gb.store(0x8010, *[0xFF] * 16, *[0x0F] * 16)
    program += gb.store(0x9800 + 64 * 3 + 2 * 5, 1) + gb.store(
        0x9C00, 2
    )  # the background's block 5, 3; the window's 0, 0
    program += gb.store(0xFE00, 16 + 50, 8 + 100, 1, 0) + gb.store(0xFF42, 16, 32) + gb.store(0xFF4A, 128, 7)
    (tmp_path / "game.gb").write_bytes(gb.cartridge(program + gb.store(0xFF40, 0xF3) + gb.FOREVER).data)
    (tmp_path / "game.toml").write_text('console = "gameboy"\nrom = "game.gb"\nstarts.ready.script = [{ frames = 70 }]')
    with ramcade.make(tmp_path / "game.toml", obs="scene", actions="none") as env:
        scene = env.reset(seed=0)[0]
    assert cells(scene, TILES).keys() == {(3, 2), (0, 8)}
    assert cells(scene, SPRITES).keys() == {(6, 3)}
