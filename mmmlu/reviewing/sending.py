"""`mmmlu.send`: write items to a file for translators, and keep a record of what went out."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from mmmlu.errors import UsageError
from mmmlu.flagging import Flagger
from mmmlu.flags import Flag
from mmmlu.formats.bilingual import OutgoingField, OutgoingItem, Reference
from mmmlu.formats.review_sheet import write_sheet
from mmmlu.formats.xliff import write_xliff
from mmmlu.garbage import rarely_collected
from mmmlu.glossary import Glossary, load_glossary
from mmmlu.items import QUESTION
from mmmlu.languages import ENGLISH, Languages, parse_languages
from mmmlu.progress import counted, log, some_of
from mmmlu.sampling import draw_sample, sampled_ids
from mmmlu.store.entries import Entry, LanguageStore
from mmmlu.store.exam import Exam
from mmmlu.store.handoffs import SentItem, handoff_name, open_handoffs, save_handoff
from mmmlu.store.outputs import write_output
from mmmlu.text.sentences import rough_sentences
from mmmlu.todo import LanguageReview, is_to_do, other_versions, priority, working_text

_SUFFIXES = (".xlf", ".xliff", ".xlsx")
_WORD = re.compile(r"[a-z]{2}|[A-Z][a-z]")
_VERSION_NOTES = {
    "rival": "In conflict, {author} wrote: {text}",
    "draft": "Unfinished, {author} wrote: {text}",
    "stale": "Before the English changed: {text}",
}
_TERM_NOTES = {
    "do-not-translate": "Glossary: keep '{term}' as it is.",
    "forbidden": "Glossary: never write '{translation}' for '{term}'.",
}


@dataclass(frozen=True)
class Sent:
    """`file` is None where no item needed sending. `untranslated` items went out with no text.

    `words` counts the English words in the file, and `repeated_words` those of them in a sentence
    that the file already had. `sampled` items belong to a random sample. `already_out` names the
    items of earlier files that have no verdict yet.
    """

    sent: int
    untranslated: int
    file: Path | None
    words: int = 0
    repeated_words: int = 0
    sampled: int = 0
    already_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class SendResult:
    languages: dict[str, Sent]


@dataclass(frozen=True)
class _Choice:
    """Which items to send."""

    everything: bool
    top: int | None
    sample: int
    seed: int


@rarely_collected()
def send(
    exam: Exam,
    lang: Languages,
    out: Path | str,
    *,
    everything: bool = False,
    top: int | None = None,
    sample: int = 0,
    seed: int = 0,
) -> SendResult:
    """Write the items that need a translator, worst first, as XLIFF 1.2 or XLSX.

    `top` sends that many of the riskiest items that nobody has settled instead, and `sample` adds
    that many of the rest, drawn at random. `everything` sends all items in the exam's order,
    translated or not. Several languages get a file each, with the tag before the suffix.
    """
    path = Path(out)
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"Cannot send as '{path.name}'. End --out with .xlf or .xlsx.")
    if everything and top is not None:
        raise UsageError("--all sends every item, and --top only some. Leave one of them out.")
    if min(top or 0, sample) < 0:
        raise UsageError("--top and --sample count items. Pass 0 or more, or leave them out.")
    tags, choice = _languages(exam, lang, everything), _Choice(everything, top, sample, seed)
    paths = {tag: path.with_stem(f"{path.stem}.{tag}") if tags[1:] else path for tag in tags}
    return SendResult({tag: _send_language(exam, tag, paths[tag], choice) for tag in tags})


def _languages(exam: Exam, lang: Languages, everything: bool) -> list[str]:
    named = parse_languages(lang, lambda: exam.select_languages("all"))
    if ENGLISH in named:
        raise UsageError("English is the source. Name the language to translate into with --lang.")
    return named if everything else exam.select_languages(named)


def _send_language(exam: Exam, lang: str, path: Path, choice: _Choice) -> Sent:
    store, flagger = LanguageStore(exam, lang), Flagger(exam, lang)
    review = LanguageReview(store, flagger)
    entries = _choose(store, review, flagger, choice)
    if not entries:
        return Sent(0, 0, None)
    glossary, sampled = load_glossary(exam.workspace, lang), set(sampled_ids(store))
    items = [_sent_item(e, review.flags.get(e.item.id, ()), flagger, glossary) for e in entries]
    already_out = _warn_of_items_out(store, items)
    name = handoff_name(exam, lang, items)
    outgoing = [_outgoing(item, name, n, item.id in sampled) for n, item in enumerate(items, 1)]
    is_sheet = path.suffix.lower() == ".xlsx"
    content = write_sheet(outgoing, lang) if is_sheet else write_xliff(outgoing, lang, name)
    save_handoff(exam, lang, name, items, path)
    write_output(path, content)
    untranslated = sum(entry.current is None for entry in entries)
    words = _count_words(items)
    in_sample = sum(item.sampled for item in outgoing)
    return Sent(len(items), untranslated, path, *words, in_sample, already_out)


def _choose(
    store: LanguageStore, review: LanguageReview, flagger: Flagger, choice: _Choice
) -> list[Entry]:
    """The items chosen for their risk, and then a sample in the order of its draw."""
    if choice.everything:
        if choice.sample:
            log.warning("--all leaves no item to draw from, so there is no sample.")
        return list(map(store.entry, store.exam.items(with_shots=True)))

    def by_risk(entry: Entry) -> tuple[float, ...]:
        return priority(entry, flagger.risk(entry, review.flags[entry.item.id]))

    unsettled = {
        item_id: entry
        for item_id, entry in review.entries.items()
        if review.states[item_id] == "to_do"
        or (review.states[item_id] == "unreviewed" and entry.current)
    }
    if choice.top is None:
        risky = sorted(
            (e for i, e in unsettled.items() if is_to_do(e, review.flags[i])), key=by_risk
        )
    else:
        risky = heapq.nsmallest(choice.top, unsettled.values(), key=by_risk)
    for entry in risky:
        del unsettled[entry.item.id]
    if choice.top is None and not choice.sample:
        drawn = [item_id for item_id in review.sampled if item_id in unsettled]
    else:
        drawn = draw_sample(store, unsettled.values(), choice.sample, choice.seed)
    return [*risky, *(unsettled[item_id] for item_id in drawn)]


def _warn_of_items_out(store: LanguageStore, items: Sequence[SentItem]) -> tuple[str, ...]:
    """Warn of items that someone may be working on, and return their ids."""
    ids = {item.id for item in items}
    out: set[str] = set()
    for handoff in open_handoffs(store):
        if again := [item_id for item_id in handoff.waiting if item_id in ids]:
            out.update(again)
            log.warning(
                "%s: this file repeats %s already out in %s, with no verdict yet: %s. "
                "Receive that file first, or the work may be done twice.",
                store.lang,
                counted(len(again), "item"),
                handoff.file or f"handoff {handoff.name}",
                some_of(again, 3),
            )
    return tuple(item.id for item in items if item.id in out)


def _count_words(items: Sequence[SentItem]) -> tuple[int, int]:
    """All English words, and those in a sentence that came before, which CAT tools fill in."""
    fields = [text for item in items for text in (item.source.question, *item.source.choices)]
    sentences = Counter(map(str.strip, chain.from_iterable(map(rough_sentences, fields))))
    repeated = sum(
        len(sentence.split()) * (times - 1)
        for sentence, times in sentences.items()
        if times > 1 and _WORD.search(sentence)
    )
    return sum(map(len, map(str.split, fields))), repeated


def _sent_item(
    entry: Entry, flags: Sequence[Flag], flagger: Flagger, glossary: Glossary
) -> SentItem:
    back = flagger.back_translation(entry)
    notes: dict[str, tuple[str, ...]] = dict.fromkeys(entry.item.text.fields, ())
    for name, note in _notes(entry, flags, glossary):
        if name in notes:
            notes[name] += (note,)
    return SentItem(
        entry.item.id,
        entry.item.text,
        working_text(entry),
        seen=tuple(event.event for event in entry.events),
        notes={name: found for name, found in notes.items() if found},
        back={name: text for name, text in back.fields.items() if text} if back else {},
        unsettled=entry.state == "conflict" or entry.current is None,
    )


def _notes(entry: Entry, flags: Sequence[Flag], glossary: Glossary) -> Iterator[tuple[str, str]]:
    """Each note after the name of its field."""
    for flag in flags:
        yield flag.field, f"{flag.severity.title()}: {flag.message}"
        if flag.correction:
            yield flag.field, f"A model suggests: {flag.correction}"
    for version in other_versions(entry):
        working = working_text(entry).fields
        for name, text in version.text.fields.items():
            if text and text != working.get(name):
                yield name, _VERSION_NOTES[version.kind].format(author=version.author, text=text)
    for name, english in entry.item.text.fields.items():
        if matches := glossary.terms_in(english, entry.item.subject):
            for term in dict.fromkeys(match.entry for match in matches):
                note = _TERM_NOTES.get(term.kind, "Glossary: '{term}' is '{translation}'.")
                yield name, note.format(term=term.term, translation=term.translation)
    for event in entry.standing:
        if event.comment:
            yield QUESTION, f"{event.reviewer} commented: {event.comment}"


def _outgoing(item: SentItem, handoff: str, number: int, sampled: bool) -> OutgoingItem:
    targets = item.text.fields
    fields = [
        OutgoingField(
            Reference(handoff, number, name),
            source,
            targets[name],
            item.back.get(name, ""),
            item.notes.get(name, ()),
        )
        for name, source in item.source.fields.items()
    ]
    return OutgoingItem(item.id, fields, sampled)
