"""Draw a random sample for review, and estimate from its verdicts how many faults are left.

docs/methods.md gives the method.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from mmmlu.hashing import digest
from mmmlu.items import Item
from mmmlu.progress import counted, log
from mmmlu.statistics import wilson_interval
from mmmlu.store.entries import Entry, LanguageStore, resolve
from mmmlu.store.samples import ErrorRate, Sample, list_samples, save_sample

_Finding = Literal["fine", "faulty", "unanswered"]

# A sample stores two hashes for each item of the exam, and only has to see that a text changed.
_HASH_LENGTH = 6


def draw_sample(
    store: LanguageStore, candidates: Iterable[Entry], size: int, seed: int
) -> list[str]:
    """Draw ids from the exam's unread items among `candidates`, and record the draw.

    Show them to reviewers in this order, so that any first part of them is a random sample too.
    """
    if not size:
        return []
    exam, samples = store.exam, list_samples(store.exam, store.lang)
    in_exam = {item.id for item in exam.items()}
    unread = (e.item for e in candidates if e.item.id in in_exam and _is_unread(e))
    population = {item.id: _fingerprint(store, item) for item in unread}
    drawn = tuple(heapq.nsmallest(size, population, key=lambda item_id: digest(seed, item_id)))
    if len(drawn) < size:
        left = f"only {counted(len(drawn), 'unread item')}" if drawn else "no unread item"
        log.warning("%s: the sample is short, as %s could still be drawn.", store.lang, left)
    if drawn and not any((s.drawn, s.population) == (drawn, population) for s in samples):
        order = samples[-1].order + 1 if samples else 1
        save_sample(exam, store.lang, Sample(order, size, seed, _scope(store), drawn, population))
    return list(drawn)


def resume_sample(
    store: LanguageStore, candidates: Iterable[Entry], size: int, seed: int
) -> list[str]:
    """The sample that was last drawn with this size and seed, or else a new one."""
    for sample in reversed(list_samples(store.exam, store.lang) if size else []):
        if (sample.size, sample.seed, sample.scope) == (size, seed, _scope(store)):
            drawn = _unchanged(store, sample, sample.drawn)
            if len(drawn) > len(sample.drawn) / 2:
                return drawn
    return draw_sample(store, candidates, size, seed)


def sampled_ids(store: LanguageStore) -> list[str]:
    """The items that samples ask reviewers to read, in the order of the draw.

    A newer sample takes the place of an older one, for the items that both could have drawn.
    """
    ids: list[str] = []
    for sample in list_samples(store.exam, store.lang):
        kept = [item_id for item_id in ids if item_id not in sample.population]
        ids = kept + _unchanged(store, sample, sample.drawn)
    return ids


def _scope(store: LanguageStore) -> str:
    return digest([item.id for item in store.exam.items()])


def _is_unread(entry: Entry) -> bool:
    return bool(entry.usable) and not (entry.reviewed or entry.english_wrong or entry.draft)


def _fingerprint(store: LanguageStore, item: Item) -> str:
    """The hashes of the English and of the translation as it is without reviewers' edits.

    So new text takes an item out of a sample's population whether or not it was found faulty.
    """
    translation = resolve(item, store.translations(item), ()).current
    own = translation.text.hash if translation else ""
    return f"{item.text.hash[:_HASH_LENGTH]} {own[:_HASH_LENGTH]}"


def _unchanged(store: LanguageStore, sample: Sample, ids: Iterable[str]) -> list[str]:
    """Those of the ids whose texts are still the ones that the sample was drawn from."""
    items = filter(None, map(store.exam.benchmark.by_id.get, ids))
    return [
        item.id for item in items if sample.population.get(item.id) == _fingerprint(store, item)
    ]


def _finding(entry: Entry) -> _Finding | None:
    """What reviewers found in an item, or None if it has no verdict."""
    edits = [event for event in entry.standing if event.action == "edit" and not event.repeat]
    # A later answer about the same edit corrects the earlier one.
    answers = {e.text: e.changes_answer for e in edits if e.changes_answer is not None}
    if entry.state == "rejected" or any(answers.values()):
        return "faulty"
    if not (entry.reviewed or entry.english_wrong or entry.state == "conflict"):
        return None
    return "unanswered" if edits and not answers else "fine"


@dataclass
class _Stratum:
    """Items that had the same chance of being drawn.

    `reached` are the drawn items up to the last one with a verdict.
    """

    population: set[str] = field(default_factory=set)
    drawn: set[str] = field(default_factory=set)
    reached: set[str] = field(default_factory=set)


def error_rate(store: LanguageStore) -> ErrorRate | None:
    """Estimate the faults left in the exam's chosen items. None if no sample has a verdict."""
    samples = list_samples(store.exam, store.lang)
    if not samples:
        return None
    findings = {
        item_id: finding
        for item_id in store.events
        if (finding := _finding(store.entry(store.exam.benchmark.by_id[item_id])))
    }
    strata = _strata(store, samples, findings)
    if not strata:
        return None
    population = {item_id for stratum in strata for item_id in stratum.population}
    drawn = {item_id for stratum in strata for item_id in stratum.drawn}
    found = [Counter(findings.get(i, "skipped") for i in stratum.reached) for stratum in strata]
    total = sum(found, Counter[str]())
    others = store.entries(item for item in store.exam.items() if item.id not in population)
    outside = [entry for entry in others if entry.usable]
    corrected = sum(_is_corrected(store, item_id) for item_id in population - drawn)
    sizes = [len(stratum.population) for stratum in strata]
    return ErrorRate(
        *_faults_left(sizes, found, corrected),
        population=len(population),
        read=total.total() - total["skipped"],
        faulty=total["faulty"],
        unanswered=total["unanswered"],
        skipped=total["skipped"],
        waiting=len(drawn) - total.total(),
        corrected=corrected,
        outside=len(outside),
        outside_unread=sum(entry.item.id not in findings for entry in outside),
    )


