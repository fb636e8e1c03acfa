"""A run's answers, and the two figures made from them: an accuracy and a paired difference."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mmmlu.errors import file_error
from mmmlu.items import ItemText
from mmmlu.languages import ENGLISH
from mmmlu.statistics import (
    ALPHA,
    Estimate,
    holm,
    mcnemar_p,
    paired_interval,
    share,
    wilson_interval,
)
from mmmlu.store.disk_list import DiskList
from mmmlu.store.runs import REBUILD, ItemResult, ItemSnapshot, Run, Signature, open_run

_NO_TEXT = ItemText("", ())

AnswersById = Mapping[str, ItemResult]
"""Results by item id. A failed request says nothing about the model, and is never among them."""


@dataclass(frozen=True)
class LoadedRun:
    """A run's files, read once. Each dict is by language, English first.

    `only` holds the ids that were kept, if the run was narrowed to some of its items. `name`
    identifies the run in JSON, and `label` in every table and message.

    What is long is not in memory: `snapshots` have no text, which `text` reads from `on_disk`, and
    `results` keep a reply only if it gave no letter.
    """

    name: str
    label: str
    stored: Run
    results: dict[str, list[ItemResult]]
    snapshots: dict[str, dict[str, ItemSnapshot]]
    on_disk: DiskList[tuple[str, tuple[str, ...]]]
    places: dict[str, dict[str, int]]
    only: Set[str] | None = None

    @cached_property
    def answers(self) -> dict[str, AnswersById]:
        return {lang: answers_by_id(results) for lang, results in self.results.items()}

    @cached_property
    def origins(self) -> dict[str, set[str]]:
        return {lang: {t.origin for t in texts.values()} for lang, texts in self.snapshots.items()}

    @property
    def signature(self) -> Signature:
        signature = self.stored.manifest.signature
        return signature if self.only is None else replace(signature, common=len(self.only))

    def text(self, lang: str, item_id: str) -> ItemText:
        return ItemText(*self.on_disk[self.places[lang][item_id]])

    def english_for(self, lang: str) -> AnswersById | None:
        """What a language's gap is measured from. Replies made elsewhere may have no English."""
        return None if lang == ENGLISH else self.answers.get(ENGLISH)

    def category(self, result: ItemResult) -> str:
        return self.stored.manifest.categories.get(result.subject, "other")

    def probes(self, prefix: str) -> dict[str, dict[str, list[ItemResult]]]:
        """The results of the extra passes of one kind, by the rest of their name and language."""
        return {
            name.removeprefix(prefix): {
                lang: _within(self.stored.results(lang, name), self.only) for lang in self.results
            }
            for name in self.stored.manifest.probes
            if name.startswith(prefix)
        }

    def common_ids(self) -> set[str]:
        """The items that have an answer in every language."""
        return set.intersection(*map(set, self.answers.values()))

    def judges(self, lang: str) -> list[str]:
        """The models that judged any of a language's items in QA."""
        return sorted({text.judge for text in self.snapshots[lang].values() if text.judge})

    def asked_a_judge(self, lang: str) -> bool:
        """Whether QA had a judge for a language, even one that gave no usable reply."""
        return any(text.judge or text.judge_failed for text in self.snapshots[lang].values())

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
    loaded = LoadedRun(name, name, run, {}, {}, DiskList(), {})
    # Most items have the same snapshot in every translation, once its text is taken out.
    shared: dict[ItemSnapshot, ItemSnapshot] = {}
    for lang in languages:
        results = loaded.results[lang] = list(map(_shortened, run.results(lang)))
        snapshots = loaded.snapshots.setdefault(lang, {})
        places = loaded.places.setdefault(lang, {})
        for whole in run.snapshots(lang):
            item_id = sys.intern(whole.id)
            places[item_id] = len(loaded.on_disk)
            loaded.on_disk.append((whole.text.question, whole.text.choices))
            snapshot = replace(whole, id=item_id, text=_NO_TEXT)
            snapshots[item_id] = shared.setdefault(snapshot, snapshot)
        if unmatched := {result.id for result in results} ^ snapshots.keys():
            problem = f"the {lang} item {min(unmatched)} has only a result or only a text."
            raise file_error(folder, f"{problem} {REBUILD}")
    return loaded


def _shortened(result: ItemResult) -> ItemResult:
    response = None if result.predicted else result.response
    return replace(result, id=sys.intern(result.id), response=response, samples=None)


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


def _within(results: list[ItemResult], ids: Set[str] | None) -> list[ItemResult]:
    return results if ids is None else [result for result in results if result.id in ids]


def answers_by_id(results: Iterable[ItemResult]) -> dict[str, ItemResult]:
    return {result.id: result for result in results if result.outcome != "failed"}


@dataclass(frozen=True)
class Difference(Estimate):
    """These answers minus a baseline's, on the `n` items that both have.

    `lost` were right in the baseline only, and `gained` here only. `agreement` is the share of
    items on which both chose the same option.
    """

    n: int
    accuracy: float
    baseline_accuracy: float
    lost: int
    gained: int
    agreement: float
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA


@dataclass(frozen=True)
class Gap(Difference):
    """A difference from English. `p_adjusted` is adjusted over the subjects or categories."""

    english_accuracy: float
    p_adjusted: float

    @property
    def significant(self) -> bool:
        return self.p_adjusted < ALPHA


@dataclass(frozen=True)
class Score:
    """Micro accuracy with its Wilson interval. English has no `gap`."""

    n: int
    correct: int
    accuracy: float
    low: float
    high: float
    gap: Gap | None


def difference(results: Iterable[ItemResult], baseline: AnswersById) -> Difference:
    pairs = [(result, baseline[result.id]) for result in results if result.id in baseline]
    n = len(pairs)
    correct = sum(here.correct for here, _ in pairs)
    lost = sum(there.correct and not here.correct for here, there in pairs)
    gained = sum(here.correct and not there.correct for here, there in pairs)
    agreed = sum(here.predicted == there.predicted for here, there in pairs if here.predicted)
    return Difference(
        share(gained - lost, n),
        *paired_interval(gained, lost, n),
        n=n,
        accuracy=share(correct, n),
        baseline_accuracy=share(correct + lost - gained, n),
        lost=lost,
        gained=gained,
        agreement=share(agreed, n),
        p_value=mcnemar_p(gained, lost),
    )


def score(results: Sequence[ItemResult], english: AnswersById | None) -> Score:
    n, correct = len(results), sum(result.correct for result in results)
    gap = None if english is None else as_gap(difference(results, english))
    return Score(n, correct, share(correct, n), *wilson_interval(correct, n), gap)


def score_groups(
    results: Iterable[ItemResult],
    english: AnswersById | None,
    group_of: Callable[[ItemResult], str],
) -> dict[str, Score]:
    """Score each group, and adjust the groups' p-values for each other."""
    groups = defaultdict(list)
    for result in results:
        groups[group_of(result)].append(result)
    scores = {name: score(groups[name], english) for name in sorted(groups)}
    gaps = {name: found.gap for name, found in scores.items() if found.gap and found.gap.n}
    adjusted = holm([gap.p_value for gap in gaps.values()])
    for (name, gap), p_adjusted in zip(gaps.items(), adjusted, strict=True):
        scores[name] = replace(scores[name], gap=replace(gap, p_adjusted=p_adjusted))
    return scores


def as_gap(paired: Difference) -> Gap:
    return Gap(**vars(paired), english_accuracy=paired.baseline_accuracy, p_adjusted=paired.p_value)
