"""An item's current text and state.

`resolve` is a pure function of all that is stored about one item, and `LanguageStore` gathers that
for a whole language.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import itemgetter
from typing import Literal, TypeVar

from mmmlu.errors import file_error
from mmmlu.flags import Flag
from mmmlu.items import Item, ItemText
from mmmlu.progress import counted
from mmmlu.store.deliveries import (
    Delivery,
    ImportedRecord,
    is_withdrawn,
    list_deliveries,
    read_delivery,
)
from mmmlu.store.exam import Exam
from mmmlu.store.machine import MachineRecord, read_machine
from mmmlu.store.reviews import Event, ReviewReader, oldest_first
from mmmlu.text.compare import canonical

Origin = Literal["machine", "human", "reviewed"]
TextKind = Literal["current", "human", "machine"]
State = Literal["missing", "stale", "conflict", "rejected", "unreviewed", "accepted", "edited"]

R = TypeVar("R", MachineRecord, ImportedRecord, Event)


@dataclass(frozen=True)
class Translation:
    """A text and where it came from.

    `author` is a model, a delivery or a reviewer. `flags` were raised by our translator.
    """

    text: ItemText
    origin: Origin
    author: str
    licence: str = ""
    flags: tuple[Flag, ...] = ()


@dataclass(frozen=True)
class Entry:
    """An English item and what one language has for it.

    `events` is the whole history and `standing` the part that was not undone. `rivals` are the
    edits in conflict. `stale` texts were made for English that has since changed. `earlier` are
    the texts that a current edit was made from, newest first.
    """

    item: Item
    current: Translation | None
    state: State
    events: tuple[Event, ...] = ()
    standing: tuple[Event, ...] = ()
    rivals: tuple[Event, ...] = ()
    stale: tuple[ItemText, ...] = ()
    earlier: tuple[Translation, ...] = ()

    @property
    def usable(self) -> Translation | None:
        """The translation, if it may be scored and exported."""
        return self.current if self.state == "unreviewed" or self.reviewed else None

    @property
    def reviewed(self) -> bool:
        return self.state in ("accepted", "edited")

    @property
    def approved(self) -> bool:
        """Whether someone accepted exactly the current text, be it an edit or not."""
        return self.current is not None and _is_accepted(self.current, self.standing)

    @property
    def draft(self) -> ItemText | None:
        """An unfinished translation, with empty fields. It is kept and shown, but not scored."""
        if not self.standing:
            return None
        drafts = [event.text for event in _latest(self.standing, "draft", "accept") if event.text]
        written = {name: text for draft in drafts for name, text in draft.fields.items() if text}
        return drafts[-1].with_fields(written) if drafts else None

    @property
    def english_wrong(self) -> bool:
        return any(event.action == "english_wrong" for event in self.standing)

    @property
    def has_dismissal(self) -> bool:
        """Whether someone dismissed a flag on exactly the current text."""
        return self.current is not None and any(
            (event.action, event.text_hash) == ("dismiss", self.current.text.hash)
            for event in self.standing
        )

    def is_dismissed(self, flag: Flag) -> bool:
        return self.current is not None and any(
            (event.action, event.text_hash, event.check, event.field)
            == ("dismiss", self.current.text.hash, flag.check, flag.field)
            for event in self.standing
        )

    def untouched_since(self, earlier: Translation) -> set[str]:
        """The names of the fields that the current text shares with an earlier one."""
        return _shared_fields(self.current, earlier) if self.current else set()

    def was_settled(self, flag: Flag) -> bool:
        """Whether someone dismissed the flag, or accepted its field, before the current edit."""
        alike = (text for text in self.earlier if flag.field in self.untouched_since(text))
        versions = (replace(self, current=text) for text in alike)
        return any(version.approved or version.is_dismissed(flag) for version in versions)


def resolve(
    item: Item,
    translations: Sequence[Translation],
    events: Sequence[Event],
    stale: Sequence[Translation] = (),
    text: TextKind = "current",
) -> Entry:
    """Choose a reviewer's edit, else the newest human import, else the newest machine text.

    `translations` and `events` come oldest first.
    """
    if not (events or stale):
        if not (ranked := _ranked(translations, text)):
            return Entry(item, None, "missing")
        best = ranked[-1]
        return Entry(item, best, "edited" if best.origin == "reviewed" else "unreviewed")
    standing = standing_events(events)
    edits = [] if text == "machine" else _latest(standing, "edit")
    edited = _edited_texts(edits)
    ranked = _ranked([*translations, *edited], text)
    current = ranked[-1] if ranked else None
    outdated = tuple(translation.text for translation in _ranked(stale, text))
    in_conflict = len({edit.text.hash for edit in edited}) > 1
    earlier = _made_from(edits[-1], standing, _ranked(translations, text)) if edits else ()
    state: State
    if current is None:
        state = "stale" if outdated else "missing"
    elif in_conflict:
        state = "conflict"
    else:
        state = _verdict(current, earlier, standing)
    rivals = tuple(edits) if in_conflict else ()
    return Entry(item, current, state, tuple(events), tuple(standing), rivals, outdated, earlier)


def machine_entry(item: Item, record: MachineRecord) -> Entry:
    """The entry that the item would have with this machine text alone."""
    return Entry(item, _machine_text(record), "unreviewed")


def _machine_text(record: MachineRecord) -> Translation:
    return Translation(record.text, "machine", record.model, record.licence, record.flags)


def _edited_texts(events: Iterable[Event]) -> list[Translation]:
    return [Translation(event.text, "reviewed", event.reviewer) for event in events if event.text]


def _made_from(
    edit: Event, standing: Sequence[Event], translations: Sequence[Translation]
) -> tuple[Translation, ...]:
    """The edits that this one had seen, newest first, and the translation that they began from.

    That is the one most like the first edit, since a newer one may have arrived later.
    """
    seen = [event for event in standing if event.action == "edit" and event.event in edit.seen]
    texts = _edited_texts([*seen, edit])
    alike = sorted(translations, key=lambda each: len(_shared_fields(texts[0], each)))
    return tuple(reversed([*alike[-1:], *texts[:-1]]))


def _shared_fields(one: Translation, other: Translation) -> set[str]:
    theirs = other.text.fields
    fields = one.text.fields.items()
    return {name for name, text in fields if canonical(text) == canonical(theirs[name])}


def _ranked(translations: Sequence[Translation], text: TextKind) -> list[Translation]:
    """The texts of one kind, weakest first."""
    machine = [t for t in translations if t.origin == "machine" and text != "human"]
    return machine + [t for t in translations if t.origin != "machine" and text != "machine"]


def standing_events(events: Sequence[Event]) -> list[Event]:
    """Drop what was undone. An undo can itself be undone."""
    undone: set[str] = set()
    # An undo has seen more than its target, whatever the two machines' clocks said.
    for event in sorted(events, key=lambda event: len(event.seen), reverse=True):
        if event.action == "undo" and event.event not in undone:
            undone.add(event.undoes)
    return [event for event in events if event.event not in undone and event.action != "undo"]


def _latest(standing: Sequence[Event], action: str, *overruled_by: str) -> list[Event]:
    """The events of one kind that no later one, edit or other named action had seen."""
    later = (action, "edit", *overruled_by)
    superseded = {seen for event in standing if event.action in later for seen in event.seen}
    return [event for event in standing if event.action == action and event.event not in superseded]


def _verdict(
    current: Translation, earlier: Sequence[Translation], standing: Sequence[Event]
) -> State:
    if _latest(standing, "reject", "accept"):
        return "rejected"
    if current.origin == "reviewed" and not _is_unread_repeat(earlier, standing):
        return "edited"
    return "accepted" if _is_accepted(current, standing) else "unreviewed"


def _is_unread_repeat(earlier: Sequence[Translation], standing: Sequence[Event]) -> bool:
    """Whether all edits were applied from other items, to a text that nobody had passed."""
    if not earlier or any(event.action == "edit" and not event.repeat for event in standing):
        return False
    return earlier[-1].origin != "reviewed" and not any(_is_accepted(t, standing) for t in earlier)


def _is_accepted(current: Translation, standing: Sequence[Event]) -> bool:
    return any(e.action == "accept" and e.text_hash == current.text.hash for e in standing)


class LanguageStore:
    """A snapshot of a language's folder. Only `catch_up` reads it again.

    `contested` has the items that two clones imported differently, with the newer delivery, which
    counts, and the older.
    """

    def __init__(self, exam: Exam, lang: str) -> None:
        self.exam = exam
        self.lang = lang
        self.machine: dict[str, MachineRecord] = {}
        self.events: dict[str, list[Event]] = {}
        self.reviews = ReviewReader(exam, lang)
        self._ranked: dict[str, list[tuple[float, Translation]]] = defaultdict(list)
        self._stale_texts: dict[str, list[Translation]] = defaultdict(list)
        self._stale_events: dict[str, list[Event]] = defaultdict(list)
        self._resolved: dict[TextKind, dict[str, Entry]] = defaultdict(dict)
        self.contested: dict[str, tuple[Delivery, Delivery]] = {}
        self._load_machine()
        self._load_deliveries()
        self.catch_up()

    def translations(self, item: Item) -> list[Translation]:
        """Machine and imported texts, oldest first."""
        return [text for _, text in sorted(self._ranked.get(item.id, ()), key=itemgetter(0))]

    def has_delivery(self, item: Item) -> bool:
        return len(self._ranked.get(item.id, ())) > (item.id in self.machine)

    def entry(self, item: Item, text: TextKind = "current") -> Entry:
        resolved = self._resolved[text]
        if not (entry := resolved.get(item.id)):
            events = self.events.get(item.id, ())
            entry = resolve(item, self.translations(item), events, self._stale(item), text)
            resolved[item.id] = entry
        return entry

    def entries(self, items: Iterable[Item], text: TextKind = "current") -> list[Entry]:
        """The entries of the items that have, or had, such text."""
        entries = (self.entry(item, text) for item in items)
        return [entry for entry in entries if entry.state != "missing"]

    def all_events(self) -> list[Event]:
        """Every event, those made for English that has since changed included."""
        groups = (*self.events.values(), *self._stale_events.values())
        return [event for group in groups for event in group]

    def catch_up(self) -> set[str]:
        """Take in the events written since the last look, and name the items that they touch."""
        return self.take_in(self.reviews.read_new())

    def take_in(self, events: list[Event]) -> set[str]:
        """Add events to this snapshot alone, and name the items that they touch."""
        placed, stale = self._place(events)
        for item_id, new in placed.items():
            self.events[item_id] = oldest_first([*self.events.get(item_id, ()), *new])
        for event in stale:
            self._stale_events[event.id].append(event)
        touched = {*placed, *(event.id for event in stale)}
        for resolved, item_id in product(self._resolved.values(), touched):
            resolved.pop(item_id, None)
        return touched

    def _stale(self, item: Item) -> list[Translation]:
        texts, events = self._stale_texts.get(item.id, []), self._stale_events.get(item.id)
        return [*texts, *_edited_texts(standing_events(events))] if events else texts

    def _load_machine(self) -> None:
        placed, stale = self._place(read_machine(self.exam, self.lang))
        for item_id, (record, *_) in placed.items():
            self.machine[item_id] = record
            self._ranked[item_id].append((record.after_delivery + 0.5, _machine_text(record)))
        for record in stale:
            self._stale_texts[record.id].append(_machine_text(record))

    def _load_deliveries(self) -> None:
        newest: dict[tuple[str, bool], tuple[Delivery, ItemText]] = {}
        rivals: dict[tuple[str, bool], tuple[Delivery, Delivery]] = {}
        rank = 0
        for delivery in list_deliveries(self.exam, self.lang):
            rank = max(rank, delivery.order)
            if is_withdrawn(self.exam, self.lang, delivery):
                continue
            for item_id, found in self._load_delivery(delivery).items():
                self._ranked[item_id].append((rank, found))
                key = item_id, found.origin == "machine"
                older, text = newest.get(key, (None, None))
                rivals.pop(key, None)
                # A delivery's number is above that of each one that its clone had.
                if older and older.order >= delivery.order and text != found.text:
                    rivals[key] = delivery, older
                newest[key] = delivery, found.text
        self.contested = {item_id: pair for (item_id, _), pair in rivals.items()}
        self._warn_of_contested()

    def _load_delivery(self, delivery: Delivery) -> dict[str, Translation]:
        """A delivery's texts by item id. The stale ones are put aside."""

        def translation(record: ImportedRecord) -> Translation:
            origin = record.origin or delivery.origin
            return Translation(record.text, origin, author, delivery.licence)

        author = delivery.label
        placed, stale = self._place(read_delivery(self.exam, self.lang, delivery))
        for record in stale:
            self._stale_texts[record.id].append(translation(record))
        return {item_id: translation(record) for item_id, (record, *_) in placed.items()}

    def _warn_of_contested(self) -> None:
        pairs = Counter((new.label, old.label) for new, old in self.contested.values())
        for (newer, older), count in pairs.items():
            self.exam.warn_once(
                f"{self.lang}: {newer} and {older} were imported in different clones, and differ "
                f"in {counted(count, 'item')}. The first is newer, so its text counts. To settle "
                "it, import the right file again, or withdraw the other."
            )

    def _place(self, records: list[R]) -> tuple[dict[str, list[R]], list[R]]:
        placed, stale = self.exam.benchmark.place(records)
        for item_id, found in placed.items():
            expected = len(self.exam.benchmark.by_id[item_id].text.choices)
            if any(record.text and len(record.text.choices) != expected for record in found):
                raise file_error(
                    self.exam.folder(self.lang),
                    f"a stored text of {item_id} does not have the English item's {expected} "
                    "options. Restore the file that holds it from git or a backup.",
                )
        return placed, stale
