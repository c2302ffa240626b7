"""Decoding a prompted system's few-shot prompts: `TextGenerator` and transformers' `generate`."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from operator import eq
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from benchmarks.harness import TrialCallback, run_interleaved, split_into_trials
from benchmarks.inputs import LLAMA_MODEL, load_glucose_examples
from benchmarks.results import ResultRows, compare_timings
from hinting.core.datatypes import Example
from hinting.core.fileio import write_json
from hinting.evaluation.systems.conversations import ConversationBuilder
from hinting.evaluation.systems.prompt_config import PromptConfig
from hinting.evaluation.systems.prompted_model import InstructionPromptBuilder, load_prompted_model
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.modeling.config import ModelConfig
from hinting.modeling.device import DeviceConfig, configure_runtime
from hinting.modeling.task_model import TaskModel
from hinting.tasks.registry import TASKS

_PROMPT = """Story: {story}
Sentence: {sentence}
Write a specific and a general rule about this: {relation}
Use these parts: {hint}"""
_SHOT_COUNT, _MAX_NEW_TOKENS = 3, 64
_ITEM_COUNT, _TRIAL_COUNT = 20, 2
_DecodeFunction = Callable[[Sequence[Example]], list[str]]


class _Workload(NamedTuple):
    train: Sequence[Example]
    trials: Sequence[Sequence[Example]]


def measure_few_shot_decoding(project: Path) -> ResultRows:
    """Compare greedy decoding, with one batch in each trial. `project` is unused.

    The items have one relation, and thus the same shots, as do a tenth of GLUCOSE's test items.
    """
    examples = [example for example in load_glucose_examples() if example.relation == "1"]
    items, train = examples[:_ITEM_COUNT], examples[_ITEM_COUNT:]
    workload = _Workload(train, split_into_trials(items, _TRIAL_COUNT))
    factories = {"ours": _create_hinting_decoder, "generate": _create_generate_decoder}
    with TemporaryDirectory() as directory:
        functions = {
            name: partial(_run_trials, workload, factory, Path(directory, name))
            for name, factory in factories.items()
        }
        timings = run_interleaved(functions, concurrent_setup=True)
        outputs = [json.loads(Path(directory, name).read_bytes()) for name in factories]
    parity = {"items": len(items), "same_outputs": sum(map(eq, *outputs))}
    return {"decode_llama_vs_generate": compare_timings(timings, "generate", "items/s") | parity}


def _run_trials(
    workload: _Workload,
    create_decoder: Callable[[TaskModel], _DecodeFunction],
    output_path: Path,
    end_trial: TrialCallback,
) -> None:
    configure_runtime()
    task, config = TASKS["glucose"], ModelConfig(LLAMA_MODEL, 1024, _MAX_NEW_TOKENS, beams=1)
    model = load_prompted_model(task, config, DeviceConfig.detect("auto"))  # It runs the model.
    prompt_config = PromptConfig(prompt=_PROMPT, shots=_SHOT_COUNT)
    conversations = ConversationBuilder(task, prompt_config, workload.train)
    model.prompts = InstructionPromptBuilder(model, conversations)
    decode_examples, outputs = create_decoder(model), []
    end_trial(0)
    for examples in workload.trials:
        outputs += decode_examples(examples)
        end_trial(len(examples))
    write_json(output_path, outputs)


def _create_hinting_decoder(model: TaskModel) -> _DecodeFunction:
    return partial(TextGenerator(model).generate_best_texts, config=DecodingConfig(free=True))


def _create_generate_decoder(model: TaskModel) -> _DecodeFunction:
    @torch.inference_mode()
    def decode_examples(examples: Sequence[Example]) -> list[str]:
        inputs = model.pad_inputs(model.prompts.encode_inputs(examples))
        with model.device_config.autocast():
            sequences = model.hf_model.generate(
                inputs["input_ids"],
                attention_mask=inputs["attention_mask"],
                max_new_tokens=_MAX_NEW_TOKENS,
                do_sample=False,
            )
        new_tokens = sequences[:, inputs["input_ids"].shape[1] :].tolist()
        return list(map(model.decode_free_output, new_tokens))

    return decode_examples
