"""Decide all that an evaluation will ask, before the model loads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from mmmlu.evaluating.eval_sets import EvalPass, EvalSet, choose_probes, load_eval_sets
from mmmlu.evaluating.prompts import TokenCounter, wording_language
from mmmlu.evaluating.protocols import (
    EvalProtocol,
    Modifiers,
    Robustness,
    adapt_to_model,
    choose_protocol,
)
from mmmlu.evaluating.subset import Subset
from mmmlu.languages import ENGLISH, Languages
from mmmlu.models.language_model import ModelProfile, ModelSpec, Prompt, as_spec
from mmmlu.models.load import profile_model
from mmmlu.progress import some_of
from mmmlu.store.cache import ResultCache
from mmmlu.store.disk_list import DiskList
from mmmlu.store.entries import TextKind
from mmmlu.store.exam import Exam
from mmmlu.workers.pool import Workers


@dataclass(frozen=True)
class EvalPlan:
    """All that is decided before the model loads. `notes` say where it differs from the request."""

    english: EvalSet
    translated: list[EvalSet] | DiskList[EvalSet]
    protocol: EvalProtocol
    probes: Sequence[EvalPass]
    profile: ModelProfile
    counter: TokenCounter
    notes: tuple[str, ...]
    subset: Subset | None


def make_plan(
    exam: Exam,
    lang: Languages,
    model: ModelSpec | str,
    protocol_name: str,
    shots: int | None,
    text: TextKind,
    modifiers: Modifiers,
    robustness: Robustness,
    workers: Workers,
    subset: Subset | None,
    token_cache: ResultCache | None,
) -> EvalPlan:
    asked = choose_protocol(protocol_name, shots, modifiers)
    sets = load_eval_sets(exam, lang, text, asked.shots, subset)
    english, translated = sets.english, sets.translated
    probes = choose_probes(robustness, english)
    profile = profile_model(as_spec(model), workers_choose=workers.ray is not None)
    last_items = {item.subject: item for item in english.items}
    shot_counts = {s: len(english.shots_for(item, asked.shots)) for s, item in last_items.items()}
    protocol = replace(adapt_to_model(asked, modifiers, profile), shots=max(shot_counts.values()))
    counter = TokenCounter(profile, token_cache)
    notes = (
        *_shot_notes(shot_counts, asked.shots),
        *_sampling_notes(protocol),
        *_language_notes(sets.english_shots, protocol),
        *_vocabulary_notes(chain([english], translated), counter),
    )
    return EvalPlan(english, translated, protocol, probes, profile, counter, notes, subset)


def _shot_notes(shot_counts: Mapping[str, int], asked: int) -> Iterator[str]:
    short = [subject for subject, count in shot_counts.items() if count < asked]
    if short and not any(shot_counts.values()):
        yield f"The benchmark has no shots for these items, so the run is 0-shot, not {asked}-shot."
    elif short:
        yield f"The benchmark has fewer than {asked} shots for {some_of(short)}: all are used."


def _sampling_notes(protocol: EvalProtocol) -> Iterator[str]:
    if protocol.top_p is not None and not protocol.temperature:
        yield "--top-p does not change a greedy reply. To sample, add --temperature."


def _language_notes(
    english_shots: Mapping[str, tuple[str, ...]], protocol: EvalProtocol
) -> Iterator[str]:
    for subjects in filter(None, dict.fromkeys(english_shots.values())):
        tags = ", ".join(lang for lang in english_shots if english_shots[lang] == subjects)
        yield (
            f"{tags}: the shots are in English for {some_of(subjects)}, "
            "as they are not all translated."
        )
    for lang in english_shots:
        if protocol.instructions == "native" and wording_language(lang, "native") == ENGLISH:
            yield f"{lang}: the instructions are in English, as there are none in it."


def _vocabulary_notes(eval_sets: Iterable[EvalSet], counter: TokenCounter) -> Iterator[str]:
    """Count the items that the tokenizer cannot read, which would look like a language gap."""
    if counter.profile.spec.is_server:
        return
    counts = []
    for eval_set in eval_sets:
        texts = [Prompt("\n".join(item.text.fields.values())) for item in eval_set.items]
        if unreadable := sum(map(bool, counter.unknown_tokens(texts))):
            counts.append(f"{eval_set.lang} {unreadable:,} of {len(texts):,}")
    if counts:
        yield (
            "Some items hold characters that the model's vocabulary lacks, so that it cannot "
            f"read them ({', '.join(counts)}). The score reflects the tokenizer there."
        )
