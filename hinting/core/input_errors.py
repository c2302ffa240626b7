"""`InputError`: an invalid question, with the data from which the web UI words its own message."""

from typing import Any, Literal

from hinting.core.errors import HintingError

ErrorCode = Literal[
    "empty_text",
    "entity_not_found",
    "free_conflict",
    "hint_conflict",
    "input_too_long",
    "invalid_list",
    "limit_exceeded",
    "reserved_syntax",
    "sentence_out_of_range",
    "too_many_questions",
    "unwritable_text",
]


class InputError(HintingError):
    """An invalid input of inference.

    Args:
        message: The message, in the terms of the library and the command line.
        code: The type of the error. It has a default because unpickling passes only `message`.
        **details: The values that a message for `code` needs.
    """

    def __init__(self, message: str, code: ErrorCode | None = None, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.details = details
