from pathlib import Path
from typing import Annotated

import typer

from hinting.cli.common import PROFILE_HELP


def profile(name: Annotated[str, typer.Argument(help=PROFILE_HELP)]) -> None:
    """Replace this project's params.yaml with a profile, and list the changes."""
    from hinting.project.profiles import BACKUP_PATH, apply_profile

    if changes := apply_profile(Path(), name):
        typer.echo("\n".join([*changes, f"The previous file is {BACKUP_PATH}."]))
    typer.echo(f"params.yaml now has the {name} profile.")
