"""Read the numbers that a text writes in digits, and compare those of two texts by value."""

import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import regex

from mmmlu.languages import (
    ENGLISH,
    base_language,
    is_right_to_left,
    language_locale,
)
from mmmlu.package_data import read_toml
from mmmlu.text.compare import FEW_TEXTS
from mmmlu.text.patterns import lazy_regex
from mmmlu.text.scales import with_scale_words

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉"
_SPACES = " \u00a0\u202f\u2009'’"
_NUMERAL = lazy_regex(
    rf"(?:(?<![\w.)\]])\.)?\d+(?:(?:[.,٫٬．]|\{{,\}}|,\\!)\d+"
    rf"|(?:[{_SPACES}，،]|, (?=0))\d{{3}}(?!\d)"
    # A stray space after the point, as in `$2. 50` and `0. 14%`.
    r"|\. (?:00|(?<=(?:[$€£][\d,]+|\b0)\. )\d\d)(?!\d))*"
    rf"|[{_SUPERSCRIPTS}]+|[{_SUBSCRIPTS}]+"
)
# It has one reading in every language, where `1.500` may have two.
_PLAIN_DECIMAL = re.compile(r"\d{1,20}\.\d\d?")
_SEPARATOR = lazy_regex(r"(\D+)")
_DIGITS = lazy_regex(r"\d+")
_ROUND_THOUSANDS = lazy_regex(rf"\d+(?:[{_SPACES}]000)+")
_BETWEEN_SPACES = lazy_regex(rf"\d(?:[^{_SPACES}]*\d)?")
_BETWEEN_COMMAS = lazy_regex(r"\d+(?:\.\d+)*")
_COMMA = lazy_regex("[,，،]")
_COMMA_AND_ZERO = lazy_regex(r",0\d")
_PLAIN_SEPARATORS = {
    ", ": ",",
    ". ": ".",
    "٫": ".",
    "．": ".",
    "٬": ",",
    "，": ",",
    "،": ",",
    "{,}": ",",
    ",\\!": ",",
}
_ENTITY = lazy_regex(r"&#(?:\d+|x[\da-fA-F]+);")
_CJK = lazy_regex(r"[\p{Han}\p{Hangul}]")
_LONGEST_NUMERAL = 60
_TEN = Decimal(10)
_MYRIAD = 4  # As a power of ten.


class Number(NamedTuple):
    """A numeral as written, with each value that it can mean: `1,500` is 1500 or 1.5 in French.

    `parts` are the numbers that it is if its separators make a list, as in `(1,2)`, or if its
    scale word is another word.
    """

    start: int
    end: int
    text: str
    readings: frozenset[Decimal]
    parts: tuple["Number", ...] = ()


def find_numbers(text: str, lang: str = ENGLISH) -> list[Number]:
    """Each number that is written in digits, in order. `3万5千` and `3.5 million` are one each."""
    return list(_find_numbers(text, lang))


@lru_cache(maxsize=FEW_TEXTS)
def _find_numbers(text: str, lang: str) -> tuple[Number, ...]:
    readable = _ENTITY.sub(lambda entity: " " * len(entity[0]), text) if "&#" in text else text
    numbers: list[Number] = []
    power_before = 0
    for match in _NUMERAL.finditer(readable):
        number, power = _scaled(text, _numeral(match[0], match.start(), lang), lang)
        if numbers and _continues(text, numbers[-1], number):
            if max(number.readings) < _TEN**power_before:
                number = _sum(text, numbers.pop(), number, 1)
            elif power_before < _MYRIAD <= power:
                number = _sum(text, numbers.pop(), number, 10 ** (power - power % _MYRIAD))
        numbers.append(number)
        power_before = power
    return tuple(numbers)


