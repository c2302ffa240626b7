import shutil

from dvc.utils.serialize import modify_yaml

from tests.utils.tiny_models import ROOT
from tests.utils.warm_up import modify_dvc_file


def test_modify_dvc_file_writes_the_same_lock_file_as_dvc(tmp_path):
    texts = []
    for modify_file in (modify_yaml, modify_dvc_file):
        with modify_file(shutil.copy(ROOT / "dvc.lock", tmp_path)) as contents:
            contents["stages"]["check"]["cmd"] = "a command that is wrapped " * 9 + "ë"
        texts.append((tmp_path / "dvc.lock").read_bytes())
    assert texts[0] == texts[1] != (ROOT / "dvc.lock").read_bytes()
