import json
import logging
from dataclasses import replace

import pytest
import torch
import transformers

from hinting.core.datatypes import Example, Hint, Story
from hinting.core.errors import HintingError
from hinting.modeling.device import DeviceConfig
from hinting.modeling.pretrained import load_pretrained
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import load_model
from hinting.training.cpu_dropout import apply_dropout
from tests.utils.tiny_models import CPU, TRAINING_METADATA, build_batches, load_tiny_model


def get_embedding_weights(hf_model):
    return hf_model.get_input_embeddings().weight, hf_model.get_output_embeddings().weight


@pytest.mark.parametrize("task", ["glucose", "paracomet"])
@pytest.mark.parametrize(("name", "is_tied"), [("t5", True), ("flan", False), ("gpt2", True)])
def test_add_special_tokens_preserves_pretrained_weights(
    tiny_models, tmp_path, task, name, is_tied
):
    pretrained_model, tokenizer = load_pretrained(str(tiny_models / name))
    original_vocab_size = len(tokenizer)
    model = load_tiny_model(tiny_models / name, task)
    save_model(model, tmp_path, torch.float32, TRAINING_METADATA)
    reloaded_model = type(model.hf_model).from_pretrained(tmp_path)

    for hf_model in (model.hf_model, load_model(tmp_path, CPU).hf_model, reloaded_model):
        embeddings, lm_head = get_embedding_weights(hf_model)
        assert (embeddings is lm_head) == is_tied
        for actual, original in zip(
            (embeddings, lm_head), get_embedding_weights(pretrained_model), strict=True
        ):
            assert len(actual) >= max(len(original), len(model.tokenizer))
            assert torch.equal(actual[:original_vocab_size], original[:original_vocab_size])
        added_embeddings = embeddings[original_vocab_size : len(model.tokenizer)]
        expected_count = len(model.task.special_tokens) + (not model.is_encoder_decoder)
        assert len(added_embeddings.unique(dim=0)) == expected_count


def test_load_pretrained_suppresses_untied_weights_warning(tiny_models, caplog, monkeypatch):
    logger = logging.getLogger("transformers.modeling_utils")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    caplog.set_level(logging.WARNING, "transformers")
    load_pretrained(str(tiny_models / "flan"))
    assert not caplog.records
    transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny_models / "flan")
    assert "tie_word_embeddings" in caplog.text


def test_initialize_model_weights_depend_on_seed(tiny_models):
    first, same_seed, other_seed = (
        get_embedding_weights(load_tiny_model(tiny_models / "t5", seed=seed).hf_model)[0]
        for seed in (0, 0, 1)
    )
    assert torch.equal(first, same_seed)
    assert not torch.equal(first, other_seed)


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_save_model_preserves_special_tokens(tiny_models, tmp_path, paracomet_examples, name):
    model = load_tiny_model(tiny_models / name, "paracomet")
    save_model(model, tmp_path, torch.bfloat16, TRAINING_METADATA)
    reloaded = transformers.AutoTokenizer.from_pretrained(tmp_path)
    text = model.prompts.build_prompt(
        paracomet_examples[0].with_hint(Hint((("relation", "xWant"), ("object", "tea")), "syn"))
    )
    tokens = model.tokenizer.encode(text, add_special_tokens=False)

    assert reloaded.encode(text, add_special_tokens=False) == tokens
    assert reloaded.decode(tokens) == text
    for special_token in model.task.special_tokens:
        assert len(reloaded.encode(special_token, add_special_tokens=False)) == 1


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_input_truncation_preserves_target_sentence_relation_and_hint(tiny_models, name):
    story = Story("long", tuple(f"On day {day} the old dog ran to the park." for day in range(60)))
    example = Example("long", story, 54, "7", hint=Hint((("specific.object", "the dog is glad"),)))
    model = load_tiny_model(tiny_models / name, max_input_tokens=60)
    [tokens] = model.prompts.encode_inputs([example])
    text = model.tokenizer.decode(tokens)

    assert len(tokens) <= 60
    assert model.tokenizer.encode(model.prompts.build_prompt(example)) == tokens
    assert text.startswith("7: ")
    assert "*On day 54 the old dog ran to the park.*" in text
    assert "hint: (<|specific|><|obj|> the dog is glad)" in text
    with pytest.raises(HintingError, match=r"long: .*max_input_tokens is 16"):
        load_tiny_model(tiny_models / name, max_input_tokens=16).prompts.encode_inputs([example])


