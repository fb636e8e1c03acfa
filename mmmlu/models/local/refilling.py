"""The fastest generator: as replies end, waiting ones take their places in the batch.

A step with few rows costs little more for a few more tokens. So a reply that repeats earlier text
also brings a guess at how it goes on. Each token is still chosen from the network's own logits: a
right guess only saves the step that would have computed them.
"""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import torch

from mmmlu.models.local.generation import PartialReply, ReplyGenerator
from mmmlu.models.local.linear import can_reorder
from mmmlu.models.local.network import OUT_OF_MEMORY, Batcher, Network, unless_out_of_memory
from mmmlu.models.local.packed import PackedReader
from mmmlu.models.local.running import RunningBatch
from mmmlu.models.local.tokenizer import PromptTokenizer, TokenIds, TokenRow

# The share of a batch that is left when it is filled again, so that rows join in few groups.
_REFILL_AT = 0.75
# Most replies end far short of their limit, so each is given room for only this many more tokens.
_ROOM_TO_GROW = 128
# Guessed tokens in one step: for one row, and shared among all.
_LONGEST_GUESS = 8
_MOST_GUESSED = 32


class RefillingGenerator(ReplyGenerator):
    """Writes any number of replies, within `limits` at each step.

    Prompts are read several at once, within `reading`. A reply that must leave the batch for lack
    of memory keeps its tokens, and joins again later.
    """

    def __init__(
        self,
        network: Network,
        tokenizer: PromptTokenizer,
        reader: PackedReader,
        reading: Batcher,
        limits: Batcher,
    ) -> None:
        super().__init__(network, tokenizer)
        self._reader = reader
        self._limits = limits
        self._reading = reading
        self._may_guess = can_reorder(network)

    def complete(self, drafts: Sequence[PartialReply]) -> None:
        # Sorted prompts share the most with their neighbours.
        drafts = sorted(drafts, key=lambda draft: draft.task.prompt)
        while drafts := [draft for draft in drafts if not draft.done]:
            going: list[PartialReply] = []
            unless_out_of_memory(partial(self._run, drafts, going))
            # Only a run that memory cut short leaves any behind.
            if len(going) > 1:
                self._limits.halve(_room_for(going))
            elif going:
                going[0].failure = OUT_OF_MEMORY

    def _run(self, drafts: Sequence[PartialReply], going: list[PartialReply]) -> None:
        """Complete the drafts. `going` holds those in the batch, for the caller to see."""
        batch = RunningBatch(self._network, self._reader)
        filled = 0
        while not all(draft.done for draft in drafts):
            if len(going) <= _REFILL_AT * filled:
                waiting = [draft for draft in drafts if not draft.done and draft not in going]
                self._refill(batch, going, waiting)
                filled = len(going)
            else:
                self._step(batch, going)
            stays = [not draft.done for draft in going]
            if batch.tokens > self._limits.most_tokens and all(stays) and len(going) > 1:
                stays[-1] = False
            batch.keep(stays)
            going[:] = compress(going, stays)

    def _refill(
        self, batch: RunningBatch, going: list[PartialReply], waiting: Sequence[PartialReply]
    ) -> None:
        joining = self._limits.fill([*going, *waiting], _room_for)[len(going) :]
        while joining:
            group = self._reading.fill(joining, self._tokens_to_read)
            joining = joining[len(group) :]
            going += group
            self._choose(group, batch.add([_tokens(draft) for draft in group]))

    def _step(self, batch: RunningBatch, going: Sequence[PartialReply]) -> None:
        if not self._may_guess or batch.group_size > 1:
            self._choose(going, batch.step([(draft.tokens[-1],) for draft in going]))
            batch.advance([1] * len(going))
            return
        most = min(_LONGEST_GUESS, _MOST_GUESSED // len(going))
        additions = [(draft.tokens[-1], *_guess(draft, most)) for draft in going]
        logits = torch.split(batch.step(additions), list(map(len, additions)))
        batch.advance(list(map(self._follow, going, additions, logits)))

    def _follow(self, draft: PartialReply, added: TokenIds, logits: torch.Tensor) -> int:
        """Choose the token after each of `added`, up to a wrong guess. Returns the count."""
        for index, token in enumerate(added):
            if draft.done or draft.tokens[-1] != token:
                return index
            self._choose([draft], logits[index, None])
        return len(added)

    def _tokens_to_read(self, drafts: Sequence[PartialReply]) -> int:
        rows = [TokenRow(_tokens(draft)) for draft in drafts]
        return self._reader.cost(self._reader.arrange(rows))

    def _choose(self, drafts: Sequence[PartialReply], logits: torch.Tensor) -> None:
        logits = logits.float()
        for draft, row in zip(drafts, logits, strict=True):
            draft.choose(row)
        for draft, token in zip(drafts, logits.argmax(-1).tolist(), strict=True):
            self._extend(draft, token)


def _tokens(draft: PartialReply) -> TokenIds:
    return (*draft.task.prompt, *draft.tokens)


def _guess(draft: PartialReply, most: int) -> TokenIds:
    """What followed the reply's last tokens when they last occurred. A longer match gives more."""
    tokens = _tokens(draft)
    text = "".join(map(chr, tokens))
    room = draft.task.limit - len(draft.tokens) - 1
    for length in range(min(most, room), 0, -1):
        ending = text[-length - 1 :]
        if (start := text.rfind(ending, 0, -1)) >= 0:
            return tokens[start + len(ending) :][:length]
    return ()


def _room_for(drafts: Sequence[PartialReply]) -> int:
    return sum(
        len(draft.task.prompt) + min(draft.task.limit, len(draft.tokens) + _ROOM_TO_GROW)
        for draft in drafts
    )
