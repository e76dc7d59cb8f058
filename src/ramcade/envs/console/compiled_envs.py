"""The Python side of a console's compiled rollout: it lays out the kernel's arguments, and runs it on threads."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import NativeMachines
from ramcade.envs.console.cells import FIRST_VISIT, CellTable
from ramcade.envs.console.compiled import arrays
from ramcade.envs.console.compiled.actor import Activations
from ramcade.envs.console.compiled.kernel import Mode, play
from ramcade.envs.console.novelty import CellMemory
from ramcade.envs.console.observations import Features, RamBytes
from ramcade.envs.rollout import CompiledEnvs, DenseActor, EpisodeState, FinishedEpisode, Rollout
from ramcade.games.rules.runtime import Program
from ramcade.games.rules.simd import LANES
from ramcade.jit import prepare, unchecked
from ramcade.types import Arrays, Floats, Indices, Mask

if TYPE_CHECKING:
    from ramcade.envs.console.backend import ConsoleBackend

_NO_INDICES = np.zeros(0, np.int64)
_NO_FLOATS = np.zeros(0, np.float32)
_NO_ACTOR = DenseActor(_NO_FLOATS, _NO_FLOATS, 0.0, np.zeros(2, np.int64), _NO_FLOATS, False, False)


def can_compile(backend: "ConsoleBackend") -> bool:
    """Return whether the kernel can do all that this backend's task asks for."""
    observers = list(backend.observers.values())
    features = sum(isinstance(observer, Features) for observer in observers)
    byte_parts = sum(isinstance(observer, RamBytes) for observer in observers)
    memories = [term.memory for term in backend.novelty_terms]
    observes = byte_parts <= 1 and features + byte_parts == len(observers)
    return observes and len(memories) <= 1 and all(isinstance(memory, CellMemory) for memory in memories)


