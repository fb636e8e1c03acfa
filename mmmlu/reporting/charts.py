"""A report's charts as SVG files that stand alone, for a paper or a slide."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, isnan
from textwrap import wrap
from xml.sax.saxutils import escape

from rich.cells import cell_len

from mmmlu.formats.bilingual import with_stand_ins
from mmmlu.reporting.language_report import Calibration
from mmmlu.reporting.run_report import RunReport
from mmmlu.reporting.run_sections import LEVELS
from mmmlu.reporting.scales import PlotAxis, heat_limit, heat_strength, plot_axis
from mmmlu.reporting.tables import (
    ReportRow,
    ReportSection,
    ReportTable,
    accuracy_interval,
    language_label,
    points,
    with_interval,
)
from mmmlu.statistics import Estimate

# The page's light colours.
_INK, _QUIET, _RULE, _PANEL = "#1b1f24", "#59616b", "#e3e4e2", "#f3f3f0"
_TONES = {"level": _INK, "unsure": _QUIET, "loss": "#b84a00", "gain": "#0a62ad"}
_LOSS_FILL, _GAIN_FILL = "#f29645", "#69abe3"

# Sizes in pixels. The font is the reader's, so a character's width is a generous guess.
_MARGIN, _CHARACTER, _LINE, _ROW = 16, 7.2, 16, 22
_TRACK, _CELL, _SQUARE = 340, 48, 120
_LEAST_WIDTH, _MOST_WIDTH = 480, 2100
_ROWS_IN_ONE_PANEL = 40
_SQUARES_IN_A_ROW = 5


@dataclass(frozen=True)
class Chart:
    """`name` is the file's name."""

    name: str
    svg: str


@dataclass(frozen=True)
class _Drawing:
    """SVG elements, and the room that they take from their top left corner."""

    elements: str
    width: float
    height: float


def table_chart(
    section: ReportSection, table: ReportTable, prefix: str, source: str
) -> Chart | None:
    """The table's plot or heat map, if it has one. `source` says what was scored."""
    level = table.name_columns[-1].lower()
    if axis := plot_axis(table):
        drawing, key = _interval_plots(table, axis), _interval_key(table, axis)
        if level.capitalize() in LEVELS:
            title = f"{'Accuracy' if axis.is_accuracy else 'Gap'} by {level}"
        else:
            title = section.title if len(section.tables) == 1 else table.figure_columns[0]
    elif heat_limit([table]):
        drawing, key = _heat_map(table, heat_limit(section.tables)), section.text
        title = f"Heat map by {level}"
    else:
        return None
    return Chart(
        f"{prefix}{'-'.join(title.lower().split())}.svg", _svg(title, source, drawing, key)
    )


def reliability_chart(run: RunReport, prefix: str, source: str) -> Chart | None:
    squares = [
        _reliability_plot(language_label(lang), calibration)
        for lang, found in run.languages.items()
        if (calibration := found.health.calibration)
    ]
    if not squares:
        return None
    key = "Accuracy (up) against confidence (across). A larger dot holds more items."
    drawing = _grid(squares, _SQUARES_IN_A_ROW)
    return Chart(f"{prefix}reliability.svg", _svg("Reliability", source, drawing, key))


def _svg(title: str, source: str, drawing: _Drawing, key: str) -> str:
    width = max(drawing.width, _LEAST_WIDTH)
    above, below = _paragraph(source, width), _paragraph(key, width)
    heading = _Drawing(_text(0, 14, title, font_size=16, font_weight="bold"), width, _ROW)
    elements, y = [], float(_MARGIN)
    for part, space in ((heading, 0), (above, _LINE), (drawing, _LINE), (below, _MARGIN)):
        elements.append(_moved(part, _MARGIN, y))
        y += part.height + space
    width, height = ceil(width) + 2 * _MARGIN, ceil(y)
    return _element(
        "svg",
        _element("title", _escaped(f"{title}: {source}"))
        + _element("rect", width=width, height=height, fill="white")
        + "".join(elements),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        font_family="Helvetica, Arial, sans-serif",
        font_size=12,
        fill=_INK,
    )


def _interval_plots(table: ReportTable, axis: PlotAxis) -> _Drawing:
    """One panel, or for a long table one for each language, all on the same axis."""
    if len(table.rows) <= _ROWS_IN_ONE_PANEL or not any(row.lang for row in table.rows):
        return _interval_panel(table, table.rows, axis)
    by_language = defaultdict(list)
    for row in table.rows:
        by_language[row.lang].append(row)
    panels = [_interval_panel(table, rows, axis) for rows in by_language.values()]
    return _grid(panels, max(1, int(_MOST_WIDTH / panels[0].width)))


