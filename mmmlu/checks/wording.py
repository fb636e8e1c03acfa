"""The wrong words: text left in English, in another script, or against the glossary."""

import re
from collections.abc import Iterator
from functools import cache

import regex

from mmmlu.checks.pair import Field, Pair, quoted
from mmmlu.flags import Flag, Severity
from mmmlu.glossary import TermMatch
from mmmlu.languages import ENGLISH, base_language, language_name, language_script, script_of
from mmmlu.package_data import read_toml
from mmmlu.text.compare import WORD, ascii_words, grammar_words, words
from mmmlu.text.notation import has_words, without_spans
from mmmlu.text.patterns import lazy_regex

_LATIN_WORD = lazy_regex(r"\p{Latin}+")
_PLAIN_WORD = lazy_regex(r"\b\p{Ll}{3,}\b")
_THREE_SMALL_LETTERS = lazy_regex(r"\p{Ll}{3}")
_NAME_OR_WORD = lazy_regex(r"\p{L}\p{Ll}{3,}")
_LETTER = lazy_regex(r"(?V1)[\p{L}--[\p{Greek}\p{Common}]]+")
# All else is Latin, an accent or punctuation.
_MAY_BE_NON_LATIN = re.compile(r"[^\0-\u02af\u0300-\u036f\u1e00-\u1eff\u2000-\u206f]")
_KANA = lazy_regex(r"[\p{Hiragana}\p{Katakana}]")
_QUOTED = lazy_regex(
    r"[(（][^()（）]*[)）]|“[^”]*”|\"[^\"]*\"|«[^»]*»|「[^」]*」|『[^』]*』|„[^“]*“"
)
_SHORTEST_RUN = 6


def check_untranslated(pair: Pair) -> Iterator[Flag]:
    """Flag a field or a sentence that is still in English. Names, terms and quotations may stay."""
    if base_language(pair.lang) == ENGLISH:
        return
    for field in pair.fields:
        if field.text == field.english and not _THREE_SMALL_LETTERS.search(field.english):
            continue  # A number or a formula.
        if _is_copied(field):
            if not _is_kept_by_glossary(field, pair) and (severity := _copy_severity(field, pair)):
                yield field.flag_whole("untranslated", severity, "is still in English")
        elif run := _english_run(field):
            says = f"is partly in English: {quoted(field.text[run[0] : run[1]])}"
            # The whole English beside its translation is untidy, but nothing is missing.
            is_longer = len(field.text) > 1.5 * len(field.english)
            is_beside = is_longer and field.english.strip() in field.text
            yield field.flag("untranslated", "minor" if is_beside else "major", says, text=[run])


def check_stock_options(pair: Pair) -> Iterator[Flag]:
    """Flag an option such as `False, False` that is in English beside a translated `True, True`."""
    options = [o for o in pair.options if _is_stock(o.english) and o.text.strip()]
    if not any(set(words(option.english)) - set(words(option.text)) for option in options):
        return
    for option in options:
        # `No` is a word of many languages.
        left = set(words(option.english)) & set(words(option.text)) - {"no"}
        is_glossed = len(words(option.text)) > len(words(option.english)) and "(" in option.text
        if left and not is_glossed and not _is_kept_by_glossary(option, pair):
            says = "is in English, though an option like it was translated"
            yield option.flag_whole("untranslated", "major", says)


def check_script(pair: Pair) -> Iterator[Flag]:
    """Flag a field that is mostly written in another script than the language's."""
    if not (own := _own_letters(pair.lang)):
        return
    if language_script(pair.lang) == "Latn" and not _MAY_BE_NON_LATIN.search(pair.whole_text):
        return
    for field in pair.fields:
        native = sum(map(len, own.findall(field.text)))
        is_mostly_native = 2 * native >= len(field.text)
        letters = native if is_mostly_native else sum(map(len, _LETTER.findall(field.text)))
        is_chinese = native > 30 and pair.lang == "ja" and not _KANA.search(field.text)
        if is_chinese or (letters > 2 * native and _is_foreign(field, own, native)):
            says = f"is not written in the script of {language_name(pair.lang)}"
            yield field.flag_whole("wrong-script", "major", says)


def check_key_cue(pair: Pair) -> Iterator[Flag]:
    """Flag a right answer that alone was left in English, or alone was translated."""
    if pair.answer is None:
        return
    key = pair.options[pair.answer]
    if not _NAME_OR_WORD.search(key.english):
        return
    others = [option for option in pair.options if option is not key]
    copied = {_is_copied(option) for option in others}
    if len(others) < 2 or copied != {not _is_copied(key)}:
        return
    if not all(_NAME_OR_WORD.search(o.english) and has_words(o.english) for o in pair.options):
        return
    in_english = [key] if _is_copied(key) else others
    if any(_is_kept_by_glossary(option, pair) for option in in_english):
        return
    # In the Latin script, a name or a single word is often the same in both languages.
    # Names that stay as they are do not make a translated one stand out, in any script.
    is_foreign = language_script(pair.lang) != "Latn" and _is_copied(key)
    if is_foreign or all(_is_prose(option, pair) for option in in_english):
        how = "left in English" if _is_copied(key) else "that was translated"
        yield key.flag_whole("key-cue", "major", f"is the right answer, and the only option {how}")


