"""Mapper numbers and size limits. They are compiled into the core, but importing them does not load Numba."""

# The supported mappers, by iNES number.
NROM = 0
MMC1 = 1
UXROM = 2
CNROM = 3
MMC3 = 4
AXROM = 7
MMC2 = 9
COLOR_DREAMS = 11
GXROM = 66

MAX_PRG = 1024 * 1024
MAX_CHR = 256 * 1024
PRG_RAM = 8 * 1024
"""The bytes of cartridge RAM that fit at $6000 without banking."""
MAX_PRG_RAM = 32 * 1024
"""The most that MMC1 can bank."""
