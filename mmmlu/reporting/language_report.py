"""All the figures of one language: its scores, and the health of the replies behind them."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import exp, fsum, isfinite, sqrt

from mmmlu.benchmarks import CATEGORIES
from mmmlu.items import LETTERS
from mmmlu.languages import ENGLISH
from mmmlu.reporting.loaded_run import ItemAnswer, LoadedRun
from mmmlu.reporting.robustness import RobustnessFigures, check_robustness
from mmmlu.reporting.scores import Score, score, score_groups
from mmmlu.reporting.slices import ItemLabels, contrast_slices, score_slices
from mmmlu.reporting.tables import setting_text
from mmmlu.statistics import Estimate, mean, share
from mmmlu.store.runs import LanguageInfo, Signature
from mmmlu.store.samples import ErrorRate

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class CalibrationBin:
    n: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Calibration:
    """Confidence is the chosen option's share of the probability on all the options."""

    ece: float
    rms: float
    bins: tuple[CalibrationBin, ...]


@dataclass(frozen=True)
class Health:
    """What the model's replies looked like, which shows whether its score can be trusted.

    Counts are of items. `shots_unlike_english` got a different number of shots than in English.
    `letter_mass` is the mean probability of replying with any option's letter. `letter_bias` is
    the share of answers that would have to move for `letters` to be spread as the keys are.
    """

    unparsed: int
    refused: int
    truncated: int
    failed: int
    shots_dropped: int
    shots_unlike_english: int
    letter_mass: float
    letters: Mapping[str, float]
    letter_bias: float
    token_ratio: float
    calibration: Calibration | None

    @property
    def most_common_letter(self) -> str | None:
        return max(self.letters, key=self.letters.__getitem__, default=None)


@dataclass(frozen=True)
class LanguageReport(Score):
    """`accuracy` weighs each item alike (micro), and `macro_accuracy` each subject.

    `accuracy_with_guessing` is what to expect if each reply that gave no answer were replaced
    by a random guess, as MMLU-Pro's published scores do. `origins` counts items by who wrote
    their text, and `left_out` those that were not scored, by reason. `contrasts` are one slice's
    gap minus another's. `error_rate` is the share of faulty items that a review sample gave.
    """

    macro_accuracy: float
    accuracy_with_guessing: float
    chance: float
    at_chance: bool
    signature: str
    origins: Mapping[str, int]
    left_out: Mapping[str, int]
    health: Health
    slices: Mapping[str, Score]
    contrasts: Mapping[str, Estimate]
    robustness: RobustnessFigures
    categories: Mapping[str, Score]
    subjects: Mapping[str, Score]
    error_rate: ErrorRate | None = None


LanguageReports = Mapping[str, LanguageReport]


def report_languages(run: LoadedRun, labels: ItemLabels) -> dict[str, LanguageReport]:
    slices, robustness = score_slices(run, labels), check_robustness(run)
    return {lang: _language(run, lang, slices[lang], robustness[lang]) for lang in run.answers}


def _language(
    run: LoadedRun, lang: str, slices: Mapping[str, Score], robustness: RobustnessFigures
) -> LanguageReport:
    results, english = list(run.answers[lang].values()), run.english_for(lang)
    overall = score(results, english)
    subjects = score_groups(results, english, lambda result: result.subject)
    categories = score_groups(results, english, run.category)
    chance = mean(1 / result.options for result in results)
    info = run.stored.manifest.languages[lang]
    return LanguageReport(
        **vars(overall),
        macro_accuracy=mean(subject.accuracy for subject in subjects.values()),
        accuracy_with_guessing=mean(r.correct if r.predicted else 1 / r.options for r in results),
        chance=chance,
        at_chance=overall.low <= chance,
        signature=_signature_line(run.signature, lang, info),
        origins=dict(Counter(run.statuses[lang][result.id].origin for result in results)),
        left_out={reason: len(ids) for reason, ids in info.left_out.items() if ids},
        health=_health(run, lang),
        slices=slices,
        contrasts=contrast_slices(slices),
        robustness=robustness,
        categories={name: categories[name] for name in sorted(categories, key=category_order)},
        subjects=subjects,
        error_rate=info.error_rate,
    )


