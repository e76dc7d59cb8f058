import numpy as np
import pytest

from ramcade.envs.make import make_env
from ramcade.envs.playback import record, replay
from ramcade.policies.policy import Policy
from ramcade.policies.spec import PolicySpec, input_specs
from ramcade.studio.inspector import SNAPSHOT_INTERVAL, PolicyInspector
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.resolve import resolve

X = 0x20
"""The low byte of the player's x in Cavern."""
RIGHT = 0x80
RAM_SIZE = 2048
FRAME_SKIP = 2


def inspect_linear_policy(head, stack=1, second_bias=lambda xs: 0):
    """Stand still and then walk right, and inspect a policy whose first action scores x while the others score 0.

    Return the inspector, and x at each step.
    """
    task = resolve(TaskConfig(game="cavern", obs=["ram"], frame_skip=FRAME_SKIP, stack=stack))
    recording = record(task, np.array([0] * 40 + [RIGHT] * 40), "script")
    with make_env(task, threads=1) as envs:
        spec = PolicySpec(inputs=input_specs(envs), actions=len(task.actions), head=head)
        xs = [int(step.observations.ravel()[X - RAM_SIZE]) for step in replay(recording, envs)]
    weight = np.zeros((stack * RAM_SIZE, spec.actions), np.float32)
    weight[X - RAM_SIZE, 0] = 1  # In the newest observation.
    weights = {"actor.0.weight": weight, "actor.0.bias": np.zeros(spec.actions, np.float32)}
    weights["actor.0.bias"][1] = second_bias(xs)
    return PolicyInspector(Policy(spec, weights, task.config), recording), xs


@pytest.mark.parametrize("stack", [1, 3])
def test_saliency_is_the_lead_that_is_lost_when_a_byte_takes_its_commonest_other_value(stack):
    inspector, xs = inspect_linear_policy("values", stack)
    first_x = xs[0]
    assert xs[SNAPSHOT_INTERVAL] == first_x < xs[30] < xs[37]
    for step in (37, 30, 37):
        (byte,) = inspector.saliency(FRAME_SKIP * step)
        assert byte == (X, xs[step], pytest.approx((xs[step] - first_x) / xs[step]))
    assert inspector.saliency(0) == []  # Every other value of x adds to the lead.


def test_a_byte_that_changes_the_best_action_has_a_saliency_of_one():
    inspector, xs = inspect_linear_policy("values", second_bias=lambda xs: xs[30] - 1)
    assert inspector.saliency(FRAME_SKIP * 30) == [(X, xs[30], 1.0)]


def test_outputs_are_the_q_values_of_the_step_that_a_frame_is_in():
    inspector, xs = inspect_linear_policy("values")
    for frame, step in ((60, 30), (61, 30), (62, 31), (999, 40)):
        outputs = inspector.outputs(frame)
        assert (outputs["kind"], outputs["values"][:2]) == ("Value", [xs[step], 0])


def test_logits_are_shown_as_probabilities():
    inspector, _ = inspect_linear_policy("actor-critic")
    outputs = inspector.outputs(60)
    assert (outputs["kind"], outputs["values"][:2]) == ("Probability", pytest.approx([1, 0], abs=1e-6))
