"""LoRA adapters, from training to their use as a base model."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from hinting.core.datatypes import Hint
from hinting.core.errors import HintingError
from hinting.core.paths import Run
from hinting.generation.config import DecodingConfig
from hinting.generation.generator import TextGenerator
from hinting.modeling.config import LoraConfig, ModelConfig
from hinting.modeling.device import DeviceConfig
from hinting.modeling.embeddings import initialize_token_rows
from hinting.modeling.model_card import write_model_card
from hinting.modeling.pretrained import load_hf_model
from hinting.modeling.serialization import save_model
from hinting.modeling.task_model import initialize_model, load_model
from hinting.tasks.registry import TASKS
from hinting.training.config import TrainConfig
from hinting.training.job import TrainingJob
from hinting.training.trainer import Trainer
from tests.utils.tiny_models import (
    CPU,
    OPTIMIZATION_CONFIG,
    TRAINING_METADATA,
    build_batches,
    build_tiny_variant,
    write_training_files,
)

LORA = LoraConfig(rank=2)
BF16 = DeviceConfig(torch.device("cpu"), "bf16")
NAMES = ["t5", "flan", "bart", "gpt2", "llama"]


@pytest.fixture(scope="module")
def examples(glucose_examples):
    parse_reference = TASKS["glucose"].parse_reference
    return [
        example.with_hint(Hint.from_assertion(parse_reference(example), ["specific.subject"]))
        for example in glucose_examples[:4]
    ]


@pytest.fixture(scope="module")
def bases(tiny_models, tmp_path_factory):
    """The tiny models. Like the real flan-t5, this `flan` has unused embedding rows."""
    directory = shutil.copytree(tiny_models, tmp_path_factory.mktemp("bases") / "tiny")
    hf_model = load_hf_model(str(directory / "flan"))
    initialize_token_rows(hf_model, 900, 928)
    hf_model.save_pretrained(directory / "flan")
    return directory


def create_model(base, lora=LORA, task="glucose", precision="fp32", dropout=0):
    config = ModelConfig(str(base), 256, 12, 1)
    return initialize_model(TASKS[task], config, 0, dropout, lora, precision)


def train_model(model, examples, step_count=3, device_config=CPU, **options):
    trainer = Trainer(model, replace(OPTIMIZATION_CONFIG, **options), device_config, 1, step_count)
    [batch] = build_batches(model, examples)
    for _ in range(step_count):
        trainer.training_step(batch)
    return trainer


def compute_loss(model, examples, device_config=CPU):
    return train_model(model, examples, 0, device_config).evaluate(build_batches(model, examples))


def save_adapter(model, directory):
    save_model(model, directory, torch.float32, TRAINING_METADATA)
    write_model_card(directory)
    return directory


@pytest.fixture(scope="module")
def adapters(bases, examples, tmp_path_factory):
    """The directory of each trained adapter, and its loss at the end of training."""
    directory, results = tmp_path_factory.mktemp("adapters"), {}
    for name in NAMES:
        model = create_model(bases / name)
        loss = train_model(model, examples).evaluate(build_batches(model, examples))
        results[name] = save_adapter(model, directory / name), loss
    return results


@pytest.mark.parametrize("name", NAMES)
def test_training_changes_only_lora_and_marker_weights(tiny_models, examples, name):
    model = create_model(tiny_models / name)
    initial = {key: value.clone() for key, value in model.hf_model.named_parameters()}
    trainer = train_model(model, examples)
    parameters = dict(model.hf_model.named_parameters())
    changed = {key for key in initial if not torch.equal(initial[key], parameters[key])}
    assert changed == {key for key in initial if re.search("lora_|trainable_tokens_delta", key)}
    assert any("trainable_tokens_delta" in key for key in changed)
    assert set(trainer._get_state_dict()["model"]) == changed


@pytest.mark.parametrize("name", NAMES)
def test_loaded_adapter_has_the_loss_of_the_trained_model(adapters, bases, examples, name):
    directory, loss = adapters[name]
    assert compute_loss(load_model(directory, CPU), examples) == pytest.approx(loss, abs=1e-5)
    assert loss < compute_loss(create_model(bases / name), examples) - 0.01
    weights = load_file(directory / "adapter_model.safetensors")
    assert all(re.search("lora_|trainable_tokens_delta", key) for key in weights)
    assert not (directory / "model.safetensors").exists()


@pytest.mark.parametrize("name", NAMES)
def test_code_in_the_card_gives_the_same_output_with_plain_peft(adapters, examples, name):
    directory, _ = adapters[name]
    code = re.findall("```python\n(.*?)```", (directory / "README.md").read_text(), re.DOTALL)[1]
    namespace = {"MODEL_DIRECTORY": str(directory)}
    exec(code, namespace)
    model = load_model(directory, CPU)
    inputs = model.pad_inputs(model.prompts.encode_inputs(examples[:1]))
    inputs.pop("position_ids", None)
    [tokens] = namespace["model"].generate(
        **inputs,
        generation_config=namespace["config"],
        suppress_tokens=model.get_suppressed_token_ids(),
    )
    start = 1 if model.is_encoder_decoder else inputs["input_ids"].shape[1]
    expected = model.decode([token for token in tokens[start:] if token != model.eos_token_id])
    [[output]] = TextGenerator(model).generate(examples[:1], DecodingConfig(free=True))
    assert output.text == expected
    if model.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens[None]
    logits = [hf_model(**inputs).logits for hf_model in (model.hf_model, namespace["model"])]
    torch.testing.assert_close(logits[0][..., :900], logits[1][..., :900], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["flan", "gpt2", "llama"])
@pytest.mark.parametrize("lora", [LORA, None])
def test_adapter_as_base_model_starts_from_its_weights(adapters, examples, tmp_path, name, lora):
    directory, loss = adapters[name]
    model = create_model(directory, lora)
    assert compute_loss(model, examples) == pytest.approx(loss, abs=1e-5)
    final_loss = train_model(model, examples).evaluate(build_batches(model, examples))
    assert final_loss < loss - 0.01
    reloaded = load_model(save_adapter(model, tmp_path / "child"), CPU)
    assert compute_loss(reloaded, examples) == pytest.approx(final_loss, abs=1e-5)


def test_adapter_continued_on_another_task_keeps_its_parents_markers(adapters, tmp_path):
    directory, _ = adapters["llama"]
    child = save_adapter(create_model(directory, task="paracomet"), tmp_path / "child")
    parent_rows, child_rows = (
        load_model(path, CPU).hf_model.get_input_embeddings().weight for path in (directory, child)
    )
    assert len(child_rows) > len(parent_rows)
    assert torch.equal(child_rows[: len(parent_rows)], parent_rows)


def test_continuing_an_adapter_with_another_rank_is_refused(adapters):
    with pytest.raises(HintingError, match="an adapter of rank 2 and alpha 4: give recipe"):
        create_model(adapters["llama"][0], LoraConfig(rank=4))


@pytest.mark.parametrize("name", ["flan", "gpt2"])
def test_frozen_projections_are_bf16_under_bf16(adapters, bases, examples, name):
    model = create_model(bases / name, precision="bf16")
    for key, parameter in model.hf_model.named_parameters():
        is_projection = "base_layer" in key and "token_adapter" not in key
        assert parameter.dtype == (torch.bfloat16 if is_projection else torch.float32), key
    trainer = train_model(model, examples, device_config=BF16)
    directory, loss = adapters[name]
    assert trainer.evaluate(build_batches(model, examples)) == pytest.approx(loss, abs=0.05)
    reloaded = load_model(directory, BF16)
    assert compute_loss(reloaded, examples, BF16) == pytest.approx(loss, abs=0.05)


@pytest.mark.parametrize(("name", "lora"), [("t5", None), ("flan", LORA), ("llama", LORA)])
def test_gradient_checkpointing_stores_less_and_gives_the_same_weights(
    tiny_models, examples, name, lora
):
    weights, saved_sizes = [], []

    def record_size(tensor):
        saved_sizes[-1] += tensor.numel()
        return tensor

    for is_enabled in (False, True):
        model = create_model(tiny_models / name, lora, dropout=0.1)
        saved_sizes.append(0)
        with torch.autograd.graph.saved_tensors_hooks(record_size, lambda tensor: tensor):
            train_model(model, examples, gradient_checkpointing=is_enabled)
        weights.append(model.hf_model.state_dict())
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert saved_sizes[1] < saved_sizes[0] / 2


def test_resumed_lora_job_has_the_bytes_of_an_uninterrupted_one(
    tiny_models, glucose_examples, tmp_path, monkeypatch
):
    config = ModelConfig(str(tiny_models / "gpt2"), 256, 8, 1)
    recipe = replace(OPTIMIZATION_CONFIG, batch_size=2, lora=LORA)
    job = TrainingJob(Run("e", "none", 0), 2, config, recipe, TrainConfig("fp32", "bf16", True, 1))
    write_training_files(tmp_path, "glucose", config, glucose_examples[:6], glucose_examples[:2], 2)
    inputs = [tmp_path / name for name in ("train_set", "validation_set", "dataset_metadata")]
    monkeypatch.chdir(tmp_path)
    job(*inputs, tmp_path / "expected", tmp_path / "curve")
    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")
    training_step, steps = Trainer.training_step, []

    def interrupt_fifth_step(trainer, batch):
        steps.append(trainer.step)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return training_step(trainer, batch)

    monkeypatch.setattr(Trainer, "training_step", interrupt_fifth_step)
    with pytest.raises(KeyboardInterrupt):
        job(*inputs, tmp_path / "resumed", tmp_path / "curve")
    job(*inputs, tmp_path / "resumed", tmp_path / "curve")

    assert steps == [0, 1, 2, 3, 4, 4, 5]
    expected, resumed = (
        {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}
        for root in (tmp_path / "expected", tmp_path / "resumed")
    )
    assert resumed == expected
    assert Path("epoch-1/adapter_model.safetensors") in resumed
    modules = json.loads(resumed[Path("adapter_config.json")])["target_modules"]
    assert modules == sorted(modules)


@pytest.mark.parametrize("model_type", ["llama", "qwen2", "qwen3"])
def test_packed_loss_equals_transformers_loss(tiny_models, examples, tmp_path, model_type):
    options = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}
    if model_type != "llama":
        options |= {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 0}
    auto_class = transformers.AutoModelForCausalLM
    model = create_model(
        build_tiny_variant(tiny_models, tmp_path, model_type, auto_class, **options), None
    )
    [batch] = build_batches(model, examples)
    losses = [
        model.hf_model(
            torch.tensor([source + target]), labels=torch.tensor([[-100] * len(source) + target])
        ).loss.item()
        * len(target)
        for source, target in batch
    ]
    expected = sum(losses) / sum(len(target) for _, target in batch)
    assert compute_loss(model, examples) == pytest.approx(expected, abs=1e-4)
    assert model.hf_model.config._attn_implementation == "hinting_packed"


@pytest.fixture
def project(tiny_models, tmp_path, monkeypatch):
    """A directory with `base`, and `models/adapter`, which names it by a relative path."""
    shutil.copytree(tiny_models / "llama", tmp_path / "project/base")
    monkeypatch.chdir(tmp_path / "project")
    save_adapter(create_model("base"), tmp_path / "project/models/adapter")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "project"


def test_local_base_model_is_found_from_another_working_directory(project):
    assert load_model("project/models/adapter", CPU).config.pretrained == "base"


def modify_weights(path, modify):
    weights = load_file(path)
    modify(weights)
    save_file(weights, path)


def test_missing_or_changed_base_model_is_named(project, monkeypatch):
    adapter = project / "models/adapter"
    modify_weights(project / "base/model.safetensors", lambda w: w["model.norm.weight"].add_(1))
    with pytest.raises(HintingError, match=r"trained on other weights than base has now$"):
        load_model(adapter, CPU)
    shutil.rmtree(project / "base")
    with pytest.raises(HintingError, match=r"needs its base model, but base does not exist$"):
        load_model(adapter, CPU)
    config = json.loads((adapter / "adapter_config.json").read_bytes())
    config |= {"base_model_name_or_path": "someone/missing", "revision": "a" * 40}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(HintingError, match=r"^the base model of the adapter .*someone/missing.*$"):
        load_model(adapter, CPU)


def test_adapter_without_one_of_its_weights_is_refused(project):
    adapter = project / "models/adapter"
    modify_weights(
        adapter / "adapter_model.safetensors", lambda w: w.pop(min(k for k in w if "lora_B" in k))
    )
    with pytest.raises(HintingError, match=r"^cannot load the adapter .*missing adapter keys"):
        load_model(adapter, CPU)
