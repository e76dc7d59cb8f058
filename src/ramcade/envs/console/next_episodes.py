"""Laying out the curriculum's choices for the rollout kernel, which restores saved states itself."""

from typing import TYPE_CHECKING

import numpy as np

from ramcade.envs.console.cells import CELL
from ramcade.envs.console.compiled.arrays import NextEpisodes
from ramcade.envs.console.compiled.scene import SCENE_MEMORY
from ramcade.envs.curriculum import Curriculum

if TYPE_CHECKING:
    from ramcade.envs.console.backend import ConsoleBackend


class NextEpisodeArrays:
    def __init__(self, backend: "ConsoleBackend", machine_size: int) -> None:
        self._backend = backend
        self._machine_size = machine_size
        self.none = self._arrays = self._empty(0)
        """What the kernel takes where there is no curriculum."""

    def of(self, curriculum: Curriculum) -> NextEpisodes:
        """Return a curriculum's present choices, with each field of their snapshots as an array."""
        backend = self._backend
        if self._arrays is self.none:
            self._arrays = self._empty(backend.num_envs)
        chosen = self._arrays
        chosen.has_state[:] = [state is not None for state in curriculum.next_states]
        states = {env_id: state for env_id, state in enumerate(curriculum.next_states) if state}
        for env_id, state in states.items():
            chosen.machines[env_id] = state.snapshot["machine"].view(np.uint8)
            chosen.rule_values[env_id] = state.snapshot["rules"]
            chosen.progress[env_id : env_id + 1] = state.snapshot["progress"]
            chosen.waypoints[env_id] = state.waypoint
            if backend.scene:
                chosen.scene_memories[env_id : env_id + 1] = state.snapshot["obs.scene"][0].view(SCENE_MEMORY)

        cell_entries = chosen.cell_entries
        for term in backend.novelty_terms:
            visits = {env_id: state.snapshot[f"term.{term.column}"][0] for env_id, state in states.items()}
            most = max(map(len, visits.values()), default=0)
            cell_entries = np.zeros((backend.num_envs, most, len(term.rows) - CELL + 1))
            for env_id, entries in visits.items():
                cell_entries[env_id, : len(entries)] = entries
                chosen.cell_counts[env_id] = len(entries)
        return chosen._replace(
            starts=curriculum.next_starts,
            cell_entries=cell_entries,
            practice_frames=curriculum.practice_frames,
            stop_frames=curriculum.stop_frames,
        )

    def _empty(self, count: int) -> NextEpisodes:
        return NextEpisodes(
            starts=np.zeros(count, np.int64),
            has_state=np.zeros(count, bool),
            machines=np.zeros((count, self._machine_size), np.uint8),
            rule_values=np.zeros((count, len(self._backend.rules.frame_program.code))),
            progress=np.zeros(count, self._backend.progress.dtype),
            scene_memories=np.zeros(count, SCENE_MEMORY),
            cell_entries=np.zeros((count, 0, 0)),
            cell_counts=np.zeros(count, np.int64),
            waypoints=np.zeros(count, np.int64),
            practice_frames=0,
            stop_frames=np.zeros(count, np.int64),
        )
