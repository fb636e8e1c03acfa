"""`mmmlu review`: serve the review page until Ctrl+C."""

import gc
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import mmmlu
from mmmlu.cli.options import Json, Lang, shared_options, translated_exam_options
from mmmlu.progress import log


@shared_options(exam=translated_exam_options)
def run(
    exam: "mmmlu.Exam",
    lang: Lang = "all",
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="8642 if it is free; 0 picks any.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="Listen here, such as 0.0.0.0, behind a secret link.")
    ] = None,
    public_name: Annotated[
        str, typer.Option(help="The names by which others reach this machine: a,b.")
    ] = "",
    reviewer: Annotated[str | None, typer.Option(help="The name that the page suggests.")] = None,
    ranking_run: Annotated[
        Path | None,
        typer.Option("--run", help="Lift items that this run got right only in English."),
    ] = None,
    sample: Annotated[
        int,
        typer.Option(min=0, help="Mix in this many random unflagged items, for the error rate."),
    ] = 0,
    seed: Annotated[int, typer.Option(help="Which sample.")] = 0,
    as_json: Json = False,
) -> None:
    """Serve a page on which translators review the flagged items."""
    names = public_name.replace(",", " ").split()
    server = mmmlu.review(
        exam,
        lang,
        port=port,
        host=host,
        public_names=names,
        reviewer=reviewer,
        run=ranking_run,
        sample=sample,
        seed=seed,
    )
    gc.freeze()  # Or the collector would stall the page to search the whole exam for cycles.
    with server, suppress(KeyboardInterrupt):
        print(json.dumps({"url": server.url}) if as_json else server.url, flush=True)
        if host or names:
            log.warning("Anyone with this link can edit, and plain HTTP does not hide it.")
        log.info("Open the link in a browser. Each save is on disk at once; Ctrl+C stops the page.")
        server.wait()
