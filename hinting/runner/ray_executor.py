"""Run a job in this process, or as a Ray task if `HINTING_RAY` is set to a cluster address.

The task receives its input files and the `hinting` package and returns its output files, so the
nodes need no shared file system. Ray schedules the task, and retries it if its worker dies.
"""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from hinting.core.errors import HintingError
from hinting.core.fileio import PACKAGE_DIRECTORY, atomic_write
from hinting.core.logging_config import configure_logging
from hinting.core.registry import PLUGINS_DIRECTORY, import_plugins

NamedPaths = Mapping[str, Path]
FileTree = dict[str, bytes]
"""File contents by path relative to a directory. A single file has the key `.`."""

_MAX_RETRIES = 5


def run_job(job: Callable[..., None], inputs: NamedPaths, outputs: NamedPaths) -> None:
    """Call `job`, locally or on the Ray cluster.

    Args:
        job: A picklable callable that takes each input and output path as a keyword argument.
        inputs: The files or directories that `job` reads, by keyword.
        outputs: The files or directories that `job` writes, by keyword.

    Raises:
        HintingError: If the Ray task fails.
    """
    if not (address := os.environ.get("HINTING_RAY")):
        job(**inputs, **outputs)
        return
    import ray

    ray.init(address, runtime_env={"py_modules": [str(PACKAGE_DIRECTORY)]})
    thread_count = int(os.environ.get("OMP_NUM_THREADS") or 1)
    gpu_fraction = 1 / int(os.environ.get("HINTING_RUNS_PER_GPU") or 1)
    num_gpus = gpu_fraction if ray.cluster_resources().get("GPU") else 0
    make_remote = ray.remote(
        num_cpus=thread_count, num_gpus=num_gpus, max_retries=_MAX_RETRIES, max_calls=1
    )
    task = make_remote(_run_remote_job)
    input_trees = {name: _read_file_tree(path) for name, path in inputs.items()}
    plugins = {path.name: path.read_bytes() for path in PLUGINS_DIRECTORY.glob("*.py")}
    try:
        output_trees = ray.get(task.remote(job, input_trees, list(outputs), thread_count, plugins))
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        raise HintingError(str(cause if isinstance(cause, HintingError) else error)) from error
    for name, path in outputs.items():
        with atomic_write(path) as temporary_path:
            _write_file_tree(temporary_path, output_trees[name])


def _run_remote_job(
    job: Callable[..., None],
    input_trees: Mapping[str, FileTree],
    output_names: list[str],
    thread_count: int,
    plugins: FileTree,
) -> dict[str, FileTree]:
    configure_logging()
    torch.set_num_threads(thread_count)
    with TemporaryDirectory(prefix="hinting-") as directory:
        _write_file_tree(directory / PLUGINS_DIRECTORY, plugins)
        import_plugins(Path(directory))
        paths = {name: Path(directory, name) for name in (*input_trees, *output_names)}
        for name, tree in input_trees.items():
            _write_file_tree(paths[name], tree)
        job(**paths)
        return {name: _read_file_tree(paths[name]) for name in output_names}


def _read_file_tree(root: Path) -> FileTree:
    files = filter(Path.is_file, root.rglob("*")) if root.is_dir() else [root]
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def _write_file_tree(root: Path, tree: FileTree) -> None:
    for relative_path, content in tree.items():
        (root / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (root / relative_path).write_bytes(content)
