from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from hinting.core.datatypes import Hint
from hinting.core.errors import HintingError
from hinting.modeling.config import ModelConfig
from hinting.modeling.task_model import initialize_model
from hinting.tasks.registry import TASKS
from hinting.training import trainer as trainer_module
from hinting.training.batching import (
    IGNORE_INDEX,
    collate_padded,
    include_prompt_in_labels,
)
from hinting.training.cuda_graphs import PAD_TO_MULTIPLE_OF
from hinting.training.trainer import Trainer
from tests.utils.tiny_models import CPU, OPTIMIZATION_CONFIG, build_batches, load_tiny_model

MODEL_NAMES = ["t5", "flan", "gpt2"]


def compute_reference_loss(model, batch):
    """Return the mean loss per target token, computed by transformers without batching."""
    total_loss = 0
    for source, target in batch:
        if model.hf_model.config.is_encoder_decoder:
            model.hf_model.config.decoder_start_token_id = model.decoder_start_token_id
            inputs, labels = source, target
        else:
            inputs, labels = source + target, [IGNORE_INDEX] * len(source) + target
        output = model.hf_model(input_ids=torch.tensor([inputs]), labels=torch.tensor([labels]))
        total_loss += output.loss * len(target)
    return total_loss / sum(len(target) for _, target in batch)


@pytest.mark.parametrize("pad_to_multiple_of", [None, 1, PAD_TO_MULTIPLE_OF])
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_trainer_loss_and_gradients_match_transformers(
    tiny_models, glucose_examples, monkeypatch, name, pad_to_multiple_of
):
    model, reference = load_tiny_model(tiny_models / name), load_tiny_model(tiny_models / name)
    if pad_to_multiple_of:  # Use padded batches, as on a GPU.
        monkeypatch.setattr(trainer_module, "enable_packing", lambda hf_model: False)
        collate = partial(collate_padded, pad_to_multiple_of=pad_to_multiple_of)
        monkeypatch.setattr(trainer_module, "collate_padded", collate)
    [batch] = build_batches(model, glucose_examples[:40:10])
    trainer = Trainer(model, OPTIMIZATION_CONFIG, CPU, 1, 1)
    model.hf_model.eval()
    actual, expected = trainer.compute_loss(batch), compute_reference_loss(reference, batch)
    actual.backward()
    expected.backward()

    assert all(target[-1] == model.eos_token_id for _, target in batch)
    torch.testing.assert_close(actual, expected)
    for parameter, reference_parameter in zip(
        model.hf_model.parameters(), reference.hf_model.parameters(), strict=True
    ):
        torch.testing.assert_close(parameter.grad, reference_parameter.grad, atol=1e-5, rtol=1e-3)


def test_loss_on_all_equals_language_model_loss(tiny_models, glucose_examples):
    model, reference = load_tiny_model(tiny_models / "gpt2"), load_tiny_model(tiny_models / "gpt2")
    [batch] = build_batches(model, glucose_examples[:1])
    config = replace(OPTIMIZATION_CONFIG, loss_on="all")
    input_ids = torch.tensor([batch[0].source + batch[0].target])

    loss = Trainer(model, config, CPU, 1, 1).evaluate(
        [include_prompt_in_labels(model, batch, config)]
    )
    assert loss == pytest.approx(
        reference.hf_model(input_ids=input_ids, labels=input_ids).loss.item()
    )
    with pytest.raises(HintingError, match="needs a causal model"):
        include_prompt_in_labels(load_tiny_model(tiny_models / "t5"), batch, config)


