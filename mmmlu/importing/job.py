"""Import a delivery, or withdraw one."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mmmlu.alignment.embeddings import CachedEmbedder
from mmmlu.errors import MmmluError, UsageError
from mmmlu.formats.rows import cell_text
from mmmlu.formats.spreadsheet_damage import guarded
from mmmlu.garbage import rarely_collected
from mmmlu.hashing import digest
from mmmlu.importing.own_rows import HELD_BACK, row_origin
from mmmlu.importing.plan import RowDecision, plan_import
from mmmlu.importing.sources import DeliveredFiles, read_delivered_files
from mmmlu.items import LETTERS
from mmmlu.languages import Languages
from mmmlu.models.load import SMALL_EMBEDDER
from mmmlu.progress import counted, log
from mmmlu.store import deliveries
from mmmlu.store.deliveries import Delivery, DeliveryOrigin, ImportedRecord
from mmmlu.store.entries import LanguageStore
from mmmlu.store.exam import Exam
from mmmlu.store.files import Format, write_atomically


@dataclass(frozen=True)
class Repair:
    """A change that import made to a row.

    `row` is the number that a spreadsheet shows, or the record's place in the file, from 1.
    """

    id: str
    row: int
    file: str
    kind: str
    reason: str


@dataclass(frozen=True)
class HeldBack:
    """A row that was not imported. `suggested_id` is its likeliest item, if it has one."""

    row: int
    file: str
    reason: str
    suggested_id: str | None = None


@dataclass(frozen=True)
class LanguageImport:
    """What became of one language's rows.

    `imported` counts the rows placed, and `unchanged` says that they were all here already.
    `outside` rows lie beyond `--split`, `--subjects` or `--limit`. `tidied` rows lost spaces at
    their ends or had their Unicode composed, which changes no word.
    """

    imported: int
    repaired: tuple[Repair, ...]
    held_back: tuple[HeldBack, ...]
    outside: int
    tidied: int
    delivery: str | None = None
    unchanged: bool = False
    held_back_file: Path | None = None


@dataclass(frozen=True)
class ImportResult:
    """What `import_translations` did, by language."""

    languages: dict[str, LanguageImport]
    dry_run: bool


@rarely_collected()
def import_translations(
    exam: Exam,
    lang: Languages,
    source: Path | str,
    *,
    origin: DeliveryOrigin = "human",
    licence: str | None = None,
    columns: str | Mapping[str, str] | None = None,
    encoding: str | None = None,
    embedding_model: str | None = SMALL_EMBEDDER,
    dry_run: bool = False,
) -> ImportResult:
    """Place the rows of a file, a folder or `hf:NAME` on their English items, and store them.

    Rows that cannot be placed with confidence are held back. `embedding_model` is loaded only
    for rows in doubt; with None, or `none`, they are held back too. `columns` maps roles and
    option letters to other column names. A row that says it is machine text stays so, whatever
    `origin` is. Each language is saved whole or not at all.
    """
    if origin not in ("human", "machine"):
        raise UsageError(f"The origin is '{origin}'. Pass human or machine.")
    embed = None
    if embedding_model and embedding_model.lower() != "none":
        embed = CachedEmbedder(embedding_model, None if dry_run else exam.cache("embeddings"))
    languages: dict[str, LanguageImport] = {}
    try:
        for files in read_delivered_files(
            exam, lang, source, licence=licence, columns=columns, encoding=encoding
        ):
            decisions = plan_import(exam, files.lang, files.rows, files.sections, embed)
            languages[files.lang] = _save(exam, files, decisions, origin, dry_run)
    except MmmluError:
        if languages and not dry_run:
            log.warning("Imported before the error, and kept: %s.", ", ".join(languages))
        raise
    return ImportResult(languages, dry_run)


def _save(
    exam: Exam,
    files: DeliveredFiles,
    decisions: Sequence[RowDecision],
    origin: DeliveryOrigin,
    dry_run: bool,
) -> LanguageImport:
    """Store the placed rows as a new delivery, unless the same content is current already."""
    result, records = _summary(files, decisions), _records(decisions, origin)
    content = digest([(r.id, r.english, r.text.hash, r.origin or origin) for r in records])
    if dry_run:
        same = _same_delivery(exam, files.lang, content, records, origin)
        return replace(result, delivery=same.name if same else None, unchanged=bool(same))
    with exam.lock("import", files.lang):
        delivery = _same_delivery(exam, files.lang, content, records, origin)
        result = replace(result, unchanged=bool(delivery))
        if held := [decision for decision in decisions if decision.doubt]:
            result = replace(result, held_back_file=_save_held_back(exam, files, held, origin))
        if records and not delivery:
            order = deliveries.newest_order(exam, files.lang) + 1
            time = deliveries.next_time(exam, files.lang)
            credit = files.source, files.hashes, files.licence
            delivery = Delivery(order, content, origin, *credit, time)
            report = {"report.jsonl": _report(result)}
            deliveries.save_delivery(exam, files.lang, delivery, records, report)
            if origin == "machine":
                _warn_if_here_as_human(exam, files)
        elif delivery and files.licence not in ("", delivery.licence):
            log.warning("To change the licence note of %s, withdraw it first.", delivery.name)
    return replace(result, delivery=delivery.name if delivery else None)


def _same_delivery(
    exam: Exam, lang: str, content: str, records: Sequence[ImportedRecord], origin: DeliveryOrigin
) -> Delivery | None:
    """The delivery with this content, unless other text of its kind has since taken its place."""
    same = deliveries.standing_delivery(exam, lang, content)
    if same is None:
        return None
    store = LanguageStore(exam, lang)

    def is_replaced(record: ImportedRecord) -> bool:
        is_machine = (record.origin or origin) == "machine"
        texts = store.translations(exam.benchmark.by_id[record.id])
        newest = [found.text.hash for found in texts if (found.origin == "machine") == is_machine]
        return newest[-1:] != [record.text.hash] or record.id in store.contested

    if replaced := sum(map(is_replaced, records)):
        log.info(
            "%s: this text is here as %s, but %s also had other text since. Importing it again "
            "makes it the newest.",
            lang,
            same.name,
            counted(replaced, "item"),
        )
    return None if replaced else same


def _warn_if_here_as_human(exam: Exam, files: DeliveredFiles) -> None:
    """Warn that importing files again as machine text does not undo their first import."""
    for earlier in deliveries.list_deliveries(exam, files.lang):
        is_same = earlier.origin == "human" and earlier.files == files.hashes
        if is_same and not deliveries.is_withdrawn(exam, files.lang, earlier):
            log.warning(
                "The same files are here as human text, which outranks this. To undo that, run: %s",
                exam.whole().command(f"import --withdraw {earlier.name}", files.lang),
            )


def _records(decisions: Sequence[RowDecision], origin: DeliveryOrigin) -> list[ImportedRecord]:
    placed = [(d.item, d.text, row_origin(d.row)) for d in decisions if d.item and d.text]
    placed.sort(key=lambda entry: (entry[0].subject, entry[0].split, entry[0].row))
    if origin == "human" and (count := sum(own == "machine" for _, _, own in placed)):
        log.info("Rows that say they are machine text stay so: %s.", f"{count:,}")
    return [
        ImportedRecord(item.id, item.text.hash, text, own if "human" == origin != own else None)
        for item, text, own in placed
    ]


def _summary(files: DeliveredFiles, decisions: Sequence[RowDecision]) -> LanguageImport:
    imported = [decision for decision in decisions if decision.text]
    repaired = [
        Repair(d.item.id, d.row.line, files.file_name(d.row), kind, reason)
        for d in imported
        for kind, reason in d.repairs
        if d.item
    ]
    held_back = [
        HeldBack(d.row.line, files.file_name(d.row), d.doubt, d.item.id if d.item else None)
        for d in decisions
        if d.doubt
    ]
    outside, tidied = len(files.rows) - len(decisions), sum(d.was_tidied for d in imported)
    return LanguageImport(len(imported), tuple(repaired), tuple(held_back), outside, tidied)


def _report(result: LanguageImport) -> bytes:
    """The delivery's report: one file that holds the repairs, and then the held-back rows."""
    repairs, held_back = Format("import-report", 1, Repair), Format("import-report", 1, HeldBack)
    lines = [*map(repairs.line, result.repaired), *map(held_back.line, result.held_back)]
    return repairs.header + b"".join(lines)


