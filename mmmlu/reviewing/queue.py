"""One language's items in the order of review, with the filters that narrow them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mmmlu.flagging import Flagger
from mmmlu.flags import Flag
from mmmlu.items import Item
from mmmlu.languages import ENGLISH
from mmmlu.sampling import resume_sample, sampled_ids
from mmmlu.store.entries import Entry, LanguageStore
from mmmlu.store.runs import Run
from mmmlu.text.compare import folded
from mmmlu.todo import priority, review_state, working_text


@dataclass(frozen=True)
class Ranking:
    """What lifts an item besides its flags: a run that got it wrong, or a random sample."""

    run: Run | None = None
    sample: int = 0
    seed: int = 0

    def missed(self, lang: str) -> dict[str, str]:
        """The text hash, by id, of each item that the run got right in English and wrong here."""
        if self.run is None or not {ENGLISH, lang} <= self.run.manifest.languages.keys():
            return {}
        right = {result.id for result in self.run.results(ENGLISH) if result.correct}
        wrong = {r.id for r in self.run.results(lang) if not r.correct and r.outcome != "failed"}
        lost = right & wrong
        return {item.id: item.text.hash for item in self.run.snapshots(lang) if item.id in lost}

    def sampled(self, store: LanguageStore, unflagged: Iterable[Entry]) -> list[str]:
        """The sample that was asked for, or else the recorded ones, in the order of the draw."""
        return resume_sample(store, unflagged, self.sample, self.seed) or sampled_ids(store)


@dataclass(frozen=True)
class Filters:
    """`state` is `todo`, `all`, `english_wrong` or a row's state."""

    state: str = "todo"
    subject: str = ""
    check: str = ""
    search: str = ""


class QueueRow:
    """An item with its open flags. It is replaced, never changed.

    `draw` is its place in the random sample, from 1, or 0 if it is not sampled.
    """

    def __init__(
        self, entry: Entry, flags: Sequence[Flag], risk: float, missed: bool, draw: int
    ) -> None:
        self.entry, self.flags, self.missed, self.draw = entry, flags, missed, draw
        self.sampled = sampled = draw > 0
        self.state = "unfinished" if entry.draft and not entry.current else entry.state
        self.review = review_state(entry, flags, chosen=missed or sampled)
        self.todo = self.review == "to_do"
        self.done = self.review not in ("to_do", "unreviewed")
        self.priority = priority(entry, risk, missed=missed)
        others = {"missed-in-run": missed, "spot-check": sampled}
        self.checks = {flag.check for flag in flags} | {name for name in others if others[name]}

    @cached_property
    def searchable(self) -> str:
        item, own = self.entry.item, working_text(self.entry)
        return folded("\n".join((item.id, *item.text.fields.values(), *own.fields.values())))

    def passes(self, filters: Filters) -> bool:
        views = {"todo": self.todo, "all": True, "english_wrong": self.entry.english_wrong}
        return (
            views.get(filters.state, filters.state == self.state)
            and filters.subject in ("", self.entry.item.subject)
            and (not filters.check or filters.check in self.checks)
        )


class ReviewQueue:
    """It fills as the checks run: an entry waits in `unchecked` until it has a row."""

    def __init__(
        self, store: LanguageStore, entries: Sequence[Entry], flagger: Flagger, ranking: Ranking
    ) -> None:
        self.rows: dict[str, QueueRow] = {}
        self.unchecked = {entry.item.id: entry for entry in entries}
        self._items = [entry.item for entry in entries]
        self._uses = Counter(_english_texts(self._items))
        self.is_complete = False
        self._progress = Counter(todo=0, done=0)
        self._store, self._flagger, self._ranking = store, flagger, ranking
        self._missed = ranking.missed(flagger.lang)
        self._draws = _numbered(sampled_ids(store))

    @property
    def progress(self) -> dict[str, int]:
        return dict(self._progress)

    def fill(self, flags: Mapping[str, Sequence[Flag]]) -> None:
        """Give unchecked entries their rows. After the last, draw the sample that was asked for."""
        for item_id, found in flags.items():
            if entry := self.unchecked.get(item_id):
                self.put(entry, found)
        if not (self.unchecked or self.is_complete):
            self._draw_sample()
            self.is_complete = True

    def put(self, entry: Entry, flags: Sequence[Flag]) -> None:
        """Add or replace one item, in constant time."""
        item = entry.item
        if old := self.rows.get(item.id):
            self._progress.subtract({"todo": old.todo, "done": old.done})
        elif not self.unchecked.pop(item.id, None):
            self._items.append(item)
            self._uses.update(_english_texts([item]))
        missed = entry.current is not None and self._missed.get(item.id) == entry.current.text.hash
        risk = self._flagger.risk(entry, flags)
        row = self.rows[item.id] = QueueRow(entry, flags, risk, missed, self._draws.get(item.id, 0))
        self._progress.update({"todo": row.todo, "done": row.done})

    def uses(self, english: str) -> int:
        """How many fields have this English."""
        return self._uses[english.strip()]

    def fields_with(self, english: str) -> dict[str, list[str]]:
        """The names of the fields that have this English, by item id."""
        wanted, found = english.strip(), defaultdict(list)
        for item in self._items:
            for name, text in item.text.fields.items():
                if text.strip() == wanted:
                    found[item.id].append(name)
        return dict(found)

    def _draw_sample(self) -> None:
        rows = list(self.rows.values())
        unflagged = (
            row.entry for row in rows if review_state(row.entry, row.flags) == "unreviewed"
        )
        self._draws = _numbered(self._ranking.sampled(self._store, unflagged))
        for row in rows:
            if row.draw != self._draws.get(row.entry.item.id, 0):
                self.put(row.entry, row.flags)


def _english_texts(items: Iterable[Item]) -> list[str]:
    return [text.strip() for item in items for text in (item.text.question, *item.text.choices)]


def _numbered(ids: Iterable[str]) -> dict[str, int]:
    return {item_id: n for n, item_id in enumerate(ids, 1)}


def select(rows: Iterable[QueueRow], filters: Filters) -> list[str]:
    """Ids, worst first, with the spot checks spread evenly among the items to do."""
    words = folded(filters.search).split()
    found = [r for r in rows if r.passes(filters) and all(word in r.searchable for word in words)]
    found.sort(key=lambda row: (not row.todo, row.draw if row.todo else 0, row.priority))
    groups = [[r for r in found if r.todo and r.sampled == sampled] for sampled in (False, True)]
    places = {row: (n + 0.5) / len(group) for group in groups for n, row in enumerate(group)}
    return [row.entry.item.id for row in sorted(found, key=lambda row: places.get(row, 1))]
