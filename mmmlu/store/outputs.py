"""Write to paths that the user names, where any file may be someone's only copy of their work.

A file is ours if it still has the name and content that we gave it. The user's cache remembers
those. A folder of ours also lists them itself, so that it is known on another machine.
"""

import filecmp
import hashlib
import io
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from mmmlu.errors import MmmluError, UsageError
from mmmlu.hashing import digest
from mmmlu.package_data import user_cache
from mmmlu.progress import log, some_of
from mmmlu.store.cache import ResultCache
from mmmlu.store.files import Format, fill, put_in_place, staging_beside

_LIST_NAME = ".mmmlu-files"
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class WrittenFile:
    path: str
    fingerprint: str


WRITTEN = Format("written-files", 1, WrittenFile)


class StagedOutputs(ExitStack):
    """Files that wait on disk for `write_outputs`, so that only one need be in memory at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[Path, Path] = {}

    def add(self, path: Path, content: bytes | Iterable[bytes]) -> None:
        self.files[path] = self.enter_context(staging_beside(path))
        fill(self.files[path], content)


def write_output(path: Path, content: bytes) -> None:
    """Write one file as `write_outputs` does."""
    write_outputs({path: content})


def write_outputs(
    files: Mapping[Path, bytes | Path],
    *,
    outdated: Iterable[Path] = (),
    folder: Path | None = None,
) -> None:
    """Replace only our own unchanged output. Move anything else aside, and say so.

    A content is bytes, or a finished file to move in. All is on disk before anything is replaced,
    so a full disk destroys nothing. Then the `outdated` files go, by the same rule, and `files`
    take their places in order. Name the `folder` if it is ours as a whole, as a run's is.
    """
    for path in files:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is a folder or a device, not a file. Choose another name.")
    removed = [path for path in dict.fromkeys(outdated) if path.is_file()]
    new = {path: _fingerprint(path, content) for path, content in files.items()}
    old = {path: _fingerprint(path, path) for path in (*removed, *files) if path.is_file()}
    listed = listed_files(folder) if folder else {}
    ours = {*new.values(), *listed.values(), *_remembered(old.values())}
    foreign = [path for path in old if old[path] not in ours and path.stat().st_size]
    if folder:
        kept = {path: listed[path] for path in listed if path.is_file() and path not in removed}
        files = {folder / _LIST_NAME: _list(folder, kept | new), **files}
    with StagedOutputs() as ready:
        for path, content in files.items():
            if path not in removed and _holds(path, content):
                continue
            if isinstance(content, Path):
                ready.files[path] = content
            else:
                ready.add(path, content)
        with suppress(OSError):
            _memory().save(dict.fromkeys(new.values(), True))
        _move_aside({path: old[path] for path in foreign}, keep_type=folder is None)
        for path in removed:
            path.unlink(missing_ok=True)
        for path, staging in ready.files.items():
            put_in_place(staging, path)
    if folder:
        _remove_emptied({path.parent for path in removed}, folder)


def listed_files(folder: Path) -> dict[Path, str]:
    """The files that we wrote in a folder of ours, with their fingerprints."""
    try:
        records = WRITTEN.read_lines(folder / _LIST_NAME)
    except (OSError, MmmluError):
        return {}
    # The list travels with the folder, so it is never believed about a file outside it.
    inside = (r for r in records if (folder / r.path).resolve().is_relative_to(folder.resolve()))
    return {folder / r.path: r.fingerprint for r in inside if not Path(r.path).is_absolute()}


def _list(folder: Path, fingerprints: Mapping[Path, str]) -> bytes:
    names = sorted((path.relative_to(folder).as_posix(), f) for path, f in fingerprints.items())
    return WRITTEN.header + b"".join(WRITTEN.line(WrittenFile(*name)) for name in names)


def _fingerprint(path: Path, content: bytes | Path) -> str:
    """A hash of a file's name and content. It ignores the line ends that a checkout changes."""
    sha256 = hashlib.sha256()
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        while lines := file.read(_BLOCK_BYTES) + file.readline():
            sha256.update(lines.replace(b"\r\n", b"\n"))
    return digest(path.name, sha256.hexdigest())


def _memory() -> ResultCache:
    return ResultCache(user_cache() / "written.sqlite")


def _remembered(fingerprints: Iterable[str]) -> Collection[str]:
    try:
        return _memory().load(fingerprints)
    except OSError:
        return ()


def _move_aside(fingerprints: Mapping[Path, str], keep_type: bool) -> None:
    """In a folder of ours the new name ends in .bak, or its readers would take it for data."""
    moves = []
    for path, fingerprint in fingerprints.items():
        marks = chain([fingerprint[:8]], (f"{fingerprint[:8]}-{number}" for number in count(2)))
        end = path.suffix if keep_type else f"{path.suffix}.bak"
        names = (path.with_name(f"{path.stem}.{mark}{end}") for mark in marks)
        free = next(name for name in names if not name.exists() or _holds(name, path))
        moves.append(f"{path} to {path.replace(free)}")
    if moves:
        log.warning(
            "Moved %s. Only mmmlu's own unchanged output is replaced: this may be someone's work.",
            some_of(moves),
        )


def _remove_emptied(folders: Iterable[Path], top: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            while folder != top:
                folder.rmdir()
                folder = folder.parent


def _holds(path: Path, content: bytes | Path) -> bool:
    if isinstance(content, Path):
        return path.is_file() and filecmp.cmp(path, content, shallow=False)
    return path.is_file() and path.read_bytes() == content
