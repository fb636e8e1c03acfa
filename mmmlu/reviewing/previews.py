"""The line that stands for an item in a list. It starts where the item differs from the rest."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from os.path import commonprefix

from mmmlu.items import ItemText

_LENGTH = 140
# A narrow list shows about 40 characters, so two items must differ well before that.
_LONGEST_SHARED_START = 32
_LONGEST_LEAD_IN = 20
_WORD_START = re.compile(r"(?<=\s)\S")


class Previews:
    """Many items open with the same instruction or passage, which would fill each preview."""

    def __init__(self, texts: Iterable[ItemText]) -> None:
        self._lines = sorted(set(map(_joined, texts)))

    def of(self, text: ItemText) -> str:
        line = _joined(text)
        place = bisect_left(self._lines, line)
        neighbours = self._lines[max(place - 1, 0) : place] + self._lines[place + 1 : place + 2]
        starts = (commonprefix((line, other)) for other in neighbours)  # noqa: RUF071
        shared = max(map(len, starts), default=0)
        if shared <= _LONGEST_SHARED_START:
            return _one_line(line)
        word = _WORD_START.search(line, shared - _LONGEST_LEAD_IN, shared + 1)
        start = word.start() if word else shared - _LONGEST_LEAD_IN
        return f"… {_one_line(line[start:])}"


def _joined(text: ItemText) -> str:
    return " · ".join((text.question, *text.choices))


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_LENGTH]