def compare_numbers(english: str, translation: str, lang: str) -> tuple[list[Number], list[Number]]:
    """The English numbers that the translation lacks, and the ones that it adds.

    A number counts as often as it is written. Numbers in words are not read here.
    """
    lost, added = find_numbers(english), find_numbers(translation, lang)
    if [number.readings for number in lost] == [number.readings for number in added]:
        return [], []
    lost, added = _cancel(lost, added)
    while any(number.parts for number in lost + added):
        # Take apart one side at a time: `0,1` may face `0, 1`, and `1,5` may face `1.5 million`.
        tries = [(_apart(lost), added), (lost, _apart(added)), (_apart(lost), _apart(added))]
        for tried in tries:
            rest = _cancel(*tried)
            if len(rest[0]) < len(tried[0]):
                lost, added = rest
                break
        else:
            break
    return lost, added


def _cancel(lost: list[Number], added: list[Number]) -> tuple[list[Number], list[Number]]:
    """Drop the numbers that are on both sides. Those with the fewest readings are paired first."""
    if not (lost and added):
        return lost, sorted(added, key=lambda number: number.start)
    spare = dict(enumerate(sorted(added, key=lambda number: len(number.readings))))
    ranks: dict[Decimal, deque[int]] = defaultdict(deque)
    for rank, number in spare.items():
        for value in number.readings:
            ranks[value].append(rank)
    rest = []
    for number in lost:
        if twins := [ranks[value][0] for value in number.readings if ranks[value]]:
            for value in spare.pop(min(twins)).readings:
                ranks[value].remove(min(twins))
        else:
            rest.append(number)
    return rest, sorted(spare.values(), key=lambda number: number.start)


def _apart(numbers: list[Number]) -> list[Number]:
    return [part for number in numbers for part in number.parts or (number,)]


def _numeral(written: str, start: int, lang: str) -> Number:
    if written.isdecimal() or _PLAIN_DECIMAL.fullmatch(written):
        return Number(start, start + len(written), written, _only_reading(written))
    pieces = _SEPARATOR.split("".join(str(unicodedata.digit(c, c)) for c in written))
    groups = pieces[::2]
    separators = [_PLAIN_SEPARATORS.get(mark, mark) for mark in pieces[1::2]]
    readings = frozenset(_readings(groups, separators, lang))
    parts = _list_members(written, start, lang, has_value=bool(readings))
    if not readings:  # A date, a version or a list: the same digits are the same number.
        readings = frozenset({Decimal("".join(groups))})
    return Number(start, start + len(written), written, readings, parts)


@lru_cache(maxsize=FEW_TEXTS)
def _only_reading(written: str) -> frozenset[Decimal]:
    return frozenset({Decimal(written)})


def _list_members(written: str, start: int, lang: str, *, has_value: bool) -> tuple[Number, ...]:
    """Split at spaces, else at commas, else at points. `100 000` and `0.5` are never lists."""
    if len(written) > _LONGEST_NUMERAL:
        members = list(_DIGITS.finditer(written))
    elif has_value and _ROUND_THOUSANDS.fullmatch(written):
        members = []
    elif any(space in written for space in _SPACES):
        members = list(_BETWEEN_SPACES.finditer(written))
    elif _COMMA.search(written) and not (has_value and _COMMA_AND_ZERO.search(written)):
        members = list(_BETWEEN_COMMAS.finditer(written))
    else:
        members = [] if has_value else list(_DIGITS.finditer(written))
    if len(members) < 2:
        return ()
    return tuple(_numeral(member[0], start + member.start(), lang) for member in members)


def _readings(groups: list[str], separators: list[str], lang: str) -> Iterator[Decimal]:
    """The values that a numeral can have.

    English notation is read in every language, as translators often leave it unchanged.
    """
    if _are_thousands(groups, separators) and (separators[:1] != ["."] or _has_comma(lang)):
        yield Decimal("".join(groups))
    points = ".," if _has_comma(lang) else "."
    if separators and separators[-1] in points and separators[-1] not in separators[:-1]:
        # 10,000 is never ten: a decimal would be written 10,0 or 10.
        is_round = separators[-1] == "," and groups[-1] == "000"
        if _are_thousands(groups[:-1], separators[:-1]) and not is_round:
            yield Decimal(f"{''.join(groups[:-1])}.{groups[-1]}")


