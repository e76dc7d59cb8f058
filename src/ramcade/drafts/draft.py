"""`draft`, which writes a game file for a ROM."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import tomlkit

from ramcade.demos.recordings import Recordings, read_recordings
from ramcade.drafts.branch_runner import BranchRunner, Timing
from ramcade.drafts.contact_sheet import draw_contact_sheet
from ramcade.drafts.demonstrations import Demo, open_demo, open_start
from ramcade.drafts.experiments import Experiments, Findings
from ramcade.drafts.game_file import Header, game_file_text, list_missing, script_of
from ramcade.drafts.hardware import HARDWARE
from ramcade.drafts.hints import read_hints
from ramcade.drafts.self_check import check_draft, check_without_play
from ramcade.drafts.title_screen import find_play_in_recording, skip_title_screen
from ramcade.errors import RamcadeError, unknown
from ramcade.files import PathLike, check_output, write_bytes, write_new
from ramcade.games import roms
from ramcade.games.game import Game, library_game
from ramcade.games.labels import read_labels
from ramcade.games.rules.compiler import Compiler
from ramcade.games.schema import Start
from ramcade.log import say
from ramcade.report.video import SIGNATURES, save_png
from ramcade.tasks.recording import SUFFIX
from ramcade.types import Snapshots

TITLE_FRAMES = 300
"""Where no way into play is found, the screenshot is of this frame."""


@dataclass(frozen=True)
class Draft:
    """A game file that `draft` has written. It can be used wherever its path can."""

    path: Path
    variables: dict[str, dict[str, Any]]
    """Each variable's `expression` and `addresses`, with its `confidence` and `evidence` if an experiment found it."""
    missing: list[str] = field(default_factory=list)
    """What the experiments looked for and did not find."""
    library: str | None = None
    """The name of the library's game, if the file is a copy of one."""
    screenshot: Path | None = None
    """A picture of the frame where episodes begin."""
    contact_sheet: Path | None = None
    """A picture of frames from one episode, with the variables under each."""
    recording: Path | None = None
    """That episode's recording, to which hints can refer."""
    problems: list[str] = field(default_factory=list)
    """Why the file is not fit to train on, each with what to do. It is empty if the file is fit."""
    check: str = ""
    """What a short training run on the file showed."""

    @property
    def verdict(self) -> str:
        """A message that says whether the file is fit to train on and, if not, what to do."""
        if not self.problems:
            return self.check
        return f"Wrote {self.path}, but it is not fit to train on. {' '.join(self.problems)} See docs/new-game.md."

    def __fspath__(self) -> str:
        return str(self.path)


