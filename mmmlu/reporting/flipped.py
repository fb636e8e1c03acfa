"""Flipped items: those that were right in only one of English and the translation.

A file holds them all, and the page as many as fit.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from mmmlu.items import ItemText
from mmmlu.languages import ENGLISH, is_right_to_left, language_name
from mmmlu.reporting.loaded_run import ItemAnswer, LoadedRun
from mmmlu.reporting.tables import last_characters
from mmmlu.text.json_objects import json_lines

_REPLY_END = 300
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=vars)


def _flips(run: LoadedRun, lang: str) -> list[ItemAnswer]:
    english = run.english_for(lang) or {}
    results = run.answers[lang].values()
    return [r for r in results if r.id in english and english[r.id].correct != r.correct]


# The file


def render_flipped(runs: Sequence[LoadedRun]) -> Iterator[bytes]:
    """JSON Lines, with both texts and both answers of each item. It comes a language at a time."""
    for run in runs:
        for lang in run.answers:
            yield json_lines(_file_row(run, lang, result) for result in _flips(run, lang)).encode()


def _file_row(run: LoadedRun, lang: str, result: ItemAnswer) -> dict[str, object]:
    text, flags = run.files.text_and_flags(lang, result.id)
    return {
        "run": run.name,
        "language": lang,
        "id": result.id,
        "subject": result.subject,
        "flip": "gained" if result.correct else "lost",
        "answer": result.answer,
        "origin": run.statuses[lang][result.id].origin,
        "flags": flags,
        "english": _file_side(run.text(ENGLISH, result.id), run.answers[ENGLISH][result.id]),
        "translation": _file_side(text, result),
    }


def _file_side(text: ItemText, result: ItemAnswer) -> dict[str, object]:
    return {
        "question": text.question,
        "choices": text.choices,
        "outcome": result.outcome,
        "predicted": result.predicted,
    }


# The page


@dataclass(frozen=True)
class FlippedItems:
    """`data` is JSON that may stand in a script element. It is in pieces, as it is large."""

    data: list[str]
    shown: int
    total: int


def flipped_for_page(run: LoadedRun, budget: int) -> FlippedItems:
    """Take one item from each cell of the heat map in turn, until `budget` bytes are spent."""
    cells = list(_flips_by_cell(run))
    english: dict[str, str] = {}
    items = []
    for lang, result in filter(None, chain.from_iterable(zip_longest(*cells))):
        item = _script_json(_translated_item(run, lang, result))
        source = "{}" if result.id in english else _script_json(_english_item(run, result))
        budget -= len(f"[{item},{source}]".encode())
        if budget < 0:
            break
        items.append(item)
        english.setdefault(result.id, source[1:-1])
    languages = {
        lang: {"name": language_name(lang), "dir": "rtl" if is_right_to_left(lang) else "ltr"}
        for lang in run.answers
    }
    data = [
        f'{{"languages":{_script_json(languages)},"english":{{',
        *_with_commas(english.values()),
    ]
    data += ['},"items":[', *_with_commas(items), "]}"]
    return FlippedItems(data, len(items), sum(map(len, cells)))


def _flips_by_cell(run: LoadedRun) -> Iterator[list[tuple[str, ItemAnswer]]]:
    """The flips of each subject in each language, the worst flagged first."""
    for lang, statuses in run.statuses.items():
        by_subject = defaultdict(list)
        for result in sorted(_flips(run, lang), key=lambda r: -statuses[r.id].risk):
            by_subject[result.subject].append((lang, result))
        yield from by_subject.values()


def _translated_item(run: LoadedRun, lang: str, result: ItemAnswer) -> dict[str, object]:
    status = run.statuses[lang][result.id]
    text, flags = run.files.text_and_flags(lang, result.id)
    return {
        "id": result.id,
        "lang": lang,
        "origin": status.origin,
        "flags": flags,
        "risk": status.risk,
        **_text_and_answer(text, result),
    }


def _english_item(run: LoadedRun, result: ItemAnswer) -> dict[str, object]:
    """The English of an item, under its id."""
    side = _text_and_answer(run.text(ENGLISH, result.id), run.answers[ENGLISH][result.id])
    about = {"subject": result.subject, "category": run.category(result), "key": result.answer}
    return {result.id: about | side}


def _text_and_answer(text: ItemText, result: ItemAnswer) -> dict[str, object]:
    """`chose` is a letter. Without one it is the outcome, and the reply's end shows why."""
    side: dict[str, object] = {
        "text": [text.question, *text.choices],
        "chose": result.predicted or result.outcome,
    }
    if result.predicted or not (reply := result.response):
        return side
    return side | {"reply": last_characters(reply, _REPLY_END)}


def _with_commas(pieces: Iterable[str]) -> list[str]:
    return [each for piece in pieces for each in (",", piece)][1:]


def _script_json(value: object) -> str:
    return _ENCODER.encode(value).replace("<", "\\u003c")
