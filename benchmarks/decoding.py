"""Decoding benchmark functions: `TextGenerator`, transformers' `generate` and CTranslate2."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
import transformers

from benchmarks.harness import TrialCallback
from hinting.core.datatypes import Example
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.generation.incremental import Seq2SeqIncrementalDecoder
from hinting.modeling.device import DTYPES, DeviceConfig, configure_runtime
from hinting.modeling.metadata import ModelMetadata
from hinting.modeling.task_model import load_model
from hinting.tasks.registry import TASKS

_NUM_BEAMS = 5
_format_input = TASKS["glucose"].format_input


@dataclass(frozen=True)
class DecodingWorkload:
    """A GLUCOSE model, the examples of each trial, and the decoding parameters."""

    model_directory: Path
    trials: Sequence[Sequence[Example]]
    batch_size: int | None
    num_beams: int = _NUM_BEAMS
    warmup_count: int = 1

    def read_max_new_tokens(self) -> int:
        return ModelMetadata.read(self.model_directory).config.max_target_tokens

    def run_trials(
        self, decode: Callable[[Sequence[Example]], object], end_trial: TrialCallback
    ) -> None:
        """Call `decode` on `warmup_count` examples, and then on the examples of each trial."""
        for examples in (self.trials[0][: self.warmup_count], *self.trials):
            decode(examples)
            end_trial(len(examples))


def run_hinting(workload: DecodingWorkload, end_trial: TrialCallback, ablation: str = "") -> None:
    """Decode with `TextGenerator`. `ablation` names one optimization to disable."""
    configure_runtime()
    if ablation == "shared beams":
        module = "hinting.generation.incremental"
        patch(f"{module}.T5SharedCacheDecoder", Seq2SeqIncrementalDecoder).start()
    if ablation == "drafts":
        patch("hinting.generation.prompt_lookup._DRAFT_LENGTH", 0).start()
    if ablation == "few-rows products":
        patch("hinting.generation.generator.replace_linear_layers").start()
    generator = TextGenerator(load_model(workload.model_directory, DeviceConfig.detect("auto")))
    config = DecodingConfig(free=True, beams=workload.num_beams, batch_size=workload.batch_size)
    workload.run_trials(lambda examples: generator.generate_best_texts(examples, config), end_trial)


def run_published_recipe(workload: DecodingWorkload, end_trial: TrialCallback) -> None:
    """Decode with `generate` in fp32, four inputs per batch."""
    _run_generate(workload, end_trial, DeviceConfig.detect("fp32"), batch_size=4)


def run_tuned_generate(
    workload: DecodingWorkload, end_trial: TrialCallback, batch_size: int
) -> None:
    """Decode with `generate` at the precision of `run_hinting`, `batch_size` inputs at a time."""
    _run_generate(workload, end_trial, DeviceConfig.detect("auto"), batch_size)


def _run_generate(
    workload: DecodingWorkload,
    end_trial: TrialCallback,
    device_config: DeviceConfig,
    batch_size: int,
) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.model_directory)
    hf_model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        workload.model_directory, dtype=DTYPES[device_config.precision], use_kernels=False
    )
    hf_model.to(device_config.device)
    max_new_tokens = workload.read_max_new_tokens()

    def decode_examples(examples: Sequence[Example]) -> None:
        for start in range(0, len(examples), batch_size):
            texts = list(map(_format_input, examples[start : start + batch_size]))
            inputs = tokenizer(texts, padding=True, return_tensors="pt").to(device_config.device)
            options = {
                "num_beams": _NUM_BEAMS,
                "max_new_tokens": max_new_tokens,
                "early_stopping": True,
            }
            tokenizer.batch_decode(hf_model.generate(**inputs, **options))

    workload.run_trials(decode_examples, end_trial)


def run_ctranslate2(
    workload: DecodingWorkload, end_trial: TrialCallback, compute_type: str
) -> None:
    """Convert the model to CTranslate2's `compute_type`, such as `int8`, and decode with it."""
    import ctranslate2

    max_new_tokens = workload.read_max_new_tokens()
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.model_directory)
    with TemporaryDirectory() as directory:
        converter = ctranslate2.converters.TransformersConverter(str(workload.model_directory))
        converter.convert(directory, quantization=compute_type, force=True)
        translator = ctranslate2.Translator(
            directory, "auto", compute_type=compute_type, intra_threads=torch.get_num_threads()
        )

    def decode_examples(examples: Sequence[Example]) -> None:
        input_ids: Any = tokenizer(list(map(_format_input, examples)))["input_ids"]
        results = translator.translate_batch(
            list(map(tokenizer.convert_ids_to_tokens, input_ids)),
            max_batch_size=min(32, workload.batch_size or 32),
            beam_size=workload.num_beams,
            max_decoding_length=max_new_tokens,
        )
        for result in results:
            tokenizer.convert_tokens_to_string(result.hypotheses[0])

    workload.run_trials(decode_examples, end_trial)
