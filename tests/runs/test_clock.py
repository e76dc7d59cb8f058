import subprocess
import sys

from ramcade.runs.clock import Clock

WORKER = """
import sys, time
for _ in sys.stdin:
    until = time.process_time() + 0.3
    while time.process_time() < until:
        pass
    print(flush=True)
"""


def test_core_seconds_count_a_worker_process_once_while_it_runs_and_after_it_ends(monkeypatch):
    monkeypatch.setattr("time.process_time", lambda: 0)  # leaves the worker's time alone
    clock = Clock()
    clock.start()
    with subprocess.Popen([sys.executable, "-c", WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        for _ in range(2):
            worker.stdin.write(b"\n")
            worker.stdin.flush()
            worker.stdout.readline()
            clock.lap()
            assert clock.lap_core_seconds > 0.25
    clock.lap()
    assert clock.lap_core_seconds < clock.core_seconds / 3
