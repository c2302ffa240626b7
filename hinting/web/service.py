"""The served models and verifier, and the operations that the API and the UI share."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

from hinting.core.errors import HintingError
from hinting.inference import limits
from hinting.inference.graph.knowledge_graph import GraphBuilder, GraphProgress, GraphQueryPlan
from hinting.inference.model import Model
from hinting.verification.verifier import Verifier
from hinting.web.scheduler import Job
from hinting.web.schemas import GraphRequest

VerifierLoader = Callable[[], Verifier]


class InferenceService:
    """Resolves a request's model, and attaches the verifier only if the request needs it.

    Args:
        models: By name. The first is the default.
        load_verifier: Called once, on its own thread, when a request first needs the verifier.
    """

    def __init__(self, models: Mapping[str, Model], load_verifier: VerifierLoader | None) -> None:
        self.models = models
        self.load_verifier = load_verifier

    async def get_model(self, name: str | None, needs_verifier: bool = False) -> Model:
        if name is not None and name not in self.models:
            raise HintingError(f"there is no model {name!r}; choose from {', '.join(self.models)}")
        model = self.models[name or next(iter(self.models))]
        return model.with_verifier(await self.get_verifier()) if needs_verifier else model

    async def get_verifier(self) -> Verifier:
        """Wait until the verifier is loaded. Other requests are served meanwhile."""
        if self._verifier_future is None:
            raise HintingError("the server was started with --no-verifier")
        future = asyncio.wrap_future(self._verifier_future)
        await asyncio.wait([future])  # Unlike `await future`, cancelling this does not cancel it.
        if error := future.exception():
            raise HintingError(f"the verifier did not load: {error}")
        return future.result()

    def is_verifier_loading(self) -> bool:
        """Start loading the verifier if necessary, and return whether that is in progress."""
        return self._verifier_future is not None and not self._verifier_future.done()

    async def start_graph(
        self, request: GraphRequest, job: Job, batch_sizes: Iterator[int]
    ) -> tuple[GraphBuilder, AsyncIterator[GraphProgress]]:
        """Validate `request`. Return a builder, and an iterator that runs it in batches."""
        model = await self.get_model(request.model, request.min_plausibility is not None)
        builder = await job.run_with_priority(lambda: _create_graph_builder(model, request))
        builder.graph.graph["model"] = request.model or next(iter(self.models))
        batches = builder.run_batches(model.generate_answers, batch_sizes)

        async def run_batches() -> AsyncIterator[GraphProgress]:
            while progress := await job.run_batch(lambda: next(batches, None)):
                yield progress

        return builder, run_batches()

    @cached_property
    def _verifier_future(self) -> Future[Verifier] | None:
        if self.load_verifier is None:
            return None
        return ThreadPoolExecutor(max_workers=1).submit(self.load_verifier)


def _create_graph_builder(model: Model, request: GraphRequest) -> GraphBuilder:
    limit = limits.MAX_SERVED_GRAPH_QUESTIONS
    plan = GraphQueryPlan(
        model.validator, request.story, request.about, request.depth, request.relations, limit
    )
    for node in plan.source_nodes:  # Raises for a long sentence before the first batch is decoded.
        model.format_prompt(plan.build_example(node, plan.get_relations(1)[0]))
    return GraphBuilder(plan, request.min_plausibility)
