"""Button sets as people write them: `right+B+A`."""

from itertools import product

from ramcade.consoles.base import BUTTONS
from ramcade.errors import RamcadeError, unknown

NOTHING = ("none", "noop", "")
_BITS = {name.lower(): 1 << bit for bit, name in enumerate(BUTTONS)}


def parse_buttons(text: str, available: tuple[str, ...] = BUTTONS) -> int:
    """The pad byte for a button set, in any letter case."""
    pad = 0
    for name in (part.strip() for part in text.split("+")):
        if name.lower() in map(str.lower, available):
            pad |= _BITS[name.lower()]
        elif name.lower() not in NOTHING:
            raise RamcadeError(unknown("button", name, [*available, NOTHING[0]]) + " Join buttons with +.")
    return pad


def every_action(available: tuple[str, ...]) -> list[str]:
    """Each button set that a hand can press, without Start and Select."""
    groups = [("left", "right"), ("up", "down"), ("B",), ("A",)]
    choices = [["", *(name for name in group if name in available)] for group in groups]
    return ["+".join(filter(None, names)) or NOTHING[0] for names in product(*choices)]
