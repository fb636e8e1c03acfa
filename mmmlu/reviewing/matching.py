"""Find what each unit or row of a returned file was sent as.

Our reference comes first, then the item's id, then the English text.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mmmlu.errors import file_error
from mmmlu.formats.bilingual import ReturnedField, ReturnedFile, with_stand_ins
from mmmlu.items import LETTERS, QUESTION
from mmmlu.languages import ENGLISH, base_language, find_language, language_name, language_script
from mmmlu.store.handoffs import Handoff, SentItem
from mmmlu.text.compare import canonical

_FEWEST_MOVED_TO_REFUSE = 3


class SentField(NamedTuple):
    """A field of the `number`th item of a handoff."""

    handoff: Handoff
    number: int
    field: str

    @property
    def item(self) -> SentItem:
        return self.handoff.items[self.number - 1]

    @property
    def text(self) -> str:
        """The translation that was sent."""
        text = self.item.text
        return text.question if self.field == QUESTION else text.choices[LETTERS.index(self.field)]


Matches = list[tuple[ReturnedField, SentField | None]]
_ChangedRows = Sequence[tuple[str, ReturnedField, SentField]]
"""Each row after its translation without spacing."""


def without_spacing(text: str) -> str:
    """What is left of a text whatever a tool did to its spacing."""
    return "".join(canonical(with_stand_ins(text)).split())


def match_fields(
    path: Path, returned: ReturnedFile, handoffs: Sequence[Handoff], hinted: Sequence[Handoff]
) -> Matches:
    """Pair each returned field with the one that was sent, or with None.

    `hinted` are the handoffs to consider for a file that does not name its own.
    """
    by_name = {handoff.name: handoff for handoff in handoffs}
    named = Counter(field.reference.handoff for field in returned.fields if field.reference)
    names = [name for name, _ in named.most_common()] or list(filter(None, [returned.handoff]))
    known = [by_name[name] for name in names if name in by_name]
    if names and not known:
        raise file_error(
            path,
            f"was sent as handoff {names[0]}, which this workspace does not have. Run this in the "
            "workspace that sent it, or pull that one's translations folder first.",
        )
    for handoff in known:
        _check_language(path, returned, handoff)
    main = known[0] if known else _likeliest(path, returned, hinted)
    matches = _Finder(main, by_name).match(returned.fields)
    rows = [(field, place) for field, place in matches if place and field.cell]
    # Only a row whose text is not the one that was sent can have moved.
    changed = [
        (without_spacing(field.readings[0].target), field, place)
        for field, place in rows
        if field.readings[0].target != place.text
    ]
    if changed:
        places = [place for _, place in rows]
        _check_rows_are_whole(path, changed, places)
        _check_cells_did_not_shift(path, changed, places)
    return matches


class _Finder:
    def __init__(self, main: Handoff, by_name: dict[str, Handoff]) -> None:
        self._main = main
        self._by_name = by_name

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], SentField]:
        return {
            (item.id, name): SentField(self._main, number, name)
            for number, item in enumerate(self._main.items, 1)
            for name in item.source.fields
        }

    @cached_property
    def _by_source(self) -> dict[str, list[SentField]]:
        places = defaultdict(list)
        for place in self._by_id.values():
            places[without_spacing(place.item.source.fields[place.field])].append(place)
        return places

    def match(self, fields: Sequence[ReturnedField]) -> Matches:
        matches: Matches = []
        for field in fields:
            previous = matches[-1][1] if matches else None
            matches.append((field, self._find(field, previous)))
        return matches

    def _find(self, field: ReturnedField, previous: SentField | None) -> SentField | None:
        if reference := field.reference:
            name, number, field_name = reference
            handoff = self._by_name.get(name)
            if not handoff or not 1 <= number <= len(handoff.items):
                return None
            letters = LETTERS[: len(handoff.items[number - 1].source.choices)]
            exists = field_name == QUESTION or field_name in letters
            return SentField(handoff, number, field_name) if exists else None
        return self._by_id.get((field.item_id, field.field)) or self._by_text(field, previous)

    def _by_text(self, field: ReturnedField, previous: SentField | None) -> SentField | None:
        sources = dict.fromkeys(without_spacing(r.source) for r in field.readings if r.source)
        places = [place for source in sources for place in self._by_source.get(source, ())]
        if len(places) == 1:
            return places[0]
        # A repeated text is placed only in XLIFF, whose units cannot be sorted, by its neighbour.
        return _next_after(previous, places) if previous and not field.cell else None


def _next_after(previous: SentField, candidates: Sequence[SentField]) -> SentField | None:
    names = list(previous.item.source.fields)
    if later := names[names.index(previous.field) + 1 :]:
        expected = SentField(previous.handoff, previous.number, later[0])
    else:
        expected = SentField(previous.handoff, previous.number + 1, names[0])
    return expected if expected in candidates else None


def _likeliest(path: Path, returned: ReturnedFile, handoffs: Sequence[Handoff]) -> Handoff:
    fits = {h: _fit(returned, h) for h in handoffs if _is_in_language(returned, h)}
    best = max(fits.values(), default=(0, 0))
    if not best[0]:
        raise file_error(
            path,
            "holds nothing that this workspace sent. Ask for the exported target file, not the "
            "CAT tool's own, and run this in the workspace that sent it. 'mmmlu import' reads "
            "translations that were not sent from here.",
        )
    tied = [handoff for handoff, fit in fits.items() if fit == best]
    if len(sent_for := sorted({f"{h.lang} in {h.benchmark}" for h in tied})) > 1:
        raise file_error(
            path,
            f"has lost its references, and fits {' and '.join(sent_for)} alike. "
            "Say which with --lang and --benchmark.",
        )
    # Assuming that the translator saw least can cause a conflict, but never hides an edit.
    return min(tied, key=lambda handoff: sum(len(item.seen) for item in handoff.items))


def _fit(returned: ReturnedFile, handoff: Handoff) -> tuple[int, int]:
    """How many fields belong to the handoff, and how many of them came back as they were sent."""
    placed = [(f, place) for f, place in _Finder(handoff, {}).match(returned.fields) if place]
    same = sum(without_spacing(f.readings[0].target) == _sent_text(place) for f, place in placed)
    return len(placed), same


def _sent_text(place: SentField) -> str:
    return without_spacing(place.text)


def _is_in_language(returned: ReturnedFile, handoff: Handoff) -> bool:
    """Whether the file is in the handoff's language and script. Tools change regions freely."""
    declared = find_language(returned.lang)
    if not declared or base_language(declared) == ENGLISH:
        return True
    return len({(base_language(t), language_script(t)) for t in (declared, handoff.lang)}) == 1


