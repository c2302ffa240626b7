"""Each stage's fingerprint has the source files and libraries that it uses."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import grimp
import pytest
from dvc.repo import Repo

from hinting.core.errors import HintingError
from hinting.core.import_graph import find_dependencies
from hinting.project.code_dependencies import compute_code_fingerprints
from hinting.project.declarations import read_declarations
from hinting.project.scaffold import create_project
from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import ROOT

SCORING_SCRIPTS = {"evaluate", "aggregate", "report"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project in which every stage of `dvc.yaml` exists."""
    project = TemporaryProject(tmp_path_factory.mktemp("code"))
    create_project(project.root, "verifier")
    with project.edit_params() as params:
        params["datasets"] = {"diary": {"path": "diary.csv"}}
        params["systems"] = {"oracle": {"experiment": "glucose_t5", "predictions": "answers.csv"}}
        params["export"] = {"model": "glucose_t5-hint-0"}
    return project


@pytest.fixture(scope="module")
def stages(project):
    with Repo(str(project.root)) as repo, chdir(project.root):
        return read_declarations(repo)


@pytest.fixture(scope="module")
def fingerprints(project, stages):
    with chdir(project.root):
        return compute_code_fingerprints(stages)


@pytest.mark.parametrize("stage", ["align_heuristic", "augment", "train", "predict"])
def test_find_dependencies_matches_grimp(stage):
    graph = grimp.build_graph("hinting", "stages", cache_dir=None)
    expected = {f"stages.{stage}", *graph.find_upstream_modules(f"stages.{stage}")}
    files = find_dependencies([f"stages.{stage}"], ROOT, excluded=()).files
    actual = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files}
    assert actual == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hinting/core/errors.py", set()),
        ("hinting/modeling/model_card.py", {"export"}),
        ("hinting/reporting/live_curves.py", {"curves"}),
        ("hinting/reporting/sections/glucose.py", {"report"}),
        ("hinting/evaluation/metrics/overlap.py", {"align", *SCORING_SCRIPTS}),
        ("hinting/evaluation/metrics/dimensions.py", SCORING_SCRIPTS),
        ("hinting/evaluation/conditions.py", {"queries", "evaluate", "control", "report"}),
        ("hinting/generation/beam_search.py", {"predict", "predict_system", "preflight"}),
        ("hinting/alignment/dense.py", {"align_dense"}),
        ("hinting/alignment/reranking.py", {"align_heuristic"}),
        ("hinting/hints/selectors.py", {"augment", "report"}),
        ("hinting/training/trainer.py", {"train"}),
        ("hinting/data/readers/assertions.py", {"prepare_assertions", "prepare_dataset"}),
        ("wn", {"wordnet"}),
        ("sacrebleu", {"align", "control", *SCORING_SCRIPTS}),
        (
            "torch",
            {"align_heuristic", "align_dense", "augment", "preflight", "train", "predict"}
            | {
                "validation_set",
                "predict_system",
                "export",
                "encode_statements",
                "evaluate_verifier",
            },
        ),
    ],
)
def test_file_invalidates_only_its_stages(fingerprints, name, expected):
    assert {script for script, names in fingerprints.items() if name in names} == expected


def test_table_libraries_are_in_the_fingerprints_of_their_stages(fingerprints):
    assert {"datasets", "pyarrow"} <= set(fingerprints["prepare_dataset"])
    assert "pandas" in fingerprints["aggregate"]


def test_training_depends_on_no_task_and_alignment_on_no_other_task(fingerprints):
    assert [path for path in fingerprints["train"] if "tasks" in path] == []
    assert "hinting/tasks/glucose.py" in fingerprints["augment"]
    for script in ("align_heuristic", "align_dense"):
        assert "hinting/tasks/registry.py" not in fingerprints[script]


def test_new_module_is_in_the_fingerprint_of_its_importer(project, stages, tmp_path, monkeypatch):
    copy = project.copy_to(tmp_path / "copy")
    monkeypatch.chdir(copy.root)
    Path("hinting/hints/noun.py").write_text("LIMIT = 1\n")
    copy.replace_text("stages/augment.py", "import json", "import json, hinting.hints.noun")
    before = compute_code_fingerprints(stages)
    Path("hinting/hints/noun.py").write_text("LIMIT = 2\n")
    after = compute_code_fingerprints(stages)
    assert [script for script in after if after[script] != before[script]] == ["augment"]

    Path("nouns.py").touch()
    copy.replace_text("stages/augment.py", "import json", "import json, nouns")
    with pytest.raises(HintingError, match=r"add nouns\.py to the `deps` of check"):
        compute_code_fingerprints(stages)


def test_script_stage_without_its_fingerprint_is_refused(stages):
    with pytest.raises(HintingError, match="add data/fingerprints/code/report to the `deps` of"):
        compute_code_fingerprints(stages | {"report": replace(stages["report"], dependencies=[])})
