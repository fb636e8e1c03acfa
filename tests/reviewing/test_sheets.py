"""The review sheet, and what people and spreadsheets do to it."""

import datetime
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook
from openpyxl.comments import Comment
from support.exams import write_csv
from support.reviews import (
    AWKWARD,
    JAPANESE,
    MOONS,
    RIBS,
    THIGH,
    awkward_exam,
    current,
    edit_sheet,
    edited,
    entry,
    receive,
    sheet_rows,
    store_flagged,
)

import mmmlu
from mmmlu.formats.bilingual import OutgoingField, OutgoingItem, Reference, without_stand_ins
from mmmlu.formats.review_sheet import read_sheet, write_sheet

THIGH_QUESTION = "Which bone is in the thigh?"


def test_it_has_instructions_wrapped_text_cells_and_a_verdict_list(sheet):
    book = load_workbook(sheet)
    assert book.sheetnames == ["Review", "Instructions"]
    assert "Japanese" in book["Instructions"]["A1"].value
    (verdicts,) = book.active.data_validations.dataValidation
    assert verdicts.formula1 == '"accept,untranslatable,English is wrong"'
    cells = [cell for row in book.active.iter_rows(min_row=2) for cell in row]
    assert {(cell.number_format, cell.alignment.wrap_text) for cell in cells} == {("@", True)}
    row = next(row for row in sheet_rows(sheet) if row[2] == "The radius")
    assert row[:7] == [
        THIGH,
        "C",
        "The radius",
        "半径",
        "",
        "",
        "Major: This is a circle's radius.",
    ]


def test_arabic_cells_run_right_to_left(exam):
    mmmlu.send(exam, "ar", out="ar.xlsx", everything=True)
    assert load_workbook("ar.xlsx").active["D2"].alignment.readingOrder == 2


def test_a_text_too_long_for_a_cell_is_refused_and_not_cut(exam):
    store_flagged(exam, texts={RIBS: edited(RIBS, question="長" * 40_000)})
    with pytest.raises(mmmlu.MmmluError, match=rf"{RIBS} \(question\) is longer"):
        mmmlu.send(exam, "ja", out="out.xlsx", everything=True)


@pytest.mark.parametrize(
    ("change", "saving"),
    [
        (lambda rows: rows, {}),
        (lambda rows: sorted(rows, key=lambda row: row[3]), {"encoding": "utf-8-sig"}),
        (lambda rows: [["Our work"], [], *rows], {"delimiter": ";"}),
        (lambda rows: [row[::-1] for row in rows], {"delimiter": "\t", "encoding": "utf-16"}),
        (lambda rows: [row[:-1] for row in rows], {}),
        (lambda rows: [row[2:5] for row in rows if row[0] in ("ID", THIGH)], {}),
        (lambda rows: [*rows, *rows], {}),
        (lambda rows: [row for row in rows if row[1] in ("Field", "C")], {"encoding": "cp932"}),
    ],
)
def test_sorted_cut_or_saved_as_csv(exam, sheet, change, saving):
    mmmlu.send(exam, "ko", out="ko.xlsx", everything=True)
    edit_sheet(sheet, "Translation", {"The radius": "橈骨"})
    result = receive(write_csv(Path("back.csv"), change(sheet_rows(sheet)), **saving))
    assert (result.edited, result.skipped) == (1, [])
    assert current(exam, THIGH) == edited(THIGH, C="橈骨")


def test_a_column_that_was_sorted_alone_is_refused(exam):
    mmmlu.send(exam, "ja", out="out.xlsx")
    header, *rows = sheet_rows("out.xlsx")
    for row, text in zip(rows, [row[3] for row in reversed(rows)], strict=True):
        row[3] = text
    with pytest.raises(mmmlu.MmmluError, match="one column had been sorted"):
        receive(write_csv(Path("back.csv"), [header, *rows]))


@pytest.mark.parametrize(
    ("verdicts", "state", "english_wrong", "skipped"),
    [
        ({THIGH_QUESTION: " Accept "}, "accepted", False, 0),
        ({"The jaw": "untranslatable"}, "rejected", False, 0),
        ({THIGH_QUESTION: "English is wrong"}, "unreviewed", True, 0),
        ({THIGH_QUESTION: "perhaps"}, "unreviewed", False, 1),
        ({THIGH_QUESTION: "accept", "The jaw": "untranslatable"}, "unreviewed", False, 1),
    ],
)
def test_verdicts_and_comments(exam, sheet, verdicts, state, english_wrong, skipped):
    edit_sheet(sheet, "Verdict", verdicts)
    edit_sheet(sheet, "Comment", {"The femur": "Why"})
    assert len(receive(sheet).skipped) == skipped
    after = entry(exam, THIGH)
    assert (after.state, after.english_wrong) == (state, english_wrong)
    assert [event.comment for event in after.events if event.comment] == ["Why"]


