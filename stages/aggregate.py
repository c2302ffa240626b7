"""Combine the scores of all runs into means and significance tests."""

from pathlib import Path

import pandas as pd

from hinting.alignment.config import DEFAULT_METHOD
from hinting.core.fileio import write_json, write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import METRICS_DIRECTORY
from hinting.evaluation.contrasts import (
    compare_with_other_systems,
    compare_with_plain_hints,
    compare_with_unhinted,
)
from hinting.evaluation.predictions import ONE_REFERENCE
from hinting.evaluation.run_scores import (
    TRAINING_METRICS,
    collect_run_scores,
    read_score_tables,
    tabulate_means,
)
from hinting.evaluation.significance import summarize_runs
from stages import run_stage

PLOTTED_METRICS = ("bleu", "meteor", "rougeL", "control_bleu", "probe_exact_foreign")
"""The columns of `scores.csv`, which `dvc plots` reads."""
COMPARED_METRICS = ("bleu", "meteor", "rougeL", "inferred_bleu", "inferred_meteor")
"""The metrics of `comparisons.csv`. The main test set is the same for both alignment methods."""


def main(params: ParamsFile) -> None:
    experiments = params.get("experiments")
    scores = read_score_tables(Path(), experiments)
    runs = collect_run_scores(Path(), scores)
    overall = runs[~runs["metric"].isin(scores["metric"][scores["dimension"].notna()])]
    write_json(METRICS_DIRECTORY / "summary.json", summarize_runs(overall))
    tested = overall[~overall["metric"].isin(TRAINING_METRICS)]
    untrained = scores[scores["seed"].isna()]
    compared_runs, references = (
        # `one_reference` is scored against other references than a model is.
        table[table["metric"].isin(COMPARED_METRICS) & (table["config"] != ONE_REFERENCE)]
        for table in (tested, untrained)
    )
    tables = {
        "runs": runs.drop(columns="resamples"),
        "baselines": untrained[["experiment", "config", "metric", "value", "kind"]],
        "significance": compare_with_unhinted(tested),
        "rewording": compare_with_plain_hints(tested),
        "comparisons": compare_with_other_systems(
            compared_runs, references, experiments, params.get("align.method", DEFAULT_METHOD)
        ),
        "scores": tabulate_means(pd.concat([overall, untrained]), PLOTTED_METRICS),
    }
    for name, table in tables.items():
        text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(METRICS_DIRECTORY / f"{name}.csv", text)


if __name__ == "__main__":
    run_stage(main)
