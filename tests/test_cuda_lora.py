"""LoRA on CUDA: tiny models compared with the CPU, and a Llama of a billion parameters."""

import gc
from dataclasses import replace

import pytest
import torch

from benchmarks.gpu_lora import LLAMA_1B, save_random_llama
from benchmarks.synthetic import make_examples
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.modeling.checkpoint import CheckpointManager
from hinting.modeling.config import LoraConfig, ModelConfig
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import initialize_model, load_model
from hinting.tasks.registry import TASKS
from hinting.training.batching import TokenizedExample
from hinting.training.trainer import Trainer
from tests.test_cuda import CUDA, CUDA_BF16, pytestmark, stage_runtime  # noqa: F401
from tests.utils.tiny_models import CPU, OPTIMIZATION_CONFIG, TRAINING_METADATA, build_batches

LORA_CONFIG = replace(OPTIMIZATION_CONFIG, learning_rate=0.004, lora=LoraConfig(rank=8))
LLAMA_1B_CONFIG = replace(LORA_CONFIG, learning_rate=0.0005)


def create_trainer(directory, examples, device_config, config, dropout=0.0, checkpoint=None):
    """Return a trainer and its batches. It selects the step as a training job does."""
    model_config, precision = ModelConfig(str(directory), 256, 99, 1), device_config.precision
    model = initialize_model(TASKS["glucose"], model_config, 0, dropout, config.lora, precision)
    batches = build_batches(model, examples, config.batch_size)
    fused_step = device_config.device.type == "cuda"
    trainer = Trainer(
        model, config, device_config, 1, len(batches), checkpoint, fused_step=fused_step
    )
    return trainer, batches


def run_steps(trainer, batches):
    return torch.stack([trainer.training_step(batch) for batch in batches]).cpu()


def get_trained_weights(trainer):
    parameters = trainer.model.hf_model.named_parameters()
    return {name: weight.detach().cpu() for name, weight in parameters if weight.requires_grad}


def assert_resumes_bitwise(arguments, checkpoint_directory, monkeypatch):
    """`arguments` are those of `create_trainer`, for more than seven batches."""
    monkeypatch.setenv("HINTING_CHECKPOINTS", str(checkpoint_directory))
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")
    trainer, batches = create_trainer(*arguments)
    run_steps(trainer, batches)
    expected = get_trained_weights(trainer)
    for step_count in (7, None):
        trainer, batches = create_trainer(*arguments, checkpoint=CheckpointManager("run", None, []))
        resumed_step = trainer.step
        trainer.train_epoch(batches[:step_count], batches[:1], 4, "test")
    assert resumed_step == 7
    torch.testing.assert_close(get_trained_weights(trainer), expected, atol=0, rtol=0)


@pytest.fixture(scope="module")
def examples(glucose_examples):
    return glucose_examples[::7][:63]


@pytest.fixture(scope="module")
def llama_1b(tmp_path_factory):
    torch.manual_seed(0)
    with CUDA.device:
        return save_random_llama(LLAMA_1B, tmp_path_factory.mktemp("llama_1b"))


@pytest.mark.parametrize("gradient_checkpointing", [False, True])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.03)])
@pytest.mark.parametrize("name", ["t5", "flan", "gpt2", "bart", "llama"])
def test_cuda_lora_training_matches_cpu(
    tiny_models, examples, name, precision, tolerance, gradient_checkpointing
):
    """The CPU packs the batches of every model but BART, and CUDA pads them."""
    config = replace(LORA_CONFIG, gradient_checkpointing=gradient_checkpointing)
    device_config = replace(CUDA, precision=precision)
    actual = run_steps(*create_trainer(tiny_models / name, examples, device_config, config))
    trainer, batches = create_trainer(tiny_models / name, examples, CPU, LORA_CONFIG)
    expected = run_steps(trainer, batches)
    assert trainer.evaluate(batches[:1]) < expected[0] - 3 * tolerance
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("gradient_checkpointing", [False, True])
@pytest.mark.parametrize("name", ["t5", "gpt2", "llama"])
def test_cuda_lora_resumes_bitwise(
    tiny_models, examples, tmp_path, monkeypatch, name, gradient_checkpointing
):
    config = replace(LORA_CONFIG, gradient_checkpointing=gradient_checkpointing)
    arguments = tiny_models / name, examples, CUDA_BF16, config, 0.1
    assert_resumes_bitwise(arguments, tmp_path, monkeypatch)


@pytest.mark.parametrize("name", ["t5", "llama"])
def test_cuda_adapter_decoding_matches_cpu(tiny_models, examples, tmp_path, name):
    trainer, batches = create_trainer(tiny_models / name, examples, CUDA_BF16, LORA_CONFIG)
    run_steps(trainer, batches)
    save_model(trainer.model, tmp_path, torch.float32, TRAINING_METADATA)
    actual, expected = (
        TextGenerator(load_model(tmp_path, device_config)).generate(
            examples[:4], DecodingConfig(free=True)
        )
        for device_config in (CUDA, CPU)
    )
    assert actual == [
        [output._replace(score=pytest.approx(output.score, abs=1e-3))] for (output,) in expected
    ]


def test_llama_1b_adapter_decodes_with_the_scores_of_the_trained_model(llama_1b, tmp_path):
    examples = make_examples("glucose", 2)
    trainer, batches = create_trainer(llama_1b, examples * 40, CUDA_BF16, LLAMA_1B_CONFIG)
    projection = trainer.model.hf_model.get_decoder().layers[0].mlp.up_proj
    assert (projection.weight.dtype, projection.weight.requires_grad) == (torch.bfloat16, False)
    initial_loss = trainer.evaluate(batches[:1])
    run_steps(trainer, batches)
    assert trainer.evaluate(batches[:1]) < initial_loss - 0.5
    save_model(trainer.model, tmp_path, torch.bfloat16, TRAINING_METADATA)
    assert (tmp_path / "adapter_model.safetensors").stat().st_size < 20 * 2**20

    model = load_model(tmp_path, CUDA_BF16)
    outputs = TextGenerator(model).generate(examples, DecodingConfig(free=True))
    for source, (output,) in zip(model.prompts.encode_inputs(examples), outputs, strict=True):
        [target] = model.encode_target_texts([output.text])
        batch = [TokenizedExample(source, target[: model.config.max_target_tokens])]
        assert -output.score == pytest.approx(trainer.evaluate([batch]), abs=0.1)


def test_llama_1b_gradient_checkpointing_needs_less_memory(llama_1b):
    examples, losses, peak_bytes = make_examples("glucose", 32), [], []
    for is_enabled in (True, False):
        config = replace(LLAMA_1B_CONFIG, batch_size=16, gradient_checkpointing=is_enabled)
        trainer, batches = create_trainer(llama_1b, examples, CUDA_BF16, config)
        gc.collect()  # The previous trainer has reference cycles.
        torch.cuda.reset_peak_memory_stats()
        initial_bytes = torch.cuda.memory_allocated()
        losses.append(run_steps(trainer, batches))
        peak_bytes.append(torch.cuda.max_memory_allocated() - initial_bytes)
    torch.testing.assert_close(*losses, atol=0.02, rtol=0)
    assert peak_bytes[0] < 0.6 * peak_bytes[1]


def test_llama_1b_resumes_bitwise(llama_1b, tmp_path, monkeypatch):
    arguments = llama_1b, make_examples("glucose", 40), CUDA_BF16, LLAMA_1B_CONFIG
    assert_resumes_bitwise(arguments, tmp_path, monkeypatch)
