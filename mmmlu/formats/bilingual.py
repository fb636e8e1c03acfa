"""What goes out to a translator and what comes back, whatever the file's format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mmmlu.formats.spreadsheet_damage import edit_problem

Verdict = Literal["accept", "reject", "english_wrong"]

_HANDOFF = r"h(?<![0-9a-z]h)[0-9a-f]{10}(?![0-9a-z])"
_REFERENCE = re.compile(rf"({_HANDOFF})\W(\d{{1,9}})\W(question|[a-j])\b", re.IGNORECASE | re.ASCII)
# XML cannot hold these characters. Unicode has a visible picture of each control character.
_STAND_INS = {chr(code): chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n\r"}
_STAND_INS |= {"\ufffe": "\u2425", "\uffff": "\u2426"}
_NOT_IN_XML = re.compile(f"[{''.join(_STAND_INS)}]")


class Reference(NamedTuple):
    """A field of the `number`th item of a handoff. Its text is a valid id in every XLIFF."""

    handoff: str
    number: int
    field: str

    def __str__(self) -> str:
        return f"{self.handoff}-{self.number}-{self.field}"


class OutgoingField(NamedTuple):
    reference: Reference
    source: str
    target: str
    back: str
    notes: Sequence[str]


class OutgoingItem(NamedTuple):
    """Whoever corrects a `sampled` item is asked whether its fault could change the answer."""

    id: str
    fields: Sequence[OutgoingField]
    sampled: bool = False


class Reading(NamedTuple):
    """A unit's two texts. `pieces` is the target, cut where a tool may have changed the spacing."""

    source: str | None
    target: str
    pieces: tuple[str, ...]


class ReturnedField(NamedTuple):
    """A unit or a row.

    There is a second reading where inline tags may stand for some of the text. `approved` is
    about this field, and `verdict` about its item. `problem` says why the target is unusable,
    `untranslated` that the tool marks it so, and `reflowed` that it may have lost line breaks.
    `cell` is true for a sheet's row, whose `value` is the target as the file typed it.
    `changes_answer` is what a sheet's column says of the item's fault.
    """

    line: int
    readings: tuple[Reading, ...]
    reference: Reference | None = None
    item_id: str = ""
    field: str = ""
    approved: bool = False
    verdict: Verdict | None = None
    comments: tuple[str, ...] = ()
    problem: str = ""
    untranslated: bool = False
    reflowed: bool = False
    cell: bool = False
    value: object = None
    changes_answer: bool | None = None


@dataclass(frozen=True)
class ReturnedFile:
    """`lang` and `handoff` are what the file says of itself, if anything.

    `unread` lists, by line, what could not be understood.
    """

    fields: list[ReturnedField]
    lang: str = ""
    handoff: str = ""
    unread: Sequence[tuple[int, str]] = ()


def spreadsheet_problem(field: ReturnedField, sent: str) -> str:
    """Why the field's new text is a spreadsheet's work and not an edit, if it is."""
    return edit_problem(field.value, sent) if field.cell else ""


def find_reference(text: str) -> Reference | None:
    if not (match := _REFERENCE.search(text)):
        return None
    return Reference(match[1].lower(), int(match[2]), field_name(match[3]))


def find_handoff_name(text: str) -> str:
    match = re.search(_HANDOFF, text)
    return match[0] if match else ""


def field_name(spelling: str) -> str:
    """`question` or an option's capital letter, in whatever case it was typed."""
    name = spelling.strip()
    return name.upper() if len(name) == 1 else name.lower()


def with_stand_ins(text: str) -> str:
    """Replace each character that XML cannot hold with a visible one."""
    return text if text.isprintable() else _NOT_IN_XML.sub(lambda m: _STAND_INS[m[0]], text)


def as_xml(text: str) -> str:
    """A text as an element holds it, with stand-ins. A parser would drop a plain `\\r`."""
    text = with_stand_ins(text).replace("&", "&amp;").replace("\r", "&#13;")
    return text.replace("<", "&lt;").replace(">", "&gt;")


def without_stand_ins(text: str, sent: str) -> str:
    """Undo `with_stand_ins`, for the characters that the `sent` text held."""
    return text.translate({ord(_STAND_INS[char]): char for char in _STAND_INS.keys() & set(sent)})
