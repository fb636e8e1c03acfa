"""`mmmlu qa`: check translations, and print what was flagged."""

import csv
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mmmlu
from mmmlu.cli.options import (
    DryRun,
    Encoding,
    Json,
    Lang,
    Strict,
    Text,
    check_model_path,
    model_options,
    shared_options,
    translated_exam_options,
    worker_options,
)
from mmmlu.cli.output import print_json, print_table, stdout
from mmmlu.flags import SEVERITIES
from mmmlu.models.language_model import ModelSpec
from mmmlu.models.load import DEFAULT_EMBEDDER, DEFAULT_ENTAILMENT
from mmmlu.progress import counted, log
from mmmlu.quality import AUTO, NONE
from mmmlu.workers.pool import Workers

if TYPE_CHECKING:
    from mmmlu.quality.job import QaResult
    from mmmlu.quality.judge_summary import JudgeSummary
    from mmmlu.quality.summary import LanguageQa, RoundTrips

_BACK_MODEL = (
    "What translates back ('auto' is the default translator, unless there is a judge; "
    "'none' skips it)"
)
_JUDGE = "A chat model that reads each item for faults: a hub id, a folder, or openai:NAME."
_ROWS_SHOWN = 10


def _check_models(values: Mapping[str, Any]) -> None:
    check_model_path(values["model_name"], "--back-model", (AUTO, NONE))
    for name in ("judge", "embedding_model", "entailment_model"):
        check_model_path(values[name], "--" + name.replace("_", "-"), (NONE,))


