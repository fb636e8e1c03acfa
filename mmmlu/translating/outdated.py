"""What a plain `translate` does: the items that have no machine text by today's recipe."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mmmlu.flagging import Flagger
from mmmlu.glossary import Glossary
from mmmlu.hashing import digest
from mmmlu.items import Item
from mmmlu.models.language_model import ModelSpec
from mmmlu.progress import counted, log
from mmmlu.store.cache import load_or_compute
from mmmlu.store.entries import machine_entry
from mmmlu.store.exam import Exam
from mmmlu.store.machine import MachineRecord, machine_by_id
from mmmlu.translating.results import FailedItem, TranslatedLanguage, count_words
from mmmlu.translator.drafts import FieldDraft, ItemDraft, draft_from_english, requests_of
from mmmlu.translator.driver import Translator
from mmmlu.translator.profile import TranslatorProfile
from mmmlu.translator.requests import Translated

_RECIPES_IN_A_CHUNK = 5000


class OutdatedItems:
    """One language's items that are `due`. With no profile, all of them are."""

    def __init__(
        self, exam: Exam, glossary: Glossary, profile: TranslatorProfile | None, *, dry_run: bool
    ) -> None:
        self._exam = exam
        self._glossary = glossary
        self._dry_run = dry_run
        self._stored = machine_by_id(exam, glossary.lang)
        self._current = (
            _up_to_date(exam, self._stored, glossary, profile, dry_run=dry_run) if profile else {}
        )
        self._saved: dict[str, MachineRecord] = {}
        self.due = [item for item in exam.items(with_shots=True) if item.id not in self._current]

    def drafts(self, translator: Translator) -> dict[str, ItemDraft]:
        return {
            item.id: draft_from_english(item.text, item.subject, self._glossary, translator.profile)
            for item in self.due
        }

    def to_ask(self, drafts: dict[str, ItemDraft], translator: Translator) -> dict[str, ItemDraft]:
        """The drafts, less the fields that other stored items already have."""
        replaced = [self._stored[item_id] for item_id in drafts if item_id in self._stored]
        _warn_of_replacing(replaced, self._glossary.lang, translator.profile.model)
        if redone := sum(record.redone for record in self._current.values()):
            log.info("Keeping the text that --flagged gave %s.", counted(redone, "item"))
        return _with_stored_fields(self._exam, drafts, self._stored, self._glossary, translator)

    def to_save(self, records: Sequence[MachineRecord]) -> Sequence[MachineRecord]:
        self._saved |= {record.id: record for record in records}
        return records

    def result(self, failures: Mapping[str, FailedItem]) -> TranslatedLanguage:
        due, flagged = self.due, self._flagged()
        return TranslatedLanguage(
            translated=len(due) - len(failures),
            reused=len(self._current),
            failed=len(failures),
            replaced=sum(item.id in self._stored and item.id not in failures for item in due),
            words=count_words(due),
            flagged=tuple(i.id for i in self._exam.items(with_shots=True) if i.id in flagged),
            failures=tuple(failures[item.id] for item in due if item.id in failures),
        )

    def _flagged(self) -> set[str]:
        """The items in which QA's rules, or the translator itself, find a serious fault."""
        records = (self._current | self._saved).items()
        entries = [machine_entry(self._exam.benchmark.by_id[i], record) for i, record in records]
        flagger = Flagger(self._exam, self._glossary.lang, rules_only=True, read_only=self._dry_run)
        found = flagger.flags_by_id(entries)
        return {item_id for item_id, flags in found.items() if any(flag.serious for flag in flags)}


def _up_to_date(
    exam: Exam,
    stored: Mapping[str, MachineRecord],
    glossary: Glossary,
    profile: TranslatorProfile,
    *,
    dry_run: bool,
) -> dict[str, MachineRecord]:
    """The stored records of the chosen items that were made by today's recipe.

    Text that was redone because it was flagged also counts, so that the repair is not undone. A
    recipe follows from an item's sentences. It is cached, so a rerun need not split them.
    """

    def compute(items: list[Item]) -> list[str]:
        drafts = (draft_from_english(item.text, item.subject, glossary, profile) for item in items)
        return [draft.recipe(profile) for draft in drafts]

    setting = digest(profile.identity, repr(glossary.entries))
    items = {
        f"{setting}-{item.id}-{item.text.hash}": item
        for item in exam.items(with_shots=True)
        if item.id in stored
    }
    cache = None if dry_run else exam.cache("recipes")
    recipes = load_or_compute(cache, items, compute, chunk_size=_RECIPES_IN_A_CHUNK)
    records = {key: stored[item.id] for key, item in items.items()}
    return {
        items[key].id: record
        for key, record in records.items()
        if record.redone or record.recipe == recipes[key]
    }


def _with_stored_fields(
    exam: Exam,
    drafts: dict[str, ItemDraft],
    stored: Mapping[str, MachineRecord],
    glossary: Glossary,
    translator: Translator,
) -> dict[str, ItemDraft]:
    """Fill the fields that the cache lacks from other stored items with the same English.

    The store outlives the cache and travels in git, so equal English keeps one translation.
    """
    others = [exam.benchmark.by_id[item_id] for item_id in stored if item_id not in drafts]
    if not (others and (uncached := translator.uncached(exam, drafts.values()))):
        return drafts
    by_english: dict[str, list[tuple[Item, str]]] = defaultdict(list)
    for item in others:
        for name, english in item.text.fields.items():
            by_english[english].append((item, name))

    def reuse(english: str, field: FieldDraft) -> FieldDraft:
        if not any(request.key in uncached for request in requests_of(field)):
            return field
        for item, name in by_english.get(english, ()):
            record = stored[item.id]
            draft = draft_from_english(item.text, item.subject, glossary, translator.profile)
            if draft.recipe(translator.profile) == record.recipe and draft.fields[name] == field:
                flags = tuple(flag for flag in record.flags if flag.field == name)
                return [Translated(record.text.fields[name], flags)]
        return field

    def with_reuse(draft: ItemDraft) -> ItemDraft:
        english = draft.original.fields
        return replace(draft, fields={n: reuse(english[n], f) for n, f in draft.fields.items()})

    return {item_id: with_reuse(draft) for item_id, draft in drafts.items()}


def _warn_of_replacing(records: Iterable[MachineRecord], lang: str, model: ModelSpec) -> None:
    if others := [record.model for record in records if record.model != model.name]:
        log.warning(
            "Replacing the %s machine text of %s items, which was made by %s.",
            lang,
            f"{len(others):,}",
            " and ".join(sorted(set(others))),
        )
