"""Training and inference in a tokenizer's chat template."""

import shutil

import pytest
import torch
import transformers
from tokenizers import processors

from hinting.core.errors import HintingError
from hinting.modeling.config import ModelConfig
from hinting.modeling.model_card import write_model_card
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import initialize_model, load_model
from hinting.tasks.registry import TASKS
from tests.utils.tiny_models import CPU, TRAINING_METADATA, build_batches

TURNS = "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}<end>{% endfor %}"
GENERATION_PROMPT = "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
TEMPLATES = {
    "end_of_turn": "<pad>" + TURNS + GENERATION_PROMPT,
    "date": "{{ strftime_now('%Y') }}" + TURNS + GENERATION_PROMPT,
    "space": "[INST] {{ messages[0].content }} [/INST] {{ messages[1].content }}</s>",
    "reasoning": "{{ messages[0].content }}<end><think></think>\n{{ messages[1].content }}<end>",
}


def create_chat_model(tiny_models, directory, template):
    """The tokenizer starts each text with `<pad>`, as Llama's does with its BOS token."""
    shutil.copytree(tiny_models / "llama", directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<pad> $A", special_tokens=[("<pad>", 0)]
    )
    tokenizer.add_tokens(["<turn>", "<end>"], special_tokens=True)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(directory)
    config = ModelConfig(str(directory), 256, 128, 1, chat=True)
    return initialize_model(TASKS["glucose"], config, 0)


@pytest.mark.parametrize("name", TEMPLATES)
def test_training_tokens_are_those_of_the_saved_template(
    tiny_models, glucose_examples, tmp_path, name
):
    model = create_chat_model(tiny_models, tmp_path / "base", TEMPLATES[name])
    example = glucose_examples[0]
    [[(source, target)]] = build_batches(model, [example])
    save_model(model, tmp_path / "model", torch.float32, TRAINING_METADATA)
    write_model_card(tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    messages = [
        {"role": "user", "content": model.task.format_input(example)},
        {"role": "assistant", "content": model.task.format_target(example)},
    ]
    assert source + target == tokenizer.apply_chat_template(messages)["input_ids"]
    reloaded = load_model(tmp_path / "model", CPU)
    assert reloaded.prompts.encode_inputs([example]) == [source]
    assert reloaded.stop_token_ids == target[-1:]
    assert reloaded.decode(target[:-1]) == messages[1]["content"]
    assert reloaded.prompts.build_prompt(example).startswith("2024") == (name == "date")
    assert "add_special_tokens=False" in (tmp_path / "model/README.md").read_text()


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "has no chat template"),
        ("{{ messages[0].content }}", "drops a message"),
        ("{{ raise_exception('needs a system turn') }}", "needs a system turn"),
    ],
)
def test_unusable_chat_template_is_named(tiny_models, tmp_path, template, message):
    with pytest.raises(HintingError, match=message):
        create_chat_model(tiny_models, tmp_path / "base", template)
