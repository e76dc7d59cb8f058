"""Each chip, under programs of a few instructions. The expected values are from Pan Docs."""

import numpy as np
import pytest

from tests.consoles.gameboy import cartridges as c
from tests.consoles.gameboy.cartridges import FOREVER, cartridge, copy, results, run, store, wait_for_line

LCD_OFF = wait_for_line(144) + store(0xFF40, 0)
WHITE, LIGHT, DARK, BLACK = 0xFF, 0x99, 0x55, 0x00


def reading(*addresses):
    """Copy these bytes to C000 and on, and stop."""
    return b"".join(copy(address, 0xC000 + i) for i, address in enumerate(addresses)) + FOREVER


@pytest.mark.parametrize(
    ("board", "writes", "bank"),
    [
        (c.MBC1, {0x2000: 0}, 1),
        (c.MBC1, {0x2000: 0x23, 0x4000: 1}, 0x23),
        (c.MBC1, {0x2000: 0x20, 0x4000: 2}, 0x41),
        (c.MBC2, {0x2100: 0x17}, 7),
        (c.MBC2, {0x2000: 7}, 1),
        (c.MBC3, {0x2000: 0x40}, 0x40),
        (c.MBC5, {0x2000: 0}, 0),
        (c.MBC5, {0x2000: 0x85}, 5),
    ],
)
def test_a_rom_bank_is_selected(board, writes, bank):
    program = b"".join(store(address, value) for address, value in writes.items()) + reading(0x7FFF)
    assert results(run(cartridge(program, banks=128, board=board)), 1) == [bank]


def test_cartridge_ram_is_banked_and_reads_ff_until_it_is_enabled():
    program = store(0xA000, 9) + copy(0xA000, 0xC002) + store(0x0000, 0x0A) + store(0xA000, 1) + store(0x4000, 3)
    program += store(0xA000, 2) + copy(0xA000, 0xC001) + store(0x4000, 0) + reading(0xA000)
    assert results(run(cartridge(program, board=c.MBC3, ram_size=3)), 3) == [1, 2, 0xFF]


def test_mbc2_has_512_half_bytes():
    assert results(run(cartridge(store(0, 0x0A) + store(0xA001, 0x35) + reading(0xA201), board=c.MBC2)), 1) == [0xF5]


def test_div_and_the_timer_count_through_halts():
    """A frame is 17,556 cycles. DIV rises every 64, and this timer overflows every 256 * 16."""
    program = store(0xFF07, 6) + store(0xFFFF, 5) + c.EI + c.repeat(c.HALT)
    handlers = {0x40: copy(0xFF04, 0xC000) + c.RETI, 0x50: c.count_in(0xC001) + c.RETI}
    console = run(cartridge(program, handlers), frames=3)
    trace = console.run(np.zeros((1, 17, 2), np.uint8), [0xC000, 0xC001])[0].astype(int)
    assert (trace[16, 0] - trace[0, 0]) % 256 == 16 * 17_556 // 64 % 256
    assert trace[16, 1] - trace[0, 1] in (68, 69)


@pytest.mark.parametrize(("control", "expected"), [(0x81, [0xFF, 0x7F, 1]), (0x80, [0x42, 0xFE, 0])])
def test_with_no_partner_a_transfer_ends_only_on_the_internal_clock(control, expected):
    program = store(0xFFFF, 8) + c.EI + store(0xFF01, 0x42, control) + wait_for_line(100) + reading(0xFF01, 0xFF02)
    assert results(run(cartridge(program, {0x58: c.count_in(0xC002) + c.RETI})), 3) == expected


def test_the_joypad_has_two_rows_and_no_super_game_boy_answers():
    program = b"".join(store(0xFF00, row) + copy(0xFF00, 0xC000 + i) for i, row in enumerate([0x10, 0x20, 0x30]))
    assert results(run(cartridge(program + FOREVER), buttons=c.START | c.LEFT), 3) == [0xD7, 0xED, 0xFF]


