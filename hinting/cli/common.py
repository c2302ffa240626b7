"""Arguments, options and model loading shared by the CLI commands."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hinting.core.config import Precision

if TYPE_CHECKING:
    from hinting.inference.model import Model

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A model directory or hub id.")]
PrecisionOption = Annotated[Precision, typer.Option(help="auto selects bf16 if it is supported.")]
VerifyOption = Annotated[bool, typer.Option("--verify", help="Add each answer's plausibility.")]
VerifierOption = Annotated[
    Path | None,
    typer.Option("--verifier", metavar="DIRECTORY", help="Instead of the default verifier."),
]
PROFILE_HELP = "demo, single, small, medium, alignment, verifier or paper."
STORY_OPTION = typer.Option(metavar="TEXT", help="Text, or a JSON list of sentences.")


def load_model_for_cli(
    model: str, precision: Precision, verify: bool = False, verifier_directory: Path | None = None
) -> "Model":
    """Load `model`, a directory or a hub id, with a verifier if either argument asks for one."""
    with prepare_inference():
        from hinting.inference.model import load
        from hinting.verification.verifier import load_verifier

        verifier = load_verifier(verifier_directory) if verify or verifier_directory else None
        return load(model, precision, verifier)


@contextmanager
def prepare_inference() -> Iterator[None]:
    """Configure the process, and load models in the block without garbage collection."""
    gc.disable()  # Importing torch creates millions of long-lived objects that need no collection.
    from hinting.modeling.device import configure_runtime

    configure_runtime()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
