"""How many cores there are to use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROC_SELF = Path("/proc/self")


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
