"""`mmmlu report`: rebuild the report of finished runs."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mmmlu
from mmmlu.cli.options import Details, Json
from mmmlu.cli.output import print_table, stdout
from mmmlu.errors import MmmluError
from mmmlu.progress import log

if TYPE_CHECKING:
    from mmmlu.reporting.result import ReportResult

_LABEL_SOURCES = "a path, hf:NAME, or 'hub' for the published data set"
_WIDTH_IN_A_FILE = 120


def run(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="Folders that eval wrote.")],
    out: Annotated[
        Path | None,
        typer.Option(
            help="A folder (default: the run's), or one .html, .json, .csv, .md, .tex or .jsonl."
        ),
    ] = None,
    redux: Annotated[
        str | None, typer.Option(metavar="SOURCE", help=f"MMLU-Redux's findings: {_LABEL_SOURCES}.")
    ] = None,
    cultural_labels: Annotated[
        str | None, typer.Option(metavar="SOURCE", help=f"Global-MMLU's labels: {_LABEL_SOURCES}.")
    ] = None,
    common: Annotated[
        bool, typer.Option("--common", help="Keep only the items that every language has.")
    ] = False,
    baseline: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Compare each run with this one alone.")
    ] = None,
    max_drop: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS",
            help="Exit 1 if a language or the average clearly falls by more than this.",
        ),
    ] = None,
    details: Details = False,
    as_json: Json = False,
) -> None:
    """Report finished runs, with no model. Several runs make one table."""
    report = mmmlu.report(
        runs,
        out=out,
        redux=redux,
        cultural_labels=cultural_labels,
        common=common,
        baseline=baseline,
        max_drop=max_drop,
    )
    _show(report, as_json, details)
    if report.gate and not report.gate.passed:
        raise MmmluError(report.verdict)
    if report.gate:
        log.info("%s", report.verdict)


def show_report(run: Path, *, as_json: bool, details: bool) -> None:
    """Build, write and print the report that `eval` ends with."""
    _show(mmmlu.report(run), as_json, details)


def _show(report: "ReportResult", as_json: bool, details: bool) -> None:
    from mmmlu.reporting.text_files import render_json

    if as_json:
        print(render_json(report), end="", flush=True)
    else:
        _print_tables(report, details)
    for note in _each_once({each.label: each.notes for each in report.runs}):
        log.info("%s", note)
    for warning in _each_once({each.label: each.warnings for each in report.runs}):
        log.warning("%s", warning)
    for warning in report.warnings:
        log.warning("%s", warning)
    if not (as_json or details or report.comparison):
        log.info("Slices, categories and subjects are in the report. --details prints them too.")
    first, *others = report.files
    suffixes = ", ".join(dict.fromkeys(file.suffix for file in (*others, *report.attachments)))
    log.info("Report: %s%s", first, f" (also {suffixes})" if suffixes else "")


def _each_once(messages: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """The runs' messages. One that is not true of every run names those that it is true of."""
    for message in dict.fromkeys(message for each in messages.values() for message in each):
        names = [name for name, each in messages.items() if message in each]
        yield message if len(names) == len(messages) else f"{', '.join(names)}: {message}"


def _print_tables(report: "ReportResult", details: bool) -> None:
    from mmmlu.reporting.terminal import terminal_sections

    width = stdout.width if stdout.is_terminal else _WIDTH_IN_A_FILE
    for section in terminal_sections(report, width, details):
        stdout.print(section.title, style="bold", soft_wrap=True)
        for table in section.tables:
            print_table(table.columns, table.text_rows(), left=len(table.name_columns))
            stdout.print()
        if section.text:
            stdout.print(section.text, style="dim", end="\n\n", soft_wrap=True)
