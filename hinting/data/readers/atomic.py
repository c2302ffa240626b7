"""Reader for ATOMIC's CSV files, in which an event spans rows with a JSON list per relation."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hinting.data.io.rows import Row, clean_text
from hinting.data.io.tabular import ReadResult, iter_text_files
from hinting.tasks.paracomet import TEMPLATES


@dataclass(frozen=True, slots=True)
class AtomicEvent:
    """An ATOMIC event and its inferences."""

    text: str
    inferences: Mapping[str, tuple[str, ...]]
    """Inferences by relation name."""


def normalize_inference(inference: str) -> str:
    """Return a deduplication key that ignores case and trailing periods or exclamation marks."""
    return inference.casefold().rstrip(".! ")


def read_atomic(path: Path) -> ReadResult[AtomicEvent]:
    """Read the events at `path`, dropping and counting duplicate, empty and "none" inferences."""
    read_result = ReadResult[AtomicEvent]()
    events: dict[str, dict[str, dict[str, str]]] = defaultdict(
        lambda: {relation: {} for relation in TEMPLATES}
    )
    for file in iter_text_files(path):
        for row in file.iter_rows("event", *map(str.lower, TEMPLATES)):
            read_result.counts["read_rows"] += 1
            for relation, unique_inferences in events[row["event"]].items():
                for inference in _parse_inferences(row, relation):
                    key = normalize_inference(inference)
                    if key == "none" or not any(map(str.isalnum, key)):
                        read_result.counts["none_inferences"] += 1
                    elif key in unique_inferences:
                        read_result.counts["repeated_inferences"] += 1
                    else:
                        read_result.counts["inferences"] += 1
                        unique_inferences[key] = inference.rstrip(". ")
    for text, relations in events.items():
        inferences = {relation: tuple(unique.values()) for relation, unique in relations.items()}
        read_result.records.append(AtomicEvent(text, inferences))
    read_result.counts["events"] = len(events)
    return read_result.require_records(path, "ATOMIC events")


def _parse_inferences(row: Row, relation: str) -> list[str]:
    cell = row.get_raw(relation.lower()).strip() or "[]"
    try:
        inferences = json.loads(cell)
        "".join(inferences).encode()  # Raises for a non-string or an unpaired surrogate.
    except (ValueError, TypeError, RecursionError):
        inferences = None
    if not isinstance(inferences, list):
        raise row.make_error(f"`{relation}` is not a JSON list of strings: {cell[:60]}")
    return [" ".join(clean_text(inference).split()) for inference in inferences]
