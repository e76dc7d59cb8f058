import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from ramcade import parallel
from ramcade.parallel import ThreadPool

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
    monkeypatch.setattr(parallel, "PROC_SELF", tmp_path)
    assert parallel.usable_cores() == 64  # a system without cgroups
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
    assert parallel.usable_cores() == cores


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("calls", [0, 1, 9])
def test_a_pool_makes_each_call_once(threads, calls):
    made = []
    with closing(ThreadPool(threads, "test")) as pool:
        pool.run(made.append, [(number,) for number in range(calls)])
    assert sorted(made) == list(range(calls))


def test_calls_run_at_once_and_again_after_close():
    pool = ThreadPool(3, "closing")
    barrier = threading.Barrier(3, timeout=30)  # It breaks unless three threads wait at once.
    for _ in range(2):
        pool.run(barrier.wait, [()] * 3)
        pool.close()
        assert not [thread for thread in threading.enumerate() if thread.name.startswith("closing")]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_exception_is_raised_once_the_other_calls_have_ended(failing):
    barrier = threading.Barrier(3, timeout=30)
    ended = []

    def work(number):
        barrier.wait()
        if number == failing:
            raise ValueError("failed")
        time.sleep(0.02 * number)
        ended.append(number)

    with closing(ThreadPool(3, "test")) as pool:
        with pytest.raises(ValueError, match="failed"):
            pool.run(work, [(0,), (1,), (2,)])
        assert set(ended) == {0, 1, 2} - {failing}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_threads_of_its_own():
    program = """
import os, threading
from ramcade.parallel import ThreadPool
pool = ThreadPool(2, "test")
pool.run(threading.Barrier(2, timeout=30).wait, [(), ()])
if os.fork() == 0:
    pool.run(threading.Barrier(2, timeout=30).wait, [(), ()])
    print("done")
else:
    os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "done\n"
