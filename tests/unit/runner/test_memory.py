"""The memory, disk and time of `hinting run --dry`, and the runner's memory budget."""

import re
from dataclasses import replace
from random import Random
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch
import transformers
from safetensors.torch import load_file

from hinting.core.params import ParamsFile
from hinting.core.paths import Run
from hinting.hints.training_sets import TrainingSetWriter
from hinting.modeling.config import LoraConfig
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import initialize_model
from hinting.project.schema import PipelineConfig
from hinting.runner import dry_run, hardware, memory, memory_budget, memory_trace, runner
from hinting.runner.batch_shapes import BatchShape, find_largest_micro_batch
from hinting.runner.hardware import DeviceInfo
from hinting.runner.resources import ResourceAllocator
from hinting.tasks.registry import TASKS
from hinting.training.batching import make_batches
from hinting.training.job import iter_training_texts
from hinting.training.trainer import Trainer
from tests.utils.tiny_models import CPU, CREDITS, ROOT, TRAINING_METADATA

LORA = LoraConfig(8)
LARGE_CPU = DeviceInfo("cpu", "fp32", 10**12)
IN_PROCESS_SERVER = SimpleNamespace(call_function=lambda function, *arguments: function(*arguments))


@pytest.fixture
def create_config(tmp_path, monkeypatch):
    """Return a factory of grids with 20 runs of one experiment, `e`, in an empty directory."""
    monkeypatch.chdir(ROOT)
    config = ParamsFile().load("", PipelineConfig)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/sample").symlink_to(ROOT / "data/sample")
    base = config.experiments["glucose_t5"]

    def create_grid(pretrained, **recipe):
        model = replace(base.model, pretrained=str(pretrained))
        experiments = {"e": replace(base, model=model, recipe=replace(base.recipe, **recipe))}
        return replace(
            config, experiments=experiments, configs=["none", "hint"], seeds=[*range(10)]
        )

    return create_grid


def write_train_set(config, examples):
    run, writer = (
        Run("e", "hint", 0),
        TrainingSetWriter(TASKS["glucose"], config.experiments["e"].model),
    )
    writer.write_examples(run.train_set_path, ((1, example) for example in examples))
    writer.write_metadata(run.train_metadata_path, run.train_set_path, CREDITS)
    return run.train_set_path


def format_report(config, device, monkeypatch):
    monkeypatch.setattr(dry_run, "detect_device", lambda: device)
    stages = {f"{name}@{run.name}": True for name in ("augment", "train") for run in config.runs}
    allocator = ResourceAllocator(stages, 1, 1, False)
    return "\n".join(dry_run.format_dry_run(config, stages, allocator, IN_PROCESS_SERVER))


def test_allocation_tracker_counts_each_live_storage_once():
    with memory_trace.AllocationTracker() as tracker:
        first = torch.zeros(100)
        view, second = first[:10], torch.zeros(50)
        del first, second
    assert (tracker.live_bytes, tracker.peak_bytes) == (view.untyped_storage().nbytes(), 600)


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("flan", {"dropout": 0.1}),
        ("gpt2", {"accumulation": 2, "loss_on": "all"}),
        ("llama", {"lora": LORA}),
        ("llama", {"lora": LORA, "gradient_checkpointing": True}),
    ],
)
def test_training_estimate_matches_the_trainer_and_the_saved_model(
    create_config, tiny_models, glucose_examples, tmp_path, monkeypatch, name, recipe
):
    monkeypatch.setattr(memory, "_PROCESS_BYTES", 0)
    monkeypatch.setattr(memory, "_FRAGMENTATION", 0)
    config = create_config(tiny_models / name, **recipe)
    texts = iter_training_texts(write_train_set(config, glucose_examples[:8]))
    estimate = memory.estimate_training(config, "e", LARGE_CPU)

    model_config, recipe = config.experiments["e"].model, config.experiments["e"].recipe
    model = initialize_model(TASKS["glucose"], model_config, 0, recipe.dropout, recipe.lora)
    [batch] = make_batches(model, texts, 8, Random(0))
    trainer = Trainer(model, recipe, CPU, 1, 2)
    with memory_trace.AllocationTracker() as tracker:
        tracker.add_tensors(list(model.hf_model.parameters()))
        for _ in range(2):
            trainer.training_step(batch)
    assert estimate.peak_bytes == pytest.approx(tracker.peak_bytes, rel=0.15)
    save_model(model, tmp_path / "model", torch.bfloat16, TRAINING_METADATA)
    weights = load_file(next((tmp_path / "model").glob("*.safetensors")))
    saved_count = sum(weight.numel() for weight in weights.values())
    assert estimate.trainable_count == pytest.approx(saved_count, rel=0.03)


