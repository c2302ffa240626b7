"""LoRA training on a GPU: `Trainer`, and transformers' `Trainer` with `peft`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers

from benchmarks.harness import TrialCallback, run_interleaved
from benchmarks.results import ResultRows, compare_timings
from benchmarks.synthetic import save_random_model
from benchmarks.training import TrainingWorkload
from hinting.modeling.config import LoraConfig, ModelConfig
from hinting.modeling.device import DTYPES, DeviceConfig, configure_runtime
from hinting.modeling.task_model import TaskModel, initialize_model
from hinting.tasks.registry import TASKS
from hinting.training.batching import IGNORE_INDEX, Batch, make_batches
from hinting.training.trainer import Trainer

LLAMA_1B = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128_256,
}
"""The shape of Llama 3.2 1B."""
_LORA = LoraConfig(rank=8)


def save_random_llama(dimensions: dict[str, int], directory: Path) -> Path:
    """Save a model with a tied LM head in bf16, as Llama 3.2 1B is published."""
    hf_config = transformers.LlamaConfig.from_dict({**dimensions, "tie_word_embeddings": True})
    hf_model = transformers.AutoModelForCausalLM.from_config(hf_config, dtype=torch.bfloat16)
    return save_random_model(hf_model, directory)


def measure_lora_training(workload: TrainingWorkload) -> ResultRows:
    """Compare the trainers on the same batches of token ids, and time gradient checkpointing."""
    checkpointed = replace(workload, config=replace(workload.config, gradient_checkpointing=True))
    functions = {
        "ours": partial(_run_hinting, workload),
        "checkpointed": partial(_run_hinting, checkpointed),
        "trainer": partial(_run_peft_trainer, workload),
    }
    timings = run_interleaved(functions, concurrent_setup=True)
    row = compare_timings(timings, "trainer", "examples/s")
    row["with_gradient_checkpointing"] = compare_timings(timings, "checkpointed", "")["peer"]
    return {"train_gpu_lora_vs_trainer": row}


def _create_model_and_batches(workload: TrainingWorkload) -> tuple[TaskModel, list[Batch]]:
    config, precision = ModelConfig(workload.pretrained, 256, 128, 1), _detect_precision()
    model = initialize_model(TASKS[workload.task], config, 0, lora=_LORA, precision=precision)
    texts = model.prompts.build_training_texts(workload.examples)
    return model, list(make_batches(model, texts, workload.config.batch_size, Random(0)))


def _detect_precision() -> str:
    return DeviceConfig.detect("auto").precision


def _run_hinting(workload: TrainingWorkload, end_trial: TrialCallback) -> None:
    configure_runtime()
    model, batches = _create_model_and_batches(workload)
    device_config = DeviceConfig.detect("auto")
    trainer = Trainer(model, workload.config, device_config, 1, len(batches), fused_step=True)
    trainer.train_epoch(workload.iter_timed_batches(batches, end_trial), [], 0, "ours")


def _run_peft_trainer(workload: TrainingWorkload, end_trial: TrialCallback) -> None:
    """Train on a bf16 base model, without the marker embeddings that `Trainer` also updates."""
    import peft

    class StepTimerCallback(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            workload.end_trial_if_due(state.global_step, end_trial)

    # cuDNN's attention builds a plan for each new shape, which would dominate a short benchmark.
    torch.backends.cuda.enable_cudnn_sdp(False)
    model, batches = _create_model_and_batches(workload)
    dataset: Any = [
        {"input_ids": source + target, "labels": [IGNORE_INDEX] * len(source) + target}
        for batch in batches
        for source, target in batch
    ]
    hf_model = transformers.AutoModelForCausalLM.from_pretrained(
        workload.pretrained, dtype=DTYPES[_detect_precision()], use_kernels=False, use_cache=False
    )
    peft_config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=_LORA.rank,
        lora_alpha=_LORA.get_alpha(),
        target_modules="all-linear",
    )
    with TemporaryDirectory() as output_directory:
        arguments = transformers.TrainingArguments(
            output_directory,
            per_device_train_batch_size=workload.config.batch_size,
            learning_rate=workload.config.learning_rate,
            max_steps=workload.total_steps,
            max_grad_norm=workload.config.clip_norm or 0,
            bf16=_detect_precision() == "bf16",
            optim="adamw_torch_fused",
            train_sampling_strategy="sequential",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        transformers.Trainer(
            peft.get_peft_model(hf_model, peft_config),
            arguments,
            transformers.DataCollatorForSeq2Seq(model.tokenizer),
            dataset,
            callbacks=[StepTimerCallback()],
        ).train()
