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
VRC4_AC = 21
VRC2_A = 22
VRC4_EF = 23
VRC4_BD = 25
ACTION_53 = 28
UNROM_512 = 30
IREM_G101 = 32
TAITO_TC0190 = 33
IREM_H3001 = 65
GXROM = 66
VRC1 = 75
JALECO_JF05 = 87
NINA_MULTICART = 113
JALECO_JF11 = 140
SUNSOFT_1 = 184
PROTECTED_CNROM = 185
NAMCO_108 = 206

VRC2_AND_VRC4 = (VRC4_AC, VRC2_A, VRC4_EF, VRC4_BD)
VRC2_SUBMAPPER = 3
FLASH_SUBMAPPER = 1
"""Of UNROM 512: the program can rewrite itself through $8000-$BFFF, so only $C000-$FFFF is the latch."""

MAX_PRG = 1024 * 1024
MAX_CHR = 256 * 1024
CHR_RAM = 8 * 1024
MAX_CHR_RAM = 32 * 1024
"""What Action 53 and UNROM 512 have."""
PRG_RAM = 8 * 1024
"""The bytes of cartridge RAM that fit at $6000 without banking."""
MAX_PRG_RAM = 32 * 1024
"""The most that MMC1 can bank."""
