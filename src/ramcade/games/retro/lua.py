"""The reward scripts of stable-retro's NES games, recognised by their shape. No Lua is ever run.

A script's shape is the hash of its tokens, without its comments, layout and choice of names, and without the numbers
that it multiplies by. So a user's copy of one is recognised with other variables and another scale.
"""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field

_TOKEN = re.compile(r"--\[\[.*?\]\]|--[^\n]*|data\s*\.\s*\w+|\d+\.?\d*|\w+|\S", re.DOTALL)
_KEYWORDS = "and break do else elseif end false for function goto if in local nil not or repeat return then true until"

Table = dict[str, object]


@dataclass(frozen=True)
class Script:
    shape: str
    variables: list[str]
    """Those of data.json, in order of first use."""
    factors: list[float]


@dataclass(frozen=True)
class Translation:
    term: Table
    memory: Table = field(default_factory=dict)
    """A value that the term needs kept, if any."""


def parse(source: str, function: str) -> Script:
    """`function` is the one that the scenario calls."""
    shape, factors = [""], []
    variables: dict[str, int] = {}
    names = {function: 0}
    for token in _TOKEN.findall(source):
        if token.startswith("--") or token == ";":
            continue
        if token.startswith("data") and "." in token:
            token = f"data{variables.setdefault(token.partition('.')[2].strip(), len(variables))}"
        elif token[0] in "0123456789" and shape[-1] == "*":
            factors.append(float(token))
            token = "factor"
        elif token.isidentifier() and token not in [*_KEYWORDS.split(), "while"]:
            token = f"name{names.setdefault(token, len(names))}"
        shape.append(token)
    return Script(hashlib.sha256(" ".join(shape).encode()).hexdigest()[:16], list(variables), factors)


def plain(number: float) -> float:
    """10, and not 10.0."""
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else number


def _record(variables: list[str], factors: list[float], kept: str) -> Translation:
    """The rise in the highest score seen, counted from 0."""
    return Translation({"record": f"max({variables[0]}, 0)", "weight": plain(factors[0]) if factors else 1})


def _digits(digit: str) -> Callable[[list[str], list[float], str], Translation]:
    """The change in a number that is kept as one variable for each digit."""

    def translate(variables: list[str], factors: list[float], kept: str) -> Translation:
        units, *others = map(digit.format, variables)
        places = [f"{plain(factor)} * {other}" for factor, other in zip(factors, others, strict=False)]
        return Translation({"change": " + ".join([units, *places])})

    return translate


def _settled(variables: list[str], factors: list[float], kept: str) -> Translation:
    """The change in a score, which counts once it has held for two frames."""
    memory: Table = {"start": 0, "next": f"{kept} if change({variables[0]}) else {variables[0]}"}
    return Translation({"change": kept, "weight": plain(factors[0])}, memory)


PATTERNS: dict[str, Callable[[list[str], list[float], str], Translation]] = {
    "1e78bdecf722a63a": _record,  # 1942
    "da02f16f2f4fe707": _record,  # scaled: Twin Cobra by 10, Parodius by 100
    "225bbbaa079a62d7": _digits("({0} + ({0} == -1))"),  # Rampage, where a blank is -1
    "407e170c0243cab4": _digits("({0} - 1)"),  # Volguard II
    "ecdd03f502886499": _settled,  # Tiger-Heli
}
"""By shape. Each takes the variables, the factors, and a free name for a value to keep."""
