"""Resolving a model's name to a commit, with a mock in place of the hub."""

import pytest

from hinting.core.errors import HintingError
from hinting.modeling.model_reference import resolve_revision

COMMIT = "0123456789" * 4


@pytest.fixture
def hub_requests(monkeypatch):
    requests = []

    def download_file(source, file_name, revision):
        requests.append((source, revision))
        if source != "owner/model":
            raise OSError("404")
        return f"cache/snapshots/{COMMIT}/{file_name}"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    return requests


@pytest.mark.parametrize(("suffix", "revision"), [("", "main"), ("@v2", "v2")])
def test_resolve_revision_pins_a_branch_or_tag(hub_requests, suffix, revision):
    assert resolve_revision(f"owner/model{suffix}") == f"owner/model@{COMMIT}"
    assert hub_requests == [("owner/model", revision)]


def test_resolve_revision_makes_no_request_for_a_commit_or_directory(hub_requests, tmp_path):
    for name in (f"owner/model@{'f' * 40}", str(tmp_path)):
        assert resolve_revision(name) == name
    assert hub_requests == []


def test_resolve_revision_names_a_missing_model(hub_requests):
    with pytest.raises(HintingError, match=r"owner/typo: it is neither a directory.*404"):
        resolve_revision("owner/typo")
