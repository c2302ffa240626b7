"""`dvc.yaml` lists the source files and libraries that each stage uses."""

import grimp
import pytest
import yaml

from hinting.core.import_graph import find_dependencies
from hinting.pipeline.code_dependencies import PIPELINE_PATH, render_pipeline
from tests.utils.tiny_models import ROOT

STAGE_DEPENDENCIES = {
    name: stage.get("do", stage)["deps"]
    for name, stage in yaml.safe_load(PIPELINE_PATH.read_bytes())["stages"].items()
}


def test_dvc_yaml_is_not_stale():
    assert PIPELINE_PATH.read_text(encoding="utf-8") == render_pipeline(), "run `make deps`"


@pytest.mark.parametrize("stage", ["align_heuristic", "augment", "train", "predict", "report"])
def test_find_dependencies_matches_grimp(stage):
    graph = grimp.build_graph("hinting", "stages", cache_dir=None)
    expected = {f"stages.{stage}", *graph.find_upstream_modules(f"stages.{stage}")}
    files = find_dependencies([f"stages.{stage}"], ROOT, excluded=()).files
    actual = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files}
    assert actual == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("hinting/core/errors.py", set()),
        ("hinting/modeling/model_card.py", {"export"}),
        ("hinting/pipeline/live_curves.py", {"curves"}),
        ("hinting/reporting/sections/glucose.py", {"report"}),
        ("hinting/evaluation/metrics.py", {"evaluate", "align"}),
        ("hinting/evaluation/dimensions.py", {"evaluate"}),
        ("hinting/generation/beam_search.py", {"predict", "predict_system", "preflight"}),
        ("hinting/alignment/dense.py", {"align_dense"}),
        ("hinting/alignment/reranking.py", {"align_heuristic"}),
        ("hinting/hints/sampling.py", {"augment"}),
        ("hinting/training/trainer.py", {"train"}),
        ("hinting/data/assertions.py", {"prepare_assertions", "prepare_dataset"}),
        ("data/fingerprints/libraries/sacrebleu", {"align", "evaluate", "control", "report"}),
        (
            "data/fingerprints/libraries/torch",
            {"align_heuristic", "align_dense", "augment", "preflight", "train", "predict"}
            | {"predict_system", "export", "encode_statements", "evaluate_verifier"},
        ),
    ],
)
def test_file_invalidates_only_its_stages(path, expected):
    assert {name for name, deps in STAGE_DEPENDENCIES.items() if path in deps} - {
        "check"
    } == expected


def test_training_depends_on_no_task_and_alignment_on_no_other_task():
    assert [path for path in STAGE_DEPENDENCIES["train"] if "tasks" in path] == []
    assert "hinting/tasks/glucose.py" in STAGE_DEPENDENCIES["augment"]
    for stage in ("align_heuristic", "align_dense"):
        assert "hinting/tasks/registry.py" not in STAGE_DEPENDENCIES[stage]
