"""An exam: a benchmark in a workspace, and the part of it that a command covers."""

import heapq
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from shlex import join

from filelock import FileLock, Timeout

from mmmlu.benchmarks import SAMPLE, Benchmark, default_source, load_benchmark, subject_key
from mmmlu.errors import MmmluError, UsageError, unknown
from mmmlu.formats.sources import HUB_PREFIX
from mmmlu.garbage import rarely_collected
from mmmlu.hashing import digest
from mmmlu.items import Item, Split
from mmmlu.languages import ENGLISH, Languages, find_language, parse_languages
from mmmlu.package_data import user_cache
from mmmlu.progress import log
from mmmlu.store.cache import ResultCache
from mmmlu.store.english import load_english
from mmmlu.store.files import Format, write_atomically

_BENCHMARK_NAME = re.compile(r"\w[\w.-]{0,79}")

_SCRATCH = ".mmmlu"
_SOURCES = "sources.sqlite"
_GIT_ATTRIBUTES = b"""\
# Written by mmmlu. A merge keeps the lines of both sides, and mmmlu decides which of them count.
*.json text eol=lf
*.jsonl text eol=lf merge=union
benchmark.json merge=union
delivery.json merge=union
*.withdrawn.json merge=union
norms.json merge=union
"""

_SKETCH_SIZE = 64
_SHARE_OF_THE_SAME_EXAM = 0.5


@dataclass(frozen=True)
class Exam:
    """The first argument of every job. `open_exam` makes one."""

    workspace: Path
    benchmark: Benchmark
    split: Split | None = None
    subjects: tuple[str, ...] = ()
    limit: int | None = None

    def items(self, *, with_shots: bool = False) -> list[Item]:
        """The chosen split, or the exam's own. `with_shots` adds the shots if none was chosen."""
        splits = {self.split or self.benchmark.exam_split}
        if with_shots and not self.split:
            splits.add(self.benchmark.shot_split)
        return [item for item in self.items_of_any_split() if item.split in splits]

    def items_of_any_split(self) -> list[Item]:
        """Every item that `split`, `subjects` and `limit` allow. Shots are never cut."""
        seen: Counter[tuple[str, Split]] = Counter()
        chosen = []
        for item in self.benchmark.items:
            seen[item.subject, item.split] += 1
            is_shot = item.split == self.benchmark.shot_split != self.benchmark.exam_split
            if (
                self.split in (None, item.split)
                and (not self.subjects or item.subject in self.subjects)
                and (not self.limit or is_shot or seen[item.subject, item.split] <= self.limit)
            ):
                chosen.append(item)
        return chosen

    def folder(self, lang: str) -> Path:
        return self.workspace / "translations" / self.benchmark.name / lang

    def languages(self) -> list[str]:
        """The languages that the workspace has text in. One only sent to a vendor has none yet."""
        parts = self.folder(ENGLISH).parent.glob("*/*/")
        names = {part.parent.name for part in parts if part.name != "handoffs"}
        return sorted(name for name in names if find_language(name) == name != ENGLISH)

    def select_languages(self, lang: Languages) -> list[str]:
        """Read `--lang` for a job on existing translations. English passes only if it is named."""
        present = self.languages()

        def everything() -> list[str]:
            if not present:
                raise self.no_translations()
            return present

        tags = parse_languages(lang, everything)
        for tag in tags:
            if tag != ENGLISH and tag not in present:
                raise self.no_translations(tag)
        return tags

    def no_translations(self, lang: str | None = None) -> MmmluError:
        return no_translations(self.benchmark.name, lang, self._flags())

    def first_commands(self, lang: str) -> list[str]:
        return _first_commands(self.benchmark.name, lang, self._flags())

    def command(self, name: str, lang: str) -> str:
        """A command line to suggest to the user, for the same items."""
        return _command_line(name, lang, self._flags())

    def whole(self) -> "Exam":
        return Exam(self.workspace, self.benchmark)

    def cache(self, name: str) -> ResultCache:
        return _cache(self.workspace, name)

    def warn_once(self, message: str) -> None:
        """Warn of something stored, which one command may read several times."""
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning("%s", message)

    @cached_property
    def _warnings(self) -> set[str]:
        return set()

    @contextmanager
    def lock(self, job: str, name: str) -> Iterator[None]:
        """Keep a second `job` off the same language or run. The lock dies with its process."""
        path = _scratch(self.workspace) / "locks" / f"{job}-{self.benchmark.name}-{name}.lock"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(path).acquire(blocking=False)
        except Timeout as error:
            raise MmmluError(
                f"Another 'mmmlu {job}' is working on {name} in this workspace. "
                "Wait for it to end, then run this again."
            ) from error
        with held:
            yield

    def _flags(self) -> list[str]:
        """The flags that repeat this choice of exam and items."""
        name = self.benchmark.name
        # Beside another benchmark, mmmlu.toml may have made that one the default.
        is_default = name == "mmlu" and not other_benchmarks(self.workspace, name)
        chosen = {
            "--benchmark": None if is_default else name,
            # Naming the exam's own split would leave out its shots.
            "--split": None if self.split == self.benchmark.exam_split else self.split,
            "--subjects": ",".join(self.subjects),
            "--limit": self.limit,
        }
        return [word for flag, value in chosen.items() if value for word in (flag, str(value))]


