"""The kinds of reward term. Each becomes an expression for what it pays on one frame."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from ramcade.errors import RamcadeError
from ramcade.games.rules.functions import Value, as_scalar, flat, listed
from ramcade.games.rules.graph import Graph, Node
from ramcade.games.schema import Term


class Novel(NamedTuple):
    """What a novelty term asks of RAM. It is paid by the env, once a step, since it needs a memory of any size."""

    counts: Node
    weight: Node
    restarts: Node
    """How often the term's memory has been emptied in this episode."""
    cell: list[Node]
    """Empty for the screen."""


def novel(graph: Graph, term: Term, translate: Callable[[object], Value], cell: list[Node], counts: Node) -> Novel:
    restarts = graph.number(0)
    if term.restart is not None:
        restarts = graph.remember(0, lambda last: last + _turns_true(as_scalar(translate(term.restart))))[1]
    when = graph.number(1) if term.when is None else as_scalar(translate(term.when))
    return Novel(counts.at_most(when.truth()), as_scalar(translate(term.weight)), restarts, cell)


def payment(graph: Graph, term: Term, translate: Callable[[object], Value]) -> Node:
    def number(source: object, default: float = 0) -> Node:
        return graph.number(default) if source is None else as_scalar(translate(source))

    if term.kind == "novelty":
        return graph.number(0)
    counts = number(term.when, 1).truth()
    # A difference spans two frames. Both must count, or a reset that the mask is meant to hide would be paid.
    both_count = counts.at_most(graph.previous(counts))
    if term.kind == "value":
        amount = counts.pick(number(term.value), 0)
    elif term.kind == "event":
        amount = counts.pick(_turns_true(number(term.event)), 0)
    elif term.kind == "record":
        restart = None if term.restart is None else number(term.restart)
        amount = both_count.pick(_record(number(term.record), term, counts, restart), 0)
    elif term.kind == "waypoints":
        advance = None if term.advance is None else _turns_true(number(term.advance))
        targets = [flat(graph, target) for target in listed(translate(term.waypoints))]
        amount = _waypoints(targets, flat(graph, translate(term.position)), term, both_count, advance)
    else:
        step = _step(number(getattr(term, term.kind)), term)
        amount = both_count.pick(_jumps(step, term).pick(0, step.at_least(0) if term.kind == "gain" else step), 0)
    return amount * number(term.weight)


def _turns_true(condition: Node) -> Node:
    return condition.truth() > condition.graph.previous(condition.truth())


def _step(x: Node, term: Term) -> Node:
    """The change since the last frame; the short way round, for a counter that wraps."""
    step = x - x.graph.previous(x)
    return step if term.wrap is None else (step + term.wrap // 2) % term.wrap - term.wrap // 2


def _jumps(step: Node, term: Term) -> Node:
    return step.graph.number(0) if term.max_jump is None else abs(step) > term.max_jump


def _record(x: Node, term: Term, counts: Node, restart: Node | None) -> Node:
    graph, step = x.graph, _step(x, term)
    level = x if term.wrap is None else graph.remember(x, lambda last: last + step)[1]
    jumps = _jumps(step, term)
    anew = jumps if restart is None else restart
    best, _ = graph.remember(level, lambda last: anew.pick(level, counts.pick(last.at_least(level), last)))
    return anew.pick(0, jumps.pick(0, (level - best).at_least(0)))


def _waypoints(targets: list[list[Node]], position: list[Node], term: Term, counts: Node, advance: Node | None) -> Node:
    if not position or not targets or any(len(target) != len(position) for target in targets):
        raise RamcadeError(f"Give one or more waypoints of {len(position)} numbers each, as the position has.")
    graph = counts.graph

    def distance(point: list[Node], index: Node) -> Node:
        aim = targets[0]
        for later, target in enumerate(targets[1:], 1):
            aim = [(index < later).pick(old, new) for old, new in zip(aim, target, strict=True)]
        return reduce(Node.__add__, (abs(at - to) for at, to in zip(point, aim, strict=True)))

    def passes(index: Node) -> Node:
        arrived = counts.pick((distance(position, index) > term.radius).negated(), 0) if advance is None else advance
        return (index < len(targets)).pick(arrived, 0)

    index, _ = graph.remember(0, lambda last: last + passes(last))
    fall = distance([graph.previous(at) for at in position], index) - distance(position, index)
    return counts.at_most(index < len(targets)).pick(_jumps(fall, term).pick(0, fall), 0) + passes(index) * term.bonus
