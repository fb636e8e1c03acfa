"""What texts are compared by: three forms of "the same text", their words and their length.

Each form ignores more than the one before. They are for comparing only, and are never stored.
"""

import re
import unicodedata
from functools import cache, lru_cache
from string import ascii_lowercase

import regex

from mmmlu.languages import FULL_STOPS
from mmmlu.package_data import read_toml
from mmmlu.text.patterns import lazy_regex

WORD = lazy_regex(r"[\p{L}\p{M}]+")

FEW_TEXTS = 1 << 10
"""The size of a cache that serves an item's checks, and the options that nearby items repeat."""

_LINE_ENDING = re.compile(r"\r\n?")
_ASCII_LETTERS = bytes(code if chr(code) in ascii_lowercase else ord(" ") for code in range(256))
_ACCENT = re.compile("[\u0300-\u036f\u064b-\u0652]")
# How many Latin letters say as much as one character of a denser script.
_LATIN_LETTERS = {
    r"\p{Han}": 3.7,
    r"\p{Hangul}": 2.4,
    r"[\p{Hiragana}\p{Katakana}]": 1.6,
    r"\p{Ethiopic}": 1.7,
}
# Hangul, Ethiopic and all from the CJK radicals on. Quotation marks and dashes lie between.
_MAY_BE_DENSE = re.compile(r"[\u1100-\u139f\u2d80-\U0010ffff]")
_LAST_DENSE = 0x3FFFF


def canonical(text: str) -> str:
    """Ignore what an editor changes unasked: line endings and Unicode composition."""
    return unicodedata.normalize("NFC", _LINE_ENDING.sub("\n", text) if "\r" in text else text)


@lru_cache(maxsize=FEW_TEXTS)
def bare(text: str) -> str:
    """Ignore also the amount of space, and a final full stop in any script.

    Two options that are equal in this form read the same. Case is kept: `Aa` is not `aa`.
    """
    return " ".join(canonical(text).split()).rstrip(FULL_STOPS + " ")


@lru_cache(maxsize=FEW_TEXTS)
def folded(text: str) -> str:
    """Ignore case, width, accents and the style of apostrophe, to search for a word."""
    return without_accents(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


def without_accents(text: str) -> str:
    """Remove the marks that typists leave out: accents, tone marks and Arabic vowel signs."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


@lru_cache(maxsize=FEW_TEXTS)
def words(text: str) -> tuple[str, ...]:
    """The words of a text, in lower case."""
    return ascii_words(text) if text.isascii() else tuple(WORD.findall(text.lower()))


@lru_cache(maxsize=FEW_TEXTS)
def ascii_words(text: str) -> tuple[str, ...]:
    """The runs of a to z in a text, in lower case. It finds English words quicker than a regex."""
    return tuple(text.lower().encode("ascii", "replace").translate(_ASCII_LETTERS).decode().split())


@cache
def grammar_words(*, shared: bool = False) -> frozenset[str]:
    """English function words. `shared` adds those that other languages have too, such as `in`."""
    lists = read_toml("qa_words.toml")["english"]
    return frozenset(lists["grammar"].split() + (lists["shared_grammar"].split() if shared else []))


@lru_cache(maxsize=FEW_TEXTS)
def spoken_length(text: str) -> float:
    """The length in Latin letters, which is about the same for a text and its translation.

    A run of spaces counts once.
    """
    is_tidy = text.isprintable() and "  " not in text
    length = float(len(text.strip() if is_tidy else " ".join(text.split())))
    if text.isascii() or not _MAY_BE_DENSE.search(text):
        return length
    scripts = text.translate(_dense_scripts())
    weights = enumerate(_LATIN_LETTERS.values(), 1)
    return length + sum([(letters - 1) * scripts.count(chr(n)) for n, letters in weights])


@cache
def _dense_scripts() -> bytes:
    """By code point, the place of its script in `_LATIN_LETTERS`, from 1, or else 0."""
    characters = "".join(map(chr, range(_LAST_DENSE + 1)))
    table = bytearray(len(characters))
    for n, script in enumerate(_LATIN_LETTERS, 1):
        for run in regex.finditer(f"{script}+", characters):
            table[run.start() : run.end()] = [n] * len(run[0])
    return bytes(table)


def may_repeat(text: str, sizes: range, times: int) -> bool:
    """False if no piece of one of these sizes stands so many times in a row.

    A regex would try each size at each place. This compares the whole text with itself, moved by
    each size: as one long number, a byte for each character, XOR leaves zeros where they agree.
    """
    number = int.from_bytes(text.encode("utf-32-le", "surrogatepass")[::4])
    return any(
        bytes(size * (times - 1)) in (number ^ (number >> 8 * size)).to_bytes(len(text))
        for size in sizes
    )
