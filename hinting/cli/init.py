from pathlib import Path
from typing import Annotated

import typer

from hinting.cli.common import PROFILE_HELP


def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty directory.")],
    profile: Annotated[str, typer.Option(metavar="NAME", help=PROFILE_HELP)] = "demo",
) -> None:
    """Copy the pipeline and the library into a separate git and DVC project."""
    from hinting.project.scaffold import create_project

    create_project(directory, profile)
    typer.echo(f"Made a project with the {profile} profile. Run `hinting run` in {directory}.")
