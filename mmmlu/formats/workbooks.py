"""Read an Excel workbook: its cells, and the notes that people pin to them.

Dates, booleans and numbers keep their types, so that a caller can see what Excel converted.
"""

import io
import re
import string
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn
from xml.parsers import expat
from xml.parsers.expat import ExpatError
from zipfile import ZipFile, is_zipfile

from openpyxl.comments.comment_sheet import CommentSheet
from openpyxl.packaging.relationship import get_dependents
from openpyxl.reader.excel import ExcelReader
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string, coordinate_to_tuple
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import (
    ARC_STYLE,
    ARC_WORKBOOK,
    COMMENTS_NS,
    SHARED_STRINGS,
    SHEET_MAIN_NS,
)
from openpyxl.xml.functions import fromstring

from mmmlu import limits
from mmmlu.errors import MmmluError, file_error
from mmmlu.formats.rows import ShownNumber, Table, check_cell_lengths, collect_rows

_LAST_ROW = 1_048_576
_MOST_EMPTY_COLUMNS = 50
_MAIN = f"{{{SHEET_MAIN_NS}}}"
# How Excel writes a control character, and an underscore that would read as the start of one.
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")
_WHOLE_NUMBER = re.compile(r"\s*[+-]?\d+\s*")
_PADDING = re.compile(r"\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|[\\\"]")
_NUMBER_FORMAT = re.compile(r"([^#0?]*)([#0,]+)(?:\.([#0]+))?(E[+-]0+)?([^#0?]*)")

# Excel keeps a copy of each threaded comment as a note, under a paragraph for its older versions.
_THREAD_PREAMBLE = re.compile(r"\A.*?go\.microsoft\.com/fwlink/\?linkid=870924\s+[^\n]*\n", re.S)

_CHUNK_BYTES = 1 << 18
# An element costs a reader far more memory than its few bytes.
_MAX_ELEMENTS = limits.MAX_CELLS // 2

_Cell = tuple[int, str, str | None, str]
"""A filled cell as it is stored: its column, type, style and text."""
_Row = tuple[str | None, int, list[_Cell]]
"""A row as it is stored: its number, its last column and its filled cells."""


class _Part(NamedTuple):
    """What one of a workbook's files holds: a sheet has `rows`, and the shared strings `texts`."""

    rows: list[_Row]
    texts: list[str]


def read_workbook(path: Path, content: bytes) -> list[Table]:
    """The sheets that are shown and hold something."""
    try:
        sheets = {}
        for name, records in _sheets(path, content):
            sheets[name] = collect_rows(path, records)
            check_cell_lengths(path, sheets[name])
    except MmmluError:
        raise
    # openpyxl has no error of its own: a damaged part raises whatever its parser met.
    except Exception as error:
        problem = f"is not a valid Excel workbook ({error}). Save it again as .xlsx or CSV."
        raise file_error(path, problem) from error
    filled = {name: rows for name, rows in sheets.items() if rows}
    return [Table(path, None, rows, name) for name, rows in filled.items()]


def _sheets(path: Path, content: bytes) -> Iterator[tuple[str, Iterator[tuple[int, list[object]]]]]:
    """openpyxl finds the sheets. Its reader of cells is several times slower than ours."""
    parts = _read_parts(path, content)
    last_column = _last_column(path, [row for part in parts.values() for row in part.rows])
    reader = ExcelReader(io.BytesIO(content), read_only=True, keep_links=False)
    with reader.archive, warnings.catch_warnings(action="ignore"):
        reader.read_manifest()
        reader.read_workbook()
        cells = _CellReader(reader, parts)
        for sheet, part in reader.parser.find_sheets():
            if sheet.state == "visible" and part.target in reader.valid_files:
                yield sheet.name, _records(path, parts[part.target].rows, cells, last_column)


def _read_parts(path: Path, content: bytes) -> dict[str, _Part]:
    """Read every part, whatever its name, so that openpyxl meets none that was not checked."""
    reader, parts = _PartReader(path), {}
    with ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                try:
                    parts[member.filename] = reader.read(stream)
                except ExpatError:
                    if member.filename.endswith((".xml", ".rels")):
                        raise
    return parts


