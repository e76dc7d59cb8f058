"""The patterns that console RAM may hold at power-on. They are FCEUX's, whose movies depend on them."""

import re

from ramcade.errors import RamcadeError

SIZE = 0x800
PATTERNS = {"fceux": b"\x00" * 4 + b"\xff" * 4, "ff": b"\xff", "zeros": b"\x00"}
"""The repeating patterns, in the order of FCEUX's RAMInitOption."""
RANDOM = 3

_MASK = (1 << 64) - 1


def fceux_power_on_ram(option: int, seed: int = 0) -> str:
    """Return the name of the pattern that a movie's RAMInitOption and RAMInitSeed ask for."""
    if option == RANDOM:
        return f"random:{seed & 0xFFFFFFFF}"
    if not 0 <= option < RANDOM:
        raise RamcadeError(f"RAMInitOption {option} is not one of FCEUX's, which are 0 to {RANDOM}.")
    return list(PATTERNS)[option]


def fceux_ram_init(power_on_ram: str) -> tuple[int, int]:
    """Return the RAMInitOption and RAMInitSeed of a pattern. FCEUX keeps the seed as a signed 32-bit number."""
    if isinstance(power_on_ram, str):
        if power_on_ram in PATTERNS:
            return list(PATTERNS).index(power_on_ram), 0
        if (match := re.fullmatch("random:([0-9]{1,10})", power_on_ram)) and (seed := int(match[1])) < (1 << 32):
            return RANDOM, seed - ((seed >> 31) << 32)
    raise RamcadeError(
        f"power_on_ram must be {', '.join(map(repr, PATTERNS))} or 'random:SEED' with a seed from 0 to "
        f"{(1 << 32) - 1}, not {power_on_ram!r}."
    )


def initial_ram(power_on_ram: str) -> bytes:
    """Return the 2 KiB of console RAM that a pattern gives."""
    option, seed = fceux_ram_init(power_on_ram)
    if option == RANDOM:
        return _random_bytes(seed & 0xFFFFFFFF)
    pattern = PATTERNS[power_on_ram]
    return pattern * (SIZE // len(pattern))


def _random_bytes(seed: int) -> bytes:
    """Return the low bytes of Blackman and Vigna's xoroshiro128+ (2016), seeded with SplitMix64."""
    first = _splitmix64(seed, 1)
    second = _splitmix64(seed, 2)
    values = bytearray()
    for _ in range(SIZE):
        values.append((first + second) & 0xFF)
        mixed = first ^ second
        first = _rotate_left(first, 55) ^ mixed ^ ((mixed << 14) & _MASK)
        second = _rotate_left(mixed, 36)
    return bytes(values)


def _splitmix64(seed: int, draw: int) -> int:
    value = (seed + draw * 0x9E3779B97F4A7C15) & _MASK
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        value = ((value ^ (value >> shift)) * factor) & _MASK
    return value ^ (value >> 31)


def _rotate_left(value: int, bits: int) -> int:
    return ((value << bits) | (value >> (64 - bits))) & _MASK
