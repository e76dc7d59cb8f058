"""Parallelism within a process: how many cores it may use, and a pool of threads."""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

PROC_SELF = Path("/proc/self")


class ThreadPool:
    """Runs calls that release the GIL on `threads` threads, of which the caller's is one.

    Worker threads start on first use. They start again after `close`, and in a forked child, which inherits none.
    """

    def __init__(self, threads: int, name: str) -> None:
        self.threads = threads
        self._name = name
        self._executor: ThreadPoolExecutor | None = None
        self._pid = 0

    def run(self, function: Callable[..., object], calls: Sequence[tuple[Any, ...]]) -> None:
        """Call `function(*arguments)` once for each tuple in `calls`, in parallel.

        No call is still running when this returns, or when it raises the exception of a call that failed.
        """
        with self.running(function, calls):
            pass

    @contextmanager
    def running(self, function: Callable[..., object], calls: Sequence[tuple[Any, ...]]) -> Iterator[None]:
        """Do as `run`, but let the caller's thread do other work first: it takes its share on leaving the context."""
        if self.threads == 1 or len(calls) < 2:
            yield
            for arguments in calls:
                function(*arguments)
            return
        if self._executor is None or self._pid != os.getpid():
            self._executor = ThreadPoolExecutor(self.threads - 1, self._name)
            self._pid = os.getpid()
        futures = [self._executor.submit(function, *arguments) for arguments in calls[1:]]
        try:
            yield
            function(*calls[0])
            for future, arguments in zip(futures, calls[1:], strict=True):
                if future.cancel():  # No worker has started it, and running it here is quicker than waiting for one.
                    function(*arguments)
                else:
                    future.result()
        finally:
            for future in futures:
                if not future.cancel():
                    future.exception()  # Waits without raising.

    def close(self) -> None:
        """Stop the worker threads."""
        if self._executor is not None and self._pid == os.getpid():
            self._executor.shutdown()
        self._executor = None


def one_blas_thread() -> AbstractContextManager[object]:
    """Return a context in which NumPy's BLAS uses one thread, so that its results do not depend on the cores."""
    limiter: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limiter


@cache
def _libraries() -> Any:
    """Return the thread pools of the loaded libraries. Finding them takes milliseconds."""
    import numpy  # noqa: F401 (it loads its BLAS)

    return ThreadpoolController()


def usable_cores() -> int:
    """Return how many cores this process may use: its CPU affinity, capped by cgroup quotas (`docker --cpus`)."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _cgroup_folders():
        # The first file is cgroup v2's and the pair is v1's. With no limit, the quota is "max" or -1.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def _cgroup_folders() -> Iterator[Path]:
    """Yield the folders of this process's CPU cgroup and of its ancestors, whose quotas also bind it."""
    try:
        memberships, mounts = (os.fsdecode((PROC_SELF / name).read_bytes()) for name in ("cgroup", "mountinfo"))
    except OSError:  # not Linux
        return
    cgroups = {}
    for membership in memberships.splitlines():
        _, controllers, path = membership.split(":", 2)
        if not controllers:
            cgroups["cgroup2"] = Path(path)
        elif "cpu" in controllers.split(","):
            cgroups["cgroup"] = Path(path)
    for mount in mounts.splitlines():
        # A container may mount only its own part of the hierarchy, which begins at `root`.
        root, mount_point = mount.split(" ")[3:5]
        cgroup = cgroups.get(mount.partition(" - ")[2].partition(" ")[0])
        if cgroup and cgroup.is_relative_to(root):
            inside = cgroup.relative_to(root)
            yield from (mount_point / folder for folder in (inside, *inside.parents))


def detached() -> dict[str, Any]:
    """Return options for `Popen`. Ctrl-C must arrive once, through the parent: a second one would skip the saving."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def start_worker_process(module: str) -> "subprocess.Popen[bytes]":
    """Run a module in a fresh interpreter, on one thread, with pipes to its standard input and output."""
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    # The worker gets our import path, so that it finds the module of a `module:Env-v0` too.
    paths = os.pathsep.join(path or str(Path.cwd()) for path in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | one_thread | {"PYTHONPATH": paths},
        **detached(),
    )
