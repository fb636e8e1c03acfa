"""Notation: the parts of a text that a translation must keep as they are.

`protected_spans` finds them, and `lost_spans` looks for them in a translation. Formulas without
delimiters are the hard case, and are found by formulas.py.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import regex

from mmmlu.items import LETTERS, ItemText
from mmmlu.text.compare import FEW_TEXTS, ascii_words
from mmmlu.text.formulas import TAKEN, find_formulas, find_words, notation_words
from mmmlu.text.patterns import lazy_regex

SpanKind = Literal["formula", "code", "blank", "marker"]


@dataclass(frozen=True)
class ProtectedSpan:
    kind: SpanKind
    start: int
    end: int
    text: str


# Finding the spans

_ROMAN = r"(?:I{1,3}|IV|VI{0,3}|IX|X)"
_SMALL_LABEL = rf"(?:{_ROMAN.lower()}|[a-h])"
LIST_MARKER = rf"(?:\(?(?:{_ROMAN}|{_SMALL_LABEL}|[A-H]|\d\d?)\)|(?:{_ROMAN}|{_SMALL_LABEL})\.)"

_INLINE_CODE = lazy_regex(r"(?s)```.+?```|(?<!`)`[^`'\n]+`|</?[a-z]\w*/?>")
# Each search for a closing delimiter stops at the next opening one, to stay linear.
_LATEX = lazy_regex(
    r"(?s)\$\$.+?\$\$|\\\[(?:(?!\\\[).)+?\\\]|\\\((?:(?!\\\().)+?\\\)"
    r"|\\begin\{(\w+\*?)\}.{1,2000}?\\end\{\1\}"
    # Dollars are money unless the pair holds LaTeX, or holds no word and no next price.
    r"|(?<!\\)\$(?:(?=[^$\n]*[\\^{])(?!\d[\d,.]* \p{L}{2})(?:\\.|[^$\\\0])+"
    r"|(?![^$\n]*\p{L}{4})[^$\n\0]+)\$(?!\d)"
    # A command with a space in its last argument. Others are one token of a formula.
    r"|\\[A-Za-z]++(?:\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*\{[^{} ]*+ [^{}]*+\}"
)
_BLANK = re.compile(r"[_＿]{2,}")
_MARKER = lazy_regex(
    r"(?m)(?<!\S)(?:"
    rf"(?={LIST_MARKER})(?<=^[ \t]*){LIST_MARKER}(?=[ \t]+\S)"  # (a) at the start of a line
    rf"|(?=[IVX])(?<=[.?:;][ \t]+){_ROMAN}\.(?=[ \t]+\S)"  # II. after a sentence
    r"|\b[A-J]\b(?<=\b(?i:option|answer|choice)s? (?:[A-J],? (?:and |n?or )?){0,9}.)(?!')"
    rf"|\({_SMALL_LABEL}\)(?=[.,;:]?(?:$|\s+[\p{{L}}\d]))"  # (ii) within a sentence
    r")"
)
# `_MARKER` is slow, so it is tried only on these. They are found by their last character.
_MAY_BE_MARKER = lazy_regex(rf"[.)A-J](?<=(?<!\S)({LIST_MARKER}|[A-J]\b))")
# In "when I is true and H and J are false", I is no pronoun and A would be no article.
_PROPOSITION = lazy_regex(
    r"(?<![^\s(])[A-Z](?=(?:,? (?:and |or )?[A-Z]){0,9} (?:is|are) (?:true|false)\b)"
)
_SHORT_BLANK = lazy_regex(r"(?<!\S)_(?!\w)")
# Most options are only words, none of which can be a label.
_ONLY_WORDS = re.compile(r"(?:(?![ivx]+\b)[A-Za-z][a-z]++(?:,? |\.?\Z))++")
_SIGN_OF_A_SPAN = re.compile(r"[\n\r`<>$\\_＿)\]{}=←]")
# Each starts with a rare character, which is quick to scan for. `A` and `II.` may be markers.
_LONE_CAPITAL = re.compile(r"[A-J](?<= .)\b")
_STOP_OF_A_LABEL = lazy_regex(r"\.\s(?<=\b(?:[IVX]+|[ivx]+|[a-h])\.\s)")
_LABEL = lazy_regex(rf"\b(?:{_ROMAN}|{_SMALL_LABEL}|[A-J])\b")
_SIGN_OF_A_LABEL = re.compile(r"(?<![A-Za-z])(?:[IVX]+|[ivx]+|[A-Ja-h])(?![A-Za-z])")
_LETTER_RUN = lazy_regex(r"\p{L}+")
_LONGEST_LIST_OF_LABELS = 80


# It holds a whole exam's English, which is then analysed once for all languages.
@lru_cache(maxsize=1 << 17)
def protected_spans(text: str) -> tuple[ProtectedSpan, ...]:
    """Formulas, code, blanks, list markers and references to them, in order and never overlapping.

    The surest kinds are found first, and are hidden from the searches that follow.
    """
    if _ONLY_WORDS.fullmatch(text):
        return ()
    spans: list[ProtectedSpan] = []
    rest = text

    def take(kind: SpanKind, places: Sequence[tuple[int, int]]) -> None:
        nonlocal rest
        if places and (free := [(a, b) for a, b in places if TAKEN not in rest[a:b]]):
            spans.extend(ProtectedSpan(kind, start, end, text[start:end]) for start, end in free)
            rest = _covered(rest, free, TAKEN)

    if _SIGN_OF_A_SPAN.search(text) or _LONE_CAPITAL.search(text) or _STOP_OF_A_LABEL.search(text):
        take("code", _code_lines(text))
        take("code", _places(_INLINE_CODE, rest) if "`" in rest or "<" in rest else ())
        take("formula", _places(_LATEX, rest) if "$" in rest or "\\" in rest else ())
        take("blank", _places(_BLANK, rest) if "_" in rest or "＿" in rest else ())
        take("marker", _markers(rest))
    if "__" not in text:
        take("marker", _listed_labels(rest))
    take("formula", _formulas(rest))
    if " true" in text or " false" in text:
        take("formula", _places(_PROPOSITION, text))
    if "_" in rest:
        take("blank", _places(_SHORT_BLANK, text))
    return tuple(sorted(spans, key=lambda span: span.start)) if spans else ()


def without_spans(text: str) -> str:
    """The prose alone, with spaces where the spans were."""
    return _covered(text, [(span.start, span.end) for span in protected_spans(text)], " ")


@lru_cache(maxsize=FEW_TEXTS)
def has_words(text: str) -> bool:
    """False for a text with nothing to translate: `102`, `5 km/h`, `I, III` or `a[i] == max`."""
    if not _LETTER_RUN.search(text) or _is_expression(text.strip()):
        return False
    return any(
        _LETTER_RUN.search(word) and not _LABEL.fullmatch(word.strip(".,;()"))
        for word in find_words(without_spans(text))
    )


def _places(pattern: re.Pattern[str] | regex.Pattern[str], text: str) -> list[tuple[int, int]]:
    return [found.span() for found in pattern.finditer(text)]


def _covered(text: str, places: Iterable[tuple[int, int]], filler: str) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in places:
        pieces += [text[position:start], filler * (end - start)]
        position = end
    return "".join(pieces) + text[position:]


def _lines(text: str) -> list[tuple[int, str]]:
    """Each line that is not blank, without the space around it, and where it starts."""
    lines, position = [], 0
    for padded in text.replace("\r", "\n").split("\n"):
        if line := padded.strip():
            lines.append((position + padded.index(line[0]), line))
        position += len(padded) + 1
    return lines


def _markers(text: str) -> list[tuple[int, int]]:
    starts = dict.fromkeys(found.start(1) for found in _MAY_BE_MARKER.finditer(text))
    return [marker.span() for start in starts if (marker := _MARKER.match(text, start))]


def _formulas(text: str) -> list[tuple[int, int]]:
    return [
        (at + start, at + end) for at, line in _lines(text) for start, end in find_formulas(line)
    ]


def _listed_labels(text: str) -> list[tuple[int, int]]:
    """The labels in each line such as `I and III only` or `Both A and B`."""
    labels: list[tuple[int, int]] = []
    for at, line in _lines(text):
        if len(line) <= _LONGEST_LIST_OF_LABELS and _is_list_of_labels(line):
            labels += [label.span() for label in _LABEL.finditer(text, at, at + len(line))]
    return labels


def _is_list_of_labels(line: str) -> bool:
    connectives = notation_words("connectives")
    if not _SIGN_OF_A_LABEL.search(line) or connectives.isdisjoint(ascii_words(line)):
        return False
    words = _LETTER_RUN.findall(line)
    others = [word.lower() for word in words if not _LABEL.fullmatch(word)]
    is_list = 0 < len(others) < len(words) and connectives.issuperset(others)
    return is_list and not any(find_formulas(line))


# Code without delimiters

_LINE_NUMBER = lazy_regex(r"Line \d+:\s*|\d+[.:]?\s+")
_FOUR_WORDS = lazy_regex(r"(?:\b\p{L}[\p{Ll}']{1,40},? ){3}\p{Ll}{2}")
_SIGN_OF_PROSE = lazy_regex(r"\p{L}{2} \p{Ll}{2}|\p{Lo}")  # Two words, or a script without case.
_SIGN_OF_A_STATEMENT = lazy_regex(r"[=<>(\[]|[:;]$")
_ASSIGNMENT = lazy_regex(r"\w++ ?(?:\[[^\]]*\] ?)?(?:←|:=|[-+*/]=)")
_SIGN_OF_AN_EXPRESSION = lazy_regex(r"[=&|(\[]|->|/\*")
_EXPRESSION = lazy_regex(
    r"[=!]=|&&|\|\|| MOD \d"  # a[i] == max
    r"|^\w+ : .*->"  # add : real -> real
)
_LIST_OF_STRINGS = lazy_regex(r'\["[^\]]*"\][,.]?')
_DECLARATION = lazy_regex(r"(?:public|private|static) [\w\[\] ]+\([\w\[\], ]*\) ?[{;]?")
_KEYWORD_AND_COMMENT = lazy_regex(r"(\w++) ?/\*.*\*/ ?;?")


def _code_lines(text: str) -> list[tuple[int, int]]:
    """The lines of a program, less their numbers. A fenced program is found by its fences."""
    lines = [] if "```" in text else _lines(text)
    places = []
    for at, line in lines:
        code = line[number.end() :] if (number := _LINE_NUMBER.match(line)) else line
        if _is_statement(code, among_lines=len(lines) > 1) and not _FOUR_WORDS.search(code):
            places.append((at + len(line) - len(code), at + len(line)))
    return places


def _is_statement(line: str, *, among_lines: bool) -> bool:
    first = _LETTER_RUN.match(line)
    if first and first[0] in notation_words("keywords"):
        has_sign = bool(_SIGN_OF_A_STATEMENT.search(line))
        if first[0].isupper():
            return among_lines or has_sign
        return among_lines and (has_sign or len(line.split()) <= 2)
    ends_as_code = line.endswith((";", "{")) and any(sign in line for sign in "=()]")
    return ends_as_code or line.startswith(("{", "}")) or bool(_ASSIGNMENT.match(line))


def _is_expression(text: str) -> bool:
    """Whether a whole sentence or option is code. A comment that stands alone is prose."""
    if not _SIGN_OF_AN_EXPRESSION.search(text):
        return False
    if _LIST_OF_STRINGS.fullmatch(text) or _DECLARATION.fullmatch(text):
        return True
    if (found := _KEYWORD_AND_COMMENT.fullmatch(text)) and found[1] in notation_words("keywords"):
        return True
    return bool(_EXPRESSION.search(text)) and not _SIGN_OF_PROSE.search(text)


# Looking for the spans in a translation

_FULL_WIDTH = re.compile("[！-～]")
_FULL_WIDTH_OFFSET = 0xFEE0


def lost_spans(english: str, translation: str) -> list[ProtectedSpan]:
    """The spans that a translation lacks. Spacing, width and a blank's length may differ."""
    left: dict[re.Pattern[str], int] = {}
    lost = []
    squeezed = _squeezed(translation)
    for span in protected_spans(english):
        is_blank = _BLANK.fullmatch(span.text)
        if not is_blank and _squeezed(span.text) not in squeezed:
            lost.append(span)  # This spares it a pattern, which is slow to compile.
            continue
        pattern = _BLANK if is_blank else _any_spelling(span.text)
        if pattern not in left:
            left[pattern] = len(pattern.findall(translation))
        left[pattern] -= 1
        if left[pattern] < 0:
            lost.append(span)
    return lost


