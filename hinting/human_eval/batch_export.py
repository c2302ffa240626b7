"""The items to rate, as one CSV file that is both a spreadsheet and a Mechanical Turk batch."""

import base64
import csv
import json
from collections.abc import Sequence
from pathlib import Path
from random import Random

from hinting.core.datatypes import Example, compute_stable_hash
from hinting.core.fileio import atomic_write, write_text
from hinting.core.paths import Run
from hinting.human_eval.ratings import RATING_LABELS, RatingItem
from hinting.human_eval.summary import read_unhinted_outputs
from hinting.tasks.base import Task

BATCH_PATH, TEMPLATE_PATH = Path("study/batch.csv"), Path("study/template.html")


def sample_items(
    runs: Sequence[Run], item_count: int, seed: int
) -> list[tuple[RatingItem, Example]]:
    """Return every run's unhinted output for the same `item_count` test items, shuffled."""
    outputs, rng = {run: read_unhinted_outputs(run) for run in runs}, Random(f"study {seed}")
    shared_ids = sorted(set.intersection(*map(set, outputs.values())))
    sampled = []
    for example_id in rng.sample(shared_ids, min(item_count, len(shared_ids))):
        for run in runs:
            example, output = outputs[run][example_id]
            # It starts with a letter, so that no spreadsheet converts it to a number.
            blind_id = f"i{compute_stable_hash(f'{run.name} {example_id} {output}')}"
            item = RatingItem(blind_id, run.experiment, run.variant, run.seed, example_id, output)
            sampled.append((item, example))
    rng.shuffle(sampled)
    return sampled


def write_batch(task: Task, sampled: Sequence[tuple[RatingItem, Example]]) -> None:
    """Write the sheet and the template, unless they exist: users fill in one and edit the other."""
    if not BATCH_PATH.exists():
        rows = [_build_row(task, number, *pair) for number, pair in enumerate(sampled, 1)]
        # Excel needs the byte-order mark. Turk adds it to the first column's name, which is unused.
        with (
            atomic_write(BATCH_PATH) as path,
            path.open("w", encoding="utf-8-sig", newline="") as file,
        ):
            csv.writer(file).writerows(
                [rows[0], *(map(_escape_formula, row.values()) for row in rows)]
            )
    if not TEMPLATE_PATH.exists():
        template = Path(__file__).with_name(TEMPLATE_PATH.name)
        write_text(TEMPLATE_PATH, template.read_text(encoding="utf-8"))


def _build_row(task: Task, number: int, item: RatingItem, example: Example) -> dict[str, str]:
    statements = task.format_statements(example, item.output)
    relation = task.relations.get(example.relation)
    topic = relation.description if relation else example.relation
    payload = {
        "story": example.story.sentences,
        "index": example.sentence_index,
        "topic": topic,
        "statements": statements,
    }
    return {
        "row": str(number),
        "item": item.item,
        "story": " ".join(example.story.sentences),
        "sentence": example.sentence,
        "topic": topic,
        "statement": " ".join(statements),
        "rating": "",
        "rater": "",
        "scale": ", ".join(f"{value} {meaning}" for value, meaning in RATING_LABELS.items()),
        # Turk inserts cells into the template without escaping, so the template reads only this.
        "payload": base64.b64encode(json.dumps(payload).encode()).decode(),
    }


def _escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would evaluate."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
