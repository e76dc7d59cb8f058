"""Runs a game's compiled rules on a batch of envs: RAM in; rewards, endings, variables and features out."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.games.game import Game
from ramcade.games.rules.compiler import Compiler
from ramcade.games.rules.expressions import as_scalar
from ramcade.games.rules.graph import Graph, Node, three_inputs
from ramcade.games.rules.ops import Op
from ramcade.games.rules.vm import execute, make_columns
from ramcade.games.schema import Expression
from ramcade.types import Bytes, Floats, Indices

SUCCESS, FAILURE = 1, 2

_NO_ROWS, _NO_REWARDS = np.zeros(0, np.int64), np.zeros((0, 0))
_HASH_PRIME, _HASH_FACTOR = 2**31 - 1, 1_000_003


class Program:
    """Bytecode for some nodes of a graph, and the addresses that it reads.

    Args:
        outputs: if given, only these keep their values. The other nodes' rows are reused, and so stay in the cache.
    """

    def __init__(self, graph: Graph, nodes: Sequence[Node], outputs: Sequence[Node] | None = None) -> None:
        # An instruction is an operation, the row of its result, and the rows of its three inputs.
        instructions = [
            [node.op, node.row, *(each.row for each in three_inputs(node.inputs))]
            for node in nodes
            if node.op != Op.CONST
        ]
        if outputs is not None:
            _reuse_rows(instructions, {node.row for node in outputs})
        self.code = np.array(instructions, np.int64).reshape(-1, 5)
        self.addresses = graph.addresses(nodes)
        self.columns = make_columns(self.addresses)

    def run(self, values: Floats, env_ids: Indices, memory: Bytes) -> None:
        """Update these envs' columns of `values`. `memory` holds the bytes at `addresses` for every env."""
        trace = np.ascontiguousarray(memory[:, None])
        execute(self.code, values, np.array(env_ids, np.int64), trace, self.columns, _NO_ROWS, 0, _NO_REWARDS)


class Rules:
    """Evaluates a game file on every frame.

    Args:
        features: whether to compile the [features] table too.
        probes: further expressions to evaluate, by name.
        avoid: a further condition that counts as a failure.
        novelty: False leaves the novelty terms out of the reward.
    """

    def __init__(
        self,
        game: Game,
        start: str,
        reward: str,
        num_envs: int = 1,
        features: bool = False,
        probes: Mapping[str, Expression] | None = None,
        avoid: Expression = None,
        novelty: bool = True,
    ) -> None:
        # The order of compiling decides the order of `carried`, which checkpoints store.
        compiler = Compiler(game, start)
        graph = compiler.graph
        variables = compiler.variables()
        terms = compiler.terms(reward)
        feature_nodes = compiler.features() if features else []
        success, failure = compiler.number("success"), compiler.number("failure")
        if avoid is not None:
            failure = (failure + as_scalar(compiler.translate(avoid)).as_bool()).as_bool()
        ending = success.where(SUCCESS, failure.where(FAILURE, 0))
        self.position = compiler.position()
        """The nodes of `Compiler.position`, for `values`."""
        self.novelties = {
            name: [inputs.enabled, inputs.weight, inputs.restarts, *inputs.cell]
            for name, inputs in compiler.novelties(reward).items()
        }
        """For each novelty term, the nodes of whether it applies, its weight, a count of its restarts, and its cell."""
        if not novelty:
            terms = {name: node for name, node in terms.items() if name not in self.novelties}
            self.novelties = {}
        probe_nodes = {name: as_scalar(compiler.translate(source)) for name, source in (probes or {}).items()}

        outputs = [ending, *variables.values(), *terms.values(), *self.position, *chain(*self.novelties.values())]
        outputs += probe_nodes.values()
        stateful = [node for node in graph.dependencies([*outputs, *feature_nodes]) if node.op == Op.PREV]
        each_frame = graph.dependencies([*outputs, *stateful])
        computed = set(each_frame)
        self.frame_program = Program(graph, each_frame)
        self.feature_program = Program(
            graph, [node for node in graph.dependencies(feature_nodes) if node not in computed], feature_nodes
        )
        self.variable_addresses = graph.addresses(graph.dependencies(variables.values()))
        self.terms = list(terms)
        self.feature_bounds = np.array([(node.low, node.high) for node in feature_nodes], np.float32).reshape(-1, 2).T

        self._fractional = {name: i for i, (name, node) in enumerate(variables.items()) if not node.is_integer}
        self.variable_rows = {name: node.row for name, node in variables.items()}
        self._variable_rows = _rows(variables.values())
        self.term_rows = _rows(terms.values())
        self.feature_rows = _rows(feature_nodes)
        self._probe_names = list(probe_nodes)
        self._probe_rows = _rows(probe_nodes.values())
        self._carried_rows = _rows(node.inputs[0] for node in stateful)
        self.first_frame_row = graph.first_frame.row
        self.ending_row = ending.row
        self.table = graph.initial_values(num_envs)
        """The value of every node: a row for each, and a column for each env and then some spare ones."""
        self._values = self.table[:, :num_envs]

    def reset(self, env_ids: Indices, memory: Bytes) -> None:
        """Take the baselines for new episodes, from the bytes at `frame_program.addresses`. This gives no reward."""
        self.table[self.first_frame_row, env_ids] = 1
        self.frame_program.run(self.table, env_ids, memory)

    def evaluate(self, trace: Bytes) -> tuple[Floats, Indices]:
        """Return each reward term's sum over the frames, shape (num_envs, terms), and each env's ending: 0, SUCCESS or
        FAILURE. `trace` holds the bytes at `frame_program.addresses`, shape (num_envs, frames, addresses)."""
        self.table[self.first_frame_row] = 0
        reward_terms = np.zeros((len(trace), len(self.terms)))
        program = self.frame_program
        trace = np.ascontiguousarray(trace)
        env_ids = np.arange(len(trace))
        execute(
            program.code, self.table, env_ids, trace, program.columns, self.term_rows, self.ending_row, reward_terms
        )
        return reward_terms, self._values[self.ending_row].astype(np.int64)

    def variables(self) -> dict[str, NDArray[Any]]:
        """Return the game file's variables on the last frame, each of shape (num_envs,)."""
        floats = self._values[self._variable_rows]
        variables = dict(zip(self.variable_rows, floats.astype(np.int64), strict=True))
        return variables | {name: floats[index] for name, index in self._fractional.items()}

    def probes(self) -> dict[str, Floats]:
        """Return the probes on the last frame, each of shape (num_envs,)."""
        return dict(zip(self._probe_names, self._values[self._probe_rows], strict=True))

    def values(self, nodes: Sequence[Node]) -> Floats:
        """Return these nodes' values on the last frame, shape (nodes, num_envs)."""
        return self._values[_rows(nodes)]

    def features(self, env_ids: Indices, memory: Bytes) -> NDArray[np.float32]:
        """Return these envs' features, shape (envs, features), from the bytes at `feature_program.addresses`."""
        self.feature_program.run(self.table, env_ids, memory)
        return self._values[self.feature_rows].T[env_ids].astype(np.float32, order="C")

    def snapshot(self, env_ids: Indices) -> Floats:
        """Return every value that the last frame computed for these envs, shape (len(env_ids), values)."""
        return self._values[self.frame_program.code[:, 1], env_ids[:, None]]

    def restore(self, snapshots: Floats, env_ids: Indices) -> None:
        """Set these envs to the results of `snapshot`."""
        self._values[self.frame_program.code[:, 1], env_ids[:, None]] = snapshots

    @property
    def carried(self) -> Floats:
        """The state that the rules carry from one frame to the next, shape (values, num_envs)."""
        return self._values[self._carried_rows]

    @carried.setter
    def carried(self, values: Floats) -> None:
        self._values[self._carried_rows] = values