def _check_language(path: Path, returned: ReturnedFile, handoff: Handoff) -> None:
    if not _is_in_language(returned, handoff):
        raise file_error(
            path,
            f"says that its language is {returned.lang}, but it was sent for "
            f"{language_name(handoff.lang)}. Correct its target language if that is a mistake; "
            "each language needs a file of its own from 'mmmlu send'.",
        )


def _check_rows_are_whole(path: Path, changed: _ChangedRows, places: Sequence[SentField]) -> None:
    """Refuse a sheet with one column sorted alone: each translation is on another item."""
    if len(changed) <= len(places) / 2:
        return
    owners = {_sent_text(place): place.item.id for place in places}
    moved = sum(
        owners.get(text, place.item.id) != place.item.id
        for text, _, place in changed
        if text and text != _sent_text(place)
    )
    if moved >= _FEWEST_MOVED_TO_REFUSE and moved > len(places) / 2:
        raise file_error(
            path,
            f"{moved:,} rows hold the translation that was sent for another item, as if one column "
            "had been sorted or shifted alone. Nothing was taken. Put the rows together again.",
        )


def _check_cells_did_not_shift(
    path: Path, changed: _ChangedRows, places: Sequence[SentField]
) -> None:
    """Refuse a sheet with one cell deleted or inserted: all below it have moved."""
    owners = {
        (without_spacing(text), name == QUESTION): item.id
        for item in {place.item.id: place.item for place in places}.values()
        for name, text in item.text.fields.items()
    }
    for text, field, place in changed:
        is_question = place.field == QUESTION
        owner = owners.get((text, not is_question))
        # Within one item it may be a repair.
        if text and (text, is_question) not in owners and owner not in (None, place.item.id):
            stray = "an option" if is_question else "the question"
            raise file_error(
                path,
                f"{place.item.id} ({place.field}) holds {stray} of {owner}, as if a cell had been "
                "deleted or inserted alone. Nothing was taken. Put each translation beside its "
                "English again.",
                line=field.line,
            )
