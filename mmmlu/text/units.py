"""Units of measure: English ones turned into metric ones, and symbols written out as words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import regex
from babel.units import get_unit_name

from mmmlu.languages import language_locale
from mmmlu.package_data import read_toml
from mmmlu.text.compare import WORD, folded, words
from mmmlu.text.numbers import Number
from mmmlu.text.patterns import lazy_regex

# In `5 to 10 miles`, the unit is also the first number's.
_REST_OF_A_RANGE = r"(?:(?: (?:to|and|or|by|x) | ?[-–×] ?)\d[\d.,]{0,12})?"
_MAY_HAVE_DIGITS = re.compile(r"[^\0-/:-~]")
_ROUNDING = Decimal("0.05")
_REACH = 30
_STEM = 5
_SAME_SIGNS = str.maketrans("·⋅∙・−", "****-")
_SYMBOL = r"[kMGmμnc]?(?:mol|Hz|Pa|eV|rad|[gmshLNJWVACKTFHΩ])(?:\^?-?\d)?"
_UNIT_SYMBOLS = lazy_regex(rf"(?<=\d ?){_SYMBOL}(?:[*/]{_SYMBOL}){{0,3}}(?![\p{{Latin}}(])")
_AMOUNT = lazy_regex(
    r"(?P<number>\d[\d.,]{0,12}+)[ -]?(?P<prefix>[GMkcmμnp]?)"
    r"(?P<unit>mol|Hz|Pa|eV|Ci|[gmsLlNJWVAFΩ])(?![\p{Latin}'’])"
)
_NO_SYMBOL = lazy_regex(r"\p{L}{4}|[^\p{Latin}\p{Greek}\P{L}]")


def conversions(
    ours: Sequence[Number], theirs: Sequence[Number], english: str, text: str, lang: str
) -> Iterator[tuple[Number, Number]]:
    """Pair English amounts with their metric values, as `50 miles` with `80 km`, in order."""
    amounts = [(n, unit) for n in ours if (unit := _english_unit(english, n.end))]
    spare = [number for number in theirs if _has_metric_unit(number, text, lang)] if amounts else []
    for number, unit in amounts:
        # Only the next few are tried, to stay linear.
        twin = next((other for other in spare[:8] if _is_converted(number, unit, other)), None)
        if twin:
            spare.remove(twin)
            yield number, twin


def has_english_unit(number: Number, english: str) -> bool:
    """Whether the number counts miles, pounds or another unit that is not metric."""
    return _english_unit(english, number.end) is not None


def signs_in_spelled_units(english: str, text: str, lang: str) -> Iterator[str]:
    """The signs of each unit that the translation writes its own way, as `Ом` for `Ω`."""
    lost = _unit_symbols(english) - _unit_symbols(text)
    if not (lost and any(map(_NO_SYMBOL.search, set(words(text)) - set(words(english))))):
        return
    plain = folded(text)
    for unit in lost.elements():
        yield from (sign for sign in unit if sign in "*/-")
        for sign, name in (("Ω", "ohm"), ("μ", "micro")):
            if sign in unit and _names(name, lang).search(plain):
                yield sign


def changed_prefixes(english: str, text: str) -> Iterator[tuple[str, str]]:
    """Each amount that kept its number but not its unit's prefix, as `5 μm` with `5 m`."""
    ours = _amounts(english) if text != english and _MAY_HAVE_DIGITS.search(english) else {}
    theirs = _amounts(text) if ours else {}
    for amount, written in ours.items():
        others = theirs.get(amount, {})
        added = [others[prefix] for prefix in others if prefix not in written]
        lost = [written[prefix] for prefix in written if prefix not in others]
        yield from zip(lost, added, strict=False)


def _amounts(text: str) -> dict[tuple[str, str], dict[str, str]]:
    """The amounts as they are written, by their digits and unit, and then by the unit's prefix."""
    amounts: dict[tuple[str, str], dict[str, str]] = {}
    for found in _AMOUNT.finditer(unicodedata.normalize("NFKC", text)):
        amount = found["number"].replace(",", "."), found["unit"].replace("l", "L")
        amounts.setdefault(amount, {})[found["prefix"]] = found[0]
    return amounts


def _unit_symbols(text: str) -> Counter[str]:
    plain = unicodedata.normalize("NFKC", text).translate(_SAME_SIGNS)
    return Counter(_UNIT_SYMBOLS.findall(plain))


def _english_unit(english: str, at: int) -> dict[str, Any] | None:
    return next((unit for pattern, unit in _english_units() if pattern.match(english, at)), None)


@cache
def _english_units() -> list[tuple[regex.Pattern[str], dict[str, Any]]]:
    return [
        (regex.compile(rf"{_REST_OF_A_RANGE}[ -]?(?:{unit['pattern']})(?!\p{{L}})"), unit)
        for unit in read_toml("units.toml")["english"]
    ]


def _has_metric_unit(number: Number, text: str, lang: str) -> bool:
    near = text[max(0, number.start - _REACH) : number.end + _REACH]
    return bool(_names("metric", lang).search(folded(near)))


def _is_converted(ours: Number, unit: dict[str, Any], theirs: Number) -> bool:
    amount = min(ours.readings)
    if unit.get("is_temperature"):
        # It may be below zero, or a difference.
        degrees = [abs(amount + shift) * 5 / 9 for shift in (-32, 32, 0)]
        return any(abs(value - exact) <= 1 for exact in degrees for value in theirs.readings)
    metric = [amount * Decimal(str(factor)) for factor in unit["factors"]]
    return any(
        abs(value - exact) <= _ROUNDING * exact or value == round(exact) != 0
        for exact in metric
        for value in theirs.readings
    )


@cache
def _names(kind: str, lang: str) -> regex.Pattern[str]:
    """A pattern for a kind of unit in folded text: its listed names, and the language's own."""
    data, locale = read_toml("units.toml")["names"][kind], language_locale(lang)
    own = [
        get_unit_name(unit, length, locale) or ""
        for unit in data["babel"]
        for length in ("long", "short")
    ]
    stems = data["stems"].split() + [name for name in own if WORD.fullmatch(name)]
    symbols = [stem for stem in stems if len(stem) < 3 and stem.isascii()]
    return regex.compile(
        r"\L<stems>|(?<!\p{Latin})\L<symbols>(?!\p{Latin})",
        stems=[folded(stem)[:_STEM] for stem in stems if stem not in symbols],
        # An empty list would match everywhere.
        symbols=[folded(symbol) for symbol in symbols] or ["\0"],
    )
