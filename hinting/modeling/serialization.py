"""Initializing a model, and saving it as a `transformers` directory plus `hinting.json`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import GenerationConfig

from hinting.core.errors import HintingError
from hinting.modeling.config import ModelConfig
from hinting.modeling.language_model import LanguageModel
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.model_reference import resolve_revision
from hinting.modeling.pretrained import add_special_tokens, check_causal_attention, load_pretrained


def initialize_language_model(
    task_name: str,
    special_tokens: Sequence[str],
    config: ModelConfig,
    seed: int,
    dropout: float | None = None,
) -> LanguageModel:
    """Load `config.pretrained`, and add `special_tokens` to it.

    Args:
        seed: Seeds torch's global generator, which initializes the new embeddings.
        dropout: The rate of every dropout layer, or None for the pretrained model's own.
    """
    hf_model, tokenizer = load_pretrained(config.pretrained, dropout)
    check_causal_attention(hf_model, config.pretrained)
    config = replace(config, pretrained=resolve_revision(config.pretrained))
    model = LanguageModel(hf_model, tokenizer, config, task_name)
    model.check_position_limit(config.max_input_tokens, config.max_target_tokens)
    torch.manual_seed(seed)
    add_special_tokens(hf_model, tokenizer, special_tokens)
    return model


def save_model(
    model: LanguageModel, directory: Path, dtype: torch.dtype, training: dict[str, Any]
) -> None:
    """Write a copy of the weights in `dtype`, with `training` as metadata in `hinting.json`."""
    hf_model = copy.deepcopy(model.hf_model).to("cpu", dtype)
    # The base model's own generation config, such as BART's `min_length`, is for another task.
    hf_model.generation_config = GenerationConfig(
        num_beams=model.config.beams,
        max_new_tokens=model.config.max_target_tokens,
        decoder_start_token_id=model.hf_model.generation_config.decoder_start_token_id,
        eos_token_id=model.eos_token_id,
        pad_token_id=model.tokenizer.pad_token_id,
    )
    try:
        hf_model.save_pretrained(directory)
    except SafetensorError as error:
        raise HintingError(f"cannot write the model to {directory}: {error}") from error
    model.tokenizer.init_kwargs.pop("local_files_only", None)  # It is HF_HUB_OFFLINE's value.
    model.tokenizer.save_pretrained(directory)
    ModelMetadata(model.task_name, model.config, training).write(directory)


def get_epoch_directory(directory: Path, epoch: int) -> Path:
    return directory / f"epoch-{epoch}"


def list_saved_epochs(directory: Path) -> dict[int, Path]:
    """Return the model of each saved epoch, in order. The last is `directory` itself."""
    last_epoch = ModelMetadata.read(directory).training["epoch"]
    earlier = {epoch: get_epoch_directory(directory, epoch) for epoch in range(1, last_epoch)}
    return {epoch: path for epoch, path in earlier.items() if path.is_dir()} | {
        last_epoch: directory
    }
