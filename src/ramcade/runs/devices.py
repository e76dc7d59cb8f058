"""Where, and on how many threads, torch works."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ramcade.errors import RamcadeError, unknown


def pick_device(name: str) -> torch.device:
    available = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    kind, _, index = name.lower().partition(":")
    if kind not in available or not (index or "0").isdecimal():
        raise RamcadeError(unknown("device", name, available))
    if int(index or 0) >= available[kind]:
        raise RamcadeError(f"This PyTorch finds no device {name!r}. Use --device cpu, or install a build that does.")
    return torch.device(kind, int(index)) if index else torch.device(kind)


@contextmanager
def steady_torch() -> Iterator[None]:
    """One thread, because torch's idle workers spin and take the emulator's cores; and repeatable convolutions.

    Both also make a seed give the same weights whatever the number of cores. Subnormal numbers count as zero: Adam's
    moments decay to them wherever a gradient stays zero, and the processor takes a slow path for each.
    """
    threads, flushing = torch.get_num_threads(), sys.float_info.min / 2 == 0
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(flushing)
