"""Get the response to each request: from the cache, else from the model."""

import time
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import ceil, fsum
from typing import Any, NamedTuple

from mmmlu.evaluating.eval_sets import EvalItem
from mmmlu.evaluating.prompts import ModelRequest, Prompter
from mmmlu.garbage import rarely_collected
from mmmlu.hashing import GAP, digest_filled
from mmmlu.models.language_model import (
    ContinuationScores,
    Failure,
    GenerateRequest,
    LanguageModel,
    ModelProfile,
    Pending,
    Reply,
    ScoreRequest,
    request_fields,
)
from mmmlu.progress import log, progress
from mmmlu.store.cache import ResultCache, chunked, load_or_compute_chunks
from mmmlu.store.runs import RunUsage
from mmmlu.text.answers import extract_answer
from mmmlu.text.thinking import split_thinking
from mmmlu.workers.pool import Pool

ModelResponse = ContinuationScores | Reply | Failure
RequestsByKey = dict[str, ModelRequest]
_RequestPlace = tuple[EvalItem, int]
"""An item and which of its requests. Prompts are long, so only those to be sent are kept."""

_CPU_CHUNK = 32
# A chunk ends with its longest reply, which the model writes alone. Many others should share it.
_CPU_CHUNK_OF_LONG_REPLIES = 64
_ACCELERATOR_CHUNK = 256
_ROUNDS_IN_A_SERVER_CHUNK = 8
# Where no letter reaches 1%, the first token was something else.
_UNLIKELY_LOGPROB = -4.6
# In characters: more than the 16 tokens of the letter protocol can hold.
_SHORT_REPLY = 300


class _Record(NamedTuple):
    """A response, with where it was made and its share of the time. The cache keeps all of it."""

    response: ModelResponse
    device: str = ""
    dtype: str = ""
    seconds: float = 0.0


@dataclass
class ResponseTally:
    """What a run's responses say of how they were made. Those from the cache count too.

    `adapted` counts each change that a server needed in a request, and `failures` each reason.
    """

    adapted: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    served_models: Counter[str] = field(default_factory=Counter)
    devices: set[str] = field(default_factory=set)
    dtypes: set[str] = field(default_factory=set)
    answered: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    uncounted: int = 0
    seconds: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, record: _Record) -> None:
        response = record.response
        if isinstance(response, Failure):
            if not (response.too_long or isinstance(response, Pending)):
                self.failures[response.reason] += 1
            return
        self.answered += 1
        for change in response.adapted:
            self.adapted[change] += 1
        self.prompt_tokens += response.prompt_tokens or 0
        self.reply_tokens += response.reply_tokens or 0
        self.uncounted += response.prompt_tokens is None
        self.seconds.append(record.seconds)
        if record.device:
            self.devices.add(record.device)
            self.dtypes.add(record.dtype)
        if name := response.served_model:
            if self.served_models and name not in self.served_models:
                earlier = list(self.served_models)[-1]
                log.warning("The server's model changed from %s to %s.", earlier, name)
            self.served_models[name] += 1

    @property
    def usage(self) -> RunUsage:
        seconds = round(fsum(self.seconds), 2)
        return RunUsage(
            self.answered, self.prompt_tokens, self.reply_tokens, seconds, self.uncounted
        )


