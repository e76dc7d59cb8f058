"""Sweeps on a two-node Ray cluster, kills one node half-way, and prints what happened as JSON.

test_cluster.py runs it as the first process of new network, process and mount namespaces, so when it ends, all of Ray
ends with it. Each node is a `ramcade cluster` command in a mount namespace where the caller's folder is hidden.
"""

import faulthandler
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

SECONDS = 400
ADDRESS = "127.0.0.1:6379"


def start_node(role, **variables):
    """Return the process, and its output, once it has joined the cluster or exited."""
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', Path.cwd()]
    command = [*hiding, sys.executable, "-m", "ramcade", "cluster", role, ADDRESS, "--cores", "1"]
    own = {"RAMCADE_HOME": str(Path.home() / role), "RAY_AUTH_MODE": "disabled"}  # the command must overrule the second
    node = psutil.Popen(command, cwd="/", env=os.environ | own | variables, stderr=subprocess.PIPE, text=True)
    output = ""
    for line in node.stderr:
        output += line
        if "is in the cluster" in line:
            break
    print(output, file=sys.stderr)
    return node, output


def running(processes):
    return [each.name() for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def main(slow_flag):
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    import ramcade
    from ramcade.runs.run import Run
    from ramcade.sweeps import cluster

    report = {}
    try:
        ramcade.sweep("study.toml", "out", ray=ADDRESS)
    except ramcade.RamcadeError as error:
        report["without_cluster"] = str(error)
    head, _ = start_node("head")
    _, report["wrong_token"] = start_node("join", RAY_AUTH_TOKEN="0" * 64)
    doomed, output = start_node("join")
    assert "is in the cluster" in output

    def kill_half_way():
        while len(saved := [path.parent for path in Path("out").glob("*/checkpoint.safetensors")]) < 2:
            time.sleep(0.1)
        report["before_kill"] = {folder.name: Run.open(folder).metrics() for folder in saved}
        for process in (doomed, *doomed.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        Path(slow_flag).unlink()

    threading.Thread(target=kill_half_way, daemon=True).start()
    cluster.FETCH_SECONDS = 0
    report["runs"] = ramcade.sweep("study.toml", "out", ray="auto").rows()
    searched = ramcade.sweep("search.toml", "searched", ray="auto")
    report["trials"] = [trial.state for trial in searched.trials]
    daemons = head.children()
    head.terminate()
    report["head_status"] = head.wait()
    report["left_running"] = running(daemons)
    print(json.dumps(report), flush=True)


if __name__ == "__main__":
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Ray may only start in a process namespace of its own, with no network but loopback.")
    main(sys.argv[1])