def respell_spans(english: str, translation: str) -> str:
    """Undo what a model did to the spacing or the width of a span that it otherwise kept."""
    for span in dict.fromkeys(s.text for s in protected_spans(english) if s.kind != "blank"):
        if span not in translation:
            translation = _any_spelling(span).sub(span.replace("\\", r"\\"), translation)
    return translation


def _squeezed(text: str) -> str:
    unspaced = "".join(text.split())
    return _FULL_WIDTH.sub(lambda wide: chr(ord(wide[0]) - _FULL_WIDTH_OFFSET), unspaced)


@lru_cache(maxsize=1 << 12)
def _any_spelling(span: str) -> re.Pattern[str]:
    """A pattern for the span with any spacing and width, but not within a longer word or number."""

    def either_width(character: str) -> str:
        wide = chr(ord(character) + _FULL_WIDTH_OFFSET) if "!" <= character <= "~" else ""
        return f"[{re.escape(character)}{wide}]"

    def same_class(edge: str) -> str:
        return "[0-9]" if edge.isdigit() else "[A-Za-z]" if edge.isalpha() else "(?!)"

    body = r"\s*".join(map(either_width, "".join(span.split())))
    return re.compile(f"(?<!{same_class(span[0])}){body}(?!{same_class(span[-1])})")


