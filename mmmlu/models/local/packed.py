"""The fastest reader: many rows go through the network as one sequence of tokens, a pack.

Rows arrive sorted, so each shares its longest prefix with the row before it, and brings only the
tokens after that: at each new row, the positions jump back. One buffer a layer holds the keys and
values of the row in progress. A tile of the pack is appended to the buffer and attends to it, and
then only the tile's last row stays. So nothing shared is computed twice, and attention never
looks further than one row and one tile.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from transformers import DynamicCache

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
from mmmlu.models.local.readers import logits_at, pad
from mmmlu.models.local.tokenizer import TokenIds, TokenRow, shared_length

# Small tiles waste the least arithmetic, and large ones launch the fewest kernels.
_CPU_TILE = 128
_GPU_TILE = 1024


class PackedReader:
    """Reads only what a row does not share with the one before it, even in an earlier call."""

    def __init__(self, network: Network) -> None:
        self._network = network
        if any(DynamicCache(config=network.config).is_linear):
            raise NotImplementedError("it has recurrent layers")
        self._layers: int = network.config.get_text_config().num_hidden_layers
        self._tile = _CPU_TILE if network.device.type == "cpu" else _GPU_TILE
        self._last_block = _last_feed_forward(network, self._layers)
        self._row_buffers = LayerBuffers()
        self._held: TokenIds = ()

    def arrange(self, rows: Sequence[TokenRow]) -> list[TokenRow]:
        return sorted(rows)

    def cost(self, rows: Sequence[TokenRow]) -> int:
        return sum(map(len, rows)) - sum(self._shared(rows))

    def read(
        self, rows: Sequence[TokenRow], watch: Callable[[int, KeysAndValues], None] | None = None
    ) -> list[torch.Tensor]:
        tokens: list[int] = []
        positions: list[int] = []
        wanted: list[int] = []
        for row, shared in zip(rows, self._shared(rows), strict=True):
            tokens += row.tokens[shared:]
            positions += range(shared, len(row))
            wanted += range(len(tokens) - row.wanted, len(tokens))
        places = (slice(start, start + self._tile) for start in range(0, len(tokens), self._tile))
        tiles = [_Tile(positions, place, wanted) for place in places]
        pack = _Pack(tiles, self._row_buffers, self._layers, watch)
        inputs = torch.tensor([tokens, positions], device=self._network.device)
        # A pass that stops halfway leaves the layers holding different rows.
        self._held = ()
        with packed_attention(self._network), _only_at(wanted, self._last_block):
            logits = logits_at(
                self._network,
                wanted,
                input_ids=inputs[:1],
                position_ids=inputs[1:],
                # Without a mask, transformers takes each jump in the positions for a new text.
                attention_mask=torch.ones_like(inputs[:1]),
                use_cache=False,
                pack=pack,
            )
        if pack.layers_run != self._layers:
            raise NotImplementedError("not every layer is one plain attention")
        self._held = rows[-1].tokens
        return list(torch.split(logits[0], [row.wanted for row in rows]))

    def prefill(
        self, groups: Sequence[Sequence[TokenIds]]
    ) -> tuple[torch.Tensor, list[LayerBuffers]]:
        """The logits after each prompt, and each group's keys and values, padded on the left."""
        prompts = [prompt for group in groups for prompt in group]
        rows, held = self.arrange([TokenRow(prompt) for prompt in prompts]), len(self._held)
        # Where each token of each prompt is, among the held tokens and then the pack's.
        paths: dict[TokenIds, TokenIds] = {}
        path, taken = tuple(range(held)), held
        for row, shared in zip(rows, self._shared(rows), strict=True):
            path = paths[row.context] = (*path[:shared], *range(taken, taken + len(row) - shared))
            taken = path[-1] + 1
        device = self._network.device
        indexes = [pad([paths[prompt] for prompt in group], device, "left")[0] for group in groups]
        buffers = [LayerBuffers() for _ in groups]

        def store(layer: int, new: KeysAndValues) -> None:
            pairs = zip(self._row_buffers.buffers.get(layer, new), new, strict=True)
            joined = [torch.cat([old[0, :, :held], more[0]], dim=1) for old, more in pairs]
            for index, own in zip(indexes, buffers, strict=True):
                places = index.to(new[0].device)
                keys, values = (states[:, places].transpose(0, 1) for states in joined)
                own.write(layer, 0, (keys, values))

        logits = dict(zip(rows, self.read(rows, store), strict=True))
        return torch.cat([logits[TokenRow(prompt)] for prompt in prompts]), buffers

    def _shared(self, rows: Sequence[TokenRow]) -> list[int]:
        """For each row, the tokens that the one before it has read. Wanted ones are read anew."""
        before = [self._held, *(row.tokens for row in rows[:-1])]
        return [shared_length(a, b.context[:-1]) for a, b in zip(before, rows, strict=True)]


