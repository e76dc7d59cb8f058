"""Turns a whole game file into one graph: its names, endings, reward terms and features."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ramcade.errors import RamcadeError, choose
from ramcade.games.game import Game
from ramcade.games.rules.expressions import Translator
from ramcade.games.rules.functions import Value, as_scalar, fixed, flat
from ramcade.games.rules.graph import Graph, Node
from ramcade.games.rules.rewards import Novel, novel, payment
from ramcade.games.rules.vm import Op
from ramcade.types import Indices

RESERVED = ("success", "failure", "ending", "terms", "final_obs", "final_info", "start")
"""Names that expressions or an env's `info` already use."""


class Compiler:
    def __init__(self, game: Game, start: str) -> None:
        self.game, self.start = game, start
        self.graph = Graph([game.spec.ram, game.spec.wram, game.spec.high_ram])
        self._values: dict[str, Value | None] = {}
        self._sections = {"success": "episode", "failure": "episode"}
        for section in ("variables", "memory", "define"):
            for name in getattr(game.file, section):
                if name in self._sections or name in RESERVED:
                    with game.at(section, name):
                        raise RamcadeError(f"The name {name!r} is taken. Choose another.")
                self._sections[name] = section
        names: dict[str, Callable[[], Value]] = {name: partial(self.value, name) for name in self._sections}
        self.translate = Translator(self.graph, names).translate

    def value(self, name: str) -> Value:
        """What a name of the game file stands for."""
        if name not in self._values:
            self._values[name] = None
            self._values[name] = self._define(name)
        if (value := self._values[name]) is None:
            raise RamcadeError(f"{name!r} depends on itself. A value that lasts between frames belongs in [memory].")
        return value

    def number(self, name: str) -> Node:
        with self.game.at(self._sections[name], name):
            return as_scalar(self.value(name))

    def variables(self) -> dict[str, Node]:
        return {name: self.number(name) for name in [*self.game.file.variables, *self.game.file.memory]}

    def terms(self, reward: str) -> dict[str, Node]:
        terms = {}
        for name, term in self.game.terms(reward).items():
            with self.game.at("rewards", reward, name):
                terms[name] = payment(self.graph, term, self.translate)
        return terms

    def novelties(self, reward: str) -> dict[str, Novel]:
        found, graph = {}, self.graph
        for name, term in self.game.terms(reward).items():
            with self.game.at("rewards", reward, name):
                if term.novelty == "cell":
                    size = self.game.require_position('novelty = "cell"').cell
                    counts, area, x, y = self.position()[:4]
                    found[name] = novel(graph, term, self.translate, [area, x // size, y // size], counts)
                elif term.novelty is not None:
                    cell = [] if term.novelty == "screen" else flat(graph, self.translate(term.novelty))
                    if not cell and term.novelty != "screen":
                        raise RamcadeError('Novelty is of the "cell", of the "screen", or of one or more numbers.')
                    found[name] = novel(graph, term, self.translate, cell, graph.number(1))
        return found

    def position(self) -> list[Node]:
        """Whether it holds, the map, x and y; then the camera's x and y, if they are known. Empty if there is none."""
        position, nodes = self.game.position, list[Node]()
        for key in ("when", "map", "x", "y", "camera") if position else ():
            with self.game.at("position", key):
                source = getattr(position, key)
                nodes += [as_scalar(self.translate(each)) for each in ((source or []) if key == "camera" else [source])]
        return [node if i else node.truth() for i, node in enumerate(nodes)]

    def bit_fields(self) -> Indices:
        """The addresses of the bytes in the [bits] table."""
        addresses = list[int]()
        for name, field in self.game.file.bits.items():
            with self.game.at("bits", name):
                first = fixed(self.translate(field.address))
                for address in range(first, first + field.bytes):
                    self.graph.byte(self.graph.number(address))
                    addresses.append(address)
        return np.array(addresses, np.int64)

    def features(self) -> list[Node]:
        nodes = []
        for name, source in self.game.file.features.items():
            with self.game.at("features", name):
                nodes += flat(self.graph, self.translate(source))
        return nodes

    def address(self, key: str) -> int:
        """Where a start script writes: an address, or the name of a variable that is one plain byte."""
        node = as_scalar(self.translate(key))
        byte = self.graph.byte(node) if node.constant else node
        if byte.op != Op.BYTE or not byte.inputs[0].constant:
            raise RamcadeError(f"Cannot write to {key!r}. Give an address, or a variable that is u8 of one.")
        return int(byte.inputs[0].low)

    def check(self) -> None:
        """Compile all that the file holds, used or not, so that a mistake shows at once."""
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
                    as_scalar(self.translate(condition or 0))
                for step in start.script:
                    self.game.pads([step.hold, step.tap])
                    for key in step.write:
                        self.address(key)

    def check_search(self) -> None:
        game, search = self.game, self.game.file.search
        for key, kind, options in (("start", "start", game.file.starts), ("actions", "action set", game.action_sets)):
            with game.at("search", key):
                if (name := getattr(search, key)) is not None:
                    choose(kind, name, dict.fromkeys(options))
        for key, value in search.model_dump(exclude={"start", "actions"}, exclude_none=True).items():
            with game.at("search", key):
                for source in value if key in ("cell", "zone") else [value]:
                    as_scalar(self.translate(source))

    def _define(self, name: str) -> Value:
        section, file = self._sections[name], self.game.file
        if section == "episode":
            overridden = getattr(self.game.start(self.start), name) is not None
            with self.game.at(*(("starts", self.start) if overridden else ("episode",)), name):
                met = as_scalar(self.translate(getattr(self.game.endings(self.start), name) or 0)).truth()
            return met
        with self.game.at(section, name):
            if section != "memory":
                return self.translate(getattr(file, section)[name])
            kept = file.memory[name]
            start = as_scalar(self.translate(kept.start))
            return self.graph.remember(start, lambda last: as_scalar(self.translate(kept.next, {name: last})))[1]


_checked_games: set[str] = set()
"""The texts of the game files that have passed `check_game`."""


def check_game(game: Game) -> None:
    """Refuse a game file with a mistake anywhere in it. Each text is compiled for this only once in a process."""
    if game.text not in _checked_games:
        Compiler(game, next(iter(game.file.starts))).check()
        _checked_games.add(game.text)
