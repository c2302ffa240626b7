"""The loss plot that a configuration's runs share while they train."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from hinting.core.paths import Run
from hinting.modeling.config import ModelConfig
from hinting.reporting.live_curves import log_curve
from hinting.training.config import TrainConfig
from hinting.training.job import TrainingJob
from tests.utils.tiny_models import OPTIMIZATION_CONFIG, write_training_files

PLOT_PATH = Path("metrics/curves/plots/custom/e-hint.json")


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_STUDIO_OFFLINE", "true")


def test_plot_grows_and_has_no_repeated_points_after_a_resume(
    tiny_models, glucose_examples, monkeypatch
):
    def log_and_interrupt(records):
        log_curve(run, records)
        point_counts.append(len(pd.read_json(PLOT_PATH)))
        if len(records) == 3:
            raise KeyboardInterrupt

    monkeypatch.setenv("HINTING_CHECKPOINT_SECONDS", "0")
    run, config = Run("e", "hint", 0), ModelConfig(str(tiny_models / "t5"), 256, 8, 1)
    write_training_files(Path(), "glucose", config, glucose_examples[:16], glucose_examples[:1], 1)
    train_config, point_counts = TrainConfig("fp32", "fp32", False, 1), []
    job = TrainingJob(run, 1, config, OPTIMIZATION_CONFIG, train_config, log_and_interrupt)
    paths = list(map(Path, ("train_set", "validation_set", "dataset_metadata", "model", "curve")))
    with pytest.raises(KeyboardInterrupt):
        job(*paths)
    assert point_counts == [1, 2, 3]
    replace(job, log_curve=partial(log_curve, run))(*paths)
    points = pd.read_json(PLOT_PATH, precise_float=True).drop(columns="seed")
    assert list(points["step"]) == [1, 2, 3, 4, 4]
    pd.testing.assert_frame_equal(points, pd.read_csv("curve"))
    assert list(Path(".checkpoints").iterdir()) == []  # Both jobs had the same fingerprint.


def test_log_curve_replaces_only_the_points_of_its_run():
    PLOT_PATH.parent.mkdir(parents=True)
    PLOT_PATH.write_text('[{"seed": 0, "st')
    records = [(step, "train", 1 / step) for step in (1, 2, 3)]
    log_curve(Run("e", "hint", 1), records)
    log_curve(Run("e", "hint", 0), records[:1])
    log_curve(Run("e", "none", 0), records)
    log_curve(Run("e", "hint", 1), records[:2])  # Resumed from an earlier step.
    points = json.loads(PLOT_PATH.read_bytes())
    assert [(point["seed"], point["step"]) for point in points] == [(0, 1), (1, 1), (1, 2)]
    assert not Path("dvc.yaml").exists()
