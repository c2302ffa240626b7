import os
from pathlib import Path

import pytest
from hypothesis import settings

import hinting
from hinting.data.readers.glucose import read_glucose
from hinting.data.readers.paracomet import read_paracomet_gold
from tests.utils.tiny_models import ROOT, SAMPLE, build_tiny_models, train_tiny_model
from tests.utils.tiny_verifier import build_tiny_verifier

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    directory = Path(os.environ.get("HINTING_MIRROR") or ROOT.parent / "shared/data")
    if not (directory / "glucose").is_dir():
        pytest.skip("needs a mirror of the public data sets: set HINTING_MIRROR")
    return directory


@pytest.fixture(scope="session")
def wordnet(tmp_path_factory):
    from hinting.text import wordnet as wordnet_module  # The CUDA tests run without NLTK.

    archive = tmp_path_factory.mktemp("wordnet") / "wordnet.zip"
    wordnet_module.export_wordnet(archive)
    return wordnet_module.WordNet(archive)


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    return build_tiny_models(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def glucose_examples():
    return read_glucose(SAMPLE / "glucose_train.csv").records


@pytest.fixture(scope="session")
def paracomet_examples():
    return read_paracomet_gold(SAMPLE / "gold_set.jsonl").records


@pytest.fixture(scope="session")
def trained_models(tiny_models, glucose_examples, paracomet_examples, tmp_path_factory):
    """A directory with a trained `glucose` model and a trained `paracomet` model."""
    directory = tmp_path_factory.mktemp("trained")
    train_tiny_model(
        tiny_models / "ascii", "glucose", glucose_examples[:60], directory / "glucose", 8, 48
    )
    train_tiny_model(
        tiny_models / "gpt2", "paracomet", paracomet_examples[:18], directory / "paracomet", 30, 10
    )
    return directory


@pytest.fixture(scope="session")
def served_models(trained_models):
    return {name: hinting.load(trained_models / name, "fp32") for name in ("glucose", "paracomet")}


@pytest.fixture(scope="session")
def verifier_directory(tiny_models, tmp_path_factory):
    return build_tiny_verifier(tiny_models, tmp_path_factory.mktemp("verifier"))


@pytest.fixture(scope="session")
def verifier(verifier_directory):
    return hinting.load_verifier(verifier_directory)


@pytest.fixture
def decoding_monitor(monkeypatch):
    from tests.utils.web import DecodingMonitor  # The CUDA tests run without the `web` extra.

    monitor = DecodingMonitor(monkeypatch)
    yield monitor
    monitor.paused.clear()


@pytest.fixture
def browser_page():
    from tests.utils.browser import launch_browser  # The CUDA tests run without Playwright.

    with launch_browser() as browser:
        yield browser.new_page()
