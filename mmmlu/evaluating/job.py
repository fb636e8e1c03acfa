"""Evaluate a model in each language and on the same items in English, and keep that as a run.

The steps are in other files: `plan` decides what is asked, `prompts` writes it, `cached_model` asks
the model, `scoring` checks its answers, and `signature` and `saving` record what happened.
"""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

from mmmlu.errors import MmmluError
from mmmlu.evaluating.cached_model import CachedModel, ResponseTally
from mmmlu.evaluating.contamination import search_corpus
from mmmlu.evaluating.eval_sets import EvalSet
from mmmlu.evaluating.plan import EvalPlan, make_plan
from mmmlu.evaluating.preview import EvalPreview, preview_run
from mmmlu.evaluating.protocols import (
    DEFAULT_PROTOCOL,
    NO_CHECKS,
    UNMODIFIED,
    Modifiers,
    Robustness,
)
from mmmlu.evaluating.saving import describe_language, save_run
from mmmlu.evaluating.scoring import LanguageResults, score_language
from mmmlu.evaluating.signature import mixture_notes, sign_items, sign_responses
from mmmlu.evaluating.subset import choose_subset
from mmmlu.languages import Languages
from mmmlu.models.language_model import ModelSpec
from mmmlu.models.load import DEFAULT_MODEL, open_model
from mmmlu.progress import counted, log
from mmmlu.store.disk_list import DiskList
from mmmlu.store.entries import TextKind
from mmmlu.store.exam import Exam
from mmmlu.store.runs import LanguageInfo, Manifest, Run, Signature, reserve_folder
from mmmlu.workers.pool import IN_PROCESS, Workers


class _EvalKeywords(TypedDict, total=False):
    """The other keywords of `evaluate`, for the overloads that tie its result to `dry_run`."""

    model: ModelSpec | str
    protocol: str
    shots: int | None
    text: TextKind
    modifiers: Modifiers
    robustness: Robustness
    out: Path | str | None
    workers: Workers
    subset: int | None
    seed: int


@overload
def evaluate(
    exam: Exam, lang: Languages, *, dry_run: Literal[False] = False, **others: Unpack[_EvalKeywords]
) -> Run: ...
@overload
def evaluate(
    exam: Exam, lang: Languages, *, dry_run: Literal[True], **others: Unpack[_EvalKeywords]
) -> EvalPreview: ...
@overload
def evaluate(
    exam: Exam, lang: Languages, *, dry_run: bool, **others: Unpack[_EvalKeywords]
) -> Run | EvalPreview: ...
def evaluate(
    exam: Exam,
    lang: Languages,
    *,
    model: ModelSpec | str = DEFAULT_MODEL,
    protocol: str = DEFAULT_PROTOCOL,
    shots: int | None = None,
    text: TextKind = "current",
    modifiers: Modifiers = UNMODIFIED,
    robustness: Robustness = NO_CHECKS,
    out: Path | str | None = None,
    workers: Workers = IN_PROCESS,
    dry_run: bool = False,
    subset: int | None = None,
    seed: int = 0,
) -> Run | EvalPreview:
    """Score the model, and write the run to `out`, else to a new folder under `runs/`.

    Only requests that the workspace's cache lacks reach the model. Failed ones are left out,
    counted in `manifest.failed_requests`, and asked again by the next call.

    `subset` scores that many items, drawn by `seed` in proportion to the subjects. A larger subset
    with the same seed holds the smaller one.

    With `dry_run`, return a preview of the work. No model is loaded or called, and nothing is
    written.
    """
    drawn = choose_subset(exam, subset, seed)
    plan_with = partial(
        make_plan, exam, lang, model, protocol, shots, text, modifiers, robustness, workers, drawn
    )
    if dry_run:
        return preview_run(plan_with(token_cache=None))
    with reserve_folder(exam, out) as folder:
        plan = plan_with(token_cache=exam.cache("tokens"))
        eval_sets = chain([plan.english], plan.translated)
        overlaps = search_corpus(robustness.corpus, eval_sets, exam.benchmark)
        with open_model(plan.profile.spec, workers) as pool:
            cached_model = CachedModel(plan.profile, pool, exam.cache("eval"))
            languages, scored = _score_all(plan, cached_model)
        manifest = _manifest(exam, text, plan, languages, cached_model.tally)
        _log_work(manifest.signature, cached_model)
        return save_run(exam, scored, overlaps, manifest, folder)


def _score_all(
    plan: EvalPlan, model: CachedModel
) -> tuple[dict[str, LanguageInfo], Iterable[tuple[EvalSet, LanguageResults]]]:
    """Each language's description, and its set with its results. English is last."""
    languages = {}

    def score(eval_set: EvalSet) -> LanguageResults:
        results = score_language(eval_set, plan.protocol, plan.probes, model, plan.counter)
        languages[eval_set.lang] = describe_language(eval_set, results)
        return results

    scored: DiskList[LanguageResults] = DiskList()
    fitted: set[str] = set()
    for results in map(score, plan.translated):
        scored.append(results)
        fitted |= results.ids
    # English is asked when it is known which items fitted in the other languages.
    english_set = plan.english.only(fitted) if plan.translated else plan.english
    english = score(english_set)
    if not (fitted or english.results):
        advice = "a smaller --max-tokens, or " if plan.protocol.generates else ""
        raise MmmluError(
            f"No item fits in the context of {plan.profile.spec.name}, even with no shots. "
            f"Use {advice}a model with a longer context."
        )
    translated = ((plan.translated[number], scored[number]) for number in range(len(scored)))
    return languages, chain(translated, [(english_set, english)])


def _manifest(
    exam: Exam,
    text: TextKind,
    plan: EvalPlan,
    languages: Mapping[str, LanguageInfo],
    tally: ResponseTally,
) -> Manifest:
    signature = sign_responses(exam, text, plan.protocol, plan.profile, tally)
    return Manifest(
        sign_items(signature, exam, plan.subset),
        languages=languages,
        categories=exam.benchmark.categories,
        probes=tuple(probe.name for probe in plan.probes),
        notes=(*plan.notes, *mixture_notes(tally)),
        failed_requests=tally.failures.total(),
        usage=tally.usage,
    )


def _log_work(signature: Signature, model: CachedModel) -> None:
    """Say where the model ran, what the run took, and which requests failed."""
    if signature.dtype:
        log.info("Device: %s. Precision: %s.", signature.device or "not recorded", signature.dtype)
    else:
        served = f" It names its model {signature.served_model}." if signature.served_model else ""
        log.info("Device and precision: the server's own.%s", served)
    reused = model.requests - model.asked
    log.info("Requests: %s made, %s from the cache.", f"{model.asked:,}", f"{reused:,}")
    usage = model.tally.usage
    tokens = f"{usage.prompt_tokens:,} in prompts, {usage.reply_tokens:,} in replies"
    if usage.uncounted == usage.requests:
        tokens = "not counted"
    elif usage.uncounted:
        tokens += f", and no count for {counted(usage.uncounted, 'request')}"
    included = " Both include the cached requests." if reused else ""
    log.info("Tokens: %s. Time: %s.%s", tokens, timedelta(seconds=round(usage.seconds)), included)
    for reason, count in model.tally.failures.most_common(3):
        log.warning("%s of the requests failed: %s", f"{count:,}", reason)
