"""One language under review: kept in memory, in step with the disk, and edited by the page."""

import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from threading import Lock

from mmmlu.checks.thresholds import THRESHOLDS_FILE
from mmmlu.errors import UsageError
from mmmlu.flagging import Flagger
from mmmlu.garbage import rarely_collected
from mmmlu.items import ItemText
from mmmlu.progress import progress
from mmmlu.reviewing.previews import Previews
from mmmlu.reviewing.queue import QueueRow, Ranking, ReviewQueue
from mmmlu.store.entries import Entry, LanguageStore
from mmmlu.store.exam import Exam
from mmmlu.store.files import timestamp
from mmmlu.store.reviews import Action, Event, ReviewWriter
from mmmlu.todo import has_work, text_action

CHUNK_ITEMS = 100
"""How many items join the queue at a time."""

# Updating a row holds the lock. After a large returned file, a reload keeps saves quick.
_MOST_ROWS_TO_UPDATE = 50
_NOT_IN_HISTORY = "That step is not in this item's history. Reload the page."


@dataclass(frozen=True)
class PageAction:
    """One action that the page asks to record.

    `english`, `seen` and `text_hash` describe the item as the page last saw it.
    """

    id: str
    english: str
    action: Action
    seen: tuple[str, ...]
    text_hash: str = ""
    text: ItemText | None = None
    check: str = ""
    field: str = ""
    comment: str = ""
    undoes: str = ""
    changes_answer: bool | None = None
    repeat: bool = False


@dataclass(frozen=True)
class Undone:
    """How many items went back, and a sentence for each that did not."""

    items: int
    obstacles: list[str]


class LanguageSnapshot:
    """One language as it was read from disk. `outdated` names the rows that have newer events."""

    @rarely_collected()
    def __init__(self, exam: Exam, lang: str, ranking: Ranking) -> None:
        self.files = _list_files(exam, lang)
        self.store = LanguageStore(exam, lang)
        self.flagger = Flagger(exam, lang)
        self.glossary = self.flagger.config.glossary
        self.items = {item.id: item for item in exam.items_of_any_split()}
        self.outdated: set[str] = set()
        self.previews = Previews(item.text for item in self.items.values())
        entries = list(filter(has_work, map(self.store.entry, self.items.values())))
        self.queue = ReviewQueue(self.store, entries, self.flagger, ranking)
        self.was_checked_before = self.flagger.are_cached(entries)

    def catch_up(self) -> None:
        self.outdated |= self.store.catch_up() & self.items.keys()

    def row(self, item_id: str) -> QueueRow:
        """The item's row, with the rule checks run now if it is unchecked or has changed."""
        if item_id in self.outdated or item_id in self.queue.unchecked:
            entry = self.store.entry(self.items[item_id])
            self.queue.put(entry, self.flagger.flags(entry))
            self.outdated.discard(item_id)
        if item_id not in self.queue.rows:
            raise UsageError(f"There is no item '{item_id}' to review here.")
        return self.queue.rows[item_id]

    def batch(self, name: str) -> list[tuple[str, Event]]:
        """The events that were saved together, each with its item's id."""
        logs = ((id_, events) for id_, events in self.store.events.items() if id_ in self.items)
        return [(id_, event) for id_, events in logs for event in events if event.batch == name]

    def step(self, item_id: str, event_id: str) -> list[tuple[Entry, Event]]:
        """The standing events of the step that this event belongs to, each with its item."""
        event = next((e for e in self.row(item_id).entry.events if e.event == event_id), None)
        if event is None:
            raise UsageError(_NOT_IN_HISTORY)
        members = self.batch(event.batch) if event.batch else [(item_id, event)]
        found = [(self.row(id_).entry, member) for id_, member in members]
        if not (standing := [(entry, each) for entry, each in found if each in entry.standing]):
            raise UsageError("That step has already been undone.")
        return standing


