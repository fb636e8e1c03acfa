"""Formulas, code, signs, blanks, list markers and letter references that were lost or changed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from string import ascii_letters

import regex

from mmmlu.checks.pair import Field, Pair, listed, quoted
from mmmlu.flags import Flag, Severity
from mmmlu.items import LETTERS, ItemText
from mmmlu.languages import QUESTION_MARKS, base_language
from mmmlu.package_data import read_toml
from mmmlu.text.compare import FEW_TEXTS
from mmmlu.text.notation import ProtectedSpan, lost_spans, protected_spans, referred_letters
from mmmlu.text.number_words import spelled_values
from mmmlu.text.numbers import lost_minus_signs
from mmmlu.text.patterns import lazy_regex
from mmmlu.text.units import changed_prefixes, signs_in_spelled_units

_SAME_SIGNS = str.maketrans("−–—‐‑ー×·⋅∗～∼〜÷⁄∙・", "------****~~~//**")
_TYPED_SIGNS = {"≦": "≤", "≧": "≥", "<->": "↔", "->": "→", "<=": "≤", ">=": "≥", "!=": "≠"}
_SIGNS = lazy_regex(r"[-+*/=<>≤≥≠±~¬∧∨⊃≡∀∃→↔√∪∩]|\\(?!text)[A-Za-z]+|\p{Greek}")
# `4 x 2` is a product, and `8 : 2` is how much of Europe writes a quotient.
_STAND_INS = {
    "*": lazy_regex(r"[\d)](?:[xX]| [xX] )[\d(-]|\w [xX] \w"),
    "/": lazy_regex(r"[\d)] ?: ?[\d(-]"),
}
_RELATION = lazy_regex(r"([^=<>≤≥≠]+)([=<>≤≥≠].+)")
_SIGNED_NUMBER = re.compile(r"\s*(-?) ?\$?\.?\d")
_ROMAN_LABEL = re.compile(r"(?<![A-Za-z])(?:I{1,3}|IV|VI{0,3})(?![A-Za-z])")
_LONE_LETTER = lazy_regex(r"(?<!\p{Latin})[A-Ja-j](?!\p{Latin})")
_BLANK = lazy_regex(r"[_＿]{2,}|[.…．・‥\-—–―ー]{3,}|…|[(（\[][\s_]*[)）\]]|[○〇□]{2,}|[_＿]")
_ASKS = lazy_regex(rf"(?:[{QUESTION_MARKS}:：]|か。?)\s*$")


def check_formula(pair: Pair) -> Iterator[Flag]:
    """Flag a formula or code that lost a sign or a symbol, and a unit with another prefix.

    A formula that was only restyled is minor.
    """
    for field in pair.fields:
        lost = _lost(field, "formula", "code")
        if changed := next(changed_prefixes(field.english, field.text), None):
            says = f"says {changed[1]}; the English says {changed[0]}"
            yield field.flag_whole("formula", "major", says)
        elif lost and not (len(lost) == 1 and _is_reordered(lost[0], field)):
            missing = _missing_signs(field, pair.lang)
            damaged = [span for span in lost if _is_damaged(span, field, missing)]
            says = f"has lost or changed {quoted((damaged or lost)[0].text)}"
            yield _flag("formula", "major" if damaged else "minor", field, says, damaged or lost)


def check_signs(pair: Pair) -> Iterator[Flag]:
    """Flag an option whose first number changed its sign, and a minus sign lost anywhere else."""
    for field in pair.fields:
        if not field.is_question and _sign_differs(field):
            yield field.flag_whole("formula", "critical", "has another sign than the English")
        elif lost := lost_minus_signs(field.english, field.text, pair.lang):
            says = f"has lost the minus sign of {listed(number.text for number in lost)}"
            yield field.flag("numbers", "critical", says, [(n.start, n.end) for n in lost])


def check_blank(pair: Pair) -> Iterator[Flag]:
    """Flag lost blanks.

    It is minor if all were reworded as a question. Where some stay, they no longer match the
    parts of an option.
    """
    for field in pair.fields_with_notation:
        if lost := _lost(field, "blank"):
            wanted = sum(span.kind == "blank" for span in protected_spans(field.english))
            if (found := len(_BLANK.findall(field.text))) < wanted:
                is_ending = not any(map(str.isalnum, field.english[lost[0].end :]))
                is_asked = _ASKS.search(field.text) and not _ASKS.search(field.english)
                is_reworded = (wanted == 1 and is_ending) or (not found and is_asked)
                severity: Severity = "minor" if is_reworded else "major"
                says = f"has {found} of the English's {wanted} blanks" if found else "has no blank"
                yield _flag("blank", severity, field, says, lost)


def check_marker(pair: Pair) -> Iterator[Flag]:
    """Flag a lost or added list label. Options such as `I and III only` depend on them."""
    for field in pair.fields_with_notation:
        has_marker = any(span.kind == "marker" for span in protected_spans(field.english))
        if not has_marker or field.name in _references(pair):
            continue
        spans = _lost(field, "marker")
        kept = {one for one in {span.text for span in spans} if _has_label(one, field, pair.lang)}
        if lost := [span for span in spans if span.text not in kept]:
            says = f"has lost the label {listed(span.text for span in lost)}"
            yield _flag("marker", "major", field, says, lost)
        elif not field.is_question and (added := _added_labels(field)):
            says = f"names {listed(added)}; the English does not"
            yield field.flag_whole("marker", "major", says)


def check_reference(pair: Pair) -> Iterator[Flag]:
    """Flag an option such as `Both A and B` that names other letters.

    The options are shown under Latin letters in every language, so a reference needs those.
    """
    for name, letters in _references(pair).items():
        field = next(option for option in pair.options if option.name == name)
        found = _LONE_LETTER.findall(_plain(field.text))
        named = {letter for letter in found if letter.isupper()} or set(map(str.upper, found))
        is_other = named > set(letters) and all(map(str.isupper, found))
        if is_other or not set(letters) <= set(map(str.upper, found)):
            own = _own_letters(pair.lang)
            is_respelled = bool(own) and all(own[LETTERS.index(x)] in field.text for x in letters)
            says = f"should name the options {listed(letters)}, by those letters"
            yield field.flag_whole("reference", "minor" if is_respelled else "critical", says)


def _references(pair: Pair) -> dict[str, tuple[str, ...]]:
    """The letters that each option such as `Both A and C` names."""
    count = max([LETTERS.index(option.name) + 1 for option in pair.options], default=0)
    choices = [pair.english.get(letter, "") for letter in LETTERS[:count]]
    return referred_letters(ItemText("", tuple(choices)))


def _lost(field: Field, *kinds: str) -> list[ProtectedSpan]:
    """The spans of these kinds that the translation lacks. An exact copy skips the slow search."""
    english, text = field.english, field.text
    if text == english or not (spans := protected_spans(english)):
        return []
    wanted = {span.text for span in spans if span.kind in kinds}
    if all(not one.isalpha() and text.count(one) >= english.count(one) for one in wanted):
        return []
    return [span for span in lost_spans(field.english, field.text) if span.kind in kinds]


def _flag(
    check: str, severity: Severity, field: Field, says: str, spans: Sequence[ProtectedSpan]
) -> Flag:
    return field.flag(check, severity, says, [(span.start, span.end) for span in spans])


@lru_cache(maxsize=FEW_TEXTS)
def _plain(text: str) -> str:
    """Give each sign one spelling. For comparing only: this also turns 10² into 102."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_SAME_SIGNS)
    for typed, sign in _TYPED_SIGNS.items():
        plain = plain.replace(typed, sign)
    return plain


