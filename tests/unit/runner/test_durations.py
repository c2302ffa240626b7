import pytest

from hinting.runner.durations import DurationLog, format_duration, format_total_time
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


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(3, "10 s"), (480, "8 min"), (9000, "2.5 hours"), (3.6e7, "10,000 hours")],
)
def test_format_duration(seconds, expected):
    assert format_duration(seconds) == expected
