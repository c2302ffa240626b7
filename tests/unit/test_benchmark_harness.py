from functools import partial
from pathlib import Path

import pytest

from benchmarks.harness import Timing, measure_single_call, run_interleaved
from benchmarks.results import compare_timings


def test_compare_timings_uses_only_trials_that_both_ran():
    timings = {"ours": Timing([(10, 1), (10, 100)]), "baseline": Timing([(10, 4)])}
    assert compare_timings(timings, "baseline", "items/s")["ratio"] == 4


def test_run_interleaved_raises_if_a_worker_crashes():
    with pytest.raises(RuntimeError, match="broken failed"):
        run_interleaved({"broken": partial(divmod, 1)})


def test_measure_single_call_runs_one_trial_in_the_given_directory(tmp_path):
    timing = measure_single_call("mkdir", Path("created").mkdir, tmp_path)
    assert (tmp_path / "created").is_dir()
    assert [units for units, _ in timing.trials] == [1]
