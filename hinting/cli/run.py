import os
import signal
from typing import Annotated

import typer

from hinting.core.errors import HintingError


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
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Submit the GPU stages as Slurm jobs.")
    ] = False,
    sbatch: Annotated[
        str, typer.Option(metavar="OPTIONS", help='Options of each Slurm job, as in "--gpus=1".')
    ] = "",
    dry: Annotated[
        bool,
        typer.Option(
            "--dry", help="Only list outdated stages, and estimate memory, disk and time."
        ),
    ] = False,
) -> None:
    """Reproduce the pipeline like `dvc repro`, running independent stages in parallel."""
    from hinting.runner.dry_run import format_dry_run
    from hinting.runner.executors import Executor, LocalExecutor, RayExecutor
    from hinting.runner.fork_server import ForkServer
    from hinting.runner.memory_budget import MemoryBudget
    from hinting.runner.progress import PipelineProgress
    from hinting.runner.resources import ResourceAllocator
    from hinting.runner.runner import PipelineRunner
    from hinting.runner.slurm_client import SlurmClient
    from hinting.runner.slurm_executor import SlurmExecutor
    from hinting.runner.stage_graph import open_stage_graph

    if sbatch and not slurm:
        raise HintingError("--sbatch requires --slurm")
    if slurm and (ray or per_gpu > 1):
        raise HintingError("--slurm cannot be combined with --ray or --per-gpu")
    slurm_client, user_environment = SlurmClient(sbatch), dict(os.environ)
    if slurm:
        slurm_client.check_options()
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it.
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
    with open_stage_graph(targets or [], exclusive=not dry) as graph:
        if not any(map(graph.has_changed, graph.dependencies)):
            typer.echo("Everything is up to date.")
            return
        outdated_stages = graph.get_outdated_stages()
        gpu_stages = graph.list_gpu_stages()
        allocator = ResourceAllocator(gpu_stages, jobs, per_gpu, bool(ray or slurm))
        # `check` can invalidate any stage, through the inputs that it fingerprints.
        candidates = graph.dependencies if "check" in outdated_stages else outdated_stages
        loads_model = dry or not (slurm or gpu_stages.isdisjoint(candidates))
        server = ForkServer(allocator.environment, loads_model)
        memory_budget = None
        if loads_model:
            allocator.set_gpus(gpus := server.find_gpus())
            if not (jobs or ray or gpus):
                memory_budget = MemoryBudget(graph.config, server)
        local_jobs = min(allocator.jobs, allocator.cpu_jobs) if slurm else allocator.jobs
        executor: Executor = LocalExecutor(server, local_jobs)
        if ray:
            executor = RayExecutor(server, allocator.jobs, ray, per_gpu)
        executors = dict.fromkeys(graph.dependencies, executor)
        if slurm:
            executor = SlurmExecutor(slurm_client, allocator.jobs, user_environment)
            executors |= dict.fromkeys(gpu_stages, executor)
        if dry:
            lines = format_dry_run(graph.config, outdated_stages, allocator, server)
            typer.echo("\n".join(lines))
            return
        progress = PipelineProgress(outdated_stages, allocator)
        runner = PipelineRunner(graph, executors, allocator, progress, memory_budget)
        typer.echo(f"{runner.run_stages()} stage(s) ran, and the rest are up to date.")
