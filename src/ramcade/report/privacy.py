"""Keeping the user's folders out of a report, which is made to be shared."""

import re
from pathlib import Path, PureWindowsPath

_ROOT = r"(?:[A-Za-z]:[\\/]|\\\\|/)"
_BEFORE_PATH = r"""(?<![^\s"'`(\[{=,])"""
# A folder's name may have spaces, but a word that begins with a slash is the next path.
_FOLDERS = re.compile(
    rf"""{_BEFORE_PATH}{_ROOT}(?:[^\s\\/"`]+(?: (?!{_ROOT})[^\s\\/"`.,]+){{0,4}}[\\/]+)*(?=[^\s\\/])"""
)


def without_folders(text: str) -> str:
    """Return the text with each absolute path in it cut to its last part."""
    for folder in (Path.cwd(), Path.home()):  # These are removed whatever characters their names have.
        if folder.name:
            text = re.sub(rf"{_BEFORE_PATH}{re.escape(str(folder))}(?=[\\/])", "", text)
    return _FOLDERS.sub("", text)


def file_name(text: str) -> str:
    """Return the last part of a value that is an absolute path. Any other value is returned as it is."""
    if re.match(_ROOT, text):
        return PureWindowsPath(text).name or text  # A Windows path may have either kind of slash.
    return text
