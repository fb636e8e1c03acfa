"""An item as it waits for a translator, and how it is put together from the answers.

Each part of a field is copied, or fixed by the glossary, or left as a slot for the model to fill.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

from mmmlu.checks.verdict import check_translation
from mmmlu.flags import Flag
from mmmlu.glossary import Glossary
from mmmlu.hashing import digest
from mmmlu.items import QUESTION, ItemText
from mmmlu.languages import ENGLISH, script_of
from mmmlu.models.language_model import Failure
from mmmlu.text.compare import bare
from mmmlu.text.notation import copied_options, has_words
from mmmlu.text.sentences import Segment, split_sentences
from mmmlu.translator.profile import ChatProfile, TranslatorProfile
from mmmlu.translator.requests import (
    TEXT,
    Answers,
    Rejection,
    Translated,
    TranslatedFields,
    TranslationRequest,
)
from mmmlu.translator.stock import build_option, stock_phrase

_WIDE_STOPS = ("。", "？", "！")


@dataclass(frozen=True)
class Slot:
    """The place for one field of a request's answer."""

    request: TranslationRequest
    field: str = TEXT


@dataclass(frozen=True)
class StockOption:
    """An option to build from the answer to `phrase`, or from its `own` if that is of no use."""

    english: str
    phrase: TranslationRequest
    own: "FieldDraft"


FieldDraft = Sequence[str | Translated | Slot | StockOption]
"""Text that is copied, text that is already translated, and text that a model must give."""


@dataclass(frozen=True)
class ItemDraft:
    original: ItemText
    target: str
    fields: Mapping[str, FieldDraft]

    @property
    def requests(self) -> Iterator[TranslationRequest]:
        return (request for field in self.fields.values() for request in requests_of(field))

    def recipe(self, profile: TranslatorProfile) -> str:
        """A hash of the translator and of the glossary entries that apply to this item.

        It ignores where sentences were cut, which may change with the version of a library.
        """
        parts = [part for field in self.fields.values() for part in field]
        fixed = [part.text for part in parts if isinstance(part, Translated)]
        terms = {entry.meaning for request in self.requests for entry in request.terms}
        return digest(profile.identity, fixed, sorted(terms))

    def fill(self, answers: Answers) -> TranslatedFields | Failure:
        """Put in the answers. The item fails if any part of it does."""
        fields = {}
        for name, field in self.fields.items():
            translated = _fill_field(name, field, answers)
            if isinstance(translated, Failure):
                return translated
            fields[name] = translated
        return fields


def requests_of(field: FieldDraft) -> Iterator[TranslationRequest]:
    for part in field:
        if isinstance(part, Slot):
            yield part.request
        elif isinstance(part, StockOption):
            yield part.phrase
            yield from requests_of(part.own)


def draft_from_english(
    english: ItemText,
    subject: str,
    glossary: Glossary,
    profile: TranslatorProfile,
    reasons: tuple[str, ...] = (),
) -> ItemDraft:
    """Draft an item for the glossary's language: whole for a chat model, else by sentence.

    Only a chat model can be told the `reasons` why an earlier translation was flagged.
    """
    copied = copied_options(english)
    texts = {name: text for name, text in english.fields.items() if name not in copied}
    if isinstance(profile, ChatProfile):
        drafts = _as_one_request(texts, subject, glossary, reasons)
    else:
        drafts = {name: _as_sentences(text, subject, glossary) for name, text in texts.items()}
    for name in drafts.keys() - {QUESTION}:
        drafts[name] = _as_stock_option(texts[name], drafts[name])
    fields = {name: drafts.get(name, [text]) for name, text in english.fields.items()}
    return ItemDraft(english, glossary.lang, fields)


def draft_into_english(text: ItemText, lang: str, profile: TranslatorProfile) -> ItemDraft:
    """Draft a back-translation. Each field stands alone, so an edit costs only what it changed."""

    def draft(field: str) -> FieldDraft:
        is_whole = isinstance(profile, ChatProfile)
        parts = [Segment(field, has_words(field))] if is_whole else split_sentences(field, lang)
        return [
            Slot(TranslationRequest({TEXT: part.text}, lang, ENGLISH))
            if part.translatable
            else part.text
            for part in parts
        ]

    return ItemDraft(text, ENGLISH, {name: draft(field) for name, field in text.fields.items()})


def _as_one_request(
    texts: Mapping[str, str], subject: str, glossary: Glossary, reasons: tuple[str, ...]
) -> dict[str, FieldDraft]:
    """Ask for all fields with words. Those that the glossary fixes help to explain the others."""
    texts = {name: text for name, text in texts.items() if has_words(text)}
    terms = glossary.entries_in(texts.values(), subject)
    request = TranslationRequest(texts, ENGLISH, glossary.lang, terms, subject, reasons=reasons)
    return {
        name: [_fixed(text, subject, glossary) or Slot(request, name)]
        for name, text in texts.items()
    }


