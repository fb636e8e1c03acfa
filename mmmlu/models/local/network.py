"""Load a network with transformers, say plainly why one does not load, and batch within memory."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer, modeling_utils
from transformers.activations import NewGELUActivation

from mmmlu.errors import MmmluError, UsageError
from mmmlu.hub import ModelFiles, locate_model
from mmmlu.models.language_model import Failure, ModelSpec
from mmmlu.models.runtime import SPREAD, Placement, require_extra
from mmmlu.progress import log

Network = Any
"""A transformers model with its language-model head. The library's types are too loose to use."""

T = TypeVar("T")
R = TypeVar("R")

OUT_OF_MEMORY = Failure("out of memory, even in a batch of one")

_OUT_OF_MEMORY_SIGNS = ("out of memory", "can't allocate memory", "bad_alloc", "alloc_failed")
# By quantisation method: the extra, then its modules. FP8 and MXFP4 need only accelerate, and
# transformers names the library of any other.
_QUANTISATION_EXTRAS = {
    "awq": ("gptq", "gptqmodel"),
    "bitsandbytes": ("bitsandbytes", "bitsandbytes"),
    "compressed-tensors": ("compressed-tensors", "compressed_tensors"),
    "gptq": ("gptq", "gptqmodel", "optimum"),
}


def load_tokenizer(spec: ModelSpec, files: ModelFiles) -> Any:
    config = load_config(spec, files.folder)
    with explained(spec, "tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(
            files.tokenizer_folder, config=config, trust_remote_code=spec.trust_remote_code
        )
        # Without its files, transformers builds an empty tokenizer and says nothing.
        if set(tokenizer.encode("the answer")) <= set(tokenizer.all_special_ids):
            raise ValueError("it has no vocabulary")
    return tokenizer


def load_network(spec: ModelSpec, files: ModelFiles, *, may_map: bool = True) -> Network:
    """Load the weights, and any adapter. The configuration is checked before the download.

    Weights that the caller will replace should not be mapped: they would stay in memory.
    """
    config = load_config(spec, files.folder)
    _require_extras(spec, files, config)
    files = locate_model(spec.name, revision=files.revision)
    transformers.logging.disable_progress_bar()
    # bitsandbytes warns of a cast at every multiplication.
    logging.getLogger("bitsandbytes.autograd").setLevel(logging.ERROR)
    # cuDNN's attention can corrupt a batch in silence (pytorch/pytorch#193893), and it plans anew
    # for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    # A quantised network cannot be moved once it is loaded.
    loads_in_place = spec.device == SPREAD or bool(_quantisation(config))
    mapped = may_map and is_stored_as(config, spec.dtype)
    with explained(spec, "weights"), _reading_weights(mapped=mapped):
        network, report = _auto_class(config).from_pretrained(
            files.folder,
            dtype=spec.dtype,
            device_map=spec.device if loads_in_place else None,
            trust_remote_code=spec.trust_remote_code,
            output_loading_info=True,
        )
        _check_whole(report, is_adapter=files.adapter == files.folder)
        if not loads_in_place:
            network.to(spec.device)
        if any(weight.is_meta for weight in network.parameters()):
            raise MemoryError("the GPUs cannot hold them")
    if config.model_type == "t5":
        # MADLAD's checkpoint names its embedding under the decoder only. transformers then gives
        # the encoder the output layer for one, and the model writes nonsense without a warning.
        network.set_input_embeddings(network.decoder.embed_tokens)
    if files.adapter and files.adapter != files.folder:
        _add_adapter(network, spec, files)
    # A model's own sampling settings and penalties would change the protocol unseen.
    shipped = network.generation_config
    start = shipped.decoder_start_token_id
    network.generation_config = transformers.GenerationConfig(
        eos_token_id=shipped.eos_token_id,
        decoder_start_token_id=shipped.bos_token_id if start is None else start,
        pad_token_id=0,
    )
    _fuse_activations(network)
    return network.eval()


def _require_extras(spec: ModelSpec, files: ModelFiles, config: Any) -> None:
    if files.adapter:
        require_extra("peft", ["peft"], f"{spec.name} has an adapter")
    if spec.device == SPREAD:
        require_extra("accelerate", ["accelerate"], "--device auto uses several GPUs")
    if method := _quantisation(config):
        extra, *modules = _QUANTISATION_EXTRAS.get(method, ("accelerate",))
        require_extra(extra, [*modules, "accelerate"], f"{spec.name} is quantised with {method}")


def _quantisation(config: Any) -> str:
    """The method that a checkpoint was quantised with. Early bitsandbytes files name none."""
    settings = getattr(config, "quantization_config", None) or {}
    if settings.get("load_in_4bit") or settings.get("load_in_8bit"):
        return "bitsandbytes"
    return str(settings.get("quant_method", ""))


def _add_adapter(network: Network, spec: ModelSpec, files: ModelFiles) -> None:
    """Add an adapter unmerged: in half precision, merging would round its small changes away."""
    tokens = len(load_tokenizer(spec, files))
    with explained(spec, "adapter"):
        if tokens > network.get_input_embeddings().num_embeddings:
            network.resize_token_embeddings(tokens, mean_resizing=False)
        _check_whole(network.load_adapter(str(files.adapter)).to_dict(), is_adapter=True)


