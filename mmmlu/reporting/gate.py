"""`--max-drop`: whether any run fell too far below the baseline, so that CI can stop it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mmmlu.reporting.average import AVERAGE
from mmmlu.reporting.comparison import AverageComparison, Comparison, RunDifference
from mmmlu.reporting.loaded_run import LoadedRun
from mmmlu.reporting.tables import language_label, p_text, points, with_interval

# A fall of exactly the limit is allowed, whatever its last binary digit.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class GateFailure:
    """`language` is a tag, or `average`. There is no `difference` where no item could be paired."""

    run: str
    language: str
    difference: RunDifference | None
    message: str


@dataclass(frozen=True)
class Gate:
    """`max_drop` is in points. `doubts` say where a pass proves less than it seems to."""

    max_drop: float
    passed: bool
    failures: tuple[GateFailure, ...]
    doubts: tuple[str, ...]


def check_drops(
    runs: Sequence[LoadedRun],
    comparison: Comparison,
    averages: AverageComparison | None,
    max_drop: float,
) -> Gate:
    """Check each run against the first, in every language of the first and on average.

    A language that cannot be checked fails, so that a run cannot pass by leaving it out.
    """
    baseline, *others = runs
    failures, doubts = [], []
    for run in others:
        pairs = _pairs_of(run, baseline, comparison, averages)
        for lang, pair in pairs.items():
            place = "on average" if lang == AVERAGE else f"in {language_label(lang)}"
            if pair is None:
                message = f"{run.label} has no items to compare with {baseline.label} {place}."
                failures.append(GateFailure(run.name, lang, None, message))
            elif -100 * pair.value > max_drop + _ROUNDING:
                fall = f"{run.label} fell {place}, {_figures(pair)}."
                if pair.significant:
                    failures.append(GateFailure(run.name, lang, pair, fall))
                else:
                    doubts.append(f"{fall} The paired test does not confirm it. Score more items.")
        doubts += _doubts(run, baseline, pairs)
    return Gate(max_drop, not failures, tuple(failures), tuple(doubts))


def _pairs_of(
    run: LoadedRun, baseline: LoadedRun, comparison: Comparison, averages: AverageComparison | None
) -> dict[str, RunDifference | None]:
    """The run minus the baseline on average, and in each language of the baseline."""
    found: dict[str, RunDifference | None] = {}
    for pair in averages.pairs if averages else ():
        # The average of one language would only repeat it.
        if pair.run == run.name and len(pair.languages) > 1:
            found[AVERAGE] = pair
    for lang, answers in baseline.answers.items():
        pairs = comparison[lang].pairs if answers else ()
        found[lang] = next((each for each in pairs if each.run == run.name), None)
    return found


def _figures(pair: RunDifference) -> str:
    return (
        f"from {points(pair.baseline_accuracy)} to {points(pair.accuracy)}: "
        f"{with_interval(pair)}, p {p_text(pair.p_value)}"
    )


def _doubts(
    run: LoadedRun, baseline: LoadedRun, pairs: dict[str, RunDifference | None]
) -> Iterator[str]:
    paired = {lang: pair for lang, pair in pairs.items() if pair and lang != AVERAGE}
    sizes = {lang: len(baseline.answers[lang]) for lang in paired}
    if partial := [f"{t} {p.n:,} of {sizes[t]:,}" for t, p in paired.items() if p.n < sizes[t]]:
        yield f"{run.label} has only some of the baseline's items ({', '.join(partial)})."
    if extra := [lang for lang in run.answers if lang not in pairs]:
        yield f"{run.label} was not checked in {', '.join(extra)}, which the baseline lacks."
    if settings := dict.fromkeys(setting for pair in paired.values() for setting in pair.differs):
        yield (
            f"{run.label} differs from the baseline in {', '.join(settings)}, "
            "which can cause or hide a fall."
        )
