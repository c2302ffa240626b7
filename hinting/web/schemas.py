"""The JSON bodies of the requests."""

from dataclasses import fields
from typing import Any

from pydantic import BaseModel, create_model

from hinting.generation.config import DecodingConfig
from hinting.inference.inputs import Question

_OPTION_FIELDS: dict[str, Any] = {
    option.name: (option.type, option.default)
    for option in fields(DecodingConfig)
    if option.name != "batch_size"
}
_DecodingOptions: Any = create_model("DecodingOptions", **_OPTION_FIELDS)


class StoryRequest(BaseModel, extra="forbid"):
    story: str | list[str]


class VerifyRequest(StoryRequest):
    statement: str


class InferRequest(_DecodingOptions, StoryRequest):  # type: ignore[misc]
    model: str | None = None
    sentence: int | str
    relation: int | str
    hint: dict[str, str] | None = None
    prefix: dict[str, str] | None = None
    keywords: dict[str, list[str]] | None = None

    def to_question(self) -> Question:
        return Question(**self.model_dump(exclude={"model", *_OPTION_FIELDS}))

    def to_decoding_config(self) -> DecodingConfig:
        return DecodingConfig(**self.model_dump(include=set(_OPTION_FIELDS)))


class GraphRequest(StoryRequest):
    model: str | None = None
    about: str | None = None
    depth: int = 1
    relations: list[int | str] = []
    min_plausibility: float | None = None
