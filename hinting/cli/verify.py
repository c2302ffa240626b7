import json
from pathlib import Path
from typing import Annotated

import typer

from hinting.cli.common import STORY_OPTION, VerifierOption, prepare_inference
from hinting.core.errors import HintingError

_ROWS_PER_CHUNK = 512


def verify(
    story: Annotated[str | None, STORY_OPTION] = None,
    statement: Annotated[str | None, typer.Option(metavar="TEXT", help="A sentence.")] = None,
    file: Annotated[
        Path | None,
        typer.Option("--input", metavar="FILE", help="Has `story` and `statement` columns."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="An object on each line.")] = False,
    verifier_directory: VerifierOption = None,
) -> None:
    """Give a statement about a story a plausibility from 0 to 1."""
    from hinting.text.sentences import parse_story
    from hinting.verification.inputs import read_pairs, validate_pair

    if file and story is None and statement is None:
        rows = read_pairs(file)
    elif not file and story is not None and statement is not None:
        story, statement = validate_pair(parse_story(story), statement)
        rows = [{"location": "", "story": story, "statement": statement}]
    else:
        raise HintingError("give either --story and --statement, or --input")

    with prepare_inference():
        from hinting.verification.verifier import load_verifier

        verifier = load_verifier(verifier_directory)
    pairs = [(row["story"], row["statement"]) for row in rows]
    verifier.check_lengths(pairs, [row.pop("location") for row in rows])
    for start in range(0, len(rows), _ROWS_PER_CHUNK):
        chunk = slice(start, start + _ROWS_PER_CHUNK)
        for row, value in zip(
            rows[chunk], verifier.compute_plausibilities(pairs[chunk]), strict=True
        ):
            record = {**row, "plausibility": round(value, 4)}
            line = (
                json.dumps(record, ensure_ascii=False)
                if as_json
                else f"{value:.2f}  {row['statement']}"
            )
            typer.echo(line.encode())  # As bytes, so that it is UTF-8 in any locale.
