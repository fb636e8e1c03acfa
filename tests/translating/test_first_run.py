"""Choosing an engine, checking for room, and converting a model."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import ctranslate2
import huggingface_hub.constants
import psutil
import pytest
import torch
from ctranslate2.converters import TransformersConverter
from huggingface_hub.hf_api import ModelInfo
from support.tiny_translators import FAMILIES
from support.translating import translate_questions

import mmmlu
from mmmlu import hub
from mmmlu.models import translation_engines
from mmmlu.models.local import conversion
from mmmlu.translator.profile import profile_translator

DEFAULT = "google/madlad400-3b-mt"


@pytest.mark.parametrize("family", FAMILIES)
def test_converting_in_parts_gives_the_model_of_ctranslate2_s_own_converter(
    tiny, family, tmp_path, monkeypatch
):
    spec = mmmlu.ModelSpec(tiny(family), dtype="float32", device="cpu")
    files = hub.locate_model(spec.name)
    monkeypatch.setattr(conversion, "_BYTES_IN_A_PART", 80_000)
    conversion.convert(spec, files, "int8", tmp_path / "ours")
    peer = TransformersConverter(spec.name)
    whole = conversion._Converter(spec, files, "float32")
    peer.load_model, peer.load_tokenizer = whole.load_model, whole.load_tokenizer
    peer.convert(str(tmp_path / "theirs"), quantization="int8")

    tokens = profile_translator(spec).vocabulary.encode("Which organ pumps blood? 心臓")
    ours, theirs = (
        ctranslate2.Translator(str(tmp_path / name)).score_batch([tokens], [tokens])[0].log_probs
        for name in ("ours", "theirs")
    )
    assert ours == theirs and len(set(ours)) > 2


def test_transformers_stands_in_with_a_notice(tiny, tmp_path, monkeypatch, caplog):
    def no_library(*arguments, **settings):
        raise RuntimeError("Library libcublas.so.12 is not found")

    monkeypatch.setattr(ctranslate2, "Translator", no_library)
    spec = mmmlu.ModelSpec(tiny("MADLAD"), dtype="int8")
    assert translate_questions(tmp_path, spec, ["The heart"], "ja") == ["心臓"]
    assert "libcublas" in caplog.text and "Using transformers" in caplog.text
    with pytest.raises(mmmlu.MmmluError, match="Pass --engine transformers"):
        translate_questions(tmp_path, replace(spec, engine="ctranslate2"), ["The heart"], "ja")


def test_a_model_is_converted_once_and_what_a_kill_left_is_cleared(tiny, tmp_path, monkeypatch):
    spec = mmmlu.ModelSpec(tiny("MADLAD"))
    monkeypatch.setenv("MMMLU_CACHE", str(tmp_path / "cache"))
    translate_questions(tmp_path, spec, ["The skin"], "de")
    [converted] = (tmp_path / "cache").glob("ctranslate2/*/int8")
    half_done = converted.rename(converted.with_name(".0000.partial"))

    translate_questions(tmp_path, spec, ["The skin"], "de")
    assert not half_done.exists()
    monkeypatch.setattr(translation_engines, "_convert", pytest.fail)
    assert translate_questions(tmp_path, spec, ["The skin"], "de") == ["Die Haut"]


def fake_gpu(monkeypatch, *, cublas, torch_gigabytes):
    """CTranslate2 sees a GPU. torch sees it too, unless it has no memory."""
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(translation_engines, "_load_cublas", lambda: cublas)
    monkeypatch.setattr(translation_engines, "weight_bytes", lambda _: (11.8e9, 11.8e9))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(torch_gigabytes))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(bool(torch_gigabytes)))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 9))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (torch_gigabytes * 1e9,) * 2)


@pytest.mark.parametrize(
    ("cublas", "torch_gigabytes", "asked", "expected"),
    [
        (True, 24, {}, ("ctranslate2", "cuda", None)),
        (False, 24, {}, ("transformers", "cuda", "bfloat16")),
        (False, 24, {"device": "cuda", "dtype": "int8"}, ("transformers", "cuda", "bfloat16")),
        (False, 24, {"engine": "ctranslate2"}, ("ctranslate2", "cpu", None)),
        (False, 4, {}, ("ctranslate2", "cpu", None)),
        (False, 0, {}, ("ctranslate2", "cpu", None)),
    ],
)
def test_the_fastest_engine_that_works_is_chosen_with_chunks_to_suit(
    tiny, monkeypatch, cublas, torch_gigabytes, asked, expected
):
    spec = mmmlu.ModelSpec(tiny("MADLAD"), **asked)
    cpu_chunk = profile_translator(replace(spec, device="cpu")).chunk_size
    fake_gpu(monkeypatch, cublas=cublas, torch_gigabytes=torch_gigabytes)
    profile = profile_translator(spec)
    chosen, notice = translation_engines.choose_engine(profile.model, profile.files)
    assert (chosen.engine, chosen.device, chosen.dtype) == expected
    assert ("pip install nvidia-cublas-cu12" in notice) == (not cublas)
    assert (profile.chunk_size == cpu_chunk) == (chosen.device == "cpu")


def test_nothing_is_converted_for_a_gpu_that_ctranslate2_cannot_use(tiny, tmp_path, monkeypatch):
    spec = mmmlu.ModelSpec(tiny("MADLAD"), engine="ctranslate2", device="cuda")
    fake_gpu(monkeypatch, cublas=False, torch_gigabytes=24)
    monkeypatch.setattr(translation_engines, "convert_once", pytest.fail)
    with pytest.raises(mmmlu.MmmluError, match=r"CUDA 12 libraries .* nvidia-cublas-cu12"):
        translate_questions(tmp_path, spec, ["The heart"], "ja")


@pytest.mark.parametrize(
    ("memory", "disk", "message"),
    [
        (4e9, 100e9, r"needs about \d\.\d GB of memory, and this machine has 4.0 GB. Pass --model"),
        (8e9, 5e9, r"needs 11.8 GB on the disk .* 5.0 GB free. .* HF_HOME"),
        (8e9, 13e9, r"needs 14.\d GB on the disk .* 13.0 GB free. .* MMMLU_CACHE"),
    ],
)
def test_too_little_room_stops_the_default_before_its_download(
    tiny, tmp_path, monkeypatch, memory, disk, message
):
    repository, commit = tmp_path / "hub" / "models--google--madlad400-3b-mt", "a" * 40
    snapshot = repository / "snapshots" / commit
    shutil.copytree(tiny("MADLAD"), snapshot, ignore=shutil.ignore_patterns("*.safetensors"))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("MMMLU_CACHE", str(tmp_path / "cache"))
    weights = {"rfilename": "model.safetensors", "size": 11_800_000_000}
    monkeypatch.setattr(hub, "model_info", lambda *_, **__: ModelInfo(id="", siblings=[weights]))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", pytest.fail)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk))
    machine = SimpleNamespace(total=memory, available=memory)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    with pytest.raises(mmmlu.MmmluError, match=message):
        translate_questions(tmp_path, DEFAULT, ["The heart"], "ja")
