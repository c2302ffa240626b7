import json
import logging
from pathlib import Path
from typing import Annotated

import typer

logger = logging.getLogger(__name__)
_SIDE_HELP = "[REVISION:]EXPERIMENT/CONFIG, such as glucose_t5/none or main:glucose_t5/hint."


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help=_SIDE_HELP)],
    b: Annotated[str, typer.Argument(metavar="B", help="The side to compare with it.")],
    as_json: Annotated[bool, typer.Option("--json", help="An object keyed by metric.")] = False,
    example_count: Annotated[
        int,
        typer.Option("--examples", metavar="N", min=0, help="Show the items that differ most."),
    ] = 0,
    item_metric: Annotated[
        str, typer.Option("--by", metavar="METRIC", help="The score that ranks those items.")
    ] = "meteor",
) -> None:
    """Test B minus A on every metric, from stored scores and without training.

    REVISION is a git revision or a DVC experiment's name, and by default the workspace.

    CONFIG is a configuration, an outside system or a baseline.
    """
    from hinting.evaluation.statistics.comparison import compare_sides, find_largest_differences
    from hinting.experiments.compare import StoredSystem, run_report_tests
    from hinting.reporting import comparison as output

    system_a, system_b = (StoredSystem.from_name(Path(), name) for name in (a, b))
    sides = system_a.read_side(), system_b.read_side()
    comparison = compare_sides(*sides, run_report_tests(Path(), system_a, system_b))
    if unpaired := comparison.unpaired_metrics:
        logger.warning("left out, as their items or hints differ: %s", ", ".join(unpaired))
    document, text = (
        output.serialize_comparison(comparison),
        output.format_comparison(comparison, a, b),
    )
    if example_count:
        a_split, b_split = comparison.splits
        a_items, b_items = system_a.read_items(a_split), system_b.read_items(b_split)
        items = find_largest_differences(a_items, b_items, item_metric, example_count)
        document["examples"] = list(map(output.serialize_item, items))
        text += f"\n{output.format_items(items, item_metric)}"
    if as_json:
        text = json.dumps(document, indent=2, ensure_ascii=False)
    typer.echo(text.encode())  # As bytes, so that it is UTF-8 in any locale.
