"""Glossaries: the shipped starter for a language, extended by the workspace's own file."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, get_args

from mmmlu.benchmarks import MMLU_SUBJECTS, subject_key
from mmmlu.errors import file_error, unknown
from mmmlu.formats.rows import TableRow
from mmmlu.formats.tables import read_table
from mmmlu.languages import JOINED_ARTICLES, find_language, script_of
from mmmlu.package_data import shipped
from mmmlu.progress import log
from mmmlu.text.compare import ascii_words, canonical, folded
from mmmlu.text.notation import has_words, protected_spans

EntryKind = Literal["term", "segment", "do-not-translate", "forbidden"]

_KINDS: dict[str, EntryKind] = {"": "term", **{kind: kind for kind in get_args(EntryKind)}}
_COLUMNS = ("term", "translation", "subject", "kind", "note")
_SLOT = re.compile(r"\{(\d)\}")
_WORD = re.compile(r"\w+")
_INVISIBLE = " \0\u200b\ufeff"
_ENDINGS = ("", "s", "es")
_LONGEST_ENDING = 2
_LONGEST_SLOT = 20


@dataclass(frozen=True)
class GlossaryEntry:
    """One row of a glossary.

    `alternatives` are accepted as well as `translation`. `subjects` may hold wildcards.
    """

    term: str
    translation: str
    kind: EntryKind = "term"
    subjects: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    place: str = field(default="", compare=False, repr=False)

    @property
    def meaning(self) -> tuple[str, ...]:
        """All that can change a translation. Where the entry applies is no part of that."""
        return (self.term, self.kind, self.translation, *self.alternatives)

    def applies_to(self, subject: str) -> bool:
        key = subject_key(subject)
        return not self.subjects or any(fnmatchcase(key, pattern) for pattern in self.subjects)

    def is_met_by(self, translation: str) -> bool:
        """Whether a text that translates the term obeys this entry. Words may be inflected."""
        if self.kind == "do-not-translate":
            return self.term.casefold() in translation.casefold()
        text = folded(translation)
        forms = [folded(form) for form in (self.translation, *self.alternatives)]
        if self.kind == "forbidden":
            return not any(_has_word(text, form) for form in forms)
        return any(all(_stem(word) in text for word in form.split()) for form in forms)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The term, its plural and its slots. Case counts in acronyms: `WHO` is not `who`."""
        spaced = r"\s+".join(map(re.escape, self.term.split()))
        body = re.sub(r"\\\{(\d)\\\}", r"(?P<slot\1>\\S+?)", spaced)
        plural = "" if self.kind == "segment" else "(?P<plural>e?s)?"
        case = re.NOFLAG if self.term.isupper() else re.IGNORECASE
        return re.compile(rf"(?<!\w){body}{plural}(?!\w)", case)


@dataclass(frozen=True)
class TermMatch:
    entry: GlossaryEntry
    start: int
    end: int


