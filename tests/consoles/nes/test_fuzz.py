"""Random programs and random states. NUMBA_BOUNDSCHECK=1 makes these tests check every index as well."""

import os
from itertools import pairwise

import numpy as np
import pytest

from ramcade import RamcadeError
from ramcade.consoles.nes import savestate
from ramcade.consoles.nes.core.opcodes import OPCODES
from ramcade.consoles.nes.ines import MAPPERS, parse_rom
from ramcade.jit import NEVER
from ramcade.llvm import HOT
from tests.consoles.nes.cartridges import console, header, image, machine_bytes, run

JAMS = [number for number, opcode in enumerate(OPCODES) if opcode.name == "jam"]
PORTS = [*range(0x2000, 0x2008), *range(0x4010, 0x4018), 0x4000, 0x4003, 0x3FFF, 0x5FFF, 0x6000, 0x7FFF]
PORTS += [0x8000, 0x8001, 0xA000, 0xC000, 0xC001, 0xE000, 0xE001, 0xFFFF]
PORTS += [0x4100, 0x5000, 0x9003, 0x9004, 0x9006, 0xF001, 0xF002]
BY_LENGTH = {n: [each for each in OPCODES if each.length == n and each.name != "jam"] for n in (1, 2, 3)}
SEEDS = int(os.getenv("RAMCADE_FUZZ_SEEDS", "1"))
KINDS_OF_MAPPER = [0, 1, 2, 3, 4, 7, 9, 11, 25, 28, 65, 66, 113, 140]
"""The others have their registers where one of these has, and no timer."""


def random_operand(random, opcode, start, starts):
    """Return an operand that is often an I/O register, and for a jump usually an instruction in some bank or in RAM."""
    if opcode.mode == "rel":
        offsets = starts - (start + 2)
        return random.choice(offsets[(offsets >= -12) & (offsets < 40)]) & 0xFF
    if opcode.name in ("jmp", "jsr") and opcode.mode == "abs":
        return (random.choice([0x800, 0x6000, 0x8000, 0xA000, 0xC000, 0xE000]) + random.choice(starts)) & 0xFFFF
    kind = random.random()
    return random.choice(PORTS) if kind < 0.4 else random.integers(0x10000 if kind < 0.55 else 0x700)


def random_bank(random, starts):
    """Return 8 KiB with a random instruction at each of `starts`. They wrap round its end, and the rest is BRK."""
    bank = np.zeros(0x2000, np.uint8)
    for start, end in pairwise(starts):
        opcode = BY_LENGTH[end - start][random.integers(len(BY_LENGTH[end - start]))]
        operand = int(random_operand(random, opcode, start, starts))
        bank[np.arange(start, end)] = [OPCODES.index(opcode), operand & 0xFF, operand >> 8][: opcode.length]
    bank[-6:] = (0x8000 + random.choice(starts[starts >= 0], 3)).astype("<u2").view(np.uint8)
    return bank


