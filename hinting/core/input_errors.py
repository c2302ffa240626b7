"""`InputError`: an invalid question, with the data from which the web UI words its own message."""

from typing import Any

from hinting.core.errors import HintingError


class InputError(HintingError):
    """An invalid input of inference.

    Args:
        message: The message, in the terms of the library and the command line.
        code: The key of its message in the web UI. Unpickling passes only `message`.
        **details: The values that a message for `code` needs.
    """

    def __init__(self, message: str, code: str | None = None, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.details = details
