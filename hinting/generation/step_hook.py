"""A callback between decoding steps, with which a server cancels or preempts decoding."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_step_hook: ContextVar[Callable[[], None]] = ContextVar("step_hook", default=lambda: None)


@contextmanager
def use_step_hook(hook: Callable[[], None]) -> Iterator[None]:
    """Call `hook` before each decoding step of this thread, until exit.

    `hook` may raise an exception to stop decoding. It may also decode, with the same model too,
    inside a `use_step_hook` block of its own.
    """
    token = _step_hook.set(hook)
    try:
        yield
    finally:
        _step_hook.reset(token)


def run_step_hook() -> None:
    _step_hook.get()()
