"""Concurrent chat completion requests, with the `openai` package's retries."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

import openai
from pydantic import BaseModel, Field, ValidationError

from hinting.core.errors import HintingError
from hinting.evaluation.systems.endpoint_config import EndpointConfig
from hinting.evaluation.systems.reply_cache import Reply, RequestBody

_MAX_RETRIES, _FIRST_REQUEST_MAX_RETRIES = 10, 2
"""Without `Retry-After`, the delays add up to about a minute, and to about a second."""
_CONNECT_TIMEOUT_SECONDS = 10
_FILTER_ERROR_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
_MIN_SECRET_LENGTH = 12
"""A shorter key is a placeholder such as `none`, which an answer may contain by chance."""
ReplyHandler = Callable[[str, Reply], None]


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None


class EndpointClient:
    """Contacts only `config.url`, with no credential but that in `config.api_key_variable`."""

    def __init__(self, config: EndpointConfig) -> None:
        self._config = config
        self._api_key = _read_api_key(config.api_key_variable)
        self._concurrency = int(_read_number("HINTING_REQUEST_CONCURRENCY", 8, minimum=1))
        self._timeout_seconds = _read_number("HINTING_REQUEST_TIMEOUT", 300, minimum=0.001)

    def send_requests(self, bodies: Mapping[str, RequestBody], handle_reply: ReplyHandler) -> None:
        """Call `handle_reply` with each name in `bodies` and its reply, as that arrives.

        Raises:
            HintingError: If a request fails, once the replies in flight have been handled.
        """
        with _hide_openai_variables():
            asyncio.run(self._send_requests(bodies, handle_reply))

    async def _send_requests(
        self, bodies: Mapping[str, RequestBody], handle_reply: ReplyHandler
    ) -> None:
        errors: list[HintingError] = []

        async def run_worker(client: openai.AsyncOpenAI, names: Iterator[str]) -> None:
            try:
                for name in names:
                    if not errors:
                        handle_reply(name, await self._fetch_reply(client, bodies[name]))
            except HintingError as error:
                errors.append(error)

        async with self._create_client() as client:
            # The first request goes alone, so that a wrong `url`, key or field fails quickly.
            first_client = client.with_options(max_retries=_FIRST_REQUEST_MAX_RETRIES)
            pending = iter(bodies)
            await run_worker(first_client, islice(pending, 1))
            await asyncio.gather(*(run_worker(client, pending) for _ in range(self._concurrency)))
        if errors:
            raise errors[0]

    def _create_client(self) -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(
            base_url=self._config.base_url,
            api_key=self._api_key or "none",  # The package requires one, even if it is not sent.
            max_retries=_MAX_RETRIES,
            timeout=openai.Timeout(self._timeout_seconds, connect=_CONNECT_TIMEOUT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False,
                mounts={f"all://{host}": None for host in _LOOPBACK_HOSTS},  # Without a proxy.
            ),
        )

    async def _fetch_reply(self, client: openai.AsyncOpenAI, body: RequestBody) -> Reply:
        headers = {} if self._api_key else {"Authorization": openai.omit}
        try:
            text = await client.post(
                "/chat/completions", cast_to=str, body=body, options={"headers": headers}
            )
        except openai.APIError as error:
            if isinstance(error, openai.BadRequestError) and error.code in _FILTER_ERROR_CODES:
                return Reply("", hit_limit=False, is_filtered=True, served_model=None)
            raise self._build_error(self._describe_failure(error)) from None
        try:
            completion = _Completion.model_validate_json(text)
        except ValidationError:
            raise self._build_error(f"the response is not a chat completion: {text}") from None
        choice = completion.choices[0]
        if choice.finish_reason in ("abort", "error"):
            raise self._build_error(f"the reply has finish_reason={choice.finish_reason}")
        content = choice.message.content or ""
        return Reply(
            self._redact_key(content) if len(self._api_key) >= _MIN_SECRET_LENGTH else content,
            hit_limit=choice.finish_reason == "length",
            is_filtered=choice.finish_reason == "content_filter" or bool(choice.message.refusal),
            served_model=completion.model,
        )

    def _describe_failure(self, error: openai.APIError) -> str:
        if isinstance(error, openai.APITimeoutError):
            if type(error.__cause__).__name__ == "ConnectTimeout":
                return "connecting timed out; check `url`, and that the server is running"
            return f"no reply in {self._timeout_seconds:g} s; raise HINTING_REQUEST_TIMEOUT"
        if not isinstance(error, openai.APIStatusError):
            cause = error.__cause__ or error
            return f"the connection failed ({cause}); check `url`, and that the server is running"
        status, headers = f"HTTP {error.status_code}", error.response.headers
        if error.status_code == 401:  # Its text may have a masked key, which is not redacted.
            if variable := self._config.api_key_variable:
                return f"{status}: the server rejects the key in {variable}"
            return f"{status}: the server requires a key; set `api_key_variable`"
        for name in ("Location", "Retry-After"):
            status += f" ({name}: {headers[name]})" if name in headers else ""
        message = error.body.get("message") if isinstance(error.body, dict) else None
        return f"{status}: {message or error.body or error.response.reason_phrase}"

    def _build_error(self, cause: str) -> HintingError:
        text = "".join(c if c.isprintable() else " " for c in self._redact_key(cause))
        return HintingError(f"{self._config.base_url}: {' '.join(text.split()):.400}")

    def _redact_key(self, text: str) -> str:
        return text.replace(self._api_key, "[key]") if self._api_key else text


@contextmanager
def _hide_openai_variables() -> Iterator[None]:
    """The package would send OPENAI_CUSTOM_HEADERS, OPENAI_ORG_ID and others to any server."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _read_api_key(variable: str | None) -> str:
    if not variable:
        return ""
    if not (key := os.environ.get(variable, "").strip()):
        raise HintingError(f"`api_key_variable` names {variable}, which is not set")
    if not re.fullmatch(r"[!-~]+", key):  # The HTTP library's error would quote it.
        raise HintingError(f"the key in {variable} has whitespace or a non-ASCII character")
    return key


def _read_number(variable: str, default: float, minimum: float) -> float:
    text = os.environ.get(variable) or str(default)
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text) or float(text) < minimum:
        raise HintingError(f"{variable} must be a number from {minimum} to 99999, got {text!r}")
    return float(text)
