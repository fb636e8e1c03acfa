"""The gap on parts of the exam, and the published labels that define some of those parts.

No part is chosen by what the evaluated model answered.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmmlu.benchmarks import subject_key
from mmmlu.errors import file_error
from mmmlu.formats.questions import QuestionRow, read_questions
from mmmlu.formats.rows import Table, cell_text, column_key, find_header, read_records
from mmmlu.formats.sources import HUB_PREFIX, open_source
from mmmlu.items import LETTERS, ItemText
from mmmlu.languages import ENGLISH
from mmmlu.progress import counted, log, some_of
from mmmlu.reporting.loaded_run import AnswersById, ItemAnswer, ItemStatus, LoadedRun
from mmmlu.reporting.scores import Score, score
from mmmlu.statistics import Estimate, independent_interval

SLICE_TITLES = {
    "all": "All items",
    "common": "Common to all",
    "qa_clean": "QA-clean",
    "flagged": "Flagged by QA",
    "reviewed": "Reviewed",
    "without_english_errors": "Without English errors",
    "corrected_keys": "With Redux's keys",
    "culturally_sensitive": "Culturally sensitive",
    "culturally_agnostic": "Culturally agnostic",
    "decontaminated": "Decontaminated",
}
CONTRASTS = {
    "flagged_minus_clean": ("flagged", "qa_clean"),
    "sensitive_minus_agnostic": ("culturally_sensitive", "culturally_agnostic"),
}

_SliceRule = Callable[[str, ItemStatus], bool]
"""Whether the item with this id and status belongs to a slice."""


@dataclass(frozen=True)
class ItemLabels:
    """Findings about the English items, by id. `faulty` is None where Redux knows no item."""

    faulty: frozenset[str] | None = None
    corrected_keys: Mapping[str, str] = field(default_factory=dict)
    sensitive: Mapping[str, bool] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def score_slices(run: LoadedRun, labels: ItemLabels) -> dict[str, dict[str, Score]]:
    """Each language's slices. An empty one is left out."""
    shared_rules = _rules(run, labels)
    slices: dict[str, dict[str, Score]] = {}
    for lang, answers in run.answers.items():
        rules = shared_rules | {"qa_clean": _clean_rule(needs_judge=run.asked_a_judge(lang))}
        english, statuses = run.english_for(lang), run.statuses[lang]
        found = {
            name: score([r for id_, r in answers.items() if belongs(id_, statuses[id_])], english)
            for name, belongs in rules.items()
        }
        if keys := labels.corrected_keys:
            rekeyed = list(_with_keys(answers, keys).values())
            found["corrected_keys"] = score(rekeyed, english and _with_keys(english, keys))
        slices[lang] = {n: found[n] for n in SLICE_TITLES if n in found and found[n].n}
    return slices


def contrast_slices(slices: Mapping[str, Score]) -> dict[str, Estimate]:
    """One slice's gap minus another's, for each pair in CONTRASTS that has both."""
    gaps = {name: found.gap for name, found in slices.items() if found.gap and found.gap.n}
    return {
        name: Estimate(gaps[a].value - gaps[b].value, *independent_interval(gaps[a], gaps[b]))
        for name, (a, b) in CONTRASTS.items()
        if a in gaps and b in gaps
    }


def _clean_rule(*, needs_judge: bool) -> _SliceRule:
    """Where a judge read the language, an item that it did not read is not clean."""
    return lambda _, item: (
        item.checked and not item.flagged and (bool(item.judge) or not needs_judge)
    )


