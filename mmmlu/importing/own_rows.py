"""Rows that this tool wrote, in an export or a held-back sheet. The origin column marks them."""

from dataclasses import replace

from mmmlu.formats.questions import QuestionRow
from mmmlu.formats.spreadsheet_damage import without_guard
from mmmlu.items import ItemText
from mmmlu.store.deliveries import RowOrigin

HELD_BACK = ", held back"

_ORIGINS: dict[str, RowOrigin] = {"machine": "machine", "human": "human", "reviewed": "reviewed"}


def row_origin(row: QuestionRow) -> RowOrigin | None:
    return _ORIGINS.get(row.origin.removesuffix(HELD_BACK))


def is_exported(row: QuestionRow) -> bool:
    """Whether the row is from an export. Its text is taken as it is, so that nothing is lost."""
    return row.origin in _ORIGINS


def was_held_back(row: QuestionRow) -> bool:
    return row.origin.endswith(HELD_BACK)


def unguarded(row: QuestionRow) -> QuestionRow:
    """Undo `guarded` in a row of a held-back sheet."""
    if not was_held_back(row):
        return row
    question, *choices = map(without_guard, (row.text.question, *row.text.choices))
    cells = tuple(without_guard(cell) if isinstance(cell, str) else cell for cell in row.cells)
    return replace(row, text=ItemText(question, tuple(choices)), cells=cells)
