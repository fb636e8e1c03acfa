"""Score replies that already exist, with no model: from a file, or from an earlier run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from mmmlu.errors import UsageError, file_error
from mmmlu.evaluating.contamination import search_corpus
from mmmlu.evaluating.eval_sets import EvalItem, EvalSet, load_eval_sets, shift_of
from mmmlu.evaluating.protocols import AnswerReader, EvalProtocol, Modifiers, choose_protocol
from mmmlu.evaluating.saving import describe_language, save_run
from mmmlu.evaluating.scoring import LanguageResults, score_item
from mmmlu.evaluating.signature import make_signature, reader_version, sign_items
from mmmlu.evaluating.subset import choose_subset
from mmmlu.formats.layouts import ITEM_ID
from mmmlu.formats.replies import ReplyRow, read_replies, sample_files
from mmmlu.formats.rows import whole_number
from mmmlu.formats.sources import named_subject
from mmmlu.hashing import digest
from mmmlu.items import Item
from mmmlu.languages import ENGLISH, Languages, find_language, parse_languages
from mmmlu.models.language_model import UNLISTED, ContinuationScores, Reply
from mmmlu.progress import log, some_of
from mmmlu.store.entries import TextKind
from mmmlu.store.exam import Exam
from mmmlu.store.runs import (
    NO_READER,
    UNKNOWN,
    ItemResult,
    Manifest,
    Run,
    open_run,
    reserve_folder,
    save_results,
    save_snapshots,
    writing_run,
)
from mmmlu.version import __version__

_NO_PROTOCOL = "responses"

_HASHED_FIELDS = ("text", "truncated", "refused", "adapted", "logprobs")
# Published translations have a few wrong keys. Rows that are out of line have three in four.
_MOST_OTHER_KEYS = 0.3


def score_responses(
    exam: Exam,
    lang: Languages,
    responses: Path | str,
    *,
    model: str | None = None,
    protocol: str | None = None,
    shots: int | None = None,
    text: TextKind = "current",
    answer_reader: AnswerReader = "default",
    corpus: Path | str | None = None,
    out: Path | str | None = None,
    subset: int | None = None,
    seed: int = 0,
) -> Run:
    """Score a file of replies, lm-evaluation-harness's samples, or the replies of an earlier run.

    `model`, `protocol` and `shots` say how a file's replies were made, for the signature. A run
    keeps its own signature and texts. `subset` and `seed` choose the items that `evaluate` would.
    """
    path = Path(responses)
    with reserve_folder(exam, out) as folder:
        if path.is_dir() and not sample_files(path):
            if corpus:
                raise UsageError("A run is read again as it was. Give --corpus to its own eval.")
            if subset is not None:
                raise UsageError("A run is read again whole. Leave out --subset.")
            earlier = open_run(path)
            named_text = None if text == "current" else text
            _warn_of_unused(earlier, model=model, protocol=protocol, shots=shots, text=named_text)
            return _rescore_run(exam, lang, earlier, answer_reader, folder)
        file = _read_reply_file(path, exam, lang)
        tags = _languages_to_score(file, lang)
        reading = _reading_protocol(protocol, shots, answer_reader, has_text=file.has_text)
        drawn = choose_subset(exam, subset, seed)
        sets = load_eval_sets(exam, tags, text, shots=0, subset=drawn)
        scored = _score_file(file, sets.english, sets.translated, reading)
        signature = replace(
            sign_items(make_signature(exam, text, reading, model=model or path.stem), exam, drawn),
            protocol=protocol or _NO_PROTOCOL,
            prompt_hash=UNKNOWN,
            instructions=UNKNOWN,
            chat_template=None,
            shots=shots,
            decoding=f"{UNKNOWN}; the replies are from {path.name} ({file.hash})",
        )
        languages = {each.lang: describe_language(each, results) for each, results in scored}
        manifest = Manifest(
            signature, languages, exam.benchmark.categories, notes=_notes(exam, file)
        )
        overlaps = search_corpus(corpus, [each for each, _ in scored], exam.benchmark)
        return save_run(exam, scored, overlaps, manifest, folder)


def _reading_protocol(
    name: str | None, shots: int | None, answer_reader: AnswerReader, *, has_text: bool = True
) -> EvalProtocol:
    """The protocol that the replies are read by. By default they are reasoning, then an answer."""
    usual = "simple-evals" if has_text else "mmlu"
    protocol = choose_protocol(name or usual, shots, Modifiers(answer_reader=answer_reader))
    if protocol.generates and not has_text:
        raise UsageError(
            f"The protocol {name} has replies, and these are log-probabilities. "
            "Leave out --protocol."
        )
    if has_text and not protocol.generates:
        raise UsageError(
            f"The protocol {name} has no replies. Leave out --protocol, or --responses."
        )
    return protocol


@dataclass(frozen=True)
class _ReplyFile:
    """A file's replies by language and id, and the `unknown` ids that the benchmark lacks."""

    path: Path
    replies: Mapping[str, Mapping[str, Reply | ContinuationScores]]
    unknown: Sequence[str]

    @property
    def has_text(self) -> bool:
        return any(isinstance(r, Reply) for by_id in self.replies.values() for r in by_id.values())

    @property
    def hash(self) -> str:
        def fields(reply: object) -> dict[str, object]:
            return {name: vars(reply)[name] for name in _HASHED_FIELDS if name in vars(reply)}

        replies = {
            tag: {id_: fields(reply) for id_, reply in by_id.items()}
            for tag, by_id in self.replies.items()
        }
        return digest(replies)


