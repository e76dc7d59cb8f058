"""Public tests of the hardware, from the folder that RAMCADE_TEST_ROMS names."""

import gzip
import json
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest

from benchmarks.accuracy import SUITES, our_verdict
from ramcade import NES
from ramcade.consoles.nes.core import bus, cpu, interpreter, ppu
from ramcade.jit import NEVER
from tests.consoles.nes.cartridges import machine_bytes

pytestmark = pytest.mark.slow

KNOWN_FAILURES = {"6-MMC3_alt", "5.MMC3_rev_A", "4-scanline_timing"}
"""The first two describe another revision of the chip."""


@pytest.mark.parametrize("suite", SUITES)
def test_blarggs_test_roms_pass_interpreted_and_with_every_block_translated(public, suite):
    verdicts = {}
    for rom in public(f"nes-test-roms/{suite}").glob("*.nes"):
        interpreted, profiled, translated = NES(rom, translate=False), NES(rom), NES(rom)
        verdicts[rom.stem] = our_verdict(rom, interpreted)
        our_verdict(rom, profiled)
        profiled.translator.translate(min_count=1)
        assert our_verdict(rom, translated) == verdicts[rom.stem]
        assert machine_bytes(translated) == machine_bytes(interpreted), rom.name
        assert translated._carts["blocks"].any()
    assert verdicts
    assert {name for name, verdict in verdicts.items() if verdict != "pass"} == KNOWN_FAILURES & verdicts.keys()


def test_nestest_follows_its_log(public):
    nes = NES(public("nes-test-roms/other/nestest.nes"))
    machine, cart = nes._machines[0], nes._carts[0]
    machine.pc, start = 0xC000, machine.cycle - 7
    lines = public("nes-test-roms/other/nestest.log").read_text().splitlines()
    for line in lines:  # as plain Python, which can stop after each instruction
        *registers, cycle = re.match(r"(\w+).*A:(\w+) X:(\w+) Y:(\w+) P:(\w+) SP:(\w+).*CYC:(\d+)", line).groups()
        assert [machine.pc, machine.a, machine.x, machine.y, cpu.status(machine), machine.sp] == [
            int(value, 16) for value in registers
        ], line
        assert machine.cycle - start == int(cycle), line
        interpreter.step(machine, cart)
    assert (len(lines), nes.ram[0, 2], nes.ram[0, 3]) == (8991, 0, 0)


def test_single_instructions_match_thomas_hartes_vectors(public, monkeypatch):
    monkeypatch.setattr(bus, "peek", lambda machine, cart, address: machine.ram[address])
    monkeypatch.setattr(bus, "write", lambda machine, cart, address, value: machine.ram.update({address: value}))
    monkeypatch.setattr(bus, "read", bus.peek)
    monkeypatch.setattr(ppu, "catch_up", lambda *_: None)
    monkeypatch.setattr(interpreter, "poll_interrupts", lambda *_: None)
    vectors = json.loads(gzip.decompress(public("6502-vectors.json.gz").read_bytes()))
    assert len(vectors) == 151
    for case in (case for cases in vectors.values() for case in cases):
        before, after = case["initial"], case["final"]
        machine = SimpleNamespace(**before | {"ram": defaultdict(int, before["ram"])}, sp=before["s"])
        machine.cycle = machine.effects = machine.deadline = machine.dmc_remaining = 0
        machine.nmi_at = NEVER
        cpu.set_status(machine, before["p"])
        interpreter.step(machine, SimpleNamespace(mapper=0))
        registers = {
            "pc": machine.pc,
            "s": machine.sp,
            "a": machine.a,
            "x": machine.x,
            "y": machine.y,
            "p": cpu.status(machine) | after["p"] & 0x10,
        }
        memory = [[address, machine.ram[address]] for address, _ in after["ram"]]
        assert (registers | {"ram": memory}, machine.cycle) == (after, len(case["cycles"])), case["name"]
