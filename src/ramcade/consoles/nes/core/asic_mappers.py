"""Konami's, Irem's and Taito's mapper chips. Each has a register for each bank, and two have a timer.

A timer is not run on each cycle. It catches up when it is written, and `mapper_irq_at` is set to when it will run out.
"""

import numpy as np

from ramcade.consoles.nes.core import vram
from ramcade.consoles.nes.core.banks import map_chr, map_prg, set_mirroring
from ramcade.consoles.nes.core.cartridge import (
    IREM_G101,
    IREM_H3001,
    TAITO_TC0190,
    VRC1,
    VRC2_A,
    VRC2_AND_VRC4,
    VRC2_SUBMAPPER,
    VRC4_AC,
    VRC4_EF,
)
from ramcade.consoles.nes.core.state import Cart, Machine
from ramcade.consoles.nes.core.timing import LINE
from ramcade.jit import NEVER, i64, inline
from ramcade.llvm import compile_once

ASICS = (*VRC2_AND_VRC4, VRC1, IREM_G101, IREM_H3001, TAITO_TC0190)
SECOND_LAST = 0xFE
"""The third PRG register's first value. On the chips that lack that register, it stays so."""
SWAP_PRG = 2
"""The bit of `bank_select` that exchanges the banks at $8000 and $C000, on VRC4 and the G-101."""
VRC_MIRRORINGS = np.array([vram.VERTICAL, vram.HORIZONTAL, vram.ONE_SCREEN_LOW, vram.ONE_SCREEN_HIGH])
ENABLE_AFTER_ACKNOWLEDGE, ENABLED, COUNTS_CYCLES = 1, 2, 4
"""The bits of `timer_control`, as VRC4 has them."""


@inline
def is_asic(cart: Cart) -> bool:
    return cart.mapper in ASICS


@compile_once
def map_banks(nes: Machine, cart: Cart) -> None:
    """Map the banks that `prg_registers` and `bank_registers` select."""
    swap = 0 if cart.mapper == VRC1 else nes.bank_select & SWAP_PRG
    for slot in range(3):
        bank = i64(nes.prg_registers[slot])
        map_prg(nes, cart, slot if slot == 1 else slot ^ swap, 1, -2 if bank == SECOND_LAST else bank)
    map_prg(nes, cart, 3, 1, -1)
    for slot in range(8):
        if cart.mapper == VRC1:  # Two banks of 4 KiB, whose fifth bits are in the control register.
            table = slot >> 2
            bank = (i64(nes.bank_registers[table]) & 15) | (((nes.bank_select >> (1 + table)) & 1) << 4)
            page = 4 * bank + (slot & 3)
        elif cart.mapper == TAITO_TC0190:  # Two banks of 2 KiB, and four of 1 KiB.
            page = (
                2 * i64(nes.bank_registers[slot >> 1]) + (slot & 1) if slot < 4 else i64(nes.bank_registers[slot - 2])
            )
        else:
            page = i64(nes.bank_registers[slot]) >> i64(cart.mapper == VRC2_A)
        map_chr(nes, cart, slot, 1, page)


# The timers


@inline
def catch_up_timer(nes: Machine, cart: Cart) -> None:
    """Count the cycles since the timer was last written. The H3001's counts down and stops, and VRC4's up and round."""
    clocks = nes.cycle - nes.timer_at if nes.timer_control & ENABLED else 0
    nes.timer_at = nes.cycle
    if cart.mapper == IREM_H3001:
        nes.timer_count = max(nes.timer_count - clocks, 0)
        return
    if not nes.timer_control & COUNTS_CYCLES:  # A prescaler makes scanlines of the cycles.
        dots = nes.timer_dots + 3 * clocks
        clocks, nes.timer_dots = dots // LINE, dots % LINE
    count, reload = (nes.timer_count & 0xFF) + clocks, nes.timer_reload & 0xFF
    nes.timer_count = count if count < 0x100 else reload + (count - 0x100) % (0x100 - reload)


@inline
def schedule_timer(nes: Machine, cart: Cart) -> None:
    """Acknowledge the IRQ, and set when the next will come. The timer must have caught up."""
    if cart.mapper == IREM_H3001:
        cycles = nes.timer_count
    elif nes.timer_control & COUNTS_CYCLES:
        cycles = 0x100 - nes.timer_count
    else:
        cycles = ((0x100 - nes.timer_count) * LINE - nes.timer_dots + 2) // 3
    nes.mapper_irq_at = nes.cycle + cycles if nes.timer_control & ENABLED and cycles else NEVER


# The chips' registers


