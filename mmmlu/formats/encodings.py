"""Bytes to text."""

from pathlib import Path

from mmmlu.errors import MmmluError, UsageError, file_error
from mmmlu.languages import ENGLISH, base_language, language_script
from mmmlu.package_data import read_toml
from mmmlu.progress import log

_UNICODE = ("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32")
# charset-normalizer takes formulas for noise, and may then rank a code page above valid UTF-8.
# So it is asked for all but the noisiest readings, and only the others must be clean.
_MOST_NOISE = 2.0
_MOST_NOISE_IN_A_GUESS = 0.5


class UndecodableError(MmmluError):
    """The bytes are not text in Unicode, nor in the code pages of their language."""


def decode(content: bytes, path: Path, encoding: str | None, lang: str | None) -> str:
    """Read Unicode or a code page of `lang`. Only a byte-order mark outranks `encoding`."""
    from charset_normalizer import from_bytes

    pages = _code_pages(lang or ENGLISH)
    found = from_bytes(
        content, cp_isolation=[*_UNICODE, *pages], threshold=_MOST_NOISE, preemptive_behaviour=False
    )
    best = next((match for match in found if match.encoding == "utf_8"), found.best())
    if best and (best.bom or (not encoding and best.chaos < _MOST_NOISE_IN_A_GUESS)):
        encoding = best.encoding
        if encoding in pages:
            log.warning("%s is not UTF-8, and was read as %s. Check its text.", path, encoding)
    try:
        return content.decode(encoding or "utf-8").lstrip("\ufeff")
    except LookupError as error:
        raise UsageError(
            f"Unknown encoding '{encoding}'. Use a name such as utf-8, cp1252 or shift_jis."
        ) from error
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        problem = (
            f"is not valid {encoding or 'UTF-8'}. Save it again as UTF-8, or name its encoding, "
            "as in --encoding cp1252."
        )
        raise UndecodableError(file_error(path, problem, line=line)) from error


def _code_pages(lang: str) -> list[str]:
    pages: dict[str, list[str]] = read_toml("code_pages.toml")
    return pages.get(base_language(lang), pages.get(language_script(lang), []))
