"""Models and data sets on the Hugging Face hub: found within seconds, or a clear error."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Each name in it loads its module on first use, so a command that needs no model stays quick.
import huggingface_hub as hf

from mmmlu.errors import MmmluError, UsageError, file_error
from mmmlu.hashing import digest, file_digest
from mmmlu.model_paths import ADAPTER_CONFIG, CONFIG_FILES, gguf_error, model_advice, model_folder
from mmmlu.package_data import user_cache
from mmmlu.progress import log

if TYPE_CHECKING:
    from huggingface_hub.hf_api import DatasetInfo, ModelInfo

_TIMEOUT_SECONDS = 6
_WEIGHT_SUFFIXES = (".safetensors", ".bin")
_SETTINGS_SUFFIXES = (".json", ".model", ".spm", ".txt", ".jinja", ".py", ".tiktoken")
_DENSE_FOLDER = "2_Dense/"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.json", "spiece.model")


@dataclass(frozen=True)
class ModelFiles:
    """A model on this disk. `revision` is the hub's commit, or a hash of a folder's contents.

    With an `adapter`, `folder` holds the base model, and `revision` is `ADAPTER+BASE`. It ends in
    `+adapter` where one folder holds both.
    """

    name: str
    folder: Path
    revision: str
    adapter: Path | None = None

    @property
    def tokenizer_folder(self) -> Path:
        """An adapter may bring its own tokens and chat template."""
        return self.adapter if self.adapter and _has_tokenizer(self.adapter) else self.folder


def locate_model(
    name: str, *, flag: str = "--model", revision: str | None = None, weights: bool = True
) -> ModelFiles:
    """Find a folder or a hub id, downloading what is missing. A cached model needs no network.

    `flag` is the option that an error recommends. `weights=False` fetches only the
    configuration and the tokenizer. An adapter's base model is found too.
    """
    files = _locate(name, flag, _own(revision), weights)
    settings = files.folder / ADAPTER_CONFIG
    if not settings.is_file():
        return files
    if (files.folder / "config.json").is_file():
        return ModelFiles(name, files.folder, f"{files.revision}+adapter", files.folder)
    stated = read_json(settings)
    base_name = stated.get("base_model_name_or_path") or ""
    base_revision = (revision or "").partition("+")[2] or stated.get("revision")
    try:
        base = _locate(base_name, flag, base_revision, weights)
    except MmmluError as error:
        raise MmmluError(
            f"{name} is an adapter, and its base model '{base_name}' cannot be used. {error} "
            f"To name another, change base_model_name_or_path in {settings}."
        ) from error
    return ModelFiles(name, base.folder, f"{files.revision}+{base.revision}", files.folder)


def _own(revision: str | None) -> str | None:
    """A revision without that of an adapter's base model."""
    return revision and revision.partition("+")[0]


def _locate(name: str, flag: str, revision: str | None, weights: bool) -> ModelFiles:
    if folder := model_folder(name, flag):
        return ModelFiles(name, folder, _folder_revision(folder))
    if cached := cached_snapshot(name, revision, weights):
        return ModelFiles(name, cached, cached.name)
    info = model_info(name, flag=flag, revision=revision)
    if not _weight_files(info) and any(f.rfilename.endswith(".gguf") for f in info.siblings or ()):
        raise gguf_error(name, "-hf", name)
    settings = [file for file in _file_sizes(info) if file.endswith(_SETTINGS_SUFFIXES)]
    with _hub_errors(f"the model {name}", model_advice(flag)):
        # Weights come last, so that their presence shows a complete download.
        snapshot = hf.snapshot_download(name, revision=revision, allow_patterns=settings)
        if weights:
            require_disk(name, download=_missing_bytes(info, Path(snapshot)))
            log.info("Downloading %s (%s).", name, download_size(info))
            hf.snapshot_download(name, revision=revision, allow_patterns=_weight_files(info))
    return ModelFiles(name, Path(snapshot), Path(snapshot).name)


def weight_bytes(files: ModelFiles) -> tuple[int, int]:
    """The size of a model's weights, and how much of that is still to be downloaded."""
    if Path(files.name).expanduser().is_dir() or _has_weights(files.folder):
        found = _choose_weights([path.name for path in files.folder.iterdir()])
        return sum((files.folder / file).stat().st_size for file in found), 0
    info = model_info(files.name, revision=files.revision)
    return _total_bytes(info), _missing_bytes(info, files.folder)


def require_disk(name: str, *, download: int, converted: int = 0) -> None:
    """Stop unless a model's download and its converted copy fit, which may be on one disk."""
    needed: Counter[int] = Counter()
    for folder, size, variable in (
        (Path(hf.constants.HF_HUB_CACHE), download, "HF_HOME"),
        (user_cache(), converted, "MMMLU_CACHE"),
    ):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        disk, free = existing.stat().st_dev, shutil.disk_usage(existing).free
        needed[disk] += size
        if needed[disk] > free:
            raise MmmluError(
                f"{name} needs {gigabytes(needed[disk])} on the disk of {folder}, which has "
                f"{gigabytes(free)} free. Make room, set {variable} to a folder on another disk, "
                "or choose a smaller model."
            )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"


def read_json(path: Path) -> dict[str, Any]:
    """Read one of the JSON files in a model's folder."""
    try:
        settings = json.loads(path.read_bytes())
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        raise file_error(path, "this is not a JSON object. Download or save the model again.")
    return settings


