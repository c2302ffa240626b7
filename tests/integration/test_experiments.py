"""A user's own data, sweeps, queued experiments and metric diffs, through their real commands."""

import json
from random import Random

import pandas as pd
import pytest

from tests.utils.project import TemporaryProject

pytestmark = pytest.mark.system
DATA_PATH = "data/manual/own/moods.jsonl"
METRIC = "validation_probe_exact_own"


@pytest.fixture(scope="module")
def moods_project(tmp_path_factory, tiny_models):
    """The answers are random, so a model can get them only from a hint."""
    root, rng = tmp_path_factory.mktemp("moods"), Random(0)
    project = TemporaryProject.create_tiny(root, tiny_models, {"paracomet_t5": "flan"}, ["hint"])
    rows = (
        {"story": f"Day {index}.", "sentence": 1, "relation": "mood", "assertion": mood}
        for index, mood in enumerate(rng.choices(["happy", "home", "money", "school"], k=400))
    )
    (root / DATA_PATH).parent.mkdir()
    (root / DATA_PATH).write_text("".join(json.dumps(row) + "\n" for row in rows))
    with project.edit_params() as params:
        params["data"]["assertions"] = DATA_PATH
        params["assertions"]["own"] = True
        experiment = params["experiments"]["paracomet_t5"] | {"task": "assertions"}
        experiment["examples"].update(max_train=None, epochs=3)
        experiment["recipe"].update(batch_size=8)
        params["experiments"] = {"moods": experiment}
        params["hint"].update(parts=["object"], p=0.9)
        params["queries"].update(max_validation=20, max_control=40)
    project.commit_all()
    project.run("dvc", "exp", "run")
    project.commit_all()
    return project


@pytest.fixture
def project(moods_project, tmp_path):
    return moods_project.copy_to(tmp_path / "zoë")


def test_own_data_becomes_an_experiment(moods_project):
    assert moods_project.summary["moods"]["hint"]["probe_exact_foreign"] > 90
    assert moods_project.summary["moods"]["hint"]["rouge1"] < 70
    assert "not results" not in moods_project.report
    assert "mood: " in moods_project.report
    assert "Day " in moods_project.report


def test_sweep_leaves_the_workspace_unchanged_and_its_experiments_comparable(project):
    project.run("hinting", "sweep", "hint.p", "0", "0.9")
    table = pd.read_csv(project.root / "sweeps/hint.p.csv").set_index(["metric", "setting"])
    scores = table["value"]
    assert scores[METRIC, 0] < 60 < scores[METRIC, 0.9]
    assert table["stories_low"][METRIC, 0] < scores[METRIC, 0] < table["stories_high"][METRIC, 0]
    assert (project.root / "sweeps/hint.p.png").read_bytes().startswith(b"\x89PNG")
    assert project.run("git", "status", "--porcelain") == "?? sweeps/\n"
    assert (project.root / "sweeps/hint.p.pdf").read_bytes().startswith(b"%PDF")
    names = sorted(project.run("dvc", "exp", "list", "--name-only").split())
    assert [name.partition("-")[0] for name in names] == ["sweep", "sweep"]

    sides = (f"{name}:moods/hint" for name in names)
    test = json.loads(project.run("hinting", "compare", *sides, "--json"))[METRIC]
    assert test["difference"] == pytest.approx(scores[METRIC, 0.9] - scores[METRIC, 0])
    assert test["p_bootstrap"] < 0.05
    assert "| `hint.p` | `0` | `0.9` |" in project.run("hinting", "diff", *names)


def test_queued_experiment_reads_manual_data_and_keeps_it_out_of_git(moods_project, tmp_path):
    project = moods_project.copy_to(tmp_path / "ascii")
    project.run("dvc", "exp", "run", "--queue", "--name=queued")
    try:
        project.run("dvc", "exp", "run", "--run-all")
    finally:
        project.run("dvc", "queue", "stop")
    [reference] = project.run("git", "for-each-ref", "--format=%(refname)", "**/queued").split()
    files = project.run("git", "ls-tree", "-r", "--name-only", reference).split()
    assert "metrics/summary.json" in files
    # The alignment's models are unused, so each has a placeholder, and not a link.
    assert [name for name in files if "moods.jsonl" in name or "external/models" in name] == [
        "data/external/models/align.dense.encoder/hub_id",
        "data/external/models/align.reranker/hub_id",
    ]


def test_diff_passes_a_change_to_the_docs_without_training(project):
    (project.root / "README.md").write_text("Better words.\n")
    project.commit_all()
    output = project.run("hinting", "diff", "HEAD^")
    assert "**Passed" in output
    assert "No metric changed." in output
    assert "Running stage 'train" not in output


def test_diff_fails_a_change_that_drops_hints(project):
    old, new = "task.format_input(example.", "task.format_input(example.with_hint(None)."
    project.replace_text("hinting/modeling/prompts.py", old, new)
    project.commit_all()
    output = project.run("hinting", "diff", "HEAD^", ok=False)
    assert "`moods.hint.probe_exact_own` fell by" in output
    assert project.run("git", "status", "--porcelain") == ""
    assert "nowhere" in project.run("hinting", "diff", "nowhere", ok=False)
