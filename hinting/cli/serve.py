from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from hinting.cli.common import PrecisionOption, VerifierOption, load_model_for_cli
from hinting.core.errors import HintingError


def serve(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Directories or hub ids.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 7860,
    precision: PrecisionOption = "auto",
    verifier_directory: VerifierOption = None,
    no_verifier: Annotated[
        bool, typer.Option("--no-verifier", help="Load no verifier, and show no plausibility.")
    ] = False,
) -> None:
    """Serve a web UI and an HTTP API for these models, on the loopback interface only."""
    if not find_spec("fastapi"):
        raise HintingError("serve requires the `web` extra: in a checkout, pip install '.[web]'")
    if verifier_directory and no_verifier:
        raise HintingError("--verifier cannot be combined with --no-verifier")
    names = [Path(model).name or model for model in models]
    names = names if len(set(names)) == len(names) else models
    models_by_name = {
        name: load_model_for_cli(model, precision)
        for name, model in zip(names, models, strict=True)
    }

    from hinting.verification.verifier import load_verifier
    from hinting.web.server import build_app, run_server

    load_verifier_once = cache(partial(load_verifier, verifier_directory))
    if verifier_directory:  # The default one, which may need a download, is loaded on first use.
        load_verifier_once()
    run_server(build_app(models_by_name, None if no_verifier else load_verifier_once), port)