def model_info(name: str, *, flag: str = "--model", revision: str | None = None) -> "ModelInfo":
    with _hub_errors(f"the model {name}", model_advice(flag)):
        return hf.HfApi().model_info(
            name, revision=_own(revision), files_metadata=True, timeout=_TIMEOUT_SECONDS
        )


def download_size(info: "ModelInfo") -> str:
    total = _total_bytes(info)
    return gigabytes(total) if total else "size not stated"


def dataset_info(name: str, *, advice: str, revision: str | None = None) -> "DatasetInfo":
    """Look a data set up. Call it before `datasets`, which retries a dead hub for minutes."""
    with _hub_errors(f"the data set {name}", advice):
        return hf.HfApi().dataset_info(name, revision=revision, timeout=_TIMEOUT_SECONDS)


def dataset_files(
    name: str, patterns: list[str], *, advice: str, revision: str | None = None
) -> Path:
    """Download some files of a data set, and return the folder that holds them."""
    commit = dataset_info(name, advice=advice, revision=revision).sha
    with _hub_errors(f"the data set {name}", advice):
        return Path(
            hf.snapshot_download(
                name, repo_type="dataset", revision=commit, allow_patterns=patterns
            )
        )


@contextmanager
def _hub_errors(what: str, advice: str) -> Iterator[None]:
    """Turn the hub's errors into ours, each with a next step."""
    import httpx2
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError

    try:
        yield
    except HFValidationError as error:
        raise UsageError(f"Cannot find {what}: it is no path and no hub id. {advice}") from error
    except GatedRepoError as error:
        raise MmmluError(
            f"Cannot get {what}: it is gated. Accept its terms on the hub and set HF_TOKEN."
        ) from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        raise MmmluError(f"Cannot get {what}: the hub answered {status}. {advice}") from error
    except (httpx2.HTTPError, ConnectionError, FileNotFoundError) as error:
        raise MmmluError(f"Cannot get {what}: the hub cannot be reached. {advice}") from error


def _file_sizes(info: "ModelInfo") -> dict[str, int]:
    """Top-level files, and a sentence encoder's last layers; other folders hold exports."""
    return {
        file.rfilename: file.size or 0
        for file in info.siblings or ()
        if "/" not in file.rfilename or file.rfilename.startswith(("1_Pooling/", _DENSE_FOLDER))
    }


def _weight_files(info: "ModelInfo") -> list[str]:
    return _choose_weights(list(_file_sizes(info)))


def _choose_weights(files: list[str]) -> list[str]:
    """The weights of the model, its adapter and its dense layer, each in its best format."""
    chosen: list[str] = []
    for stems in (("model", "pytorch_model"), ("adapter_model",), (_DENSE_FOLDER,)):
        own = [file for file in files if file.startswith(stems)]
        formats = ([file for file in own if file.endswith(end)] for end in _WEIGHT_SUFFIXES)
        chosen += next(filter(None, formats), [])
    return chosen


def _total_bytes(info: "ModelInfo") -> int:
    sizes = _file_sizes(info)
    return sum(sizes[file] for file in _weight_files(info))


def _missing_bytes(info: "ModelInfo", snapshot: Path) -> int:
    sizes = _file_sizes(info)
    return sum(sizes[file] for file in _weight_files(info) if not (snapshot / file).exists())


def cached_snapshot(name: str, revision: str | None, weights: bool) -> Path | None:
    """The folder of a model or an adapter that is already downloaded in full, if it is."""
    from huggingface_hub.errors import HFValidationError

    with suppress(HFValidationError):
        for file in CONFIG_FILES:
            config = hf.try_to_load_from_cache(name, file, revision=_own(revision))
            if isinstance(config, str):
                folder = Path(config).parent
                # An adapter needs no tokenizer, so only its weights show that it is complete.
                if file == ADAPTER_CONFIG:
                    return folder if _has_weights(folder) else None
                is_whole = _has_tokenizer(folder) and (not weights or _has_weights(folder))
                return folder if is_whole else None
    return None


def _has_tokenizer(folder: Path) -> bool:
    return any((folder / file).exists() for file in _TOKENIZER_FILES)


def dense_layers(folder: Path) -> list[Path]:
    """The folders of the layers that a sentence encoder applies after pooling."""
    path = folder / "modules.json"
    modules = json.loads(path.read_bytes()) if path.is_file() else []
    return [folder / module["path"] for module in modules if module["type"].endswith(".Dense")]


def _has_weights(folder: Path) -> bool:
    if not all(any(layer.glob("*model.*")) for layer in dense_layers(folder)):
        return False
    if (folder / ADAPTER_CONFIG).exists():
        if not any(folder.glob("adapter_model.*")):
            return False
        if not (folder / "config.json").exists():
            return True
    for single in ("model.safetensors", "pytorch_model.bin"):
        index = folder / f"{single}.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
        if all((folder / file).exists() for file in shards or [single]):
            return True
    return False


def _folder_revision(folder: Path) -> str:
    """Hash the contents, and remember it until a file is touched: weights are slow to read."""
    suffixes = _WEIGHT_SUFFIXES + _SETTINGS_SUFFIXES
    files = sorted(path for path in folder.iterdir() if path.suffix in suffixes and path.is_file())
    stats = [(str(path.resolve()), path.stat()) for path in files]
    touched = digest([(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats])
    memo = user_cache() / "folder-revisions" / touched
    with suppress(OSError, ValueError):
        return str(json.loads(memo.read_bytes()))
    revision = digest([(path.name, file_digest(path)) for path in files])
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(json.dumps(revision))
    return revision
