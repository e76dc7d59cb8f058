"""`export_onnx`: a run's policy as an ONNX file."""

from importlib.util import find_spec
from pathlib import Path

from ramcade.errors import RamcadeError, missing_extra
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.runs.sources import load


def export_onnx(run: PathLike, out: PathLike, force: bool = False) -> Path:
    """Write the best policy of a run, or any other that `load` takes, and return the file's path.

    The graph's input is `observation`, or one for each part of a dictionary, and its outputs are `action` and `scores`.
    A recurrent policy also takes `state`, which is zeros as an episode starts, and gives `next_state`.
    An earlier export at `out` is replaced, and any other file only with `force`.
    """
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise missing_extra("onnx", "Exporting to ONNX")
    from ramcade.policies.onnx import is_export, to_onnx

    check_output(out, force or is_export(Path(out).expanduser()))
    policy = load(run)
    if policy.spec.head == "uniform":
        raise RamcadeError(f"{Path(run)} is the random agent, which has learned nothing to export.")
    write_bytes(out, to_onnx(policy))
    return Path(out)