class ReviewSession:
    """Serves one language to many requests at once.

    Hold `lock` while using `snapshot`. `revision` grows whenever anything has changed.
    """

    def __init__(self, exam: Exam, lang: str, ranking: Ranking) -> None:
        self.lock = Lock()
        self.snapshot = LanguageSnapshot(exam, lang, ranking)
        self.revision = 0
        self._exam, self._lang, self._ranking = exam, lang, ranking
        self._writer = ReviewWriter(exam, lang)
        self._refreshing = Lock()
        self._checking = Lock()

    def check_all(self) -> None:
        """Complete the queue. This is slow where the text has never had the rule checks."""
        with self._checking:
            waiting = len(self.snapshot.queue.unchecked)
            is_slow = waiting > CHUNK_ITEMS and not self.snapshot.was_checked_before
            with progress(f"Checking {self._lang}", waiting if is_slow else 0) as advance:
                while not self.snapshot.queue.is_complete:
                    advance(self._check_chunk())

    def check_some(self) -> None:
        """Add a chunk to the queue, unless it is being filled. A quick queue is completed."""
        if self.snapshot.was_checked_before or len(self.snapshot.queue.unchecked) <= CHUNK_ITEMS:
            self.check_all()
        elif not self._checking.locked():
            self._check_chunk()

    def _check_chunk(self) -> int:
        """Check the next items, and count them. The slow part leaves `lock` free for saves."""
        with self.lock:
            snapshot = self.snapshot
            entries = list(islice(snapshot.queue.unchecked.values(), CHUNK_ITEMS))
        flags = snapshot.flagger.flags_by_id(entries)
        with self.lock:
            snapshot.queue.fill(flags)
        return len(entries)

    def record(self, acts: Sequence[PageAction], reviewer: str) -> list[str]:
        """Record all of the acts or none, and return their event ids once they are on disk."""
        with self.lock:
            self.snapshot.catch_up()
            return self._append(acts, reviewer)

    def undo(self, item_id: str, event_id: str, reviewer: str) -> Undone:
        """Take back the whole step that an event belongs to, in every item that allows it."""
        with self.lock:
            self.snapshot.catch_up()
            acts: list[PageAction] = []
            obstacles: list[str] = []
            items = 0
            for entry, event in self.snapshot.step(item_id, event_id):
                targets, obstacle = _to_undo(entry, event)
                english = entry.item.text.hash
                acts += [PageAction(entry.item.id, english, "undo", (), undoes=e) for e in targets]
                obstacles += [obstacle] if obstacle else []
                items += not obstacle
            self._append(acts, reviewer)
        return Undone(items, obstacles)

    def _append(self, acts: Sequence[PageAction], reviewer: str) -> list[str]:
        batch = secrets.token_hex(8) if len({act.id for act in acts}) > 1 else ""
        entries = (self.snapshot.row(act.id).entry for act in acts)
        events = [_event_for(*each, reviewer, batch) for each in zip(acts, entries, strict=True)]
        self._writer.append(events)
        self.snapshot.catch_up()
        self.revision += 1
        return [event.event for event in events]

    def refresh(self) -> None:
        """Take in what other processes wrote. The slow parts leave `lock` free for saves."""
        with self._refreshing:
            changed = self.snapshot.files != _list_files(self._exam, self._lang)
            with self.lock:
                self.snapshot.catch_up()
                many_outdated = len(self.snapshot.outdated) > _MOST_ROWS_TO_UPDATE
            if changed or many_outdated or self.snapshot.store.reviews.rewritten:
                snapshot = LanguageSnapshot(self._exam, self._lang, self._ranking)
                snapshot.queue.fill(
                    snapshot.flagger.flags_by_id([*snapshot.queue.unchecked.values()])
                )
                with self.lock:
                    snapshot.catch_up()
                    self.snapshot = snapshot
                    self.revision += 1
            for item_id in self.snapshot.outdated.copy():
                with self.lock:
                    self.snapshot.row(item_id)
                    self.revision += 1


