"""What runs a sentence-level translation model: tokens in, tokens out.

Each engine imports its library when it is made, since either takes seconds to import.
"""

import ctypes
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from mmmlu.errors import MmmluError, UsageError
from mmmlu.hub import ModelFiles, weight_bytes
from mmmlu.models.language_model import ModelSpec
from mmmlu.models.runtime import (
    FLOAT_TYPES,
    SPREAD,
    check_settings,
    choose_device,
    choose_dtype,
    convert_once,
    cpu_threads,
    require_memory,
)
from mmmlu.progress import log

END = "</s>"

_MOST_PARALLEL_BATCHES = 4
# On a CPU, padding costs a small model as much as its weights do. Its batches go by tokens.
_TOKENS_IN_A_SMALL_BATCH = 1600
_ROOM_FOR_BATCHES = 1.3

Tokens = list[str]


@dataclass(frozen=True)
class TokenBatch:
    """Texts to translate together. Each output starts with `forced`, and ends by `limit` tokens."""

    sources: Sequence[Tokens]
    forced: Tokens
    beams: int
    limit: int


class TranslationEngine(Protocol):
    def batch_size(self, longest: int) -> int:
        """How many texts to translate together, if the longest has this many tokens."""

    def generate(self, batches: Sequence[TokenBatch]) -> list[list[Tokens]]:
        """For each source in turn, one output a beam, best first. A whole one has its end token."""


class CannotRunError(Exception):
    """CTranslate2 cannot run this model on this machine."""


def load_engine(model: ModelSpec, files: ModelFiles, *, is_small: bool) -> TranslationEngine:
    """Load the fastest engine that works. A notice says why, if a better one does not."""
    chosen, notice = choose_engine(model, files)
    if notice:
        log.warning("%s", notice)
    if chosen.engine == "ctranslate2":
        try:
            return CTranslate2Engine(chosen, files, is_small=is_small)
        except CannotRunError as error:
            chosen, notice = _fall_back(model, str(error))
            log.warning("%s", notice)
    return TransformersEngine(chosen, files)


def choose_engine(model: ModelSpec, files: ModelFiles) -> tuple[ModelSpec, str]:
    """The model with its engine and device settled, and a notice if they are not the best.

    This downloads and converts nothing. Where CTranslate2 works, it does not import torch.
    """
    if model.engine == "transformers":
        return replace(model, device=choose_device(model.device)), ""
    try:
        import ctranslate2
    except ImportError as error:
        return _fall_back(model, str(error))
    if files.adapter:
        return _fall_back(model, "it takes no adapter")
    asked = None if model.device == SPREAD else model.device
    check_settings(asked, None)
    if asked == "mps":
        return _fall_back(model, "it does not use mps")
    gpus = ctranslate2.get_cuda_device_count()
    device = asked or ("cuda" if gpus else "cpu")
    if device != "cpu" and int(device.partition(":")[2] or 0) >= gpus:
        return _fall_back(replace(model, device=choose_device(device)), f"it sees no {device}")
    if device == "cpu" or _load_cublas():
        return replace(model, engine="ctranslate2", device=device), ""

    advice = "For the fastest engine, run: pip install nvidia-cublas-cu12"
    if asked or (not model.engine and _suits_torch_gpu(model, files)):
        return _fall_back(model, "its CUDA 12 libraries are missing", advice)
    notice = f"CTranslate2 lacks its CUDA 12 libraries, so it runs on the CPU. {advice}"
    return replace(model, engine="ctranslate2", device="cpu"), notice


def uses_gpu(model: ModelSpec, files: ModelFiles) -> bool:
    """Whether the model would run on a GPU. One that is named may be on a worker's machine."""
    named = model.device not in (None, SPREAD)
    return (model if named else choose_engine(model, files)[0]).device != "cpu"


def _fall_back(model: ModelSpec, reason: str, advice: str = "") -> tuple[ModelSpec, str]:
    """Take transformers, unless CTranslate2 was asked for."""
    problem = f"CTranslate2 cannot run {model.name} here ({reason})."
    if model.engine:
        raise MmmluError(f"{problem} Pass --engine transformers. {advice}".strip())
    device = choose_device(model.device)
    dtype = choose_dtype(_float_type(model), device)
    notice = f"{problem} Using transformers, which is slower, on {device} in {dtype}. {advice}"
    return replace(model, engine="transformers", device=device, dtype=dtype), notice.strip()


def _float_type(model: ModelSpec) -> str | None:
    return model.dtype if model.dtype in FLOAT_TYPES else None


def _load_cublas() -> bool:
    """Load the CUDA 12 library that CTranslate2 needs. pip puts it where no loader looks."""
    name = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"
    from_pip = [Path(folder, "nvidia", "cublas").glob(f"*/{name}") for folder in sys.path]
    for library in chain(*from_pip, [name]):
        with suppress(OSError):
            # Mode 0 lets Windows search the PATH, where NVIDIA's installer puts it.
            ctypes.CDLL(str(library), winmode=None if isinstance(library, Path) else 0)
            return True
    return False


def _suits_torch_gpu(model: ModelSpec, files: ModelFiles) -> bool:
    """Whether torch has a GPU that holds the model, whose weights are taken to be float32."""
    import torch

    device = choose_device(model.device)
    if device != "cuda":
        return device == SPREAD
    size, _ = weight_bytes(files)
    share = 1 if choose_dtype(_float_type(model), device) == "float32" else 0.5
    return bool(size * share * _ROOM_FOR_BATCHES <= torch.cuda.mem_get_info()[0])