def _last_column(path: Path, rows: Sequence[_Row]) -> int | None:
    """Where to stop, if empty cells lie far to the right: each row would be padded to them."""
    filled = max([cell[0] for _, _, cells in rows for cell in cells], default=0)
    if filled > limits.MAX_COLUMNS:
        raise limits.over_limit(path, limits.MAX_COLUMNS, "columns")
    is_far = any(width > filled + _MOST_EMPTY_COLUMNS for _, width, _ in rows)
    return max(filled, 1) if is_far else None


def _records(
    path: Path, rows: Sequence[_Row], reader: "_CellReader", last_column: int | None
) -> Iterator[tuple[int, list[object]]]:
    line = 0
    for number, width, cells in rows:
        line = line + 1 if number is None else int(float(number))
        if line > _LAST_ROW:
            raise limits.over_limit(path, limits.MAX_ROWS, "rows")
        values: list[object] = [None] * (last_column or width)
        for column, kind, style, stored in cells:
            values[column - 1] = reader.value(kind, style, stored)
        yield line, values


class _CellReader:
    """Gives a cell its value, from the workbook's shared texts and number formats."""

    def __init__(self, reader: Any, parts: Mapping[str, _Part]) -> None:
        self._epoch = reader.wb.epoch
        shared = reader.package.find(SHARED_STRINGS)
        self._texts = parts[shared.PartName[1:]].texts if shared else []
        self._formats: dict[int, str] = {}
        if ARC_STYLE in reader.valid_files:
            styles: Any = fromstring(reader.archive.read(ARC_STYLE))
            own = styles.iterfind(f"{_MAIN}numFmts/{_MAIN}numFmt")
            codes = BUILTIN_FORMATS | {int(f.get("numFmtId")): f.get("formatCode") for f in own}
            for number, style in enumerate(styles.iterfind(f"{_MAIN}cellXfs/{_MAIN}xf")):
                self._formats[number] = codes.get(int(style.get("numFmtId", 0))) or ""

    def value(self, kind: str, style: str | None, stored: str) -> object:
        if kind == "s":
            return self._texts[int(stored)]
        if kind == "n":
            return self._number(stored, self._formats.get(int(style or 0), ""))
        if kind == "b":
            return bool(int(stored))
        return from_ISO8601(stored) if kind == "d" else _unescaped(stored)

    def _number(self, stored: str, number_format: str) -> object:
        value = int(stored) if _WHOLE_NUMBER.fullmatch(stored) else float(stored)
        if is_date_format(number_format):
            try:
                return from_excel(value, self._epoch, is_timedelta_format(number_format))
            except (OverflowError, ValueError):
                return "#VALUE!"
        shown = _shown_number(value, number_format)
        return ShownNumber(value, shown) if shown else value


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


def _shown_number(value: float, number_format: str) -> str | None:
    """A number as its format shows it, with no digit rounded off. Typing `50%` stores 0.5."""
    plain = _PADDING.sub(lambda match: match[1] or "", number_format.partition(";")[0])
    if not (match := _NUMBER_FORMAT.fullmatch(plain)):
        return None
    before, whole, decimals, exponent, after = match.groups("")
    size = abs(value) * (100 if "%" in before + after else 1)
    style = "E" if exponent else "f"
    for places in range(decimals.count("0"), 16):
        if abs(float(f"{size:.{places}{style}}") - size) <= size * 1e-12:
            digits = f"{size:{',' * (',' in whole)}.{places}{style}}"
            return f"{'-' * (value < 0)}{before}{digits}{after}".strip()
    return None


def cell_notes(path: Path) -> dict[tuple[str, int], list[str]]:
    """The notes by sheet and row. Call it after `read_tables`, which checks the limits."""
    notes = defaultdict(list)
    if is_zipfile(path):
        try:
            with ZipFile(path) as archive:
                for sheet, row, text in _notes(archive):
                    notes[sheet, row].append(text)
        # openpyxl has no error of its own: a damaged part raises whatever its parser met.
        except Exception as error:
            problem = f"has cell notes that cannot be read ({error}). Save it again as .xlsx."
            raise file_error(path, problem) from error
    return dict(notes)