def _read_reply_file(path: Path, exam: Exam, lang: Languages) -> _ReplyFile:
    """Join replies to their items. Rows need not name their language if `lang` is only one."""
    tags = parse_languages(lang, lambda: [ENGLISH, *exam.languages()])
    default_lang = tags[0] if len(tags) == 1 else None
    finder = _ItemFinder(exam)
    pairs = [(row, finder.find(row)) for row in read_replies(path, default_lang)]
    found = [(row, item) for row, item in pairs if item]
    if not found:
        raise file_error(
            path,
            f"has no reply to an item of {exam.benchmark.name}. Check --benchmark, and that ids "
            f"look like {exam.benchmark.items[-1].id}.",
        )
    _check_samples(found)
    replies: dict[str, dict[str, Reply | ContinuationScores]] = defaultdict(dict)
    for row, item in found:
        tag = _language(row, default_lang)
        if item.id in replies[tag]:
            problem = f"a second reply to {item.id} in {tag}. Keep one reply for each item."
            raise file_error(row.place, problem, line=row.line)
        replies[tag][item.id] = (
            Reply(row.reply, row.truncated, row.refused)
            if isinstance(row.reply, str)
            else ContinuationScores(tuple(max(score, UNLISTED) for score in row.reply))
        )
    unknown = [
        row.ids[-1] if row.ids else f"{row.place}, line {row.line}"
        for row, item in pairs
        if not item
    ]
    return _ReplyFile(path, dict(replies), unknown)


class _ItemFinder:
    """Finds a row's item by its id, by a number that is unique, or by its place in a subject."""

    def __init__(self, exam: Exam) -> None:
        split = exam.split or exam.benchmark.exam_split
        items = [item for item in exam.benchmark.items if item.split == split]
        self._by_id = exam.benchmark.by_id
        self._by_number: dict[int | None, Item] = {item.row: item for item in items}
        # Row numbers are unique in MMLU-Pro. In MMLU they are not.
        if len(self._by_number) < len(items):
            self._by_number = {}
        self._by_subject: dict[str | None, list[Item]] = defaultdict(list)
        for item in items:
            self._by_subject[item.subject].append(item)
        self._subject = cache(partial(named_subject, subjects=exam.benchmark.categories))

    def find(self, row: ReplyRow) -> Item | None:
        for written in row.ids:
            if item := self._by_id.get(written) or self._by_number.get(whole_number(written)):
                return item
        if row.position is None or any(map(ITEM_ID.fullmatch, row.ids)):
            return None
        items = self._by_subject.get(self._subject(row.subject), [])
        return items[row.position] if 0 <= row.position < len(items) else None


def _check_samples(found: Sequence[tuple[ReplyRow, Item]]) -> None:
    """Refuse the harness's samples if they cannot be replies to these items."""
    targets: dict[str, list[tuple[ReplyRow, Item]]] = defaultdict(list)
    for row, item in found:
        if isinstance(row.reply, str) != isinstance(found[0][0].reply, str):
            problem = "replies and log-probabilities are mixed. Score each task's files apart."
            raise file_error(row.place, problem, line=row.line)
        if not isinstance(row.reply, str) and len(row.reply) != len(item.text.choices):
            problem = (
                f"there are {len(row.reply)} log-probabilities, and {item.id} has "
                f"{len(item.text.choices)} options. Check --benchmark."
            )
            raise file_error(row.place, problem, line=row.line)
        if row.key is not None:
            targets[row.place].append((row, item))
    for place, pairs in targets.items():
        other = [(row, item) for row, item in pairs if row.key != item.answer]
        if len(other) > _MOST_OTHER_KEYS * len(pairs):
            row, item = other[0]
            problem = (
                f"the target is not the key of {item.id}, and {len(other)} of {len(pairs)} differ "
                "so. The task has other items, or another order. Check --benchmark and --split."
            )
            raise file_error(place, problem, line=row.line)
        if other:
            ids = some_of([item.id for _, item in other])
            log.warning(
                "%s has another target than the English key, which is kept: %s.", place, ids
            )


def _language(row: ReplyRow, default: str | None) -> str:
    if not row.language.strip():
        if default is None:
            raise UsageError(
                f"{row.place} does not say what language its questions were in. "
                "Pass --lang with one tag, or add a 'lang' column."
            )
        return default
    if tag := find_language(row.language):
        return tag
    problem = f"'{row.language}' is not a language. Use a BCP 47 tag, such as ja."
    raise file_error(row.place, problem, line=row.line)


