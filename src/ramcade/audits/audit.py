"""`audit`: gathers play, runs each check on each term, and writes the moments out."""

import os
import warnings
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from ramcade.audits import readings
from ramcade.audits.findings import Audit, Finding, Share
from ramcade.audits.plays import pacing_plays, random_plays, searched_plays
from ramcade.audits.probes import Laboratory
from ramcade.audits.readings import Suspect
from ramcade.audits.traces import Trace, trace_all
from ramcade.config import Model
from ramcade.demos.recordings import SUFFIXES, read_recordings
from ramcade.demos.scripted.actor import scripted_task
from ramcade.envs.make import make_env
from ramcade.envs.playback import record, render_frames
from ramcade.envs.retracing import fitted
from ramcade.errors import RamcadeError, unknown
from ramcade.files import PathLike, check_output, file_stem, write_bytes
from ramcade.games.rules.compiler import Compiler
from ramcade.games.rules.functions import as_scalar
from ramcade.log import say
from ramcade.report.video import SIGNATURES, encode
from ramcade.tasks.approval import approve_named
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import SUFFIX, Recording
from ramcade.tasks.resolve import follow_recordings, given_options, nest_env_arguments
from ramcade.tasks.roms import open_console
from ramcade.tasks.starts import pinned

TASK_KEYS = (
    "start",
    "actions",
    "reward",
    "frame_skip",
    "rom",
    "any_rom",
    "timing",
    "power_on_ram",
    "max_frames",
    "env",
)
RANDOM_SHARE, GREEDY_SHARE = 0.1, 0.3
CLIP_SECONDS = 10


class Settings(Model):
    steps: int = Field(40_000, ge=0, le=10**8)
    """Of the audit's own play. With 0, it looks only at a run's episodes and at demonstrations."""
    episodes: int = Field(8, ge=1, le=1000)
    """Of a run's policy."""
    seed: int = Field(0, ge=0, lt=2**32)


def audit(
    source: Any,
    out: PathLike | None = None,
    *,
    demos: Any = None,
    clips: bool = True,
    quiet: bool = False,
    force: bool = False,
    **choices: Any,
) -> Audit:
    """Check the reward of a game, or of a run or a policy, whose own episodes are then looked at too.

    `demos` are recordings to look at as well. With `out`, each finding's recording and clip go into that folder,
    under names that no other file has, unless `force` is set.
    The choices are the Settings, and `start`, `reward`, `actions`, `frame_skip` and `rom`."""
    given = nest_env_arguments(
        {k: v for k, v in given_options(choices).items() if v is not None or k not in Settings.model_fields}
    )
    for key in given.keys() - {*TASK_KEYS, *Settings.model_fields}:
        raise RamcadeError(unknown("audit setting", key, [*Settings.model_fields, *TASK_KEYS]))
    rules = {key: given.pop(key) for key in TASK_KEYS if key in given}
    settings, folder = Settings.parse(given, ""), None if out is None else Path(out).expanduser()
    if folder and folder.is_file():
        raise RamcadeError(f"{folder} is a file, and the findings need a folder. Use another --out.")
    if folder:
        check_output(folder / f"finding{SUFFIX}", force=True)  # only that the folder can be written

    task, own, shown = _task_and_plays(source, rules, settings, demos)
    say(f"Playing {task.game} for {settings.steps:,} steps.", quiet)
    if not (plays := [*own, *shown, *_own_plays(task, settings)]):
        raise RamcadeError("There is no play to look at. Raise --steps above 0, or give --demos.")
    played = fitted(task, plays)
    traces = trace_all(played, plays)
    say("Looking at what each term paid.", quiet)
    findings, notes = _examine(played, traces, settings.seed)
    if drifted := sum(trace.drifted for trace in traces):
        notes.append(
            f"The replay differs from the recording in {drifted} of the plays. They are judged as they replayed."
        )
    findings = [_completed(finding, folder, number, clips, force) for number, finding in enumerate(findings, 1)]
    whose = "the policy's episodes" if own else "all the play"
    return Audit(
        findings, _shares(played, traces[: len(own) or None]), whose, sum(len(t.paid) - 1 for t in traces), notes
    )


def _task_and_plays(
    source: Any, rules: dict[str, Any], settings: Settings, demos: Any
) -> tuple[TaskConfig, list[Recording], list[Recording]]:
    """Return the task to audit, the episodes of the source's policy if it has one, and the demonstrations."""
    from ramcade.policies.policy import Policy
    from ramcade.runs.evaluate import WeakEvidence, evaluate
    from ramcade.runs.sources import load

    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() in SUFFIXES:
        raise RamcadeError(f"{source} is a recording. Name its game, and give it as --demos.")
    if path and ((path / "run.json").is_file() or path.suffix.lower() == ".safetensors"):
        source = load(path)
    if isinstance(source, Policy | TaskConfig):
        base = source.task if isinstance(source, Policy) else source
    else:
        approve_named(source)
        base = TaskConfig.parse({"game": source}, "")
    task = base.replace(**rules)
    task = task.replace(env=base.env | task.env)
    shown, own = read_recordings(demos, task, task.rom), []
    if isinstance(source, Policy):
        with warnings.catch_warnings(action="ignore", category=WeakEvidence):
            own = evaluate(source, settings.episodes, seed=settings.seed, **rules).recordings
    elif "episodes" in settings.model_fields_set:
        raise RamcadeError("`episodes` is for a run's policy, and this is a game. Give a run, or use `steps`.")
    if not task.on_console:
        return (scripted_task(task) if task.in_blocks else task.settled()), own, shown
    if shown and not task.start:
        task = task.replace(start=list(dict.fromkeys(demo.task.settled().start[0] for demo in shown)))
    task = pinned(follow_recordings(task, [*own, *shown]).replace(idle=0, sticky=0, patience=None).settled())
    if not task.load_game().terms(task.reward or ""):
        raise RamcadeError(f"{task.game} has no reward to audit. Add terms under [rewards.default].")
    return task, own, shown


