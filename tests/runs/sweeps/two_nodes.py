"""Sweeps on a two-node Ray cluster, kills one node half-way, and prints what happened as JSON.

test_cluster.py runs it as the first process of new network, process and mount namespaces, so when it ends, all of Ray
ends with it. The cluster lives in a second mount namespace, where the caller's folder is hidden.
"""

import faulthandler
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

SECONDS = 400
NODE = {"num_cpus": 1, "object_store_memory": 80 * 2**20, "include_dashboard": False}


def host(callers_folder):
    """Prints the cluster's address, and kills its second node when a line comes."""
    subprocess.run(["mount", "-t", "tmpfs", "none", callers_folder], check=True)
    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args=NODE)  # leaves a token in the scratch home, for the caller
    doomed = cluster.add_node(**NODE)
    print(cluster.address, flush=True)
    input()
    cluster.remove_node(doomed, allow_graceful=False)
    print("killed", flush=True)
    signal.pause()


def call(brake):
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    import ramcade
    from ramcade.runs.folder import Run
    from ramcade.runs.sweeps import cluster

    report = {}
    try:
        ramcade.sweep("study.toml", "out", ray="127.0.0.1:6379")
    except ramcade.RamcadeError as error:
        report["without_cluster"] = str(error)
    command = ["unshare", "--mount", sys.executable, __file__, "host", Path.cwd()]
    nodes = subprocess.Popen(command, cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    address = nodes.stdout.readline().strip()

    def kill_half_way():
        while len(saved := [path.parent for path in Path("out").glob("*/checkpoint.safetensors")]) < 2:
            time.sleep(0.1)
        report["before_kill"] = {folder.name: Run.open(folder).metrics() for folder in saved}
        print(file=nodes.stdin, flush=True)
        nodes.stdout.readline()
        Path(brake).unlink()

    threading.Thread(target=kill_half_way, daemon=True).start()
    cluster.FETCH_SECONDS = 0
    report["runs"] = ramcade.sweep("study.toml", "out", ray=address).rows()
    print(json.dumps(report), flush=True)


if __name__ == "__main__":
    role, argument = sys.argv[1:]
    first = os.getpid() if role == "call" else os.getppid()
    if first != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Ray may only start in a process namespace of its own, with no network but loopback.")
    {"call": call, "host": host}[role](argument)
