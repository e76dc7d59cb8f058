"""The Synthesizer, which plays frames on a copy of a machine and returns their sound."""

import numpy as np

from ramcade.consoles.nes import power
from ramcade.consoles.nes.core.apu import TRIANGLE
from ramcade.consoles.nes.core.scheduler import run_frames
from ramcade.consoles.nes.core.state import BANK, MACHINE, PRG, Array, Machine
from ramcade.consoles.nes.ines import Rom
from ramcade.consoles.nes.sound import channels
from ramcade.consoles.nes.sound.channels import CHANNELS, CONTROL, PERIOD_HIGH, PERIOD_LOW, Channels
from ramcade.consoles.nes.sound.mixer import MIXER, Mixer, synthesize
from ramcade.jit import prepare
from ramcade.types import Bytes, Samples

MAX_FRAME_SAMPLES = 2048
_NOTHING_WATCHED = np.zeros(0, np.int64), np.zeros((1, 1, 0), np.uint8)


class Synthesizer:
    """It has a cartridge of its own, which logs the writes to the APU. Translated code would not, so it has none."""

    def __init__(self, rom: Rom, pal: bool) -> None:
        self._carts = power.load_cartridge(rom, pal, skip_idle=True)
        self._carts["logs_sound"] = True
        self._mixers = np.zeros(1, MIXER)
        self._apus = np.zeros(1, CHANNELS)

    def play(self, machines: Array, pads: Bytes) -> Samples:
        """Run `machines`, an array of one, for each row of `pads`, shape (frames, 2), and return the sound."""
        nes, cart = machines[0], self._carts[0]
        if nes.cycle != self._mixers[0].cycle:
            self._resume_notes(nes)
        chunks = [np.zeros(0, np.int16)]
        for frame_pads in pads:
            cart.sound_log_length = 0
            addresses = (machines.ctypes.data, MACHINE.itemsize, self._carts.ctypes.data)
            arguments = (*addresses, np.array([[frame_pads]]), *_NOTHING_WATCHED, np.zeros(1, np.int64))
            power.prepare_core(arguments)
            run_frames(*arguments)
            chunks.append(self._synthesize_frame(nes))
        return np.concatenate(chunks)

    def _synthesize_frame(self, nes: Machine) -> Samples:
        cart = self._carts[0]
        # A game must keep a sample's bank in place while it plays, so the banks at the frame's end will do.
        firsts = [nes.prg_offsets[address // BANK] + address for address in range(PRG, 2 * PRG, BANK)]
        prg = np.concatenate([cart.prg[first : first + BANK] for first in firsts])
        writes = cart.sound_log[: cart.sound_log_length]
        samples = np.empty(MAX_FRAME_SAMPLES, np.int16)
        arguments = (self._mixers, self._apus, writes, int(nes.cycle), prg, samples)
        prepare(synthesize, arguments, "the NES's sound (a few seconds)")
        return samples[: synthesize(*arguments)]

    def _resume_notes(self, nes: Machine) -> None:
        """Take up a machine that does not follow on from the last call, as after a rewind.

        Its notes go on as its registers have them. Those that an envelope or the linear counter ends are over.
        """
        self._mixers, self._apus = np.zeros(1, MIXER), np.zeros(1, CHANNELS)
        mixer: Mixer = self._mixers[0]
        mixer.cycle = nes.cycle
        mixer.sequence_at = nes.sequence_at
        mixer.five_step = nes.five_step
        mixer.constant_level = -1

        apu: Channels = self._apus[0]
        apu.pal = self._carts[0].pal
        apu.registers[:] = nes.sound_registers
        apu.registers[channels.STATUS] = nes.channels_enabled
        apu.lengths[:4] = nes.lengths
        by_channel = apu.registers[:16].reshape(4, 4)
        apu.periods[:4] = by_channel[:, PERIOD_LOW] + 256 * (by_channel[:, PERIOD_HIGH] & 7)
        apu.restarting[TRIANGLE] = bool(by_channel[TRIANGLE, CONTROL] & channels.TRIANGLE_HALT)
        apu.steps[TRIANGLE] = 16  # Its level there is 0. At any other, it would make the noise and the DMC quieter.
        apu.noise_bits = 1
        apu.dmc_level = apu.registers[channels.DMC_LEVEL] & 0x7F
        channels.restart_sample(apu)
        apu.dmc_address += apu.dmc_bytes_left - nes.dmc_remaining
        apu.dmc_bytes_left = nes.dmc_remaining