@inline
def vrc_register(cart: Cart, address: int) -> int:
    """Return which of the four registers of its 4 KiB an address selects.

    Boards wire the chip's two select pins to different address lines. A mapper number covers two wirings, and
    answering to both suits either.
    """
    if cart.mapper == VRC4_AC:
        return ((address >> 1) | (address >> 6)) & 3
    lines = (address | (address >> 2)) & 3
    return lines if cart.mapper == VRC4_EF else ((lines & 1) << 1) | (lines >> 1)


@inline
def write_vrc4_timer(nes: Machine, cart: Cart, register: int, value: int) -> None:
    catch_up_timer(nes, cart)
    if register < 2:
        nes.timer_reload = with_nibble(nes.timer_reload, register, value)
        return
    if register == 2:
        nes.timer_control, nes.timer_dots = value & 7, 0
        if value & ENABLED:
            nes.timer_count = nes.timer_reload & 0xFF
    elif nes.timer_control & ENABLE_AFTER_ACKNOWLEDGE:
        nes.timer_control |= ENABLED
    else:
        nes.timer_control &= ~ENABLED
    schedule_timer(nes, cart)


@inline
def with_nibble(byte: int, half: int, value: int) -> int:
    """Return a byte with its low half, if `half` is 0, or its high half replaced."""
    return (byte & (0xF0 >> (4 * half))) | ((value & 15) << (4 * half))


@inline
def write_vrc2_or_vrc4(nes: Machine, cart: Cart, address: int, value: int) -> None:
    block, register = address >> 12, vrc_register(cart, address)
    is_vrc2 = cart.mapper == VRC2_A or cart.submapper == VRC2_SUBMAPPER
    if block in (0x8, 0xA):
        nes.prg_registers[(block >> 1) & 1] = value & 0x1F
    elif block == 0x9:
        if is_vrc2 or register < 2:
            set_mirroring(nes, cart, i64(VRC_MIRRORINGS[value & (1 if is_vrc2 else 3)]))
        elif register == 2:
            nes.bank_select = value
    elif block < 0xF:
        slot = (2 * (block - 0xB) + (register >> 1)) & 7
        nes.bank_registers[slot] = with_nibble(i64(nes.bank_registers[slot]), register & 1, value)
    elif not is_vrc2:
        write_vrc4_timer(nes, cart, register, value)


@inline
def write_vrc1(nes: Machine, cart: Cart, address: int, value: int) -> None:
    block = address >> 12
    if block >= 0xE:
        nes.bank_registers[block & 1] = value
    elif block == 0x9:
        nes.bank_select = value
        set_mirroring(nes, cart, vram.VERTICAL + (value & 1))
    elif not block & 1:
        nes.prg_registers[(block >> 1) & 3] = value & 15


@inline
def write_irem(nes: Machine, cart: Cart, address: int, value: int) -> None:
    block = address >> 12
    if block in (0x8, 0xA) or (block == 0xC and cart.mapper == IREM_H3001):
        nes.prg_registers[(block >> 1) & 3] = value
    elif block == 0xB:
        nes.bank_registers[address & 7] = value
    elif block == 0x9 and cart.mapper == IREM_G101:
        nes.bank_select = value
        set_mirroring(nes, cart, vram.VERTICAL + (value & 1))
    elif block == 0x9:
        write_h3001_control(nes, cart, address & 7, value)


@inline
def write_h3001_control(nes: Machine, cart: Cart, register: int, value: int) -> None:
    if register == 1:
        set_mirroring(nes, cart, vram.VERTICAL + (value >> 7))
    elif register in (3, 4):
        catch_up_timer(nes, cart)
        if register == 3:
            nes.timer_control = ENABLED if value & 0x80 else 0
        else:
            nes.timer_count = nes.timer_reload
        schedule_timer(nes, cart)
    elif register == 5:
        nes.timer_reload = (nes.timer_reload & 0xFF) | (value << 8)
    elif register == 6:
        nes.timer_reload = (nes.timer_reload & 0xFF00) | value


@inline
def write_tc0190(nes: Machine, cart: Cart, address: int, value: int) -> None:
    register = (((address >> 13) & 3) << 2) | (address & 3)
    if register == 0:
        set_mirroring(nes, cart, vram.VERTICAL + ((value >> 6) & 1))
    if register < 2:
        nes.prg_registers[register] = value & 0x3F
    elif register < 8:
        nes.bank_registers[register - 2] = value


@compile_once
def write(nes: Machine, cart: Cart, address: int, value: int) -> None:
    if cart.mapper == VRC1:
        write_vrc1(nes, cart, address, value)
    elif cart.mapper == TAITO_TC0190:
        write_tc0190(nes, cart, address, value)
    elif cart.mapper in (IREM_G101, IREM_H3001):
        write_irem(nes, cart, address, value)
    else:
        write_vrc2_or_vrc4(nes, cart, address, value)
    map_banks(nes, cart)
