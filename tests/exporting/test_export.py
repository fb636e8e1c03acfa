import csv
import json
import shutil

import pyarrow.parquet
import pytest
from support.exams import marked, store_delivery, store_machine

import mmmlu
from mmmlu.items import ItemText
from mmmlu.store.files import timestamp
from mmmlu.store.reviews import Event, ReviewWriter

AWKWARD = ItemText('"Zeile"\r\nzwei\u2028drei, 四', ("=1+1", "None", " 007", "a\rb"))


@pytest.fixture
def german(exam):
    """Machine text for all, human text for one item, one edit and one rejection."""
    store_machine(exam, "de", {item.id: marked(item, "mt") for item in exam.benchmark.items})
    store_delivery(exam, "de", {"anatomy/test/0": AWKWARD})
    edited, rejected = (exam.benchmark.by_id[f"astronomy/test/{row}"] for row in (0, 1))
    text = marked(edited, "edit")
    ReviewWriter(exam, "de").append(
        [
            Event("1", edited.id, edited.text.hash, "edit", "reviewer-1", timestamp(), text=text),
            Event("2", rejected.id, rejected.text.hash, "reject", "reviewer-1", timestamp()),
        ]
    )
    return exam


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_rows_carry_the_english_key_and_their_origin(german, cli, workspace):
    outcome = cli("export", "--lang", "de", "--split", "test", "--out", "de.jsonl")
    rows = read_jsonl(workspace / "de.jsonl")
    assert [(row["id"], row["answer"], row["origin"]) for row in rows] == [
        ("anatomy/test/0", 2, "human"),
        ("anatomy/test/1", 3, "machine"),
        ("anatomy/test/2", 0, "machine"),
        ("astronomy/test/0", 1, "reviewed"),
        ("astronomy/test/2", 0, "machine"),
    ]
    assert (rows[0]["question"], tuple(rows[0]["choices"])) == (AWKWARD.question, AWKWARD.choices)
    assert "left out as rejected: astronomy/test/1" in outcome.err


@pytest.mark.parametrize(
    ("text", "origins"), [("human", {"human": 1, "reviewed": 1}), ("machine", {"machine": 9})]
)
def test_text_chooses_the_translations(german, text, origins):
    assert mmmlu.export(german, "de", "de.jsonl", text=text).languages["de"].origins == origins


def test_parquet_and_csv_hold_the_same_rows(german, workspace):
    for suffix in ("jsonl", "parquet", "csv"):
        mmmlu.export(german, "de", f"de.{suffix}")
    rows = read_jsonl(workspace / "de.jsonl")
    assert pyarrow.parquet.read_table("de.parquet").to_pylist() == rows
    with (workspace / "de.csv").open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert header[:8] == ["", "Question", "A", "B", "C", "D", "Answer", "Subject"]
    assert [(f"{x[7]}/{x[9]}/{x[0]}", x[1], x[2:6], "ABCD".index(x[6])) for x in lines] == [
        (row["id"], row["question"], row["choices"], row["answer"]) for row in rows
    ]


def test_several_languages_get_a_file_each(german, workspace):
    mmmlu.export(german, "en,de", "exam.jsonl")
    assert len(read_jsonl(workspace / "exam_en.jsonl")) == 10
    assert len(read_jsonl(workspace / "exam_de.jsonl")) == 9


@pytest.mark.parametrize("out", ["rows.jsonl", "folder"])
def test_an_error_in_a_later_language_leaves_no_file(german, workspace, out):
    store_machine(german, "fr", {item.id: marked(item, "mt") for item in german.benchmark.items})
    for path in german.folder("fr").rglob("*.jsonl"):
        path.write_text("damaged")
    with pytest.raises(mmmlu.MmmluError, match="damaged"):
        mmmlu.export(german, ["de", "fr"], workspace / "exports" / out)
    assert not (workspace / "exports").exists()


def test_datasets_opens_the_folder(german, workspace, tmp_path):
    import datasets

    mmmlu.export(german, "de", "de.jsonl")
    mmmlu.export(german, "en,de", "folder")
    loaded = datasets.load_dataset(str(workspace / "folder"), "de", cache_dir=tmp_path / "cache")
    rows = read_jsonl(workspace / "de.jsonl")
    for split in ("dev", "test"):
        assert loaded[split].to_list() == [row for row in rows if row["split"] == split]
    card = (workspace / "folder" / "README.md").read_text(encoding="utf-8")
    assert "| German (`de`) | 9 | 77.8% | 11.1% | 11.1% | 0.0% |" in card
    assert "| German (`de`) | some-model | machine | not stated | 7 |" in card
    assert "reviewer-1" not in card


def test_the_harness_runs_the_task_folder_after_a_move(german, workspace):
    from lm_eval import simple_evaluate
    from lm_eval.api.model import LM
    from lm_eval.tasks import TaskManager

    class AlwaysA(LM):
        def loglikelihood(self, requests):
            return [(-float(request.args[1] != " A"), False) for request in requests]

        generate_until = loglikelihood_rolling = None

    mmmlu.export(german, "de", "tasks", format="lm-eval")
    moved = shutil.move(workspace / "tasks", workspace / "moved")
    results = simple_evaluate(
        AlwaysA(),
        tasks=["mmlu_translated_de"],
        num_fewshot=1,
        task_manager=TaskManager(include_path=str(moved), include_defaults=False),
    )
    assert results["results"]["mmlu_translated_de"]["acc,none"] == pytest.approx(2 / 5)
    assert results["samples"]["mmlu_translated_de_anatomy"][1]["arguments"][0][0] == (
        "The following are multiple choice questions (with answers) about anatomy.\n\n"
        "mt Which organ pumps blood?\nA. mt The heart\nB. mt The liver\nC. mt The skin\n"
        "D. mt The lung\nAnswer: A\n\n"
        "mt Which bone is in the thigh?\nA. mt The ulna\nB. mt The jaw\nC. mt The radius\n"
        "D. mt The femur\nAnswer:"
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--out", "de.docx"], 2, "Unknown export format 'docx'"),
        (["--out", "."], 2, "holds other files"),
        (["--out", "english/test/anatomy_test.csv"], 2, "would write into"),
        (["--out", "translations/mmlu/de/machine/test/anatomy.jsonl"], 2, "would write into"),
        (["--out", "x.csv", "--split", "dev", "--text", "human"], 1, "None of the chosen items"),
    ],
)
def test_mistakes_get_one_message(german, cli, arguments, status, message):
    outcome = cli("export", "--lang", "de", *arguments)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err


def test_a_language_without_the_text_asked_for_is_named_and_skipped(german, cli):
    store_delivery(german, "fr", {"anatomy/test/0": AWKWARD})
    outcome = cli("export", "--lang", "all", "--text", "machine", "--out", "mt-v1.0", "--json")
    assert ([*outcome.languages], "machine text in fr" in outcome.err) == (["de"], True)
    assert cli("export", "--lang", "de", "--out", "mt-v1.0", "--format", "csv").status == 2
