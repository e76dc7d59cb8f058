"""Mappers beside those of FCEUmm and Nestopia, under random writes to their registers."""

from contextlib import closing

import numpy as np
import pytest

from benchmarks.libretro import Libretro, find_core
from ramcade import NES, RamcadeError
from tests.consoles.nes.cartridges import console, image, poke, poke_vram

FRAMES = 30


def vrc(*lines):
    """Return the addresses of VRC2's and VRC4's banks and mirroring, on a board with these two address lines."""
    offsets = [0, *lines, sum(lines)]
    return [0x8000, 0x9000, 0xA000, *(block + offset for block in range(0xB000, 0xF000, 0x1000) for offset in offsets)]


# The KiB of PRG and of CHR, the registers, and the bits of a value on which the other emulators agree.
BOARDS = {
    21: (256, 256, [*vrc(2, 4), 0x9004], 0x0F),
    22: (128, 128, vrc(2, 1), 0x0D),
    23: (128, 256, vrc(1, 2), 0x0D),
    25: (256, 256, [*vrc(8, 4), 0x9004], 0x0F),
    32: (256, 128, [0x8000, 0x9000, 0xA000, *range(0xB000, 0xB008)], 0xFF),
    33: (128, 256, [*range(0x8000, 0x8004), *range(0xA000, 0xA004)], 0xFF),
    65: (128, 128, [0x8000, 0x9001, 0xA000, 0xC000, *range(0xB000, 0xB008)], 0xFF),
    75: (128, 128, [0x8000, 0x9000, 0xA000, 0xC000, 0xE000, 0xF000], 0xFF),
    87: (32, 32, [0x6000, 0x7FFF], 0xFF),
    113: (256, 128, [0x4100, 0x5F00], 0xFF),
    140: (128, 128, [0x6000, 0x7FFF], 0x3F),
    184: (32, 16, [0x6000, 0x7FFF], 0x77),
    206: (128, 64, [0x8000, 0x8001], 0x0F),
}
READ_VRAM = "read: sta $2006; lda #$0; sta $2006; lda $2007; lda $2007; sta $300,x; inx; rts"
LOOK = (
    "look:"
    + "".join(f"lda ${address:x}; sta $300,x; inx;" for address in range(0x8000, 0x10000, 0x2000))
    + "".join(poke_vram(0x2000 + 0x400 * table, table) for table in range(4))
    + "".join(f"lda #${high:x}; jsr read;" for high in range(0, 0x30, 4))
    + "rts;"
    + READ_VRAM
)
"""It stores which bank is in each part of PRG and of CHR, and then the mirroring: 16 bytes."""
WARM_UP = "sei; ldx #$ff; txs; ldx #$0; lda #$40; sta $4017; w1: bit $2002; bpl w1; w2: bit $2002; bpl w2;"
WARM_UP += "w3: bit $2002; bpl w3;"


def random_writes(mapper, count):
    _, _, registers, mask = BOARDS[mapper]
    random = np.random.default_rng(mapper)
    # Emulators differ at power-on, so every register is first written.
    addresses = [*registers * (16 if mapper == 206 else 1), *random.choice(registers, count)]
    values = random.integers(256, size=len(addresses)) & mask
    if mapper == 206:
        values[:32:2] = range(16)
    writes = [poke(address, value) for address, value in zip(addresses, values, strict=True)]
    return "".join(writes[:-count]), writes[-count:]


def write_rom(folder, mapper, source):
    path = folder / "board.nes"
    path.write_bytes(image(source, mapper, *BOARDS[mapper][:2]))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("core", ["fceumm", "nestopia"])
@pytest.mark.parametrize("mapper", BOARDS)
def test_each_write_selects_the_same_banks_and_mirroring(tmp_path, mapper, core):
    library = find_core(core) or pytest.skip(f"needs {core}")
    if (mapper, core) == (113, "fceumm"):
        pytest.skip("This version of FCEUmm leaves out the board's mirroring.")
    set_up, writes = random_writes(mapper, 16)
    rom = write_rom(tmp_path, mapper, f"{WARM_UP} {set_up} {'jsr look;'.join(writes)} jsr look; jmp end; {LOOK}")
    with closing(Libretro(library, rom)) as peer:
        theirs = peer.play([0] * FRAMES)[-1, 0x300:0x400].reshape(16, 16)
    nes = NES(rom)
    nes.step(frames=FRAMES)
    assert nes.ram[0, 0x300:0x400].reshape(16, 16).tolist() == theirs.tolist()
    assert len(np.unique(theirs, axis=0)) > 2


@pytest.mark.slow
@pytest.mark.parametrize("mapper", [22, 25, 32, 33, 65, 75, 87, 140, 184])
def test_a_state_of_fceumms_keeps_the_banks(tmp_path, mapper):
    library = find_core("fceumm") or pytest.skip("needs stable-retro")
    set_up, writes = random_writes(mapper, 9)
    rom = write_rom(tmp_path, mapper, f"{WARM_UP} {set_up} {''.join(writes)} loop: ldx #$0; jsr look; jmp loop; {LOOK}")
    with closing(Libretro(library, rom)) as peer:
        theirs, state = peer.play([0] * FRAMES)[-1, 0x300:0x310], peer.save()
    nes = NES(rom)
    nes.load(state)
    nes.ram[0, 0x300:0x310] = 0xEE
    nes.step(frames=2)
    assert nes.ram[0, 0x300:0x310].tolist() == theirs.tolist()


