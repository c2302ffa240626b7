import pytest
from typer.testing import CliRunner

import hinting
from hinting.cli import app


@pytest.fixture(scope="module")
def model(trained_models):
    return hinting.load(trained_models / "glucose", "fp32")


@pytest.fixture
def run_infer(trained_models, monkeypatch):
    monkeypatch.setattr("hinting.modeling.device.configure_runtime", lambda: None)

    def run_infer(*arguments, name="glucose"):
        argv = ["infer", str(trained_models / name), "--precision=fp32", *map(str, arguments)]
        return CliRunner().invoke(app, argv, catch_exceptions=False).stdout

    return run_infer
