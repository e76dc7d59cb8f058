"""The Session: the game that a browser tab has open, its episode, and its game file."""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ramcade.demos.recordings import read_recording
from ramcade.errors import RamcadeError, choose
from ramcade.files import file_stem
from ramcade.games.game import Game
from ramcade.runs.evaluate import EvaluateOptions, evaluate
from ramcade.runs.options import check_preset_names
from ramcade.runs.run import POLICY
from ramcade.runs.sources import load
from ramcade.studio.adapters import Json, PageInput, adapter_type
from ramcade.studio.document import REVERT_ADVICE, GameDocument, library_copy, playable_library, with_entry
from ramcade.studio.folders import AUTOSAVES, Folders
from ramcade.studio.inspector import PolicyInspector
from ramcade.studio.runs import is_training
from ramcade.studio.timeline import Timeline
from ramcade.studio.views import Binary, frame_view
from ramcade.tasks.base import Task
from ramcade.tasks.config import BOOT, TaskConfig
from ramcade.tasks.recording import SUFFIX
from ramcade.tasks.resolve import resolve

MAX_FRAMES_AT_ONCE = 600
FrameCount = Annotated[int, Field(ge=1, le=MAX_FRAMES_AT_ONCE)]


class Session:
    """A request that changes what is open returns `describe()`.

    The document is always the user's current game file. A recording is replayed under the rules that it was made with,
    which may be earlier ones, and every new episode has the current ones.
    """

    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self._timeline: Timeline | None = None
        self._document: GameDocument | None = None
        self._problem: str | None = None
        """Why the game file cannot be played."""
        self._inspector: PolicyInspector | None = None
        self._watched_run: str | None = None
        self._has_unsaved_play = False
        self._autosave_path: Path | None = None
        self._recording_name: str | None = None
        """The file from which the episode could be opened again."""
        self.revision = 0
        """Counts the changes to what a tab shows: the game, its file's text, the inputs and the current frame."""

    @property
    def timeline(self) -> Timeline:
        if self._timeline is None:
            raise RamcadeError("Correct the game file first." if self._document else "Open a game first.")
        return self._timeline

    @property
    def document(self) -> GameDocument:
        if self._document is None:
            raise RamcadeError(f"{self.timeline.task.description}, and has no game file.")
        return self._document

    @property
    def game_name(self) -> str:
        """The open game, as a command would name it."""
        return self._document.name if self._document else self.timeline.task.name

    def current_task(self) -> Task:
        """Return the episode's task under the current game file."""
        if self._document is None:
            return self.timeline.task
        return resolve(self._document.config(self._played_config))

    # Opening

    def describe(self) -> Json | None:
        """Return what stays the same from frame to frame, or None if nothing is open."""
        if not (self._timeline or self._document):
            return None
        description: Json = {"game": self.folders.name(Path(self.game_name)), "problem": self._problem}
        if timeline := self._timeline:
            backend = timeline.envs.backend
            description |= timeline.adapter.describe()
            description |= {"rate": backend.frame_rate, "has_sound": backend.has_sound, "run": self._watched_run}
        if document := self._document:
            description |= {"text": document.text, "file": self.folders.name(document.path)}
            description["earlier_rules"] = bool(timeline and not document.has_rules_of(timeline.task.config))
            with suppress(RamcadeError):
                file = document.game().file
                description |= {"starts": list(dict.fromkeys([*file.starts, BOOT])), "rewards": list(file.rewards)}
        return description

    def refresh(self) -> Json | None:
        """Take up any change that another program has made to the game file."""
        with suppress(RamcadeError):  # A file that cannot be read now says so when it is saved or reverted.
            if self._document and self._document.reload():
                self._apply_document()
        return self.describe()

    def open(self, game: str) -> Json | None:
        """Start an episode of a game file or a library game. A file that cannot be played opens for editing."""
        library = dict.fromkeys(playable_library())
        path = choose("game", game, library | self.folders.find("game")) or library_copy(self.folders, game)
        if path is None:
            task = resolve(TaskConfig(game=game))
            return self._start_episode(adapter_type(task).task_for_play(task))
        document = GameDocument.read(self.folders, path)
        try:
            return self._start_episode(resolve(document.config(None)), document)
        except RamcadeError as error:
            return self.show(None, document, str(error))

    def restart(self, start: str = "") -> Json | None:
        """Start a new episode under the current game file, from the same start or the one that is named."""
        task = self.current_task()
        if start:
            choose("start", start, dict.fromkeys([*self.document.game().file.starts, BOOT]))
            task = task.replace(start=[start])
        return self._start_episode(task, self._document)

    def choose_reward(self, reward: str) -> Json | None:
        """Judge the episode by another of the game file's rewards."""
        return self._replay_under(self.current_task().replace(reward=reward))

    def replay(self, recording: str) -> Json | None:
        """Open a recording in the folders."""
        path = choose("recording", recording, self.folders.find("recording"))
        description = self.show(Timeline.from_recording(read_recording(path)))
        self._recording_name = recording
        return description

    # Playing

    def play(self, held: PageInput, frames: FrameCount = 1, listen: bool = False) -> Binary:
        """Play so many frames with an input held down. Return the last, and their sound if anyone listens."""
        timeline = self.timeline
        inputs = timeline.adapter.inputs(held, frames)
        self._close_inspector()
        if timeline.frame < timeline.length:  # The inputs that are about to be replaced stay in their own autosave.
            self._finish_autosave()
        self._note_unsaved_play()
        self.revision += 1
        sound = timeline.sound(inputs) if listen else None
        timeline.play(inputs)
        return frame_view(timeline, self._recording_name, sound=sound)

    def seek(self, frame: int | None = None, listen: bool = False) -> Binary:
        """Go to a frame, and return it, with the sound on the way if it is just ahead. The default is to stay."""
        timeline = self.timeline
        sound = None
        if frame is not None:
            self.revision += 1
            if listen and 0 <= frame - timeline.frame <= MAX_FRAMES_AT_ONCE:
                sound = timeline.sound(timeline.inputs_until(frame))
            timeline.seek(frame)
        outputs = self._inspector.outputs(timeline.frame) if self._inspector else None
        return frame_view(timeline, self._recording_name, outputs, sound)

    # Editing the game file

    def save_game(self, text: str, original: tuple[str, str] | None = None) -> Json | None:
        """Save the game file, and replay the inputs so far under its new rules.

        `original` is the file name and the text that the editor began from.
        """
        document = self.document
        if original and original != (self.folders.name(document.path), document.text):
            raise RamcadeError(
                f"These edits began from {original[0]}, which has since been changed or closed, so nothing was saved. "
                f"{REVERT_ADVICE}"
            )
        config = document.config_with_text(text, self._played_config)
        check_preset_names(Game.parse(text, document.path.name, document.path.parent))
        edited = self._timeline_under(resolve(config))
        self.autosave()
        document.save(text)
        return self._show_same_inputs(edited)

    def apply_game(self) -> Json | None:
        """Read the game file from disk again, and replay the inputs so far under its rules."""
        self.document.reload()
        self._apply_document()
        return self.describe()

    def name_variable(self, name: str, expression: str) -> Json | None:
        """Add a variable to the game file, or give one that it has another expression."""
        return self.save_game(with_entry(self.document.text, "variables", name.strip(), expression))

    def set_failure(self, expression: str) -> Json | None:
        """Make a condition the game file's `failure`."""
        return self.save_game(with_entry(self.document.text, "episode", "failure", expression))

    # Watching a policy

    def watch(self, run: str) -> Json | None:
        """Open an evaluation episode of a run's best policy so far. Return None if it has yet to save its first."""
        path = choose("run", run, self.folders.find("run"))
        if is_training(path) and not (path / POLICY).exists():
            return None
        policy = load(path)
        adapter_type(resolve(policy.task))  # Refuse a game that cannot be shown before playing it.
        options: EvaluateOptions = {"episodes": 1, "seed": secrets.randbelow(2**32), "threads": 1}
        if len(policy.task.start) > 1:
            options["start"] = [secrets.choice(policy.task.start)]
        (recording,) = evaluate(policy, **options).recordings
        inspector = PolicyInspector(policy, recording)
        self.show(Timeline.from_recording(recording))
        self._inspector, self._watched_run = inspector, run
        return self.describe()

    def saliency(self) -> list[Json] | None:
        """Return the bytes of RAM that matter most to the watched policy's choice, or None if it observes no RAM."""
        if self._inspector is None or not self._inspector.observes_ram:
            return None
        return [byte._asdict() for byte in self._inspector.saliency(self.timeline.frame)]

    # For the server, and for the side panels

    def show(
        self, timeline: Timeline | None, document: GameDocument | None = None, problem: str | None = None
    ) -> Json | None:
        """Replace what is open. By default, the document is the current file of the timeline's game."""
        if document is None and timeline and timeline.task.has_game_file:
            document = GameDocument.for_config(timeline.task.config, self.folders)
        self.close()
        self._timeline = timeline
        self._document = document
        self._problem = problem
        self._recording_name = None
        self.revision += 1
        return self.describe()

    def autosave(self) -> None:
        """Write the episode to its file in `autosaves`, if more has been played since the last call."""
        if self._has_unsaved_play and self._autosave_path:
            self.timeline.recording().save(self._autosave_path)
            self._has_unsaved_play = False

    def close(self) -> None:
        """Autosave the episode, and close its envs."""
        self._finish_autosave()
        self._close_inspector()
        if self._timeline:
            self._timeline.close()

    @property
    def _played_config(self) -> TaskConfig | None:
        return self._timeline.task.config if self._timeline else None

    def _start_episode(self, task: Task, document: GameDocument | None = None) -> Json | None:
        return self.show(Timeline(task, adapter_type(task).new_seed()), document)

    def _timeline_under(self, task: Task) -> Timeline:
        return self._timeline.with_task(task) if self._timeline else Timeline(task)

    def _replay_under(self, task: Task) -> Json | None:
        return self._show_same_inputs(self._timeline_under(task))

    def _show_same_inputs(self, timeline: Timeline) -> Json | None:
        recording_name = self._recording_name
        description = self.show(timeline, self._document)
        self._recording_name = recording_name
        return description

    def _apply_document(self) -> None:
        """Replay the inputs under the document's rules. If it has a mistake, note that, and keep the episode."""
        try:
            self._replay_under(self.current_task())
        except RamcadeError as error:
            self._problem = str(error)
            self.revision += 1

    def _note_unsaved_play(self) -> None:
        if self._autosave_path is None:
            game = file_stem(Path(self.game_name).stem)
            name = f"{game}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}{SUFFIX}"
            self._autosave_path = self.folders.output_path(AUTOSAVES, name)
            self._recording_name = self.folders.name(self._autosave_path)
        self._has_unsaved_play = True

    def _finish_autosave(self) -> None:
        """Bring the autosave up to date, and send later play to a new file."""
        self.autosave()
        self._autosave_path = None

    def _close_inspector(self) -> None:
        if self._inspector:
            self._inspector.close()
        self._inspector = self._watched_run = None
