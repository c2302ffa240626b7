"""Work that the fork server does once, and that each DVC command and stage would repeat.

Only libraries' caches are filled or added here, so no result changes.
"""

import importlib.metadata
import io
import pickle
from contextlib import contextmanager
from dataclasses import make_dataclass
from functools import cache
from pathlib import Path

import dvc.dvcfile
from dvc.utils import strictyaml
from dvc.utils.serialize import _yaml, dumps_yaml, load_yaml, modify_yaml, parse_yaml
from matplotlib.figure import Figure
from pydantic import TypeAdapter
from transformers.conversion_mapping import get_checkpoint_conversion_mapping

from hinting.core.fileio import PACKAGE_DIRECTORY
from hinting.core.pins import LIBRARIES

_PICKLED_DOCUMENTS = {}


def _parse_yaml_once(text, path, typ="safe"):
    if typ != "safe":
        return parse_yaml(text, path, typ)
    if text not in _PICKLED_DOCUMENTS:
        _PICKLED_DOCUMENTS[text] = pickle.dumps(parse_yaml(text, path))
    return pickle.loads(_PICKLED_DOCUMENTS[text])


@cache
def _dump_lock_entry(pickled_entry):
    return dumps_yaml({"stages": pickle.loads(pickled_entry)}).removeprefix("stages:\n")


@contextmanager
def modify_dvc_file(path, fs=None):
    """Write the bytes that `modify_yaml` writes, but format each entry of `dvc.lock` only once.

    DVC rewrites the file after every stage, which takes longer than most stages of a tiny project.
    """
    if Path(path).name != "dvc.lock":
        with modify_yaml(path, fs) as contents:
            yield contents
        return
    contents = load_yaml(path) if Path(path).exists() else {}
    yield contents
    if list(contents) == ["schema", "stages"] and contents["stages"]:
        entries = (pickle.dumps({name: entry}) for name, entry in contents["stages"].items())
        header = dumps_yaml({"schema": contents["schema"]})
        text = f"{header}stages:\n{''.join(map(_dump_lock_entry, entries))}"
    else:
        text = dumps_yaml(contents)
    Path(path).write_text(text, encoding="utf-8")


def fill_caches():
    dvc.dvcfile.modify_yaml = modify_dvc_file
    _yaml.parse_yaml = strictyaml.parse_yaml = _parse_yaml_once
    load_yaml(PACKAGE_DIRECTORY.parent / "dvc.yaml")
    importlib.metadata.version = cache(importlib.metadata.version)
    for library in LIBRARIES:
        importlib.metadata.version(library)
    get_checkpoint_conversion_mapping("t5")
    TypeAdapter(make_dataclass("Config", [("size", int | None)])).validate_python({"size": 1})
    figure = Figure(layout="constrained")
    figure.subplots().plot([0, 1], "o-")
    for file_format in ("png", "pdf"):
        figure.savefig(io.BytesIO(), format=file_format)
