"""Several data sets, outside systems, loss plots and exports, through real DVC commands."""

import json
import shutil

import pandas as pd
import pytest
from huggingface_hub import ModelCard

import hinting
from tests.utils.project import TemporaryProject, select_trained_runs

pytestmark = pytest.mark.system
PROMPT = "{story}\nMood in: {sentence}\nHint: {hint}\nAnswer:"
RUN = "moods-hint-0"


def build_rows(indices):
    return pd.DataFrame(
        {"key": f"row{index}", "text": f"Day {index}.", "sentence": 1, "mood": f"happy {index % 3}"}
        for index in indices
    )


@pytest.fixture(scope="module")
def moods_project(tmp_path_factory, tiny_models):
    """It trains adapters on `diary`, of whose training stories two are in the test set `blog`."""
    root = tmp_path_factory.mktemp("datasets")
    project = TemporaryProject.create_tiny(
        root, tiny_models, {"paracomet_t5": "flan"}, ["hint"], seeds=[0, 1]
    )
    (root / "own/diary").mkdir(parents=True)
    build_rows(range(30)).to_csv(root / "own/diary/a.csv")
    build_rows(range(30, 42)).to_parquet(root / "own/diary/b.parquet")
    build_rows([0, 1, 50, 51]).to_json(root / "own/blog.jsonl", orient="records", lines=True)
    answers = build_rows(range(30, 42)).rename(columns={"key": "id", "mood": "output"})
    answers.to_csv(root / "own/answers.csv")
    common = {"columns": {"id": "key", "story": "text", "assertion": "mood"}, "relation": "mood"}
    with project.edit_params() as params:
        files = {"train": "a.csv", "test": "b.parquet"}
        params["datasets"] = {
            "diary": {"path": "own/diary", "files": files, "license": "CC BY 4.0", **common},
            "blog": {"path": "own/blog.jsonl", "split": "test", **common},
            "unused": {"path": "nowhere.csv"},
        }
        selection = {"task": "assertions", "dataset": "diary", "test_datasets": ["blog"]}
        params["experiments"] = {"moods": params["experiments"]["paracomet_t5"] | selection}
        params["experiments"]["moods"]["recipe"]["lora"] = {"rank": 2}
        params["systems"] = {
            "oracle": {"experiment": "moods", "predictions": "own/answers.csv"},
            "prompted": {"experiment": "moods", "model": str(tiny_models / "t5"), "prompt": PROMPT},
        }
        params["export"] = {"model": RUN}
    project.commit_all()
    project.run("hinting", "run")
    assert project.run("git", "diff", "dvc.yaml") + project.run("dvc", "exp", "list") == ""
    project.commit_all()
    return project


@pytest.fixture
def project(moods_project, tmp_path):
    return moods_project.copy_to(tmp_path / "project")


def test_experiment_trains_on_one_dataset_and_tests_on_others(moods_project):
    assert moods_project.get_status() == {}
    outputs = moods_project.root / "outputs"
    predictions = pd.read_parquet(outputs / "predictions/moods/hint-0.parquet")
    ids = predictions.explode("source_ids").groupby("split")["source_ids"].agg(set)
    assert ids["test_blog"] == {"row0", "row1", "row50", "row51"}
    assert ids["test"] <= {f"row{index}" for index in range(30, 42)}
    counts = json.loads((outputs / "scores/moods/data_counts.json").read_bytes())
    assert counts["dropped_items_on_other_test_sets"] == 2
    assert counts["train_items"] + counts["validation_items"] == 28
    assert "Day " not in moods_project.report


def test_outside_systems_are_scored(moods_project):
    scores = pd.read_csv(moods_project.root / "metrics/baselines.csv")
    scores = scores.set_index(["config", "metric"])["value"]
    assert scores["oracle", "rougeL"] == 100
    assert {"rougeL", "test_blog_rougeL", "probe_exact_foreign"} <= set(scores["prompted"].index)
    assert "| prompted |" in moods_project.report


def test_loss_plot_has_every_seed_of_a_configuration(moods_project):
    plots = json.loads(moods_project.run("dvc", "plots", "show", "--json"))["data"]
    ((plot,),) = (plot for name, plot in plots.items() if "metrics/curves" in name)
    points = pd.DataFrame(plot["content"]["data"]["values"])
    for seed in (0, 1):
        expected = pd.read_csv(moods_project.root / f"outputs/curves/moods-hint-{seed}.csv")
        assert list(points[points["seed"] == seed]["loss"]) == list(expected["loss"])


def test_exported_artifact_has_scores_and_license(project, tmp_path):
    project.run("git", "tag", "--annotate", "--message=Release", "model@v1.0.0")
    # In the preloaded process, this command closes stderr and fails.
    command = "dvc", "artifacts", "get", ".", "model", "--out", tmp_path / "model"
    project.run(*command, preloaded=False)
    card = ModelCard.load(tmp_path / "model/README.md").data
    scores = {(result.dataset_name, result.metric_type): result for result in card.eval_results}
    expected = pd.read_csv(project.root / "metrics/runs.csv").query("seed == 0")
    expected = expected.set_index("metric")["value"]
    assert scores["diary", "meteor"].metric_value == pytest.approx(expected["meteor"], abs=0.01)
    assert card.license == "cc-by-4.0"
    weights = project.root / "models" / RUN / "adapter_model.safetensors"
    assert (tmp_path / "model" / weights.name).read_bytes() == weights.read_bytes()
    assert hinting.load(tmp_path / "model").infer("Day 3.", 1, "mood")


def test_edits_to_systems_and_test_sets_retrain_nothing(project, tmp_path):
    shutil.copytree(project.root / "models" / RUN, tmp_path / "colleague")
    (project.root / "own/blog.jsonl").rename(project.root / "own/moved.jsonl")
    project.replace_text("own/moved.jsonl", "Day 51", "Day 52")
    with project.edit_params() as params:
        params["datasets"]["blog"]["path"] = "own/moved.jsonl"
        del params["datasets"]["unused"], params["systems"]["prompted"]
        params["systems"]["colleague"] = {"experiment": "moods", "checkpoint": "../colleague"}
    assert select_trained_runs(project.run_stages("repro")) == set()

    directory = project.root / "outputs/systems/moods"
    assert {path.stem for path in directory.glob("*.parquet")} == {"oracle", "colleague"}
    assert list(project.root.glob("data/datasets/unused/*")) == []
    expected = pd.read_parquet(project.root / "outputs/predictions/moods/hint-0.parquet")
    actual = pd.read_parquet(directory / "colleague.parquet")
    assert actual[["input", "output"]].equals(expected[["input", "output"]])
    assert actual["input"].str.contains("Day 52").any()

    project.replace_text("own/answers.csv", "happy", "sad")
    assert set(project.get_status()) == {"predict_system@oracle"}
