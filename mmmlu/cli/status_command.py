"""`mmmlu status`: what each language has, and what to run next."""

from collections.abc import Mapping
from dataclasses import astuple
from functools import wraps
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import mmmlu
from mmmlu.cli.hints import with_downloads
from mmmlu.cli.options import Json, Lang, exam_options, refusal_before_download, shared_options
from mmmlu.cli.output import print_json, print_table
from mmmlu.errors import MmmluError
from mmmlu.progress import counted

if TYPE_CHECKING:
    from mmmlu.overview import LanguageStatus

_TEXT_WIDTH = 96


@wraps(exam_options)
def _exam_or_refusal(**options: Any) -> "mmmlu.Exam | MmmluError":
    return refusal_before_download(options) or exam_options(**options)


@shared_options(exam=_exam_or_refusal)
def run(exam: "mmmlu.Exam | MmmluError", lang: Lang = "all", as_json: Json = False) -> None:
    """Show what each language has, and what to run next."""
    from mmmlu.store.exam import other_benchmarks

    if as_json:
        print_json({"languages": {}} if isinstance(exam, MmmluError) else mmmlu.status(exam, lang))
        return
    if isinstance(exam, MmmluError):
        print(with_downloads(str(exam)))
        shown = ""
    else:
        _print_status(exam, lang)
        shown = exam.benchmark.name
    for name in other_benchmarks(Path(), shown):
        print(f"Also here: mmmlu status --benchmark {name}")


def _print_status(exam: "mmmlu.Exam", lang: str) -> None:
    status = mmmlu.status(exam, lang)
    items = counted(status.items, f"{status.split} item")
    print(f"{status.benchmark}: {items} from {status.source}\n")
    if not status.languages:
        # English alone was named, or there is nothing else.
        has_others = exam.languages()
        hint = f"Next: {exam.command('eval', lang)}" if has_others else exam.no_translations()
        print(with_downloads(str(hint)))
        return
    first = next(iter(status.languages.values()))
    names = [name for name, value in vars(first).items() if isinstance(value, int)]
    print_table(
        ["lang", *names],
        [
            [tag, *(getattr(found, name) for name in names)]
            for tag, found in status.languages.items()
        ],
    )
    _print_handoffs(status.languages)
    _print_reviewers(status.languages)
    _print_error_rates(status.languages)
    steps = "".join(f"\n  {language.next}" for language in status.languages.values())
    print(with_downloads(f"\nNext:{steps}"))


def _print_handoffs(languages: Mapping[str, "LanguageStatus"]) -> None:
    rows = [
        [tag, out.file or out.name, ", ".join(out.returned_by), out.sent, len(out.waiting)]
        for tag, found in languages.items()
        for out in found.handoffs
    ]
    if rows:
        print("\nOut with translators:")
        print_table(["lang", "file", "partly returned by", "sent", "no verdict yet"], rows, left=3)


def _print_reviewers(languages: Mapping[str, "LanguageStatus"]) -> None:
    done = [
        (tag, name, work)
        for tag, found in languages.items()
        for name, work in found.reviewers.items()
    ]
    if done:
        print("\nReviewers:")
        rows = [[tag, name, *astuple(work)] for tag, name, work in done]
        print_table(["lang", "reviewer", *vars(done[0][2])], rows, left=2)


def _print_error_rates(languages: Mapping[str, "LanguageStatus"]) -> None:
    for tag, found in languages.items():
        if found.error_rate:
            print(f"\nError rate in {tag}:")
            for sentence in found.error_rate.describe():
                print(fill(sentence, _TEXT_WIDTH, initial_indent="  ", subsequent_indent="  "))
    if unknown := [
        tag for tag, found in languages.items() if found.reviewers and not found.error_rate
    ]:
        print(
            f"\nNo error rate in {', '.join(unknown)} yet. It needs verdicts on a random sample: "
            "add --sample 200 to 'mmmlu send' or 'mmmlu review'."
        )
