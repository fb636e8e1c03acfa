"""Exam items as plain values. Only `Item` holds a key, and only English is an `Item`."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from mmmlu.hashing import digest

LETTERS = "ABCDEFGHIJ"
QUESTION = "question"
_FIELDS = (QUESTION, *LETTERS)

Split = Literal["dev", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class ItemText:
    """A question and its options, in English order, in any language."""

    question: str
    choices: tuple[str, ...]

    @cached_property
    def hash(self) -> str:
        """Identifies the text in stored records, so it must never change.

        It ignores line endings and Unicode composition, which editors change unasked.
        """
        texts = (self.question, *self.choices)
        plain = tuple(unicodedata.normalize("NFC", text.replace("\r\n", "\n")) for text in texts)
        return self.exact_hash if plain == texts else digest(*plain)

    def is_same(self, other: "ItemText") -> bool:
        """Whether both have one `hash`. Equal texts are not hashed."""
        return self == other or self.hash == other.hash

    @cached_property
    def exact_hash(self) -> str:
        """Differs whenever a model would read other characters. For most texts it is `hash`."""
        return digest(self.question, *self.choices)

    @property
    def fields(self) -> dict[str, str]:
        """The texts by field name: `question`, `A`, `B` and so on."""
        return dict(zip(_FIELDS, (self.question, *self.choices), strict=False))

    def with_fields(self, changes: Mapping[str, str]) -> "ItemText":
        """A copy with some fields replaced. No option can be added, removed or moved."""
        question, *choices = (changes.get(name, text) for name, text in self.fields.items())
        return ItemText(question, tuple(choices))


@dataclass(frozen=True)
class Item:
    """An English item. `answer` counts from 0; `reasoning` is a worked answer, if it has one."""

    subject: str
    split: Split
    row: int
    text: ItemText
    answer: int
    reasoning: str = ""

    @cached_property
    def id(self) -> str:
        return f"{self.subject}/{self.split}/{self.row}"

    @property
    def letter(self) -> str:
        return LETTERS[self.answer]
