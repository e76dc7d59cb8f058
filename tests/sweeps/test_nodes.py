"""Nothing here starts Ray: the calls that would are replaced. test_cluster.py runs the real thing."""

import signal
import socket
from types import SimpleNamespace

import pytest

import ramcade
from ramcade.runs.run import Run
from ramcade.sweeps import sweep as sweep_module
from ramcade.sweeps.cluster import RayWorker
from tests.sweeps.faulty_env import FAULTY

ray = pytest.importorskip("ray")


@pytest.fixture(autouse=True)
def inits(monkeypatch, tmp_path):
    """The addresses that `ray.init` was given. Like the real one, it takes over SIGTERM."""
    addresses = []

    def init(address, **_):
        addresses.append(address)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.setattr(ray._private.auto_init_hook, "enable_auto_connect", True)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": {"CPU": 1}}])
    monkeypatch.setattr(ray._private.node.Node, "__init__", lambda *_, **__: pytest.fail("A node was started"))
    monkeypatch.setattr(ray._private.services, "find_gcs_addresses", set)
    monkeypatch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr("os.environ", {"RAY_TMPDIR": str(tmp_path), "RAMCADE_HOME": str(tmp_path / "home")})
    (tmp_path / "study.toml").write_text(f'game = "{FAULTY}"\nagent = "ppo"\nsteps = 32')
    on_sigterm = signal.getsignal(signal.SIGTERM)
    yield addresses
    signal.signal(signal.SIGTERM, on_sigterm)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("given", "in_environment"),
    [("auto", "local"), ("auto", "local://{}"), ("auto", ""), ("local", ""), ("", "local"), ("local://{}", "")],
)
def test_no_address_makes_a_sweep_start_a_head(cli, monkeypatch, inits, address, given, in_environment):
    monkeypatch.setenv("RAY_ADDRESS", in_environment.format(address))
    result = cli("sweep", "study.toml", "--ray", given.format(address), "--no-report")
    assert (result.status, "Cannot join" in result.err, inits) == (2, True, [])


def test_a_call_that_outlives_an_interrupted_sweep_starts_no_head(inits, address):
    with pytest.raises(KeyboardInterrupt), sweep_module.connected(address):
        raise KeyboardInterrupt
    with pytest.raises(ray.exceptions.RaySystemError, match="not been started"):
        ray.wait([])
    assert inits == [address]


def test_a_ray_that_ignores_the_token_is_refused(cli, monkeypatch, inits, address):
    monkeypatch.setattr(ray, "__version__", "2.60.1")
    for arguments in (["sweep", "study.toml", "--ray", address], ["cluster", "join", address]):
        result = cli(*arguments)
        assert (result.status, "ray>=2.61" in result.err, inits) == (2, True, [])


def test_a_node_that_cannot_start_says_why(cli, address):
    for arguments, complaint in [
        (["head", address], "a free port"),
        (["head", "127.0.0.1:port"], "Cannot start a head"),
        (["join", f"http://{address}"], "Cannot join"),
        (["join", address, "--cores", -1], "cores, not -1"),
    ]:
        result = cli("cluster", *arguments)
        assert (result.status, complaint in result.err) == (2, True), result.err


def test_a_node_that_times_out_gets_a_message_and_no_traceback(cli, monkeypatch, address):
    def time_out(*_, **__):
        raise Exception("The current node timed out during startup.")

    token_setup = ray._private.authentication.authentication_token_setup
    monkeypatch.setattr(token_setup, "ensure_token_if_auth_enabled", lambda **_: None)
    monkeypatch.setattr(ray._private.node.Node, "__init__", time_out)
    result = cli("cluster", "join", address)
    assert (result.status, "Ray could not start: The current node timed out" in result.err) == (2, True)


def test_a_cuda_run_asks_for_a_gpu_that_the_caller_need_not_have(tmp_path, monkeypatch, inits, address):
    asked, handlers = [], []

    def options(**wanted):
        asked.append(wanted)
        handlers.append(signal.getsignal(signal.SIGTERM))
        return SimpleNamespace(remote=lambda: None)

    monkeypatch.setenv("RAY_ADDRESS", address)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    monkeypatch.setattr(ray, "remote", lambda _: SimpleNamespace(options=options))
    monkeypatch.setattr(ray, "kill", lambda _: None)
    monkeypatch.setattr(RayWorker, "_train_on", lambda *_: "There is no node.")
    devices = ["cpu", "cuda", "cuda:1"]
    rows = sweep_module.sweep(tmp_path / "study.toml", tmp_path / "out", ray="auto", device=devices, quiet=True).rows()
    assert [(each["num_cpus"], each["num_gpus"]) for each in asked] == [(1, 0), (1, 1)]
    assert Run.open(rows[1]["run"]).config.run.device == "cuda"
    assert "Ray chooses the GPU" in rows[2]["problem"]
    assert inits == [address] and signal.SIG_IGN not in handlers
    with pytest.raises(ramcade.RamcadeError, match="no device 'cuda'"):
        sweep_module.sweep(tmp_path / "study.toml", tmp_path / "local", device="cuda")
