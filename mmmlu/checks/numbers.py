"""Numbers that were changed, lost or added."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal

import regex

from mmmlu.checks.pair import Field, Pair, listed
from mmmlu.flags import Flag, Severity
from mmmlu.languages import ENGLISH
from mmmlu.text.number_words import (
    english_months,
    english_number_words,
    english_ordinals,
    has_number_words,
    spelled_values,
)
from mmmlu.text.numbers import Number, compare_numbers, find_numbers
from mmmlu.text.patterns import lazy_regex
from mmmlu.text.scales import has_scale_words, scales_named
from mmmlu.text.units import conversions, has_english_unit

_TIME = lazy_regex(r"(?i)(?::\d\d)? ?(?:[ap]\.? ?m\b|o'clock)")
_PERCENT = lazy_regex(r" ?(?:%|percent)")
_SHORT_SCALE = lazy_regex(
    r"(?i)(?<=[$£€][\d.,]+)[kmb]\b| ?(?:to|and|or|-|–) ?\$?[\d.]+ [mbt]r?illion"
)
_PRONOUN = lazy_regex(r"(?i)both|(?<=\b(?:which|the|no|this|that|any|each) )one|one(?= another|')")
_UNIT_POWER = lazy_regex(r"\b(?:[cdk]?m|ft|in|s|sec|yd|yards|feet|inches|meters)\^?$")
_COUNT = lazy_regex(r"(?i)(?!one$).*(?<!th|st|nd|rd|ce|s)")
_MONTH_NUMBER = lazy_regex(r"\d(?<!\d\d)\d*+(?= ?[月월])")
_LABEL = lazy_regex(r"\d(?= ?[|｜] )(?<=[\p{L}\p{M}]{2} ?\d)")
_MORE_THAN = lazy_regex(r"(?i)(?<=\b(?:more than|greater than|over) )")
_OR_MORE = lazy_regex("以上|이상")
_AMOUNT = lazy_regex(r"(?i)\W*(?:about |approximately )?\W*\d")
_MANTISSA = lazy_regex(r"[\d.,]+(?=[ -]\p{L})")
_PLACE_VALUE = lazy_regex(r"(?i)hundreds?$|s$")
_FLAT_POWER = lazy_regex(r"(?<=[x×*] ?)10(\d\d?)\b")
_POWER = lazy_regex(r"10[\^⁰-⁹¹²³]")
_FRACTION = lazy_regex(r"(?<![\d.,/])(\d{1,6})/([1-9]\d{0,5})(?![\d/]|[.,]\d)")
_WORD_GOES_ON = lazy_regex(r" (?:and (?:a half|one)|score|or two)\b|(?<=score and \w+)")
_DECADE = lazy_regex(r"['’]?s\b")
# Styles differ on whether numbers up to this one are spelled out.
_LARGEST_SPELLED = 20


def check_numbers(pair: Pair) -> Iterator[Flag]:
    """Flag numbers that the translation changed, lost or added.

    An added one alone is minor: Japanese writes 2つ for `two`, and 1つ for `a`.
    """
    for field in pair.fields_with_digits:
        if field.text.strip():
            yield from _changed_month(field)
            if found := _changed_label(field) or _changed_numbers(field, pair):
                yield found


def check_back_numbers(pair: Pair) -> Iterator[Flag]:
    """Flag numbers that changed in the round trip. Words count too, as both sides are English."""
    for field in pair.back_fields:
        lost, added = _differences(field, ENGLISH)
        lost = _not_spelled(lost, field, ENGLISH) + _words_missing(field.english, field.text)
        added += _words_missing(field.text, field.english)
        if lost and added:
            yield _flag("back-numbers", "major", field, lost, added)
        elif field.text and (plural := [number for number in lost if 1 not in number.readings]):
            yield _flag("back-numbers", "minor", field, plural, [])


def _changed_numbers(field: Field, pair: Pair) -> Flag | None:
    lost, added = _differences(field, pair.lang)
    if not (lost or added):
        return None
    converted = _converted(lost, added, field, pair.lang)
    lost = [number for number in lost if number not in converted]
    metric = set(converted.values())
    added = [number for number in added if number not in metric]
    missing = _not_spelled(lost, field, pair.lang)
    unusual = [number for number in added if 1 not in number.readings]
    if lost and added and (missing or unusual):
        return _flag("numbers", "critical", field, missing or lost, added)
    if missing:
        return _flag("numbers", _loss_severity(missing, field, pair.lang), field, missing, [])
    counts = [n for n in _lost_counts(field, pair.lang) if n not in converted] if added else []
    if counts:
        return _flag("numbers", "major", field, counts, unusual or added)
    if converted:
        severity: Severity = "critical" if _answers_in_english_units(field, pair) else "minor"
        return _flag("numbers", severity, field, list(converted), list(converted.values()))
    return _flag("numbers", "minor", field, [], unusual) if unusual else None


def _changed_month(field: Field) -> Iterator[Flag]:
    """Flag a month such as `6月` that the English lacks, whatever other sixes the text has."""
    has_months = "月" in field.text or "월" in field.text
    written = _numbers_at(_MONTH_NUMBER, field.text) if has_months else []
    if not (written and (months := english_months(field.english))):
        return
    lost = [m for m in months if not any(m.readings & n.readings for n in written)]
    added = [n for n in written if not any(m.readings & n.readings for m in months)]
    if lost and added:
        yield _flag("numbers", "major", field, lost, added)


def _changed_label(field: Field) -> Flag | None:
    """Flag a changed number in `Statement 1 |` or `Statement 2 |`, which the options refer to."""
    has_bar = "|" in field.english or "｜" in field.english
    english = _numbers_at(_LABEL, field.english) if has_bar else []
    written = _numbers_at(_LABEL, field.text) if english else []
    if len(written) != len(english):
        return None
    pairs = [(a, b) for a, b in zip(english, written, strict=True) if not a.readings & b.readings]
    return _flag("numbers", "critical", field, *zip(*pairs, strict=True)) if pairs else None


def _numbers_at(pattern: regex.Pattern[str], text: str) -> list[Number]:
    starts = {found.start() for found in pattern.finditer(text)}
    return [number for number in find_numbers(text) if number.start in starts] if starts else []


def _converted(
    lost: Sequence[Number], added: Sequence[Number], field: Field, lang: str
) -> dict[Number, Number]:
    """The English amounts that became metric, as `50 miles` becomes `80 km`.

    Of `98.6°F (37°C)`, the metric half is enough, if no other number took the place of the first.
    """
    spelled = spelled_values(field.text, lang) if added else set()
    words = [n for n in english_number_words(field.english) if added and not n.readings & spelled]
    ours = sorted([*lost, *words], key=lambda number: number.start)
    found = dict(conversions(ours, added, field.english, field.text, lang))
    rest = [n for n in lost if n not in found and has_english_unit(n, field.english)]
    if rest and len(found) == len(added):
        others = set(added)
        kept = [number for number in find_numbers(field.text, lang) if number not in others]
        found |= conversions(rest, kept, field.english, field.text, lang)
    return found


def _answers_in_english_units(field: Field, pair: Pair) -> bool:
    """Whether it is a question whose options are amounts, and none of them was converted too."""
    amounts = [option for option in pair.options if _AMOUNT.match(option.english)]
    is_kept = (not compare_numbers(o.english, o.text, pair.lang)[0] for o in amounts)
    return field.is_question and len(amounts) > 1 and all(is_kept)


def _differences(field: Field, lang: str) -> tuple[list[Number], list[Number]]:
    """The lost and the added numerals. The same amount in another convention is neither."""
    lost, added = compare_numbers(field.english, field.text, lang)
    if not (lost or added):
        return [], []
    lost, added = _without_fractions(lost, added, field.english)
    for number in list(lost) if added else ():
        forms = _other_forms(number, field) | _without_its_scale(number, field, lang)
        if forms and (twins := [other for other in added if other.readings & forms]):
            lost.remove(number)
            added = [other for other in added if other not in twins]
    added = _not_for_words(added, field, lang, one_each=bool(lost))
    if not any(1 not in number.readings for number in added):
        lost = [n for n in lost if not _may_be_left_out(n, field.english[: n.start])]
    return lost, added


def _without_fractions(
    lost: list[Number], added: list[Number], english: str
) -> tuple[list[Number], list[Number]]:
    """Drop each fraction that became a decimal, as `1/4` becomes `0.25`."""
    spare = {value: number for number in added for value in number.readings}
    starts, decimals = set(), set()
    for found in _FRACTION.finditer(english) if lost and added else ():
        if "." in str(value := Decimal(found[1]) / Decimal(found[2])) and value in spare:
            starts |= {found.start(1), found.start(2)}
            decimals.add(spare.pop(value))
    return [n for n in lost if n.start not in starts], [n for n in added if n not in decimals]


def _without_its_scale(number: Number, field: Field, lang: str) -> set[Decimal]:
    """The 7 of `7 hundreds`, where the translation may have a scale word that is not known here."""
    mantissa = _MANTISSA.match(number.text)
    is_unknown = _PLACE_VALUE.search(number.text) or not has_scale_words(lang)
    has_a_word = mantissa and is_unknown and any(map(str.isalpha, field.text))
    return _values(mantissa[0], ENGLISH) if mantissa and has_a_word else set()


def _not_for_words(added: list[Number], field: Field, lang: str, *, one_each: bool) -> list[Number]:
    """The added numerals that do not stand for an English word, such as `two` or `March`.

    Where a number is also lost, a word accounts for one numeral, and for none if it was kept.
    """
    spelled = spelled_values(field.english, ENGLISH) if added else set()
    if not (one_each and spelled):
        return [number for number in added if not number.readings & spelled]
    named = english_number_words(field.english) + english_months(field.english)
    words = Counter(min(word.readings) for word in named)
    kept = spelled_values(field.text, lang) - {Decimal(1)}
    spare = Counter({value: words[value] or len(added) for value in spelled - kept})
    rest = []
    for number in added:
        if values := [value for value in number.readings if spare[value] > 0]:
            spare[values[0]] -= 1
        else:
            rest.append(number)
    return rest


def _may_be_left_out(number: Number, before: str) -> bool:
    """Whether it is the minutes of 9:00, or the power in m^2, which is often said in a word."""
    if number.text == "00":
        return before.endswith(":")
    return number.text in ("2", "3", "²", "³") and bool(_UNIT_POWER.search(before[-9:]))


def _other_forms(number: Number, field: Field) -> set[Decimal]:
    """The other values by which a translation may write it, such as 14 for `2 p.m.`"""
    value, english = min(number.readings), field.english
    if _TIME.match(english, number.end) and value <= 12:
        return {value + 12, value % 12}
    if _PERCENT.match(english, number.end):
        if regex.search(r"\d ?[割成]", field.text):
            return {value / 10}
        return {value / 100} if regex.fullmatch(r"[\d.,\s]+", field.text) else set()
    if _SHORT_SCALE.match(english, number.end):
        return {value * 1000**power for power in (1, 2, 3, 4)}  # $30k, and 2.6 to 1.9 million.
    if _MORE_THAN.match(english, number.start) and _OR_MORE.search(field.text):
        return {value + 1}  # `More than 2` is 3以上: three or more.
    if (power := _FLAT_POWER.match(english, number.start)) and _POWER.search(field.text):
        return {Decimal(10), Decimal(power[1])}  # The English lost the raised digits of 10¹³.
    if _DECADE.match(english, number.end) and value < 3000:
        return {value % 100, value // 100 + 1, value + 1900}  # The 1960s are 20世纪60年代.
    return set()


def _not_spelled(lost: Sequence[Number], field: Field, lang: str) -> list[Number]:
    """The lost numbers that the translation does not spell out either, as in `zwei Millionen`."""
    if not lost:
        return []
    spelled = spelled_values(field.text, lang)
    spelled |= {value * scale for scale in scales_named(field.text, lang) for value in spelled}
    return [number for number in lost if not number.readings & spelled]


def _words_missing(text: str, other: str) -> list[Number]:
    words = [word for word in english_number_words(text) if not _PRONOUN.match(text, word.start)]
    present = _values(other, ENGLISH) | spelled_values(other, ENGLISH) if words else set()
    return [word for word in words if not word.readings & present]


def _lost_counts(field: Field, lang: str) -> list[Number]:
    """English words such as `two` or `June` for which the translation has no numeral or word."""
    _, numerals = compare_numbers(field.english, field.text, lang)
    present = spelled_values(field.text, lang).union(*(number.readings for number in numerals))
    words = english_number_words(field.english) if has_number_words(lang) else []
    counts = [word for word in words if _COUNT.fullmatch(word.text)]
    counts = [word for word in counts if not _WORD_GOES_ON.match(field.english, word.end)]
    counts += english_months(field.english) + english_ordinals(field.english)
    return [word for word in counts if not word.readings & present]


def _values(text: str, lang: str) -> set[Decimal]:
    return {value for number in find_numbers(text, lang) for value in number.readings}


def _loss_severity(lost: Sequence[Number], field: Field, lang: str) -> Severity:
    """It is minor if the number is still there once, or may be a word that is not known here."""
    harmless = _values(field.text, lang)
    if not has_number_words(lang):
        harmless |= set(map(Decimal, range(_LARGEST_SPELLED + 1)))
    return "minor" if all(number.readings & harmless for number in lost) else "major"


def _flag(
    check: str, severity: Severity, field: Field, lost: Sequence[Number], added: Sequence[Number]
) -> Flag:
    if lost and added:
        says = f"says {_written(added)}; the English says {_written(lost)}"
    elif lost:
        says = f"lacks {_written(lost)}, which the English has"
    else:
        says = f"has {_written(added)}, which the English does not"
    places = [[(number.start, number.end) for number in side] for side in (lost, added)]
    return field.flag(check, severity, says, *places)


def _written(found: Sequence[Number]) -> str:
    return listed(number.text for number in found)
