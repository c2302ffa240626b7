"""Models with random weights and examples of random words, for a host without downloads."""

from pathlib import Path
from random import Random
from typing import Any

import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from hinting.core.datatypes import Example, Story
from hinting.modeling.config import ModelConfig
from hinting.modeling.metadata import ModelMetadata
from hinting.tasks.registry import TASKS

_WORDS = [f"w{index}" for index in range(32_000)]
_GLUCOSE_OUTPUT_TOKENS = 64
"""A model with random weights generates no EOS, so this limit is the length of every output."""


def make_examples(task: str, count: int) -> list[Example]:
    """Return `count` examples with lengths similar to those of `task`."""
    return [_make_example(task, Random(seed)) for seed in range(count)]


def _make_example(task: str, rng: Random) -> Example:
    def sample_text(min_words: int, max_words: int) -> str:
        return " ".join(rng.choices(_WORDS, k=rng.randint(min_words, max_words)))

    story = Story("", tuple(sample_text(6, 22) for _ in range(5)))
    if task == "paracomet":
        return Example("", story, 2, "xWant", (sample_text(1, 8),))
    rules = " ** ".join(f"{sample_text(5, 22)} >Enables> {sample_text(5, 22)}" for _ in range(2))
    return Example("", story, 2, "3", (rules,))


def save_random_model(hf_model: Any, directory: Path) -> Path:
    """Save `hf_model` as a GLUCOSE model, with a tokenizer that fills its vocabulary."""
    tokens = ["<pad>", "</s>", "<unk>", *"w0123456789", *_WORDS]
    tokens += [f"unused{index}" for index in range(hf_model.config.vocab_size - len(tokens) - 100)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    backend = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special_tokens = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special_tokens)
    tokenizer.add_tokens(list(TASKS["glucose"].special_tokens))
    tokenizer.save_pretrained(directory)
    hf_model.save_pretrained(directory)
    model_config = ModelConfig(str(directory), 256, _GLUCOSE_OUTPUT_TOKENS, beams=5)
    ModelMetadata("glucose", model_config, {}).write(directory)
    return directory


def save_random_t5(dimensions: dict[str, int], directory: Path) -> Path:
    hf_config = transformers.T5Config.from_dict({**dimensions, "decoder_start_token_id": 0})
    return save_random_model(transformers.T5ForConditionalGeneration(hf_config), directory)


def save_random_gpt2(dimensions: dict[str, int], directory: Path) -> Path:
    hf_config = transformers.GPT2Config.from_dict(dimensions)
    return save_random_model(transformers.GPT2LMHeadModel(hf_config), directory)
