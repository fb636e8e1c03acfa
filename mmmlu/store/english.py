"""The English items as they were last read, so that only the first command parses and hashes."""

import json
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mmmlu.benchmarks import Benchmark, exam_paths, read_benchmark
from mmmlu.hashing import digest, file_digest
from mmmlu.items import Item, ItemText
from mmmlu.package_data import code_digest
from mmmlu.progress import log
from mmmlu.store.cache import ResultCache

_READER_FILES = ("*.py", "formats/*.py", "text/*.py", "store/english.py", "data/*.toml")
# A smaller exam is read as quickly from its files.
_FEWEST_BYTES = 200_000


def load_english(name: str, source: str, open_cache: Callable[[], ResultCache]) -> Benchmark:
    """Read an exam from the cache, unless it is damaged, or its files or the reader have changed.

    The warnings of the first reading are given each time.
    """
    paths = exam_paths(source)
    if not (key := _fingerprint(paths)):
        return read_benchmark(name, source, paths)
    with suppress(OSError):
        match open_cache().load([name]).get(name):
            case [seal, str(content)] if seal == _seal(key, content):
                stored = json.loads(content)
                for warning in stored["warnings"]:
                    log.warning("%s", warning)
                return _from_json(name, source, stored)
    with _noting_warnings() as warnings:
        benchmark = read_benchmark(name, source, paths)
    if log.isEnabledFor(logging.WARNING):
        content = json.dumps({"warnings": warnings, **_to_json(benchmark)})
        with suppress(OSError):
            open_cache().save({name: [_seal(key, content), content]})
    return benchmark


def _seal(key: str, content: str) -> str:
    """SQLite would not notice a changed byte, and that byte may be an answer."""
    return digest(key, zlib.crc32(content.encode(errors="replace")))


def _fingerprint(paths: Sequence[Path]) -> str | None:
    """None where a cache would not help. A pipe has no size, so it is never read twice."""
    with suppress(OSError):
        if sum(path.stat().st_size for path in paths) >= _FEWEST_BYTES:
            return digest(code_digest(*_READER_FILES), [(str(p), file_digest(p)) for p in paths])
    return None


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    warnings = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return True

    log.addFilter(note)
    try:
        yield warnings
    finally:
        log.removeFilter(note)


def _to_json(benchmark: Benchmark) -> dict[str, object]:
    return {
        "revision": benchmark.revision,
        "categories": benchmark.categories,
        "renamed": benchmark.renamed,
        "items": [
            [i.subject, i.split, i.row, i.answer, i.reasoning, *_text_to_json(i.text)]
            for i in benchmark.items
        ],
    }


def _from_json(name: str, source: str, stored: dict[str, Any]) -> Benchmark:
    items = tuple(
        Item(subject, split, row, _text_from_json(*text), answer, reasoning)
        for subject, split, row, answer, reasoning, *text in stored["items"]
    )
    return Benchmark(
        name, source, stored["revision"], items, stored["categories"], stored["renamed"]
    )


def _text_to_json(text: ItemText) -> list[str]:
    return [text.hash, text.exact_hash, text.question, *text.choices]


def _text_from_json(plain_hash: str, exact_hash: str, question: str, *choices: str) -> ItemText:
    text = ItemText(question, choices)
    vars(text).update(hash=plain_hash, exact_hash=exact_hash)  # Its cached properties.
    return text
