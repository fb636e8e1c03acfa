"""Text that is empty, cut short, padded, looping, garbled or laid out differently."""

import re
from collections.abc import Iterable, Iterator
from statistics import median

import regex

from mmmlu.checks.pair import Pair, quoted
from mmmlu.flags import Flag
from mmmlu.items import ItemText
from mmmlu.progress import counted
from mmmlu.text.compare import may_repeat, spoken_length
from mmmlu.text.patterns import lazy_regex

_LONG_FIELD = 200
_SHORTEST_MEASURED = 40
# A language's own ratio is trusted within these bounds, in case most of a delivery is cut short.
_USUAL_RATIOS = (0.72, 1.4)
_PRIOR_FIELDS = 5

_REPEAT = lazy_regex(r"(?s)(\S.{0,59}?)(?:[\s,、，]*\1){3,}")
_SHORT_REPEAT = re.compile(r"([^\W\d_].{0,6}?)\1\1")
_LONG_REPEAT = re.compile(r"(.{8,60}?)\1\1")
_PIECE = 8
_STEP = 3 * _PIECE
_REACH = 4 * 60
_SHORTEST_LOOP = 16
_LABEL = re.compile(r"\(?([A-J])(?:[.:)] |[．：）])")
_LINE = re.compile(r"\S.*")
# Each branch starts with a plain character, which is quick to scan for.
_GARBLED = re.compile(
    r"\ufffd\ufffd*|<unk>|⁇|&(?:#\d+|#x[\da-fA-F]+|amp|quot|lt|gt|apos|nbsp);|Ã[\x80-\xbf]|â€."
    r"|\?\?{3,}"
)


def usual_ratio(pairs: Iterable[tuple[ItemText, ItemText]]) -> float:
    """The median length of a language's translations, as a multiple of the English."""
    ratios = [
        spoken_length(text) / spoken_length(english)
        for original, translation in pairs
        for english, text in zip(original.fields.values(), translation.fields.values(), strict=True)
        if len(english.strip()) >= _SHORTEST_MEASURED and text != english
    ]
    low, high = _USUAL_RATIOS
    return round(min(max(median(ratios + [1.0] * _PRIOR_FIELDS), low), high), 2)


def check_length(pair: Pair) -> Iterator[Flag]:
    """Flag a field that is empty, or far from its usual length. A short one gets more room."""
    for field in pair.fields:
        english = spoken_length(field.english)
        if english and not field.text.strip():
            yield field.flag("omission", "critical", "is empty", [(0, len(field.english))])
            continue
        if english < _SHORTEST_MEASURED and len(field.text) <= _SHORTEST_MEASURED:
            continue
        expected = max(english, 1) * pair.config.norms.length_ratio
        share = 100 * spoken_length(field.text) / expected
        slack = max(1, _LONG_FIELD / max(english, 1)) ** 0.5
        if english >= _SHORTEST_MEASURED and share < pair.thresholds.shortest / slack:
            says = f"has only {share:.0f}% of the usual length, so part of it may be missing"
            yield field.flag_whole("omission", "major", says)
        elif share > pair.thresholds.longest * slack and len(field.text) > _SHORTEST_MEASURED:
            says = f"is {share / 100:.1f} times the usual length, so something may have been added"
            yield field.flag_whole("addition", "major", says)


def check_loop(pair: Pair) -> Iterator[Flag]:
    """Flag a word or a phrase that repeats over and over."""
    if not _may_loop(pair.whole_text):
        return
    for field in pair.fields:
        if (found := _longest_repeat(field.text)) and not _longest_repeat(field.english):
            says = f"repeats {quoted(found[1])} over and over"
            yield field.flag("loop", "critical", says, text=[found.span()])


def check_garbled(pair: Pair) -> Iterator[Flag]:
    """Flag broken characters. An HTML entity can still be read, so it is minor."""
    if not _GARBLED.search(pair.whole_text):
        return
    for field in pair.fields:
        if found := [m for m in _GARBLED.finditer(field.text) if m[0] not in field.english]:
            lost = [match for match in found if match[0][0] != "&"]
            says = f"has {quoted((lost or found)[0][0])} in place of a character"
            spans = [match.span() for match in found]
            yield field.flag("unknown-token", "major" if lost else "minor", says, text=spans)


def check_own_letter(pair: Pair) -> Iterator[Flag]:
    """Flag an option that starts with its own letter, which a prompt would then show twice."""
    for option in pair.options:
        label = _LABEL.match(option.text)
        if not (label and label[1] == option.name):
            continue
        # An English option that starts with the letter may keep it, as in `B. F. Skinner`.
        if not option.english.lstrip(" (").startswith(option.name):
            says = "starts with its own letter, which is not part of it"
            yield option.flag("addition", "major", says, text=[label.span()])


def check_line_breaks(pair: Pair) -> Iterator[Flag]:
    """Flag a field with more or fewer lines than the English."""
    for field in pair.fields:
        english, lines = len(_LINE.findall(field.english)), len(_LINE.findall(field.text))
        if lines != english:
            says = f"has {counted(lines, 'line')}; the English has {english}"
            yield field.flag("line-breaks", "minor", says)


def _longest_repeat(text: str) -> regex.Match[str] | None:
    if not _may_loop(text):
        return None
    repeats = (m for m in _REPEAT.finditer(text) if any(map(str.isalpha, m[1])))
    return next((m for m in repeats if spoken_length(m[0]) >= _SHORTEST_LOOP), None)


def _may_loop(text: str) -> bool:
    """A quick test that spares most texts the slow search for `_REPEAT`."""
    bare = "".join(text.replace(",", "").replace("、", "").replace("，", "").split())
    if may_repeat(bare, range(1, _PIECE), 4) and _SHORT_REPEAT.search(bare):
        return True
    # A loop of a longer phrase holds one of these pieces whole, and starts at most a step before.
    for at in range(0, len(bare) - _PIECE + 1, _STEP):
        earliest = at and at - _STEP
        if bare.count(bare[at : at + _PIECE], earliest, at + _REACH) >= 3 and any(
            _LONG_REPEAT.match(bare, start) for start in range(earliest, at + 1, _PIECE)
        ):
            return True
    return False