# Options that are notation, though they look like words

_ATOM = lazy_regex(r"[A-Za-z]{2,5}")
_PREDICATE_KEY = lazy_regex(r"\b[A-Z]xy?z? ?[:=] ?x\b|into [Pp]redicate [Ll]ogic")
_SYMBOL = lazy_regex(r"-?inf|[mkμµnp][A-Z][a-z]?")  # -inf, kT and mCi
_LONG_WORD = lazy_regex(r"\p{Ll}{4}")
_PUNCTUATION = ".,;:()[]—"


def copied_options(english: ItemText) -> set[str]:
    """The letters of the options that a model must not translate, such as `Gab`, `kT` or `As`."""
    options = dict(zip(LETTERS, map(str.strip, english.choices), strict=False))
    copied, elements = _logical_atoms(english.question, options), set()
    for letter, option in options.items():
        if _LONG_WORD.search(option):
            continue
        words = [word.strip(_PUNCTUATION) for word in find_words(without_spans(option))]
        others = [word for word in words if word and not _SYMBOL.fullmatch(word)]
        if words and not others:
            copied.add(letter)
        elif others and notation_words("elements").issuperset(others):
            elements.add(letter)
    # `He` or `In` alone may be a word, but not beside `Ne` and `Ar`.
    is_chemistry = len(elements) > 1 and any(
        options[letter].lower().strip(_PUNCTUATION) not in notation_words("small_words")
        for letter in elements
    )
    return copied | elements if is_chemistry else copied


