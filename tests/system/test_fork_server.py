import sys

import pytest

from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import ROOT

PROGRAM = """
import os, pathlib
from hinting.runner import fork_server
if GPUS:  # The other case covers the whole lists, which take long to import.
    fork_server.LIGHT_MODULES, fork_server.TORCH_MODULES = [], ["torch"]
server = fork_server.ForkServer({})
call_function, server.call_function = server.call_function, lambda function: GPUS
assert server.find_gpus() == GPUS
log_path = pathlib.Path("log").resolve()
command = fork_server.StageCommand(["python -m stages.probe a"], os.getcwd(), {}, log_path)
process = server.start_command(command)
process.join()
print(log_path.read_text().strip(), call_function(eval, "'torch' in __import__('sys').modules"))
"""


@pytest.mark.system
@pytest.mark.parametrize(("gpus", "expected"), [([], "a True True"), (["cuda:0"], "a False False")])
def test_children_inherit_torch_only_without_a_gpu(tmp_path, gpus, expected):
    (tmp_path / "stages").mkdir()
    (tmp_path / "stages/__init__.py").touch()
    (tmp_path / "stages/probe.py").write_text(
        "import sys; print(sys.argv[1], 'torch' in sys.modules)"
    )
    command = sys.executable, "-c", f"GPUS = {gpus}{PROGRAM}"
    output = TemporaryProject(tmp_path).run(*command, HINTING_DEVICE="", PYTHONPATH=ROOT)
    assert expected in output.splitlines()


def test_shell_of_a_stage_reads_no_startup_file(tmp_path):
    shell = tmp_path / "zsh"
    shell.write_text('#!/bin/sh\necho "options: $1 $2"\n')
    shell.chmod(0o755)
    program = (
        "import pathlib; from hinting.runner import fork_server as f; "
        "f._run_command(f.StageCommand(['true'], '.', {}, pathlib.Path('log')), True)"
    )
    TemporaryProject(tmp_path).run(sys.executable, "-c", program, SHELL=shell, PYTHONPATH=ROOT)
    assert (tmp_path / "log").read_text() == "options: --no-rcs -c\n"
