"""End-to-end tests of a `hinting serve` process on the loopback interface."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from types import SimpleNamespace

import httpx
import psutil
import pytest

import hinting
from tests.utils.project import TemporaryProject, wait_until

pytestmark = pytest.mark.system
QUESTION = {"story": "Ana missed the bus.", "sentence": 1, "relation": 6}
COMMAND = ("hinting", "serve", "glucose", "paracomet", "--port=0", "--precision=fp32")
ADDRESS = re.compile(r"http://[\d.]+:\d+")


def create_client(address):
    return httpx.Client(base_url=address, timeout=120, trust_env=False)


@pytest.fixture(scope="module")
def server(trained_models, verifier_directory):
    command = (*COMMAND, f"--verifier={verifier_directory}")
    with (
        TemporaryProject(trained_models).start_process(*command) as process,
        create_client(ADDRESS.search(process.stdout.readline())[0]) as client,
    ):
        yield SimpleNamespace(http=client, process=process)


def test_server_binds_to_loopback_and_forbids_other_origins(server):
    connections = psutil.Process(server.process.pid).net_connections()
    assert {connection.laddr.ip for connection in connections} == {"127.0.0.1"}
    assert server.http.get("/").headers["Content-Security-Policy"] == "default-src 'self'"


def test_server_isolates_concurrent_clients_with_bounded_memory(server, trained_models, verifier):
    """Replay the requests of a page load and of the Ask button."""
    model = hinting.load(trained_models / "paracomet", "fp32", verifier)

    def check_request(client_index, request_index):
        story = f"Guest {request_index} came. " + "It rained. " * 20
        hint = {"subject": f"guest {client_index}"}
        for path in ("/", "/ui/config"):
            server.http.get(path).raise_for_status()
        sentences = server.http.post("/ui/sentences", json={"story": story}).json()["result"]
        body = {"story": sentences, "sentence": 1, "relation": "xWant", "hint": hint}
        lines = server.http.post("/ui/answers", json=body | {"model": "paracomet"}).iter_lines()
        [actual], _ = json.loads(list(lines)[-1])["result"]
        [expected] = model.infer(**body)
        assert actual == asdict(expected) | {
            "plausibility": pytest.approx(expected.plausibility, abs=1e-4)
        }

    def measure_megabytes_after(request_indices):
        def run_client(client_index):
            for request_index in request_indices:
                check_request(client_index, request_index)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(run_client, range(8)))
        return psutil.Process(server.process.pid).memory_info().rss / 1e6

    baseline_megabytes = measure_megabytes_after(range(10))
    assert measure_megabytes_after(range(10, 35)) - baseline_megabytes < 3


def test_server_works_offline_without_the_default_verifier_and_exits_on_sigterm(
    trained_models, tmp_path
):
    project = TemporaryProject(trained_models)
    with (
        project.fork_process(*COMMAND, HF_HUB_CACHE=tmp_path) as (process, log_path),
        create_client(wait_until(lambda: ADDRESS.search(log_path.read_text()))[0]) as client,
    ):
        lines = client.post("/ui/answers", json=QUESTION).text.splitlines()
        assert "result" in json.loads(lines[0])
        assert json.loads(lines[-1])["warning"].startswith(
            "Plausibility is not shown. The verifier"
        )
        assert client.post("/api/infer", json=QUESTION).status_code == 200

        story = [f"Guest {number} came." for number in range(50)]
        with client.stream("POST", "/ui/graph", json={"story": story}) as response:
            lines = response.iter_lines()
            assert "0 of 500" in next(lines)
            process.terminate()
            process.join(timeout=3)
            assert process.exitcode == 128 + signal.SIGTERM
