"""Numbers that are not written in digits: words, Han and Roman numerals, and months."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cache

import regex

from mmmlu.languages import ENGLISH, base_language, language_locale, language_script
from mmmlu.package_data import read_toml
from mmmlu.text.compare import ascii_words, folded
from mmmlu.text.numbers import Number
from mmmlu.text.patterns import lazy_regex

_HAN_DIGITS = {c: n % 10 for n, c in enumerate("〇一二三四五六七八九")} | {
    "零": 0,
    "两": 2,
    "兩": 2,
}
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000}
_HAN_MYRIADS = {"万": 10**4, "萬": 10**4, "億": 10**8, "亿": 10**8, "兆": 10**12}
_HAN = re.compile(f"[{''.join((*_HAN_DIGITS, *_HAN_SCALES, *_HAN_MYRIADS))}]+")
_ROMAN = re.compile(
    r"[IVX](?<![A-Za-z].)[IVX]{0,5}(?=(?:e|er|re|st|nd|rd|th|ème|è|º)?(?![A-Za-z]))"
)
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10}
_AFTER_A_NAME = lazy_regex(r"\b(?:[IVX]{2,6}|V|I(?= of\b))\b(?<=\b\p{Lu}\p{Ll}+ \w+)")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = lazy_regex(
    r"\b(?:January|February|March|April|June|July|August|September|October|November|December)\b"
    rf"|\b(?:{'|'.join(_MONTHS)}|Sept)\b(?:(?=\.?[ -]\d)|(?<=(?:[\da-z,] |-)\w+))"
)
_DIGIT_BEFORE = lazy_regex(r"\d[ -]?$")
_SHORTEST_STEM = 4


def english_number_words(text: str) -> list[Number]:
    """The numbers that English spells out, such as `twenty-five` or `three hundred thousand`."""
    values = _word_values(ENGLISH)
    present = values.keys() & ascii_words(text)
    found = [word for one in present for word in _whole_word(one).finditer(text)]
    runs: list[list[regex.Match[str]]] = []
    for word in sorted(found, key=lambda word: word.start()):
        if runs and _extends(runs[-1][-1], word):
            runs[-1].append(word)
        elif not _DIGIT_BEFORE.search(text[max(0, word.start() - 2) : word.start()]):
            runs.append([word])
    numbers = []
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        value = Decimal(_composed([values[word[0].lower()][0] for word in run]))
        numbers.append(Number(start, end, text[start:end], frozenset({value})))
    return numbers


def english_months(text: str) -> list[Number]:
    """The months as numbers, as many languages write them. `May` and `Jan` need a date."""
    return [
        Number(*word.span(), word[0], frozenset({Decimal(_MONTHS.index(word[0][:3]) + 1)}))
        for word in _MONTH.finditer(text)
    ]


def english_ordinals(text: str) -> list[Number]:
    """The Roman numerals after names, as in `Henry VIII`."""
    return [
        Number(*found.span(), found[0], frozenset({Decimal(_roman(found[0]))}))
        for found in _AFTER_A_NAME.finditer(text)
    ]


def spelled_values(text: str, lang: str) -> set[Decimal]:
    """Every value that the text may spell out. When in doubt, a value is included."""
    plain = folded(text)
    # English words count only when whole, and a set is quicker to look in than a text.
    within = set(ascii_words(plain)) if lang == ENGLISH else plain
    patterns = _word_patterns(lang)
    values = {n for n, word, pattern in patterns if word in within and pattern.search(plain)}
    values |= {_composed(list(_han_values(run))) for run in _HAN.findall(text)}
    values |= {_roman(numeral) for numeral in _ROMAN.findall(unicodedata.normalize("NFKC", text))}
    spelled = set(map(Decimal, values))
    if lang == ENGLISH:
        spelled = spelled.union(*(number.readings for number in english_number_words(text)))
    return spelled


def has_number_words(lang: str) -> bool:
    """Whether data/numerals.toml knows how the language spells its numbers."""
    return bool(_word_values(base_language(lang)))


@cache
def _whole_word(word: str) -> regex.Pattern[str]:
    letters = "".join(f"[{letter}{letter.upper()}]" for letter in word)
    return regex.compile(rf"{letters}(?<!\p{{L}}{letters})(?!\p{{L}})")


def _extends(before: regex.Match[str], word: regex.Match[str]) -> bool:
    first, second = (_word_values(ENGLISH)[match[0].lower()][0] for match in (before, word))
    between = word.string[before.end() : word.start()]
    if between == " and ":
        return first >= 100 > second
    return between in (" ", "-") and (second >= 100 or first >= 100 or first >= 20 > 10 > second)


def _composed(values: list[int]) -> int:
    """Digits and scales, read aloud: [3, 100, 5, 1000] is 305,000."""
    if len(values) > 1 and max(values) < 10:
        return int("".join(map(str, values[:20])))
    total = group = small = 0
    for value in values:
        if value > 1000 or (value == 1000 and (group or small > 9)):
            total, group, small = total + ((group + small) or 1) * value, 0, 0
        elif value in (100, 1000) or (value == 10 and small < 10):
            group, small = group + (small or 1) * value, 0
        else:
            small += value
    return total + group + small


def _han_values(run: str) -> Iterator[int]:
    return ((_HAN_DIGITS | _HAN_SCALES | _HAN_MYRIADS)[character] for character in run)


def _roman(numeral: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in numeral]
    return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))


@cache
def _word_values(language: str) -> dict[str, list[int]]:
    values: dict[str, list[int]] = {}
    for value, words in read_toml("numerals.toml")["words"].get(language, {}).items():
        for word in words.split():
            values.setdefault(word, []).append(int(value))
    return values


@cache
def _word_patterns(lang: str) -> list[tuple[int, str, regex.Pattern[str]]]:
    """Each value with a folded word for it, and the pattern that finds that word."""
    words = [(w, v) for w, values in _word_values(base_language(lang)).items() for v in values]
    for width in ("wide", "abbreviated"):
        months = language_locale(lang).months["format"][width]
        words += [(name.rstrip("."), n) for n, name in months.items() if not name[0].isdigit()]
    is_latin = language_script(lang) == "Latn"
    start = (
        r"\b" if base_language(lang) in read_toml("numerals.toml")["lists"]["unprefixed"] else ""
    )
    patterns = []
    for word, value in words:
        whole = lang == ENGLISH or (is_latin and len(word) < _SHORTEST_STEM)
        body = regex.escape(folded(word))
        pattern = lazy_regex(rf"\b{body}\b" if whole else start + body)
        patterns.append((value, folded(word), pattern))
    return patterns
