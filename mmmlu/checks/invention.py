"""What a small model makes up: a section number, a clause said twice, a word said three times."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

import regex

from mmmlu.checks.pair import Field, Pair, quoted
from mmmlu.flags import Flag
from mmmlu.languages import ENGLISH
from mmmlu.text.compare import may_repeat, spoken_length, words
from mmmlu.text.number_words import spelled_values
from mmmlu.text.numbers import Number, compare_numbers, find_numbers
from mmmlu.text.patterns import lazy_regex

# `2.2.1` or `3.1.` before any word, and `3.1` or `2.` before a capital, where a sentence starts.
_SECTION_NUMBER = lazy_regex(
    r"(?m)(?=[1-9])(?<=^ *|\p{Ll}{4}[.?!] )"
    r"(?:\d\d?(?:\.\d\d?)+\.(?:\d\d?\.?)?(?= \p{L})|\d\d?\.\d{0,2}(?= \p{Lu}\p{Ll}))"
)
_THREE_TIMES = lazy_regex(r"(?i)(?<![\p{L}\p{M}])(\p{L}[\p{L}\p{M}]{1,40}+) +\1 +\1\b")
# Two of the three. It is tried only at spaces, which is much quicker.
_TWICE = re.compile(r" ([^ ]{2,41}+) +\1")
_THREE_TIMES_UNSPACED = lazy_regex(r"([\p{Han}\p{Katakana}\p{Thai}]{2,6})\1\1")
_DIGIT_AND_POINT = re.compile(r"\.(?<=\d\.)")
# In Latin letters: how much text around a number makes it a clause.
_CLAUSE = 24


def check_section_number(pair: Pair) -> Iterator[Flag]:
    """Flag a number such as `3.1.2` that starts a sentence, and that the English lacks."""
    for field in pair.fields_with_digits:
        if not _DIGIT_AND_POINT.search(field.text):
            continue
        if found := list(_SECTION_NUMBER.finditer(field.text)):
            known = _amounts(field.english)
            if invented := [one for one in found if not _is_known(one[0].rstrip("."), known)]:
                says = f"has the section number {quoted(invented[0][0])}; the English does not"
                yield field.flag("addition", "major", says, text=[one.span() for one in invented])


def check_repeated_clause(pair: Pair) -> Iterator[Flag]:
    """Flag an amount that is written once too often, in the same words each time."""
    for field in pair.fields_with_digits:
        if found := _said_twice(field, pair.lang):
            says = f"repeats the clause with {found[0].text}; the English does not"
            yield field.flag("addition", "major", says, text=[(n.start, n.end) for n in found])


def check_repeated_word(pair: Pair) -> Iterator[Flag]:
    """Flag a word that is written three times in a row."""
    text = pair.whole_text
    patterns = [_THREE_TIMES] if _TWICE.search(text.replace("İ", "I").upper()) else []
    if not text.isascii() and may_repeat(text, range(2, 7), 3):
        patterns.append(_THREE_TIMES_UNSPACED)
    for field in pair.fields if patterns else ():
        found = next(filter(None, (pattern.search(field.text) for pattern in patterns)), None)
        if found and not _repeats_a_word(field.english):
            says = f"has {quoted(found[1])} three times in a row"
            yield field.flag("loop", "major", says, text=[found.span()])


def _amounts(english: str) -> Counter[Decimal]:
    """Each number that the English has in digits or in words, and the pieces of each numeral."""
    found = Counter(value for number in find_numbers(english) for value in number.readings)
    found |= Counter(Decimal(digits) for digits in regex.findall(r"\d+", english))
    found.update(spelled_values(english, ENGLISH))
    if "half" in words(english):  # `Two and a half` is 2.5.
        found.update([Decimal(5)])
    return found


def _is_known(numeral: str, known: Counter[Decimal]) -> bool:
    """Whether the English has it as a decimal, or piece by piece, as in a date."""
    pieces = Counter(map(Decimal, numeral.split(".")))
    return pieces <= known or (pieces.total() == 2 and Decimal(numeral) in known)


def _said_twice(field: Field, lang: str) -> tuple[Number, Number] | None:
    numbers = find_numbers(field.text, lang)
    if len({number.text for number in numbers}) == len(numbers):
        return None
    _, added = compare_numbers(field.english, field.text, lang)
    if not (surplus := {number.text for number in added}):
        return None
    english = {value for number in find_numbers(field.english) for value in number.readings}
    last: dict[str, Number] = {}
    for number in numbers:
        if number.text in surplus and number.readings & english and min(number.readings) > 3:
            earlier = last.get(number.text)
            if earlier and _shared_length(field.text, earlier, number) >= _CLAUSE:
                return earlier, number
            last[number.text] = number
    return None


def _shared_length(text: str, one: Number, other: Number) -> float:
    """How much text around two numbers is the same, if the second passage follows the first."""
    before = after = 0
    while before < min(one.start, 80) and (
        text[one.start - before - 1] == text[other.start - before - 1]
    ):
        before += 1
    while after < min(len(text) - other.end, 80) and (
        text[one.end + after] == text[other.end + after]
    ):
        after += 1
    shared = text[one.start - before : one.end + after]
    return spoken_length(shared) if other.start - one.start <= 2 * len(shared) else 0


def _repeats_a_word(english: str) -> bool:
    """Whether three words in a row start alike, whatever their endings and punctuation."""
    stems = [word[:4] for word in words(english)]
    return any(a == b == c for a, b, c in zip(stems, stems[1:], stems[2:], strict=False))
