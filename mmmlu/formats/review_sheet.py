"""The spreadsheet for reviewers: written by `send`, and read by `receive`."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from operator import itemgetter
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from mmmlu.errors import MmmluError, file_error
from mmmlu.formats.bilingual import (
    OutgoingItem,
    Reading,
    ReturnedField,
    ReturnedFile,
    Verdict,
    field_name,
    find_reference,
)
from mmmlu.formats.rows import Table, TableRow, cell_text, is_blank
from mmmlu.formats.sheet_rows import TextRow, with_rows
from mmmlu.formats.tables import read_tables
from mmmlu.items import QUESTION
from mmmlu.languages import is_right_to_left, language_name
from mmmlu.package_data import DATA
from mmmlu.progress import counted

_VERDICTS: dict[str, Verdict] = {
    "accept": "accept",
    "untranslatable": "reject",
    "English is wrong": "english_wrong",
}
# Each column's width, in characters.
_COLUMNS = {
    "ID": 22,
    "Field": 9,
    "English": 52,
    "Translation": 52,
    "Verdict": 16,
    "Changes answer": 17,
    "Comment": 26,
    "Reasons": 38,
    "Back-translation": 44,
    "Ref": 24,
}

# Only a sheet with a random sample has this column.
_SAMPLE_COLUMN = "Changes answer"
_SAMPLE_NOTE = "Random sample: accept or correct it. If you correct it, fill in Changes answer."
_ANSWERS = {"yes": True, "no": False}
_TYPED_ANSWERS = {**_ANSWERS, "y": True, "n": False, "true": True, "false": False}
# The columns with a drop-down list: its choices, and its hint.
_LISTS: dict[str, tuple[Iterable[str], str]] = {
    "Verdict": (_VERDICTS, "One verdict covers the question and its options."),
    _SAMPLE_COLUMN: (_ANSWERS, "Could the fault that you corrected change the answer?"),
}
_TO_FILL_IN = ("Translation", "Verdict", "Comment")
_LONGEST_CELL = 32_767
_POINTS_A_LINE = 15
_TALLEST_ROW = 409
_HEADING = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#2F4B6E"}
_MEDIUM_LINE, _HAIR_LINE = 2, 7

_TYPED_VERDICTS: dict[str, Verdict] = {
    **{label.lower(): verdict for label, verdict in _VERDICTS.items()},
    **dict.fromkeys(("accepted", "approve", "approved", "ok"), "accept"),
    **dict.fromkeys(("reject", "rejected"), "reject"),
}
_NAMING_A_ROW = {"Ref", "ID", "English"}

# Whether a row starts an item, and whether it asks if the answer changes.
_ROW_KINDS = ((True, False), (False, False), (True, True))


def write_sheet(items: Sequence[OutgoingItem], lang: str) -> bytes:
    """A workbook with a row for each field, in which every cell is text."""
    is_sampled = any(item.sampled for item in items)
    columns = [name for name in _COLUMNS if is_sampled or name != _SAMPLE_COLUMN]
    frame = io.BytesIO()
    with Workbook(frame, {"in_memory": True}) as book:
        # First, because "Save as CSV" keeps one sheet.
        _add_review_sheet(book, columns, sum(len(item.fields) for item in items), lang)
        _add_instructions(book, lang, is_sampled)
    return with_rows(frame.getvalue(), _review_rows(items, columns))


def _add_review_sheet(book: Workbook, columns: Sequence[str], last: int, lang: str) -> None:
    """Add the sheet, with an empty row as the pattern for each kind of row."""
    sheet = book.add_worksheet("Review")
    sheet.write_row(0, 0, columns, book.add_format(_HEADING))
    for place, name in enumerate(columns):
        sheet.set_column(place, place, _COLUMNS[name])
        if name in _LISTS:
            sheet.data_validation(1, place, last, place, _drop_down(*_LISTS[name]))
    sheet.freeze_panes(1, 2)
    sheet.autofilter(0, 0, last, len(columns) - 1)
    # The patterns stand at the end, since the library takes the sheet's size from its cells.
    for number, kind in enumerate(_ROW_KINDS, max(1, last + 1 - len(_ROW_KINDS))):
        for place, name in enumerate(columns):
            sheet.write_blank(number, place, None, book.add_format(_style(name, *kind, lang)))


def _review_rows(items: Sequence[OutgoingItem], columns: Sequence[str]) -> Iterator[TextRow]:
    in_order, empty = itemgetter(*columns), dict.fromkeys(columns, "")
    fields = ((item, field) for item in items for field in item.fields)
    for item, field in fields:
        name = field.reference.field
        asked = item.sampled and name == QUESTION
        row = {
            "ID": item.id,
            "Field": name,
            "English": field.source,
            "Translation": field.target,
            "Reasons": "\n".join((_SAMPLE_NOTE, *field.notes) if asked else field.notes),
            "Back-translation": field.back,
            "Ref": str(field.reference),
        }
        height = _row_height(row)
        if height == _TALLEST_ROW and max(map(_cell_length, row.values())) > _LONGEST_CELL:
            raise MmmluError(
                f"{item.id} ({name}) is longer than the {_LONGEST_CELL:,} characters that a "
                "spreadsheet cell holds. Send an .xlf file, or leave its subject out."
            )
        yield _ROW_KINDS.index((name == QUESTION, asked)), height, in_order(empty | row)


def _cell_length(text: str) -> int:
    """A spreadsheet counts an emoji or a rare Chinese character as two."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _drop_down(choices: Iterable[str], prompt: str) -> dict[str, object]:
    return {
        "validate": "list",
        "source": list(choices),
        "input_title": "For the whole item",
        "input_message": f"{prompt} See the Instructions sheet.",
    }


