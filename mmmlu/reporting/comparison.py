"""Several runs side by side: their ranking, their paired differences, and what sets them apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import TypeVar

from mmmlu.languages import ENGLISH
from mmmlu.reporting.average import Average, average, average_languages, mean_difference
from mmmlu.reporting.loaded_run import LoadedRun
from mmmlu.reporting.scores import Difference, difference
from mmmlu.reporting.tables import setting_text
from mmmlu.statistics import ALPHA, holm, mean

# Scores are comparable only where these settings are equal.
_PROTOCOL = (
    "benchmark_revision",
    "split",
    "protocol",
    "instructions",
    "chat_template",
    "shots",
    "prompt_hash",
    "option_order",
    "decoding",
    "system_prompt",
    "reasoning_effort",
    "extra_body",
    "answer_reader",
    "answer_reader_version",
    "averaging",
)
# Two runs are of one model unless they both name one of these, and name it differently.
_MODEL = ("model", "model_revision", "served_model")
_PLACEMENT = ("dtype", "server")
_TEXT = ("translation", "shots' translation", "items")

Mismatches = Mapping[str, tuple[str, str]]
"""The settings that differ between two runs, with the value in each."""


@dataclass(frozen=True)
class RunDifference(Difference):
    """`run` minus `against`. Without a baseline, `p_adjusted` is adjusted over the pairs."""

    run: str
    against: str
    p_adjusted: float
    comparable: bool
    differs: Mismatches

    @property
    def significant(self) -> bool:
        return self.p_adjusted < ALPHA


@dataclass(frozen=True)
class AverageDifference(RunDifference):
    """The mean of two runs' differences in the `languages` that they share, English aside."""

    languages: tuple[str, ...]


@dataclass(frozen=True)
class TranslationCost(Difference):
    """Machine minus human translation, for one model, on the items that have both."""

    machine_run: str
    human_run: str
    differs: Mismatches

    @property
    def runs(self) -> tuple[str, str]:
        return self.machine_run, self.human_run


@dataclass(frozen=True)
class ReviewEffect(Difference):
    """One model after a review minus before it, on the items that reviewers edited between."""

    after: str
    before: str
    differs: Mismatches

    @property
    def runs(self) -> tuple[str, str]:
        return self.after, self.before


@dataclass(frozen=True)
class LanguageComparison:
    """`ranking` is best first. `differs` compares each run with `reference`, the first named."""

    reference: str
    ranking: tuple[str, ...]
    differs: Mapping[str, Mismatches]
    pairs: tuple[RunDifference, ...]
    translation_cost: tuple[TranslationCost, ...]
    review_effect: tuple[ReviewEffect, ...]


@dataclass(frozen=True)
class AverageComparison:
    """`runs` holds each run's average over the `languages` that they all have, best first."""

    languages: tuple[str, ...]
    runs: Mapping[str, Average]
    pairs: tuple[AverageDifference, ...]


Comparison = Mapping[str, LanguageComparison]
_Pair = TypeVar("_Pair", bound=RunDifference)


def compare(runs: Sequence[LoadedRun], baseline: LoadedRun | None) -> Comparison:
    """Compare every two runs in each language, or else each run with the baseline alone."""
    languages = dict.fromkeys(lang for run in runs for lang in run.answers if run.answers[lang])
    return {
        lang: _compare([run for run in runs if run.answers.get(lang)], lang, baseline)
        for lang in languages
    }


def _compare(
    runs: Sequence[LoadedRun], lang: str, baseline: LoadedRun | None
) -> LanguageComparison:
    def accuracy(run: LoadedRun) -> float:
        return mean(result.correct for result in run.answers[lang].values())

    ranked = sorted(runs, key=accuracy, reverse=True)
    pairs = [
        _pair(run, against, lang)
        for run, against in _to_pair(runs, ranked, baseline)
        if _share_items(run, against, lang)
    ]
    one_model = [
        (first, second)
        for first, second in permutations(runs, 2)
        if _share_items(first, second, lang) and not _model_mismatches(first, second)
    ]
    return LanguageComparison(
        reference=runs[0].name,
        ranking=tuple(run.name for run in ranked),
        differs={run.name: found for run in runs if (found := _mismatches(run, runs[0], lang))},
        pairs=tuple(pairs) if baseline else _adjusted(pairs),
        translation_cost=tuple(filter(None, (_translation_cost(*two, lang) for two in one_model))),
        review_effect=tuple(filter(None, (_review_effect(*two, lang) for two in one_model))),
    )


