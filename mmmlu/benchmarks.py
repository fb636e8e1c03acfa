"""The English exams: their items and subjects, read from a file, a folder or the hub."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, TypeVar

import regex

from mmmlu.errors import MmmluError, UsageError, file_error
from mmmlu.formats.questions import QuestionRow, read_questions
from mmmlu.formats.rows import Table
from mmmlu.formats.sources import (
    HUB_PREFIX,
    SPLIT_WORD,
    TableSource,
    find_split,
    folder_split,
    named_split,
    open_source,
)
from mmmlu.formats.tables import read_tables
from mmmlu.hashing import digest
from mmmlu.items import LETTERS, SPLITS, Item, Split
from mmmlu.package_data import DATA, read_toml, user_cache
from mmmlu.progress import log, some_of

SAMPLE = "sample"

_TRAINING_DATA = re.compile(r"(?<![a-z])train(?![a-z])", re.IGNORECASE)
_UNNAMED_SHEET = re.compile(r"(sheet|tabelle|feuil|hoja)\s*\d*", re.IGNORECASE)
_ROWS_TO_TELL_THE_LANGUAGE = 200
_ENGLISH_WORD = re.compile(
    r"\b(?:the|what|which|who|how|where|when|why|and|that|this|with|from|are|does|it)\b", re.I
)
_HUB_ADVICE = "Pass --source PATH (or set MMMLU_SOURCE, for mmlu) to read a local copy of the exam."


def _categories(table: str) -> dict[str, str]:
    groups: dict[str, list[str]] = read_toml("benchmarks.toml")[table]
    return {subject: category for category, subjects in groups.items() for subject in subjects}


MMLU_SUBJECTS = _categories("subjects")
CATEGORY_OF = MMLU_SUBJECTS | _categories("disciplines")
CATEGORIES = tuple(dict.fromkeys(MMLU_SUBJECTS.values()))


class ItemRecord(Protocol):
    """A stored record: the id that its item had, and the hash of that item's English."""

    @property
    def id(self) -> str: ...
    @property
    def english(self) -> str: ...


R = TypeVar("R", bound=ItemRecord)


@dataclass(frozen=True)
class Benchmark:
    """A loaded exam. `revision` is a hash of the items and keys, the same for every file layout.

    `renamed` leads from the hash that release 0.1 gave an item, by keeping the spaces after a
    file's separators, to its hash today.
    """

    name: str
    source: str
    revision: str
    items: tuple[Item, ...]
    categories: Mapping[str, str]
    renamed: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def by_id(self) -> dict[str, Item]:
        return {item.id: item for item in self.items}

    @cached_property
    def by_hash(self) -> dict[str, list[Item]]:
        groups = defaultdict(list)
        for item in self.items:
            groups[item.text.hash].append(item)
        return dict(groups)

    @cached_property
    def splits(self) -> set[Split]:
        return {item.split for item in self.items}

    @property
    def exam_split(self) -> Split:
        """The split that is scored unless another is named. MMLU-CF publishes no test split."""
        return "test" if "test" in self.splits else "val" if "val" in self.splits else "dev"

    @property
    def shot_split(self) -> Split:
        """Where shots come from. MMLU-Pro has no dev split, and keeps them in val."""
        in_val = "dev" not in self.splits and self.splits >= {"val", "test"}
        return "val" if in_val else "dev"

    def has_revision(self, revision: str) -> bool:
        """Whether a stored revision is of these items, as they are read today or once were."""
        earlier = {today: old for old, today in self.renamed.items()}
        return revision in (self.revision, _revision(self.items, earlier))

    def place(self, records: Iterable[R]) -> tuple[dict[str, list[R]], list[R]]:
        """Group records by their item's id today, following moved rows; the rest are stale."""
        placed: dict[str, list[R]] = defaultdict(list)
        moved: dict[tuple[str, str], list[R]] = defaultdict(list)
        for record in records:
            item = self.by_id.get(record.id)
            english = self.renamed.get(record.english, record.english)
            if item and item.text.hash == english:
                placed[record.id].append(record)
            else:
                moved[record.id, english].append(record)
        stale: list[R] = []
        for (old_id, english), group in moved.items():
            if twins := self.by_hash.get(english):
                section = old_id.rpartition("/")[0] + "/"
                home = min(twins, key=lambda t: (not t.id.startswith(section), t.id in placed))
                placed[home.id] += group
            else:
                stale += group
        return dict(placed), stale


def subject_key(spelling: str) -> str:
    """What stays the same between `College Physics` and `college_physics`."""
    return re.sub(r"[\s_/\\-]+", "_", spelling.strip().casefold())


