"""The 6502's undocumented operations, most of which are two documented ones at once."""

from ramcade.consoles.nes.cpu import adc, and_, asl, compare, eor, lsr, ora, rol, ror, sbc
from ramcade.consoles.nes.records import Machine
from ramcade.jit import inline


@inline
def slo(c: Machine, s: Machine, value: int) -> int:
    return ora(c, s, asl(c, s, value))


@inline
def rla(c: Machine, s: Machine, value: int) -> int:
    return and_(c, s, rol(c, s, value))


@inline
def sre(c: Machine, s: Machine, value: int) -> int:
    return eor(c, s, lsr(c, s, value))


@inline
def rra(c: Machine, s: Machine, value: int) -> int:
    return adc(c, s, ror(c, s, value))


@inline
def dcp(c: Machine, s: Machine, value: int) -> int:
    return compare(c, c.a, value - 1 & 0xFF)


@inline
def isc(c: Machine, s: Machine, value: int) -> int:
    return sbc(c, s, value + 1 & 0xFF) ^ 0xFF


@inline
def lax(c: Machine, s: Machine, value: int) -> int:
    c.a = c.x = c.nz = value
    return value


@inline
def sax(c: Machine, s: Machine, value: int) -> int:
    return c.a & c.x


@inline
def anc(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = c.a & value
    c.carry = c.a >> 7
    return value


@inline
def alr(c: Machine, s: Machine, value: int) -> int:
    c.a = lsr(c, s, c.a & value)
    return value


@inline
def arr(c: Machine, s: Machine, value: int) -> int:
    c.a = ror(c, s, c.a & value)
    c.carry = c.a >> 6 & 1
    s.overflow = c.carry ^ c.a >> 5 & 1
    return value


@inline
def axs(c: Machine, s: Machine, value: int) -> int:
    compare(c, c.a & c.x, value)
    c.x = c.nz
    return value


@inline
def xaa(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = c.x & value
    return value


@inline
def las(c: Machine, s: Machine, value: int) -> int:
    c.a = c.x = c.nz = s.sp = s.sp & value
    return value


@inline
def tas(c: Machine, s: Machine, value: int) -> int:
    s.sp = c.a & c.x
    return s.sp


@inline
def jam(c: Machine, s: Machine, value: int) -> int:
    s.jammed = 1
    c.pc = c.pc - 1 & 0xFFFF
    return value
