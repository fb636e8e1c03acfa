"""The report of one run: its figures by language, its warnings, and its methods paragraph."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mmmlu.benchmarks import SAMPLE
from mmmlu.languages import ENGLISH, language_name
from mmmlu.models.language_model import is_same_model
from mmmlu.package_data import read_toml
from mmmlu.progress import counted
from mmmlu.reporting.average import Average, average, average_languages
from mmmlu.reporting.language_report import (
    LanguageReport,
    LanguageReports,
    category_order,
    report_languages,
)
from mmmlu.reporting.loaded_run import ItemAnswer, LoadedRun
from mmmlu.reporting.methods import benchmark_title, listed, methods
from mmmlu.reporting.slices import ItemLabels
from mmmlu.reporting.tables import accuracy_interval, last_characters, points, with_interval
from mmmlu.statistics import ALPHA, mcnemar_p
from mmmlu.store.runs import Signature

_LOW_LETTER_MASS = 0.5
_STRONG_LETTER_BIAS = 0.4
# Below this many answers, letters fall unevenly by luck alone.
_ANSWERS_TO_SHOW_BIAS = 40
# Unread replies beyond English's, as a share of the items, that can move a gap.
_EXCESS_UNREAD = 0.01
_REPLY_END = 80
# Each warning, and the count that fills it in for each language.
_COUNT_WARNINGS: dict[str, Callable[[LanguageReport], int]] = {
    "Failed requests are left out of the scores and of both sides of each gap ({}). "
    "Run the same eval again to retry them.": lambda found: found.health.failed,
    "Replies in which no answer was found count as wrong ({}).": lambda f: f.health.unparsed,
    "Refusals count as wrong ({}).": lambda found: found.health.refused,
    "Truncated items count as wrong ({}). Their replies were cut off at the token limit, which "
    "holds a model's thinking too. Raise --max-tokens.": lambda found: found.health.truncated,
    "Some items lost shots to fit the model's context ({}).": lambda f: f.health.shots_dropped,
    "Some items had a different number of shots than in English, which affects their gap ({}).": (
        lambda found: found.health.shots_unlike_english
    ),
}


@dataclass(frozen=True)
class PublishedScore:
    """A published accuracy on the whole English benchmark."""

    name: str
    accuracy: float
    source: str


@dataclass(frozen=True)
class RunReport:
    """`warnings` change how a figure should be read; `notes` say which items it uses.

    `name` is the folder's. `label` is what tables and messages call the run.
    """

    name: str
    folder: Path
    signature: Signature
    is_demonstration: bool
    methods: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    marks: tuple[PublishedScore, ...]
    corpus: str
    subject_categories: Mapping[str, str]
    average: Average | None
    languages: LanguageReports
    label: str

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(self.subject_categories.values()))

    @property
    def has_gaps(self) -> bool:
        return any(found.gap for found in self.languages.values())

    @property
    def has_uneven_english(self) -> bool:
        """Whether some gap uses only part of the English items, and so another English score."""
        gaps = (found.gap for found in self.languages.values())
        return any(gap and gap.n != self.languages[ENGLISH].n for gap in gaps)

    @property
    def title(self) -> str:
        """The model and the exam, with any choice that left items out."""
        signature = self.signature
        parts = [f"{signature.model} on {benchmark_title(signature)}"]
        if signature.subjects:
            parts.append(counted(len(signature.subjects.split(",")), "subject"))
        if signature.limit:
            parts.append(f"limit of {signature.limit:,} per subject")
        if signature.subset:
            parts.append(f"subset of {counted(signature.subset, 'item')}, seed {signature.seed}")
        if signature.common:
            parts.append(counted(signature.common, "common item"))
        return ", ".join(parts)

    @property
    def headline(self) -> str:
        """The main result, in a few sentences."""
        return " ".join(_headline(self))

    @property
    def settings(self) -> list[str]:
        """The main settings, in a few words each, to show below the title."""
        signature = self.signature
        settings = ["demonstration figures"] if self.is_demonstration else []
        settings.append(f"{signature.split} split")
        if signature.is_made_elsewhere:
            settings.append("replies made elsewhere")
        else:
            settings += [f"{signature.protocol} protocol", f"{signature.shots}-shot"]
        if signature.text != "current":
            settings.append(f"{signature.text} text")
        return [*settings, signature.date[:10]]


def report_run(run: LoadedRun, labels: ItemLabels) -> RunReport:
    languages = report_languages(run, labels)
    mean = average(run, average_languages(run))
    published = read_toml("published.toml").get(run.signature.benchmark, ())
    categories = {r.subject: run.category(r) for found in run.results.values() for r in found}
    return RunReport(
        name=run.name,
        folder=run.stored.folder,
        signature=run.signature,
        is_demonstration=run.signature.benchmark == SAMPLE,
        methods=methods(run, languages, mean),
        warnings=tuple(_warnings(run, languages)),
        notes=(*_notes(run), *labels.notes),
        marks=tuple(PublishedScore(**mark) for mark in published),
        corpus=run.stored.manifest.corpus,
        subject_categories=dict(
            sorted(categories.items(), key=lambda pair: (category_order(pair[1]), pair[0]))
        ),
        average=mean,
        languages=languages,
        label=run.label,
    )


def _headline(run: RunReport) -> Iterator[str]:
    main = run.average or run.languages.get(ENGLISH)
    if not (main and main.n):
        return
    tags = run.average.languages if run.average else (ENGLISH,)
    accuracy = f"{points(main.accuracy)}% {accuracy_interval(main)}"
    if len(tags) > 1:
        yield f"Average accuracy is {accuracy} over {len(tags)} languages ({', '.join(tags)})."
    else:
        yield f"Accuracy is {accuracy} in {language_name(tags[0])}, on {counted(main.n, 'item')}."
    if not main.gap:
        return
    yield (
        f"The gap is {with_interval(main.gap)} points from English, which scores "
        f"{points(main.gap.english_accuracy)}% on the same items."
    )
    gaps = {tag: gap for tag in tags if (gap := run.languages[tag].gap)}
    ordered = sorted(gaps, key=lambda tag: gaps[tag].value)
    named = [f"{with_interval(gaps[tag])} in {language_name(tag)}" for tag in ordered]
    if len(named) > 1:
        yield f"The gap runs from {named[0]} to {named[-1]}."
    if not any(gap.significant for gap in (main.gap, *gaps.values())):
        yield "No gap is clearly different from zero on these items."


# Warnings and notes


def _warnings(run: LoadedRun, languages: LanguageReports) -> Iterator[str]:
    if run.signature.benchmark == SAMPLE:
        yield (
            "These are demonstration figures. The sample benchmark is a few model-written "
            "questions: it shows how the tool works, and does not measure a model."
        )
    yield from _chance_warnings(languages)
    if run.is_uneven():
        sizes = _by_language({lang: found.n for lang, found in languages.items()})
        shared = len(run.common_ids())
        advice = f"'mmmlu report --common' keeps the {shared:,} they share."
        yield (
            f"The languages cover different items ({sizes}). Each gap is paired with English on "
            "its own items, but the languages cannot be compared with each other. "
            f"{advice if shared else 'No item is in all of them.'}"
        )
    if run.signature.limit:
        yield (
            "--limit takes the first rows of each subject, which are not a random sample. "
            "For a quick score that stands for the whole exam, use 'mmmlu eval --subset N'."
        )
    yield from _reader_warnings(run)
    for message, count in _COUNT_WARNINGS.items():
        if listing := _by_language({lang: count(found) for lang, found in languages.items()}):
            yield message.format(listing)
    reasons = {reason for found in languages.values() for reason in found.left_out}
    for reason in sorted(reasons - {"failed"}):
        counts = {lang: found.left_out.get(reason, 0) for lang, found in languages.items()}
        yield f"Some items were not scored: {reason.replace('_', ' ')} ({_by_language(counts)})."
    yield from _letter_warnings(languages)
    if hinted := [lang for lang, found in languages.items() if _options_give_hints(found)]:
        yield (
            f"With the question hidden, the model does better in {listed(hinted)} than in "
            "English. The translated options may give the answer away."
        )
    judges = {lang: run.judges(lang) for lang in run.answers}
    model = run.signature.model
    if own := [lang for lang in judges if any(is_same_model(j, model) for j in judges[lang])]:
        yield (
            f"The model under test was also QA's judge in {listed(own)}. It may have flagged the "
            "items that it misreads, so the gap on QA-clean items may be too small. "
            "Run 'mmmlu qa' with another --judge, then the same eval again."
        )
    yield from run.stored.manifest.notes


def _notes(run: LoadedRun) -> Iterator[str]:
    if run.only is not None:
        yield f"Every figure uses only the {counted(len(run.only), 'item')} that all scores share."
    unchecked = {
        lang: sum(not run.statuses[lang][id_].checked for id_ in answers)
        for lang, answers in run.answers.items()
        if lang != ENGLISH
    }
    if listing := _by_language(unchecked):
        yield (
            f"Items that QA had not seen are not counted as QA-clean ({listing}). "
            "Run 'mmmlu qa', then the same eval again."
        )
    yield from _judge_notes(run)
    for lang, info in run.stored.manifest.languages.items():
        if info.error_rate:
            yield " ".join((f"Translation errors in {lang}.", *info.error_rate.describe()))


def _judge_notes(run: LoadedRun) -> Iterator[str]:
    """Say what "QA-clean" means in each language: clean of what was looked for."""
    by_judges: dict[str, list[str]] = defaultdict(list)
    unjudged = {}
    for lang, answers in run.answers.items():
        checked = [text for id_ in answers if (text := run.statuses[lang][id_]).checked]
        if run.asked_a_judge(lang):
            unjudged[lang] = sum(not text.judge for text in checked)
        if checked and (run.judges(lang) or lang not in unjudged):
            by_judges[" and ".join(run.judges(lang))].append(lang)
    for judges, tags in by_judges.items():
        if judges:
            yield f"In {listed(tags)}, QA's judge was {judges}."
        else:
            yield (
                f"No judge ran in {listed(tags)}. There, QA-clean means only that the automatic "
                "checks found nothing, and they miss most wrong terms and changes of meaning. "
                "Run 'mmmlu qa --judge MODEL', then the same eval again."
            )
    if listing := _by_language(unjudged):
        yield (
            f"Unjudged items are not counted as QA-clean ({listing}). The judge gave no usable "
            "reply for them, or was not asked. Run 'mmmlu qa --judge MODEL', then this eval again."
        )


def _options_give_hints(found: LanguageReport) -> bool:
    """Whether, with the question hidden, the model beats both English and chance."""
    probe = found.robustness.options_only
    return bool(probe and probe.gap and probe.gap.low > 0 and probe.low > found.chance)


def _chance_warnings(languages: LanguageReports) -> Iterator[str]:
    at_chance = [lang for lang, found in languages.items() if found.at_chance]
    if not at_chance:
        return
    opening = (
        f"The model is not clearly above chance ({points(languages[at_chance[0]].chance)}) "
        f"in {listed(at_chance)}."
    )
    if not any(found.gap for found in languages.values()):
        yield opening
    elif ENGLISH in at_chance:
        yield f"{opening} It has little to lose in translation, so a small gap means nothing."
    else:
        yield f"{opening} It cannot score much lower, so the gap may hide part of the loss."


def _reader_warnings(run: LoadedRun) -> Iterator[str]:
    """Show replies from each language in which clearly more were unread than in English."""
    for lang, answers in run.answers.items():
        english = run.english_for(lang) or {}
        paired = answers.keys() & english.keys()
        unread = {id_: text for id_, r in answers.items() if id_ in paired and (text := _unread(r))}
        in_english = {id_ for id_ in paired if _unread(english[id_])}
        excess = len(unread) - len(in_english)
        p = mcnemar_p(len(unread.keys() - in_english), len(in_english - unread.keys()))
        if p < ALPHA and excess >= _EXCESS_UNREAD * len(paired):
            examples = [f"{id_} {_end_of(text)}" for id_, text in islice(unread.items(), 3)]
            yield (
                f"No answer was found in {len(unread):,} of the {len(paired):,} "
                f"{language_name(lang)} replies, against {len(in_english):,} in English. "
                f"Up to {points(excess / len(paired))} points of the gap may be the answer "
                f"reader's, and not the model's. For example: {'; '.join(examples)}. "
                f"All replies are in the run's items/{lang}.jsonl."
            )


def _unread(result: ItemAnswer) -> str:
    """The reply, if it has text in which no answer was found."""
    return (result.response or "").strip() if result.outcome == "unparsed" else ""


def _end_of(reply: str) -> str:
    """A reply's last words, where its answer would be, quoted on one line."""
    return json.dumps(last_characters(" ".join(reply.split()), _REPLY_END), ensure_ascii=False)


def _letter_warnings(languages: LanguageReports) -> Iterator[str]:
    biased = [
        f"{lang} {letter} {points(found.health.letters[letter], 0)}%"
        for lang, found in languages.items()
        if found.n >= _ANSWERS_TO_SHOW_BIAS and found.health.letter_bias > _STRONG_LETTER_BIAS
        if (letter := found.health.most_common_letter)
    ]
    if biased:
        yield f"The model favours one letter, whatever the question ({', '.join(biased)})."
    if unsure := [t for t, f in languages.items() if f.health.letter_mass < _LOW_LETTER_MASS]:
        yield (
            f"In {listed(unsure)}, less than {_LOW_LETTER_MASS:.0%} of the model's probability is "
            "on the option letters. It may not be following the prompt."
        )


def _by_language(counts: Mapping[str, int]) -> str:
    """The counts that are not zero, as `ja 3, de 1`."""
    return ", ".join(f"{lang} {count:,}" for lang, count in counts.items() if count)