def _cache(workspace: Path, name: str) -> ResultCache:
    return ResultCache(_scratch(workspace) / f"{name}.sqlite")


def _scratch(workspace: Path) -> Path:
    folder = workspace / _SCRATCH
    if os.access(workspace, os.W_OK):
        write_atomically(folder / ".gitignore", b"*\n")
    return folder


def prepare_for_merging(workspace: Path) -> None:
    """Tell git how to merge stored files. Call it before writing one that two clones can change."""
    path = workspace / "translations" / ".gitattributes"
    if not path.exists():
        write_atomically(path, _GIT_ATTRIBUTES)


@rarely_collected()
def open_exam(
    workspace: Path | str = ".",
    *,
    benchmark: str = "mmlu",
    source: Path | str | None = None,
    split: Split | None = None,
    subjects: str | Sequence[str] | None = None,
    limit: int | None = None,
    remember: bool = True,
) -> Exam:
    """Load a benchmark's English items for a workspace.

    The source is `source`, else `MMMLU_SOURCE` (for `mmlu`), else the one that the workspace
    remembers, else the benchmark's own. `remember=False` writes nothing.
    """
    if not _BENCHMARK_NAME.fullmatch(benchmark):
        raise UsageError(
            f"'{benchmark}' cannot name a benchmark. Use letters, digits, '-' and '_', "
            "and give a path to --source."
        )
    if limit is not None and limit < 1:
        raise UsageError(f"--limit is {limit}. Pass 1 or more, or leave it out.")
    if source is None and benchmark == "mmlu":
        source = os.environ.get("MMMLU_SOURCE") or None
    root = Path(workspace)
    loaded = _load_remembered(root, benchmark, None if source is None else str(source), remember)
    if split and split not in loaded.splits:
        raise unknown(f"split of {benchmark}", split, loaded.splits)
    return Exam(root, loaded, split, _subjects(loaded, subjects or ()), limit)


def other_benchmarks(workspace: Path, name: str) -> list[str]:
    folders = (workspace / "translations").glob("*/")
    return sorted(folder.name for folder in folders if folder.name != name)


def _subjects(benchmark: Benchmark, subjects: str | Sequence[str]) -> tuple[str, ...]:
    known = {subject_key(subject): subject for subject in benchmark.categories}
    spellings = subjects.split(",") if isinstance(subjects, str) else subjects
    keys = [subject_key(spelling) for spelling in spellings if spelling.strip()]
    for key in keys:
        if key not in known:
            raise unknown("subject", key, known.values())
    return tuple(dict.fromkeys(known[key] for key in keys))


@dataclass(frozen=True)
class RememberedSource:
    """Where a benchmark came from. `sketch`, its smallest item hashes, identifies the exam.

    `source` is empty for a path outside the workspace, which only its own machine remembers.
    """

    source: str
    sketch: tuple[str, ...]


SOURCE = Format("benchmark", 1, RememberedSource, mergeable=True)


