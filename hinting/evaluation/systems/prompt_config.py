"""The keys of `params.yaml` that a local prompted model and an endpoint share."""

import re
from dataclasses import dataclass, field

from hinting.core.config import BaseConfig

PLACEHOLDER = re.compile(r"{(\w+)}")
_REQUIRED_PLACEHOLDERS = ("story", "sentence", "hint")
_PLACEHOLDERS = (*_REQUIRED_PLACEHOLDERS, "relation")


@dataclass(frozen=True, kw_only=True)
class PromptConfig(BaseConfig):
    """How an instruction-tuned model is queried.

    Attributes:
        prompt: The template of a user message. An unhinted query omits the lines with `{hint}`.
        system_prompt: The first message, verbatim.
        shots: The number of answered training examples that precede each query.
        stop: Strings that end the raw output, and are not part of it.
        max_target_tokens: The limit of the raw output, or None for the experiment's.
    """

    prompt: str | None = None
    system_prompt: str | None = None
    shots: int = field(default=0, metadata={"ge": 0, "le": 64})
    stop: list[str] = field(default_factory=list)
    max_target_tokens: int | None = field(default=None, metadata={"ge": 1})

    def check_prompt(self) -> None:
        """Raise ValueError unless these values can query a model."""
        names = PLACEHOLDER.findall(prompt := self.prompt or "")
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
        if used := set(PLACEHOLDER.findall(self.system_prompt or "")) & set(_PLACEHOLDERS):
            raise ValueError(f"`system_prompt` is sent verbatim: move {{{min(used)}}} to `prompt`")
        if "" in self.stop:
            raise ValueError("`stop` has an empty string")
