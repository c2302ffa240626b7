import errno
import json
import os

import pytest

from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import RELEASE_FIXTURES, ROOT, SAMPLE


@pytest.fixture
def cli_runner(tmp_path):
    return TemporaryProject(tmp_path)


def test_inspect_prints_records_and_counts(cli_runner):
    lines = cli_runner.run(
        "hinting", "inspect", "paracomet", SAMPLE / "gold_set.jsonl"
    ).splitlines()
    records = [json.loads(line) for line in lines if line.startswith("{")]
    assert len({record["id"] for record in records}) == 36
    assert records[0]["references"] == ["to keep the goat out", "to fix the gate"]
    assert "items: 36" in lines


def test_init_creates_a_project_whose_profile_can_be_switched(cli_runner):
    cli_runner.run("hinting", "init", "new", "--profile", "paper")
    project = TemporaryProject(cli_runner.root / "new")
    assert project.params["experiments"]["glucose_t5"]["model"]["beams"] == 5
    assert project.run("git", "status", "--porcelain") == ""
    package_path = project.run("python", "-c", "import hinting; print(hinting.__file__)")
    assert package_path.startswith(str(project.root))

    assert "stored_as: fp32 -> bf16" in project.run("hinting", "profile", "small")
    assert "# the share of training inputs" in (project.root / "params.yaml").read_text()
    assert "is not empty" in cli_runner.run("hinting", "init", "new", ok=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "glucose", "absent.csv"], "absent.csv does not exist"),
        (["inspect", "atomic", SAMPLE / "rocstories.csv"], "has no column event"),
        (
            ["init", "new", "--profile", "huge"],
            "choose from alignment, demo, lora, medium, paper, single, small, verifier",
        ),
        (["profile", "small"], "run this in a project's root directory"),
    ],
)
def test_command_reports_bad_input_in_one_line(cli_runner, arguments, message):
    (line,) = cli_runner.run("hinting", *arguments, ok=False).splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert list(cli_runner.root.iterdir()) == []


def test_command_runs_the_code_of_the_enclosing_project(cli_runner):
    cli_runner.run("hinting", "init", "new")
    path = cli_runner.root / "new/hinting/tasks/paracomet.py"
    path.write_text(path.read_text().replace("<|sent{example.sentence_index}|>", "EDITED"))
    question = ("--story=It rained.", "--sentence=1", "--relation=xWant", "--show-prompt")
    command = ("hinting", "infer", RELEASE_FIXTURES / "paracomet_gpt2", *question)
    assert "prompt: It rained. EDITED <|xWant|>" in TemporaryProject(
        cli_runner.root / "new/data"
    ).run(*command)


def test_init_ignores_the_params_of_the_enclosing_project(cli_runner):
    cli_runner.run("hinting", "init", "first")
    first = TemporaryProject(cli_runner.root / "first")
    with first.edit_params() as params:
        params["hint"]["p"] = 0.2
    first.run("hinting", "init", "../second", "--profile=paper")
    assert TemporaryProject(cli_runner.root / "second").params["hint"]["p"] == 0.5


def test_init_on_a_full_disk_prints_one_line_and_can_be_retried(cli_runner):
    output = cli_runner.run("sh", "-c", "ulimit -f 16; exec hinting init new", ok=False)
    assert len(output.splitlines()) == 1
    assert os.strerror(errno.EFBIG) in output
    assert "Made a project" in cli_runner.run("hinting", "init", "new")


@pytest.mark.parametrize(
    "module", ["stages", "hinting.cli; hinting.cli.app = dict; hinting.cli.main()"]
)
def test_entry_points_limit_openmp_spin_waiting(module, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    program = (
        f"import os, sys, {module}; print(os.environ['OMP_WAIT_POLICY'], 'torch' in sys.modules)"
    )
    assert TemporaryProject(ROOT).run("python", "-c", program) == "passive False\n"
