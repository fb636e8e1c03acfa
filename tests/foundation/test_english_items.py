import json
import os
import socket
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pyarrow.parquet
import pytest
from support.exams import ROWS, write_csv, write_exam

import mmmlu
from mmmlu.benchmarks import load_benchmark


def write_hub_layout(folder, items):
    """cais/mmlu as the hub stores it: every item under all/, and again under its subject."""
    names = {"dev": "dev", "val": "validation", "test": "test"}
    files = {}
    for item in items:
        record = {
            "question": item.text.question,
            "subject": item.subject,
            "choices": list(item.text.choices),
            "answer": item.answer,
        }
        for config in ("all", item.subject):
            files.setdefault(f"{config}/{names[item.split]}", []).append(record)
    files["all/auxiliary_train"] = [record | {"subject": ""}]
    for name, records in files.items():
        path = folder / f"{name}-00000-of-00001.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    splits = [name.removeprefix("all/") for name in files if name.startswith("all/")]
    data_files = [{"split": split, "path": f"all/{split}-*"} for split in splits]
    card = json.dumps([{"config_name": "all", "data_files": data_files}])
    (folder / "README.md").write_text(f"---\nconfigs: {card}\n---\n")
    return folder


def test_real_mmlu_is_whole_and_the_same_in_both_layouts(real_data, tmp_path):
    original = load_benchmark("mmlu", str(real_data / "mmlu"))
    assert Counter(item.split for item in original.items) == {
        "dev": 285,
        "val": 1531,
        "test": 14042,
    }
    assert sum(i.text.choices.count("None") for i in original.items if i.split == "test") == 10
    assert sorted(Counter(original.categories.values()).values()) == [12, 13, 14, 18]
    hub = load_benchmark("mmlu", str(write_hub_layout(tmp_path / "hub", original.items)))
    assert (hub.items, hub.revision) == (original.items, original.revision)


def test_the_default_source_goes_through_datasets_once(exam, tmp_path, monkeypatch):
    # datasets takes a local folder of the same name before it asks the hub.
    monkeypatch.chdir(tmp_path)
    write_hub_layout(tmp_path / "cais" / "mmlu", exam.benchmark.items)
    monkeypatch.setenv("MMMLU_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    asked = []

    def dataset_info(name, *, advice, revision):
        asked.append((name, revision))
        return SimpleNamespace(sha=revision)

    monkeypatch.setattr("mmmlu.hub.dataset_info", dataset_info)
    for _ in range(2):
        assert mmmlu.open_exam(tmp_path).benchmark.items == exam.benchmark.items
    assert asked == [("cais/mmlu", "c30699e8356da336a370243923dbaf21066bb9fe")]


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["export", "--lang", "en", "--out", "x.csv"], "--source"),
        (["eval", "--lang", "en", "--benchmark", "sample", "--model", "no/such"], "--model"),
    ],
)
def test_a_dead_hub_is_named_with_the_way_round_it(arguments, flag, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "MMMLU_CACHE": str(tmp_path),
        }
        done = subprocess.run(
            [sys.executable, "-m", "mmmlu", *arguments],
            env=os.environ | hub,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 1
    assert "cannot be reached" in done.stderr
    assert flag in done.stderr
    assert "Traceback" not in done.stderr


def test_own_questions_may_have_up_to_ten_options(workspace):
    rows = [
        {"subject": "Road signs", "question": "Stop?", "choices": list("0123456789"), "answer": 9},
        {"subject": "../up", "question": "Go?", "choices": ["None", "Yes"], "answer": 0},
    ]
    (workspace / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    items = mmmlu.open_exam(benchmark="own", source="own.jsonl").items()
    assert [(item.id, item.letter, item.text.choices[0]) for item in items] == [
        (".._up/test/0", "A", "None"),
        ("Road signs/test/0", "J", "0"),
    ]


def test_a_key_that_names_no_option_is_refused_with_its_line(workspace):
    write_csv(
        workspace / "own.csv",
        [["question", "A", "B", "answer"], ["Q?", "x", "y", "A"], ["R?", "x", "y", "C"]],
    )
    with pytest.raises(mmmlu.MmmluError, match=r"own\.csv, line 3"):
        mmmlu.open_exam(benchmark="own", source="own.csv")


def test_limit_takes_the_first_rows_and_never_cuts_the_shots(exam):
    limited = mmmlu.open_exam(limit=1, subjects="Anatomy")
    assert [item.id for item in limited.items()] == ["anatomy/test/0"]
    assert len(limited.items(with_shots=True)) == 3


def test_the_workspace_refuses_another_exam_under_the_same_name(exam, tmp_path):
    other = write_exam(tmp_path / "other", {("law", "test"): [["Q?", *"wxyz", "A"]]})
    with pytest.raises(mmmlu.UsageError, match="another exam"):
        mmmlu.open_exam(source=other)
    assert mmmlu.open_exam().benchmark.items == exam.benchmark.items
    assert len(mmmlu.open_exam(benchmark="law", source=other).items()) == 1


def test_a_moved_or_partial_copy_is_the_same_exam(exam, tmp_path):
    part = write_exam(tmp_path / "part", {("anatomy", "test"): ROWS["anatomy", "test"]})
    mmmlu.open_exam(source=part)
    assert mmmlu.open_exam().benchmark.source == str(part)


def test_the_variable_is_for_mmlu_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("MMMLU_SOURCE", str(write_exam(tmp_path / "english")))
    assert len(mmmlu.open_exam().items()) == 6
    sample = mmmlu.open_exam(benchmark="sample")
    assert len(sample.items()) == 60
    assert len(set(sample.benchmark.categories.values())) == 4


@pytest.fixture
def large_exam(tmp_path):
    """Large enough to be cached. One question has a combining accent, and one is empty."""
    rows = [[f"What is item {n}? " + "Think. " * 40, *"wxyz", "B"] for n in range(800)]
    rows[0][0], rows[1][0] = "What is a cafe\u0301?", ""
    write_csv(tmp_path / "en" / "anatomy_test.csv", rows)
    return lambda **options: mmmlu.open_exam(tmp_path, source=tmp_path / "en", **options).benchmark


def test_cached_english_is_the_same_and_warns_again(large_exam, monkeypatch, caplog):
    first = large_exam()
    monkeypatch.setattr("mmmlu.benchmarks.read_tables", pytest.fail)
    again = large_exam()
    assert again == first
    hashes = [[(i.text.hash, i.text.exact_hash) for i in each.items] for each in (first, again)]
    assert hashes[0] == hashes[1]
    assert len(set(hashes[1][0])) == 2
    assert caplog.text.count("The question is empty") == 2


def test_a_changed_key_is_read_though_the_file_keeps_its_size_and_time(large_exam, tmp_path):
    large_exam()
    path = tmp_path / "en" / "anatomy_test.csv"
    stat = path.stat()
    path.write_bytes(path.read_bytes().replace(b",B", b",C", 1))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert large_exam().items[0].letter == "C"


@pytest.mark.parametrize(("old", "new"), [(b"0, 1,", b"0, 2,"), (b"items", b"itemr")])
def test_a_cache_with_one_changed_byte_is_not_believed(large_exam, tmp_path, old, new):
    first = large_exam()
    path = tmp_path / ".mmmlu" / "english.sqlite"
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    assert large_exam() == first


def test_a_dry_run_caches_no_english(large_exam, tmp_path):
    large_exam(remember=False)
    assert not (tmp_path / ".mmmlu").exists()
