"""A report as JSON, as CSV and as Markdown."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from math import isfinite, isnan
from pathlib import Path

from mmmlu.formats.spreadsheet_damage import guarded
from mmmlu.reporting.average import AVERAGE
from mmmlu.reporting.comparison_sections import comparison_sections
from mmmlu.reporting.language_report import LanguageReport
from mmmlu.reporting.result import ReportResult
from mmmlu.reporting.run_report import RunReport
from mmmlu.reporting.run_sections import run_sections, summary_section
from mmmlu.reporting.scores import Difference, Gap, Score
from mmmlu.reporting.tables import ReportCell, ReportSection, ReportTable
from mmmlu.text.markdown import escape_markdown

# JSON

_FORMAT = {"format": "mmmlu.report", "version": 1}


def render_json(report: ReportResult) -> str:
    """One run's figures, or for several their comparison and then `runs`.

    The field names are those of the dataclasses, so renaming one changes the format.
    """
    if len(report.runs) == 1:
        content = _json_fields(report.runs[0])
    else:
        parts = {
            "baseline": report.baseline,
            "gate": report.gate,
            "warnings": report.warnings,
            "average": report.average_comparison,
            "languages": report.comparison,
            "runs": report.runs,
        }
        content = {name: _json_value(part) for name, part in parts.items() if part is not None}
    return json.dumps(_FORMAT | content, ensure_ascii=False, indent=1) + "\n"


def _json_fields(record: object) -> dict[str, object]:
    """A dataclass's fields. One that does not apply, such as English's gap, is left out."""
    return {name: _json_value(part) for name, part in vars(record).items() if part is not None}


def _json_value(value: object) -> object:
    if isinstance(value, float):
        return value if isfinite(value) else None
    if is_dataclass(value):
        return _json_fields(value)
    if isinstance(value, Mapping):
        return {name: _json_value(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return [_json_value(part) for part in value]
    return str(value) if isinstance(value, Path) else value


# CSV

_SCORE_COLUMNS: dict[str, Callable[[Score], float]] = {
    "n": lambda score: score.n,
    "correct": lambda score: score.correct,
    "accuracy": lambda score: score.accuracy,
    "low": lambda score: score.low,
    "high": lambda score: score.high,
}
_GAP_COLUMNS: dict[str, Callable[[Gap], float]] = {
    "gap": lambda gap: gap.value,
    "gap_low": lambda gap: gap.low,
    "gap_high": lambda gap: gap.high,
    "gap_n": lambda gap: gap.n,
    "english_accuracy": lambda gap: gap.english_accuracy,
    "lost": lambda gap: gap.lost,
    "gained": lambda gap: gap.gained,
    "agreement": lambda gap: gap.agreement,
    "p_value": lambda gap: gap.p_value,
    "p_adjusted": lambda gap: gap.p_adjusted,
}
_DIFFERENCE_COLUMNS: dict[str, Callable[[Difference], float]] = {
    "n": lambda found: found.n,
    "accuracy": lambda found: found.accuracy,
    "against_accuracy": lambda found: found.baseline_accuracy,
    "difference": lambda found: found.value,
    "difference_low": lambda found: found.low,
    "difference_high": lambda found: found.high,
    "lost": lambda found: found.lost,
    "gained": lambda found: found.gained,
    "agreement": lambda found: found.agreement,
    "p_value": lambda found: found.p_value,
}


def render_csv(report: ReportResult) -> str:
    """A row for every score of every run, and then for each paired difference of two runs."""
    rows = [*(row for run in report.runs for row in _score_rows(run)), *_difference_rows(report)]
    columns = ["run", "language", "level", "name", *_SCORE_COLUMNS, *_GAP_COLUMNS, "signature"]
    if report.comparison:
        columns += ["against", *(name for name in _DIFFERENCE_COLUMNS if name not in columns)]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_csv_cell(row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue()


def _score_rows(run: RunReport) -> Iterator[dict[str, object]]:
    def row(lang: str, level: str, name: str, score: Score) -> dict[str, object]:
        return {
            "run": run.name,
            "language": lang,
            "level": level,
            "name": name,
            **{column: get(score) for column, get in _SCORE_COLUMNS.items()},
            **{column: get(score.gap) for column, get in _GAP_COLUMNS.items() if score.gap},
        }

    if run.average:
        yield row(AVERAGE, AVERAGE, " ".join(run.average.languages), run.average)
    for lang, language in run.languages.items():
        for level, name, score in _all_scores(language):
            yield row(lang, level, name, score) | {"signature": language.signature}


def _difference_rows(report: ReportResult) -> Iterator[dict[str, object]]:
    def row(lang: str, name: str, run: str, against: str, found: Difference) -> dict[str, object]:
        names = {"run": run, "against": against, "language": lang, "name": name}
        figures = {column: get(found) for column, get in _DIFFERENCE_COLUMNS.items()}
        return {**names, "level": "difference", **figures}

    averages = report.average_comparison.pairs if report.average_comparison else ()
    pairs = [(lang, pair) for lang, found in report.comparison.items() for pair in found.pairs]
    for lang, pair in (*((AVERAGE, each) for each in averages), *pairs):
        yield row(lang, "runs", pair.run, pair.against, pair) | {"p_adjusted": pair.p_adjusted}
    for lang, compared in report.comparison.items():
        for cost in compared.translation_cost:
            yield row(lang, "translation_cost", *cost.runs, cost)
        for effect in compared.review_effect:
            yield row(lang, "review_effect", *effect.runs, effect)


def _all_scores(language: LanguageReport) -> Iterator[tuple[str, str, Score]]:
    """Each score of a language, with its level and its name."""
    robustness = language.robustness
    levels = {
        "overall": {"micro": language},
        "category": language.categories,
        "subject": language.subjects,
        "slice": language.slices,
        "style": robustness.styles.scores if robustness.styles else {},
        "probe": {
            "every_order": robustness.rotation.every_order if robustness.rotation else None,
            "options_only": robustness.options_only,
        },
    }
    for level, scores in levels.items():
        yield from ((level, name, score) for name, score in scores.items() if score)


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return guarded(value)
    return "" if isinstance(value, float) and isnan(value) else value


# Markdown


def render_markdown(report: ReportResult) -> str:
    runs = report.runs
    blocks = []
    if len(runs) > 1:
        blocks.append(f"# {escape_markdown(report.title)}")
        blocks += [
            escape_markdown(text) for text in (" · ".join(report.settings), report.verdict) if text
        ]
        blocks += [f"> **Warning:** {escape_markdown(warning)}" for warning in report.warnings]
        blocks += _markdown_sections(comparison_sections(report))
    for run in runs:
        blocks += _markdown_run(run)
    return "\n\n".join(blocks) + "\n"


def _markdown_run(run: RunReport) -> Iterator[str]:
    yield f"# {escape_markdown(run.title)}"
    yield escape_markdown(" · ".join([f"Run {run.label}", *run.settings]))
    yield escape_markdown(run.headline)
    yield from (f"> **Warning:** {escape_markdown(warning)}" for warning in run.warnings)
    yield from (_markdown_table(table) for table in summary_section(run).tables)
    yield "A bold difference is significant at 5%."
    yield from _markdown_sections(run_sections(run))
    yield "## Methods"
    yield from map(escape_markdown, (run.methods, *run.notes))
    yield "\n".join(f"    {' '.join(each.signature.split())}" for each in run.languages.values())


def _markdown_sections(sections: Sequence[ReportSection]) -> Iterator[str]:
    for section in sections:
        yield f"## {section.title}"
        yield escape_markdown(section.text)
        for table in section.tables:
            if table.title:
                yield f"### {table.title}"
            yield _markdown_table(table)


def _markdown_table(table: ReportTable) -> str:
    lines = [
        [escape_markdown(column) for column in table.columns],
        [":--"] * len(table.name_columns) + ["--:"] * len(table.figure_columns),
    ]
    for row in table.rows:
        names = [escape_markdown(row.names[column]) for column in table.name_columns]
        lines.append(names + [_markdown_cell(row.figures[c]) for c in table.figure_columns])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_cell(cell: ReportCell) -> str:
    return f"**{escape_markdown(cell.text)}**" if cell.significant else escape_markdown(cell.text)
