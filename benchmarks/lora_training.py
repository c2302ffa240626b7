"""LoRA training on the same batches of token ids: `Trainer` and TRL's `SFTTrainer`."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import transformers

from benchmarks.harness import TrialCallback, run_interleaved
from benchmarks.inputs import LLAMA_MODEL, load_glucose_examples
from benchmarks.results import ResultRows, compare_timings
from benchmarks.training import load_reference_model
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import Run
from hinting.hints.config import HintConfig
from hinting.hints.selectors import generate_hinted_epochs
from hinting.modeling.config import LoraConfig, ModelConfig
from hinting.modeling.device import DeviceConfig, configure_runtime
from hinting.modeling.task_model import TaskModel, initialize_model
from hinting.tasks.registry import TASKS
from hinting.training.batching import IGNORE_INDEX, Batch, TokenizedExample
from hinting.training.config import OptimizationConfig
from hinting.training.trainer import Trainer

_LORA = LoraConfig(rank=8)
_RECIPE = OptimizationConfig(
    "target", 0.0005, batch_size=8, warmup=0, weight_decay=0, clip_norm=1, lora=_LORA
)
_BUCKET_SIZE, _TRIAL_COUNT = 400, 3


def measure_lora_training(project: Path) -> ResultRows:
    """Compare single updates. `project` is unused.

    The batches need almost no padding, so TRL's `padding_free` gains nothing. Its `packing` would
    change the examples of a batch.
    """
    batches = _select_batches()
    functions = {"ours": partial(_run_hinting, batches), "trl": partial(_run_sft_trainer, batches)}
    timings = run_interleaved(functions, concurrent_setup=True)
    return {"train_lora_vs_trl": compare_timings(timings, "trl", "examples/s")}


def _select_batches() -> list[Batch]:
    """Return the first batch of a bucket that is sorted by length, then evenly spaced ones.

    The first is for warmup. The sorting gives `SFTTrainer` ideal length grouping.
    """
    task, model = TASKS["glucose"], _create_model(lora=None)
    hint_config = ParamsFile(Path(__file__).parents[1] / PARAMS_PATH).load("hint", HintConfig)
    examples, run = load_glucose_examples()[:_BUCKET_SIZE], Run("lora", "hint", 0)
    hinted = [e for _, e in generate_hinted_epochs(task, examples, run, hint_config, None, 1)]
    targets = model.encode_target_texts(list(map(model.prompts.build_target, hinted)))
    bucket = list(map(TokenizedExample, model.prompts.encode_inputs(hinted), targets))
    bucket.sort(key=lambda example: len(example.source) + len(example.target))
    stride = _BUCKET_SIZE // _TRIAL_COUNT
    starts = [0, *range(stride // 2, _BUCKET_SIZE, stride)]
    return [bucket[start : start + _RECIPE.batch_size] for start in starts]


def _create_model(lora: LoraConfig | None) -> TaskModel:
    config, precision = ModelConfig(LLAMA_MODEL, 256, 128, 1), DeviceConfig.detect("auto").precision
    return initialize_model(TASKS["glucose"], config, seed=0, lora=lora, precision=precision)


def _run_hinting(batches: list[Batch], end_trial: TrialCallback) -> None:
    configure_runtime()
    trainer = Trainer(_create_model(_LORA), _RECIPE, DeviceConfig.detect("auto"), 1, len(batches))
    for batch in batches:
        trainer.training_step(batch)
        end_trial(len(batch))


def _run_sft_trainer(batches: list[Batch], end_trial: TrialCallback) -> None:
    """Train without the embeddings of the added tokens, which `Trainer` also updates."""
    import datasets
    import peft
    import trl

    class StepTimerCallback(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            end_trial(_RECIPE.batch_size)

    patch("trl.trainer.base_trainer.send_telemetry").start()
    hf_model, tokenizer = load_reference_model(LLAMA_MODEL, "glucose")
    device_config = DeviceConfig.detect("auto")
    rows = [
        {"input_ids": source + target, "labels": [IGNORE_INDEX] * len(source) + target}
        for batch in batches
        for source, target in batch
    ]
    peft_config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=_LORA.rank,
        lora_alpha=_LORA.get_alpha(),
        target_modules="all-linear",
    )
    with TemporaryDirectory() as output_directory:
        arguments = trl.SFTConfig(
            output_directory,
            per_device_train_batch_size=_RECIPE.batch_size,
            learning_rate=_RECIPE.learning_rate,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            max_length=None,
            activation_checkpointing=False,
            bf16=device_config.precision == "bf16",
            use_cpu=device_config.device.type == "cpu",
            optim="adamw_torch_fused",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trl.SFTTrainer(
            hf_model,
            arguments,
            train_dataset=datasets.Dataset.from_list(rows),
            processing_class=tokenizer,
            callbacks=[StepTimerCallback()],
            peft_config=peft_config,
        ).train()
