from pathlib import Path
from typing import Annotated

import typer


def upgrade(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project.")] = Path(),
) -> None:
    """Bring a project's copy of the pipeline, and its params.yaml, to the installed version."""
    from hinting.core.errors import HintingError
    from hinting.project.upgrade import upgrade_project

    result = upgrade_project(directory)
    if result.has_new_params:
        typer.echo("Added the new keys to params.yaml.")
    if result.conflicts:
        typer.echo("\n".join(f"CONFLICT: {path}" for path in result.conflicts))
        raise HintingError(
            "your edits conflict with the new version. Resolve the conflicts, `git add` the files "
            "and `git commit`, or undo the upgrade with `git merge --abort`"
        )
    if result.has_new_code:
        typer.echo("Upgraded and committed. `hinting run --dry` lists the stages that will rerun.")
    else:
        typer.echo("The project's code is already that of the installed version.")
