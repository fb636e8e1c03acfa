"""Split a text into the sentences to translate and the parts to copy, losing nothing.

A translation model drops the second of two sentences and completes half of one, so both a missed
cut and a wrong cut do harm. The cuts are sentencex's, corrected for what exams are like.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import regex
import sentencex

from mmmlu.languages import ENGLISH, FULL_STOPS, QUESTION_MARKS, base_language, script_of
from mmmlu.text.compare import spoken_length
from mmmlu.text.formulas import LABEL_BAR
from mmmlu.text.notation import LIST_MARKER, has_words, protected_spans

# Most options have none of these, and are one sentence.
_SIGN_OF_PARTS = re.compile(r"[^ -~]|[.?!|].| - |^\s*(?:\W|\w+[):])")
_INNER_END = re.compile(r"[.?!].")
_LINE_BREAK = r"(?<!\s)[^\S\t-\r\x1c-\x1e\x85\u2028\u2029]*+\s++"
_SEPARATOR = regex.compile(rf"{_LINE_BREAK}|{LABEL_BAR.pattern}")
_STATEMENT_LABEL = regex.compile(r"(?=(?:Statement|Scenario) \d ?[|-])(?<=[.?] *)")
_ROMAN_NUMERALS = ("I", "II", "III", "IV", "V", "VI")
_ROMAN_MARKER = re.compile(r"(?<!\S)(?=(\S+)\s+(I{1,3}|IV|VI?)\.\s+\S)")
_LEADING_MARKER = regex.compile(
    # The (ii) of "(ii) and (iv) only" marks no list item.
    r"\s*+(?!\(\w{1,3}\) +(?:(?:and|n?or|&) \(|only\W*$))"
    rf"(?:{LIST_MARKER}|\d\d?\.|[A-Z]:|[-–•°*·])\s+"
)
_TITLE = regex.compile(r"(?<=\b(?:Ms|Mx|Mrs|Messrs|Mme|Atty|Sgt|Mt|Ft)\. )")
_QUOTED_EXCLAMATION = regex.compile(r"(?<=[?!][\"”'’]* )\p{Ll}")  # A show like Wow! asks what?
_INNER_STOP = re.compile(r"(?<=[a-z]{3}[.?!]) +(?=[A-Z])")
_WITHOUT_BRACKETS = str.maketrans(dict.fromkeys("\"“”‘'()[]«»", " "))
# A shorter quotation is translated whole, which keeps its marks in pairs.
_LONG_QUOTATION = 200

_CLAUSE_END = regex.compile(r"[,;:](?!\S)\s*|[、，；：]\s*|\s[—–-]\s|—|\s(?=\()|(?<=\))\s")
_SPACE = regex.compile(r"\s+")
_SPACE_AFTER_WIDE_STOP = regex.compile(r"(?<=[。？！、，]) ++(?=\S)")
_STATEMENT_END = regex.compile(rf"[{QUESTION_MARKS}。\n]|[{FULL_STOPS}:：](?!\S)")


@dataclass(frozen=True)
class Segment:
    text: str
    translatable: bool


@lru_cache(maxsize=1 << 16)
def split_sentences(text: str, lang: str = ENGLISH) -> Sequence[Segment]:
    """Cut a text into segments that, joined again, are the text. No protected span is cut."""
    spans = protected_spans(text)
    if not spans and not _SIGN_OF_PARTS.search(text):
        return tuple(_segments([text]))
    # A line's code always ends it.
    code = {span.end: span for span in spans if span.kind == "code" and span.text[0] not in "`<"}
    segments: list[Segment] = []
    position = 0
    for line in _cut_at(text, _line_cuts(text)):
        marker = _LEADING_MARKER.match(line)
        statement = code.get(position + len(line.rstrip()))
        end = statement.start - position if statement else len(line)
        start = min(marker.end(), end) if marker else 0
        segments.append(Segment(line[:start], False))
        segments += _segments(_sentences(line[start:end], lang))
        segments.append(Segment(line[end:], False))
        position += len(line)
    return tuple(part for part in segments if part.text)


def rough_sentences(text: str) -> list[str]:
    """English sentences as sentencex alone finds them: enough for a count, and much faster."""
    lines = text.splitlines()
    if not _INNER_END.search(text):
        return lines
    return [sentence for line in lines for sentence in sentencex.segment(ENGLISH, line)]


def sentence_spans(text: str, lang: str, shortest: int = 0) -> list[tuple[int, int]]:
    """The start and end of each sentence. Together they cover the text.

    One whose spoken length is under `shortest` joins the next, or at the end the one before.
    """
    segments = split_sentences(text, lang)
    bars = {n for bar in LABEL_BAR.finditer(text) for n in range(bar.start(), bar.end() + 1)}
    cuts, position = [0], 0
    length, remaining = 0.0, sum(spoken_length(part.text) for part in segments)
    for before, part in pairwise(segments):
        position += len(before.text)
        length += spoken_length(before.text)
        # A list marker or a label stays with the sentence that it leads.
        is_start = (before.translatable or before.text.isspace()) and not part.text.isspace()
        if (
            is_start
            and position not in bars
            and min(length, remaining - length) >= max(shortest, 1)
        ):
            cuts.append(position)
            length, remaining = 0.0, remaining - length
    return list(pairwise([*cuts, len(text)]))


def last_statement(text: str) -> str:
    """What follows the last stop or colon, where a model would add an answer to a question."""
    return next((part for part in reversed(_STATEMENT_END.split(text)) if part.strip()), "")


def split_clauses(sentence: str) -> list[Segment]:
    """Smaller pieces for a second try. A sentence without clauses stays whole."""
    cuts = {place for found in _CLAUSE_END.finditer(sentence) for place in found.span()}
    return list(_segments(_cut_at(sentence, cuts)))


def split_in_half(text: str) -> list[Segment]:
    """Cut near the middle: at a clause if one ends there, else at a space, else anywhere."""
    middle = len(text) // 2
    for pattern in (_CLAUSE_END, _SPACE):
        ends = (found.end() for found in pattern.finditer(text))
        if near := _allowed(text, {end for end in ends if abs(end - middle) < middle * 0.6}):
            cut = min(near, key=lambda end: abs(end - middle))
            return list(_segments([text[:cut], text[cut:]]))
    return list(_segments([text[:middle], text[middle:]]))


def split_around(text: str, places: Iterable[tuple[int, int]]) -> list[Segment]:
    """Copy the places, and translate what lies between them."""
    segments: list[Segment] = []
    position = 0
    for start, end in places:
        segments += [*_segments([text[position:start]]), Segment(text[start:end], False)]
        position = end
    return [*segments, *_segments([text[position:]])]


def join_segments(texts: Iterable[str], lang: str) -> str:
    """Join translated segments. Chinese and Japanese put no space between sentences."""
    text = "".join(texts)
    return text if script_of(lang).spaced else _SPACE_AFTER_WIDE_STOP.sub("", text)


def _line_cuts(text: str) -> set[int]:
    """Where lines end, and where list items start that were run together on one line."""
    cuts = {place for found in _SEPARATOR.finditer(text) for place in found.span()}
    cuts |= {found.start() for found in _STATEMENT_LABEL.finditer(text)}
    cuts |= {s.start for s in protected_spans(text) if s.kind == "marker" and s.text.endswith(".")}
    # A list without stops: "It measures I. output II. income".
    for first, second in pairwise(_ROMAN_MARKER.finditer(text) if " II." in text else ()):
        follows = _ROMAN_NUMERALS.index(second[2]) == _ROMAN_NUMERALS.index(first[2]) + 1
        is_name = first[1] == second[1] and first[1].isalpha()  # World War I. and World War II.
        if follows and not is_name:
            cuts |= {first.start(2), second.start(2)}
    return cuts


def _sentences(line: str, lang: str) -> Iterator[str]:
    for sentence in _cut_at(line, _sentence_starts(line, lang)):
        # sentencex takes all that stands between quotation marks for one sentence.
        is_long = len(sentence.strip()) > _LONG_QUOTATION
        if is_long and (stops := {stop.end() for stop in _INNER_STOP.finditer(sentence)}):
            starts = _sentence_starts(sentence.translate(_WITHOUT_BRACKETS), lang)
            yield from _cut_at(sentence, stops & starts)
        else:
            yield sentence


def _sentence_starts(line: str, lang: str) -> set[int]:
    starts, position = set(), 0
    for sentence in map(str.strip, sentencex.segment(base_language(lang), line)):
        if (start := line.find(sentence, position)) >= 0:
            position = start + len(sentence)
            if not (_TITLE.match(line, start) or _QUOTED_EXCLAMATION.match(line, start)):
                starts.add(start)
    return starts


def _cut_at(text: str, cuts: set[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *_allowed(text, cuts), len(text)])]


def _allowed(text: str, cuts: set[int]) -> list[int]:
    """The cuts in order, less those at the ends of the text or inside a protected span."""
    if cuts := cuts - {0, len(text)}:
        for span in protected_spans(text):
            cuts.difference_update(range(span.start + 1, span.end))
    return sorted(cuts)


def _segments(texts: Iterable[str]) -> Iterator[Segment]:
    """Set apart the space around each text, as models drop it."""
    for text in texts:
        before, core, after = text.partition(text.strip()) if text.strip() else (text, "", "")
        parts = (Segment(before, False), Segment(core, has_words(core)), Segment(after, False))
        yield from (part for part in parts if part.text)
