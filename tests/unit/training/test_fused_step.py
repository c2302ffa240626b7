from dataclasses import replace

import pytest
import torch
from torch._inductor import config as inductor_config
from torch.utils._python_dispatch import TorchDispatchMode

from hinting.modeling.checkpoint import CheckpointManager
from hinting.modeling.config import ModelConfig
from hinting.modeling.task_model import initialize_model
from hinting.tasks.registry import TASKS
from hinting.training import fused_step
from hinting.training import trainer as trainer_module
from hinting.training.trainer import Trainer
from tests.utils.tiny_models import CPU, OPTIMIZATION_CONFIG, build_batches


@pytest.fixture
def create_trainer(tiny_models, glucose_examples, monkeypatch):
    """Returns a trainer that pads as on a GPU, and three batches."""
    monkeypatch.setattr(trainer_module, "enable_packing", lambda hf_model: False)

    def create_trainer(name, precision="bf16", accumulation=1, dropout=0.1, **options):
        model_config = ModelConfig(str(tiny_models / name), 256, 30, 1)
        model = initialize_model(TASKS["glucose"], model_config, 0, dropout)
        config = replace(OPTIMIZATION_CONFIG, accumulation=accumulation, learning_rate=0.001)
        trainer = Trainer(model, config, replace(CPU, precision=precision), 1, 3, **options)
        return trainer, build_batches(model, glucose_examples[:12])

    return create_trainer


def run_steps(trainer, batches):
    losses = [trainer.training_step(batch) for batch in batches]
    return losses, trainer.model.hf_model.state_dict()


@pytest.mark.parametrize(("precision", "accumulation"), [("bf16", 1), ("bf16", 2), ("fp32", 2)])
@pytest.mark.parametrize("name", ["t5", "flan", "gpt2", "bart", "llama"])
def test_fused_step_matches_the_default_bitwise(create_trainer, name, precision, accumulation):
    actual, expected = (
        run_steps(*create_trainer(name, precision, accumulation, fused_step=is_fused))
        for is_fused in (True, False)
    )
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)


@pytest.mark.parametrize(("is_fused", "expected"), [(True, False), (False, True)])
def test_fused_step_casts_no_weight_to_bf16(create_trainer, is_fused, expected):
    trainer, batches = create_trainer("t5", fused_step=is_fused)
    matrices = {p.data_ptr() for p in trainer.model.hf_model.parameters() if p.ndim == 2}
    cast_pointers = set()

    class CastRecorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if operation is torch.ops.aten._to_copy.default:
                cast_pointers.add(args[0].data_ptr())
            return operation(*args, **kwargs or {})

    with CastRecorder():
        trainer.training_step(batches[0])
    assert bool(matrices & cast_pointers) == expected


def test_fused_step_resumes_bitwise(create_trainer, tmp_path, monkeypatch):
    monkeypatch.setenv("HINTING_CHECKPOINTS", str(tmp_path))
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")
    _, expected = run_steps(*create_trainer("t5", fused_step=True))
    for step_count in (2, 3):
        checkpoint = CheckpointManager("run", None, [])
        trainer, batches = create_trainer("t5", fused_step=True, checkpoint=checkpoint)
        resumed_step = trainer.step
        trainer.train_epoch(batches[:step_count], [], 0, "test")
    assert resumed_step == 2
    torch.testing.assert_close(trainer.model.hf_model.state_dict(), expected, atol=0, rtol=0)


@pytest.mark.parametrize(("last_step", "expected"), [(3, False), (2, True)])
def test_only_long_runs_compile(create_trainer, monkeypatch, last_step, expected):
    compiled_steps = []
    monkeypatch.setattr(trainer_module, "MIN_STEPS_TO_COMPILE", last_step + 1)
    monkeypatch.setattr(
        fused_step.FusedTrainingStep, "_compile_blocks", lambda step: compiled_steps.append(step)
    )
    create_trainer("t5", fused_step=True)
    assert bool(compiled_steps) == expected


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "block_count", "backend"),
    [("t5", 4, "aot_eager"), ("flan", 4, "aot_eager"), ("gpt2", 2, "inductor")],
)
def test_compiled_step_matches_eager(create_trainer, monkeypatch, name, block_count, backend):
    expected, _ = run_steps(*create_trainer(name, dropout=0.0))
    monkeypatch.setattr(trainer_module, "MIN_STEPS_TO_COMPILE", 0)
    monkeypatch.setattr(trainer_module, "PAD_TO_MULTIPLE_OF", 256)
    calls = []

    def compile_and_record_calls(graph, example_inputs):
        compiled_graph = torch._dynamo.lookup_backend(backend)(graph, example_inputs)
        return lambda *inputs: calls.append(graph) or compiled_graph(*inputs)

    monkeypatch.setattr(fused_step, "COMPILE_BACKEND", compile_and_record_calls)
    # Each probe of a vector instruction set, and the compiler's worker pool, imports torch anew.
    with inductor_config.patch({"cpp.vec_isa_ok": False, "compile_threads": 1}):
        actual, _ = run_steps(*create_trainer(name, dropout=0.0, fused_step=True))
    assert len(calls) == len(actual) * (block_count + 1)  # Each block and the loss, in every step.
    assert len(set(calls)) <= block_count + 1
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)