@pytest.mark.parametrize(
    ("sent", "returned", "reason"),
    [
        ("1/2", datetime.datetime(2026, 1, 2), "the date"),
        ("1/2", "02-Jan", "the date"),
        ("1/2", "1月2日", "the date"),
        ("TRUE", True, "a logical value"),
        ("True", "TRUE", "a logical value"),
        ("007", 7, "a number"),
        ("007", "7", "a number"),
        ("-10%", -0.1, "a number"),
        ("=x+1", "#NAME?", "the error #NAME?"),
        ("=x+1", "#NOM?", "the error #NOM?"),
        ("-x", "#WERT!", "the error #WERT!"),
        ("1.5", "01. Mai", "the date 01. Mai"),
        ("1/5", "01.май", "the date"),
        ("1:2", "01:02:00", "the date"),
        ("3/4", "45355", "the date"),
        ("十六", "??", "garbled"),
        ("約 16", "? 16", "garbled"),
        ("été", "Ã©tÃ©", "garbled"),
    ],
)
def test_what_a_spreadsheet_changed_is_reported_and_not_applied(exam, sent, returned, reason):
    store_flagged(exam, texts={MOONS: edited(MOONS, D=sent)})
    mmmlu.send(exam, "ja", out="out.xlsx", everything=True)
    edit_sheet("out.xlsx", "Translation", {"16": returned})
    (skipped,) = receive("out.xlsx").skipped
    assert (skipped.id, reason in skipped.reason) == (MOONS, True)
    assert current(exam, MOONS).choices[3] == sent


@pytest.mark.parametrize(
    ("sent", "returned"),
    [("1.5", "1,5"), ("1/2", "2分の1"), ("3/4/2020", "4.3.2020"), ("45,355", "45355")],
)
def test_an_edit_that_only_looks_like_damage_is_applied(exam, sent, returned):
    store_flagged(exam, texts={MOONS: edited(MOONS, D=sent)})
    mmmlu.send(exam, "ja", out="out.xlsx", everything=True)
    edit_sheet("out.xlsx", "Translation", {"16": returned})
    assert receive("out.xlsx").skipped == []
    assert current(exam, MOONS).choices[3] == returned


def test_a_plain_number_in_a_number_cell_is_read(exam, sheet):
    edit_sheet(sheet, "Translation", {"16": 17, "12": 12})
    assert receive(sheet).edited == 1
    assert (current(exam, MOONS).choices[3], current(exam, RIBS)) == ("17", JAPANESE[RIBS])


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not on PATH")
@pytest.mark.parametrize("target", ["xlsx", "csv:Text - txt - csv (StarCalc):44,34,76"])
def test_awkward_text_returns_byte_for_byte_through_libreoffice(workspace, tmp_path, target):
    exam, texts = awkward_exam(workspace)
    # Japanese returns untouched; Korean starts from nothing, and has each text typed in.
    mmmlu.send(exam, "ja,ko", out="out.xlsx", everything=True)
    typed = {row[2]: row[3] for row in sheet_rows("out.ja.xlsx")[1:]}
    edit_sheet("out.ko.xlsx", "Translation", typed)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--headless", "--convert-to", target, "--outdir", "back"]
    subprocess.run(["soffice", profile, *convert, "out.ja.xlsx", "out.ko.xlsx"], check=True)
    japanese, korean = sorted(Path("back").iterdir())
    untouched = receive(japanese)
    assert (untouched.unchanged, untouched.skipped) == (len(texts), [])
    assert receive(korean, lang="ko").skipped == []
    assert [text for id_ in texts for text in current(exam, id_, "ko").choices] == AWKWARD


@settings(derandomize=True, deadline=None, database=None, max_examples=10)
@given(st.lists(st.text(st.characters(exclude_categories=["Cs"]), min_size=1), min_size=10))
def test_any_text_survives_writing_and_reading(tmp_path_factory, texts):
    fields = [OutgoingField(Reference("h0123456789", 1, "A"), "x", text, "", []) for text in texts]
    path = tmp_path_factory.mktemp("sheet") / "a.xlsx"
    path.write_bytes(write_sheet([OutgoingItem("id", fields)], "ja"))
    for row, text in zip(read_sheet(path).fields, texts, strict=True):
        assert without_stand_ins(row.readings[0].target, text) == text


