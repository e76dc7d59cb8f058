"""Hints, by which a user gives a draft its start, numbers seen on the screen, or frames where the game is lost."""

import os
import tomllib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ramcade.config import Model
from ramcade.demos.recordings import read_recording
from ramcade.drafts.demonstrations import Demo, open_demo
from ramcade.drafts.failure import LOSS_STEPS, Failure
from ramcade.drafts.loss_flags import LabelledPlay, find_flags
from ramcade.drafts.ram_search import Candidates, DisplayTransform, Encoding
from ramcade.drafts.random_play import STEP_FRAMES, PlayLog
from ramcade.drafts.variables import BASES, Part, Variable
from ramcade.drafts.variables import Encoding as PartEncoding
from ramcade.errors import RamcadeError, RamcadeWarning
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


class HintsFile(Model):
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
    source: str = "hints"
    """The file's name, for messages."""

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
    parsed = HintsFile.parse(data, where)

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
            demos[moment.recording] = open_demo(recording, rom, timing, f"{where}: {moment.recording}")
        demo = demos[moment.recording]
        if moment.frame > len(demo.pads):
            raise RamcadeError(f"{where}: frame {moment.frame:,} is past the {len(demo.pads):,} of {moment.recording}.")
        moments.append(Moment(demo, moment.frame, moment.values, moment.lost))
    return Hints(start, moments, where)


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
    warnings.warn(
        "The hints that say `lost` disagree with the ending that was found, and replace it.",
        RamcadeWarning,
        stacklevel=2,
    )
    # A counter that the hints name still ends an episode. Any other is only penalised.
    named = {name for moment in hints.moments for name in moment.values}
    kept = [each for each in failure.counters if each.name in named]
    kept += [each._replace(limit=None) for each in failure.counters if each.name not in {*named, "lives"}]
    return Failure(tuple(kept), tuple(flags), evidence)


def _find_variable(log: PlayLog, name: str, seen: list[tuple[Bytes, int]], on_screen: list[Variable]) -> Variable:
    values = [value for _, value in seen]
    listed = ", ".join(f"{value:,}" for value in values)
    candidates = Candidates(log.runner.addresses, seen[0][0])
    for memory, value in seen:
        candidates.narrow("equals", memory, value)
    shown = [number for number in on_screen if all(number.read(memory) == value for memory, value in seen)]
    variables = shown + [_as_variable(*candidate) for candidate in candidates.remaining()]
    if name == "score":
        variables = [each for each in variables if log.change_counts[each.offsets].any()]
    variables = variables or _as_tiles(log, seen)
    if not variables:
        raise RamcadeError(
            f"Nothing in RAM is {listed} at the frames that the hints give for {name}. Give at least three different "
            "values, at frames where the number has not just changed. If it is kept in an unusual way, look for it "
            "with `rose` and `fell` of ramcade.RamSearch."
        )

    def rank(variable: Variable) -> tuple[bool, bool, bool, int]:
        """Prefer a number that changes in play, is shown, is not scaled, and changes seldom, in that order."""
        last = variable.parts[-1]
        changes = int(log.change_counts[last.offset])
        return changes == 0, variable not in shown, last.weight != 1 or variable.addend != 0, changes

    best = min(variables, key=rank)
    evidence = f"It fits the hints: {listed}."
    rivals = {variable.offsets[-1] for variable in variables} - set(best.offsets)
    if not rivals or (best in shown and len(set(values)) > 1):
        return best.with_evidence(evidence, "high")
    expression = best.expression(log.runner.addresses)
    doubt = f"The hints for {name} also fit {len(rivals):,} other addresses. Check {expression}, or add a value."
    warnings.warn(doubt, RamcadeWarning, stacklevel=2)
    return best.with_evidence(f"{evidence} {doubt}", "low")


def _as_tiles(log: PlayLog, seen: list[tuple[Bytes, int]]) -> list[Variable]:
    """Return the number, if its digits are kept as tiles: anywhere in RAM, and each counting from the same first tile.

    Only the digits that differ among the hints can be found.
    """
    memories = np.array([memory for memory, _ in seen], np.int64)
    values = np.array([value for _, value in seen])
    lowest, highest = log.value_ranges()
    parts: list[Part] = []
    first_tile = None
    for weight in (10**place for place in range(len(str(values.max())))):
        digits = values // weight % 10
        if np.ptp(digits) == 0:
            break
        zeros = memories[0] - digits[0]
        fits = (memories - digits[:, None] == zeros).all(axis=0) & (lowest >= zeros) & (highest <= zeros + 9)
        offsets = np.flatnonzero(fits if first_tile is None else fits & (zeros == first_tile))
        if not len(offsets):
            return []
        first_tile = int(zeros[offsets[0]])
        parts.insert(0, Part(int(offsets[0]), weight))
    if first_tile is None:
        return []
    number = Variable(tuple(parts), addend=-first_tile * sum(part.weight for part in parts))
    return [number] if all(number.read(memory) == value for memory, value in seen) else []


def _as_variable(transform: DisplayTransform, encoding: Encoding, offset: int) -> Variable:
    kinds: dict[str, PartEncoding] = {"u": "binary", "b": "bcd", "d": "digit"}
    kind = kinds[encoding.function[0]]
    offsets = list(range(offset, offset + encoding.length))
    least_significant_first = offsets if encoding.function.endswith("le") else offsets[::-1]
    parts = [Part(each, transform.scale * BASES[kind] ** i, kind) for i, each in enumerate(least_significant_first)]
    return Variable(tuple(reversed(parts)), addend=transform.offset)
