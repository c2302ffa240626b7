import json
from pathlib import Path
from unittest.mock import Mock

import pytest

from hinting.core.errors import HintingError
from hinting.core.fileio import write_text
from hinting.runner.model_download import download_models


@pytest.fixture
def snapshot_download(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", mock := Mock(return_value="snapshot"))
    return mock


def test_download_models_fetches_hub_models_and_adapter_bases(snapshot_download):
    models, systems = Path("data/external/models"), Path("data/links/systems")
    write_text(models / "hub/hub_id", "owner/model@1\n")
    write_text(models / "other/hub_id", "unused\n")
    write_text(systems / "hub", "owner/system@2\n")
    adapter_config = {"base_model_name_or_path": "owner/base", "revision": "3"}
    write_text(Path("adapter/adapter_config.json"), json.dumps(adapter_config))
    (models / "local").symlink_to("../../../adapter")
    download_models([*sorted(models.iterdir()), systems / "hub", Path("data/wordnet.zip")])
    actual = [(call.args[0], call.kwargs["revision"]) for call in snapshot_download.call_args_list]
    assert actual == [("owner/model", "1"), ("owner/base", "3"), ("owner/system", "2")]


def test_download_models_names_the_model_that_fails(snapshot_download):
    write_text(path := Path("data/links/systems/gated"), "owner/gated@1\n")
    snapshot_download.side_effect = OSError("403 Forbidden\nDetails")
    with pytest.raises(HintingError, match=r"model owner/gated@1: 403 Forbidden$"):
        download_models([path])
