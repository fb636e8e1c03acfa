"""A language model in this process.

When it loads, each faster way to run the network is tried against a plain forward pass, and the
first that agrees is kept.
"""

import math
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import torch

from mmmlu.models.language_model import (
    ContinuationScores,
    Failure,
    GenerateRequest,
    ModelSpec,
    Prompt,
    Reply,
    ScoreRequest,
)
from mmmlu.models.local.generation import (
    PaddedGenerator,
    PartialReply,
    ReplyGenerator,
    ReplyTask,
    Shortcuts,
)
from mmmlu.models.local.linear import can_reorder, reorder_weights, restore_weights
from mmmlu.models.local.network import Batcher, Network, explained, find_placement, load_network
from mmmlu.models.local.packed import PackedReader
from mmmlu.models.local.readers import EncoderDecoderReader, ForkedReader, PlainReader, RowReader
from mmmlu.models.local.refilling import RefillingGenerator
from mmmlu.models.local.tokenizer import PromptTokenizer, TokenIds, TokenizedRequest, TokenRow
from mmmlu.models.profiles import LocalProfile
from mmmlu.models.runtime import reuse_freed_memory
from mmmlu.progress import log

_HALF_TYPES = (torch.bfloat16, torch.float16)
_MOST_TEXTS = 256
# Tokens in a batch, to read prompts and to generate. A CPU is fastest on what fits its cache,
# and a GPU needs far more to be busy.
_CPU_TOKENS = (1024, 16_384)
_GPU_TOKENS = (8000, 131_072)

_TEST_TEXT = (
    "Which planet is nearest to the Sun?\nA. Venus\nB. Mercury\nC. Mars\nD. Earth\nAnswer: B\n\n"
    "How many sides has a hexagon, and how many has a square?"
)
_TEST_TOKENS = 32
# The error allowed, as a share of the spread of the logits. Fewer bits are far noisier.
_TOLERANCE = 5e-4
_HALF_PRECISION_TOLERANCE = 0.1


class LocalModel:
    """Scores and generates with a transformers network."""

    def __init__(self, spec: ModelSpec) -> None:
        profile = LocalProfile(spec)
        self._context_length = profile.context_length
        self._is_encoder_decoder = profile.is_encoder_decoder
        self._tokenizer = profile.tokenizer
        may_reorder = (profile.spec.device, profile.spec.dtype) == ("cpu", "float32")
        may_map = profile.is_encoder_decoder or not may_reorder
        self.network = load_network(profile.spec, profile.files, may_map=may_map)
        self.placement = find_placement(self.network)
        if profile.spec.device == "cpu":
            reuse_freed_memory()
        self._longest_safe_row = _longest_safe_row(self.network)
        self._shortcut_tests = _ShortcutTests(self.network, self._tokenizer, self._context_length)
        with explained(spec, "network"):
            self.reader = self._shortcut_tests.fastest_reader()
        reading, generating = _CPU_TOKENS if profile.spec.device == "cpu" else _GPU_TOKENS
        self._reading = Batcher(reading, spec.batch_size or _MOST_TEXTS)
        self._generating = Batcher(generating, spec.batch_size or _MOST_TEXTS)

    @cached_property
    def refilling_generator(self) -> RefillingGenerator | None:
        return self._shortcut_tests.refilling_generator(
            self.reader, self._reading, self._generating
        )

    @cached_property
    def padded_generator(self) -> PaddedGenerator:
        return self._shortcut_tests.padded_generator()

    @torch.inference_mode()
    def score(self, requests: Sequence[ScoreRequest]) -> list[ContinuationScores | Failure]:
        queries = self._tokenizer.queries(requests)
        asked: dict[TokenRow, list[TokenIds]] = defaultdict(list)
        for query in queries:
            for ending in query.endings:
                asked[query.row_of(ending)].append(ending)

        rows = [row for row in asked if self._fits(row)]
        safe = [row for row in rows if len(row) <= self._longest_safe_row]
        longer = [row for row in rows if len(row) > self._longest_safe_row]
        letters = {token for query in queries for ending in query.endings for token in ending}
        with _float32_logits(self.network, letters):
            found = self._read(self.reader, safe, asked)
            found |= self._read(self._shortcut_tests.plain, longer, asked)
        return [self._scores(query, found) for query in queries]

    @torch.inference_mode()
    def generate(self, requests: Sequence[GenerateRequest]) -> list[Reply | Failure]:
        prompts = self._tokenizer.encode([request.prompt for request in requests])
        tasks = [
            ReplyTask(request, prompt, min(request.max_tokens, self._room_after(prompt)))
            for request, prompt in zip(requests, prompts, strict=True)
        ]
        possible = dict.fromkeys(task for task in tasks if task.prompt and task.limit > 0)
        replies: dict[ReplyTask, Reply | Failure] = {}
        if generator := self.refilling_generator:
            safe = [t for t in possible if len(t.prompt) + t.limit - 1 <= self._longest_safe_row]
            replies.update(zip(safe, generator.write(safe), strict=True))
        if rest := sorted((t for t in possible if t not in replies), key=lambda t: -len(t.prompt)):
            written = self._generating.run(rest, self._padded_cost, self.padded_generator.write)
            replies.update(zip(rest, written, strict=True))
        return [replies.get(task) or self._does_not_fit(task.prompt) for task in tasks]

    def _read(
        self,
        reader: RowReader,
        rows: Sequence[TokenRow],
        asked: Mapping[TokenRow, Sequence[TokenIds]],
    ) -> dict[TokenRow, dict[TokenIds, float] | Failure]:
        def read(batch: Sequence[TokenRow]) -> list[dict[TokenIds, float]]:
            pairs = zip(batch, reader.read(batch), strict=True)
            return [_logprobs(logits, asked[row]) for row, logits in pairs]

        rows = reader.arrange(rows)
        return dict(zip(rows, self._reading.run(rows, reader.cost, read), strict=True))

    def _padded_cost(self, tasks: Sequence[ReplyTask]) -> int:
        """The tokens in a batch. No row may be carried past the model's limits by a longer one."""
        longest = max(len(task.prompt) for task in tasks) + max(task.limit for task in tasks) - 1
        fits = longest <= min(self._longest_safe_row, self._context_length)
        can_batch = fits and self.padded_generator.shortcuts.batch
        return len(tasks) * longest if can_batch else sys.maxsize

    def _fits(self, row: TokenRow) -> bool:
        return bool(row.context) and self._room_after(row.context) >= row.wanted

    def _room_after(self, prompt: TokenIds) -> int:
        """The tokens that can be predicted. The last of them is never read, so needs no place."""
        if self._is_encoder_decoder and len(prompt) <= self._context_length:
            return self._context_length
        return self._context_length - len(prompt) + 1

    def _scores(
        self, query: TokenizedRequest, found: dict[TokenRow, dict[TokenIds, float] | Failure]
    ) -> ContinuationScores | Failure:
        logprobs = []
        for ending in query.endings:
            result = found.get(query.row_of(ending)) or self._does_not_fit(query.context)
            if isinstance(result, Failure):
                return result
            logprobs.append(result[ending])
        if not all(map(math.isfinite, logprobs)):
            return Failure("the model's output is not a number; try --dtype float32")
        return ContinuationScores(tuple(logprobs), prompt_tokens=len(query.context), reply_tokens=0)

    def _does_not_fit(self, prompt: TokenIds) -> Failure:
        return Failure(
            f"the prompt has {len(prompt):,} tokens, and the model takes 1 to "
            f"{self._context_length:,}",
            too_long=bool(prompt),
        )


