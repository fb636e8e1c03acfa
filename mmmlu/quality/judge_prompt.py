"""What a judge is asked about one item, and how its reply is read. Nothing here has the key."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from mmmlu.glossary import Glossary
from mmmlu.items import QUESTION, ItemText
from mmmlu.languages import language_name
from mmmlu.models.language_model import Prompt, Reply
from mmmlu.package_data import read_toml
from mmmlu.store.judgements import Finding, field_hash
from mmmlu.text.json_objects import json_objects

_FIELD_PREFIX = re.compile(r"(?i)^\W*(?:option|choice)?[\W_]*")


class NotAJudgementError(Exception):
    """The reply is no judgement. The message is also shown to the model."""


@dataclass(frozen=True)
class JudgeReply:
    """`risk` is a whole percentage."""

    risk: int
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class JudgeRequest:
    """One translation to judge. `notes` are the glossary's entries for its words."""

    subject: str
    lang: str
    english: ItemText
    text: ItemText
    notes: tuple[str, ...]

    def prompt(self, complaint: str = "") -> Prompt:
        """One user turn, as some chat templates have no system turn."""
        wording, translation = read_toml("judge.toml"), self.text.fields
        retry = [wording["retry"].format(complaint=complaint)] if complaint else []
        fields = (
            f' "{name}": {_as_json({"english": english, "translation": translation[name]})}'
            for name, english in self.english.fields.items()
        )
        item = wording["item"].format(
            subject=_as_json(self.subject.replace("_", " ")),
            language=language_name(self.lang),
            notes="".join(f"{note}\n" for note in (*self.notes, *retry)),
            item="{\n" + ",\n".join(fields) + "\n}",
        )
        return Prompt(f"{wording['instructions']}\n{item}", chat=True)

    def read(self, reply: Reply) -> JudgeReply:
        """Read the reply's last judgement, or raise `NotAJudgementError`."""
        if reply.refused or reply.truncated:
            raise NotAJudgementError("it is a refusal" if reply.refused else "it was cut off")
        texts = (*self.english.fields.values(), *self.text.fields.values())
        objects = [found for found in json_objects(reply.text, texts, dict) if "faults" in found]
        if not objects:
            raise NotAJudgementError("it holds no valid JSON object with the key faults")
        try:
            parsed = _ReplyObject.model_validate(objects[-1])
        except ValidationError as error:
            key = error.errors()[0]["loc"][-1]
            name = key if isinstance(key, str) else "faults"
            raise NotAJudgementError(f"its key {name} is missing or has a wrong value") from None
        if any(fault.field not in self.text.fields for fault in parsed.faults):
            raise NotAJudgementError(f"a field is not one of {', '.join(self.text.fields)}")
        findings = (
            Finding(**fault.model_dump(), text=field_hash(self.text.fields[fault.field]))
            for fault in parsed.faults
        )
        return JudgeReply(round(parsed.risk), tuple(findings))


def judge_request(
    subject: str, english: ItemText, text: ItemText, glossary: Glossary
) -> JudgeRequest:
    wording = read_toml("judge.toml")
    notes = (
        wording[entry.kind].format(
            term=entry.term, translation='" or "'.join((entry.translation, *entry.alternatives))
        )
        for entry in glossary.entries_in(english.fields.values(), subject)
    )
    return JudgeRequest(subject, glossary.lang, english, text, tuple(notes))


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class _FaultObject(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    field: str
    changes_answer: bool
    why: Annotated[str, Field(min_length=1)]
    kind: str = "other"
    english: str = ""
    translation: str = ""
    corrected: str = ""
    should_be: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        is_object = isinstance(given, dict)
        return {key: v for key, v in given.items() if v is not None} if is_object else given

    @field_validator("field")
    @classmethod
    def _field_name(cls, given: str) -> str:
        """Read `Option b` as `B`."""
        name = _FIELD_PREFIX.sub("", given).rstrip(".):")
        return QUESTION if name.lower() == QUESTION else name.upper()

    @field_validator("kind")
    @classmethod
    def _lower_case(cls, given: str) -> str:
        return given.lower()


class _ReplyObject(BaseModel):
    faults: list[_FaultObject]
    risk: Annotated[float, Field(ge=0, le=100)]

    @field_validator("risk", mode="before")
    @classmethod
    def _percentage(cls, given: Any) -> Any:
        """Read `"85%"` and `0.85` as 85."""
        if isinstance(given, float) and 0 < given < 1:
            return 100 * given
        return given.strip(" %") if isinstance(given, str) else given
