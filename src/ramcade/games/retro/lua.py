"""The reward scripts of stable-retro's NES games, recognised by a fingerprint. No Lua is ever run.

A script's fingerprint is the hash of its tokens, without its comments, layout and choice of names, and without the
numbers that it multiplies by. So a user's copy of one is recognised with other variables and another scale.
"""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field

_TOKEN = re.compile(r"--\[\[.*?\]\]|--[^\n]*|data\s*\.\s*\w+|\d+\.?\d*|\w+|\S", re.DOTALL)
_KEYWORDS = {
    *("and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in", "local", "nil"),
    *("not", "or", "repeat", "return", "then", "true", "until", "while"),
}

Table = dict[str, object]


@dataclass(frozen=True)
class Script:
    fingerprint: str
    variables: list[str]
    """The variables of data.json that it reads, in order of first use."""
    factors: list[float]
    """The numbers that it multiplies by, in order."""


@dataclass(frozen=True)
class Translation:
    term: Table
    memory: Table = field(default_factory=dict)
    """The [memory] entry that the term needs, if any."""


def parse(source: str, function: str) -> Script:
    """Return a script's fingerprint, variables and factors. `function` is the one that the scenario calls."""
    tokens = [""]
    factors = []
    variables: dict[str, int] = {}
    names = {function: 0}
    for token in _TOKEN.findall(source):
        if token.startswith("--") or token == ";":
            continue
        if token.startswith("data") and "." in token:
            token = f"data{variables.setdefault(token.partition('.')[2].strip(), len(variables))}"
        elif token[0] in "0123456789" and tokens[-1] == "*":
            factors.append(float(token))
            token = "factor"
        elif token.isidentifier() and token not in _KEYWORDS:
            token = f"name{names.setdefault(token, len(names))}"
        tokens.append(token)
    return Script(hashlib.sha256(" ".join(tokens).encode()).hexdigest()[:16], list(variables), factors)


def int_if_whole(number: float) -> float:
    """Return a whole number as an int, so that it is written as 10 and not as 10.0."""
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else number


def _record(variables: list[str], factors: list[float], memory_name: str) -> Translation:
    """Translate a script that rewards each increase in the highest score so far, counted from 0."""
    return Translation({"record": f"max({variables[0]}, 0)", "weight": int_if_whole(factors[0]) if factors else 1})


def _digits(digit: str) -> Callable[[list[str], list[float], str], Translation]:
    """Return a translator for the change in a number with a variable for each digit. `digit` formats one of them."""

    def translate(variables: list[str], factors: list[float], memory_name: str) -> Translation:
        units, *others = map(digit.format, variables)
        places = [f"{int_if_whole(factor)} * {other}" for factor, other in zip(factors, others, strict=False)]
        return Translation({"change": " + ".join([units, *places])})

    return translate


def _debounced(variables: list[str], factors: list[float], memory_name: str) -> Translation:
    """Translate a script that rewards the change in a score, once that has been stable for two frames."""
    memory: Table = {"start": 0, "next": f"{memory_name} if change({variables[0]}) else {variables[0]}"}
    return Translation({"change": memory_name, "weight": int_if_whole(factors[0])}, memory)


TRANSLATORS: dict[str, Callable[[list[str], list[float], str], Translation]] = {
    "1e78bdecf722a63a": _record,  # 1942
    "da02f16f2f4fe707": _record,  # scaled: Twin Cobra by 10, Parodius by 100
    "225bbbaa079a62d7": _digits("({0} + ({0} == -1))"),  # Rampage, where a blank is -1
    "407e170c0243cab4": _digits("({0} - 1)"),  # Volguard II
    "ecdd03f502886499": _debounced,  # Tiger-Heli
}
"""The translators, by fingerprint. Each takes the variables, the factors, and an unused name for a [memory] entry."""