@contextmanager
def _float32_logits(network: Network, tokens: Iterable[int]) -> Iterator[None]:
    """Compute these tokens' logits again in float32.

    bfloat16 rounds a logit near 20 to steps of 1/8. Letters would tie, and the first would win.
    """
    chosen = sorted(tokens)

    def refine(layer: Any, inputs: tuple[torch.Tensor, ...], rough: torch.Tensor) -> torch.Tensor:
        bias = None if layer.bias is None else layer.bias[chosen].float()
        hidden = inputs[0].to(layer.weight.device, torch.float32)
        exact = torch.nn.functional.linear(hidden, layer.weight[chosen].float(), bias)
        logits = rough.float()
        logits[..., chosen] = exact.to(logits.device)
        return logits

    head = network.get_output_embeddings()
    with ExitStack() as hooks:
        # An adapter wraps the head in layers of its own.
        for layer in head.modules() if head else ():
            is_plain = type(layer) is torch.nn.Linear and layer.weight.dtype in _HALF_TYPES
            if is_plain and layer.weight.shape == head.weight.shape:
                hooks.enter_context(layer.register_forward_hook(refine))
        yield


def _logprobs(logits: torch.Tensor, endings: Sequence[TokenIds]) -> dict[TokenIds, float]:
    """Each ending's log-probability, over the whole vocabulary."""
    steps = torch.tensor(endings, device=logits.device).T
    totals = logits.float().log_softmax(-1).gather(-1, steps).sum(0)
    return dict(zip(endings, totals.tolist(), strict=True))


@dataclass(eq=False)
class _RecordedReply(PartialReply):
    """Keeps the logits for each token. It repeats its prompt, so that guesses are tried too."""

    logits: list[torch.Tensor] = field(default_factory=list)

    def choose(self, logits: torch.Tensor) -> None:
        self.logits.append(logits.clone())
        logits[self.task.prompt[len(self.logits)]] = torch.inf


