"""Meaning that was turned around, which similarity does not see: negation and opposites."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import regex

from mmmlu.checks.pair import Field, Pair, quoted
from mmmlu.flags import Flag, Severity
from mmmlu.languages import base_language
from mmmlu.package_data import read_toml
from mmmlu.text.compare import WORD, ascii_words, canonical, spoken_length, without_accents, words
from mmmlu.text.patterns import lazy_regex

_STRESSED = lazy_regex(r"\b(?:NOT|EXCEPT|CANNOT|NEVER|LEAST|INCORRECT)\b")
_WHICH = lazy_regex(r"(?i)\b(?:which|what)\b")
_NOT = lazy_regex(r"(?i)\b(?:not|cannot)\b|n['’]t\b")
_FINAL_EXCEPT = lazy_regex(r"(?i)\bexcept\b(?=[^.?!\n]{0,20}\W*$)")
_LAST_INNER_STOP = lazy_regex(r"(?r)[.?!\n](?=[^\w.?!\n]*+\w)")
# `Not only`, `if not more`, `whether or not` and `not until` are often said with no negative word.
_PLAIN_NOT = lazy_regex(
    r"(?:\b(?:[Nn]ot|[Cc]annot|[Nn]ever|[Nn]either)\b|n['’]t\b)"
    r"(?<!\b(?:whether or|, if) not)(?! only| just|[^.,;]{0,60} until\b)"
)
# The patterns above find nothing in a text without one of these. The `t` is that of `isn't`.
_SIGNS_OF_NEGATION = {"not", "cannot", "t", "never", "neither", "except", "least", "incorrect"}
_NOT_A_NEGATION = lazy_regex(r"(?i)\bnot (?:only|just)\b|\bor not\b|\bno\. ?\d|\bno matter\b")


def check_negation(pair: Pair) -> Iterator[Flag]:
    """Flag a NOT or EXCEPT for which the translation has no negative word at all."""
    if not (negative := _negative_words(base_language(pair.lang))):
        return
    for field in pair.fields:
        if _SIGNS_OF_NEGATION.isdisjoint(ascii_words(field.english)):
            continue
        if field.is_question:
            found = _odd_one_word(field)
            is_lost = found and _lacks(negative, _around(field, found.start()))
        else:
            found = _PLAIN_NOT.search(field.english)
            if not field.is_option:  # A lone sentence may come from a question.
                found = found or _odd_one_word(field)
            is_lost = found and _lacks(negative, field.text)
        if found and is_lost:
            says = f"seems to have lost the English {quoted(found[0])}"
            severity: Severity = "critical" if field.is_question else "major"
            yield field.flag("negation", severity, says, [found.span()])


def check_back_negation(pair: Pair) -> Iterator[Flag]:
    """Flag a back-translation that has more or fewer negations than the English."""
    for field in pair.back_fields:
        ours, theirs = _negations(field.english), _negations(field.text)
        if not field.text or len(ours) == len(theirs):
            continue
        is_lost = len(ours) > len(theirs)
        fewer, more = (field.text, field.english) if is_lost else (field.english, field.text)
        # `not possible` may come back as `impossible`, and `neither, nor` as one `not`.
        implied = set(map(str.lower, _english_pattern("implied_negation").findall(fewer)))
        is_sure = not (ours and theirs) and not implied - set(words(more))
        turns_the_question = is_sure and ours and field.is_question and _odd_one_word(field)
        is_major = turns_the_question or _is_confirmed(pair, field, is_sure=is_sure)
        says = "has lost a negation" if is_lost else "has gained a negation"
        yield field.flag("back-negation", "major" if is_major else "minor", says, ours, theirs)


def check_back_antonym(pair: Pair) -> Iterator[Flag]:
    """Flag a word that came back as its opposite."""
    for field in pair.back_fields:
        if len(_negations(field.english)) != len(_negations(field.text)):
            continue
        lost, gained = _only_in(field.english, field.text), _only_in(field.text, field.english)
        for ours, theirs in product(lost, gained):
            if _are_opposites(ours, theirs):
                says = f"says {quoted(theirs)}; the English says {quoted(ours)}"
                is_major = _is_confirmed(pair, field, is_sure=True)
                spans = [lost[ours]], [gained[theirs]]
                yield field.flag("back-antonym", "major" if is_major else "minor", says, *spans)
                break


def _is_confirmed(pair: Pair, field: Field, *, is_sure: bool) -> bool:
    """Whether a finding is major. Word lists misjudge fragments, so there the model decides."""
    score = pair.contradiction(field)
    if field.is_explained:
        return False
    if score is None or (is_sure and field.is_statement):
        return is_sure
    return score > pair.thresholds.confirming_contradiction


def _odd_one_word(question: Field) -> regex.Match[str] | None:
    """The word by which a question asks for the option that does not fit."""
    english = question.english
    if stressed := _STRESSED.search(english):
        return stressed
    # An unstressed word counts only in the last sentence, and `not` only after `which` or `what`.
    start = stop.start() if (stop := _LAST_INNER_STOP.search(english)) else 0
    which = _WHICH.search(english, start)
    found = which and _NOT.search(english, which.end()), _FINAL_EXCEPT.search(english, start)
    return min(filter(None, found), key=lambda word: word.start(), default=None)


def knows_negation(lang: str) -> bool:
    return _negative_words(base_language(lang)) is not None


@cache
def _negative_words(language: str) -> regex.Pattern[str] | None:
    pattern = read_toml("qa_words.toml")["negation"].get(language)
    return regex.compile(canonical(pattern), regex.I) if pattern else None


def _lacks(negative: regex.Pattern[str], text: str) -> bool:
    """Whether the text has no negative word, with or without its tone marks."""
    forms = canonical, without_accents
    return bool(text.strip()) and not any(negative.search(form(text)) for form in forms)


def _around(field: Field, position: int) -> str:
    """The part of a long translation that corresponds to a place in the English."""
    if spoken_length(field.text) < 400:
        return field.text
    share, reach = position / len(field.english), 0.1 + 150 / len(field.english)
    start, end = (round(len(field.text) * edge) for edge in (share - reach, share + reach))
    return field.text[max(0, start) : end]


def _negations(text: str) -> list[tuple[int, int]]:
    plain = _NOT_A_NEGATION.sub(lambda idiom: " " * len(idiom[0]), text)
    return [found.span() for found in _english_pattern("negation").finditer(plain)]


@cache
def _english_pattern(name: str) -> regex.Pattern[str]:
    return regex.compile(read_toml("qa_words.toml")["english"][name])


def _only_in(text: str, other: str) -> dict[str, tuple[int, int]]:
    """The words of `text` that `other` lacks, with their places."""
    theirs = {*words(other), *words(other.replace("-", ""))}
    if theirs & {*words(text.replace("-", ""))} - {*words(text)}:
        return {}  # `non-competitive` for `noncompetitive`.
    return {w[0].lower(): w.span() for w in WORD.finditer(text) if w[0].lower() not in theirs}


def _are_opposites(one: str, other: str) -> bool:
    opposites, prefixes = _opposites()
    if any(stem in opposites.get(own, ()) for own in _stems(one) for stem in _stems(other)):
        return True
    return any(
        one.startswith(ours) and len(one) - len(ours) > 3 and other == theirs + one[len(ours) :]
        for ours, theirs in prefixes
    )


def _stems(word: str) -> list[str]:
    endings = ("", "e", "s", "es", "d", "ed", "r", "er", "st", "est", "ing", "ly", "ion", "um", "y")
    return [word.removesuffix(ending) for ending in endings if word.endswith(ending)]


@cache
def _opposites() -> tuple[dict[str, set[str]], list[tuple[str, str]]]:
    lists = read_toml("qa_words.toml")["antonyms"]

    def both_ways(name: str) -> list[tuple[str, str]]:
        pairs = [pair.split("/") for pair in lists[name].split()]
        return [way for one, other in pairs for way in ((one, other), (other, one))]

    opposites: dict[str, set[str]] = {}
    for one, other in both_ways("pairs"):
        opposites.setdefault(one, set()).add(other)
    return opposites, both_ways("prefixes")
