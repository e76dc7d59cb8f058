"""One run of a sweep: its identity, its folder, and training it to completion without ever training it twice."""

import hashlib
import json
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ramcade.agents.registry import agent_entry
from ramcade.errors import RamcadeError
from ramcade.files import read_text, write_bytes
from ramcade.policies.policy import Policy
from ramcade.runs.checkpoint import CHECKPOINTS
from ramcade.runs.clock import Clock
from ramcade.runs.config import RunConfig
from ramcade.runs.evaluate import evaluate
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.resume import COSMETIC, continue_training
from ramcade.runs.run import CONFIG, METRICS, POLICY, Run
from ramcade.runs.trainer import Trainer
from ramcade.sweeps.objectives import SEARCH_SEED, Scores
from ramcade.tasks.approval import approve_module_of
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.portable import start_key
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import task_type
from ramcade.tasks.starts import state_file
from ramcade.tasks.states import state_digest
from ramcade.tasks.user_code import is_reference, trust_copies
from ramcade.types import Arrays

ORIGIN = "init.sha256"
"""The file, in the folder of a warm-started run, that holds the digest of its initial weights."""
LOG_ROUNDING_SECONDS = 0.002

_WEIGHT_ORDER = (
    *("encoder", "core", "actor", "critic"),
    *("seen", "mean", "variance"),
    *("weight", "bias", "embedding", "weight_ih", "weight_hh", "bias_ih", "bias_hh"),
)
"""The order of a network's `state_dict`. Stored digests depend on it, and a policy file does not keep it."""


@dataclass(frozen=True)
class Job:
    """Everything that decides what a run learns. Two jobs with the same `identity` are one run."""

    config: RunConfig
    demos: list[Recording] = field(default_factory=list)
    init: Policy | None = None
    origin: str = ""
    """The digest of the weights that it starts from, if it is warm-started."""

    @classmethod
    def new(cls, config: RunConfig, demos: list[Recording], init: Policy | None) -> Self:
        return cls(config, demos, init, weights_digest(init.weights) if init else "")

    @classmethod
    def from_run(cls, run: Run) -> Self:
        origin = read_text(run.path / ORIGIN, "digest") if (run.path / ORIGIN).exists() else ""
        return cls(run.config, run.demos(), None, origin)

    @property
    def identity(self) -> str:
        """A digest that does not depend on how the settings were spelt, or on which release stored them.

        It imports a built-in agent, and so perhaps torch, to fill in the defaults of its settings. It runs no code of
        a user's.
        """
        config = self.config
        settings = config.settings
        if not (config.external or is_reference(config.agent)):
            # A run from before action masks were obeyed counts as one with the default.
            settings = (
                agent_entry(config.agent)
                .load()
                .Settings.from_stored({"action_mask": True} | settings)
                .model_dump(mode="json")
            )
        demos = [
            [[start_key(demo.task, name) for name in demo.task.start], demo.seed, demo.inputs] for demo in self.demos
        ]
        run_settings = config.run.model_dump(exclude={"tensorboard", "save_seconds"})
        task = task_identity(config.task)
        return _digest([config.agent, run_settings, settings, task, demos, self.origin])

    @property
    def first_release_identity(self) -> str:
        """The identity of this job as the first release stored it, without its ROM's hash, timing and board."""
        return self.with_task(self.config.task.without_rom_identity()).identity

    def with_task(self, task: TaskConfig) -> Self:
        return replace(self, config=self.config.replace(task=task))

    def create_run(self, folder: Path) -> None:
        """Make `folder` a run that `resume` can train from its first step, unless it is one already."""
        if not (folder / CONFIG).exists():
            if self.origin:
                write_bytes(folder / ORIGIN, self.origin.encode())
            Run.create(folder, self.config, self.demos)
        if self.init and not any((folder / name).exists() for name in (*CHECKPOINTS, POLICY)):
            if (folder / METRICS).exists():
                raise RamcadeError("It has lost its weights. To train it again, move its folder out of the sweep.")
            on_cpu = self.config.replace(run=self.config.run.replace(device="cpu"))  # The GPU may be on a Ray node.
            with ExitStack() as cleanup:
                Trainer(on_cpu, self.demos, cleanup, init=self.init).save(Run.open(folder))


