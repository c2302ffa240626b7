"""Prefix caching: the tokens that a causal model's inputs share at their start are run once.

Each input is split into a prefix and its last `suffix_length` tokens. Only distinct prefixes are
run, and their keys and values are copied into the left-padded layout of a plain forward pass. No
padding separates a prefix from its suffix, so sliding windows and position biases are unaffected.
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from hinting.generation.cache_layer import PreallocatedCacheLayer
from hinting.modeling.language_model import LanguageModel, TokenIds
from hinting.modeling.pretrained import HfModel

DEVICE_TYPES = ("cpu",)
"""Where it is enabled. Add `cuda` once its test in `tests/test_cuda.py` has passed."""
_CANDIDATE_COUNT = 64
"""The number of values of `suffix_length` that are compared."""
_MAX_TOKEN_FRACTION = 0.75
"""With more of a plain forward pass's tokens than this, a second pass and a copy gain nothing."""


class PrefixPlan(NamedTuple):
    prefixes: list[TokenIds]
    prefix_indices: list[int]
    """For each input, an entry of `prefixes` that starts with all its tokens but the suffix."""
    suffix_length: int


def order_for_batching(model: LanguageModel, sources: Sequence[TokenIds]) -> list[int]:
    """Return the indices of `sources`: by prefix if most tokens are shared, else longest first."""
    indices = range(len(sources))
    if supports_prefix_caching(model.hf_model):
        pairs = pairwise(sorted(sources))
        shared_count = sum(sum(takewhile(bool, map(eq, *pair))) for pair in pairs)
        if 2 * shared_count > sum(map(len, sources)):
            return sorted(indices, key=sources.__getitem__)
    return sorted(indices, key=lambda index: -len(sources[index]))


def supports_prefix_caching(hf_model: HfModel) -> bool:
    """Return whether it is enabled, and the cache has only keys and values that never change."""
    config = hf_model.config
    if hf_model.device.type not in DEVICE_TYPES:
        return False
    if config.is_encoder_decoder or not hf_model._supports_default_dynamic_cache():
        return False
    # These types of rotary embedding select their frequencies by the length of the whole input.
    rope_parameters = str(getattr(config.get_text_config(), "rope_parameters", None))
    if any(name in rope_parameters for name in ("dynamic", "longrope")):
        return False
    layer_types = set(map(type, DynamicCache(config=config).layers))
    return layer_types <= {DynamicLayer, DynamicSlidingWindowLayer}


def plan_prefixes(sources: Sequence[TokenIds]) -> PrefixPlan | None:
    """Return the split of `sources` that runs the fewest tokens, or None if it saves too few."""
    max_length = max(map(len, sources))
    texts = ["".join(map(chr, source)) for source in sources]  # Strings sort faster than lists.

    def count_tokens(suffix_length: int) -> int:
        prefix_count = len(set(_find_covering_prefixes(texts, suffix_length)))
        return prefix_count * (max_length - suffix_length) + len(texts) * suffix_length

    candidates = range(1, max_length + 1, max_length // _CANDIDATE_COUNT + 1)
    suffix_length = min(candidates, key=count_tokens)
    if count_tokens(suffix_length) > _MAX_TOKEN_FRACTION * len(sources) * max_length:
        return None
    prefixes = _find_covering_prefixes(texts, suffix_length)
    indices = {prefix: index for index, prefix in enumerate(dict.fromkeys(prefixes))}
    token_ids = [list(map(ord, prefix)) for prefix in indices]
    return PrefixPlan(token_ids, [indices[prefix] for prefix in prefixes], suffix_length)


def build_prefix_cache(
    model: LanguageModel, plan: PrefixPlan, position_ids: torch.Tensor
) -> DynamicCache:
    """Return the KV cache of the left-padded inputs without their suffixes.

    Args:
        position_ids: Those of the whole inputs, shape [batch_size, max_length].
    """
    hf_model, length = model.hf_model, max(map(len, plan.prefixes))
    # Padding on the right needs no mask. Without a config, a cache keeps tokens outside a window.
    rows = [prefix + [model.eos_token_id] * (length - len(prefix)) for prefix in plan.prefixes]
    input_ids, prefix_cache = torch.tensor(rows, device=hf_model.device), DynamicCache()
    positions = torch.arange(length, device=hf_model.device).expand_as(input_ids)
    hf_model(
        input_ids, position_ids=positions, cache=prefix_cache, logits_to_keep=1, use_cache=True
    )

    row_indices = torch.tensor(plan.prefix_indices, device=hf_model.device)[:, None]
    index = row_indices, slice(None), position_ids[:, :length]
    cache = DynamicCache(config=hf_model.config)
    cache.layers = [
        layer if isinstance(layer, DynamicSlidingWindowLayer) else PreallocatedCacheLayer()  # type: ignore[no-untyped-call]
        for layer in cache.layers
    ]
    for layer_index, (keys, values, _) in enumerate(prefix_cache):
        cache.update(keys[index].transpose(1, 2), values[index].transpose(1, 2), layer_index)
    return cache


def _find_covering_prefixes(texts: Sequence[str], suffix_length: int) -> list[str]:
    """Return each text without its suffix, or a longer such prefix that starts with that."""
    prefixes = [text[:-suffix_length] for text in texts]
    covering, longest = {}, ""
    for prefix in sorted(set(prefixes), reverse=True):
        covering[prefix] = longest = longest if longest.startswith(prefix) else prefix
    return [covering[prefix] for prefix in prefixes]
