"""A temporary project on tiny models, driven through its real commands."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml

from hinting.project.scaffold import create_project
from tests.utils.preloaded import PROGRAMS, run_preloaded, start_preloaded


def build_environment(**variables):
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
        "DVC_NO_ANALYTICS": "1",
        "COLUMNS": "200",
        **{f"GIT_{role}_NAME": "tests" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "tests@localhost" for role in ("AUTHOR", "COMMITTER")},
        **{name: str(value) for name, value in variables.items()},
    }


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout} s"
        time.sleep(0.03)
    return result


def parse_executed_stages(output):
    return set(re.findall(r"Running stage '([^']+)'", output))


def select_trained_runs(stages):
    return {stage.removeprefix("train@") for stage in stages if stage.startswith("train@")}


class TemporaryProject:
    def __init__(self, root):
        self.root = root

    @classmethod
    def create_tiny(cls, root, models_directory, experiments, configs, seeds=(0,)):
        """Create a demo project with only `experiments`, which maps each to a tiny model's name."""
        create_project(root, "demo")
        return cls(root).use_tiny_models(models_directory, experiments, configs, seeds)

    @classmethod
    def create_reference(cls, root, models_directory):
        """Create a GLUCOSE project with two runs. The inputs of ParaCOMET are unavailable."""
        project = cls.create_tiny(root, models_directory, {"glucose_t5": "flan"}, ["none", "hint"])
        with project.edit_params() as params:
            params["fetch"] = ["rocstories"]
            params["data"]["stories"] = "data/raw/rocstories"
            params["align"]["reranker"] = "nobody/nothing"
            params["experiments"]["glucose_t5"]["recipe"]["dropout"] = 0.1
        return project

    def use_tiny_models(self, models_directory, experiments, configs, seeds=(0,)):
        with self.edit_params() as params:
            params.update(configs=list(configs), seeds=list(seeds))
            params["experiments"] = {name: params["experiments"][name] for name in experiments}
            for name, experiment in params["experiments"].items():
                pretrained = str(models_directory / experiments[name])
                experiment["examples"].update(max_train=24, max_validation=4, truncate_targets=True)
                experiment["model"].update(pretrained=pretrained, max_target_tokens=6)
                experiment["recipe"].update(learning_rate=0.01)
            params["align"].update(reranker=str(models_directory / "gpt2"), precision="fp32")
            params["align"]["dense"].update(encoder=str(models_directory / "bert"))
            params["train"].update(precision="fp32", validations_per_epoch=1)
            params["predict"].update(precision="fp32")
            params["queries"].update(max_validation=2, max_test=6, max_control=2)
        return self

    @property
    def params(self):
        return yaml.safe_load((self.root / "params.yaml").read_bytes())

    @property
    def summary(self):
        return json.loads((self.root / "metrics/summary.json").read_bytes())

    @property
    def report(self):
        return (self.root / "metrics/report.md").read_text(encoding="utf-8")

    @contextmanager
    def edit_params(self):
        params = self.params
        yield params
        (self.root / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))

    def replace_text(self, path, old, new):
        text = (self.root / path).read_text(encoding="utf-8")
        assert old in text
        (self.root / path).write_text(text.replace(old, new), encoding="utf-8")

    def copy_to(self, root, ignore=None):
        return TemporaryProject(shutil.copytree(self.root, root, symlinks=True, ignore=ignore))

    def read_metric_files(self):
        files = (path for path in (self.root / "metrics").rglob("*") if path.is_file())
        return {path.relative_to(self.root): path.read_bytes() for path in files}

    def run(self, *command, ok=True, preloaded=True, **variables):
        """Return the command's output, and assert that it succeeds if and only if `ok`.

        With `preloaded=False`, DVC or `hinting` runs in a new interpreter.
        """
        environment = build_environment(**variables)
        if preloaded and command[0] in PROGRAMS:
            result = run_preloaded(command, self.root, environment)
        else:
            result = subprocess.run(
                command, cwd=self.root, env=environment, capture_output=True, text=True
            )
        output = result.stdout + result.stderr
        assert (result.returncode == 0) == ok, output[-4000:]
        return output

    @contextmanager
    def start_process(self, *command, **variables):
        """Run `command` in the background, and kill its process group when the block exits."""
        with subprocess.Popen(
            command,
            cwd=self.root,
            env=build_environment(**variables),
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell's background jobs inherit an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    @contextmanager
    def fork_process(self, *command, **variables):
        """Like `start_process` but preloaded. Yield the process and the path of its output."""
        with NamedTemporaryFile() as log_file:
            environment, log_paths = build_environment(**variables), [log_file.name] * 2
            process = start_preloaded(command, self.root, environment, log_paths, new_session=True)
            try:
                yield process, Path(log_file.name)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.join()

    def run_stages(self, *dvc_arguments):
        """Run a DVC command, and return the names of the stages that it executed."""
        return parse_executed_stages(self.run("dvc", *dvc_arguments))

    def get_status(self, *arguments):
        return json.loads(self.run("dvc", "status", "--json", *arguments).splitlines()[0])

    def commit_all(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--allow-empty", "-m", "Change")

    def push_and_clone(self, directory):
        """Push to a new remote in `directory`, and return a git clone that has not pulled yet."""
        self.run("dvc", "remote", "add", "--default", "storage", str(directory / "remote"))
        self.commit_all()
        self.run("dvc", "push")
        self.run("git", "clone", ".", str(directory / "clone"))
        return TemporaryProject(directory / "clone")