def test_a_damaged_sheet_never_ends_in_a_traceback(exam):
    mmmlu.send(exam, "ja", out="out.xlsx")
    chance, outcomes = random.Random(7), set()
    valid = sheet_rows("out.xlsx")
    for _ in range(60):
        rows = [list(row) for row in valid]
        for row in chance.sample(rows, 3):
            row[chance.randrange(len(row))] = chance.choice([*AWKWARD, *chance.choice(valid), ""])
            del row[chance.randrange(2, 30) :]
        try:
            outcomes.add(type(receive(write_csv(Path("back.csv"), rows))).__name__)
        except mmmlu.MmmluError:
            outcomes.add("refused")
    assert outcomes == {"Received", "refused"}


@pytest.mark.parametrize("deleted", [True, False])
def test_a_cell_that_was_deleted_or_inserted_near_the_end_is_refused(exam, sheet, deleted):
    header, *rows = sheet_rows(sheet)
    texts = [row[3] for row in rows]
    texts = [*texts[:-8], *texts[-7:], ""] if deleted else [*texts[:-8], "", *texts[-8:-1]]
    for row, text in zip(rows, texts, strict=True):
        row[3] = text
    with pytest.raises(mmmlu.MmmluError, match=r"line \d+: .* as if a cell had been deleted"):
        receive(write_csv(Path("back.csv"), [header, *rows]))
    assert not (exam.folder("ja") / "reviews").exists()


@pytest.mark.parametrize(
    ("heading", "text", "reason"),
    [
        ("Corrected", "橈骨", "the column 'Corrected' was added, and is not read (1 row)"),
        ("", "橈骨", "column J was added"),
        ("No.", "7", None),
        ("Corrected", "", None),
    ],
)
def test_an_added_column_that_holds_work_is_named(sheet, heading, text, reason):
    header, *rows = sheet_rows(sheet)
    rows = [[*row, text if row[2] == "The radius" else ""] for row in rows]
    skipped = receive(write_csv(Path("back.csv"), [[*header, heading], *rows])).skipped
    assert [each.reason[: len(reason)] for each in skipped] == ([reason] if reason else [])


@pytest.mark.parametrize("kept", [(2, 3), (3, 8)])
def test_the_translation_and_one_column_that_names_its_row_are_enough(exam, sheet, kept):
    edit_sheet(sheet, "Translation", {"The radius": "橈骨"})
    rows = [[row[n] for n in kept] for row in sheet_rows(sheet) if row[0] in ("ID", THIGH)]
    assert receive(write_csv(Path("back.csv"), rows)).edited == 1
    assert current(exam, THIGH) == edited(THIGH, C="橈骨")


THREADED = (
    "[Threaded comment]\n\nYour version of Excel allows you to read this threaded comment. "
    "Learn more: https://go.microsoft.com/fwlink/?linkid=870924\n\nComment:\n    "
)


@pytest.mark.parametrize("preamble", ["", THREADED])
def test_a_note_on_a_cell_is_a_comment(exam, sheet, preamble):
    book = load_workbook(sheet)
    row = next(row for row in book.active.iter_rows() if row[2].value == "The radius")
    row[3].comment = Comment(f"{preamble}Is it the bone?", "Vendor")
    book.save(sheet)
    assert receive(sheet).commented == 1
    assert [event.comment for event in entry(exam, THIGH).events] == ["Is it the bone?"]


def test_a_file_saved_in_the_wrong_code_page_leaves_no_trace(exam, sheet):
    rows = sheet_rows(sheet)
    masked = [[cell.encode("ascii", "replace").decode() for cell in row] for row in rows]
    assert "garbled" in receive(write_csv(Path("back.csv"), masked)).skipped[0].reason
    assert not (exam.folder("ja") / "reviews").exists()


def test_text_that_looks_like_a_workbooks_own_markup_returns_whole(tmp_path):
    texts = ["<r>x</r>", "_x000D_", "_x005F_", "x005F_", "a\rb", "_x0041_x0042_", " a ", "{=1}"]
    texts += ["_x000D\r", "&amp; ]]>", '</t></is></c><c s="1"><f>1</f>', "</row></sheetData>"]
    fields = [OutgoingField(Reference("h0123456789", 1, "A"), "x", text, "", []) for text in texts]
    (tmp_path / "a.xlsx").write_bytes(write_sheet([OutgoingItem("id", fields)], "ja"))
    assert [row.readings[0].target for row in read_sheet(tmp_path / "a.xlsx").fields] == texts


@pytest.mark.parametrize("text", ["x" * 32_768, "𠮷" * 16_384], ids=["letters", "surrogate pairs"])
def test_text_that_a_cell_would_cut_is_refused(text):
    field = OutgoingField(Reference("h0123456789", 1, "A"), "x", text, "", [])
    with pytest.raises(mmmlu.MmmluError, match=r"id \(A\) is longer"):
        write_sheet([OutgoingItem("id", [field])], "ja")
