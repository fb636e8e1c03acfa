"""A report as one HTML page that needs no network and no other file."""

import zlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from math import isnan

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from rich.cells import cell_len

from mmmlu.package_data import DATA
from mmmlu.progress import counted
from mmmlu.reporting.charts import Chart, reliability_chart, table_chart
from mmmlu.reporting.comparison_sections import comparison_sections
from mmmlu.reporting.flipped import flipped_for_page
from mmmlu.reporting.loaded_run import LoadedRun
from mmmlu.reporting.result import ReportResult
from mmmlu.reporting.run_sections import run_sections, summary_section
from mmmlu.reporting.scales import heat_limit, heat_strength, plot_axis
from mmmlu.reporting.tables import ReportTable, language_label, points, with_interval

ITEM_BYTES = 11_000_000
"""The most that the flipped items may add to the page."""
_FOLDER = DATA / "report"
# The most characters of a table that fit across A4 or Letter paper, once long names wrap.
_PRINT_WIDTH = 170
_WRAPPED_NAME = 22


@dataclass(frozen=True)
class ReportPage:
    """`html` is in parts, to save a copy. `charts` are those that the page's buttons save."""

    html: list[bytes]
    charts: list[Chart]


def render_page(report: ReportResult, loaded: Sequence[LoadedRun]) -> ReportPage:
    """`loaded` are the same runs, whose items the page quotes."""
    script = (_FOLDER / "page.js").read_text(encoding="utf-8")
    charts: list[Chart] = []

    def packed(chart: Chart) -> str:
        charts.append(chart)
        return b64encode(zlib.compress(chart.svg.encode())).decode()

    parts = _template().generate(
        report=report,
        comparison=comparison_sections(report),
        flipped=[flipped_for_page(run, ITEM_BYTES // len(loaded)) for run in loaded],
        packed=packed,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    return ReportPage([part.encode() for part in parts], charts)


def _printed_parts(table: ReportTable) -> list[ReportTable]:
    """A table with a plot has few enough columns to fit whole."""
    if plot_axis(table):
        return [table]
    return table.parts(_PRINT_WIDTH, lambda text: min(cell_len(text), _WRAPPED_NAME))


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.globals |= {
        "counted": counted,
        "heat_limit": heat_limit,
        "heat_strength": heat_strength,
        "isnan": isnan,
        "language_label": language_label,
        "plot_axis": plot_axis,
        "points": points,
        "printed_parts": _printed_parts,
        "reliability_chart": reliability_chart,
        "run_sections": run_sections,
        "summary_section": summary_section,
        "table_chart": table_chart,
        "with_interval": with_interval,
    }
    return environment.get_template("page.html")
