"""Patterns that are compiled when they are first used.

The `regex` library takes about a millisecond to compile one, and most commands use few of them.
"""

from typing import Any, cast

import regex


def lazy_regex(pattern: str) -> regex.Pattern[str]:
    """Like `regex.compile`, for a pattern that is defined when its module is imported."""
    return cast("regex.Pattern[str]", _LazyPattern(pattern))


class _LazyPattern:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def __getattr__(self, name: str) -> Any:
        # Once it is set, Python finds the compiled pattern's method without coming here.
        found = getattr(regex.compile(self.pattern), name)
        setattr(self, name, found)
        return found
