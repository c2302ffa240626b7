"""Size and concurrency limits for inference requests."""

from hinting.core.input_errors import InputError

MAX_STORY_CHARACTERS = 100_000
MAX_HINT_CHARACTERS = 1_000
MAX_KEYWORDS = 8
MAX_GRAPH_DEPTH = 3
MAX_GRAPH_QUESTIONS = 5_000
MAX_PNG_NODES = 600
MAX_SERVED_GRAPH_QUESTIONS = 500
MAX_REQUEST_BYTES = 1_000_000
MAX_CONCURRENT_REQUESTS = 64


def check_limit(limit: int, size: int, description: str, unit: str, **details: str) -> None:
    """Raise `InputError` if `size` exceeds `limit`.

    Args:
        limit: The maximum allowed size.
        size: The actual size.
        description: The subject of the error message, such as "the story".
        unit: The unit of `size` and `limit`, such as "characters".
        **details: Further details of the error, such as its `field`.
    """
    if size > limit:
        message = f"{description} has {size:,} {unit}, and the limit is {limit:,}"
        raise InputError(message, "limit_exceeded", size=size, limit=limit, unit=unit, **details)
