from random import Random

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from hinting.generation import cache_layer
from hinting.generation.beam_search import run_beam_search
from hinting.generation.incremental import CausalIncrementalDecoder
from hinting.generation.logits_processors import SuppressTokensProcessor
from hinting.generation.prefix_cache import order_for_batching, plan_prefixes
from hinting.modeling.task_model import TaskModel
from tests.utils.tiny_models import load_tiny_model

ROPE_FACTORS = {"short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
CACHED_ARCHITECTURES = {
    "llama": {"num_key_value_heads": 2},
    "gpt2": {},
    "mistral": {"num_key_value_heads": 2, "sliding_window": 12},
    "gemma3_text": {
        "num_key_value_heads": 1,
        "head_dim": 8,
        "sliding_window": 12,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 12},
    "bloom": {},
}
UNCACHED_ARCHITECTURES = {
    "lfm2": {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]},
    "phi3": {
        "original_max_position_embeddings": 31,
        "rope_parameters": {"rope_type": "longrope", "rope_theta": 100.0, **ROPE_FACTORS},
    },
}


@pytest.fixture(scope="module")
def llama(tiny_models):
    return load_tiny_model(tiny_models / "llama", max_target_tokens=6)


def create_model(llama, model_type):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(llama.tokenizer),
        num_hidden_layers=2,
        initializer_range=0.3,
        **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), llama.eos_token_id),
        **sizes | (CACHED_ARCHITECTURES | UNCACHED_ARCHITECTURES)[model_type],
    )
    torch.manual_seed(0)
    hf_model = transformers.AutoModelForCausalLM.from_config(config).eval()
    return TaskModel(hf_model, llama.tokenizer, llama.config, llama.task_name)


def create_sources(prefix_lengths=(30, 29), count=5):
    """Return `count` inputs for each prefix, in random order and with suffixes of any length."""
    rng = Random(0)
    prefixes = [rng.sample(range(2, 900), length) for length in prefix_lengths]
    sources = [p + rng.sample(range(2, 900), 3 + index) for p in prefixes for index in range(count)]
    return rng.sample(sources, len(sources))


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("model_type", CACHED_ARCHITECTURES | UNCACHED_ARCHITECTURES)
@torch.inference_mode()
def test_decoding_shared_prefixes_matches_generate(llama, model_type, beams, monkeypatch):
    monkeypatch.setattr(cache_layer, "_SPARE_SLOT_COUNT", 2)
    model, sources = create_model(llama, model_type), [*create_sources(), [5, 6, 7] * 11]
    if model_type != "phi3":  # In a batch, its frequencies depend on the longest input.
        sources.append([5, 6])
    token_counts = []
    hook = model.hf_model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: token_counts.append(inputs[0].numel())
    )
    decoder = CausalIncrementalDecoder(model, sources)
    hook.remove()
    is_cached = sum(token_counts) < 0.6 * len(sources) * max(map(len, sources))
    assert is_cached == (model_type in CACHED_ARCHITECTURES)
    expected_logits = [model.hf_model(torch.tensor([source])).logits[0, -1] for source in sources]
    torch.testing.assert_close(decoder.logits, torch.stack(expected_logits), atol=1e-3, rtol=0)

    results = run_beam_search(decoder, SuppressTokensProcessor(model), beams, model.stop_token_ids)
    inputs = model.pad_inputs(sources)
    sequences = model.hf_model.generate(
        inputs["input_ids"],
        attention_mask=inputs["attention_mask"],
        max_new_tokens=6,
        num_beams=beams,
        early_stopping=True,
        suppress_tokens=model.get_suppressed_token_ids(),
    )
    for hypotheses, expected in zip(results, sequences[:, -6:].tolist(), strict=True):
        assert hypotheses[0].tokens == [token for token in expected if token != model.eos_token_id]


@given(st.lists(st.lists(st.sampled_from([0, 0xD800]), min_size=1, max_size=4), min_size=1))
def test_plan_prefixes_covers_every_input(suffixes):
    sources = [[7] * 20 + suffix for suffix in suffixes * 2]
    plan = plan_prefixes(sources)
    assert len(plan.prefixes) <= len(suffixes)
    for source, index in zip(sources, plan.prefix_indices, strict=True):
        prefix = source[: -plan.suffix_length]
        assert plan.prefixes[index][: len(prefix)] == prefix


def test_plan_prefixes_returns_none_if_little_is_shared():
    assert plan_prefixes(create_sources(prefix_lengths=[1])) is None
    assert plan_prefixes([[5] * 100]) is None


def test_order_for_batching_groups_by_prefix_only_if_most_tokens_are_shared(llama):
    sources = create_sources()
    ordered = [sources[index] for index in order_for_batching(llama, sources)]
    assert [len({source[0] for source in half}) for half in (ordered[:5], ordered[5:])] == [1, 1]

    sources = create_sources(prefix_lengths=[1, 1])
    lengths = [len(sources[index]) for index in order_for_batching(llama, sources)]
    assert lengths == sorted(map(len, sources), reverse=True)
