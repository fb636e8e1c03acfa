"""Write scored languages as a run, with each item as it stood when it was scored."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmmlu.benchmarks import SAMPLE
from mmmlu.evaluating.contamination import CONTAMINATED_SHARE, CorpusOverlaps
from mmmlu.evaluating.eval_sets import EvalSet
from mmmlu.evaluating.prompts import wording_language
from mmmlu.evaluating.scoring import LanguageResults
from mmmlu.flagging import Flagger
from mmmlu.formats.sources import HUB_PREFIX
from mmmlu.garbage import rarely_collected
from mmmlu.languages import ENGLISH
from mmmlu.progress import counted, log, some_of
from mmmlu.sampling import error_rate, sampled_ids
from mmmlu.store.entries import LanguageStore, resolve
from mmmlu.store.exam import Exam
from mmmlu.store.reviews import ReviewReader
from mmmlu.store.runs import (
    ItemSnapshot,
    LanguageInfo,
    Manifest,
    Run,
    Signature,
    save_results,
    save_snapshots,
    writing_run,
)
from mmmlu.store.samples import list_samples
from mmmlu.todo import REVIEWED, open_flags, review_state

# What follows a delivery's source in `Translation.author`. It means nothing outside the workspace.
_DELIVERY_NAME = re.compile(r" \(\d+-[0-9a-f]+\)$")
_WHY_LEFT_OUT = {
    "rejected": "rejected by a reviewer",
    "conflict": "whose edits are in conflict",
    "stale": "whose English has changed",
    "too_long": "too long for the model even with no shots",
    "failed": "whose requests failed",
    "no_reply": "with no reply in the file",
}


@rarely_collected()
def save_run(
    exam: Exam,
    scored: Iterable[tuple[EvalSet, LanguageResults]],
    overlaps: CorpusOverlaps,
    manifest: Manifest,
    folder: Path | None,
) -> Run:
    """Write the run. The manifest holds `describe_language` of each language, and is completed."""
    languages = {
        lang: _completed(exam, lang, info, manifest.signature)
        for lang, info in manifest.languages.items()
    }
    languages = dict(sorted(languages.items(), key=lambda pair: pair[0] != ENGLISH))
    manifest = replace(manifest, languages=languages, corpus=overlaps.corpus, source=_source(exam))
    english_wrong = _marked_wrong_in_english(exam)
    with writing_run(exam, manifest, folder) as (staging, run):
        for eval_set, each in scored:
            lang = eval_set.lang
            shares = overlaps.shares.get(lang, {})
            snapshots = _snapshots(exam, eval_set.only(each.ids), english_wrong, shares)
            save_snapshots(staging, lang, snapshots)
            save_results(staging, lang, each.results)
            for probe, results in each.probes.items():
                save_results(staging, lang, results, probe)
            del eval_set, each  # Or they would stay in memory while the next language is read.
    return run


def _source(exam: Exam) -> str:
    """Where the English came from, without the folders of anyone's machine."""
    source = exam.benchmark.source
    if exam.benchmark.name == SAMPLE:
        return ""
    return source if source.startswith(HUB_PREFIX) else Path(source).name


def describe_language(eval_set: EvalSet, scored: LanguageResults) -> LanguageInfo:
    """What a run's manifest says of a language's texts."""
    left_out = {**eval_set.left_out, **scored.left_out}
    return LanguageInfo(
        eval_set.translation_hash,
        {why: tuple(ids) for why, ids in left_out.items() if ids},
        eval_set.english_shots,
        shot_hashes=eval_set.shot_hashes,
        translators=_translators(eval_set, scored),
        normalised_hash=eval_set.normalised_hash,
    )


def _completed(exam: Exam, lang: str, info: LanguageInfo, signature: Signature) -> LanguageInfo:
    """Add what depends on the signature, and say which items were left out."""
    for why, ids in info.left_out.items():
        count = counted(len(ids), "item")
        log.info("%s: left out %s %s: %s.", lang, count, _WHY_LEFT_OUT[why], some_of(ids))
    is_native = signature.instructions.startswith("native") and lang != ENGLISH
    # A sample speaks for the current text, and not for an older one that --text chose.
    has_sample = signature.text == "current" and list_samples(exam, lang)
    return replace(
        info,
        english_instructions=is_native and wording_language(lang, "native") == ENGLISH,
        error_rate=error_rate(LanguageStore(exam, lang)) if has_sample else None,
    )


def _translators(eval_set: EvalSet, scored: LanguageResults) -> dict[str, tuple[str, ...]]:
    """The models and deliveries behind the scored items. Reviewers' names are not published."""
    texts = (entry.current for id_ in scored.ids if (entry := eval_set.entries.get(id_)))
    authors = {(text.origin, text.author) for text in texts if text and text.origin != "reviewed"}
    names: dict[str, set[str]] = defaultdict(set)
    for origin, author in authors:
        names[origin].add(_DELIVERY_NAME.sub("", author))
    return {origin: tuple(sorted(names[origin])) for origin in sorted(names)}


def _snapshots(
    exam: Exam, eval_set: EvalSet, english_wrong: Collection[str], overlaps: Mapping[str, float]
) -> Iterator[ItemSnapshot]:
    """Each item as it is now: its text, flags, review state and overlap with the corpus."""
    no_findings: list[dict[str, Any]] = [{}] * len(eval_set.items)
    findings = no_findings if eval_set.lang == ENGLISH else _findings(exam, eval_set)
    for item, found in zip(eval_set.items, findings, strict=True):
        overlap = overlaps.get(item.id)
        yield ItemSnapshot(
            item.id,
            item.text,
            english_wrong=item.id in english_wrong,
            overlap=overlap,
            contaminated=None if overlap is None else overlap >= CONTAMINATED_SHARE,
            **found,
        )


def _findings(exam: Exam, eval_set: EvalSet) -> Iterator[dict[str, Any]]:
    """For each translated item, the fields of its snapshot that QA and the reviewers decide."""
    flagger = Flagger(exam, eval_set.lang)
    entries = [eval_set.entries[id_] for id_ in eval_set.ids]
    flags = flagger.flags_by_id(entries)
    has_sample = list_samples(exam, eval_set.lang)
    sampled = set(sampled_ids(LanguageStore(exam, eval_set.lang)) if has_sample else ())
    for entry in entries:
        assert entry.current, "only items with a text are scored"
        item_id = entry.item.id
        state = review_state(entry, flags[item_id], chosen=item_id in sampled)
        judgement = flagger.judgement(entry)
        yield {
            "origin": entry.current.origin,
            "checked": flagger.is_checked(entry),
            "flags": tuple(open_flags(entry, flags[item_id])),
            "reviewed": state in REVIEWED,
            "review": state,
            "judge": judgement.model if judgement else "",
            "judge_failed": flagger.judge_failed(entry),
        }


def _marked_wrong_in_english(exam: Exam) -> set[str]:
    """The ids whose English a reviewer marked as wrong, in any language of the workspace."""
    marked = set()
    for lang in exam.languages():
        events, _ = exam.benchmark.place(ReviewReader(exam, lang).read_new())
        for item_id, history in events.items():
            was_marked = any(event.action == "english_wrong" for event in history)
            if was_marked and resolve(exam.benchmark.by_id[item_id], (), history).english_wrong:
                marked.add(item_id)
    return marked
