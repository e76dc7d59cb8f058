"""A Job is all that decides what a run learns. Two with the same identity are one run."""

import hashlib
import json
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ramcade.agents.registry import AGENTS
from ramcade.errors import RamcadeError, choose
from ramcade.files import read_text, write_bytes
from ramcade.policies.policy import Policy
from ramcade.runs.checkpoint import CHECKPOINTS
from ramcade.runs.config import RunConfig
from ramcade.runs.materials import adopt
from ramcade.runs.run import CONFIG, METRICS, POLICY, Run
from ramcade.runs.trainer import Trainer
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.portable import start_key
from ramcade.tasks.recording import Recording
from ramcade.tasks.starts import state_file
from ramcade.tasks.states import state_digest

ORIGIN = "init.sha256"
"""In the folder of a run that began from another's weights."""


@dataclass(frozen=True)
class Job:
    plan: RunConfig
    demos: list[Recording] = field(default_factory=list)
    init: Policy | None = None
    origin: str = ""
    """The digest of the weights that it begins from."""

    @classmethod
    def planned(cls, plan: RunConfig, demos: list[Recording], init: Policy | None) -> "Job":
        origin = _digest(b"".join(array.tobytes() for array in init.weights().values())) if init else ""
        return cls(plan, demos, init, origin)

    @classmethod
    def of(cls, run: Run) -> "Job":
        origin = read_text(run.path / ORIGIN, "digest") if (run.path / ORIGIN).exists() else ""
        return cls(run.config, run.demos(), None, origin)

    @property
    def identity(self) -> str:
        """It does not depend on how the settings were spelt, or on which release stored them."""
        plan = self.config
        settings = choose("agent", plan.agent, AGENTS).agent.Settings.parse(plan.settings, "settings")
        facts = [plan.agent, plan.run.model_dump(exclude={"tensorboard"}), settings.model_dump(mode="json")]
        demos = [[[start_key(d.task, name) for name in d.task.start], d.seed, d.inputs] for d in self.demos]
        return _digest([*facts, task_identity(plan.task), demos, self.origin])

    @property
    def first_release_identity(self) -> str:
        """Return the identity of this job as the first release stored it, without its ROM's hash, timing and board."""
        return replace(self, plan=self.config.replace(task=self.config.task.unpinned())).identity

    def lay_out(self, folder: Path) -> None:
        """Make `folder` a run that `resume` can take from its first step, unless it is one already."""
        if not (folder / CONFIG).exists():
            if self.origin:
                write_bytes(folder / ORIGIN, self.origin.encode())
            Run.create(folder, self.config, self.demos)
        if self.init and not any((folder / name).exists() for name in (*CHECKPOINTS, POLICY)):
            if (folder / METRICS).exists():
                raise RamcadeError("It has lost its weights. To train it again, move its folder out of the sweep.")
            on_cpu = self.config.replace(run=self.config.run.replace(device="cpu"))  # the GPU may be on another machine
            with ExitStack() as cleanup:
                trainer = Trainer(on_cpu, self.demos, cleanup)
                adopt(trainer.agent, self.init)
                trainer.save(Run.open(folder))


def task_identity(task: TaskConfig) -> str:
    """Return a digest in which a game file counts by its rules and a ROM by its contents, wherever they are."""
    facts = task.unpinned().model_dump(mode="json", exclude={"source", "folder", "states"})
    if (rom := task.rom_identity) and rom.sha1 and not rom.legacy:
        facts["rom"] = [rom.sha1, rom.timing, rom.board]
    elif task.rom:
        facts["rom"] = str(Path(task.rom).resolve())
    if task.on_console:
        game, idle = task.load_game(), {"presets", "title", "verified"}
        facts["game"] = game.file.model_dump(mode="json", exclude_defaults=True, exclude=idle)
        states = filter(None, (state_file(task, game, name) for name in task.start))
        facts["states"] = [state_digest(state) for state in states]
    return _digest(facts)


def _digest(facts: Any) -> str:
    return hashlib.sha256(facts if isinstance(facts, bytes) else json.dumps(facts, sort_keys=True).encode()).hexdigest()
