"""Sections, tables and cells, which every output of a report shows.

Figures are written as points out of 100, with a dash where there is none.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan, nan

from rich.cells import cell_len

from mmmlu.languages import language_name
from mmmlu.reporting.scores import Difference, Gap, Score
from mmmlu.statistics import ALPHA, Estimate
from mmmlu.store.runs import UNKNOWN

_NO_FIGURE = "–"
_SPACE_BETWEEN_COLUMNS = 3


@dataclass(frozen=True)
class FlipGroup:
    """The flipped items behind a gap: a language's, or those of one category or subject."""

    lang: str
    gap: Gap
    category: str = ""
    subject: str = ""


@dataclass(frozen=True)
class ReportCell:
    """A figure. The page sorts it by `order`, colours it by `heat`, and links it to `flips`."""

    text: str
    order: float = nan
    significant: bool = False
    heat: float = nan
    flips: FlipGroup | None = None


@dataclass(frozen=True)
class ReportRow:
    """The words that name a row, and then its figures, each under its column's heading.

    The page draws `plot` between the two, and can filter a long table by `lang`. A row that
    `is_average` sums up the rows below it.
    """

    names: Mapping[str, str]
    figures: Mapping[str, ReportCell]
    plot: Estimate | None = None
    lang: str = ""
    is_average: bool = False


@dataclass(frozen=True)
class ReportTable:
    """Rows that all have the same headings. A column that is empty in every row is not shown.

    `marks` are labelled lines across a plot of accuracies. Without them, the plot is of
    differences. A table that has a `title` is detail, which the page shows only on a click.
    """

    rows: Sequence[ReportRow]
    marks: Sequence[tuple[str, float]] = ()
    title: str = ""

    @cached_property
    def name_columns(self) -> list[str]:
        return [column for column in self.rows[0].names if any(r.names[column] for r in self.rows)]

    @cached_property
    def figure_columns(self) -> list[str]:
        return [
            column
            for column in self.rows[0].figures
            if any(row.figures[column].text != _NO_FIGURE for row in self.rows)
        ]

    @property
    def columns(self) -> list[str]:
        return self.name_columns + self.figure_columns

    @property
    def plots(self) -> list[Estimate]:
        """The rows' plots that have a value."""
        return [row.plot for row in self.rows if row.plot and not isnan(row.plot.value)]

    def text_rows(self) -> list[list[str]]:
        return [
            [row.names[column] for column in self.name_columns]
            + [row.figures[column].text for column in self.figure_columns]
            for row in self.rows
        ]

    def with_figures(self, columns: Collection[str]) -> "ReportTable":
        """The same table with only these columns of figures."""
        rows = [replace(r, figures={c: r.figures[c] for c in columns}) for r in self.rows]
        return replace(self, rows=rows)

    def parts(self, width: int, measure: Callable[[str], int] = cell_len) -> list["ReportTable"]:
        """Cut the table into parts of at most `width` characters, each with the rows' names.

        An interval stays beside its figure.
        """
        texts = zip(self.columns, *self.text_rows(), strict=True)
        widths = [max(map(measure, column)) + _SPACE_BETWEEN_COLUMNS for column in texts]
        names = len(self.name_columns)
        room = width + _SPACE_BETWEEN_COLUMNS - sum(widths[:names])
        width_of = dict(zip(self.figure_columns, widths[names:], strict=True))
        groups: list[list[str]] = []
        for column in self.figure_columns:
            if groups and "95%" in column:
                groups[-1].append(column)
            else:
                groups.append([column])
        parts: list[list[str]] = [[]]
        for group in groups:
            if parts[-1] and sum(width_of[column] for column in parts[-1] + group) > room:
                parts.append([])
            parts[-1] += group
        return [self.with_figures(part) for part in parts]


@dataclass(frozen=True)
class ReportSection:
    """`key` is the section's anchor in the page."""

    key: str
    title: str
    text: str
    tables: Sequence[ReportTable]


def with_rows(*sections: ReportSection) -> list[ReportSection]:
    """The sections without their empty tables. A section that has no table left is dropped."""
    return [
        replace(section, tables=tables)
        for section in sections
        if (tables := [table for table in section.tables if table.rows])
    ]


# Cells

EMPTY = ReportCell(_NO_FIGURE)


def count_cell(count: int) -> ReportCell:
    return ReportCell(f"{count:,}", count)


def points_cell(fraction: float) -> ReportCell:
    return ReportCell(points(fraction), fraction)


def estimate_cell(estimate: Estimate | None) -> ReportCell:
    """A difference and its interval in one cell."""
    if estimate is None or isnan(estimate.value):
        return EMPTY
    return ReportCell(with_interval(estimate), estimate.value, estimate.significant)


def accuracy_cells(score: Score, heading: str = "Accuracy") -> dict[str, ReportCell]:
    return {
        "Items": count_cell(score.n),
        heading: points_cell(score.accuracy),
        "95% interval": ReportCell(accuracy_interval(score), score.low) if score.n else EMPTY,
    }


def difference_cells(
    found: Difference,
    heading: str,
    sides: tuple[str, str],
    *,
    p_adjusted: float | None = None,
    flips: FlipGroup | None = None,
) -> dict[str, ReportCell]:
    """A difference in full. `sides` are the headings of its two accuracies, the baseline last."""
    p_heading, p = ("p", found.p_value) if p_adjusted is None else ("p (Holm)", p_adjusted)
    return {
        heading: ReportCell(
            signed(found.value), found.value, found.significant, flips=flips if found.n else None
        ),
        "95% interval": ReportCell(_interval(found), found.low),
        p_heading: ReportCell(p_text(p), p) if found.n else EMPTY,
        "Items": count_cell(found.n),
        sides[0]: points_cell(found.accuracy),
        sides[1]: points_cell(found.baseline_accuracy),
        "Lost": count_cell(found.lost),
        "Gained": count_cell(found.gained),
        "Same answer": points_cell(found.agreement),
    }


# Values as text


def points(fraction: float, decimals: int = 1) -> str:
    return _NO_FIGURE if isnan(fraction) else f"{100 * fraction:.{decimals}f}"


def signed(fraction: float, decimals: int = 1) -> str:
    """Points with their sign. A figure that rounds to zero has none."""
    text = points(fraction, decimals)
    if isnan(fraction) or float(text) == 0:
        return text.removeprefix("-")
    return f"+{text}" if fraction > 0 else text


def with_interval(estimate: Estimate) -> str:
    if isnan(estimate.value):
        return _NO_FIGURE
    return f"{signed(estimate.value)} {_interval(estimate)}"


def _interval(estimate: Estimate) -> str:
    if isnan(estimate.value):
        return _NO_FIGURE
    return f"[{signed(estimate.low)}, {signed(estimate.high)}]"


def accuracy_interval(accuracy: Score | Estimate) -> str:
    return f"[{points(accuracy.low)}, {points(accuracy.high)}]"


def p_text(p: float) -> str:
    """A p-value, never rounded to zero, nor from a significant one up to the threshold."""
    if p < 0.001:
        return "<0.001"
    return f"<{ALPHA}" if p < ALPHA == round(p, 3) else f"{p:.3f}"


def average_label(languages: Sequence[str]) -> str:
    return f"Average of {len(languages)} languages"


def language_label(lang: str) -> str:
    return f"{language_name(lang)} ({lang})"


def last_characters(text: str, count: int) -> str:
    return f"…{text[-count:]}" if len(text) > count else text


def setting_text(setting: object) -> str:
    return UNKNOWN if setting is None else str(setting)
