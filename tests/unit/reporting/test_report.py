"""Tests of the report, on scores that the aggregate stage has processed."""

import json
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sacrebleu import sentence_bleu

from hinting.core.errors import HintingError
from hinting.core.fileio import write_text
from hinting.core.params import PARAMS_PATH, ParamsFile
from hinting.core.paths import list_runs
from hinting.data.readers.paracomet import read_paracomet_gold
from hinting.evaluation.metrics.keys import MetricKey
from hinting.evaluation.score_files import score_files
from hinting.reporting.blocks import Table
from hinting.reporting.cells import format_seed_values
from hinting.reporting.figures import plot_sweep
from hinting.reporting.latex import write_latex_tables
from hinting.reporting.results import ReportData
from hinting.reporting.sections.summary import render_effects, summarize_baselines
from hinting.reporting.tables import build_score_table
from hinting.text.wordnet import WordNet
from stages import aggregate
from tests.unit.reporting.simulated_project import SimulatedProject
from tests.utils.tiny_models import SAMPLE


def test_summary_section_reflects_aggregated_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, directory = np.random.default_rng(0), Path("outputs/scores/e")
    directory.mkdir(parents=True)

    def make_rows(metric, variant, values, story_noise):
        seeds = range(len(values)) if variant in ("none", "hint") else [None]
        return [
            (variant, seed, seed and 1, metric, value, rng.normal(value, story_noise, 500))
            for seed, value in zip(seeds, values, strict=True)
        ]

    quality_rows = [
        *make_rows("meteor", "none", [10, 11, 12], 9),
        # Significant over seeds, but not over stories.
        *make_rows("meteor", "hint", [13, 14.1, 14.9], 9),
        *make_rows("meteor", "copy", [12], 1),
        *make_rows("meteor", "one_reference", [80], 1),
        *make_rows("bleu", "none", [0, 0, 0], 0),
        *make_rows("bleu", "hint", [0, 0, 0], 0),
        *make_rows("bleu2", "none", [1, 2, 3], 0),
        *make_rows("bleu2", "hint", [1, np.nan, 3], 0),
    ]
    control_rows = make_rows("control", "none", [20, 21, 22], 1) + make_rows(
        "control", "hint", [69, 71, 73], 1
    )
    for name, rows in (("quality", quality_rows), ("control", control_rows)):
        columns = ["config", "seed", "epoch", "metric", "value", "resamples"]
        pd.DataFrame(rows, columns=columns).assign(dimension=None, kind="baseline").to_parquet(
            directory / f"{name}.parquet"
        )
    for run in list_runs("e", ["none", "hint"], [0, 1, 2]):
        write_text(
            run.loss_curve_path, f"step,split,loss\n1,validation,9\n2,validation,{run.seed}\n"
        )
        run.train_set_path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"epoch": [1, 1, 2, 2]}).to_parquet(run.train_set_path)
    write_text(PARAMS_PATH, "experiments: {e: {}}\nalign: {method: heuristic}\n")
    aggregate.main(ParamsFile())
    summary = json.loads(Path("metrics/summary.json").read_bytes())["e"]["hint"]
    assert [summary[name] for name in ("validation_loss", "train_examples", "bleu2")] == [
        1,
        4,
        None,
    ]

    results = ReportData({"e": {"task": "glucose"}}, ["none", "hint"], [0, 1, 2], {}, "heuristic")
    labels = {name: name for name in ("bleu", "meteor", "control")}
    table, legend = render_effects(results, labels | {"bleu2": "bleu2"})
    assert table.rows == [["e", "hint vs none", "+0.0†", "+3.0", "+50.0*", "undefined"]]
    assert "Significant (1 of 2 tested)" in legend
    assert "† Not tested: no variance, or undefined." in legend
    table = build_score_table(results, "", "", ["e"], {MetricKey("bleu2"): "b"})
    assert table.rows == [["e", "none", "2.0 ± 2.5"], ["e", "hint", "undefined"]]
    assert "1 of 2 configurations" in summarize_baselines(results, "e")
    assert "12.0 (`copy`)" in summarize_baselines(results, "e")

    for file in directory.iterdir():  # Without the `none` variant there are no comparisons.
        pd.read_parquet(file).query("config != 'none'").to_parquet(file)
    aggregate.main(ParamsFile())
    hint_only_results = ReportData({"e": {}}, ["hint"], [0, 1, 2], {}, "heuristic")
    assert list(render_effects(hint_only_results, {"meteor": "meteor"})) == []


@pytest.mark.parametrize(
    ("values", "expected"),
    [([36.6], "36.6"), ([36.6, 97.8], "36.6, 97.8"), ([1, 2, 3], "2.0 ± 2.5"), ([5, 5, 5], "5.0")],
)
def test_cell_has_an_interval_only_from_three_seeds(values, expected):
    assert format_seed_values(values) == expected


