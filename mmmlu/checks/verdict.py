"""Is this translation damaged? QA and the translator both ask here, so they give one verdict.

A new check is a function from a `Pair` to its flags, and a line in `CHECKS`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from mmmlu.checks import damage, invention, meaning, notation, numbers, options, polarity, wording
from mmmlu.checks.pair import CheckConfig, Pair, listed
from mmmlu.checks.thresholds import default_thresholds
from mmmlu.flags import SEVERITIES, Flag, Span
from mmmlu.glossary import Glossary, GlossaryEntry
from mmmlu.languages import ENGLISH
from mmmlu.store.qa import Norms

Check = Callable[[Pair], Iterable[Flag]]

CHECKS: tuple[Check, ...] = (
    options.check_equal_options,
    options.check_option_order,
    options.check_merged_terms,
    meaning.check_shared_question,
    numbers.check_numbers,
    polarity.check_negation,
    notation.check_reference,
    notation.check_formula,
    notation.check_signs,
    notation.check_blank,
    notation.check_marker,
    wording.check_key_cue,
    wording.check_untranslated,
    wording.check_stock_options,
    wording.check_script,
    damage.check_loop,
    invention.check_repeated_word,
    invention.check_section_number,
    invention.check_repeated_clause,
    damage.check_length,
    damage.check_own_letter,
    damage.check_garbled,
    damage.check_line_breaks,
    meaning.check_similarity,
    wording.check_glossary,
    options.check_back_option_order,
    numbers.check_back_numbers,
    polarity.check_back_negation,
    polarity.check_back_antonym,
    meaning.check_back_similarity,
    meaning.check_back_contradiction,
)
# These compare two texts in any languages, so they can also judge a translation into English.
_IN_EITHER_DIRECTION: tuple[Check, ...] = (
    notation.check_formula,
    notation.check_blank,
    damage.check_loop,
    damage.check_length,
    damage.check_garbled,
)
# English is far shorter than some languages, and a field that fails on length is not used at all.
_LENGTHS_INTO_ENGLISH = {"shortest": 45.0, "longest": 250.0}
# The texts of so many items fit the caches of `FEW_TEXTS`.
_BATCH_ITEMS = 40

_VAGUE = ("similarity", "back-similarity", "back-contradiction")
_OF_ANOTHER_TEXT = ("omission", "addition", "glossary", *_VAGUE)
# A check's flag, and those on the same field that would only report the same fault again.
_EXPLAINS = {
    "equal-options": ("merged-terms",),
    "option-order": ("back-option-order", "merged-terms", *_OF_ANOTHER_TEXT),
    "back-option-order": _VAGUE,
    "numbers": ("back-numbers", "back-contradiction"),
    "negation": ("back-negation", "back-contradiction"),
    "shared-question": _OF_ANOTHER_TEXT,
    "reference": ("marker",),
    "key-cue": ("untranslated",),
    "untranslated": ("negation", "wrong-script", "glossary"),
    "wrong-script": ("negation", "glossary"),
    "loop": ("addition", *_VAGUE),
    "similarity": ("back-similarity", "back-contradiction"),
    "back-similarity": ("back-contradiction",),
    "back-numbers": ("back-contradiction",),
    "back-negation": ("back-contradiction",),
    "back-antonym": ("back-contradiction",),
}


def check_translation(
    fields: Mapping[str, str],
    output: Mapping[str, str],
    source: str,
    target: str,
    terms: Iterable[GlossaryEntry] = (),
) -> list[Flag]:
    """Run the rule checks on a model's output, with no workspace, key or scores. Worst first.

    `fields` are some of an item's (`question`, `A` and so on), or one sentence under any other
    name. `terms` all apply, whatever their subjects. In either direction, the spans of the
    `english` side are places in `fields`.
    """
    if source != ENGLISH:
        return distinct(_check_into_english(fields, output, source))
    return distinct(run_checks(Pair(fields, output, _default_config(target, terms))))


def run_checks(pair: Pair, checks: Iterable[Check] = CHECKS) -> list[Flag]:
    """Every flag that the checks raise. An empty field is only flagged as empty."""
    return _check_batch([pair], checks)[0]


def run_checks_on_each(pairs: Iterable[Pair]) -> Iterator[list[Flag]]:
    """`run_checks` for many items."""
    rest = iter(pairs)
    while batch := list(islice(rest, _BATCH_ITEMS)):
        yield from _check_batch(batch, CHECKS)


def _check_batch(pairs: Sequence[Pair], checks: Iterable[Check]) -> list[list[Flag]]:
    """Each check sees all items in turn. That is quicker, as its code stays in the CPU's cache."""
    found: list[list[Flag]] = [[] for _ in pairs]
    items = list(zip(pairs, found, strict=True))
    for check in checks:
        for pair, flags in items:
            for flag in check(pair):
                if flag.check == "omission" or pair.text[flag.field].strip():
                    flags.append(flag)
    return found


def distinct(flags: Iterable[Flag]) -> list[Flag]:
    """Sort flags worst first, and keep one for each fault. A minor one never hides a worse."""
    by_place: dict[tuple[str, str], Flag] = {}
    for flag in sorted(flags, key=lambda flag: SEVERITIES.index(flag.severity)):
        by_place.setdefault((flag.check, flag.field), flag)
    explained = {
        (check, flag.field)
        for flag in by_place.values()
        for check in _EXPLAINS.get(flag.check, ())
        if flag.serious or not by_place.get((check, flag.field), flag).serious
    }
    return [flag for place, flag in by_place.items() if place not in explained]


def _default_config(lang: str, terms: Iterable[GlossaryEntry] = ()) -> CheckConfig:
    glossary = Glossary(lang, [replace(entry, subjects=()) for entry in terms])
    return CheckConfig(lang, default_thresholds(), Norms(), glossary)


def _check_into_english(
    fields: Mapping[str, str], english: Mapping[str, str], lang: str
) -> Iterator[Flag]:
    """Check a back-translation against the text that it was made from."""
    config = _default_config(ENGLISH)
    config = replace(config, thresholds=replace(config.thresholds, **_LENGTHS_INTO_ENGLISH))
    yield from run_checks(Pair(fields, english, config), _IN_EITHER_DIRECTION)
    # These checks must know which side is English, so they see the pair the usual way round.
    turned = Pair(english, fields, _default_config(lang))
    for flag in run_checks(turned, (numbers.check_numbers, wording.check_untranslated)):
        lost = [Span("english", s.start, s.end) for s in flag.spans if s.side == "translation"]
        if flag.check == "numbers" and lost:
            written = listed(fields[flag.field][span.start : span.end] for span in lost)
            message = f"The English has lost or changed {written}."
            yield Flag("numbers", flag.field, "major", message, tuple(lost))
        elif flag.check == "untranslated" and english[flag.field] == fields[flag.field]:
            yield replace(flag, message="The text was copied, not translated.")
