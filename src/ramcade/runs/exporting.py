"""A policy as an ONNX file, which plays without ramcade or torch."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from ramcade.agents.policy import Policy
from ramcade.errors import RamcadeError, missing_extra
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.games.portable import without_paths
from ramcade.runs.loading import load

OPSET = 18


class Graph(nn.Module):
    """From a batch of observations, as the env gives them, to the best action and the score of each."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, parts: list[Tensor]) -> tuple[Tensor, ...]:
        """With a core, its state follows the observation's parts, and its next state follows the scores."""
        inputs, encoder, core = self.policy.blueprint.inputs.values(), self.policy.encoder, self.policy.core
        encoded = encoder(encoder.scale([kind.shrink(part) for kind, part in zip(inputs, parts, strict=False)]))
        features, *state = core(encoded, parts[-1]) if core else [encoded]
        scores: Tensor = self.policy.actor(features)
        return scores.argmax(dim=1), scores, *state


def export_onnx(run: PathLike, out: PathLike, force: bool = False) -> Path:
    """Write the best policy of a run, or any other that `load` takes.

    The graph's input is `observation`, or one for each part of a dictionary; its outputs are `action` and `scores`.
    A recurrent policy also takes `state`, which is zeros as an episode begins, and gives `next_state`.
    An earlier export at `out` is replaced, and any other file only with `force`.
    """
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise missing_extra("onnx", "Exporting to ONNX")
    check_output(out, force or _is_export(Path(out).expanduser()))
    policy = load(run)
    blueprint = policy.blueprint
    if blueprint.head == "uniform":
        raise RamcadeError(f"{Path(run)} is the random agent, which has learned nothing to export.")
    names = [name or "observation" for name in blueprint.inputs]
    names = [f"observation.{name}" if name in ("action", "scores", "state", "next_state") else name for name in names]
    # A batch of one would be taken for a constant size.
    example = [torch.zeros(2, *part.shape, dtype=getattr(torch, part.dtype)) for part in blueprint.inputs.values()]
    outputs = ["action", "scores"]
    if blueprint.core:
        example, names, outputs = (
            [*example, torch.zeros(2, blueprint.core)],
            [*names, "state"],
            [*outputs, "next_state"],
        )
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it lists the operators of packages that we do not use
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                Graph(policy).eval(),
                (example,),
                input_names=names,
                output_names=outputs,
                dynamic_shapes=([{0: torch.export.Dim("batch")}] * len(example),),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this computer
    task = without_paths(policy.task).model_dump(
        mode="json", exclude={"source", "states", "moments"}, exclude_defaults=True
    )
    for key, value in {"rule": blueprint.rule, "task": json.dumps(task)}.items():
        model.metadata_props.add(key=key, value=value)
    write_bytes(out, model.SerializeToString())
    return Path(out)


def _is_export(path: Path) -> bool:
    """Return whether a file is an ONNX model that `export_onnx` wrote."""
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

    try:
        if not path.is_file():
            return False
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except (OSError, DecodeError):
        return False
    return {"rule", "task"} <= {entry.key for entry in model.metadata_props}