class Condition:
    """One expression, tested frame by frame on one console."""

    def __init__(self, compiler: Compiler, node: Node) -> None:
        graph = compiler.graph
        self.program = Program(graph, graph.dependencies([node]))
        self._values = graph.initial_values(1)
        self._first_frame_row = graph.first_frame.row
        self._row = node.row
        self._values[self._first_frame_row] = 1

    def holds(self, memory: Bytes) -> bool:
        """Return whether it is true on the next frame, given the bytes at `program.addresses`."""
        self.program.run(self._values, np.zeros(1, np.int64), memory)
        self._values[self._first_frame_row] = 0
        return bool(self._values[self._row, 0])


class CellHasher:
    """Hashes the zone and the cell of a game file's [search] table into one number for each env.

    It keeps no state, so that checkpoints need not: whatever a cell takes from [memory] or `prev` has its first value.
    """

    def __init__(self, game: Game, start: str, num_envs: int) -> None:
        compiler = Compiler(game, start)
        graph, search = compiler.graph, game.file.search
        node = graph.constant(0)
        for source in (*search.zone, *search.cell):
            node = (node * _HASH_FACTOR + as_scalar(compiler.translate(source)) // 1) % _HASH_PRIME
        self.program = Program(graph, graph.dependencies([node]))
        self.table = graph.initial_values(num_envs)
        self.table[graph.first_frame.row] = 1
        self.row = node.row

    def hash(self, memory: Bytes) -> Indices:
        """Return each env's hash, given the bytes at `program.addresses`."""
        self.program.run(self.table, np.arange(len(memory)), memory)
        hashes: Indices = self.table[self.row, : len(memory)].astype(np.int64)
        return hashes


def _reuse_rows(instructions: list[list[int]], kept: set[int]) -> None:
    """Give each result that is not `kept` the row of an earlier one that has had its last use, where there is one."""
    last_uses = {row: index for index, instruction in enumerate(instructions) for row in instruction[2:]}
    moved: dict[int, int] = {}
    free: list[int] = []
    for index, instruction in enumerate(instructions):
        result, *inputs = instruction[1:]
        instruction[2:] = [moved.get(row, row) for row in inputs]
        free += [moved[row] for row in dict.fromkeys(inputs) if row in moved and last_uses[row] == index]
        if result not in kept:
            instruction[1] = moved[result] = free.pop() if free else result


def _rows(nodes: Iterable[Node]) -> Indices:
    return np.array([node.row for node in nodes], np.int64)