def _interval_panel(table: ReportTable, rows: Sequence[ReportRow], axis: PlotAxis) -> _Drawing:
    # Marks can lie close together, so their names take turns on two lines.
    top = _ROW + _LINE * min(len(table.marks), 2)
    bottom = top + _ROW * len(rows)
    elements, left = _names(table, rows, top)
    left += _LINE
    for tick in axis.ticks:
        x = left + _TRACK * axis.at(tick / 100)
        is_zero = tick == 0 and not axis.is_accuracy
        elements.append(_line(x, top, x, bottom, _QUIET if is_zero else _RULE))
        elements.append(_text(x, top - 7, axis.label(tick), text_anchor="middle", fill=_QUIET))
    for number, (name, accuracy) in enumerate(sorted(table.marks, key=lambda mark: mark[1])):
        x = left + _TRACK * axis.at(accuracy)
        elements.append(_line(x, top, x, bottom, _QUIET, stroke_dasharray="3 3"))
        elements.append(_text(x, top - 7 - _LINE * (1 + number % 2), name, text_anchor="middle"))
    right = left + _TRACK + _width("+100.0 [+100.0, +100.0]")
    for y, row in zip(count(top + _ROW // 2, _ROW), rows):
        if (plot := row.plot) and not isnan(plot.value):
            limits = f"{points(plot.value)} {accuracy_interval(plot)}"
            figure = limits if axis.is_accuracy else with_interval(plot)
            weight = "bold" if axis.tone(plot) in ("loss", "gain") else "normal"
            elements += _interval(plot, axis, left, y)
            elements.append(_text(right, y + 4, figure, text_anchor="end", font_weight=weight))
    elements.append(_line(0, top, right, top, _QUIET))
    return _Drawing("".join(elements), right, bottom)


def _interval(plot: Estimate, axis: PlotAxis, left: float, y: float) -> Iterator[str]:
    low, value, high = (left + _TRACK * axis.at(x) for x in (plot.low, plot.value, plot.high))
    tone = axis.tone(plot)
    dashes = "none" if axis.holds(plot.low, plot.high) else "4 3"
    yield _line(low, y, high, y, _TONES[tone], stroke_width=2, stroke_dasharray=dashes)
    if axis.holds(plot.value):
        fill = "white" if tone == "unsure" else _TONES[tone]
        yield _element(
            "circle", cx=value, cy=y, r=4, fill=fill, stroke=_TONES[tone], stroke_width=2
        )


def _interval_key(table: ReportTable, axis: PlotAxis) -> str:
    if axis.is_accuracy:
        return "Accuracy in percent, with its 95% interval."
    key = (
        f"{table.figure_columns[0]} in points, with its 95% interval. "
        "A filled dot is significant at 5%, and a hollow one is not."
    )
    if any(not plot.significant and plot.low * plot.high > 0 for plot in table.plots):
        key += " The test is stricter than the interval."
    if not all(axis.holds(plot.low, plot.high) for plot in table.plots):
        key += " A dashed interval runs off the axis."
    return key


def _heat_map(table: ReportTable, limit: int) -> _Drawing:
    elements, x = _names(table, table.rows, _ROW)
    for column in table.figure_columns:
        width = max(_CELL, _width(column) + 6)
        middle = x + width / 2
        elements.append(_text(middle, _ROW - 7, column, text_anchor="middle", fill=_QUIET))
        for y, row in zip(count(_ROW, _ROW), table.rows):
            cell = row.figures[column]
            if not isnan(cell.heat):
                elements.append(_box(x, y, width - 1, _ROW - 1, _heat_colour(cell.heat, limit)))
            weight = "bold" if cell.significant else "normal"
            elements.append(
                _text(middle, y + 15, cell.text, text_anchor="middle", font_weight=weight)
            )
        x += width
    y = _ROW * (len(table.rows) + 1) + _LINE
    low_end = f"-{limit} or worse"
    left = _width(low_end)
    elements.append(_text(0, y + 10, low_end, fill=_QUIET))
    for step in range(11):
        colour = _heat_colour((step - 5) * limit / 500, limit)
        elements.append(_box(left + 12 * step, y, 12, 12, colour))
    elements.append(_text(left + 142, y + 10, f"+{limit} or better", fill=_QUIET))
    return _Drawing("".join(elements), x, y + 12)


def _heat_colour(heat: float, limit: int) -> str:
    strength, full = heat_strength(heat, limit), _LOSS_FILL if heat < 0 else _GAIN_FILL
    channels = zip(bytes.fromhex(_PANEL[1:]), bytes.fromhex(full[1:]), strict=True)
    return "#" + bytes(round(pale + strength * (deep - pale)) for pale, deep in channels).hex()


def _reliability_plot(title: str, calibration: Calibration) -> _Drawing:
    left, top, total = _LINE, 2 * _LINE + 6, sum(bin_.n for bin_ in calibration.bins)
    right, bottom = left + _SQUARE, top + _SQUARE
    places = [
        (left + _SQUARE * bin_.confidence, bottom - _SQUARE * bin_.accuracy)
        for bin_ in calibration.bins
    ]
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
    elements = [
        _text(left, 12, title),
        _text(left, 12 + _LINE, f"ECE {points(calibration.ece)}", fill=_QUIET),
        _box(left, top, _SQUARE, _SQUARE, _PANEL),
        _line(left, bottom, right, top, _QUIET, stroke_dasharray="3 3"),
        _text(left - 10, top + 8, "1", fill=_QUIET),
        _text(left - 10, bottom + 12, "0", fill=_QUIET),
        _text(right - 6, bottom + 12, "1", fill=_QUIET),
        _element("polyline", points=path, fill="none", stroke=_TONES["gain"]),
    ]
    for (x, y), bin_ in zip(places, calibration.bins, strict=True):
        radius = 1.2 + 6.5 * (bin_.n / total) ** 0.5
        elements.append(_element("circle", cx=x, cy=y, r=radius, fill=_TONES["gain"]))
    return _Drawing("".join(elements), max(right, left + _width(title)), bottom + 12)


# Layout and elements


def _names(table: ReportTable, rows: Sequence[ReportRow], top: int) -> tuple[list[str], float]:
    """The rows' names under their headings, and their width. A language is named only once."""
    elements, x = [], 0.0
    for column in table.name_columns:
        elements.append(_text(x, top - 7, column, fill=_QUIET))
        for number, row in enumerate(rows):
            name, weight = row.names[column], "bold" if row.is_average else "normal"
            if x or not number or name != rows[number - 1].names[column]:
                elements.append(_text(x, top + _ROW * number + 15, name, font_weight=weight))
        x += max(map(_width, [column, *(row.names[column] for row in table.rows)])) + 8
    return elements, x


def _grid(panels: Sequence[_Drawing], columns: int) -> _Drawing:
    width = max(panel.width for panel in panels) + 2 * _MARGIN
    height = max(panel.height for panel in panels) + _MARGIN
    placed = [_moved(p, n % columns * width, n // columns * height) for n, p in enumerate(panels)]
    across, down = min(columns, len(panels)), ceil(len(panels) / columns)
    return _Drawing("".join(placed), across * width - 2 * _MARGIN, down * height - _MARGIN)


def _paragraph(text: str, width: float) -> _Drawing:
    # `wrap` counts characters, and those of some scripts are twice as wide.
    lines = wrap(text, int(1.15 * width * len(text) / _width(text))) if cell_len(text) else []
    elements = [_text(0, 12 + _LINE * n, line, fill=_QUIET) for n, line in enumerate(lines)]
    return _Drawing("".join(elements), width, _LINE * len(lines))


def _moved(drawing: _Drawing, x: float, y: float) -> str:
    return _element("g", drawing.elements, transform=f"translate({x:.0f} {y:.0f})")


def _box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return _element("rect", x=x, y=y, width=width, height=height, fill=fill)


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, **style: object) -> str:
    return _element("line", "", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **style)


def _text(x: float, y: float, text: str, **style: object) -> str:
    return _element("text", _escaped(text), x=x, y=y, **style)


def _element(tag: str, content: str = "", **attributes: object) -> str:
    """Attributes are never users' text. An underscore in their names stands for a hyphen."""
    pairs = (
        f'{name.replace("_", "-")}="{round(value, 1) if isinstance(value, float) else value}"'
        for name, value in attributes.items()
    )
    return f"<{' '.join((tag, *pairs))}>{content}</{tag}>"


def _escaped(text: str) -> str:
    return escape(with_stand_ins(" ".join(text.split())))


def _width(text: str) -> float:
    return _CHARACTER * cell_len(text)
