"""The mappers, cartridge memory, the pads and PAL timing, seen by small programs."""

import pytest

from tests.consoles.nes.cartridges import WAIT_FOR_VBLANK, assemble, console, image, peek_vram, poke, poke_vram, run

SEE_PRG = "".join(f"lda ${0x8000 + 0x2000 * i:x}; sta ${i:x};" for i in range(4))
SEE_CHR = "".join(peek_vram(0x400 * i, to=0x10 + i) for i in range(8))
MARK_NAMETABLES = "".join(poke_vram(0x2000 + 0x400 * i, i) for i in range(4))
SEE_NAMETABLES = "".join(peek_vram(0x2000 + 0x400 * i, to=i) for i in range(4))


def mmc1(address, value):
    return poke(address, *(value >> bit & 1 for bit in range(5)))


def mmc3(mode, *banks):
    return "".join(poke(0x8000, mode | register) + poke(0x8001, bank) for register, bank in enumerate(banks))


def pages(first, second=None):
    return [*range(first, first + 4), *range(second or first + 4, (second or first + 4) + 4)]


MMC2_BANKS = poke(0xA000, 5) + poke(0xB000, 1) + poke(0xC000, 2) + poke(0xD000, 3) + poke(0xE000, 4)
BANKINGS = {  # mapper, KiB of PRG, KiB of CHR, the program, and the 8 KiB and 1 KiB banks that it then sees
    "NROM repeats 16 KiB": (0, 16, 8, poke(0x8000, 1), [0, 1, 0, 1], pages(0)),
    "MMC1 starts with the last bank fixed": (1, 256, 32, mmc1(0xE000, 3), [6, 7, 30, 31], pages(0)),
    "MMC1 fixes the first bank": (1, 128, 32, mmc1(0x8000, 8) + mmc1(0xE000, 3), [0, 1, 6, 7], pages(0)),
    "MMC1 in big banks": (1, 128, 32, mmc1(0x8000, 0) + mmc1(0xE000, 3) + mmc1(0xA000, 3), [4, 5, 6, 7], pages(8)),
    "MMC1 in 4 KiB": (1, 32, 32, mmc1(0x8000, 0x1C) + mmc1(0xA000, 3) + mmc1(0xC000, 5), [0, 1, 2, 3], pages(12, 20)),
    "MMC1 resets half way": (1, 128, 8, poke(0xE000, 1, 1, 0x80) + mmc1(0xE000, 2), [4, 5, 14, 15], pages(0)),
    "MMC1 with 512 KiB": (1, 512, 8, mmc1(0xA000, 0x10) + mmc1(0xE000, 1), [34, 35, 62, 63], pages(0)),
    "UxROM": (2, 128, 8, poke(0xFF00, 5), [10, 11, 14, 15], pages(0)),
    "UxROM past its end": (2, 48, 8, poke(0xFF00, 4), [2, 3, 4, 5], pages(0)),
    "CNROM": (3, 32, 32, poke(0xFF00, 2), [0, 1, 2, 3], pages(16)),
    "CNROM's bus conflict": (3, 32, 32, poke(0xA000, 3), [0, 1, 2, 3], pages(8)),
    "MMC3": (4, 128, 64, mmc3(0, 9, 20, 3, 4, 5, 6, 7, 8), [7, 8, 14, 15], [8, 9, 20, 21, 3, 4, 5, 6]),
    "MMC3 swapped": (4, 128, 64, mmc3(0xC0, 9, 20, 3, 4, 5, 6, 7, 8), [14, 8, 7, 15], [3, 4, 5, 6, 8, 9, 20, 21]),
    "AxROM": (7, 128, 8, poke(0xFF00, 2), [8, 9, 10, 11], pages(0)),
    "MMC2 on $FD": (
        9,
        128,
        128,
        MMC2_BANKS + peek_vram(0xFD8, 9) + peek_vram(0x1FE8, 9),
        [5, 13, 14, 15],
        pages(4, 16),
    ),
    "MMC2 on $FE": (
        9,
        128,
        128,
        MMC2_BANKS + peek_vram(0xFE8, 9) + peek_vram(0x1FD8, 9),
        [5, 13, 14, 15],
        pages(8, 12),
    ),
    "Color Dreams": (11, 128, 128, poke(0xFF00, 0x52), [8, 9, 10, 11], pages(40)),
    "GxROM": (66, 128, 32, poke(0xFF00, 0x31), [12, 13, 14, 15], pages(8)),
}