def test_largest_micro_batch_comes_from_the_limits_until_there_is_a_train_set(
    create_config, tiny_models, glucose_examples
):
    config = create_config(tiny_models / "t5", accumulation=3)
    assert find_largest_micro_batch(config, "e", True) == BatchShape(3, 256, 96)
    short = glucose_examples[0]
    story = replace(short.story, sentences=tuple(f"{s} Yes, yes." for s in short.story.sentences))
    write_train_set(config, [short] * 5)
    short_shape = find_largest_micro_batch(config, "e", True)
    write_train_set(config, [*[short] * 5, replace(short, story=story)])
    packed, padded = (find_largest_micro_batch(config, "e", flag) for flag in (False, True))
    assert short_shape.input_length < packed.input_length < padded.input_length < 256


def test_prediction_estimate_has_the_kv_cache_of_every_beam(tiny_models):
    shape = BatchShape(row_count=4, input_length=20, target_length=180)
    tensors = memory_trace.trace_decoding(str(tiny_models / "gpt2"), shape, "fp32", num_beams=5)
    cache_bytes = (4 * 5) * 200 * (2 * 2 * 32) * 4
    logits_bytes = 3 * (4 * 5) * 900 * 4
    assert tensors.peak - tensors.fixed == pytest.approx(cache_bytes + logits_bytes, rel=0.02)


def test_dry_run_fits_a_7b_adapter_in_24_gb_without_any_weights(
    create_config, tmp_path, monkeypatch
):
    transformers.Qwen2Config(
        hidden_size=3584,
        intermediate_size=18944,
        num_hidden_layers=28,
        num_attention_heads=28,
        num_key_value_heads=4,
        vocab_size=152064,
    ).save_pretrained(tmp_path / "7b")
    config = create_config(tmp_path / "7b", lora=LORA, gradient_checkpointing=True)
    report = format_report(config, DeviceInfo("cuda", "bf16", 24 * 10**9), monkeypatch)
    assert 17 < float(re.search(r"([\d.]+) GB to train", report)[1]) < 24
    assert "Training DOES NOT FIT" not in report
    assert re.search(r"Prediction DOES NOT FIT .* set predict.batch_size to \d\d\.", report)
    assert "Disk: 0.81 GB of models" in report


def test_dry_run_on_a_cpu_gives_the_time_and_a_gpu_figure(create_config, tiny_models, monkeypatch):
    report = format_report(create_config(tiny_models / "bart"), LARGE_CPU, monkeypatch)
    assert re.findall(r"GB to predict, on (.*)\.", report) == ["cpu", "a GPU with bf16"]
    assert "A run of e trains on 10,000 examples in about" in report
    assert "DOES NOT FIT" not in report


