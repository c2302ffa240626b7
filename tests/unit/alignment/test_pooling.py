"""The dense encoder pools as the model's sentence-transformers files declare."""

import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import transformers
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RemoteEntryNotFoundError
from torch.nn.functional import normalize

from hinting.alignment.encoder import SentenceEncoder
from hinting.alignment.pooling import load_pooling_function
from hinting.core.errors import HintingError
from tests.utils.tiny_models import build_tiny_variant

TEXT = "Ana missed the bus."
CLS_FLAGS = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}


def write_modules(directory, pooling_config, last_module="Normalize"):
    paths = {"Transformer": "", "Pooling": "1_Pooling", last_module: f"2_{last_module}"}
    modules = [{"type": f"sentence_transformers.models.{k}", "path": v} for k, v in paths.items()]
    (directory / "1_Pooling").mkdir(parents=True)
    (directory / "1_Pooling/config.json").write_text(json.dumps(pooling_config))
    (directory / "modules.json").write_text(json.dumps(modules))


def compute_states(name):
    inputs = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(name)(**inputs).last_hidden_state


@pytest.mark.parametrize(
    ("pooling_config", "mode"),
    [
        (CLS_FLAGS, "cls"),
        ({"pooling_mode": "cls"}, "cls"),
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, "mean"),
        ({"pooling_mode_max_tokens": True}, "max"),
    ],
)
def test_encoder_uses_the_declared_pooling(tiny_models, tmp_path, pooling_config, mode):
    write_modules(name := shutil.copytree(tiny_models / "bert", tmp_path / "m"), pooling_config)
    states = compute_states(name)
    expected = {"cls": states[:, 0], "mean": states.mean(1), "max": states.amax(1)}[mode]
    torch.testing.assert_close(SentenceEncoder(str(name)).embed_texts([TEXT]), normalize(expected))


def test_encoder_loads_a_model_without_a_pooler(tiny_models, tmp_path):
    name = build_tiny_variant(tiny_models, tmp_path, "bert", transformers.AutoModelForMaskedLM)
    expected = normalize(compute_states(name).mean(1))
    torch.testing.assert_close(SentenceEncoder(name).embed_texts([TEXT]), expected)


@pytest.mark.parametrize(
    ("pooling_config", "last_module", "message"),
    [
        ({"pooling_mode_lasttoken": True}, "Normalize", r"modes \['lasttoken'\]"),
        ({"pooling_mode": ["cls", "mean"]}, "Normalize", r"modes \['cls', 'mean'\]"),
        (CLS_FLAGS, "Dense", "unsupported module Dense"),
    ],
)
def test_unsupported_pooling_is_refused(tmp_path, pooling_config, last_module, message):
    write_modules(tmp_path, pooling_config, last_module)
    with pytest.raises(HintingError, match=message):
        load_pooling_function(str(tmp_path))


def test_offline_pooling_comes_from_the_cache_or_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    cls_commit, plain_commit, uncached_commit = (digit * 40 for digit in "abc")
    cache, states = tmp_path / "models--owner--model", torch.tensor([[[1.0], [3.0]]])
    write_modules(cache / "snapshots" / cls_commit, CLS_FLAGS)
    (cache / ".no_exist" / plain_commit).mkdir(parents=True)
    (cache / ".no_exist" / plain_commit / "modules.json").touch()

    assert load_pooling_function(f"owner/model@{cls_commit}")(states).item() == 1
    assert load_pooling_function(f"owner/model@{plain_commit}")(states).item() == 2
    with pytest.raises(HintingError, match="cannot load the pooling of owner/model"):
        load_pooling_function(f"owner/model@{uncached_commit}")


@pytest.mark.parametrize(("status_code", "is_mirror"), [(404, False), (404, True), (503, True)])
def test_only_a_404_means_that_no_pooling_is_declared(monkeypatch, status_code, is_mirror):
    response = SimpleNamespace(status_code=status_code, headers={}, request=None)

    def download_file(*_, **__):
        if is_mirror:
            raise LocalEntryNotFoundError("no file") from HfHubHTTPError("", response=response)
        raise RemoteEntryNotFoundError("no file", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    name = f"owner/model@{'a' * 40}"
    if status_code == 404:
        assert load_pooling_function(name)(torch.tensor([[[1.0], [3.0]]])).item() == 2
    else:
        with pytest.raises(HintingError, match="cannot load the pooling"):
            load_pooling_function(name)
