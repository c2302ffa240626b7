"""Scheduling of the requests' model work on one thread, with preemption and cancellation."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Annotated, Any, TypeVar

import torch
from fastapi import Depends, HTTPException, Request

from hinting.generation.step_hook import use_step_hook
from hinting.inference import limits

Result = TypeVar("Result")


class JobCancelledError(Exception):
    """The client has disconnected."""


class Scheduler:
    """The inference thread and its queues, which the jobs of one application share."""

    def __init__(self) -> None:
        self.executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="inference")
        self.job_count = 0
        self._priority_calls: deque[tuple[Future[Any], Callable[[], Any]]] = deque()

    def submit_with_priority(self, function: Callable[[], Result]) -> Future[Result]:
        """Queue `function` for the next `run_priority_calls`, which an idle thread starts."""
        future: Future[Result] = Future()
        self._priority_calls.append((future, function))
        self.executor.submit(self.run_priority_calls)
        return future

    def run_priority_calls(self) -> None:
        """Run the calls that are queued now. Later ones wait, so preempted work still advances."""
        for _ in range(len(self._priority_calls)):
            future, function = self._priority_calls.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    # The verifier must not inherit the autocast state of a preempted batch.
                    with torch.autocast("cpu", enabled=False):
                        future.set_result(function())
                except Exception as error:
                    future.set_exception(error)


class Job:
    """The model work of one request.

    Once `cancel_event` is set, its calls raise `JobCancelledError` within one decoding step.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.cancel_event = Event()
        self._scheduler = scheduler

    async def run_with_priority(self, function: Callable[[], Result]) -> Result:
        """Call `function` on the inference thread, preempting any `run_batch` between two steps."""
        call = partial(_call_with_hook, function, self._raise_if_cancelled)
        return await asyncio.wrap_future(self._scheduler.submit_with_priority(call))

    async def run_batch(self, function: Callable[[], Result]) -> Result:
        """Call `function`, one batch of a long job, in FIFO order with other jobs' batches."""

        def allow_preemption() -> None:
            self._raise_if_cancelled()
            self._scheduler.run_priority_calls()

        future = self._scheduler.executor.submit(_call_with_hook, function, allow_preemption)
        return await asyncio.wrap_future(future)

    def _raise_if_cancelled(self) -> None:
        if self.cancel_event.is_set():
            raise JobCancelledError


def _call_with_hook(function: Callable[[], Result], step_hook: Callable[[], None]) -> Result:
    step_hook()
    with use_step_hook(step_hook):
        return function()


async def _start_job(request: Request) -> AsyncIterator[Job]:
    """Yield a job that is cancelled when the client disconnects or the response ends."""
    scheduler: Scheduler = request.app.state.scheduler
    if scheduler.job_count >= limits.MAX_CONCURRENT_REQUESTS:
        raise HTTPException(503, f"{scheduler.job_count} requests are pending, which is the limit")
    job = Job(scheduler)

    async def cancel_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        job.cancel_event.set()

    disconnect_task = asyncio.create_task(cancel_on_disconnect())
    scheduler.job_count += 1
    try:
        yield job
    finally:
        scheduler.job_count -= 1
        job.cancel_event.set()
        disconnect_task.cancel()


RequestJob = Annotated[Job, Depends(_start_job)]
