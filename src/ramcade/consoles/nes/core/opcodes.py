"""The opcode matrix: each opcode's instruction, addressing mode and cycle count."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from ramcade.consoles.nes.core import cpu, instructions, unofficial
from ramcade.consoles.nes.core.state import Machine

Operation = Callable[[Machine, int], int]

# Eight opcodes a row. A read takes one cycle more if indexing crosses a page; a taken branch, one or two more.
MATRIX = """
brk imp 7  ora izx 6  jam imp 2  slo izx 8  nop zp  3  ora zp  3  asl zp  5  slo zp  5
php imp 3  ora imm 2  asl acc 2  anc imm 2  nop abs 4  ora abs 4  asl abs 6  slo abs 6
bpl rel 2  ora izy 5  jam imp 2  slo izy 8  nop zpx 4  ora zpx 4  asl zpx 6  slo zpx 6
clc imp 2  ora aby 4  nop imp 2  slo aby 7  nop abx 4  ora abx 4  asl abx 7  slo abx 7
jsr abs 6  and izx 6  jam imp 2  rla izx 8  bit zp  3  and zp  3  rol zp  5  rla zp  5
plp imp 4  and imm 2  rol acc 2  anc imm 2  bit abs 4  and abs 4  rol abs 6  rla abs 6
bmi rel 2  and izy 5  jam imp 2  rla izy 8  nop zpx 4  and zpx 4  rol zpx 6  rla zpx 6
sec imp 2  and aby 4  nop imp 2  rla aby 7  nop abx 4  and abx 4  rol abx 7  rla abx 7
rti imp 6  eor izx 6  jam imp 2  sre izx 8  nop zp  3  eor zp  3  lsr zp  5  sre zp  5
pha imp 3  eor imm 2  lsr acc 2  alr imm 2  jmp abs 3  eor abs 4  lsr abs 6  sre abs 6
bvc rel 2  eor izy 5  jam imp 2  sre izy 8  nop zpx 4  eor zpx 4  lsr zpx 6  sre zpx 6
cli imp 2  eor aby 4  nop imp 2  sre aby 7  nop abx 4  eor abx 4  lsr abx 7  sre abx 7
rts imp 6  adc izx 6  jam imp 2  rra izx 8  nop zp  3  adc zp  3  ror zp  5  rra zp  5
pla imp 4  adc imm 2  ror acc 2  arr imm 2  jmp ind 5  adc abs 4  ror abs 6  rra abs 6
bvs rel 2  adc izy 5  jam imp 2  rra izy 8  nop zpx 4  adc zpx 4  ror zpx 6  rra zpx 6
sei imp 2  adc aby 4  nop imp 2  rra aby 7  nop abx 4  adc abx 4  ror abx 7  rra abx 7
nop imm 2  sta izx 6  nop imm 2  sax izx 6  sty zp  3  sta zp  3  stx zp  3  sax zp  3
dey imp 2  nop imm 2  txa imp 2  xaa imm 2  sty abs 4  sta abs 4  stx abs 4  sax abs 4
bcc rel 2  sta izy 6  jam imp 2  sha izy 6  sty zpx 4  sta zpx 4  stx zpy 4  sax zpy 4
tya imp 2  sta aby 5  txs imp 2  tas aby 5  shy abx 5  sta abx 5  shx aby 5  sha aby 5
ldy imm 2  lda izx 6  ldx imm 2  lax izx 6  ldy zp  3  lda zp  3  ldx zp  3  lax zp  3
tay imp 2  lda imm 2  tax imp 2  lax imm 2  ldy abs 4  lda abs 4  ldx abs 4  lax abs 4
bcs rel 2  lda izy 5  jam imp 2  lax izy 5  ldy zpx 4  lda zpx 4  ldx zpy 4  lax zpy 4
clv imp 2  lda aby 4  tsx imp 2  las aby 4  ldy abx 4  lda abx 4  ldx aby 4  lax aby 4
cpy imm 2  cmp izx 6  nop imm 2  dcp izx 8  cpy zp  3  cmp zp  3  dec zp  5  dcp zp  5
iny imp 2  cmp imm 2  dex imp 2  axs imm 2  cpy abs 4  cmp abs 4  dec abs 6  dcp abs 6
bne rel 2  cmp izy 5  jam imp 2  dcp izy 8  nop zpx 4  cmp zpx 4  dec zpx 6  dcp zpx 6
cld imp 2  cmp aby 4  nop imp 2  dcp aby 7  nop abx 4  cmp abx 4  dec abx 7  dcp abx 7
cpx imm 2  sbc izx 6  nop imm 2  isc izx 8  cpx zp  3  sbc zp  3  inc zp  5  isc zp  5
inx imp 2  sbc imm 2  nop imp 2  sbc imm 2  cpx abs 4  sbc abs 4  inc abs 6  isc abs 6
beq rel 2  sbc izy 5  jam imp 2  isc izy 8  nop zpx 4  sbc zpx 4  inc zpx 6  isc zpx 6
sed imp 2  sbc aby 4  nop imp 2  isc aby 7  nop abx 4  sbc abx 4  inc abx 7  isc abx 7
"""

MODES: dict[str, tuple[Operation, int]] = {
    "imp": (cpu.direct, 1),
    "acc": (cpu.direct, 1),
    "imm": (cpu.direct, 2),
    "rel": (cpu.direct, 2),
    "zp": (cpu.direct, 2),
    "zpx": (cpu.zero_page_x, 2),
    "zpy": (cpu.zero_page_y, 2),
    "izx": (cpu.indirect_x, 2),
    "izy": (cpu.indirect_y, 2),
    "abs": (cpu.direct, 3),
    "abx": (cpu.absolute_x, 3),
    "aby": (cpu.absolute_y, 3),
    "ind": (cpu.direct, 3),
}
"""For each addressing mode, its address function and the instruction's length in bytes."""
PAGE_CROSSING_MODES = ("abx", "aby", "izy")
"""The modes in which indexing can cross a page boundary."""
# `interpreter` adds what is missing from these: BRK's interrupt, and Access.WRITE_HIGH.
_ALIASES = {"and": "and_", "brk": "nop", "sha": "sax", "shx": "stx", "shy": "sty"}