def random_console(mapper, seed, count=4, **options):
    """Return machines whose banks, and whose RAM, each hold another program with the same instruction boundaries."""
    random = np.random.default_rng([mapper, seed])
    prg_kib, chr_kib = random.choice([16, 32, 48, 64]), random.choice([0, 8, 24, 256])
    starts = np.cumsum(random.choice([1, 2, 3], 120)) - 40
    prg = np.concatenate([random_bank(random, starts) for _ in range(prg_kib // 8)])
    data = header(mapper, prg_kib, chr_kib, random.choice([0, 1, 8])) + prg.tobytes() + random.bytes(chr_kib * 1024)
    board = parse_rom(data, "test.nes").board | {"prg_ram": int(random.choice([0x2000, 0x2000, 0x800, 0]))}
    nes = console(data, count, timing=random.choice(["ntsc", "pal"]), board=board, **options)
    for index in range(count):
        bank = random_bank(random, starts)
        nes.ram[index] = np.concatenate([bank[:0x400], bank[-0x400:]])
        if board["prg_ram"] == 0x2000:
            nes.wram[index] = bank
    return nes


def play(nes, start):
    """Return the machines' state after each of a few frames from `start`. Those that halt are reset."""
    nes.restore(start, np.arange(nes.count))
    states = []
    for frame in range(12):
        nes.step(frame)
        states.append(machine_bytes(nes))
        for index in np.flatnonzero(nes.jammed):
            nes.reset(index)
    return states


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 2 + SEEDS))  # With 0 and 1, one mapper's program runs only BRK.
@pytest.mark.parametrize("mapper", KINDS_OF_MAPPER)
def test_translated_code_agrees_with_the_interpreter_on_random_programs(mapper, seed, tmp_path, monkeypatch):
    monkeypatch.setenv("RAMCADE_CACHE", str(tmp_path))
    exact = random_console(mapper, seed, count=24, skip_idle=False, translate=False)
    fast = random_console(mapper, seed, count=24, threads=2)
    start = exact.snapshot(np.arange(exact.count))
    expected = play(exact, start)
    assert play(fast, start) == expected
    interpreted = fast._carts["interpreted"].sum()
    for min_count in (HOT, 1):  # first the hottest part of the code, and then all of it
        fast.translator.translate(min_count)
        assert play(fast, start) == expected
    assert fast._carts["blocks"].any() and fast._carts["interpreted"].sum() < interpreted
    assert fast.screen().shape == (240, 256, 3)
    exact.load(fast.save(1), 1)


@pytest.mark.parametrize("mapper", MAPPERS)
def test_random_bytes_run_and_touch_nothing_but_their_own_machine(mapper):
    random = np.random.default_rng(mapper)
    for prg_kib, chr_kib in [(16, 0), (48, 24), (1024, 256)]:
        nes = console(header(mapper, prg_kib, chr_kib) + random.bytes((prg_kib + chr_kib) * 1024), 3)
        cartridge = nes._carts[["prg", "chr"]].copy()
        for _ in range(8):
            nes.step(random.integers(256))
            nes.screen(1)
            nes.reset()
        assert nes.snapshot([0]) == nes.snapshot([1]) == nes.snapshot([2])
        assert nes._carts[["prg", "chr"]] == cartridge


@pytest.mark.skipif(os.getenv("NUMBA_BOUNDSCHECK") != "1", reason="needs NUMBA_BOUNDSCHECK=1")
def test_the_bounds_check_reaches_the_core():
    nes = console(image())
    nes._machines["location_offsets"] += 1 << 23  # These are used without a mask.
    with pytest.raises(IndexError):
        nes.step()


@pytest.mark.parametrize("jam", JAMS)
def test_a_jammed_machine_says_so_and_its_frames_go_on(jam):
    nes = console(image("nop").replace(bytes([OPCODES.index(("nop", "imp", 2)), 0x4C]), bytes([jam, 0x4C])))
    nes.step(frames=30)
    assert nes.jammed.tolist() == [True]
    nes.load(nes.save())
    nes.step(frames=3)
    nes.reset()
    assert nes.jammed.tolist() == [False]


def test_a_jammed_machine_takes_no_interrupt():
    assert run("lda #$80; sta $2000; cli; jam; nmi: inc $0; irq: inc $0", frames=5).ram[0, 0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("mapper", KINDS_OF_MAPPER)
def test_any_state_is_refused_or_runs(mapper):
    random = np.random.default_rng(mapper)
    nes = random_console(mapper, 0, count=1)
    nes.step(frames=2)
    good, loaded = nes._copy(0), 0
    for _ in range(40):
        machine = good.copy()
        for name, field in savestate.STORED.items():
            old = machine[name]
            if field.shape:
                machine[name] = random.integers(field.high + 1, size=field.shape)
            elif field.high < NEVER and name != "dot":
                machine[name] = random.choice([0, field.high, random.integers(field.high + 1)])
            if not field.shape and random.random() < 0.02:
                machine[name] = old + random.choice([-NEVER, -99_000, -300, -1, 1, 300, 99_000, NEVER])
        machine["log_length"] = machine["log_length"].clip(0, 256)
        try:
            nes.load(savestate.save(machine, nes._carts[0], nes.sha1))
        except RamcadeError:
            continue
        loaded += 1
        nes.screen()
        nes.step(frames=3)
        assert nes._machines["frame"] >= machine["frame"] + 3
    assert 0 < loaded < 40