def _rules(run: LoadedRun, labels: ItemLabels) -> dict[str, _SliceRule]:
    """The rule of each slice that this run can have."""
    rules: dict[str, _SliceRule] = {
        "all": lambda _, item: True,
        "flagged": lambda _, item: item.flagged and item.review != "set_aside",
        "reviewed": lambda _, item: item.reviewed,
    }
    if labels.sensitive:
        rules["culturally_sensitive"] = lambda id_, _: labels.sensitive.get(id_) is True
        rules["culturally_agnostic"] = lambda id_, _: labels.sensitive.get(id_) is False
    if run.is_uneven():
        common = run.common_ids()
        rules["common"] = lambda id_, _: id_ in common
    # An error in the English is one in every language, whichever language's reviewer saw it.
    wrong = {
        i for by_id in run.statuses.values() for i, item in by_id.items() if item.english_wrong
    }
    wrong.update(labels.faulty or ())
    if wrong or labels.faulty is not None:
        rules["without_english_errors"] = lambda id_, _: id_ not in wrong
    # Having seen the English helps in any language, and raises the English side of every gap.
    leaked = {id_ for id_, item in run.statuses.get(ENGLISH, {}).items() if item.contaminated}
    rules["decontaminated"] = lambda id_, item: item.contaminated is False and id_ not in leaked
    return rules


def _with_keys(answers: AnswersById, keys: Mapping[str, str]) -> AnswersById:
    changed = {
        id_: answers[id_]._replace(answer=key, correct=answers[id_].predicted == key)
        for id_, key in keys.items()
        if id_ in answers
    }
    return {**answers, **changed}


# Reading the labels of MMLU-Redux and Global-MMLU

_PUBLISHED = "hub"


@dataclass(frozen=True)
class _LabelSet:
    flag: str
    dataset: str
    label_column: str


_REDUX = _LabelSet("--redux", "edinburgh-dawg/mmlu-redux-2.0", "error_type")
_GLOBAL_MMLU = _LabelSet(
    "--cultural-labels", "CohereLabs/Global-MMLU", "cultural_sensitivity_label"
)
_REDUX_FAULTS = (
    "bad_question_clarity",
    "bad_options_clarity",
    "no_correct_answer",
    "multiple_correct_answers",
    "wrong_groundtruth",
    "expert",
)
_IS_SENSITIVE = {"cs": True, "ca": False}
_NO_LABEL = ("", "_")


@dataclass(frozen=True)
class ReduxLabel:
    """`corrected` is the right letter, where the key is wrong and Redux names another."""

    question: QuestionRow
    faulty: bool
    corrected: str | None


@dataclass(frozen=True)
class CulturalLabel:
    question: QuestionRow
    sensitive: bool


def read_redux(source: Path | str) -> list[ReduxLabel]:
    labels = []
    for question, label, cells in _labelled_rows(_REDUX, source, ("ok", *_REDUX_FAULTS)):
        named = cell_text(cells.get(column_key("correct_answer"))).strip()
        corrected = _new_key(named, question) if label == "wrong_groundtruth" else None
        labels.append(ReduxLabel(question, label != "ok", corrected))
    return labels


def read_cultural_labels(source: Path | str) -> list[CulturalLabel]:
    rows = _labelled_rows(_GLOBAL_MMLU, source, tuple(_IS_SENSITIVE))
    return [CulturalLabel(question, _IS_SENSITIVE[label]) for question, label, _ in rows]


def _new_key(cell: str, question: QuestionRow) -> str | None:
    """The key that Redux gives in place of a wrong one: by number from 0, letter or text."""
    choices = question.text.choices
    options = {choice.strip().upper(): number for number, choice in enumerate(choices)}
    for number, letter in enumerate(LETTERS[: len(choices)]):
        options |= {letter: number, f"{number}": number, f"{number}.0": number}
    key = options.get(cell.upper()) if cell else None
    return None if key is None or key == question.answer else LETTERS[key]


