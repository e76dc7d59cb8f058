"""Random programs and random states. NUMBA_BOUNDSCHECK=1 makes these tests check every index as well."""

import os

import numpy as np
import pytest

from ramcade import RamcadeError
from ramcade.consoles.nes import savestate
from ramcade.consoles.nes.core import predecode
from ramcade.consoles.nes.core.opcodes import OPCODES
from ramcade.consoles.nes.core.state import MACHINE, NEVER
from ramcade.consoles.nes.ines import MAPPERS
from tests.consoles.nes.cartridges import console, header, image, machine_bytes, run

JAMS = [number for number, opcode in enumerate(OPCODES) if opcode.name == "jam"]
PORTS = [*range(0x2000, 0x2008), *range(0x4010, 0x4018), 0x4000, 0x4003, 0x3FFF, 0x5FFF, 0x6000, 0x7FFF]
PORTS += [0x8000, 0x8001, 0xA000, 0xC000, 0xC001, 0xE000, 0xE001, 0xFFFF]
JUMPS = ("jmp", "jsr", "rts", "rti", "brk")
PIECES = [[opcode] for opcode in OPCODES if opcode.name != "jam"]
PIECES += [[opcode for opcode, _ in handler] for handler in predecode.HANDLERS[2:]]


def random_program(random):
    """Return 8 KiB of whole instructions and superinstructions that use the ports a lot, and seldom jump or loop."""
    code = []
    while len(code) < 0x2000:
        for opcode in PIECES[random.integers(len(PIECES))]:
            operand = PORTS[random.integers(len(PORTS))] if random.random() < 0.4 else int(random.integers(0x700))
            if opcode.name in JUMPS or opcode.mode == "rel":
                operand = int(random.integers(0x10000)) if random.random() < 0.05 else 0
            if operand or opcode.name not in JUMPS:
                code += [OPCODES.index(opcode), operand & 0xFF, operand >> 8][: opcode.length]
    return np.array(code[:0x2000], np.uint8)


def random_console(mapper, seed, count=4, **options):
    random = np.random.default_rng([mapper, seed])
    prg_kib, chr_kib = random.choice([16, 32, 48, 128]), random.choice([0, 8, 24, 256])
    program = random_program(random)
    prg = np.concatenate([np.roll(program, random.integers(0x2000)) for _ in range(prg_kib // 8)])
    prg[np.isin(prg, JAMS)] = 0xEA
    data = header(mapper, prg_kib, chr_kib, random.choice([0, 1, 8])) + prg.tobytes() + random.bytes(chr_kib * 1024)
    nes = console(data, count, timing=random.choice(["ntsc", "pal"]), **options)
    nes.ram[:], nes.wram[:] = random.choice(prg, nes.ram.shape), prg[:0x2000]
    return nes


def restart_jammed(nes):
    for index in np.flatnonzero(nes.jammed):
        nes.reset(index)


@pytest.mark.parametrize("mapper", MAPPERS)
def test_the_fast_interpreter_agrees_with_the_exact_one_on_random_programs(mapper):
    for seed in range(3):
        fast, exact = random_console(mapper, seed, threads=2), random_console(mapper, seed, skip_idle=False)
        exact._carts["code"][..., 0] = predecode.STOP
        for frame in range(30):
            for nes in (fast, exact):
                nes.step(frame)
                restart_jammed(nes)
            assert machine_bytes(fast) == machine_bytes(exact)
        assert fast.screen().shape == (240, 256, 3)
        exact.load(fast.save(1), 1)


@pytest.mark.parametrize("mapper", MAPPERS)
def test_random_bytes_run_and_touch_nothing_but_their_own_machine(mapper):
    random = np.random.default_rng(mapper)
    for prg_kib, chr_kib in [(16, 0), (48, 24), (1024, 256)]:
        nes = console(header(mapper, prg_kib, chr_kib) + random.bytes((prg_kib + chr_kib) * 1024), 3)
        cartridge = nes._carts[["prg", "chr", "handlers"]].copy()
        for _ in range(8):
            nes.step(random.integers(256))
            nes.screen(1)
            nes.reset()
        assert nes.snapshot([0]) == nes.snapshot([1]) == nes.snapshot([2])
        assert nes._carts[["prg", "chr", "handlers"]] == cartridge


@pytest.mark.skipif(os.getenv("NUMBA_BOUNDSCHECK") != "1", reason="needs NUMBA_BOUNDSCHECK=1")
def test_the_bounds_check_reaches_the_fast_interpreter():
    nes = console(image())
    nes._machines["prg_offsets"] += 1 << 21  # Only the fast interpreter uses these without a mask.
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


@pytest.mark.parametrize("mapper", MAPPERS)
def test_any_state_is_refused_or_runs(mapper):
    random = np.random.default_rng(mapper)
    nes = random_console(mapper, 0, count=1)
    nes.step(frames=2)
    good, loaded = nes.snapshot([0]), 0
    for _ in range(40):
        machine = good.copy().view(MACHINE)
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
        assert nes.snapshot([0]).view(MACHINE)["frame"] >= machine["frame"] + 3
    assert 0 < loaded < 40
