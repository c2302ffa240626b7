"""The `systems` section of `params.yaml`: systems that are scored, but not trained."""

from dataclasses import dataclass, field, fields

from hinting.evaluation.systems.prompt_config import PromptConfig


@dataclass(frozen=True)
class SystemConfig(PromptConfig):
    """One entry of `systems`. It has exactly one of `checkpoint`, `model` and `predictions`.

    Attributes:
        experiment: The experiment whose queries the system answers.
        checkpoint: A model that `hinting` trained: a directory, a hub id or `ID@REVISION`.
        model: An instruction-tuned model, named in the same way, to give `prompt`.
        predictions: A file of outputs.
        max_input_tokens: The limit of `model`'s whole input, including the shots.
    """

    experiment: str
    checkpoint: str | None = None
    model: str | None = None
    predictions: str | None = None
    max_input_tokens: int = field(default=1024, metadata={"ge": 16})

    def __post_init__(self) -> None:
        if sum(map(bool, (self.checkpoint, self.model, self.predictions))) != 1:
            raise ValueError("set exactly one of `checkpoint`, `model` and `predictions`")
        if self.model:
            self.check_prompt()
        elif names := [key.name for key in fields(PromptConfig) if getattr(self, key.name)]:
            raise ValueError(f"`{names[0]}` needs `model`")

    @property
    def source(self) -> str:
        return self.checkpoint or self.model or self.predictions or ""
