"""An in-process web server, and control over the timing of its decoding."""

import socket
import time
from contextlib import contextmanager
from threading import Event, Thread

import uvicorn

from hinting.generation import beam_search
from hinting.inference.model import Model
from hinting.web.server import RESPONSE_HEADERS


@contextmanager
def serve_in_thread(app):
    """Serve `app` on a free loopback port, and yield its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", headers=RESPONSE_HEADERS))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(30)


class DecodingMonitor:
    """Records each `generate_answers` call, and can make decoding arbitrarily slow.

    While `paused` is set, a call with at least `min_paused_size` examples repeats its step hook.
    """

    def __init__(self, monkeypatch):
        self.batch_sizes, self.finished_count = [], 0
        self.paused, self.min_paused_size = Event(), 1
        generate_answers, run_step_hook = Model.generate_answers, beam_search.run_step_hook
        running_sizes = []

        def record_call(model, examples, config):
            self.batch_sizes.append(len(examples))
            running_sizes.append(len(examples))
            try:
                answers = generate_answers(model, examples, config)
            finally:
                running_sizes.pop()
            self.finished_count += 1
            return answers

        def repeat_step_hook():
            run_step_hook()
            while self.paused.is_set() and running_sizes[-1] >= self.min_paused_size:
                time.sleep(0.005)
                run_step_hook()

        monkeypatch.setattr(Model, "generate_answers", record_call)
        monkeypatch.setattr(beam_search, "run_step_hook", repeat_step_hook)
