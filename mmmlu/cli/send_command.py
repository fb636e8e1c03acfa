"""`mmmlu send`: write items to a file for a reviewer."""

from pathlib import Path
from typing import Annotated

import typer

import mmmlu
from mmmlu.cli.hints import with_downloads
from mmmlu.cli.options import Json, Lang, shared_options, translated_exam_options
from mmmlu.cli.output import print_json
from mmmlu.progress import counted


@shared_options(exam=translated_exam_options)
def run(
    exam: "mmmlu.Exam",
    lang: Lang,
    out: Annotated[Path, typer.Option(help="The file to write: FILE.xlf or FILE.xlsx.")],
    everything: Annotated[
        bool, typer.Option("--all", help="Every item, flagged or not, translated or not.")
    ] = False,
    top: Annotated[
        int | None,
        typer.Option(min=0, help="This many of the riskiest unsettled items, flagged or not."),
    ] = None,
    sample: Annotated[
        int, typer.Option(min=0, help="Add this many of the rest at random, for the error rate.")
    ] = 0,
    seed: Annotated[int, typer.Option(help="Which sample.")] = 0,
    as_json: Json = False,
) -> None:
    """Write the items to do to a file for a CAT tool or a spreadsheet."""
    result = mmmlu.send(
        exam, lang, out=out, everything=everything, top=top, sample=sample, seed=seed
    )
    if as_json:
        print_json(result)
        return
    for tag, sent in result.languages.items():
        if sent.file is None:
            hint = (
                f"{tag}: no item is flagged, so no file was written. Look for faults with "
                f"'{exam.command('qa', tag)}', or choose items with --top, --sample or --all."
            )
            none_left = f"{tag}: there is no such item, so no file was written."
            print(none_left if top is not None or sample else with_downloads(hint))
            continue
        empty = f" ({sent.untranslated:,} with no translation yet)" if sent.untranslated else ""
        print(f"{tag}: wrote {counted(sent.sent, 'item')}{empty} to {sent.file}.")
        print(
            f"  {counted(sent.words, 'English word')}: {sent.words - sent.repeated_words:,} new, "
            f"and {sent.repeated_words:,} in repeated sentences."
        )
        if sent.sampled:
            print(f"  Random sample: {counted(sent.sampled, 'item')}. Each needs a verdict.")
    if any(sent.file for sent in result.languages.values()):
        print("When it comes back, run: mmmlu receive FILE --reviewer NAME")
