import pytest
from support.exams import ROWS, marked, store_delivery, store_machine, write_exam

import mmmlu
from mmmlu.hashing import GAP, digest, digest_filled
from mmmlu.store.deliveries import mark_withdrawn
from mmmlu.store.disk_list import DiskList
from mmmlu.store.entries import LanguageStore
from mmmlu.store.files import file_name, staged

FIRST = "anatomy/test/0"


def texts(exam, mark):
    return {item.id: marked(item, mark) for item in exam.items()}


def current_mark(exam, text="current"):
    entry = LanguageStore(exam, "de").entry(exam.benchmark.by_id[FIRST], text)
    return entry.current and entry.current.text.question.split()[0]


def with_anatomy(workspace, rows):
    write_exam(workspace / "english", {("anatomy", "test"): rows})
    return mmmlu.open_exam(workspace)


def test_human_text_outranks_machine_text_and_newer_outranks_older(exam):
    store_machine(exam, "de", texts(exam, "own-1"))
    store_delivery(exam, "de", texts(exam, "vendor-mt"), "machine")
    assert (current_mark(exam), current_mark(exam, "human")) == ("vendor-mt", None)
    store_delivery(exam, "de", texts(exam, "human-1"))
    newest = store_delivery(exam, "de", texts(exam, "human-2"))
    store_machine(exam, "de", texts(exam, "own-2"))
    assert (current_mark(exam), current_mark(exam, "machine")) == ("human-2", "own-2")
    mark_withdrawn(exam, "de", newest)
    assert current_mark(exam) == "human-1"


def test_a_moved_row_keeps_its_translation_when_its_old_place_is_filled(exam, workspace):
    store_machine(exam, "de", texts(exam, "de"))
    shifted = with_anatomy(workspace, [["New?", *"wxyz", "A"], *ROWS["anatomy", "test"]])
    store_machine(shifted, "de", {FIRST: marked(shifted.benchmark.by_id[FIRST], "de")})
    entries = LanguageStore(shifted, "de").entries(shifted.items())
    assert {entry.item.id: entry.current.text for entry in entries} == texts(shifted, "de")


def test_changed_english_makes_a_record_stale_but_a_changed_key_does_not(exam, workspace, cli):
    store_delivery(exam, "de", texts(exam, "de"))
    first, second, third = ROWS["anatomy", "test"]
    changed = with_anatomy(workspace, [["Reworded?", *first[1:]], [*second[:5], "A"], third])
    stale, rekeyed, *_ = LanguageStore(changed, "de").entries(changed.items())
    assert (stale.state, stale.usable, stale.stale) == ("stale", None, (texts(exam, "de")[FIRST],))
    assert (rekeyed.state, rekeyed.item.letter) == ("unreviewed", "A")
    status = cli("status", "--json").languages["de"]
    assert (status["stale"], status["imported"], status["next"]) == (
        1,
        5,
        "mmmlu translate --lang de",
    )


def test_the_order_of_saving_does_not_show_in_the_files(exam):
    store_machine(exam, "de", texts(exam, "x"))
    for item_id, text in reversed(texts(exam, "x").items()):
        store_machine(exam, "fr", {item_id: text})
    de, fr = (
        [p.read_bytes() for p in sorted(exam.folder(x).rglob("*.jsonl"))] for x in ("de", "fr")
    )
    assert de == fr != []


def test_an_interrupted_write_leaves_the_old_file_alone(workspace):
    path = workspace / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(path) as staging:
        staging.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in workspace.iterdir()] == [("file", "old")]


def test_file_names_are_plain_and_distinct():
    names = ["law", "Law", "../law", "..", "法", "律", "a" * 500, "a/b", "a\\b", ""]
    made = [file_name(name) for name in names]
    assert len(set(made)) == len(names)
    assert all(
        name.replace("-", "").isalnum() and name.isascii() and len(name) < 80 for name in made
    )


@pytest.mark.parametrize("name", ["..", "../out", "a/b", ""])
def test_a_benchmark_name_cannot_leave_the_workspace(exam, name):
    with pytest.raises(mmmlu.UsageError, match="cannot name a benchmark"):
        mmmlu.open_exam(benchmark=name, source="english")


@pytest.mark.parametrize("text", ["", "plain", 'a "quote" \\ \n\x00 長 😀 \ud800'])
def test_a_text_that_is_filled_in_gives_the_same_digest(text):
    for end in ("", "one", text):
        whole = digest("model", {"z": 0.5, "text": text + end, "a": None})
        assert digest_filled(text, "model", {"z": 0.5, "text": GAP + end, "a": None}) == whole


def test_a_disk_list_gives_back_values_that_are_too_large_to_stay_in_memory():
    values = [{"text": letter * 3_000_000} for letter in "a長c"]
    stored = DiskList(values[:2])
    assert stored[0] == values[0]
    stored.append(values[2])
    assert (list(stored), len(stored), stored[1]) == (values, 3, values[1])
