"""What a model is asked in each language: the items, their shots, and the passes over them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mmmlu.errors import MmmluError, unknown
from mmmlu.evaluating.protocols import Robustness
from mmmlu.evaluating.subset import Subset
from mmmlu.garbage import rarely_collected
from mmmlu.hashing import digest
from mmmlu.items import Item, ItemText
from mmmlu.languages import ENGLISH, Languages
from mmmlu.package_data import read_toml
from mmmlu.progress import log
from mmmlu.store.disk_list import DiskList
from mmmlu.store.entries import Entry, LanguageStore, TextKind
from mmmlu.store.exam import Exam
from mmmlu.text.notation import refers_to_positions

_ROTATION = "rotation-"


@dataclass(frozen=True)
class EvalItem:
    """An item as the model sees it: its text in one language, after any shots.

    `english` holds the id and the key. The first option of `text` is English option number
    `shift`. `tokens` counts the item without its shots, where the tokenizer is known.
    """

    english: Item
    text: ItemText
    shots: tuple["EvalItem", ...] = ()
    shift: int = 0
    shots_dropped: int = 0
    tokens: int | None = None

    @property
    def id(self) -> str:
        return self.english.id

    @property
    def subject(self) -> str:
        return self.english.subject

    def without_last_shot(self) -> "EvalItem":
        return replace(self, shots=self.shots[:-1], shots_dropped=self.shots_dropped + 1)


@dataclass(frozen=True)
class EvalSet:
    """The items to score in one language, and each subject's shots.

    Only a translated set has `entries` (by id), `left_out` (ids by reason) and `english_shots`
    (the subjects whose shots are not all translated).
    """

    lang: str
    items: Sequence[EvalItem]
    shots: Mapping[str, Sequence[EvalItem]]
    entries: Mapping[str, Entry] = field(default_factory=dict)
    left_out: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    english_shots: tuple[str, ...] = ()

    @property
    def ids(self) -> list[str]:
        return [item.id for item in self.items]

    @property
    def translation_hash(self) -> str:
        """A hash of every text that the model reads, including the shots."""
        return digest([(item.id, item.text.exact_hash) for item in self._shots_and_items])

    @property
    def normalised_hash(self) -> str:
        """As `translation_hash`, but blind to line ends and Unicode composition."""
        return digest([(item.id, item.text.hash) for item in self._shots_and_items])

    @property
    def _shots_and_items(self) -> list[EvalItem]:
        subjects = sorted({item.subject for item in self.items})
        shots = [shot for subject in subjects for shot in self.shots.get(subject, ())]
        return [*shots, *self.items]

    @property
    def shot_hashes(self) -> dict[str, str]:
        """A hash of the shots of each subject that has items and shots."""
        return {
            subject: digest([shot.text.exact_hash for shot in shots])
            for subject in sorted({item.subject for item in self.items})
            if (shots := self.shots.get(subject))
        }

    def shots_for(self, item: EvalItem, count: int) -> tuple[EvalItem, ...]:
        """The first shots of the item's subject, without the item itself or a copy of it."""
        own_hash = item.english.text.hash
        shots = self.shots.get(item.subject, ())
        return tuple([shot for shot in shots if shot.english.text.hash != own_hash][:count])

    def only(self, ids: Collection[str]) -> "EvalSet":
        return replace(self, items=[item for item in self.items if item.id in ids])

    def paired_with(self, ids_by_language: Sequence[Iterable[str]]) -> "EvalSet":
        """Keep the items that some other language has, or all if there is no other language."""
        return self.only(set().union(*ids_by_language)) if ids_by_language else self


@dataclass(frozen=True)
class EvalSets:
    """The English set, and the set of each other language that has something to score.

    Several languages wait on disk. `english_shots` is that of each, known without reading it.
    """

    english: EvalSet
    translated: list[EvalSet] | DiskList[EvalSet]
    english_shots: Mapping[str, tuple[str, ...]]


@rarely_collected()
def load_eval_sets(
    exam: Exam, lang: Languages, text: TextKind, shots: int, subset: Subset | None
) -> EvalSets:
    tags = [tag for tag in exam.select_languages(lang) if tag != ENGLISH]
    items = exam.items()
    if not items:
        raise MmmluError("The chosen subjects have no items in this split. Pass another --split.")
    english = EvalSet(ENGLISH, _in_english(items), _english_shots(exam, items, shots))
    if subset:
        # The shots were chosen first, so that an item's prompt is the same in every subset.
        english = english.only(subset.ids)
    total = len(english.items)
    translated: list[EvalSet] | DiskList[EvalSet] = DiskList() if tags[1:] else []
    ids: set[str] = set()
    english_shots, partial, problems = {}, [], []

    def add(eval_set: EvalSet) -> None:
        if not eval_set.items:
            problems.append(_nothing_to_score(exam, eval_set, text))
            return
        translated.append(eval_set)
        ids.update(eval_set.ids)
        english_shots[eval_set.lang] = eval_set.english_shots
        if len(eval_set.entries) < total:
            partial.append(f"{eval_set.lang} {len(eval_set.entries):,}")

    for tag in tags:
        add(_translated_set(LanguageStore(exam, tag), english, text))
    if problems and not translated:
        raise MmmluError("\n".join(problems))
    for problem in problems:
        log.warning("%s", problem)
    if partial:
        log.info("Of the %s items, only some are translated: %s.", f"{total:,}", ", ".join(partial))
    return EvalSets(english.only(ids) if translated else english, translated, english_shots)