# Identities


def task_identity(config: TaskConfig) -> str:
    """Return a digest of a task, in which a game file counts by its rules and a ROM by its contents."""
    data = config.without_rom_identity().model_dump(mode="json", exclude={"source", "folder", "states"})
    rom = config.rom_identity
    if rom and rom.sha1 and not rom.legacy:
        data["rom"] = [rom.sha1, rom.timing, rom.board]
    elif config.rom:
        data["rom"] = str(Path(config.rom).resolve())
    if task_type(config).has_game_file:
        game = config.load_game()
        data["game"] = game.file.model_dump(mode="json", exclude_defaults=True, exclude=COSMETIC)
        data["states"] = [state_digest(path) for name in config.start if (path := state_file(config, game, name))]
    return _digest(data)


def weights_digest(weights: Arrays) -> str:
    """Return the SHA-256 of a policy's weights, whatever order they are given in."""

    def position(name: str) -> list[tuple[int, str]]:
        return [
            (_WEIGHT_ORDER.index(part) if part in _WEIGHT_ORDER else -1, part.zfill(8) if part.isdigit() else part)
            for part in name.split(".")
        ]

    return hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights, key=position))).hexdigest()


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


# What a worker does


def finish_run(folder: Path, episodes: int, share: float | None = None) -> None:
    """Train a run to its limit unless it is there already, then evaluate its policy and store the evaluation.

    A search gives the `share` of the limit to train to, and the run is then also scored for it.
    """
    run = Run.open(folder)
    # The sweep has checked the run's code, but a Ray node has its own list of approvals.
    approve_module_of(run.config.task.game)
    trust_copies(run.config.code, folder)
    if _needs_training(run):
        run = continue_training(run, run.config, share=share or 1)
        (run.path / CHECKPOINTS[-1]).unlink(missing_ok=True)  # The spare copy of a replay buffer is large.
    threads = run.config.run.threads
    if share:
        Scores.of(evaluate(run, episodes, seed=SEARCH_SEED, threads=threads)).save(folder, share)
    if share in (None, 1):
        evaluate(run, episodes, threads=threads).save(run)


def _needs_training(run: Run) -> bool:
    """Return whether to resume a run. Refuse one that could only start again, over its own policy or logs."""
    has_policy = (run.path / POLICY).exists()
    was_evaluated = Evaluation.load(run) is not None
    if any((run.path / name).exists() for name in CHECKPOINTS):
        return not (has_policy and was_evaluated)
    finished = was_evaluated or _reached_limit(run)
    if has_policy != finished:
        state = "stopped before its limit" if has_policy else "has lost its policy"
        raise RamcadeError(
            f"It {state}, and has no checkpoint to go on from. To train it again, move its folder out of the sweep."
        )
    return not finished


def _reached_limit(run: Run) -> bool:
    """Return whether the run's metrics show that training came to its end."""
    limits = run.config.run
    last_rows = deque([{"steps": 0, "seconds": 0.0, "core_seconds": 0.0}], maxlen=2)
    for row in run.iter_metrics():
        if limits.reaches_target(row.get("validation_success_rate"), row.get("validation_return")):
            return True
        last_rows.append(row)
    if len(last_rows) == 1:
        return False
    previous, last = last_rows
    if agent_entry(run.config.agent).family == "planners":  # These converge in their first iteration.
        return True
    if limits.steps and last["steps"] >= limits.steps:
        return True
    clock = Clock(
        seconds=last["seconds"],
        core_seconds=last["core_seconds"],
        lap_seconds=last["seconds"] - previous["seconds"],
        lap_core_seconds=last["core_seconds"] - previous["core_seconds"],
    )
    return clock.seconds_left(limits) <= LOG_ROUNDING_SECONDS
