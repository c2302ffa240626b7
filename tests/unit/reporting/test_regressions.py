"""Tests of regression detection and of the Markdown diff, on synthetic scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from dvc.utils.flatten import flatten
from scipy import stats

from hinting.evaluation.run_scores import summarize_runs
from hinting.reporting.regressions import ALPHA, RevisionSnapshot, check_watched_metrics
from hinting.reporting.revision_diff import render_revision_diff

COLUMNS = ["experiment", "config", "seed", "metric", "value", "resamples"]
BASE_SCORES = {"bleu": [40, 42], "rouge1": [17, 21], "validation_loss": [1.20, 1.23]}
TOLERANCES = {"bleu": 0.5, "rouge1": 0.5, "validation_loss": 0.05, "control_bleu": 0.5}


def make_revision(scores, story_noise=1.0, params=None, first_seed=0):
    rng = np.random.default_rng(0)
    rows = [
        (
            "e",
            "hint",
            seed,
            metric,
            value,
            rng.normal(value, story_noise, 500 * ("_" not in metric)),
        )
        for metric, values in scores.items()
        for seed, value in enumerate(values, first_seed)
    ]
    runs = pd.DataFrame(rows, columns=COLUMNS)
    return RevisionSnapshot(
        "a" * 40, params or {"hint.p": 0.5}, flatten(summarize_runs(runs)), runs
    )


def find_regressions(base, head, tolerances):
    checks = check_watched_metrics(base, head, tolerances)
    return [message for message, is_failure in checks if is_failure]


def find_regression_messages(head_scores, tolerances=TOLERANCES, **options):
    head = {name: values for name, values in (BASE_SCORES | head_scores).items() if values}
    return list(
        find_regressions(make_revision(BASE_SCORES), make_revision(head, **options), tolerances)
    )


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({"bleu": [60, 62], "validation_loss": [1.0, 1.03]}, []),
        ({"bleu": [39.6, 41.6]}, []),
        ({"bleu": [30, 41]}, []),
        ({"bleu": [np.nan, np.nan]}, []),
        ({"bleu": [30, 32.1]}, ["`e.hint.bleu` fell by 9.95, and its tolerance is 0.5"]),
        ({"rouge1": [0, 0]}, ["`e.hint.rouge1` fell by 19, and its tolerance is 0.5"]),
        ({"bleu": []}, ["`e.hint.bleu` has vanished"]),
        (
            {"validation_loss": [1.40, 1.432]},
            ["`e.hint.validation_loss` rose by 0.201, and its tolerance is 0.05"],
        ),
    ],
)
@pytest.mark.parametrize("first_seed", [0, 7])
def test_find_regressions_reports_only_significant_changes(scores, expected, first_seed):
    assert find_regression_messages(scores, first_seed=first_seed) == expected


@pytest.mark.parametrize("seed_count", [1, 3])
def test_find_regressions_detects_halved_train_examples(seed_count):
    base, head = (make_revision({"train_examples": [count] * seed_count}) for count in (64, 32))
    assert list(find_regressions(base, head, {"train_examples": 0})) == [
        "`e.hint.train_examples` fell by 32, and its tolerance is 0"
    ]


def test_find_regressions_requires_bootstrap_significance():
    assert find_regression_messages({"bleu": [30, 32.1]}, story_noise=100) == []


def test_find_regressions_uses_only_bootstrap_with_one_seed():
    base, head = (make_revision({"bleu": [value]}) for value in (40, 30))
    assert len(list(find_regressions(base, head, {"bleu": 1}))) == 1
    assert list(find_regressions(base, head, {"bleu": 11})) == []


def test_find_regressions_rarely_reports_seed_noise():
    rng = np.random.default_rng(0)
    failures = [
        any(find_regressions(*revisions, {"bleu": 0}))
        for _ in range(200)
        for revisions in [[make_revision({"bleu": rng.normal(50, 5, 4)}) for _ in range(2)]]
    ]
    assert np.mean(failures) <= 0.03


@pytest.mark.parametrize("changed_count", [1, 2, 3])
def test_find_regressions_keeps_its_rate_when_some_configurations_change(changed_count):
    rng, failures = np.random.default_rng(changed_count), []

    def make_snapshot(values):
        rows = [
            ("e", f"c{index}", seed, "bleu", value, np.full(20, value))
            for (index, seed), value in np.ndenumerate(values)
        ]
        metrics = {f"e.c{index}.bleu": mean for index, mean in enumerate(values.mean(1))}
        return RevisionSnapshot("a" * 40, {}, metrics, pd.DataFrame(rows, columns=COLUMNS))

    for _ in range(150):
        base = rng.normal(50, 5, (3, 2))
        head = np.vstack([rng.normal(50, 5, (changed_count, 2)), base[changed_count:]])
        failures.append(
            any(find_regressions(make_snapshot(base), make_snapshot(head), {"bleu": 0}))
        )
    assert sum(failures) <= stats.binom.ppf(0.99, len(failures), ALPHA)


@pytest.mark.parametrize(
    ("item_count", "cause"),
    [(45, "60 items and 45"), (60, "60 each, with different stories, questions or references")],
)
def test_find_regressions_reports_different_items_although_the_score_rose(item_count, cause):
    base, head = (make_revision({"bleu": values}) for values in ([40, 42], [50, 53]))
    base = replace(base, runs=base.runs.assign(items_hash="all", item_count=60))
    head = replace(head, runs=head.runs.assign(items_hash="easy", item_count=item_count))
    assert list(find_regressions(base, head, {"bleu": 1})) == [
        f"`e.hint.bleu` was scored on different items: {cause}"
    ]


def test_render_markdown_lists_a_loss_that_is_not_significant():
    base, head = (make_revision({"bleu": values}) for values in ([40, 42], [30, 41]))
    text, _ = render_revision_diff(base, head, {"bleu": 1})
    assert "**Passed" in text
    assert "Worse, but not significantly:\n\n- `e.hint.bleu` fell by 5.5," in text


def test_find_regressions_reports_unknown_watched_metric():
    assert find_regression_messages({}, {"blue": 1}) == [
        "`blue` is in `watch`, but neither revision has it"
    ]


def test_render_markdown_lists_removed_unwatched_metric():
    head = make_revision({"bleu": BASE_SCORES["bleu"]})
    text, _ = render_revision_diff(make_revision(BASE_SCORES), head, {"bleu": 1})
    assert "**Passed" in text
    assert "| `e.hint.rouge1` | 19.0 | – | **vanished** |" in text


def test_render_markdown_escapes_parameter_values():
    head = make_revision(BASE_SCORES, params={"hint.p": "a|b` <img> @team"})
    text, _ = render_revision_diff(make_revision(BASE_SCORES), head, {})
    assert '| `hint.p` | `0.5` | `` "a\\|b` <img> @team" `` |' in text