def compare_averages(
    runs: Sequence[LoadedRun], baseline: LoadedRun | None
) -> AverageComparison | None:
    """Compare the averages of the runs that have one. Only the same languages can be compared."""
    runs = [run for run in runs if average_languages(run)]
    if not runs:
        return None
    shared = [t for t in average_languages(runs[0]) if all(run.answers.get(t) for run in runs)]
    averages = {run.name: found for run in runs if (found := average(run, shared))}
    ranked = sorted(runs, key=lambda run: -averages[run.name].accuracy) if shared else runs
    pairs = list(filter(None, (_average_pair(*two) for two in _to_pair(runs, ranked, baseline))))
    return AverageComparison(
        languages=tuple(shared),
        runs={run.name: averages[run.name] for run in ranked if shared},
        pairs=tuple(pairs) if baseline else _adjusted(pairs),
    )


def _to_pair(
    runs: Sequence[LoadedRun], ranked: Sequence[LoadedRun], baseline: LoadedRun | None
) -> list[tuple[LoadedRun, LoadedRun]]:
    if baseline:
        return [(run, baseline) for run in runs if run is not baseline]
    return list(combinations(ranked, 2))


def _adjusted(pairs: Sequence[_Pair]) -> tuple[_Pair, ...]:
    adjusted = holm([pair.p_value for pair in pairs])
    return tuple(replace(pair, p_adjusted=p) for pair, p in zip(pairs, adjusted, strict=True))


def _pair(run: LoadedRun, against: LoadedRun, lang: str) -> RunDifference:
    paired = difference(run.answers[lang].values(), against.answers[lang])
    return _between(run, against, paired, [lang])


def _average_pair(run: LoadedRun, against: LoadedRun) -> AverageDifference | None:
    languages = tuple(t for t in average_languages(against) if _share_items(run, against, t))
    if not languages:
        return None
    paired = mean_difference([(run.answers[lang], against.answers[lang]) for lang in languages])
    return AverageDifference(**vars(_between(run, against, paired, languages)), languages=languages)


def _between(
    run: LoadedRun, against: LoadedRun, paired: Difference, languages: Sequence[str]
) -> RunDifference:
    differs = {
        setting: values
        for lang in languages
        for setting, values in _mismatches(run, against, lang).items()
        # The difference uses only the shared items, so the others do not matter.
        if setting != "items"
    }
    return RunDifference(
        **vars(paired),
        run=run.name,
        against=against.name,
        p_adjusted=paired.p_value,
        comparable=not differs,
        differs=differs,
    )


def _share_items(first: LoadedRun, second: LoadedRun, lang: str) -> bool:
    """Whether both answered some item. An id names the same item only in the same exam."""
    if _unequal_settings(first, second, ("benchmark_revision",)):
        return False
    return not first.answers.get(lang, {}).keys().isdisjoint(second.answers.get(lang, {}))


# One model on two texts


def _translation_cost(machine: LoadedRun, human: LoadedRun, lang: str) -> TranslationCost | None:
    ids = _by_machine_and_by_people(machine, human, lang)
    if not ids:
        return None
    paired = difference((machine.answers[lang][id_] for id_ in ids), human.answers[lang])
    differs = _other_mismatches(machine, human, lang)
    return TranslationCost(
        **vars(paired), machine_run=machine.name, human_run=human.name, differs=differs
    )


def _by_machine_and_by_people(machine: LoadedRun, human: LoadedRun, lang: str) -> list[str]:
    """A reviewer's edit does not count as a human translation: reviewers choose the worst items."""
    if "machine" not in machine.origins[lang] or "human" not in human.origins[lang]:
        return []
    return [
        id_
        for id_ in machine.answers[lang].keys() & human.answers[lang].keys()
        if (machine.statuses[lang][id_].origin, human.statuses[lang][id_].origin)
        == ("machine", "human")
    ]


def _review_effect(after: LoadedRun, before: LoadedRun, lang: str) -> ReviewEffect | None:
    edited = [
        after.answers[lang][id_]
        for id_ in after.answers[lang].keys() & before.answers[lang].keys()
        if after.statuses[lang][id_].origin == "reviewed" != before.statuses[lang][id_].origin
    ]
    # A run on human text against one on machine text differs by more than the review.
    if not edited or _by_machine_and_by_people(before, after, lang):
        return None
    paired = difference(edited, before.answers[lang])
    differs = _other_mismatches(after, before, lang)
    return ReviewEffect(**vars(paired), after=after.name, before=before.name, differs=differs)