def test_sound_registers_read_with_their_masks_and_a_channel_stops_when_its_length_runs_out():
    program = store(0xFF16, 0xBE, 0xF0, 0x12, 0xC3) + copy(0xFF26, 0xC005) + wait_for_line(144) + wait_for_line(100)
    console = run(cartridge(program + reading(*range(0xFF16, 0xFF1A), 0xFF26)), frames=3)
    assert results(console, 6) == [0xBF, 0xF0, 0xFF, 0xFF, 0xF1, 0xF3]


def test_oam_dma_runs_from_high_ram():
    routine = bytes.fromhex("3ec1 e046 3e28 3d 20fd c9")
    program = store(0xFF80, *routine) + store(0xC100, 30, 20, 5, 0) + wait_for_line(144) + c.call(0xFF80) + FOREVER
    assert run(cartridge(program), frames=3).sprite_table()[0, 0].tolist() == [13, 5, 0, 12]


def test_vram_is_locked_while_a_line_is_drawn():
    wait_for_drawing = bytes.fromhex("f041 2f e603 20f9")  # until STAT's mode is 3
    program = wait_for_line(9) + wait_for_drawing + store(0x8000, 6) + copy(0x8000, 0xC001)
    assert results(run(cartridge(program + wait_for_line(144) + reading(0x8000)), frames=3), 2) == [0, 0xFF]


def test_the_picture_has_the_window_a_sprite_and_a_change_of_palette_partway_down():
    program = LCD_OFF + store(0x8010, *[0xFF, 0x00] * 8) + store(0x8020, *[0xFF] * 16) + store(0x9C00, 1)
    program += (
        store(0xFE00, 16 + 20, 8 + 30, 2, 0) + store(0xFF48, 0xE4) + store(0xFF4A, 40, 7 + 80) + store(0xFF40, 0xF3)
    )
    frame = wait_for_line(144) + store(0xFF47, 0xE4) + wait_for_line(100) + store(0xFF47, 0xE6)
    expected = np.full((144, 160), WHITE)
    expected[100:] = DARK
    expected[40:48, 80:88] = LIGHT
    expected[20:28, 30:38] = BLACK
    assert np.array_equal(run(cartridge(program + c.repeat(frame)), frames=6).screen()[..., 0], expected)


def test_the_screen_is_blank_and_frames_go_on_while_the_lcd_is_off():
    console = run(cartridge(store(0xFF47, 0xFF) + LCD_OFF + c.repeat(c.count_in(0xC000))), frames=5)
    assert (console.screen() == WHITE).all()
    assert len(np.unique(console.run(np.zeros((1, 4, 2), np.uint8), [0xC000]))) == 4


def test_the_color_has_banks_of_work_ram_and_dma_to_vram():
    program = store(0xD000, 1) + store(0xFF70, 2) + store(0xD000, 2) + store(0xD01F, 7)
    program += (
        wait_for_line(10) + store(0xFF51, 0xD0, 0x00, 0x00, 0x00, 0x81) + copy(0xFF55, 0xC003) + wait_for_line(144)
    )
    console = run(cartridge(program + reading(0xD000, 0x801F, 0xFF55), colour=0xC0), frames=4)
    assert (results(console, 4), console.ram[0, 0x1000]) == ([2, 7, 0xFF, 1], 1)


def test_double_speed_doubles_the_cycles_of_a_frame():
    switch = store(0xFF4D, 1) + b"\x10\x00"
    count_overflows = store(0xFF07, 6) + store(0xFFFF, 4) + c.EI + c.repeat(c.HALT)
    counts = []
    for first in (b"", switch):
        console = run(cartridge(first + count_overflows, {0x50: c.count_in(0xC000) + c.RETI}, colour=0xC0), frames=5)
        console.write(0, 0xC000, 0)
        console.step(0, 14)
        counts += results(console, 1)
    assert counts == [60, 120]


def test_an_illegal_opcode_jams_the_cpu():
    assert run(cartridge(b"\xd3")).jammed.tolist() == [True]
