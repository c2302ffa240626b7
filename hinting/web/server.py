"""The HTTP server for the web UI and the API. It binds to the loopback interface only."""

import os
import socket
from collections.abc import Mapping
from types import FrameType

import uvicorn
from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from hinting.inference import limits
from hinting.inference.model import Model
from hinting.web.api import add_api
from hinting.web.scheduler import Scheduler
from hinting.web.service import InferenceService, VerifierLoader
from hinting.web.ui import add_ui

_HOST = "127.0.0.1"
RESPONSE_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'"),  # Blocks other origins and inline scripts.
    ("Cache-Control", "no-cache"),  # Otherwise a browser may mix the scripts of two versions.
]


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Exit at once. There is no state to save, and a normal exit joins the worker threads."""
        os._exit(128 + sig)


def build_app(models: Mapping[str, Model], load_verifier: VerifierLoader | None = None) -> FastAPI:
    """Return the application that serves the API and the UI. See `InferenceService`."""
    # The Swagger UI and ReDoc pages are disabled because they load assets from a CDN.
    app = FastAPI(title="hinting", docs_url=None, redoc_url=None)
    app.state.scheduler = Scheduler()
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limits.MAX_REQUEST_BYTES)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"])
    service = InferenceService(models, load_verifier)
    add_api(app, service)
    add_ui(app, service)
    return app


def run_server(app: FastAPI, port: int) -> None:
    """Serve `app` on `port` until SIGINT or SIGTERM. Port 0 selects a free port."""
    config = uvicorn.Config(app, log_level="warning", headers=RESPONSE_HEADERS)
    with socket.create_server((_HOST, port)) as listener:
        print(f"Open http://{_HOST}:{listener.getsockname()[1]}, and stop with Ctrl-C.", flush=True)
        _Server(config).run([listener])