@lru_cache(maxsize=1 << 12)
def _as_sentences(text: str, subject: str, glossary: Glossary) -> FieldDraft:
    def draft(sentence: str) -> Translated | Slot:
        terms = glossary.entries_in([sentence], subject)
        request = TranslationRequest({TEXT: sentence}, ENGLISH, glossary.lang, terms)
        return _fixed(sentence, subject, glossary) or Slot(request)

    parts = split_sentences(text)
    if len(parts) > 1 and (fixed := _fixed(text, subject, glossary)):
        return [fixed]
    return [draft(part.text) if part.translatable else part.text for part in parts]


def _as_stock_option(english: str, own: FieldDraft) -> FieldDraft:
    """Wrap the draft of a stock option. One that the glossary fixes, even in part, is left."""
    request = next(requests_of(own), None)
    is_fixed = any(isinstance(part, Translated) for part in own)
    if is_fixed or request is None or not (phrase := stock_phrase(english)):
        return own
    terms = tuple(entry for entry in request.terms if entry.pattern.search(phrase))
    shared = TranslationRequest({TEXT: phrase}, ENGLISH, request.target, terms)
    return [StockOption(english, shared, own)]


def _fixed(text: str, subject: str, glossary: Glossary) -> Translated | None:
    fixed = glossary.whole_segment(text, subject)
    return Translated(fixed) if fixed else None


def _fill_field(name: str, field: FieldDraft, answers: Answers) -> Translated | Failure:
    text = ""
    flags: list[Flag] = []
    for before, part in zip(["", *field], field, strict=False):
        if isinstance(part, str):
            # Chinese and Japanese put no space between sentences.
            is_gap = text.endswith(_WIDE_STOPS) and not (isinstance(before, str) or part.strip(" "))
            text += "" if is_gap else part
            continue
        if isinstance(part, StockOption):
            return _fill_stock_option(name, part, answers)
        translated = part if isinstance(part, Translated) else _fill_slot(part, answers)
        if isinstance(translated, Failure):
            return translated
        if isinstance(before, Slot) and script_of(before.request.target).spaced:
            text += " "
        text += translated.text
        flags += [replace(flag, field=name, spans=()) for flag in translated.flags]
    return Translated(text, tuple(dict.fromkeys(flags)))


def _fill_slot(slot: Slot, answers: Answers) -> Translated | Failure:
    answer = answers[slot.request.key]
    if isinstance(answer, Failure):
        return answer
    translated = answer[slot.field]
    return translated if translated.text else Rejection("the model wrote nothing for a sentence")


def _fill_stock_option(name: str, option: StockOption, answers: Answers) -> Translated | Failure:
    phrase = _fill_slot(Slot(option.phrase), answers)
    if isinstance(phrase, Translated):
        text = build_option(option.english, phrase.text, option.phrase.target)
        if text and not phrase.flags:
            return Translated(text)
    elif not isinstance(phrase, Rejection):
        return phrase
    return _fill_field(name, option.own, answers)


def redraft_equal_options(
    draft: ItemDraft, first: TranslatedFields, answers: Answers, shared: Collection[str]
) -> ItemDraft | None:
    """Ask again for the options that became equal. None if there is nothing to ask.

    `shared` are the English options that other items also have. They stay as they are, so that
    equal English keeps one translation.
    """
    fields = dict(draft.fields)
    for pair in _equal_pairs(draft, first):
        for name, twin in (pair, pair[::-1]):
            if draft.original.fields[name] not in shared:
                fields[name] = _asked_again(draft.fields[name], draft.fields[twin], answers)
    return replace(draft, fields=fields) if fields != draft.fields else None


def choose_options(
    redraft: ItemDraft, first: TranslatedFields, second: TranslatedFields | Failure
) -> TranslatedFields:
    """Take the new wordings that have no flag, if they leave fewer options equal."""
    if isinstance(second, Failure):
        return first
    mixed = {name: first[name] if field.flags else field for name, field in second.items()}
    return mixed if len(_equal_pairs(redraft, mixed)) < len(_equal_pairs(redraft, first)) else first


def _asked_again(option: FieldDraft, twin: FieldDraft, answers: Answers) -> FieldDraft:
    """Ask for another wording of each sentence that the twin option does not have."""
    in_both = {request.key for request in requests_of(twin)}

    def again(request: TranslationRequest) -> Slot:
        earlier = answers[request.key]
        avoid = "" if isinstance(earlier, Failure) else earlier[TEXT].text
        return Slot(replace(request, avoid=avoid))

    return [
        again(part.request) if isinstance(part, Slot) and part.request.key not in in_both else part
        for part in option
    ]


def _equal_pairs(draft: ItemDraft, fields: TranslatedFields) -> list[tuple[str, str]]:
    """The names of each two options that QA's rules would flag as equal."""

    def is_flagged(pair: tuple[str, str]) -> bool:
        english = {name: draft.original.fields[name] for name in pair}
        output = {name: fields[name].text for name in pair}
        flags = check_translation(english, output, ENGLISH, draft.target)
        return any(flag.check == "equal-options" for flag in flags)

    # Few options look alike, so the rules are run on those alone.
    looks = {name: bare(fields[name].text).casefold() for name in fields if name != QUESTION}
    alike = [(one, other) for one, other in combinations(looks, 2) if looks[one] == looks[other]]
    return list(filter(is_flagged, alike))
