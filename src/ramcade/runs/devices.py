"""Where, and on how many threads, torch works."""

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

    Both also make a seed give the same weights whatever the number of cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_num_threads(threads)
