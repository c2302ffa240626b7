"""A language model together with its task, as generation needs it."""

from pathlib import Path

from hinting.core.errors import HintingError
from hinting.modeling.config import LoraConfig, ModelConfig
from hinting.modeling.device import DeviceConfig
from hinting.modeling.language_model import LanguageModel, TokenIds
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.precision import prepare_for_inference
from hinting.modeling.pretrained import load_hf_config, load_pretrained
from hinting.modeling.prompts import PromptBuilder, list_special_tokens
from hinting.modeling.serialization import initialize_language_model
from hinting.tasks.base import RESERVED_CHARACTERS, Task
from hinting.tasks.registry import get_task


class TaskModel(LanguageModel):
    separator_characters = RESERVED_CHARACTERS
    """In constrained decoding, a token with one of these characters ends a part."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.task = get_task(self.task_name)
        self.prompts = PromptBuilder(
            self.task,
            self.tokenizer,
            self.is_encoder_decoder,
            self.config.max_input_tokens,
            self.config.chat,
        )
        self.device_config = DeviceConfig(self.hf_model.device, "fp32")
        """The device and precision for decoding."""

    def get_free_suppressed_token_ids(self) -> TokenIds:
        """Return the logit indices that unconstrained decoding masks."""
        return self.get_suppressed_token_ids()

    def decode_free_output(self, token_ids: TokenIds) -> str:
        return self.decode(token_ids)


def initialize_model(
    task: Task,
    config: ModelConfig,
    seed: int,
    dropout: float | None = None,
    lora: LoraConfig | None = None,
    precision: str = "fp32",
) -> TaskModel:
    """Return the untrained model of `initialize_language_model`, with the tokens of `task`."""
    is_encoder_decoder = load_hf_config(config.pretrained).is_encoder_decoder
    tokens = list_special_tokens(task, is_encoder_decoder, config.chat)
    model = initialize_language_model(task.name, tokens, config, seed, dropout, lora, precision)
    return TaskModel(model.hf_model, model.tokenizer, model.config, task.name)


def load_model(name: str | Path, device_config: DeviceConfig) -> TaskModel:
    """Load a trained model for inference, from a directory, a hub id or `ID@REVISION`."""
    metadata = ModelMetadata.read(name)
    hf_model, tokenizer = load_pretrained(str(name), precision=device_config.precision)
    hf_model = prepare_for_inference(hf_model, device_config)
    model = TaskModel(hf_model, tokenizer, metadata.config, metadata.task_name)
    if missing := set(model.task.special_tokens) - set(tokenizer.get_added_vocab()):
        raise HintingError(f"the tokenizer of {name} lacks the special token {min(missing)}")
    model.device_config = device_config
    return model
