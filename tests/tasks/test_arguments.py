"""A Gymnasium env's arguments come back from a run as they were given."""

import enum
from collections import OrderedDict, defaultdict, namedtuple
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.tasks.arguments import decode_arguments


class Prizes(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, prizes=None, extra=None):
        self.prizes, self.extra = prizes or {}, extra

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.prizes.get(action, 0), True, False, {}


gymnasium.register("ArgumentPrizes-v0", Prizes)
pytestmark = pytest.mark.filterwarnings("ignore:.*episodes were identical")

VALUES = [
    {0: 1, (1, 2): "a", None: 2, 0.5: 3, True: 4},
    {"$type": "tuple", "value": []},
    ((4, 4), [1, (2,)]),
    {3, 1},
    frozenset({"a"}),
    OrderedDict(b=1, a=2),
    range(1, 9, 2),
    [float("nan"), float("inf"), -float("inf"), -0.0, 1.0, 2**70],
    [np.float32(0.1), np.float64(2), np.int8(-3), np.bool_(True), np.str_("a")],
    np.array([[1, np.nan], [0.1, np.inf]], np.float32),
    np.zeros((0, 3), np.uint8),
    np.asarray(["SF", "HG"], "c"),
    b"\x00\xff",
    Path("maps/a.txt"),
]


def train(out, **env):
    return ramcade.train("ArgumentPrizes-v0", "q-learning", out=out, env=env, steps=500, quiet=True)


def test_a_run_plays_the_env_that_it_was_trained_on(tmp_path):
    run = train(tmp_path / "run", prizes={0: 1, 1: 10})
    assert ramcade.evaluate(run.path, 2).returns == [10, 10]
    assert ramcade.resume(run.path, steps=1000, quiet=True).episodes()[-1]["return"] in (1, 10)


def test_runs_policies_and_recordings_keep_each_value_and_its_type(cli):
    run = train("run", extra=VALUES)
    recording = ramcade.Recording.load(ramcade.evaluate("run", 1).best.save("a.rec"))
    for task in (run.config.task, ramcade.load("run/policy.safetensors").task, recording.task):
        assert list(map(repr, task.env["extra"])) == list(map(repr, VALUES))
    assert [cli("info", path, "--json").json["env"] != {} for path in ("run", "a.rec")] == [True, True]
    ramcade.train("ArgumentPrizes-v0", "bc", demos="a.rec", env={"extra": VALUES}, steps=1, quiet=True)


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "value",
    [len, object(), enum.IntEnum("Mode", "A").A, namedtuple("At", "x")(1), defaultdict(int), np.array([None])],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_stored_is_refused_before_training_and_taken_by_make(tmp_path, value):
    with pytest.raises(RamcadeError, match=r"env\.extra cannot be stored"):
        train(tmp_path / "run", extra=[value])
    assert not (tmp_path / "run").exists()
    ramcade.make("ArgumentPrizes-v0", env={"extra": value}).close()


def test_a_list_that_holds_itself_is_refused(tmp_path):
    with pytest.raises(RamcadeError, match="holds itself"):
        train(tmp_path / "run", extra=circular())


@pytest.mark.parametrize(("kind", "value"), [("code", 1), ("set", [[]]), ("array", ["O", [1], [1]]), ("range", [])])
def test_damaged_arguments_are_a_value_error(kind, value):
    with pytest.raises(ValueError, match="damaged"):
        decode_arguments({"a": {"$type": kind, "value": value}})
