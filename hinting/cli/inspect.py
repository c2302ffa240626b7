import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from hinting.data.registry import READERS, load_reader

logger = logging.getLogger(__name__)


def inspect(
    data_format: Annotated[str, typer.Argument(metavar="FORMAT", help=f"{', '.join(READERS)}.")],
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A file, zip archive or directory.")],
) -> None:
    """Print the records that the pipeline reads from a file as JSON Lines, and count them."""
    result = load_reader(data_format)(path)
    for record in result.records:
        fields = {key.removeprefix("sentence_"): value for key, value in asdict(record).items()}
        for name in ("hint", "partial_hints"):
            fields.pop(name, None)
        split = {"split": result.splits[record.id]} if result.splits else {}
        typer.echo(json.dumps(fields | split))
    for message in result.skipped:
        logger.warning("skipped %s", message)
    for name, count in result.counts.items():
        logger.info("%s: %d", name.replace("_", " "), count)
