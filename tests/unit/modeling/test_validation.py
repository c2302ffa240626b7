"""Validation of the model, the tokenizer and the data before training."""

import json
import shutil
from dataclasses import replace

import pytest
import sentencepiece
import torch
import transformers

from hinting.core.datatypes import Hint, Story
from hinting.core.errors import HintingError
from hinting.data.attribution import get_attribution
from hinting.evaluation import preflight
from hinting.modeling import pretrained
from hinting.modeling.model_card import write_model_card
from hinting.modeling.pretrained import load_pretrained
from hinting.modeling.serialization import save_model
from tests.utils.tiny_models import CPU, TRAINING_METADATA, load_tiny_model


def update_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | values))


def remove_tokenizer(directory):
    for path in directory.glob("tokenizer*"):
        path.unlink()


def use_byte_tokenizer(directory):
    remove_tokenizer(directory)
    transformers.ByT5Tokenizer().save_pretrained(directory)


def test_load_pretrained_reads_bare_sentencepiece_file(tmp_path):
    config = transformers.T5Config(vocab_size=140, d_model=8, d_ff=8, num_layers=1)
    transformers.T5ForConditionalGeneration(config).save_pretrained(directory := tmp_path / "t5")
    text = "the quick brown fox jumps over the lazy dog"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([text]),
        model_prefix=directory / "spiece",
        model_type="char",
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
    )
    _, tokenizer = load_pretrained(str(directory))
    assert tokenizer.decode(tokenizer.encode(text)) == f"{text}</s>"


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (remove_tokenizer, "the tokenizer of .* is tokenizer.json missing"),
        (use_byte_tokenizer, "the tokenizer of .*ByT5Tokenizer is not a fast tokenizer"),
        (lambda path: update_json(path / "tokenizer_config.json", eos_token=None), "no eos_token"),
        (
            lambda path: update_json(path / "config.json", d_ff=48),
            "config.json of .* does not match the shape",
        ),
        (lambda path: (path / "config.json").write_text("[" * 5000), "cannot load the model"),
    ],
)
def test_load_pretrained_rejects_unusable_model_in_one_line(tiny_models, tmp_path, modify, message):
    modify(directory := shutil.copytree(tiny_models / "t5", tmp_path / "model"))
    with pytest.raises(HintingError, match=message) as error:
        load_pretrained(str(directory))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(("name", "input_tokens"), [("gpt2", 1000), ("bart", 1025)])
def test_initialize_model_rejects_lengths_above_position_limit(tiny_models, name, input_tokens):
    load_tiny_model(tiny_models / name, max_input_tokens=input_tokens - 40)
    with pytest.raises(HintingError, match=r"positions, but .* has 1024"):
        load_tiny_model(tiny_models / name, max_input_tokens=input_tokens)


def test_load_pretrained_disables_hub_kernels(tiny_models, monkeypatch):
    requested = []
    monkeypatch.setattr(
        transformers.PreTrainedModel,
        "set_use_kernels",
        lambda model, use_kernels, *_: requested.append(use_kernels),
    )
    load_pretrained(str(tiny_models / "llama"))
    assert requested == [False]


def test_load_pretrained_never_requests_a_safetensors_conversion(tiny_models, monkeypatch):
    """The mocked hub has a configuration and no safetensors."""
    config, conversions = transformers.AutoConfig.from_pretrained(tiny_models / "gpt2"), []
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, **__: f"{'a' * 40}/config.json"
    )
    monkeypatch.setattr(pretrained.AutoConfig, "from_pretrained", lambda *_, **__: config)
    for module in ("transformers.modeling_utils", "transformers.utils.peft_utils"):
        monkeypatch.setattr(f"{module}.cached_file", lambda *_, **__: None)
    monkeypatch.setattr("transformers.modeling_utils.is_offline_mode", lambda: False)
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *args, **_: conversions.append(args)
    )
    with pytest.raises(HintingError, match=r"model\.safetensors"):
        load_pretrained("someone/pickled")
    assert conversions == []