def _are_thousands(groups: list[str], separators: list[str]) -> bool:
    """Groups of three, or India's groups of two before the last."""
    if not separators:
        return True
    first, *middle, last = groups
    return (
        len(set(separators)) == 1
        and 1 <= len(first) <= 3
        and first[0] != "0"
        and len(last) == 3
        and {len(group) for group in middle} in ({2}, {3}, set())
    )


@cache
def _has_comma(lang: str) -> bool:
    """Whether a comma can be the decimal mark. Babel's data is English for an unknown language."""
    locale = language_locale(lang)
    symbols = locale.number_symbols.values()
    return locale.language != base_language(lang) or any(s.get("decimal") != "." for s in symbols)


def _scaled(text: str, number: Number, lang: str) -> tuple[Number, int]:
    """Take in the scale words beside a numeral, and return their power of ten."""
    start, end, power = with_scale_words(text, number.start, number.end, lang)
    if not power:
        return number, 0
    readings = frozenset(value * _TEN**power for value in number.readings)
    # In Korean the same syllables start everyday words: 3조 is also Article 3.
    parts = (number,) if regex.search(r"\p{Hangul}", text[number.end : end]) else ()
    return Number(start, end, text[start:end], readings, parts), power


def _continues(text: str, first: Number, second: Number) -> bool:
    return text[first.end : second.start] in ("", " ") and bool(_CJK.match(first.text[-1]))


def _sum(text: str, first: Number, second: Number, factor: int) -> Number:
    """`3万5千` is a plain sum. In `3千5百万`, 万 is a `factor` of the first part too."""
    readings = {a * factor + b for a, b in product(first.readings, second.readings)}
    written = text[first.start : second.end]
    return Number(first.start, second.end, written, frozenset(readings), (first, second))


# Minus signs

_DASHES = r"\-−–—‐‑‒－﹣⁻ー"
_ANY_MINUS = re.compile(r"[-−–]\W?\.?\d")
# A dash is a minus where nothing before it could be joined to the number, or have it subtracted.
_SURE_MINUS = lazy_regex(r"(?<=^|[\s(\[{=<>≤≥]|\D[,;:])(?<![\d%°)\]] |\b[b-zB-Z] )[-−–]\p{Sc}?\Z")
_SIGN_WINDOW = 30


def lost_minus_signs(english: str, translation: str, lang: str) -> list[Number]:
    """The negative numbers of the English, with their signs, that the translation has as positive.

    In the English, a hyphen, a range or a subtraction is no sign. In the translation any dash
    counts, and so does a word such as `moins`.
    """
    if not _ANY_MINUS.search(english):
        return []
    negative = [
        number._replace(start=sign.start(), text=sign[0] + number.text)
        for number in find_numbers(english)
        if (sign := _SURE_MINUS.search(english, max(0, number.start - 2), number.start))
    ]
    if not negative:
        return []
    before, after = _minus_patterns(is_right_to_left(lang))
    signed: set[Decimal] = set()
    unsigned: set[Decimal] = set()
    for number in find_numbers(translation, lang):
        has_sign = before.search(translation, max(0, number.start - _SIGN_WINDOW), number.start)
        found = signed if has_sign or after.match(translation, number.end) else unsigned
        found.update(number.readings, *(part.readings for part in number.parts))
    return [n for n in negative if n.readings & unsigned and not n.readings & signed]


@cache
def _minus_patterns(right_to_left: bool) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """What may make a number negative from before it, and from after it."""
    words = read_toml("numerals.toml")["minus"]
    before = rf"(?:[{_DASHES}▲△]|\L<words>)[\s\p{{Sc}}\p{{Cf}}(]*+(?:[A-Z]{{1,3}}\$? ?)?\Z"
    after = r"\D{0,20}\L<words>"
    if right_to_left:  # The sign is often typed after the digits, so that it shows on their left.
        after += rf"|[\s%\p{{Cf}}]*+[{_DASHES}]"
    return (
        regex.compile(before, regex.I, words=words["before"]),
        regex.compile(after, regex.I, words=words["after"]),
    )
