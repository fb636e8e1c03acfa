"""What is known of a translator without loading its weights: languages, licence and identity."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from mmmlu.errors import MmmluError, UsageError, unknown
from mmmlu.hashing import digest
from mmmlu.hub import (
    ModelFiles,
    cached_snapshot,
    download_size,
    locate_model,
    model_info,
    read_json,
)
from mmmlu.languages import base_language, language_name
from mmmlu.models.language_model import ModelSpec
from mmmlu.models.load import profile_model
from mmmlu.models.runtime import FLOAT_TYPES
from mmmlu.models.translation_engines import uses_gpu
from mmmlu.package_data import read_toml
from mmmlu.progress import log
from mmmlu.translator.families import Direction, Family, Vocabulary, find_family
from mmmlu.translator.prompts import wording_for

# Raise this when a change to splitting, masking or retrying should retranslate stored text.
_METHOD = 1
_NOT_IN_A_RECIPE = ("flagged", "languages")

_INTEGER_TYPES = ("int8", "int8_float32", "int8_float16", "int8_bfloat16", "int16")
_SMALL_MODEL = 150e6
# A chunk is about this many weights times characters: a few seconds on two cores.
_WORK_IN_A_CHUNK = 1.4e12
_CARD_LICENCE = re.compile(r"\A---\s.*?^license:[\s'\"-]*([\w.+-]+)", re.DOTALL | re.MULTILINE)
_NON_COMMERCIAL = re.compile(r"\bnc\b|non-?commercial|research", re.IGNORECASE)


def profile_translator(model: ModelSpec, flag: str = "--model") -> "TranslatorProfile":
    """Describe a translator without its weights. `flag` is the option that an error recommends."""
    if not model.is_server:
        files = locate_model(model.name, flag=flag, revision=model.revision, weights=False)
        if read_json(files.folder / "config.json").get("is_encoder_decoder"):
            return SentenceProfile(model, files, flag)
    return ChatProfile(model, flag)


class ChatProfile:
    """A chat model, which is given whole items."""

    def __init__(self, model: ModelSpec, flag: str) -> None:
        chat = profile_model(model)
        if not chat.has_chat_template:
            raise UsageError(
                f"{model.name} is not a translation model, and has no chat template. "
                f"Pass {flag} a translation model or an instruction-tuned one."
            )
        # Each worker chooses its own device and precision.
        self.model = chat.spec if model.is_server else replace(model, revision=chat.revision)
        self._flag = flag
        # A server's address is left out: a new port is no reason to pay for an exam again.
        weights = model.name if model.is_server else chat.revision
        self.wording = wording_for(model.name)
        shaping = {key: text for key, text in self.wording.items() if key not in _NOT_IN_A_RECIPE}
        self.identity = digest(_METHOD, weights, model.dtype, shaping, *model.key_parts())
        self.chunk_size = 2000 * model.concurrency if model.is_server else 3000

    @cached_property
    def licence(self) -> str:
        return find_licence(self.model)

    def require(self, source: str, target: str) -> None:
        """Raise a `UsageError` for a language that the model's makers do not list, if they do."""
        listed = self.wording.get("languages", "").split()
        for lang in (source, target):
            if listed and base_language(lang) not in listed:
                raise UsageError(
                    f"{self.model.name} does not translate {language_name(lang)} ({lang}). "
                    f"Pass {self._flag} another model."
                )


