"""The `hinting` command. Each verb imports what it needs when it runs, to keep `--help` quick."""

import signal
import sys

import typer

from hinting.cli import (
    compare,
    diff,
    graph,
    infer,
    init,
    inspect,
    profile,
    run,
    score,
    serve,
    study,
    sweep,
    upgrade,
    verify,
)
from hinting.cli.project_code import exec_project_code
from hinting.core.errors import exit_on_error
from hinting.core.logging_config import configure_logging
from hinting.core.openmp import limit_spin_waiting

app = typer.Typer(
    help="Can language models take a hint? The experiment itself runs with `dvc repro`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(infer.infer, graph.graph, verify.verify, serve.serve),
    *(init.init, upgrade.upgrade, profile.profile, run.run, sweep.sweep),
    *(compare.compare, diff.diff, inspect.inspect, score.score),
):
    app.command()(command)
app.add_typer(study.study, name="study")


def main() -> None:
    configure_logging()
    limit_spin_waiting()
    # An exception, unlike the default action, stops child processes and removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with exit_on_error():
        if sys.argv[1:2] != ["upgrade"]:  # It replaces the project's code with this one.
            exec_project_code()
        sys.argv[0] = "hinting"  # DVC names the holder of a lock by it.
        app(prog_name="hinting")
