"""Recordings and starts, as states and inputs that the experiments can play."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomlkit

from ramcade.drafts.ram_search import console_at_start
from ramcade.envs.make import make_env
from ramcade.errors import RamcadeError
from ramcade.games import roms
from ramcade.games.schema import Start
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.recording import Recording
from ramcade.types import Bytes, Snapshots

MAX_DEMO_FRAMES = 36_000

_FIRST_MACHINE = np.zeros(1, np.int64)


class Demo(NamedTuple):
    recording: Recording
    start: Snapshots
    pads: Bytes
    """The first pad on each frame."""


def open_demo(recording: Recording, rom: Path, timing: str, name: str = "A demonstration") -> Demo:
    """Return a recording's first state and its inputs, or refuse one that is not of this ROM and timing."""
    if recording.emulation is None:
        raise RamcadeError(f"{name} is of {recording.task.game}, which is not a console game. Leave it out.")
    if recording.emulation.sha1 != roms.describe(rom)["sha1"]:
        raise RamcadeError(f"{name} was played on another ROM than {rom.name}, as {recording.task.game}. Leave it out.")
    if recording.emulation.core.startswith("pyboy"):
        raise RamcadeError(f"{name} was played on PyBoy, where no draft is made. Record it again, or leave it out.")
    if recording.emulation.timing != timing:
        raise RamcadeError(
            f"{name} was played at {recording.emulation.timing.upper()} timing, and this draft is at "
            f"{timing.upper()}. Leave it out, or add --timing {recording.emulation.timing}."
        )
    with console_at_start(recording, rom, name) as console:
        return Demo(recording, console.snapshot(_FIRST_MACHINE), recording.pads[:MAX_DEMO_FRAMES, 0])


def open_start(start: Start, rom: Path, timing: str, label_files: list[Path], source: str) -> Snapshots:
    """Return the state that a start leads to. Its paths must be absolute, and `source` names it in errors."""
    game_file = {
        "console": roms.describe(rom)["console"],
        "label_files": [str(path) for path in label_files],
        "starts": {"play": start.model_dump(exclude_defaults=True)},
    }
    config = {"game": "hints", "source": tomlkit.dumps(game_file), "folder": ".", "rom": rom, "timing": timing}
    try:
        task = ConsoleTask.resolve(TaskConfig.parse(config, "")).for_replay([]).without_observations()
        with make_env(task, threads=1) as envs:
            envs.reset(seed=0)
            return envs.backend.console.snapshot(_FIRST_MACHINE)
    except RamcadeError as error:
        # The place that the message gives is in the game file above, which the user never sees.
        cause = re.sub(r"^hints[^:]*: (starts\.play[^:]*: )?| `ramcade check hints`.*", "", str(error))
        raise RamcadeError(f"{source}: start: {cause}") from None
