"""A table in memory: its rows, what their cells say, and its header.

Every reader returns one. A cell keeps the type that its file gave it.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mmmlu import limits
from mmmlu.errors import file_error
from mmmlu.items import LETTERS
from mmmlu.text.compare import folded

_LETTER_INDEX = {letter: number for number, letter in enumerate(LETTERS)}
_LETTER = re.compile(r"[\W_]*([A-J])[\W_]*")
_WHOLE_NUMBER = re.compile(r"\s*(\d{1,9})(?:[.,]0*)?\s*")

_MOST_ROWS_ABOVE = 20
_PUNCTUATION = re.compile(r"[\W_]+")


class TableRow(NamedTuple):
    """`line` is the number that an editor or a spreadsheet shows, from 1."""

    line: int
    cells: tuple[object, ...]


@dataclass(frozen=True)
class Table:
    """`columns` is set where the format names them; in a sheet, a header is one of the rows.

    `sheet` names the table where a file holds several. Empty rows are left out. `padded` is a
    CSV file's table with the spaces after its separators left in, if the file has them.
    """

    path: Path
    columns: tuple[str, ...] | None
    rows: list[TableRow]
    sheet: str = ""
    padded: "Table | None" = None

    @property
    def place(self) -> str:
        """The table, as a message names it."""
        return f"{self.path} [{self.sheet}]" if self.sheet else str(self.path)


class ShownNumber(float):
    """A number that remembers how its file showed it: `50%`, `$1,200` or `0.50`."""

    shown: str

    def __new__(cls, value: float | str, shown: str) -> "ShownNumber":
        number = super().__new__(cls, value)
        number.shown = shown
        return number


def cell_text(cell: object) -> str:
    """A cell as text. A missing value is empty; the word `None` is a word."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell != cell:
        return ""
    return cell.shown if isinstance(cell, ShownNumber) else str(cell)


def is_blank(cell: object) -> bool:
    text = cell if isinstance(cell, str) else cell_text(cell)
    return not text or text.isspace()


def without_blank_end(cells: Sequence[object]) -> Sequence[object]:
    end = len(cells)
    while end and is_blank(cells[end - 1]):
        end -= 1
    return cells[:end]


def letter_index(cell: object) -> int | None:
    """`B`, `b`, `Ｂ`, ` B ` and `(B)` all give 1."""
    if not isinstance(cell, str) or len(cell) > 12:
        return None
    if cell in _LETTER_INDEX:
        return _LETTER_INDEX[cell]
    match = _LETTER.fullmatch(unicodedata.normalize("NFKC", cell).upper())
    return _LETTER_INDEX[match[1]] if match else None


def whole_number(cell: object) -> int | None:
    """`7`, `7.0` and `7,0` all give 7."""
    match = _WHOLE_NUMBER.fullmatch(cell_text(cell))
    return int(match[1]) if match else None


def collect_rows(path: Path, numbered: Iterable[tuple[int, Sequence[object]]]) -> list[TableRow]:
    """Keep the rows that hold something, and stop at the first limit that is passed."""
    rows: list[TableRow] = []
    cell_count = 0
    for line, cells in numbered:
        cell_count += len(cells)
        if cell_count > limits.MAX_CELLS:
            raise limits.over_limit(path, limits.MAX_CELLS, "cells")
        if not cells or (is_blank(cells[-1]) and all(map(is_blank, cells))):
            continue
        if len(rows) == limits.MAX_ROWS:
            raise limits.over_limit(path, limits.MAX_ROWS, "rows")
        if len(cells) > limits.MAX_COLUMNS:
            raise limits.over_limit(path, limits.MAX_COLUMNS, "columns", line=line)
        rows.append(TableRow(line, tuple(cells)))
    return rows


def check_cell_lengths(path: Path, rows: Iterable[TableRow]) -> None:
    most = limits.MAX_CELL_CHARACTERS
    for line, cells in rows:
        for cell in cells:
            if isinstance(cell, str):
                if len(cell) > most:
                    raise limits.over_limit(path, most, "characters in a cell", line=line)
            elif isinstance(cell, list):
                texts = tuple(each for each in cell if isinstance(each, str))
                check_cell_lengths(path, [TableRow(line, texts)])


def column_key(name: object) -> str:
    """What stays the same between `Option A` and `option_a`."""
    return _PUNCTUATION.sub("", folded(cell_text(name)[:80]))


def find_header(
    table: Table, is_header: Callable[[Sequence[str]], bool]
) -> tuple[list[str], list[TableRow]] | None:
    """The header's column keys and the rows under it, or None if no row passes `is_header`."""
    if table.columns is not None:
        keys = [column_key(name) for name in table.columns]
        return (keys, table.rows) if is_header(keys) else None
    for number, row in enumerate(table.rows[:_MOST_ROWS_ABOVE]):
        keys = [column_key(cell) for cell in row.cells]
        if is_header(keys):
            return keys, [below for below in table.rows[number + 1 :] if below.cells != row.cells]
    return None


def read_records(table: Table, required: Collection[str]) -> list[tuple[int, dict[str, object]]]:
    """Each row's line, and its cells by `column_key`. A short row's missing cells are None."""
    wanted = {column_key(name) for name in required}
    if not (found := find_header(table, wanted.issubset)):
        raise file_error(table.place, f"needs a header with the columns {', '.join(required)}.")
    keys, rows = found
    if repeated := [key for key in sorted(wanted) if keys.count(key) > 1]:
        raise file_error(table.place, f"has two columns named {repeated[0]}. Rename or remove one.")
    blank: dict[str, object] = dict.fromkeys(keys)
    return [(row.line, blank | dict(zip(keys, row.cells, strict=False))) for row in rows]
