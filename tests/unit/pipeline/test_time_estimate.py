from dataclasses import replace
from pathlib import Path

import pytest

from hinting.core.params import ParamsFile
from hinting.pipeline.hardware_probe import DeviceSpeed, ModelSize, measure_models
from hinting.pipeline.profiles import render_params
from hinting.pipeline.resources import ResourceAllocator
from hinting.pipeline.schema import PipelineConfig
from hinting.pipeline.time_estimate import StageGroup, TimeEstimator, format_duration
from tests.utils.tiny_models import ROOT

TRAIN = StageGroup.from_stage("train@glucose_t5-hint-0")


@pytest.fixture
def paper_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/sample").symlink_to(ROOT / "data/sample")
    text = render_params(ROOT / "profiles/base.yaml", ROOT / "profiles/paper.yaml")
    Path("params.yaml").write_text(text, encoding="utf-8")
    return ParamsFile().load("", PipelineConfig)


def create_estimator(config, jobs=2):
    size = ModelSize(parameter_count=0, source_flops=10**8, target_flops=0)
    sizes = {experiment.model.pretrained: size for experiment in config.experiments.values()}
    speed = DeviceSpeed("cpu", "fp32", flops_per_second=4e10, bytes_per_second=1e10)
    return TimeEstimator(config, [], ResourceAllocator((), jobs, 1, None), speed, sizes)


def test_estimator_counts_public_data_before_it_is_fetched(paper_config):
    flops = 3 * 5 * 335_000 * 80 * 10**8
    estimator = create_estimator(paper_config)
    assert estimator.estimate_seconds(TRAIN) == pytest.approx(2 + flops / 3e10)
    assert estimator.estimate_seconds(StageGroup.from_stage("report")) == 2
    assert estimator.compute_wall_seconds({TRAIN: 100, StageGroup("align", ""): 30}) == 80


def test_estimator_respects_max_train(paper_config):
    experiment = paper_config.experiments["glucose_t5"]
    examples = replace(experiment.examples, max_train=10)
    paper_config.experiments["glucose_t5"] = replace(experiment, examples=examples)
    assert create_estimator(paper_config).estimate_seconds(TRAIN) == pytest.approx(42)


def test_estimator_counts_only_the_alignment_method_in_use(paper_config):
    def estimate_stages(config):
        estimator = create_estimator(config)
        estimator.model_sizes[config.align.reranker] = ModelSize(0, 0, target_flops=10**8)
        stages = ("align_heuristic", "align_dense")
        return [estimator.estimate_seconds(StageGroup.from_stage(stage)) > 2 for stage in stages]

    dense_config = replace(paper_config, align=replace(paper_config.align, method="dense"))
    assert estimate_stages(paper_config) == [True, False]
    assert estimate_stages(dense_config) == [False, True]


def test_measure_models_returns_sizes_and_errors(tiny_models, tmp_path):
    name = str(tiny_models / "gpt2")
    sizes = measure_models([name, str(tmp_path)])
    assert sizes[name].target_flops - sizes[name].source_flops == 2 * 900 * 32
    assert "cannot load" in str(sizes[str(tmp_path)])


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(3, "10 s"), (480, "8 min"), (9000, "2.5 hours"), (3.6e7, "10,000 hours")],
)
def test_format_duration(seconds, expected):
    assert format_duration(seconds) == expected
