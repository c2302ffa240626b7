import pytest

from hinting.core.datatypes import Hint
from hinting.core.input_errors import InputError
from hinting.modeling import prompts
from tests.utils.tiny_models import load_tiny_model


def build_texts(model, examples):
    """Return the training text of each example, or None where the hint does not fit."""
    texts = []
    for example in examples:
        try:
            texts += model.prompts.build_training_texts([example])
        except InputError:
            texts.append(None)
    return texts


@pytest.mark.parametrize("limit", [60, 110, 256])
@pytest.mark.parametrize("name", ["ascii", "gpt2"])
def test_length_estimate_changes_no_training_text(
    tiny_models, glucose_examples, monkeypatch, name, limit
):
    model, reference = (load_tiny_model(tiny_models / name, max_input_tokens=limit) for _ in "ab")
    examples = glucose_examples[::9]
    examples += [
        example.with_hint(Hint(tuple(model.task.parse_reference(example).items())[: 1 + index % 5]))
        for index, example in enumerate(examples)
    ]
    actual = build_texts(model, examples)
    monkeypatch.setattr(prompts, "_SAFE_LENGTH_FRACTION", 0)
    assert actual == build_texts(reference, examples)
    assert max(len(model.tokenizer.encode(text.input)) for text in actual if text) <= limit


def test_build_training_texts_tokenizes_a_short_input_once(
    tiny_models, glucose_examples, monkeypatch
):
    model, encoded = load_tiny_model(tiny_models / "gpt2", max_input_tokens=512), []

    def record_texts(tokenizer, texts, add_special_tokens, encode_texts=prompts.encode_texts):
        encoded.extend(text for text in texts if len(text.split()) > 1)
        return encode_texts(tokenizer, texts, add_special_tokens)

    monkeypatch.setattr(prompts, "encode_texts", record_texts)
    example = glucose_examples[0]
    hinted = example.with_hint(Hint((("general.subject", "Someone_A runs"),)))
    texts = model.prompts.build_training_texts([hinted, example, hinted])
    assert encoded == [texts[1].input]
    assert "Someone_A runs" in texts[0].input
    assert {text.unhinted_length for text in texts} == {len(model.tokenizer.encode(texts[1].input))}
