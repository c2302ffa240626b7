from pathlib import Path
from typing import Annotated

import typer

study = typer.Typer(help="The paper's rating study (Table 5).", no_args_is_help=True)


@study.command("draw")
def draw_batch(
    experiment: Annotated[str, typer.Option(metavar="NAME")] = "glucose_t5",
    items: Annotated[int, typer.Option(min=1, help="Test items for each configuration.")] = 75,
    seed: Annotated[int, typer.Option(help="Determines the items and their order.")] = 0,
) -> None:
    """Write a blind, shuffled batch of outputs to rate, and its Mechanical Turk template."""
    from hinting.human_eval.batch_export import BATCH_PATH, TEMPLATE_PATH
    from hinting.human_eval.ratings import KEY_PATH
    from hinting.human_eval.study import start_study
    from hinting.project.subprocess_utils import require_project, run_dvc

    require_project(Path())
    row_count = start_study(experiment, items, seed)
    run_dvc(Path(), "add", "--quiet", str(KEY_PATH))
    typer.echo(f"The {row_count} rows are in {BATCH_PATH}, and the template is {TEMPLATE_PATH}.")


@study.command("add")
def add_rating_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Filled-in sheets, or Turk results.")
    ],
) -> None:
    """Add ratings to the study. `dvc repro` then puts them into the report."""
    from hinting.human_eval.ratings import RATINGS_PATH
    from hinting.human_eval.study import add_ratings
    from hinting.project.subprocess_utils import require_project, run_dvc

    require_project(Path())
    counts = add_ratings(files)
    run_dvc(Path(), "add", "--quiet", str(RATINGS_PATH))
    for name, count in counts.items():
        typer.echo(f"{name}: {count}")