class Glossary:
    """One language's entries. Where two compete, the one that comes first wins."""

    def __init__(self, lang: str, entries: Iterable[GlossaryEntry] = ()) -> None:
        self.lang = lang
        self.entries = tuple(entries)
        self._index = cache(self._index_by_word)
        self._term_words = cache(self._words_of_terms)
        self._longest = max(
            (len(e.term) + _LONGEST_SLOT * e.term.count("{") for e in self.entries), default=0
        )

    def whole_segment(self, english: str, subject: str) -> str | None:
        """The fixed translation of a whole option or sentence, if an entry gives one."""
        text = english.strip()
        if len(text) > self._longest + _LONGEST_SLOT:
            return None
        stops = (".", "") if text.endswith(".") else ("",)
        for entry in self._candidates(text, subject):
            for stop in stops if entry.kind != "forbidden" else ():
                found = entry.pattern.fullmatch(text.removesuffix(stop))
                if found and (fixed := _filled(entry, found)):
                    return fixed + (stop and script_of(self.lang).full_stop)
        return None

    def terms_in(self, english: str, subject: str) -> list[TermMatch]:
        """The terms that occur in a text. A longer term hides the shorter ones within it."""
        signs = self._term_words(subject)
        if "" not in signs and signs.isdisjoint(ascii_words(english)):
            return []
        found = [
            TermMatch(entry, *match.span())
            for entry in self._candidates(english, subject)
            if entry.kind != "segment"
            for match in entry.pattern.finditer(english)
        ]
        if not found:
            return []
        taken = [(span.start, span.end) for span in protected_spans(english)]
        taken = [place for place in taken if all(place != (m.start, m.end) for m in found)]
        kept = []
        for match in sorted(found, key=lambda m: (m.start - m.end, m.entry.kind != "forbidden")):
            if not any(start <= match.start and match.end <= end for start, end in taken):
                kept.append(match)
                if match.entry.kind != "forbidden":
                    taken.append((match.start, match.end))
        return sorted(kept, key=lambda match: match.start)

    def entries_in(self, texts: Iterable[str], subject: str) -> tuple[GlossaryEntry, ...]:
        """The entries of the terms in these English texts, each once."""
        matches = (match for text in texts for match in self.terms_in(text, subject))
        return tuple(dict.fromkeys(match.entry for match in matches))

    def _candidates(self, english: str, subject: str) -> list[GlossaryEntry]:
        by_word = self._index(subject)
        words = filter(by_word.__contains__, ("", *_WORD.findall(english.casefold())))
        return [self.entries[rank] for rank in sorted({r for word in words for r in by_word[word]})]

    def _index_by_word(self, subject: str) -> dict[str, list[int]]:
        """Index each entry by its longest word, to try it only on texts that have that word."""
        by_word = defaultdict(list)
        for rank, entry in enumerate(self.entries):
            if entry.applies_to(subject):
                words = _WORD.findall(_SLOT.sub("", entry.term).casefold())
                for ending in _ENDINGS:
                    by_word[max(words, key=len, default="") + ending].append(rank)
        return by_word

    def _words_of_terms(self, subject: str) -> set[str]:
        """A text has no term unless it has one of these words. An empty one is in every text."""
        terms = [e.term for e in self.entries if e.kind != "segment" and e.applies_to(subject)]
        longest = [max(ascii_words(term), key=len, default="") for term in terms]
        return {word + ending for word in longest for ending in _ENDINGS}


def load_glossary(workspace: Path, lang: str) -> Glossary:
    """Read a language's shipped glossary and the workspace's own.

    The workspace's entries outrank the shipped ones, and a subject's outrank general ones.
    """
    folders = dict.fromkeys(f.resolve() for f in (workspace / "glossaries", shipped("glossaries")))
    entries: list[GlossaryEntry] = []
    for folder in folders:
        for path in sorted(folder.glob("*.[cC][sS][vV]")):
            if find_language(path.stem) == lang:
                # A user may choose the very word that a starter forbids.
                chosen = {(e.term, e.translation) for e in entries if e.kind != "forbidden"}
                added = [
                    entry
                    for entry in _read(path, lang)
                    if entry.kind != "forbidden" or (entry.term, entry.translation) not in chosen
                ]
                entries += sorted(added, key=lambda entry: not entry.subjects)
    return Glossary(lang, entries)


def warn_of_idle_entries(workspace: Path, glossary: Glossary, subjects: Collection[str]) -> None:
    """Warn of files and entries that can have no effect on an exam with these subjects."""
    folder = (workspace / "glossaries").resolve()
    for path in sorted(folder.glob("*.*")):
        name, _, suffix = path.name.partition(".")
        if find_language(name) == glossary.lang and suffix.lower() != "csv":
            log.warning("%s is not read. Save it as CSV, named %s.csv.", path, glossary.lang)
    if folder == shipped("glossaries").resolve():
        return
    known = {*MMLU_SUBJECTS, *map(subject_key, subjects)}
    places: dict[str, str] = {}
    for entry in glossary.entries:
        for pattern in entry.subjects if entry.place.startswith(str(folder)) else ():
            places.setdefault(pattern, entry.place)
    for pattern, place in places.items():
        if not any(fnmatchcase(subject, pattern) for subject in known):
            nearest = get_close_matches(pattern, known, n=1, cutoff=0.8)
            advice = f"Did you mean '{nearest[0]}'?" if nearest else "A * matches part of a name."
            log.warning("%s: the exam has no subject '%s'. %s", place, pattern, advice)