def category_order(name: str) -> tuple[int, str]:
    """MMLU's categories in their usual order, after any of the benchmark's own."""
    return CATEGORIES.index(name) if name in CATEGORIES else -1, name


def _signature_line(signature: Signature, lang: str, info: LanguageInfo) -> str:
    parts = {"lang": lang, "translation": info.translation_hash} | asdict(signature)
    # These are left out where they are not set. Any other None is a fact that is not known.
    parts |= {name: "" for name in ("limit", "subset", "seed", "common") if parts[name] is None}
    if info.english_instructions:
        parts["instructions"] = signature.instructions.replace("native", "english")
    if signature.system_prompt:
        # Quoted, as it may hold line breaks and bars.
        parts["system_prompt"] = json.dumps(signature.system_prompt, ensure_ascii=False)
    return "|".join(f"{name}:{setting_text(value)}" for name, value in parts.items() if value != "")


def _health(run: LoadedRun, lang: str) -> Health:
    outcomes = Counter(result.outcome for result in run.results[lang])
    results = list(run.answers[lang].values())
    english = run.answers.get(ENGLISH, {})
    pairs = [(result, english[result.id]) for result in results if result.id in english]
    logprobs, here = run.files.measures(lang)
    there = run.files.measures(ENGLISH).tokens if english else {}
    counted = [result.id for result, _ in pairs if result.id in here and result.id in there]
    scored = [(result, logprobs[result.id]) for result in results if result.id in logprobs]
    letters, bias = _letter_use([result for result in results if result.predicted])
    return Health(
        unparsed=outcomes["unparsed"],
        refused=outcomes["refused"],
        truncated=outcomes["truncated"],
        failed=outcomes["failed"],
        shots_dropped=sum(result.shots_dropped > 0 for result in results),
        shots_unlike_english=sum(result.shots != other.shots for result, other in pairs),
        letter_mass=mean(_letter_mass(logprobs) for _, logprobs in scored),
        letters=letters,
        letter_bias=bias,
        token_ratio=share(sum(here[id_] for id_ in counted), sum(there[id_] for id_ in counted)),
        calibration=_calibration(scored),
    )


def _calibration(scored: Sequence[tuple[ItemAnswer, Sequence[float]]]) -> Calibration | None:
    """Expected and root-mean-square calibration error, over bins of equal width."""
    binned = defaultdict(list)
    for result, logprobs in scored:
        if result.predicted and isfinite(best := max(logprobs)):
            confidence = 1 / fsum(exp(logprob - best) for logprob in logprobs)
            number = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
            binned[number].append((confidence, result.correct))
    if not binned:
        return None
    bins = tuple(
        CalibrationBin(
            len(found), mean(sure for sure, _ in found), mean(right for _, right in found)
        )
        for _, found in sorted(binned.items())
    )
    total = sum(each.n for each in bins)
    errors = [(each.n / total, abs(each.accuracy - each.confidence)) for each in bins]
    ece = fsum(weight * error for weight, error in errors)
    return Calibration(ece, sqrt(fsum(weight * error**2 for weight, error in errors)), bins)


def _letter_mass(logprobs: Sequence[float]) -> float:
    """The probability of any option's letter. A server's value above 0 is taken as 0."""
    return fsum(exp(min(logprob, 0)) for logprob in logprobs)


def _letter_use(answered: Sequence[ItemAnswer]) -> tuple[dict[str, float], float]:
    """Each letter's share of the answers, and the letter bias."""
    chosen = Counter(result.predicted for result in answered)
    keys = Counter(result.answer for result in answered)
    offered = LETTERS[: max((result.options for result in answered), default=0)]
    misplaced = sum(abs(chosen[letter] - keys[letter]) for letter in offered) / 2
    n = len(answered)
    return {letter: chosen[letter] / n for letter in offered}, share(misplaced, n)
