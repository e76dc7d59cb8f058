"""A report's files: the page, and its tables as CSV in a folder beside it."""

import base64
import codecs
import re
from collections.abc import Iterable
from pathlib import Path

from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.report.sheets import Table

SIGNATURE = b"default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
"""The page's content security policy, which tells an earlier report from a user's own page."""
TABLES = (
    *("evaluation", "starts", "items", "reward-terms", "endings", "grid"),
    *("training", "action-values", "settings", "activity"),
)
_EMBEDDED_TABLE = re.compile(rb'href="data:text/csv;base64,([\w+/]*=*)" download="([\w-]+\.csv)"')


def check_out(out: PathLike, force: bool = False, sections: Iterable[str] = ()) -> Path:
    """Return the page's path, or refuse it if the page or a table of these sections would replace a user's file."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise RamcadeError(f"A report is a web page, and {out} is not the name of one. End it with .html.")
    path = check_output(out, force, signature=SIGNATURE)
    folder = _tables_folder(path)
    if folder.exists() and not folder.is_dir():
        raise RamcadeError(
            f"{folder} is a file, and the report's tables need a folder of that name. Use another --out."
        )
    earlier = _earlier_tables(path)
    for file in (folder / f"{section}-{table}.csv" for section in sections for table in TABLES):
        # The earlier page shows whether a table has been edited since. If it does not, any table like ours passes.
        check_output(file, force or earlier.get(file, False), signature=None if file in earlier else codecs.BOM_UTF8)
    return path


def write_files(path: Path, page: str, tables: list[Table]) -> list[Path]:
    """Write the page and its tables, and return the tables' paths. An earlier page's other tables are deleted."""
    earlier = _earlier_tables(path)
    files = {_tables_folder(path) / f"{table.name}.csv": table for table in tables}
    write_bytes(path, page.encode(errors="replace"))
    for file, table in files.items():
        write_bytes(file, table.csv)
    for file, unchanged in earlier.items():
        if unchanged and file not in files:
            file.unlink()
    return list(files)


def _tables_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-tables")


def _earlier_tables(page: Path) -> dict[Path, bool]:
    """Return each CSV file of the page that is there, and whether it still equals the copy embedded in the page."""
    embedded = _EMBEDDED_TABLE.findall(page.read_bytes()) if page.is_file() else []
    files = {_tables_folder(page) / name.decode(): data for data, name in embedded}
    return {file: base64.b64encode(file.read_bytes()) == data for file, data in files.items() if file.is_file()}
