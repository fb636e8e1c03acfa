"""The report job: read finished runs, work out their figures, and write the files.

The figures come from `run_report` and `comparison`. They become tables in `run_sections` and
`comparison_sections`, which `terminal` prints and `writing` saves in each format.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os.path import normpath
from pathlib import Path, PurePath

from mmmlu.errors import MmmluError, UsageError
from mmmlu.garbage import rarely_collected
from mmmlu.hashing import digest
from mmmlu.reporting.comparison import compare, compare_averages, comparison_warnings
from mmmlu.reporting.gate import check_drops
from mmmlu.reporting.loaded_run import LoadedRun, load_run
from mmmlu.reporting.result import ReportResult
from mmmlu.reporting.run_report import report_run
from mmmlu.reporting.slices import match_labels, read_cultural_labels, read_redux
from mmmlu.reporting.writing import write_report
from mmmlu.store.runs import Run

RunName = Run | Path | str

# How `eval` ends the name of a folder that it names itself.
_HASH_ENDING = re.compile(r"-[0-9a-f]{8}$")
_COMPARISON = "comparison-"


@rarely_collected()
def report(
    runs: RunName | Sequence[RunName],
    *,
    out: Path | str | None = None,
    redux: Path | str | None = None,
    cultural_labels: Path | str | None = None,
    common: bool = False,
    baseline: RunName | None = None,
    max_drop: float | None = None,
) -> ReportResult:
    """Analyse finished runs, and write the page and the report's other files. No model is needed.

    `out` is a folder, or one file whose suffix names the format. By default, a run's report goes
    into its own folder and a comparison into a new one beside the first run. `redux` and
    `cultural_labels` are a path, `hf:NAME`, or `hub` for the published data set. `common` keeps
    only the items that every language of every run has.

    With a `baseline`, each run is compared with that one alone. `max_drop` is the most points by
    which a run may fall below it, in a language or on average; `gate.passed` is the verdict.
    """
    folders = _folders([runs] if isinstance(runs, RunName) else runs)
    if baseline is not None:
        (first,) = _folders([baseline])
        folders = [first, *(folder for folder in folders if folder.resolve() != first.resolve())]
    _check_gate(folders, baseline, max_drop)
    loaded = [load_run(name, folder) for name, folder in zip(_names(folders), folders, strict=True)]
    redux_labels = read_redux(redux) if redux else None
    culture_labels = read_cultural_labels(cultural_labels) if cultural_labels else None
    if len(loaded) > 1:
        loaded = _labelled(loaded)
    if common:
        loaded = _on_common_items(loaded)
    reports = (report_run(run, match_labels(run, redux_labels, culture_labels)) for run in loaded)
    result = ReportResult(tuple(reports), comparison={})
    if len(loaded) > 1:
        result = _compared(result, loaded, None if baseline is None else loaded[0], max_drop)
    # A narrowed report must not replace the whole one.
    stem = "report-common" if common and not out else "report"
    return write_report(result, loaded, Path(out or _default_out(folders)), stem)


def _check_gate(folders: Sequence[Path], baseline: RunName | None, max_drop: float | None) -> None:
    if baseline is not None and len(folders) == 1:
        raise UsageError(f"{folders[0]} is the baseline. Name another run to compare with it.")
    if max_drop is not None and baseline is None:
        raise UsageError("--max-drop needs a run to fall from. Add --baseline RUN.")
    if max_drop is not None and not 0 <= max_drop <= 100:
        raise UsageError(f"--max-drop is {max_drop:g}. Pass points from 0 to 100, such as 1.5.")


def _compared(
    result: ReportResult,
    runs: Sequence[LoadedRun],
    baseline: LoadedRun | None,
    max_drop: float | None,
) -> ReportResult:
    comparison, averages = compare(runs, baseline), compare_averages(runs, baseline)
    gate = None if max_drop is None else check_drops(runs, comparison, averages, max_drop)
    return replace(
        result,
        comparison=comparison,
        average_comparison=averages,
        baseline=baseline.name if baseline else None,
        gate=gate,
        warnings=(*comparison_warnings(runs, comparison), *(gate.doubts if gate else ())),
    )


def _folders(runs: Sequence[RunName]) -> list[Path]:
    """Each run once. A bare name is also looked for under runs/."""
    if not runs:
        raise UsageError("No run was named. Pass a folder that 'mmmlu eval' wrote.")
    folders: dict[Path, Path] = {}
    for run in runs:
        folder = run.folder if isinstance(run, Run) else Path(run)
        if not folder.exists() and ("runs" / folder).is_dir():
            folder = "runs" / folder
        folders.setdefault(folder.resolve(), folder)
    # `runs/*` also names the folders of earlier comparisons.
    return [f for f in folders.values() if not _is_comparison(f)] or list(folders.values())


def _is_comparison(folder: Path) -> bool:
    return folder.name.startswith(_COMPARISON) and not (folder / "items").exists()


def _names(folders: Sequence[Path]) -> list[str]:
    """Each run's name: its folder's, or its whole path if two folders have the same name."""
    names = [folder.resolve().name for folder in folders]
    uses = Counter(names)
    return [name if uses[name] == 1 else str(f) for name, f in zip(names, folders, strict=True)]


def _labelled(runs: Sequence[LoadedRun]) -> list[LoadedRun]:
    """Call a run by its model, unless the user named its folder or the model does not tell."""
    models = {PurePath(run.signature.model) for run in runs}

    def short(model: PurePath) -> str:
        """The shortest end of the model's path that no other model has, as `sft/final`."""
        ends = (model.parts[-count:] for count in range(1, len(model.parts)))
        own = (end for end in ends if sum(each.parts[-len(end) :] == end for each in models) == 1)
        return PurePath(*next(own, model.parts)).as_posix()

    def candidates(run: LoadedRun) -> list[str]:
        if not _HASH_ENDING.search(run.name):
            return [run.name]
        model, signature = short(PurePath(run.signature.model)), run.signature
        return [model, f"{model} ({signature.text} text)", f"{model} ({signature.protocol})"]

    uses = Counter(label for run in runs for label in candidates(run))
    return [
        replace(run, label=next((each for each in candidates(run) if uses[each] == 1), run.name))
        for run in runs
    ]


def _on_common_items(runs: Sequence[LoadedRun]) -> list[LoadedRun]:
    shared = set.intersection(*(run.common_ids() for run in runs))
    if not shared:
        raise MmmluError("No item was scored in all of these languages. Leave out --common.")
    return [run.narrowed(shared) for run in runs]


def _default_out(folders: Sequence[Path]) -> Path:
    if len(folders) == 1:
        return folders[0]
    beside = Path(normpath(folders[0] / ".."))
    return beside / f"{_COMPARISON}{digest(sorted(_names(folders)))[:8]}"
