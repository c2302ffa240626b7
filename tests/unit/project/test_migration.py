import shutil
from pathlib import Path

import pytest

from hinting.core.errors import HintingError
from hinting.core.params import ParamsFile
from hinting.project.migration import migrate_params
from hinting.project.schema import PipelineConfig, load_pipeline_config
from tests.utils.tiny_models import RELEASE_FIXTURES, ROOT


def test_params_of_0_1_keep_their_meaning_and_every_line(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    path = Path(shutil.copy(RELEASE_FIXTURES / "params.yaml", tmp_path))
    original, expected = path.read_text(), ParamsFile(path).load("", PipelineConfig)
    with pytest.raises(HintingError, match="`hinting upgrade` adds it"):
        load_pipeline_config(ParamsFile(path))

    path.write_text(migrate_params(path))
    assert load_pipeline_config(ParamsFile(path)) == expected
    migrated_lines = iter(path.read_text().splitlines())
    assert all(line in migrated_lines for line in original.splitlines())
    assert migrate_params(path) is None


def test_params_of_d9b902f_need_no_change(monkeypatch):
    monkeypatch.chdir(ROOT)
    path = RELEASE_FIXTURES.with_name("release_d9b902f") / "params.yaml"
    assert migrate_params(path) is None
    assert len(load_pipeline_config(ParamsFile(path)).runs) == 12