class _ShortcutTests:
    """Tries the faster ways to run a network on a few short prompts."""

    def __init__(self, network: Network, tokenizer: PromptTokenizer, context_length: int) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._is_causal = not network.config.is_encoder_decoder
        self.plain = PlainReader(network) if self._is_causal else EncoderDecoderReader(network)
        tokens = tokenizer.encode([Prompt(_TEST_TEXT)])[0][: min(_TEST_TOKENS, context_length // 2)]
        shared = tokens[: len(tokens) * 3 // 4]
        self._prompts = [tokens, shared + tokens[2:4], shared + tokens[5:8]]

    @torch.inference_mode()
    def fastest_reader(self) -> RowReader:
        if not self._is_causal:
            return self.plain
        first, *others = self._prompts
        rows = [TokenRow(first[3:9]), TokenRow(first, first[1:3]), *map(TokenRow, others)]
        expected = {row: self.plain.read([row])[0] for row in rows}
        packed = partial(self._try_reader, PackedReader, expected)
        if self._passes(packed):
            # Scoring gives the head few rows, and its weight may be the embedding's too.
            self._reorder(self._network.get_decoder(), packed)
            return PackedReader(self._network)
        if self._passes(partial(self._try_reader, ForkedReader, expected)):
            return ForkedReader(self._network)
        log.info("This architecture cannot share a prefix between prompts, so scoring is slower.")
        return self.plain

    @torch.inference_mode()
    def refilling_generator(
        self, reader: RowReader, reading: Batcher, limits: Batcher
    ) -> RefillingGenerator | None:
        if not isinstance(reader, PackedReader):
            return None
        generator = RefillingGenerator(self._network, self._tokenizer, reader, reading, limits)
        writes = partial(self._try_generator, generator)
        return generator if self._reorder(self._network, writes) or self._passes(writes) else None

    @torch.inference_mode()
    def padded_generator(self) -> PaddedGenerator:
        choices = [Shortcuts(batch=True, shrink=True)] if self._is_causal else []
        for shortcuts in (*choices, Shortcuts(batch=True)):
            generator = PaddedGenerator(self._network, self._tokenizer, shortcuts)
            if self._passes(partial(self._try_generator, generator)):
                return generator
        log.info("This architecture cannot ignore padding, so it writes one reply at a time.")
        return PaddedGenerator(self._network, self._tokenizer, Shortcuts())

    def _try_reader(
        self, build: Callable[[Network], RowReader], expected: dict[TokenRow, torch.Tensor]
    ) -> bool:
        reader = build(self._network)
        rows = reader.arrange(list(expected))
        found: list[torch.Tensor] = []
        # Two rows at a time where they can share a batch: what is kept between calls is tried too.
        while rest := rows[len(found) :]:
            found += reader.read(rest[:2] if reader.cost(rest[:2]) < sys.maxsize else rest[:1])
        return self._agree(found, [expected[row] for row in rows])

    def _reorder(self, part: torch.nn.Module, attempt: Callable[[], bool]) -> bool:
        """Reorder a part's weights for oneDNN. If a test then fails, all weights are put back."""

        def try_reordered() -> bool:
            rows = [TokenRow(self._prompts[0])]
            expected = self.plain.read(rows)
            reorder_weights(part)
            return self._agree(self.plain.read(rows), expected) and attempt()

        is_kept = can_reorder(self._network) and self._passes(try_reordered)
        if not is_kept:
            restore_weights(self._network)
        return is_kept

    def _try_generator(self, generator: ReplyGenerator) -> bool:
        request = GenerateRequest(Prompt(_TEST_TEXT), max_tokens=4)
        drafts = [
            _RecordedReply(ReplyTask(request, prompt, limit))
            for prompt, limit in zip(self._prompts, (1, 4, 2), strict=True)
        ]
        generator.complete(drafts)
        rows = [TokenRow(d.task.prompt, tuple(d.tokens[: len(d.logits) - 1])) for d in drafts]
        expected = [self.plain.read([row])[0] for row in rows]
        return self._agree([torch.stack(draft.logits) for draft in drafts], expected)

    def _agree(self, found: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> bool:
        ours, theirs = torch.cat(list(found)).float(), torch.cat(list(expected)).float()
        error = (ours - theirs).std(-1) / theirs.std(-1)
        is_quantised = getattr(self._network, "is_quantized", False)
        is_exact = self._network.dtype == torch.float32 and not is_quantised
        return bool(error.max() <= (_TOLERANCE if is_exact else _HALF_PRECISION_TOLERANCE))

    def _passes(self, attempt: Callable[[], bool]) -> bool:
        """Whether a test passes. A shortcut that does not suit a network may raise any error."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return attempt()
        except Exception as error:
            log.debug("A shortcut does not suit this model: %r", error)
            return False


def _longest_safe_row(network: Network) -> int:
    """The longest row whose positions mean what they mean in a short one.

    Past it, Phi-3's LongRoPE changes every position of a whole batch, and Llama 4 scales its
    queries by their place in the pack. No short trial would show either.
    """
    config = network.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    if getattr(config, "attn_temperature_tuning", False):
        return int(config.floor_scale) - 1
    return sys.maxsize