def _read(path: Path, lang: str) -> list[GlossaryEntry]:
    rows = read_table(path, lang=lang).rows
    names = [[_cell(cell).lower() for cell in row.cells] for row in rows]
    header = next((n for n, cells in enumerate(names) if {*_COLUMNS[:2]} <= {*cells}), None)
    if header is None:
        problem = f"it has no header. Start it with the line {','.join(_COLUMNS)}"
        raise file_error(path, problem, line=rows[0].line if rows else 1)
    # Other columns are the user's own, unless one is a misspelling of a column that is missing.
    missing = [column for column in ("subject", "kind") if column not in names[header]]
    for name in names[header]:
        if get_close_matches(name, missing, cutoff=0.8):
            raise file_error(path, str(unknown("column", name, missing)), line=rows[header].line)
    entries: dict[tuple[object, ...], tuple[GlossaryEntry, int]] = {}
    for row in rows[header + 1 :]:
        entry = _entry(path, names[header], row)
        rival = entry.translation if entry.kind == "forbidden" else None
        key = (entry.term.casefold(), entry.subjects, rival)
        first, line = entries.setdefault(key, (entry, row.line))
        if first.translation != entry.translation:
            problem = (
                f"'{entry.term}' already has another translation on line {line}. Remove one, "
                "give each its subject, or write both in one cell as first|second."
            )
            raise file_error(path, problem, line=row.line)
    return [entry for entry, _ in entries.values()]


def _entry(path: Path, columns: list[str], row: TableRow) -> GlossaryEntry:
    cells = defaultdict(str, zip(columns, map(_cell, row.cells), strict=False))
    kind = _KINDS.get(re.sub(r"[\s_]", "-", cells["kind"].lower()))
    term, forms = cells["term"], [f for f in map(str.strip, cells["translation"].split("|")) if f]
    slots = _SLOT.findall(term)
    if any(map(_cell, row.cells[len(columns) :])):
        problem = "the row has more cells than the header. Put quotes around text with a comma."
    elif kind is None:
        problem = str(unknown("kind", cells["kind"], get_args(EntryKind)))
    elif not term:
        problem = "the term is empty. Fill it in, or remove the row."
    elif not forms and kind != "do-not-translate":
        problem = f"'{term}' has no translation. Add one, or set its kind to do-not-translate."
    elif any(sorted(_SLOT.findall(form)) != sorted({*slots}) for form in (term, *forms)):
        problem = "the term and its translation must each hold every slot, such as {1}, once."
    else:
        subjects = tuple(subject_key(s) for s in re.split("[|,;]", cells["subject"]) if s.strip())
        first, *others = [term] if kind == "do-not-translate" else forms
        place = f"{path}, line {row.line}"
        kind = "segment" if slots else kind
        return GlossaryEntry(term, first, kind, subjects, tuple(others), place)
    raise file_error(path, problem, line=row.line)


def _cell(value: object) -> str:
    return canonical("" if value is None else str(value)).strip().strip(_INVISIBLE)


def _filled(entry: GlossaryEntry, found: re.Match[str]) -> str | None:
    groups = found.groupdict()
    if entry.kind == "do-not-translate":
        return found[0]
    if groups.pop("plural", None) or any(map(has_words, groups.values())):
        return None
    fixed = _SLOT.sub(lambda slot: groups[f"slot{slot[1]}"], entry.translation)
    # One option in lower case among capitalised ones would stand out.
    raised = found[0][0].isupper() and entry.term[0].islower() and fixed.split()[0].islower()
    return fixed[0].upper() + fixed[1:] if raised else fixed


def _stem(word: str) -> str:
    for article in JOINED_ARTICLES:
        word = word.removeprefix(article)
    return word[: max(len(word) - _LONGEST_ENDING, 4)]


def _has_word(text: str, word: str) -> bool:
    """Find a whole word in the Latin script. Other scripts join particles to their words."""
    if not word.isascii():
        return word in text
    return bool(re.search(rf"\b{re.escape(word)}\w{{0,{_LONGEST_ENDING}}}\b", text))
