"""CUDA training and decoding, compared with the CPU and with eager execution."""

from dataclasses import replace
from itertools import product

import pytest
import torch

from hinting.alignment.config import AlignmentConfig
from hinting.core.datatypes import Hint
from hinting.generation.beam_search import run_beam_search
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.generation.incremental import CausalIncrementalDecoder
from hinting.generation.logits_processors import SuppressTokensProcessor
from hinting.modeling.checkpoint import CheckpointManager
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig, configure_runtime
from hinting.modeling.precision import prepare_for_inference
from hinting.modeling.task_model import initialize_model, load_model
from hinting.tasks.registry import TASKS
from hinting.training import step as step_module
from hinting.training import trainer as trainer_module
from hinting.training.trainer import Trainer
from tests.unit.generation.test_prefix_cache import create_model, create_sources
from tests.utils.tiny_models import CPU, OPTIMIZATION_CONFIG, build_batches, load_tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CUDA = DeviceConfig(torch.device("cuda"), "fp32")
CUDA_BF16 = replace(CUDA, precision="bf16")


@pytest.fixture(autouse=True)
def stage_runtime():
    configure_runtime()
    yield
    torch.use_deterministic_algorithms(False)


def create_trainer(directory, glucose_examples, device_config, config, dropout, **options):
    """Return a trainer and its batches. Batch shapes vary; one batch is partial."""
    model = initialize_model(TASKS["glucose"], ModelConfig(str(directory), 256, 99, 1), 0, dropout)
    batches = build_batches(model, glucose_examples[::7][:63], config.batch_size)
    return Trainer(model, config, device_config, 1, len(batches), **options), batches


def run_training(*arguments, **options):
    """Return each step's loss and the final weights."""
    trainer, batches = create_trainer(*arguments, **options)
    losses = torch.stack([trainer.training_step(batch) for batch in batches])
    return losses.cpu(), [weight.detach().cpu() for weight in trainer.model.hf_model.parameters()]


@pytest.mark.parametrize("fused_step", [False, True])
@pytest.mark.parametrize("accumulation", [1, 2])
@pytest.mark.parametrize("name", ["t5", "flan", "gpt2", "bart", "llama"])
def test_cuda_training_matches_cpu(tiny_models, glucose_examples, name, accumulation, fused_step):
    config = replace(OPTIMIZATION_CONFIG, learning_rate=0.002, accumulation=accumulation)
    arguments = tiny_models / name, glucose_examples
    actual, _ = run_training(*arguments, CUDA, config, 0.0, fused_step=fused_step)
    expected, _ = run_training(*arguments, CPU, config, 0.0)
    assert expected[-1] < expected[0] - 0.1
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["t5", "flan", "gpt2", "bart", "llama"])
def test_cuda_training_in_bf16_is_close_to_cpu(tiny_models, glucose_examples, name):
    config = replace(OPTIMIZATION_CONFIG, learning_rate=0.002)
    arguments = tiny_models / name, glucose_examples
    actual, _ = run_training(*arguments, CUDA_BF16, config, 0.0, fused_step=True)
    expected, _ = run_training(*arguments, CPU, config, 0.0)
    torch.testing.assert_close(actual, expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("min_steps_to_compile", [0, 1000], ids=["inductor", "eager"])
@pytest.mark.parametrize("name", ["t5", "gpt2", "llama"])
def test_cuda_fused_step_resumes_bitwise(
    tiny_models, glucose_examples, tmp_path, monkeypatch, name, min_steps_to_compile
):
    monkeypatch.setenv("HINTING_CHECKPOINTS", str(tmp_path))
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(trainer_module, "MIN_STEPS_TO_COMPILE", min_steps_to_compile)
    monkeypatch.setattr(trainer_module, "PAD_TO_MULTIPLE_OF", 256)
    arguments = tiny_models / name, glucose_examples, CUDA_BF16, OPTIMIZATION_CONFIG, 0.1
    _, expected = run_training(*arguments, fused_step=True)
    for step_count in (7, None):
        checkpoint = CheckpointManager("run", None, [])
        trainer, batches = create_trainer(*arguments, fused_step=True, checkpoint=checkpoint)
        resumed_step = trainer.step
        trainer.train_epoch(batches[:step_count], batches[:1], 4, "test")
    assert resumed_step == 7
    actual = [weight.detach().cpu() for weight in trainer.model.hf_model.parameters()]
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)


