"""A run as a report holds it: a few facts about each item, with all that is long left on disk."""

import sys
from array import array
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mmmlu.errors import file_error
from mmmlu.flagging import flag_risk
from mmmlu.flags import Flag
from mmmlu.items import ItemText
from mmmlu.languages import ENGLISH
from mmmlu.store.disk_list import DiskList
from mmmlu.store.runs import (
    REBUILD,
    ItemResult,
    ItemSnapshot,
    Outcome,
    Run,
    Signature,
    open_run,
)


class ItemAnswer(NamedTuple):
    """The part of an `ItemResult` that languages often share. `response` gave no letter."""

    id: str
    outcome: Outcome
    predicted: str | None
    correct: bool
    subject: str
    answer: str
    options: int
    shots: int
    shots_dropped: int
    response: str | None


class ItemStatus(NamedTuple):
    """The part of an `ItemSnapshot` that items often share. `flagged` is by a serious flag."""

    origin: str
    checked: bool
    flagged: bool
    risk: float
    reviewed: bool
    english_wrong: bool
    overlap: float | None
    contaminated: bool | None
    judge: str
    review: str
    judge_failed: bool


class ItemMeasures(NamedTuple):
    """The part of a language's `ItemResult`s that no other language shares, by id."""

    logprobs: dict[str, tuple[float, ...]]
    tokens: dict[str, int]


AnswersById = Mapping[str, ItemAnswer]
"""Answers by item id. A failed request says nothing about the model, and is never among them."""


class _RunFiles:
    """Reads a run's files. Equal values are kept once, and the others go to a temporary file."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._answers: dict[ItemAnswer, ItemAnswer] = {}
        self._statuses: dict[ItemStatus, ItemStatus] = {}
        self._measures: DiskList[ItemMeasures] = DiskList()
        self._measured: list[str] = []
        self._texts: DiskList[tuple[str, tuple[str, ...], tuple[Flag, ...]]] = DiskList()
        # An item has one number in all languages. By that, each has its place among the texts.
        self._numbers: dict[str, int] = {}
        self._places: dict[str, array[int]] = {}

    def read_results(self, lang: str, probe: str | None = None) -> list[ItemAnswer]:
        results = self._run.results(lang, probe)
        if not probe:
            logprobs = {each.id: each.logprobs for each in results if each.logprobs}
            tokens = {each.id: each.tokens for each in results if each.tokens}
            self._measures.append(ItemMeasures(logprobs, tokens))
            self._measured.append(lang)
        return [self._answers.setdefault(each, each) for each in map(_answer, results)]

    def read_snapshots(self, lang: str) -> dict[str, ItemStatus]:
        snapshots = self._run.snapshots(lang)
        ids = [sys.intern(each.id) for each in snapshots]
        numbers = [self._numbers.setdefault(id_, len(self._numbers)) for id_ in ids]
        places = self._places[lang] = array("i", [0]) * len(self._numbers)
        for place, number in enumerate(numbers, len(self._texts)):
            places[number] = place
        self._texts.extend((s.text.question, s.text.choices, s.flags) for s in snapshots)
        statuses = [self._statuses.setdefault(each, each) for each in map(_status, snapshots)]
        return dict(zip(ids, statuses, strict=True))

    def measures(self, lang: str) -> ItemMeasures:
        return self._measures[self._measured.index(lang)]

    def text_and_flags(self, lang: str, item_id: str) -> tuple[ItemText, tuple[Flag, ...]]:
        question, choices, flags = self._texts[self._places[lang][self._numbers[item_id]]]
        return ItemText(question, choices), flags


def _answer(result: ItemResult) -> ItemAnswer:
    return ItemAnswer(
        sys.intern(result.id),
        result.outcome,
        result.predicted,
        result.correct,
        result.subject,
        result.answer,
        result.options,
        result.shots,
        result.shots_dropped,
        None if result.predicted else result.response,
    )


def _status(snapshot: ItemSnapshot) -> ItemStatus:
    return ItemStatus(
        snapshot.origin,
        snapshot.checked,
        any(flag.serious for flag in snapshot.flags),
        flag_risk(snapshot.flags),
        snapshot.reviewed,
        snapshot.english_wrong,
        snapshot.overlap,
        snapshot.contaminated,
        snapshot.judge,
        snapshot.review,
        snapshot.judge_failed,
    )


@dataclass(frozen=True)
class LoadedRun:
    """A run's files, read once. Each dict is by language, English first.

    `only` holds the ids that were kept, if the run was narrowed to some of its items. `name`
    identifies the run in JSON, and `label` in every table and message.
    """

    name: str
    label: str
    stored: Run
    files: _RunFiles
    results: dict[str, list[ItemAnswer]]
    statuses: dict[str, dict[str, ItemStatus]]
    only: Set[str] | None = None

    @cached_property
    def answers(self) -> dict[str, AnswersById]:
        return {lang: answers_by_id(results) for lang, results in self.results.items()}

    @cached_property
    def origins(self) -> dict[str, set[str]]:
        return {lang: {s.origin for s in by_id.values()} for lang, by_id in self.statuses.items()}

    @property
    def signature(self) -> Signature:
        signature = self.stored.manifest.signature
        return signature if self.only is None else replace(signature, common=len(self.only))

    def text(self, lang: str, item_id: str) -> ItemText:
        return self.files.text_and_flags(lang, item_id)[0]

    def english_for(self, lang: str) -> AnswersById | None:
        """What a language's gap is measured from. Replies made elsewhere may have no English."""
        return None if lang == ENGLISH else self.answers.get(ENGLISH)

    def category(self, result: ItemAnswer) -> str:
        return self.stored.manifest.categories.get(result.subject, "other")

    def probes(self, prefix: str) -> dict[str, dict[str, list[ItemAnswer]]]:
        """The results of the extra passes of one kind, by the rest of their name and language."""
        return {
            name.removeprefix(prefix): {
                lang: _within(self.files.read_results(lang, name), self.only)
                for lang in self.results
            }
            for name in self.stored.manifest.probes
            if name.startswith(prefix)
        }

    def common_ids(self) -> set[str]:
        """The items that have an answer in every language."""
        first, *others = self.answers.values()
        return set(first).intersection(*others)

    def judges(self, lang: str) -> list[str]:
        """The models that judged any of a language's items in QA."""
        return sorted({status.judge for status in self.statuses[lang].values() if status.judge})

    def asked_a_judge(self, lang: str) -> bool:
        """Whether QA had a judge for a language, even one that gave no usable reply."""
        return any(status.judge or status.judge_failed for status in self.statuses[lang].values())

    def is_uneven(self) -> bool:
        """Whether the translations' scores use different items."""
        covered = [found.keys() for lang, found in self.answers.items() if lang != ENGLISH]
        return any(ids != covered[0] for ids in covered)

    def narrowed(self, ids: Set[str]) -> "LoadedRun":
        results = {lang: _within(found, ids) for lang, found in self.results.items()}
        return replace(self, results=results, only=ids)


