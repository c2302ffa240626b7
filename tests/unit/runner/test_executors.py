import socket
from pathlib import Path
from unittest.mock import Mock

import pytest

from hinting.core.errors import HintingError
from hinting.runner.executors import RayExecutor
from hinting.runner.fork_server import StageCommand


def test_ray_executor_passes_a_reachable_address_to_stages():
    server = Mock()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        executor = RayExecutor(server, 1, address, 2)
    executor.start_stage("stage", StageCommand(["true"], ".", {"DVC_STAGE": "stage"}, Path()))
    expected = {"DVC_STAGE": "stage", "HINTING_RAY": address, "HINTING_RUNS_PER_GPU": "2"}
    assert server.start_command.call_args.args[0].environment == expected
    assert not executor.has_capacity()
    with pytest.raises(HintingError, match="cannot connect to a Ray cluster"):
        RayExecutor(server, 1, address, 2)
