"""Translate with a sentence-level model: batch the sentences, and retry the damaged ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mmmlu.languages import COMMAS, FULL_STOPS
from mmmlu.models.language_model import Failure
from mmmlu.models.translation_engines import END, TokenBatch, Tokens, load_engine
from mmmlu.text.sentences import Segment, join_segments, split_in_half
from mmmlu.translator.attempts import Attempt, SentenceAttempts
from mmmlu.translator.families import Direction, decode
from mmmlu.translator.profile import SentenceProfile
from mmmlu.translator.requests import TEXT, TranslatedFields, TranslationRequest

# These models learned from single sentences, and drop clauses from much longer input.
_MOST_SOURCE_TOKENS = 160
_STOPS = f"{FULL_STOPS}{COMMAS};: "


@dataclass(frozen=True)
class _Input:
    """A text for the engine. Equal ones are asked once."""

    text: str
    direction: Direction
    beams: int


@dataclass(frozen=True)
class _Output:
    text: str
    finished: bool


class SentenceBackend:
    def __init__(self, profile: SentenceProfile) -> None:
        self._profile = profile
        self._vocabulary = profile.vocabulary
        self._engine = load_engine(profile.model, profile.files, is_small=profile.is_small)
        self._most_source_tokens = min(_MOST_SOURCE_TOKENS, profile.positions * 2 // 3)

    def answer(self, requests: Sequence[TranslationRequest]) -> list[TranslatedFields | Failure]:
        """Work in rounds: all first attempts share batches, then all second ones, and so on."""
        sentences = [SentenceAttempts(request, self._vocabulary) for request in requests]
        attempts = {sentence: sentence.attempts() for sentence in sentences}
        while turn := {s: attempt for s in attempts if (attempt := next(attempts[s], None))}:
            plans = {sentence: self._plan(sentence.request, turn[sentence]) for sentence in turn}
            asked = (part for plan in plans.values() for part in plan)
            outputs = self._generate({part for part in asked if isinstance(part, _Input)})
            for sentence, plan in plans.items():
                _judge(sentence, turn[sentence], plan, outputs)
        return [{TEXT: sentence.result} for sentence in sentences]

    def _plan(self, request: TranslationRequest, attempt: Attempt) -> list[_Input | str]:
        """The attempt as texts for the engine, and texts to copy between them."""
        direction = self._profile.direction(request.source, request.target)
        return [
            _Input(part.text, direction, attempt.beams) if part.translatable else part.text
            for segment in attempt.segments
            for part in self._fitted(segment)
        ]

    def _fitted(self, segment: Segment) -> Iterator[Segment]:
        """Halve a sentence until it fits the model, so that nothing is cut at a token limit."""
        most = self._most_source_tokens
        is_long = segment.translatable and len(segment.text.encode()) > most
        if is_long and len(self._vocabulary.encode(segment.text)) > most:
            for half in split_in_half(segment.text):
                yield from self._fitted(half)
        else:
            yield segment

    def _generate(self, inputs: set[_Input]) -> dict[_Input, list[_Output]]:
        sources = {one: self._source(one) for one in inputs}
        groups: dict[tuple[int, tuple[str, ...]], list[_Input]] = defaultdict(list)
        # Longest first, in an order that is always the same: int8 output can vary with a batch.
        for one in sorted(inputs, key=lambda i: (-len(sources[i]), sources[i], repr(i))):
            groups[one.beams, one.direction.forced].append(one)
        batches = []
        for (beams, forced), group in groups.items():
            waiting = [sources[one] for one in group]
            while waiting:
                size = max(1, self._engine.batch_size(len(waiting[0])) // beams)
                tokens, waiting = waiting[:size], waiting[size:]
                limit = min(3 * len(tokens[0]) + 24, self._profile.positions - 2)
                batches.append(TokenBatch(tokens, list(forced), beams, limit))
        ordered = (one for group in groups.values() for one in group)
        return {
            one: [_output(tokens[len(one.direction.forced) :]) for tokens in beams]
            for one, beams in zip(ordered, self._engine.generate(batches), strict=True)
        }

    def _source(self, one: _Input) -> Tokens:
        words = self._vocabulary.encode(one.direction.words + one.text)
        return [*one.direction.tokens, *words, END]


def _output(tokens: Tokens) -> _Output:
    finished = tokens[-1:] == [END]
    return _Output(decode(tokens[:-1] if finished else tokens), finished)


def _as_a_piece(source: str, output: str) -> str:
    """Remove the stop or the comma that a model adds to a piece of a sentence."""
    if source[-1] not in _STOPS:
        return output.rstrip(_STOPS)
    return output if source.endswith(",") else output.rstrip(",")


def _judge(
    sentence: SentenceAttempts,
    attempt: Attempt,
    plan: Sequence[_Input | str],
    outputs: Mapping[_Input, Sequence[_Output]],
) -> None:
    """Judge each beam in turn. A sentence with an empty piece counts as empty."""
    # An option that is asked again takes the best beam or none: others differ only by chance.
    for beam in range(1 if sentence.request.avoid else attempt.beams):
        texts, finished = [], True
        for part in plan:
            if isinstance(part, str):
                texts.append(part)
                continue
            output = outputs[part][: beam + 1][-1]
            texts.append(_as_a_piece(part.text, output.text) if len(plan) > 1 else output.text)
            finished = finished and output.finished
        text = join_segments(texts, sentence.request.target) if all(texts) else ""
        sentence.judge(attempt, text, finished=finished)
