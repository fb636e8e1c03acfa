"""Flipped items: those that were right in only one of English and the translation.

A file holds them all, and the page as many as fit.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from mmmlu.flagging import flag_risk
from mmmlu.languages import ENGLISH, is_right_to_left, language_name
from mmmlu.reporting.scores import LoadedRun
from mmmlu.reporting.tables import last_characters
from mmmlu.store.runs import ItemResult
from mmmlu.text.json_objects import json_lines

_REPLY_END = 300


def _flips(run: LoadedRun, lang: str) -> list[ItemResult]:
    english = run.english_for(lang) or {}
    results = run.answers[lang].values()
    return [r for r in results if r.id in english and english[r.id].correct != r.correct]


# The file


def render_flipped(runs: Sequence[LoadedRun]) -> Iterator[bytes]:
    """JSON Lines, with both texts and both answers of each item. It comes a language at a time."""
    for run in runs:
        for lang in run.answers:
            yield json_lines(_file_row(run, lang, result) for result in _flips(run, lang)).encode()


def _file_row(run: LoadedRun, lang: str, result: ItemResult) -> dict[str, object]:
    snapshot = run.snapshots[lang][result.id]
    return {
        "run": run.name,
        "language": lang,
        "id": result.id,
        "subject": result.subject,
        "flip": "gained" if result.correct else "lost",
        "answer": result.answer,
        "origin": snapshot.origin,
        "flags": snapshot.flags,
        "english": _file_side(run, ENGLISH, result.id),
        "translation": _file_side(run, lang, result.id),
    }


def _file_side(run: LoadedRun, lang: str, item_id: str) -> dict[str, object]:
    text, result = run.text(lang, item_id), run.answers[lang][item_id]
    return {
        "question": text.question,
        "choices": text.choices,
        "outcome": result.outcome,
        "predicted": result.predicted,
    }


# The page


@dataclass(frozen=True)
class FlippedItems:
    """`data` is JSON that may stand in a script element."""

    data: str
    shown: int
    total: int


def flipped_for_page(run: LoadedRun, budget: int) -> FlippedItems:
    """Take one item from each cell of the heat map in turn, until `budget` bytes are spent."""
    cells = list(_flips_by_cell(run))
    english: dict[str, object] = {}
    items = []
    for lang, result in filter(None, chain.from_iterable(zip_longest(*cells))):
        item = _translated_item(run, lang, result)
        source = {} if result.id in english else {result.id: _english_item(run, result)}
        budget -= len(_script_json([item, source]).encode())
        if budget < 0:
            break
        items.append(item)
        english |= source
    languages = {
        lang: {"name": language_name(lang), "dir": "rtl" if is_right_to_left(lang) else "ltr"}
        for lang in run.answers
    }
    data = {"languages": languages, "english": english, "items": items}
    return FlippedItems(_script_json(data), len(items), sum(map(len, cells)))


def _flips_by_cell(run: LoadedRun) -> Iterator[list[tuple[str, ItemResult]]]:
    """The flips of each subject in each language, the worst flagged first."""
    for lang, texts in run.snapshots.items():
        by_subject = defaultdict(list)
        for result in sorted(_flips(run, lang), key=lambda r: -flag_risk(texts[r.id].flags)):
            by_subject[result.subject].append((lang, result))
        yield from by_subject.values()


def _translated_item(run: LoadedRun, lang: str, result: ItemResult) -> dict[str, object]:
    snapshot = run.snapshots[lang][result.id]
    return {
        "id": result.id,
        "lang": lang,
        "origin": snapshot.origin,
        "flags": snapshot.flags,
        "risk": flag_risk(snapshot.flags),
        **_text_and_answer(run, lang, result),
    }


def _english_item(run: LoadedRun, result: ItemResult) -> dict[str, object]:
    return {
        "subject": result.subject,
        "category": run.category(result),
        "key": result.answer,
        **_text_and_answer(run, ENGLISH, run.answers[ENGLISH][result.id]),
    }


def _text_and_answer(run: LoadedRun, lang: str, result: ItemResult) -> dict[str, object]:
    """`chose` is a letter. Without one it is the outcome, and the reply's end shows why."""
    text = run.text(lang, result.id)
    side: dict[str, object] = {
        "text": [text.question, *text.choices],
        "chose": result.predicted or result.outcome,
    }
    if result.predicted or not (reply := result.response):
        return side
    return side | {"reply": last_characters(reply, _REPLY_END)}


def _script_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=vars)
    return text.replace("<", "\\u003c")
