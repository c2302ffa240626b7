"""The fast paths that each architecture is tested with. Any other takes the general ones."""

from typing import Any, NamedTuple


class Capabilities(NamedTuple):
    packing: bool = False
    """Training on packed sequences, with custom attention masks."""
    full_mask: bool = False
    """A four-dimensional attention mask, which CUDA graphs and compiled blocks need."""
    prompt_lookup: bool = False
    """A KV cache that is cropped after a rejected draft."""


_CAPABILITIES = {
    "gpt2": Capabilities(packing=True, full_mask=True, prompt_lookup=True),
    "llama": Capabilities(packing=True),
    "qwen2": Capabilities(packing=True),
    "qwen3": Capabilities(packing=True),
    "t5": Capabilities(packing=True, full_mask=True, prompt_lookup=True),
}


def get_capabilities(hf_model: Any) -> Capabilities:
    return _CAPABILITIES.get(hf_model.config.model_type, Capabilities())
