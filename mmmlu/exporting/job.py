"""The export job: translations with their English key, in formats that other tools read."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmmlu.errors import MmmluError, UsageError, unknown
from mmmlu.exporting.card import (
    FACTS,
    FACTS_NAME,
    PART_FOLDERS,
    README,
    CardFacts,
    card_facts,
    is_export,
    render_card,
)
from mmmlu.exporting.layouts import FILE_LAYOUTS, group_name, split_files, task_files
from mmmlu.exporting.rows import LanguageRows, gather_rows
from mmmlu.garbage import rarely_collected
from mmmlu.languages import Languages
from mmmlu.progress import log
from mmmlu.store.entries import TextKind
from mmmlu.store.exam import Exam
from mmmlu.store.outputs import StagedOutputs, listed_files, write_outputs
from mmmlu.store.runs import check_not_run_data


@dataclass(frozen=True)
class ExportedLanguage:
    """`left_out` lists the stale, rejected and conflicted items, by that reason.

    `review` counts the rows by review state. `verified` rows were read by a person, and have no
    serious flag open.
    """

    path: Path
    exported: int
    splits: dict[str, int]
    origins: dict[str, int]
    left_out: dict[str, list[str]]
    review: dict[str, int] = field(default_factory=dict)
    verified: int = 0


@dataclass(frozen=True)
class ExportResult:
    languages: dict[str, ExportedLanguage]


@rarely_collected()
def export(
    exam: Exam,
    lang: Languages,
    out: Path | str,
    *,
    format: str | None = None,
    text: TextKind = "current",
    licence: str | None = None,
    reviewer_names: bool = False,
) -> ExportResult:
    """Write every item that has text, with its English, key, origin, review state and open flags.

    `format` is jsonl, csv, parquet, or one of the folders dataset and lm-eval. It defaults to
    the suffix of `out`, and without one to dataset. Several languages make a file each. A folder
    keeps the other languages that it has. Its card states `licence`, or else those of the sources.
    Reviewers are named only with `reviewer_names`.
    """
    out = Path(out)
    format = _choose_format(out, format)
    _check_destination(exam, out, is_folder=format in PART_FOLDERS)
    tags = exam.select_languages(lang)
    languages: dict[str, ExportedLanguage] = {}
    facts: dict[Path, CardFacts] = {}

    def stage(tag: str, language: LanguageRows) -> None:
        if not language.rows:
            return
        path = out
        if format in FILE_LAYOUTS:
            path = out.with_stem(f"{out.stem}_{tag}") if len(tags) > 1 else out
            staged.add(path, FILE_LAYOUTS[format](language.rows))
        else:
            part = out / PART_FOLDERS[format] / tag
            facts[part] = card_facts(exam, language, licence)
            staged.add(part / FACTS_NAME, FACTS.document(facts[part]))
            for name, content in _part_files(format, exam, tag, language).items():
                staged.add(part / name, content)
        languages[tag] = _summary(path, language)

    with StagedOutputs() as staged:
        for tag in tags:
            stage(tag, gather_rows(exam, tag, text, reviewer_names))
        _report_empty(exam, tags, languages, text)
        if format in FILE_LAYOUTS:
            write_outputs(staged.files)
        else:
            staged.add(out / README, render_card(out, exam, facts))
            old = [p for p in listed_files(out) if p.parent in facts and p not in staged.files]
            write_outputs(staged.files, outdated=old, folder=out)
    return ExportResult(languages)


def _report_empty(exam: Exam, tags: Sequence[str], found: Collection[str], text: TextKind) -> None:
    """Warn of the languages that have nothing to export. If that is all of them, it is an error."""
    if empty := ", ".join(tag for tag in tags if tag not in found):
        kind = "" if text == "current" else f"{text} "
        problem = f"None of the chosen items has {kind}text in {empty} to export."
        if not found:
            status = exam.whole().command("status", "all")
            raise MmmluError(f"{problem} See what there is with '{status}'.")
        log.warning("%s", problem)


def _choose_format(out: Path, format: str | None) -> str:
    suffix = out.suffix.lower().removeprefix(".")
    # The `.0` of `mmlu-ja-v1.0` is not a file type.
    format = format or (suffix if suffix[:1].isalpha() else "dataset")
    if format not in (known := [*FILE_LAYOUTS, *PART_FOLDERS]):
        raise unknown("export format", format, known)
    if format in FILE_LAYOUTS and out.is_dir():
        raise UsageError(f"--out {out} is a folder. Name a file, as in {out / 'items'}.{format}.")
    return format


def _check_destination(exam: Exam, out: Path, is_folder: bool) -> None:
    """Refuse to write into the English source, the translations, a run or an unrelated folder."""
    check_not_run_data(out)
    kept = [Path(exam.benchmark.source), *map(exam.folder, exam.languages())]
    for place in kept:
        if out.resolve().is_relative_to(place.resolve()):
            raise UsageError(f"--out {out} would write into {place}. Choose another path.")
    if is_folder and not is_export(out) and _holds_files(out):
        raise UsageError(f"{out} holds other files. Pass --out a new or empty folder.")


def _holds_files(path: Path) -> bool:
    """Hidden files do not count, nor do the empty folders that a failed export leaves."""
    return path.is_file() or any(map(_holds_files, path.glob("[!.]*")))


def _part_files(format: str, exam: Exam, tag: str, language: LanguageRows) -> dict[str, bytes]:
    """One language's files in a folder, by name."""
    if format == "dataset":
        return split_files(language.rows)
    return task_files(exam, group_name(exam.benchmark.name, tag), language.rows)


def _summary(path: Path, language: LanguageRows) -> ExportedLanguage:
    rows = language.rows
    return ExportedLanguage(
        path,
        exported=len(rows),
        splits=dict(Counter(row.item.split for row in rows)),
        origins=dict(Counter(row.origin for row in rows)),
        left_out=language.left_out,
        review=dict(Counter(row.review for row in rows)),
        verified=sum(row.verified for row in rows),
    )
