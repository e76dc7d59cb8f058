"""Compiles a whole game file to one graph: its names, endings, reward terms and features."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ramcade.errors import RamcadeError, choose
from ramcade.games.game import Game
from ramcade.games.rules.expressions import Translator, Value, as_constant_int, as_scalar, flatten
from ramcade.games.rules.graph import Graph, Node
from ramcade.games.rules.ops import Op
from ramcade.games.rules.rewards import NoveltyInputs, compile_novelty, compile_term
from ramcade.games.schema import Expression, Term
from ramcade.types import Indices

RESERVED = ("success", "failure", "ending", "terms", "final_obs", "final_info", "start")
"""Names that expressions or an env's `info` already use."""


class Compiler:
    """Compiles the parts of a game file on demand, with the endings of one start."""

    def __init__(self, game: Game, start: str) -> None:
        self.game = game
        self.start = start
        self.graph = Graph(game.file.console, game.spec.readable)
        self._values: dict[str, Value | None] = {}
        """The names compiled so far. None marks one in progress, which detects cycles."""
        self._sections = {"success": "episode", "failure": "episode"}
        """The table of the game file that defines each name."""
        for section in ("variables", "memory", "define"):
            for name in getattr(game.file, section):
                if name in self._sections or name in RESERVED:
                    with game.at(section, name):
                        raise RamcadeError(f"The name {name!r} is taken. Choose another.")
                self._sections[name] = section
        names: dict[str, Callable[[], Value]] = {name: partial(self.value, name) for name in self._sections}
        self.translate = Translator(self.graph, names, game.labels).translate

    def value(self, name: str) -> Value:
        """Return the value of a name that the game file defines."""
        if name not in self._values:
            self._values[name] = None
            self._values[name] = self._define(name)
        if (value := self._values[name]) is None:
            raise RamcadeError(f"{name!r} depends on itself. A value that lasts between frames belongs in [memory].")
        return value

    def number(self, name: str) -> Node:
        """Return the value of a name that must be a number."""
        with self.game.at(self._sections[name], name):
            return as_scalar(self.value(name))

    def variables(self) -> dict[str, Node]:
        """Return the entries of [variables] and [memory]."""
        return {name: self.number(name) for name in [*self.game.file.variables, *self.game.file.memory]}

    def variable_addresses(self) -> dict[str, list[int]]:
        """Return the addresses that each of `variables` may read."""
        graph = self.graph
        return {name: graph.addresses(graph.dependencies([node])).tolist() for name, node in self.variables().items()}

    def terms(self, reward: str) -> dict[str, Node]:
        """Return the per-frame value of each term of a reward."""
        terms = {}
        for name, term in self.game.terms(reward).items():
            with self.game.at("rewards", reward, name):
                terms[name] = compile_term(self.graph, term, self.translate)
        return terms

    def novelties(self, reward: str) -> dict[str, NoveltyInputs]:
        """Return the inputs of each novelty term of a reward."""
        novelties = {}
        for name, term in self.game.terms(reward).items():
            if term.kind == "novelty":
                with self.game.at("rewards", reward, name):
                    novelties[name] = self._novelty(term)
        return novelties

    def position(self) -> list[Node]:
        """Return whether the position is valid, the map, x and y, and then the camera's x and y if they are known.

        The list is empty for a game with no position.
        """
        position = self.game.position
        if position is None:
            return []
        nodes = []
        for key in ("when", "map", "x", "y"):
            with self.game.at("position", key):
                nodes.append(self._scalar(getattr(position, key)))
        if position.camera:
            with self.game.at("position", "camera"):
                nodes += [self._scalar(source) for source in position.camera]
        return [nodes[0].as_bool(), *nodes[1:]]

    def bit_fields(self) -> Indices:
        """Return the addresses of the bytes in the [bits] table."""
        addresses = []
        for name, field in self.game.file.bits.items():
            with self.game.at("bits", name):
                first = as_constant_int(self.translate(field.address))
                for address in range(first, first + field.bytes):
                    self.graph.byte(self.graph.constant(address))  # which refuses an address outside RAM
                    addresses.append(address)
        return np.array(addresses, np.int64)

    def features(self) -> list[Node]:
        """Return the entries of the [features] table, flattened into one list."""
        nodes = []
        for name, source in self.game.file.features.items():
            with self.game.at("features", name):
                nodes += flatten(self.graph, self.translate(source))
        return nodes

    def address(self, key: str) -> int:
        """Return the address that a start script writes to. `key` is an address, or a variable that is one `u8`."""
        node = self._scalar(key)
        byte = self.graph.byte(node) if node.is_constant else node
        if byte.op != Op.BYTE or not byte.inputs[0].is_constant:
            raise RamcadeError(f"Cannot write to {key!r}. Give an address, or a variable that is u8 of one.")
        return int(byte.inputs[0].low)

    def check(self) -> None:
        """Compile everything in the file, used or not, so that a mistake shows at once."""
        self.check_search()
        self.variables()
        self.features()
        self.position()
        self.bit_fields()
        for name in self._sections:
            self.value(name)
        for reward in self.game.file.rewards:
            self.terms(reward)
            self.novelties(reward)
        for name, start in self.game.file.starts.items():
            with self.game.at("starts", name):
                for condition in (start.success, start.failure, *(step.until for step in start.script)):
                    self._scalar(condition or 0)
                for step in start.script:
                    self.game.pads([step.hold, step.tap])
                    for key in step.write:
                        self.address(key)

    def check_search(self) -> None:
        """Refuse a [search] table with a mistake in it."""
        game = self.game
        search = game.file.search
        if search.start is not None:
            with game.at("search", "start"):
                game.start(search.start)
        if search.actions is not None:
            with game.at("search", "actions"):
                choose("action set", search.actions, game.action_sets)
        for key, value in search.model_dump(exclude={"start", "actions"}, exclude_none=True).items():
            sources = value if key in ("cell", "zone") else [value]
            with game.at("search", key):
                for source in sources:
                    self._scalar(source)

    def _scalar(self, source: Expression) -> Node:
        return as_scalar(self.translate(source))

    def _novelty(self, term: Term) -> NoveltyInputs:
        graph = self.graph
        if term.novelty == "cell":
            size = self.game.require_position('novelty = "cell"').cell
            valid, area, x, y = self.position()[:4]
            return compile_novelty(graph, term, self.translate, [area, x // size, y // size], valid)
        if term.novelty == "screen":
            return compile_novelty(graph, term, self.translate, [], graph.constant(1))
        cell = flatten(graph, self.translate(term.novelty))
        if not cell:
            raise RamcadeError('Novelty is of the "cell", of the "screen", or of one or more numbers.')
        return compile_novelty(graph, term, self.translate, cell, graph.constant(1))

    def _define(self, name: str) -> Value:
        section = self._sections[name]
        if section == "episode":
            return self._ending(name)
        entry = getattr(self.game.file, section)[name]
        with self.game.at(section, name):
            if section != "memory":
                return self.translate(entry, defining=name)
            initial = self._scalar(entry.start)
            return self.graph.state(initial, lambda last: as_scalar(self.translate(entry.next, {name: last}))).current

    def _ending(self, name: str) -> Node:
        """Return the condition `success` or `failure`: the start's if it overrides it, or else that of [episode]."""
        overridden = getattr(self.game.start(self.start), name) is not None
        table = ("starts", self.start) if overridden else ("episode",)
        with self.game.at(*table, name):
            return self._scalar(getattr(self.game.endings(self.start), name) or 0).as_bool()


_checked_games: set[str] = set()
"""The texts of the game files that have passed `check_game`."""


def check_game(game: Game) -> None:
    """Refuse a game file with a mistake anywhere in it. Each text is compiled for this only once in a process."""
    if game.file.label_files or game.text not in _checked_games:  # A label file may have changed.
        Compiler(game, next(iter(game.file.starts))).check()
        _checked_games.add(game.text)
