"""A batch that rows join and leave at any step, each of which reads one more token of each row.

The rows go through the network together, but attend in groups. Each group has its own keys and
values, padded on the left, which a step adds to without copying them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, islice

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

# Rows that attend together. A CPU is slowed most by padding, and a GPU by many small kernels.
_CPU_GROUP = 1
_GPU_GROUP = 256


class RunningBatch:
    """Rows in the order that they joined."""

    def __init__(self, network: Network, reader: PackedReader) -> None:
        self._network = network
        self._reader = reader
        self._group_size = _CPU_GROUP if network.device.type == "cpu" else _GPU_GROUP
        self._groups: list[_RowGroup] = []

    @property
    def tokens(self) -> int:
        """The tokens whose keys and values are held, padding included."""
        return sum(len(group.lengths) * max(group.lengths) for group in self._groups)

    def add(self, prompts: Sequence[TokenIds]) -> torch.Tensor:
        """Read these prompts in one pass, as new rows. Returns the logits after each."""
        groups = list(chunked(prompts, self._group_size))
        logits, buffers = self._reader.prefill(groups)
        for group, own in zip(groups, buffers, strict=True):
            self._groups.append(_RowGroup([len(prompt) for prompt in group], own))
        return logits

    def keep(self, stays: Sequence[bool]) -> None:
        """Drop each row whose flag is false."""
        flags = iter(stays)
        for group in self._groups:
            group.keep(list(islice(flags, len(group.lengths))))
        self._groups = [group for group in self._groups if group.lengths]

    def step(self, tokens: Sequence[int]) -> torch.Tensor:
        """Read one more token of each row. Returns the logits after each."""
        positions = [length for group in self._groups for length in group.lengths]
        inputs = torch.tensor([tokens, positions], device=self._network.device)[:, :, None]
        with packed_attention(self._network):
            logits: torch.Tensor = self._network(
                input_ids=inputs[0],
                position_ids=inputs[1],
                attention_mask=torch.ones_like(inputs[0]),
                use_cache=False,
                pack=_Step(self._groups),
            ).logits
        for group in self._groups:
            group.advance()
        return logits[:, 0]


@dataclass
class _RowGroup:
    """Rows that attend together. `lengths` counts the tokens that each has read."""

    lengths: list[int]
    buffers: LayerBuffers
    masks: dict[tuple[MaskRule, torch.device], tuple[int, torch.Tensor]] = field(
        default_factory=dict
    )

    def keep(self, stays: Sequence[bool]) -> None:
        kept = list(compress(self.lengths, stays))
        if kept and not all(stays):
            rows = list(compress(range(len(stays)), stays))
            self.buffers.keep(rows, start=max(self.lengths) - max(kept))
        self.lengths = kept

    def advance(self) -> None:
        self.lengths = [length + 1 for length in self.lengths]
        self.masks.clear()

    def attend(
        self, layer: int, query: torch.Tensor, new: KeysAndValues, settings: AttentionSettings
    ) -> torch.Tensor:
        states = self.buffers.write(layer, max(self.lengths), new)
        first, mask = self._mask(settings.rule, query)
        seen = take(states, slice(first, None)) if first else states
        return masked_attention(query, seen, mask, settings)

    def _mask(self, rule: MaskRule, query: torch.Tensor) -> tuple[int, torch.Tensor]:
        if (key := (rule, query.device)) not in self.masks:
            own = torch.tensor(self.lengths, device=query.device)[:, None, None, None]
            positions = own + torch.arange(-max(self.lengths), 1, device=query.device)
            zero = own.new_zeros(())
            allowed = (positions >= 0) & rule(zero, zero, own, positions.clamp(min=0))
            self.masks[key] = additive_mask(allowed, query.dtype)
        return self.masks[key]


@dataclass
class _Step:
    """One forward pass."""

    groups: Sequence[_RowGroup]
    layers_run: int = 0

    def attend(
        self, query: torch.Tensor, new: KeysAndValues, settings: AttentionSettings
    ) -> torch.Tensor:
        sizes = [len(group.lengths) for group in self.groups]
        parts = zip(self.groups, *(torch.split(each, sizes) for each in (query, *new)), strict=True)
        outputs = [
            group.attend(self.layers_run, queries, (keys, values), settings)
            for group, queries, keys, values in parts
        ]
        self.layers_run += 1
        return torch.cat(outputs)
