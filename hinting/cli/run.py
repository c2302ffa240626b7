from typing import Annotated

import typer


def run(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STAGE]...", help="Run only these stages and their dependencies."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="Maximum concurrent stages.")
    ] = None,
    per_gpu: Annotated[
        int, typer.Option(min=1, max=64, metavar="N", help="Concurrent runs per GPU.")
    ] = 1,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train and predict on this Ray cluster.")
    ] = None,
    dry: Annotated[
        bool, typer.Option("--dry", help="Only list outdated stages, and estimate disk and time.")
    ] = False,
) -> None:
    """Reproduce the pipeline like `dvc repro`, running independent stages in parallel."""
    from hinting.runner.dry_run import format_dry_run
    from hinting.runner.fork_server import ForkServer
    from hinting.runner.progress import PipelineProgress
    from hinting.runner.resources import ResourceAllocator
    from hinting.runner.runner import PipelineRunner
    from hinting.runner.stage_graph import open_stage_graph

    with open_stage_graph(targets or [], exclusive=not dry) as graph:
        if not any(map(graph.has_changed, graph.dependencies)):
            typer.echo("Everything is up to date.")
            return
        outdated_stages = graph.get_outdated_stages()
        gpu_stages = {name for name, stage in graph.declarations.items() if stage.meta.gpu}
        allocator = ResourceAllocator(gpu_stages, jobs, per_gpu, ray)
        # `check` can invalidate any stage, through the inputs that it fingerprints.
        candidates = graph.dependencies if "check" in outdated_stages else outdated_stages
        loads_model = not gpu_stages.isdisjoint(candidates)
        server = ForkServer(allocator.environment, loads_model)
        if loads_model:
            allocator.set_gpus(server.find_gpus())
        if dry:
            lines = format_dry_run(graph.config, outdated_stages, allocator, server)
            typer.echo("\n".join(lines))
            return
        progress = PipelineProgress(outdated_stages, allocator)
        executed_count = PipelineRunner(graph, server, allocator, progress).run_stages()
        typer.echo(f"{executed_count} stage(s) ran, and the rest are up to date.")