def _is_corrected(store: LanguageStore, item_id: str) -> bool:
    if item_id not in store.events:
        return False
    standing = store.entry(store.exam.benchmark.by_id[item_id]).standing
    return any(event.action in ("edit", "reject") for event in standing)


def _strata(
    store: LanguageStore, samples: Sequence[Sample], read: Collection[str]
) -> list[_Stratum]:
    """Choose the samples that count in each subject. Subjects with the same ones form a stratum."""
    by_subject: dict[str, set[str]] = defaultdict(set)
    for item in store.exam.items():
        by_subject[item.subject].add(item.id)
    views = sorted((_as_it_stands(store, s, read) for s in samples), key=_preference)
    views = [view for view in views if view.reached]
    ever_drawn = {item_id for sample in samples for item_id in sample.drawn}
    strata: dict[tuple[int, ...], _Stratum] = defaultdict(_Stratum)
    for ids in by_subject.values():
        # Samples are pooled where only random draws set their populations apart.
        undrawn = {
            n: (view.population & ids) - ever_drawn
            for n, view in enumerate(views)
            if view.population & ids
        }
        pooled = tuple(n for n in undrawn if undrawn[n] == undrawn[max(undrawn)])
        for n in pooled:
            strata[pooled].population |= views[n].population & ids
            strata[pooled].drawn |= views[n].drawn & ids
            strata[pooled].reached |= views[n].reached & ids
    return [s for s in strata.values() if any(item_id in read for item_id in s.reached)]


def _as_it_stands(store: LanguageStore, sample: Sample, read: Collection[str]) -> _Stratum:
    """A sample without the items whose text has since been replaced."""
    drawn = _unchanged(store, sample, sample.drawn)
    end = max((place for place, item_id in enumerate(drawn, 1) if item_id in read), default=0)
    return _Stratum(set(_unchanged(store, sample, sample.population)), set(drawn), set(drawn[:end]))


def _preference(sample: _Stratum) -> tuple[bool, int]:
    """A stable sort by this ends on the newest finished sample, or else the one read furthest."""
    is_finished = sample.reached == sample.drawn
    return is_finished, 0 if is_finished else len(sample.reached)


def _faults_left(
    sizes: Sequence[int], found: Sequence[Counter[str]], corrected: int
) -> tuple[float, float, float]:
    """The share still faulty and its limits, from each stratum's size and findings.

    What is not known counts against each limit, so the interval holds however it came about.
    """
    whole, total = sum(sizes), sum(found, Counter[str]())
    strata = list(zip(sizes, found, strict=True))
    # Kish's effective size: that of one plain random sample with the same precision.
    n = whole**2 / sum(size**2 / counts.total() for size, counts in strata)

    def rate(*kinds: str) -> float:
        return sum(size * sum(c[k] for k in kinds) / c.total() for size, c in strata) / whole

    low = wilson_interval(n * rate("faulty"), n)[0] * whole
    high = wilson_interval(n * min(1, rate("faulty", "unanswered", "skipped")), n)[1] * whole
    likely = sum(
        size * (c["faulty"] + c["unanswered"]) / (c.total() - c["skipped"]) for size, c in strata
    )
    fixed = total["faulty"] + total["unanswered"]
    unread = whole - total.total() + total["skipped"]

    def left(faults: float) -> float:
        return min(max(faults, 0), unread) / whole

    return left(likely - fixed), left(low - total["faulty"] - corrected), left(high - fixed)
