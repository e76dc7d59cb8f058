"""The Session: the game that a browser tab has open, and the requests that the page can make of it."""

import re
import secrets
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ramcade.audits.audit import audit
from ramcade.audits.findings import Audit
from ramcade.demos.minerl.writer import write_dataset
from ramcade.demos.recordings import read_recording
from ramcade.drafts.ram_search import Candidates, Comparison
from ramcade.errors import RamcadeError, choose
from ramcade.files import file_stem
from ramcade.inspection.describe import list_games
from ramcade.log import suggested
from ramcade.runs.evaluate import evaluate
from ramcade.runs.sources import load
from ramcade.studio.adapters import Json, PageInput, adapter_type
from ramcade.studio.document import RELOAD_ADVICE, GameDocument, with_entry
from ramcade.studio.folders import AUTOSAVES, Folders
from ramcade.studio.inspector import PolicyInspector
from ramcade.studio.timeline import Timeline
from ramcade.studio.views import FrameView, describe_run, frame_view
from ramcade.tasks.base import Task
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import SUFFIX, Recording, save_all
from ramcade.tasks.resolve import resolve

AUDIT_STEPS = 12_000
FrameCount = Annotated[int, Field(ge=1, le=600)]
SearchNumber = Annotated[int, Field(ge=0, lt=2**62)]


