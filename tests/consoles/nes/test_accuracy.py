"""Public tests of the hardware, from the folder that RAMCADE_TEST_ROMS names."""

import gzip
import json
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest

from benchmarks.accuracy import SUITES, our_verdict
from ramcade import NES
from ramcade.consoles.nes import bus, cpu, ppu, step
from ramcade.consoles.nes.records import NEVER

KNOWN_FAILURES = {"6-MMC3_alt", "5.MMC3_rev_A", "4-scanline_timing"}
"""The first two describe another revision of the chip."""


@pytest.mark.parametrize("suite", SUITES)
def test_blarggs_test_roms_pass(public, suite):
    verdicts = {rom.stem: our_verdict(rom) for rom in public(f"nes-test-roms/{suite}").glob("*.nes")}
    assert verdicts
    assert {name for name, verdict in verdicts.items() if verdict != "pass"} == KNOWN_FAILURES & verdicts.keys()


def test_nestest_follows_its_log(public):
    nes = NES(public("nes-test-roms/other/nestest.nes"))
    s, cart = nes._machines[0], nes._carts[0]
    s.pc, start = 0xC000, s.cycle - 7
    lines = public("nes-test-roms/other/nestest.log").read_text().splitlines()
    for line in lines:  # as plain Python, which can stop after each instruction
        *registers, cycle = re.match(r"(\w+).*A:(\w+) X:(\w+) Y:(\w+) P:(\w+) SP:(\w+).*CYC:(\d+)", line).groups()
        assert [s.pc, s.a, s.x, s.y, cpu.status(s, s), s.sp] == [int(value, 16) for value in registers], line
        assert s.cycle - start == int(cycle), line
        step.step(s, cart)
    assert (len(lines), nes.ram[0, 2], nes.ram[0, 3]) == (8991, 0, 0)


def test_single_instructions_match_thomas_hartes_vectors(public, monkeypatch):
    monkeypatch.setattr(bus, "peek", lambda s, cart, address: s.ram[address])
    monkeypatch.setattr(bus, "write", lambda s, cart, address, value: s.ram.update({address: value}))
    monkeypatch.setattr(bus, "read", bus.peek)
    monkeypatch.setattr(ppu, "catch_up", lambda *_: None)
    monkeypatch.setattr(step, "conclude", lambda *_: None)
    vectors = json.loads(gzip.decompress(public("6502-vectors.json.gz").read_bytes()))
    assert len(vectors) == 151
    for case in (case for cases in vectors.values() for case in cases):
        before, after = case["initial"], case["final"]
        s = SimpleNamespace(**before | {"ram": defaultdict(int, before["ram"])}, sp=before["s"])
        s.cycle, s.effects, s.nmi_at = 0, 0, NEVER
        cpu.set_status(s, s, before["p"])
        step.step(s, SimpleNamespace(mapper=0))
        registers = {"pc": s.pc, "s": s.sp, "a": s.a, "x": s.x, "y": s.y, "p": cpu.status(s, s) | after["p"] & 0x10}
        memory = [[address, s.ram[address]] for address, _ in after["ram"]]
        assert (registers | {"ram": memory}, s.cycle) == (after, len(case["cycles"])), case["name"]
