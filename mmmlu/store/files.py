"""Stored files: safe names, atomic writes, and versioned JSON and JSON Lines records."""

import json
import os
import re
import secrets
import shlex
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from mmmlu.errors import MmmluError, file_error
from mmmlu.hashing import digest

_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
_CONFLICT_MARK = re.compile(rb"^<{7}[ \r\n]", re.MULTILINE)
_DOCUMENT_START = re.compile(rb"(?<=\n)(?=\{\r?\n \")")

T = TypeVar("T")


def file_name(name: str) -> str:
    """A safe and distinct file name for any subject, model or person."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:48].strip("-")
    return f"{slug}-{digest(name)[:8]}".lstrip("-")


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`. The file or folder made there then takes its place."""
    with staging_beside(path) as staging:
        yield staging
        put_in_place(staging, path)


@contextmanager
def staging_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, and remove whatever is left of it and its new folders."""
    new_folders = list(takewhile(lambda folder: not folder.exists(), path.parents))
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        yield staging
    except OSError as error:
        # A full disk names no file, and the staging name would mean nothing to the user.
        if error.errno and error.filename in (None, str(staging)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            staging.unlink()
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()


def fill(staging: Path, content: bytes | Iterable[bytes]) -> None:
    """Return once the content is on disk."""
    with staging.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
        file.flush()
        os.fsync(file.fileno())


def put_in_place(staging: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staging.replace(path)
    sync_folder(path.parent)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step. One that already has this content is left untouched."""
    if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
        return
    with staged(path) as staging:
        fill(staging, content)


def sync_folder(folder: Path) -> None:
    """Make a new name survive a power cut. Windows and some network disks cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@dataclass(frozen=True)
class Format(Generic[T]):
    """A kind of stored file. Each file of that kind holds its name and version.

    Git may have joined two clones' files by keeping the lines of both, so a header or a whole
    document can come twice. A `mergeable` document has a line for each field, to stay valid then.
    """

    name: str
    version: int
    record: type[T]
    mergeable: bool = False

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.record)

    @property
    def _stamp(self) -> dict[str, object]:
        return {"format": f"mmmlu.{self.name}", "version": self.version}

    @property
    def header(self) -> bytes:
        return json.dumps(self._stamp).encode() + b"\n"

    def line(self, record: T) -> bytes:
        return self._adapter.serializer.to_json(record, exclude_defaults=True) + b"\n"

    def parse(self, content: bytes, path: Path, line: int | None = None) -> T:
        try:
            record: T = self._adapter.validator.validate_json(content)
        except ValidationError as error:
            first = error.errors()[0]
            cause = " ".join((*map(str, first["loc"]), first["msg"]))
            raise _damaged(path, line, cause) from error
        return record

    def check_header(self, content: bytes, path: Path) -> None:
        try:
            header = json.loads(content)
            name, version = header["format"], int(header["version"])
        except json.JSONDecodeError as error:
            raise _damaged(path, error.lineno, error.msg) from error
        except (ValueError, KeyError, TypeError) as error:
            raise _damaged(path, 1, "no format and version") from error
        if name != self._stamp["format"]:
            raise _damaged(path, 1, f"its format is {name}")
        if version > self.version:
            raise file_error(
                path,
                f"was written by a newer mmmlu (format version {version}; this one reads up to "
                f"{self.version}). Upgrade mmmlu to open it.",
            )

    def read_lines(self, path: Path) -> list[T]:
        with path.open("rb") as lines:
            header = lines.readline().removeprefix(BOM_UTF8).strip()
            self.check_header(header, path)
            return [
                self.parse(line, path, number)
                for number, line in enumerate(map(bytes.strip, lines), 2)
                if line and line != header
            ]

    def write_lines(self, path: Path, records: Iterable[T]) -> None:
        write_atomically(path, self.header + b"".join(map(self.line, records)))

    def read_document(self, path: Path) -> T:
        content = path.read_bytes().removeprefix(BOM_UTF8)
        if self.mergeable and not _CONFLICT_MARK.search(content):
            content = _DOCUMENT_START.split(content)[-1]
        self.check_header(content, path)
        return self.parse(content, path)

    def write_document(self, path: Path, record: T) -> None:
        write_atomically(path, self.document(record))

    def document(self, record: T) -> bytes:
        fields = self._adapter.dump_python(record, mode="json")
        if self.mergeable:
            # The last line has no comma, so it must be one that never differs.
            pairs = (fields | self._stamp).items()
            lines = (f' "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in pairs)
            document = "{\n" + ",\n".join(lines) + "\n}"
        else:
            document = json.dumps(self._stamp | fields, ensure_ascii=False, indent=1)
        return document.encode() + b"\n"


def _damaged(path: Path, line: int | None, cause: str) -> MmmluError:
    if path.is_file() and _CONFLICT_MARK.search(path.read_bytes()):
        return _in_conflict(path)
    problem = f"the file is damaged ({cause}). Restore it from git or a backup, or fix it by hand."
    return file_error(path, problem, line=line)


def _in_conflict(path: Path) -> MmmluError:
    name = shlex.quote(str(path))
    if path.suffix == ".jsonl" and "translations" in path.parts:
        advice = "Keep the work of both sides, by removing git's marker lines"
        command = f"perl -ni -e 'print unless /^[<|=>]{{7}}/' {name}"
    else:
        advice = "Keep one side whole (yours here; --theirs keeps the other)"
        command = f"git checkout --ours {name}"
    return file_error(path, f"has a git merge conflict. {advice}:\n  {command} && git add {name}")
