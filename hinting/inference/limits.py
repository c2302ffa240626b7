"""Size and concurrency limits for inference requests."""

from hinting.core.errors import HintingError

MAX_STORY_CHARACTERS = 100_000
MAX_HINT_CHARACTERS = 1_000
MAX_KEYWORDS = 8
MAX_GRAPH_DEPTH = 3
MAX_GRAPH_QUESTIONS = 5_000
MAX_PNG_NODES = 600
MAX_SERVED_GRAPH_QUESTIONS = 500
MAX_REQUEST_BYTES = 1_000_000
MAX_CONCURRENT_REQUESTS = 64


def check_limit(limit: int, size: int, description: str, unit: str) -> None:
    """Raise `HintingError` if `size` exceeds `limit`.

    Args:
        limit: The maximum allowed size.
        size: The actual size.
        description: The subject of the error message, such as "the story".
        unit: The unit of `size` and `limit`, such as "characters".
    """
    if size > limit:
        raise HintingError(f"{description} has {size:,} {unit}, and the limit is {limit:,}")
