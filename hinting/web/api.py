"""The HTTP API: JSON requests, answered with the JSON that the commands print."""

import json
from itertools import repeat
from typing import Any

import networkx as nx
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from hinting.core.errors import HintingError
from hinting.web.scheduler import JobCancelledError, RequestJob
from hinting.web.schemas import GraphRequest, InferRequest, VerifyRequest
from hinting.web.service import InferenceService

_CLIENT_CLOSED_REQUEST = 499
_GRAPH_BATCH_SIZE = 64
"""Questions per batch. Concurrent graphs alternate after each batch."""


def add_api(app: FastAPI, service: InferenceService) -> None:
    """Add the `/api` routes, and the exception handlers."""

    @app.get("/api/models")
    async def list_models() -> dict[str, Any]:
        return {
            name: {"parts": model.parts, "relations": model.relations}
            for name, model in service.models.items()
        }

    @app.post("/api/infer")
    async def answer_question(request: InferRequest, job: RequestJob) -> list[dict[str, Any]]:
        config = request.to_decoding_config()
        model = await service.get_model(request.model, config.min_plausibility is not None)
        arguments = request.model_dump(exclude={"model"})
        return model.serialize_answers(
            await job.run_with_priority(lambda: model.infer(**arguments))
        )

    @app.post("/api/graph")
    async def build_story_graph(request: GraphRequest, job: RequestJob) -> dict[str, Any]:
        builder, batches = await service.start_graph(request, job, repeat(_GRAPH_BATCH_SIZE))
        async for _ in batches:
            pass
        return nx.node_link_data(builder.graph)

    @app.post("/api/verify")
    async def verify_statement(request: VerifyRequest, job: RequestJob) -> dict[str, float]:
        verifier = await service.get_verifier()
        plausibility = await job.run_with_priority(
            lambda: verifier.verify(request.story, request.statement)
        )
        return {"plausibility": round(plausibility, 4)}

    @app.exception_handler(HintingError)
    async def handle_hinting_error(request: Request, error: HintingError) -> Response:
        return _build_422_response(str(error))

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        """FastAPI's own handler echoes the input, which may be NaN and thus not valid JSON."""
        keys = ("type", "loc", "msg")
        return _build_422_response([{key: cause[key] for key in keys} for cause in error.errors()])

    @app.exception_handler(JobCancelledError)
    async def handle_cancellation(request: Request, error: JobCancelledError) -> Response:
        return Response(status_code=_CLIENT_CLOSED_REQUEST)


def _build_422_response(detail: object) -> Response:
    """The body is ASCII, because `detail` may quote an unpaired surrogate."""
    return Response(json.dumps({"detail": detail}), 422, media_type="application/json")