def _last_feed_forward(network: Network, layers: int) -> torch.nn.Module | None:
    """The last layer's feed-forward block, if it is dense. Experts use tensors of other shapes."""
    for stack in network.get_decoder().children():
        if isinstance(stack, torch.nn.ModuleList) and len(stack) == layers:
            block = getattr(stack[-1], "mlp", None)
            return block if type(block).__name__.endswith("MLP") else None
    return None


@contextmanager
def _only_at(wanted: list[int], block: torch.nn.Module | None) -> Iterator[None]:
    """Run `block` on these positions alone, and give zeros at the others."""
    shapes = []

    def gather(_: object, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        shapes.append(inputs[0].shape)
        return tuple(tensor[:, wanted] for tensor in inputs)

    def scatter(_: object, _inputs: object, output: torch.Tensor) -> torch.Tensor:
        whole = output.new_zeros(shapes.pop())
        whole[:, wanted] = output
        return whole

    with ExitStack() as hooks:
        if block is not None:
            hooks.enter_context(block.register_forward_pre_hook(gather))
            hooks.enter_context(block.register_forward_hook(scatter))
        yield


class _Tile:
    """A stretch of the pack. Its slots in the buffer follow the `start` tokens before its first."""

    def __init__(self, positions: Sequence[int], place: slice, wanted: Sequence[int]) -> None:
        own = positions[place]
        self.place = place
        self.start = own[0]
        inside = [index - place.start for index in wanted if place.start <= index < place.stop]
        self.wanted = torch.tensor(inside, dtype=torch.long)
        slot_positions = torch.tensor([*range(self.start), *own])
        # A token is seen from its own slot up to the first row that branches off at or before it.
        never = len(slot_positions)
        ends = torch.full_like(slot_positions, never)
        jumps = [i for i in range(1, len(own)) if own[i] <= own[i - 1]]
        for jump in reversed(jumps):
            slot = self.start + jump
            ends[:slot][slot_positions[:slot] >= own[jump]] = slot
        # Without a jump, the whole tile is its last row and already lies in the right slots.
        self.last_row = (ends[self.start :] == never).nonzero()[:, 0] if jumps else None
        self.last_row_stop = own[-1] + 1
        self._positions, self._ends = slot_positions, ends
        self._masks: dict[MaskRule, tuple[int, torch.Tensor]] = {}

    def move_to(self, device: torch.device) -> None:
        """Follow the layers, which may lie on several GPUs."""
        if device != self._ends.device:
            self._positions, self._ends = self._positions.to(device), self._ends.to(device)
            self.wanted = self.wanted.to(device)
            self.last_row = None if self.last_row is None else self.last_row.to(device)
            self._masks = {r: (at, mask.to(device)) for r, (at, mask) in self._masks.items()}

    def mask(self, rule: MaskRule, dtype: torch.dtype) -> tuple[int, torch.Tensor]:
        """The first slot that the tile sees, and the additive mask from there on."""
        if rule not in self._masks:
            slots = torch.arange(len(self._ends), device=self._ends.device)
            queries = slots[self.start :, None]
            allowed = (slots <= queries) & (queries < self._ends)
            allowed &= rule(slots[0], slots[0], self._positions[queries], self._positions[None, :])
            self._masks[rule] = additive_mask(allowed, dtype)
        return self._masks[rule]


@dataclass
class _Pack:
    """One forward pass. `watch` sees each layer's new keys and values before they are stored."""

    tiles: Sequence[_Tile]
    row_buffers: LayerBuffers
    layers: int
    watch: Callable[[int, KeysAndValues], None] | None = None
    layers_run: int = 0

    def attend(
        self, query: torch.Tensor, new: KeysAndValues, settings: AttentionSettings
    ) -> torch.Tensor:
        layer = self.layers_run
        self.layers_run += 1
        if self.watch:
            self.watch(layer, new)
        output = query.new_zeros(1, query.shape[2], query.shape[1], new[1].shape[3])
        # No layer follows the last, so there only the positions that are read need an output.
        is_last = self.layers_run == self.layers
        for tile in self.tiles:
            tile.move_to(query.device)
            own = take(new, tile.place)
            states = self.row_buffers.write(layer, tile.start, own)
            if not is_last or len(tile.wanted):
                needed = tile.wanted if is_last else slice(None)
                first, mask = tile.mask(settings.rule, query.dtype)
                queries = query[:, :, tile.place][:, :, needed]
                seen = take(states, slice(first, None))
                attended = masked_attention(queries, seen, mask[needed], settings)
                output[:, tile.place][:, needed] = attended
            if tile.last_row is not None:
                start = tile.last_row_stop - len(tile.last_row)
                self.row_buffers.write(layer, start, take(own, tile.last_row))
        return output