def _style(column: str, starts_an_item: bool, asked: bool, lang: str) -> dict[str, object]:
    mirrored = column == "Translation" and is_right_to_left(lang)
    style: dict[str, object] = {
        # The text format stops a spreadsheet from turning a typed 1/2 into a date.
        "num_format": "@",
        "align": "right" if mirrored else "left",
        "valign": "top",
        "text_wrap": True,
        "reading_order": 2 if mirrored else 0,
        "top": _MEDIUM_LINE if starts_an_item else _HAIR_LINE,
        "top_color": "#8894A3",
    }
    if column in _TO_FILL_IN or (asked and column == _SAMPLE_COLUMN):
        style["bg_color"] = "#FFFBE6"
    return style


def _row_height(row: Mapping[str, str]) -> int:
    """Estimate the height, which Excel does not fit on opening. Wide scripts count double."""
    most = 1
    for name, text in row.items():
        if text:
            width, lines = _COLUMNS[name] * 2 / 1.1, 0
            for line in text.split("\n"):
                lines += math.ceil((len(line) + len(line.encode())) / width) or 1
            if lines > most:
                most = lines
    return min(_TALLEST_ROW, most * _POINTS_A_LINE + 3)


def _add_instructions(book: Workbook, lang: str, is_sampled: bool) -> None:
    sheet = book.add_worksheet("Instructions")
    sheet.set_column(0, 0, 120)
    text = (DATA / "sheet_instructions.txt").read_text(encoding="utf-8")
    # The paragraph about the sample is left out of a sheet that has none.
    parts = [part for part in text.split("\n\n") if is_sampled or _SAMPLE_COLUMN not in part]
    title, *lines = "\n\n".join(parts).splitlines()
    sheet.write_string(0, 0, title.format(language=language_name(lang)), book.add_format(_HEADING))
    wrapped = book.add_format({"valign": "top", "text_wrap": True})
    for number, line in enumerate(lines, 1):
        sheet.write(number, 0, line, wrapped)


