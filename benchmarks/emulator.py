"""Measure the NES core beside stable-retro's bare emulator, and print the tables in docs/nes.md.

Both sides start from one state, in play, and get the same inputs. They take turns, and each figure is the median over
the turns. The free games are measured too if RAMCADE_TEST_ROMS names their folder.
"""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import stable_retro

from benchmarks.play import FREE_GAMES, both_pads, games, inputs, surviving_buttons
from ramcade.consoles.nes.console import NES

PLAYS = 8
FRAMES = 864
REPEATS = 30  # of the plays on our side, so that both sides' turns take about as long
MACHINES = 64
FRAME_SKIP = 6
PAIRS = 5
WARM_UP_PASSES = 2
RETRO_BITS = [1, 8, 2, 3, 4, 5, 6, 7, 0]  # ours, in stable-retro's order; its second button is unused
NOTHING = np.zeros(0, np.int64)


def masks(buttons: np.ndarray) -> np.ndarray:
    return (buttons[..., None].astype(np.int64) >> RETRO_BITS & 1).astype(np.uint8)


def run_peer(emulator: stable_retro.RetroEmulator, held: np.ndarray) -> None:
    for mask in held:
        emulator.set_button_mask(mask, 0)
        emulator.step()


def peer_rate(emulator: stable_retro.RetroEmulator, start: bytes, plays: np.ndarray) -> float:
    held = masks(plays)
    began = time.process_time()
    for play in held:
        emulator.set_state(start)
        run_peer(emulator, play)
    return plays.size / (time.process_time() - began)


def our_rate(nes: NES, start: bytes, plays: np.ndarray, clock: Callable[[], float] = time.process_time) -> float:
    """Frames a second when the machines share out the plays, and come back to Python as often as in training.

    Each machine gets a piece of its own, since the host predicts branches better if all do the same thing.
    """
    pieces = both_pads(plays.reshape(MACHINES, -1))
    scout, starts = NES(nes.rom, timing=nes.timing), []
    for play in np.split(pieces, len(plays)):
        scout.load(start)
        for piece in play:
            starts.append(scout.snapshot([0])[0])
            scout.run(piece[None], NOTHING)
    seconds, order = 0.0, np.arange(REPEATS * MACHINES) % MACHINES
    for batch in order.reshape(-1, nes.count):
        nes.restore(np.array([starts[i] for i in batch]), np.arange(nes.count))
        pads = pieces[batch]
        began = clock()
        for frame in range(0, pads.shape[1], FRAME_SKIP):
            nes.run(pads[:, frame : frame + FRAME_SKIP], NOTHING)
        seconds += clock() - began
    return REPEATS * plays.size / seconds


def begin(name: str, rom: Path) -> tuple[stable_retro.RetroEmulator, bytes, np.ndarray]:
    """The peer, its state as play begins, and the buttons of each play from there."""
    emulator = stable_retro.RetroEmulator(str(rom))
    run_peer(emulator, masks(inputs(name, 0)[0]))
    start = emulator.get_state()
    nes = NES(rom, timing="ntsc")
    plays = []
    for seed in range(PLAYS):
        nes.load(start)
        plays.append(surviving_buttons(name, nes, FRAMES, seed))
    return emulator, start, np.array(plays)


def warm_up(nes: NES, start: bytes, plays: np.ndarray) -> None:
    """Play until the translator has caught up, as it does in the first seconds of a game's first run."""
    for _ in range(WARM_UP_PASSES):
        our_rate(nes, start, plays)
        nes.translator.translate()


def beside_peer(name: str, rom: Path) -> tuple[float, float, float]:
    """Our frames per CPU second, the peer's, and their ratio."""
    emulator, start, plays = begin(name, rom)
    nes = NES(rom, MACHINES, threads=1, timing="ntsc")
    warm_up(nes, start, plays)
    pairs = [(our_rate(nes, start, plays), peer_rate(emulator, start, plays)) for _ in range(PAIRS)]
    ours, theirs = np.median(pairs, axis=0)
    return ours, theirs, statistics.median(ours / theirs for ours, theirs in pairs)


def bare_rate() -> float:
    """Frames a second of Mario on stable-retro's bare emulator, which is the measure of this computer's speed."""
    emulator, start, plays = begin("mario", games()["mario"])
    return peer_rate(emulator, start, plays)


def print_machine_speed() -> None:
    print(f"\nBare stable-retro runs Mario at {bare_rate():,.0f} frames/s.\n", flush=True)


def memory(rom: Path, count: int) -> int:
    tracemalloc.start()
    nes = NES(rom, count, threads=1)
    nes.step(frames=FRAME_SKIP)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def scaling(name: str, rom: Path) -> dict[str, str]:
    emulator, start, plays = begin(name, rom)
    one, two, many = NES(rom, MACHINES, threads=1), NES(rom, MACHINES, threads=2), NES(rom, 10 * MACHINES, threads=1)
    threads, times, alone = [], [], []
    for _ in range(PAIRS):
        threads.append(our_rate(two, start, plays, time.perf_counter) / our_rate(one, start, plays, time.perf_counter))
        times.append(10 * our_rate(one, start, plays) / our_rate(many, start, plays))
        alone.append(our_rate(NES(rom), start, plays) / peer_rate(emulator, start, plays))
    few_bytes, many_bytes = memory(rom, MACHINES), memory(rom, 10 * MACHINES)
    return {
        "A single machine against stable-retro": f"{statistics.median(alone):.1f}x",
        "Two threads against one, by the wall clock": f"{statistics.median(threads):.2f}x",
        f"Time of {10 * MACHINES} machines against {MACHINES}": f"{statistics.median(times):.1f}x",
        f"Memory of {10 * MACHINES} machines against {MACHINES}": f"{many_bytes / few_bytes:.1f}x",
        "Memory of each further machine": f"{(many_bytes - few_bytes) / (9 * MACHINES) / 1024:.0f} KiB",
    }


def main() -> None:
    roms = games()
    if "mario" not in roms:
        raise SystemExit("The Mario ROM is missing. `make install` brings it.")
    print("| Game | ramcade, frames/s | stable-retro, frames/s | Ratio |\n|---|---|---|---|")
    ratios = {}
    for name, rom in roms.items():
        ours, theirs, ratios[name] = beside_peer(name, rom)
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ratios[name]:.1f} |", flush=True)
    if free := [ratio for name, ratio in ratios.items() if name in FREE_GAMES]:
        print(f"| Free games, geometric mean | | | {statistics.geometric_mean(free):.1f} |")
    print("\n| On Mario | Result |\n|---|---|")
    for measure, result in scaling("mario", roms["mario"]).items():
        print(f"| {measure} | {result} |")


if __name__ == "__main__":
    main()
