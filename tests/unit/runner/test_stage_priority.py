from hinting.runner.progress import PipelineProgress
from hinting.runner.resources import ResourceAllocator


def test_get_priority_starts_a_ready_run_before_another_training_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stages = ["augment@e-hint-1", "train@e-hint-0", "validation_set@e"]
    progress = PipelineProgress(stages, ResourceAllocator({"train@e-hint-0"}, 2, 1, False))
    assert sorted(stages, key=progress.get_priority) == stages[::-1]
