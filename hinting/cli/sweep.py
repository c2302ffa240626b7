from pathlib import Path
from typing import Annotated

import typer

_DEFAULT_METRICS = ["validation_bleu", "validation_meteor", "validation_probe_exact_own"]


def sweep(
    key: Annotated[str, typer.Argument(help="A key of params.yaml, such as hint.p.")],
    values: Annotated[list[str], typer.Argument(help="Its values, in `dvc exp run -S` syntax.")],
    metrics: Annotated[
        list[str], typer.Option("--metric", metavar="NAME", help="A metric to plot; repeatable.")
    ] = _DEFAULT_METRICS,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", "-S", metavar="KEY=VALUE", help="An override for every run; repeatable."
        ),
    ] = None,
) -> None:
    """Run a DVC experiment for each value of a parameter, and plot metrics against it."""
    from hinting.experiments.sweep import run_sweep

    plot_path = run_sweep(Path(), key, values, overrides or [], metrics)
    typer.echo(f"The plot is {plot_path}, and every score is in {plot_path.with_suffix('.csv')}.")
