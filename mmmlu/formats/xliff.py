"""XLIFF, the file format of translators' CAT tools: written by `send`, and read by `receive`."""

import io
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path

from lxml import etree

from mmmlu import limits
from mmmlu.errors import file_error
from mmmlu.formats.bilingual import (
    OutgoingField,
    OutgoingItem,
    Reading,
    ReturnedField,
    ReturnedFile,
    as_xml,
    field_name,
    find_handoff_name,
    find_reference,
)
from mmmlu.items import QUESTION
from mmmlu.languages import ENGLISH, find_language, script_of

Element = etree._Element
_SourceAndTarget = tuple[Element | None, Element | None]

_START = (
    "<?xml version='1.0' encoding='UTF-8'?>\n"
    '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">\n'
    '  <file original="mmmlu-{lang}-{handoff}" source-language="en" target-language="{lang}"'
    ' datatype="plaintext">\n'
    "    <body>\n"
)
_END = "    </body>\n  </file>\n</xliff>\n"
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_NOTE_AUTHOR = "mmmlu"
BACK_TRANSLATION = "Back-translation: "
SAMPLE_NOTE = (
    "Random sample: approve this item or correct it. If you correct it, could the fault change "
    "which answer a reader picks? Add a note: 'changes answer: yes' or 'changes answer: no'."
)

_VERSION_2 = "{urn:oasis:names:tc:xliff:document:2."
# `translated` is not among them: some tools set it on everything.
_APPROVED = {"signed-off", "final", "reviewed"}
_UNTRANSLATED = {"new", "needs-translation", "initial"}
_PARTLY_DONE = "only some of its sentences are translated"

# These hold or stand for code. Every other inline element wraps text.
_CODES = {"bpt", "ept", "ph", "it", "x", "bx", "ex", "sc", "ec"}
_INDENT = re.compile(r"[ \t]*\n[ \t\n]*[ \t]")
_SURROGATES = range(0xD800, 0xE000)
_MOST_XPATH_NODES = 10_000_000  # libxml2's own limit


def write_xliff(items: Sequence[OutgoingItem], lang: str, handoff: str) -> bytes:
    """Write XLIFF 1.2: a group for each item, and a unit of plain text for each field."""
    content = io.BytesIO()
    content.write(_START.format(lang=lang, handoff=handoff).encode())
    for number, item in enumerate(items, 1):
        name = _as_attribute(item.id)
        units = "".join([_unit(field, name, item.sampled) for field in item.fields])
        group = f'      <group id="{handoff}-{number}" resname="{name}">\n{units}      </group>\n'
        content.write(group.encode())
    content.write(_END.encode())
    return content.getvalue()


def _unit(field: OutgoingField, item_name: str, sampled: bool) -> str:
    name = field.reference.field
    state = "needs-review-translation" if field.target else "needs-translation"
    asked = [SAMPLE_NOTE] if sampled and name == QUESTION else []
    back = [BACK_TRANSLATION + field.back] if field.back else []
    notes = [
        f'          <note from="{_NOTE_AUTHOR}">{as_xml(note)}</note>\n'
        for note in (*asked, *field.notes, *back)
    ]
    return (
        f'        <trans-unit id="{field.reference}" resname="{item_name}/{name}"'
        ' xml:space="preserve">\n'
        f"          <source>{as_xml(field.source)}</source>\n"
        f'          <target state="{state}">{as_xml(field.target)}</target>\n'
        f"{''.join(notes)}        </trans-unit>\n"
    )


def _as_attribute(text: str) -> str:
    return as_xml(text).replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;")


def is_xml(path: Path, content: bytes) -> bool:
    """Whether the suffix, or the first character in UTF-8 or UTF-16, says that it is XML."""
    start = content[:256].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    return start.startswith(b"<") or path.suffix.lower().endswith(("xlf", "xliff", "xml"))


def read_xliff(path: Path, content: bytes, lang: str | None = None) -> ReturnedFile:
    """Read XLIFF 1.2 or 2.x, as CAT tools return it. `lang` is what it was sent for, if known."""
    root = _parse_xml(path, content)
    if _local_name(root) != "xliff":
        raise file_error(path, "is XML, but not XLIFF. Ask for the file that 'mmmlu send' wrote.")
    files = root.findall("{*}file")
    languages = [root.get("trgLang"), *(file.get("target-language") for file in files)]
    declared = next(filter(None, languages), "")
    if root.tag.startswith(_VERSION_2):
        tag = root.tag.removesuffix("xliff") + "unit"
        comments = _comments(root, tag)
        units = [_read_unit_2(unit, comments.get(unit, ())) for unit in root.iter(tag)]
    else:
        tag, spaced = "{*}trans-unit", script_of(lang or find_language(declared) or ENGLISH).spaced
        comments = _comments(root, tag)
        units = [_read_unit_1(unit, comments.get(unit, ()), spaced) for unit in root.iter(tag)]
    return ReturnedFile(
        list(filter(None, units)),
        lang=declared,
        handoff=find_handoff_name(" ".join(file.get("original", "") for file in files)),
    )


