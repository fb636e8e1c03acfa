"""`mmmlu eval`: score a model or a file of replies, and print the report."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mmmlu
from mmmlu.cli.help import GroupedHelp
from mmmlu.cli.options import (
    Details,
    DryRun,
    Json,
    Lang,
    Text,
    check_model_path,
    model_options,
    shared_options,
    translated_exam_options,
    without,
    worker_options,
)
from mmmlu.cli.output import print_json, print_table
from mmmlu.cli.report_command import show_report
from mmmlu.errors import MmmluError, UsageError
from mmmlu.evaluating.protocols import (
    DEFAULT_PROTOCOL,
    AnswerReader,
    Instructions,
    Modifiers,
    Robustness,
)
from mmmlu.models.language_model import ModelSpec
from mmmlu.models.load import DEFAULT_MODEL
from mmmlu.progress import counted, log

if TYPE_CHECKING:
    from mmmlu.evaluating.preview import EvalPreview


class Command(GroupedHelp):
    groups = (
        ("Items", "--lang --text --benchmark --source --split --subjects --limit --subset --seed"),
        ("Model", "--model --responses"),
        (
            "A local model",
            "--revision --device --dtype --batch-size --trust-remote-code --workers --ray",
        ),
        (
            "A server's model",
            "--base-url --concurrency --reasoning-effort --extra-body --batch-files",
        ),
        ("Prompts", "--protocol --shots --instructions --chat-template --system-prompt"),
        ("Replies", "--max-tokens --temperature --top-p --samples --agreement --answer-reader"),
        ("Robustness", "--rotate --styles --options-only --corpus"),
        ("Output", "--out --details --json --strict --dry-run"),
    )
    examples = (
        ("A local model, on a random sample of the items", "eval --model ./my-model --subset 500"),
        (
            "A server's model, by the letter in its reply",
            "eval --lang ja,sw --protocol letter --model openai:NAME --base-url URL",
        ),
        (
            "One prompt, and the requests and tokens that the run would take",
            "eval --lang ja --protocol simple-evals --dry-run",
        ),
    )


def _modifiers(
    chat_template: Annotated[
        bool | None,
        typer.Option("--chat-template/--no-chat-template", help="Put the prompt in a chat turn."),
    ] = None,
    instructions: Annotated[
        Instructions, typer.Option(help="Instructions in English, or in the item's language.")
    ] = "english",
    max_tokens: Annotated[int | None, typer.Option(help="The longest reply.")] = None,
    samples: Annotated[int, typer.Option(help="Take the majority of N sampled replies.")] = 1,
    temperature: Annotated[
        float | None, typer.Option(help="For sampling: 0.7 with --samples, else 0.")
    ] = None,
    agreement: Annotated[
        float | None, typer.Option(help="Under this share of the samples, take the greedy answer.")
    ] = None,
    answer_reader: Annotated[
        AnswerReader, typer.Option(help="Read the final answer, or use a published first match.")
    ] = "default",
    system_prompt: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A system turn before every prompt.")
    ] = None,
    top_p: Annotated[
        float | None,
        typer.Option(metavar="P", help="Sample from the likeliest tokens that add up to P."),
    ] = None,
) -> Modifiers:
    return Modifiers(
        chat_template=chat_template,
        instructions=instructions,
        max_tokens=max_tokens,
        samples=samples,
        temperature=temperature,
        agreement=agreement,
        answer_reader=answer_reader,
        system_prompt=system_prompt,
        top_p=top_p,
    )


def _robustness(
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Also score each rotation of the options.")
    ] = False,
    styles: Annotated[
        str, typer.Option(help="Also score these prompt styles: a,b or 'all'.", show_default=False)
    ] = "",
    options_only: Annotated[
        bool, typer.Option("--options-only", help="Also score with the question hidden.")
    ] = False,
    corpus: Annotated[
        Path | None, typer.Option(help="Search this text file or folder for the items.")
    ] = None,
) -> Robustness:
    names = tuple(filter(None, map(str.strip, styles.split(","))))
    return Robustness(rotate, names, options_only, corpus)


def _forget_settings_for_a_model(context: typer.Context, responses: Path | None) -> Path | None:
    """With `--responses`, ignore the model in `mmmlu.toml`, which did not write the replies."""
    settings = context.default_map or {}
    if responses and "responses" not in settings:
        asking = _asking(ModelSpec(""), Modifiers(), Robustness())
        for_a_model = {"model_name", "protocol", "shots", *asking}
        context.default_map = {k: v for k, v in settings.items() if k not in for_a_model}
    return responses


def _check_model(values: Mapping[str, Any]) -> None:
    """With --responses, the model's name is only a label."""
    if not values["responses"]:
        check_model_path(values["model_name"])


