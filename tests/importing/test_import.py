"""The import command: sources, damaged cells, deliveries and the held-back sheet."""

import csv
import datetime
import json
from types import SimpleNamespace

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from support.deliveries import HEADER, LANG, correct_rows, deliver, generated_exam, stored
from support.exams import marked, store_delivery, store_machine, write_csv

import mmmlu
from mmmlu import hub


@pytest.fixture
def big(workspace):
    return generated_exam(workspace, size=12, extra=[["Which 7?", "3/4", "=x", "24", "-y", "A"]])


@pytest.mark.parametrize(
    ("cell", "english", "expected", "told"),
    [
        ("24.0", "24", "24", "number"),
        ("24.0", "24.0", "24.0", ""),
        (0.5, "50%", "50%", "number"),
        (True, "TRUE", "TRUE", "number"),
        ("l&#39;eau &amp;lt; R&D", "water < R&D", "l'eau < R&D", "entity"),
        ("le &lt; signe", "the &lt; sign", "le &lt; signe", ""),
        (" e\u0301 10² ", "e 10²", "é 10²", ""),
        (datetime.datetime(2024, 3, 7), "7-Mar", "7-Mar", "number"),
        ("3月7日", "7-Mar", "3月7日", ""),
        (datetime.datetime(2024, 3, 4), "3/4", None, "into the date"),
        ("04. Mrz", "3/4", None, "into the date"),
        ("1月2日", "1-2", None, "into the date"),
        ("45355", "3/4", None, "into the date"),
        ("#NAME?", "-x", None, "into the error"),
    ],
)
def test_cells(workspace, cell, english, expected, told):
    exam = generated_exam(workspace, size=12, extra=[["Which 7?", english, "11", "22", "33", "A"]])
    rows = correct_rows(exam)
    rows[12][3] = cell
    book = openpyxl.Workbook()
    for row in (HEADER, *rows):
        book.active.append(row)
    book.save(workspace / "d.xlsx")
    result = mmmlu.import_translations(exam, LANG, "d.xlsx", embedding_model=None).languages[LANG]
    if expected is None:
        (held,) = result.held_back
        assert told in held.reason
    else:
        assert stored(exam)["anatomy/test/12"].text.choices[0] == expected
        assert "".join(repair.kind for repair in result.repaired) == told


def test_a_dry_run_writes_nothing_and_a_second_import_changes_nothing(big, workspace):
    def files():
        return {p: p.read_bytes() for p in workspace.glob("translations/*/*/**/*") if p.is_file()}

    assert deliver(big, correct_rows(big), dry_run=True).imported == 25
    assert files() == {}
    first, before = deliver(big, correct_rows(big), licence="CC0"), files()
    again = deliver(big, correct_rows(big)[::-1])
    assert (again.delivery, again.unchanged, files()) == (first.delivery, True, before)
    (manifest,) = (json.loads(data) for p, data in before.items() if p.name == "delivery.json")
    assert (manifest["origin"], manifest["licence"]) == ("human", "CC0")
    assert len(manifest["files"]["delivery.csv"]) == 64


def test_a_withdrawn_delivery_uncovers_older_text_and_can_come_back(big, cli):
    store_machine(big, LANG, {item.id: marked(item, "mt") for item in big.items()})
    name = deliver(big, correct_rows(big)[:5]).delivery

    def human():
        return sum(current.origin == "human" for current in stored(big).values())

    assert (human(), len(stored(big))) == (5, 25)
    assert name in cli("import", "--withdraw", "other").err
    assert cli("import", "--withdraw", name, "--json").languages[LANG]["withdrawn"] == 5
    assert human() == 0
    assert deliver(big, correct_rows(big)[:5]).delivery != name
    assert human() == 5


def test_an_import_names_both_next_steps(big, cli, workspace):
    path = write_csv(workspace / "d.csv", [HEADER, *correct_rows(big)])
    printed = cli("import", path, "--lang", LANG).out
    assert f"mmmlu qa --lang {LANG}" in printed
    assert f"mmmlu eval --lang {LANG}" in printed


def test_a_held_back_row_is_corrected_and_imported_again(big, cli, workspace):
    rows = correct_rows(big)
    rows[12][3:7] = "4-Mar", "=x", "24", "-y"
    path = write_csv(workspace / "d.csv", [HEADER, *rows])
    outcome = cli("import", path, "--lang", LANG, "--origin", "machine", "--json", "--strict")
    result = outcome.languages[LANG]
    assert (outcome.status, result["imported"], result["held_back"][0]["row"]) == (1, 24, 14)
    sheet = workspace / result["held_back_file"]
    header, row = csv.reader(sheet.read_text(encoding="utf-8-sig").splitlines())
    assert row[4:8] == ["4-Mar", "'=x", "24", "'-y"]
    write_csv(sheet, [header, [*row[:4], "3/4", *row[5:]]])
    assert cli("import", sheet, "--lang", LANG).status == 0
    current = stored(big)["anatomy/test/12"]
    assert (current.text.choices, current.origin) == (("3/4", "=x", "24", "-y"), "machine")


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_comes_back_with_its_text_and_origins(exam, tmp_path, suffix):
    items = exam.items_of_any_split()
    store_machine(exam, "de", {item.id: marked(item, " &amp;") for item in items})
    store_delivery(exam, "de", {item.id: marked(item, "x\r\n") for item in items[::2]})
    mmmlu.export(exam, "de", out=tmp_path / f"out.{suffix}")
    other = mmmlu.open_exam(tmp_path / "other", source=exam.benchmark.source)
    mmmlu.import_translations(other, "de", tmp_path / f"out.{suffix}", embedding_model=None)
    before, after = (
        {i: (t.text, t.origin) for i, t in stored(e, "de").items()} for e in (exam, other)
    )
    assert after == before