def _read_unit_1(unit: Element, comments: tuple[str, ...], spaced: bool) -> ReturnedField | None:
    parts = _parts(unit)
    source, target, segmented = parts.get("source"), parts.get("target"), parts.get("seg-source")
    if target is not None and segmented is not None:
        _restore_spacing(target, segmented, spaced)
    state = "" if target is None else target.get("state", "")
    if "seg-defs" in parts and (trados := parts["seg-defs"].findall("{*}seg")):
        approved = all(segment.get("conf", "").startswith("Approved") for segment in trados)
    else:
        approved = state in _APPROVED or unit.get("approved") == "yes"
    return _returned_field(
        unit,
        [] if source is None else [source],
        [] if target is None else [target],
        _segment_pairs(segmented, target),
        comments,
        approved,
        state in _UNTRANSLATED,
    )


def _parts(unit: Element) -> dict[str, Element]:
    """The first child of each name. One pass is much faster than a search for each."""
    return {_local_name(child): child for child in unit.iterchildren(reversed=True)}


def _restore_spacing(target: Element, segmented: Element, spaced: bool) -> None:
    """Put the source's spacing between target segments that have none. Some tools leave it out.

    A script that is not `spaced` gets only the line breaks.
    """
    gaps = {mark.get("mid"): _text_after(mark, segmented) for mark in _segments(segmented)}
    for first, second in pairwise(_segments(target)):
        before, after = ("".join(_walk(mark, None)) for mark in (first, second))
        gap = _INDENT.sub(" ", gaps.get(first.get("mid"), ""))
        touch = before[-1:].strip() and after[:1].strip() and not _text_after(first, target)
        if touch and gap.isspace() and (spaced or "\n" in gap):
            first.tail = gap


def _text_after(mark: Element, parent: Element) -> str:
    """The text that follows a segment, up to the next one. Inline tags may wrap either."""
    for element in takewhile(lambda each: each is not parent, (mark, *mark.iterancestors())):
        if element.tail:
            return element.tail
        if (following := element.getnext()) is not None:
            is_code = _local_name(following) in _CODES
            return _code(following, None) + (following.tail or "") if is_code else ""
    return ""


def _segment_pairs(segmented: Element | None, target: Element | None) -> list[_SourceAndTarget]:
    if target is None or not len(target) or not (marks := _segments(target)):
        return []
    if segmented is None:
        return [(mark, mark) for mark in marks]
    by_id = {mark.get("mid"): mark for mark in marks}
    return [(source, by_id.get(source.get("mid"))) for source in _segments(segmented)]


def _read_unit_2(unit: Element, comments: tuple[str, ...]) -> ReturnedField | None:
    pairs: list[_SourceAndTarget] = []
    sentences: list[_SourceAndTarget] = []
    states = set()
    for part in unit.iterchildren("{*}segment", "{*}ignorable"):
        source, target = part.find("{*}source"), part.find("{*}target")
        if _local_name(part) == "segment":
            states.add(part.get("state", ""))
            sentences.append((source, target))
        elif target is None:
            target = source
        pairs.append((source, target))
    sources = [source for source, _ in pairs if source is not None]
    is_translated = any(_has_text(target) for _, target in sentences)
    targets = _in_order([target for _, target in pairs]) if is_translated else []
    approved, untranslated = bool(states) and states <= _APPROVED, states <= _UNTRANSLATED
    return _returned_field(unit, sources, targets, sentences, comments, approved, untranslated)


def _in_order(targets: Sequence[Element | None]) -> list[Element]:
    """In XLIFF 2, `order` moves a sentence within its unit."""
    places = {}
    for place, target in enumerate(targets, 1):
        if target is not None:
            order = target.get("order", "")[:9]
            places[target] = int(order) if order.isdecimal() else place
    return sorted(places, key=places.__getitem__)


def _returned_field(
    unit: Element,
    sources: list[Element],
    targets: list[Element],
    sentences: Sequence[_SourceAndTarget],
    comments: tuple[str, ...],
    approved: bool,
    untranslated: bool,
) -> ReturnedField | None:
    """None for a unit without any text."""
    reading = _reading(sources, targets, None)
    readings: tuple[Reading, ...] = (reading,)
    if any(map(len, sources + targets)):
        data = {d.get("id", ""): d.text or "" for d in unit.iterfind("{*}originalData/{*}data")}
        if (with_codes := _reading(sources, targets, data)) != reading:
            readings = (reading, with_codes)
    if not (reading.source or reading.target or readings[1:]):
        return None
    item_id, _, field = (unit.get("resname") or unit.get("name") or "").rpartition("/")
    return ReturnedField(
        getattr(unit, "sourceline", 0),
        readings,
        find_reference(unit.get("id", "")),
        item_id,
        field_name(field),
        approved=approved,
        comments=comments,
        problem=_PARTLY_DONE if sentences and not approved and _is_partly_done(sentences) else "",
        untranslated=untranslated,
        reflowed=not all(map(_preserves, targets)),
    )


