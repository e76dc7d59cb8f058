"""A tiny cartridge for each libretro system, which copies its pad to RAM and counts. The Genesis has Airstriker."""

import shutil
import struct

from ramcade.games.retro import integration

# di; loop: in a,($dc); ld ($c000),a; ld hl,$c002; inc (hl); jr loop
SMS = bytes.fromhex("f3 dbdc 3200c0 2102c0 34 18f5").ljust(0x8000, b"\0")

# sei; lda #1; sta $4200; loop: lda $4218; sta $0; lda $4219; sta $1; inc $2; bra loop
_SNES_CODE = bytes.fromhex("78 a901 8d0042 ad1842 8500 ad1942 8501 e602 80f2")
_SNES_HEADER = b"RAMCADE TEST".ljust(21) + bytes.fromhex("20 00 07 00 01 00 00 ffff 0000")
SNES = (_SNES_CODE.ljust(0x7FC0, b"\0") + _SNES_HEADER.ljust(0x3C, b"\0") + b"\x00\x80").ljust(0x20000, b"\0")

# r0 = KEYINPUT; r1 = internal RAM; r2 = external RAM; loop: ldrh r3,[r0]; str r3,[r1]; add r4,#1; str r4,[r2]; b loop
_GBA_CODE = (0xE3A00301, 0xE2800E13, 0xE3A01403, 0xE3A02402, 0xE1D030B0, 0xE5813000, 0xE2844001, 0xE5824000, 0xEAFFFFFA)
_GBA_HEADER = (struct.pack("<I", 0xEA00002E).ljust(0xB2, b"\0") + b"\x96").ljust(0xC0, b"\0")
GBA = (_GBA_HEADER + struct.pack("<9I", *_GBA_CODE)).ljust(0x80000, b"\0")

ROMS = {"sms": (".sms", SMS), "snes": (".sfc", SNES), "gba": (".gba", GBA)}
PAD_ADDRESSES = {"sms": 0xC000, "snes": 0x7E0000, "gba": 0x3000000}
COUNTER_ADDRESSES = {"sms": 0xC002, "snes": 0x7E0002, "gba": 0x2000001}


def write_rom(console, folder):
    if console == "genesis":
        return shutil.copy(integration.find("retro:Airstriker") / "rom.md", folder / "airstriker.md")
    suffix, data = ROMS[console]
    path = folder / f"test{suffix}"
    path.write_bytes(data)
    return path


def write_game(console, folder):
    """Write the ROM and a game file, whose reward depends on the buttons and on the time. Return the file."""
    path = folder / f"{console}.toml"
    path.write_text(f"""
console = "{console}"
rom = "{write_rom(console, folder).name}"
[variables]
pad = "u16le({PAD_ADDRESSES[console]})"
count = "u8({COUNTER_ADDRESSES[console]})"
[episode]
max_frames = 150
[rewards.default]
mixed = {{ value = "(pad + count) % 7" }}
[starts.running]
script = [{{ frames = 3 }}]
""")
    return path
