"""A machine as another emulator's save state describes it, and its conversion to one of ours."""

from dataclasses import dataclass

import numpy as np

from ramcade.consoles.gameboy import power
from ramcade.consoles.gameboy.core import apu, bus, dma, interrupts, joypad, lcd, ppu, serial, state, timer
from ramcade.consoles.gameboy.core.cartridge import MBC1, NO_MBC, RAM_BANK
from ramcade.consoles.gameboy.core.operands import set_af
from ramcade.consoles.gameboy.core.scheduler import schedule_frame
from ramcade.consoles.gameboy.core.state import Array, Cart, Machine
from ramcade.consoles.gameboy.savestate import validate_and_complete


@dataclass(frozen=True)
class ForeignState:
    """What a game can tell of a machine. A transfer that is under way, by DMA or on the link port, is left out."""

    af: int
    bc: int
    de: int
    hl: int
    sp: int
    pc: int
    ime: bool
    halted: bool
    high_page: bytes
    """FF00-FFFF, as they read."""
    divider: int
    """In cycles."""
    dot: int
    """As `core.lcd` counts them."""
    work_ram: bytes
    vram: bytes
    oam: bytes
    palettes: bytes
    cartridge_ram: bytes
    rom_bank: int
    """The one at 4000."""
    ram_bank: int
    ram_enabled: bool
    banking_mode: bool

    def register(self, address: int) -> int:
        return self.high_page[address - bus.IO_START]

    def to_machine(self, cart: Cart) -> Array:
        """Return the machine, as an array of one. Raise ValueError if it does not fit the cartridge."""
        if (len(self.work_ram) > 2 * state.WORK_RAM_BANK) != cart.colour:
            raise ValueError("it is of another model of Game Boy than this ROM runs on")
        machines = power.power_on(cart)
        gb: Machine = machines[0]
        gb.boot_frames = gb.first_frame = 0
        set_af(gb, self.af)
        gb.bc, gb.de, gb.hl, gb.sp, gb.pc = self.bc, self.de, self.hl, self.sp, self.pc
        gb.ime = self.ime
        gb.halted = self.halted
        if cart.mbc != NO_MBC:  # Without one, Gambatte stores whatever was in its memory for these.
            gb.rom_bank = self.rom_bank & (0x1F if cart.mbc == MBC1 else 0x1FF)
            gb.ram_bank = (self.ram_bank | (self.rom_bank >> 5)) & 3 if cart.mbc == MBC1 else self.ram_bank & 0x0F
            gb.ram_enabled = self.ram_enabled
            gb.banking_mode = self.banking_mode and cart.mbc == MBC1
        self._copy_memories(gb, cart)
        self._copy_registers(gb, cart)
        validate_and_complete(gb, cart)
        schedule_frame(gb)
        return machines

    def _copy_memories(self, gb: Machine, cart: Cart) -> None:
        memories = (
            (state.WORK_RAM, 2 * state.WORK_RAM_BANK, self.work_ram),
            (int(cart.colour_banks), state.COLOUR_BANKS_SIZE, self.work_ram[2 * state.WORK_RAM_BANK :]),
            (state.HIGH_RAM, bus.HIGH_RAM_SIZE, self.high_page[bus.HIGH_RAM_START - bus.IO_START :]),
            (state.VRAM, 2 * state.VRAM_BANK, self.vram),
            (state.OAM, state.OAM_SIZE, self.oam),
            (state.BACKGROUND_PALETTES, state.LCD_REGISTERS - state.BACKGROUND_PALETTES, self.palettes),
            (state.LCD_REGISTERS, lcd.WX + 1 - lcd.LCDC, self.high_page[ppu.FIRST_REGISTER - bus.IO_START :]),
            (state.CARTRIDGE_RAM, max(int(cart.ram_banks), 1) * RAM_BANK, self.cartridge_ram),
        )
        for first, size, data in memories:
            gb.memory[first : first + min(size, len(data))] = np.frombuffer(data[:size], np.uint8)

    def _copy_registers(self, gb: Machine, cart: Cart) -> None:
        gb.memory[lcd.STAT] &= lcd.SOURCES
        gb.first_frame = not lcd.is_on(gb)
        gb.frame_origin = -(self.dot % lcd.FRAME)
        gb.divider_origin = -self.divider
        gb.interrupt_enable = self.register(interrupts.IE)
        gb.interrupt_flags = self.register(interrupts.IF) & 0x1F
        gb.joypad_select = self.register(joypad.P1) & (joypad.DIRECTIONS_OFF | joypad.BUTTONS_OFF)
        gb.tima, gb.tma, gb.tac = self.register(timer.TIMA), self.register(timer.TMA), self.register(timer.TAC) & 7
        serial.write(gb, cart, serial.SB, self.register(serial.SB))
        serial.write(gb, cart, serial.SC, self.register(serial.SC))
        gb.sound_registers[:] = [self.register(address) for address in range(apu.FIRST, apu.END)]
        gb.sound_registers[apu.NR52] &= apu.POWER
        gb.channels_on = 0
        if cart.colour:
            gb.double_speed = self.register(bus.KEY1) >> 7
            for address in (bus.KEY1, bus.VBK, bus.SVBK, ppu.BCPS, ppu.OCPS, *range(dma.HDMA1, dma.HDMA5)):
                bus.write_colour_register(gb, cart, address, self.register(address))
