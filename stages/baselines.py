"""Answer an experiment's queries without a model."""

from hinting.core.fileio import write_text
from hinting.core.params import ParamsFile
from hinting.core.paths import PLACEHOLDER_NAME, PLACEHOLDER_TEXT, ExperimentPaths
from hinting.data.io.parquet import from_row, read_examples, read_rows, to_row, write_rows
from hinting.evaluation.predictions import QUERY_COLUMNS, QueryGroup
from hinting.evaluation.systems.baselines import BaselinePredictor
from hinting.tasks.registry import TASKS
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    task, paths = TASKS[params.get(f"experiments.{experiment}.task")], ExperimentPaths(experiment)
    predictor = BaselinePredictor(task, read_examples(paths.get_split_path("train")))
    all_queries, rows = list(read_rows(paths.queries)), []
    all_splits = dict.fromkeys(["test", "validation", *(query["split"] for query in all_queries)])
    for split in (split for split in all_splits if split != "showcase"):
        queries = [query for query in all_queries if query["split"] == split]
        for name, predictions in predictor.predict_items(list(map(from_row, queries))).items():
            rows += [
                to_row(
                    example, baseline=name, output=output, **QueryGroup.from_row(query)._asdict()
                )
                for query, (example, output) in zip(queries, predictions, strict=True)
            ]
    write_rows(paths.baselines, rows, baseline="string", output="string", **QUERY_COLUMNS)
    write_text(paths.systems_directory / PLACEHOLDER_NAME, PLACEHOLDER_TEXT)


if __name__ == "__main__":
    run_stage(main)
