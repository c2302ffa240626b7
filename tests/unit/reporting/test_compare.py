"""Tests of `hinting compare` on the workspace. The integration tests cover revisions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from hinting.cli import app
from hinting.core.errors import HintingError
from hinting.evaluation.run_scores import SCORE_FILES
from hinting.evaluation.statistics.bootstrap import BootstrapSampler
from hinting.evaluation.statistics.contrasts import TEST_TABLES
from tests.unit.reporting.simulated_project import SimulatedProject


@pytest.fixture(scope="module")
def project_root(simulated_project, tmp_path_factory, wordnet, own_items):
    """The simulated project, with experiments that each differ from `own` in one way."""
    root = shutil.copytree(simulated_project.root, tmp_path_factory.mktemp("compare") / "project")
    project, items = SimulatedProject(root, wordnet, configs=["hint"]), own_items[:40]
    project.add_experiment("seeds", "assertions", items, seeds=[0, 5])
    project.add_experiment("fewer", "assertions", items[:30])
    project.add_experiment("shifted", "assertions", own_items[1:41])
    project.add_experiment("resampled", "assertions", items, bootstrap=BootstrapSampler(200, 1))
    project.add_experiment("control", "assertions", items, max_control=5)
    project.add_experiment("other", "assertions", own_items[40:])
    return root


@pytest.fixture
def run_compare(project_root, monkeypatch):
    monkeypatch.chdir(project_root)

    def run_compare(*arguments):
        output = CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False).stdout
        return json.loads(output) if "--json" in arguments else output

    return run_compare


def read_meteor(config):
    """Return the per-item scores, as means over epochs, with a column for each seed."""
    items = pd.read_parquet("outputs/scores/own/items.parquet")
    items = items.query("config == @config and split == 'test' and condition == 'unhinted'")
    return items.fillna({"seed": 0}).pivot_table("meteor", ["story_id", "id"], "seed")


@pytest.mark.parametrize(
    ("file", "reference", "config"),
    [("significance", "none", "hint"), ("rewording", "hint", "hint_syn")],
)
def test_compare_gives_exactly_the_reports_figures(run_compare, file, reference, config):
    result = run_compare(f"own/{reference}", f"own/{config}", "--json")
    table = pd.read_csv(f"metrics/{file}.csv")
    rows = table[table["config"] == config].replace({np.nan: None})
    assert list(result) == list(rows["metric"])
    for row in rows.itertuples():
        test = result[row.metric]
        assert (test["difference"], test["note"]) == (row.difference, row.note)
        assert (test["significant"], test["in_report"]) == (row.holds, True)
        assert (test["p"], test["p_holm"], test["detectable"]) == (row.p, row.holm, row.detectable)
        assert (test["interval"] or [None] * 2) == [row.low, row.high]
        assert (test["p_t_test"], test["p_bootstrap"]) == (row.seeds_p, row.stories_p)
        assert (test["interval_t_test"] or [None] * 2) == [row.seeds_low, row.seeds_high]
        assert (test["interval_bootstrap"] or [None] * 2) == [row.stories_low, row.stories_high]


def test_compare_applies_holm_correction_in_either_order(run_compare):
    table = pd.concat(pd.read_csv(f"metrics/{name}.csv") for name in TEST_TABLES)
    rejected = table.query("p < 0.05 and not holds").drop_duplicates(["config", "reference"])
    assert len(rejected)
    for row in rejected.itertuples():
        for sign in (1, -1):
            sides = (f"own/{row.reference}", f"own/{row.config}")[::sign]
            test = run_compare(*sides, "--json")[row.metric]
            assert (test["significant"], test["p_holm"]) == (False, row.holm)
            assert test["difference"] == sign * row.difference
        line = next(x for x in run_compare(*sides).splitlines() if x.startswith(f"{row.metric} "))
        assert (line.split()[1], line.split()[-1]) == ("yes", "no")


def test_compare_corrects_alignment_pairs_and_names_runtime_differences(
    own_items, wordnet, tmp_path, monkeypatch
):
    items = list({item.story.id: item for item in own_items}.values())[:12]
    project = SimulatedProject(tmp_path, wordnet, configs=["none", "hint"])
    for name, threads in (("heuristic", 1), ("dense", 4)):
        columns = {"hint": {"train_threads": threads}}
        project.add_experiment(
            name, "assertions", items, error_rate=threads / 10, run_columns=columns
        )
    experiments = project.params["experiments"]
    experiments["dense"] = experiments["heuristic"] | {"align_method": "dense"}
    project.write_tables()
    monkeypatch.chdir(tmp_path)
    arguments = ["compare", "heuristic/hint", "dense/hint"]
    result = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)

    table = pd.read_csv("metrics/comparisons.csv")
    (row,) = table.query("reference == 'hint' and metric == 'meteor'").itertuples()
    assert result["meteor"]["p_holm"] == row.holm
    assert (result["meteor"]["in_report"], result["rouge1"]["in_report"]) == (True, False)
    assert result["meteor"]["runtime_difference"] == "1 and 4 threads"
    assert "trained with 1 and 4 threads" in CliRunner().invoke(app, arguments).stdout


def test_compare_reads_scores_without_story_counts_or_runtimes(run_compare, tmp_path, monkeypatch):
    current = run_compare("own/none", "own/hint", "--json")["meteor"]
    shutil.copytree("outputs/scores/own", tmp_path / "outputs/scores/own")
    shutil.copy("dvc.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    for path in map(Path("outputs/scores/own").joinpath, SCORE_FILES):
        columns = ["story_count", "train_device", "train_threads"]
        pd.read_parquet(path).drop(columns=columns).to_parquet(path)
    earlier = run_compare("own/none", "own/hint", "--json")["meteor"]
    assert (earlier["difference"], earlier["p_t_test"]) == (
        current["difference"],
        current["p_t_test"],
    )
    assert current["p"] < earlier["p"] < 0.05


def test_compare_matches_scipy_on_a_pair_that_the_report_lacks(
    own_items, wordnet, tmp_path, monkeypatch
):
    project = SimulatedProject(tmp_path, wordnet, configs=["hint_syn", "hint_ant"])
    project.add_experiment("own", "assertions", own_items, bootstrap=BootstrapSampler(4000, 0))
    monkeypatch.chdir(tmp_path)
    output = CliRunner().invoke(app, ["compare", "own/hint_syn", "own/hint_ant", "--json"]).stdout
    test, a, b = json.loads(output)["meteor"], read_meteor("hint_syn"), read_meteor("hint_ant")

    t_test = stats.ttest_rel(b.mean(), a.mean())
    assert test["difference"] == pytest.approx((b - a).mean(axis=None), abs=1e-3)
    assert test["p_t_test"] == pytest.approx(t_test.pvalue, abs=1e-4)
    assert test["interval_t_test"] == pytest.approx(list(t_test.confidence_interval()), abs=1e-3)
    stories = (b - a).mean(axis=1).groupby("story_id")
    bootstrap = stats.bootstrap(
        (stories.sum(), stories.size()),
        lambda sums, counts, axis: sums.sum(axis) / counts.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    )
    degrees = stories.ngroups - 1
    standard_error = bootstrap.standard_error * np.sqrt(stories.ngroups / degrees)
    expected = stats.t(degrees, test["difference"], standard_error)
    assert test["interval_bootstrap"] == pytest.approx(list(expected.interval(0.95)), abs=0.5)
    assert test["p_bootstrap"] == pytest.approx(2 * min(expected.cdf(0), expected.sf(0)), abs=0.03)
    assert (test["in_report"], test["p_holm"]) == (False, test["p"])


def test_compare_tests_seeds_against_the_score_of_an_outside_system(run_compare):
    result = run_compare("own/colleague", "own/hint", "--json")
    expected = stats.ttest_1samp(read_meteor("hint").mean(), read_meteor("colleague").mean().item())
    assert result["meteor"]["p_t_test"] == pytest.approx(expected.pvalue, rel=1e-2)
    assert "probe_exact_own" not in result
    reverse = run_compare("own/hint", "own/colleague", "--json")
    assert reverse["meteor"]["difference"] == -result["meteor"]["difference"] > 0


def test_compare_uses_the_bootstrap_alone_if_neither_side_has_seeds(run_compare):
    test = run_compare("own/copy", "own/colleague", "--json")["meteor"]
    assert (test["p_t_test"], test["significant"], test["note"]) == (None, True, None)


def test_compare_examples_are_the_items_that_differ_most(run_compare):
    examples = run_compare("own/none", "own/hint", "--json", "--examples=3")["examples"]
    differences = (read_meteor("hint") - read_meteor("none")).mean(axis=1).droplevel("story_id")
    expected = differences.sort_values(key=abs, ascending=False)[:3]
    assert {item["id"]: item["difference"] for item in examples} == pytest.approx(
        dict(expected), abs=1e-3
    )
    assert examples[0]["source_ids"] == [f"row-{expected.index[0]}"]

    text = run_compare("own/none", "own/hint", "--examples=1")
    line = next(line for line in text.splitlines() if "seed 0:" in line)
    assert all(examples[0][side]["outputs"][0] in line for side in "ab")
    assert "No item differs" in run_compare("own/hint", "own/hint", "--examples=1")


def test_compare_leaves_out_metrics_whose_items_differ(run_compare):
    result = run_compare("own/hint", "control/hint", "--json")
    assert {"meteor", "validation_meteor"} <= set(result)
    assert "probe_exact_own" not in result


def test_compare_pairs_another_test_set_with_its_own_experiment(run_compare):
    result = run_compare("own/hint", "other/hint", "--json", "--examples=1")
    summary = pd.read_json("metrics/summary.json")["own"]["hint"]
    assert result["meteor"]["a"] == pytest.approx(summary["test_other_meteor"], abs=1e-3)
    assert len(result["examples"]) == 1


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("hint", "a side must be [REVISION:]EXPERIMENT/CONFIG, got 'hint'"),
        ("absent/hint", "unknown experiment 'absent'; choose from control, fewer,"),
        (
            "own/absent",
            "unknown configuration 'absent'; choose from none, hint, hint_syn, colleague",
        ),
        ("seeds/hint", "seeds are not paired: own/none has [0, 1, 2] and seeds/hint has [0, 5]"),
        ("fewer/hint", "were scored on different test items: 40 items and 30"),
        ("shifted/hint", "were scored on different test items: 40 each, with different stories"),
        ("resampled/hint", "`bootstrap` is {resamples: 200, seed: 0} for own/none and"),
    ],
)
def test_compare_rejects_a_bad_side_in_one_line(run_compare, side, message):
    with pytest.raises(HintingError) as error:
        run_compare("own/none", side)
    (line,) = str(error.value).splitlines()
    assert message in line
