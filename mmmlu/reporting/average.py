"""The MMMLU number: the unweighted mean over the languages other than English."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mmmlu.languages import ENGLISH
from mmmlu.reporting.loaded_run import AnswersById, LoadedRun
from mmmlu.reporting.scores import Difference, Score, as_gap, difference
from mmmlu.statistics import effective_size, mcnemar_p, mean, paired_interval, wilson_interval

AVERAGE = "average"
"""What stands for the average where a language's tag would."""


@dataclass(frozen=True)
class Average(Score):
    """The mean of the `languages`' accuracies, and of their gaps. Its counts are their totals.

    It has no `gap` unless each of the languages has one.
    """

    languages: tuple[str, ...]


def average_languages(run: LoadedRun) -> list[str]:
    return [lang for lang, answers in run.answers.items() if answers and lang != ENGLISH]


def average(run: LoadedRun, languages: Sequence[str]) -> Average | None:
    if not languages:
        return None
    answers = [run.answers[lang] for lang in languages]
    marks = [{id_: int(result.correct) for id_, result in each.items()} for each in answers]
    accuracy, size = mean(mean(each.values()) for each in marks), effective_size(marks)
    english = run.answers.get(ENGLISH, {})
    gap = None
    if not any(each.keys().isdisjoint(english) for each in answers):
        gap = as_gap(mean_difference([(each, english) for each in answers]))
    low, high = wilson_interval(accuracy * size, size)
    return Average(
        n=sum(map(len, marks)),
        correct=sum(sum(each.values()) for each in marks),
        accuracy=accuracy,
        low=low,
        high=high,
        gap=gap,
        languages=tuple(languages),
    )


def mean_difference(sides: Sequence[tuple[AnswersById, AnswersById]]) -> Difference:
    """The mean of several paired differences, each of a language's answers and their baseline.

    The interval and the test are those of one language, on the effective number of items.
    """
    parts = [difference(answers.values(), baseline) for answers, baseline in sides]
    size = effective_size([_changes(answers, baseline) for answers, baseline in sides])
    gained = size * mean(part.gained / part.n for part in parts)
    lost = size * mean(part.lost / part.n for part in parts)
    return Difference(
        mean(part.value for part in parts),
        *paired_interval(gained, lost, size),
        n=sum(part.n for part in parts),
        accuracy=mean(part.accuracy for part in parts),
        baseline_accuracy=mean(part.baseline_accuracy for part in parts),
        lost=sum(part.lost for part in parts),
        gained=sum(part.gained for part in parts),
        agreement=mean(part.agreement for part in parts),
        p_value=mcnemar_p(round(gained), round(lost)),
    )


def _changes(answers: AnswersById, baseline: AnswersById) -> Mapping[str, int]:
    """For each shared item, 1 if it was gained, -1 if it was lost, and else 0."""
    return {i: r.correct - baseline[i].correct for i, r in answers.items() if i in baseline}
