"""Loading the cartridge's part of a save state of FCEUX or FCEUmm: its RAM and its mapper's registers."""

import numpy as np

from ramcade.consoles.nes.core import asic_mappers, cartridge, latch_mappers, mappers, vram
from ramcade.consoles.nes.core.state import Cart, Machine
from ramcade.consoles.nes.ines import MAPPERS, Rom
from ramcade.consoles.nes.state_files import Fields
from ramcade.errors import RamcadeError

BOARD_FIELDS = {
    cartridge.NROM: set(),
    cartridge.MMC1: {"DREG", "BFFR"},
    cartridge.MMC2: {"PREG", "CREG", "LAT0"},
    cartridge.MMC3: {"REGS", "CMD", "IRQL"},
    cartridge.NAMCO_108: {"REGS", "CMD", "IRQL"},
    cartridge.PROTECTED_CNROM: {"DREG"},
    cartridge.VRC1: {"PREG", "CREG", "MODE"},
    cartridge.IREM_G101: {"PREG", "CREG"},
    cartridge.IREM_H3001: {"PREG", "CREG", "IRQL"},
    cartridge.TAITO_TC0190: {"PREG", "IRQL"},
    **{mapper: {"PREG", "CREG", "IRQL", "CMDR"} for mapper in cartridge.VRC2_AND_VRC4},
}
LATCH_FIELDS = {"LATC"}
IDENTIFYING_FIELDS = LATCH_FIELDS.union({"REG", "PRG", "PRGB", "STOG"}, *BOARD_FIELDS.values())
"""The fields whose presence identifies a state's mapper, or shows that it is unsupported."""
UNREAD_BOARDS = (cartridge.ACTION_53, cartridge.UNROM_512, cartridge.NINA_MULTICART)
"""No integration of stable-retro has a state of these, against which a reader could be checked."""


def matches_board(fields: dict[str, bytes], rom: Rom) -> bool:
    """Return whether a state has the mapper registers and the kind of CHR that the ROM's board has."""
    same_registers = (IDENTIFYING_FIELDS & fields.keys()) == BOARD_FIELDS.get(rom.mapper, LATCH_FIELDS)
    return same_registers and ("CHRR" in fields) != bool(rom.chr)


def load_board(nes: Machine, cart: Cart, rom: Rom, fields: Fields) -> None:
    """Load a state's cartridge into a machine, or refuse a state of another board."""
    if rom.mapper in UNREAD_BOARDS:
        raise RamcadeError(f"On {MAPPERS[rom.mapper]}, the board of {rom.name}, only ramcade's own save states load.")
    if not matches_board(fields.named, rom):
        raise RamcadeError(
            f"The save state is of another kind of cartridge than {rom.name}, which is {MAPPERS[rom.mapper]} with "
            f"CHR {'ROM' if rom.chr else 'RAM'}. Load it with its own ROM."
        )
    if not cart.chr_banks:
        nes.chr_ram[: cart.chr_ram] = fields.array("CHRR", cart.chr_ram)
    mirroring = _load_asic(nes, cart, fields) if asic_mappers.is_asic(cart) else _load_registers(nes, cart, fields)
    if nes.mirroring != vram.FOUR_SCREEN:
        nes.mirroring = mirroring
    if wram := fields.named.get("WRAM"):
        banks = np.resize(np.frombuffer(wram, np.uint8), nes.wram_banks.shape)  # A small chip is mirrored.
        nes.wram[:] = banks[mappers.wram_bank(nes, cart)]
        if cart.prg_ram > cartridge.PRG_RAM:
            nes.wram_banks[:] = banks


def _load_registers(nes: Machine, cart: Cart, fields: Fields) -> int:
    """Load the registers of one of Nintendo's mappers or of a latch, and return the mirroring."""
    if cart.mapper == cartridge.MMC1:
        nes.bank_select, *nes.bank_registers[:3] = fields.array("DREG", 4).tolist()
        bits = min(fields.number("BFRS"), 4)
        nes.mmc1_shift = ((fields.number("BFFR") << 1) | 1) << (4 - bits)
        return int(nes.bank_select) & 3
    if cart.mapper == cartridge.MMC2:
        nes.bank_registers[:5] = fields.number("PREG"), *fields.array("CREG", 4)
        nes.mmc2_latches = fields.number("LAT0") | (fields.number("LAT1") << 1)
        return _mirroring(fields)
    if cart.mapper == cartridge.MMC3:
        nes.bank_registers[:] = fields.array("REGS", 8)
        nes.bank_select, nes.irq_counter, nes.irq_latch = map(fields.number, ("CMD", "IRQC", "IRQL"))
        nes.irq_reload, nes.irq_enabled = map(fields.number, ("IRQR", "IRQA"))
        return vram.VERTICAL + (fields.number("A000") & 1)
    if cart.mapper == cartridge.NAMCO_108:  # stable-retro's ROM of this board has MMC3 in its header.
        nes.bank_registers[:] = fields.array("REGS", 8)
        nes.bank_select = fields.number("CMD") & 7
    elif cart.mapper != cartridge.NROM:
        nes.bank_registers[0] = fields.number("DREG" if cart.mapper == cartridge.PROTECTED_CNROM else "LATC")
    return latch_mappers.mirroring(nes, cart)


def _load_asic(nes: Machine, cart: Cart, fields: Fields) -> int:
    """Load the registers of one of Konami's, Irem's or Taito's chips, and return the mirroring."""
    if cart.mapper == cartridge.TAITO_TC0190:
        nes.prg_registers[:2], nes.bank_registers[:6] = np.split(fields.array("PREG", 8), [2])
        return _mirroring(fields)
    if cart.mapper == cartridge.VRC1:
        nes.prg_registers[:] = fields.array("PREG", 3)
        nes.bank_registers[:2] = fields.array("CREG", 2)
        nes.bank_select = fields.number("MODE")
        return vram.VERTICAL + (nes.bank_select & 1)
    nes.bank_registers[:] = fields.array("CREG", 8)
    if cart.mapper == cartridge.IREM_G101:
        nes.prg_registers[:2] = fields.array("PREG", 4)[:2]
        nes.bank_select = fields.number("MIRR")
        return vram.VERTICAL + (nes.bank_select & 1)
    nes.timer_control = asic_mappers.ENABLED if fields.number("IRQA") else 0
    nes.timer_count = fields.number("IRQC", 2)
    nes.timer_at = nes.cycle
    if cart.mapper == cartridge.IREM_H3001:
        nes.prg_registers[:] = fields.array("PREG", 3)
        nes.timer_reload = fields.number("IRQL", 2)
        mirroring = _mirroring(fields)
    else:
        nes.prg_registers[:2] = fields.array("PREG", 2)
        nes.bank_select, nes.timer_reload = fields.number("CMDR"), fields.number("IRQL")
        nes.timer_count &= 0xFF
        nes.timer_control |= fields.number("CMDI") & asic_mappers.ENABLE_AFTER_ACKNOWLEDGE
        mirroring = int(asic_mappers.VRC_MIRRORINGS[fields.number("MIRR") & 3])
    if nes.mapper_irq_at > nes.cycle:
        asic_mappers.schedule_timer(nes, cart)
    return mirroring


def _mirroring(fields: Fields) -> int:
    return vram.VERTICAL if fields.number("MIRR") else vram.HORIZONTAL
