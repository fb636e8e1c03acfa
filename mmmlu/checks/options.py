"""Options or their terms that became equal, or changed places. Either moves the right answer."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from mmmlu.checks.meaning import direct_similarity
from mmmlu.checks.pair import Field, Pair, quoted
from mmmlu.flags import Flag, Severity
from mmmlu.languages import COMMAS
from mmmlu.store.qa import Similarity
from mmmlu.text.compare import bare, grammar_words, spoken_length, words

_SEPARATOR = re.compile(f"[{COMMAS};；؛፤]")
_PART_BREAK = re.compile(rf"\s*{_SEPARATOR.pattern}\s*")
_LIST_BREAK = re.compile(rf"\s*{_SEPARATOR.pattern}(?!(?<=\d.)\d)\s*(?:and |or )?")
_LAST_BREAK = re.compile(" (?:and|or) ")
_LONGEST_TERM = 4
# In points of similarity.
_SPELLING_WEIGHT = 50
_LENGTH_WEIGHT = 30
_FAR_BETTER = 3


def check_equal_options(pair: Pair) -> Iterator[Flag]:
    """Flag two options that differ in English and not in translation."""
    if len({bare(option.text).casefold() for option in pair.options}) == len(pair.options):
        return
    for first, second in combinations(pair.options, 2):
        if first.text.strip() and _became_equal(first, second):
            says = f"is the same as option {first.name}; in the English they differ"
            yield second.flag_whole("equal-options", "critical", says)


def check_merged_terms(pair: Pair) -> Iterator[Flag]:
    """Flag two English terms that became one, in options that are lists of terms."""
    lists = [(option, _listed_terms(option)) for option in pair.options]
    translations = {(term, text.casefold()) for _, terms in lists for term, text in terms}
    if len({text for _, text in translations}) == len(translations):
        return
    seen: dict[str, tuple[Field, str]] = {}
    for option, terms in lists:
        for term, text in _comparable(terms):
            other, other_term = seen.setdefault(text.casefold(), (option, term))
            if other is not option and _are_different_terms(term, other_term):
                says = (
                    f"has {quoted(text)} for {quoted(term)}; "
                    f"option {other.name} has it for {quoted(other_term)}"
                )
                places = _places(term, option.english), _places(text, option.text)
                yield option.flag("merged-terms", "major", says, *places)


def check_option_order(pair: Pair) -> Iterator[Flag]:
    """Flag options that fit the English better in another order.

    It is critical where their own form proves it, or where the other order fits far better.
    """
    found = direct_similarity(pair)
    order = _order_of_copies(pair.options) or _order_of_parts(pair.options, found)
    severity: Severity = "critical"
    if not order and found:
        fit, margin = _fit(pair.options, found), pair.thresholds.option_order
        order = _better_order(fit, margin)
        if order and not _better_order(fit, _FAR_BETTER * margin):
            severity = "minor" if _came_back_in_place(pair, order) else "major"
    if order:
        yield from _moved("option-order", severity, pair.options, order)


def check_back_option_order(pair: Pair) -> Iterator[Flag]:
    """Flag back-translated options that fit the English better in another order."""
    options = pair.back_fields[1:]
    if (trip := pair.round_trip) and all(option.text for option in options):
        margin = pair.thresholds.back_option_order
        order = _order_of_parts(options, trip.similarity)
        order = order or _better_order(_fit(options, trip.similarity), margin)
        yield from _moved("back-option-order", "major", options, order)


def _came_back_in_place(pair: Pair, order: Sequence[int]) -> bool:
    """Whether the round trip denies a swap: the model mixes up terms that it does not know."""
    options, trip = pair.back_fields[1:], pair.round_trip
    if not (trip and trip.similarity and all(option.text for option in options)):
        return False
    fit = _fit(options, trip.similarity)
    lead = sum(fit[n][n] - fit[home][n] for n, home in enumerate(order))
    return lead > pair.thresholds.back_option_order


def _became_equal(first: Field, second: Field) -> bool:
    """Compare without case, unless only case tells the English apart, as in `Aa` and `aa`."""
    folds: tuple[Callable[[str], str], ...] = (lambda text: bare(text).casefold(), bare)
    for fold in folds:
        if fold(first.english) != fold(second.english):
            return fold(first.text) == fold(second.text)
    return False


def _listed_terms(option: Field) -> list[tuple[str, str]]:
    """Each term of a list with its translation, if both lists have as many parts."""
    if not _SEPARATOR.search(bare(option.english)):
        return []
    terms, texts = _LIST_BREAK.split(bare(option.english)), _LIST_BREAK.split(bare(option.text))
    if 1 < len(terms) < len(texts):  # The translation may have a comma for `and`.
        terms[-1:] = _LAST_BREAK.split(terms[-1])
    return list(zip(terms, texts, strict=True)) if 1 < len(terms) == len(texts) else []


def _comparable(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """The short terms of a list, if all its parts match their translations in length."""
    if not all(0.4 < (spoken_length(a) + 10) / (spoken_length(b) + 10) < 2.5 for a, b in pairs):
        return []
    return [(a, b) for a, b in pairs if words(b) and len(words(a)) <= _LONGEST_TERM]


def _are_different_terms(one: str, other: str) -> bool:
    """Whether each has a word of its own, or one is negated. An ending makes no other word."""
    ours, theirs = (
        {word for word in words(term) if word == "not" or word not in grammar_words(shared=True)}
        for term in (one, other)
    )

    def has_own_word(these: set[str], those: set[str]) -> bool:
        return any(all(not _share_a_stem(word, twin) for twin in those) for word in these)

    return "not" in ours ^ theirs or (has_own_word(ours, theirs) and has_own_word(theirs, ours))


def _share_a_stem(one: str, other: str) -> bool:
    shortest = min(len(one), len(other))
    stem = max(shortest - 2, min(shortest, 4))
    return one[:stem] == other[:stem]


def _places(piece: str, text: str) -> list[tuple[int, int]]:
    start = text.find(piece)
    return [(start, start + len(piece))] if start >= 0 else []


def _moved(
    check: str, severity: Severity, options: Sequence[Field], order: Sequence[int] | None
) -> Iterator[Flag]:
    """Flag each moved option. `order[n]` is the English option that the translated `n` fits."""
    for n, home in enumerate(order or ()):
        if bare(options[home].english) != bare(options[n].english):
            says = f"fits the English option {options[home].name} better, so they may be swapped"
            yield options[n].flag_whole(check, severity, says)


def _swapped(count: int, one: int, other: int) -> list[int]:
    return [other if n == one else one if n == other else n for n in range(count)]


def _order_of_copies(options: Sequence[Field]) -> list[int] | None:
    """The order shown by options that are copies of the English: numbers, formulas and names."""
    english = [bare(option.english) for option in options]
    texts = [bare(option.text) for option in options]
    if texts == english or set(texts).isdisjoint(english):
        return None
    order = [
        english.index(text) if text != english[n] and text in english else n
        for n, text in enumerate(texts)
    ]
    moved = [n for n, home in enumerate(order) if home != n]
    return order if moved and len(set(order)) == len(order) else None


def _order_of_parts(options: Sequence[Field], found: Similarity | None) -> list[int] | None:
    """The order in which each part of `True, False` and `False, True` has one translation."""
    if not all(_SEPARATOR.search(bare(option.english)) for option in options):
        return None
    english = [_PART_BREAK.split(bare(option.english).casefold()) for option in options]
    texts = [_PART_BREAK.split(bare(option.text).casefold()) for option in options]
    if len({len(parts) for parts in english + texts}) != 1 or len(english[0]) < 2:
        return None

    def clashes(order: Sequence[int]) -> int:
        pairs = {
            p for n, home in enumerate(order) for p in zip(english[home], texts[n], strict=True)
        }
        return 2 * len(pairs) - len({ours for ours, _ in pairs}) - len({own for _, own in pairs})

    count = len(options)
    if not clashes(range(count)):
        return None
    swaps = (_swapped(count, *two) for two in combinations(range(count), 2))
    # Two swaps can both end the clash, if `True` and `False` trade their translations.
    fit, orders = _fit(options, found), [order for order in swaps if not clashes(order)]
    return max(orders, key=lambda o: sum(fit[home][n] for n, home in enumerate(o)), default=None)


def _fit(options: Sequence[Field], found: Similarity | None) -> list[list[float]]:
    """How well each English option fits each translated one, by meaning, spelling and length."""
    english = [(_trigrams(o.english), spoken_length(o.english) + 10) for o in options]
    texts = [(_trigrams(o.text), spoken_length(o.text) + 10) for o in options]
    return [
        [
            (found.options[i][j] if found else 0)
            + _SPELLING_WEIGHT * 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
            - _LENGTH_WEIGHT * math.log(size / other_size) ** 2
            for j, (theirs, other_size) in enumerate(texts)
        ]
        for i, (ours, size) in enumerate(english)
    ]


def _trigrams(text: str) -> set[str]:
    padded = f" {bare(text).casefold()} "
    return {padded[at : at + 3] for at in range(len(padded) - 2)}


def _better_order(fit: Sequence[Sequence[float]], margin: float) -> list[int] | None:
    """Make the best swap while one gains more than `margin`. That also undoes a rotation."""
    order = list(range(len(fit)))

    def gain(two: tuple[int, int]) -> float:
        a, b = two
        return fit[order[a]][b] + fit[order[b]][a] - fit[order[a]][a] - fit[order[b]][b]

    swaps = list(combinations(range(len(fit)), 2))
    while swaps and gain(best := max(swaps, key=gain)) > max(margin, 0):
        order[best[0]], order[best[1]] = order[best[1]], order[best[0]]
    return order if order != sorted(order) else None