def _labelled_rows(
    label_set: _LabelSet, source: Path | str, known: tuple[str, ...]
) -> Iterator[tuple[QuestionRow, str, Mapping[str, object]]]:
    """Each row that has a label: its question, the label, and its cells by column key."""
    column = label_set.label_column
    tables = _labelled_tables(label_set, source)
    records = {(t.path, t.sheet): dict(read_records(t, ["question", column])) for t in tables}
    for question in read_questions(tables):
        cells = records[question.path, question.sheet][question.line]
        spelling = cell_text(cells[column_key(column)])
        if (label := subject_key(spelling)) in known:
            yield question, label, cells
        elif label not in _NO_LABEL:
            problem = f"'{spelling}' is not a known {column}. Use one of: {', '.join(known)}."
            raise file_error(question.path, problem, line=question.line)


def _labelled_tables(label_set: _LabelSet, source: Path | str) -> list[Table]:
    column = label_set.label_column
    if source == _PUBLISHED:
        source = HUB_PREFIX + label_set.dataset
    # Global-MMLU has a folder for each language.
    english = open_source(source, flag=label_set.flag).within(ENGLISH)
    labelled: list[Table] = []
    others: list[Table] = []
    for table in english.tables():
        has_labels = find_header(table, lambda keys: column_key(column) in keys)
        (labelled if has_labels else others).append(table)
    if not labelled:
        raise file_error(
            source,
            f"has no table with the column '{column}'. Pass {label_set.flag} the English "
            f"files of {label_set.dataset}, or '{_PUBLISHED}' to download them.",
        )
    if skipped := [table.place for table in others if table.rows]:
        log.warning("Skipped, because the column '%s' is missing: %s.", column, some_of(skipped))
    return labelled


# Finding the labelled items in a run

# Copies of one question differ in spacing and quotes, and lose non-ASCII characters on the way.
_NOISE = re.compile(r"""[^!-~]|['"]""")


def match_labels(
    run: LoadedRun, redux: Sequence[ReduxLabel] | None, cultural: Sequence[CulturalLabel] | None
) -> ItemLabels:
    """Match labels to items by their English text: Redux has no ids, and ids can be reused."""
    if redux is None and cultural is None:
        return ItemLabels()
    english = run.results.get(ENGLISH, ())
    by_text = defaultdict(list)
    for result in english:
        by_text[_fingerprint(run.text(ENGLISH, result.id))].append(result)

    def ids(label: ReduxLabel | CulturalLabel) -> list[str]:
        return _ids(label.question, by_text.get(_fingerprint(label.question.text), ()))

    seen = {id_ for label in redux or () for id_ in ids(label)}
    faulty = frozenset(id_ for label in redux or () if label.faulty for id_ in ids(label))
    keys = {i: label.corrected for label in redux or () if label.corrected for i in ids(label)}
    sensitive = {id_: label.sensitive for label in cultural or () for id_ in ids(label)}
    of_all = f"of this run's {counted(len(english), 'English item')}"
    notes = []
    if redux is not None:
        notes.append(
            f"MMLU-Redux (Gema et al., 2024) covers {len(seen):,} {of_all}. It marks "
            f"{len(faulty):,} as not ok, which the slice without English errors leaves out, and "
            f"gives {len(keys):,} a new key. Items that it does not cover stay as they are."
        )
    if cultural is not None:
        notes.append(
            f"Global-MMLU (Singh et al., 2024) labels {len(sensitive):,} {of_all}, "
            f"{sum(sensitive.values()):,} as culturally sensitive. The rest are in neither slice."
        )
    return ItemLabels(faulty if seen else None, keys, sensitive, tuple(notes))


def _ids(row: QuestionRow, same_text: Sequence[ItemAnswer]) -> list[str]:
    """The items that a label is for: each copy of a repeated question, unless it names one."""
    ids = [r.id for r in same_text if row.answer in (None, LETTERS.index(r.answer))]
    named = f"{row.subject}/{row.split}/{row.index}"
    return [named] if named in ids else ids


def _fingerprint(text: ItemText) -> tuple[str, ...]:
    fields = (unicodedata.normalize("NFC", field) for field in (text.question, *text.choices))
    return tuple(_NOISE.sub("", field).lower() for field in fields)
