"""Our own attention, which takes the place of a network's while it reads a pack of tokens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from mmmlu.models.local.network import Network

MaskRule = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
"""A model's own mask, by (batch, head, query position, key position): windows, chunks and all."""

KeysAndValues = tuple[torch.Tensor, torch.Tensor]
"""Keys and values, each shaped (rows, heads, tokens, width)."""

_BUFFER_STEP = 256
_ATTENTION_NAME = "mmmlu_packed"
# Each changes the arithmetic of attention in a way that we do not reproduce.
_UNSUPPORTED = ("s_aux", "position_bias", "alibi", "head_mask")


@dataclass(frozen=True)
class AttentionSettings:
    """How a layer turns the product of a query and a key into a score."""

    rule: MaskRule
    scale: float | None
    softcap: float | None


class Pack(Protocol):
    """The tokens of one forward pass, which know the earlier tokens that they follow."""

    def attend(
        self, query: torch.Tensor, new: KeysAndValues, settings: AttentionSettings
    ) -> torch.Tensor:
        """The next layer's attention, shaped (rows, tokens, heads, width)."""


class LayerBuffers:
    """Keys and values with room to grow, for each layer in the order that they run."""

    def __init__(self) -> None:
        self.buffers: dict[int, KeysAndValues] = {}

    def write(self, layer: int, start: int, new: KeysAndValues) -> KeysAndValues:
        """Store `new` from `start` on, and return everything up to its end."""
        keys, values = self.buffers.get(layer, new)
        stop = start + new[0].shape[2]
        if layer not in self.buffers or keys.shape[2] < stop:
            keys, values = _grown(keys, start, stop), _grown(values, start, stop)
            self.buffers[layer] = keys, values
        keys[:, :, start:stop], values[:, :, start:stop] = new
        return keys[:, :, :stop], values[:, :, :stop]

    def keep(self, rows: list[int], start: int) -> None:
        """Drop the other rows, and the tokens before `start`."""
        for layer, (keys, values) in self.buffers.items():
            self.buffers[layer] = keys[rows, :, start:], values[rows, :, start:]


def _grown(buffer: torch.Tensor, kept: int, needed: int) -> torch.Tensor:
    rows, heads, _, width = buffer.shape
    grown = buffer.new_empty(rows, heads, needed + _BUFFER_STEP, width)
    grown[:, :, :kept] = buffer[:, :, :kept]
    return grown


def take(states: KeysAndValues, tokens: slice | torch.Tensor) -> KeysAndValues:
    return states[0][:, :, tokens], states[1][:, :, tokens]


def additive_mask(allowed: torch.Tensor, dtype: torch.dtype) -> tuple[int, torch.Tensor]:
    """The first key that any query may see, and the mask to add to the scores from there on."""
    first = int(allowed.flatten(0, -2).any(0).int().argmax())
    return first, torch.where(allowed[..., first:], 0, -torch.inf).to(dtype)


def masked_attention(
    query: torch.Tensor, states: KeysAndValues, mask: torch.Tensor, settings: AttentionSettings
) -> torch.Tensor:
    """Heads that share keys are stacked as more queries, so no key is copied."""
    rows, heads, length, width = query.shape
    keys, values = states
    stacked = query.reshape(rows, keys.shape[1], -1, width)
    if length > 1:
        mask = mask.tile(heads // keys.shape[1], 1)
    if (cap := settings.softcap) is None:
        output = scaled_dot_product_attention(stacked, keys, values, mask, scale=settings.scale)
    else:
        scores = torch.tanh(stacked @ keys.mT * (settings.scale or width**-0.5) / cap) * cap
        output = (scores + mask).softmax(-1, dtype=torch.float32).to(values.dtype) @ values
    return output.reshape(rows, heads, length, -1).transpose(1, 2)


@contextmanager
def packed_attention(network: Network) -> Iterator[None]:
    """Replace the network's attention with ours. It must then be called with `pack=`."""
    config = network.config.get_text_config()
    own = config._attn_implementation
    config._attn_implementation = _ATTENTION_NAME
    try:
        yield
    finally:
        config._attn_implementation = own


def _attend_to_pack(
    _module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: MaskRule,
    *,
    pack: Pack,
    scaling: float | None = None,
    softcap: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if used := [name for name in _UNSUPPORTED if options.get(name) is not None]:
        raise NotImplementedError(f"its attention uses {used[0]}")
    settings = AttentionSettings(attention_mask, scaling, softcap)
    return pack.attend(query, (key, value), settings), None


def _keep_rule(*, mask_function: MaskRule, **_: Any) -> MaskRule:
    """In place of a mask over the pack, hand attention the rule, to apply at true positions."""
    return mask_function


AttentionInterface.register(_ATTENTION_NAME, _attend_to_pack)
AttentionMaskInterface.register(_ATTENTION_NAME, _keep_rule)