class CompiledConsoleEnvs(CompiledEnvs):
    def __init__(
        self, backend: "ConsoleBackend", machines: NativeMachines, buffers: Arrays, episodes: EpisodeState
    ) -> None:
        self._backend = backend
        self._machines = machines
        self._episodes = episodes
        self._shapes = {name: buffer.shape[1:] for name, buffer in buffers.items()}
        task, rules, num_envs = backend.task, backend.rules, backend.num_envs
        self._threads = min(machines.pool.threads, math.ceil(num_envs / LANES))
        self._scratch = np.zeros((self._threads, 3, 2 * LANES), np.int64)  # Each has cache lines of its own.

        floats, bytes_ = np.zeros((num_envs, 0), np.float32), np.zeros((num_envs, 0), np.uint8)
        byte_offsets = _NO_INDICES
        for name, observer in backend.observers.items():
            if isinstance(observer, RamBytes):
                bytes_ = buffers[name].reshape(num_envs, -1)
                byte_offsets = machines.offsets(observer.addresses)
            else:
                floats = buffers[name].reshape(num_envs, -1)
        self._observations = arrays.Observations(floats, rules.feature_rows, bytes_, byte_offsets)

        start_states = backend.start_states.view(np.uint8).reshape(*backend.start_states.shape, -1)
        assert backend.previous_ram is not None
        consoles = arrays.Consoles(
            machines.memory,
            machines.run_frame,
            machines.cartridge,
            start_states,
            backend.progress,
            backend.previous_ram,
        )
        controls = arrays.Controls(
            backend.buttons, backend.press_frames, float(task.sticky), task.max_frames, backend.frozen_frames
        )
        self._memory: CellMemory | None = None
        novelty_rows, novelty_term = _NO_INDICES, 0
        for term in backend.novelty_terms:
            assert isinstance(term.memory, CellMemory)
            self._memory = term.memory
            novelty_rows, novelty_term = term.rows, term.column
        self._no_table = CellTable.empty(0, 0, 0, FIRST_VISIT)
        self._has_score = "score" in rules.variable_rows
        rows = arrays.RuleRows(
            rules.table,
            rules.term_rows,
            rules.ending_row,
            rules.first_frame_row,
            rules.variable_rows.get("score", 0),
            novelty_rows,
            novelty_term,
        )
        programs = self._program(rules.frame_program, task.frame_skip), self._program(rules.feature_program, 1)
        self._constants = (consoles, controls, rows, *programs)
        self._no_activations = self._activations(_NO_ACTOR)
        self._last_steps = self._one_step = self._steps(1, observed=False)

    def step(self, actions: Indices, active: Mask) -> tuple[Indices, Floats, Indices]:
        steps = self._one_step
        steps.actions[0] = actions
        steps.reward_terms[0] = steps.end_reasons[0] = steps.inputs[0] = 0
        with self._running(Mode.ONE_STEP, _NO_ACTOR, self._no_activations, steps, active):
            pass
        return steps.inputs[0].copy(), steps.reward_terms[0].copy(), steps.end_reasons[0].copy()

    @contextmanager
    def start_rollout(self, actor: DenseActor, steps: int, active: Mask, autoreset: bool) -> Iterator[Rollout]:
        self._last_steps = out = self._steps(steps, observed=True)
        with self._running(
            Mode.AUTORESET if autoreset else Mode.UNTIL_DONE, actor, self._activations(actor), out, active
        ):
            yield Rollout(
                observations=self._parts(out.floats, out.bytes),
                scores=out.scores,
                actions=out.actions,
                inputs=out.inputs,
                rewards=out.rewards,
                end_reasons=out.end_reasons,
                final_observations=self._parts(out.final_floats, out.final_bytes),
                lengths=out.lengths,
            )

    def finished_episodes(self) -> Iterator[FinishedEpisode]:
        steps = self._last_steps
        ended = steps.end_reasons.nonzero()
        rows = zip(steps.episodes[ended].tolist(), steps.end_reasons[ended], steps.episode_terms[ended], strict=True)
        for (seed, start, frames, score), reason, terms in rows:
            start_name = self._backend.task.starts[start]
            yield FinishedEpisode(seed, start_name, reason, frames, score if self._has_score else None, terms)

    @contextmanager
    def _running(
        self, mode: Mode, actor: DenseActor, activations: Activations, steps: arrays.Steps, active: Mask
    ) -> Iterator[None]:
        table = self._memory.reserve(len(steps.actions)) if self._memory else self._no_table
        next_group = np.zeros(1, np.int64)
        shared = (mode.value, *self._constants, table, self._observations, self._episodes, actor, activations, steps)
        activities = self._activities()
        calls = [
            (*shared, active, next_group, activity, scratch)
            for activity, scratch in zip(activities, self._scratch, strict=True)
        ]
        prepare(play, calls[0], "the rollout (about 10 seconds)")
        # Checking the types of so many arguments takes as long as a step, and those of one step are all made here.
        with self._machines.pool.running(unchecked(play) if mode is Mode.ONE_STEP else play, calls):
            yield
        if self._backend.activity:
            for activity in activities:
                self._backend.activity.counts += activity.counts
        self._machines.after_running()

    def _activities(self) -> list[arrays.Activity]:
        """Return for each thread the arrays in which it counts changes of RAM."""
        tracked = self._backend.activity
        ram, wram = tracked.previous if tracked else [np.zeros((0, 0), np.uint8)] * 2
        counts = np.zeros((self._threads, len(tracked.counts) if tracked else 0), np.int32)
        return [arrays.Activity(ram, wram, self._machines.wram_offset, row) for row in counts]

    def _program(self, program: Program, frames: int) -> arrays.Program:
        trace = np.zeros((self._backend.num_envs, frames, len(program.addresses)), np.uint8)
        return arrays.Program(program.code, program.columns, self._machines.offsets(program.addresses), trace)

    def _activations(self, actor: DenseActor) -> Activations:
        shape = (self._backend.num_envs, int(actor.widths.max()))
        inputs, first_layer, changes, outputs = np.empty((4, *shape), np.float32)
        return Activations(inputs, first_layer, changes, np.empty(shape, np.int64), outputs)

    def _steps(self, count: int, observed: bool) -> arrays.Steps:
        backend = self._backend
        shape = (count, backend.num_envs)
        floats, final_floats = np.empty((2, *shape, self._observations.floats.shape[1] if observed else 0), np.float32)
        bytes_, final_bytes = np.empty((2, *shape, self._observations.bytes.shape[1] if observed else 0), np.uint8)
        return arrays.Steps(
            floats=floats,
            bytes=bytes_,
            final_floats=final_floats,
            final_bytes=final_bytes,
            scores=np.zeros((*shape, len(backend.action_names) if observed else 0), np.float32),
            actions=np.zeros(shape, np.int64),
            inputs=np.zeros((*shape, backend.task.frame_skip), np.int64),
            reward_terms=np.zeros((*shape, len(backend.reward_terms))),
            rewards=np.zeros(shape),
            end_reasons=np.zeros(shape, np.int64),
            episodes=np.zeros(shape, arrays.EPISODE),
            episode_terms=np.zeros((*shape, len(backend.reward_terms))),
            lengths=np.zeros(backend.num_envs, np.int64),
        )

    def _parts(self, floats: NDArray[Any], bytes_: NDArray[Any]) -> Arrays:
        """Return the kernel's two flat arrays as the observation's parts, with their names and shapes."""
        parts = {}
        for name, observer in self._backend.observers.items():
            flat = bytes_ if isinstance(observer, RamBytes) else floats
            parts[name] = flat.reshape(*flat.shape[:2], *self._shapes[name])
        return parts
