"""Linear layers whose weights lie in the order that oneDNN multiplies them in.

torch's own product copies a weight into such an order at every call. With the few rows of one step
of generation, that takes longer than the arithmetic. And on AMD's processors it leaves AVX-512
unused, so oneDNN is twice as fast there with many rows too.
"""

import torch

from mmmlu.models.local.network import Network
from mmmlu.models.runtime import release_freed_memory

# oneDNN chooses the order for a product of this many rows. Any number above 1 gives the same speed.
_TYPICAL_ROWS = 16
# oneDNN keeps about 1 MB for each shape of product. So rows are padded up to one of 16 sizes
# between a power of two and the next.
_SIZE_BITS = 5


class _ReorderedLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        count = input.shape[:-1].numel()
        padding = -count % 2 ** max(0, count.bit_length() - _SIZE_BITS)
        if not padding:
            return self._product(input)
        rows = torch.nn.functional.pad(input.flatten(0, -2), (0, 0, 0, padding))
        return self._product(rows)[:count].view(*input.shape[:-1], -1)

    def _product(self, rows: torch.Tensor) -> torch.Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        output: torch.Tensor = product(rows, self.weight, self.bias, "none", [], "")
        return output


def can_reorder(network: Network) -> bool:
    """Whether a network computes in float32 on an x86 processor, where oneDNN is fast."""
    return (
        torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and not getattr(network, "is_quantized", False)
        and all(weight.is_cpu and weight.dtype == torch.float32 for weight in network.parameters())
    )


def reorder_weights(part: torch.nn.Module) -> None:
    """Replace each linear layer's weight. Only a head that shares the embedding's is held twice."""
    for layer in part.modules():
        if type(layer) is torch.nn.Linear:
            weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _TYPICAL_ROWS)
            _convert(layer, _ReorderedLinear, weight)


def restore_weights(network: Network) -> None:
    """Undo `reorder_weights`, also if it stopped halfway."""
    for layer in network.modules():
        if type(layer) is _ReorderedLinear:
            _convert(layer, torch.nn.Linear, layer.weight.to_dense())


def _convert(layer: torch.nn.Linear, kind: type[torch.nn.Linear], weight: torch.Tensor) -> None:
    layer.weight = torch.nn.Parameter(weight, requires_grad=False)
    layer.__class__ = kind
    release_freed_memory()
