"""Words that multiply the digits beside them, such as `million`, `lakh` and 万."""

import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import regex

from mmmlu.languages import base_language, language_locale
from mmmlu.package_data import read_toml
from mmmlu.text.patterns import lazy_regex

# Letters with a dot below, which keyboards type as one character and Unicode's forms never do.
_TYPED_AS_ONE = "\u095b\u095c\u09dc\u09df"
_ONE_WORD = lazy_regex(r"(?P<zeros>0+)\s(?P<word>[\p{L}\p{M}]{3,})")
_ENDING = r"(?:(?<!\p{Han}|\p{Hangul}|\p{Thai})[\p{L}\p{M}]*)?"
_REACH = 40


class _ScaleWords(NamedTuple):
    """Each word's power of ten, and patterns for a word after a numeral and before one."""

    powers: dict[str, int]
    after: regex.Pattern[str]
    before: regex.Pattern[str] | None

    def power(self, found: regex.Match[str]) -> int:
        return self.powers.get(found["word"].casefold(), 0)


def with_scale_words(text: str, start: int, end: int, lang: str) -> tuple[int, int, int]:
    """Widen a numeral's place by its scale words, and give their power of ten too."""
    words, power = _scale_words(lang), 0
    while found := words.after.match(text, end):
        end, power = found.end(), power + words.power(found)
    if words.before and not power:
        earliest = max(0, start - _REACH)
        while found := words.before.search(text, earliest, start):
            start, power = found.start(), power + words.power(found)
    return start, end, power


def scales_named(text: str, lang: str) -> set[Decimal]:
    """The value of each word for a large amount, with or without a numeral before it."""
    words = _scale_words(lang)
    return {Decimal(10) ** words.power(found) for found in words.after.finditer(text)}


@cache
def has_scale_words(lang: str) -> bool:
    """Whether the language's own words for a thousand and a million are known."""
    language, data = base_language(lang), read_toml("numerals.toml")
    is_listed = language in data["words"] or language in data["scales_of"]
    return is_listed or any(_babel_words(language))


def _babel_words(language: str) -> Iterator[tuple[str, int]]:
    """The scale words in Babel's data, in each plural form, with their powers of ten."""
    locale = language_locale(language)
    forms = locale.compact_decimal_formats.get("long", {}) if locale.language == language else {}
    for patterns in forms.values():
        for amount, pattern in patterns.items():
            if found := _ONE_WORD.fullmatch(pattern.pattern):
                yield found["word"], len(amount) - len(found["zeros"])


@cache
def _scale_words(lang: str) -> _ScaleWords:
    language, data = base_language(lang), read_toml("numerals.toml")

    def listed(table: dict[str, list[str]]) -> dict[str, int]:
        return {word: int(power) for power, words in table.items() for word in words}

    def spelled(powers: dict[str, int]) -> dict[str, int]:
        return {form: power for word, power in powers.items() for form in _spellings(word)}

    own = spelled(listed(data["scales_of"].get(language, {})))
    stems = spelled(listed(data["scales"])) | own
    powers = stems | spelled(listed(data["exact"]) | dict(_babel_words(language))) | own
    word = "|".join(
        regex.escape(word) + ("" if word in stems else r"\b")
        for word in sorted(powers, key=len, reverse=True)
    )
    after = regex.compile(rf"[ \u00a0\u202f-]?(?=\p{{L}})(?P<word>{word}){_ENDING}", regex.I)
    # Zulu gives the word a prefix, and the numeral one too: `ngezigidi ezi-2`.
    prefix = r"\p{L}{0,8}?" if language in data["lists"]["prefixed"] else ""
    before = regex.compile(rf"\b{prefix}(?P<word>{word}){_ENDING} (?:\p{{L}}+-)?[$€£]?$", regex.I)
    return _ScaleWords(powers, after, before if language in data["lists"]["scale_first"] else None)


def _spellings(word: str) -> set[str]:
    composed = typed = unicodedata.normalize("NFC", word.casefold())
    for letter in _TYPED_AS_ONE:
        typed = typed.replace(unicodedata.normalize("NFD", letter), letter)
    return {composed, typed, unicodedata.normalize("NFD", composed)}
