"""Combine the scores of all runs into means and significance tests."""

from pathlib import Path

import pandas as pd

from hinting.core.fileio import write_json, write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import METRICS_DIRECTORY
from hinting.evaluation.run_scores import (
    TRAINING_METRICS,
    collect_run_scores,
    read_score_tables,
    summarize_runs,
    tabulate_means,
)
from hinting.evaluation.statistics.contrasts import list_families, tabulate_tests
from hinting.evaluation.statistics.pairing import index_runs
from stages import run_stage

PLOTTED_METRICS = ("bleu", "meteor", "rougeL", "control_bleu", "probe_exact_foreign")
"""The columns of `scores.csv`, which `dvc plots` reads."""


def main(params: ParamsFile) -> None:
    experiments = params.get("experiments")
    scores = read_score_tables(experiments)
    runs = collect_run_scores(Path(), scores)
    overall = runs[~runs["metric"].isin(scores["metric"][scores["dimension"].notna()])]
    write_json(METRICS_DIRECTORY / "summary.json", summarize_runs(overall))
    tested = overall[~overall["metric"].isin(TRAINING_METRICS)]
    untrained = scores[scores["seed"].isna()]
    index = index_runs(tested) | index_runs(untrained)
    families = list_families(index, experiments, params.get("align.method"))
    tables = {
        "runs": runs[["experiment", "config", "seed", "metric", "value"]],
        "baselines": untrained[["experiment", "config", "metric", "value", "kind"]],
        **tabulate_tests(index, families),
        "scores": tabulate_means(pd.concat([overall, untrained]), PLOTTED_METRICS),
    }
    for name, table in tables.items():
        text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(METRICS_DIRECTORY / f"{name}.csv", text)


if __name__ == "__main__":
    run_stage(main)