def check_glossary(pair: Pair) -> Iterator[Flag]:
    """Flag a forbidden word or a lost name. A missing term is minor: there may be a better word."""
    for field in pair.fields:
        matches = pair.config.glossary.terms_in(field.english, pair.subject)
        broken = [match for match in matches if not match.entry.is_met_by(field.text)]
        if broken and field.text.strip():
            yield _glossary_flag(field, min(broken, key=lambda match: match.entry.kind == "term"))


def _glossary_flag(field: Field, match: TermMatch) -> Flag:
    term, translation = quoted(match.entry.term), quoted(match.entry.translation)
    says = {
        "forbidden": f"has {translation} for {term}, which the glossary forbids",
        "do-not-translate": f"lacks {term}, which the glossary keeps in English",
    }.get(match.entry.kind, f"lacks {translation}, the glossary's word for {term}")
    is_advice = match.entry.kind == "term"
    return field.flag(
        "glossary", "minor" if is_advice else "major", says, [(match.start, match.end)]
    )


def _is_stock(english: str) -> bool:
    found = words(english)
    return bool(found) and _stock_words().issuperset(found)


@cache
def _stock_words() -> frozenset[str]:
    return frozenset(read_toml("qa_words.toml")["english"]["stock"].split())


def _is_prose(option: Field, pair: Pair) -> bool:
    return bool(_PLAIN_WORD.search(option.english) and _copy_severity(option, pair))


def _is_copied(field: Field) -> bool:
    if ascii_words(field.text) != ascii_words(field.english):
        return False
    return words(field.text) == words(field.english) and has_words(field.english)


def _is_kept_by_glossary(field: Field, pair: Pair) -> bool:
    fixed = pair.config.glossary.whole_segment(field.english, pair.subject)
    return fixed is not None and words(fixed) == words(field.english)


def _copy_severity(field: Field, pair: Pair) -> Severity | None:
    prose = without_spans(field.english)
    plain = _PLAIN_WORD.findall(prose)
    has_grammar = any(
        word in grammar_words(shared=True) for word in WORD.findall(prose[:1].lower() + prose[1:])
    )
    if field.is_question and _NAME_OR_WORD.search(prose):
        return "critical"
    if (plain and has_grammar) or (len(plain) >= 4 and "," not in prose):
        return "major"
    if language_script(pair.lang) != "Latn":
        return "minor" if _NAME_OR_WORD.search(prose) else None
    return "minor" if plain and len(words(prose)) > 1 else None


def _english_run(field: Field) -> tuple[int, int] | None:
    """The longest stretch of English words, outside quotations, that reads as a sentence."""
    if len(field.text) < 2 * _SHORTEST_RUN:
        return None
    if grammar_words().isdisjoint(ascii_words(field.text)):
        return None
    known = set(words(without_spans(field.english))) | grammar_words()
    text = _QUOTED.sub(lambda quotation: "é" * len(quotation[0]), field.text)
    runs: list[list[regex.Match[str]]] = [[]]
    for word in regex.finditer(r"\p{Latin}+|\p{L}+", text):
        if word[0].lower() in known:
            runs[-1].append(word)
        elif runs[-1]:
            runs.append([])
    sentences = [run for run in runs if _is_sentence([word[0] for word in run])]
    longest = max(sentences, key=len, default=None)
    return (longest[0].start(), longest[-1].end()) if longest else None


def _is_sentence(run: list[str]) -> bool:
    """Whether the words read as a sentence: a title has capitals, and a formula has no grammar."""
    plain = [word for word in run if word.islower() and len(word) > 1]
    grammar = [word for word in plain if word in grammar_words(shared=True)]
    return (
        len(run) >= _SHORTEST_RUN
        and len(plain) - len(grammar) >= 3
        and any(word.lower() in grammar_words() for word in run)
    )


def _is_foreign(field: Field, own: regex.Pattern[str], native: int) -> bool:
    """Whether most letters are in words of another script that the English does not have."""
    english = set(words(field.english))
    rest = words(own.sub(" ", field.text))
    foreign = [word for word in rest if word not in english and _LETTER.search(word)]
    latin = [word for word in foreign if _LATIN_WORD.fullmatch(word)]
    if len(latin) == len(foreign) and len([word for word in latin if len(word) > 2]) < 3:
        return False  # A symbol or a name, respelled.
    return sum(map(len, foreign)) > max(2 * native, 1)


@cache
def _own_letters(lang: str) -> regex.Pattern[str] | None:
    names = "".join(rf"\p{{Script={name}}}" for name in script_of(lang).alphabets)
    try:
        return regex.compile(f"[{names}]+")
    except regex.error:
        return None
