"""The GPU benchmarks, run on the CPU with a tiny model."""

import os
from functools import partial

import pytest
from torch.nn.modules.module import register_module_forward_hook
from transformers.models.gpt2.modeling_gpt2 import GPT2Model
from transformers.models.t5.modeling_t5 import T5Stack

from benchmarks import gpu, synthetic
from benchmarks.harness import run_interleaved


def run_with_example_count_check(function, end_trial):
    """Run `function`, and assert that each timed trial reports the examples that it encoded."""
    os.environ["HINTING_DEVICE"] = "cpu"  # A CUDA graph replay would bypass the forward hook.
    encoded_counts = [0]

    def count_examples(module, args, kwargs, output):
        is_encoder = isinstance(module, T5Stack) and not module.config.is_decoder
        if is_encoder or isinstance(module, GPT2Model):
            packing = kwargs.get("packing")
            encoded_counts[-1] += len(packing.encoder_lengths if packing else output[0])

    def check_trial(reported_count):
        is_warmup = len(encoded_counts) == 1
        assert is_warmup or reported_count == encoded_counts[-1]
        encoded_counts.append(0)
        end_trial(reported_count)

    register_module_forward_hook(count_examples, with_kwargs=True)
    function(check_trial)


@pytest.mark.system
def test_gpu_benchmarks_report_expected_rows_and_example_counts(tmp_path, monkeypatch):
    example_counts = []

    def run_and_record_counts(functions, **options):
        timings = run_interleaved(
            {
                name: partial(run_with_example_count_check, function)
                for name, function in functions.items()
            },
            **options,
        )
        example_counts.append(
            {name: [count for count, _ in timing.trials] for name, timing in timings.items()}
        )
        return timings

    monkeypatch.setattr(gpu, "run_interleaved", run_and_record_counts)
    dimensions = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    monkeypatch.setattr(gpu, "_GENERATE_BATCH_SIZES", (1, 2))
    t5 = synthetic.save_random_t5(dimensions, tmp_path / "t5")
    gpt2 = synthetic.save_random_gpt2({"n_embd": 8, "n_layer": 1, "n_head": 2}, tmp_path / "gpt2")
    make_workload = partial(gpu.make_workload, steps_per_trial=1, trial_count=2)
    rows = gpu.measure_training(make_workload("glucose", t5), "t5", compile_blocks=False)
    rows |= gpu.measure_training(make_workload("paracomet", gpt2), "gpt2", compile_blocks=True)
    rows |= gpu.measure_decoding(t5, examples_per_trial=2, trial_count=1)

    assert {name: row["unit"] for name, row in rows.items()} == {
        "t5_eager": "examples/s",
        "t5_eager_vs_trainer": "examples/s",
        "gpt2": "examples/s",
        "decode_gpu": "items/s",
        "decode_gpu_vs_generate": "items/s",
    }
    assert list(rows["t5_eager"]["gain_from"]) == ["fused step"]
    assert list(rows["gpt2"]["gain_from"]) == ["compilation"]
    assert [list(counts.values()) for counts in example_counts] == [
        [[8, 8]] * 4,
        [[4, 4]] * 3,
        [[2]] * 4,
    ]
