"""A table, as a page shows it and as CSV."""

import base64
import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | int | float | None

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NOT_TAKEN_AS_TEXT = re.compile(
    rf"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]|[\d\s.,:/%$-]+$|\([\d.,]+\)$|[\d.]+e[+-]?\d+$"
    rf"|{_MONTH}[ /-]?\d+$|\d+[ /-]?{_MONTH}$",
    re.IGNORECASE,
)
"""What a spreadsheet would run as a formula, or turn into a date or another number."""
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?(e-\d+)?")
"""What it would show as it is written."""


class Share(float):
    """Shown as a percentage."""


@dataclass(frozen=True)
class Table:
    name: str
    """Of its CSV file."""
    title: str
    note: str
    columns: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    """How many of the columns say what a row is."""

    @classmethod
    def of(cls, name: str, title: str, note: str, rows: list[dict[str, Cell]], labels: list[str]) -> "Table":
        """Leaves out the columns that would be empty."""
        keys = dict.fromkeys([*labels, *(key for row in rows for key in row)])
        columns = [key for key in keys if any(row.get(key) is not None for row in rows)]
        cells = [[row.get(key) for key in columns] for row in rows]
        return cls(name, title, note, columns, cells, sum(key in labels for key in columns))

    @property
    def texts(self) -> list[list[str]]:
        """The numbers of a column have as many decimals each."""
        places = [
            decimals([cell for cell in cells if isinstance(cell, float)]) for cells in zip(*self.rows, strict=True)
        ]
        return [list(map(_text, row, places)) for row in self.rows]

    @property
    def csv(self) -> bytes:
        """With a byte-order mark, without which Excel misreads UTF-8."""
        rows: list[Sequence[Cell]] = [self.columns, *self.rows]
        csv.writer(text := io.StringIO()).writerows(map(_guarded, row) for row in rows)
        return text.getvalue().encode("utf-8-sig", "replace")

    @property
    def uri(self) -> str:
        return f"data:text/csv;base64,{base64.b64encode(self.csv).decode()}"


def decimals(numbers: list[float]) -> int:
    largest = max(map(abs, numbers), default=0)
    return 0 if largest >= 1000 else 1 if largest >= 100 else 2 if largest >= 0.1 or not largest else 4


def _text(cell: Cell, places: int) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return (
        f"{cell:.0%}" if isinstance(cell, Share) else f"{cell:,}" if isinstance(cell, int) else f"{cell:z,.{places}f}"
    )


def _guarded(cell: Cell) -> Cell:
    risky = isinstance(cell, str) and _NOT_TAKEN_AS_TEXT.match(cell) and not _PLAIN_NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
