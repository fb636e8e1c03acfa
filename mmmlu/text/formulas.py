"""Find the formulas that are written into prose without delimiters, such as `x^2 + 1 = 0`.

A line is cut into tokens, and each token is given a role. A run of tokens with no word in it is a
formula if it holds a symbol, or an operator and its operand.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import Literal

import regex

from mmmlu.package_data import read_toml
from mmmlu.text.patterns import lazy_regex

# An operand or a name is notation only beside an operator or a symbol. A dash may be punctuation.
TokenRole = Literal["word", "name", "operand", "dash", "operator", "symbol"]

TAKEN = "\0"
"""Stands in a line for each character that is already known to be something else."""

# Greek letters are symbols, unless they spell a word.
_GREEK_WORD = lazy_regex(
    r"\b(?=\p{Greek})(?:(?!αβγ|βγδ)(?=\p{Greek}*(?i:[αεηιουωάέήίόύώ]))[\p{Greek}\p{M}]{3,}+"
    r"|(?i:γη|ή))\b"
)
# In a line that has such a word, so do the short ones and the articles η and ο.
_GREEK_PROSE = lazy_regex(r"\b(?:\p{Greek}[\p{Greek}\p{M}]++|(?i:[ηοή]))\b")
# Other scripts need no spaces, so their letters and stops end a token too.
_OTHER_SCRIPT = r"[[\p{L}\p{M}、。，]--[\p{Latin}\p{Greek}\p{Inherited}[\p{Common}&&\p{L}]]]"
# The word in `CO2-rich`, `H2O's` or `Mass=20` is a token of its own.
_BREAK = rf"-\p{{L}}?\p{{Ll}}{{3}}|['’]s\b|(?<=\p{{Ll}}{{3}})=|{_OTHER_SCRIPT}"
_TOKEN = lazy_regex(
    rf"(?V1)[A-Za-z]++(?!\S)|(?:(?!{_BREAK})[^\s—\0])+|{_OTHER_SCRIPT}+|[^\s\0]\p{{L}}*|\0+"
)
_NEVER_NOTATION = lazy_regex(
    rf"(?V1){_OTHER_SCRIPT}|\0"
    r"|(?:mid-)?\d+(?:st|nd|rd|th|s|am|pm)$"  # 2nd and 1990s
    r"|\p{L}{3,}\(e?s$|a\(n$"  # cause(s) and a(n)
)
_PLAIN_WORD = re.compile("[A-Za-z][a-z]{3,}")
_EDGES = "\"'“”‘’.,;:?!()[]"
_OPERATOR = lazy_regex(r"[\p{Sm}^*·•\\]{1,3}|&&|<?[-=]+>|<-|!=")
_DASH = lazy_regex(r"[-–/&]")
_NUMBER = lazy_regex(r"[-−–+~]?\p{Sc}?\.?\d[\d.,:/–-]*(?:%|°[CF]?)?")
_AMOUNT_AND_LETTER = lazy_regex(r"\d[\d.,]*-\p{L}")
_VARIABLE = lazy_regex(r"-?\p{L}['’′]*|°[CF]?|[\p{Sc}%]")
_NAME = lazy_regex(r"[A-Z][a-z]{1,2}|[A-Z]{2,4}|[a-z][A-Za-z]")
_SYMBOL = lazy_regex(
    r"[\p{Sm}^\\{}•·\p{No}\p{Greek}]|\S_\S|://"
    r"|[\w)]\*+[\w(]|\b\w\*"  # a*b and Q*, but not *emphasis*
    r"|^(?!.*\p{L}{2})(?=.*\p{L}).*[\w)][-–/][\w(]"  # 1/x and n-1
    r"|\w\([^)]{0,3}(?:\b|$)|\w\[|\)\("  # f(x) and a[0]
    r"|^[a-z]{2,}(?:[A-Z][a-z]+)+$"  # camelCase
    r"|^(?![A-Z]+s?$)(?:[A-Z][a-z]?){2,}$"  # NaCl
)
_LETTERS_AND_DIGITS = lazy_regex(r"(?!.*\p{Ll}{4}).*(?:[A-Za-z]\d|\d[A-Za-z]).*")
LABEL_BAR = lazy_regex(
    r"(?<=\p{Lu}\p{Ll}{2,} \d) ?\| ?|(?<=\p{L}{3}|[.?]) \| (?=\p{L}{3})"
    r"|(?<=(?:Statement|Scenario) \d) [-–] "
)
"""The bar of `Statement 1 | Every group…`, which separates a label from its sentence."""

# Most lines have none of these, and need no closer look. The standard module scans faster, above
# all for a first character that is rare. So each sign is tested from there, looking back and ahead.
_SIGN_OF_NOTATION = re.compile(
    r"[^a-uw-z ,.]"
    r"""(?:(?<=[^A-Za-z0-9\s.,;:?!'"‘’“”()%$—\0-])"""  # Not a letter, a digit or punctuation.
    r"|(?<=[A-Za-z]\d|[a-z][A-Z]|[\w)]\()|(?<=\d)[A-Za-z]|(?<=[A-Z]{2})[a-z]"  # x2, f(x), NaCl
    r"|(?<= [-v]) |(?<=-)(?<![A-Za-z]{2}-)(?![A-Za-z]{2}))"  # P v Q and n-1
)
_SIGNS = {"dash", "operator", "symbol"}
_BULLETS = ("* ", "• ", "· ", "° ")
_DEPTH = {"(": 1, "[": 1, ")": -1, "]": -1}


@cache
def notation_words(name: str) -> frozenset[str]:
    """One of the lists in data/notation.toml."""
    return frozenset(read_toml("notation.toml")[name].split())


@dataclass(slots=True)
class _Token:
    start: int
    end: int
    text: str
    role: TokenRole


def find_formulas(line: str) -> Iterator[tuple[int, int]]:
    """The start and end of each formula in one line."""
    if not line.isascii() and _GREEK_WORD.search(line):
        line = _GREEK_PROSE.sub(_taken, line)
    if "|" in line or " - " in line or " – " in line:
        line = LABEL_BAR.sub(_taken, line)
    if line.startswith(_BULLETS):
        line = TAKEN + line[1:]
    if not _SIGN_OF_NOTATION.search(line):
        return
    if not any(map(_has_sign, line.split(" "))):
        return
    tokens = [_Token(*found.span(), found[0], _role(found[0])) for found in _TOKEN.finditer(line)]
    _resolve_names(tokens)
    for run in _runs(tokens):
        if _is_formula(run):
            yield _without_punctuation(line, run[0].start, run[-1].end)


def find_words(text: str) -> Iterator[str]:
    """The tokens that are no number, unit, variable or sign."""
    return (found[0] for found in _TOKEN.finditer(text) if _role(found[0]) in ("word", "name"))


def _taken(found: regex.Match[str]) -> str:
    return TAKEN * len(found[0])


@lru_cache(maxsize=1 << 16)
def _has_sign(unspaced: str) -> bool:
    """Whether a piece between two spaces has a token that can make a formula."""
    return not _SIGNS.isdisjoint(map(_role, _TOKEN.findall(unspaced)))


@lru_cache(maxsize=1 << 16)
def _role(token: str) -> TokenRole:
    core = token.strip(_EDGES)
    if _PLAIN_WORD.fullmatch(core):
        is_listed = core in notation_words("units") or core in notation_words("functions")
        return "operand" if is_listed else "word"
    if _NEVER_NOTATION.match(core) or _GREEK_WORD.search(core):
        return "word"
    if _OPERATOR.fullmatch(core):
        return "operator"
    if _DASH.fullmatch(core):
        return "dash"
    if not core or _NUMBER.fullmatch(core) or _is_quantity(core):
        return "operand"
    if _SYMBOL.search(core) or _LETTERS_AND_DIGITS.fullmatch(core):
        return "symbol"
    if _VARIABLE.fullmatch(core) or core in notation_words("functions"):
        return "operand"
    is_name = _NAME.fullmatch(core) and core.lower() not in notation_words("small_words")
    return "name" if is_name else "word"


def _is_quantity(core: str) -> bool:
    """`km/h`, `m/s`, `10mg` or the `5-N` of a force."""
    units = notation_words("units")
    if _AMOUNT_AND_LETTER.fullmatch(core):
        return True
    parts = core.lstrip("0123456789.,").replace("µ", "μ").removesuffix("-1").split("/")
    is_ratio = len(parts) > 1
    return all(part in units or (is_ratio and len(part) == 1) for part in parts)


def _resolve_names(tokens: list[_Token]) -> None:
    """`Px` in `Px ⊃ Qx` is an operand, and `v` between two capitals is logic's "or"."""
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.role == "name":
            joined = any(other.role == "operator" for other in (before, after) if other)
            token.role = "operand" if joined else "word"
        elif token.text == "v" and before and after and before.text.strip("(~").isupper():
            token.role = "operator"


def _runs(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """Stretches without words that have a sign, cut at punctuation outside brackets."""
    for is_word, group in groupby(tokens, lambda token: token.role == "word"):
        stretch = [] if is_word else list(group)
        if _SIGNS.isdisjoint([token.role for token in stretch]):
            continue
        run: list[_Token] = []
        depth = 0
        for token in stretch:
            run.append(token)
            depth += sum(map(token.text.count, "([{")) - sum(map(token.text.count, ")]}"))
            if depth <= 0 and token.text[-1] in ".,;:?":
                yield _trimmed(run)
                run, depth = [], 0
        yield _trimmed(run)


def _trimmed(run: list[_Token]) -> list[_Token]:
    """Without dashes at its ends, nor an "a" or "I" that no operator ties to it."""

    def is_loose(token: _Token, inner: list[_Token]) -> bool:
        tied = any(other.role in ("operator", "dash") for other in inner)
        return token.role == "dash" or (token.text in ("a", "A", "I") and not tied)

    start, end = 0, len(run)
    while start < end and is_loose(run[start], run[start + 1 : start + 2]):
        start += 1
    while start < end and is_loose(run[end - 1], run[max(start, end - 2) : end - 1]):
        end -= 1
    return run[start:end]


def _is_formula(run: list[_Token]) -> bool:
    roles = {token.role for token in run}
    if "symbol" in roles or roles >= {"operator", "operand"}:
        return True
    return "dash" in roles and any(_VARIABLE.fullmatch(t.text) and t.text.isalpha() for t in run)


def _without_punctuation(line: str, start: int, end: int) -> tuple[int, int]:
    """Give the sentence back its stops and quotes, and any bracket that is not closed within."""
    opened = sum(_DEPTH.get(character, 0) for character in line[start:end])
    while end - start > 1:
        first, last = line[start], line[end - 1]
        if last in '.,;:?"” ([' or (last in ")]" and opened < 0):
            end, opened = end - 1, opened - _DEPTH.get(last, 0)
        elif first in '"“‘ ' or (first in "([" and opened > 0):
            start, opened = start + 1, opened - _DEPTH.get(first, 0)
        else:
            break
    return start, end