def test_make_batches_groups_by_length_regardless_of_hints(tiny_models, glucose_examples):
    model = load_tiny_model(tiny_models / "t5")
    hinted = [
        rule.with_hint(
            Hint.from_assertion(model.task.parse_reference(rule), model.task.parts[: 1 + index % 5])
        )
        for index, rule in enumerate(glucose_examples)
    ]
    unhinted_batches, hinted_batches = (
        build_batches(model, glucose_examples),
        build_batches(model, hinted),
    )

    assert [[example.target for example in batch] for batch in unhinted_batches] == [
        [example.target for example in batch] for batch in hinted_batches
    ]
    assert sum(map(len, unhinted_batches)) == len(glucose_examples)
    lengths = [
        [len(example.source) + len(example.target) for example in batch]
        for batch in unhinted_batches
    ]
    assert sum(max(batch) * len(batch) for batch in lengths) < 1.02 * sum(map(sum, lengths))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_train_epoch_reduces_loss_deterministically(tiny_models, glucose_examples, name, precision):
    def train_model():
        model = load_tiny_model(tiny_models / name)
        batches = build_batches(model, glucose_examples[:24])
        trainer = Trainer(
            model, OPTIMIZATION_CONFIG, replace(CPU, precision=precision), 1, len(batches)
        )
        trainer.train_epoch(batches, build_batches(model, glucose_examples[-4:]), 2, "test")
        return trainer.loss_history

    records = train_model()
    first, last = (record for record in records if record.split == "validation")
    assert (first.step, last.step) == (3, 6)
    assert last.loss < first.loss
    assert train_model() == records


def test_train_epoch_raises_on_non_finite_loss(tiny_models, glucose_examples):
    model = load_tiny_model(tiny_models / "t5")
    model.hf_model.encoder.final_layer_norm.weight.data[0] = torch.nan
    batches = build_batches(model, glucose_examples[:4])
    with pytest.raises(HintingError, match="train loss is nan at step 1"):
        Trainer(model, OPTIMIZATION_CONFIG, CPU, 1, 1).train_epoch(batches, batches, 1, "test")


@pytest.mark.parametrize("accumulation", [2, 3, 9])
def test_micro_batches_match_full_batch_loss_and_gradients(
    tiny_models, glucose_examples, accumulation
):
    def compute_loss_and_gradients(config):
        model = initialize_model(
            TASKS["glucose"], ModelConfig(str(tiny_models / "t5"), 256, 99, 1), 0, 0
        )
        [batch], gradients = build_batches(model, glucose_examples[:40:10]), []
        trainer = Trainer(model, config, CPU, 1, 1)
        trainer._step_fn.optimizer.register_step_pre_hook(
            lambda *_: gradients.extend(
                weight.grad.clone() for weight in model.hf_model.parameters()
            )
        )
        return [trainer.training_step(batch), *gradients]

    expected = compute_loss_and_gradients(OPTIMIZATION_CONFIG)
    actual = compute_loss_and_gradients(replace(OPTIMIZATION_CONFIG, accumulation=accumulation))
    assert len(expected) > 10
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("decay", "expected"),
    [(1, [0, 0.5, 1, 0.75, 0.5, 0.25]), (0.5, [0, 0.5, 1, 1, 1, 0.5])],
)
def test_learning_rate_follows_warmup_stable_decay_schedule(decay, expected):
    config = replace(OPTIMIZATION_CONFIG, learning_rate=1, warmup=0.34, decay=decay)
    assert [config.get_learning_rate(step, 6) for step in range(6)] == expected


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_padded_training_step_does_not_synchronize_device(
    tiny_models, glucose_examples, monkeypatch, name
):
    """On a GPU, each of the excluded operations would synchronize the host with the device."""
    monkeypatch.setattr(trainer_module, "enable_packing", lambda hf_model: False)
    operation_names = set()

    class OpRecorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            operation_names.add(operation.overloadpacket.__name__)
            return operation(*args, **kwargs or {})

    model = load_tiny_model(tiny_models / name)
    trainer = Trainer(model, OPTIMIZATION_CONFIG, replace(CPU, precision="bf16"), 1, 2)
    with OpRecorder():
        trainer.training_step(build_batches(model, glucose_examples[:40:10])[0])
    assert "_fused_adamw_" in operation_names
    assert not operation_names & {
        "_local_scalar_dense",
        "is_nonzero",
        "nonzero",
        "equal",
        "masked_select",
    }