class CachedModel:
    """Answers each request from the cache, and sends only the others to the model.

    `requests` counts them all, and `asked` those that were sent.
    """

    def __init__(
        self, profile: ModelProfile, pool: Pool[LanguageModel], cache: ResultCache
    ) -> None:
        self._profile = profile
        self._pool = pool
        self._cache = cache
        self._model_parts = (profile.spec.name, profile.source, profile.spec.dtype)
        self._setting_parts = profile.spec.key_parts()
        self.tally = ResponseTally()
        self.requests = 0
        self.asked = 0

    def ask(
        self, items: Sequence[EvalItem], prompter: Prompter, label: str
    ) -> list[tuple[EvalItem, list[ModelResponse]]]:
        """Each item as it was finally asked, with the responses to its requests.

        A server's context length is not known beforehand. An item that it finds too long is asked
        again with one shot fewer, and is left out when it has none to lose.
        """
        answered = {}
        waiting = items
        while waiting:
            shortened = []
            for item, responses in zip(
                waiting, self._ask_once(waiting, prompter, label), strict=True
            ):
                if not any(isinstance(r, Failure) and r.too_long for r in responses):
                    answered[item.id] = (item, responses)
                elif item.shots:
                    shortened.append(item.without_last_shot())
            waiting = shortened
        return [answered[item.id] for item in items if item.id in answered]

    def _ask_once(
        self, items: Sequence[EvalItem], prompter: Prompter, label: str
    ) -> list[list[ModelResponse]]:
        by_item: list[list[str]] = []
        by_head: dict[str, dict[str, _RequestPlace]] = {}

        def send(
            missing: dict[str, _RequestPlace],
        ) -> Iterator[tuple[RequestsByKey, list[_Record]]]:
            made = {key: prompter.requests(item)[number] for key, (item, number) in missing.items()}
            groups = ([key for key in group if key in made] for group in by_head.values())
            size = self._chunk_size(long_replies=prompter.protocol.reasons)
            chunks = [{key: made[key] for key in keys} for keys in _pack(groups, size)]
            return self._send(chunks, label)

        # Only until the model is asked: a model or a connection does leave cycles behind.
        with rarely_collected():
            for item in items:
                head = prompter.head(item)
                places = {
                    self._key(r, head): (item, n) for n, r in enumerate(prompter.requests(item))
                }
                by_item.append(list(places))
                by_head.setdefault(head, {}).update(places)
            requests = {key: place for group in by_head.values() for key, place in group.items()}
            chunks = load_or_compute_chunks(
                self._cache,
                requests,
                send,
                to_json=self._to_json,
                from_json=_from_json,
                is_valid=self._is_valid,
            )
            cached = next(chunks)
        self.requests += len(requests)
        known: dict[str, _Record] = {}
        for chunk in chain([cached], chunks):
            known |= chunk
            for record in chunk.values():
                self.tally.add(record)
        return [[known[key].response for key in keys] for keys in by_item]

    def _send(
        self, chunks: Sequence[RequestsByKey], label: str
    ) -> Iterator[tuple[RequestsByKey, list[_Record]]]:
        """Ask the model. A chunk's requests share the time since the chunk before it ended."""
        with progress(label, sum(map(len, chunks))) as advance:
            started = time.monotonic()
            for chunk, records in self._pool.map(_respond, chunks):
                ended = time.monotonic()
                share = round((ended - started) / len(chunk), 6)
                started = ended
                self.asked += sum(not isinstance(each.response, Pending) for each in records)
                yield chunk, [record._replace(seconds=share) for record in records]
                advance(len(chunk))

    def _to_json(self, record: _Record) -> object:
        if isinstance(record.response, Failure):
            return None
        made = {"device": record.device, "dtype": record.dtype, "seconds": record.seconds}
        stored = vars(record.response) | made
        return stored if self._is_valid(stored) else None

    def _is_valid(self, stored: Mapping[str, Any]) -> bool:
        """Whether a response is the model's own. An empty one from a server may be an outage."""
        spec = self._profile.spec
        # Older versions recorded no time. They let 16-bit logits tie, and took the start of a
        # server's thinking for an answer.
        is_old = "seconds" not in stored
        if not spec.is_server:
            logprobs = stored.get("logprobs")
            is_tie = logprobs and logprobs.count(max(logprobs)) > 1
            return not (is_old and is_tie and spec.dtype != "float32")
        if is_old and _may_be_thinking(stored):
            return False
        if "text" in stored:
            return bool(stored["text"].strip() or stored["refused"] or stored.get("reply_tokens"))
        return True

    def _key(self, request: ModelRequest, head: str) -> str:
        """A digest of the model and the whole request, whose prompt starts with `head`."""
        asked = request_fields(request)
        asked["prompt"]["text"] = GAP + request.prompt.text[len(head) :]
        return digest_filled(head, *self._model_parts, asked, *self._setting_parts)

    def _chunk_size(self, long_replies: bool) -> int:
        """Requests to send at once: enough to keep the model busy, yet few to lose on Ctrl-C."""
        spec = self._profile.spec
        if spec.is_server:
            return spec.concurrency * _ROUNDS_IN_A_SERVER_CHUNK
        on_cpu = _CPU_CHUNK_OF_LONG_REPLIES if long_replies else _CPU_CHUNK
        return max(on_cpu if spec.device == "cpu" else _ACCELERATOR_CHUNK, spec.batch_size or 1)


def _may_be_thinking(stored: Mapping[str, Any]) -> bool:
    """Whether a response used up a small token limit before it came to any letter."""
    if "logprobs" in stored:
        return bool(max(stored["logprobs"]) < _UNLIKELY_LOGPROB)
    is_short = stored["truncated"] and len(stored["text"]) < _SHORT_REPLY
    return is_short and not extract_answer(split_thinking(stored["text"]).visible)


def _pack(groups: Iterable[list[str]], size: int) -> list[list[str]]:
    """Chunks of at most `size` keys.

    A group shares a prefix, so it is split only if it is too large, and then evenly. Small groups
    go together.
    """
    chunks: list[list[str]] = []
    for group in filter(None, groups):
        parts = ceil(len(group) / size)
        for part in chunked(group, ceil(len(group) / parts)):
            if chunks and len(chunks[-1]) + len(part) <= size:
                chunks[-1] += part
            else:
                chunks.append(part)
    return chunks


def _respond(model: LanguageModel, chunk: RequestsByKey) -> list[_Record]:
    responses: Sequence[ModelResponse]
    if to_score := [request for request in chunk.values() if isinstance(request, ScoreRequest)]:
        responses = model.score(to_score)
    else:
        responses = model.generate([r for r in chunk.values() if isinstance(r, GenerateRequest)])
    # Only the worker knows where its model runs. A server does not say.
    if placement := getattr(model, "placement", None):
        return [_Record(response, placement.device, placement.dtype) for response in responses]
    return [_Record(response) for response in responses]


def _from_json(stored: Mapping[str, Any]) -> _Record:
    fields: dict[str, Any] = dict(stored, adapted=tuple(stored.get("adapted", ())))
    made = fields.pop("device", ""), fields.pop("dtype", ""), fields.pop("seconds", 0.0)
    if "logprobs" in fields:
        return _Record(ContinuationScores(tuple(fields.pop("logprobs")), **fields), *made)
    return _Record(Reply(**fields), *made)
