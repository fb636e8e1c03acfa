"""What a translator did to one item, read from its returned fields."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from mmmlu.formats.bilingual import (
    Reading,
    ReturnedField,
    Verdict,
    spreadsheet_problem,
    with_stand_ins,
    without_stand_ins,
)
from mmmlu.formats.xliff import BACK_TRANSLATION, SAMPLE_NOTE
from mmmlu.reviewing.matching import without_spacing
from mmmlu.store.handoffs import SentItem
from mmmlu.text.compare import canonical

_SPACE = " \t\r\n"
_ANSWER_NOTE = re.compile(r"changes?\s+(?:the\s+)?answer\W{1,5}(yes|no)\b", re.IGNORECASE)


@dataclass
class ReturnedItem:
    """One item of a returned file.

    `changes` are the fields with new text, and `kept` those that came back as they were sent.
    `skipped` gives the line and the reason of each thing that cannot be used.
    `changes_answer` is whether the reviewer said that its fault could change the answer.
    """

    sent: SentItem
    line: int
    changes: dict[str, str] = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)
    verdict: Verdict | None = None
    comments: list[str] = field(default_factory=list)
    skipped: list[tuple[int, str]] = field(default_factory=list)
    changes_answer: bool | None = None

    @property
    def exchanges_options(self) -> bool:
        """Whether two or more options now hold the text that was sent for another one."""
        sent = set(map(without_spacing, self.sent.text.choices))
        before, after = self.sent.text.choices, self.sent.text.with_fields(self.changes).choices
        pairs = zip(map(without_spacing, before), map(without_spacing, after), strict=True)
        return sum(new != old and new in sent for old, new in pairs) > 1


def read_item(sent: SentItem, fields: Sequence[tuple[str, ReturnedField]]) -> ReturnedItem:
    item = ReturnedItem(sent, fields[0][1].line)
    english, texts, answers = sent.source.fields, sent.text.fields, set()
    for name, returned in fields:
        _read_field(item, name, returned, english[name], texts[name])
        if returned.comments:
            item.comments += [text for text in returned.comments if not _is_our_note(text, sent)]
        if returned.changes_answer is not None:
            answers.add(returned.changes_answer)
    item.verdict = _verdict(item, fields)
    if answers or item.comments:
        _read_answer(item, answers)
    if item.changes and item.verdict != "accept" and _is_copied_english(item):
        item.changes.clear()
        item.skipped.append((item.line, "it is a copy of the English, and is not approved"))
    return item


def _read_field(
    item: ReturnedItem, name: str, returned: ReturnedField, english: str, sent: str
) -> None:
    if (reading := _fitting_reading(returned, english)) is None:
        item.skipped.append((returned.line, f"{name}: its English is not the text that was sent"))
    elif not reading.target.strip():
        return
    elif _is_unchanged(reading, sent, returned.reflowed):
        item.kept.add(name)
    else:
        text = without_stand_ins(reading.target, english + sent)
        if problem := _problem(item, name, returned, text):
            item.skipped.append((returned.line, f"{name}: {problem}"))
            if not _is_masked_copy(text, sent):
                item.comments.append(f"Not applied to {name}: {text}")
        else:
            item.changes[name] = text


def _fitting_reading(returned: ReturnedField, english: str) -> Reading | None:
    for reading in returned.readings:
        if not reading.source or _is_same(reading.source, english):
            return reading
    return None


def _problem(item: ReturnedItem, name: str, returned: ReturnedField, text: str) -> str:
    english, sent = item.sent.source.fields[name], item.sent.text.fields[name]
    if item.changes.get(name, text) != text:
        return "the file has it twice, with different text, and the first was taken"
    has_words = any(map(str.islower, english))
    if sent and returned.untranslated and has_words and _is_same(text, english):
        return "it is a copy of the English, marked as not translated"
    return returned.problem or spreadsheet_problem(returned, sent or english)


def _is_same(one: str, other: str) -> bool:
    return one == other or without_spacing(one) == without_spacing(other)


def _is_masked_copy(text: str, sent: str) -> bool:
    """Whether this is what was sent, with `?` where a code page lacked a character."""
    now, before = without_spacing(text), without_spacing(sent)
    pairs = zip(now, before, strict=False)
    return len(now) == len(before) and all(new in (old, "?") for new, old in pairs)


def _is_unchanged(reading: Reading, sent: str, reflowed: bool) -> bool:
    """Whether only line endings, composition, or spacing at the ends and at tags differ."""
    if reading.pieces == (sent,):
        return True
    original = canonical(with_stand_ins(sent))
    forms = [original, re.sub(f"[{_SPACE}]+", " ", original)] if reflowed else [original]
    pieces = [canonical(with_stand_ins(piece)).strip(_SPACE) for piece in reading.pieces]
    return any(_is_made_of(form, pieces) for form in forms)


def _is_made_of(text: str, pieces: Sequence[str]) -> bool:
    for piece in pieces:
        text = text.lstrip(_SPACE)
        if not text.startswith(piece):
            return False
        text = text.removeprefix(piece)
    return not text.strip(_SPACE)


def _read_answer(item: ReturnedItem, in_cells: set[bool]) -> None:
    """Read whether the fault could change the answer, from a sheet's column or from comments."""
    answers = set(in_cells)
    for comment in item.comments:
        own = _with_single_spaces(comment)
        for note in _our_notes(item.sent):
            own = own.replace(_with_single_spaces(note), " ")
        answers |= {word.lower() == "yes" for word in _ANSWER_NOTE.findall(own)}
    item.comments = [
        c for c in item.comments if not _ANSWER_NOTE.fullmatch(c.strip(_SPACE + "'\"."))
    ]
    if len(answers) > 1:
        item.skipped.append(
            (item.line, "it says both that the answer changes and that it does not")
        )
    elif True in answers and not item.changes and item.verdict != "reject":
        item.skipped.append((item.line, "it says that the answer changes, but has no correction"))
        item.verdict = None if item.verdict == "accept" else item.verdict
    elif answers:
        item.changes_answer = answers.pop()