@pytest.mark.parametrize("case", BANKINGS)
def test_a_board_shows_the_banks_that_were_chosen(case):
    mapper, prg_kib, chr_kib, program, prg, chr_ = BANKINGS[case]
    nes = run(program + SEE_PRG + SEE_CHR, mapper=mapper, prg_kib=prg_kib, chr_kib=chr_kib)
    assert (nes.ram[0, :4].tolist(), nes.ram[0, 0x10:0x18].tolist()) == (prg, chr_)


HORIZONTAL, VERTICAL, ONE_SCREEN, FOUR_SCREEN = [1, 1, 3, 3], [2, 3, 2, 3], [3, 3, 3, 3], [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("mapper", "flags", "program", "seen"),
    [
        (0, 0, "", HORIZONTAL),
        (0, 1, "", VERTICAL),
        (0, 8, "", FOUR_SCREEN),
        (1, 0, mmc1(0x8000, 0x0E), VERTICAL),
        (1, 1, mmc1(0x8000, 0x0F), HORIZONTAL),
        (1, 1, mmc1(0x8000, 0x0D), ONE_SCREEN),
        (4, 0, poke(0xA000, 0), VERTICAL),
        (4, 1, poke(0xA000, 1), HORIZONTAL),
        (4, 8, poke(0xA000, 1), FOUR_SCREEN),
        (7, 1, "", ONE_SCREEN),
        (9, 1, poke(0xF000, 1), HORIZONTAL),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_nametables_are_mirrored_as_the_header_or_the_board_says(mapper, flags, program, seen):
    assert run(program + MARK_NAMETABLES + SEE_NAMETABLES, mapper=mapper, flags=flags).ram[0, :4].tolist() == seen


def test_axrom_switches_between_two_screens():
    program = poke_vram(0x2000, 7) + poke(0xFF00, 0x10) + peek_vram(0x2000, 0) + poke(0xFF00, 0) + peek_vram(0x2000, 1)
    assert run(program, mapper=7).ram[0, :2].tolist() == [0, 7]


@pytest.mark.parametrize(("chr_kib", "seen"), [(0, 0x77), (8, 4)])
def test_only_chr_ram_can_be_written(chr_kib, seen):
    assert run(poke_vram(0x1234, 0x77) + peek_vram(0x1234, 0), chr_kib=chr_kib).ram[0, 0] == seen


@pytest.mark.parametrize("origin", [0x0010, 0x0700, 0x6000])
def test_code_runs_from_ram_and_may_change_itself(origin):
    code, _ = assemble(f"ldx #$5; loop: lda #$1; inc ${origin + 3:x}; dex; bne loop; sta $0; rts", origin)
    copy = "".join(poke(origin + i, byte) for i, byte in enumerate(code))
    assert run(f"{copy} jsr ${origin:x}").ram[0, 0] == 5


def test_both_pads_are_read():
    read = "ldx #$8; bit: lda $4016; lsr; ror $0; lda $4017; lsr; ror $1; dex; bne bit; lda $4016; sta $2"
    nes = console(image(poke(0x4016, 1, 0) + read), 2)
    nes.step([0x81, 0x12], second=[0x24, 0xC8])
    assert nes.ram[:, :3].tolist() == [[0x81, 0x24, 0x41], [0x12, 0xC8, 0x41]]


@pytest.mark.parametrize(("timing", "cycles", "rate"), [("ntsc", 29780.7, 60.1), ("pal", 33247.5, 50.0)])
def test_a_frame_has_the_cycles_of_its_region(timing, cycles, rate):
    count = "loop: inx; bne loop; iny; bne loop; nmi: stx $0; sty $1; ldx #$0; ldy #$0; rti"
    nes = console(image(f"{WAIT_FOR_VBLANK}; {poke(0x2000, 0x80)} {count}"), timing=timing)
    nes.step(frames=6)
    x, y = nes.ram[0, :2].tolist()
    assert 5 * x + (5 * 256 + 4) * y + 23 == pytest.approx(cycles, abs=8)
    assert nes.frame_rate == pytest.approx(rate, abs=0.01)


def test_an_mmc3_interrupt_splits_the_picture_where_the_counter_says():
    start = f"{poke(0x4017, 0x40)} {poke_vram(0x3F00, 0x21)} {poke_vram(0)} {poke(0x2000, 0x88)} cli; idle: jmp idle"
    nmi = f"nmi: {poke(0x2001, 0x10)} {poke(0xC000, 100)} sta $c001; sta $e001; rti"
    irq = f"irq: sta $e000; {poke(0x2001, 0x11)} rti"  # grey from here on
    column = run(f"{start}; {nmi}; {irq}", frames=4, mapper=4, chr_kib=0).colour_indices()[:, 128]
    assert column.tolist() == [0x21] * 100 + [0x20] * 140