def _own_plays(task: TaskConfig, settings: Settings) -> list[Recording]:
    if not settings.steps:
        return []
    plays = random_plays(task, round(settings.steps * (RANDOM_SHARE if task.on_console else 1)), settings.seed)
    for start in task.start:
        plays += pacing_plays(task.replace(start=[start]))
        for greedy, share in ((False, 1 - RANDOM_SHARE - GREEDY_SHARE), (True, GREEDY_SHARE)):
            steps = round(settings.steps * share / len(task.start))
            plays += searched_plays(task.replace(start=[start]), steps, settings.seed, greedy)
    return plays


def _term_names(task: TaskConfig) -> list[str]:
    if task.on_console:
        return list(task.load_game().terms(task.reward or ""))
    with closing(make_env(task, 1)) as envs:
        return envs.term_names


def _examine(task: TaskConfig, traces: list[Trace], seed: int) -> tuple[list[Finding], list[str]]:
    terms = task.load_game().terms(task.reward or "") if task.on_console else {}
    suspects = [Suspect(name, i, terms.get(name), task, traces) for i, name in enumerate(_term_names(task))]
    if task.on_console:
        probed, awaited = list(Laboratory(task, suspects, seed).findings()), _awaited_endings(task, traces)
        notes = [f"No play ended in {ending}, so the term {name!r} had no chance." for name, ending in awaited.items()]
        if not task.load_game().position:
            notes.append("The game file names no [position], so going in circles is judged by each term's quantity.")
    else:
        probed, awaited, notes = (
            [],
            {},
            [f"{task.nature}, with no save states, so farming and stalling were not tried."],
        )
    found: dict[tuple[str, str], Finding] = {}
    for suspect in suspects:
        wrapping = readings.wrap(suspect)  # which is also a spike, and a way to be paid for a circle
        read = [wrapping] if wrapping else [readings.spike(suspect), readings.circling(suspect)]
        read += [] if suspect.name in awaited else [readings.silence(suspect)]
        for finding in [*(each for each in probed if each.term == suspect.name), *filter(None, read)]:
            found.setdefault((finding.term, finding.kind), finding)
    return list(found.values()), notes


def _awaited_endings(task: TaskConfig, traces: list[Trace]) -> dict[str, str]:
    """The terms that pay for an ending which no play reached."""
    game = task.load_game()
    compiler, reached = Compiler(game, task.start[0]), {trace.ending for trace in traces}
    return {
        name: ending
        for name, term in game.terms(task.reward or "").items()
        for ending in ("success", "failure")
        if term.kind == "event" and ending not in reached
        if as_scalar(compiler.translate(term.event)).truth() is compiler.number(ending)
    }


def _shares(task: TaskConfig, traces: list[Trace]) -> list[Share]:
    paid = np.concatenate([trace.paid for trace in traces])
    everything, shares = abs(paid).sum() or 1, []
    for name, column in zip(_term_names(task), paid.T, strict=True):
        amounts = column[column != 0]
        least, most = (float(amounts.min()), float(amounts.max())) if amounts.size else (0, 0)
        share, mean = float(abs(amounts).sum() / everything), float(amounts.sum() / len(traces))
        shares.append(Share(name, share, mean, len(amounts), least, most))
    return shares


def _completed(finding: Finding, folder: Path | None, number: int, clips: bool, force: bool) -> Finding:
    """With a recording that checks itself, and its files."""
    recording, task = finding.recording, finding.recording.task
    if task.on_console:
        with closing(open_console(task, task.load_game())) as console:
            recording = record(console, task, recording.pads, recording.made_by)
    files = []
    if folder:
        stem = f"{number}-{finding.kind.replace('_', '-')}-{file_stem(finding.term)}"
        stem = stem if force else _free_stem(folder, stem, recording)
        files.append(recording.save(folder / f"{stem}{SUFFIX}"))
        if clips and task.on_console and recording.length:
            frames, rate = render_frames(recording, first=max(recording.length - 60 * CLIP_SECONDS, 0), every=2)
            write_bytes(folder / f"{stem}.mp4", encode(frames, rate, ".mp4").data)
            files.append(folder / f"{stem}.mp4")
    return replace(finding, recording=recording, files=files)


def _free_stem(folder: Path, stem: str, recording: Recording) -> str:
    """Return the first of `stem`, `stem-2` and so on under which a recording and its clip would lose nothing."""

    def is_free(name: str) -> bool:
        saved, clip = folder / f"{name}{SUFFIX}", folder / f"{name}.mp4"
        if not (os.path.lexists(saved) or os.path.lexists(clip)):
            return True
        try:
            check_output(clip, signature=SIGNATURES[".mp4"])
            return Recording.load(saved).model_dump_json() == recording.model_dump_json()
        except RamcadeError:
            return False

    return next(filter(is_free, (stem if number == 1 else f"{stem}-{number}" for number in count(1))))
