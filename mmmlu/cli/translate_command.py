"""`mmmlu translate`: machine-translate the exam, or redo what is flagged."""

from typing import TYPE_CHECKING, Annotated

import typer

import mmmlu
from mmmlu.cli.hints import with_downloads
from mmmlu.cli.options import (
    DryRun,
    Json,
    Lang,
    Strict,
    check_model_path,
    exam_options,
    model_options,
    shared_options,
    worker_options,
)
from mmmlu.cli.output import print_json, print_table
from mmmlu.models.language_model import ModelSpec
from mmmlu.progress import log, some_of
from mmmlu.translator import DEFAULT_TRANSLATOR
from mmmlu.workers.pool import Workers

if TYPE_CHECKING:
    from mmmlu.translating.results import TranslateResult

_ITEMS_SHOWN = 5


@shared_options(
    lambda values: check_model_path(values["model_name"]),
    exam=exam_options,
    model=model_options(DEFAULT_TRANSLATOR, purpose="The translator"),
    workers=worker_options,
)
def run(
    exam: "mmmlu.Exam",
    model: ModelSpec,
    workers: Workers,
    lang: Lang,
    flagged: Annotated[
        bool,
        typer.Option("--flagged", help="Redo only the machine text that has a serious flag."),
    ] = False,
    dry_run: DryRun = False,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Machine-translate the exam and its shots, keeping numbers, formulas and keys."""
    result = mmmlu.translate(
        exam, lang, model=model, dry_run=dry_run, workers=workers, flagged=flagged
    )
    _warn_of_failures(result)
    if as_json:
        print_json(result)
    elif dry_run:
        _print_plan(result)
    elif flagged:
        _print_redone(exam, result)
    else:
        _print_translated(exam, result)
    languages = result.languages.values()
    unanswered = any(not failure.rejected for found in languages for failure in found.failures)
    faulty = any(found.failed or found.flagged for found in languages)
    if unanswered or (strict and faulty):
        raise typer.Exit(1)


def _print_translated(exam: "mmmlu.Exam", result: "TranslateResult") -> None:
    rows = [
        [tag, found.translated, found.reused, found.failed, found.replaced, len(found.flagged)]
        for tag, found in result.languages.items()
    ]
    print_table(["Language", "Translated", "Reused", "Failed", "Replaced", "Flagged"], rows)
    if any(found.flagged for found in result.languages.values()):
        print("\nA flagged item has a fault that no retry fixed. QA and review show it.")
        print("To have a stronger model redo such items, add --flagged --model MODEL.")
    if done := [tag for tag, found in result.languages.items() if found.translated or found.reused]:
        print(with_downloads(f"\nNext: {exam.command('qa', ','.join(done))}"))


def _print_redone(exam: "mmmlu.Exam", result: "TranslateResult") -> None:
    rows, notes = [], []
    for tag, found in result.languages.items():
        if not (redone := found.redone):
            continue
        counts = [len(redone.kept), len(redone.not_kept), found.failed]
        rows.append([tag, sum(counts), *counts, len(found.flagged)])
        if redone.kept:
            notes.append(f"{tag}: the new text was kept for {some_of(redone.kept)}.")
        notes += [
            f"{tag}: {item.id} keeps its old text. {item.reason}"
            for item in redone.not_kept[:_ITEMS_SHOWN]
        ]
        if (more := len(redone.not_kept) - _ITEMS_SHOWN) > 0:
            notes.append(f"{tag}: {more:,} more keep their old text; --json lists them.")
        if redone.with_reviewers:
            notes.append(f"{tag}: left to the reviewers: {some_of(redone.with_reviewers)}.")
    print_table(["Language", "Redone", "Kept", "Not kept", "Failed", "Still flagged"], rows)
    if not any(found.translated or found.flagged for found in result.languages.values()):
        notes.insert(0, "No unreviewed machine text has a serious flag.")
    print("", *notes, sep="\n")
    if changed := [tag for tag, found in result.languages.items() if found.translated]:
        print("\nOnly the rule checks have read the new text.")
        print(with_downloads(f"Next: {exam.command('qa', ','.join(changed))}"))


def _print_plan(result: "TranslateResult") -> None:
    rows = [
        [tag, found.translated, found.words, found.reused, found.replaced]
        for tag, found in result.languages.items()
    ]
    print_table(["Language", "Items to translate", "Words", "Reused", "Replaced"], rows)
    print(f"\nModel:    {result.model}")
    print(f"Licence:  {result.licence or 'not stated'}")
    print(f"Download: {result.download or 'none'}")
    print("\nThis was a dry run: nothing was changed.")


def _warn_of_failures(result: "TranslateResult") -> None:
    for tag, found in result.languages.items():
        for failure in found.failures[:_ITEMS_SHOWN]:
            log.warning(
                "%s was not translated into %s: %s.", failure.id, tag, failure.reason.rstrip(".")
            )
        if found.failed > _ITEMS_SHOWN:
            log.warning("%d more failed; --json lists them.", found.failed - _ITEMS_SHOWN)
        if found.failed:
            log.info(
                "Run the command again to retry them (with --batch-files, in a new folder), "
                "or pass --model another."
            )