def _symbols(text: str) -> Counter[str]:
    return Counter(_SIGNS.findall(_plain(text)))


def _is_reordered(span: ProtectedSpan, field: Field) -> bool:
    """Whether `the mean of X = np` became `X's mean = np`: its left side is a phrase, not `X`."""
    sides = _RELATION.fullmatch(span.text)
    if not (sides and field.english[: span.start].endswith(" of ")):
        return False
    left, rest = (regex.escape("".join(_plain(side).split())) for side in sides.groups())
    return bool(
        regex.search(rf"{left}[\p{{L}}\p{{M}}']+{rest}", "".join(_plain(field.text).split()))
    )


def _missing_signs(field: Field, lang: str) -> set[str]:
    """The signs and LaTeX commands that the field as a whole is short of."""
    missing = _symbols(field.english) - _symbols(field.text)
    missing -= Counter(_signs_in_words(field, lang))
    for sign, stand_in in _STAND_INS.items():
        ours, theirs = (
            stand_in.findall(_plain(t), overlapped=True) for t in (field.english, field.text)
        )
        missing -= Counter({sign: max(len(theirs) - len(ours), 0)})
    return set(missing)


def _is_damaged(span: ProtectedSpan, field: Field, missing: set[str]) -> bool:
    # A hyphen and a slash are also punctuation.
    if len(span.text) < 0.8 * len(field.english.strip()):
        missing = missing - {"-", "/"}
    if missing & _symbols(span.text).keys():
        return True
    return _is_flattened(span.text, field.text)


def _signs_in_words(field: Field, lang: str) -> Iterator[str]:
    """The signs that the translation says in words: in a unit, a comparison or a final `x =`."""
    english, text = _plain(field.english), _plain(field.text)
    yield from signs_in_spelled_units(field.english, field.text, lang)
    for sign, pattern in read_toml("qa_words.toml")["comparisons"].items():
        near_a_digit = rf"(?i)(?:{pattern})(?:(?<=\d.{{0,12}})|(?=.{{0,4}}\d))"
        if sign in english:
            yield from (sign for _ in regex.finditer(near_a_digit, text))
    if field.is_question and english.rstrip().endswith("="):
        yield "="


def _is_flattened(formula: str, text: str) -> bool:
    """Whether a power lost its sign, as when `x^2` became `x2`."""
    flat = formula.replace("^", "").replace(" ", "")
    return "^" in formula and flat in "".join(text.split())


def _sign_differs(field: Field) -> bool:
    if field.text == field.english or field.english[:1] in ascii_letters:
        return False
    english = _SIGNED_NUMBER.match(_plain(field.english))
    text = english and _SIGNED_NUMBER.match(_plain(field.text))
    return bool(english and text and english[1] != text[1])


def _has_label(marker: str, field: Field, lang: str) -> bool:
    """Whether the label is kept in any form: `(I)` for `I.`, `1` for `I`, or a native digit."""
    label, text = marker.strip("(). "), _plain(field.text)
    forms = [label, *map(str, spelled_values(label.upper(), "en"))]
    if label.upper() in LETTERS and (own := _own_letters(lang)):
        forms.append(own[LETTERS.index(label.upper())])
    text = "".join(str(unicodedata.digit(character, character)) for character in text)
    return any(regex.search(rf"(?i)(?<![A-Za-z\d]){form}(?![A-Za-z\d])", text) for form in forms)


def _added_labels(field: Field) -> list[str]:
    if not (english := set(_ROMAN_LABEL.findall(field.english))):
        return []
    # A lone I is also a word, in Zulu and Italian.
    return sorted(set(_ROMAN_LABEL.findall(_plain(field.text))) - english - {"I"})


def _own_letters(lang: str) -> list[str]:
    letters: str = read_toml("qa_words.toml")["letters"].get(base_language(lang), "")
    return letters.split()
