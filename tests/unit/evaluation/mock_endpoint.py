"""A chat completions server on loopback, whose responses a test chooses."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    index: int
    path: str
    headers: dict
    body: dict
    arrival_time: float


class Response(NamedTuple):
    body: object
    status: int = 200
    headers: tuple = ()


def build_completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return Response({"model": "mock-1", "choices": [choice]})


def build_error(status, message, headers=(), **fields):
    return Response({"error": {"message": message, **fields}}, status, headers)


def echo_question(request):
    """Reply with the first line of the last message."""
    return build_completion(request.body["messages"][-1]["content"].splitlines()[0])


class MockEndpoint(ThreadingHTTPServer):
    """`build_response` maps a `Request` to a `Response`. It can wait for `closed`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.build_response = [], echo_question
        self.lock, self.closed = threading.Lock(), threading.Event()

    def script_responses(self, responses):
        """Answer the request at each index in `responses` with its value, and echo the others."""
        self.build_response = lambda request: responses.get(request.index) or echo_question(request)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with self.server.lock:
            request = Request(len(self.server.requests), self.path, headers, body, time.monotonic())
            self.server.requests.append(request)
        response = self.server.build_response(request)
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        with suppress(ConnectionError):
            self.send_response(response.status)
            for header in (("Content-Length", len(text.encode())), *response.headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def start_mock_endpoint():
    with MockEndpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closed.set()
            server.shutdown()
