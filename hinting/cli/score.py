import json
from pathlib import Path
from typing import Annotated

import typer

from hinting.data.registry import DATA_KEYS


def score(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"{', '.join(DATA_KEYS)}.")],
    predictions: Annotated[
        Path, typer.Option(metavar="FILE", help="JSON Lines, CSV or Parquet: `id` and `output`.")
    ],
    references: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The test file. The pipeline's predictions need none."),
    ] = None,
) -> None:
    """Score anyone's outputs as the pipeline does, and print JSON.

    The ids are those that `hinting inspect TASK` prints for the references.
    """
    from hinting.evaluation.score_files import score_files

    typer.echo(json.dumps(score_files(task, references, predictions), indent=2))
