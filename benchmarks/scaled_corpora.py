"""The public development sets, replicated to the size of the paper's corpora."""

from pathlib import Path

import pandas as pd

from hinting.data.io.tabular import iter_text_files
from hinting.data.readers.rocstories import read_stories

_RULE_COUNT, _STORY_COUNT, _EVENT_COUNT = 335_000, 98_000, 24_000


def write_scaled_corpora(raw_directory: Path, directory: Path, fraction: float) -> None:
    """Write `rules.csv`, `stories.csv` and `events.csv` at `fraction` of the paper's size.

    Each replica has its index in its text, which prevents cache hits between replicas.
    """

    def replicate_rows(table: pd.DataFrame, row_count: float) -> tuple[pd.DataFrame, pd.Series]:
        index = pd.RangeIndex(round(row_count))
        replica_ids = pd.Series(index // len(table), dtype=str)
        return table.iloc[index % len(table)].set_index(index), replica_ids

    def read_table(source: str, column: str) -> pd.DataFrame:
        files = iter_text_files(raw_directory / source)
        return pd.DataFrame(row.cells for file in files for row in file.iter_rows(column))

    # The full GLUCOSE file has no model prompt columns, and about five times as many stories.
    glucose = read_table("glucose_dev", "story").filter(regex="^(?!model)")
    rules, replica_ids = replicate_rows(glucose, _RULE_COUNT * fraction)
    replica_ids = (replica_ids.astype(int) % 5).astype(str)
    rules["story_id"] += replica_ids
    rules["story"] += " It was day " + replica_ids + "."
    rules.to_csv(directory / "rules.csv", index=False)

    real_stories = read_stories(raw_directory / "glucose_dev").records
    sentences = [story.sentences for story in real_stories if len(story.sentences) == 5]
    columns = [f"sentence{number}" for number in range(1, 6)]
    stories, replica_ids = replicate_rows(
        pd.DataFrame(sentences, columns=columns), _STORY_COUNT * fraction
    )
    stories = stories.apply(lambda column: column + " " + replica_ids)
    stories.to_csv(directory / "stories.csv", index_label="storyid")

    # The events are always at full size, so that retrieval time is proportional to `fraction`.
    atomic = read_table("atomic_dev_test", "event")
    row_count = _EVENT_COUNT * len(atomic) / atomic["event"].nunique()
    events, replica_ids = replicate_rows(atomic, row_count)
    events = events.assign(event=events["event"] + " x" + replica_ids)
    events.to_csv(directory / "events.csv", index=False)
