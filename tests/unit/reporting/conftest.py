from dataclasses import replace

import pytest

from hinting.data.readers.assertions import read_assertions
from tests.unit.reporting.simulated_project import SimulatedProject
from tests.utils.tiny_models import SAMPLE


@pytest.fixture(scope="package")
def own_items():
    items = read_assertions(SAMPLE / "assertions.csv").records
    return [replace(item, source_ids=(f"row-{item.id}",)) for item in items]


@pytest.fixture(scope="package")
def simulated_project(tmp_path_factory, wordnet, own_items):
    """A reported project with three seeds, an outside system and a second test set."""
    project = SimulatedProject(tmp_path_factory.mktemp("simulated"), wordnet)
    project.add_experiment("own", "assertions", own_items[:40], own_items[40:], epochs=[1, 2])
    return project.write_report()
