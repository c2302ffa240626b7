from pathlib import Path
from types import SimpleNamespace

from hinting.core.fileio import write_text
from hinting.project.pruning import prune_stale_runs


def test_prune_stale_runs_removes_a_training_set_without_a_lock_entry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    declared, stale = (Path(f"data/augmented/e/hint-{seed}.parquet") for seed in (0, 1))
    for path in (declared, stale):
        write_text(path, "rows")
    stages = {"augment@e-hint-0": SimpleNamespace(outputs=[declared])}
    prune_stale_runs(stages, SimpleNamespace(exists=lambda md5: True))
    assert list(declared.parent.iterdir()) == [declared]
