"""A command-line flag for each field of `DecodingConfig`."""

from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from hinting.generation.config import DecodingConfig


def add_decoding_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the `**options` of `command` by the flags, in the signature that Typer reads."""
    parameters = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    for field in fields(DecodingConfig):
        option = typer.Option(f"--{field.name.replace('_', '-')}", help=field.metadata["help"])
        annotation: Any = Annotated[field.type, option]
        parameters.append(
            Parameter(
                field.name, Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
            )
        )
    command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    return command
