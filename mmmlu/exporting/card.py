"""The card of an exported folder: what it holds, how it was made and checked, and its limits.

Each language's facts lie beside its files, so a later export of others still describes it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mmmlu.exporting.layouts import TEMPLATES, group_name
from mmmlu.exporting.rows import ExportRow, LanguageRows
from mmmlu.flags import SEVERITIES
from mmmlu.items import SPLITS
from mmmlu.languages import ENGLISH, find_language, language_name
from mmmlu.package_data import read_toml
from mmmlu.store.exam import Exam
from mmmlu.store.files import Format
from mmmlu.text.markdown import escape_markdown
from mmmlu.version import __version__

README = "README.md"
FACTS_NAME = ".mmmlu-card.json"
PART_FOLDERS = {"dataset": "data", "lm-eval": "tasks"}

_MARK = "<!-- Written by mmmlu export"
_COMMONEST_CHECKS = 3


@dataclass(frozen=True)
class TextSource:
    """A model or a delivery, and how many rows have its text."""

    name: str
    origin: str
    licence: str
    count: int


@dataclass(frozen=True)
class CardFacts:
    """What the card says of one language. The mappings count rows.

    `flagged` counts a row under its worst open flag, and `checks` under each check with a serious
    one. `error_rate` is in sentences. `licence` is the one that the publisher chose, if any.
    """

    benchmark: str
    revision: str
    splits: Mapping[str, int]
    english_items: int
    origins: Mapping[str, int]
    review: Mapping[str, int]
    verified: int
    left_out: Mapping[str, int]
    sources: tuple[TextSource, ...]
    checked: int
    encoders: Mapping[str, int]
    back_translators: Mapping[str, int]
    judges: Mapping[str, int]
    flagged: Mapping[str, int]
    checks: Mapping[str, int]
    error_rate: tuple[str, ...]
    licence: str
    reviewers: tuple[str, ...]

    @property
    def count(self) -> int:
        return sum(self.splits.values())


FACTS = Format("card-facts", 1, CardFacts)


def card_facts(exam: Exam, language: LanguageRows, licence: str | None) -> CardFacts:
    rows = language.rows
    splits = Counter[str](row.item.split for row in rows)
    scores = [row.scores for row in rows if row.scores]
    worst = (min((f.severity for f in r.flags), key=SEVERITIES.index) for r in rows if r.flags)
    checks = Counter(c for row in rows for c in sorted({f.check for f in row.flags if f.serious}))
    return CardFacts(
        benchmark=exam.benchmark.name,
        revision=exam.benchmark.revision,
        splits=splits,
        english_items=sum(item.split in splits for item in exam.benchmark.items),
        origins=Counter(row.origin for row in rows),
        review=Counter(row.review for row in rows),
        verified=sum(row.verified for row in rows),
        left_out={reason: len(ids) for reason, ids in language.left_out.items()},
        sources=_sources(rows),
        checked=len(scores),
        encoders=_by_model(s.similarity.model for s in scores if s.similarity),
        back_translators=_by_model(s.round_trip.author for s in scores if s.round_trip),
        judges=_by_model(row.judge for row in rows if row.judge),
        flagged=Counter[str](worst),
        checks=dict(checks.most_common(_COMMONEST_CHECKS)),
        error_rate=tuple(language.error_rate.describe() if language.error_rate else ()),
        licence=licence or "",
        reviewers=tuple(sorted({name for row in rows for name in row.reviewers or ()})),
    )


def _sources(rows: Sequence[ExportRow]) -> tuple[TextSource, ...]:
    counts = Counter((row.author, row.origin, row.licence) for row in rows if row.author)
    return tuple(
        TextSource(_public_name(author), origin, licence, count)
        for (author, origin, licence), count in counts.most_common()
    )


def _by_model(names: Iterable[str]) -> dict[str, int]:
    return {_public_name(name): count for name, count in Counter(names).most_common()}


def _public_name(name: str) -> str:
    """A local model or file goes by its last part: the rest of a path may name its user."""
    is_path = PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute()
    return PureWindowsPath(name).name if is_path else name


def is_export(folder: Path) -> bool:
    readme = folder / README
    has_mark = readme.is_file() and _MARK.encode() in readme.read_bytes()
    return has_mark or any(folder.glob(f"*/*/{FACTS_NAME}"))


@dataclass(frozen=True)
class _Part:
    """One language in one layout. The first release exported no `facts`."""

    tag: str
    is_tasks: bool
    splits: Sequence[str]
    facts: CardFacts | None


def render_card(folder: Path, exam: Exam, new: Mapping[Path, CardFacts]) -> bytes:
    """The card for the `new` parts, by their folders, and for those that are there already."""
    parts = _parts(folder, new)
    facts = [part.facts for part in parts if part.facts]
    credits = read_toml("export/credits.toml")
    names = dict.fromkeys(each.benchmark for each in facts)
    exams = [credits["exams"].get(name, {"title": name}) for name in names]
    groups = [
        group_name(part.facts.benchmark if part.facts else exam.benchmark.name, part.tag)
        for part in parts
        if part.is_tasks
    ]
    configs = [part for part in parts if not part.is_tasks]
    has_both = bool(groups and configs)
    labelled = {
        f"{language_name(p.tag)} (`{p.tag}`{', tasks' * (has_both and p.is_tasks)})": p
        for p in parts
    }
    translated = {label: p for label, p in labelled.items() if p.tag != ENGLISH}
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"cell": escape_markdown, "n": "{:,}".format, "listed": _listed}
    card = environment.get_template("card.md.jinja").render(
        title=" and ".join(each["title"] for each in exams),
        exams=exams,
        revisions=list(dict.fromkeys(each.revision for each in facts)),
        tags=list(dict.fromkeys(part.tag for part in parts)),
        configs=configs,
        example=next((part for part in configs if part.facts and part.tag != ENGLISH), None),
        groups=groups,
        languages={label: p.facts for label, p in translated.items() if p.facts},
        undescribed=[label for label, p in translated.items() if not p.facts],
        licences=_licence_ids(parts, credits["exams"], credits["hub_licences"]),
        chosen_licences=sorted({each.licence for each in facts} - {""}),
        reviewers=sorted({name for each in facts for name in each.reviewers}),
        version=__version__,
        mark=f"{_MARK}. A later export moves this file aside if it was changed. -->",
    )
    return card.encode()


def _parts(folder: Path, new: Mapping[Path, CardFacts]) -> list[_Part]:
    there = (path for name in PART_FOLDERS.values() for path in folder.glob(f"{name}/*/"))
    parts = []
    for path in sorted({*new, *there}):
        is_tasks = path.parent.name == PART_FOLDERS["lm-eval"]
        splits: list[str] = [split for split in SPLITS if (path / f"{split}.parquet").is_file()]
        if path in new:
            parts.append(_Part(path.name, is_tasks, list(new[path].splits), new[path]))
        elif find_language(path.name) and (splits or (path / "_group.yaml").is_file()):
            described = path / FACTS_NAME
            facts = FACTS.read_document(described) if described.is_file() else None
            kept = [split for split in splits if not facts or split in facts.splits]
            parts.append(_Part(path.name, is_tasks, kept, facts))
    return parts


def _licence_ids(
    parts: Sequence[_Part], exams: Mapping[str, Mapping[str, str]], known: str
) -> list[str]:
    """The hub's ids for the chosen licence, or else for each one that the text comes under."""
    stated = []
    for facts in (part.facts for part in parts):
        if facts is None or facts.licence:
            stated.append(facts.licence if facts else "")
        else:
            stated.append(exams.get(facts.benchmark, {}).get("licence", ""))
            stated += [source.licence for source in facts.sources]
    ids = (re.sub(r"[\s_]+", "-", licence.strip().lower()) or "unknown" for licence in stated)
    return sorted({id_ if re.fullmatch(known, id_, re.VERBOSE) else "other" for id_ in ids})


def _listed(counts: Mapping[str, int]) -> str:
    named = (f"{escape_markdown(name)} ({count:,})" for name, count in counts.items())
    return ", ".join(named) or "none"