def _with_single_spaces(text: str) -> str:
    return " ".join(text.split())


def _our_notes(sent: SentItem) -> list[str]:
    """The notes that may have gone out with an item, longest first."""
    notes = [note for notes in sent.notes.values() for note in notes]
    notes += [SAMPLE_NOTE, *(BACK_TRANSLATION + text for text in sent.back.values())]
    return sorted(notes, key=len, reverse=True)


def _is_our_note(comment: str, sent: SentItem) -> bool:
    """Whether a comment is only the notes that we sent. Tools drop their author and join them."""
    rest = without_spacing(comment)
    for note in map(without_spacing, _our_notes(sent)):
        rest = rest.replace(note, "")
    return not rest


def _verdict(item: ReturnedItem, fields: Sequence[tuple[str, ReturnedField]]) -> Verdict | None:
    verdicts = {returned.verdict for _, returned in fields if returned.verdict}
    if len(verdicts) > 1:
        item.skipped.append((item.line, "its rows have different verdicts, so none was taken"))
        return None
    filled = item.kept | item.changes.keys()
    if approved := {name for name, returned in fields if returned.approved} & filled:
        # CAT tools hide units that have nothing to translate, such as a bare number.
        english = item.sent.source.fields
        needed = {name for name, text in item.sent.text.fields.items() if text != english[name]}
        if approved >= needed:
            verdicts.add("accept")
        elif not item.changes:
            item.skipped.append((item.line, "only some of its units are approved"))
    if verdicts == {"accept"} and item.skipped:
        item.skipped.append((item.line, "its approval covers a text that could not be read"))
        return None
    return next(iter(verdicts), None)


def _is_copied_english(item: ReturnedItem) -> bool:
    """Whether every field is the English. Some tools fill each empty target with its source."""
    english = item.sent.source.fields
    return item.changes.keys() == english.keys() and all(
        _is_same(text, english[name]) for name, text in item.changes.items()
    )
