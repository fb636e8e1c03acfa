"""What a check is given: an English item and its translation, field by field."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from mmmlu.checks.thresholds import Thresholds, encoder_name
from mmmlu.flags import Flag, Severity, Span
from mmmlu.glossary import Glossary
from mmmlu.items import LETTERS, QUESTION
from mmmlu.store.qa import Norms, RoundTrip, Scores
from mmmlu.text.notation import protected_spans

Places = Iterable[tuple[int, int]]

_DIGIT = re.compile(r"[\d⁰¹²³⁴-⁹₀-₉]")
_LONGEST_QUOTE = 50
_STATEMENT_WORDS = range(6, 80)
# How many times longer than the English a term comes back when it was explained.
_EXPLANATION = (1.4, 8)


@dataclass(frozen=True)
class CheckConfig:
    """The settings of the checks for one language."""

    lang: str
    thresholds: Thresholds
    norms: Norms
    glossary: Glossary
    encoder_thresholds: Mapping[str, Thresholds] = field(default_factory=dict)


@dataclass(slots=True)
class Field:
    """The question, an option or a lone sentence. `text` is its translation or back-translation."""

    name: str
    english: str
    text: str
    side: Literal["translation", "back"] = "translation"

    @property
    def is_question(self) -> bool:
        return self.name == QUESTION

    @property
    def is_option(self) -> bool:
        return self.name in LETTERS

    @property
    def is_statement(self) -> bool:
        """Whether it is a question that is a whole, short statement, to be judged true or false."""
        english = self.english.strip()
        is_open = "?" in english or "__" in english or english.endswith(":")
        return self.is_question and not is_open and len(english.split()) in _STATEMENT_WORDS

    @property
    def is_explained(self) -> bool:
        """Whether it came back far longer: translators spell out a term that has no word."""
        return _EXPLANATION[0] < len(self.text) / max(len(self.english), 1) < _EXPLANATION[1]

    @property
    def label(self) -> str:
        """How a sentence about this field starts."""
        name = f"option {self.name}" if self.is_option else f"the {self.name}"
        return f"Translated back, {name}" if self.side == "back" else name[0].upper() + name[1:]

    def flag(
        self, check: str, severity: Severity, says: str, english: Places = (), text: Places = ()
    ) -> Flag:
        """Make a flag whose message is the label, then `says`, and that highlights the places."""
        spans = (*(Span("english", *at) for at in english), *(Span(self.side, *at) for at in text))
        return Flag(check, self.name, severity, f"{self.label} {says}.", spans)

    def flag_whole(self, check: str, severity: Severity, says: str) -> Flag:
        return self.flag(check, severity, says, text=[(0, len(self.text))] if self.text else [])


@dataclass(frozen=True)
class Pair:
    """An item's fields by name, in English and in translation.

    The translator has no `answer`, and may have only some of the fields. `scores` is None for a
    text that `mmmlu qa` has not seen.
    """

    english: Mapping[str, str]
    text: Mapping[str, str]
    config: CheckConfig
    subject: str = ""
    answer: int | None = None
    scores: Scores | None = None

    @property
    def lang(self) -> str:
        return self.config.lang

    @cached_property
    def thresholds(self) -> Thresholds:
        """Those of the encoder that gave this item's scores, since each has its own scale."""
        found = self.scores and self.scores.similarity
        encoder = encoder_name(found.model) if found else ""
        return self.config.encoder_thresholds.get(encoder, self.config.thresholds)

    @cached_property
    def fields(self) -> list[Field]:
        return [Field(name, english, self.text[name]) for name, english in self.english.items()]

    @cached_property
    def options(self) -> list[Field]:
        return [field for field in self.fields if field.is_option]

    @cached_property
    def fields_with_digits(self) -> list[Field]:
        """Those that have a digit on either side."""
        return [f for f in self.fields if _DIGIT.search(f.english) or _DIGIT.search(f.text)]

    @cached_property
    def fields_with_notation(self) -> list[Field]:
        """Those whose English has a protected span, unless they are exact copies."""
        return [f for f in self.fields if f.text != f.english and protected_spans(f.english)]

    @property
    def whole_text(self) -> str:
        """All translated fields as one text, so that one search can rule a check out."""
        return "\n".join(self.text.values())

    @property
    def round_trip(self) -> RoundTrip | None:
        return self.scores.round_trip if self.scores else None

    @cached_property
    def back_fields(self) -> list[Field]:
        back = self.round_trip.text.fields if self.round_trip else {}
        return [Field(name, self.english[name], text, "back") for name, text in back.items()]

    def contradiction(self, field: Field) -> int | None:
        """The entailment model's score for one of `back_fields`."""
        found = self.round_trip and self.round_trip.contradiction
        return found.fields[self.back_fields.index(field)] if found else None


def quoted(text: str) -> str:
    """Quote a piece of a user's text, short enough for one line of a message."""
    line = " ".join(text.split())
    return f"“{line if len(line) <= _LONGEST_QUOTE else line[: _LONGEST_QUOTE - 1] + '…'}”"


def listed(names: Iterable[str], most: int = 4) -> str:
    """Join names as in `1, 2 and 3`."""
    *others, last = distinct = list(dict.fromkeys(names))
    if len(distinct) > most:
        others, last = distinct[: most - 1], f"{len(distinct) - most + 1} more"
    return f"{', '.join(others)} and {last}" if others else last