@pytest.mark.parametrize(
    ("recipe", "fixed_gb", "advice"),
    [
        ({}, 30, "set recipe.lora to {rank: 8}"),
        ({"lora": LORA}, 30, "use a smaller model, or a device with more memory"),
        ({"lora": LORA, "accumulation": 8}, 20, "set recipe.gradient_checkpointing to true"),
        ({"lora": LORA, "gradient_checkpointing": True}, 20, "raise recipe.accumulation"),
    ],
)
def test_dry_run_advises_and_times_nothing_if_training_does_not_fit(
    create_config, monkeypatch, recipe, fixed_gb, advice
):
    estimate = memory.MemoryEstimate(BatchShape(8, 1, 1), 10**9, fixed_gb * 10**9, 40 * 10**9)
    for function in ("estimate_training", "estimate_prediction"):
        monkeypatch.setattr(dry_run, function, lambda *_: estimate)
    monkeypatch.setattr(dry_run, "time_training_step", lambda *_: pytest.fail("the step ran"))
    device = DeviceInfo("cuda", "bf16", 24 * 10**9)
    report = format_report(create_config("any/model", **recipe), device, monkeypatch)
    assert f"Training DOES NOT FIT the 24.0 GB of cuda: {advice}.\n" in report
    assert "Disk: 40.00 GB of models" in report


def test_dry_run_reports_a_model_that_does_not_load(create_config, tmp_path, monkeypatch):
    report = format_report(create_config(tmp_path), LARGE_CPU, monkeypatch)
    assert "The memory, disk and time for e are not counted: cannot load the model" in report


def test_memory_budget_admits_the_stages_that_fit(create_config, tiny_models, monkeypatch):
    monkeypatch.setattr(memory_budget, "get_available_memory", lambda: 1_500_000_000)
    budget = memory_budget.MemoryBudget(create_config(tiny_models / "t5"), IN_PROCESS_SERVER)
    running = ["train@e-none-0", "evaluate@e"]
    assert budget.can_start("predict@e-hint-0", running)
    running.append("preflight@e")
    assert not budget.can_start("predict@e-hint-0", running)
    assert budget.can_start("report", running)


def test_runner_starts_no_more_stages_than_the_memory_budget_admits(
    create_config, tiny_models, monkeypatch
):
    monkeypatch.setattr(memory_budget, "get_available_memory", lambda: 1_500_000_000)
    monkeypatch.setattr(runner, "StageRecorder", MagicMock())
    budget = memory_budget.MemoryBudget(create_config(tiny_models / "t5"), IN_PROCESS_SERVER)
    stages = [f"train@e-none-{seed}" for seed in range(4)]
    graph, executor, progress = MagicMock(), MagicMock(), MagicMock(get_priority=stages.index)
    graph.dependencies = dict.fromkeys(stages, ())
    running, running_counts = [], []

    def collect_stages(timeout):
        running_counts.append(len(running))
        return {running.pop(): None} if timeout else {}

    executor.start_stage = lambda name, _: running.append(name)
    executor.collect_stages, executor.get_statuses, executor.stop_stages = (
        collect_stages,
        dict,
        dict,
    )
    arguments = dict.fromkeys(stages, executor), ResourceAllocator((), 4, 1, False), progress
    assert runner.PipelineRunner(graph, *arguments, budget).run_stages() == 4
    assert max(running_counts) == 2


def test_memory_budget_lets_an_oversized_stage_run_alone(create_config, tmp_path, monkeypatch):
    transformers.GPT2Config(n_layer=1).save_pretrained(tmp_path / "gpt2")
    monkeypatch.setattr(memory_budget, "get_available_memory", lambda: 2_500_000_000)
    budget = memory_budget.MemoryBudget(create_config(tmp_path / "gpt2"), IN_PROCESS_SERVER)
    assert budget.can_start("train@e-none-0", ["evaluate@e"])
    assert not budget.can_start("train@e-none-0", ["train@e-hint-0"])


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/job/step", {"job/memory.max": "1000", "job/step/memory.max": "max"}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "1000"}),
    ],
)
def test_available_memory_respects_a_cgroup_limit(tmp_path, monkeypatch, line, limits):
    for name, text in {"cgroup": f"1:cpu:/\n{line}", **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(hardware, "_PROCESS_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(hardware, "_CGROUP_ROOT", tmp_path)
    assert hardware.get_available_memory() == 1000