def _list_files(exam: Exam, lang: str) -> frozenset[tuple[Path, int, int]]:
    """List the files that are replaced whole: translations, scores, findings and QA's settings."""
    folders = [exam.folder(lang) / name for name in ("machine", "imported", "qa", "judge")]
    paths = [exam.workspace / THRESHOLDS_FILE]
    for folder in (*folders, exam.workspace / "glossaries"):
        paths += [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    files = set()
    for path in paths:
        # A file being staged may be gone before it is asked about.
        with suppress(FileNotFoundError):
            stat = path.stat()
            files.add((path, stat.st_size, stat.st_mtime_ns))
    return frozenset(files)


def _to_undo(entry: Entry, event: Event) -> tuple[list[str], str]:
    """The events to undo for this one, and why the item will not go back, if it will not."""
    if event.text:
        # An edit holds the whole text, so a later one has this one's changes in it.
        later = [e for e in entry.standing if e.text and event.event in e.seen]
        if later:
            return [], (
                f"{later[-1].reviewer} has edited {entry.item.id} since. "
                "Undo that edit first, under History, or type the old text back."
            )
        return [event.event], ""
    same = [each for each in entry.standing if _effect(each) == _effect(event)]
    others = [each.reviewer for each in same if each.reviewer != event.reviewer]
    obstacle = f"{others[0]} did the same to {entry.item.id}, and that stands." if others else ""
    return [each.event for each in same if each.reviewer == event.reviewer], obstacle


def _effect(event: Event) -> tuple[str, ...]:
    """What an event says. It is equal for two events if either keeps the other's effect."""
    if event.action in ("accept", "dismiss"):
        return event.action, event.text_hash, event.check, event.field
    return (event.action,) if event.action in ("reject", "english_wrong") else (event.event,)


def _event_for(act: PageAction, entry: Entry, reviewer: str, batch: str) -> Event:
    """Turn a page's action into an event, or refuse it with a message for the reviewer."""
    known = [event.event for event in entry.events]
    if problem := _problem(act, entry, known):
        raise UsageError(problem)
    text = act.text if act.action in ("edit", "draft") else None
    return Event(
        secrets.token_hex(8),
        entry.item.id,
        act.english,
        text_action(text, entry.item.text) if text else act.action,
        reviewer,
        timestamp(),
        seen=tuple(event for event in known if event in act.seen or act.action == "undo"),
        text=text,
        text_hash="" if text else act.text_hash,
        check=act.check,
        field=act.field,
        comment=act.comment.strip(),
        undoes=act.undoes,
        changes_answer=act.changes_answer if text else None,
        batch=batch,
        repeat=act.repeat and text is not None,
    )


def _problem(act: PageAction, entry: Entry, known: list[str]) -> str:
    english = entry.item.text
    if act.english != english.hash:
        return "The English of this item has changed. Copy your text, then reload the page."
    if act.action in ("edit", "draft"):
        return _text_problem(act.text, entry)
    if act.action in ("accept", "dismiss") and not act.text_hash:
        return "This item has no translation yet. Write one first."
    if act.action == "dismiss" and not (act.check and act.field in english.fields):
        return "Name the check and the field of the flag to dismiss."
    if act.action == "comment" and not act.comment.strip():
        return "The comment is empty."
    if act.action == "undo" and act.undoes not in known:
        return _NOT_IN_HISTORY
    return ""


def _text_problem(text: ItemText | None, entry: Entry) -> str:
    english = entry.item.text
    if text is None or len(text.choices) != len(english.choices):
        return f"A translation needs a question and exactly {len(english.choices)} options."
    if not any(map(str.strip, text.fields.values())):
        return "The translation is empty."
    if entry.current and text_action(text, english) == "draft":
        return "A field is empty. Fill it in, or mark the item as untranslatable."
    return ""
