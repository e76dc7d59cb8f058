"""Converts a stable-retro integration to a game file."""

import keyword
import math
import unicodedata
import warnings
from collections.abc import Container
from itertools import product
from pathlib import Path
from typing import Any

import tomlkit

from ramcade.consoles.specs import CONSOLES, ConsoleSpec
from ramcade.errors import RamcadeError, RamcadeWarning, unknown
from ramcade.files import PathLike, check_output, read_text, write_bytes
from ramcade.games import atari
from ramcade.games.game import Game
from ramcade.games.retro import integration, lua
from ramcade.games.retro.integration import TYPE, Data, Done, Measure, Reward, Scenario, Variable, find_file
from ramcade.games.retro.lua import Table, int_if_whole
from ramcade.games.rules.compiler import RESERVED, Compiler
from ramcade.games.schema import FORMAT

MAX_ACTIONS = 256

_COMPARISONS = {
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
_BUTTON_NAMES = {"BUTTON": "A"}
"""The Atari's fire button."""
_OTHER_ATARI_REVISIONS = ("Defender", "DemonAttack")
"""On ale-py's dumps of these, the integration's score is not the game's."""


def convert_integration(source: PathLike, out: PathLike, force: bool = False) -> Game:
    """Write the game file for an integration folder, a scenario file in one, or a `retro:` name, and return the game.

    The file refers to the integration's save states and ROM by path, and copies neither. An existing file is replaced
    only with `force`.
    """
    check_output(out, force)
    path = integration.find(str(source)) if integration.is_retro(str(source)) else Path(source).expanduser()
    out_folder = Path(out).expanduser().resolve().parent
    game = Game.parse(game_file_text(path, out_folder), f"The game file for {source}", out_folder)
    Compiler(game, next(iter(game.file.starts))).check()
    write_bytes(out, game.text.encode())
    return game


def game_file_text(source: Path, out_folder: Path) -> str:
    """Return the game file for an integration folder, or a scenario file in one, to be saved in `out_folder`."""
    folder = source.parent if source.is_file() else source
    is_scenario = source.is_file() and source.name.lower() not in ("data.json", "metadata.json")
    path = source if is_scenario else find_file(folder, "scenario.json")
    data = find_file(folder, "data.json")
    folder = folder.resolve()
    out_folder = out_folder.resolve()
    integration.refuse_other_consoles(folder.name)
    if not source.exists():
        raise RamcadeError(f"There is no file or folder {source}. Check the path.")
    if not data.is_file():
        raise RamcadeError(f"{folder} is not a stable-retro integration: it has no data.json. Give one game's folder.")
    scenario = Scenario.read(path) if path.is_file() else Scenario()
    console = integration.console_of(folder.name)
    converter = _Converter(Data.read(data), scenario, path, CONSOLES[console])
    terms = converter.terms()
    ending = converter.ending()
    if console == "atari":  # ALE runs no further once it sees that the game is over.
        ending = " or ".join(filter(None, [ending and f"({ending})", atari.GAME_OVER]))
    for omission in converter.omissions:
        warnings.warn(f"{path}: {omission}", RamcadeWarning, stacklevel=2)
    if not terms and not scenario.first_players_reward.script:
        cause = "gives no reward" if path.is_file() else "is missing"
        warnings.warn(f"{path} {cause}. Before training, add [rewards.default] terms.", RamcadeWarning, stacklevel=2)

    def path_text(file: Path) -> str:
        """Return a path relative to `out_folder` if it is inside that, and otherwise absolute."""
        return (file.relative_to(out_folder) if file.is_relative_to(out_folder) else file).as_posix()

    document = tomlkit.document()
    document.add(tomlkit.comment("Converted from a stable-retro integration. docs/game-files.md explains each key."))
    for omission in converter.omissions:
        document.add(tomlkit.comment(" ".join(omission.split())))
    document.update(format=FORMAT, title=integration.title_of(folder.name), console=console)
    if console == "nes":
        document["timing"] = tomlkit.item("ntsc").comment("stable-retro runs European ROMs at this timing too")
    if known := rom_hashes(folder):
        document["sha1"] = known
    for suffix in CONSOLES[console].suffixes:
        if (rom := find_file(folder, f"rom{suffix}")).is_file():
            document["rom"] = path_text(rom)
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
    states = integration.starting_states(folder)
    starts = {state.stem: {"state": path_text(state), "script": [{"frames": 1}]} for state in states}
    if starts:
        document["starts"] = _table(starts).comment("stable-retro runs one frame after it loads a state")
    return tomlkit.dumps(document)


def rom_hashes(folder: Path) -> list[str]:
    """Return the hashes of the ROMs that an integration plays.

    ale-py runs only its own dumps, and half of the Atari's integrations were made for another. So its dump comes first.
    """
    hashes, title = integration.hashes(folder), integration.title_of(folder.name)
    if integration.console_of(folder.name) != "atari" or title in _OTHER_ATARI_REVISIONS:
        return hashes
    dumps = [rom for rom in atari.ale_games().values() if rom.stem.replace("_", "") == title.lower()]
    return list(dict.fromkeys([*(CONSOLES["atari"].describe(rom)["sha1"] for rom in dumps), *hashes]))


def _variable_expression(variable: Variable) -> str:
    """Return the expression that reads one variable of data.json."""
    match = TYPE.fullmatch(variable.type)
    assert match
    order, kind, width = match[1], match[2], int(match[3])
    if order in ("><", ">=", "<>") and width > 1:
        text = _mixed_endian_expression(kind, order == "<>", variable.address, width)
    else:
        text = _integer_expression(kind, order == ">", variable.address, width)
    if variable.mask is None or variable.mask % 2**64 == 2**64 - 1:
        return text
    return f"{text} & 0x{variable.mask % 2**53:X}"


def _mixed_endian_expression(kind: str, big_endian: bool, address: int, width: int) -> str:
    """Return the expression for a number whose two halves each have one byte order, and are joined in the other."""
    first = (address, width // 2)
    second = (address + width // 2, width - width // 2)
    (low_address, low_width), (high_address, high_width) = (first, second) if big_endian else (second, first)
    base = {"d": 100, "n": 10}.get(kind, 256)
    high = _integer_expression(kind, big_endian, high_address, high_width)
    low = _integer_expression("u" if kind == "i" else kind, big_endian, low_address, low_width)
    return f"{base**low_width} * {high} + {low}"


def _integer_expression(kind: str, big_endian: bool, address: int, width: int) -> str:
    """Return the expression for a number. `kind` is u (unsigned), i (signed), d (BCD) or n (a digit in each byte)."""
    if kind in "ui":
        order = "be" if big_endian else "le"
        return f"{kind}{8 * width}{order if width > 1 else ''}(0x{address:02X})"
    function = "bcd" if kind == "d" else "digits"
    suffix = "" if big_endian or width == 1 else "_le"
    return f"{function}{suffix}(0x{address:02X}, {width})"


class _Converter:
    """Builds the tables of a game file from data.json and the scenario at `path`."""

    def __init__(self, data: Data, scenario: Scenario, path: Path, spec: ConsoleSpec) -> None:
        self.spec = spec
        self.scenario = scenario
        self.path = path
        self.names: dict[str, str] = {}
        """The game file's name for each of stable-retro's variables, whose names need not be identifiers."""
        self.variables: dict[str, str] = {}
        self.memory: dict[str, Table] = {}
        self.omissions: list[str] = []
        """What the game file lacks, since it is Lua."""
        for name, variable in data.info.items():
            first, last = variable.address, variable.address + int(variable.type[-1]) - 1
            if not any(first in memory and last in memory for memory in spec.readable):
                ranges = " or ".join(f"from {each[0]} to {each[-1]}" for each in spec.readable if each)
                raise RamcadeError(
                    f"{path.with_name('data.json')}: {name!r} is at {first} ({first:#x}), where the console has no "
                    f"RAM. Addresses are decimal, {ranges}."
                )
            taken = {*RESERVED, *self.variables, *(data.info.keys() - {name})}
            self.names[name] = _unused_name(_identifier(name), taken)
            self.variables[self.names[name]] = _variable_expression(variable)

    def actions(self) -> dict[str, list[str]]:
        """Return the scenario's own action set, if it has one. stable-retro's default is the `full` set."""
        groups = self.scenario.action_groups
        if not groups:
            return {}
        if math.prod(map(len, groups)) > MAX_ACTIONS:
            raise RamcadeError(f"{self.path}: `actions` makes more than {MAX_ACTIONS} button sets. Use fewer.")
        spelling = _BUTTON_NAMES | {button.upper(): button for button in self.spec.buttons}
        actions = []
        for combination in product(*groups):
            buttons = [spelling.get(button, button) for button_set in combination for button in button_set]
            actions.append("+".join(buttons) or "none")
        return {"retro": list(dict.fromkeys(actions))}

    def terms(self) -> dict[str, Table]:
        """Return the reward's terms, leaving out weights that are the default."""
        reward = self.scenario.first_players_reward
        terms = (self._lua_terms(reward.script) if reward.script else None) or self._json_terms(reward)
        for term in terms.values():
            if term.get("weight") == 1:
                del term["weight"]
        return terms

    def ending(self) -> str:
        """Return the expression for `done`, or an empty string if it never holds."""
        if self.scenario.done.script:
            self._omit("ending", self.scenario.done.script, "[episode]")
        return self._condition(self.scenario.done)

    def _json_terms(self, reward: Reward) -> dict[str, Table]:
        terms: dict[str, Table] = {}

        def add(name: str, kind: str, expression: str, weight: float) -> None:
            if weight:
                terms[_unused_name(name, terms)] = {kind: expression, "weight": int_if_whole(weight)}

        for retro_name, measure in reward.variables.items():
            name = self._name(retro_name)
            rise, fall = measure.reward, measure.penalty  # the weights of positive and of negative values
            x = self._measure(name, measure, "delta")
            if x == f"change({name})" and rise == fall:
                add(name, "change", name, rise)
            elif x == f"change({name})":
                add(name, "gain", name, rise)
                add(f"{name}_fall", "gain", f"-{name}", -fall)
            elif measure.op in _COMPARISONS or rise == fall:
                add(name, "value", x, rise)
            else:
                add(name, "value", f"max({x}, 0)", rise)
                add(f"{name}_below_zero", "value", f"min({x}, 0)", fall)
        if reward.time:
            add("time", "value", self._apply_op("1", reward.time), reward.time.reward)
        return terms

    def _lua_terms(self, call: str) -> dict[str, Table]:
        source = "\n".join(read_text(find_file(self.path.parent, name), "script") for name in self.scenario.scripts)
        script = lua.parse(source, call.rpartition(":")[2])
        if script.fingerprint not in lua.TRANSLATORS:
            self._omit("reward", call, "[rewards.default]")
            return {}
        memory_name = _unused_name("settled", self.variables)
        translation = lua.TRANSLATORS[script.fingerprint](
            [*map(self._name, script.variables)], script.factors, memory_name
        )
        if translation.memory:
            self.memory[memory_name] = translation.memory
        return {"score": translation.term}

    def _omit(self, what: str, call: str, table: str) -> None:
        scripts = ", ".join(self.scenario.scripts) or "no listed script"
        self.omissions.append(
            f"The {what} {call} in {scripts} is left out, since no Lua is run. Write it as {table} in the game file "
            "that `ramcade convert` makes."
        )

    def _condition(self, done: Done) -> str:
        """Return the expression for a `done` node, or an empty string if it never holds."""
        parts = []
        for name, measure in done.variables.items():
            x = self._measure(self._name(name), measure, "absolute")
            parts.append(x if measure.op in _COMPARISONS else f"{x} > 0")
        parts += [f"({self._condition(node) or False})" for node in done.nodes.values()]
        if done.condition == "all":
            return " and ".join(parts) or "True"
        return " or ".join(parts)

    def _measure(self, name: str, measure: Measure, default: str) -> str:
        """Return the expression for a variable's value or change, with the measure's operation applied."""
        measurement = measure.measurement or default
        if measurement not in ("delta", "absolute"):
            self._warn_ignored("measurement", measurement, ["delta", "absolute"])
            measurement = default
        return self._apply_op(f"change({name})" if measurement == "delta" else name, measure)

    def _apply_op(self, x: str, measure: Measure) -> str:
        if measure.op in _COMPARISONS:
            return _COMPARISONS[measure.op].format(x=x, reference=int(measure.reference))
        if measure.op == "sign":
            return f"sign({x})"
        if measure.op:
            self._warn_ignored("op", measure.op, [*_COMPARISONS, "sign"])
        return x

    def _warn_ignored(self, kind: str, name: str, known: list[str]) -> None:
        message = f"{self.path}: {unknown(kind, name, known)} It is ignored, as in stable-retro."
        warnings.warn(message, RamcadeWarning, stacklevel=2)

    def _name(self, retro_name: str) -> str:
        if retro_name not in self.names:
            raise RamcadeError(f"{self.path}: {unknown('variable', retro_name, self.names)} Define it in data.json.")
        return self.names[retro_name]


def _identifier(name: str) -> str:
    """Return a name changed so that expressions can use it."""
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in unicodedata.normalize("NFKC", name))
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"v_{name}"


def _unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _table(entries: dict[str, Any]) -> tomlkit.items.Table:
    """Return a TOML table with each entry written inline."""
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
