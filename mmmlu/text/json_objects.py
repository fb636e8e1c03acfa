"""JSON objects as text: written a line each, or found among a model's thinking and remarks."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from mmmlu.text.thinking import split_thinking

T = TypeVar("T")

# Each failure may have read to the end of the reply.
_MOST_FAILURES = 100
_OBJECT_START = re.compile(r'\{\s*"')
_ESCAPE = re.compile(r"\\([A-Za-z]+|.)", re.DOTALL)
_JSON_ESCAPE = re.compile(r'["\\/bfnrt]|u[0-9A-Fa-f]{4}')
_LATEX_COMMAND = re.compile(r"\\([A-Za-z]{2,})")
# `str.splitlines` takes these for line ends, but JSON does not escape them.
_OTHER_LINE_ENDS = "\x85\u2028\u2029"
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=vars)


def json_lines(records: Iterable[object]) -> str:
    """JSON Lines with no header, for outside scripts."""
    text = "\n".join([*map(_ENCODER.encode, records), ""])
    for end in _OTHER_LINE_ENDS:
        text = text.replace(end, f"\\u{ord(end):04x}")
    return text


def json_objects(
    reply: str, sources: Iterable[str], build: Callable[[list[tuple[str, Any]]], T]
) -> Iterator[T]:
    """Each outermost object, made by `build` from its pairs of key and value.

    `sources` are the texts that the reply may quote. They tell which backslashes are LaTeX.
    """
    text = _with_latex_escaped(split_thinking(reply).visible, sources)
    decoder = json.JSONDecoder(object_pairs_hook=build, strict=False)
    end = failures = 0
    for opening in _OBJECT_START.finditer(text):
        if opening.start() >= end and failures < _MOST_FAILURES:
            try:
                found, end = decoder.raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                failures += 1
                continue
            yield found


def _with_latex_escaped(text: str, sources: Iterable[str]) -> str:
    r"""Double the backslashes that a model left single.

    JSON refuses `\sqrt`, and reads a tab in `\times`.
    """
    commands = {name for source in sources for name in _LATEX_COMMAND.findall(source)}

    def escaped(found: re.Match[str]) -> str:
        is_json = found[1] not in commands and _JSON_ESCAPE.match(text, found.start(1))
        return found[0] if is_json else f"\\{found[0]}"

    return _ESCAPE.sub(escaped, text)
