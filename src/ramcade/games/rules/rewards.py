"""Compiles each kind of reward term to a node for its reward on one frame."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from ramcade.errors import RamcadeError
from ramcade.games.rules.expressions import Value, as_list, as_scalar, flatten
from ramcade.games.rules.graph import Graph, Node
from ramcade.games.schema import Term

Translate = Callable[[object], Value]


class NoveltyInputs(NamedTuple):
    """What a novelty term reads from RAM. The env computes its reward, once a step, as it needs a table of visits."""

    enabled: Node
    weight: Node
    restarts: Node
    """How many times the term's visit counts have been cleared in this episode."""
    cell: list[Node]
    """The numbers that identify a cell. Empty for screen novelty."""


def compile_novelty(graph: Graph, term: Term, translate: Translate, cell: list[Node], valid: Node) -> NoveltyInputs:
    """Return a novelty term's inputs. `valid` is whether `cell` is meaningful on this frame."""
    restarts = graph.constant(0)
    if term.restart is not None:
        restarts = graph.state(0, lambda count: count + _rising_edge(as_scalar(translate(term.restart)))).current
    when = graph.constant(1) if term.when is None else as_scalar(translate(term.when))
    return NoveltyInputs(valid.minimum(when.as_bool()), as_scalar(translate(term.weight)), restarts, cell)


def compile_term(graph: Graph, term: Term, translate: Translate) -> Node:
    """Return a term's weighted reward on one frame. That of a novelty term is 0, since the env computes it."""

    def scalar(source: object) -> Node:
        return as_scalar(translate(source))

    if term.kind == "novelty":
        return graph.constant(0)
    enabled = graph.constant(1) if term.when is None else scalar(term.when).as_bool()
    # A difference spans two frames. `when` must hold on both, or a reset that it is meant to mask would be rewarded.
    enabled_on_both = enabled.minimum(graph.previous(enabled))
    if term.kind == "value":
        reward = enabled.where(scalar(term.value), 0)
    elif term.kind == "event":
        reward = enabled.where(_rising_edge(scalar(term.event)), 0)
    elif term.kind == "record":
        restart = None if term.restart is None else scalar(term.restart)
        reward = enabled_on_both.where(_record_reward(scalar(term.record), term, enabled, restart), 0)
    elif term.kind == "waypoints":
        advance = None if term.advance is None else _rising_edge(scalar(term.advance))
        targets = [flatten(graph, target) for target in as_list(translate(term.waypoints))]
        position = flatten(graph, translate(term.position))
        reward = _waypoint_reward(targets, position, term, enabled_on_both, advance)
    else:
        reward = enabled_on_both.where(_change_reward(scalar(getattr(term, term.kind)), term), 0)
    return reward * scalar(term.weight)


def _rising_edge(condition: Node) -> Node:
    """Return 1 on a frame on which a condition turns true."""
    return condition.as_bool() > condition.graph.previous(condition.as_bool())


def _delta(x: Node, term: Term) -> Node:
    """Return the change since the previous frame. For a counter that wraps, it is the change of least magnitude."""
    delta = x - x.graph.previous(x)
    if term.wrap is None:
        return delta
    return (delta + term.wrap // 2) % term.wrap - term.wrap // 2


def _exceeds_max_jump(delta: Node, term: Term) -> Node:
    return delta.graph.constant(0) if term.max_jump is None else abs(delta) > term.max_jump


def _change_reward(x: Node, term: Term) -> Node:
    """Return the change in x. A `gain` term takes only increases."""
    delta = _delta(x, term)
    jumped = _exceeds_max_jump(delta, term)
    if term.kind == "gain":
        delta = delta.maximum(0)
    return jumped.where(0, delta)


def _record_reward(x: Node, term: Term, enabled: Node, restart: Node | None) -> Node:
    """Return how far x is above its maximum so far."""
    graph = x.graph
    delta = _delta(x, term)
    unwrapped = x if term.wrap is None else graph.state(x, lambda total: total + delta).current
    jumped = _exceeds_max_jump(delta, term)
    if restart is None:
        restart = jumped

    def update_best(best: Node) -> Node:
        return restart.where(unwrapped, enabled.where(best.maximum(unwrapped), best))

    best = graph.state(unwrapped, update_best).previous
    return restart.where(0, jumped.where(0, (unwrapped - best).maximum(0)))


def _waypoint_reward(
    targets: list[list[Node]], position: list[Node], term: Term, enabled: Node, advance: Node | None
) -> Node:
    """Return the decrease in the Manhattan distance to the current target, plus the bonus on moving to the next."""
    if not position or not targets or any(len(target) != len(position) for target in targets):
        raise RamcadeError(f"Give one or more waypoints of {len(position)} numbers each, as the position has.")
    graph = enabled.graph

    def distance(point: list[Node], index: Node) -> Node:
        selected = targets[0]
        for i, target in enumerate(targets[1:], 1):
            selected = [(index < i).where(earlier, later) for earlier, later in zip(selected, target, strict=True)]
        return reduce(Node.__add__, (abs(a - b) for a, b in zip(point, selected, strict=True)))

    def advances(index: Node) -> Node:
        arrived = advance
        if arrived is None:
            arrived = enabled.where((distance(position, index) > term.radius).logical_not(), 0)
        return (index < len(targets)).where(arrived, 0)

    index = graph.state(0, lambda index: index + advances(index)).previous
    previous_position = [graph.previous(coordinate) for coordinate in position]
    progress = distance(previous_position, index) - distance(position, index)
    has_target = enabled.minimum(index < len(targets))
    shaping = has_target.where(_exceeds_max_jump(progress, term).where(0, progress), 0)
    return shaping + advances(index) * term.bonus
