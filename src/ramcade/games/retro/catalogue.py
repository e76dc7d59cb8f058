"""The integrations of the installed stable-retro, by name."""

import re
from importlib.util import find_spec
from pathlib import Path

from ramcade.errors import RamcadeError, missing_extra, unknown

PREFIX = "retro:"

_OTHER_CONSOLES = re.compile(
    r"-(32x|Arcade|Atari2600|Dreamcast|GameBoy|GameGear|GbAdvance|GbColor|Genesis|N64|NintendoDs|PCEngine|Saturn|SCD"
    r"|Sms|Snes)(-v\d+)?$",
    re.IGNORECASE,
)


def is_retro(name: str) -> bool:
    return name.lower().startswith(PREFIX)


def integrations() -> dict[str, Path]:
    """The folder of each NES game. The package is never imported."""
    spec = find_spec("stable_retro")
    if spec is None or spec.origin is None:
        raise missing_extra("retro", "stable-retro's catalogue")
    folders = (Path(spec.origin).parent / "data" / "stable").glob("*-Nes-v*")
    return {folder.name: folder for folder in sorted(folders)}


def find(name: str) -> Path:
    """The folder of `retro:DonkeyKong-Nes-v0`. Letter case and the ending do not matter."""
    wanted, known = name[len(PREFIX) :].strip(), integrations()
    refuse_other_consoles(wanted)
    for full, folder in reversed(known.items()):  # the latest version wins
        if wanted.lower() in (spelling.lower() for spelling in (full, full.rsplit("-", 1)[0], full.rsplit("-", 2)[0])):
            return folder
    alike = [full for full in known if wanted.lower().replace(" ", "") in full.lower()]
    raise RamcadeError(
        unknown("stable-retro game", wanted, alike or known) + " `ramcade games --retro` lists them all."
    )


def refuse_other_consoles(name: str) -> None:
    if found := _OTHER_CONSOLES.search(name):
        raise RamcadeError(f"{name} is for the {found[1]}, and only NES integrations run here. See `ramcade games`.")
