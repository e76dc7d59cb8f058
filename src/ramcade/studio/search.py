"""The studio's RAM search, for a number or for a flag, with undo."""

from copy import deepcopy
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ramcade.drafts.flag_search import FlagCandidates
from ramcade.drafts.ram_search import Candidates, Comparison
from ramcade.errors import RamcadeError
from ramcade.studio.adapters import Json
from ramcade.studio.session import Session
from ramcade.types import Bytes

MAX_STEPS = 100
SearchNumber = Annotated[int, Field(ge=0, lt=2**62)]


class _Step(NamedTuple):
    """The search after one step."""

    candidates: Candidates | FlagCandidates
    label: str


class Search:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._rom = ""
        self._steps: list[_Step] = []
        self._pauses: list[Bytes] = []
        """RAM at the last two moments at which the page asked for the results, the current one last."""
        self._first_memory = np.zeros(0, np.uint8)

    def search_results(self) -> Json:
        """Return the steps so far, how many candidates remain, the simplest few, and the addresses of all."""
        memory = self._look()
        if not self._steps:
            return {"history": [], "count": 0, "rows": [], "addresses": []}
        candidates = self._steps[-1].candidates
        count, rows = candidates.results(memory)
        history = [step.label for step in self._steps if type(step.candidates) is type(candidates)]
        return {"history": history, "count": count, "rows": rows, "addresses": candidates.addresses}

    def search_number(self, comparison: Comparison, number: SearchNumber = 0) -> Json:
        """Keep the numbers that compare so with their values at the last step, or at the last pause."""
        memory = self._look()
        earlier = [step.candidates for step in self._steps if isinstance(step.candidates, Candidates)]
        addresses, _ = self._session.timeline.adapter.memory()
        candidates = deepcopy(earlier[-1]) if earlier else Candidates(addresses, self._first_memory)
        candidates.narrow(comparison, memory, number, or_since=self._pauses[0])
        return self._add(_Step(candidates, f"= {number}" if comparison == "equals" else comparison))

    def search_flag(self, state: Literal["off", "on"]) -> Json:
        """Keep the flags that have been off on every frame so far, or that are on at this one."""
        memory, timeline = self._look(), self._session.timeline
        earlier = [step.candidates for step in self._steps if isinstance(step.candidates, FlagCandidates)]
        candidates = deepcopy(earlier[-1]) if earlier else FlagCandidates(timeline.adapter.memory()[0])
        if state == "on":
            candidates.add_on(memory)
        else:
            candidates.add_off(timeline.memories())
        return self._add(_Step(candidates, f"{'on at' if state == 'on' else 'off until'} {timeline.frame:,}"))

    def undo_search(self) -> Json:
        del self._steps[-1:]
        return self.search_results()

    def new_search(self) -> Json:
        self._rom = ""
        return self.search_results()

    def _add(self, step: _Step) -> Json:
        if len(self._steps) == MAX_STEPS:
            raise RamcadeError(f"A search may have {MAX_STEPS} steps. Undo some, or begin a new search.")
        self._steps.append(step)
        return self.search_results()

    def _look(self) -> Bytes:
        """Return RAM as it is now, and note it as a pause. With another ROM, the search begins again."""
        timeline = self._session.timeline
        _, memory = timeline.adapter.memory()
        identity = timeline.task.config.rom_identity
        rom = f"{identity and identity.sha1}"
        if rom != self._rom:
            self._rom, self._steps, self._pauses, self._first_memory = rom, [], [memory], memory
        if not np.array_equal(memory, self._pauses[-1]):
            self._pauses = [self._pauses[-1], memory]
        return memory
