"""Write a report: one file in the format that its name gives, or a folder of them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from mmmlu.errors import UsageError
from mmmlu.reporting.charts import Chart
from mmmlu.reporting.flipped import render_flipped
from mmmlu.reporting.latex import render_latex
from mmmlu.reporting.loaded_run import LoadedRun
from mmmlu.reporting.page import render_page
from mmmlu.reporting.result import ReportResult
from mmmlu.reporting.text_files import render_csv, render_json, render_markdown
from mmmlu.store.outputs import StagedOutputs, listed_files, write_outputs
from mmmlu.store.runs import check_not_run_data, is_run

_IN_A_FOLDER = (".html", ".json", ".csv", ".md")
# Not `.7b`: a folder is often named after its model.
_FILE_TYPE = re.compile(r"\.[a-z]{2,4}", re.IGNORECASE)


def write_report(
    report: ReportResult, loaded: Sequence[LoadedRun], out: Path, stem: str
) -> ReportResult:
    """Return the report with the paths that were written. `stem` names the files in a folder."""
    check_not_run_data(out)
    page = cache(lambda: render_page(report, loaded))
    renderers: dict[str, Callable[[], Iterable[bytes]]] = {
        ".html": lambda: page().html,
        ".json": lambda: [render_json(report).encode()],
        ".csv": lambda: [render_csv(report).encode()],
        ".md": lambda: [render_markdown(report).encode()],
        ".tex": lambda: [render_latex(report).encode()],
        ".jsonl": lambda: render_flipped(loaded),
    }

    def write(paths: Iterable[Path], folder: Path | None = None) -> None:
        with StagedOutputs() as staged:
            for path in paths:
                staged.add(path, renderers[path.suffix.lower()]())
            write_outputs(staged.files, folder=folder)

    if out.suffix.lower() in renderers and not out.is_dir():
        write([out])
        return replace(report, files=(out,))
    if _FILE_TYPE.fullmatch(out.suffix) and not out.is_dir():
        raise UsageError(
            f"A report cannot be a {out.suffix} file. Pass --out a folder, or a file that ends "
            f"in one of {', '.join(renderers)}."
        )
    files = tuple(out / f"{stem}{suffix}" for suffix in _IN_A_FOLDER)
    # The flipped items of a comparison would only repeat those in each run's own folder.
    flipped = () if report.comparison else (out / f"{stem}-flipped.jsonl",)
    run_folder = out if is_run(out) else None
    write((*files, *flipped), run_folder)
    charts = _write_charts(page().charts, out / stem.replace("report", "charts"), run_folder)
    return replace(report, files=files, attachments=(*flipped, *charts))


def _write_charts(charts: Sequence[Chart], folder: Path, run_folder: Path | None) -> list[Path]:
    """The charts of an earlier report go. A run lists them with its own files."""
    files = {folder / chart.name: chart.svg.encode() for chart in charts}
    listed_in = run_folder or folder
    stale = [p for p in listed_files(listed_in) if p.parent == folder and p not in files]
    if files or stale:
        write_outputs(files, outdated=stale, folder=listed_in)
    return list(files)
