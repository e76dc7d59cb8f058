import re
import tracemalloc
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import ramcade
from ramcade import RamcadeError

BYTES = spaces.Box(0, 255, (2,), np.uint8)
FLOATS = spaces.Box(-np.inf, np.inf, (2,))


class Fixed(gymnasium.Env):
    """Always observes the same, and ends after two steps."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.value, {}

    def step(self, action):
        self.steps += 1
        return self.value, 1.0, self.steps == 2, False, {}

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


@pytest.fixture
def register(request):
    game = re.sub(r"\W", "_", request.node.name) + "-v0"

    def register(space=BYTES, value=(0, 0), **members):
        members = {"observation_space": space, "action_space": spaces.Discrete(2), "value": value} | members
        gymnasium.register(game, type("Faulty", (Fixed,), members))
        return game

    yield register
    gymnasium.registry.pop(game, None)


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (BYTES, [0.2, 0.8], r"observed 0.2 at index \[0\], .*uint8"),
        (BYTES, np.array([1, 300]), r"observed 300 at index \[1\], .*uint8"),
        (BYTES, np.array([-1, 0]), r"observed -1 .*uint8"),
        (BYTES, [0, 10**30], r"observed 1e\+30 .*uint8"),
        (BYTES, ["1", "2"], r"observed \['1', '2'\], .*uint8"),
        (spaces.Box(0, 1, (2,), bool), [0, 2], r"observed 2 .*bool"),
        (spaces.Discrete(3), 1.5, r"observed 1.5, .*Discrete\(3\)"),
        (spaces.MultiDiscrete([3, 3]), [0, 0.5], r"observed 0.5 .*MultiDiscrete"),
        (spaces.MultiBinary(2), [0.5, 1], r"observed 0.5 .*MultiBinary"),
        (spaces.Dict(pixels=BYTES), {"pixels": [0, 0.8]}, r"observed 0.8 in 'pixels' .*uint8"),
        (spaces.Tuple([FLOATS, BYTES]), ([0, 0], [0.2, 0]), r"observed 0.2 .*uint8"),
        (spaces.Tuple([FLOATS, spaces.Discrete(3)]), ([0, 0], -1), r"observed -1, .*Discrete\(3\)"),
        (FLOATS, [0, np.nan], r"observed nan at index \[1\], and an agent needs finite"),
        (FLOATS, [-np.inf, 0], r"observed -inf .* finite"),
        (FLOATS, [1e300, 0], r"observed 1e\+300 .*float32"),
        (FLOATS, [None, 0], r"observed \[None, 0\]"),
        (spaces.Dict(a=spaces.Dict(b=FLOATS)), {"a": {"b": [np.nan, 0]}}, r"observed nan in 'a'"),
    ],
)
def test_a_value_that_its_space_cannot_hold_is_named(register, space, value, message):
    with pytest.raises(RamcadeError, match=message):
        ramcade.make(register(space, value)).reset(seed=0)


@pytest.mark.parametrize(("space", "value"), [(BYTES, [3.0, 255.0]), (spaces.Box(0, 1, (2,)), np.array([0.1, 7]))])
def test_a_value_of_another_type_that_loses_nothing_is_accepted(register, space, value):
    observation, _ = ramcade.make(register(space, value)).reset(seed=0)
    assert observation.dtype == space.dtype and observation == pytest.approx(value)


def test_training_attributes_a_nan_to_the_env(register, cli):
    game = register(FLOATS, step=lambda self, action: ([np.nan, 0], 0, False, False, {}))
    result = cli("train", game, "--steps", 16, "--set", "envs=2")
    assert "observed nan" in result.err and "learning_rate" not in result.err


@pytest.mark.parametrize("method", ["__init__", "reset", "step", "render", "close"])
@pytest.mark.parametrize("kind", [RuntimeError, SystemExit])
def test_any_exception_of_the_envs_is_reported_with_its_line(register, method, kind, tmp_path):
    def fail(*_, **__):
        raise kind("no display")

    game = register(**{method: fail})
    with pytest.raises(RamcadeError, match=rf"raised {kind.__name__}: no display \(test_faulty_envs.py, line \d+\)"):
        ramcade.watch(lambda _: 0, tmp_path / "play.mp4", game=game, episodes=1)


def test_a_failure_to_close_does_not_hide_the_first_error(register):
    game = register(step=lambda self, action: 1 / 0, close=lambda self: [][0])
    with pytest.raises(RamcadeError, match="ZeroDivisionError"):
        ramcade.evaluate(lambda _: 0, 1, game=game)


def test_a_module_that_fails_on_import_is_reported_with_its_line(cli, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("broken_maze.py").write_text("\nraise RuntimeError('no licence')")
    for more in ([], ["--set", "size=3"]):
        assert "no licence (broken_maze.py, line 2)" in cli("train", "broken_maze:Maze-v0", *more).err


def test_an_env_without_spaces_is_told_so(register):
    with pytest.raises(RamcadeError, match="has no action_space"):
        ramcade.make(register(action_space=None))


@pytest.mark.slow
@pytest.mark.parametrize("claims_in", ["__init__", "reset"])
def test_an_env_that_allows_one_instance_trains_and_is_evaluated(register, cli, claims_in):
    owners = set()

    def claim(self, **arguments):
        if owners - {self}:
            raise RuntimeError("the simulator is already running")
        owners.add(self)
        return getattr(Fixed, claims_in)(self, **arguments)

    game = register(close=lambda self: owners.discard(self), **{claims_in: claim})
    short = "--steps", 16, "--set", "horizon=8", "--set", "validate_every=8"
    assert (cli("train", game, *short, "--set", "envs=2", "--out", "run").status, owners) == (0, set())
    assert cli("eval", "run", "--episodes", 3, "--no-baseline", "--json").json["returns"] == [2] * 3
    assert cli("watch", "run", "--episodes", 1).status == 0


@pytest.mark.parametrize("agent", ["ppo", "dqn", "q-learning", "random"])
@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"space": spaces.Discrete(10**10), "value": 0}, "too large"),
        ({"space": spaces.Tuple([spaces.Discrete(10**10), FLOATS])}, "too large"),
        ({"space": spaces.MultiBinary(10**10)}, "too large"),
        ({"action_space": spaces.Discrete(10**10)}, "10,000,000,000 actions"),
        ({"action_space": spaces.MultiBinary(10**10)}, "an agent may have 65,536"),
    ],
)
def test_a_huge_space_is_refused(register, cli, members, message, agent):
    result = cli("train", register(**members), "--agent", agent, "--steps", 16)
    if agent == "random" and isinstance(members.get("space"), spaces.Discrete):
        assert result.status == 0  # It has no network or table whose size depends on the space.
    else:
        assert message in result.err


@pytest.mark.parametrize(("size", "envs", "message"), [(10**7, 64, "envs=6 or fewer"), (10**6, 1, "1,000,000 inputs")])
def test_a_huge_box_is_refused_before_it_is_batched(register, cli, size, envs, message):
    game = register(spaces.Box(0, 1, (size,)), np.zeros(size, np.float32))
    ramcade.train  # noqa: B018 (imports it before memory is traced)
    tracemalloc.start()
    result = cli("train", game, "--set", f"envs={envs}")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert message in result.err and peak < 200e6
