"""Users' text in a Markdown file, such as a report or a data card."""

import re

# An underscore inside a word and a bracket that opens no link are plain text already.
_MARKUP = re.compile(r"[\\`*|~$&]|<(?!\d)|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")


def escape_markdown(text: str) -> str:
    """The text on one line, with a backslash before all that Markdown would act on."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