def test_save_model_drops_the_base_generation_config(tiny_models, tmp_path):
    base = shutil.copytree(tiny_models / "bart", tmp_path / "base")
    update_json(base / "generation_config.json", early_stopping=True, num_beams=4, min_length=56)
    save_model(load_tiny_model(base), tmp_path / "model", torch.float32, TRAINING_METADATA)
    saved = json.loads((tmp_path / "model/generation_config.json").read_bytes())
    del saved["transformers_version"]
    token_ids = {"decoder_start_token_id": 1, "eos_token_id": 1, "pad_token_id": 0}
    assert saved == {"num_beams": 1, "max_new_tokens": 64, **token_ids}


def test_model_card_renders_file_names_as_text(tiny_models, tmp_path):
    from markdown_it import MarkdownIt

    name = "`<img src=x>\n\n[link](x)"
    base = shutil.copytree(tiny_models / "t5", tmp_path / name)
    metadata = TRAINING_METADATA | {"data": [get_attribution(tmp_path / f"{name}.csv")]}
    save_model(load_tiny_model(base), tmp_path / "model", torch.float32, metadata)
    write_model_card(tmp_path / "model")
    html = MarkdownIt().render((tmp_path / "model/README.md").read_text(encoding="utf-8"))
    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html
    assert "<a " not in html


def test_count_truncated_targets_raises_with_the_required_length(tiny_models, paracomet_examples):
    model = load_tiny_model(tiny_models / "t5", "paracomet", max_target_tokens=32)
    splits = {
        "train": [paracomet_examples[0], replace(paracomet_examples[1], references=("to " * 60,))],
        "test": paracomet_examples[:1],
    }
    length = len(model.tokenizer.encode(" ".join(["to"] * 60)))
    with pytest.raises(
        HintingError, match=f"1 target.* is 32.* {paracomet_examples[1].id}, needs {length}"
    ):
        preflight.count_truncated_targets(model, splits, allow_truncation=False)
    assert preflight.count_truncated_targets(model, splits, allow_truncation=True) == {
        "longest_target_tokens": length,
        "truncated_train_targets": 1,
        "truncated_test_targets": 0,
    }


def test_build_training_texts_raises_only_if_the_hint_overflows_the_input(
    tiny_models, paracomet_examples
):
    model = load_tiny_model(tiny_models / "t5", "paracomet", max_input_tokens=64)
    example = replace(
        paracomet_examples[0], story=Story("s", ("to " * 40, "It ends. " * 20)), sentence_index=0
    )
    [text] = model.prompts.build_training_texts([example])
    assert text.input == f"source: {'to ' * 40}<|sent0|> <|{example.relation}|>"
    hinted = example.with_hint(Hint((("subject", example.sentence),)))
    with pytest.raises(HintingError, match="max_input_tokens is 64"):
        model.prompts.build_training_texts([hinted])


@pytest.mark.parametrize("name", ["t5", "gpt2", "bart", "llama"])
def test_check_saving_and_decoding_surfaces_a_decoding_failure(tiny_models, glucose_examples, name):
    model = load_tiny_model(tiny_models / name)
    preflight.check_saving_and_decoding(model, glucose_examples[:3], CPU)
    assert model.hf_model.device.type == "meta"
    model = load_tiny_model(tiny_models / name)
    model.hf_model.get_output_embeddings().weight.data.fill_(torch.nan)
    with pytest.raises(HintingError, match="not finite"):
        preflight.check_saving_and_decoding(model, glucose_examples[:3], CPU)


@pytest.mark.parametrize("name", ["ascii", "gpt2"])
def test_count_cropped_inputs_counts_prompts_that_lack_a_sentence(
    tiny_models, paracomet_examples, name
):
    model = load_tiny_model(tiny_models / name, "paracomet", max_input_tokens=64)
    stories = [("Ana ran.", "to " * count + "end.") for count in range(30, 70)]
    stories += [("Hi.",) * 4 + ("The end.",), ("Hi.",) * 5 + ("The end.",)]
    examples = [
        replace(paracomet_examples[0], story=Story("s", sentences), sentence_index=0)
        for sentences in stories
    ]
    expected = sum("end." not in model.prompts.build_prompt(e) for e in examples[:-2])
    assert 0 < expected < 40
    splits = {"train": examples[:-2], "validation": examples[-2:-1], "test": examples[-1:]}
    assert preflight.count_cropped_inputs(model, splits) == {
        "cropped_train_inputs": expected,
        "cropped_validation_inputs": 0,
        "cropped_test_inputs": 1,
    }