@shared_options(
    _check_models,
    exam=translated_exam_options,
    back_model=model_options(AUTO, "--back-model", _BACK_MODEL),
    workers=worker_options,
)
def run(
    exam: "mmmlu.Exam",
    back_model: ModelSpec,
    workers: Workers,
    lang: Lang,
    text: Text = "current",
    judge: Annotated[str | None, typer.Option(metavar="MODEL", help=_JUDGE)] = None,
    back_translations: Annotated[
        Path | None, typer.Option(help="A file or folder of back-translations made elsewhere.")
    ] = None,
    encoding: Encoding = None,
    columns: Annotated[
        str | None, typer.Option(help="That file's column names, as for import.")
    ] = None,
    embedding_model: Annotated[
        str, typer.Option(metavar="MODEL", help="What compares meanings, or 'none'.")
    ] = DEFAULT_EMBEDDER,
    entailment_model: Annotated[
        str, typer.Option(metavar="MODEL", help="What finds contradictions, or 'none'.")
    ] = DEFAULT_ENTAILMENT,
    dry_run: DryRun = False,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Check translations, and rank what a translator should see first."""
    judge_spec = _judge_spec(judge or NONE, back_model)
    if back_model.batch_files and not (back_model.is_server or judge_spec.is_server):
        log.warning("--batch-files is ignored: it needs openai:NAME as --judge or --back-model.")
    result = mmmlu.qa(
        exam,
        lang,
        text=text,
        back_model=back_model,
        back_translations=back_translations,
        encoding=encoding,
        columns=columns,
        embedding_model=embedding_model,
        entailment_model=entailment_model,
        workers=workers,
        judge=judge_spec,
        dry_run=dry_run,
    )
    if dry_run:
        (print_json if as_json else _show_plan)(result)
        return
    for tag, found in result.languages.items():
        _warn(tag, found)
    if as_json:
        print_json(result)
    else:
        _show_checked(exam, result)
    if strict and any(map(_has_problems, result.languages.values())):
        raise typer.Exit(1)


def _has_problems(found: "LanguageQa") -> bool:
    return bool(found.serious or found.unused_rows or (found.judge and found.judge.unjudged))


def _judge_spec(name: str, back_model: ModelSpec) -> ModelSpec:
    """The model flags serve both models. A local back-model keeps its revision and dtype."""
    spec = replace(back_model, name=name)
    is_local = not back_model.is_server and back_model.name.lower() not in (AUTO, NONE)
    return replace(spec, revision=None, dtype=None) if is_local else spec


def _show_plan(result: "QaResult") -> None:
    rows = [
        [tag, found.checked, plan.requests, plan.input_tokens, plan.back_translations]
        for tag, found in result.languages.items()
        if (plan := found.plan)
    ]
    print_table(["Language", "Items", "Judge requests", "Input tokens", "To translate back"], rows)
    if any(found.plan and found.plan.requests for found in result.languages.values()):
        _say("A server's tokens are estimated. The replies and any thinking are extra.")
    _say("This was a dry run: nothing was asked or stored.")


def _show_checked(exam: "mmmlu.Exam", result: "QaResult") -> None:
    for number, (tag, found) in enumerate(result.languages.items()):
        if number:
            _say("")
        _show(exam, tag, found)


def _show(exam: "mmmlu.Exam", tag: str, found: "LanguageQa") -> None:
    critical, major, minor = found.by_severity.values()
    share = found.serious / max(found.checked, 1)
    _say(
        f"{tag}: {found.checked:,} checked, {found.serious:,} flagged ({share:.1%}): "
        f"{critical:,} critical, {major:,} major. Minor flags only: {minor:,}."
    )
    if judge := found.judge:
        unjudged = f"; {len(judge.unjudged):,} unjudged" if judge.unjudged else ""
        _say(f"{judge.judged:,} judged by {', '.join(judge.models)}{unjudged}.")
    if found.round_trip:
        _say(_round_trip_line(found.round_trip))
    if found.flagged:
        _say("")
        rows = [[check, *counts.values()] for check, counts in found.by_check.items()]
        print_table(["Check", *(severity.title() for severity in SEVERITIES)], rows)
    if found.serious:
        _show_subjects(found)
        _show_first_items(found)
    if judge and judge.terms:
        _show_terms(tag, judge)
    if found.serious:
        _say(f"\nNext: {exam.command('review', tag)}")


def _round_trip_line(trips: "RoundTrips") -> str:
    chrf = "" if trips.chrf is None else f": mean chrF {trips.chrf} ({trips.signature})"
    return f"Round trip of {trips.items:,} by {', '.join(trips.authors)}{chrf}."


def _show_subjects(found: "LanguageQa") -> None:
    worst = sorted(found.by_subject.items(), key=lambda s: -s[1].serious / s[1].checked)
    rows = [
        [name, count.checked, count.serious, f"{count.serious / count.checked:.0%}"]
        for name, count in worst
        if count.serious
    ]
    _say("")
    print_table(["Subject", "Checked", "Flagged", "Share"], rows[:_ROWS_SHOWN])
    if len(rows) > _ROWS_SHOWN:
        _say(f"and {len(rows) - _ROWS_SHOWN} more subjects; --json has them all.")


def _show_first_items(found: "LanguageQa") -> None:
    first = found.flagged[: min(found.serious, _ROWS_SHOWN)]
    _say("")
    rows = [[item.id, item.severity, item.flags[0].message] for item in first]
    print_table(["See first", "Severity", "Why"], rows, left=3)


def _show_terms(tag: str, judge: "JudgeSummary") -> None:
    """The repeated wrong terms, and the glossary lines that would settle them."""
    terms = judge.terms[:_ROWS_SHOWN]
    _say("\nWrong terms that the judge found more than once:")
    for term in terms:
        _say(f"  {term.term} as {term.wrong}, {counted(len(term.items), 'item')} in {term.subject}")
    if len(judge.terms) > len(terms):
        _say(f"  and {len(judge.terms) - len(terms):,} more; --json has them all.")
    lines = io.StringIO()
    rows = [(term.term, term.right, term.subject) for term in terms]
    csv.writer(lines, lineterminator="\n").writerows([("term", "translation", "subject"), *rows])
    _say(f"\nPut the lines that you agree with in glossaries/{tag}.csv:")
    _say(lines.getvalue().rstrip())


def _warn(tag: str, found: "LanguageQa") -> None:
    for skipped in found.skipped:
        log.info("%s: skipped: %s", tag, skipped[0].lower() + skipped[1:])
    if found.judge and found.judge.same_model:
        log.warning(
            "%s: the judge also translated %s, and may overlook its own mistakes. "
            "Another --judge is a stricter test.",
            *(tag, counted(found.judge.same_model, "item")),
        )
    if found.round_trip and found.round_trip.same_model:
        log.warning(
            "%s: one model translated %s items both ways, and may undo its own mistakes. "
            "Another --back-model is a stricter test.",
            *(tag, f"{found.round_trip.same_model:,}"),
        )


def _say(line: str) -> None:
    stdout.print(line, soft_wrap=True)
