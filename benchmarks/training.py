"""Training benchmark functions: `Trainer`, the published recipe and a tuned `Seq2SeqTrainer`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from unittest.mock import patch

import torch
import transformers

from benchmarks.harness import TrialCallback
from hinting.core.datatypes import Example
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig, configure_runtime
from hinting.modeling.model_reference import parse_model_reference
from hinting.modeling.task_model import initialize_model
from hinting.tasks.registry import TASKS
from hinting.training.batching import make_batches
from hinting.training.config import OptimizationConfig
from hinting.training.trainer import Trainer

Item = TypeVar("Item")
_MAX_INPUT_TOKENS, _MAX_TARGET_TOKENS = 256, 128


@dataclass(frozen=True)
class TrainingWorkload:
    """Untimed warmup steps, followed by `trial_count` trials of `steps_per_trial` steps."""

    task: str
    pretrained: str
    config: OptimizationConfig
    examples: Sequence[Example]
    steps_per_trial: int
    trial_count: int
    warmup_steps: int = 1
    fused_step: bool = False

    @property
    def total_steps(self) -> int:
        """The number of optimizer steps, including the warmup steps."""
        return self.warmup_steps + self.trial_count * self.steps_per_trial

    def end_trial_if_due(self, step: int, end_trial: TrialCallback) -> None:
        """Call `end_trial` if `step`, counted from 1, is the last of the warmup or a trial."""
        if step >= self.warmup_steps and (step - self.warmup_steps) % self.steps_per_trial == 0:
            end_trial(self.steps_per_trial * self.config.batch_size)

    def iter_timed_batches(
        self, batches: Iterable[Item], end_trial: TrialCallback
    ) -> Iterator[Item]:
        """Yield up to `total_steps` of `batches`, and call `end_trial` at trial boundaries."""
        for step, batch in zip(range(1, self.total_steps + 1), batches, strict=False):
            yield batch
            self.end_trial_if_due(step, end_trial)


def run_hinting(workload: TrainingWorkload, end_trial: TrialCallback, ablation: str = "") -> None:
    """Train with `Trainer`. `ablation` names one optimization to disable, to measure its effect."""
    if ablation != "allocator":
        configure_runtime()
    if ablation == "packing":
        patch("hinting.training.trainer.enable_packing", return_value=False).start()
    if ablation == "dropout":
        patch("hinting.training.cpu_dropout.apply_dropout", torch.nn.functional.dropout).start()
    if ablation != "compilation" and torch.cuda.is_available():  # As for a run of full length.
        patch("hinting.training.trainer.MIN_STEPS_TO_COMPILE", 0).start()
    model_config = ModelConfig(workload.pretrained, 256, 128, beams=1)
    model = initialize_model(TASKS[workload.task], model_config, seed=0)
    trainer = Trainer(
        model,
        workload.config,
        DeviceConfig.detect("auto"),
        1,
        workload.total_steps,
        fused_step=workload.fused_step,
    )
    # The pipeline formats the texts in `augment`, but the peers' timings include formatting.
    chunks = (
        workload.examples[start : start + 400] for start in range(0, len(workload.examples), 400)
    )
    texts = (text for chunk in chunks for text in model.prompts.build_training_texts(chunk))
    batches = make_batches(model, texts, workload.config.batch_size, Random(0))
    trainer.train_epoch(workload.iter_timed_batches(batches, end_trial), [], 0, "ours")


def run_published_recipe(workload: TrainingWorkload, end_trial: TrialCallback) -> None:
    """Time `train_as_published`."""
    hf_model, tokenizer = load_reference_model(workload.pretrained, workload.task)
    train_as_published(
        hf_model,
        tokenizer,
        workload,
        lambda batches: workload.iter_timed_batches(batches, end_trial),
    )


def load_reference_model(pretrained: str, task: str) -> tuple[Any, Any]:
    """Load an fp32 model and its tokenizer with plain transformers, and add the task's tokens."""
    name, revision = parse_model_reference(pretrained)
    options: dict[str, Any] = {"revision": revision}
    is_seq2seq = transformers.AutoConfig.from_pretrained(name, **options).is_encoder_decoder
    auto_class: Any = (
        transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    )
    hf_model = auto_class.from_pretrained(name, dtype=torch.float32, use_kernels=False, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    tokenizer.add_tokens([*TASKS[task].special_tokens, *([] if is_seq2seq else ["<|sep|>"])])
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    if len(tokenizer) > hf_model.get_input_embeddings().num_embeddings:
        hf_model.resize_token_embeddings(len(tokenizer))
    return hf_model.to(DeviceConfig.detect("fp32").device), tokenizer


def train_as_published(
    hf_model: Any,
    tokenizer: Any,
    workload: TrainingWorkload,
    wrap_batches: Callable[[Iterable[Sequence[Example]]], Iterable[Sequence[Example]]] = iter,
) -> None:
    """Train in fp32 with default AdamW, on the shuffled examples without length grouping.

    `wrap_batches` is applied to the iterable of batches, so that the caller can time the steps.
    """
    config, examples, total_steps = workload.config, workload.examples, workload.total_steps
    optimizer = torch.optim.AdamW(
        hf_model.parameters(), config.learning_rate, weight_decay=config.weight_decay
    )
    warmup_steps = int(config.warmup * total_steps)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, warmup_steps, total_steps)
    hf_model.train()
    starts = range(0, len(examples), config.batch_size)
    for batch in wrap_batches(examples[start : start + config.batch_size] for start in starts):
        hf_model(**encode_as_published(hf_model, tokenizer, workload.task, batch)).loss.backward()
        if config.clip_norm:
            torch.nn.utils.clip_grad_norm_(hf_model.parameters(), config.clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()


def encode_as_published(
    hf_model: Any, tokenizer: Any, task_name: str, batch: Sequence[Example]
) -> dict[str, Any]:
    """Return model inputs, padded to the maximum length (ParaCOMET) or the longest (GLUCOSE)."""
    task = TASKS[task_name]
    padding = "max_length" if task_name == "paracomet" else "longest"

    def encode_texts(texts: list[str], max_length: int) -> Any:
        options = {"padding": padding, "max_length": max_length, "truncation": True}
        return tokenizer(texts, return_tensors="pt", **options).to(hf_model.device)

    if hf_model.config.is_encoder_decoder:
        sources = [task.seq2seq_prefix + task.format_input(example) for example in batch]
        inputs = encode_texts(sources, _MAX_INPUT_TOKENS)
        targets = encode_texts(list(map(task.format_target, batch)), _MAX_TARGET_TOKENS)
    else:
        eos_token = tokenizer.eos_token
        texts = [
            f"{task.format_input(example)} <|sep|> {task.format_target(example)}{eos_token}"
            for example in batch
        ]
        inputs = targets = encode_texts(texts, _MAX_INPUT_TOKENS + _MAX_TARGET_TOKENS)
    labels = targets["input_ids"].masked_fill(targets["attention_mask"] == 0, -100)
    return {**inputs, "labels": labels, "use_cache": False}


def run_seq2seq_trainer(
    workload: TrainingWorkload, end_trial: TrialCallback, torch_compile: bool = False
) -> None:
    """Train with `Seq2SeqTrainer`, using length grouping, fused AdamW, and bf16 if it is native."""

    class StepTimerCallback(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            workload.end_trial_if_due(state.global_step, end_trial)

    # cuDNN's attention builds a plan for each new shape, which would dominate a short benchmark.
    torch.backends.cuda.enable_cudnn_sdp(False)
    hf_model, tokenizer = load_reference_model(workload.pretrained, workload.task)
    task, device_config = TASKS[workload.task], DeviceConfig.detect("auto")
    dataset: Any = [
        dict(tokenizer(task.format_input(example), text_target=task.format_target(example)))
        for example in workload.examples
    ]
    with TemporaryDirectory() as output_directory:
        arguments = transformers.Seq2SeqTrainingArguments(
            output_directory,
            per_device_train_batch_size=workload.config.batch_size,
            learning_rate=workload.config.learning_rate,
            max_steps=workload.total_steps,
            max_grad_norm=workload.config.clip_norm or 0,
            bf16=device_config.precision == "bf16",
            use_cpu=device_config.device.type == "cpu",
            torch_compile=torch_compile,
            optim="adamw_torch_fused",
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        collator = transformers.DataCollatorForSeq2Seq(tokenizer, hf_model)
        transformers.Seq2SeqTrainer(
            hf_model, arguments, collator, dataset, callbacks=[StepTimerCallback()]
        ).train()
