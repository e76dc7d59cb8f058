"""What is open in the studio. Each public method is something that the page can ask for."""

import re
import secrets
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ramcade.audits.audit import audit
from ramcade.audits.findings import Audit
from ramcade.blocks import commands
from ramcade.demos.minerl.writer import write_dataset
from ramcade.demos.recordings import read_recording
from ramcade.demos.scripted.actor import scripted_task
from ramcade.envs.blocks.backend import BlockEnv
from ramcade.envs.console.backend import ConsoleEnv
from ramcade.errors import RamcadeError, choose
from ramcade.files import file_stem
from ramcade.inspection.describe import list_games
from ramcade.log import suggested
from ramcade.runs.evaluate import evaluate
from ramcade.runs.sources import load
from ramcade.studio.editing import RELOAD_ADVICE, Document, with_entry
from ramcade.studio.finder import Finder, Test
from ramcade.studio.folders import AUTOSAVES, Folders
from ramcade.studio.mind import Mind
from ramcade.studio.timeline import Timeline
from ramcade.studio.views import Facts, View, run_facts, view
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import SUFFIX, Recording, save_all
from ramcade.types import Bytes, Indices

AUDIT_STEPS = 12_000
Frames = Annotated[int, Field(ge=1, le=600)]


class Desk:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._open: Timeline | None = None
        self._document: Document | None = None
        self._finder: Finder | None = None
        self._mind: Mind | None = None
        self._audit: Future[Audit] | None = None
        self._unsaved = False
        self._autosave: Path | None = None
        self.revision = 0
        """Counts the changes to what a tab shows: the game, its file's text, the play and the present frame."""

    def contents(self) -> Facts:
        library = [game["name"] for game in list_games() if game["rom_found"]]
        return {
            "games": [*self._folders.listed("game"), *library],
            "recordings": list(self._folders.listed("recording")),
        }

    def session(self) -> Facts | None:
        """What stays the same from frame to frame. A page that is opened again goes on from here."""
        if self._open is None:
            return None
        envs, task = self._open.envs, self._open.task
        facts: Facts = {"game": self._folders.name(Path(task.game)), "rate": envs.frame_rate, "agent": bool(self._mind)}
        if isinstance(envs, BlockEnv):
            return facts | {"title": envs.game.title, "choices": envs.game.all_choices, "starts": []}
        assert self._document
        facts |= {"title": envs.game.file.title, "starts": list(envs.game.file.starts), "start": task.start[0]}
        return facts | {
            "text": task.source,
            "file": self._folders.name(self._document.path),
            "buttons": envs.game.spec.buttons,
        }

    def open(self, game: str) -> Facts | None:
        files = self._folders.listed("game")
        task = TaskConfig(
            game=str(choose("game", game, {name: files.get(name, name) for name in self.contents()["games"]}))
        )
        return self._begin(scripted_task(task) if task.in_blocks else task)

    def restart(self, start: str = "") -> Facts | None:
        task = self._timeline.task
        if start and start not in task.start:
            choose("start", start, task.load_game().file.starts if task.on_console else {})
        return self._begin(task.replace(start=[start]) if start else task, self._document)

    def replay(self, recording: str) -> Facts | None:
        path = choose("recording", recording, self._folders.listed("recording"))
        return self._switch(Timeline.of(read_recording(path)))

    def play(self, held: int | dict[str, Any], frames: Frames = 1) -> View:
        """`held` is a pad's byte, or an action of the block world."""
        timeline = self._timeline
        if isinstance(timeline.envs, BlockEnv) and isinstance(held, dict):
            inputs = commands.spread(commands.encode(held, 1, timeline.envs.game.all_choices), frames)[0].tolist()
        elif isinstance(timeline.envs, ConsoleEnv) and held in range(256):
            inputs = [held] * frames
        else:
            raise RamcadeError(f"{held!r:.60} is no input of this game.")
        self._forget_agent()
        if timeline.frame < len(timeline.inputs):  # The play that is replaced stays in its own autosave.
            self._finish_autosave()
        self._unsaved = True
        self.revision += 1
        timeline.play(inputs)
        return view(timeline)

    def seek(self, frame: int | None = None) -> View:
        timeline = self._timeline
        if frame is not None:
            self.revision += 1
        timeline.seek(timeline.frame if frame is None else frame)
        return view(timeline, self._mind.values(timeline.frame) if self._mind else None)

    def save_demonstration(self, as_dataset: bool = False) -> str:
        """Up to the present frame."""
        recording, game = self._so_far(), Path(self._timeline.task.game).stem
        if as_dataset:
            write_dataset([recording], folder := self._folders.place("dataset"))
        else:
            save_all([recording], folder := self._folders.place("demos", file_stem(game)))
        return f"Saved. Learn from it with {suggested('train', self._timeline.task.game, '--demos', folder)}."

    def save_start(self, name: str) -> Facts | None:
        document, recording = self._edited, self._so_far()
        if not re.fullmatch(r"[\w -]{1,60}", name):
            raise RamcadeError("A start's name may have up to 60 letters, digits, spaces and hyphens.")
        (path,) = save_all([recording], self._folders.inside(document.path.with_name(f"{document.path.stem}-starts")))
        try:
            entry = {"recording": path.relative_to(document.path.parent).as_posix()}
            return self.save_game(with_entry(self._timeline.task.source or "", "starts", name, entry))
        except RamcadeError:
            path.unlink()
            raise

    def save_game(self, text: str, original: tuple[str, str] | None = None) -> Facts | None:
        """Save the game file, and judge the play so far by it. `original` is the file name and the text that the
        editor began from."""
        old, document = self._timeline, self._edited
        if original and original != (self._folders.name(document.path), old.task.source):
            raise RamcadeError(
                f"These edits began from {original[0]}, which has since been changed or closed, so nothing was saved. "
                f"{RELOAD_ADVICE}"
            )
        new = old.with_task(document.task_with(text, old.task))
        self.keep()
        document.save(text)
        return self._switch(new, document)

    def reload_game(self) -> Facts | None:
        """Read the game file from disk again, and judge the play so far by it."""
        return self._switch(self._timeline.with_task(self._edited.reread(self._timeline.task)))

    def name_variable(self, name: str, expression: str) -> Facts | None:
        return self.save_game(with_entry(self._timeline.task.source or "", "variables", name.strip(), expression))

    def search(
        self, test: Test | None = None, number: Annotated[int, Field(ge=0, lt=2**62)] = 0, anew: bool = False
    ) -> Facts:
        addresses, memory = self._memory()
        if anew or self._finder is None:
            self._finder = Finder(addresses, memory)
        if test:
            self._finder.narrow(test, memory, number)
        count, rows = self._finder.results(memory) if self._finder.history else (0, [])
        marked = self._finder.addresses if self._finder.history else []
        return {"history": self._finder.history, "count": count, "rows": rows, "addresses": marked}

    def start_audit(self) -> None:
        """It plays by itself for a while, and looks at the person's play too."""
        if self._audit and not self._audit.done():
            raise RamcadeError("An audit is already under way.")
        timeline, result = self._timeline, Future[Audit]()
        task, demos = timeline.task, [timeline.recording()] * bool(timeline.inputs)

        def work() -> None:
            try:
                result.set_result(audit(task, steps=AUDIT_STEPS, demos=demos, quiet=True))
            except Exception as error:
                result.set_exception(error)

        self._audit = result
        threading.Thread(target=work, daemon=True).start()

    def findings(self) -> Facts | None:
        """Nothing, until the audit has ended."""
        if self._audit is None:
            return {"findings": [], "notes": ["The game that was being audited is no longer open."]}
        if not self._audit.done():
            return None
        result, keys = self._audit.result(), ("kind", "term", "message", "suggestion")
        return {
            "findings": [{key: getattr(each, key) for key in keys} for each in result.findings],
            "notes": result.notes,
        }

    def show_finding(self, number: int) -> Facts | None:
        findings = self._audit.result().findings if self._audit and self._audit.done() else []
        if number not in range(len(findings)):
            raise RamcadeError("There is no such finding. Run the audit again.")
        timeline = Timeline.of(findings[number].recording)
        timeline.seek(len(timeline.inputs))
        return self._switch(timeline)

    def runs(self) -> list[Facts]:
        paths = self._folders.listed("run")
        return [run_facts(name, paths[name]) for name in paths]

    def curve(self, run: str) -> Facts:
        return run_facts(run, choose("run", run, self._folders.listed("run")), curve=True)

    def watch(self, run: str) -> Facts | None:
        """An episode of a run's best policy so far."""
        policy = load(choose("run", run, self._folders.listed("run")))
        if policy.task.in_gymnasium:
            raise RamcadeError(
                f"{policy.task.nature}, which the studio cannot show. `ramcade watch` makes a video of it."
            )
        (recording,) = evaluate(policy, 1, seed=secrets.randbelow(2**32), threads=1).recordings
        self._switch(Timeline.of(recording))
        self._mind = Mind(policy, recording)
        return self.session()

    def sway(self) -> list[dict[str, float]]:
        return self._mind.sway(self._timeline.frame) if self._mind else []

    def keep(self) -> None:
        """Write the play to its file in `autosaves`, if it has grown. The server does so every few seconds."""
        if self._unsaved and self._open:
            stem = f"{file_stem(Path(self._open.task.game).stem)}-{time.strftime('%Y%m%d-%H%M%S')}"
            self._autosave = self._autosave or self._folders.place(AUTOSAVES, f"{stem}-{secrets.token_hex(4)}{SUFFIX}")
            self._open.recording().save(self._autosave)
            self._unsaved = False

    def close(self) -> None:
        """Autosave the play, and free its envs."""
        self._finish_autosave()
        self._forget_agent()
        if self._open:
            self._open.close()

    @property
    def _timeline(self) -> Timeline:
        if self._open is None:
            raise RamcadeError("Open a game first.")
        return self._open

    @property
    def _edited(self) -> Document:
        if self._document is None:
            raise RamcadeError(f"{self._timeline.task.nature}, and has no game file.")
        return self._document

    def _so_far(self) -> Recording:
        if not self._timeline.frame:
            raise RamcadeError("Nothing has been played up to this frame. Play first.")
        return self._timeline.recording(self._timeline.frame)

    def _memory(self) -> tuple[Indices, Bytes]:
        if not isinstance(envs := self._timeline.envs, ConsoleEnv):
            raise RamcadeError("The block world has no RAM to search.")
        return np.array(envs.game.spec.addresses), envs.console.memory_of(0)

    def _begin(self, task: TaskConfig, document: Document | None = None) -> Facts | None:
        return self._switch(Timeline(task, secrets.randbits(62) * task.in_blocks), document)

    def _switch(self, timeline: Timeline, document: Document | None = None) -> Facts | None:
        """Show another timeline. `document` is given if its game file is the one that is already open."""
        same_game = bool(document or (self._open and self._open.task.game == timeline.task.game))
        if document is None and timeline.task.on_console:
            document = Document.of(timeline.task, self._folders)
        self.close()
        if not same_game:
            self._finder, self._audit = None, None
        self._open, self._document = timeline, document
        self.revision += 1
        return self.session()

    def _finish_autosave(self) -> None:
        """Bring the autosave up to date, and send later play to a new file."""
        self.keep()
        self._autosave = None

    def _forget_agent(self) -> None:
        if self._mind:
            self._mind.close()
        self._mind = None
