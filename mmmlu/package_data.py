"""Where the files that ship with the package are, and where downloads are kept."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from mmmlu.hashing import digest, file_digest

DATA = Path(__file__).parent / "data"


@cache
def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / name).read_text(encoding="utf-8"))


@cache
def code_digest(*patterns: str) -> str:
    """A hash of these files of the package, to key what is cached for as long as they last."""
    files = (file for pattern in patterns for file in DATA.parent.glob(pattern))
    return digest(sorted(map(file_digest, files)))


def shipped(folder: str) -> Path:
    """A folder whose master copy is at the root of the checkout, and inside a built wheel."""
    in_checkout = DATA.parents[1] / folder
    return DATA / folder if (DATA / folder).is_dir() else in_checkout


def user_cache() -> Path:
    """Shared by all workspaces, and safe to delete."""
    if chosen := os.environ.get("MMMLU_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mmmlu"
