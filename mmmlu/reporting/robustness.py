"""The extra passes of a run: other option orders, other prompts, no question, and a corpus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mmmlu.languages import ENGLISH
from mmmlu.reporting.loaded_run import AnswersById, ItemAnswer, ItemStatus, LoadedRun, answers_by_id
from mmmlu.reporting.scores import Score, score
from mmmlu.statistics import mean

MAIN_STYLE = "main"


@dataclass(frozen=True)
class RotationScores:
    """`every_order` counts an item as correct only if it was so in each order that it got."""

    every_order: Score
    mean_accuracy: float
    same_answer: float
    not_rotated: int


@dataclass(frozen=True)
class StyleScores:
    """Every style is scored on the same items. `spread` is the best minus the worst accuracy."""

    scores: Mapping[str, Score]
    spread: float


@dataclass(frozen=True)
class ContaminationCounts:
    """How many items were searched for in the corpus, and how many were found."""

    checked: int
    contaminated: int
    mean_overlap: float


@dataclass(frozen=True)
class RobustnessFigures:
    """A pass that the run did not make is None."""

    rotation: RotationScores | None
    styles: StyleScores | None
    options_only: Score | None
    contamination: ContaminationCounts | None


def check_robustness(run: LoadedRun) -> dict[str, RobustnessFigures]:
    rotations, styles, options_only = _rotations(run), _styles(run), _options_only(run)
    return {
        lang: RobustnessFigures(
            rotations.get(lang),
            styles.get(lang),
            options_only.get(lang),
            _contamination(run.statuses[lang][id_] for id_ in answers),
        )
        for lang, answers in run.answers.items()
    }


def _score_languages(answers: Mapping[str, AnswersById]) -> dict[str, Score]:
    english = answers.get(ENGLISH)
    return {
        lang: score(list(found.values()), None if lang == ENGLISH else english)
        for lang, found in answers.items()
    }


def _rotations(run: LoadedRun) -> dict[str, RotationScores]:
    passes = run.probes("rotation-").values()
    if not passes:
        return {}
    every_order: dict[str, AnswersById] = {}
    scores = {}
    for lang, answers in run.answers.items():
        tries = _tries(answers, [each[lang] for each in passes])
        every_order[lang] = answers_by_id(map(_in_every_order, tries))
        english = None if lang == ENGLISH else every_order.get(ENGLISH)
        scores[lang] = _rotation(score(list(every_order[lang].values()), english), tries)
    return scores


def _tries(answers: AnswersById, passes: Sequence[Sequence[ItemAnswer]]) -> list[list[ItemAnswer]]:
    """Each item's results in all its orders. An item that failed in one is left out."""
    tries = {id_: [result] for id_, result in answers.items()}
    for results in passes:
        for result in results:
            if result.id in tries:
                tries[result.id].append(result)
    return [found for found in tries.values() if all(r.outcome != "failed" for r in found)]


def _in_every_order(tries: Sequence[ItemAnswer]) -> ItemAnswer:
    """An item's first result, counted as correct only if all of its results are."""
    first = tries[0]
    is_lost = first.correct and not all(result.correct for result in tries)
    return first._replace(correct=False) if is_lost else first


def _kept_its_answer(tries: Sequence[ItemAnswer]) -> bool:
    chosen = {result.predicted for result in tries}
    return len(chosen) == 1 and None not in chosen


def _rotation(every_order: Score, tries: Sequence[Sequence[ItemAnswer]]) -> RotationScores:
    rotated = [found for found in tries if len(found) > 1]
    return RotationScores(
        every_order,
        mean_accuracy=mean(mean(result.correct for result in found) for found in tries),
        same_answer=mean(map(_kept_its_answer, rotated)),
        not_rotated=len(tries) - len(rotated),
    )


def _styles(run: LoadedRun) -> dict[str, StyleScores]:
    passes = run.probes("style-")
    if not passes:
        return {}
    answers = {
        style: {lang: answers_by_id(results) for lang, results in by_language.items()}
        for style, by_language in ({MAIN_STYLE: run.results} | passes).items()
    }
    styles = {}
    for lang in run.answers:
        shared = set.intersection(*(set(found[lang]) for found in answers.values()))
        scores = {
            style: score(
                [found[lang][id_] for id_ in shared],
                None if lang == ENGLISH else found.get(ENGLISH),
            )
            for style, found in answers.items()
        }
        accuracies = [found.accuracy for found in scores.values()]
        styles[lang] = StyleScores(scores, max(accuracies) - min(accuracies))
    return styles


def _options_only(run: LoadedRun) -> dict[str, Score]:
    results = run.probes("options-only").get("", {})
    return _score_languages({lang: answers_by_id(found) for lang, found in results.items()})


def _contamination(items: Iterable[ItemStatus]) -> ContaminationCounts | None:
    checked = [item for item in items if item.contaminated is not None]
    if not checked:
        return None
    contaminated = sum(bool(item.contaminated) for item in checked)
    return ContaminationCounts(
        len(checked), contaminated, mean(item.overlap or 0 for item in checked)
    )
