"""A game's rules at work on a batch of consoles: RAM in; rewards, endings, variables and features out."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices
from ramcade.games.compiler import Compiler
from ramcade.games.game import Game
from ramcade.games.graph import Graph, Node
from ramcade.games.machine import ADDRESS_SPACE, Op, Values, execute, judge

SUCCESS, FAILURE = 1, 2


class Program:
    """Some operations of a graph, and the addresses that they read."""

    def __init__(self, graph: Graph, nodes: Sequence[Node]) -> None:
        lines = [[n.op, n.row, *_rows((n.inputs * 3)[:3])] for n in nodes if n.op != Op.GIVEN]
        self.code = np.array(lines, np.int64).reshape(-1, 5)
        self.addresses = graph.addresses(nodes)
        self.columns = np.full(ADDRESS_SPACE, -1, np.int64)
        self.columns[self.addresses] = np.arange(len(self.addresses))

    def run(self, values: Values, lanes: Indices, memory: Bytes) -> None:
        """`memory` holds the bytes at `addresses` for every console."""
        execute(self.code, values, lanes, np.ascontiguousarray(memory[:, None]), 0, self.columns)


class Rules:
    def __init__(self, game: Game, start: str, reward: str, count: int = 1, features: bool = False) -> None:
        compiler = Compiler(game, start)
        graph = compiler.graph
        variables, terms = compiler.variables(), compiler.terms(reward)
        shown = compiler.features() if features else []
        ending = compiler.number("success").pick(SUCCESS, compiler.number("failure") * FAILURE)
        self.position = compiler.position()
        novelties = compiler.novelties(reward)
        self.novelties = {
            name: [each.counts, each.weight, each.restarts, *each.cell] for name, each in novelties.items()
        }
        """Like `position`, these are for `values`."""
        outputs = [ending, *variables.values(), *terms.values(), *self.position, *chain(*self.novelties.values())]
        kept = [node for node in graph.needed([*outputs, *shown]) if node.op == Op.KEEP]
        each_frame = graph.needed([*outputs, *kept])
        done = set(each_frame)
        self.frame_program = Program(graph, each_frame)
        self.feature_program = Program(graph, [node for node in graph.needed(shown) if node not in done])
        self.named = graph.addresses(graph.needed(variables.values()))
        """The addresses behind the variables."""
        self.terms = list(terms)
        self.feature_bounds = np.array([(node.low, node.high) for node in shown], np.float32).reshape(-1, 2).T
        self._whole = {name: node.whole for name, node in variables.items()}
        self._variables, self._terms, self._features = _rows(variables.values()), _rows(terms.values()), _rows(shown)
        self._kept = _rows(node.inputs[0] for node in kept)
        self._first, self._ending = graph.first.row, ending.row
        self._values = graph.table(count)

    def begin(self, lanes: Indices, memory: Bytes) -> None:
        """Take the baselines for new episodes, from the bytes at `frame_program.addresses`. Nothing is paid."""
        self._values[self._first, lanes] = 1
        self.frame_program.run(self._values, lanes, memory)

    def judge(self, trace: Bytes) -> tuple[Values, Indices]:
        """What each term pays over a trace, (consoles, terms), and each console's ending: 0, SUCCESS or FAILURE."""
        self._values[self._first] = 0
        paid = np.zeros((len(trace), len(self.terms)))
        program, trace = self.frame_program, np.ascontiguousarray(trace)
        judge(program.code, self._values, trace, program.columns, self._terms, self._ending, paid)
        return paid, self._values[self._ending].astype(np.int64)

    def variables(self) -> dict[str, NDArray[Any]]:
        """As of the last frame judged."""
        real = self._values[self._variables]
        rounded = real.astype(np.int64)
        return {name: (rounded if whole else real)[i] for i, (name, whole) in enumerate(self._whole.items())}

    def values(self, nodes: Sequence[Node]) -> Values:
        """As of the last frame judged, (nodes, consoles)."""
        return self._values[_rows(nodes)]

    def features(self, lanes: Indices, memory: Bytes) -> NDArray[np.float32]:
        """From the bytes at `feature_program.addresses`."""
        self.feature_program.run(self._values, lanes, memory)
        return self._values[self._features].T[lanes].astype(np.float32, order="C")

    def snapshot(self, lanes: Indices) -> Values:
        """All that the last frame worked out for some consoles, (consoles, values)."""
        return self._values[self.frame_program.code[:, 1], lanes[:, None]]

    def restore(self, snapshots: Values, lanes: Indices) -> None:
        self._values[self.frame_program.code[:, 1], lanes[:, None]] = snapshots

    @property
    def kept(self) -> Values:
        """All that the rules carry from one frame to the next, (values, consoles)."""
        return self._values[self._kept]

    @kept.setter
    def kept(self, values: Values) -> None:
        self._values[self._kept] = values


class Condition:
    """One expression, tested frame by frame on one console."""

    def __init__(self, compiler: Compiler, node: Node) -> None:
        graph = compiler.graph
        self.program = Program(graph, graph.needed([node]))
        self._values, self._first, self._row = graph.table(1), graph.first.row, node.row
        self._values[self._first] = 1

    def holds(self, memory: Bytes) -> bool:
        self.program.run(self._values, np.zeros(1, np.int64), memory)
        self._values[self._first] = 0
        return bool(self._values[self._row, 0])


def _rows(nodes: Iterable[Node]) -> Indices:
    return np.array([node.row for node in nodes], np.int64)
