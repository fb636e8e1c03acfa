"""The sections of a report of several runs, in the order in which every output shows them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from mmmlu.reporting.comparison import (
    Comparison,
    LanguageComparison,
    ReviewEffect,
    RunDifference,
    TranslationCost,
)
from mmmlu.reporting.result import ReportResult
from mmmlu.reporting.scores import Score
from mmmlu.reporting.tables import (
    EMPTY,
    ReportCell,
    ReportRow,
    ReportSection,
    ReportTable,
    accuracy_cells,
    average_label,
    difference_cells,
    estimate_cell,
    language_label,
    points_cell,
    with_rows,
)

_NOT_COMPARABLE = "†"


def comparison_sections(report: ReportResult) -> list[ReportSection]:
    if not report.comparison:
        return []
    return with_rows(
        models_section(report),
        _gaps_section(report),
        _pairs_section(report),
        _cost_section(report),
        _review_section(report),
        _leaderboard_section(report),
    )


# Languages by runs


def models_section(report: ReportResult) -> ReportSection:
    """The table to quote comes first: accuracy, with a row a language and a column a run."""
    table = _languages_by_runs(report, lambda found: points_cell(found.accuracy))
    text = "Accuracy in each language, in points."
    if report.average_comparison and any(row.is_average for row in table.rows):
        tags = ", ".join(report.average_comparison.languages)
        text += f" The average is over the languages that the runs share, English aside: {tags}."
    mismatches = _mismatch_table(report.comparison, report.labels)
    if mismatches.rows:
        reference = "the baseline" if report.baseline else "the first run that has the language"
        text += f" A figure marked {_NOT_COMPARABLE} is not comparable with {reference}."
    return ReportSection("models", "Languages by runs", text, [table, mismatches])


def _gaps_section(report: ReportResult) -> ReportSection:
    table = _languages_by_runs(report, lambda found: estimate_cell(found.gap))
    text = "Each run's gap from its own English answers to the same items, with its 95% interval."
    return ReportSection("gaps", "Gap from English", text, [table])


def _languages_by_runs(report: ReportResult, cell: Callable[[Score], ReportCell]) -> ReportTable:
    def row(name: str, scores: Mapping[str, Score], tags: Sequence[str]) -> ReportRow:
        figures = {}
        for run in report.runs:
            figure = cell(scores[run.name]) if run.name in scores else EMPTY
            if figure is not EMPTY and any(run.name in report.comparison[t].differs for t in tags):
                figure = replace(figure, text=f"{figure.text} {_NOT_COMPARABLE}")
            figures[run.label] = figure
        return ReportRow({"Language": name}, figures, is_average=len(tags) > 1)

    rows = []
    if (averages := report.average_comparison) and len(averages.languages) > 1:
        rows.append(row(average_label(averages.languages), averages.runs, averages.languages))
    for lang, compared in report.comparison.items():
        scores = {r.name: r.languages[lang] for r in report.runs if r.name in compared.ranking}
        rows.append(row(language_label(lang), scores, [lang]))
    return ReportTable([r for r in rows if any(f is not EMPTY for f in r.figures.values())])


def _mismatch_table(comparison: Comparison, labels: Mapping[str, str]) -> ReportTable:
    """A row for each setting that differs, with the languages in which it does."""
    languages: dict[tuple[str, str, str, str, str], list[str]] = {}
    for lang, compared in comparison.items():
        for name, differs in compared.differs.items():
            for setting, (value, other) in differs.items():
                key = name, setting, value, compared.reference, other
                languages.setdefault(key, []).append(lang)
    rows = [
        ReportRow(
            {
                "Not comparable": labels[name],
                "Setting": setting,
                "Value": value,
                "Against": labels[reference],
                "Its value": other,
                "Languages": ", ".join(tags),
            },
            figures={},
        )
        for (name, setting, value, reference, other), tags in languages.items()
    ]
    return ReportTable(rows)


def _leaderboard_section(report: ReportResult) -> ReportSection:
    by_name = {run.name: run for run in report.runs}
    categories = dict.fromkeys(category for run in report.runs for category in run.categories)
    shows_english = any(run.has_uneven_english for run in report.runs)
    rows = []
    for lang, compared in report.comparison.items():
        for name in compared.ranking:
            found, label = by_name[name].languages[lang], by_name[name].label
            if name in compared.differs:
                label += f" {_NOT_COMPARABLE}"
            gap = found.gap
            figures = accuracy_cells(found) | {
                "English": points_cell(gap.english_accuracy) if gap and shows_english else EMPTY,
                "Gap": estimate_cell(gap),
            }
            for category in categories:
                part = found.categories.get(category)
                # A user's own category may be called `Gap`.
                heading = f"{category} (category)" if category in figures else category
                figures[heading] = points_cell(part.accuracy) if part else EMPTY
            rows.append(
                ReportRow({"Language": language_label(lang), "Run": label}, figures, lang=lang)
            )
    text = "Micro accuracy by language and category, best first."
    return ReportSection("leaderboard", "Leaderboard", text, [ReportTable(rows, title="Each run")])


# One run minus another


def _pairs_section(report: ReportResult) -> ReportSection:
    labels = report.labels
    is_adjusted = not report.baseline and len(report.runs) > 2

    def row(name: str, lang: str, pair: RunDifference) -> ReportRow:
        names = {
            "Language": name,
            "Runs": f"{labels[pair.run]} − {labels[pair.against]}",
            "Not comparable": ", ".join(pair.differs),
        }
        p_adjusted = pair.p_adjusted if is_adjusted else None
        figures = difference_cells(pair, "Difference", ("First", "Second"), p_adjusted=p_adjusted)
        return ReportRow(names, figures, pair, lang, is_average=not lang)

    averages = report.average_comparison.pairs if report.average_comparison else ()
    rows = [row(average_label(p.languages), "", p) for p in averages if len(p.languages) > 1]
    for lang, compared in report.comparison.items():
        rows += [row(language_label(lang), lang, pair) for pair in compared.pairs]
    sides = "Each run minus the baseline" if report.baseline else "One run minus another"
    text = f"{sides}, in points, on the items that both have. p is the exact McNemar test"
    text += ", Holm-adjusted over a language's pairs." if is_adjusted else "."
    # Ten runs have 45 pairs in each language, which is detail.
    table = ReportTable(rows, title="Every two runs" if is_adjusted else "")
    return ReportSection("pairs", "Paired differences", text, [table])


def _cost_section(report: ReportResult) -> ReportSection:
    text = (
        "Machine minus human translation, for the same model on the items that have both, without "
        "those that a reviewer edited. This is the direct measure of what machine translation "
        "costs, in points."
    )
    table = _two_texts_table(report, ("Machine", "Human"), lambda each: each.translation_cost)
    return ReportSection("translation-cost", "Human against machine translation", text, [table])


def _review_section(report: ReportResult) -> ReportSection:
    text = (
        "After minus before, for the same model on the items that reviewers edited. They chose "
        "those items, so this figure does not hold for the rest of the translation."
    )
    table = _two_texts_table(report, ("After", "Before"), lambda each: each.review_effect)
    return ReportSection("review-effect", "What review changed", text, [table])


def _two_texts_table(
    report: ReportResult,
    sides: tuple[str, str],
    differences: Callable[[LanguageComparison], Sequence[TranslationCost | ReviewEffect]],
) -> ReportTable:
    """A row for each difference between two texts of one language, for the same model."""
    rows = []
    for lang, compared in report.comparison.items():
        for found in differences(compared):
            names = {
                "Language": language_label(lang),
                "Runs": " − ".join(report.labels[name] for name in found.runs),
                "Also differs": ", ".join(found.differs),
            }
            rows.append(ReportRow(names, difference_cells(found, "Difference", sides), found))
    return ReportTable(rows)
