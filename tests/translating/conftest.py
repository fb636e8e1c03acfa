import json
import re
import string

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from mmmlu.models.translation_engines import END
from mmmlu.translator import sentences
from mmmlu.translator.families import decode

_TAGS = ["<2de>", "<2en>", "<2fr>", "<2hi>", "<2ja>", "<2ro>"]
_UMLAUTS = str.maketrans("AEIOU", "ÄËÏÖÜ")


class ScriptedEngine:
    """Stands in for a model, to make the faults that no real one makes on demand.

    `script(text, beams)` returns a translation, or one for each beam. By default it is
    `pretend`. A translation that ends in `…` was cut off.
    """

    def __init__(self, folder):
        self.model = str(folder)
        self.script = lambda text, beams: self.pretend(text)
        self.batches = []
        self.loads = 0

    def batch_size(self, longest):
        return 8

    @staticmethod
    def pretend(text):
        """Pretend German that passes the rule checks: `The heart` becomes `THË HËÄRT`."""
        return re.sub(
            r"\b[A-Za-z]{2,}\b",
            lambda word: (
                "NICHT" if word[0].upper() == "NOT" else word[0].upper().translate(_UMLAUTS)
            ),
            text,
        )

    @property
    def asked(self):
        return [text for batch in self.batches for text in batch]

    def load(self, *arguments, **settings):
        self.loads += 1
        return self

    def generate(self, batches):
        outputs = []
        for batch in batches:
            self.batches.append([decode(source[1:-1]) for source in batch.sources])
            for text in self.batches[-1]:
                written = self.script(text, batch.beams)
                outputs.append([*map(_tokens, [written] if isinstance(written, str) else written)])
        return outputs


def _tokens(text):
    tokens = ["<unk>" if character == "⁇" else character for character in text]
    return tokens[:-1] if text.endswith("…") else [*tokens, END]


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """A MADLAD-like folder that knows ASCII but for `^`, and a few kana; and its engine."""
    folder = tmp_path / "scripted"
    folder.mkdir()
    pieces = ["<unk>", END, "▁", *string.printable.strip().replace("^", ""), *"そうだった。"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens([END, *_TAGS])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(
        json.dumps({"model_type": "t5", "is_encoder_decoder": True})
    )
    scripted = ScriptedEngine(folder)
    monkeypatch.setenv("MMMLU_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sentences, "load_engine", scripted.load)
    return scripted


@pytest.fixture(scope="session")
def tiny_root(tmp_path_factory):
    return tmp_path_factory.mktemp("tiny")


@pytest.fixture
def tiny(tiny_root, monkeypatch):
    """Trains each family once, when it is first asked for."""
    from support.tiny_translators import FAMILIES

    monkeypatch.setenv("MMMLU_CACHE", str(tiny_root / "cache"))

    def folder_of(family):
        folder = tiny_root / family
        return str(folder if folder.exists() else FAMILIES[family](folder))

    return folder_of
