"""Starting a Ray node, and connecting to a cluster, with token authentication and without Ray's usage reporting.

`ray start --head` always runs the dashboard's process. Even with the dashboard and usage statistics off, that process
queries the clouds' metadata addresses and posts to Ray's server. No option stops it, so nodes are started here through
the class behind `ray start`, without that process.
"""

import ipaddress
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from ramcade.errors import RamcadeError, missing_extra
from ramcade.parallel import usable_cores

OLDEST_RAY = (2, 61)
"""Earlier releases ignore the token unless told otherwise, or have none."""
DEFAULT_PORT = 6379
WORKER_PORTS = {"min_worker_port": 10_002, "max_worker_port": 19_999}
"""The range of `ray start`, which firewalls are set up for."""
CONNECT_SECONDS = 5
LOOPBACK = "127.0.0.1"
NO_REPORTING = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}


def run_head(address: str, cores: int | None, on_start: Callable[[str], None]) -> None:
    """Run a cluster's head at HOST[:PORT] until interrupted. Call `on_start` with its address once it is up."""
    try:
        with socket.create_server(_host_and_port(address, DEFAULT_PORT)) as listener:
            host, port = listener.getsockname()
        if ipaddress.ip_address(host).is_unspecified:
            raise ValueError("the other nodes need one address to reach it at")
    except (OSError, ValueError) as error:
        raise RamcadeError(
            f"Cannot start a head at {address}: {error}. Give an IPv4 address of this machine, and a free port."
        ) from error
    _run_node(host, cores, on_start, head=True, gcs_server_port=port)


def run_node(address: str, cores: int | None, on_start: Callable[[str], None]) -> None:
    """Add this machine to the cluster at HOST[:PORT] until interrupted. Call `on_start` once it has joined."""
    with _join_errors(address):
        host, port = _host_and_port(address, DEFAULT_PORT)
        own_host, head_host = _probe(host, port)
    _run_node(own_host, cores, on_start, head=False, gcs_address=f"{head_host}:{port}")


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Connect to a running cluster, and yield its number of cores. A caller who is connected already stays so."""
    ray = _import_ray()
    is_our_connection = not ray.is_initialized()
    if is_our_connection:
        with _join_errors(address):
            try:
                _connect(ray, address)
            except ray.exceptions.RayError as error:  # such as a missing token, whose remedy Ray gives
                raise RamcadeError(f"Cannot join the Ray cluster at {address}: {error}") from error
    # Once disconnected, Ray answers any call by starting a head. After a second Ctrl-C, threads may still be calling.
    hook = ray._private.auto_init_hook
    auto_connect = hook.enable_auto_connect
    hook.enable_auto_connect = False
    try:
        yield int(sum(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]))
        hook.enable_auto_connect = auto_connect
    finally:
        if is_our_connection:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    """Call `ray.init`, but only with an address that accepts a connection. Given some others, it starts a head."""
    if address == "auto":
        address = ray._private.services.get_ray_address_from_environment(address, None)
    _, head_host = _probe(*_host_and_port(address.removeprefix("ray://")))
    if ipaddress.ip_address(head_host).is_loopback and not _has_outside_node(ray):
        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # or Ray swaps loopback for the outside address
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler exits without saving


def _has_outside_node(ray: Any) -> bool:
    """Return whether a node on this machine knows its head by an address other than loopback."""
    return any(not address.startswith(f"{LOOPBACK}:") for address in ray._private.services.find_gcs_addresses())


def _run_node(host: str, cores: int | None, on_start: Callable[[str], None], head: bool, **options: Any) -> None:
    if cores is not None and not 0 <= cores <= (os.cpu_count() or cores):
        raise RamcadeError(f"This machine can offer from 0 to {os.cpu_count()} cores, not {cores}.")
    is_loopback = ipaddress.ip_address(host).is_loopback
    # Ray reads these on import. Despite its name, the second decides on every system whether a node leaves loopback.
    os.environ.update(NO_REPORTING, RAY_AUTH_MODE="token", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=str(int(not is_loopback)))
    ray = _import_ray()
    parameters = ray._private.parameter.RayParams(
        node_ip_address=LOOPBACK if is_loopback else host,
        num_cpus=usable_cores() if cores is None else cores,
        resources={"TPU": 0},  # Ray asks Google's metadata address about any that it finds
        include_dashboard=False,
        **WORKER_PORTS,
        **options,
    )
    try:
        token_setup = ray._private.authentication.authentication_token_setup
        token_setup.ensure_token_if_auth_enabled(create_token_if_missing=head)
        node = _node_without_dashboard(ray)(parameters, head=head, shutdown_at_exit=False, spawn_reaper=True)
    except RamcadeError:
        raise
    except Exception as error:  # Ray raises a plain Exception if the node is slow to start.
        raise RamcadeError(f"Ray could not start: {error}") from error
    try:
        on_start(node.gcs_address)
        while not (failed := [name for name, process in node.dead_processes() if process.returncode]):
            time.sleep(1)
        raise RamcadeError(f"Ray's {failed[0]} has stopped, perhaps with the head. See {node.get_logs_dir_path()}.")
    finally:
        node.kill_all_processes(check_alive=False, allow_graceful=True)


def _node_without_dashboard(ray: Any) -> Any:
    """Return a subclass of Ray's Node that never starts the dashboard's process."""
    base = ray._private.node.Node
    if not hasattr(base, "start_api_server"):
        raise RamcadeError(f"ramcade cannot turn off the reporting of Ray {ray.__version__}. Install Ray 2.61.")
    return type("Node", (base,), {"start_api_server": lambda *_, **__: None})


def _import_ray() -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise missing_extra("ray", "A cluster") from None
    if tuple(map(int, ray.__version__.split(".")[:2])) < OLDEST_RAY:
        raise RamcadeError(
            f"Ray {ray.__version__} lets anyone who can reach a cluster run code on it. "
            "On each node, run: pip install 'ray>=2.61'"
        )
    return ray


def _host_and_port(address: str, default_port: int | None = None) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    port = default_port if parts.port is None else parts.port
    if not parts.hostname or not port or parts.netloc != address:
        expected = "not HOST:PORT" if default_port else "neither HOST:PORT nor auto"
        raise ValueError(f"{address!r} is {expected}")
    return parts.hostname, port


def _probe(host: str, port: int) -> tuple[str, str]:
    """Return the IP addresses of this machine and of the head. If no head answers, Ray would try for minutes."""
    with socket.create_connection((host, port), CONNECT_SECONDS) as connection:
        return connection.getsockname()[0], connection.getpeername()[0]


@contextmanager
def _join_errors(address: str) -> Iterator[None]:
    """Turn a failure to reach a cluster into a RamcadeError."""
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        source = " (from RAY_ADDRESS)" if address == "auto" and os.getenv("RAY_ADDRESS") else ""
        raise RamcadeError(
            f"Cannot join a Ray cluster at {address}{source}: {str(error).rstrip('.')}. "
            "Give the address that `ramcade cluster head` printed."
        ) from error