class Session:
    """Each public method but `autosave` and `close` is a request.

    One that changes what is open returns `describe()`.
    """

    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._timeline: Timeline | None = None
        self._document: GameDocument | None = None
        self._ram_search: Candidates | None = None
        self._inspector: PolicyInspector | None = None
        self._audit: Future[Audit] | None = None
        self._has_unsaved_play = False
        self._autosave_path: Path | None = None
        self.revision = 0
        """Counts the changes to what a tab shows: the game, its file's text, the inputs and the current frame."""

    # Opening

    def contents(self) -> Json:
        """Return the names of the games and recordings that can be opened."""
        library = [game["name"] for game in list_games() if game["rom_found"]]
        return {
            "games": [*self._folders.find("game"), *library],
            "recordings": list(self._folders.find("recording")),
        }

    def describe(self) -> Json | None:
        """Return what stays the same from frame to frame, or None if nothing is open."""
        if self._timeline is None:
            return None
        task = self._timeline.task
        description = self._timeline.adapter.describe() | {
            "game": self._folders.name(Path(task.name)),
            "rate": self._timeline.envs.backend.frame_rate,
            "agent": self._inspector is not None,
        }
        if self._document:
            description |= {"text": task.config.source, "file": self._folders.name(self._document.path)}
        return description

    def open(self, game: str) -> Json | None:
        """Start an episode of one of the games in `contents`."""
        files = self._folders.find("game")
        chosen = choose("game", game, {name: files.get(name, name) for name in self.contents()["games"]})
        task = resolve(TaskConfig(game=str(chosen)))
        return self._start_episode(adapter_type(task).task_for_play(task))

    def restart(self, start: str = "") -> Json | None:
        """Start a new episode of the open game, from the same start or the one that is named."""
        timeline = self._require_timeline()
        task = timeline.task
        if start:
            choose("start", start, dict.fromkeys(timeline.adapter.describe()["starts"]))
            task = task.replace(start=[start])
        return self._start_episode(task, self._document)

    def replay(self, recording: str) -> Json | None:
        """Open one of the recordings in `contents`."""
        path = choose("recording", recording, self._folders.find("recording"))
        return self._show(Timeline.from_recording(read_recording(path)))

    # Playing

    def play(self, held: PageInput, frames: FrameCount = 1) -> FrameView:
        """Play so many frames with an input held down, and return the last."""
        timeline = self._require_timeline()
        inputs = timeline.adapter.inputs(held, frames)
        self._close_inspector()
        if timeline.frame < timeline.length:  # The inputs that are about to be replaced stay in their own autosave.
            self._finish_autosave()
        self._has_unsaved_play = True
        self.revision += 1
        timeline.play(inputs)
        return frame_view(timeline)

    def seek(self, frame: int | None = None) -> FrameView:
        """Go to a frame, and return it. By default, return the current one."""
        timeline = self._require_timeline()
        if frame is not None:
            self.revision += 1
            timeline.seek(frame)
        return frame_view(timeline, self._inspector.outputs(timeline.frame) if self._inspector else None)

    def save_demonstration(self, as_dataset: bool = False) -> str:
        """Save the episode up to the current frame, and return a message that says how to learn from it."""
        recording = self._recording_so_far()
        game = self._require_timeline().task.name
        if as_dataset:
            folder = self._folders.output_path("dataset")
            write_dataset([recording], folder)
        else:
            folder = self._folders.output_path("demos", file_stem(Path(game).stem))
            save_all([recording], folder)
        return f"Saved. Learn from it with {suggested('train', game, '--demos', folder)}."

    # Editing the game file

    def save_start(self, name: str) -> Json | None:
        """Add the current frame to the game file as a start, with its recording in a folder beside the file."""
        game_file = self._require_document().path
        recording = self._recording_so_far()
        if not re.fullmatch(r"[\w -]{1,60}", name):
            raise RamcadeError("A start's name may have up to 60 letters, digits, spaces and hyphens.")
        folder = self._folders.require_inside(game_file.with_name(f"{game_file.stem}-starts"))
        (path,) = save_all([recording], folder)
        try:
            entry = {"recording": path.relative_to(game_file.parent).as_posix()}
            return self.save_game(with_entry(self._game_text(), "starts", name, entry))
        except RamcadeError:
            path.unlink()
            raise

    def save_game(self, text: str, original: tuple[str, str] | None = None) -> Json | None:
        """Save the game file, and replay the inputs so far under its new rules.

        `original` is the file name and the text that the editor began from.
        """
        timeline, document = self._require_timeline(), self._require_document()
        if original and original != (self._folders.name(document.path), self._game_text()):
            raise RamcadeError(
                f"These edits began from {original[0]}, which has since been changed or closed, so nothing was saved. "
                f"{RELOAD_ADVICE}"
            )
        edited = timeline.with_task(resolve(document.config_with_text(text, timeline.task.config)))
        self.autosave()
        document.save(text)
        return self._show(edited, document)

    def reload_game(self) -> Json | None:
        """Read the game file from disk again, and replay the inputs so far under its rules."""
        timeline = self._require_timeline()
        config = self._require_document().config_from_disk(timeline.task.config)
        return self._show(timeline.with_task(resolve(config)))

    def name_variable(self, name: str, expression: str) -> Json | None:
        """Add a variable to the game file."""
        return self.save_game(with_entry(self._game_text(), "variables", name.strip(), expression))

    def search(self, comparison: Comparison | None = None, number: SearchNumber = 0, restart: bool = False) -> Json:
        """Narrow the RAM search by a comparison, if one is given, and return its candidates."""
        addresses, memory = self._require_timeline().adapter.memory()
        if restart or self._ram_search is None:
            self._ram_search = Candidates(addresses, memory)
        search = self._ram_search
        if comparison:
            search.narrow(comparison, memory, number)
        if not search.history:
            return {"history": [], "count": 0, "rows": [], "addresses": []}
        count, rows = search.results(memory)
        return {"history": search.history, "count": count, "rows": rows, "addresses": search.addresses}

    # Auditing the reward

    def start_audit(self) -> None:
        """Start a short audit in the background. It examines the user's own play too."""
        if self._audit and not self._audit.done():
            raise RamcadeError("An audit is already under way.")
        timeline = self._require_timeline()
        demos = [timeline.recording()] if timeline.length else []
        result = Future[Audit]()

        def run_audit() -> None:
            try:
                result.set_result(audit(timeline.task.config, steps=AUDIT_STEPS, demos=demos, quiet=True))
            except Exception as error:
                result.set_exception(error)

        self._audit = result
        threading.Thread(target=run_audit, daemon=True).start()

    def findings(self) -> Json | None:
        """Return the audit's findings and notes, or None while it is still running."""
        if self._audit is None:
            return {"findings": [], "notes": ["The game that was being audited is no longer open."]}
        if not self._audit.done():
            return None
        result = self._audit.result()
        findings = [
            {"kind": each.kind, "term": each.term, "message": each.message, "suggestion": each.suggestion}
            for each in result.findings
        ]
        return {"findings": findings, "notes": result.notes}

    def show_finding(self, number: int) -> Json | None:
        """Open a finding's recording at its last frame."""
        findings = self._audit.result().findings if self._audit and self._audit.done() else []
        if number not in range(len(findings)):
            raise RamcadeError("There is no such finding. Run the audit again.")
        timeline = Timeline.from_recording(findings[number].recording)
        timeline.seek(timeline.length)
        return self._show(timeline)

    # Runs and their policies

    def runs(self) -> list[Json]:
        """Return a description of each run in the folders."""
        return [describe_run(name, path) for name, path in self._folders.find("run").items()]

    def curve(self, run: str) -> Json:
        """Return a run's description and its learning curve."""
        return describe_run(run, choose("run", run, self._folders.find("run")), with_curve=True)

    def watch(self, run: str) -> Json | None:
        """Play an evaluation episode with a run's best policy so far, and open it with the policy's outputs."""
        policy = load(choose("run", run, self._folders.find("run")))
        adapter_type(resolve(policy.task))  # Refuse a game that cannot be shown before playing it.
        (recording,) = evaluate(policy, 1, seed=secrets.randbelow(2**32), threads=1).recordings
        self._show(Timeline.from_recording(recording))
        self._inspector = PolicyInspector(policy, recording)
        return self.describe()

    def saliency(self) -> list[Json]:
        """Return the bytes of RAM that matter most to the watched policy's choice at the current frame."""
        if self._inspector is None:
            return []
        return [byte._asdict() for byte in self._inspector.saliency(self._require_timeline().frame)]

    # For the server

    def autosave(self) -> None:
        """Write the episode to its file in `autosaves`, if more has been played since the last call."""
        if not (self._has_unsaved_play and self._timeline):
            return
        if self._autosave_path is None:
            game = file_stem(Path(self._timeline.task.name).stem)
            name = f"{game}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}{SUFFIX}"
            self._autosave_path = self._folders.output_path(AUTOSAVES, name)
        self._timeline.recording().save(self._autosave_path)
        self._has_unsaved_play = False

    def close(self) -> None:
        """Autosave the episode, and close its envs."""
        self._finish_autosave()
        self._close_inspector()
        if self._timeline:
            self._timeline.close()

    def _require_timeline(self) -> Timeline:
        if self._timeline is None:
            raise RamcadeError("Open a game first.")
        return self._timeline

    def _require_document(self) -> GameDocument:
        if self._document is None:
            raise RamcadeError(f"{self._require_timeline().task.description}, and has no game file.")
        return self._document

    def _game_text(self) -> str:
        return self._require_timeline().task.config.source or ""

    def _recording_so_far(self) -> Recording:
        timeline = self._require_timeline()
        if not timeline.frame:
            raise RamcadeError("Nothing has been played up to this frame. Play first.")
        return timeline.recording(timeline.frame)

    def _start_episode(self, task: Task, document: GameDocument | None = None) -> Json | None:
        return self._show(Timeline(task, adapter_type(task).new_seed()), document)

    def _show(self, timeline: Timeline, document: GameDocument | None = None) -> Json | None:
        """Replace the open timeline. `document` is given if the game file is the one that is already open."""
        same_name = self._timeline is not None and self._timeline.task.name == timeline.task.name
        same_game = same_name or document is not None
        if document is None and timeline.task.has_game_file:
            document = GameDocument.for_config(timeline.task.config, self._folders)
        self.close()
        if not same_game:
            self._ram_search = None
            self._audit = None
        self._timeline = timeline
        self._document = document
        self.revision += 1
        return self.describe()

    def _finish_autosave(self) -> None:
        """Bring the autosave up to date, and send later play to a new file."""
        self.autosave()
        self._autosave_path = None

    def _close_inspector(self) -> None:
        if self._inspector:
            self._inspector.close()
        self._inspector = None