def draft(
    rom: PathLike,
    out: PathLike | None = None,
    *,
    demos: Recordings | None = None,
    hints: PathLike | Mapping[str, Any] | None = None,
    labels: PathLike | Sequence[PathLike] | None = None,
    use_library: bool = True,
    timing: Timing | None = None,
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Draft:
    """Write a game file for a ROM, and return it: a copy of the library's or one found by experiment.

    Args:
        out: the game file's path. The default is the ROM's name with `.toml`.
        demos: recordings of the game, which show the experiments what random play never reaches.
        hints: a TOML file, or a dictionary like one, with a `start` or `moments`. With hints the library is not used.
        labels: files that name the game's addresses, whose names the game file then uses.
        use_library: if False, experiment even on a ROM that the library knows.
        timing: `ntsc` or `pal`, in place of what the ROM's header or name says.
        seed: for the random play.
        threads: for the emulator. The default is one for each core.
        force: replace existing files. An earlier draft's pictures are replaced without it.
        quiet: print no progress.
    """
    source = Path(rom).expanduser()
    path = Path(out or f"{source.stem}.toml").expanduser()
    if path.suffix.lower() != ".toml" or path.is_dir():
        raise RamcadeError(f"A game file's name ends in .toml, and {path} does not name one. Use another --out.")
    check_output(path, force)
    if timing not in (None, *get_args(Timing)):
        raise RamcadeError(unknown("timing", str(timing), get_args(Timing)))
    if not isinstance(seed, int) or seed < 0:
        raise RamcadeError(f"The seed is a whole number from 0 up, not {seed!r}.")
    rom_info = roms.describe(source)
    recordings = read_recordings(demos, rom=source, timing=timing)
    given_labels = [labels] if isinstance(labels, str | os.PathLike) else labels or []
    label_files = [Path(each).expanduser().resolve() for each in given_labels]
    names = read_labels(label_files)
    label_paths = [_portable_path(each, path.parent) for each in label_files]
    rom_path = _portable_path(source, path.parent)
    if use_library and hints is None and (game := library_game(rom_info["sha1"])):
        return _copy_library_game(game, path, rom_path, timing, label_paths)
    if rom_info["console"] not in HARDWARE:
        raise RamcadeError(f"{source} cannot be drafted: only NES and Game Boy ROMs can. See docs/game-files.md.")

    screenshot, contact_sheet = (path.with_name(f"{path.stem}-{kind}.png") for kind in ("start", "frames"))
    for picture in (screenshot, contact_sheet):
        check_output(picture, force, signature=SIGNATURES[".png"])
    start_recording = path.with_name(f"{path.stem}-start{SUFFIX}")
    if recordings:  # One of them is copied if it is the only way past the title screen.
        check_output(start_recording, force)

    report = partial(say, quiet=quiet)
    rng = np.random.default_rng(seed)
    with closing(BranchRunner(source, threads, timing)) as runner:
        header = Header(source.stem, rom_info["sha1"], rom_path, runner.hardware, runner.timing, label_paths)
        opened = [open_demo(recording, source, runner.timing) for recording in recordings]
        told = read_hints(hints, source, runner.timing)
        start: Start | None
        demo = None
        if told.start:
            start = _relative_start(told.start, path.parent)
            state = open_start(told.start, source, runner.timing, label_files, told.source)
        else:
            report("Looking for a way past the title screen.")
            start, state, demo = _find_start(runner, rng, opened, start_recording.name)
        findings = Experiments(runner, state, told, rng, report).run(opened) if start else Findings()
        if start and len(findings.opening):
            start = start.model_copy(update={"script": start.script + script_of(findings.opening)})
        first_frame = runner.screen(runner.run(state, np.append(findings.opening, 0)).states)

    check_output(path, force)  # The experiments take a while, and the file may have appeared since.
    if demo:
        demo.recording.save(start_recording)
    missing = list_missing(findings, start)
    notes = [f"A draft by `ramcade new`, from {runner.frames:,} frames of experiments."]
    if missing:
        notes[0] += f" It did not find: {', '.join(missing)}."
    write_bytes(path, game_file_text(header, findings, start, names, notes).encode())
    save_png(screenshot, first_frame)

    if start:
        report("Checking the draft with a short training run.")
        has_known_goal = not findings.variables.keys().isdisjoint(["x", "y", "score"])
        check = check_draft(path, has_known_goal, seed, threads)
    else:
        check = check_without_play(path)
    # Hints refer to frames of this recording, so no later draft may replace it.
    recording = write_new(lambda number: path.with_name(f"{path.stem}-{number}{SUFFIX}"), check.episode.to_bytes())
    save_png(contact_sheet, draw_contact_sheet(check.episode, recording.name, not findings.larger_than_screen))
    notes += [check.summary, *(f"Not fit to train on. {problem}" for problem in check.problems)]
    write_bytes(path, game_file_text(header, findings, start, names, notes).encode())

    variables = {
        name: {
            "expression": variable.expression(runner.addresses),
            "addresses": runner.addresses[variable.offsets].tolist(),
            "confidence": variable.confidence,
            "evidence": variable.evidence,
        }
        for name, variable in findings.variables.items()
    }
    return Draft(path, variables, missing, None, screenshot, contact_sheet, recording, check.problems, check.summary)


def _find_start(
    runner: BranchRunner, rng: np.random.Generator, demos: list[Demo], recording_name: str
) -> tuple[Start | None, Snapshots, Demo | None]:
    """Return a start in play if there is one, its state, and the demonstration that it needs under `recording_name`."""
    pads = skip_title_screen(runner, rng)
    if pads is not None:
        return Start(script=script_of(pads)), runner.run(runner.power_on, pads).states, None
    if not demos:
        return None, runner.hold(runner.power_on, 0, TITLE_FRAMES).states, None
    demo = max(demos, key=lambda each: len(each.pads))
    frame = find_play_in_recording(runner, demo.start, demo.pads)
    return Start(recording=recording_name, frame=frame), runner.run(demo.start, demo.pads[:frame]).states, demo


def _relative_start(start: Start, folder: Path) -> Start:
    paths = {key: getattr(start, key) for key in ("state", "recording")}
    return start.model_copy(update={key: _portable_path(Path(path), folder) for key, path in paths.items() if path})


def _copy_library_game(game: Game, path: Path, rom: str, timing: Timing | None, label_files: list[str]) -> Draft:
    document = tomlkit.parse(game.text)
    document["rom"] = rom
    if timing:
        document["timing"] = timing
    if label_files:
        document["label_files"] = label_files
    Game.parse(tomlkit.dumps(document), path.name, path.parent)  # This refuses a timing that the console lacks.
    write_bytes(path, tomlkit.dumps(document).encode())
    variables = {}
    for name, addresses in Compiler(game, next(iter(game.file.starts))).variable_addresses().items():
        variables[name] = {"expression": game.file.variables.get(name), "addresses": addresses}
    return Draft(path, variables, library=game.name)


def _portable_path(file: Path, folder: Path) -> str:
    """Return a file's path from a folder that contains it, so that both can be moved, or else its absolute path."""
    file, folder = file.resolve(), folder.resolve()
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
