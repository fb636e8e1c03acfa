"""Content hashes: the keys of everything that is stored."""

import hashlib
import json
import secrets
from functools import lru_cache
from pathlib import Path

GAP = secrets.token_hex(8)
"""Stands for the text of `digest_filled`. It is random, so that no other text holds it."""

_LENGTH = 16
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def digest(*parts: object) -> str:
    """A short, stable hash of JSON-like values."""
    encoded = _ENCODER.encode(parts)
    return hashlib.sha256(encoded.encode(errors="surrogatepass")).hexdigest()[:_LENGTH]


def digest_filled(text: str, *parts: object) -> str:
    """The `digest` of the parts, with `text` in place of the `GAP` in one of their strings.

    A long text that many calls in a row share, such as a prompt's shots, is hashed only once.
    """
    before, after = _ENCODER.encode(parts).split(GAP)
    sha256 = _hashed_up_to_gap(before, text).copy()
    sha256.update(after.encode(errors="surrogatepass"))
    return sha256.hexdigest()[:_LENGTH]


@lru_cache(maxsize=16)
def _hashed_up_to_gap(before: str, text: str) -> "hashlib._Hash":
    unquoted = _ENCODER.encode(text)[1:-1]
    return hashlib.sha256((before + unquoted).encode(errors="surrogatepass"))


def file_digest(path: Path) -> str:
    """The whole SHA-256 of a file, as `sha256sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