def _load_remembered(workspace: Path, name: str, source: str | None, remember: bool) -> Benchmark:
    """Load a benchmark and remember its source. Another exam under the same name is refused."""
    if name == SAMPLE:
        if source is not None:
            raise UsageError(f"'{SAMPLE}' is built in. Give your exam another --benchmark name.")
        return load_benchmark(name, default_source(name))
    path = workspace / "translations" / name / "benchmark.json"
    known = SOURCE.read_document(path) if path.exists() else None
    if source is not None:
        place = _portable(source, workspace)
    else:
        place = _recall(workspace, name, known) if known else default_source(name)
    found = place if place.startswith(HUB_PREFIX) else str(workspace / place)
    if remember:
        benchmark = load_english(name, found, partial(_cache, workspace, "english"))
    else:
        benchmark = load_benchmark(name, found)
    is_new = known and place not in (known.source, _own_source(workspace, name))
    if known and is_new and not _same_exam(known.sketch, benchmark):
        raise UsageError(
            f"{source or place} is another exam than the '{name}' of this workspace, which came "
            f"from {known.source or 'outside it'}. Give it its own name with --benchmark NAME, "
            f"or delete {path} if the first was a mistake."
        )
    if remember:
        try:
            _remember(workspace, path, known, place, benchmark, is_given=source is not None)
        except OSError as error:
            log.warning("The source cannot be remembered in %s: %s.", path, error.strerror)
    return benchmark


def _remember(
    workspace: Path,
    path: Path,
    known: RememberedSource | None,
    place: str,
    benchmark: Benchmark,
    is_given: bool,
) -> None:
    """Keep a source that a clone can use in the file at `path`, and any other outside git."""
    name, is_outside = benchmark.name, Path(place).is_absolute()
    shared = known.source if known and is_outside else place
    # The first release kept such paths here. One that still serves is left as it is.
    if Path(shared).is_absolute() and (is_given or not known):
        shared = ""
    current = RememberedSource(shared, tuple(heapq.nsmallest(_SKETCH_SIZE, benchmark.by_hash)))
    # It is kept outside git too, since a colleague's --source takes it out of the file.
    own = place if is_outside else ""
    is_new = own != _own_source(workspace, name)
    if is_new:
        ResultCache(_scratch(workspace) / _SOURCES).save({name: own})
    if own and (is_new or is_given or current != known):
        with suppress(OSError):
            ResultCache(user_cache() / _SOURCES).save({digest(name, current.sketch): own})
    if current != known:
        prepare_for_merging(workspace)
        SOURCE.write_document(path, current)


def _recall(workspace: Path, name: str, known: RememberedSource) -> str:
    """The source last used here, else the shared one, else this user's copy of the same exam."""
    own = _own_source(workspace, name)
    if known.source and not (own and Path(own).exists()):
        return known.source
    if place := own or _load_source(user_cache(), digest(name, known.sketch)):
        return place
    raise UsageError(
        f"The English items of '{name}' are outside this workspace, and this machine does not "
        "know where. Say so once, with --source PATH or --source hf:NAME."
    )


def _own_source(workspace: Path, name: str) -> str:
    return _load_source(workspace / _SCRATCH, name)


def _load_source(folder: Path, key: str) -> str:
    try:
        return str(ResultCache(folder / _SOURCES).load([key]).get(key, ""))
    except OSError:
        return ""


def _portable(source: str, workspace: Path) -> str:
    """A source inside the workspace is kept relative, so that it travels with a clone."""
    if source.startswith(HUB_PREFIX):
        return source
    path, root = Path(source).expanduser().resolve(), workspace.resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def _same_exam(sketch: tuple[str, ...], benchmark: Benchmark) -> bool:
    """True for a corrected, enlarged or partial copy."""
    shared = sum(english in benchmark.by_hash or english in benchmark.renamed for english in sketch)
    comparable = sum(english <= max(sketch, default="") for english in benchmark.by_hash)
    return shared >= _SHARE_OF_THE_SAME_EXAM * max(1, min(len(sketch), comparable))


def _command_line(name: str, lang: str, flags: Sequence[str] = ()) -> str:
    return f"mmmlu {name} {join(['--lang', lang, *flags])}"


def _first_commands(benchmark: str, lang: str, flags: Sequence[str]) -> list[str]:
    """The two ways to get a language: import, and translate."""
    delivery = "hf:openai/MMMLU" if benchmark == "mmlu" else "PATH"
    return [_command_line(name, lang, flags) for name in (f"import {delivery}", "translate")]


def no_translations(benchmark: str, lang: str | None, flags: Sequence[str]) -> MmmluError:
    commands = _first_commands(benchmark, lang or "ja", flags)
    return MmmluError(
        f"This workspace has no {f'{lang} ' if lang else ''}translations of {benchmark} yet. "
        "Add some with one of:\n" + "\n".join(f"  {command}" for command in commands)
    )
