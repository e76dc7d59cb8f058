"""Memory bank controllers and size limits. They are compiled into the core, but importing them does not load Numba."""

NO_MBC = 0
MBC1 = 1
MBC2 = 2
MBC3 = 3
MBC5 = 5

ROM_BANK = 0x4000
RAM_BANK = 0x2000
MAX_ROM = 512 * ROM_BANK
MAX_RAM = 16 * RAM_BANK
