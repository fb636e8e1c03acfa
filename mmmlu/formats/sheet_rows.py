"""Write a workbook's rows of text as XML. XlsxWriter makes the rest, but is slow for each cell."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_uppercase
from zipfile import ZIP_DEFLATED, ZipFile

from mmmlu.formats.bilingual import as_xml

_FIRST_SHEET = "xl/worksheets/sheet1.xml"
_BELOW_HEADER = re.compile(r"(?<=</row>)(.*)(?=</sheetData>)", re.DOTALL)
_STYLE = re.compile(r' s="(\d+)"')
# Excel writes a carriage return as _x000D_, so text that looks like such a code needs one too.
# LibreOffice also reads shorter codes.
_STARTS_A_CODE = re.compile(r"_(?=x[0-9A-Fa-f]{1,4}[_\r])")

TextRow = tuple[int, int, Sequence[str]]
"""Which pattern a row follows, its height in points, and up to 26 texts."""


def with_rows(workbook: bytes, rows: Iterable[TextRow]) -> bytes:
    """Put rows under the first sheet's header. No cell can be taken for a formula or a number.

    They replace the patterns: the rows that the sheet has there, whose cells give the styles.
    """
    content = io.BytesIO()
    with (
        ZipFile(io.BytesIO(workbook)) as frame,
        ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name in frame.namelist():
            with archive.open(name, "w") as part:
                if name == _FIRST_SHEET:
                    part.writelines(map(str.encode, _sheet_xml(frame.read(name).decode(), rows)))
                else:
                    part.write(frame.read(name))
    return content.getvalue()


def _sheet_xml(frame: str, rows: Iterable[TextRow]) -> Iterator[str]:
    start, patterns, end = _BELOW_HEADER.split(frame, maxsplit=1)
    styles = [_STYLE.findall(pattern) for pattern in patterns.split("</row>")]
    yield start
    for number, (pattern, height, texts) in enumerate(rows, 2):
        yield _row_xml(str(number), height, texts, styles[pattern])
    yield end


def _row_xml(number: str, height: int, texts: Sequence[str], styles: Sequence[str]) -> str:
    cells = [
        f'<c r="{column}{number}" s="{style}" t="inlineStr">'
        f'<is><t xml:space="preserve">{_escaped(text)}</t></is></c>'
        if text
        else f'<c r="{column}{number}" s="{style}"/>'
        for column, text, style in zip(ascii_uppercase, texts, styles, strict=False)
    ]
    return f'<row r="{number}" ht="{height}" customHeight="1">{"".join(cells)}</row>'


def _escaped(text: str) -> str:
    if "_x" in text or "\r" in text:
        text = _STARTS_A_CODE.sub("_x005F_", text).replace("\r", "_x000D_")
    return as_xml(text)
