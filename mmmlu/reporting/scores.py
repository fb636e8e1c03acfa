"""The two figures that are made from answers: an accuracy and a paired difference."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from mmmlu.reporting.loaded_run import AnswersById, ItemAnswer
from mmmlu.statistics import (
    ALPHA,
    Estimate,
    holm,
    mcnemar_p,
    paired_interval,
    share,
    wilson_interval,
)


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


def difference(results: Iterable[ItemAnswer], baseline: AnswersById) -> Difference:
    n = correct = lost = gained = agreed = 0
    for here in results:
        if there := baseline.get(here.id):
            n += 1
            correct += here.correct
            lost += there.correct > here.correct
            gained += here.correct > there.correct
            agreed += bool(here.predicted) and here.predicted == there.predicted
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


def score(results: Sequence[ItemAnswer], english: AnswersById | None) -> Score:
    n, correct = len(results), sum(result.correct for result in results)
    gap = None if english is None else as_gap(difference(results, english))
    return Score(n, correct, share(correct, n), *wilson_interval(correct, n), gap)


def score_groups(
    results: Iterable[ItemAnswer],
    english: AnswersById | None,
    group_of: Callable[[ItemAnswer], str],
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
