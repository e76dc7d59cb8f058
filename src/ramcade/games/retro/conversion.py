"""From an integration folder to the text of a game file."""

import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Container
from itertools import product
from pathlib import Path
from typing import Any

import tomlkit

from ramcade.consoles.specs import CONSOLES
from ramcade.errors import RamcadeError, RamcadeWarning, unknown
from ramcade.files import PathLike, check_output, read_text, write_bytes
from ramcade.games.game import Game
from ramcade.games.retro import integration, lua
from ramcade.games.retro.catalogue import find, is_retro, refuse_other_consoles
from ramcade.games.retro.integration import TYPE, Data, Done, Measure, Reward, Scenario, Variable, member
from ramcade.games.retro.lua import Table, plain
from ramcade.games.rules.compiler import RESERVED, Compiler
from ramcade.games.schema import FORMAT

NES = CONSOLES["nes"]
MAX_ACTIONS = 256

_TESTS = {
    "equal": "{x} == {reference}",
    "negative-equal": "{x} == -({reference})",
    "not-equal": "{x} != {reference}",
    "less-than": "{x} < {reference}",
    "greater-than": "{x} > {reference}",
    "less-or-equal": "{x} <= {reference}",
    "greater-or-equal": "{x} >= {reference}",
    "zero": "{x} == 0",
    "nonzero": "{x} != 0",
    "positive": "{x} > 0",
    "negative": "{x} < 0",
}
_BY_HAND = "Take `script` out of a copy of the scenario, convert that, and write {} in the game file's expressions."


def convert_integration(source: PathLike, out: PathLike, force: bool = False) -> Game:
    """Write the game file for an integration folder, a scenario file in one, or a `retro:` name.

    It names the integration's save states, and its ROM if that is there, and copies neither. A file that exists is
    replaced only with `force`.
    """
    check_output(out, force)
    path = find(str(source)) if is_retro(str(source)) else Path(source).expanduser()
    home = Path(out).expanduser().resolve().parent
    game = Game.parse(game_file(path, home), f"The game file for {source}", home)
    Compiler(game, next(iter(game.file.starts))).check()
    write_bytes(out, game.text.encode())
    return game


def game_file(source: Path, home: Path) -> str:
    """`source` is an integration folder, or a scenario file in one. `home` is the folder that the game file is for."""
    folder = source.parent if source.is_file() else source
    chosen = source.is_file() and source.name.lower() not in ("data.json", "metadata.json")
    path, data = source if chosen else member(folder, "scenario.json"), member(folder, "data.json")
    folder, home = folder.resolve(), home.resolve()
    refuse_other_consoles(folder.name)
    if not source.exists():
        raise RamcadeError(f"There is no file or folder {source}. Check the path.")
    if not data.is_file():
        raise RamcadeError(f"{folder} is not a stable-retro integration: it has no data.json. Give one game's folder.")
    scenario = Scenario.read(path) if path.is_file() else Scenario()
    converter = _Converter(Data.read(data), scenario, path)
    terms, ending = converter.terms(), converter.ending()
    if not terms:
        cause = "pays no reward" if path.is_file() else "is missing"
        warnings.warn(f"{path} {cause}. Before training, add [rewards.default] terms.", RamcadeWarning, stacklevel=2)

    def place(file: Path) -> str:
        return (file.relative_to(home) if file.is_relative_to(home) else file).as_posix()

    document = tomlkit.document()
    document.add(tomlkit.comment("Converted from a stable-retro integration. docs/game-files.md explains each key."))
    document.update(format=FORMAT, title=re.sub(r"-Nes(-v\d+)?$", "", folder.name), console="nes")
    document["timing"] = tomlkit.item("ntsc").comment("stable-retro runs European cartridges so too")
    if known := integration.hashes(folder):
        document["sha1"] = known
    if (rom := member(folder, "rom.nes")).is_file():
        document["rom"] = place(rom)
    tables: dict[str, dict[str, Any]] = {
        "actions": converter.actions(),
        "variables": converter.variables,
        "memory": converter.memory,
        "episode": {"failure": ending} if ending else {},
    }
    document.update({name: _table(entries) for name, entries in tables.items() if entries})
    if ending:
        document["episode"].comment("stable-retro's `done`, which does not tell a win from a loss")
    document["rewards"] = {"default": _table(terms)}
    if starts := {
        state.stem: {"state": place(state), "script": [{"frames": 1}]} for state in integration.states(folder)
    }:
        document["starts"] = _table(starts).comment("stable-retro runs one frame after it loads a state")
    return tomlkit.dumps(document)


