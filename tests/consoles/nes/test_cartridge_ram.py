import pytest

from ramcade import RamcadeError
from tests.consoles.nes.cartridges import console, image, poke

PROGRAM = (
    poke(0x6001, 0x12)
    + poke(0x7C02, 0x34)
    + poke(0x10, 0x03)
    + poke(0x11, 0x60)
    + "ldy #$0; lda #$56; sta ($10),y; inc $6001;"
    + "lda $6001; sta $0; lda $7c02; sta $1; lda $6003; sta $2; lda $6801; sta $3; lda $7001; sta $4"
)
ADDRESSES = [0x6001, 0x7C02, 0x6003, 0x6801, 0x7001]


def declaring(ram_byte, mapper=0, program=PROGRAM):
    """Return the program under a NES 2.0 header, whose byte 10 gives the sizes of cartridge RAM."""
    data = bytearray(image(program, mapper))
    data[7] |= 8
    data[10] = ram_byte
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "values", "core"),
    [
        (image(PROGRAM), [0x13, 0x34, 0x56, 0, 0], "nes-1"),
        (declaring(0x07), [0x13, 0x34, 0x56, 0, 0], "nes-1"),
        (declaring(0x70), [0x13, 0x34, 0x56, 0, 0], "nes-1"),
        (declaring(0x50), [0x13, 0x34, 0x56, 0x13, 0x13], "nes-2"),
        (declaring(0x06), [0x13, 0x34, 0x56, 0, 0x13], "nes-2"),
        (declaring(0), [0x60, 0x7C, 0x60, 0x68, 0x70], "nes-2"),
        (declaring(0, mapper=4), [0x60, 0x7C, 0x60, 0x68, 0x70], "nes-2"),
    ],
    ids=["old header", "8 KiB", "8 KiB with a battery", "2 KiB", "4 KiB", "none", "none on MMC3"],
)
def test_cartridge_ram_is_as_the_header_declares(data, values, core):
    nes = console(data)
    nes.step(frames=2)
    nes.load(nes.save())
    assert nes.ram[0, :5].tolist() == nes.read(ADDRESSES)[0].tolist() == values
    assert nes.core == core


def select(chr_register):
    return poke(0xA000, *[chr_register >> bit & 1 for bit in range(5)])


@pytest.mark.parametrize(("ram_byte", "values"), [(0x07, [4, 4, 4, 4]), (0x77, [2, 2, 4, 4]), (0x90, [1, 2, 3, 4])])
def test_mmc1_banks_cartridge_ram_and_states_and_snapshots_hold_every_bank(ram_byte, values):
    write = "".join(select(bank << 2) + poke(0x6001, bank + 1) for bank in range(4))
    read = "".join(select(bank << 2) + f"lda $6001; sta ${bank:x};" for bank in range(4))
    nes = console(declaring(ram_byte, 1, f"{write} wait: lda $10; beq wait; {read}"), 3)
    power_on = nes.snapshot([0])
    nes.step()
    nes.restore(power_on, [1, 2])
    nes.load(nes.save(0), 1)
    nes.restore(nes.snapshot([0]), [2])
    nes.ram[:, 0x10] = 1
    nes.step()
    assert nes.ram[:, :4].tolist() == [values] * 3


def test_a_state_from_when_every_board_had_ram_still_loads():
    before, now = console(image(PROGRAM)), console(declaring(0))
    before.step(frames=2)
    now.load(before.save())
    assert (now.ram[0, 0], now.read([0x6001])[0, 0]) == (0x13, 0x60)


def test_a_write_from_python_goes_where_the_cpus_would():
    small = console(declaring(0x05))
    small.write(0, 0x6001, 9)
    assert small.read([0x7801])[0, 0] == 9
    with pytest.raises(RamcadeError, match="no cartridge RAM"):
        console(declaring(0)).write(0, 0x6001, 9)
