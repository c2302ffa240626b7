import pytest

from hinting.core.errors import HintingError
from hinting.modeling.config import ModelConfig
from hinting.modeling.pretrained import load_hf_model
from hinting.runner.durations import DurationLog, format_duration, format_total_time
from hinting.runner.hardware import time_training_step
from hinting.runner.resources import ResourceAllocator


def test_duration_of_a_run_comes_from_its_experiment_in_the_latest_invocation(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    first = DurationLog()
    for stage, seconds in {"train@a-none-0": 10, "train@a-hint-0": 30, "train@b-hint-0": 5}.items():
        first.add_duration(stage, seconds)
    second = DurationLog()
    assert second.get_seconds("train@a-hint-7") == 20
    second.add_duration("train@a-none-0", 600)
    stages = ("train@a-hint-7", "train@b-none-0", "predict@a-hint-0")
    assert list(map(DurationLog().get_seconds, stages)) == [600, 5, None]


@pytest.mark.parametrize(
    ("seconds", "gpus", "expected"),
    [
        ({"a": 600, "b": 600, "c": 600}, [], "about 15 min"),
        ({"a": 600, "b": 600, "c": 600}, ["cuda:0"], "about 25 min"),
        ({"a": 600, "c": 60}, [], "about 10 min"),
        ({"a": 600, "b": None}, [], "at least 10 min"),
    ],
)
def test_total_time_accounts_for_jobs_gpus_and_untimed_stages(monkeypatch, seconds, gpus, expected):
    monkeypatch.delenv("HINTING_DEVICE", raising=False)
    allocator = ResourceAllocator({"a", "b"}, 2, 1, None)
    allocator.set_gpus(gpus)
    assert format_total_time(seconds, allocator) == expected


@pytest.mark.parametrize("name", ["gpt2", "t5", "flan", "llama", "bart"])
def test_timed_step_has_the_parameters_of_the_saved_model(tiny_models, name):
    directory = str(tiny_models / name)
    timing = time_training_step(ModelConfig(directory, 64, 16, 1), 2, "fp32")
    assert timing.parameter_count == load_hf_model(directory).num_parameters()
    assert timing.seconds_per_example > 0


def test_timed_step_reports_a_model_that_does_not_load(tmp_path):
    with pytest.raises(HintingError, match="cannot load"):
        time_training_step(ModelConfig(str(tmp_path), 64, 16, 1), 2, "fp32")


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(3, "10 s"), (480, "8 min"), (9000, "2.5 hours"), (3.6e7, "10,000 hours")],
)
def test_format_duration(seconds, expected):
    assert format_duration(seconds) == expected
