"""Write the inputs that each model of an experiment will decode."""

from hinting.core.params import ParamsFile
from hinting.core.paths import ExperimentPaths
from hinting.data.io.parquet import read_examples, to_row, write_rows
from hinting.evaluation.predictions import QUERY_COLUMNS
from hinting.evaluation.queries import QueryBuilder, QueryConfig
from hinting.hints.transforms import WordSubstituter
from hinting.tasks.registry import TASKS
from hinting.text.wordnet import WordNet
from stages import run_stage


def main(params: ParamsFile, experiment: str) -> None:
    task = TASKS[params.get(f"experiments.{experiment}.task")]
    builder = QueryBuilder(task, params.load("queries", QueryConfig), WordSubstituter(WordNet()))
    paths = ExperimentPaths(experiment)
    names = ("validation", "test", "showcase", *paths.list_extra_test_splits())
    splits = {name: read_examples(paths.get_split_path(name)) for name in names}
    queries = builder.build_queries(
        splits.pop("validation"), splits.pop("test"), splits.pop("showcase"), splits
    )
    rows = (to_row(example, **group._asdict()) for group, example in queries)
    write_rows(paths.queries, rows, **QUERY_COLUMNS)


if __name__ == "__main__":
    run_stage(main)
