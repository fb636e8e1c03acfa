"""What `translate --flagged` does: the machine text that has an open serious flag."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mmmlu.flagging import Flagger
from mmmlu.flags import JUDGE, SEVERITIES, Flag
from mmmlu.glossary import Glossary
from mmmlu.store.entries import Entry, LanguageStore, machine_entry
from mmmlu.store.exam import Exam
from mmmlu.store.machine import MachineRecord
from mmmlu.translating.results import (
    FailedItem,
    NotKept,
    RedoneItems,
    TranslatedLanguage,
    count_words,
)
from mmmlu.translator.drafts import ItemDraft, draft_from_english
from mmmlu.translator.driver import Translator


class FlaggedItems:
    """One language's flagged items that are `due`, and the choice between old and new text.

    Flags of the judge and of QA's models choose the items. But neither has read the new text, so
    the two texts are compared by the rule checks alone.
    """

    def __init__(self, exam: Exam, glossary: Glossary, *, dry_run: bool) -> None:
        self._glossary = glossary
        self._dry_run = dry_run
        self._flagger = Flagger(exam, glossary.lang, read_only=dry_run)
        self._rules = Flagger(exam, glossary.lang, rules_only=True, read_only=True)
        entries = LanguageStore(exam, glossary.lang).entries(exam.items(with_shots=True))
        machine = [e for e in entries if e.current and e.current.origin == "machine"]
        self._flags = self._flagger.flags_by_id(machine)
        flagged = [entry for entry in machine if _serious(self._flags[entry.item.id])]
        self._old = {e.item.id: e for e in flagged if e.state == "unreviewed" and not e.draft}
        self._with_reviewers = tuple(e.item.id for e in flagged if e.item.id not in self._old)
        self._kept: dict[str, list[Flag]] = {}
        self._not_kept: dict[str, NotKept] = {}
        self.due = [entry.item for entry in self._old.values()]

    def drafts(self, translator: Translator) -> dict[str, ItemDraft]:
        def draft(entry: Entry) -> ItemDraft:
            # One flag names the right answer, and hides others on that option.
            flags = self._flagger.flags(entry, without_key=True)
            reasons = tuple(_reason(flag, entry) for flag in flags)
            item = entry.item
            return draft_from_english(
                item.text, item.subject, self._glossary, translator.profile, reasons
            )

        return {item_id: draft(entry) for item_id, entry in self._old.items()}

    def to_ask(self, drafts: dict[str, ItemDraft], translator: Translator) -> dict[str, ItemDraft]:
        """All of the drafts: no stored field is reused, as it may be the faulty one."""
        return drafts

    def to_save(self, records: Sequence[MachineRecord]) -> Sequence[MachineRecord]:
        """The records that should replace the old text."""
        for record in records:
            old = self._old[record.id]
            if reason := self._objection(old, record):
                self._not_kept[record.id] = NotKept(record.id, reason)
            else:
                self._kept[record.id] = self._flagger.flags(machine_entry(old.item, record))
        return [replace(record, redone=True) for record in records if record.id in self._kept]

    def result(self, failures: Mapping[str, FailedItem]) -> TranslatedLanguage:
        kept = tuple(item_id for item_id in self._old if item_id in self._kept)
        cleared = tuple(item_id for item_id in kept if not _serious(self._kept[item_id]))
        not_kept = tuple(self._not_kept[i] for i in self._old if i in self._not_kept)
        translated = len(self.due) if self._dry_run else len(kept)
        return TranslatedLanguage(
            translated=translated,
            reused=len(self._flags) - len(self.due),
            failed=len(failures),
            replaced=translated,
            words=count_words(self.due),
            flagged=tuple(item_id for item_id in self._old if item_id not in cleared),
            failures=tuple(failures[item_id] for item_id in self._old if item_id in failures),
            redone=RedoneItems(kept, cleared, not_kept, self._with_reviewers),
        )

    def _objection(self, old: Entry, new: MachineRecord) -> str | None:
        """Why the old text stays, if it does. Minor flags alone never count against a new one."""
        # A dismissed flag counts here, since the new text would have it too.
        old_flags = self._rules.flags(replace(old, standing=()))
        new_flags = self._rules.flags(machine_entry(old.item, new))
        if _serious(new_flags) and _counts(new_flags) > _counts(old_flags):
            faults = [flag for flag in new_flags if flag not in old_flags] or new_flags
            return f"The new text is worse: {faults[0].message}"
        faulty = {flag.field for flag in _serious(self._flags[new.id])}
        text = old.current
        if text and all(new.text.fields[name] == text.text.fields[name] for name in faulty):
            # Saving it would drop the flags that no rule decides, though nothing was fixed.
            # A change elsewhere can still fix a fault, such as two equal options.
            with_old_flags = machine_entry(old.item, replace(new, flags=text.flags))
            if _counts(_serious(self._rules.flags(with_old_flags))) >= _counts(_serious(old_flags)):
                return "The flagged text came back the same."
        return None


def _reason(flag: Flag, entry: Entry) -> str:
    """A flag's message. The judge's sentence may not quote the words that it is about."""
    if flag.check != JUDGE or not entry.current:
        return flag.message
    sides = {"english": entry.item.text, "translation": entry.current.text}
    quotes = [f'"{sides[s.side].fields[flag.field][s.start : s.end]}"' for s in flag.spans]
    return f"{flag.message} (See {', '.join(quotes)}.)" if quotes else flag.message


def _counts(flags: Sequence[Flag]) -> list[int]:
    """How many flags are critical, major and minor. A worse text compares as greater."""
    return [sum(flag.severity == severity for flag in flags) for severity in SEVERITIES]


def _serious(flags: Iterable[Flag]) -> list[Flag]:
    return [flag for flag in flags if flag.serious]
