"""How a model runs on this machine: its device, precision, threads and files."""

import ctypes
import os
import platform
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil
from filelock import FileLock

from mmmlu.errors import MmmluError, UsageError, unknown
from mmmlu.hub import ModelFiles, gigabytes
from mmmlu.package_data import user_cache
from mmmlu.progress import log
from mmmlu.store.files import file_name, staged

FLOAT_TYPES = ("float32", "bfloat16", "float16")
SPREAD = "auto"

# glibc's numbers for two settings of malloc.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


@dataclass(frozen=True)
class Placement:
    """Where a loaded model runs, such as `cuda (NVIDIA L4)`, and in which precision."""

    device: str
    dtype: str


def check_settings(device: str | None, dtype: str | None) -> None:
    """Refuse a device or a precision that no machine has."""
    if device and not re.fullmatch(r"cpu|auto|mps|cuda(:\d+)?", device):
        raise UsageError(
            f"Unknown device '{device}'. Pass --device cpu, cuda, cuda:N, mps or auto."
        )
    if dtype and dtype not in FLOAT_TYPES:
        raise unknown("dtype for this model", dtype, FLOAT_TYPES)


def choose_device(asked: str | None) -> str:
    """The device that was asked for, if this machine has it; else the fastest there is.

    `auto` stays only where there are several GPUs to spread a model over.
    """
    if asked == "cpu":
        return asked
    check_settings(asked, None)
    import torch

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cuda", *gpus] if gpus and torch.cuda.is_available() else []
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if asked == SPREAD:
        return asked if "cuda:1" in present else present[0]
    if asked and asked not in present:
        raise UsageError(f"This machine has no {asked}. Pass --device {' or '.join(present)}.")
    return asked or present[0]


def choose_dtype(asked: str | None, device: str) -> str:
    """The precision that was asked for; else bfloat16 where a GPU has it, and float32 elsewhere.

    float16 is never chosen, as it overflows in some models.
    """
    check_settings(None, asked)
    if asked or device == "cpu":
        return asked or "float32"
    import torch

    if device == "mps":
        return "bfloat16" if torch.backends.mps.is_macos_or_newer(14, 0) else "float32"
    gpus = range(torch.cuda.device_count()) if device == SPREAD else [device]
    oldest = min(map(torch.cuda.get_device_capability, gpus))
    return "bfloat16" if oldest >= (8, 0) else "float32"


def require_memory(work: str, needed: float, advice: str) -> None:
    """Stop if `work` needs more memory than this machine has, and warn if too little is free."""
    memory = psutil.virtual_memory()
    need = f"{work} needs about {gigabytes(needed)} of memory"
    if needed > memory.total:
        raise MmmluError(f"{need}, and this machine has {gigabytes(memory.total)}. {advice}")
    if needed > memory.available:
        log.warning("%s, and %s is free. Close other programs.", need, gigabytes(memory.available))


def reuse_freed_memory() -> None:
    """Have this process keep up to 256 MB that it has freed, for its next tensors.

    Left alone, glibc gives a layer's memory back, and the system clears it again for the next.
    """
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        glibc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def release_freed_memory() -> None:
    """Give freed memory back to the system. glibc keeps it for the thread that asked for it."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def require_extra(extra: str, modules: Sequence[str], reason: str) -> None:
    """Stop unless the modules of one of mmmlu's optional extras are installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UsageError(
            f"{reason}, which needs {' and '.join(missing)}. "
            f"Run this in mmmlu's source folder: pip install '.[{extra}]'"
        )


def cpu_threads() -> int:
    """The threads that CTranslate2 should use. Left alone, it takes four at most."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (int(chosen) if chosen.isdigit() else allowed) or 1


def convert_once(files: ModelFiles, precision: str, convert: Callable[[Path], object]) -> Path:
    """The folder of a model's CTranslate2 copy, in the user's cache.

    `convert` fills it the first time. It appears whole or not at all.
    """
    home = (
        user_cache() / "ctranslate2" / f"{file_name(Path(files.name).name)}-{files.revision[:16]}"
    )
    folder = home / precision
    if not (folder / "model.bin").is_file():
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            # Another process may have converted it while this one waited.
            if not (folder / "model.bin").is_file():
                for unfinished in (folder, *home.glob(".*.partial")):
                    shutil.rmtree(unfinished, ignore_errors=True)
                log.info("Converting %s for CTranslate2. This is done once.", files.name)
                with staged(folder) as staging:
                    convert(staging)
    return folder
