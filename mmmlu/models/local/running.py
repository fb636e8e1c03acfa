"""A batch that rows join and leave at any step, each of which reads the next tokens of each row.

The rows go through the network together, but attend in groups. Each group has its own keys and
values, padded on the left, which a step adds to without copying them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from operator import add
from typing import TypeVar

import torch

from mmmlu.models.local.attention import (
    AttentionSettings,
    KeysAndValues,
    LayerBuffers,
    MaskRule,
    additive_mask,
    masked_attention,
    packed_attention,
    take,
)
from mmmlu.models.local.network import Network
from mmmlu.models.local.packed import PackedReader
from mmmlu.models.local.tokenizer import TokenIds
from mmmlu.store.cache import chunked

T = TypeVar("T")

# Rows that attend together. A CPU is slowed most by padding, and a GPU by many small kernels.
_CPU_GROUP = 1
_GPU_GROUP = 256


class RunningBatch:
    """Rows in the order that they joined."""

    def __init__(self, network: Network, reader: PackedReader) -> None:
        self._network = network
        self._reader = reader
        self.group_size = _CPU_GROUP if network.device.type == "cpu" else _GPU_GROUP
        self._groups: list[_RowGroup] = []

    @property
    def tokens(self) -> int:
        """The tokens whose keys and values are held, padding included."""
        return sum(len(group.lengths) * max(group.lengths) for group in self._groups)

    def add(self, prompts: Sequence[TokenIds]) -> torch.Tensor:
        """Read these prompts in one pass, as new rows. Returns the logits after each."""
        groups = list(chunked(prompts, self.group_size))
        logits, buffers = self._reader.prefill(groups)
        for group, own in zip(groups, buffers, strict=True):
            self._groups.append(_RowGroup([len(prompt) for prompt in group], own))
        return logits

    def keep(self, stays: Sequence[bool]) -> None:
        """Drop each row whose flag is false."""
        for group, own in self._by_group(stays):
            group.keep(own)
        self._groups = [group for group in self._groups if group.lengths]

    def step(self, additions: Sequence[TokenIds]) -> torch.Tensor:
        """The logits after each of these tokens. The rows of a group must bring equally many.

        The tokens become part of their rows only with `advance`.
        """
        tokens: list[int] = []
        positions: list[int] = []
        for group, own in self._by_group(additions):
            group.start_step(len(own[0]))
            for length, added in zip(group.lengths, own, strict=True):
                tokens += added
                positions += range(length, length + len(added))
        inputs = torch.tensor([tokens, positions], device=self._network.device)[:, :, None]
        with packed_attention(self._network):
            logits: torch.Tensor = self._network(
                input_ids=inputs[0],
                position_ids=inputs[1],
                attention_mask=torch.ones_like(inputs[0]),
                use_cache=False,
                pack=_Step(self._groups),
            ).logits
        return logits[:, 0]

    def advance(self, counts: Sequence[int]) -> None:
        """Keep this many of each row's tokens from the last step."""
        for group, own in self._by_group(counts):
            group.lengths = list(map(add, group.lengths, own))

    def _by_group(self, values: Sequence[T]) -> Iterator[tuple["_RowGroup", list[T]]]:
        """Each group, with its share of one value for each row."""
        rest = iter(values)
        return ((group, list(islice(rest, len(group.lengths)))) for group in self._groups)


@dataclass
class _RowGroup:
    """Rows that attend together.

    `lengths` counts the tokens that each has read, and `added` those that each brings to this step.
    """

    lengths: list[int]
    buffers: LayerBuffers
    added: int = 1
    masks: dict[tuple[MaskRule, torch.device], tuple[int, torch.Tensor]] = field(
        default_factory=dict
    )

    def keep(self, stays: Sequence[bool]) -> None:
        kept = list(compress(self.lengths, stays))
        if kept and not all(stays):
            rows = list(compress(range(len(stays)), stays))
            self.buffers.keep(rows, start=max(self.lengths) - max(kept))
        self.lengths = kept

    def start_step(self, added: int) -> None:
        self.added = added
        self.masks.clear()

    def attend(
        self, layer: int, query: torch.Tensor, new: KeysAndValues, settings: AttentionSettings
    ) -> torch.Tensor:
        query, keys, values = map(self._by_row, (query, *new))
        states = self.buffers.write(layer, max(self.lengths), (keys, values))
        first, mask = self._mask(settings.rule, query)
        seen = take(states, slice(first, None)) if first else states
        return masked_attention(query, seen, mask, settings).flatten(0, 1)

    def _by_row(self, states: torch.Tensor) -> torch.Tensor:
        """From (tokens, heads, 1, width) to (rows, heads, tokens, width)."""
        if self.added == 1:
            return states
        return torch.unflatten(states[:, :, 0], 0, (-1, self.added)).transpose(1, 2)

    def _mask(self, rule: MaskRule, query: torch.Tensor) -> tuple[int, torch.Tensor]:
        if (key := (rule, query.device)) not in self.masks:
            lengths = torch.tensor(self.lengths, device=query.device)[:, None, None, None]
            positions = lengths + torch.arange(-max(self.lengths), self.added, device=query.device)
            own = positions[..., -self.added :].mT
            zero = own.new_zeros(())
            allowed = (positions >= 0) & (positions <= own)
            allowed &= rule(zero, zero, own, positions.clamp(min=0))
            self.masks[key] = additive_mask(allowed, query.dtype)
        return self.masks[key]


@dataclass
class _Step:
    """One forward pass, in which the network takes each token for a text of its own."""

    groups: Sequence[_RowGroup]
    layers_run: int = 0

    def attend(
        self, query: torch.Tensor, new: KeysAndValues, settings: AttentionSettings
    ) -> torch.Tensor:
        sizes = [len(group.lengths) * group.added for group in self.groups]
        parts = zip(self.groups, *(torch.split(each, sizes) for each in (query, *new)), strict=True)
        outputs = [
            group.attend(self.layers_run, queries, (keys, values), settings)
            for group, queries, keys, values in parts
        ]
        self.layers_run += 1
        return torch.cat(outputs)[:, None]
