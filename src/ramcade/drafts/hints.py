"""Hints, by which a user gives a draft its start, numbers seen on the screen, or frames where the game is lost."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ramcade.config import Model
from ramcade.demos.recordings import read_recording
from ramcade.drafts.branch_runner import ADDRESSES
from ramcade.drafts.demonstrations import Demo, open_demo
from ramcade.drafts.failure import LOSS_STEPS, Failure
from ramcade.drafts.loss_flags import LabelledPlay, find_flags
from ramcade.drafts.ram_search import Candidates, DisplayTransform, Encoding
from ramcade.drafts.random_play import STEP_FRAMES, PlayLog
from ramcade.drafts.variables import BASES, Part, Variable, offsets_of
from ramcade.drafts.variables import Encoding as PartEncoding
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, read_text
from ramcade.games.rules.compiler import RESERVED
from ramcade.games.schema import Name, Start
from ramcade.types import Bytes

MAX_MOMENTS = 64
LOSS_FRAMES = LOSS_STEPS * STEP_FRAMES
"""A hinted loss may have begun so long before its frame."""


class _Moment(Model):
    recording: str
    frame: int = Field(ge=0)
    values: dict[Name, Annotated[int, Field(ge=0, lt=2**53)]] = Field({})
    lost: bool = False

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if not self.values and not self.lost:
            raise ValueError("Say what this frame shows, such as `values = { score = 24 }` or `lost = true`.")
        if taken := [name for name in self.values if name in RESERVED]:
            raise ValueError(f"The name {taken[0]!r} is taken. Choose another.")
        return self


class _HintsFile(Model):
    start: Start | None = None
    moments: list[_Moment] = Field([], max_length=MAX_MOMENTS)


class Moment(NamedTuple):
    demo: Demo
    frame: int
    values: dict[str, int]
    lost: bool


@dataclass(frozen=True)
class Hints:
    start: Start | None = None
    """Its paths are absolute."""
    moments: list[Moment] = field(default_factory=list)

    @property
    def demos(self) -> list[Demo]:
        return list({id(moment.demo): moment.demo for moment in self.moments}.values())


def read_hints(given: PathLike | Mapping[str, Any] | None, rom: Path, timing: str) -> Hints:
    """Return the hints in a TOML file, or in a dictionary like one, with their recordings opened."""
    data: Mapping[str, Any]
    if isinstance(given, str | os.PathLike):
        where, folder = os.fspath(given), Path(given).expanduser().parent
        try:
            data = tomllib.loads(read_text(given, "hints file"))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise RamcadeError(f"{where} is not valid TOML: {error}. Correct that line.") from None
    else:
        where, folder, data = "hints", Path(), given or {}
    parsed = _HintsFile.parse(data, where)

    def located(path: str) -> str:
        return str((folder / Path(path).expanduser()).resolve())

    start = parsed.start
    if start:
        paths = {key: located(path) for key in ("state", "recording") if (path := getattr(start, key))}
        start = start.model_copy(update=paths)
    demos: dict[str, Demo] = {}
    moments = []
    for moment in parsed.moments:
        if moment.recording not in demos:
            recording = read_recording(located(moment.recording), rom=rom, timing=timing)
            demos[moment.recording] = open_demo(recording, rom, timing)
        demo = demos[moment.recording]
        if moment.frame > len(demo.pads):
            raise RamcadeError(f"{where}: frame {moment.frame:,} is past the {len(demo.pads):,} of {moment.recording}.")
        moments.append(Moment(demo, moment.frame, moment.values, moment.lost))
    return Hints(start, moments)


def find_hinted_variables(log: PlayLog, hints: Hints, on_screen: list[Variable]) -> dict[str, Variable]:
    """Return a variable for each name that the hints give values of."""
    seen: dict[str, list[tuple[Bytes, int]]] = {}
    for demo, frame, values, _ in hints.moments:
        memory = log.runner.run(demo.start, demo.pads[:frame]).memory[0]
        for name, value in values.items():
            seen.setdefault(name, []).append((memory, value))
    return {name: _find_variable(log, name, each, on_screen) for name, each in seen.items()}


def with_hinted_losses(log: PlayLog, hints: Hints, failure: Failure) -> Failure:
    """Return a failure condition that holds shortly before each hinted loss, and no earlier in its recording."""
    plays = []
    agrees = True
    for demo, frame, _, lost in hints.moments:
        if lost:
            pads = np.zeros((1, frame + 2 * STEP_FRAMES - frame % STEP_FRAMES), np.uint8)
            pads[0, :frame] = demo.pads[:frame]
            earliest = max(frame - LOSS_FRAMES, frame // 2)
            earlier_losses = [
                each.frame for each in hints.moments if each.lost and each.demo is demo and each.frame < frame
            ]
            is_safe = np.arange(pads.shape[1])[None] < min([earliest, *(each - LOSS_FRAMES for each in earlier_losses)])
            plays.append(LabelledPlay(demo.start, pads, is_safe, [(0, slice(frame, None))]))
            holds = np.repeat(failure.holds(log.play(demo.start, pads))[0], STEP_FRAMES)
            agrees &= bool(holds[earliest:].any() and not holds[is_safe[0]].any())
    if agrees:
        return failure
    if not (flags := find_flags(log, plays, min_losses=1)):
        raise RamcadeError("No byte tells the frames marked `lost` from the play before them. Mark a later frame.")
    evidence = "These bytes had these values where the hints say that the game is lost, and never before."
    return Failure((), tuple(flags), evidence)


def _find_variable(log: PlayLog, name: str, seen: list[tuple[Bytes, int]], on_screen: list[Variable]) -> Variable:
    evidence = f"It fits the hints: {', '.join(f'{value:,}' for _, value in seen)}."
    for number in on_screen:
        if any(value for _, value in seen) and all(number.read(memory) == value for memory, value in seen):
            return number.with_evidence(evidence, "high")

    candidates = Candidates(ADDRESSES, seen[0][0])
    for memory, value in seen:
        candidates.narrow("equals", memory, value)
    variables = [_as_variable(*candidate) for candidate in candidates.remaining()]
    if not variables:
        raise RamcadeError(
            f"Nothing in RAM is {', '.join(f'{value:,}' for _, value in seen)} at the frames that the hints give for "
            f"{name}. Check them, and choose frames at which the number has not just changed."
        )
    displayed = offsets_of(on_screen)

    def rank(variable: Variable) -> tuple[bool, bool, bool, int]:
        """Prefer a number that is shown, is not scaled, and changes in play, but seldom. The simplest breaks ties."""
        last = variable.parts[-1]
        changes = int(log.change_counts[last.offset])
        return last.offset not in displayed, changes == 0, last.weight != 1 or variable.addend != 0, changes

    best = min(variables, key=rank)
    if rivals := {variable.offsets[-1] for variable in variables} - set(best.offsets):
        evidence += f" So do numbers at {len(rivals):,} other addresses. A hint with another value would rule them out."
    return best.with_evidence(evidence, "low" if rivals else "high")


def _as_variable(transform: DisplayTransform, encoding: Encoding, offset: int) -> Variable:
    kinds: dict[str, PartEncoding] = {"u": "binary", "b": "bcd", "d": "digit"}
    kind = kinds[encoding.function[0]]
    offsets = list(range(offset, offset + encoding.length))
    least_significant_first = offsets if encoding.function.endswith("le") else offsets[::-1]
    parts = [Part(each, transform.scale * BASES[kind] ** i, kind) for i, each in enumerate(least_significant_first)]
    return Variable(tuple(reversed(parts)), addend=transform.offset)