def reading(variable: Variable) -> str:
    """The expression for one variable of data.json."""
    found = TYPE.fullmatch(variable.type)
    assert found
    order, kind, width, at = found[1], found[2], int(found[3]), variable.address
    if order in ("><", ">=", "<>") and width > 1:  # two halves, each in one order, joined in the other
        half, big = width // 2, order == "<>"
        first, second = (at, half), (at + half, width - half)
        low, high = (first, second) if big else (second, first)
        scale = {"d": 100, "n": 10}.get(kind, 256) ** low[1]
        text = f"{scale} * {_number(kind, big, *high)} + {_number(kind.replace('i', 'u'), big, *low)}"
    else:
        text = _number(kind, order == ">", at, width)
    if variable.mask is None or variable.mask % 2**64 == 2**64 - 1:
        return text
    return f"{text} & 0x{variable.mask % 2**53:X}"


def _number(kind: str, big: bool, address: int, width: int) -> str:
    if kind in "ui":
        return f"{kind}{8 * width}{'' if width == 1 else 'be' if big else 'le'}(0x{address:02X})"
    return f"{'bcd' if kind == 'd' else 'digits'}{'' if big or width == 1 else '_le'}(0x{address:02X}, {width})"


class _Converter:
    def __init__(self, data: Data, scenario: Scenario, path: Path) -> None:
        self.scenario, self.path = scenario, path
        self.names: dict[str, str] = {}
        """Ours for each of stable-retro's, which need not be identifiers."""
        self.variables: dict[str, str] = {}
        self.memory: dict[str, Table] = {}
        for name, variable in data.info.items():
            first, last = variable.address, variable.address + int(variable.type[-1]) - 1
            if not any(first in memory and last in memory for memory in (NES.ram, NES.wram)):
                raise RamcadeError(
                    f"{path.with_name('data.json')}: {name!r} is at {first} ({first:#x}), where an NES has no RAM. "
                    "Addresses are decimal, from 0 to 2047 or from 24576 to 32767."
                )
            self.names[name] = _free(_identifier(name), {*RESERVED, *self.variables, *data.info.keys() - {name}})
            self.variables[self.names[name]] = reading(variable)

    def actions(self) -> dict[str, list[str]]:
        """Only where the scenario has its own. Otherwise stable-retro's are the `full` set."""
        groups = self.scenario.action_groups
        if math.prod(map(len, groups)) > MAX_ACTIONS:
            raise RamcadeError(f"{self.path}: `actions` makes more than {MAX_ACTIONS} button sets. Use fewer.")
        spelling = {button.upper(): button for button in NES.buttons}
        sets = ([spelling.get(button, button) for part in parts for button in part] for parts in product(*groups))
        return {"retro": list(dict.fromkeys("+".join(buttons) or "none" for buttons in sets))} if groups else {}

    def terms(self) -> dict[str, Table]:
        reward = self.scenario.first_players_reward
        terms = self._scripted(reward.script) if reward.script else self._declared(reward)
        return {name: {k: v for k, v in term.items() if (k, v) != ("weight", 1)} for name, term in terms.items()}

    def ending(self) -> str:
        if self.scenario.done.script:
            raise RamcadeError(f"{self.path}: Lua decides `done`, and none is run. " + _BY_HAND.format("the ending"))
        return self._condition(self.scenario.done)

    def _declared(self, reward: Reward) -> dict[str, Table]:
        terms: dict[str, Table] = {}

        def add(name: str, kind: str, expression: str, weight: float) -> None:
            if weight:
                terms[_free(name, terms)] = {kind: expression, "weight": plain(weight)}

        for theirs, measure in reward.variables.items():
            name, rise, fall = self._name(theirs), measure.reward, measure.penalty
            x = self._measured(name, measure, "delta")
            if x == f"change({name})" and rise == fall:
                add(name, "change", name, rise)
            elif x == f"change({name})":
                add(name, "gain", name, rise)
                add(f"{name}_fall", "gain", f"-{name}", -fall)
            elif measure.op in _TESTS or rise == fall:
                add(name, "value", x, rise)
            else:
                add(name, "value", f"max({x}, 0)", rise)
                add(f"{name}_below_zero", "value", f"min({x}, 0)", fall)
        if reward.time:
            add("time", "value", self._apply("1", reward.time), reward.time.reward)
        return terms

    def _scripted(self, call: str) -> dict[str, Table]:
        source = "\n".join(read_text(member(self.path.parent, name), "script") for name in self.scenario.scripts)
        script = lua.parse(source, call.rpartition(":")[2])
        if script.shape not in lua.PATTERNS:
            raise RamcadeError(
                f"{self.path}: the reward is {call} in {', '.join(self.scenario.scripts) or 'no listed script'}. No "
                "Lua is run, and this is none of the six scripts of stable-retro's NES games, which are translated. "
                + _BY_HAND.format("the reward")
            )
        kept = _free("settled", self.variables)
        translation = lua.PATTERNS[script.shape]([*map(self._name, script.variables)], script.factors, kept)
        if translation.memory:
            self.memory[kept] = translation.memory
        return {"score": translation.term}

    def _condition(self, done: Done) -> str:
        """Empty if it never holds."""
        parts = []
        for name, measure in done.variables.items():
            x = self._measured(self._name(name), measure, "absolute")
            parts.append(x if measure.op in _TESTS else f"{x} > 0")
        parts += [f"({self._condition(node) or False})" for node in done.nodes.values()]
        return (" and ".join(parts) or "True") if done.condition == "all" else " or ".join(parts)

    def _measured(self, name: str, measure: Measure, default: str) -> str:
        measurement = measure.measurement or default
        if measurement not in ("delta", "absolute"):
            self._ignored("measurement", measurement, ["delta", "absolute"])
            measurement = default
        return self._apply(f"change({name})" if measurement == "delta" else name, measure)

    def _apply(self, x: str, measure: Measure) -> str:
        if measure.op not in ("", "sign", *_TESTS):
            self._ignored("op", measure.op, [*_TESTS, "sign"])
        return (_TESTS | {"sign": "sign({x})"}).get(measure.op, "{x}").format(x=x, reference=int(measure.reference))

    def _ignored(self, kind: str, name: str, known: list[str]) -> None:
        message = f"{self.path}: {unknown(kind, name, known)} It is ignored, as in stable-retro."
        warnings.warn(message, RamcadeWarning, stacklevel=2)

    def _name(self, theirs: str) -> str:
        if theirs not in self.names:
            raise RamcadeError(f"{self.path}: {unknown('variable', theirs, self.names)} Define it in data.json.")
        return self.names[theirs]


def _identifier(name: str) -> str:
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in unicodedata.normalize("NFKC", name))
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"v_{name}"


def _free(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _table(entries: dict[str, Any]) -> tomlkit.items.Table:
    """One line for each entry."""
    table = tomlkit.table()
    for name, entry in entries.items():
        table[name] = _inline(entry)
    return table


def _inline(value: Any) -> Any:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(value) > 8)
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    return value
