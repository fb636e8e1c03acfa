"""Results keyed by the content that produced them. Losing the cache only costs time."""

import errno
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from mmmlu.progress import log, progress

T = TypeVar("T")
R = TypeVar("R")

_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_SECONDS_TO_WAIT_FOR_A_WRITER = 60


class ResultCache:
    """JSON values by key, in one SQLite file. Each `save` is one transaction."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def load(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values that are known, by key."""
        if not self.path.exists():
            return {}
        wanted = json.dumps(list(keys))
        query = "SELECT key, value FROM results WHERE key IN (SELECT value FROM json_each(?))"

        def read(db: sqlite3.Connection) -> dict[str, Any]:
            found = dict(db.execute(query, (wanted,)))
            # One call of the parser is several times quicker than one for each value.
            return dict(zip(found, json.loads(f"[{','.join(found.values())}]"), strict=True))

        return self._run(read)

    def save(self, values: Mapping[str, object]) -> None:
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        if rows:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._run(lambda db: db.executemany("REPLACE INTO results VALUES (?, ?)", rows))

    def _run(self, action: Callable[[sqlite3.Connection], T], rebuild: bool = True) -> T:
        try:
            connection = sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER)
            with closing(connection) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT)")
                return action(db)
        except (sqlite3.DatabaseError, ValueError) as error:
            code = getattr(error, "sqlite_errorname", _DAMAGED[0])
            if rebuild and code.startswith(_DAMAGED):
                log.warning("The cache %s was damaged, and is being rebuilt.", self.path)
                self.path.unlink(missing_ok=True)
                return self._run(action, rebuild=False)
            number = errno.ENOSPC if code == "SQLITE_FULL" else errno.EIO
            raise OSError(number, str(error), str(self.path)) from error


def _unchanged(value: Any) -> Any:
    return value


def load_or_compute(
    cache: ResultCache | None,
    inputs: Mapping[str, T],
    compute: Callable[[list[T]], Iterable[R]],
    *,
    chunk_size: int,
    label: str | None = None,
    to_json: Callable[[R], object] = _unchanged,
    from_json: Callable[[Any], R] = _unchanged,
    ignore_disk_errors: bool = False,
) -> dict[str, R]:
    """The result for each key of `inputs`. Those that the cache lacks are computed and saved.

    `compute` gets `chunk_size` inputs at a time. With a `label`, work of more than one chunk shows
    a progress bar.
    """

    def compute_chunks(missing: dict[str, T]) -> Iterator[tuple[list[str], Iterable[R]]]:
        shown = len(missing) if label and len(missing) > chunk_size else 0
        with progress(label or "", shown) as advance:
            for keys in chunked(missing, chunk_size):
                yield keys, compute([missing[key] for key in keys])
                advance(len(keys))

    chunks = load_or_compute_chunks(
        cache,
        inputs,
        compute_chunks,
        to_json=to_json,
        from_json=from_json,
        ignore_disk_errors=ignore_disk_errors,
    )
    return {key: result for chunk in chunks for key, result in chunk.items()}


def load_or_compute_chunks(
    cache: ResultCache | None,
    inputs: Mapping[str, T],
    compute: Callable[[dict[str, T]], Iterable[tuple[Iterable[str], Iterable[R]]]],
    *,
    to_json: Callable[[R], object] = _unchanged,
    from_json: Callable[[Any], R] = _unchanged,
    is_valid: Callable[[Any], bool] = lambda _: True,
    ignore_disk_errors: bool = False,
) -> Iterator[dict[str, R]]:
    """Yield results by key: first all that the cache holds, then each chunk once it is saved.

    `compute` gets the missing inputs by key, and yields each chunk's keys with its results, in any
    order. A result that `to_json` turns into None, such as a failure, is not saved. A stored value
    that `is_valid` refuses is computed again.
    """
    ignored = (OSError,) if ignore_disk_errors else ()
    stored: dict[str, Any] = {}
    with suppress(*ignored):
        stored = cache.load(inputs) if cache else {}
    stored = {key: value for key, value in stored.items() if is_valid(value)}
    yield {key: from_json(value) for key, value in stored.items()}

    missing = {key: value for key, value in inputs.items() if key not in stored}
    for keys, results in compute(missing) if missing else ():
        computed = dict(zip(keys, results, strict=True))
        if cache:
            values = {key: to_json(result) for key, result in computed.items()}
            with suppress(*ignored):
                cache.save({key: value for key, value in values.items() if value is not None})
        yield computed


def chunked(
    values: Iterable[T], size: int, size_of: Callable[[T], int] = lambda _: 1
) -> Iterator[list[T]]:
    """Cut `values` into chunks, in order. A chunk ends as soon as its sizes add up to `size`."""
    chunk: list[T] = []
    filled = 0
    for value in values:
        chunk.append(value)
        filled += size_of(value)
        if filled >= size:
            yield chunk
            chunk, filled = [], 0
    if chunk:
        yield chunk
