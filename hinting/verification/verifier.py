"""`hinting.load_verifier`, and the `Verifier` that it returns."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from types import NoneType

from hinting.core.errors import HintingError, add_error_context, check_type
from hinting.verification.inputs import StoryText, validate_pair
from hinting.verification.linear_head import LinearHead
from hinting.verification.pair_encoder import PairEncoder, TextPair

DEFAULT_DIRECTORY = Path(__file__).with_name("default")
"""The output of the `verifier` profile."""


def load_verifier(directory: str | Path | None = None) -> "Verifier":
    """Load the verifier in `directory`, or the default one. Its encoder may be downloaded."""
    check_type("the verifier", directory, str, Path, NoneType)
    return Verifier(LinearHead.from_directory(Path(directory or DEFAULT_DIRECTORY)))


class Verifier:
    """Gives a statement about a story a plausibility from 0 to 1. It is thread-safe."""

    def __init__(self, head: LinearHead) -> None:
        self._head = head
        self._encoder = PairEncoder(head.encoder)
        if len(head.weights) != self._encoder.feature_count:
            raise HintingError(
                f"the verifier has {len(head.weights)} weights, "
                f"but {head.encoder} gives {self._encoder.feature_count} features"
            )

    def verify(self, story: StoryText, statement: str) -> float:
        """Return the plausibility of `statement`. `story` is text, or a list of sentences."""
        pair = validate_pair(story, statement)
        self.check_lengths([pair], [""])
        return self.compute_plausibilities([pair])[0]

    def verify_batch(self, pairs: Iterable[tuple[StoryText, str]]) -> list[float]:
        """Like `verify`, for each (story, statement). All are validated before any is scored."""
        check_type("pairs", pairs, Iterable)
        valid_pairs, locations = [], []
        for number, pair in enumerate(pairs, 1):
            locations.append(f"pair {number}")
            with add_error_context(locations[-1]):
                if not isinstance(pair, tuple | list) or len(pair) != 2:
                    raise HintingError("expected a story and a statement")
                valid_pairs.append(validate_pair(*pair))
        self.check_lengths(valid_pairs, locations)
        return self.compute_plausibilities(valid_pairs)

    def fits_encoder(self, pair: TextPair) -> bool:
        return self._encoder.count_tokens([pair])[0] <= self._encoder.max_tokens

    def check_lengths(self, pairs: Sequence[TextPair], locations: Sequence[str]) -> None:
        """Raise `HintingError`, which starts with the pair's location, if one is too long."""
        limit = self._encoder.max_tokens
        for count, location in zip(self._encoder.count_tokens(pairs), locations, strict=True):
            if count > limit:
                raise HintingError(
                    f"{location and f'{location}: '}the story and the statement take {count} "
                    f"tokens, and the verifier's limit is {limit}"
                )

    def compute_plausibilities(self, pairs: Sequence[TextPair]) -> list[float]:
        """Score `pairs` that have passed `validate_pair` and `check_lengths`."""
        distinct_pairs = list(dict.fromkeys(pairs))
        values = self._head.compute_probabilities(self._encoder.encode_pairs(distinct_pairs))
        by_pair = dict(zip(distinct_pairs, values.tolist(), strict=True))
        return [by_pair[pair] for pair in pairs]
