"""The `endpoints` section of `params.yaml`: prompted models behind an OpenAI-compatible API."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import JsonValue

from hinting.evaluation.systems.prompt_config import PromptConfig

_RESERVED_FIELDS = {"model", "messages", "n", "stream"}


@dataclass(frozen=True)
class EndpointConfig(PromptConfig):
    """One entry of `endpoints`.

    Attributes:
        experiment: The experiment whose queries the model answers.
        url: The base URL of the API, such as `http://127.0.0.1:8080/v1`.
        model: The server's name for the model.
        api_key_variable: The environment variable that has the key, or None to send no key.
        request: Fields to set in each request's body. A value of None removes the field.
    """

    experiment: str
    url: str
    model: str
    api_key_variable: str | None = None
    request: dict[str, JsonValue] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # These messages do not quote the value, which may be a key.
        if not _is_base_url(self.url):
            raise ValueError(
                "`url` must be a base URL such as http://127.0.0.1:8080/v1, "
                "without credentials, a query or /chat/completions"
            )
        if self.api_key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_variable):
            raise ValueError(
                "`api_key_variable` must be the upper-case name of an environment variable, "
                "such as OPENAI_API_KEY, and not the key itself"
            )
        if reserved := self.request.keys() & _RESERVED_FIELDS:
            raise ValueError(f"`request` may not set `{min(reserved)}`")
        self.check_prompt()

    @property
    def base_url(self) -> str:
        return self.url.rstrip("/")


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(has_address) and not re.search(r"[\s?#]|//[^/]*@|/chat/completions", url)