def _save_held_back(
    exam: Exam, files: DeliveredFiles, decisions: Sequence[RowDecision], origin: DeliveryOrigin
) -> Path:
    """Write the held-back sheet, named by its content. It is never written twice.

    Someone may be correcting the one that is there.
    """
    sheet = _held_back_sheet(files, decisions, origin)
    name = f"{digest(sheet.decode())[:8]}.csv"
    path = exam.workspace / "held-back" / exam.benchmark.name / files.lang / name
    if not path.exists():
        write_atomically(path, sheet)
    return path


def _held_back_sheet(files: DeliveredFiles, decisions: Sequence[RowDecision], origin: str) -> bytes:
    """The rows as a CSV file that a person corrects and imports again.

    `id` is filled only where the item is certain, since on the way back it is believed.
    """
    count = max(4, *(len(decision.row.cells) - 1 for decision in decisions))
    letters = [*LETTERS, *(f"option {n + 1}" for n in range(len(LETTERS), count))][:count]
    content = io.StringIO(newline="")
    writer = csv.writer(content)
    about = ["reason", "suggested_id", "suggested_english", "delivered_in", "delivered_row"]
    writer.writerow(["id", "subject", "split", "question", *letters, "answer", "origin", *about])
    for decision in decisions:
        row, item = decision.row, decision.item
        texts = [*map(cell_text, row.cells), *[""] * (1 + count - len(row.cells))]
        cells = [
            item.id if item and decision.is_placed else "",
            decision.delivered.subject or "",
            decision.delivered.split,
            *texts,
            row.key if decision.delivered.answer is None else LETTERS[decision.delivered.answer],
            (origin if origin == "machine" else row_origin(row) or origin) + HELD_BACK,
            decision.doubt,
            item.id if item else "",
            " | ".join(item.text.fields.values()) if item else "",
            files.file_name(row),
        ]
        writer.writerow([*map(guarded, cells), row.line])
    # Without the byte-order mark, Excel reads the file in the local code page.
    return content.getvalue().encode("utf-8-sig")