@pytest.mark.parametrize("min_steps_to_compile", [0, 1000], ids=["inductor", "eager"])
@pytest.mark.parametrize("name", ["t5", "flan", "gpt2"])
def test_cuda_fused_step_is_close_to_the_unfused_step(
    tiny_models, glucose_examples, monkeypatch, name, min_steps_to_compile
):
    monkeypatch.setattr(trainer_module, "MIN_STEPS_TO_COMPILE", min_steps_to_compile)
    monkeypatch.setattr(trainer_module, "PAD_TO_MULTIPLE_OF", 256)
    config = replace(OPTIMIZATION_CONFIG, learning_rate=0.002)
    arguments = tiny_models / name, glucose_examples, CUDA_BF16, config, 0.0
    actual, expected = (run_training(*arguments, fused_step=value)[0] for value in (True, False))
    assert expected[-1] < expected[0] - 0.1
    torch.testing.assert_close(actual, expected, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("precision", "fused_step"), list(product(["fp32", "bf16"], [False, True]))
)
@pytest.mark.parametrize("name", ["t5", "flan", "gpt2"])
def test_cuda_graphs_match_eager_bitwise(
    tiny_models, glucose_examples, monkeypatch, name, precision, fused_step
):
    """A resumed run captures its graphs at different steps, so dropout must match too."""
    device_config, config = (
        replace(CUDA, precision=precision),
        replace(OPTIMIZATION_CONFIG, accumulation=2),
    )
    replay, replayed = torch.cuda.CUDAGraph.replay, []
    monkeypatch.setattr(
        torch.cuda.CUDAGraph, "replay", lambda graph: replayed.append(graph) or replay(graph)
    )
    arguments = tiny_models / name, glucose_examples, device_config, config, 0.1
    actual = run_training(*arguments, fused_step=fused_step)
    assert len(replayed) > len(set(replayed)) > 1

    monkeypatch.setattr(step_module, "CudaGraphRunner", lambda function: function)
    expected = run_training(*arguments, fused_step=fused_step)
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("task", ["glucose", "paracomet"])
def test_cuda_decoding_in_bf16_is_close_to_fp32(
    trained_models, glucose_examples, paracomet_examples, task, beams
):
    examples = {"glucose": glucose_examples, "paracomet": paracomet_examples}[task][:12]
    actual, expected = (
        TextGenerator(load_model(trained_models / task, device_config)).generate(
            examples, DecodingConfig(beams=beams, allow_circular=True)
        )
        for device_config in (CUDA_BF16, CUDA)
    )
    differences = [
        abs(bf16.score - fp32.score) for (bf16,), (fp32,) in zip(actual, expected, strict=True)
    ]
    assert 0 < sorted(differences)[len(differences) // 2] < 0.03


@pytest.mark.parametrize(
    "decoding_config",
    [
        DecodingConfig(free=True),
        DecodingConfig(free=True, beams=5),
        DecodingConfig(batch_size=1),
        DecodingConfig(batch_size=None),
        DecodingConfig(top=2, beams=4),
        DecodingConfig(sample=True, top=2),
    ],
)
@pytest.mark.parametrize("task", ["glucose", "paracomet"])
def test_cuda_decoding_matches_cpu(
    trained_models, glucose_examples, paracomet_examples, task, decoding_config
):
    examples = {"glucose": glucose_examples, "paracomet": paracomet_examples}[task][:12]
    parts = TASKS[task].parts[:1]
    examples = [
        *examples,
        *(
            example.with_hint(Hint.from_assertion(TASKS[task].parse_reference(example), parts))
            for example in examples
        ),
    ]
    actual, expected = (
        TextGenerator(load_model(trained_models / task, device_config)).generate(
            examples,
            replace(decoding_config, allow_circular=True),  # The filter needs WordNet.
        )
        for device_config in (CUDA, CPU)
    )
    assert actual == [
        [output._replace(score=pytest.approx(output.score, abs=1e-3)) for output in outputs]
        for outputs in expected
    ]


@pytest.mark.parametrize("model_type", ["llama", "gpt2", "mistral"])
@torch.inference_mode()
def test_cuda_prefix_caching_matches_cpu(tiny_models, model_type, monkeypatch):
    monkeypatch.setattr("hinting.generation.prefix_cache.DEVICE_TYPES", ("cpu", "cuda"))
    llama, logits, tokens = load_tiny_model(tiny_models / "llama", max_target_tokens=6), [], []
    for device_config in (CPU, CUDA, CUDA_BF16):
        model = create_model(llama, model_type)
        prepare_for_inference(model.hf_model, device_config)
        with device_config.autocast():
            decoder = CausalIncrementalDecoder(model, create_sources())
            logits.append(decoder.logits.float().cpu())
            processor = SuppressTokensProcessor(model)
            results = run_beam_search(decoder, processor, 3, model.stop_token_ids)
        tokens.append([hypotheses[0].tokens for hypotheses in results])
    assert tokens[1] == tokens[0]
    torch.testing.assert_close(logits[1], logits[0], atol=1e-3, rtol=0)
    assert (logits[2] - logits[0]).abs().mean() < 0.1 * logits[0].std()


@pytest.mark.parametrize("batch_size", [1, 16])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.03)])
def test_cuda_reranking_matches_cpu(
    trained_models, paracomet_examples, monkeypatch, precision, tolerance, batch_size
):
    from hinting.alignment.reranking import Reranker  # The other CUDA tests run without NLTK.

    config = AlignmentConfig(str(trained_models / "paracomet"), "fp32", 0, 1, None, 10, 5, None)
    candidates = ("to rest", "to go home", "happy", "to call a friend")
    queries = [replace(example, references=candidates) for example in paracomet_examples[:20]]
    cuda_config = replace(config, precision=precision, batch_size=batch_size)
    actual = Reranker(cuda_config).score_candidates(queries)
    monkeypatch.setenv("HINTING_DEVICE", "cpu")
    expected = Reranker(config).score_candidates(queries)
    assert actual == [pytest.approx(scores, abs=tolerance) for scores in expected]