def load_run(name: str, folder: Path) -> LoadedRun:
    run = _upgraded(open_run(folder))
    if not run.manifest.languages:
        raise file_error(folder, f"has no languages. {REBUILD}")
    languages = sorted(run.manifest.languages, key=lambda lang: lang != ENGLISH)
    files = _RunFiles(run)
    loaded = LoadedRun(name, name, run, files, {}, {})
    for lang in languages:
        results = loaded.results[lang] = files.read_results(lang)
        statuses = loaded.statuses[lang] = files.read_snapshots(lang)
        if unmatched := {result.id for result in results} ^ statuses.keys():
            problem = f"the {lang} item {min(unmatched)} has only a result or only a text."
            raise file_error(folder, f"{problem} {REBUILD}")
    return loaded


def _upgraded(run: Run) -> Run:
    """Move two facts to their fields from where the first release kept them."""
    manifest, signature = run.manifest, run.manifest.signature
    if "://" in signature.model_revision:
        signature = replace(signature, model_revision="", server=signature.model_revision)
    languages = {
        lang: replace(info, english_instructions=True)
        if any(
            note.startswith(f"{lang}: the instructions are in English") for note in manifest.notes
        )
        else info
        for lang, info in manifest.languages.items()
    }
    return replace(run, manifest=replace(manifest, signature=signature, languages=languages))


def _within(results: list[ItemAnswer], ids: Set[str] | None) -> list[ItemAnswer]:
    return results if ids is None else [result for result in results if result.id in ids]


def answers_by_id(results: Iterable[ItemAnswer]) -> dict[str, ItemAnswer]:
    return {result.id: result for result in results if result.outcome != "failed"}
