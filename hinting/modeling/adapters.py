"""LoRA adapters, through `peft`. Import this lazily: `peft` takes seconds to import."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import peft
import torch
from peft.tuners.trainable_tokens import TrainableTokensLayer
from torch import Tensor, nn

from hinting.core.errors import HintingError
from hinting.modeling.config import LoraConfig
from hinting.modeling.model_reference import ModelReference

_ADAPTER_NAME = "default"


class ParentAdapter(NamedTuple):
    """An adapter to continue from, detached from its base model."""

    config: Any
    lora_weights: dict[str, Tensor]
    token_ids: list[int]


def attach_adapter(
    hf_model: Any,
    lora: LoraConfig,
    token_ids: list[int],
    base: ModelReference,
    parent: ParentAdapter | None = None,
) -> Any:
    """Freeze `hf_model`, and return it as a `PeftModel` that also trains the rows `token_ids`.

    Args:
        base: What `adapter_config.json` names as the base model, unless `parent` has one.
        parent: The adapter that supplies the initial weights and the adapted layers.
    """
    config = parent.config if parent else _create_peft_config(hf_model, lora, base)
    if (config.r, config.lora_alpha) != (lora.rank, lora.get_alpha()):
        raise HintingError(
            f"{base.source} is an adapter of rank {config.r} and alpha {config.lora_alpha}: "
            "give recipe.lora those values to continue it, or null to train all weights"
        )
    token_ids = sorted({*token_ids, *(parent.token_ids if parent else ())})
    indices = _select_token_indices(hf_model, token_ids)
    hf_model.name_or_path = config.base_model_name_or_path  # peft copies it into the config.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft sets it for GPT-2's layers.
        config = replace(config, trainable_token_indices=indices, inference_mode=False)
        peft_model: Any = peft.get_peft_model(hf_model, config)
    config = peft_model.peft_config[_ADAPTER_NAME]
    config.target_modules = sorted(config.target_modules)  # A set is saved in a random order.
    if parent:
        peft_model.load_state_dict(parent.lora_weights, strict=False)
    for layer in _list_token_layers(peft_model):
        _SparseTokensLayer.convert(layer)
    return peft_model.eval()  # A new wrapper is in training mode, although `hf_model` is not.


def load_adapter(hf_model: Any, reference: ModelReference) -> Any:
    """Return `hf_model` as a `PeftModel` with the adapter at `reference`."""
    return peft.PeftModel.from_pretrained(
        hf_model,
        reference.source,
        revision=reference.revision,
        torch_device="cpu",
        strict_adapter_check="error",
    )


def detach_adapter(peft_model: Any) -> tuple[Any, ParentAdapter]:
    """Return the base model, with the adapter's token embeddings, and the rest of the adapter."""
    layers = _list_token_layers(peft_model)
    for layer in layers:
        layer.merge()
    parent = ParentAdapter(
        peft_model.peft_config[_ADAPTER_NAME],
        {name: weight for name, weight in peft_model.state_dict().items() if ".lora_" in name},
        [token_id for layer in layers for token_id in layer.token_indices[_ADAPTER_NAME]],
    )
    return peft_model.unload(), parent


def save_adapter(peft_model: Any, directory: Path, dtype: torch.dtype) -> None:
    """Write the trained weights in `dtype`, and `adapter_config.json`."""
    weights = {
        name: weight.detach().to("cpu", dtype)
        for name, weight in peft_model.named_parameters(remove_duplicate=False)
        if weight.requires_grad
    }
    peft_model.save_pretrained(str(directory), save_embedding_layers=False, state_dict=weights)


def _create_peft_config(hf_model: Any, lora: LoraConfig, base: ModelReference) -> Any:
    return peft.LoraConfig(
        task_type="SEQ_2_SEQ_LM" if hf_model.config.is_encoder_decoder else "CAUSAL_LM",
        base_model_name_or_path=base.source,
        revision=base.revision,
        r=lora.rank,
        lora_alpha=lora.get_alpha(),
        target_modules="all-linear",
    )


def _select_token_indices(hf_model: Any, token_ids: list[int]) -> list[int] | dict[str, list[int]]:
    """Return peft's `trainable_token_indices`. A list also covers every tied layer.

    flan-t5's config reports a tied LM head that it does not have, so peft would overwrite rows of
    that head. Naming the encoder's embedding layer prevents that.
    """
    if hf_model.config.tie_word_embeddings or not hf_model.config.is_encoder_decoder:
        return token_ids
    encoder = hf_model.get_encoder()
    encoder_name = next(name for name, module in hf_model.named_modules() if module is encoder)
    return {
        name: token_ids
        for name, module in encoder.named_modules(prefix=encoder_name)
        if module is encoder.get_input_embeddings()
    }


def _list_token_layers(peft_model: Any) -> list[Any]:
    return [module for module in peft_model.modules() if isinstance(module, TrainableTokensLayer)]


class _SparseTokensLayer(TrainableTokensLayer):
    """peft's layer, without its copy and gradient of the whole embedding matrix in each step."""

    token_ids: Tensor

    @classmethod
    def convert(cls, layer: Any) -> None:
        layer.__class__ = cls
        token_ids = torch.tensor(layer.token_indices[_ADAPTER_NAME], device=layer.weight.device)
        layer.register_buffer("token_ids", token_ids, persistent=False)

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Map token ids to embeddings, or hidden states to logits, in fp32."""
        rows = self.trainable_tokens_delta[_ADAPTER_NAME]
        with torch.autocast(x.device.type, enabled=False):
            if isinstance(self.base_layer, nn.Embedding):
                matches = x[..., None] == self.token_ids
                scale = self._get_embed_scale()  # type: ignore[no-untyped-call]
                trained = matches.float() @ (rows if scale is None else rows * scale)
                return torch.where(matches.any(-1, keepdim=True), trained, self.base_layer(x))
            bias: Any = self.base_layer.bias
            trained = nn.functional.linear(
                x.float(), rows, None if bias is None else bias[self.token_ids]
            )
            logits: Tensor = self.base_layer(x.float())
            return logits.index_copy(-1, self.token_ids, trained)
