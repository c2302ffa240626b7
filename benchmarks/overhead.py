"""Latency of no-op commands: `--help`, and runs of a pipeline that is up to date."""

from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.repo import Repo

from benchmarks.latency import measure_latency, run_cli
from benchmarks.results import ResultRows
from hinting.project.scaffold import create_project
from hinting.project.subprocess_utils import run_dvc

_FILES_PER_MODEL = 7


def measure_overhead(project: Path) -> ResultRows:
    """Measure a temporary project with the `small` profile's 60 runs. `project` is unused.

    The outputs are placeholder files, as DVC checks only the timestamps of unchanged files.
    """
    with TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        create_project(root, "small")
        run_dvc(root, "repro", "--quiet", "check")
        with Repo(temporary_directory) as repo:
            output_paths = [Path(output.fs_path) for output in repo.index.outs]
        for path in output_paths:
            is_directory = "." not in path.name and path.parent.name != "preflight"
            if is_directory:
                for index in range(_FILES_PER_MODEL):
                    _create_placeholder(path / str(index))
            else:
                _create_placeholder(path)
        # Some stages depend on individual files inside the output directories.
        with Repo(temporary_directory) as repo:
            for dependency in repo.index.deps:
                _create_placeholder(Path(dependency.fs_path))
        run_dvc(root, "commit", "--force", "--quiet")
        run_dvc(root, "status", "--quiet")
        return {
            "nothing_to_do": {
                "hinting --help": measure_latency(run_cli, ["--help"] * 5),
                "dvc repro": measure_latency(lambda _: run_dvc(root, "repro", "--quiet"), range(3)),
                "hinting run": measure_latency(lambda _: run_cli("run", cwd=root), range(3)),
            }
        }


def _create_placeholder(path: Path) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path), encoding="utf-8")