@dataclass(frozen=True)
class LanguageWithdrawal:
    """A delivery's name, and how many of its items stopped counting."""

    delivery: str
    withdrawn: int


@dataclass(frozen=True)
class WithdrawalResult:
    """What `withdraw` did, by language."""

    languages: dict[str, LanguageWithdrawal]
    dry_run: bool


def withdraw(
    exam: Exam, lang: Languages, delivery: str, *, dry_run: bool = False
) -> WithdrawalResult:
    """Stop a delivery from counting. It stays on disk.

    `delivery` is its name, such as `0002-5f1c09ab`, its number, or the file that it came from.
    Each item goes back to the text that it would have without that delivery.
    """
    tag, chosen = _find_delivery(exam, exam.select_languages(lang), delivery)
    count = 0
    if not deliveries.is_withdrawn(exam, tag, chosen):
        count = len(deliveries.read_delivery(exam, tag, chosen))
    if not dry_run:
        with exam.lock("import", tag):
            deliveries.mark_withdrawn(exam, tag, chosen)
    return WithdrawalResult({tag: LanguageWithdrawal(chosen.name, count)}, dry_run)


def _find_delivery(exam: Exam, tags: list[str], wanted: str) -> tuple[str, Delivery]:
    everything = [(tag, d) for tag in tags for d in deliveries.list_deliveries(exam, tag)]
    name = wanted.replace("\\", "/").rstrip("/").rpartition("/")[2]
    named = [(tag, d) for tag, d in everything if {wanted, name} & _delivery_names(d)]
    standing = [(tag, d) for tag, d in named if not deliveries.is_withdrawn(exam, tag, d)]
    if len(found := standing or named[-1:]) == 1:
        return found[0]
    cause = "Several deliveries match" if found else "No delivery matches"
    choices = [f"  {d.name}  --lang {tag}  from {d.source}" for tag, d in found or everything]
    advice = "Name one of:\n" + "\n".join(choices) if choices else "Nothing has been imported."
    raise UsageError(f"{cause} '{wanted}'. {advice}")


def _delivery_names(delivery: Delivery) -> set[str]:
    number, _, content = delivery.name.partition("-")
    return {delivery.name, number, str(delivery.order), content, delivery.source.partition("@")[0]}
