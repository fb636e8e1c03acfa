"""The public data, as English items with their translations, split into two fixed halves."""

import ast
import csv
import html
import json
import re
from dataclasses import dataclass, replace
from functools import cache

from mmmlu.benchmarks import subject_key
from mmmlu.hashing import digest
from mmmlu.items import ItemText

SEED = 6
MMMLU_FILES = {"ja": "test_ja.jsonl", "fr": "mmlu_FR-FR.csv"}
OVERWRITTEN = re.compile("IP|بروتوكول الإنترنت|آي بي")
MERGED_OPTIONS = {
    "ja": [
        "high_school_microeconomics/test/180",
        "college_physics/test/74",
        "moral_disputes/test/340",
        "high_school_physics/test/6",
        "formal_logic/test/42",
    ],
    "fr": ["college_computer_science/test/92", "econometrics/test/26"],
}


@dataclass(frozen=True)
class Case:
    """`key` decides the half and the order. `back` is a back-translation made elsewhere.

    `label` is 0 for a correct translation, where the data says.
    """

    key: str
    subject: str
    english: ItemText
    answer: int
    text: ItemText
    back: ItemText | None = None
    label: int | None = None


def half(cases, part, size=None):
    """The first `size` cases of the `tune` or `report` half, in a seeded order.

    An item is in the same half in every language.
    """
    wanted = ("tune", "report").index(part)
    chosen = [case for case in cases if int(digest(SEED, case.key), 16) % 2 == wanted]
    return sorted(chosen, key=lambda case: digest(SEED, case.key))[:size]


def professional(folder, lang):
    """MMMLU's rows on the items that their own index names."""
    path = folder / "mmmlu" / MMMLU_FILES.get(lang, f"{lang}.json")
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            rows = list(csv.DictReader(file))
        else:
            rows = json.load(file) if path.suffix == ".json" else list(map(json.loads, file))
    return [
        _case(
            folder,
            subject_key(re.split(r"_test\b", row["Subject"])[0]),
            "test",
            int(row.get("Unnamed: 0", row.get(""))),
            _text([row[name] for name in ("Question", *"ABCD")]),
        )
        for row in rows
    ]


def audit(folder, lang):
    """Model-labelled rows of MMMLU: 2 can change the answer, and 1 is another real error."""
    levels = {row["id"]: row["level"] for row in _lines(folder / "audit" / f"{lang}.jsonl")}
    cases = {case.key: case for case in professional(folder, lang)}
    return [replace(cases[key], label=level) for key, level in levels.items()]


def bio_mqm(folder, lang):
    """Sentences of medical abstracts. The translations of one sentence share a key, and a half."""
    return [
        replace(
            sentence_case(row["english"], row["english"], row["translation"]), label=row["label"]
        )
        for row in _lines(folder / "errors" / "bio-mqm" / f"{lang}.jsonl")
    ]


def wmt21(folder, lang):
    """Machine-translated Wikipedia comments, labelled for critical errors."""
    return [
        replace(
            sentence_case(row["english"], row["english"], row["translation"]), label=row["label"]
        )
        for row in _lines(folder / "errors" / "wmt21-critical" / f"{lang}_dev.jsonl")
    ]


def afrimmlu(folder, lang):
    """AfriMMLU's rows, on the items that `ids.tsv` gives them."""
    places = _table(folder / "afrimmlu" / "ids.tsv")
    rows = _table(folder / "afrimmlu" / {"sw": "swa.tsv", "yo": "yor.tsv"}[lang])
    cases = []
    for subject in dict.fromkeys(place["subject"] for place in places):
        ids = [place["mmlu_id"] for place in places if place["subject"] == subject]
        own = [row for row in rows if row["subject"] == subject]
        for item_id, row in zip(ids, own, strict=True):
            text = _text([row["question"], *ast.literal_eval(row["choices"])])
            cases.append(_case(folder, subject, "test", int(item_id.split("/")[-1]), text))
    return cases


def african(folder, lang):
    """Human translations with their real back-translations."""
    cases = []
    for path in sorted((folder / "african" / "human").glob(f"*_{lang}.csv")):
        subject, split, _ = path.stem.rsplit("_", 2)
        backs = _rows(folder / "african" / "bt" / path.name)
        for row, (cells, back) in enumerate(zip(_rows(path), backs, strict=True)):
            returned = _text(map(html.unescape, back[:5]))
            cases.append(_case(folder, subject, split, row, _text(cells[:5]), returned))
    return cases


def acegpt(folder):
    return [
        _case(folder, path.stem.removesuffix("_test"), "test", row, _text(cells[:5]))
        for path in sorted((folder / "acegpt-ar" / "test").glob("*.csv"))
        for row, cells in enumerate(_rows(path))
    ]


def sentence_case(key, english, translation):
    """A sentence as an item, with options that need no translation."""
    options = ("1", "2", "3", "4")
    texts = ItemText(english, options), ItemText(translation, options)
    return Case(key, "sentences", texts[0], 0, texts[1])


def _case(folder, subject, split, row, text, back=None):
    *english, key = _rows(folder / "mmlu" / split / f"{subject}_{split}.csv")[row]
    return Case(f"{subject}/{split}/{row}", subject, _text(english), "ABCD".index(key), text, back)


def _text(cells):
    question, *choices = ("" if cell is None else str(cell) for cell in cells)
    return ItemText(question, tuple(choices))


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@cache
def _rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.reader(file) if row]
