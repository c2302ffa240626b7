"""The web UI: its static files, and the `/ui` routes, which only those files call.

A POST route responds with JSON Lines. A line is a `progress`, `result`, `warning` or `error` event.
"""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles

from hinting.core.errors import HintingError
from hinting.core.input_errors import InputError
from hinting.inference import limits
from hinting.inference.graph.caption import format_caption, format_count
from hinting.inference.graph.export import GRAPH_EXPORTERS
from hinting.inference.graph.knowledge_graph import contains_entity, is_subject_fixed
from hinting.inference.inputs import split_story
from hinting.inference.model import Model
from hinting.text.sentences import parse_story
from hinting.web.messages import PART_LABELS, format_error
from hinting.web.scheduler import Job, JobCancelledError, RequestJob
from hinting.web.schemas import GraphRequest, InferRequest, StoryRequest
from hinting.web.service import InferenceService

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_DOWNLOAD_FORMATS = ("json", "graphml", "svg")
_FIRST_BATCH_SIZES, _GRAPH_BATCH_SIZE = (2, 4, 4), 8
"""Questions per progress update. Smaller batches give earlier updates, but lower throughput."""
Events = AsyncIterator[dict[str, Any]]


def add_ui(app: FastAPI, service: InferenceService) -> None:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def get_page() -> Response:
        return FileResponse(_STATIC_DIRECTORY / "index.html")

    @router.get("/ui/config")
    async def get_config() -> dict[str, Any]:
        return {
            "models": [_describe_model(name, model) for name, model in service.models.items()],
            "hasVerifier": service.load_verifier is not None,
            "maxDepth": limits.MAX_GRAPH_DEPTH,
        }

    @router.post("/ui/sentences")
    async def stream_sentences(request: StoryRequest) -> Response:
        return _stream_events(_iter_sentence_events(request))

    @router.post("/ui/answers")
    async def stream_answers(request: InferRequest, job: RequestJob) -> Response:
        inferred_part = None
        with suppress(HintingError):  # The event stream reports an unknown model or relation.
            model = await service.get_model(request.model)
            inferred_part = model.validator.get_inferred_part(request.relation)
        return _stream_events(_iter_answer_events(service, request, job), inferred_part)

    @router.post("/ui/graph")
    async def stream_graph(request: GraphRequest, job: RequestJob) -> Response:
        return _stream_events(_iter_graph_events(service, request, job))

    app.include_router(router)
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))


def _describe_model(name: str, model: Model) -> dict[str, Any]:
    validator = model.validator
    relations = [
        {
            "name": relation,
            "question": validator.questions[relation],
            "inferredPart": validator.get_inferred_part(relation),
        }
        for relation in validator.relations
    ]
    part_labels = {part: PART_LABELS[part] for part in model.parts if part in PART_LABELS}
    return {
        "name": name,
        "relations": relations,
        "partLabels": part_labels,
        "isSubjectFixed": is_subject_fixed(validator.task),
    }


def _stream_events(events: Events, inferred_part: str | None = None) -> Response:
    async def encode_events() -> AsyncIterator[str]:
        try:
            with suppress(JobCancelledError):
                async for event in events:
                    yield f"{json.dumps(event)}\n"
        except HintingError as error:
            yield f"{json.dumps({'error': format_error(error, inferred_part)})}\n"

    return StreamingResponse(encode_events(), media_type="application/jsonl")


async def _iter_sentence_events(request: StoryRequest) -> Events:
    story = parse_story(request.story) if isinstance(request.story, str) else request.story
    yield {"result": await run_in_threadpool(split_story, story)}


async def _iter_answer_events(service: InferenceService, request: InferRequest, job: Job) -> Events:
    """Yield the hinted answers, if any, and the unhinted ones; then again with plausibilities."""
    model, config = await service.get_model(request.model), request.to_decoding_config()
    example_id = f"sentence {request.sentence}"
    example = await run_in_threadpool(
        model.validator.build_example, request.to_question(), example_id
    )
    examples = list(dict.fromkeys([example, replace(example, hint=None, partial_hints=())]))

    # A batch of one question is decoded by prompt lookup, and gives the library's exact scores.
    groups = await job.run_with_priority(
        lambda: [model.generate_answers([e], config)[0] for e in examples]
    )
    yield {"result": [list(map(asdict, answers)) for answers in groups]}
    if service.load_verifier is None:
        return
    try:
        if service.is_verifier_loading():
            yield {"progress": {"text": "Loading the verifier, which may need a download"}}
        model = await service.get_model(request.model, needs_verifier=True)
        yield {"progress": {"text": "Checking plausibility"}}
        groups = await job.run_with_priority(lambda: model.verify_answers(examples, groups))
        yield {"result": [list(map(asdict, answers)) for answers in groups]}
    except HintingError as error:
        yield {"warning": f"Plausibility is not shown. {format_error(error)}"}


async def _iter_graph_events(service: InferenceService, request: GraphRequest, job: Job) -> Events:
    """Yield the progress after each batch, and then the graph's caption and files by format."""
    sentences = await run_in_threadpool(split_story, request.story)
    batch_sizes = chain(_FIRST_BATCH_SIZES, repeat(_GRAPH_BATCH_SIZE))
    builder, batches = await service.start_graph(request, job, batch_sizes)
    if request.about and not contains_entity(sentences, request.about):
        raise InputError("`about` is not in the story", "entity_not_found", text=request.about)
    async for level, answered_count, query_count in batches:
        level_text = f"Depth {level} of {request.depth}: " if request.depth > 1 else ""
        text = f"{level_text}{answered_count} of {format_count(query_count, 'question')} answered"
        yield {"progress": {"text": text, "fraction": answered_count / query_count}}
    files = await job.run_batch(
        lambda: {name: GRAPH_EXPORTERS[name](builder.graph).decode() for name in _DOWNLOAD_FORMATS}
    )
    yield {"result": files | {"caption": format_caption(builder.graph)}}
