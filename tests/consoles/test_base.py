import os

import pytest

from ramcade.consoles import base

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


@pytest.mark.parametrize(
    ("membership", "root", "kind", "quotas", "cores"),
    [
        pytest.param("0::/", "/", V2, {"": "200000"}, 2, id="docker --cpus 2"),
        pytest.param("0::/", "/", V2, {"": "max"}, 64, id="no limit"),
        pytest.param("0::/", "/", V2, {"": "10000"}, 1, id="a tenth of a core"),
        pytest.param("0::/", "/", V2, {"": "9900000"}, 64, id="more than the affinity"),
        pytest.param("0::/a/b/c", "/", V2, {"a": "250000", "a/b": "800000", "a/b/c": "max"}, 3, id="an ancestor's"),
        pytest.param("0::/a", "/", V2, {"a": "max", "other": "100000"}, 64, id="another group's"),
        pytest.param("4:cpu,cpuacct:/a/b\n3:cpuset:/\n0::/", "/", V1, {"": "-1", "a": "400000"}, 4, id="v1"),
        pytest.param("4:cpu,cpuacct:/docker/1/a", "/docker/1", V1, {"": "600000", "a": "500000"}, 5, id="v1 in docker"),
    ],
)
def test_usable_cores_keep_to_cgroup_quotas(tmp_path, monkeypatch, membership, root, kind, quotas, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(base, "PROC_SELF", tmp_path)
    assert base.usable_cores() == 64  # a system without cgroups
    (tmp_path / "cgroup").write_text(membership + "\n")
    (tmp_path / "mountinfo").write_text(
        f"25 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n37 25 0:33 {root} {tmp_path / 'fs'} rw shared:9 - {kind}\n"
    )
    for group, quota in quotas.items():
        (folder := tmp_path / "fs" / group).mkdir(parents=True)
        files = (
            {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": 100000} if kind == V1 else {"cpu.max": f"{quota} 100000"}
        )
        for name, text in files.items():
            (folder / name).write_text(f"{text}\n")
    assert base.usable_cores() == cores
