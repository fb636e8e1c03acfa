"""A table reads the same however it was saved, and a damaged one gets a clear error."""

import csv
import datetime
import io
import json
import random
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmmlu import limits
from mmmlu.errors import MmmluError
from mmmlu.formats.questions import read_questions
from mmmlu.formats.rows import cell_text
from mmmlu.formats.tables import read_table, read_tables

HEADER = ["question", "A", "B", "C", "D", "answer"]
FRENCH = [HEADER, ["Où est « l’été », déjà ?", "1,5", "a;b", 'dit "non"', "deux\nlignes", "B"]]
JAPANESE = [HEADER, ["次のうち正しいものはどれか。", "心臓", "ソース", "表", "None", "A"]]


def as_csv(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(rows, formats=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, number_format in zip(book.active[1], formats, strict=False):
        cell.number_format = number_format
    book.save(content)
    return content.getvalue()


def as_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(as_records(rows)), content)
    return content.getvalue()


def as_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def with_sheet(change):
    with zipfile.ZipFile(io.BytesIO(as_xlsx(FRENCH))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    return as_zip(parts | {sheet: change(parts[sheet])})


WRITERS = {
    "a.csv": lambda rows: as_csv(rows).encode(),
    "a.tsv": lambda rows: as_csv(rows, delimiter="\t").encode("utf-16"),
    "a.json": lambda rows: json.dumps(as_records(rows)).encode(),
    "a.jsonl": lambda rows: "\n".join(map(json.dumps, as_records(rows))).encode(),
    "a.parquet": as_parquet,
    "a.xlsx": as_xlsx,
    "a.zip": lambda rows: as_zip({"a.csv": as_csv(rows)}),
}


def cells(path, content, **options):
    path.write_bytes(content)
    table = read_table(path, **options)
    rows = [[*row.cells] for row in table.rows]
    return [[*table.columns], *rows] if table.columns else rows


@pytest.mark.parametrize(
    ("rows", "lang", "encoding"),
    [
        *((FRENCH, "fr", e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
        *((JAPANESE, "ja", e) for e in ("utf-16-le", "cp932", "euc_jp")),
    ],
)
@pytest.mark.parametrize("separator", ",;\t|")
def test_encodings_and_separators(tmp_path, rows, lang, encoding, separator):
    content = as_csv(rows, delimiter=separator).encode(encoding)
    assert cells(tmp_path / "a.csv", content, lang=lang) == rows


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", b"sep=;\r\na,1;b\r\n", [["a,1", "b"]]),
        ("a.csv", b"a,b\r\r,\rc,d", [["a", "b"], ["c", "d"]]),
        ("a.csv", b'a, "b, c", d\ne, f, g\n', [["a", "b, c", "d"], ["e", "f", "g"]]),
        ("a.csv", b'a, b,c\n"x\r\ny", z,w\n', [["a", " b", "c"], ["x\r\ny", " z", "w"]]),
        ("a.tsv", b'"Hi," I said\tb\nc\td\n', [['"Hi," I said', "b"], ["c", "d"]]),
        ("a.json", b'{"a": "x"}\n\n{"a": "y"}', [["a"], ["x"], ["y"]]),
        ("a.jsonl", b'[{"a": "x"},\n {"b": "y"}]', [["a", "b"], ["x", None], [None, "y"]]),
        ("a.json", b'{"name": "n", "data": [{"a": "x"}]}', [["a"], ["x"]]),
        ("a.json", b'{"a": {"0": "x"}, "b": {"0": "y"}}', [["a", "b"], ["x", "y"]]),
        ("a.json", b'{"s/test/1": {"a": "x"}}', [["id", "a"], ["s/test/1", "x"]]),
        ("a.jsonl", '{"a": "x\u2028y"}'.encode(), [["a"], ["x\u2028y"]]),
    ],
)
def test_shapes(tmp_path, name, content, expected):
    assert cells(tmp_path / name, content) == expected


def test_a_sheet_is_read_however_its_xml_is_laid_out(tmp_path):
    sheet = """<x:worksheet xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main">
      <x:sheetData>
        <x:row>
          <x:c t="inlineStr">
            <x:is>
              <x:r> <x:t>橈</x:t> </x:r>
              <x:r> <x:t>骨 </x:t> </x:r>
              <x:rPh sb="0" eb="2"> <x:t>トウコツ</x:t> </x:rPh>
            </x:is>
          </x:c>
          <x:c> <x:f>1+1</x:f> <x:v>2</x:v> </x:c>
          <x:c r="D1"> <x:f>1+2</x:f> <x:v/> </x:c>
          <x:c/>
        </x:row>
      </x:sheetData>
      <x:extLst> <xm:f xmlns:xm="urn:other">A1</xm:f> </x:extLst>
    </x:worksheet>"""
    content = with_sheet(lambda _: sheet.encode())
    assert cells(tmp_path / "a.xlsx", content) == [["橈骨 ", 2, None, "=1+2", None]]


@pytest.mark.parametrize(
    ("start", "problem"),
    [(b"<a>", "1,000,000 characters in a cell"), (b"<a b='", "1,000,000 bytes in a tag")],
)
def test_a_workbook_is_refused_before_a_huge_text_ends(tmp_path, start, problem):
    with pytest.raises(MmmluError, match=problem):
        cells(tmp_path / "a.xlsx", with_sheet(lambda _: start + b"x" * 5_000_000))


def test_a_workbook_keeps_types_and_shows_numbers_as_typed(tmp_path):
    day = datetime.datetime(2024, 3, 4)
    row = [0.5, 1200, 0.5, day, True, 24, "=x+1", "a_x000D_b"]
    (read,) = cells(tmp_path / "a.xlsx", as_xlsx([row], ["0%", '"$"#,##0', "0.00"]))
    assert read[3:6] == [day, True, 24]
    assert [*map(cell_text, read[:3] + read[6:])] == ["50%", "$1,200", "0.50", "=x+1", "a\rb"]


@pytest.mark.parametrize(
    ("text", "lang", "encoding"),
    [
        ("心臓", "ja", "cp932"),
        ("心脏", "zh", "gbk"),
        ("心臟", "zh-TW", "cp950"),
        ("Größe", "de", "cp1252"),
        ("¿Cuántos años?", "es", "cp1252"),
        ("Żółć", "pl", "cp1250"),
        ("сердце", "ru", "cp1251"),
        # Left to itself, charset-normalizer reads these as Windows-1252.
        ("The equation ΔH = ΔU + PΔV is applicable", "en", "utf-8"),
        ("NH3 or NH2− or NH4+", "en", "utf-8"),
    ],
)
def test_a_short_file_is_read_in_its_own_encoding(tmp_path, caplog, text, lang, encoding):
    assert cells(tmp_path / "a.csv", f"{text},B\n".encode(encoding), lang=lang) == [[text, "B"]]
    assert ("is not UTF-8" in caplog.text) == (encoding != "utf-8")


@pytest.mark.parametrize("saved_as", ["mac_roman", "utf-8-sig", "utf-16"])
def test_only_a_byte_order_mark_outranks_the_named_encoding(tmp_path, saved_as):
    content = as_csv(FRENCH).encode(saved_as)
    assert cells(tmp_path / "a.csv", content, lang="fr", encoding="mac_roman") == FRENCH


@pytest.mark.parametrize(
    ("name", "content", "lang", "message"),
    [
        ("a.csv", as_csv(JAPANESE).encode("cp932"), "fr", "--encoding"),
        ("a.csv", "é,è,à\n".encode() + b"\xd5,b,c\n", "fr", "line 2: is not valid UTF-8"),
        ("a.csv", b'a,b\n"c,d\ne,f\n', None, "line 2: a quoted cell does not end"),
        ("a.jsonl", b'{"a": 1}\n{"a": }', None, "line 2: is not valid JSON"),
        ("a.jsonl", b'{"a": "\\ud800"}', None, "half of a character"),
        ("a.json", b"[" * 100_000, None, "nested too deeply"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", None, "old or password-protected"),
        ("a.xlsx", as_xlsx(FRENCH)[:-99], None, "cannot be unpacked"),
        ("a.parquet", as_parquet(FRENCH)[:-9], None, "not valid Parquet"),
        ("a.zip", as_zip({"b.zip": as_zip({"c.csv": "a"})}), None, "Unpack it first"),
        ("a.xlsx", with_sheet(lambda x: b'<!DOCTYPE a [<!ENTITY e "x">]>' + x), None, "entities"),
        ("a.xlsx", with_sheet(lambda x: b"<a>" * 101 + x), None, "100 levels of XML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(tmp_path, name, content, lang, message):
    with pytest.raises(MmmluError, match=message):
        cells(tmp_path / name, content, lang=lang)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("MAX_FILE_BYTES", 50),
        ("MAX_ROWS", 2),
        ("MAX_COLUMNS", 5),
        ("MAX_CELLS", 9),
        ("MAX_CELL_CHARACTERS", 20),
    ],
)
def test_limits(tmp_path, monkeypatch, name, limit, value):
    monkeypatch.setattr(limits, limit, value)
    try:
        with pytest.raises(MmmluError, match=f"over the limit of {value} "):
            cells(tmp_path / name, WRITERS[name](FRENCH + FRENCH[1:] * 3))
    finally:
        csv.field_size_limit(1_000_000)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.zip"])
def test_a_small_file_cannot_unpack_to_any_size(tmp_path, monkeypatch, name):
    content = WRITERS[name]([HEADER, *[["x" * 999, *"abcdA"]] * 999])
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(MmmluError, match="unpacked bytes"):
        cells(tmp_path / name, content)


TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from(',;"\n\t |'))
ROWS = st.lists(st.lists(TEXT.map("x{}".format), min_size=6, max_size=6), min_size=1, max_size=4)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(rows=ROWS)
def test_any_text_is_read_back_exactly(tmp_path_factory, name, rows):
    path = tmp_path_factory.getbasetemp() / name
    assert cells(path, WRITERS[name]([HEADER, *rows])) == [HEADER, *rows]


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_bytes_raise_only_our_error(tmp_path, name):
    chance, valid, read = random.Random(name), WRITERS[name](FRENCH + JAPANESE[1:]), 0
    for attempt in range(100):
        content = bytearray(valid)
        for _ in range(attempt % 5):
            at = chance.randrange(len(content))
            content[at : at + chance.randrange(3)] = chance.choice(
                [b"", b'"', b",", b"\n", chance.randbytes(1)]
            )
        (tmp_path / name).write_bytes(content)
        with suppress(MmmluError):
            read += bool(read_questions(read_tables(tmp_path / name, lang="fr"), lenient=True))
    assert 20 <= read < 100
