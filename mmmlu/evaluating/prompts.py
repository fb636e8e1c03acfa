"""The exact text of each prompt, cut to the model's context, and the requests that carry it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from mmmlu.benchmarks import subject_key
from mmmlu.evaluating.eval_sets import EvalItem, EvalPass, EvalSet
from mmmlu.evaluating.protocols import EvalProtocol, Instructions
from mmmlu.hashing import digest
from mmmlu.items import LETTERS, Item, ItemText
from mmmlu.languages import ENGLISH, base_language, language_script
from mmmlu.models.language_model import (
    GenerateRequest,
    ModelProfile,
    Prompt,
    ScoreRequest,
    request_fields,
)
from mmmlu.package_data import DATA, read_toml
from mmmlu.store.cache import ResultCache, load_or_compute

ModelRequest = ScoreRequest | GenerateRequest

_BETWEEN_SHOTS = "\n\n"
_FEWEST_LETTERS_NAMED = 4
# A whole prompt can have a few more tokens than its parts, where they join.
_JOIN_TOKENS = 32
_PROMPTS_AT_ONCE = 1024
_BYTES_IN_A_TOKEN = 4
# List each new word here, so that prompts which do not use it keep the hash of stored runs.
_HASHED_WHERE_USED = ("single_letter",)


def prepare_pass(
    eval_set: EvalSet, eval_pass: EvalPass, protocol: EvalProtocol, counter: "TokenCounter"
) -> tuple["Prompter", list[EvalItem]]:
    """The prompter of one pass, and the items that fit in the model's context."""
    layout = replace(protocol.layout, **eval_pass.style)
    prompter = Prompter(replace(protocol, layout=layout), eval_set.lang)
    return prompter, _fit_to_context(eval_pass.items(eval_set, protocol.shots), prompter, counter)


class Prompter:
    """Writes one protocol's prompts for one language. A prompt is a head, then a body."""

    def __init__(self, protocol: EvalProtocol, lang: str) -> None:
        self.protocol = protocol
        known = wordings(protocol.instructions)
        self._english: PromptWording = known[ENGLISH]
        self._wording = known[wording_language(lang, protocol.instructions)]
        self._heads: dict[tuple[object, ...], str] = {}
        self._cue = self._fill(protocol.layout.cue)
        self._stops = self._stop_strings()

    def head(self, item: EvalItem) -> str:
        """The opening and the shots: the part that a subject's items share."""
        subject = item.subject
        letters = LETTERS[: max(len(item.text.choices), _FEWEST_LETTERS_NAMED)]
        key = (subject, letters, *[shot.english.id for shot in item.shots])
        if key not in self._heads:
            # The opening's sentences have blanks of their own.
            opening = self._fill(self.protocol.layout.opening).format(
                subject=self._wording.subject_name(subject), letters=letters
            )
            self._heads[key] = opening + "".join(map(self._shot, item.shots))
        return self._heads[key]

    def body(self, text: ItemText) -> str:
        """The question, its options, and the cue to answer."""
        layout = self.protocol.layout
        options = [
            layout.option.format(letter=letter, option=option)
            for letter, option in zip(LETTERS, text.choices, strict=False)
        ]
        question = self._fill(layout.question, question=text.question.strip()).lstrip("\n")
        return question + layout.separator.join(options) + self._cue

    def prompt(self, item: EvalItem) -> Prompt:
        return self.wrap(self.head(item) + self.body(item.text))

    def wrap(self, text: str) -> Prompt:
        """Add the protocol's chat, thinking and system settings to a text."""
        protocol = self.protocol
        return Prompt(text, protocol.chat, think=protocol.reasons, system=protocol.system_prompt)

    def continuations(self, options: int) -> tuple[str, ...]:
        """The letters as the shots show them. A chat reply starts with no space."""
        space = "" if self.protocol.chat else self._wording.words["space"]
        return tuple(space + letter for letter in LETTERS[:options])

    def requests(self, item: EvalItem) -> list[ModelRequest]:
        """One request, or one for each sample and a greedy one in case they disagree."""
        protocol, prompt = self.protocol, self.prompt(item)
        if not protocol.generates:
            return [ScoreRequest(prompt, self.continuations(len(item.text.choices)))]
        greedy = GenerateRequest(prompt, protocol.max_tokens, self._stops, top_p=protocol.top_p)
        if not protocol.temperature:
            return [greedy]
        samples: Sequence[ModelRequest] = [
            replace(greedy, temperature=protocol.temperature, seed=_seed(prompt, number))
            for number in range(protocol.samples)
        ]
        return [*samples] if protocol.agreement is None else [*samples, greedy]

    def _stop_strings(self) -> tuple[str, ...]:
        """The stop strings, which end a reply where the model starts to invent a question."""
        if "{question_label}" not in self.protocol.layout.question:
            return ()
        label = self._wording.words["question_label"]
        # A chat model may quote the question before it answers.
        return (f"{_BETWEEN_SHOTS}{label}\n" if self.protocol.chat else label,)

    def _shot(self, shot: EvalItem) -> str:
        solution = self._fill(
            self.protocol.layout.solution,
            letter=shot.english.letter,
            reasoning=self._reasoning(shot.english),
        )
        return self.body(shot.text) + solution + _BETWEEN_SHOTS

    def _reasoning(self, item: Item) -> str:
        """A shot's worked solution. It names the key, so it is never translated."""
        worked = item.reasoning.removeprefix("A:").lstrip()
        worked = worked.removeprefix(self._english.words["think"]).removeprefix(" ")
        return worked or f"The answer is ({item.letter})."

    def _fill(self, template: str, **blanks: str) -> str:
        return template.format(**self._wording.words, **blanks)


