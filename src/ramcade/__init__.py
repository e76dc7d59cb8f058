"""Bring a game, get an agent that plays it, in minutes, on a laptop."""

import sys

# `python -m ramcade` puts the working folder first on sys.path, where a downloaded `torch.py` would be imported in
# place of torch. This runs before `__main__`, and before any import that could be shadowed.
if sys.argv[:1] == ["-m"] and not sys.flags.safe_path:
    _main_module = sys.orig_argv[-len(sys.argv)]  # `ramcade`, or joined to its option as in `-mramcade`
    if (_main_module.partition("m")[2] if _main_module.startswith("-") else _main_module) == "ramcade":
        del sys.path[0]

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ramcade.errors import RamcadeError, RamcadeWarning

if TYPE_CHECKING:
    from ramcade.consoles.nes.console import NES
    from ramcade.envs.approval import approve
    from ramcade.envs.making import make, make_vec
    from ramcade.envs.minecraft import Minecraft
    from ramcade.lab.audit.auditing import audit
    from ramcade.lab.drafting.drafting import draft
    from ramcade.recordings import Recording
    from ramcade.report.maps.writing import write_maps
    from ramcade.report.page import write_report
    from ramcade.report.watching import watch
    from ramcade.runs.demonstrating import demonstrate
    from ramcade.runs.evaluation import evaluate
    from ramcade.runs.exporting import export_onnx
    from ramcade.runs.loading import load
    from ramcade.runs.sweeps.running import sweep
    from ramcade.runs.training import resume, train
    from ramcade.search.solving import solve

__all__ = [
    "NES",
    "Minecraft",
    "RamcadeError",
    "RamcadeWarning",
    "Recording",
    "approve",
    "audit",
    "demonstrate",
    "draft",
    "evaluate",
    "export_onnx",
    "load",
    "make",
    "make_vec",
    "resume",
    "solve",
    "sweep",
    "train",
    "watch",
    "write_maps",
    "write_report",
]

# Each name is imported when it is first used, because torch and the emulator take seconds to load.
_HOMES = {
    "Minecraft": "envs.minecraft",
    "NES": "consoles.nes.console",
    "Recording": "recordings",
    "approve": "envs.approval",
    "audit": "lab.audit.auditing",
    "demonstrate": "runs.demonstrating",
    "draft": "lab.drafting.drafting",
    "evaluate": "runs.evaluation",
    "export_onnx": "runs.exporting",
    "load": "runs.loading",
    "make": "envs.making",
    "make_vec": "envs.making",
    "resume": "runs.training",
    "solve": "search.solving",
    "sweep": "runs.sweeps.running",
    "train": "runs.training",
    "watch": "report.watching",
    "write_maps": "report.maps.writing",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ramcade' has no attribute {name!r}")
    return getattr(import_module(f"ramcade.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


if Path(sys.argv[0]).stem != "ramcade":  # the command needs no ids, and importing Gymnasium would slow its --help
    import_module("ramcade.envs.registry").register_games()
