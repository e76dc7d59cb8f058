"""Label files, in which assemblers and debuggers give names to addresses."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ramcade.errors import RamcadeError
from ramcade.files import MIB, read_bytes

MAX_BYTES = 64 * MIB
CARTRIDGE_RAM = 0x6000

Labels = dict[str, set[int]]
"""The addresses that have each name. A name that is local to a file or a scope may have several."""

_ADDRESS = r"(?P<address>[0-9A-Fa-f]{1,8})"
_FORMATS = {
    "ld65 -Ln": rf"al (?:C:)?{_ADDRESS} \.?(?P<name>\S+)",
    "ld65 .dbg": rf'sym\s.*?\bname="(?P<name>[^"]+)".*?\bval=0x{_ADDRESS}\b.*',
    "FCEUX .nl": rf"\${_ADDRESS}(?:/[0-9A-Fa-f]+)?#(?P<name>[^#]+)(?:#.*)?",
    "Mesen .mlb, console RAM": rf"(?:R|NesInternalRam):{_ADDRESS}(?:-[0-9A-Fa-f]+)?:(?P<name>[^:]+)(?::.*)?",
    "Mesen .mlb, cartridge RAM": (
        rf"(?P<cartridge>[WS]|NesWorkRam|NesSaveRam):{_ADDRESS}(?:-[0-9A-Fa-f]+)?:(?P<name>[^:]+)(?::.*)?"
    ),
    "RGBDS or WLA .sym": rf"[0-9A-Fa-f]{{2,4}}:{_ADDRESS}\s+(?P<name>[^\s;]+)\s*(?:;.*)?",
    "assignments": rf"(?P<name>[\w.]+)\s*(?::?=|\s(?i:equ)\s)\s*(?:\$|0x){_ADDRESS}\s*(?:;.*)?",
    "DASM .sym": r"(?P<name>[\w.]+)\s+(?P<address>[0-9a-f]{4})\s*(?:\([RS ]+\))?",
}
_PATTERNS = [re.compile(pattern) for pattern in _FORMATS.values()]


def read_labels(paths: Iterable[Path]) -> Labels:
    """Return the labels in these files, with `_` for each character that a name in an expression cannot have."""
    labels: Labels = defaultdict(set)
    for path in paths:
        # Names are ASCII. Comments, which are not used, may be in any encoding.
        text = read_bytes(path, "label file", MAX_BYTES).decode("utf-8-sig", errors="replace")
        found = list(_parse(text))
        if not found:
            raise RamcadeError(
                f"{path} has no labels that can be read. Give a file from `ld65 -Ln` or `--dbgfile`, FCEUX's "
                "`.ram.nl`, Mesen's `.mlb`, or a `.sym`, as UTF-8 and with addresses in hexadecimal: `lives = $12`."
            )
        for name, address in found:
            labels[re.sub(r"\W+", "_", name.strip(), flags=re.ASCII)].add(address)
    return dict(labels)


def _parse(text: str) -> Iterator[tuple[str, int]]:
    for line in map(str.strip, text.splitlines()):
        match = next(filter(None, (pattern.fullmatch(line) for pattern in _PATTERNS)), None)
        if match and not match["name"].startswith("@"):  # `@` marks a label that is local to a routine.
            base = CARTRIDGE_RAM if match.groupdict().get("cartridge") else 0
            yield match["name"], base + int(match["address"], 16)
