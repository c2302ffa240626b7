"""Models that attend to later tokens are refused, whatever their architecture's name."""

import pytest
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

from hinting.alignment.config import AlignmentConfig
from hinting.alignment.reranking import Reranker
from hinting.core.errors import HintingError
from tests.utils.tiny_models import build_tiny_variant, load_tiny_model


def load_reranker(name):
    return Reranker(AlignmentConfig(name, "fp32", 0, 1, None, 10, 5, None))


@pytest.mark.parametrize("load_function", [load_tiny_model, load_reranker])
@pytest.mark.parametrize("model_type", ["roberta", "bert"])
def test_masked_language_model_is_refused(tiny_models, tmp_path, model_type, load_function):
    name = build_tiny_variant(tiny_models, tmp_path, model_type, AutoModelForMaskedLM)
    with pytest.raises(HintingError, match=r"is not a causal language model: .* later tokens"):
        load_function(name)


def test_roberta_with_a_causal_mask_is_accepted(tiny_models, tmp_path):
    build_tiny_variant(tiny_models, tmp_path, "roberta", AutoModelForCausalLM, is_decoder=True)
    assert load_tiny_model(tmp_path).hf_model.config.model_type == "roberta"


def test_reranker_refuses_a_causal_model_that_ignores_position_ids(tiny_models, tmp_path):
    name = build_tiny_variant(
        tiny_models, tmp_path, "mpt", AutoModelForCausalLM, initializer_range=0.3
    )
    with pytest.raises(HintingError, match=r"align\.reranker: .* does not follow a custom"):
        load_reranker(name)
