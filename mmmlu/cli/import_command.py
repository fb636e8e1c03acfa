"""`mmmlu import`: bring in a delivery, and list what was repaired or held back."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import mmmlu
from mmmlu.cli.hints import with_downloads
from mmmlu.cli.options import DryRun, Encoding, Json, Strict, exam_options, shared_options
from mmmlu.cli.output import print_json, print_table
from mmmlu.errors import UsageError
from mmmlu.models.load import SMALL_EMBEDDER
from mmmlu.progress import counted

if TYPE_CHECKING:
    from mmmlu.importing.job import LanguageImport

# Of one kind. The rest are counted, and listed by --json and in the delivery's report.
_MOST_SHOWN = 20
# These repairs cannot change what an item says, so nobody needs to check each one.
_HARMLESS = {
    "number": "that a spreadsheet had retyped, put back as in English",
    "entity": "with HTML entities, decoded",
}


@shared_options(exam=exam_options)
def run(
    exam: "mmmlu.Exam",
    path: Annotated[
        str | None, typer.Argument(metavar="PATH|hf:NAME", help="A file, a folder or a data set.")
    ] = None,
    lang: Annotated[
        str, typer.Option(help="A language tag, a comma list, or 'all' that the source names.")
    ] = "all",
    origin: Annotated[
        Literal["human", "machine"], typer.Option(help="Who made the translation.")
    ] = "human",
    licence: Annotated[
        str | None, typer.Option("--licence", "--license", help="A note of its licence.")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="Other column names: question=Frage,A=Wahl1,answer=Lösung.")
    ] = None,
    encoding: Encoding = None,
    embedding_model: Annotated[
        str, typer.Option(metavar="MODEL", help="Settles rows in doubt, or 'none'.")
    ] = SMALL_EMBEDDER,
    withdraw: Annotated[
        str | None, typer.Option(metavar="DELIVERY", help="Stop a delivery from counting.")
    ] = None,
    dry_run: DryRun = False,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Import translations, placing each row on its English item by its content."""
    if withdraw is not None and path is None:
        _withdraw(exam, lang, withdraw, dry_run, as_json)
        return
    if path is None or withdraw is not None:
        raise UsageError("Pass either what to import (PATH or hf:NAME), or --withdraw DELIVERY.")
    result = mmmlu.import_translations(
        exam,
        lang,
        path,
        origin=origin,
        licence=licence,
        columns=columns,
        encoding=encoding,
        embedding_model=embedding_model,
        dry_run=dry_run,
    )
    if as_json:
        print_json(result)
    else:
        for tag, outcome in result.languages.items():
            _print_rows(outcome)
            _print_summary(exam, tag, outcome, dry_run)
        imported = [tag for tag, outcome in result.languages.items() if outcome.imported]
        if imported and not dry_run:
            tags = ",".join(imported)
            print(with_downloads(f"Next: {exam.command('qa', tags)}"))
            print(f"Or, to score a model at once: {exam.command('eval', tags)} --model MODEL")
    if strict and any(outcome.held_back for outcome in result.languages.values()):
        raise typer.Exit(1)


def _withdraw(exam: "mmmlu.Exam", lang: str, delivery: str, dry_run: bool, as_json: bool) -> None:
    result = mmmlu.withdraw(exam, lang, delivery, dry_run=dry_run)
    if as_json:
        print_json(result)
        return
    for tag, outcome in result.languages.items():
        verb = "would stop" if dry_run else "have stopped"
        done = f"its {outcome.withdrawn:,} items {verb} counting. It stays on disk"
        print(f"{tag}: {outcome.delivery}: {done if outcome.withdrawn else 'already withdrawn'}.")


def _print_rows(outcome: "LanguageImport") -> None:
    for kind, what in _HARMLESS.items():
        if same := [repair for repair in outcome.repaired if repair.kind == kind]:
            example = f"{same[0].file}, row {same[0].row}: {same[0].reason}"
            print(f"{counted(len(same), 'cell')} {what} (first: {example}). --json lists all.")
    listed = [repair for repair in outcome.repaired if repair.kind not in _HARMLESS]
    lines = [(r.kind, r.file, str(r.row), r.id, r.reason) for r in listed]
    lines += [("held back", h.file, str(h.row), "", h.reason) for h in outcome.held_back]
    shown = []
    for kind, count in Counter(line[0] for line in lines).items():
        shown += [line for line in lines if line[0] == kind][:_MOST_SHOWN]
        if count > _MOST_SHOWN:
            shown.append((kind, "", "", "", f"and {count - _MOST_SHOWN:,} more: see --json"))
    if shown:
        print_table(["What", "File", "Row", "Item", "Why"], shown, left=5)
        print()


def _print_summary(exam: "mmmlu.Exam", tag: str, outcome: "LanguageImport", dry_run: bool) -> None:
    counts = {
        "repaired": len({repair.id for repair in outcome.repaired}),
        "held back": len(outcome.held_back),
        "trimmed of stray spaces or normalised": outcome.tidied,
        "outside the chosen items": outcome.outside,
    }
    verb = "would be imported" if dry_run else "imported"
    if outcome.unchanged:
        verb = "already here, so nothing changed"
    delivery = f" (delivery {outcome.delivery})" if outcome.delivery else ""
    rest = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    print(f"{tag}: {counted(outcome.imported, 'row')} {verb}{delivery}{rest}.")
    if sheet := outcome.held_back_file:
        print(f"Correct the rows in {sheet}, giving each its id. Then run:")
        print(f"  {exam.command(f'import {sheet}', tag)}")
