"""A task's rules: everything but the policy that decides a return. Results are compared only under the same rules."""

import json

from ramcade.tasks.base import Task

TaskRules = frozenset[tuple[str, str]]
"""The name of each rule, and its value as JSON."""

CONTROL_RULES = ("actions", "frame_skip", "press_frames", "patience")
"""These change the return of random play, but leave returns on the same scale."""


def rules_of(task: Task) -> TaskRules:
    """Return a task's rules in a form that can be hashed."""
    return frozenset((name, json.dumps(value, sort_keys=True)) for name, value in task.rules().items())


def return_scale(rules: TaskRules) -> TaskRules:
    """Return the rules that two returns must share in order to be ranked."""
    return frozenset((name, value) for name, value in rules if name not in CONTROL_RULES)


def differing_rules(rule_sets: list[TaskRules]) -> list[str]:
    """Return the names of the rules in which some of these sets differ."""
    return sorted({name for name, _ in frozenset.union(*rule_sets) - frozenset.intersection(*rule_sets)})
