from pathlib import Path
from typing import Annotated

import typer


def diff(
    base: Annotated[str, typer.Argument(help="A git revision or a DVC experiment's name.")],
    head: Annotated[str, typer.Argument(help="The revision to compare with it.")] = "HEAD",
) -> None:
    """Reproduce two revisions locally, and print their differences as Markdown.

    Exits with status 1 if a metric in `watch` regressed beyond its tolerance, was removed, or
    was scored on different items.
    """
    from hinting.experiments.diff import compare_revisions

    markdown, has_passed = compare_revisions(Path(), base, head)
    typer.echo(markdown.encode(), nl=False)  # UTF-8 in every locale.
    raise typer.Exit(0 if has_passed else 1)
