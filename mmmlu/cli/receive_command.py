"""`mmmlu receive`: take back a file from a reviewer, and list what it changed."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mmmlu
from mmmlu.cli.options import Encoding, Json, Strict, is_from_file
from mmmlu.cli.output import print_json, print_table

if TYPE_CHECKING:
    from mmmlu.reviewing.receiving import ChangedField, Received

_MOST_LISTED = 20
_SHOWN_CHARACTERS = 88
_ONLY_IF_LOST = "Only for a file that has lost its references."


def run(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The XLIFF file or the sheet that came back.")
    ],
    reviewer: Annotated[str, typer.Option(help="Whose work it is.")],
    encoding: Encoding = None,
    lang: Annotated[str | None, typer.Option(help=_ONLY_IF_LOST)] = None,
    benchmark: Annotated[str | None, typer.Option(help=_ONLY_IF_LOST)] = None,
    source: Annotated[
        str | None, typer.Option(help="Where the English items are, if they have moved.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what the file would change, and write nothing.")
    ] = False,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Take back a file that 'mmmlu send' wrote."""
    # The file says where it belongs, which need not be the workspace's usual place.
    lang = None if is_from_file(context, "lang") else lang
    benchmark = None if is_from_file(context, "benchmark") else benchmark
    source = None if is_from_file(context, "source") else source
    result = mmmlu.receive(
        file,
        reviewer=reviewer,
        encoding=encoding,
        lang=lang,
        benchmark=benchmark,
        source=source,
        dry_run=dry_run,
    )
    if as_json:
        print_json(result)
    else:
        for tag, received in result.languages.items():
            _show(tag, received, dry_run)
        if dry_run:
            print("\nNothing was written. Run this without --dry-run to take the file.")
    if strict and any(map(_leaves_work, result.languages.values())):
        raise typer.Exit(1)


def _leaves_work(received: "Received") -> bool:
    waiting = (received.conflicts, received.unfinished, received.stale, received.flagged)
    return bool(received.skipped or received.unanswered) or any(waiting)


def _show(tag: str, received: "Received", with_changes: bool) -> None:
    counts = {
        "Edited": received.edited,
        "Accepted": received.accepted,
        "Untranslatable": received.rejected,
        "English is wrong": received.english_wrong,
        "Commented on": received.commented,
        "Unchanged, not approved": received.unchanged,
        "Already received": received.already_received,
    }
    shown = [(label, count) for label, count in counts.items() if count or label == "Edited"]
    print_table([f"{received.benchmark}, {tag}", "Items"], shown)
    if with_changes and received.changes:
        _list("Fields that would change", list(map(_change_lines, received.changes)))
    waiting = {
        "in conflict with a newer edit": received.conflicts,
        "only partly translated": received.unfinished,
        "made for English that has since changed": received.stale,
    }
    for cause, ids in waiting.items():
        if ids:
            _list(f"Kept, but {cause}", ids)
    if any(waiting.values()):
        print("These wait for a person: 'mmmlu review' and 'mmmlu send' put them first.")
    if received.flagged:
        _list("Edited, but flagged by the rule checks, so still to do", received.flagged)
    if received.unanswered:
        _list(
            "Sampled and edited, but not saying whether the answer could change",
            received.unanswered,
        )
        print("These count as faulty. Ask for a yes or no on each, and receive the file again.")
    if received.skipped:
        places = [(f"line {s.row}", s.id, s.reason) for s in received.skipped]
        _list("Skipped", [", ".join(filter(None, place)) for place in places])


def _change_lines(change: "ChangedField") -> str:
    """The two texts, from a little before their first difference."""
    texts = [" ".join(text.split()) for text in (change.sent, change.returned)]
    first = next((n for n, (a, b) in enumerate(zip_longest(*texts)) if a != b), 0)
    start = max(0, first - _SHOWN_CHARACTERS // 4)
    end = start + _SHOWN_CHARACTERS
    old, new = ("…" * (start > 0) + text[start:end] + "…" * (len(text) > end) for text in texts)
    return f"{change.id}, {change.field}\n    - {old}\n    + {new}"


def _list(title: str, lines: Sequence[str]) -> None:
    print(f"\n{title} ({len(lines):,}):")
    for line in lines[:_MOST_LISTED]:
        print(f"  {line}")
    if len(lines) > _MOST_LISTED:
        print(f"  and {len(lines) - _MOST_LISTED:,} more, which --json lists")