def test_only_the_language_asked_for_is_read_from_a_folder(big, cli, workspace):
    rows = [row[2:] for row in correct_rows(big) if row[1] == "virology"]
    write_csv(workspace / "in" / "virology_test_zu.csv", rows)
    (workspace / "in" / "virology_test_af.csv").write_bytes(b'"\xff')
    assert cli("import", "in", "--lang", "zu", "--json").languages["zu"]["imported"] == 12
    missing = cli("import", "in", "--lang", "de")
    assert (missing.status, "it names af, zu" in missing.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "status"), [("no_id.csv", 0), ("mmlu_FR-FR.csv", 2), ("fr.csv", 2)]
)
def test_a_file_that_plainly_names_another_language_is_refused(big, cli, workspace, name, status):
    write_csv(workspace / name, [HEADER, *correct_rows(big)])
    assert cli("import", name, "--lang", LANG).status == status


@pytest.mark.parametrize("dataset", ["openai/MMMLU", "CohereForAI/Global-MMLU"])
def test_the_hubs_layouts(big, cli, tmp_path, monkeypatch, dataset):
    """No data set on the hub can be counted on in a test, so its two calls answer from a folder."""
    folder, rows, fetched = tmp_path / "hub", correct_rows(big), []
    for code, tag in (("ES-LA", "es"), ("JA-JP", "ja"), ("EN-US", "en")):
        if dataset == "openai/MMMLU":
            lines = [[row[0].rpartition("/")[2], *row[2:], row[1]] for row in rows]
            header = ["", "Question", *"ABCD", "Answer", "Subject"]
            write_csv(folder / "test" / f"mmlu_{code}.csv", [header, *lines])
        else:
            names = ["sample_id", "subject", "question", *(f"option_{x}" for x in "abcd"), "answer"]
            (folder / tag).mkdir(parents=True)
            table = pyarrow.table([*zip(*rows, strict=True)], names=names)
            pyarrow.parquet.write_table(table, folder / tag / "test-00000-of-00001.parquet")
    files = [SimpleNamespace(rfilename=str(p.relative_to(folder))) for p in folder.glob("*/*")]
    info = SimpleNamespace(sha="f" * 40, siblings=files, tags=[])
    monkeypatch.setattr(hub, "dataset_info", lambda *_, **__: info)
    monkeypatch.setattr(
        hub, "dataset_files", lambda _, names, **__: fetched.extend(names) or folder
    )
    assert cli("import", f"hf:{dataset}", "--lang", "ja").status == 0
    assert len(fetched) == 1
    found = cli("import", f"hf:{dataset}", "--lang", "all", "--json").languages
    assert {tag: (r["imported"], r["unchanged"]) for tag, r in found.items()} == {
        "es": (25, False),
        "ja": (25, True),
    }
    assert stored(big, "es")["anatomy/test/0"].licence in ("MIT", "Apache-2.0")


def test_the_chosen_items_are_kept_and_the_rest_counted(big, workspace):
    part = mmmlu.open_exam(workspace, subjects="virology", limit=3)
    result = deliver(part, correct_rows(big))
    assert (result.imported, result.outside, result.held_back) == (3, 22, ())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Pass either"),
        (["gone.csv", "--lang", "de"], "does not exist"),
        (["d.csv"], "does not say its language"),
        (["d.csv", "--lang", "de,fr"], "only one"),
        (["d.csv", "--lang", "en"], "the exam itself"),
        (["d.csv", "--lang", "de", "--columns", "qestion=x"], "Did you mean 'question'"),
        (["d.csv", "--lang", "de", "--encoding", "nope"], "Unknown encoding"),
    ],
)
def test_mistakes(big, cli, workspace, arguments, message):
    write_csv(workspace / "d.csv", [HEADER, *correct_rows(big)])
    outcome = cli("import", *arguments)
    assert (outcome.status, message in outcome.err) == (2, True)


def test_the_shifted_chinese_rows_never_stay_on_their_ids(real_data, workspace):
    subject = "high_school_world_history"
    exam = mmmlu.open_exam(workspace, source=real_data / "mmlu", subjects=subject)
    mmmlu.import_translations(exam, "zh", real_data / "mmmlu" / "zh.json")
    rows = {int(item_id.rpartition("/")[2]) for item_id in stored(exam, "zh")}
    delivered = json.loads((real_data / "mmmlu" / "zh.json").read_bytes())
    claimed = {row["Unnamed: 0"] for row in delivered if row["Subject"] == subject}
    assert claimed - {3, 14} <= rows <= (claimed - {3, 14}) | {11, 226}


def test_harmless_repairs_are_printed_as_a_count(workspace, cli):
    extra = [[f"What is {n} and {n + 1}?", *map(str, range(n, n + 4)), "A"] for n in (5, 50)]
    exam = generated_exam(workspace, extra=extra)
    rows = [[f"{c}.0" if c.isdecimal() else c for c in row] for row in correct_rows(exam)]
    write_csv(workspace / "ru.csv", [HEADER, *rows])
    arguments = ["import", "ru.csv", "--lang", "ru", "--embedding-model", "none"]
    printed = cli(*arguments).out
    assert "8 cells that a spreadsheet had retyped" in printed
    assert printed.count("where English has") == 1
    assert len(cli(*arguments, "--json").languages["ru"]["repaired"]) == 8