@pytest.mark.parametrize(("mapper", "low", "high"), [(21, 0x40, 0x80), (23, 4, 8), (25, 2, 1)])
def test_a_vrc4_answers_to_its_other_wiring_too(mapper, low, high):
    writes = poke(0xB000, 1) + poke(0xB000 + low, 2) + poke(0xB000 + high, 3) + poke(0xB000 + high + low, 4)
    nes = console(image(f"{WARM_UP} {writes} jsr look; jmp end; {LOOK}", mapper, 128, 128))
    nes.step(frames=FRAMES)
    assert nes.ram[0, 0x304:0x306].tolist() == [0x21, 0x43]


COUNT_IRQS = "cli; loop: jmp loop; irq: inc $10; bne done; inc $11; done:"
TIMERS = {
    "VRC4, 100 scanlines": (25, poke(0xF000, 0xC) + poke(0xF002, 9) + poke(0xF001, 3), poke(0xF003, 0), 100 * 341 / 3),
    "VRC4, 200 cycles": (25, poke(0xF000, 8) + poke(0xF002, 3) + poke(0xF001, 7), poke(0xF003, 0), 200),
    "H3001": (65, poke(0x9005, 0x20) + poke(0x9006, 0) + poke(0x9004, 0) + poke(0x9003, 0x80), poke(0x9004, 0), 0x2018),
}


@pytest.mark.parametrize("timer", TIMERS)
def test_a_timer_interrupts_once_in_its_period_and_goes_on_from_a_save_state(timer):
    mapper, start, acknowledge, period = TIMERS[timer]
    data = image(f"{poke(0x4017, 0x40)} {start} {COUNT_IRQS} {acknowledge} rti", mapper, 128, 128)
    nes, loaded = console(data), console(data)
    nes.step(frames=7)
    before = int(nes.ram[0, 0x10:0x12].view("<u2")[0])
    loaded.load(nes.save())
    for each in (nes, loaded):
        each.step(frames=100)
        assert each.ram[0, 0x10:0x12].view("<u2")[0] - before == pytest.approx(100 * 29780.67 / period, abs=1.1)


@pytest.mark.parametrize(("value", "seen"), [(0x0F, 0), (0x33, 0), (0x00, 0xFF), (0x13, 0xFF)])
def test_a_protected_cnrom_hides_its_graphics_unless_the_latch_is_right(value, seen):
    nes = console(image(f"{WARM_UP} {poke(0x8001, value)} lda #$0; jsr read; jmp end; {READ_VRAM}", 185))
    nes.step(frames=FRAMES)
    assert nes.ram[0, 0x300] == seen


def test_unrom_512_banks_its_program_its_32_kib_of_chr_ram_and_one_screen():
    fill = "".join(
        poke(0xC001, bank << 5 | bank << 7 & 0x80) + poke_vram(0, 10 + bank) + poke_vram(0x2005, bank)
        for bank in range(4)
    )
    read_screen = poke_vram(0x2C05) + "lda $2007; lda $2007; sta $10;"
    data = image(
        f"{WARM_UP} {fill} {poke(0xC001, 0x20 | 19)} {read_screen} loop: ldx #$0; jsr look; jmp loop; {LOOK}",
        30,
        512,
        0,
        flags=8,
    )
    nes, loaded = console(data, 2), console(data)
    nes.step(frames=FRAMES)
    loaded.load(nes.save())
    loaded.ram[0, 0x300:0x310] = 0
    loaded.step()
    for each in (nes, loaded):
        assert each.ram[0, 0x300:0x305].tolist() == [38, 39, 62, 63, 11]
        assert each.ram[0, 0x10] == 2


def test_unrom_512_with_flash_memory_has_no_latch_below_c000():
    source = f"{poke(0xC001, 3)} {poke(0x9555, 0xAA)} lda $8000; sta $0"
    plain, flash = (console(image(source, 30, 512, 0, flags=flags)) for flags in (0, 2))
    plain.step(frames=2)
    flash.step(frames=2)
    assert (plain.ram[0, 0], flash.ram[0, 0]) == (20, 6)


@pytest.mark.parametrize(
    ("mode", "banks"),
    [(0x00, (10, 11)), (0x10, (10, 11)), (0x20, (14, 15)), (0x28, (10, 11)), (0x3C, (3, 11)), (0x0C, (11, 11))],
)
def test_action_53_puts_the_inner_bank_inside_the_outer(mode, banks):
    registers = {0x81: 5, 0x01: 3, 0x80: mode}
    source = "".join(poke(0x5000, register) + poke(0x8000, value) for register, value in registers.items())
    nes = console(image(f"{source} lda $8000; sta $0; lda $c000; sta $1", 28, 512, 0))
    nes.step(frames=2)
    assert tuple(nes.ram[0, :2] // 2) == banks


def test_another_emulators_state_is_refused_on_a_board_whose_states_are_not_read(tmp_path):
    rom = write_rom(tmp_path, 113, "")
    with closing(Libretro(find_core("fceumm") or pytest.skip("needs stable-retro"), rom)) as peer:
        peer.step()
        state = peer.save()
    with pytest.raises(RamcadeError, match="only ramcade's own"):
        NES(rom).load(state)