def test_report_on_own_data_omits_the_papers_tasks(simulated_project):
    report = simulated_project.report
    for text in ("GLUCOSE", "ParaCOMET", "paper", "control BLEU", "rating", "not results", "holds"):
        assert text not in report
    assert "Caveats" not in report
    assert "| own | hint_syn vs hint |" in report
    assert "### Against `hint`" in report
    assert "From seed 0, on items of the validation set." in report


def test_report_tests_dense_alignment_against_the_heuristic_and_baselines(tmp_path, wordnet):
    items = read_paracomet_gold(SAMPLE / "gold_set.jsonl").records
    project = SimulatedProject(tmp_path, wordnet, configs=["none", "hint"])
    project.add_experiment("heuristic", "paracomet", items)
    project.add_experiment("dense", "paracomet", items, error_rate=0)
    project.params["experiments"]["dense"]["align_method"] = "dense"
    report = project.write_report().report

    summary = next(line for line in report.splitlines() if line.startswith("- dense: "))
    assert summary.endswith("same configuration of heuristic, and 2 of them significantly.")
    means = json.loads((tmp_path / "metrics/summary.json").read_bytes())
    difference = means["dense"]["hint"]["meteor"] - means["heuristic"]["hint"]["meteor"]
    section = report.partition("### Against the other alignment method")[2]
    assert f"| dense | METEOR | hint | {difference:+.2f} |" in section
    assert "| detectable |" in section
    assert "| heuristic | METEOR | none |" in report.partition("### Against the best baseline")[2]


def test_report_counts_truncated_texts_and_names_runtime_differences(tmp_path, wordnet, own_items):
    run_columns = {
        "none": {"train_device": "cpu", "train_threads": 2, "is_cut": False, "hit_limit": False},
        "hint": {"train_device": "cuda", "train_threads": 8, "is_cut": True, "raw_output": "Sure"},
        "hint_syn": {"train_device": "cpu", "train_threads": 2, "hit_limit": True},
    }
    lengths = {"longest_target_tokens": 70, "truncated_train_targets": 0, "cropped_train_inputs": 0}
    lengths |= {"truncated_test_targets": 7, "cropped_test_inputs": 1200}
    project = SimulatedProject(tmp_path, wordnet, seeds=[0])
    project.add_experiment(
        "e", "assertions", own_items[:12], run_columns=run_columns, lengths=lengths
    )
    section = project.write_report().report.partition("### Caveats")[2].partition("\n## ")[0]

    items = pd.read_parquet(tmp_path / "outputs/scores/e/items.parquet").query("config == 'hint'")
    assert set(items["raw_output"]) == {"Sure"}
    assert [line for line in section.splitlines() if re.match(r"\| e[ /]", line)] == [
        "| e | test | 7 | 1,200 |",
        f"| e | hint | {len(items)} | {len(items)} | 0 |",
        f"| e | hint_syn | {len(items)} | 0 | {len(items)} |",
        "| e/none | e/hint | cpu and cuda, 2 and 8 threads |",
        "| e/hint | e/hint_syn | cuda and cpu, 8 and 2 threads |",
    ]


def test_report_counts_empty_and_filtered_outputs(tmp_path, wordnet, own_items):
    project = SimulatedProject(tmp_path, wordnet, configs=["none"], seeds=[0])
    project.add_experiment("e", "assertions", own_items[:12])
    path = tmp_path / "outputs/systems/e/colleague.parquet"
    rows = pd.read_parquet(path).assign(is_filtered=False)
    rows.loc[:2, "output"], rows.loc[2:3, "is_filtered"] = "", True
    rows.to_parquet(path)
    expected = (
        "| empty | filtered |\n| --- | --- | ---: | ---: | ---: |\n| e | colleague | 12 | 3 | 2 |"
    )
    assert expected in project.write_report().report


def test_report_shows_outside_systems_and_other_test_sets(simulated_project):
    baselines = pd.read_csv(simulated_project.root / "metrics/baselines.csv")
    values = baselines.set_index(["config", "metric"])["value"]
    assert f"| own | colleague | {values['colleague', 'bleu']:.1f} |" in simulated_project.report
    section = simulated_project.report.partition("## Other test sets")[2].partition("\n## ")[0]
    assert f"| *baseline* | copy | {values['copy', 'test_other_bleu']:.1f} |" in section
    assert "| own | hint | " in section
    plotted = pd.read_csv(simulated_project.root / "metrics/scores.csv").set_index("system")
    assert plotted["meteor"]["own/colleague"] == pytest.approx(values["colleague", "meteor"], 1e-4)