def _check_whole(report: dict[str, Any], *, is_adapter: bool) -> None:
    """Refuse what transformers only warns of: a model that is not the one in the files."""
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{missing[0]} is missing, and would be random")
    if is_adapter and (unused := sorted(report["unexpected_keys"])):
        raise ValueError(f"the base model has no place for {unused[0]}")


def find_placement(network: Network) -> Placement:
    """Where the weights really are, and the precision that the network computes in."""
    devices = sorted({weight.device for weight in network.parameters()}, key=str)
    names = [
        f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type
        for device in devices
    ]
    return Placement(" + ".join(names), str(network.dtype).removeprefix("torch."))


def is_stored_as(config: Any, dtype: str | None) -> bool:
    """Whether a checkpoint has this precision. One that states none is from before half floats."""
    return bool((config.dtype or torch.float32) == getattr(torch, str(dtype)))


@contextmanager
def _reading_weights(*, mapped: bool) -> Iterator[None]:
    """Map checkpoints into memory, or read them. transformers has no setting for that.

    A mapped weight takes no memory until it is used. But one that is converted to another
    precision would stay there beside its copy, half as big again.
    """
    original = modeling_utils.safe_open

    def safe_open(file: str, **how: Any) -> Any:
        backend = "mmap" if mapped and how.get("device") != "mps" else "pread"
        return original(file, **how | {"backend": backend})

    modeling_utils.safe_open = safe_open
    try:
        yield
    finally:
        modeling_utils.safe_open = original


def _fuse_activations(network: Network) -> None:
    """Use torch's own GELU, which T5 and GPT-2 spell out in eight operations."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(module, name, torch.nn.GELU(approximate="tanh"))


def load_config(spec: ModelSpec, folder: Path) -> Any:
    with explained(spec, "configuration"):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=spec.trust_remote_code)
    if getattr(config, "auto_map", None) and spec.trust_remote_code:
        return config
    architecture = (config.architectures or [config.model_type])[0]
    # BERT-like models have a causal class in transformers, but were not trained for it.
    is_encoder = hasattr(config, "is_decoder") and not config.is_decoder
    is_encoder &= type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if type(config) not in _auto_class(config)._model_mapping or (
        is_encoder and not config.is_encoder_decoder
    ):
        raise UsageError(
            f"{spec.name} is a {architecture}, which does not write text. "
            "Pass --model a causal or encoder-decoder language model."
        )
    return config


def _auto_class(config: Any) -> Any:
    """The transformers class to load with. Some vision models have none for text alone."""
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    causal, vision = transformers.AutoModelForCausalLM, transformers.AutoModelForImageTextToText
    only_vision = (
        type(config) in vision._model_mapping and type(config) not in causal._model_mapping
    )
    return vision if only_vision else causal


@contextmanager
def explained(spec: ModelSpec, part: str) -> Iterator[None]:
    """Turn any error in loading `part` into one message. A broken file can raise almost any."""
    try:
        yield
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise UsageError(
                f"{spec.name} runs code of its own. If you trust it, pass --trust-remote-code."
            ) from error
        advice = "Check the model's files, or pass --model another."
        if is_out_of_memory(error):
            advice = "Pass --dtype bfloat16, --device auto for several GPUs, or a smaller --model."
        elif isinstance(error, ImportError):
            advice = "Install that library, or pass --model another."
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise MmmluError(
            f"Cannot load the {part} of {spec.name}: {cause or type(error).__name__}. {advice}"
        ) from error


@dataclass
class Batcher:
    """Cuts work into batches, and halves them for good when memory runs out.

    A batch stays within both limits, but has at least one text.
    """

    most_tokens: int
    most_texts: int

    def run(
        self,
        texts: Sequence[T],
        cost: Callable[[Sequence[T]], int],
        work: Callable[[Sequence[T]], Sequence[R]],
    ) -> Iterator[R | Failure]:
        start = 0
        while start < len(texts):
            batch = self.fill(texts[start : start + self.most_texts], cost)
            results = unless_out_of_memory(partial(work, batch))
            if results is None and len(batch) > 1:
                self.halve(cost(batch))
                continue
            if results is None:
                yield OUT_OF_MEMORY
            else:
                yield from results
            start += len(batch)

    def halve(self, tokens: int) -> None:
        """Go on with half of the tokens that memory could not hold."""
        self.most_tokens = min(tokens, self.most_tokens) // 2
        log.info("Out of memory: going on in batches of %d tokens.", self.most_tokens)

    def fill(self, texts: Sequence[T], cost: Callable[[Sequence[T]], int]) -> Sequence[T]:
        """The first batch of these texts."""
        sizes = range(1, min(len(texts), self.most_texts) + 1)
        fitting = bisect_right(sizes, self.most_tokens, key=lambda size: cost(texts[:size]))
        return texts[: max(1, fitting)]


def is_out_of_memory(error: Exception) -> bool:
    """Whether memory ran out. The CPU and MPS say so only in a RuntimeError's message."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        sign in str(error).lower() for sign in _OUT_OF_MEMORY_SIGNS
    )


def unless_out_of_memory(work: Callable[[], R]) -> R | None:
    try:
        return work()
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    # Only here, past the handler, has the traceback let go of the failed batch's tensors.
    torch.cuda.empty_cache()
    return None