class SentenceProfile:
    """An encoder-decoder model, which is given one sentence at a time."""

    def __init__(self, model: ModelSpec, files: ModelFiles, flag: str) -> None:
        engine = model.engine or "ctranslate2"
        dtypes = FLOAT_TYPES if engine == "transformers" else _INTEGER_TYPES + FLOAT_TYPES
        if model.dtype and model.dtype not in dtypes:
            raise unknown(f"dtype for {engine}", model.dtype, dtypes)
        self.model = replace(model, revision=files.revision)
        self.files = files
        self._flag = flag
        self._config = read_json(files.folder / "config.json")
        # As asked, not as run: a workspace that moves to another machine keeps its translations.
        dtype = model.dtype or ("float32" if engine == "transformers" else "int8")
        self.identity = digest(_METHOD, files.revision, engine, dtype)
        self.positions = int(self._config.get("max_position_embeddings") or 1024)
        self.direction = cache(self._direction)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.files.folder)

    @cached_property
    def family(self) -> Family:
        return find_family(self.model.name, self.files.folder, self.vocabulary)

    @cached_property
    def licence(self) -> str:
        return find_licence(self.model) or self.family.licence

    @property
    def is_small(self) -> bool:
        return self._weights < _SMALL_MODEL

    @property
    def has_quick_chunks(self) -> bool:
        return self.is_small and self.model.engine != "transformers"

    @property
    def chunk_size(self) -> int:
        """It follows from the model and the device, and never from a clock."""
        size = min(max(int(_WORK_IN_A_CHUNK / self._weights), 2000), 24_000)
        return size * 16 if uses_gpu(self.model, self.files) else size

    def require(self, source: str, target: str) -> None:
        """Raise a `UsageError` unless the model translates from `source` into `target`."""
        self.direction(source, target)
        if not self.family.names_its_languages:
            name = language_name(target)
            log.warning(
                "%s does not name its language: it is taken to be %s.", self.model.name, name
            )

    def _direction(self, source: str, target: str) -> Direction:
        if direction := self.family.direction(source, target):
            return direction
        covers = f": it translates {self.family.covers}" if self.family.covers else ""
        raise UsageError(
            f"{self.model.name} cannot translate {language_name(source)} ({source}) into "
            f"{language_name(target)} ({target}){covers}. Pass {self._flag} another model, "
            "or a chat model."
        )

    @property
    def _weights(self) -> int:
        """The number of weights, roughly."""
        width = int(self._config.get("d_model", 1024))
        inner = int(self._config.get("d_ff") or self._config.get("decoder_ffn_dim") or 4 * width)
        layers = int(self._config.get("num_layers") or self._config.get("decoder_layers") or 12)
        return width * (int(self._config.get("vocab_size", 0)) + layers * (12 * width + 4 * inner))


TranslatorProfile = ChatProfile | SentenceProfile
"""In both, `identity` hashes all that shapes the output, and `chunk_size` is in characters."""


def find_licence(model: ModelSpec) -> str:
    """The hub's id for the model's licence, such as `apache-2.0`. Empty if none is stated."""
    if model.is_server:
        return ""
    if known := known_facts(model):
        return str(known["licence"])
    folder = Path(model.name).expanduser()
    is_folder = folder.is_dir()
    if not is_folder:
        folder = cached_snapshot(model.name, model.revision, weights=False) or folder
    if (card := folder / "README.md").is_file():
        stated = _CARD_LICENCE.search(card.read_text("utf-8-sig", "replace"))
        return stated[1] if stated else ""
    if is_folder:
        return ""
    with suppress(MmmluError):
        card_data = model_info(model.name, revision=model.revision).card_data
        return str(card_data.get("license") or "") if card_data else ""
    return ""


def is_non_commercial(licence: str) -> bool:
    return bool(_NON_COMMERCIAL.search(licence))


def download_needed(model: ModelSpec) -> str | None:
    """The size of the weights that are still to be fetched, or None if there are none."""
    is_folder = Path(model.name).expanduser().is_dir()
    if model.is_server or is_folder or cached_snapshot(model.name, model.revision, weights=True):
        return None
    if size := known_facts(model).get("gigabytes"):
        return f"{size:.1f} GB"
    return download_size(model_info(model.name, revision=model.revision))


def known_facts(model: ModelSpec) -> dict[str, Any]:
    """The licence and size that ship with mmmlu for this model, if any. They need no network."""
    listed = read_toml("translators.toml")["models"]
    return next((facts for facts in listed if model.name.startswith(facts["name"])), {})
