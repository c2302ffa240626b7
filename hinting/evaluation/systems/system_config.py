"""The `systems` section of `params.yaml`: systems that are scored, but not trained."""

import re
from dataclasses import dataclass, field

from hinting.core.config import BaseConfig

PLACEHOLDER = re.compile(r"{(\w+)}")
_REQUIRED_PLACEHOLDERS = ("story", "sentence", "hint")
_PLACEHOLDERS = (*_REQUIRED_PLACEHOLDERS, "relation")


@dataclass(frozen=True)
class SystemConfig(BaseConfig):
    """One entry of `systems`. It has exactly one of `checkpoint`, `model` and `predictions`.

    Attributes:
        experiment: The experiment whose queries the system answers.
        checkpoint: A model that `hinting` trained: a directory, a hub id or `ID@REVISION`.
        model: An instruction-tuned model, named in the same way, to give `prompt`.
        predictions: A file of outputs.
        prompt: The input of `model`. A query without a hint omits the lines with `{hint}`.
        shots: The number of answered training examples that precede each query.
        max_input_tokens: The limit of `model`'s whole input, including those examples.
        max_target_tokens: The limit of `model`'s raw output, or None for the experiment's.
    """

    experiment: str
    checkpoint: str | None = None
    model: str | None = None
    predictions: str | None = None
    prompt: str | None = None
    shots: int = field(default=0, metadata={"ge": 0, "le": 64})
    max_input_tokens: int = field(default=1024, metadata={"ge": 16})
    max_target_tokens: int | None = field(default=None, metadata={"ge": 1})

    def __post_init__(self) -> None:
        if sum(map(bool, (self.checkpoint, self.model, self.predictions))) != 1:
            raise ValueError("set exactly one of `checkpoint`, `model` and `predictions`")
        if self.model:
            _check_prompt(self.prompt or "")
        elif self.prompt or self.shots:
            raise ValueError("`prompt` and `shots` need `model`")
        elif self.max_target_tokens:
            raise ValueError("`max_target_tokens` needs `model`")

    @property
    def source(self) -> str:
        return self.checkpoint or self.model or self.predictions or ""


def _check_prompt(prompt: str) -> None:
    names = PLACEHOLDER.findall(prompt)
    if unknown := [name for name in names if name not in _PLACEHOLDERS]:
        raise ValueError(
            f"`prompt` has the unknown placeholder {{{unknown[0]}}}; "
            f"choose from {', '.join(_PLACEHOLDERS)}"
        )
    if missing := [f"{{{name}}}" for name in _REQUIRED_PLACEHOLDERS if name not in names]:
        raise ValueError(f"`prompt` lacks the placeholder(s) {', '.join(missing)}")
    for line in prompt.splitlines():
        if "{hint}" in line and set(PLACEHOLDER.findall(line)) != {"hint"}:
            raise ValueError(
                "`prompt` needs {hint} on a line without other placeholders, "
                "because that line is omitted from queries without a hint"
            )