def read_sheet(path: Path, *, encoding: str | None = None, lang: str | None = None) -> ReturnedFile:
    """Read a sheet that came back: sorted, partly done, or saved in another format.

    Every sheet that has the header is read, since a team may split the rows among several.
    """
    # Imported here, so that only a returned sheet loads openpyxl.
    from mmmlu.formats.workbooks import cell_notes

    tables = read_tables(path, encoding=encoding, lang=lang)
    headed = [(table, header) for table in tables if (header := _header(table))]
    if not headed:
        raise file_error(
            path,
            "has no header row with Translation, and Ref, ID or English. Give the columns the "
            "headings that 'mmmlu send' wrote; 'mmmlu import' reads other tables.",
        )
    fields, notes = [], cell_notes(path)
    unread = [column for table, header in headed for column in _added_columns(table, header)]
    for table, header in headed:
        for line, cells, texts in _named_rows(table, header):
            label, answer = texts["Verdict"], texts[_SAMPLE_COLUMN]
            verdict = _TYPED_VERDICTS.get(" ".join(label.lower().split())) if label else None
            if label and not verdict:
                unread.append((line, f"the verdict '{label}' is none of: {', '.join(_VERDICTS)}"))
            if answer and answer.lower() not in _TYPED_ANSWERS:
                unread.append((line, f"'{answer}' under {_SAMPLE_COLUMN} is neither yes nor no"))
            pinned = notes.get((table.sheet, line), ())
            fields.append(_returned_field(line, cells, texts, verdict, pinned))
    return ReturnedFile(fields, unread=unread)


def _header(table: Table) -> TableRow | None:
    """Find the header. A title may stand above it, and a sort may have moved it anywhere."""
    return next(
        filter(_is_header, [TableRow(0, table.columns)] if table.columns else table.rows), None
    )


def _is_header(row: TableRow) -> bool:
    names = set(_column_names(row))
    return "Translation" in names and bool(names & _NAMING_A_ROW)


def _column_names(row: TableRow) -> list[str]:
    known = {name.lower(): name for name in _COLUMNS}
    return [known.get(cell_text(cell).strip().lower(), "") for cell in row.cells]


def _added_columns(table: Table, header: TableRow) -> Iterator[tuple[int, str]]:
    """Name each added column, where reviewers often put corrections. Row numbers are ignored."""
    known = {place for place, name in enumerate(_column_names(header)) if name}
    lines: dict[int, list[int]] = defaultdict(list)
    first_added = next(place for place in count() if place not in known)
    for row in table.rows:
        if len(row.cells) <= first_added:
            continue
        filled = {place for place, cell in enumerate(row.cells) if not is_blank(cell)}
        if row.cells != header.cells and len(filled & known) > 1:
            for place in sorted(filled - known):
                if not cell_text(row.cells[place]).strip().isdecimal():
                    lines[place].append(row.line)
    for place, found in lines.items():
        heading = cell_text(header.cells[place]).strip() if place < len(header.cells) else ""
        name = f"the column '{heading}'" if heading else f"column {xl_col_to_name(place)}"
        advice = "move corrections to Translation and remarks to Comment, then receive it again"
        rows = counted(len(found), "row")
        yield found[0], f"{name} was added, and is not read ({rows}); {advice}"


def _named_rows(
    table: Table, header: TableRow
) -> Iterator[tuple[int, Mapping[str, object], Mapping[str, str]]]:
    """Each row's line, its filled cells by column, and every column's text without outer space."""
    names, empty = _column_names(header), dict.fromkeys(_COLUMNS, "")
    if repeated := [name for name in _COLUMNS if names.count(name) > 1]:
        problem = f"two columns are called '{repeated[0]}'. Rename the one that should not be read."
        raise file_error(table.place, problem, line=header.line)
    for line, row in table.rows:
        cells, texts = {}, empty.copy()
        for name, cell in zip(names, row, strict=False):
            if cell is not None:
                cells[name], texts[name] = cell, cell_text(cell).strip()
        says_something = (
            texts["Ref"] or texts["Translation"] or texts["Verdict"] or texts["Comment"]
        )
        if says_something and row != header.cells:
            yield line, cells, texts


def _returned_field(
    line: int,
    cells: Mapping[str, object],
    texts: Mapping[str, str],
    verdict: Verdict | None,
    notes: Sequence[str],
) -> ReturnedField:
    source, value = cells.get("English"), cells.get("Translation")
    # An English cell that is no longer text cannot be compared with what was sent.
    english = source if source and isinstance(source, str) else None
    target = cell_text(value)
    return ReturnedField(
        line,
        (Reading(english, target, (target,)),),
        find_reference(texts["Ref"]),
        texts["ID"],
        field_name(texts["Field"]),
        verdict=verdict,
        comments=(texts["Comment"], *notes) if texts["Comment"] else tuple(notes),
        cell=True,
        value=value,
        changes_answer=_TYPED_ANSWERS.get(texts[_SAMPLE_COLUMN].lower()),
    )
