"""What a spreadsheet does to a cell without being asked.

A CSV file keeps no types, so most of it shows only beside the `original`: the English text in an
import, or the text that was sent to a reviewer.
"""

import datetime
import re

from mmmlu.formats.rows import ShownNumber, cell_text

DATE_TYPES = (datetime.date, datetime.time, datetime.timedelta)

_ERROR = re.compile(
    r"#(NAME\?|NOM\?|VALUE!|VALEUR!|WERT!|REF!|BEZUG!|DIV/0!|NUM!|NOMBRE!|ZAHL!|NULL!|N/A|NV|ERROR!"
    r"|¿NOMBRE\?|¡VALOR!|NOME\?|VALOR!|VALORE!|ИМЯ\?|ЗНАЧ!)|Err:\d{3}"
)
# What a spreadsheet takes for a date or a time: 3/4, 1-2, 1:2, 1.5 and the like.
_READS_AS_A_DATE = re.compile(r"\d{1,4} ?([/:.,-]) ?\d{1,4}(?:\1\d{1,4})?")
_MONTH = (
    r"(?:jan|ene|f[eé][bv]|m[aä]r|mrz|a[pvb]r|ma[iy]|jui?[nl]|a[ug][go]|ao[uû]|se[pt]|o[ckut]t|nov"
    r"|d[eéi][cz])\w{0,6}\.?"
)
_DATE = re.compile(
    rf"\d{{1,2}}\.?[ -]{_MONTH}(?:[ -]\d{{2,4}})?|{_MONTH}[ -]\d{{1,4}}"
    r"|(?:\d{4}[年년] ?)?\d{1,2}[月월] ?\d{1,2}[日일]"
    r"|(?:\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{2,4})(?:[ T][\d:.]+Z?)?"
    r"|\d\d?:\d\d:00(?: [AP]M)?",
    re.IGNORECASE,
)
# A count of days since 1900, or a month of three letters in any language. Both could be a real
# translation of a decimal, so they count only after a slash or a hyphen.
_LIKELY_DATE = re.compile(r"4\d{4}(?:\.0)?|\d\d?[-. ]+[^\W\d]{3}\.?|[^\W\d]{3}[-. ]\d{1,4}")
_WITH_POINT_ZERO = re.compile(r"(-?\d+)\.0")
_AMOUNT = re.compile(r"\$?(-?\d*\.?\d+)(%?)")
# The numbers that a spreadsheet gives back as they were typed.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")
# A spreadsheet would run such a cell, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*(?:[=@]|[+-](?![\d.,]*$))")


def guarded(text: str) -> str:
    """The text as a CSV cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def without_guard(text: str) -> str:
    """Undo `guarded`."""
    return text.removeprefix("'") if _FORMULA.match(text) else text


def converted_to(cell: object, original: str) -> str:
    """Name the date or the error that took the place of a cell's text. Empty if there is none."""
    text = cell_text(cell).strip()
    if isinstance(cell, DATE_TYPES) or _is_date_text(text, original):
        return f"the date {text}"
    return f"the error {text}" if _ERROR.fullmatch(text) else ""


def is_retyped(cell: object, original: str) -> bool:
    """Whether the cell is the original itself, stored as a number, a boolean or a date."""
    text, digits = cell_text(cell).strip(), original.replace(",", "")
    if (whole := _WITH_POINT_ZERO.fullmatch(text)) and whole[1] == digits:
        return True
    if isinstance(cell, bool):
        return text.lower() == original.lower()
    if isinstance(cell, datetime.date):
        return original in (f"{cell.day}-{cell:%b}", f"{cell:%b-%y}")
    if not isinstance(cell, int | float) or (isinstance(cell, ShownNumber) and "%" in text):
        return False
    if not (amount := _AMOUNT.fullmatch(digits)):
        return False
    return f"{cell:.12g}" == f"{float(amount[1]) / (100 if amount[2] else 1):.12g}"


def edit_problem(cell: object, sent: str) -> str:
    """Why a reviewer's cell is a spreadsheet's work and not an edit. Empty if it is an edit."""
    text, sent = cell_text(cell).strip(), sent.strip()
    if text == sent:
        return ""
    if result := converted_to(cell, sent) or _changed_type(cell, text, sent):
        return f"the spreadsheet turned it into {result}; format the cell as text and type it again"
    if _lost_characters(text, sent) or _is_mojibake(text):
        return "its characters were garbled in saving; return the .xlsx file, or a UTF-8 CSV file"
    return ""


def _is_date_text(text: str, original: str) -> bool:
    if text == original or not (read := _READS_AS_A_DATE.fullmatch(original)):
        return False
    separator = read[1]
    if _DATE.fullmatch(text):
        # A translator may well rewrite a full date, such as 3/4/2020.
        return original.count(separator) == 1 or not re.search(r"\d{4}", original)
    return separator in "/-" and bool(_LIKELY_DATE.fullmatch(text))


def _changed_type(cell: object, text: str, sent: str) -> str:
    if isinstance(cell, bool) or (text in ("TRUE", "FALSE") and text == sent.upper()):
        return "a logical value"
    lost_zeros = sent.isdecimal() and text == sent.lstrip("0")
    had_a_format = re.search(r"\d", sent) and not _PLAIN_NUMBER.fullmatch(sent)
    return "a number" if lost_zeros or (had_a_format and not isinstance(cell, str)) else ""


def _lost_characters(text: str, sent: str) -> bool:
    """A code page writes a question mark for each character that it lacks."""
    if any(mark in text and mark not in sent for mark in ("??", "\ufffd")):
        return True
    differences = [(new, old) for new, old in zip(text, sent, strict=False) if new != old]
    replaced = [old for new, old in differences if new == "?" and not old.isascii()]
    return len(replaced) == len(differences) and bool(set(replaced) - set("？؟。"))


def _is_mojibake(text: str) -> bool:
    """Whether the text is UTF-8 that was opened as Windows-1252."""
    try:
        raw = b"".join(char.encode("cp1252" if char > "\xff" else "latin-1") for char in text)
        return raw.decode() != text
    except UnicodeError:
        return False