def _seed(prompt: Prompt, number: int) -> int:
    """A seed for one sample of one prompt. A shared seed would favour the same letter in all."""
    return int(digest(prompt.text, number)[:7], 16)


@dataclass(frozen=True)
class PromptWording:
    """One language's instructions, labels and subject names, from `data/instructions/`."""

    words: Mapping[str, str]
    subjects: Mapping[str, str] = field(default_factory=dict)

    def subject_name(self, subject: str) -> str:
        """The subject's name in this language, else in English."""
        return self.subjects.get(subject_key(subject), subject.replace("_", " "))


@cache
def wordings(instructions: Instructions) -> dict[str, PromptWording]:
    """The wordings that a run with such instructions can use, by language."""
    names = "*.toml" if instructions == "native" else f"{ENGLISH}.toml"
    files = sorted((DATA / "instructions").glob(names))
    return {file.stem: PromptWording(**read_toml(f"instructions/{file.name}")) for file in files}


def wording_language(lang: str, instructions: Instructions) -> str:
    """The language itself, else its parent in the same script (pt for pt-PT), else English."""
    for candidate in (lang, base_language(lang)):
        same_script = language_script(candidate) == language_script(lang)
        if candidate in wordings(instructions) and same_script:
            return candidate
    return ENGLISH


def prompt_hash(protocol: EvalProtocol) -> str:
    """A hash of the layout, wording and system prompt. It does not depend on a run's languages."""
    layout = vars(protocol.layout)
    unused = {name for name in _HASHED_WHERE_USED if f"{{{name}}}" not in "".join(layout.values())}
    hashed = {
        lang: vars(wording) | {"words": {k: v for k, v in wording.words.items() if k not in unused}}
        for lang, wording in wordings(protocol.instructions).items()
    }
    system = [protocol.system_prompt] if protocol.system_prompt else []
    return digest(layout, hashed, *system)


@dataclass(frozen=True)
class TokenCounter:
    """Counts tokens through a cache, so that a repeated run need not load the tokenizer."""

    profile: ModelProfile
    cache: ResultCache | None = None

    def tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Each prompt's length. For a server, whose tokenizer is not known, it is an estimate."""
        if self.profile.spec.is_server:
            texts = ((prompt.system or "") + prompt.text for prompt in prompts)
            return [len(text.encode(errors="replace")) // _BYTES_IN_A_TOKEN for text in texts]
        return self._cached("tokens", self.profile.count_tokens, prompts)

    def unknown_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """How much of each prompt a local model's vocabulary lacks."""
        return self._cached("unknown", self.profile.count_unknown_tokens, prompts)

    def _cached(
        self,
        kind: str,
        count: Callable[[Sequence[Prompt]], list[int] | None],
        prompts: Sequence[Prompt],
    ) -> list[int]:
        keys = [digest(kind, self.profile.revision, request_fields(prompt)) for prompt in prompts]
        counts = load_or_compute(
            self.cache,
            dict(zip(keys, prompts, strict=True)),
            lambda missing: count(missing) or (),
            chunk_size=_PROMPTS_AT_ONCE,
        )
        return [counts[key] for key in keys]


def _fit_to_context(
    items: Sequence[EvalItem], prompter: Prompter, counter: TokenCounter
) -> list[EvalItem]:
    """The items that fit, each with as many shots as it has room for, and its token count.

    A prompt that is too long loses whole shots, and never part of its question.
    """
    if counter.profile.context_length is None:
        return list(items)
    room = counter.profile.context_length - _room_for_the_answer(prompter, counter)
    bodies = counter.tokens([Prompt(prompter.body(item.text)) for item in items])
    # Counting each shared head once avoids tokenizing most prompts whole.
    heads = list(dict.fromkeys(map(prompter.head, items)))
    head_tokens = dict(zip(heads, counter.tokens(list(map(prompter.wrap, heads))), strict=True))
    fitted, near_limit = {}, []
    for item, tokens in zip(items, bodies, strict=True):
        if head_tokens[prompter.head(item)] + tokens + _JOIN_TOKENS <= room:
            fitted[item.id] = replace(item, tokens=tokens)
        else:
            near_limit.append(replace(item, tokens=tokens))
    while near_limit:
        counts = counter.tokens(list(map(prompter.prompt, near_limit)))
        sized = list(zip(near_limit, counts, strict=True))
        fitted |= {item.id: item for item, size in sized if size <= room}
        near_limit = [
            item.without_last_shot() for item, size in sized if size > room and item.shots
        ]
    return [fitted[item.id] for item in items if item.id in fitted]


def _room_for_the_answer(prompter: Prompter, counter: TokenCounter) -> int:
    if counter.profile.is_encoder_decoder:
        return 0
    if prompter.protocol.generates:
        return prompter.protocol.max_tokens
    endings = ("", *prompter.continuations(len(LETTERS)))
    bare, *with_letter = counter.tokens([Prompt(f"Answer:{ending}") for ending in endings])
    # A letter's last token is predicted, and takes no place.
    return max(0, max(with_letter) - bare - 1)