class Access(IntEnum):
    """How an instruction uses memory. The order matters: those from MODIFY on write to it."""

    NONE = 0
    ACCUMULATOR = 1
    POINTER = 2
    """Indirect JMP reads a 16-bit address."""
    READ = 3
    MODIFY = 4
    """Read-modify-write."""
    WRITE = 5
    WRITE_HIGH = 6
    """A store whose value is ANDed with the address's high byte plus one, as in SHA, SHX, SHY and TAS."""


class Opcode(NamedTuple):
    """One entry of the matrix."""

    name: str
    mode: str
    cycles: int

    @property
    def operation(self) -> Operation:
        name = _ALIASES.get(self.name, self.name)
        operation: Operation = getattr(instructions, name, None) or getattr(unofficial, name)
        return operation

    @property
    def address(self) -> Operation:
        return MODES[self.mode][0]

    @property
    def length(self) -> int:
        return MODES[self.mode][1]

    @property
    def may_cross_page(self) -> bool:
        """Whether it takes a cycle more if indexing crosses a page boundary."""
        return self.mode in PAGE_CROSSING_MODES and self.access == Access.READ

    @property
    def access(self) -> Access:
        if self.mode == "acc":
            return Access.ACCUMULATOR
        if self.mode == "ind":
            return Access.POINTER
        if self.mode in ("imp", "imm", "rel") or self.name in ("jmp", "jsr"):
            return Access.NONE
        if self.name in ("sta", "stx", "sty", "sax"):
            return Access.WRITE
        if self.name in ("sha", "shx", "shy", "tas"):
            return Access.WRITE_HIGH
        if self.name in ("asl", "lsr", "rol", "ror", "inc", "dec", "slo", "rla", "sre", "rra", "dcp", "isc"):
            return Access.MODIFY
        return Access.READ


_WORDS = MATRIX.split()
OPCODES = [Opcode(_WORDS[i], _WORDS[i + 1], int(_WORDS[i + 2])) for i in range(0, len(_WORDS), 3)]
