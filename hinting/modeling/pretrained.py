"""Loading a pretrained transformers model or adapter, and its tokenizer."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from string import ascii_lowercase
from typing import Any

import torch
import transformers
from torch import nn
from transformers import AutoConfig, AutoTokenizer
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from hinting.core.errors import HintingError, add_error_context
from hinting.modeling.adapter_base import find_base_model
from hinting.modeling.embeddings import initialize_token_rows
from hinting.modeling.model_reference import parse_model_reference, resolve_revision

# The classes that the Auto* factories select at run time have no useful common static type.
HfModel = Any
Tokenizer = Any

_DROPOUT_KEY_PATTERN = re.compile("(dropout|dropout_rate|dropout_prob|pdrop)$")


def load_pretrained(
    name: str, dropout: float | None = None, precision: str = "fp32"
) -> tuple[HfModel, Tokenizer]:
    """Load a language model and its tokenizer. An adapter is merged into its base model."""
    if not is_adapter(name):
        return load_hf_model(name, None, dropout, precision), load_tokenizer(name)
    peft_model, tokenizer = load_peft_model(name, dropout, precision)
    return peft_model.merge_and_unload().requires_grad_(), tokenizer


def is_adapter(name: str) -> bool:
    with translate_load_errors(f"the model {name}"):
        return find_base_model(name) is not None


def load_peft_model(name: str, dropout: float | None, precision: str) -> tuple[HfModel, Tokenizer]:
    """Load the adapter `name` on its base model, and its tokenizer."""
    from hinting.modeling.adapters import load_adapter

    tokenizer, base = load_tokenizer(name), str(find_base_model(name, verify=True))
    hf_model = load_hf_model(base, None, dropout, precision)
    with translate_load_errors(f"the adapter {name}"), torch.random.fork_rng([]):
        initialize_token_rows(hf_model, len(load_tokenizer(base)), len(tokenizer))
        return load_adapter(hf_model, parse_model_reference(resolve_revision(name))), tokenizer


def load_hf_model(
    name: str, auto_class: Any = None, dropout: float | None = None, precision: str = "fp32"
) -> HfModel:
    """Load a model from safetensors only, and without remote code.

    Args:
        name: Directory, hub ID or `ID@REVISION`.
        auto_class: Such as `AutoModel`. By default, that of a seq2seq or causal language model.
        dropout: If not None, overrides every dropout probability in the model's config.
        precision: With `bf16`, the projections are in bf16 and are never allocated in fp32 unless
            they are stored so. All other weights are in fp32.

    Raises:
        HintingError: If loading fails, or weights are missing or have the wrong shape.
    """
    config = load_hf_config(name)
    with translate_load_errors(f"the model {name}"), _suppress_untied_weights_warning():
        source, options = _get_load_arguments(name)
        _override_dropout(config, dropout)
        hf_model, loading_info = (auto_class or _get_auto_class(config)).from_pretrained(
            source,
            config=config,
            dtype="auto" if precision == "bf16" else torch.float32,
            use_safetensors=True,
            use_kernels=False,
            ignore_mismatched_sizes=True,  # Reported below.
            output_loading_info=True,
            **options,
        )
    # BERT's pooler is often not saved, and no caller reads its output.
    if missing := sorted(k for k in loading_info["missing_keys"] if "pooler" not in k.split(".")):
        raise HintingError(f"the model {name} has no weights for {missing[0]}")
    if mismatched := sorted(key for key, *_ in loading_info["mismatched_keys"]):
        raise HintingError(
            f"the config.json of {name} does not match the shape of the weight {mismatched[0]}"
        )
    if precision == "bf16":
        cast_projections(hf_model)
    # nn.GELU computes the same function in one kernel instead of eight.
    swap_modules(hf_model, NewGELUActivation, lambda _: nn.GELU(approximate="tanh"))
    return hf_model


def load_hf_config(name: str) -> Any:
    """Return the config of the model `name`, or of its base model if it is an adapter."""
    with translate_load_errors(f"the model {name}"):
        if base := find_base_model(name):
            with add_error_context(f"the base model of the adapter {name}"):
                return load_hf_config(base)
        source, options = _get_load_arguments(name)
        return AutoConfig.from_pretrained(source, **options)


def list_projection_parameters(hf_model: HfModel) -> list[nn.Parameter]:
    """Return the parameters that autocast casts to bf16: every linear layer's but the LM head's."""
    lm_head_modules = set(hf_model.get_output_embeddings().modules())
    return [
        parameter
        for module in hf_model.modules()
        if isinstance(module, nn.Linear | Conv1D) and module not in lm_head_modules
        for parameter in module.parameters()
    ]


def cast_projections(hf_model: HfModel) -> None:
    """Cast the weights of `list_projection_parameters` to bf16, and all others to fp32."""
    projections = set(list_projection_parameters(hf_model))
    for parameter in hf_model.parameters():
        parameter.data = parameter.to(torch.bfloat16 if parameter in projections else torch.float32)


def load_tokenizer(name: str, requires_eos: bool = True) -> Tokenizer:
    """Load the tokenizer of the model `name`, and raise unless it is usable with that model."""
    vocabulary_size = load_hf_config(name).get_text_config().vocab_size
    with translate_load_errors(f"the tokenizer of {name}"):
        source, options = _get_load_arguments(name)
        tokenizer = AutoTokenizer.from_pretrained(source, **options)
        if is_adapter(name):  # It has the rows of its own tokens.
            vocabulary_size = max(vocabulary_size, len(tokenizer))
        _validate_tokenizer(tokenizer, vocabulary_size, requires_eos)
    return tokenizer


@torch.no_grad()
def check_causal_attention(hf_model: HfModel, name: str) -> None:
    """Raise if a decoder-only model, in eval mode, has logits that depend on later tokens.

    `AutoModelForCausalLM` also loads masked language models such as RoBERTa, which attend to them.
    """
    if hf_model.config.is_encoder_decoder:
        return
    is_bf16 = any(parameter.dtype == torch.bfloat16 for parameter in hf_model.parameters())
    with torch.autocast(hf_model.device.type, torch.bfloat16, enabled=is_bf16):
        first, second = (
            hf_model(torch.tensor([[10, 11, *suffix]], device=hf_model.device)).logits[0, :2]
            for suffix in ([12, 13, 14, 15], [16, 17, 18, 19])
        )
    tolerance = 2e-2 if is_bf16 else 1e-4
    if not torch.allclose(first, second, rtol=tolerance, atol=tolerance, equal_nan=True):
        raise HintingError(
            f"{name} is not a causal language model: its logits depend on later tokens, so it "
            "would attend to its own labels. Choose a causal model such as GPT-2"
        )


def create_meta_model(name: str, dropout: float | None = None) -> HfModel:
    """Return the model `name` on the meta device, from its config and without any weights."""
    config = load_hf_config(name)
    with translate_load_errors(f"the model {name}"), torch.device("meta"):
        _override_dropout(config, dropout)
        return _get_auto_class(config).from_config(config)


def swap_modules(
    hf_model: nn.Module, module_type: type, create_replacement: Callable[[Any], nn.Module]
) -> None:
    """Replace each submodule of exactly `module_type` with `create_replacement(submodule)`."""
    for name, module in list(hf_model.named_modules()):
        if type(module) is module_type:
            hf_model.set_submodule(name, create_replacement(module))


def _override_dropout(config: Any, dropout: float | None) -> None:
    if dropout is not None:
        config.update({k: dropout for k in config.to_dict() if _DROPOUT_KEY_PATTERN.search(k)})


def _get_load_arguments(name: str) -> tuple[str, dict[str, Any]]:
    """Return the arguments of `from_pretrained`, with the revision resolved to a commit.

    If the revision is `main` and has no safetensors, transformers requests a conversion from a hub
    service and loads the resulting pull request. Passing a commit prevents that.
    """
    source, revision = parse_model_reference(resolve_revision(name))
    return source, {"revision": revision, "trust_remote_code": False}


def _validate_tokenizer(tokenizer: Tokenizer, embedding_count: int, requires_eos: bool) -> None:
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError(f"{type(tokenizer).__name__} is not a fast tokenizer (tokenizer.json)")
    if requires_eos and tokenizer.eos_token_id is None:
        raise ValueError("it has no eos_token, which generation needs to end an output")
    # Without its files, transformers returns a tokenizer of special tokens only.
    has_text_tokens = len(tokenizer) - len(tokenizer.get_added_vocab()) >= len(ascii_lowercase)
    if not (has_text_tokens and 0.5 <= len(tokenizer) / embedding_count <= 1.01):
        raise ValueError(
            f"it has {len(tokenizer)} tokens, and the model has {embedding_count} embeddings; "
            "is tokenizer.json missing, or from another model?"
        )


@contextmanager
def translate_load_errors(description: str) -> Iterator[None]:
    """Convert any exception to a one-line `HintingError` that names `description`."""
    try:
        yield
    except HintingError:
        raise
    except Exception as error:  # transformers, tokenizers and the hub share no narrower class.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise HintingError(f"cannot load {description}: {cause}") from error


@contextmanager
def _suppress_untied_weights_warning() -> Iterator[None]:
    """T5Config forces `tie_word_embeddings=True`, so no config.json silences this for flan-t5."""

    def is_other_record(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith("The tied weights mapping and config")

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(is_other_record)
    try:
        yield
    finally:
        logger.removeFilter(is_other_record)


def _get_auto_class(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM
