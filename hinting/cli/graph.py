from pathlib import Path
from typing import Annotated

import typer

from hinting.cli.common import (
    STORY_OPTION,
    ModelName,
    PrecisionOption,
    VerifierOption,
    VerifyOption,
    load_model_for_cli,
)


def graph(
    model: ModelName,
    story: Annotated[str, STORY_OPTION],
    about: Annotated[
        str | None, typer.Option(metavar="ENTITY", help="Narrow the graph to this entity.")
    ] = None,
    depth: Annotated[int, typer.Option(help="Levels; 2 also expands each inferred object.")] = 1,
    relations: Annotated[
        list[str] | None, typer.Option("--relation", metavar="R", help="Use only R; repeatable.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .json, .graphml, .png or .svg file.")
    ] = None,
    min_plausibility: Annotated[
        float | None, typer.Option(min=0, max=1, help="Drop edges that the verifier rates lower.")
    ] = None,
    verify: VerifyOption = False,
    verifier_directory: VerifierOption = None,
    precision: PrecisionOption = "auto",
) -> None:
    """Build a knowledge graph from a story. Without --output, print it as JSON."""
    from hinting.core.fileio import atomic_write
    from hinting.inference.graph.caption import format_size
    from hinting.inference.graph.export import get_graph_exporter
    from hinting.inference.graph.knowledge_graph import GraphBuilder, GraphQueryPlan
    from hinting.inference.inputs import QuestionValidator
    from hinting.modeling.metadata import ModelMetadata
    from hinting.text.sentences import parse_story

    validator = QuestionValidator(ModelMetadata.read(model))
    plan = GraphQueryPlan(validator, parse_story(story), about, depth, relations or ())
    export_graph = get_graph_exporter(output)
    verify = verify or min_plausibility is not None
    loaded_model = load_model_for_cli(model, precision, verify, verifier_directory)
    story_graph = GraphBuilder(plan, min_plausibility).build_graph(loaded_model.generate_answers)
    story_graph.graph["model"] = Path(model).name or model
    if output is None:
        typer.echo(export_graph(story_graph), nl=False)
        return
    with atomic_write(output) as temporary_path:
        temporary_path.write_bytes(export_graph(story_graph))
    typer.echo(f"Wrote {output}, with {format_size(story_graph)}.")