def default_source(name: str) -> str:
    if name == SAMPLE:
        return str(DATA / SAMPLE)
    known = read_toml("benchmarks.toml")["benchmarks"]
    if name not in known:
        raise UsageError(
            f"Unknown benchmark '{name}'. Choose from {', '.join(known)} and {SAMPLE}, "
            "or say where its English items are with --source PATH."
        )
    return f"{HUB_PREFIX}{known[name]['dataset']}"


def load_benchmark(name: str, source: str) -> Benchmark:
    """Read an exam from a path or `hf:NAME`."""
    return read_benchmark(name, source, exam_paths(source))


def exam_paths(source: str) -> list[Path]:
    """The files that hold an exam's items, after any download."""
    is_on_hub = source.startswith(HUB_PREFIX)
    path = _hub_copy(source.removeprefix(HUB_PREFIX)) if is_on_hub else Path(source)
    if not path.exists():
        raise MmmluError(
            f"The English items are not at {path}. Say where they are with --source PATH."
        )
    # The hub's layout holds each item twice: under its subject, and under all/.
    files = open_source(path / "all" if (path / "all").is_dir() else path)
    names = _exam_files(files) if path.is_dir() else files.names
    return [files.fetch(names) / name for name in names]


def read_benchmark(name: str, source: str, paths: Iterable[Path]) -> Benchmark:
    tables = [table for path in paths for table in read_tables(path)]
    rows = read_questions(tables, name_unread=True)
    if not rows:
        raise file_error(source, "holds no questions. Check the path given to --source.")
    items, categories = _numbered_items(_with_subjects(_with_splits(rows), name))
    _warn_of_empty_questions(rows)
    if not _may_be_english([item.text.question for item in items]):
        log.warning(
            "The questions in %s do not look English, but are scored and translated as English. "
            "Give --source the English exam, and bring in its translations with 'mmmlu import'.",
            source,
        )
    renamed = _padded_hashes(tables, rows)
    return Benchmark(name, source, _revision(items, {}), items, categories, renamed)


def _revision(items: Sequence[Item], other_hashes: Mapping[str, str]) -> str:
    return digest([(i.id, other_hashes.get(i.text.hash, i.text.hash), i.answer) for i in items])


def _warn_of_empty_questions(rows: Sequence[QuestionRow]) -> None:
    if empty := [f"{row.path}, line {row.line}" for row in rows if not row.text.question.strip()]:
        log.warning(
            "The question is empty, so only the options are asked: %s. Write it or remove it.",
            some_of(empty),
        )