def _languages_to_score(file: _ReplyFile, lang: Languages) -> list[str]:
    """The chosen languages, where `all` means those that the file has."""
    tags = parse_languages(lang, lambda: file.replies)
    if absent := [tag for tag in tags if tag not in file.replies]:
        raise file_error(file.path, f"has no replies in {some_of(absent)}. Pass another --lang.")
    return tags


def _score_file(
    file: _ReplyFile, english: EvalSet, translated: Iterable[EvalSet], protocol: EvalProtocol
) -> list[tuple[EvalSet, LanguageResults]]:
    def score(eval_set: EvalSet) -> tuple[EvalSet, LanguageResults]:
        replies = file.replies[eval_set.lang]
        results = [
            score_item(item, [replies[item.id]], protocol, eval_set.lang)
            for item in eval_set.only(replies).items
        ]
        no_reply = [item_id for item_id in eval_set.ids if item_id not in replies]
        return eval_set, LanguageResults(results, {"no_reply": no_reply})

    scored = [score(eval_set) for eval_set in translated]
    if ENGLISH in file.replies:
        scored.insert(0, score(english.paired_with([each.ids for _, each in scored])))
    if not any(each.results for _, each in scored):
        problem = "has no reply to the chosen items. Check --split and --subjects."
        raise file_error(file.path, problem)
    return scored


def _notes(exam: Exam, file: _ReplyFile) -> tuple[str, ...]:
    left_out = f"Replies to ids that {exam.benchmark.name} does not have are left out"
    return (f"{left_out}: {some_of(file.unknown)}.",) if file.unknown else ()


def _rescore_run(
    exam: Exam, lang: Languages, earlier: Run, answer_reader: AnswerReader, folder: Path | None
) -> Run:
    """Read a run's replies with another answer reader. All else about the run stays as it was.

    It keeps its own texts, because the workspace's may have been edited since.
    """
    manifest = earlier.manifest
    if manifest.signature.answer_reader == NO_READER:
        raise UsageError(
            f"{earlier.folder} scored the letters' probabilities, and has no replies to read. "
            "Pass --responses a run of --protocol letter, simple-evals or mmlu-pro."
        )
    name = manifest.signature.protocol
    protocol = _reading_protocol(None if name == _NO_PROTOCOL else name, None, answer_reader)
    results = {
        (tag, probe): earlier.results(tag, probe)
        for tag in manifest.languages
        for probe in (None, *manifest.probes)
    }
    snapshots = {tag: earlier.snapshots(tag) for tag in manifest.languages}
    _check_rescorable(
        exam, lang, earlier, [result for found in results.values() for result in found]
    )
    signature = replace(
        manifest.signature,
        answer_reader=answer_reader,
        answer_reader_version=reader_version(protocol),
        mmmlu_version=__version__,
    )
    # Only the earlier command can ask for its failed requests again.
    manifest = replace(manifest, signature=signature, failed_requests=0)
    with writing_run(exam, manifest, folder) as (staging, run):
        for tag, texts in snapshots.items():
            save_snapshots(staging, tag, texts)
        for (tag, probe), found in results.items():
            rescored = (_rescore(exam, r, protocol, tag, shift_of(probe)) for r in found)
            save_results(staging, tag, rescored, probe)
    return run


def _check_rescorable(exam: Exam, lang: Languages, earlier: Run, results: list[ItemResult]) -> None:
    signature, tags = earlier.manifest.signature, earlier.manifest.languages.keys()
    if not exam.benchmark.has_revision(signature.benchmark_revision):
        raise file_error(
            earlier.folder,
            f"is a run on other English items ({signature.benchmark}, "
            f"{signature.benchmark_revision}). Pass its --benchmark and --source.",
        )
    if any(result.samples for result in results):
        raise UsageError(
            f"{earlier.folder} voted over samples. Run its eval again with --answer-reader: "
            "the replies are cached."
        )
    chosen = {item.id for item in exam.items_of_any_split()}
    other_languages = {*parse_languages(lang, lambda: tags), ENGLISH} != {*tags, ENGLISH}
    if other_languages or any(result.id not in chosen for result in results):
        raise UsageError("A run is read again whole. Leave out --lang, --subjects and --limit.")


def _rescore(
    exam: Exam, old: ItemResult, protocol: EvalProtocol, lang: str, shift: int
) -> ItemResult:
    if old.response is None:
        return old
    item = exam.benchmark.by_id[old.id]
    reply = Reply(old.response, old.outcome == "truncated", old.outcome == "refused")
    new = score_item(EvalItem(item, item.text, shift=shift), [reply], protocol, lang)
    return replace(new, shots=old.shots, shots_dropped=old.shots_dropped, tokens=old.tokens)


def _warn_of_unused(earlier: Run, **given: object) -> None:
    own = vars(earlier.manifest.signature)
    if unused := [f"--{name}" for name, value in given.items() if value not in (None, own[name])]:
        log.warning(
            "%s keeps its own signature and texts. Not used: %s.", earlier.folder, some_of(unused)
        )