def _in_english(items: Iterable[Item]) -> list[EvalItem]:
    return [EvalItem(item, item.text) for item in items]


def _english_shots(exam: Exam, items: Sequence[Item], count: int) -> dict[str, list[EvalItem]]:
    """Each subject's first rows of the shot split, and one more if one of them is also scored."""
    rows: dict[str, list[Item]] = {item.subject: [] for item in items}
    for item in exam.benchmark.items:
        if item.split == exam.benchmark.shot_split and item.subject in rows:
            rows[item.subject].append(item)
    scored = {(item.subject, item.text.hash) for item in items}
    shots = {}
    for subject, candidates in rows.items():
        needs_spare = any((subject, shot.text.hash) in scored for shot in candidates[:count])
        shots[subject] = _in_english(candidates[: count + 1 if needs_spare else count])
    return shots


def _translated_set(store: LanguageStore, english: EvalSet, text: TextKind) -> EvalSet:
    entries = store.entries((item.english for item in english.items), text)
    items = _usable(entries)
    left_out: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        if not entry.usable:
            left_out[entry.state].append(entry.item.id)
    shots: dict[str, Sequence[EvalItem]] = {}
    in_english = []
    for subject in dict.fromkeys(item.subject for item in items):
        originals = english.shots[subject]
        shots[subject] = _usable(store.entries((shot.english for shot in originals), text))
        if len(shots[subject]) < len(originals):
            shots[subject] = originals
            in_english.append(subject)
    return EvalSet(
        store.lang,
        items,
        shots,
        entries={entry.item.id: entry for entry in entries},
        left_out={state: tuple(ids) for state, ids in left_out.items()},
        english_shots=tuple(in_english),
    )


def _usable(entries: Iterable[Entry]) -> list[EvalItem]:
    return [EvalItem(entry.item, entry.usable.text) for entry in entries if entry.usable]


def _nothing_to_score(exam: Exam, eval_set: EvalSet, text: TextKind) -> str:
    kind = "translation" if text == "current" else f"{text} translation"
    if eval_set.left_out:
        counts = ", ".join(f"{len(ids):,} {state}" for state, ids in eval_set.left_out.items())
        return (
            f"{eval_set.lang} has no {kind} of these items that can be scored ({counts}). "
            f"Review them with '{exam.command('review', eval_set.lang)}'."
        )
    importing, translating = exam.first_commands(eval_set.lang)
    commands = {"current": [importing, translating], "human": [importing], "machine": [translating]}
    ways = " or ".join(f"'{command}'" for command in commands[text])
    return f"{eval_set.lang} has no {kind} of these items. Add some with {ways}."


@dataclass(frozen=True)
class EvalPass:
    """One pass over an eval set. The main pass has no name, and changes nothing.

    The others are probes of how robust the score is. Each rotates the options by `shift`, hides
    the question, or changes the prompt's layout by a `style`.
    """

    name: str = ""
    shift: int = 0
    hides_question: bool = False
    style: Mapping[str, str] = field(default_factory=dict)

    def items(self, eval_set: EvalSet, shots: int) -> list[EvalItem]:
        """The items as this pass shows them, each with its shots."""
        return [
            EvalItem(
                item.english, self._show(item.text), eval_set.shots_for(item, shots), self.shift
            )
            for item in eval_set.items
            if not self.shift or self._can_rotate(item.english.text)
        ]

    def _show(self, text: ItemText) -> ItemText:
        if not (self.shift or self.hides_question):
            return text
        question = "" if self.hides_question else text.question
        return ItemText(question, text.choices[self.shift :] + text.choices[: self.shift])

    def _can_rotate(self, english: ItemText) -> bool:
        # English decides, so that every language is asked in the same orders.
        return self.shift < len(english.choices) and not refers_to_positions(english)


MAIN_PASS = EvalPass()


def choose_probes(robustness: Robustness, eval_set: EvalSet) -> list[EvalPass]:
    """The extra passes that the user asked for."""
    probes = []
    if robustness.rotate:
        most_options = max(len(item.text.choices) for item in eval_set.items)
        probes += [EvalPass(f"{_ROTATION}{shift}", shift=shift) for shift in range(1, most_options)]
    styles = read_toml("protocols.toml")["styles"]
    for name in styles if "all" in robustness.styles else dict.fromkeys(robustness.styles):
        if name not in styles:
            raise unknown("style", name, [*styles, "all"])
        probes.append(EvalPass(f"style-{name}", style=styles[name]))
    if robustness.options_only:
        probes.append(EvalPass("options-only", hides_question=True))
    return probes


def shift_of(probe: str | None) -> int:
    """How far the options were rotated in the stored pass of this name."""
    return int(probe.removeprefix(_ROTATION)) if probe and probe.startswith(_ROTATION) else 0
