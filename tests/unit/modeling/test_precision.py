"""Under bf16, logits keep the resolution of fp32."""

import shutil
from dataclasses import replace

import pytest
import torch
import transformers

from benchmarks.bf16_emulation import emulate_bf16
from hinting.alignment.config import AlignmentConfig
from hinting.alignment.reranking import Reranker
from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.modeling.pretrained import load_pretrained
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import load_model
from hinting.training.trainer import Trainer
from tests.utils.tiny_models import (
    CPU,
    OPTIMIZATION_CONFIG,
    RELEASE_FIXTURES,
    ROOT,
    TRAINING_METADATA,
    build_batches,
    load_tiny_model,
)

BF16 = replace(CPU, precision="bf16")


@pytest.fixture(scope="module")
def offset_model(tmp_path_factory):
    """A trained GPT-2 whose logits all have an offset of 400, where bf16 values are 2 apart."""
    directory = tmp_path_factory.mktemp("offset") / "model"
    shutil.copytree(RELEASE_FIXTURES / "paracomet_gpt2", directory)
    hf_model = transformers.GPT2LMHeadModel.from_pretrained(directory)
    hf_model.lm_head.weight.data[:, 0] = 1
    hf_model.transformer.ln_f.weight.data[0], hf_model.transformer.ln_f.bias.data[0] = 0, 400
    hf_model.save_pretrained(directory)
    return directory


def score_candidates(reranker_name, precision, examples):
    reranker = Reranker(AlignmentConfig(reranker_name, precision, 0, 1, None, 10, 5, None))
    candidates = ("to rest", "to go home", "happy", "to call a friend")
    queries = (replace(example, references=candidates) for example in examples)
    with emulate_bf16(precision == "bf16"):
        return [score for scores in reranker.score_candidates(queries) for score in scores.values()]


def test_reranker_in_bf16_matches_fp32(offset_model, paracomet_examples):
    actual, expected = (
        score_candidates(str(offset_model), precision, paracomet_examples[:8])
        for precision in ("bf16", "fp32")
    )
    assert actual != expected
    assert actual == pytest.approx(expected, abs=0.03)


def test_reranker_in_bf16_matches_fp32_with_distilgpt2(paracomet_examples, monkeypatch):
    name = ParamsFile(ROOT / "profiles/base.yaml").get("align.reranker")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    try:
        load_pretrained(name)
    except HintingError:
        pytest.skip("needs distilgpt2 in the Hugging Face cache: `make repro` downloads it")
    actual, expected = (
        score_candidates(name, precision, paracomet_examples[:5]) for precision in ("bf16", "fp32")
    )
    assert actual != expected
    assert actual == pytest.approx(expected, abs=0.04)


def test_training_loss_in_bf16_matches_fp32(offset_model, paracomet_examples):
    def compute_losses(device_config):
        model = load_tiny_model(offset_model, "paracomet")
        trainer = Trainer(model, OPTIMIZATION_CONFIG, device_config, 1, 1)
        return [
            trainer.evaluate([batch]) for batch in build_batches(model, paracomet_examples[:8], 1)
        ]

    actual, expected = compute_losses(BF16), compute_losses(CPU)
    assert actual != expected
    assert actual == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("beams", [1, 3])
def test_decoding_in_bf16_matches_fp32(offset_model, paracomet_examples, beams):
    actual, expected = (
        TextGenerator(load_model(offset_model, device_config)).generate(
            paracomet_examples[:8], DecodingConfig(beams=beams)
        )
        for device_config in (BF16, CPU)
    )
    assert actual != expected
    assert actual == [
        [output._replace(score=pytest.approx(output.score, abs=0.03))] for (output,) in expected
    ]


@pytest.mark.parametrize("example_count", [1, 3])
@pytest.mark.parametrize("name", ["t5", "flan", "bart", "llama"])
def test_decoding_in_bf16_computes_fp32_logits(
    tiny_models, glucose_examples, tmp_path, name, example_count
):
    save_model(
        load_tiny_model(tiny_models / name, max_target_tokens=6),
        tmp_path,
        torch.float32,
        TRAINING_METADATA,
    )
    model, dtypes = load_model(tmp_path, BF16), set()
    model.hf_model.register_forward_hook(lambda *arguments: dtypes.add(arguments[2].logits.dtype))
    TextGenerator(model).generate(
        glucose_examples[:example_count], DecodingConfig(beams=example_count)
    )
    assert dtypes == {torch.float32}
