"""The Movie: the buttons of each frame, as another emulator recorded them, and the zips in which movies come."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PureWindowsPath

from ramcade.errors import RamcadeError
from ramcade.files import MIB, ZIP_ERRORS
from ramcade.tasks.config import Timing
from ramcade.tasks.recording import Maker
from ramcade.types import Bytes

MAX_BYTES = 64 * MIB


@dataclass(frozen=True)
class Movie:
    console: str
    pads: Bytes
    """Both pads' buttons on each frame, shape (frames, 2)."""
    rom_name: str
    """For a movie of stable-retro's, the name of its integration."""
    made_by: Maker
    lead_frames: int = 0
    """How many more frames its emulator counts since power-on than ours does."""
    rom_md5: bytes = b""
    rom_sha1: str = ""
    """Either hash is empty if the movie does not give it."""
    timing: Timing | None = None
    power_on_ram: str | None = None
    state: bytes = b""
    """The save state from which it begins, if it does not begin at power-on."""


def unzip(data: bytes, name: str, is_wanted: Callable[[PureWindowsPath], bool]) -> dict[str, bytes]:
    """Return some members of a zip, by their names without folders. `name` is for messages."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            paths = {member: PureWindowsPath(member.filename) for member in archive.infolist()}
            # macOS adds a file whose name begins with a dot beside each one.
            wanted = [member for member, path in paths.items() if is_wanted(path) and not path.name.startswith(".")]
            if sum(member.file_size for member in wanted) > MAX_BYTES:
                raise RamcadeError(f"{name} unpacks to more than the {MAX_BYTES // MIB} MiB that a movie may be.")
            if len({paths[member].name for member in wanted}) < len(wanted):
                raise RamcadeError(f"{name} holds several movies. Unpack it, and name the one that you want.")
            return {paths[member].name: archive.read(member) for member in wanted}
    except ZIP_ERRORS as error:
        raise RamcadeError(f"Cannot unpack {name}: {error}. Use another copy of the movie.") from None
