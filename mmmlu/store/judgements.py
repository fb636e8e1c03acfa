"""What a judge said of each translation, keyed by the subject and the hashes of both texts.

Each run writes a file of its own, so two clones never change the same one.
"""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mmmlu.hashing import digest
from mmmlu.items import Item, ItemText
from mmmlu.store.exam import Exam
from mmmlu.store.files import Format, timestamp
from mmmlu.text.compare import canonical


@dataclass(frozen=True)
class Finding:
    """One fault. `english` and `translation` are the words that the judge quoted from the field.

    `text` is the hash of the field as it was judged. `corrected` is the whole field as it should
    be, and `should_be` the right term for a wrong one.
    """

    field: str
    text: str
    kind: str
    changes_answer: bool
    why: str
    english: str = ""
    translation: str = ""
    corrected: str = ""
    should_be: str = ""


@dataclass(frozen=True)
class Judgement:
    """A judge's reply on one translation. `english` and `text` are the two texts' hashes.

    `recipe` hashes the model and its prompt. `order` ranks the judgements of one item without a
    clock. `risk` is a whole percentage. With `failed`, the judge gave no usable reply.
    """

    id: str
    subject: str
    english: str
    text: str
    model: str
    recipe: str
    order: int
    risk: int
    findings: tuple[Finding, ...] = ()
    failed: bool = False


JUDGEMENTS = Format("judgements", 1, Judgement)


def field_hash(text: str) -> str:
    return digest(canonical(text))


class JudgementStore:
    """One language's judgements. The files are read when one is first needed."""

    def __init__(self, exam: Exam, lang: str) -> None:
        self._folder = exam.folder(lang) / "judge"
        self._path = self._folder / f"{timestamp()[:10]}-{secrets.token_hex(4)}.jsonl"
        self._saved: list[Judgement] = []

    def history(self, item: Item) -> list[Judgement]:
        """The judgements of every text that the item has had, oldest first."""
        if not (found := self._by_item.get((item.subject, item.text.hash))):
            return []
        return sorted((one for one in found if not one.failed), key=lambda one: one.order)

    def failures(self, item: Item, text: ItemText) -> list[Judgement]:
        """The times that a judge was asked about this text, and gave no usable reply."""
        found = self._by_item.get((item.subject, item.text.hash), ())
        return [one for one in found if one.failed and one.text == text.hash]

    def current(self, item: Item, text: ItemText) -> Judgement | None:
        """The judgement that counts: that of the judge that was named last."""
        return next((one for one in reversed(self.history(item)) if one.text == text.hash), None)

    def findings(self, item: Item, text: ItemText) -> list[Finding]:
        """The faults of a text. An unjudged one keeps those of the fields that did not change."""
        judgement = self.current(item, text) or next(reversed(self.history(item)), None)
        found = judgement.findings if judgement else ()
        return [one for one in found if one.text == field_hash(text.fields.get(one.field, ""))]

    def save(self, judgements: Sequence[Judgement]) -> None:
        if not judgements:
            return
        for judgement in judgements:
            self._by_item[judgement.subject, judgement.english].append(judgement)
        self._saved += judgements
        in_order = sorted(self._saved, key=lambda one: (one.subject, len(one.id), one.id))
        JUDGEMENTS.write_lines(self._path, in_order)

    @cached_property
    def _by_item(self) -> dict[tuple[str, str], list[Judgement]]:
        by_item = defaultdict(list)
        for path in sorted(self._folder.glob("[!.]*.jsonl")):
            for judgement in JUDGEMENTS.read_lines(path):
                by_item[judgement.subject, judgement.english].append(judgement)
        return by_item
