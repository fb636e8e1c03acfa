"""A list in a temporary file, so that a job over many languages holds one at a time."""

import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Generic, TypeVar

from mmmlu.garbage import rarely_collected

T = TypeVar("T")

_BYTES_KEPT_IN_MEMORY = 4_000_000


class DiskList(Generic[T]):
    """Reading a value makes a copy of it."""

    def __init__(self, values: Iterable[T] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_KEPT_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._bounds = array("q", [0])
        self.extend(values)

    def append(self, value: T) -> None:
        self.extend([value])

    def extend(self, values: Iterable[T]) -> None:
        try:
            self._file.seek(self._bounds[-1])
            for value in values:
                self._bounds.append(self._bounds[-1] + self._file.write(pickle.dumps(value)))
            self._file.flush()
        except OSError as error:
            # A full disk names no file.
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> T:
        start = self._file.seek(self._bounds[index])
        value: T = pickle.loads(self._file.read(self._bounds[index + 1] - start))
        return value

    def __iter__(self) -> Iterator[T]:
        return map(rarely_collected()(self.__getitem__), range(len(self)))


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()