def comparison_warnings(runs: Sequence[LoadedRun], comparison: Comparison) -> Iterator[str]:
    """Say why a comparison that the user may expect is missing."""
    for run in runs[1:]:
        if not any(_share_items(run, runs[0], lang) for lang in comparison):
            yield f"{run.label} shares no item with {runs[0].label}, so they are not paired."
    uncosted = [lang for lang, compared in comparison.items() if not compared.translation_cost]
    unmatched = (
        (machine, human)
        for lang in uncosted
        for machine, human in permutations(runs, 2)
        if _share_items(machine, human, lang) and _by_machine_and_by_people(machine, human, lang)
    )
    if two := next(unmatched, None):
        reasons = [f"{name} {a} against {b}" for name, (a, b) in _model_mismatches(*two).items()]
        yield (
            f"{two[0].label} has machine text and {two[1].label} has human text, but they are not "
            f"of one model ({'; '.join(reasons)}). To measure what machine translation costs, "
            "evaluate the same --model on both."
        )


# What sets two runs apart


def _model_mismatches(first: LoadedRun, second: LoadedRun) -> Mismatches:
    named = [n for n in _MODEL if getattr(first.signature, n) and getattr(second.signature, n)]
    return _unequal_settings(first, second, named)


def _other_mismatches(first: LoadedRun, second: LoadedRun, lang: str) -> Mismatches:
    """What differs besides the text, in two runs of one model."""
    differs = _mismatches(first, second, lang) | _unequal_settings(first, second, _PLACEMENT)
    return {setting: values for setting, values in differs.items() if setting not in _TEXT}


def _mismatches(first: LoadedRun, second: LoadedRun, lang: str) -> dict[str, tuple[str, str]]:
    differs = _unequal_settings(first, second, _PROTOCOL)
    if "benchmark_revision" in differs:
        differs = _unequal_settings(first, second, ("benchmark",)) | differs
    if first.signature.is_made_elsewhere and second.signature.is_made_elsewhere:
        # There it only names the file of replies.
        differs.pop("decoding", None)
    ids, other_ids = first.answers[lang].keys(), second.answers[lang].keys()
    if ids != other_ids:
        differs["items"] = f"{len(ids):,}", f"{len(other_ids):,}"
    if lang == ENGLISH:
        return differs
    info, other_info = (run.stored.manifest.languages[lang] for run in (first, second))
    hashes = info.translation_hash, other_info.translation_hash
    shared = ids & other_ids
    if any(first.text(lang, id_) != second.text(lang, id_) for id_ in shared):
        differs["translation"] = hashes
    subjects = {first.answers[lang][id_].subject for id_ in shared}
    in_english = [subjects.intersection(each.english_shots) for each in (info, other_info)]
    if in_english[0] != in_english[1]:
        differs["subjects with English shots"] = str(len(in_english[0])), str(len(in_english[1]))
    elif "shots" not in differs and _shots_differ(first, second, lang, subjects):
        differs["shots' translation"] = hashes
    return differs


def _shots_differ(first: LoadedRun, second: LoadedRun, lang: str, subjects: set[str]) -> bool:
    """Whether two runs with the same number of shots showed other texts for them."""
    if not first.signature.shots or any(r.signature.is_made_elsewhere for r in (first, second)):
        return False
    info, other = (run.stored.manifest.languages[lang] for run in (first, second))
    if info.shot_hashes and other.shot_hashes:
        return any(info.shot_hashes.get(name) != other.shot_hashes.get(name) for name in subjects)
    # An older run has one hash for its items and its shots. If the items are equal, it tells.
    if len({each.normalised_hash or each.translation_hash for each in (info, other)}) == 1:
        return False
    items = [{id_: run.text(lang, id_) for id_ in run.statuses[lang]} for run in (first, second)]
    return items[0] == items[1] and info.left_out.get("too_long") == other.left_out.get("too_long")


def _unequal_settings(
    first: LoadedRun, second: LoadedRun, names: Sequence[str]
) -> dict[str, tuple[str, str]]:
    values = {n: (getattr(first.signature, n), getattr(second.signature, n)) for n in names}
    return {
        name: (setting_text(a) or "none", setting_text(b) or "none")
        for name, (a, b) in values.items()
        if a != b
    }
