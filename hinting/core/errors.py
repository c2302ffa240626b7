"""`HintingError`, which is reported to users without a traceback, and related utilities."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager


class HintingError(Exception):
    """An error that the user can fix. The message states its location and cause."""


@contextmanager
def add_error_context(location: str) -> Iterator[None]:
    """Prefix `location`, such as a file and row, to any `HintingError` raised in the block."""
    try:
        yield
    except HintingError as error:
        raise HintingError(f"{location}: {error}") from error


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit with status 1 and the message of any `HintingError` or `OSError` raised in the block."""
    try:
        yield
    except (HintingError, OSError) as error:
        sys.exit(f"error: {error}")


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    """Raise `HintingError` unless `name` is in `choices`. `kind` is a noun such as `task`."""
    if name not in choices:
        raise HintingError(f"unknown {kind} {name!r}; choose from {', '.join(choices)}")


def check_type(name: str, value: object, *types: type) -> None:
    """Raise `HintingError` unless `value`, the argument `name`, is an instance of one of `types`.

    A bool is not accepted as a number.
    """
    if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
        expected = " or ".join(allowed_type.__name__ for allowed_type in types).replace(
            "NoneType", "None"
        )
        raise HintingError(f"{name} must be of type {expected}, got {ascii(value)[:60]}")