def _notes(archive: ZipFile) -> Iterator[tuple[str, int, str]]:
    """Read the notes' own parts: openpyxl gives them only if it holds every cell in memory."""
    names = archive.namelist()
    if ARC_WORKBOOK not in names:
        return
    book = WorkbookParser(archive, ARC_WORKBOOK, keep_links=False)
    book.parse()
    for sheet, part in book.find_sheets():
        folder, _, file = part.target.rpartition("/")
        if (links := f"{folder}/_rels/{file}.rels") not in names:
            continue
        for link in get_dependents(archive, links).find(COMMENTS_NS):
            root: Any = fromstring(archive.read(link.target))
            comments: Any = CommentSheet.from_tree(root)
            for cell, note in comments.comments:
                if text := _THREAD_PREAMBLE.sub("", note.text).strip():
                    yield sheet.name, coordinate_to_tuple(cell)[0], text


class _PartReader:
    """Collects rows and texts in one pass, and refuses entities, deep nesting and huge texts.

    Its handlers run for each of a large sheet's million elements, so they do little.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._part = _Part([], [])
        self._depth = self._elements = self._column = self._width = 0
        self._row: dict[str, str] = {}
        self._cell: dict[str, str] = {}
        self._cells: list[_Cell] = []
        self._characters: list[str] = []
        self._runs: list[str] = []
        self._is_reading_aid = False

    def read(self, stream: IO[bytes]) -> _Part:
        """Raises `expat.ExpatError` if the stream is not XML."""
        parser = expat.ParserCreate(intern=None)
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters.append
        parser.EntityDeclHandler = self._entity
        self._part, self._depth, fed = _Part([], []), 0, 0
        while chunk := stream.read(_CHUNK_BYTES):
            parser.Parse(chunk)
            fed += len(chunk)
            self._check_sizes(fed - parser.CurrentByteIndex)
        parser.Parse(b"", True)
        return self._part

    def _check_sizes(self, unparsed_bytes: int) -> None:
        if unparsed_bytes > 4 * limits.MAX_CELL_CHARACTERS:
            raise limits.over_limit(self._path, limits.MAX_CELL_CHARACTERS, "bytes in a tag")
        if sum(map(len, self._characters)) > limits.MAX_CELL_CHARACTERS:
            raise limits.over_limit(self._path, limits.MAX_CELL_CHARACTERS, "characters in a cell")
        if self._elements > _MAX_ELEMENTS:
            raise limits.over_limit(self._path, _MAX_ELEMENTS, "XML elements")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._elements += 1
        self._depth += 1
        if self._depth > limits.MAX_XML_DEPTH:
            raise limits.over_limit(self._path, limits.MAX_XML_DEPTH, "levels of XML")
        self._characters.clear()
        if ":" in name:
            name = name.rpartition(":")[2]
        if name == "c":
            letters = attributes.get("r", "").rstrip(string.digits)
            self._column = column_index_from_string(letters) if letters else self._column + 1
            if self._column > self._width:
                self._width = self._column
            self._cell = attributes
        elif name == "row":
            self._row, self._cells, self._column, self._width = attributes, [], 0, 0
        elif name in ("si", "is"):
            self._runs.clear()
        elif name == "rPh":
            self._is_reading_aid = True

    def _end(self, name: str) -> None:
        self._depth -= 1
        if ":" in name:
            name = name.rpartition(":")[2]
        if name == "c":
            return
        if name == "v":
            if stored := "".join(self._characters):
                kind, style = self._cell.get("t", "n"), self._cell.get("s")
                self._cells.append((self._column, kind, style, stored))
        elif name == "t":
            # A text is its formatted runs, without the reading aids of Japanese.
            if not self._is_reading_aid:
                self._runs += self._characters
        elif name == "si":
            self._part.texts.append(_unescaped("".join(self._runs)))
        elif name == "is":
            self._cells.append((self._column, "str", None, "".join(self._runs)))
        elif name == "row":
            self._part.rows.append((self._row.get("r"), self._width, self._cells))
            self._cells = []
        elif name == "f":
            # A formula is text that starts with `=`, until its result follows and replaces it.
            self._cells.append((self._column, "str", None, "=" + "".join(self._characters)))
        elif name == "rPh":
            self._is_reading_aid = False

    def _entity(self, *declaration: object) -> NoReturn:
        problem = "declares XML entities, which are never resolved. Save it again without them."
        raise file_error(self._path, problem)
