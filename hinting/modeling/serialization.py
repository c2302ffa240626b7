"""Initializing a model, and saving it in the `transformers` or `peft` format, plus metadata."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import GenerationConfig

from hinting.core.errors import HintingError
from hinting.modeling.adapter_base import pin_base_model
from hinting.modeling.chat import derive_chat_format, get_chat_template
from hinting.modeling.config import LoraConfig, ModelConfig
from hinting.modeling.embeddings import add_tokens, initialize_token_rows
from hinting.modeling.language_model import LanguageModel
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.model_reference import resolve_revision
from hinting.modeling.pretrained import (
    check_causal_attention,
    is_adapter,
    load_peft_model,
    load_pretrained,
)


def initialize_language_model(
    task_name: str,
    special_tokens: Sequence[str],
    config: ModelConfig,
    seed: int,
    dropout: float | None = None,
    lora: LoraConfig | None = None,
    precision: str = "fp32",
    local_copy: Path | None = None,
) -> LanguageModel:
    """Load `config.pretrained`, and add `special_tokens` to it.

    Args:
        seed: Seeds torch's global generator, which initializes the new weights.
        dropout: The rate of every dropout layer, or None for the pretrained model's own.
        lora: If given, only an adapter is trainable. If `config.pretrained` is an adapter, that one
            is continued.
        precision: The dtype of an adapter's frozen projections. Trained weights are in fp32.
        local_copy: The directory to load in place of `config.pretrained`.
    """
    if not local_copy:
        config = replace(config, pretrained=resolve_revision(config.pretrained))
    source, parent = str(local_copy or config.pretrained), None
    if lora and is_adapter(source):
        from hinting.modeling.adapters import detach_adapter

        peft_model, tokenizer = load_peft_model(source, dropout, precision)
        hf_model, parent = detach_adapter(peft_model)
    else:
        hf_model, tokenizer = load_pretrained(source, dropout, precision if lora else "fp32")
    check_causal_attention(hf_model, config.pretrained)
    if config.chat:
        tokenizer.eos_token = derive_chat_format(tokenizer).end_token
        tokenizer.chat_template = get_chat_template(tokenizer)
    model = LanguageModel(hf_model, tokenizer, config, task_name)
    model.check_position_limit(config.max_input_tokens, config.max_target_tokens)
    torch.manual_seed(seed)
    old_token_count = len(tokenizer)
    add_tokens(tokenizer, special_tokens)
    initialize_token_rows(hf_model, old_token_count, len(tokenizer))
    if lora:
        from hinting.modeling.adapters import attach_adapter

        token_ids = tokenizer.convert_tokens_to_ids(list(special_tokens))
        base = pin_base_model(config.pretrained, local_copy)
        model.hf_model = attach_adapter(hf_model, lora, token_ids, base, parent)
    return model


def save_model(
    model: LanguageModel, directory: Path, dtype: torch.dtype, training: dict[str, Any]
) -> None:
    """Write a copy of the trained weights in `dtype`, with `training` in `hinting.json`."""
    # The base model's own generation config, such as BART's `min_length`, is for another task.
    generation_config = GenerationConfig(
        num_beams=model.config.beams,
        max_new_tokens=model.config.max_target_tokens,
        decoder_start_token_id=model.hf_model.generation_config.decoder_start_token_id,
        eos_token_id=model.eos_token_id,
        pad_token_id=model.tokenizer.pad_token_id,
    )
    try:
        if model.has_adapter:
            from hinting.modeling.adapters import save_adapter

            save_adapter(model.hf_model, directory, dtype)
            generation_config.save_pretrained(directory)
        else:
            hf_model = copy.deepcopy(model.hf_model).to("cpu", dtype)
            hf_model.generation_config = generation_config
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