def test_make_batches_omits_eos_from_truncated_target(tiny_models, paracomet_examples):
    model = load_tiny_model(tiny_models / "t5", "paracomet", max_target_tokens=6)
    examples = [replace(paracomet_examples[0], references=(text,)) for text in ("to", "to go " * 9)]
    [[(_, complete), (_, truncated)]] = build_batches(model, examples)
    assert complete[-1] == model.eos_token_id
    assert len(truncated) == 6
    assert model.eos_token_id not in truncated


def test_apply_dropout_is_seeded_and_has_expected_rate_and_mean():
    ones = torch.ones(301, 333)
    torch.manual_seed(0)
    first, second = apply_dropout(ones, 0.1), apply_dropout(ones, 0.1)
    torch.manual_seed(0)

    assert torch.equal(apply_dropout(ones, 0.1), first)
    assert not torch.equal(first, second)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert first.mean() == pytest.approx(1, abs=0.004)


@pytest.mark.parametrize(("has_native_bf16", "precision"), [(True, "bf16"), (False, "fp32")])
def test_device_config_selects_bf16_only_if_native(monkeypatch, has_native_bf16, precision):
    monkeypatch.setenv("HINTING_DEVICE", "cpu")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": has_native_bf16})
    assert DeviceConfig.detect("auto") == DeviceConfig(torch.device("cpu"), precision)

    monkeypatch.delenv("HINTING_DEVICE")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(
        torch.cuda,
        "is_bf16_supported",
        lambda including_emulation: has_native_bf16 or including_emulation,
    )
    assert DeviceConfig.detect("auto") == DeviceConfig(torch.device("cuda"), precision)


def test_device_config_rejects_unusable_gpu_unless_cpu_is_requested(monkeypatch, tmp_path):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr("hinting.modeling.device._DEVICE_DIRECTORY", tmp_path)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    for name in ("HINTING_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(HintingError, match=r"GPU that torch .* cannot use"):
        DeviceConfig.detect("fp32")
    monkeypatch.setenv("HINTING_DEVICE", "cpu")
    assert DeviceConfig.detect("fp32") == CPU


def test_device_config_uses_mps_only_on_request(monkeypatch, tmp_path):
    monkeypatch.setattr("hinting.modeling.device._DEVICE_DIRECTORY", tmp_path)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.delenv("HINTING_DEVICE", raising=False)
    assert DeviceConfig.detect("fp32") == CPU
    monkeypatch.setenv("HINTING_DEVICE", "mps")
    assert DeviceConfig.detect("fp32").device.type == "mps"


def test_device_config_rejects_unavailable_device(monkeypatch):
    monkeypatch.setenv("HINTING_DEVICE", "cuda:99")
    with pytest.raises(
        HintingError, match="HINTING_DEVICE is cuda:99; the available devices are cpu"
    ):
        DeviceConfig.detect("auto")


def test_model_loading_rejects_invalid_directories(tmp_path):
    with pytest.raises(HintingError, match="cannot load the model"):
        load_pretrained(str(tmp_path))
    with pytest.raises(HintingError, match="not a trained model"):
        load_model(tmp_path, CPU)
    (tmp_path / "hinting.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(HintingError, match="format 99"):
        load_model(tmp_path, CPU)


@pytest.mark.parametrize("name", ["t5", "gpt2", "bart"])
@pytest.mark.parametrize(("dropout", "is_random"), [(None, True), (0.0, False)])
def test_load_pretrained_overrides_every_dropout_probability(tiny_models, name, dropout, is_random):
    hf_model, _ = load_pretrained(str(tiny_models / name), dropout)
    tokens = torch.arange(5, 25)[None]
    first, second = (hf_model.train()(input_ids=tokens, labels=tokens).logits for _ in range(2))
    assert torch.equal(first, second) != is_random
