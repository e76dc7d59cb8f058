"""Random play that is probed for control as it goes, and the stretches in which the player had none."""

from dataclasses import dataclass

import numpy as np

from ramcade.drafts.branch_runner import A, BranchRunner, MachineView, count_differing_tiles
from ramcade.drafts.control import TAP_FRAMES, Control
from ramcade.drafts.random_play import STEP_FRAMES, PlayLog, RamTrace
from ramcade.types import Bytes, Mask, Snapshots

PROBE_STEPS = 4
PROBE_FRAMES = PROBE_STEPS * STEP_FRAMES
PERMANENT_PROBES = 30
"""Control that is gone for so many probes, 16 seconds, is taken not to come back."""
SCROLLED_TILES = 320
"""Scrolling redraws fewer tiles than this from one probe to the next."""
GRACE_PROBES = 4
"""A game may take so many probes to react to a counter that has run out."""

_TAP_OF_A = np.where(np.arange(PROBE_FRAMES) // TAP_FRAMES == 1, A, 0)
"""It leads on from a message, and so tells one from the end of the game."""


@dataclass
class Interruption:
    """A stretch without control."""

    machine: int
    first: int
    """The last step with control."""
    last: int
    """The step at which control was back, or else the end of the trace."""
    before: Snapshots | None
    """The state at `first`, or None if the trace began without control."""
    after: Snapshots | None = None
    """The state at `last`, or None if control did not come back."""

    @property
    def probes(self) -> int:
        """How many probes found no control."""
        return (self.last - self.first) // PROBE_STEPS - 1

    @property
    def is_permanent(self) -> bool:
        return self.after is None and self.probes >= PERMANENT_PROBES


@dataclass(frozen=True)
class ProbedPlay:
    states: Snapshots
    pads: Bytes
    trace: RamTrace
    interruptions: list[Interruption]


def play_with_probes(log: PlayLog, control: Control, states: Snapshots, pads: Bytes) -> ProbedPlay:
    """Log the play of `pads`, shape (machines, frames), but tap A and nothing else while there is no control."""
    pads = pads[:, : pads.shape[1] // PROBE_FRAMES * PROBE_FRAMES].copy()
    num_steps = pads.shape[1] // STEP_FRAMES
    probes_without = np.zeros(len(pads), np.int64)
    interruptions: list[Interruption] = []
    latest: dict[int, Interruption] = {}
    previous: MachineView | None = None

    def probe(step: int, view: MachineView) -> None:
        nonlocal previous
        active = np.flatnonzero(probes_without <= PERMANENT_PROBES)
        if step % PROBE_STEPS or not len(active):
            return
        # A new screen may be a menu, which responds as play does.
        is_trusted = (probes_without == 0) & _same_background(previous or view, view)
        in_control = control.probe(view.states[active], is_trusted[active])
        for machine, has_control in zip(active.tolist(), in_control, strict=True):
            if has_control and probes_without[machine]:
                latest[machine].last = step
                latest[machine].after = view.states[machine : machine + 1].copy()
            elif not has_control and not probes_without[machine]:
                before = previous.states[machine : machine + 1].copy() if previous else None
                latest[machine] = Interruption(machine, max(step - PROBE_STEPS, 0), num_steps, before)
                interruptions.append(latest[machine])
            probes_without[machine] = 0 if has_control else probes_without[machine] + 1
        pads[probes_without > 1, step * STEP_FRAMES : step * STEP_FRAMES + PROBE_FRAMES] = _TAP_OF_A
        previous = view

    trace = log.play(states, pads, probe)
    return ProbedPlay(np.broadcast_to(states, len(pads)), pads, trace, interruptions)


def wait_for_control(runner: BranchRunner, control: Control, state: Snapshots) -> tuple[int, MachineView]:
    """Return for how many probes a state has no control, up to PERMANENT_PROBES, and the machine after that."""
    view = runner.view(state)
    probes_without = 0
    has_control = False
    for probe in range(GRACE_PROBES + PERMANENT_PROBES):
        previous = view
        view = runner.run(view.states, _TAP_OF_A * (probes_without > 1 and not has_control))
        (has_control,) = control.probe(view.states, has_control & _same_background(previous, view))
        probes_without += not has_control
        if has_control and probe >= GRACE_PROBES:
            break
    return min(probes_without, PERMANENT_PROBES), view


def _same_background(earlier: MachineView, later: MachineView) -> Mask:
    return count_differing_tiles(earlier.nametables, later.nametables) < SCROLLED_TILES