def test_item_scores_average_to_the_runs_and_relations_scores(simulated_project):
    root = simulated_project.root
    items = pd.read_parquet(root / "outputs/scores/own/items.parquet")
    items = items.query("config == 'hint' and split == 'test'")
    runs = pd.read_csv(root / "metrics/runs.csv").query("config == 'hint'")
    for metric, condition, column, scale in (
        ("meteor", "unhinted", "meteor", 1),
        ("rougeL", "unhinted", "rougeL", 1),
        ("probe_exact_foreign", "foreign", "hint_followed", 100),
        ("probe_copied_syn", "syn", "hint_followed", 100),
    ):
        means = items[items["condition"] == condition].groupby("seed")[column].mean()
        expected = runs["value"][runs["metric"] == metric]
        assert list(scale * means) == pytest.approx(list(expected), abs=1e-3)
    item = items.query("condition == 'unhinted'").iloc[0]
    assert item["bleu"] == pytest.approx(
        sentence_bleu(item["output"], list(item["references"])).score
    )
    assert list(item["source_ids"]) == [f"row-{item['id']}"]

    relation = items.query("condition == 'unhinted' and relation == 'because'")
    row = next(line for line in simulated_project.report.splitlines() if "| because |" in line)
    _, item_count, _, hint_mean, *_ = row.strip("| ").split(" | ")
    assert (int(item_count), hint_mean) == (len(relation) / 6, f"{relation['meteor'].mean():.1f}")


def test_score_reads_the_pipelines_parquet(simulated_project, wordnet, monkeypatch):
    monkeypatch.chdir(simulated_project.root)
    monkeypatch.setattr(WordNet, "from_installed_package", lambda: wordnet)
    path = Path("outputs/predictions/own/hint-1.parquet")
    scores = pd.read_parquet("outputs/scores/own/quality.parquet")
    expected = scores.query("config == 'hint' and seed == 1 and epoch == 2").set_index("metric")
    for references in (None, SAMPLE / "assertions.csv", Path("outputs/scores/own/items.parquet")):
        actual = score_files("assertions", references, path)
        assert actual["items"] == 40
        for metric in ("bleu", "meteor", "rougeL"):
            assert actual[metric] == pytest.approx(expected["value"][metric], abs=1e-4)
    for task, outputs_path, message in (
        ("glucose", path, "is not an item of the task glucose"),
        ("assertions", Path("outputs/baselines/own.parquet"), "several systems"),
        ("assertions", Path("metrics/runs.csv"), "give --references"),
    ):
        with pytest.raises(HintingError, match=message):
            score_files(task, None, outputs_path)


def test_every_table_has_a_latex_file_and_every_figure_a_pdf(simulated_project):
    metrics = simulated_project.root / "metrics"
    assert len(list(metrics.glob("tables/*.tex"))) == simulated_project.report.count("\n| --- |")
    for name in ("scores", "losses"):
        content = (metrics / f"figures/{name}.pdf").read_bytes()
        assert content.startswith(b"%PDF")
        assert b"/Type3" not in content
        assert b"/CreationDate" not in content


SPECIAL_TEXTS = ["[a] 50% & $5 #1", r"*\input{x} ~^|<b>", "`a_b` _c_"]


def test_markdown_table_escapes_its_cells():
    table = Table("", "", ["name"], [[[text] for text in SPECIAL_TEXTS]], label_count=1)
    html = MarkdownIt().enable("table").render(table.to_markdown())
    assert [unescape(text) for text in re.findall("<td>([^<]*)</td>", html)] == SPECIAL_TEXTS


@pytest.mark.skipif(
    not shutil.which("pdftotext") or not shutil.which("pdflatex"),
    reason="needs pdflatex and pdftotext",
)
def test_latex_tables_compile_and_keep_text_literal(simulated_project, tmp_path, monkeypatch):
    def compile_to_text(root):
        options = ["-interaction=nonstopmode", f"-output-directory={tmp_path}"]
        subprocess.run(["pdflatex", *options, "metrics/tables.tex"], cwd=root, check=True)
        return subprocess.check_output(
            ["pdftotext", "-layout", tmp_path / "tables.pdf", "-"], text=True
        )

    assert "Paired tests against hint" in compile_to_text(simulated_project.root)
    monkeypatch.chdir(tmp_path)
    rows = [[text, "-1.0*"] for text in SPECIAL_TEXTS]
    write_latex_tables([Table("t", "100%\n}", ["a", "b"], [rows], 1)], Path("metrics/tables"))
    text = compile_to_text(tmp_path)
    for expected in ("100% }", "[a] 50% & $5 #1", r"*\input{x}", "|<b>", "−1.0"):
        assert expected in text


@pytest.mark.parametrize(("values", "expected"), [([1, 3], (1, 3)), ([1, 2, 3], (-0.4841, 4.4841))])
def test_sweep_plot_has_intervals(values, expected, tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr("hinting.reporting.figures.save_figure", lambda f, _: figures.append(f))
    runs = pd.DataFrame({"value": values, "seed": range(len(values))}).assign(
        experiment="e",
        config="hint",
        metric="bleu",
        setting="$\\frac{$",
        stories_low=0,
        stories_high=5,
    )
    plot_sweep(runs, "hint.p", ["bleu"], tmp_path / "sweep.png")
    figures[0].draw_without_rendering()  # It raises if the setting is parsed as mathematics.
    (axes,) = figures[0].axes
    assert tuple(axes.lines[-1].get_ydata()) == pytest.approx(expected, abs=1e-4)
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {0, 5}
