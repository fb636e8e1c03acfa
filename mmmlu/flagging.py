"""An item's open flags: what the checks and a judge find in its text, less those dismissed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from mmmlu.checks.judged import judge_flags
from mmmlu.checks.meaning import direct_similarity, word_mismatch
from mmmlu.checks.pair import CheckConfig, Pair
from mmmlu.checks.thresholds import load_encoder_thresholds, load_thresholds
from mmmlu.checks.verdict import distinct, run_checks, run_checks_on_each
from mmmlu.flags import Flag, Span
from mmmlu.glossary import load_glossary
from mmmlu.hashing import digest
from mmmlu.items import ItemText
from mmmlu.package_data import code_digest
from mmmlu.store.cache import load_or_compute
from mmmlu.store.entries import Entry, Translation
from mmmlu.store.exam import Exam
from mmmlu.store.judgements import Judgement, JudgementStore
from mmmlu.store.qa import SCORES, QaStore, Scores

CRITICAL_RISK = 0.9
"""The least risk of an item with a critical flag."""

_RISK_RANGES = {"critical": (CRITICAL_RISK, 1.0), "major": (0.6, 0.89), "minor": (0.0, 0.5)}
# Each flag takes the risk this share of the way to the top of its range.
_STEP_OF_A_FLAG = 0.1
# Cached flags hold for as long as these files of the package do not change.
_RULE_FILES = ("checks/*.py", "text/*.py", "flags.py", "glossary.py", "languages.py", "data/*.toml")
# Older versions of the translator stored flags with these ids, which the checks now decide.
_RECOMPUTED = (
    *("numbers", "formula", "blank", "marker", "glossary", "equal-options", "line-breaks"),
    *("omission", "addition", "loop", "untranslated", "wrong-script", "unknown-token"),
)
_FEWEST_TO_CACHE = 20
_MOST = 0.9
_CHUNK_ITEMS = 500


class Flagger:
    """The flags of one language's items, from a snapshot of the store. It loads no model.

    With `rules_only`, stored scores and judgements are ignored. With `read_only`, no cache is used
    or written.
    """

    def __init__(
        self, exam: Exam, lang: str, *, rules_only: bool = False, read_only: bool = False
    ) -> None:
        self.exam = exam
        self.lang = lang
        self._rules_only = rules_only
        self._cache = None if read_only else exam.cache("flags")
        self._store = QaStore(exam, lang)
        self._judgements = JudgementStore(exam, lang)

    @cached_property
    def config(self) -> CheckConfig:
        workspace, lang, norms = self.exam.workspace, self.lang, self._store.norms()
        if self._rules_only:
            norms = replace(norms, shared_questions={})  # Scores decide whose question it is.
        thresholds, glossary = load_thresholds(workspace, lang), load_glossary(workspace, lang)
        by_encoder = load_encoder_thresholds(workspace, lang)
        return CheckConfig(lang, thresholds, norms, glossary, by_encoder)

    def flags(self, entry: Entry, *, without_key: bool = False) -> list[Flag]:
        """The open flags, worst first.

        Text that QA has not seen gets the rule checks, and an edit also keeps the other flags of
        the fields that it left alone.
        With `without_key` they are the same whatever the key, so a translator may be told them.
        """
        pair = self._pair(entry)
        if pair and without_key:
            pair = replace(pair, answer=None)
        return self._open_flags(entry, run_checks(pair) if pair else [])

    def flags_by_id(self, entries: Sequence[Entry]) -> dict[str, list[Flag]]:
        """`flags` for many entries at once, through a cache."""
        if len(entries) < _FEWEST_TO_CACHE:
            return {entry.item.id: self.flags(entry) for entry in entries}
        keys = list(map(self._cache_key, entries))
        by_key = load_or_compute(
            self._cache,
            {key: entry for key, entry in zip(keys, entries, strict=True) if entry.current},
            lambda chunk: run_checks_on_each(filter(None, map(self._pair, chunk))),
            chunk_size=_CHUNK_ITEMS,
            label=f"Checking {self.lang}",
            to_json=lambda flags: [asdict(flag) for flag in flags],
            from_json=lambda rows: [_flag(**row) for row in rows],
            ignore_disk_errors=True,
        )
        return {
            entry.item.id: self._open_flags(entry, by_key.get(key, []))
            for entry, key in zip(entries, keys, strict=True)
        }

    def are_cached(self, entries: Sequence[Entry]) -> bool:
        """Whether `flags_by_id` will be quick, judging by a few of the entries."""
        some = entries[:: max(1, len(entries) // _FEWEST_TO_CACHE)]
        keys = set(map(self._cache_key, some))
        with suppress(OSError):
            return bool(self._cache and len(self._cache.load(keys)) >= _MOST * len(keys))
        return False

    def risk(self, entry: Entry, flags: Sequence[Flag]) -> float:
        """`flag_risk`, with a judge's risk as the doubt, or else the worst-matched words."""
        if judgement := self.judgement(entry):
            return flag_risk(flags, judgement.risk / 100)
        pair = self._pair(entry) if self._model_scores(entry) else None
        return flag_risk(flags, word_mismatch(pair) if pair else 0)

    def worst_words(self, entry: Entry, field: str) -> list[Span]:
        """The words of a field that match the other side worst. They are a hint, not a flag."""
        pair = self._pair(entry)
        found = direct_similarity(pair) if pair else None
        return [Span(*word[1:]) for word in found.words if word[0] == field] if found else []

    def is_checked(self, entry: Entry) -> bool:
        """Whether `mmmlu qa` has seen this text."""
        return self.scores(entry) is not None

    def back_translation(self, entry: Entry) -> ItemText | None:
        """The stored back-translation, if any. A field that has none, or was edited, is empty."""
        for version in (entry.current, *entry.earlier) if entry.current else ():
            scores = self._store.scores(entry.item, version.text)
            if scores and scores.round_trip:
                back = scores.round_trip.text
                edited = back.fields.keys() - entry.untouched_since(version)
                return back.with_fields(dict.fromkeys(edited, ""))
        return None

    def scores(self, entry: Entry) -> Scores | None:
        return self._store.scores(entry.item, entry.current.text) if entry.current else None

    def judgement(self, entry: Entry) -> Judgement | None:
        """What a judge said of this text, or None if it is unjudged."""
        if entry.current is None or self._rules_only:
            return None
        return self._judgements.current(entry.item, entry.current.text)

    def judge_failed(self, entry: Entry) -> bool:
        """Whether a judge was asked about this text, and none has given a usable reply."""
        if entry.current is None or self.judgement(entry):
            return False
        return bool(self._judgements.failures(entry.item, entry.current.text))

    def _open_flags(self, entry: Entry, found: list[Flag]) -> list[Flag]:
        """Add a judge's flags and the stored ones that no check decides, less those dismissed."""
        if entry.current is None:
            return []
        if not (entry.events or entry.current.flags or self._judgements.history(entry.item)):
            return distinct(found) if found else []
        own = [*found, *_stored_flags(entry.current)]
        kept = [
            flag
            for earlier in entry.earlier
            for flag in _stored_flags(earlier)
            if flag.field in entry.untouched_since(earlier)
        ]
        if not self._rules_only:
            item, text = entry.item, entry.current.text
            judged = judge_flags(self._judgements.findings(item, text), item.text, text)
            (own if self.judgement(entry) else kept).extend(judged)
            kept += self._earlier_model_flags(entry)
        flags = distinct([*own, *(flag for flag in kept if not entry.was_settled(flag))])
        return [flag for flag in flags if not entry.is_dismissed(flag)]

    def _earlier_model_flags(self, entry: Entry) -> Iterator[Flag]:
        """What a model flagged in the fields that an edit left alone, until it scores the edit."""
        known = _measures(self.scores(entry)) if entry.earlier else set()
        for earlier in entry.earlier:
            pair = self._pair(replace(entry, current=earlier))
            if not (pair and pair.scores and (lacking := _measures(pair.scores) - known)):
                continue
            known |= lacking
            blanks: dict[str, Any] = dict.fromkeys(lacking)
            without = run_checks(replace(pair, scores=replace(pair.scores, **blanks)))
            untouched = entry.untouched_since(earlier)
            yield from (f for f in run_checks(pair) if f.field in untouched and f not in without)

    def _pair(self, entry: Entry) -> Pair | None:
        if entry.current is None:
            return None
        item, fields, scores = entry.item, entry.current.text.fields, self._model_scores(entry)
        return Pair(item.text.fields, fields, self.config, item.subject, item.answer, scores)

    def _model_scores(self, entry: Entry) -> Scores | None:
        """The scores that the checks read, if any model has given one."""
        scores = None if self._rules_only else self.scores(entry)
        return scores if scores and (scores.similarity or scores.round_trip) else None

    def _cache_key(self, entry: Entry) -> str:
        item, scores = entry.item, self._model_scores(entry)
        texts = item.text.exact_hash, entry.current and entry.current.text.exact_hash
        measured = SCORES.line(scores).decode() if scores else ""
        return digest(self._rules, item.subject, item.answer, texts, measured)

    @cached_property
    def _rules(self) -> str:
        """A hash of all that decides the flags, apart from the item itself."""
        config = self.config
        settings = (
            config.thresholds,
            config.encoder_thresholds,
            config.norms,
            config.glossary.entries,
        )
        return digest(self.lang, code_digest(*_RULE_FILES), repr(settings))


def flag_risk(flags: Sequence[Flag], doubt: float = 0) -> float:
    """From 0 to 1, how much an item needs a person. It ranks items, and is no probability.

    The worst flag sets a range. Within it, the number of flags and `doubt`, from 0 to 1, decide.
    """
    low, high = max(_RISK_RANGES[level] for level in ("minor", *(f.severity for f in flags)))
    return round(high - (high - low) * (1 - doubt) * (1 - _STEP_OF_A_FLAG) ** len(flags), 3)


def _stored_flags(translation: Translation) -> list[Flag]:
    """The translator's flags that no check decides."""
    return [f for f in translation.flags if f.is_translators_own or f.check not in _RECOMPUTED]


def _measures(scores: Scores | None) -> set[str]:
    return {name for name in ("similarity", "round_trip") if scores and getattr(scores, name)}


def _flag(spans: Sequence[dict[str, Any]], **fields: Any) -> Flag:
    return Flag(**fields, spans=tuple(Span(**span) for span in spans))