@shared_options(
    _check_model,
    model=without(model_options("", purpose=f"The model, if not {DEFAULT_MODEL}"), "engine"),
    exam=translated_exam_options,
    modifiers=_modifiers,
    robustness=_robustness,
    workers=worker_options,
)
def run(
    exam: "mmmlu.Exam",
    model: ModelSpec,
    modifiers: Modifiers,
    robustness: Robustness,
    workers: "mmmlu.Workers",
    lang: Lang = "all",
    protocol: Annotated[
        str | None, typer.Option(help="mmlu (the default), letter, simple-evals or mmlu-pro.")
    ] = None,
    shots: Annotated[
        int | None, typer.Option(help="Solved examples: 5, or 0 for simple-evals.")
    ] = None,
    text: Text = "current",
    subset: Annotated[
        int | None,
        typer.Option(metavar="N", help="Score N random items, in proportion to the subjects."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="Which subset.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run's folder, if not one under runs/.")
    ] = None,
    responses: Annotated[
        Path | None,
        typer.Option(
            help="Score the replies in this file, batch output, lm-eval log or run, with no model.",
            is_eager=True,
            callback=_forget_settings_for_a_model,
        ),
    ] = None,
    dry_run: DryRun = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if a reply is unparsed, refused or cut off.")
    ] = False,
    details: Details = False,
    as_json: Json = False,
) -> None:
    """Score a model in each language, and report its gap from English."""
    # Imported here, so that `--help` does not load the store.
    from mmmlu.store.runs import Run

    if responses:
        _refuse_what_needs_a_model(dry_run, model, modifiers, robustness)
        result: Run | EvalPreview = mmmlu.score_responses(
            exam,
            lang,
            responses,
            model=model.name or None,
            protocol=protocol,
            shots=shots,
            text=text,
            answer_reader=modifiers.answer_reader,
            corpus=robustness.corpus,
            out=out,
            subset=subset,
            seed=seed,
        )
    else:
        result = mmmlu.evaluate(
            exam,
            lang,
            model=replace(model, name=model.name or DEFAULT_MODEL),
            protocol=protocol or DEFAULT_PROTOCOL,
            shots=shots,
            text=text,
            modifiers=modifiers,
            robustness=robustness,
            out=out,
            workers=workers,
            dry_run=dry_run,
            subset=subset,
            seed=seed,
        )
    if not isinstance(result, Run):
        (print_json if as_json else _print_preview)(result)
        return
    show_report(result.folder, as_json=as_json, details=details)
    if failed := result.manifest.failed_requests:
        raise MmmluError(
            f"{failed:,} of the requests failed, and their items are left out. "
            "Run the same command again to ask only those."
        )
    if strict and not result.all_answered():
        raise typer.Exit(1)


def _refuse_what_needs_a_model(
    dry_run: bool, model: ModelSpec, modifiers: Modifiers, robustness: Robustness
) -> None:
    chosen = _asking(model, modifiers, robustness) | {"dry_run": dry_run}
    usual = _asking(ModelSpec(""), Modifiers(), Robustness()) | {"dry_run": False}
    for name, value in chosen.items():
        if value != usual[name]:
            flag = "--" + name.replace("_", "-")
            raise UsageError(f"{flag} needs a model to ask. Leave it out, or --responses.")


def _asking(model: ModelSpec, modifiers: Modifiers, robustness: Robustness) -> dict[str, object]:
    """The options that change what a model is asked."""
    options = vars(modifiers) | vars(robustness)
    options |= {"reasoning_effort": model.reasoning_effort, "extra_body": model.extra_body}
    return {name: options[name] for name in options if name not in ("answer_reader", "corpus")}


def _print_preview(preview: "EvalPreview") -> None:
    for note in preview.notes:
        log.warning("%s", note)
    print(preview.prompt, end="\n\n")
    print_table(
        ["Language", "Items", "Lose shots", "Too long", "Requests", "Prompt tokens"],
        [
            [lang, seen.n, seen.lost_shots, len(seen.too_long), seen.requests, seen.tokens]
            for lang, seen in preview.languages.items()
        ],
    )
    about = "about " if preview.estimated else ""
    requests = counted(preview.requests, "request")
    print(f"\nThe run has {requests}. Their prompts hold {about}{preview.tokens:,} tokens.")
    replies = f"Replies can add at most {counted(preview.most_reply_tokens, 'token')}"
    if preview.most_with_thinking > preview.most_reply_tokens:
        replies += f", or {preview.most_with_thinking:,} if the model needs room to think"
    print(f"{replies}. Nothing was run.")