def _reading(
    sources: Sequence[Element], targets: Sequence[Element], codes: dict[str, str] | None
) -> Reading:
    source: list[str] = []
    target: list[str] = []
    for element in sources:
        source += _text_pieces(element, codes)
    for element in targets:
        target += _text_pieces(element, codes)
    return Reading("".join(source) if sources else None, "".join(target), tuple(target))


def _is_partly_done(sentences: Sequence[_SourceAndTarget]) -> bool:
    return len({_has_text(target) for source, target in sentences if _has_text(source)}) > 1


def _has_text(element: Element | None) -> bool:
    return element is not None and bool("".join(_text_pieces(element, None)).strip())


def _preserves(element: Element | None) -> bool:
    while element is not None:
        if setting := element.get(_XML_SPACE):
            return setting == "preserve"
        element = element.getparent()
    return False


def _comments(root: Element, unit_tag: str) -> dict[Element, tuple[str, ...]]:
    """The translator's notes, by unit. A note on the whole group goes to its first unit."""
    notes: dict[Element, list[str]] = defaultdict(list)
    for note in root.iter("{*}note"):
        if note.get("from") != _NOTE_AUTHOR and note.get("category") != _NOTE_AUTHOR and note.text:
            owner = next((up for up in note.iterancestors() if _local_name(up) != "notes"), root)
            notes[owner].append(note.text)
    for group in [owner for owner in notes if _local_name(owner) == "group"]:
        if (first := group.find(unit_tag)) is not None:
            notes[first] = notes[group] + notes[first]
    return {owner: tuple(texts) for owner, texts in notes.items()}


def _local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _segments(element: Element) -> list[Element]:
    """The segment marks of an XLIFF 1.2 source or target."""
    return [mark for mark in element.iter("{*}mrk") if mark.get("mtype") == "seg"]


def _text_pieces(element: Element, codes: dict[str, str] | None) -> list[str]:
    """The text, cut at each tag. `codes` is the unit's original data, or None to leave code out."""
    if not len(element):
        text = element.text or ""
        is_indented = _INDENT.match(text) and not _preserves(element)
        return [text.strip(" \t\n") or text if is_indented else text]
    pieces = [piece for piece in _walk(element, codes) if piece]
    # Indentation around tags is the file's layout, whatever xml:space says.
    while pieces and _is_layout(pieces[0]):
        del pieces[0]
    while pieces and _is_layout(pieces[-1]):
        del pieces[-1]
    return [" " if _INDENT.fullmatch(piece) else piece for piece in pieces]


def _is_layout(piece: str) -> bool:
    return "\n" in piece and not piece.strip(" \t\n")


def _walk(element: Element, codes: dict[str, str] | None) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        name = _local_name(child)
        if name in _CODES:
            yield _code(child, codes)
        elif name == "cp":
            yield _code_point(child.get("hex", ""))
        elif child.get("mtype") != "x-sdl-deleted":
            yield from _walk(child, codes)
        yield child.tail or ""


def _code(element: Element, codes: dict[str, str] | None) -> str:
    if element.get("ctype") == "lb" or element.get("subType") == "xlf:lb":
        return "\n"
    if codes is None:
        return ""
    original = codes.get(element.get("dataRef", "")) or element.text
    return original or element.get("equiv-text") or element.get("equiv") or ""


def _code_point(digits: str) -> str:
    code = int(digits, 16) if re.fullmatch("[0-9a-fA-F]{1,6}", digits) else -1
    return chr(code) if 0 <= code <= sys.maxunicode and code not in _SURROGATES else "\ufffd"


def _parse_xml(path: Path, content: bytes) -> Element:
    """Parse XML from outside: no entity is expanded, nothing is fetched, and size is limited."""
    if content.count(b"<") > limits.MAX_CELLS:
        raise limits.over_limit(path, limits.MAX_CELLS, "XML tags")
    parser = etree.XMLParser(
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:  # libxml2's own limit, which lies beyond ours
            raise limits.over_limit(path, limits.MAX_XML_DEPTH, "levels of XML") from error
        problem = f"is not well-formed XML ({error.msg}). Export it from the CAT tool again."
        raise file_error(path, problem, line=error.lineno or None) from error
    if _has_entities(root):
        problem = "has XML entities, which are never resolved. Save it again without them."
        raise file_error(path, problem)
    try:
        if root.xpath("/".join("*" * limits.MAX_XML_DEPTH)):
            raise limits.over_limit(path, limits.MAX_XML_DEPTH, "levels of XML")
    except etree.XPathEvalError as error:
        raise limits.over_limit(path, _MOST_XPATH_NODES, "XML elements") from error
    return root


def _has_entities(root: Element) -> bool:
    """Whether an entity is used or declared. libxml2 would expand one in an attribute."""
    declarations = getattr(root.getroottree().docinfo, "internalDTD", None)
    is_declared = declarations is not None and bool(declarations.entities())
    return is_declared or next(root.iter(etree.Entity), None) is not None
