"""The NES's sound beside Nestopia's and FCEUmm's, in random play: python -m benchmarks.sound [OTHER.nes ...]"""

import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.agreement import HEAD_START
from benchmarks.libretro import Libretro, find_core
from benchmarks.play import both_pads, games, inputs
from ramcade.consoles.base import SAMPLE_RATE
from ramcade.consoles.nes.console import NES

FRAMES = 1200
WINDOW_SECONDS = 0.2
LOWEST, HIGHEST = 100, 6000
"""The band that is compared, in Hz. Outside it, emulators' filters differ."""
SEMITONE = 2 ** (1 / 12)


class Sound(NamedTuple):
    samples: np.ndarray
    rate: float

    def windows(self, count: int) -> list["Sound"]:
        return [Sound(part, self.rate) for part in np.array_split(self.samples, count)]

    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the frequencies in the band, and the power at each."""
        taper = np.hanning(len(self.samples))
        power = np.abs(np.fft.rfft((self.samples - self.samples.mean()) * taper) / taper.sum()) ** 2
        frequencies = np.fft.rfftfreq(len(self.samples), 1 / self.rate)
        in_band = (frequencies >= LOWEST) & (frequencies <= HIGHEST)
        return frequencies[in_band], power[in_band]

    @property
    def pitch(self) -> float:
        """The strongest frequency."""
        frequencies, power = self.spectrum()
        return float(frequencies[power.argmax()])

    @property
    def loudness(self) -> float:
        """The amplitude in the band."""
        return float(np.sqrt(self.spectrum()[1].sum()))


def ours(rom: Path, buttons: np.ndarray) -> Sound:
    return Sound(NES(rom, timing="ntsc").sound(both_pads(buttons)[0]), SAMPLE_RATE)


def theirs(rom: Path, core: str, buttons: np.ndarray) -> Sound:
    with closing(Libretro(find_core(core), rom)) as peer:
        peer.play([0] * HEAD_START[core])
        return Sound(*peer.listen(buttons))


def compare(first: Sound, second: Sound) -> tuple[float, float]:
    """Return the share of audible windows whose pitch agrees within half a semitone, and how loudness correlates."""
    count = round(len(first.samples) / first.rate / WINDOW_SECONDS)
    sides = first.windows(count), second.windows(count)
    pitches = np.array([[window.pitch for window in side] for side in sides])
    loudness = np.array([[window.loudness for window in side] for side in sides])
    is_audible = loudness[1] > 0.1 * loudness[1].max()
    agrees = np.abs(np.log(pitches[0] / pitches[1])) < np.log(SEMITONE) / 2
    return float(agrees[is_audible].mean()), float(np.corrcoef(loudness)[0, 1])


if __name__ == "__main__":
    print("| Game | ramcade and Nestopia | ramcade and FCEUmm | FCEUmm and Nestopia |\n|---|---|---|---|")
    for name, path in (games() | {Path(each).stem: Path(each) for each in sys.argv[1:]}).items():
        played = np.concatenate(inputs(name, FRAMES))
        own, nestopia, fceumm = ours(path, played), theirs(path, "nestopia", played), theirs(path, "fceumm", played)
        pairs = compare(own, nestopia), compare(own, fceumm), compare(fceumm, nestopia)
        print(f"| {name} | {' | '.join(f'{pitch:.0%}, {loudness:.3f}' for pitch, loudness in pairs)} |", flush=True)
