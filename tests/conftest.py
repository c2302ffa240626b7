import gc
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import hinting
from hinting.data.readers.glucose import read_glucose
from hinting.data.readers.paracomet import read_paracomet_gold
from tests.utils.preloaded import get_preloaded_context, import_libraries

# Only fixtures import torch here, as the process that distributes the tests does not need it.
ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "data/sample"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    os.environ["OMP_NUM_THREADS"] = "1"  # Results depend on it, and forks inherit it.
    # Importing torch creates millions of long-lived objects, which the collector would rescan.
    gc.set_threshold(100_000)
    if hasattr(config, "workerinput"):
        import_libraries()
    # The server inherits the files that capture output, so its children print nothing directly.
    capture_manager = config.pluginmanager.getplugin("capturemanager")
    capture_manager.resume_global_capture()
    get_preloaded_context()
    capture_manager.suspend_global_capture()


def pytest_collection_modifyitems(items):
    """Run the modules with system tests first, so that the workers finish at the same time."""
    slow_paths = {item.path for item in items if item.get_closest_marker("system")}
    items.sort(key=lambda item: item.path not in slow_paths)


@pytest.fixture(scope="session")
def build_once(request, tmp_path_factory):
    """Returns the directory `name`, which one worker fills with `build(directory)` for all."""
    base = tmp_path_factory.getbasetemp()
    shared_directory = base.parent if hasattr(request.config, "workerinput") else base

    def build_once(name, build):
        directory = shared_directory / name
        with FileLock(directory.with_suffix(".lock")):
            if not directory.with_suffix(".done").exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                build(directory)
                directory.with_suffix(".done").touch()
        return directory

    return build_once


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
def tiny_models(build_once):
    from tests.utils.tiny_models import build_tiny_models

    return build_once("tiny", build_tiny_models)


@pytest.fixture(scope="session")
def glucose_examples():
    return read_glucose(SAMPLE / "glucose_train.csv").records


@pytest.fixture(scope="session")
def paracomet_examples():
    return read_paracomet_gold(SAMPLE / "gold_set.jsonl").records


@pytest.fixture(scope="session")
def trained_models(tiny_models, glucose_examples, paracomet_examples, build_once):
    """A directory with a trained `glucose` model and a trained `paracomet` model."""
    from tests.utils.tiny_models import train_tiny_model

    def train_models(directory):
        for base, task, examples, epochs, max_target_tokens in (
            ("ascii", "glucose", glucose_examples[:60], 8, 48),
            ("gpt2", "paracomet", paracomet_examples[:18], 30, 10),
        ):
            train_tiny_model(
                tiny_models / base, task, examples, directory / task, epochs, max_target_tokens
            )

    return build_once("trained", train_models)


@pytest.fixture(scope="session")
def served_models(trained_models):
    return {name: hinting.load(trained_models / name, "fp32") for name in ("glucose", "paracomet")}


@pytest.fixture(scope="session")
def verifier_directory(tiny_models, tmp_path_factory):
    from tests.utils.tiny_verifier import build_tiny_verifier

    return build_tiny_verifier(tiny_models, tmp_path_factory.mktemp("verifier"))


@pytest.fixture(scope="session")
def verifier(verifier_directory):
    return hinting.load_verifier(verifier_directory)


@pytest.fixture(scope="session")
def reference_project(tiny_models, build_once):
    """A project that `dvc repro` has reproduced, which the workers share and must not modify."""
    from tests.utils.project import TemporaryProject

    def reproduce_project(root):
        project = TemporaryProject.create_reference(root, tiny_models)
        root.with_suffix(".log").write_text(project.run("dvc", "repro", HINTING_MIRROR=""))
        project.commit_all()

    return TemporaryProject(build_once("reference_project", reproduce_project))


@pytest.fixture
def glucose_project(reference_project, tmp_path):
    return reference_project.copy_to(tmp_path / "project")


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
