"""Linear layers whose weights lie in the order that oneDNN multiplies them in.

torch's own product copies a weight into such an order at every call. With the few rows of one step
of generation, that takes longer than the arithmetic.
"""

import torch

from mmmlu.models.local.network import Network
from mmmlu.models.runtime import release_freed_memory

# oneDNN chooses the order for a product of this many rows. Any number above 1 gives the same speed.
_TYPICAL_ROWS = 16
# Past this, the copy is a small part of the work. And oneDNN keeps code for each number of rows.
_MOST_ROWS = 128


class _ReorderedLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.numel() > _MOST_ROWS * input.shape[-1]:
            return torch.nn.functional.linear(input, self.weight.to_dense(), self.bias)
        product = torch.ops.mkldnn._linear_pointwise
        output: torch.Tensor = product(input, self.weight, self.bias, "none", [], "")
        return output


def can_reorder(network: Network) -> bool:
    """Whether a network computes in float32 on an x86 processor, where oneDNN is fast."""
    return (
        torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and not getattr(network, "is_quantized", False)
        and all(weight.is_cpu and weight.dtype == torch.float32 for weight in network.parameters())
    )


def reorder_weights(network: Network) -> None:
    """Replace each linear layer's weight. Only a head that shares the embedding's is held twice."""
    for layer in network.modules():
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
