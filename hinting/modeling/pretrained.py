"""Loading a pretrained transformers model and tokenizer, and adding special tokens."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from string import ascii_lowercase
from typing import Any

import torch
import transformers
from torch import nn
from transformers import AddedToken, AutoConfig, AutoTokenizer
from transformers.activations import NewGELUActivation

from hinting.core.errors import HintingError
from hinting.modeling.model_reference import parse_model_reference, resolve_revision

# The classes that the Auto* factories select at run time have no useful common static type.
HfModel = Any
Tokenizer = Any

_DROPOUT_KEY_PATTERN = re.compile("(dropout|dropout_rate|dropout_prob|pdrop)$")


def load_pretrained(name: str, dropout: float | None = None) -> tuple[HfModel, Tokenizer]:
    """Load a language model and its tokenizer. See `load_hf_model` and `load_tokenizer`."""
    return load_hf_model(name, dropout=dropout), load_tokenizer(name)


def load_hf_model(name: str, auto_class: Any = None, dropout: float | None = None) -> HfModel:
    """Load a model in fp32, from safetensors only and without remote code.

    Args:
        name: Directory, hub ID or `ID@REVISION`.
        auto_class: Such as `AutoModel`. By default, that of a seq2seq or causal language model.
        dropout: If not None, overrides every dropout probability in the model's config.

    Raises:
        HintingError: If loading fails, or weights are missing or have the wrong shape.
    """
    config = load_hf_config(name)
    with translate_load_errors(f"the model {name}"), _suppress_untied_weights_warning():
        source, options = _get_load_arguments(name)
        if dropout is not None:
            config.update(
                {key: dropout for key in config.to_dict() if _DROPOUT_KEY_PATTERN.search(key)}
            )
        hf_model, loading_info = (auto_class or _get_auto_class(config)).from_pretrained(
            source,
            config=config,
            dtype=torch.float32,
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
    # nn.GELU computes the same function in one kernel instead of eight.
    swap_modules(hf_model, NewGELUActivation, lambda _: nn.GELU(approximate="tanh"))
    return hf_model


def load_hf_config(name: str) -> Any:
    with translate_load_errors(f"the model {name}"):
        source, options = _get_load_arguments(name)
        return AutoConfig.from_pretrained(source, **options)


def load_tokenizer(name: str, requires_eos: bool = True) -> Tokenizer:
    """Load the tokenizer of the model `name`, and raise unless it is usable with that model."""
    vocabulary_size = load_hf_config(name).get_text_config().vocab_size
    with translate_load_errors(f"the tokenizer of {name}"):
        source, options = _get_load_arguments(name)
        tokenizer = AutoTokenizer.from_pretrained(source, **options)
        _validate_tokenizer(tokenizer, vocabulary_size, requires_eos)
    return tokenizer


@torch.no_grad()
def check_causal_attention(hf_model: HfModel, name: str) -> None:
    """Raise if a decoder-only model, in eval mode, has logits that depend on later tokens.

    `AutoModelForCausalLM` also loads masked language models such as RoBERTa, which attend to them.
    """
    if hf_model.config.is_encoder_decoder:
        return
    first, second = (
        hf_model(torch.tensor([[10, 11, *suffix]], device=hf_model.device)).logits[0, :2]
        for suffix in ([12, 13, 14, 15], [16, 17, 18, 19])
    )
    if not torch.allclose(first, second, rtol=1e-4, atol=1e-4, equal_nan=True):
        raise HintingError(
            f"{name} is not a causal language model: its logits depend on later tokens, so it "
            "would attend to its own labels. Choose a causal model such as GPT-2"
        )


def add_tokens(tokenizer: Tokenizer, tokens: Sequence[str]) -> None:
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in tokens])


def create_meta_model(name: str) -> HfModel:
    """Return the model `name` on the meta device, from its config and without any weights."""
    config = load_hf_config(name)
    with translate_load_errors(f"the model {name}"), torch.device("meta"):
        return _get_auto_class(config).from_config(config)


def swap_modules(
    hf_model: nn.Module, module_type: type, create_replacement: Callable[[Any], nn.Module]
) -> None:
    """Replace each submodule of exactly `module_type` with `create_replacement(submodule)`."""
    for name, module in list(hf_model.named_modules()):
        if type(module) is module_type:
            hf_model.set_submodule(name, create_replacement(module))


@torch.no_grad()
def add_special_tokens(
    hf_model: HfModel, tokenizer: Tokenizer, special_tokens: Sequence[str]
) -> None:
    """Add each of `special_tokens` to the vocabulary as a single token.

    New embeddings are sampled from a normal distribution with the per-dimension mean and standard
    deviation of the existing ones. New rows of an untied LM head get the mean of the existing rows.
    """
    original_vocab_size = len(tokenizer)
    embedding_count = hf_model.get_input_embeddings().num_embeddings
    add_tokens(tokenizer, special_tokens)
    # T5's config reports tied weights even if the LM head is separate, as in flan-t5.
    is_tied = hf_model.get_output_embeddings().weight is hf_model.get_input_embeddings().weight
    hf_model.config.tie_word_embeddings = is_tied
    if len(tokenizer) > embedding_count:  # T5 has unused rows, which resizing would remove.
        hf_model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    embeddings = hf_model.get_input_embeddings().weight
    lm_head = hf_model.get_output_embeddings().weight
    std, mean = torch.std_mean(embeddings[:original_vocab_size], dim=0)
    new_rows = slice(original_vocab_size, len(tokenizer))
    embeddings[new_rows] = mean + std * torch.randn_like(embeddings[new_rows])
    if not is_tied:
        lm_head[new_rows] = lm_head[:original_vocab_size].mean(dim=0)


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
