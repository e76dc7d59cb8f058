"""A draft's evidence, and correcting it by pointing at frames. Each correction is a hint, as `ramcade new` takes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Comment, Item, Table, Whitespace

from ramcade.drafts.demonstrations import MAX_DEMO_FRAMES
from ramcade.drafts.hints import HintsFile
from ramcade.errors import RamcadeError
from ramcade.files import MIB, read_bytes, read_text, write_bytes
from ramcade.report.video import data_uri
from ramcade.studio.adapters import Json
from ramcade.studio.jobs import TemporaryJobs
from ramcade.studio.session import Session
from ramcade.studio.workspace import draft_key
from ramcade.tasks.recording import save_all
from ramcade.tasks.roms import identify_rom

MAX_PICTURE_BYTES = 8 * MIB
ENOUGH_VALUES = 3


class Drafting:
    def __init__(self, session: Session, jobs: TemporaryJobs) -> None:
        self._session = session
        self._jobs = jobs

    def evidence(self) -> Json:
        """Return what the game file's comments say of itself, its variables and its endings, and the hints."""
        try:
            file = tomlkit.parse(self._session.document.text)
        except TOMLKitError:
            file = tomlkit.document()
        opening = takewhile(lambda item: isinstance(item, Comment | Whitespace), (item for _, item in file.body))
        entries = [*_commented_entries(file.get("variables")), *_commented_entries(file.get("episode"))]
        _, parsed = self._read_hints()
        hints = {"hints": _describe_hints(parsed), "values_wanted": _values_wanted(parsed)}
        return {"notes": _comment_text(list(opening)), "entries": entries, **hints}

    def contact_sheet(self) -> str | None:
        """Return the draft's contact sheet as a data URI, if there is one."""
        with suppress(RamcadeError):
            return data_uri("image/png", read_bytes(self._beside("frames.png"), "picture", MAX_PICTURE_BYTES))
        return None

    def add_hint(self, kind: Literal["start", "lost", "value"], name: str = "score", value: int = 0) -> Json:
        """Note that play begins at the current frame, that the game is lost by it, or that it shows a number."""
        timeline = self._session.timeline
        if kind != "start" and timeline.frame > MAX_DEMO_FRAMES:
            raise RamcadeError(f"A hint must be within an episode's first {MAX_DEMO_FRAMES:,} frames. Restart.")
        if kind == "lost" and not timeline.frame:
            raise RamcadeError("Play until you have lost, and then press this.")
        hints, _ = self._read_hints()
        (path,) = save_all([timeline.recording(timeline.frame)], self._beside("hints"))
        hint: dict[str, Any] = {"recording": f"{path.parent.name}/{path.name}", "frame": timeline.frame}
        if kind == "start":
            hints["start"] = hint
        else:
            hint |= {"lost": True} if kind == "lost" else {"values": {name: value}}
            hints.setdefault("moments", tomlkit.aot()).append(hint)
        try:
            return self._write_hints(hints)
        except RamcadeError:
            path.unlink()
            raise

    def remove_hint(self, index: int) -> Json:
        """Remove one of the hints that `evidence` lists. Its recording stays, since a game file may use it."""
        hints, parsed = self._read_hints()
        if index not in range(len(_describe_hints(parsed))):
            raise RamcadeError("There is no such hint.")
        if "start" in hints and index == 0:
            del hints["start"]
        else:
            del hints.setdefault("moments", [])[index - ("start" in hints)]
        return self._write_hints(hints)

    def redraft(self) -> Json:
        """Start to draft the game file again, with the hints. Return its name and the key of the job."""
        session, document = self._session, self._session.document
        rom, identity = identify_rom(session.timeline.task.config)
        hints = self._beside("hints.toml")
        arguments = {
            "rom": rom,
            "out": document.path,
            "timing": identity.timing,
            "hints": hints if hints.exists() else None,
            "labels": [document.path.parent / Path(each).expanduser() for each in document.game().file.label_files],
        }
        name = session.folders.name(document.path)
        return {"game": name, "job": self._jobs.start(draft_key(name), "draft", arguments)}

    def _beside(self, ending: str) -> Path:
        path = self._session.document.path
        return self._session.folders.require_inside(path.with_name(f"{path.stem}-{ending}"))

    def _read_hints(self) -> tuple[tomlkit.TOMLDocument, HintsFile]:
        """Return the hints file as it was typed, and its validated contents."""
        path = self._beside("hints.toml")
        try:
            hints = tomlkit.parse(read_text(path, "hints file")) if path.exists() else tomlkit.document()
        except TOMLKitError as error:
            raise RamcadeError(f"{path.name} is not valid TOML: {error}. Correct that line.") from None
        return hints, HintsFile.parse(hints.unwrap(), path.name)

    def _write_hints(self, hints: tomlkit.TOMLDocument) -> Json:
        HintsFile.parse(hints.unwrap(), "")
        write_bytes(self._beside("hints.toml"), tomlkit.dumps(hints).encode())
        return self.evidence()


def _values_wanted(hints: HintsFile) -> dict[str, int]:
    """Return how many more different values each hinted number needs, to tell it from other bytes."""
    seen = defaultdict(set)
    for moment in hints.moments:
        for name, value in moment.values.items():
            seen[name].add(value)
    return {name: ENOUGH_VALUES - len(values) for name, values in seen.items() if len(values) < ENOUGH_VALUES}


def _describe_hints(hints: HintsFile) -> list[str]:
    described = []
    if hints.start:
        frame = hints.start.frame
        described.append("Play begins where its file says" if frame is None else f"Play begins at frame {frame:,}")
    for moment in hints.moments:
        facts = [f"{name} is {value:,}" for name, value in moment.values.items()]
        if moment.lost:
            facts.append("The game is lost")
        described.append(f"{' and '.join(facts)} at frame {moment.frame:,}")
    return described


def _commented_entries(table: Any) -> Iterator[Json]:
    """Yield each entry of a table, with the comments above it and beside it."""
    above: list[Item] = []
    for key, item in table.value.body if isinstance(table, Table) else []:
        if key is None:
            above.append(item)
        else:
            yield {"name": key.key, "expression": str(item.unwrap()), "comment": _comment_text([*above, item])}
            above = []


def _comment_text(items: list[Item]) -> str:
    comments = (item.trivia.comment for item in items if not isinstance(item, Whitespace))
    return " ".join(comment.lstrip("# ").strip() for comment in comments if comment)