def _may_be_english(questions: Sequence[str]) -> bool:
    """False if most letters are not Latin, or hardly any sentence has a common English word."""
    sample = questions[:: 1 + len(questions) // _ROWS_TO_TELL_THE_LANGUAGE]
    text = " ".join(sample)
    if len(regex.findall(r"\p{Latin}", text)) < len(regex.findall(r"\p{L}", text)) / 2:
        return False
    sentences = [one for one in sample if len(regex.findall(r"\p{L}{2,}", one)) >= 5]
    english = sum(bool(_ENGLISH_WORD.search(one)) for one in sentences)
    return len(sentences) < 2 or english >= len(sentences) / 5


def _padded_hashes(tables: Sequence[Table], rows: Sequence[QuestionRow]) -> dict[str, str]:
    """See `Benchmark.renamed`. Without it, what was stored for such a file would be stale."""
    if padded := [table.padded for table in tables if table.padded]:
        today = {(row.path, row.line): row.text.hash for row in rows}
        with suppress(MmmluError):
            earlier = {(row.path, row.line): row.text.hash for row in read_questions(padded)}
            return {earlier[at]: today[at] for at in earlier.keys() & today.keys()}
    return {}


def _exam_files(folder: TableSource) -> list[str]:
    """The files that name a split, or all of them if none does."""
    names = [name for name in folder.names if "auxiliary_train" not in name]
    of_a_split = [name for name in names if SPLIT_WORD.search(name)]
    # Files of another kind are settings and notes, such as MMLU's categories.json.
    kinds = tuple({Path(name).suffix for name in of_a_split})
    rest = {name for name in names if name.endswith(kinds)} - {*of_a_split}
    if left_out := sorted(name for name in rest if not _TRAINING_DATA.search(name)):
        log.warning("Left out of the exam, since they name no split: %s.", some_of(left_out))
    return of_a_split or names


def _with_splits(rows: Sequence[QuestionRow]) -> list[QuestionRow]:
    """Give rows their split. Rows for training are dropped, unless there are no others."""
    kept = [row for row in rows if not row.for_training] or [*rows]
    if len(kept) < len(rows):
        log.warning("%s rows of the train split were left out of the exam.", len(rows) - len(kept))
    # An exam that lies in someone's ~/dev is not a dev split.
    by_chance = all(row.split == "dev" for row in kept) and all(
        map(folder_split, {row.path for row in kept})
    )
    for row in kept:
        if by_chance or not row.split:
            row.split = named_split(row.sheet)
    return kept


def _with_subjects(rows: Sequence[QuestionRow], exam_name: str) -> Sequence[QuestionRow]:
    """Give rows that have no subject the name of their sheet, file or folder."""
    tables = {(row.path, row.sheet) for row in rows}
    sheets = Counter(path for path, _ in tables)
    folders = {path.parent for path in sheets if not find_split(path.parent.name)}

    def table_subject(path: Path, sheet: str) -> str:
        is_titled = sheets[path] > 1 and not _UNNAMED_SHEET.fullmatch(sheet)
        if subject_key(sheet) in CATEGORY_OF:
            return sheet
        if is_titled and (title := SPLIT_WORD.split(sheet)[0].strip(" _-")):
            return title
        if not SPLIT_WORD.match(path.stem):
            return path.stem
        return path.parent.name if len(folders) > 1 else exam_name

    named = {table: table_subject(*table) for table in tables}
    for row in rows:
        if not row.subject and not row.category:
            row.subject = named[row.path, row.sheet]
    return rows


def _numbered_items(rows: Sequence[QuestionRow]) -> tuple[tuple[Item, ...], dict[str, str]]:
    """Give each row its id, and each subject its category."""
    items: dict[str, Item] = {}
    categories: dict[str, str] = {}
    counts: Counter[tuple[str, Split]] = Counter()
    spellings: dict[str, str] = {}
    for row in rows:
        subject, split = _subject(row, spellings), row.split or "test"
        number = counts[subject, split] if row.index is None else row.index
        counts[subject, split] += 1
        item = Item(subject, split, number, row.text, _checked_key(row), row.reasoning)
        if items.setdefault(item.id, item) is not item:
            problem = f"a second row has the id {item.id}. Give each row its own number."
            raise file_error(row.path, problem, line=row.line)
        own_category = row.category if row.subject else None
        categories.setdefault(subject, own_category or CATEGORY_OF.get(subject, "other"))
    ordered = sorted(items.values(), key=lambda i: (i.subject, SPLITS.index(i.split), i.row))
    return tuple(ordered), dict(sorted(categories.items()))


def _subject(row: QuestionRow, spellings: dict[str, str]) -> str:
    """`Safety rules` and `safety_rules` are one subject, under the spelling that came first."""
    spelling = (row.subject or row.category or "").strip()
    key = subject_key(spelling)
    return key if key in CATEGORY_OF else spellings.setdefault(key, re.sub(r"[/\\]", "_", spelling))


def _checked_key(row: QuestionRow) -> int:
    count = len(row.text.choices)
    if not 1 <= count <= len(LETTERS):
        problem = f"the row has {count} options. Give it from 1 to {len(LETTERS)}."
    elif row.answer is None or not 0 <= row.answer < count:
        problem = f"the key is missing or names no option. Use A to {LETTERS[count - 1]}."
    else:
        return row.answer
    raise file_error(row.path, problem, line=row.line)


def _hub_copy(dataset: str) -> Path:
    """A cached folder with a Parquet file for each split. Later commands need no network."""
    known = read_toml("benchmarks.toml")["benchmarks"].values()
    pin: dict[str, str] = next((entry for entry in known if entry["dataset"] == dataset), {})
    folder = user_cache() / "benchmarks" / digest(dataset, pin)
    if not folder.is_dir():
        _download(dataset, pin.get("config"), pin.get("revision"), folder)
    return folder


def _download(dataset: str, config: str | None, revision: str | None, folder: Path) -> None:
    from mmmlu.hub import dataset_info

    commit = dataset_info(dataset, advice=_HUB_ADVICE, revision=revision).sha
    import datasets

    try:
        splits = datasets.load_dataset(dataset, config, revision=commit)
    except (ValueError, OSError, datasets.exceptions.DatasetsError) as error:
        raise MmmluError(f"Cannot load the data set {dataset}: {error} {_HUB_ADVICE}") from error
    names = [name for name in splits if find_split(name.rpartition("_")[2])]
    # MMLU-CF gives each item twice: in `val`, and with its subject in `Law_val`.
    names = [name for name in names if "_" in name] or names or list(splits)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as staging:
        for name in names:
            splits[name].to_parquet(Path(staging, f"{name}.parquet"))
        if not folder.is_dir():  # Another command may have been quicker.
            Path(staging).rename(folder)