def _logical_atoms(question: str, options: dict[str, str]) -> set[str]:
    """`Gab` is logic if the question defines predicates, or beside an option such as `~Gba`."""

    def letters(option: str) -> str:
        return "".join(sorted(option.lower().lstrip("~¬")))

    atoms = {letter for letter, option in options.items() if _ATOM.fullmatch(option)}
    if not atoms or _PREDICATE_KEY.search(question):
        return atoms
    counts = Counter(map(letters, set(options.values())))
    return atoms if all(counts[letters(options[atom])] > 1 for atom in atoms) else set()


# Options that point at other options, and so lose their meaning when the order changes

_BY_POSITION = re.compile(
    r"\b(?:the|these|those|options?|answers?|choices?|statements?|listed|mentioned|given|all|none)"
    r"\s+(?:above|below)\b(?!\s+(?:the|an?|its|their|average|\d+)\b)"
    r"|\b(?:all|none|both|neither|any|either|each)\s+(?:of\s+)?(?:the\s+)?"
    r"(?:above|below|foregoing|preceding|previous)\b(?!\s+(?:the|an?|\d+)\b)"
    r"|\b(?:first|second|third|last|previous|preceding)\s+(?:two\s+|three\s+)?"
    r"(?:options?|answers?|choices?)\b",
    re.IGNORECASE,
)
_SMALL_LETTERS = frozenset(LETTERS.lower())
_OPTION_LETTER = r"\(?\b[a-j]\b[.)]?"
_JOIN = r"\s*(?:,\s*(?:and|or)\b|,|&|\+|/|\band/or\b|\band\b|\bn?or\b|\bbut not\b)\s*"
_NAMED = r"(?:options?|answers?|choices?|responses?)\s+"
_ONLY_LETTERS = re.compile(
    rf"\W*(?:(?:both|either|neither|only|all of|none of)\s+)?(?:of\s+)?(?:{_NAMED})?"
    rf"(?P<letters>{_OPTION_LETTER}(?: {_OPTION_LETTER})?(?:{_JOIN}{_OPTION_LETTER})+)"
    r"(?:\s+(?:only|above|both|are|is|all|will|be|correct|true|false|incorrect|wrong|right|apply))*\W*",
    re.IGNORECASE,
)
_NAMED_LETTERS = re.compile(rf"\b(?i:{_NAMED})(?P<letters>\(?[A-J]\b\)?(?:{_JOIN}\(?[A-J]\b\)?)*)")


def referred_letters(english: ItemText) -> dict[str, tuple[str, ...]]:
    """For each option such as `Both A and C`, by its letter, the letters that it names.

    A few English options name themselves, having been shuffled upstream.
    """
    letters = LETTERS[: len(english.choices)]
    found = {}
    for own, choice in zip(letters, english.choices, strict=True):
        if _SMALL_LETTERS.isdisjoint(ascii_words(choice)):
            continue
        if match := _ONLY_LETTERS.fullmatch(choice) or _NAMED_LETTERS.search(choice):
            named = tuple(x.upper() for x in re.findall(r"\b[A-Ja-j]\b", match["letters"]))
            if set(named) <= set(letters):
                found[own] = named
    if not found:
        return {}
    # Where every option is a list of letters, they name things in the question.
    listing = sum(bool(re.fullmatch(r"\W*[A-Ja-j]\W*(only\W*)?", c)) for c in english.choices)
    return found if len(found) + listing < len(letters) else {}


def refers_to_positions(english: ItemText) -> bool:
    """Whether an option names others by letter or by place, as `All of the above` does."""
    return any(map(_BY_POSITION.search, english.choices)) or bool(referred_letters(english))