class CTranslate2Engine:
    """The default engine: a model converted once, and run in int8."""

    def __init__(self, model: ModelSpec, files: ModelFiles, *, is_small: bool) -> None:
        import ctranslate2

        device, _, index = str(model.device).partition(":")
        dtype = model.dtype or "int8"
        self._is_small_on_cpu = is_small and device == "cpu"
        self._most_texts = model.batch_size or (32 if device == "cpu" and not is_small else 128)
        _check_support(device, dtype)
        precision = "int8" if dtype.startswith("int8") else "float32"
        folder = convert_once(files, precision, partial(_convert, model, files, precision))
        # A small model gains more from several batches at once than from threads within one.
        parallel = min(cpu_threads(), _MOST_PARALLEL_BATCHES) if self._is_small_on_cpu else 1
        try:
            self._translator = ctranslate2.Translator(
                str(folder),
                device,
                device_index=int(index or 0),
                compute_type=dtype,
                inter_threads=parallel,
                intra_threads=cpu_threads() // parallel,
                max_queued_batches=-1,
            )
            if device != "cpu":  # A GPU that does not suit it shows only at the first batch.
                self._translator.translate_batch([[END, END]], max_decoding_length=1)
        except (RuntimeError, ValueError) as error:
            advice = f"; if its copy is damaged, delete {folder}" if device == "cpu" else ""
            raise CannotRunError(f"{error}{advice}") from error

    def batch_size(self, longest: int) -> int:
        if self._is_small_on_cpu:
            return min(self._most_texts, _TOKENS_IN_A_SMALL_BATCH // longest)
        return self._most_texts

    def generate(self, batches: Sequence[TokenBatch]) -> list[list[Tokens]]:
        started = [result for batch in batches for result in self._start(batch)]
        try:
            return [result.result().hypotheses for result in started]
        except (RuntimeError, MemoryError) as error:
            raise MmmluError(
                f"CTranslate2 stopped ({error}). Finished work is kept. "
                "Try a smaller --batch-size, or --engine transformers."
            ) from error

    def _start(self, batch: TokenBatch) -> Any:
        return self._translator.translate_batch(
            list(batch.sources),
            [batch.forced] * len(batch.sources) if batch.forced else None,
            beam_size=batch.beams,
            num_hypotheses=batch.beams,
            max_decoding_length=batch.limit,
            max_input_length=0,
            return_end_token=True,
            asynchronous=True,
        )


def _check_support(device: str, dtype: str) -> None:
    import ctranslate2

    try:
        supported = ctranslate2.get_supported_compute_types(device)
    except (RuntimeError, ValueError) as error:
        raise CannotRunError(str(error)) from error
    if dtype not in supported:
        raise UsageError(
            f"CTranslate2 has no {dtype} on this {device}. "
            f"Pass --dtype {' or '.join(sorted(supported))}, or --engine transformers."
        )


def _convert(model: ModelSpec, files: ModelFiles, precision: str, folder: Path) -> None:
    from mmmlu.models.local.conversion import convert

    try:
        convert(model, files, precision, folder)
    except (ValueError, KeyError, AttributeError, NotImplementedError) as error:
        raise CannotRunError(str(error).partition(" (")[0]) from error


class TransformersEngine:
    """The reference engine, and the fallback where CTranslate2 cannot run."""

    def __init__(self, model: ModelSpec, files: ModelFiles) -> None:
        from transformers import GenerationConfig

        from mmmlu.models.local.network import load_network, load_tokenizer

        device = str(model.device)
        settled = replace(model, dtype=choose_dtype(model.dtype, device))
        self._most_texts = model.batch_size or (16 if device == "cpu" else 64)
        if device == "cpu" and settled.dtype == "float32":
            advice = "Pass --dtype bfloat16, or --model a smaller one."
            require_memory(f"In float32, {model.name}", weight_bytes(files)[0], advice)
        self._network = load_network(settled, files)
        self._tokenizer = load_tokenizer(settled, files)
        # A model's own settings would choose the beams, and force an end token onto cut-off text.
        own = self._network.generation_config
        self._network.generation_config = GenerationConfig(
            decoder_start_token_id=own.decoder_start_token_id,
            eos_token_id=own.eos_token_id,
            pad_token_id=own.pad_token_id,
            bad_words_ids=own.bad_words_ids,
        )

    def batch_size(self, longest: int) -> int:
        return self._most_texts

    def generate(self, batches: Sequence[TokenBatch]) -> list[list[Tokens]]:
        import torch

        from mmmlu.models.local.network import is_out_of_memory

        try:
            with torch.inference_mode():
                return [outputs for batch in batches for outputs in self._generate(batch)]
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise MmmluError(
                "The model ran out of memory. Finished work is kept. Pass a smaller --batch-size."
            ) from error

    def _generate(self, batch: TokenBatch) -> list[list[Tokens]]:
        to_ids = self._tokenizer.convert_tokens_to_ids
        inputs = self._tokenizer.pad(
            {"input_ids": [to_ids(source) for source in batch.sources]}, return_tensors="pt"
        )
        written = self._network.generate(
            **inputs.to(self._network.device),
            forced_bos_token_id=to_ids(batch.forced[0]) if batch.forced else None,
            num_beams=batch.beams,
            num_return_sequences=batch.beams,
            max_new_tokens=batch.limit,
        )
        outputs = [self._tokens(ids) for ids in written[:, 1:].tolist()]
        return [outputs[at : at + batch.beams] for at in range(0, len(outputs), batch.beams)]

    def _tokens(self, ids: list[int]) -> Tokens:
        """Without the padding. An id past the tokenizer's last has no token."""
        tokens = [token or "<unk>" for token in self._tokenizer.convert_ids_to_tokens(ids)]
        return tokens[: tokens.index(END) + 1] if END in tokens else tokens
